//! The operators that wait for time, as Flink's window functions.
//!
//! Every one is a true streaming window, which a watermark closes. The rows of one of weirq's windows share a time, so
//! a later step gathers them in a window of one millisecond. What waits for the end of the input uses one window that
//! is longer than all time.

use std::collections::HashSet;
use std::ops::Range;

use super::form::Form;
use super::refuse;
use super::relation::{Clock, ROW_TIME, Relation, Term, Translator};
use crate::column::Direction;
use crate::column::time::END;
use crate::error::Result;
use crate::query::plan::{Call, Expr, Kind, Shape};

pub const MS_NS: i64 = 1_000_000;

/// From 1970 to long after the last time that 64 bits of nanoseconds hold.
const ALL_TIME_MS: i64 = 200_000 * DAY_MS;
pub const DAY_MS: i64 = 86_400_000;

/// Flink counts a window's rows in 32 bits.
pub const MAX_ROWS: u64 = i32::MAX as u64;

pub fn interval(ms: i64) -> String {
    let (days, hours, minutes, seconds) = (
        ms / DAY_MS,
        ms / 3_600_000 % 24,
        ms / 60_000 % 60,
        ms / 1_000 % 60,
    );
    let digits = days.to_string().len();
    match (ms, ms % 1_000) {
        (..100_000, 0) => format!("INTERVAL '{}' SECOND", ms / 1_000),
        (..100_000, rest) => format!("INTERVAL '{}.{rest:03}' SECOND", ms / 1_000),
        (_, rest) => format!(
            "INTERVAL '{days} {hours}:{minutes}:{seconds}.{rest:03}' DAY({digits}) TO SECOND"
        ),
    }
}

impl Relation {
    /// How many milliseconds a value lies ahead of the time attribute, if that is the same for every row.
    pub fn lead_ms(&self, term: &Term) -> Option<i64> {
        match term.clock.filter(|_| self.time.is_some())? {
            Clock::Ahead { ns } if self.is_windowed => {
                Some(ns.checked_add(MS_NS - 1)?.div_euclid(MS_NS))
            }
            Clock::Ahead { ns } if ns % MS_NS == 0 => Some(ns / MS_NS),
            _ => None,
        }
    }
}

pub fn untimed<T>(what: &str) -> Result<T> {
    let why = "Flink has no watermark for these rows, as after a full join, a whole-input step, or windows that are not whole milliseconds";
    refuse(what, why)
}

impl Translator {
    /// Reads the relation through a window function. A value's clock is then told from the window's last nanosecond.
    fn through(&mut self, relation: Relation, function: &str, spans_ms: &[i64]) -> Relation {
        let mut relation = self.plain(relation);
        let spans = Vec::from_iter(spans_ms.iter().map(|&ms| interval(ms))).join(", ");
        relation.from = format!(
            "TABLE({function}(TABLE {}, DESCRIPTOR({ROW_TIME}), {spans}))",
            relation.from
        );
        Relation {
            time: Some("window_time".into()),
            is_windowed: true,
            ..relation
        }
    }

    /// Gives each row its windows of a column, and appends the window's start.
    pub fn windows(&mut self, relation: Relation, time: usize, shape: Shape) -> Result<Relation> {
        let Shape { slide_ns, size_ns } = shape;
        if shape.pane_ns() % MS_NS != 0 {
            return refuse(
                "a window that is not a whole number of milliseconds",
                "Flink keeps no finer time",
            );
        } else if size_ns % slide_ns != 0 {
            return refuse(
                "a HOP whose slide does not divide its size",
                "Flink has none",
            );
        }
        let Some(lead_ms) = relation.lead_ms(&relation.columns[time]) else {
            return untimed("this window");
        };
        let (slide_ms, size_ms) = (slide_ns / MS_NS, size_ns / MS_NS);
        let offset_ms = Some((-lead_ms).rem_euclid(slide_ms)).filter(|&ms| ms != 0);
        let (function, spans) = if slide_ms == size_ms {
            ("TUMBLE", vec![size_ms])
        } else {
            ("HOP", vec![slide_ms, size_ms])
        };
        let mut relation = self.through(
            relation,
            function,
            &Vec::from_iter(spans.into_iter().chain(offset_ms)),
        );
        relation.terms_mut().for_each(|term| term.clock = None);
        // The end is never before 1970, where Flink's parts of a time would be negative.
        let end_ms = "(EXTRACT(EPOCH FROM window_end) * 1000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000))";
        let start = self.term(
            format!("(({end_ms} - {}) * {MS_NS})", size_ms - lead_ms),
            Form::Int,
        );
        relation.columns.push(Term {
            clock: Some(Clock::Ahead {
                ns: lead_ms * MS_NS - size_ns + 1,
            }),
            ..start
        });
        Ok(relation)
    }

    /// Puts the rows of each mark in a window of their own. With no mark, that is all of them.
    pub fn gather(
        &mut self,
        relation: Relation,
        mark: Option<usize>,
        what: &str,
    ) -> Result<Relation> {
        match mark
            .map_or(Some(Clock::End), |mark| relation.columns[mark].clock)
            .filter(|_| relation.time.is_some())
        {
            Some(Clock::Ahead { .. }) if relation.is_windowed => {
                Ok(self.through(relation, "TUMBLE", &[1]))
            }
            Some(Clock::End) => {
                let mut relation = self.through(relation, "TUMBLE", &[ALL_TIME_MS]);
                relation
                    .terms_mut()
                    .for_each(|term| term.clock = term.clock.filter(|&clock| clock == Clock::End));
                Ok(relation)
            }
            _ => untimed(what),
        }
    }

    /// With no `windows`, it covers the whole input.
    pub fn aggregate(
        &mut self,
        input: Relation,
        windows: Option<(usize, Shape)>,
        keys: &[Expr],
        calls: &[Call],
    ) -> Result<Relation> {
        let mut input = self.named(input);
        let end = self.expr(&Expr::word(END - 1), &[])?;
        let mut columns = vec![windows.map_or(end, |(time, _)| input.columns[time].clone())];
        columns.extend(self.exprs(keys, &input.columns)?);
        let mut parts = Vec::new();
        for call in calls {
            let (argument, first) = self.argument(call, &input.columns)?;
            parts.push((columns.len(), first));
            columns.push(argument);
        }
        (input.columns, input.order) = (columns, Vec::new());
        if windows.is_none() && keys.is_empty() {
            input = self.with_empty_row(input)?;
        }

        let (mut relation, mut groups) = (
            input,
            Vec::from_iter(["window_start", "window_end", "window_time"].map(String::from)),
        );
        let edges = match windows {
            Some((_, shape)) if shape != Shape::EACH_MARK => {
                relation = self.windows(relation, 0, shape)?;
                let start = relation.columns.pop().expect("it was just appended");
                [
                    self.expr(
                        &Expr::Column(0).plus(shape.size_ns - 1),
                        std::slice::from_ref(&start),
                    )?,
                    start,
                ]
            }
            _ => {
                relation = self.gather(relation, Some(0), "this GROUP BY")?;
                let mark = &relation.columns[0];
                [(); 2].map(|()| Term {
                    sql: format!("MAX({})", mark.sql),
                    ..mark.clone()
                })
            }
        };
        let keys = &relation.columns[1..=keys.len()];
        groups.extend(keys.iter().map(|key| key.sql.clone()));
        let order = edges[..1]
            .iter()
            .chain(keys)
            .map(|term| (term.clone(), Direction::default()))
            .collect();
        let mut columns = [&edges, keys].concat();
        for (call, (argument, first)) in calls.iter().zip(parts) {
            columns.push(self.call(call, &relation.columns[argument], &first, "")?);
        }
        Ok(self.view(
            Relation {
                columns,
                order,
                ..relation
            },
            &format!("\nGROUP BY {}", groups.join(", ")),
        ))
    }

    /// A window with no row gives nothing, but an aggregate of the whole input always gives a row.
    fn with_empty_row(&mut self, relation: Relation) -> Result<Relation> {
        let mut columns = vec![relation.columns[0].clone()];
        columns.extend(self.exprs(relation.columns[1..].iter().map(|_| &Expr::NULL), &[])?);
        let empty = Relation {
            from: "one_row".into(),
            columns,
            time: Some(ROW_TIME.into()),
            ..Relation::default()
        };
        Ok(Relation {
            order: Vec::new(),
            ..self.union(vec![relation, empty])?
        })
    }

    /// Appends each row's place in `order` among those of its mark and `partition`, and keeps those in `places`.
    pub fn number(
        &mut self,
        mut relation: Relation,
        mark: Option<usize>,
        partition: Vec<Term>,
        order: Vec<(Term, Direction)>,
        places: Range<u64>,
    ) -> Result<Relation> {
        let (width, keys) = (relation.columns.len(), order.len());
        relation.columns.extend(partition);
        relation.order.splice(..0, order);
        let mut relation = self.gather(relation, mark, "this LIMIT or row_number()")?;
        let partition = String::from_iter(
            relation
                .columns
                .drain(width..)
                .map(|term| format!(", {}", term.sql)),
        );
        let key = |(term, direction): &(Term, Direction)| {
            let nulls = if direction.nulls_first {
                "FIRST"
            } else {
                "LAST"
            };
            format!(
                "{}{} NULLS {nulls}",
                term.sql,
                if direction.descending { " DESC" } else { "" }
            )
        };
        let mut seen = HashSet::new();
        let order = Vec::from_iter(
            relation
                .order
                .iter()
                .filter(|(term, _)| seen.insert(&term.sql))
                .map(key),
        )
        .join(", ");
        relation.order.drain(..keys);
        let number = format!(
            "ROW_NUMBER() OVER (PARTITION BY window_start, window_end{partition} ORDER BY {order})"
        );
        relation.columns.push(self.term(number, Form::Int));
        let mut relation = self.view(relation, "");
        let number = &relation.columns[width].sql;
        relation
            .conditions
            .extend((places.start > 0).then(|| format!("{number} > {}", places.start)));
        relation
            .conditions
            .push(format!("{number} <= {}", places.end.min(MAX_ROWS)));
        Ok(self.view(relation, ""))
    }

    /// Appends a call over all the rows of a mark and partition.
    pub fn over(
        &mut self,
        relation: Relation,
        mark: usize,
        partition: &[Expr],
        call: &Call,
    ) -> Result<Relation> {
        let mut relation = self.named(relation);
        let (width, partition) = (
            relation.columns.len(),
            self.exprs(partition, &relation.columns)?,
        );
        let (argument, first) = self.argument(call, &relation.columns)?;
        let keys = width..width + partition.len();
        relation
            .columns
            .extend(partition.into_iter().chain([argument]));
        if relation.columns[mark].clock == Some(Clock::End) {
            let gathered = self.gather(relation, Some(mark), "this OVER")?;
            relation = self.view(gathered, "");
        } else if !relation.is_windowed || relation.lead_ms(&relation.columns[mark]).is_none() {
            return untimed("this OVER");
        }
        let mut relation = self.plain(relation);
        let keys_sql = String::from_iter(
            relation.columns[keys.clone()]
                .iter()
                .map(|term| format!(", {}", term.sql)),
        );
        let over = format!(
            " OVER (PARTITION BY {}{keys_sql} ORDER BY {ROW_TIME} RANGE BETWEEN {} PRECEDING AND CURRENT ROW)",
            relation.columns[mark].sql,
            interval(1)
        );
        let result = self.call(call, &relation.columns[keys.end], &first, &over)?;
        relation.columns.splice(width.., [result]);
        Ok(self.view(relation, ""))
    }
}

pub fn is_row_number(call: &Call, peers: bool) -> bool {
    *call
        == Call {
            kind: Kind::Count,
            arguments: Vec::new(),
            distinct: false,
            filter: None,
        }
        && !peers
}
