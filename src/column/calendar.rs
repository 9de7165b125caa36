//! The calendar of a zone: the buckets that it divides time into, and the parts of a date.

use std::ops::Range;

use jiff::civil::{Date, Time};

use super::time::{DAY_NS, HOUR_NS, SECOND_NS};
use super::zone::Zone;

/// Monday 2000-01-03, in days since 1970. DuckDB and TimescaleDB count buckets from it, so weeks start on Mondays.
const ORIGIN_DAY: i64 = 10_959;

/// Buckets of months are counted from January of this year.
const ORIGIN_YEAR: i64 = 2000;

pub const MONTHS_IN_YEAR: i64 = 12;
const MAX_DAYS_IN_MONTH: i64 = 31;

/// The most that summer time lengthens a day, which is at Troll in Antarctica.
const MAX_CLOCK_CHANGE_NS: i64 = 2 * HOUR_NS;

/// How long each bucket is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    /// Buckets start at `offset_ns` after each multiple of `length_ns` since 1970.
    Fixed {
        length_ns: i64,
        offset_ns: i64,
    },
    /// From one full hour of the zone's clocks to the next.
    ClockHour,
    Days(i64),
    Months(i64),
}

/// A division of all time into consecutive spans.
#[derive(Clone, Debug, PartialEq)]
pub struct Buckets {
    pub width: Width,
    zone: Zone,
}

impl Buckets {
    /// Buckets of one length, of which one starts at `origin_ns`.
    pub fn fixed(length_ns: i64, origin_ns: i64) -> Self {
        Self {
            width: Width::Fixed {
                length_ns,
                offset_ns: origin_ns.rem_euclid(length_ns),
            },
            zone: Zone::UTC,
        }
    }

    /// Where `time_bucket` counts from.
    pub fn origin_ns(zone: &Zone) -> i64 {
        let origin = zone.instant_of(ORIGIN_DAY * DAY_NS);
        origin.expect("the origin is in range")
    }

    /// Those of `time_bucket`: calendar days if the length is whole days, and otherwise spans of that length.
    pub fn of_length(length_ns: i64, zone: &Zone) -> Self {
        if length_ns % DAY_NS == 0 {
            Self::on_calendar(Width::Days(length_ns / DAY_NS), zone)
        } else {
            Self::fixed(length_ns, Self::origin_ns(zone))
        }
    }

    /// Those of `date_trunc`, for a unit in lower case.
    pub fn of_unit(unit: &str, zone: &Zone) -> Option<Self> {
        let width = match unit.strip_suffix('s').unwrap_or(unit) {
            "year" => Width::Months(MONTHS_IN_YEAR),
            "quarter" => Width::Months(3),
            "month" => Width::Months(1),
            _ => match super::time::unit_ns(unit)? {
                HOUR_NS => Width::ClockHour,
                length_ns @ DAY_NS.. => Width::Days(length_ns / DAY_NS),
                length_ns => return Some(Self::fixed(length_ns, 0)),
            },
        };
        Some(Self::on_calendar(width, zone))
    }

    /// They have a fixed width if no change of the zone's clocks moves their edges.
    pub fn on_calendar(width: Width, zone: &Zone) -> Self {
        let variable = Self {
            width,
            zone: zone.clone(),
        };
        let length_ns = match width {
            Width::ClockHour => HOUR_NS,
            Width::Days(days) => days * DAY_NS,
            Width::Fixed { .. } | Width::Months(_) => return variable,
        };
        let offsets = zone.offsets_ns();
        let keeps_edges = |offset_ns: &i64| (offset_ns - offsets[0]) % length_ns == 0;
        if offsets.iter().all(keeps_edges) {
            Self::fixed(length_ns, ORIGIN_DAY * DAY_NS - offsets[0])
        } else {
            variable
        }
    }

    pub fn max_length_ns(&self) -> i64 {
        match self.width {
            Width::Fixed { length_ns, .. } => length_ns,
            Width::ClockHour => HOUR_NS,
            Width::Days(days) => days * DAY_NS + MAX_CLOCK_CHANGE_NS,
            Width::Months(months) => months * MAX_DAYS_IN_MONTH * DAY_NS + MAX_CLOCK_CHANGE_NS,
        }
    }

    /// The bucket that holds an instant. `None` if 64 bits of nanoseconds don't reach its edges.
    pub fn span_of(&self, time: i64) -> Option<Range<i64>> {
        let aligned = |length_ns: i64, offset_ns: i64| {
            let start = time.checked_sub(time.checked_sub(offset_ns)?.rem_euclid(length_ns))?;
            Some(start..start.checked_add(length_ns)?)
        };
        match self.width {
            Width::Fixed {
                length_ns,
                offset_ns,
            } => aligned(length_ns, offset_ns),
            Width::ClockHour => aligned(HOUR_NS, -self.zone.offset_ns(time)),
            Width::Days(days) => {
                let day = self.zone.wall_clock_at(time)?.div_euclid(DAY_NS) - ORIGIN_DAY;
                self.numbered_span(time, day, days, |day| {
                    let midnight_ns = (ORIGIN_DAY + day).checked_mul(DAY_NS)?;
                    Some(Zone::UTC.civil(midnight_ns).date())
                })
            }
            Width::Months(months) => {
                let civil = self.zone.civil(time);
                let years = i64::from(civil.year()) - ORIGIN_YEAR;
                let month = years * MONTHS_IN_YEAR + i64::from(civil.month()) - 1;
                self.numbered_span(time, month, months, |month| {
                    let year = ORIGIN_YEAR + month.div_euclid(MONTHS_IN_YEAR);
                    let month = month.rem_euclid(MONTHS_IN_YEAR) as i8 + 1;
                    Date::new(year.try_into().ok()?, month, 1).ok()
                })
            }
        }
    }

    /// The bucket of `count` days or months that holds `time`, which is in the day or month of this `number`.
    fn numbered_span(
        &self,
        time: i64,
        number: i64,
        count: i64,
        first_day_of: impl Fn(i64) -> Option<Date>,
    ) -> Option<Range<i64>> {
        let start_of = |number| {
            let midnight = first_day_of(number)?.to_datetime(Time::MIN);
            self.zone.first_instant(midnight)
        };
        let first = number - number.rem_euclid(count);
        let end = start_of(first + count)?;
        if time < end {
            return Some(start_of(first)?..end);
        }
        // The clocks have been put back across midnight, and the next bucket has begun.
        Some(end..start_of(first + 2 * count)?)
    }
}

/// What `extract` can give of a time. Each is a whole number, as in DuckDB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatePart {
    Year,
    Quarter,
    Month,
    /// Its number in ISO 8601, and the year that it counts in.
    Week,
    IsoYear,
    Day,
    /// From 0 for Sunday.
    DayOfWeek,
    /// From 1 for Monday.
    IsoDayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    /// The time since the last full minute, in units of so many nanoseconds.
    WithinMinute(i64),
    /// The zone's offset, in seconds.
    Offset,
}

impl DatePart {
    /// The part whose name, in lower case, is `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.strip_suffix('s').unwrap_or(name) {
            "year" => Self::Year,
            "quarter" => Self::Quarter,
            "month" => Self::Month,
            "week" => Self::Week,
            "isoyear" => Self::IsoYear,
            "day" => Self::Day,
            "dow" | "dayofweek" => Self::DayOfWeek,
            "isodow" => Self::IsoDayOfWeek,
            "doy" | "dayofyear" => Self::DayOfYear,
            "hour" => Self::Hour,
            "minute" => Self::Minute,
            "timezone" => Self::Offset,
            _ => Self::WithinMinute(super::time::unit_ns(name).filter(|&ns| ns <= SECOND_NS)?),
        })
    }

    pub fn of(self, time: i64, zone: &Zone) -> i64 {
        let civil = zone.civil(time);
        match self {
            Self::Year => civil.year().into(),
            Self::Quarter => i64::from(civil.month() + 2) / 3,
            Self::Month => civil.month().into(),
            Self::Week => civil.date().iso_week_date().week().into(),
            Self::IsoYear => civil.date().iso_week_date().year().into(),
            Self::Day => civil.day().into(),
            Self::DayOfWeek => civil.weekday().to_sunday_zero_offset().into(),
            Self::IsoDayOfWeek => civil.weekday().to_monday_one_offset().into(),
            Self::DayOfYear => civil.day_of_year().into(),
            Self::Hour => civil.hour().into(),
            Self::Minute => civil.minute().into(),
            Self::WithinMinute(unit_ns) => {
                let seconds_ns = i64::from(civil.second()) * SECOND_NS;
                (seconds_ns + i64::from(civil.subsec_nanosecond())) / unit_ns
            }
            Self::Offset => zone.offset_ns(time) / SECOND_NS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::zone::parse_time;

    #[test]
    fn buckets_hold_their_times_and_follow_each_other_across_changes_of_the_clocks() {
        for (name, day) in [
            ("Europe/Berlin", "2024-03-30"),
            ("Europe/Berlin", "2024-10-26"),
            ("America/Havana", "2024-03-09"),
            ("America/Havana", "2024-11-02"),
            ("America/St_Johns", "2010-11-06"),
            ("Pacific/Apia", "2011-12-29"),
            ("Asia/Kolkata", "1999-12-31"),
        ] {
            let zone = Zone::named(name).unwrap();
            let first = parse_time(day, &zone).unwrap();
            for unit in ["hour", "day", "week", "month", "year"] {
                let buckets = Buckets::of_unit(unit, &zone).unwrap();
                let mut last = buckets.span_of(first).unwrap();
                for time in (first..first + 3 * DAY_NS).step_by(HOUR_NS as usize / 6) {
                    let span = buckets.span_of(time).unwrap();
                    assert!(span.contains(&time), "{name} {unit} {time}");
                    assert!(
                        span == last || span.start == last.end,
                        "{name} {unit} {time}"
                    );
                    assert!(span.end - span.start <= buckets.max_length_ns());
                    last = span;
                }
            }
        }
    }

    #[test]
    fn a_width_is_fixed_unless_the_clocks_move_its_edges() {
        let width = |unit, zone| {
            Buckets::of_unit(unit, &Zone::named(zone).unwrap())
                .unwrap()
                .width
        };
        let fixed = |length_ns, offset_ns| Width::Fixed {
            length_ns,
            offset_ns,
        };
        assert_eq!(width("hour", "Europe/Berlin"), fixed(HOUR_NS, 0));
        assert_eq!(width("hour", "Asia/Kolkata"), fixed(HOUR_NS, HOUR_NS / 2));
        assert_eq!(width("week", "UTC"), fixed(7 * DAY_NS, 4 * DAY_NS));
        assert_eq!(width("day", "Europe/Berlin"), Width::Days(1));
        assert_eq!(width("hour", "Australia/Lord_Howe"), Width::ClockHour);
    }
}
