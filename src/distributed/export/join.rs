//! Joins and unions.
//!
//! Both of weirq's joins become Flink's interval join. Its bounds, in milliseconds, are a little too wide and only let
//! Flink forget rows. The exact test, in nanoseconds, stands beside them.

use super::form::Form;
use super::refuse;
use super::relation::{Clock, ROW_TIME, Relation, Term, Translator};
use super::windows::{DAY_MS, MS_NS, interval, untimed};
use crate::column::Direction;
use crate::error::Result;
use crate::query::plan::{Expr, JoinKind};

impl Translator {
    /// With no `range_ns`, the first keys are marks and must be equal.
    pub fn join(
        &mut self,
        sides: [Relation; 2],
        keys: &[Vec<Expr>; 2],
        kind: JoinKind,
        residual: Option<&Expr>,
        range_ns: Option<(i64, i64)>,
    ) -> Result<Relation> {
        let [mut left, mut right] = sides;
        let mut is_at_end = true;
        for (side, keys) in [&left, &right].into_iter().zip(keys) {
            is_at_end &= self.expr(&keys[0], &side.columns)?.clock == Some(Clock::End);
        }
        for side in [&mut left, &mut right] {
            let rows = std::mem::take(side);
            let rows = if is_at_end {
                self.gather(rows, None, "this join")?
            } else {
                rows
            };
            *side = self.plain(rows);
        }
        for (side, alias) in [(&mut left, "l"), (&mut right, "r")] {
            side.terms_mut()
                .for_each(|term| term.sql = format!("{alias}.{}", term.sql));
        }
        let (ours, theirs) = (
            self.exprs(&keys[0], &left.columns)?,
            self.exprs(&keys[1], &right.columns)?,
        );
        let (from_ns, to_ns) = range_ns.unwrap_or_default();
        let (from_ms, to_ms) = match (left.lead_ms(&ours[0]), right.lead_ms(&theirs[0])) {
            (Some(l), Some(r)) => (
                from_ns.div_euclid(MS_NS) + l - r - 1,
                to_ns.div_euclid(MS_NS) + l - r + 1,
            ),
            _ if is_at_end => (-1, 1),
            _ => return untimed("this join"),
        };
        if from_ms.abs().max(to_ms.abs()) >= 1_000 * DAY_MS {
            return refuse(
                "a join over 1,000 days or more",
                "Flink's bounds can't be so long",
            );
        }
        let shifted = |ms: i64| {
            format!(
                "l.{ROW_TIME} {} {}",
                if ms < 0 { '-' } else { '+' },
                interval(ms.abs())
            )
        };
        let mut tests = vec![format!(
            "r.{ROW_TIME} BETWEEN {} AND {}",
            shifted(from_ms),
            shifted(to_ms)
        )];
        tests.extend(range_ns.map(|_| {
            format!(
                "{} - {} BETWEEN {from_ns} AND {to_ns}",
                theirs[0].sql, ours[0].sql
            )
        }));
        let mut order = Vec::new();
        for (l, r) in ours
            .iter()
            .zip(&theirs)
            .skip(usize::from(range_ns.is_some()))
        {
            let both = self.alike([l, r])?;
            tests.push(both.join(" = "));
            let either = Term {
                sql: format!("COALESCE({})", both.join(", ")),
                form: l.form,
                clock: None,
            };
            order.extend(range_ns.is_none().then_some((either, Direction::default())));
        }
        let (name, time) = match kind {
            JoinKind::Inner => ("JOIN", Some(0)),
            JoinKind::Left => ("LEFT JOIN", Some(0)),
            JoinKind::Right => ("RIGHT JOIN", Some(1)),
            JoinKind::Full => ("FULL JOIN", None),
        };
        for (at, side) in [&mut left, &mut right].into_iter().enumerate() {
            side.terms_mut()
                .filter(|_| time != Some(at))
                .for_each(|term| term.clock = None);
        }
        // Rows that have no left side come after those that have.
        order.push((
            self.term(format!("({} IS NULL)", ours[0].sql), Form::Bool),
            Direction::default(),
        ));
        order.extend(left.order.into_iter().chain(right.order));
        let columns = [left.columns, right.columns].concat();
        tests.extend(
            residual
                .map(|residual| self.condition(residual, &columns))
                .transpose()?,
        );
        let joined = Relation {
            from: format!(
                "{} AS l {name} {} AS r\n  ON {}",
                left.from,
                right.from,
                tests.join(" AND ")
            ),
            conditions: Vec::new(),
            columns,
            order,
            time: time.map(|side| format!("{}.{ROW_TIME}", ["l", "r"][side])),
            is_windowed: time.is_some_and(|side| [left.is_windowed, right.is_windowed][side]),
        };
        Ok(self.view(joined, ""))
    }

    /// The rows' order is branch by branch.
    pub fn union(&mut self, mut branches: Vec<Relation>) -> Result<Relation> {
        if branches.len() == 1 {
            return Ok(branches.remove(0));
        }
        let has_time = branches.iter().all(|branch| branch.time.is_some());
        let is_windowed = branches.iter().all(|branch| branch.is_windowed);
        let mut columns = Vec::new();
        for (at, first) in branches[0].columns.iter().enumerate() {
            let all = || branches.iter().map(|branch| &branch.columns[at]);
            self.alike(all())?;
            columns.push(Term {
                clock: first
                    .clock
                    .filter(|_| all().all(|term| term.clock == first.clock)),
                ..first.clone()
            });
        }
        let mut order = vec![(self.term(String::new(), Form::Int), Direction::default())];
        order.extend(branches.iter().flat_map(|branch| branch.order.clone()));
        let mut union = Relation {
            columns,
            order,
            is_windowed,
            time: has_time.then(|| ROW_TIME.into()),
            ..Relation::default()
        };
        let view = self.views.len() + 1;
        let mut names = Vec::new();
        for (term, at) in union.terms_mut().zip(1..) {
            term.sql = format!("`v{view}_{at}`");
            names.push(term.sql.clone());
        }
        let select = |(at, branch): (usize, &Relation)| {
            let mut items = Vec::from_iter(
                branch
                    .columns
                    .iter()
                    .map(|term| term.sql.clone())
                    .chain([at.to_string()]),
            );
            for (owner, other) in branches.iter().enumerate() {
                let null =
                    |term: &Term| format!("CAST(NULL AS {})", self.forms.get(term.form).sql());
                items.extend(other.order.iter().map(|(term, _)| {
                    if owner == at {
                        term.sql.clone()
                    } else {
                        null(term)
                    }
                }));
            }
            let mut items = Vec::from_iter(
                items
                    .iter()
                    .zip(&names)
                    .map(|(item, name)| format!("{item} AS {name}")),
            );
            items.extend(
                branch
                    .time
                    .iter()
                    .filter(|_| has_time)
                    .map(|time| format!("{time} AS {ROW_TIME}")),
            );
            branch.select(&items)
        };
        let all = Vec::from_iter(branches.iter().enumerate().map(select)).join("\nUNION ALL\n");
        Ok(Relation {
            from: self.define(&all),
            ..union
        })
    }
}
