//! Plans OVER calls: within a window, running with time, or failing both, over the whole input.

use super::calls::{FIRST_OVER, Frame, OverCall};
use super::group::with_order;
use super::relation::{MARK, Relation, Role};
use crate::plan::{Expr, Plan, SortKey};

/// Appends a column for each call, and points the `outputs` at them.
pub fn plan_overs(mut relation: Relation, mut overs: Vec<OverCall>, outputs: Vec<&mut Expr>) -> Relation {
    relation.plan = with_order(relation.plan, overs.iter_mut().map(|over| &mut over.call));
    let first = relation.plan.width();
    let relation = overs.into_iter().fold(relation, plan_over);
    for output in outputs {
        output.visit_columns(&mut |at| *at = at.checked_sub(FIRST_OVER).map_or(*at, |over| first + over));
    }
    relation
}

fn plan_over(mut relation: Relation, OverCall { call, partition, mut order, frame }: OverCall) -> Relation {
    let (peers, timing) = (frame != Frame::Rows, relation.timing);
    if frame == Frame::Whole {
        order.clear();
    }
    let is_edge =
        |key: &Expr| matches!(relation.scope.role(key), Role::Window(edge) if timing.offset_ns(edge).is_some());
    if !partition.iter().any(is_edge) {
        match &order[..] {
            [SortKey { expr, direction }]
                if !direction.descending && !timing.is_final && timing.lag_of(relation.scope.role(expr)).is_some() =>
            {
                let time;
                (relation, time) = if is_edge(expr) { (relation.settled(), MARK) } else { in_order_of(relation, expr) };
                relation.plan = Plan::Running { input: relation.plan.into(), time, partition, call, peers };
                return relation;
            }
            _ => relation = relation.at_end(),
        }
    }
    relation.plan = Plan::Over {
        input: relation.plan.into(),
        mark: MARK,
        lag_ns: relation.timing.lag_ns,
        partition,
        order,
        call,
        peers,
    };
    relation.timing.is_settled = true;
    relation
}

/// The rows in order of a column whose role is a clock, and that column.
fn in_order_of(relation: Relation, clock: &Expr) -> (Relation, usize) {
    let mut relation = relation.on_time();
    let &Expr::Column(time) = clock else { unreachable!("only a column is a clock") };
    let lag_ns = relation.timing.lag_of(relation.scope.role(clock)).expect("a clock has a lag");
    if !matches!(relation.plan, Plan::Running { time: ordered, .. } if ordered == time) {
        if relation.timing.window.is_none() {
            relation.scope.columns.iter_mut().for_each(|column| {
                column.role = if column.at == time { Role::Clock { lead_ns: 0 } } else { Role::Plain }
            });
            relation = relation.with_mark(clock.clone());
        }
        relation.plan = relation.plan.in_order_of(time, lag_ns);
        relation.timing.lag_ns = lag_ns;
        relation.timing.is_settled = relation.timing.window.is_none();
    }
    (relation, time)
}
