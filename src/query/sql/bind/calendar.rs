//! Binds the functions on times. They use the zone of the run, unless their argument is a wall-clock time already.

use sqlparser::ast;

use super::binder::Binder;
use super::functions::wrong_call;
use super::operators::arithmetic;
use crate::column::Type;
use crate::column::calendar::{Buckets, DatePart, MONTHS_IN_YEAR, Width};
use crate::column::time::{MAX_SPAN_NS, SECOND_NS};
use crate::column::zone::{TypedTime, Zone};
use crate::query::plan::{Arithmetic, CalendarFunction, Expr};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::types::Typed;

/// The widest bucket of months, which is a century.
const MAX_MONTHS: i64 = 100 * MONTHS_IN_YEAR;

/// The letters of `strftime` that mean the same in DuckDB or C as in jiff.
const COMMON_FORMAT_LETTERS: &str = "aAbBdDeFGHIjmMpsSTuUVwWyY%";

/// Those of them whose leading zeros a `-` takes off.
const PADDED_FORMAT_LETTERS: &str = "dHIjmMSy";

/// A time or a wall-clock time, and the zone in which its date is read.
struct TimeArgument {
    expr: Expr,
    kind: Type,
    zone: Zone,
}

impl TimeArgument {
    fn apply(self, function: CalendarFunction, result: Type) -> Typed {
        Typed::apply(function.into(), [self.expr], result)
    }

    fn bucket_start(self, buckets: Buckets) -> Typed {
        let kind = self.kind;
        self.apply(CalendarFunction::BucketStart(buckets), kind)
    }
}

impl Binder<'_> {
    /// Binds a call to a function on times. `None` if `name` is no such function.
    pub(super) fn bind_calendar_call(
        &mut self,
        name: &str,
        syntax: &[&ast::Expr],
    ) -> SqlResult<Option<Typed>> {
        if name == "time_bucket" {
            return self.bind_time_bucket(syntax).map(Some);
        }
        if !matches!(
            name,
            "date_trunc" | "date_part" | "strftime" | "epoch" | "to_timestamp"
        ) {
            return Ok(None);
        }
        let arguments = self.bind_all(syntax.iter().copied())?;
        Ok(Some(match (name, &arguments[..]) {
            ("date_trunc", [unit, time]) if let Some(unit) = unit.literal_text() => {
                self.date_trunc(unit, time.clone())?
            }
            ("date_part", [part, time]) if let Some(part) = part.literal_text() => {
                self.extract(part, time.clone())?
            }
            // DuckDB takes these in either order.
            ("strftime", [time, format] | [format, time])
                if let Some(format) = format.literal_text() =>
            {
                let time = self.time_argument(time.clone())?;
                let function = CalendarFunction::Strftime(
                    translate_format(format, time.kind)?,
                    time.zone.clone(),
                );
                time.apply(function, Type::Text)
            }
            ("epoch", [time]) => self.extract("epoch", time.clone())?,
            ("to_timestamp", [seconds]) if seconds.kind == Some(Type::Int) => {
                let span = arithmetic(
                    Arithmetic::Multiply,
                    seconds.clone(),
                    Typed::word(SECOND_NS, Type::Int),
                )?;
                Typed::new(span.expr, Type::Time)
            }
            ("to_timestamp", [seconds]) => {
                let seconds = seconds.clone().coerce(Type::Float)?;
                Typed::apply(CalendarFunction::FromSeconds.into(), [seconds], Type::Time)
            }
            _ => return Err(wrong_call(name)),
        }))
    }

    fn time_argument(&self, time: Typed) -> SqlResult<TimeArgument> {
        let (kind, zone) = match time.kind {
            Some(Type::WallClock) => (Type::WallClock, Zone::UTC),
            _ => (Type::Time, self.context.zone().clone()),
        };
        let expr = time.coerce(kind)?;
        Ok(TimeArgument { expr, kind, zone })
    }

    pub(super) fn date_trunc(&self, unit: &str, time: Typed) -> SqlResult<Typed> {
        let time = self.time_argument(time)?;
        let Some(buckets) = Buckets::of_unit(&unit.to_lowercase(), &time.zone) else {
            return Err(Diagnostic::new(format!("date_trunc has no unit '{unit}'")).hint(
                "it takes one from 'microsecond' to 'year'; for several, write time_bucket(INTERVAL '5 minutes', ts)",
            ));
        };
        Ok(time.bucket_start(buckets))
    }

    pub(super) fn extract(&self, part_name: &str, time: Typed) -> SqlResult<Typed> {
        let part_name = part_name.to_lowercase();
        if part_name == "epoch" {
            let is_number = matches!(time.kind, Some(Type::Interval | Type::Int | Type::Float));
            if is_number {
                return time.cast(Type::Float);
            }
            let time = self.time_argument(time)?;
            return Typed::new(time.expr, time.kind).cast(Type::Float);
        }
        if time.kind == Some(Type::Interval) {
            return Err(
                Diagnostic::new("only epoch can be extracted from an interval")
                    .hint("divide it by the unit, as in wait / INTERVAL '1 millisecond'"),
            );
        }
        let Some(part) = DatePart::named(&part_name) else {
            return Err(Diagnostic::new(format!("a time has no part {part_name}")).hint(
                "there are year, quarter, month, week, day, dow, doy, hour, minute, second, millisecond and epoch",
            ));
        };
        let time = self.time_argument(time)?;
        let function = CalendarFunction::Extract(part, time.zone.clone());
        Ok(time.apply(function, Type::Int))
    }

    /// `time_bucket(width, time [, offset, origin or zone])`.
    fn bind_time_bucket(&mut self, syntax: &[&ast::Expr]) -> SqlResult<Typed> {
        let (width, time, third) = match *syntax {
            [width, time] => (width, time, None),
            [width, time, third] => (width, time, Some(self.bind(third)?)),
            _ => return Err(wrong_call("time_bucket")),
        };
        let time = self.bind(time)?;
        let mut time = self.time_argument(time)?;
        let named_zone = third
            .as_ref()
            .and_then(Typed::literal_text)
            .and_then(|name| Zone::named(name).ok());
        let shift = third.filter(|_| named_zone.is_none());
        if let Some(zone) = named_zone.filter(|_| time.kind == Type::Time) {
            time.zone = zone;
        }

        if let Some(months) = months_in(width) {
            if shift.is_some() || !(1..=MAX_MONTHS).contains(&months) {
                return Err(Diagnostic::new(
                    "buckets of months are up to a century wide, and take no offset or origin",
                )
                .hint("write time_bucket(INTERVAL '3 months', ts)"));
            }
            let buckets = Buckets::on_calendar(Width::Months(months), &time.zone);
            return Ok(time.bucket_start(buckets));
        }
        let width = Typed::new(self.bind_as(width, Type::Interval)?, Type::Interval);
        let Some(length_ns @ 1..MAX_SPAN_NS) = width.constant_word(Type::Interval) else {
            return Err(Diagnostic::new(
                "a bucket's width must be a constant above zero and below a century",
            )
            .hint("write time_bucket(INTERVAL '5 minutes', ts)"));
        };
        let buckets = match shift {
            None => Buckets::of_length(length_ns, &time.zone),
            Some(shift) => Buckets::fixed(length_ns, shifted_origin_ns(&shift, length_ns, &time)?),
        };
        Ok(time.bucket_start(buckets))
    }

    /// Gives what the zone's clocks show at an instant, or the instant at which they show a wall-clock time.
    pub(super) fn bind_at_time_zone(
        &mut self,
        time: &ast::Expr,
        zone: &ast::Expr,
    ) -> SqlResult<Typed> {
        let zone = self.bind(zone)?;
        let Some(zone) = zone.literal_text() else {
            return Err(Diagnostic::new("a time zone must be constant text")
                .hint("write AT TIME ZONE 'Europe/Berlin'"));
        };
        let zone = Zone::named(zone)
            .map_err(|message| Diagnostic::new(message).hint("names are those of IANA"))?;
        if let Some(typed) = typed_time(time).filter(|typed| !typed.has_zone())
            && let Some(instant_ns) = typed.instant_ns(&zone)
        {
            return Ok(Typed::word(instant_ns, Type::Time));
        }
        let time = self.bind(time)?;
        let time = self.time_argument(time)?;
        Ok(match time.kind {
            Type::WallClock => time.apply(CalendarFunction::FromWallClock(zone), Type::Time),
            _ => time.apply(CalendarFunction::ToWallClock(zone), Type::WallClock),
        })
    }
}

/// Where one bucket starts, given the offset or the origin that is the last argument of `time_bucket`.
fn shifted_origin_ns(shift: &Typed, length_ns: i64, time: &TimeArgument) -> SqlResult<i64> {
    if let Some(origin_ns) = shift.constant_word(time.kind) {
        return Ok(origin_ns);
    }
    match shift.constant_word(Type::Interval) {
        Some(offset_ns) => Ok(Buckets::origin_ns(&time.zone) + offset_ns % length_ns),
        None => Err(wrong_call("time_bucket")),
    }
}

/// The time in `'…'`, `TIMESTAMP '…'` or `'…'::TIMESTAMP`, which has no zone unless it names one.
fn typed_time(expr: &ast::Expr) -> Option<TypedTime> {
    let is_plain = |name: &ast::DataType| name.to_string().eq_ignore_ascii_case("timestamp");
    let value = match expr {
        ast::Expr::Nested(inner) => return typed_time(inner),
        ast::Expr::Cast {
            expr, data_type, ..
        } if is_plain(data_type) => return typed_time(expr),
        ast::Expr::TypedString(text) if is_plain(&text.data_type) => &text.value.value,
        ast::Expr::Value(value) => &value.value,
        _ => return None,
    };
    TypedTime::parse(&value.clone().into_string()?).ok()
}

/// The months in a literal such as `INTERVAL '3 months'` or `INTERVAL 1 YEAR`, which no INTERVAL can hold.
fn months_in(expr: &ast::Expr) -> Option<i64> {
    if !matches!(expr, ast::Expr::Interval(_) | ast::Expr::Value(_)) {
        return None;
    }
    let text = expr.to_string().to_lowercase().replace('\'', " ");
    let mut words = text
        .split_whitespace()
        .skip_while(|word| *word == "interval");
    let count: i64 = words.next()?.parse().ok()?;
    match (words.next()?, words.next()) {
        ("month" | "months", None) => Some(count),
        ("year" | "years", None) => Some(count.saturating_mul(MONTHS_IN_YEAR)),
        _ => None,
    }
}

/// From DuckDB's format of `strftime` to jiff's.
fn translate_format(format: &str, kind: Type) -> SqlResult<String> {
    let mut translated = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        translated.push(character);
        if character != '%' {
            continue;
        }
        let letter = characters.next().unwrap_or(' ');
        match letter {
            _ if COMMON_FORMAT_LETTERS.contains(letter) => translated.push(letter),
            '-' if let Some(padded) = characters
                .next()
                .filter(|&c| PADDED_FORMAT_LETTERS.contains(c)) =>
            {
                translated.extend(['-', padded]);
            }
            'g' => translated += "3f",
            'f' => translated += "6f",
            'n' => translated += "9f",
            'c' => translated += "F %T",
            'x' => translated += "F",
            'X' => translated += "T",
            'z' if kind == Type::Time => translated += ":::z",
            'Z' if kind == Type::Time => translated += ":Q",
            'z' | 'Z' => {
                return Err(
                    Diagnostic::new("the result of AT TIME ZONE has no zone to show")
                        .hint("leave it out, and set the zone with --timezone"),
                );
            }
            _ => {
                return Err(Diagnostic::new(format!("strftime has no %{letter}"))
                    .hint("a format looks like '%Y-%m-%d %H:%M:%S.%f', and %% is a percent sign"));
            }
        }
    }
    Ok(translated)
}
