//! Plans an interval join, which matches each left row with the right rows that are near it in
//! time. The result has no windows, and its rowtime is the left row's time.

use super::difference::Difference;
use super::inputs::{JoinInputs, JoinKeys, JoinOutput};
use super::side::{Side, Sides};
use crate::query::plan::{Comparison, Expr, JoinKind, Plan};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::{Relation, TimeRole, Timing};

/// A column of event time on one side.
#[derive(Clone, Copy, PartialEq)]
struct TimeColumn {
    /// Its position in the joined row.
    position: usize,
    /// How far behind the watermark it can be.
    lag_ns: i64,
}

/// The condition `min_ns <= right time − left time <= max_ns`.
pub struct TimeRange {
    times: Sides<TimeColumn>,
    min_ns: i64,
    max_ns: i64,
}

/// Takes out the conditions that bound one side's time by the other's, if there are bounds both
/// ways. The first such condition chooses the pair of columns.
pub fn take_time_range(inputs: &mut JoinInputs) -> Option<TimeRange> {
    let mut chosen_times = None;
    let mut lower_bounds_ns = Vec::new();
    let mut upper_bounds_ns = Vec::new();
    let mut other_conditions = Vec::new();
    for condition in &inputs.conditions {
        if let Some(difference) = Difference::of(condition, inputs)
            && difference.comparison != Comparison::Ne
            && let Some(times) = time_columns(inputs, &difference)
            && chosen_times.is_none_or(|chosen| chosen == times)
        {
            chosen_times = Some(times);
            let bound_ns = difference.bound_ns;
            match difference.comparison {
                Comparison::Ge => lower_bounds_ns.push(bound_ns),
                Comparison::Gt => lower_bounds_ns.push(bound_ns + 1),
                Comparison::Le => upper_bounds_ns.push(bound_ns),
                Comparison::Lt => upper_bounds_ns.push(bound_ns - 1),
                Comparison::Eq => {
                    lower_bounds_ns.push(bound_ns);
                    upper_bounds_ns.push(bound_ns);
                }
                Comparison::Ne => unreachable!("an inequality is no bound, and was left out above"),
            }
        } else {
            other_conditions.push(condition.clone());
        }
    }
    let range = TimeRange {
        times: chosen_times?,
        min_ns: lower_bounds_ns.into_iter().max()?,
        max_ns: upper_bounds_ns.into_iter().min()?,
    };
    inputs.conditions = other_conditions;
    Some(range)
}

/// The terms of a difference, if both are columns that rise with the watermark.
fn time_columns(inputs: &JoinInputs, difference: &Difference<'_>) -> Option<Sides<TimeColumn>> {
    Some(Sides {
        left: time_column(inputs, Side::Left, difference.terms.left)?,
        right: time_column(inputs, Side::Right, difference.terms.right)?,
    })
}

fn time_column(inputs: &JoinInputs, side: Side, term: &Expr) -> Option<TimeColumn> {
    let &Expr::Column(position) = term else {
        return None;
    };
    let role = inputs.scope.role(term);
    let lag_ns = inputs.sides[side].timing.streaming_lag_ns(role)?;
    Some(TimeColumn { position, lag_ns })
}

/// Joins the rows whose times are within `range`.
pub fn plan(mut inputs: JoinInputs, range: TimeRange) -> SqlResult<JoinOutput> {
    if inputs.keeps_unmatched(Side::Right) {
        return Err(
            Diagnostic::new("an interval join can be only inner or left")
                .hint("swap the sides, and write LEFT JOIN"),
        );
    }
    let TimeRange {
        times,
        min_ns,
        max_ns,
    } = range;
    let own_positions = Sides {
        left: times.left.position,
        right: times.right.position - inputs.right_start,
    };
    let JoinKeys { keys, residual } = inputs.keys(own_positions.map(Expr::Column));

    for column in &mut inputs.scope.columns {
        column.role = if column.position == times.left.position {
            TimeRole::AT_ROWTIME
        } else if column.position == times.right.position && inputs.kind == JoinKind::Inner {
            TimeRole::EventTime {
                max_below_rowtime_ns: (-min_ns).max(0),
            }
        } else {
            TimeRole::Plain
        };
    }

    let ordered_sides = Sides::from_fn(|side| {
        let rows = inputs.sides[side].clone().without_late_rows();
        rows.plan
            .in_order_of(own_positions[side], times[side].lag_ns)
    });
    let lag_ns = times.left.lag_ns.max(times.right.lag_ns);
    let plan = Plan::IntervalJoin {
        sides: Box::new(ordered_sides.into_array()),
        keys: keys.into_array(),
        kind: inputs.kind,
        residual,
        range_ns: min_ns..=max_ns,
        lag_ns,
    };
    // A left row comes out only once the last right row that could match it has come.
    let timing = Timing {
        lag_ns: lag_ns.saturating_add(max_ns.max(0)),
        ..Timing::ORDERED
    };
    let scope = inputs.scope;
    Ok(JoinOutput {
        relation: Relation {
            plan,
            scope,
            timing,
        },
        rowtime: Expr::Column(times.left.position),
        row_time: Expr::Column(times.left.position),
    })
}
