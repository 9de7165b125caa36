//! Plans OVER calls: within a window, running with time, or failing both, over the whole input.

use crate::query::plan::{Expr, Plan, SortKey};
use crate::query::sql::bind::call::{FIRST_OVER, Frame, OverCall};
use crate::query::sql::planner::group::with_order;
use crate::query::sql::relation::{MARK, Relation, Role};

/// Appends a column for each call, and points the `outputs` at them.
pub fn plan_overs(
    mut relation: Relation,
    mut overs: Vec<OverCall>,
    outputs: Vec<&mut Expr>,
) -> Relation {
    relation.plan = with_order(relation.plan, overs.iter_mut().map(|over| &mut over.call));
    let first = relation.plan.width();
    // A call that waits for the end leaves no clock for the others to follow, so such calls go last.
    let mut overs = Vec::from_iter(overs.into_iter().enumerate());
    overs.sort_by_key(|(_, over)| {
        !is_in_window(&relation, over) && clock(&relation, over).is_none()
    });
    let mut places = vec![0; overs.len()];
    for (place, (over, call)) in (first..).zip(overs) {
        places[over] = place;
        relation = plan_over(relation, call);
    }
    for output in outputs {
        output.visit_columns(&mut |at| {
            *at = at.checked_sub(FIRST_OVER).map_or(*at, |over| places[over])
        });
    }
    relation
}

fn is_edge(relation: &Relation, key: &Expr) -> bool {
    matches!(relation.scope.role(key), Role::Window(edge) if relation.timing.offset_ns(edge).is_some())
}

fn is_in_window(relation: &Relation, over: &OverCall) -> bool {
    over.partition.iter().any(|key| is_edge(relation, key))
}

/// The time that a call can run with, if its order is one.
fn clock<'a>(relation: &Relation, over: &'a OverCall) -> Option<&'a Expr> {
    let [SortKey { expr, direction }] = &over.order[..] else {
        return None;
    };
    let moves_on =
        !relation.timing.is_final && relation.timing.lag_of(relation.scope.role(expr)).is_some();
    (moves_on && !direction.descending && over.frame != Frame::Whole).then_some(expr)
}

fn plan_over(mut relation: Relation, over: OverCall) -> Relation {
    let peers = over.frame != Frame::Rows;
    if !is_in_window(&relation, &over) {
        if let Some(clock) = clock(&relation, &over) {
            let time;
            (relation, time) = if is_edge(&relation, clock) {
                (relation.settled(), MARK)
            } else {
                in_order_of(relation, clock)
            };
            let OverCall {
                call, partition, ..
            } = over;
            relation.plan = Plan::Running {
                input: relation.plan.into(),
                time,
                partition,
                call,
                peers,
            };
            return relation;
        }
        relation = relation.at_end();
    }
    let OverCall {
        call,
        partition,
        order,
        frame,
    } = over;
    relation.plan = Plan::Over {
        input: relation.plan.into(),
        mark: MARK,
        lag_ns: relation.timing.lag_ns,
        partition,
        order: if frame == Frame::Whole {
            Vec::new()
        } else {
            order
        },
        call,
        peers,
    };
    relation.timing.is_settled = true;
    relation
}

/// The rows in order of a column whose role is a clock, and that column.
fn in_order_of(relation: Relation, clock: &Expr) -> (Relation, usize) {
    let mut relation = relation.on_time();
    let &Expr::Column(time) = clock else {
        unreachable!("only a column is a clock")
    };
    let lag_ns = relation
        .timing
        .lag_of(relation.scope.role(clock))
        .expect("a clock has a lag");
    if !matches!(relation.plan, Plan::Running { time: ordered, .. } if ordered == time) {
        if relation.timing.window.is_none() {
            relation.scope.columns.iter_mut().for_each(|column| {
                column.role = if column.at == time {
                    Role::Clock { lead_ns: 0 }
                } else {
                    Role::Plain
                }
            });
            relation = relation.with_mark(clock.clone());
        }
        relation.plan = relation.plan.in_order_of(time, lag_ns);
        relation.timing.lag_ns = lag_ns;
        relation.timing.is_settled = relation.timing.window.is_none();
    }
    (relation, time)
}
