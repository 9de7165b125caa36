//! Joins. Both weirq's window join and its interval join become Flink's interval join.
//!
//! Its bounds, in milliseconds, are a little too wide, and only let Flink forget rows. The exact test, in nanoseconds,
//! stands beside them. In the SQL the two sides are called `l` and `r`.

use std::ops::RangeInclusive;

use super::form::Form;
use super::interval::{DAY_MS, MILLISECOND_NS, interval};
use super::refusal::{refuse, refuse_without_watermark};
use super::relation::{OrderKey, ROW_TIME, Relation, Term};
use super::translator::Translator;
use crate::error::Result;
use crate::query::plan::{Expr, JoinKind};

/// Each bound is widened by this much, since the two times and the bound are all rounded to milliseconds.
const ROUNDING_MARGIN_MS: i64 = 1;

/// Flink's bounds must be shorter than this.
const BOUND_LIMIT_MS: i64 = 1_000 * DAY_MS;

/// Which pairs of rows a join gives.
pub struct Join<'a> {
    pub kind: JoinKind,
    /// The left side's keys. The first is its time or its rowtime.
    pub left_keys: &'a [Expr],
    /// As many keys of the right side. All but the first must equal the left side's.
    pub right_keys: &'a [Expr],
    /// For an interval join, what the right time less the left may be. In a window join the rowtimes must be equal.
    pub range_ns: Option<RangeInclusive<i64>>,
    /// A further condition, on the left columns and then the right.
    pub residual: Option<&'a Expr>,
}

/// One side of a join, with every term qualified by the side's alias.
struct JoinSide {
    /// They are in one table or view.
    rows: Relation,
    /// The first is the side's time or its rowtime.
    keys: Vec<Term>,
}

impl Translator {
    /// Gives the left columns, and then the right.
    pub fn join(&mut self, left: Relation, right: Relation, join: &Join<'_>) -> Result<Relation> {
        let left_time = self.expr(&join.left_keys[0], &left.columns)?;
        let right_time = self.expr(&join.right_keys[0], &right.columns)?;
        let is_whole_input = left_time.is_end_of_input() && right_time.is_end_of_input();
        let mut tables = Vec::new();
        for mut rows in [left, right] {
            if is_whole_input {
                rows = self.window_by_rowtime(rows, None, "this join")?;
            }
            tables.push(self.single_table(rows));
        }
        let mut left = self.join_side(tables.remove(0), "l", join.left_keys)?;
        let mut right = self.join_side(tables.remove(0), "r", join.right_keys)?;

        let bounds_ms = match time_attribute_bounds_ms(&left, &right, join) {
            Some(bounds_ms) => bounds_ms,
            // Both sides' rows are in the one window of all time, and so have the same time attribute.
            None if is_whole_input => -ROUNDING_MARGIN_MS..=ROUNDING_MARGIN_MS,
            None => return refuse_without_watermark("this join"),
        };
        let mut conditions = vec![bounds_condition(&bounds_ms)?];
        conditions.extend(self.key_conditions(&left, &right, join)?);

        // The result takes its time from a side that is never NULL. The other side's terms don't follow that time.
        let mut joined = Relation::default();
        match join.kind {
            JoinKind::Inner | JoinKind::Left => {
                joined.time_attribute = Some(format!("l.{ROW_TIME}"));
                joined.is_windowed = left.rows.is_windowed;
                right.rows.forget_timings();
            }
            JoinKind::Right => {
                joined.time_attribute = Some(format!("r.{ROW_TIME}"));
                joined.is_windowed = right.rows.is_windowed;
                left.rows.forget_timings();
            }
            JoinKind::Full => {
                left.rows.forget_timings();
                right.rows.forget_timings();
            }
        }
        joined.order = self.join_order(&left, &right, join);
        joined.columns = [left.rows.columns, right.rows.columns].concat();
        if let Some(residual) = join.residual {
            conditions.push(self.condition(residual, &joined.columns)?);
        }
        joined.from = format!(
            "{} AS l {} {} AS r\n  ON {}",
            left.rows.from,
            join_keyword(join.kind),
            right.rows.from,
            conditions.join(" AND ")
        );
        Ok(self.view(joined))
    }

    /// Qualifies the terms of `rows`, which must be plain names, and translates the side's keys.
    fn join_side(&mut self, mut rows: Relation, alias: &str, keys: &[Expr]) -> Result<JoinSide> {
        for term in rows.terms_mut() {
            term.sql = format!("{alias}.{}", term.sql);
        }
        let keys = self.exprs(keys, &rows.columns)?;
        Ok(JoinSide { rows, keys })
    }

    /// The exact test of each pair of keys.
    fn key_conditions(
        &mut self,
        left: &JoinSide,
        right: &JoinSide,
        join: &Join<'_>,
    ) -> Result<Vec<String>> {
        let mut conditions = Vec::new();
        for (index, (left_key, right_key)) in left.keys.iter().zip(&right.keys).enumerate() {
            if index == 0
                && let Some(range_ns) = &join.range_ns
            {
                conditions.push(format!(
                    "{} - {} BETWEEN {} AND {}",
                    right_key.sql,
                    left_key.sql,
                    range_ns.start(),
                    range_ns.end()
                ));
            } else {
                self.forms.unify(left_key.form, right_key.form)?;
                conditions.push(format!("{} = {}", left_key.sql, right_key.sql));
            }
        }
        Ok(conditions)
    }

    /// The order of weirq's rows. A window join's go by rowtime and keys first. Then rows that have a left side come
    /// before those that have none, and then each side's own order counts.
    fn join_order(&mut self, left: &JoinSide, right: &JoinSide, join: &Join<'_>) -> Vec<OrderKey> {
        let mut order = Vec::new();
        if join.range_ns.is_none() {
            for (left_key, right_key) in left.keys.iter().zip(&right.keys) {
                let either = format!("COALESCE({}, {})", left_key.sql, right_key.sql);
                order.push(OrderKey::ascending(Term::new(either, left_key.form)));
            }
        }
        let has_no_left = self.term(format!("({} IS NULL)", left.keys[0].sql), Form::Bool);
        order.push(OrderKey::ascending(has_no_left));
        order.extend(left.rows.order.iter().cloned());
        order.extend(right.rows.order.iter().cloned());
        order
    }
}

/// What the right time attribute less the left can be, for rows that match. It is `None` if a side's first key does
/// not follow its time attribute.
fn time_attribute_bounds_ms(
    left: &JoinSide,
    right: &JoinSide,
    join: &Join<'_>,
) -> Option<RangeInclusive<i64>> {
    let left_offset_ms = left.rows.offset_ms(&left.keys[0])?;
    let right_offset_ms = right.rows.offset_ms(&right.keys[0])?;
    let bound_ms = |ns: i64| ns.div_euclid(MILLISECOND_NS) + left_offset_ms - right_offset_ms;
    let range_ns = join.range_ns.clone().unwrap_or(0..=0);
    let lowest_ms = bound_ms(*range_ns.start()) - ROUNDING_MARGIN_MS;
    let highest_ms = bound_ms(*range_ns.end()) + ROUNDING_MARGIN_MS;
    Some(lowest_ms..=highest_ms)
}

/// The condition by which Flink knows an interval join.
fn bounds_condition(bounds_ms: &RangeInclusive<i64>) -> Result<String> {
    let lowest_ms = *bounds_ms.start();
    let highest_ms = *bounds_ms.end();
    if lowest_ms.abs().max(highest_ms.abs()) >= BOUND_LIMIT_MS {
        return refuse(
            "a join over 1,000 days or more",
            "Flink's bounds can't be so long",
        );
    }
    Ok(format!(
        "r.{ROW_TIME} BETWEEN {} AND {}",
        left_time_plus(lowest_ms),
        left_time_plus(highest_ms)
    ))
}

fn left_time_plus(offset_ms: i64) -> String {
    let sign = if offset_ms < 0 { '-' } else { '+' };
    format!("l.{ROW_TIME} {sign} {}", interval(offset_ms.abs()))
}

fn join_keyword(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "JOIN",
        JoinKind::Left => "LEFT JOIN",
        JoinKind::Right => "RIGHT JOIN",
        JoinKind::Full => "FULL JOIN",
    }
}
