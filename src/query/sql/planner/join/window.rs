//! Plans a window join, which matches the rows of one window on the left with those of one window
//! on the right. The result has the left side's windows.

use super::difference::Difference;
use super::inputs::{JoinInputs, JoinKeys, JoinOutput};
use super::side::{Side, Sides};
use crate::query::plan::{Comparison, Expr, Function, JoinKind, Plan};
use crate::query::sql::relation::{Presence, ROW_TIME, ROWTIME, Relation, TimeRole, Timing};

/// If a condition equates edges of the sides' windows, how far the left rowtime lies above the right
/// one. That is not 0 where, say, each window is joined with the one before it.
pub fn find_shift_ns(inputs: &JoinInputs) -> Option<i64> {
    inputs
        .conditions
        .iter()
        .find_map(|condition| shift_ns(inputs, condition))
}

fn shift_ns(inputs: &JoinInputs, condition: &Expr) -> Option<i64> {
    let difference = Difference::of(condition, inputs)?;
    if difference.comparison != Comparison::Eq {
        return None;
    }
    let below_rowtime_ns = Sides::from_fn(|side| match inputs.scope.role(difference.terms[side]) {
        TimeRole::Edge(edge) | TimeRole::NullableEdge(edge, _) => {
            inputs.sides[side].timing.edge_below_rowtime_ns(edge)
        }
        _ => None,
    });
    Some(below_rowtime_ns.left? - below_rowtime_ns.right? - difference.bound_ns)
}

/// Joins the rows whose left rowtime is the right rowtime plus `shift_ns`.
pub fn plan(mut inputs: JoinInputs, shift_ns: i64) -> JoinOutput {
    let JoinKeys { keys, residual } = inputs.keys(Sides {
        left: Expr::Column(ROWTIME),
        right: Expr::Column(ROWTIME).plus(shift_ns),
    });
    update_roles(&mut inputs, shift_ns);

    let mut rowtime = Expr::Column(ROWTIME);
    let mut row_time = Expr::Column(ROW_TIME);
    if inputs.keeps_unmatched(Side::Right) {
        // A row may have no left side to take these from.
        let right_rowtime = Expr::Column(inputs.right_start + ROWTIME).plus(shift_ns);
        let right_time = Expr::Column(inputs.right_start + ROW_TIME);
        rowtime = Expr::apply(Function::Coalesce, [rowtime, right_rowtime]);
        row_time = Expr::apply(Function::Coalesce, [row_time, right_time]);
    }

    let left = inputs.sides.left.timing;
    let right = inputs.sides.right.timing;
    let mut timing = Timing {
        window: left.window,
        is_bucketed: left.is_bucketed,
        ..Timing::ORDERED
    };
    let operator_lag_ns = if left.waits_for_end || right.waits_for_end {
        // One side has no rows until the end, so the join must wait that long.
        timing.waits_for_end = true;
        i64::MAX
    } else {
        timing.lag_ns = left.lag_ns.max(right.lag_ns.saturating_sub(shift_ns));
        timing.lag_ns
    };
    let plan = Plan::WindowJoin {
        sides: Box::new(inputs.sides.map(|side| side.plan).into_array()),
        keys: keys.into_array(),
        kind: inputs.kind,
        residual,
        lag_ns: operator_lag_ns,
    };
    let scope = inputs.scope;
    JoinOutput {
        relation: Relation {
            plan,
            scope,
            timing,
        },
        rowtime,
        row_time,
    }
}

/// Gives each column the role that it has after the join.
fn update_roles(inputs: &mut JoinInputs, shift_ns: i64) {
    let has_same_windows =
        shift_ns == 0 && inputs.sides.left.timing.window == inputs.sides.right.timing.window;
    let can_be_null = Sides::from_fn(|side| inputs.keeps_unmatched(side.other()));
    let side_counts = Sides::from_fn(|side| inputs.sides[side].scope.side_count());
    for column in &mut inputs.scope.columns {
        let side = if column.position < inputs.right_start {
            Side::Left
        } else {
            Side::Right
        };
        let after_join = |before| presence_after_join(inputs.kind, side_counts, side, before);
        column.role = match column.role {
            // The joined row has the left side's rowtime, which these columns don't follow.
            _ if side == Side::Right && !has_same_windows => TimeRole::Plain,
            TimeRole::Edge(edge) if can_be_null[side] => {
                let before = Presence::on_every_side(side_counts[side]);
                TimeRole::NullableEdge(edge, after_join(before))
            }
            TimeRole::NullableEdge(edge, before) => {
                TimeRole::NullableEdge(edge, after_join(before))
            }
            TimeRole::EventTime { .. } if can_be_null[side] => TimeRole::Plain,
            role => role,
        };
    }
}

/// When a column of `side` is not NULL after the join, given when it was not NULL before it.
/// `side_counts` says how many sides of earlier full joins each input has.
fn presence_after_join(
    kind: JoinKind,
    side_counts: Sides<u32>,
    side: Side,
    before: Presence,
) -> Presence {
    let side_in_every_row = match kind {
        JoinKind::Inner | JoinKind::Left => Side::Left,
        JoinKind::Right => Side::Right,
        JoinKind::Full => {
            // A row can come from a side of either input. The right input's bits follow the left's.
            let side_bits = match side {
                Side::Left => before.side_bits,
                Side::Right => before.side_bits.unbounded_shl(side_counts.left),
            };
            let side_count = side_counts.left + side_counts.right;
            return Presence {
                side_bits,
                side_count,
            };
        }
    };
    Presence {
        side_bits: if side == side_in_every_row {
            before.side_bits
        } else {
            0
        },
        side_count: side_counts[side_in_every_row],
    }
}
