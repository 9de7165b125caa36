//! Plans OVER calls. Each appends one column, by the first of these ways that fits it:
//!
//! 1. Partitioned by a window's edge, it is computed as each window closes.
//! 2. Ordered by a rising time, it keeps a running value for each partition.
//! 3. Otherwise it is computed at the end of the input.

use super::group::supply_row_order;
use crate::column::Direction;
use crate::query::plan::{Expr, Plan, SortKey};
use crate::query::sql::bind::{FIRST_OVER, OverCall, OverFrame};
use crate::query::sql::relation::{ROWTIME, Relation, TimeRole};

/// Appends a column for each call, and replaces the calls' placeholders in `outputs` with them.
pub fn plan_over_calls(
    mut relation: Relation,
    mut overs: Vec<OverCall>,
    outputs: Vec<&mut Expr>,
) -> Relation {
    let calls = overs.iter_mut().map(|over| &mut over.call);
    relation.plan = supply_row_order(relation.plan, calls);

    if overs.iter().any(|over| over.is_reversed) {
        let number = Expr::Column(relation.plan.width());
        relation.plan = Plan::Number {
            input: relation.plan.into(),
        };
        for over in overs.iter_mut().filter(|over| over.is_reversed) {
            reverse_order(&mut over.order, number.clone());
        }
    }

    // After a call that waits for the end, no column rises with time. So such calls go last.
    let mut order: Vec<usize> = (0..overs.len()).collect();
    order.sort_by_key(|&index| waits_for_end(&relation, &overs[index]));

    let mut positions = vec![0; overs.len()];
    for index in order {
        positions[index] = relation.plan.width();
        relation = plan_over_call(relation, overs[index].clone());
    }
    for output in outputs {
        output.visit_columns(&mut |position| {
            if *position >= FIRST_OVER {
                *position = positions[*position - FIRST_OVER];
            }
        });
    }
    relation
}

/// Makes the keys give the rows from the last to the first. Rows that tie are told apart by their `number`.
fn reverse_order(order: &mut Vec<SortKey>, number: Expr) {
    order.push(SortKey {
        has_nulls_first_unasked: false,
        expr: number,
        direction: Direction::default(),
    });
    for SortKey { direction, .. } in order {
        direction.descending = !direction.descending;
        direction.nulls_first = !direction.nulls_first;
    }
}

fn plan_over_call(relation: Relation, over: OverCall) -> Relation {
    if is_within_window(&relation, &over) {
        plan_for_each_rowtime(relation, over)
    } else if let Some(time) = rising_time(&relation, &over).cloned() {
        plan_running(relation, over, &time)
    } else {
        plan_for_each_rowtime(relation.with_last_rowtime(), over)
    }
}

fn waits_for_end(relation: &Relation, over: &OverCall) -> bool {
    !is_within_window(relation, over) && rising_time(relation, over).is_none()
}

/// Whether all the rows of a partition belong to one window.
fn is_within_window(relation: &Relation, over: &OverCall) -> bool {
    over.partition
        .iter()
        .any(|key| determines_rowtime(relation, key))
}

/// Whether `key` is the edge of a window or a bucket, and has one value for each rowtime.
fn determines_rowtime(relation: &Relation, key: &Expr) -> bool {
    relation.timing.follows_rowtime(relation.scope.role(key))
}

/// The call's only sort key, if that rises with the watermark and the call reads no later row.
fn rising_time<'a>(relation: &Relation, over: &'a OverCall) -> Option<&'a Expr> {
    let [
        SortKey {
            expr, direction, ..
        },
    ] = &over.order[..]
    else {
        return None;
    };
    if direction.descending || over.frame == OverFrame::WholePartition {
        return None;
    }
    let lag_ns = relation.timing.streaming_lag_ns(relation.scope.role(expr));
    (lag_ns.is_some() || relation.scope.role(expr) == TimeRole::BucketStart).then_some(expr)
}

/// Computes the call over the rows of each rowtime, once the watermark has passed it.
fn plan_for_each_rowtime(mut relation: Relation, mut over: OverCall) -> Relation {
    if over.frame == OverFrame::WholePartition {
        // With no order, every row is a peer of every other.
        over.order.clear();
    }
    relation.plan = Plan::Over {
        input: relation.plan.into(),
        rowtime: ROWTIME,
        lag_ns: relation.timing.lag_ns,
        partition: over.partition,
        order: over.order,
        call: over.call,
        peers: over.frame != OverFrame::ToCurrentRow,
    };
    relation.timing.is_ordered = true;
    relation
}

/// Puts the rows in order of `time`, and computes the call over each partition so far.
fn plan_running(mut relation: Relation, over: OverCall, time: &Expr) -> Relation {
    let time_position = if determines_rowtime(&relation, time) {
        relation = relation.ordered_by_rowtime();
        ROWTIME
    } else {
        let &Expr::Column(position) = time else {
            unreachable!("only a column has the role of an event time")
        };
        relation = ordered_by_time(relation, position);
        position
    };
    relation.plan = Plan::Running {
        input: relation.plan.into(),
        time: time_position,
        partition: over.partition,
        call: over.call,
        peers: over.frame != OverFrame::ToCurrentRow,
    };
    relation
}

/// The rows in order of the event time in the column at `position`.
fn ordered_by_time(relation: Relation, position: usize) -> Relation {
    let mut relation = relation.without_late_rows();
    if matches!(relation.plan, Plan::Running { time, .. } if time == position) {
        // The call before this one has ordered them.
        return relation;
    }
    let time = Expr::Column(position);
    let role = relation.scope.role(&time);
    let lag_ns = relation
        .timing
        .column_lag_ns(role)
        .expect("an event time has a lag");
    // Rows in windows keep their window's rowtime. Any others take this time as their rowtime.
    let takes_time_as_rowtime = relation.timing.window.is_none();
    if takes_time_as_rowtime {
        for column in &mut relation.scope.columns {
            column.role = if column.position == position {
                TimeRole::AT_ROWTIME
            } else {
                TimeRole::Plain
            };
        }
        relation = relation.with_rowtime(time);
    }
    relation.plan = relation.plan.in_order_of(position, lag_ns);
    relation.timing.lag_ns = lag_ns;
    relation.timing.is_ordered = takes_time_as_rowtime;
    relation
}
