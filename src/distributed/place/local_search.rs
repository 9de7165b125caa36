//! The worker bee, which the paper leaves out: local search, one operator at a time.

use std::collections::VecDeque;

use super::ROUNDING;
use super::budget::Budget;
use super::candidate::{Layout, cheapest};
use super::problem::{Edge, Problem};

/// Moves the `changed` operators and their neighbours to their best hosts, until nothing improves.
pub fn improve(
    problem: &Problem<'_>,
    layout: &mut Layout,
    changed: impl IntoIterator<Item = usize>,
    budget: &mut Budget,
) {
    let (mut queue, mut is_queued) = (VecDeque::new(), vec![false; problem.operators()]);
    let (mut changed, mut loads) = (Vec::from_iter(changed), problem.loads(&layout.hosts));
    while budget.lasts() {
        // Neighbours go first, so that they may follow a mutation before it is undone.
        for operator in changed.drain(..) {
            for at in problem.edges[operator]
                .iter()
                .filter_map(Edge::neighbour)
                .chain([operator])
            {
                queue.extend((!std::mem::replace(&mut is_queued[at], true)).then_some(at));
            }
        }
        let Some(operator) = queue.pop_front() else {
            break;
        };
        is_queued[operator] = false;
        let (costs, home) = (choices(problem, layout, operator), layout.hosts[operator]);
        budget.read(costs.len() * problem.edges[operator].len());
        let (host, min_gain) = (
            best_with_room(problem, &costs, &loads),
            layout.cost.abs() * ROUNDING,
        );
        let gain = if loads[host] < problem.capacity {
            (costs[home] - costs[host]).max(0.0)
        } else {
            0.0
        };
        if let Some(other) = trade(problem, layout, operator, &costs, gain + min_gain, budget) {
            changed.extend([operator, other]);
        } else if gain > min_gain {
            problem.shift(layout, operator, host);
            loads[home] -= 1;
            loads[host] += 1;
            changed.push(operator);
        }
    }
}

/// Empties what is over capacity, each time by the move that costs least.
pub fn evict(problem: &Problem<'_>, layout: &mut Layout) {
    let mut loads = problem.loads(&layout.hosts);
    for home in 0..problem.hosts() {
        let loss = |operator: usize| {
            let costs = choices(problem, layout, operator);
            (
                costs[best_with_room(problem, &costs, &loads)] - costs[home],
                operator,
            )
        };
        let excess = loads[home].saturating_sub(problem.capacity);
        let residents =
            (0..problem.operators()).filter(|&at| excess > 0 && layout.hosts[at] == home);
        let mut losses = Vec::from_iter(residents.map(loss));
        losses.sort_by(|a, b| a.0.total_cmp(&b.0));
        for &(_, operator) in &losses[..excess] {
            let host = best_with_room(problem, &choices(problem, layout, operator), &loads);
            problem.shift(layout, operator, host);
            loads[home] -= 1;
            loads[host] += 1;
        }
    }
}

/// What an operator's edges would cost on each host.
fn choices(problem: &Problem<'_>, layout: &Layout, operator: usize) -> Vec<f64> {
    let mut costs = vec![0.0; problem.hosts()];
    problem.edges[operator]
        .iter()
        .for_each(|edge| problem.add_edge(edge, edge.peer_host(&layout.hosts), &mut costs));
    costs
}

/// A full host only if all are.
fn best_with_room(problem: &Problem<'_>, costs: &[f64], loads: &[usize]) -> usize {
    cheapest(costs.iter().zip(loads).map(|(&cost, &load)| {
        if load < problem.capacity {
            cost
        } else {
            f64::INFINITY
        }
    }))
}

/// Swaps with the first operator on a better host for which that saves more than `min_gain`, and names it.
fn trade(
    problem: &Problem<'_>,
    layout: &mut Layout,
    operator: usize,
    costs: &[f64],
    min_gain: f64,
    budget: &mut Budget,
) -> Option<usize> {
    if problem.capacity >= problem.operators() {
        return None;
    }
    let (home, before) = (layout.hosts[operator], layout.cost);
    (0..problem.operators()).find(|&other| {
        let host = layout.hosts[other];
        if costs[home] - costs[host] <= min_gain {
            return false;
        }
        budget.read(2 * (problem.edges[operator].len() + problem.edges[other].len()));
        problem.swap(layout, operator, other);
        let is_better = before - layout.cost > min_gain;
        if !is_better {
            (layout.hosts[operator], layout.hosts[other], layout.cost) = (home, host, before);
        }
        is_better
    })
}
