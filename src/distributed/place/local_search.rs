//! Greedy changes to a candidate, one operator at a time. No choice here is random.

use std::collections::VecDeque;

use super::budget::Budget;
use super::candidate::{Candidate, ROUNDING_SHARE, index_of_min};
use super::problem::{Edge, Problem};

/// The operators that may have a better host, first in, first out. None is in it twice.
struct OperatorQueue {
    operators: VecDeque<usize>,
    /// For each operator of the plan, whether it is in `operators`.
    is_queued: Vec<bool>,
}

impl OperatorQueue {
    fn new(problem: &Problem<'_>) -> Self {
        Self {
            operators: VecDeque::new(),
            is_queued: vec![false; problem.operator_count()],
        }
    }

    /// Adds an operator that has moved, and its neighbours. The neighbours go first, so that they may follow a random
    /// move before it is undone.
    fn push_with_neighbours(&mut self, problem: &Problem<'_>, moved: usize) {
        for neighbour in problem.edges[moved].iter().filter_map(Edge::neighbour) {
            self.push(neighbour);
        }
        self.push(moved);
    }

    fn push(&mut self, operator: usize) {
        if !self.is_queued[operator] {
            self.is_queued[operator] = true;
            self.operators.push_back(operator);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        let operator = self.operators.pop_front()?;
        self.is_queued[operator] = false;
        Some(operator)
    }
}

/// Moves or swaps the `changed` operators and their neighbours, and then the neighbours of whatever moved, until
/// nothing improves or the budget is spent. A candidate that is within the capacity stays so.
pub fn improve(
    problem: &Problem<'_>,
    candidate: &mut Candidate,
    changed: Vec<usize>,
    budget: &mut Budget,
) {
    let mut loads = problem.loads(&candidate.hosts);
    let mut queue = OperatorQueue::new(problem);
    for operator in changed {
        queue.push_with_neighbours(problem, operator);
    }
    while budget.has_remaining()
        && let Some(operator) = queue.pop()
    {
        let costs = costs_by_host(problem, candidate, operator);
        budget.charge_reads(costs.len() * problem.edges[operator].len());
        let old_host = candidate.hosts[operator];
        let new_host = best_host_with_room(problem, &costs, &loads);
        let move_gain = if loads[new_host] < problem.capacity {
            (costs[old_host] - costs[new_host]).max(0.0)
        } else {
            0.0
        };
        // A smaller gain may be only a rounding error, and taking it could move an operator back and forth.
        let min_gain = candidate.cost.abs() * ROUNDING_SHARE;

        let min_swap_gain = move_gain + min_gain;
        if let Some(other) = try_swap(problem, candidate, operator, &costs, min_swap_gain, budget) {
            queue.push_with_neighbours(problem, operator);
            queue.push_with_neighbours(problem, other);
        } else if move_gain > min_gain {
            candidate.move_operator(problem, operator, new_host);
            loads[old_host] -= 1;
            loads[new_host] += 1;
            queue.push_with_neighbours(problem, operator);
        }
    }
}

/// What it would cost to move an operator off a host that is over capacity.
struct Eviction {
    operator: usize,
    /// What the cost would rise by, if it went to its best host that has room.
    added_cost: f64,
}

/// Brings a candidate within the capacity. From each host that is over it, the operators that are cheapest to move go
/// to their best hosts that have room.
pub fn repair_greedily(problem: &Problem<'_>, candidate: &mut Candidate) {
    let mut loads = problem.loads(&candidate.hosts);
    for old_host in 0..problem.host_count() {
        let excess = loads[old_host].saturating_sub(problem.capacity);
        if excess == 0 {
            continue;
        }
        let mut evictions = Vec::new();
        for operator in 0..problem.operator_count() {
            if candidate.hosts[operator] == old_host {
                let costs = costs_by_host(problem, candidate, operator);
                let new_host = best_host_with_room(problem, &costs, &loads);
                evictions.push(Eviction {
                    operator,
                    added_cost: costs[new_host] - costs[old_host],
                });
            }
        }
        evictions.sort_by(|a, b| a.added_cost.total_cmp(&b.added_cost));

        for &Eviction { operator, .. } in &evictions[..excess] {
            // The moves before this one may have changed its best host.
            let costs = costs_by_host(problem, candidate, operator);
            let new_host = best_host_with_room(problem, &costs, &loads);
            candidate.move_operator(problem, operator, new_host);
            loads[old_host] -= 1;
            loads[new_host] += 1;
        }
    }
}

/// What an operator's edges would cost on each host, if the other operators stayed where they are.
fn costs_by_host(problem: &Problem<'_>, candidate: &Candidate, operator: usize) -> Vec<f64> {
    let mut costs = vec![0.0; problem.host_count()];
    for edge in &problem.edges[operator] {
        problem.add_edge_costs(edge, edge.peer_host(&candidate.hosts), &mut costs);
    }
    costs
}

/// The cheapest host that has room for one more operator. If all are full, it gives a full one.
fn best_host_with_room(problem: &Problem<'_>, costs: &[f64], loads: &[usize]) -> usize {
    index_of_min(costs.iter().zip(loads).map(|(&cost, &load)| {
        if load < problem.capacity {
            cost
        } else {
            f64::INFINITY
        }
    }))
}

/// Swaps `operator` with the first operator on a better host for which that saves more than `min_gain`, and gives
/// that one. `costs` are those of `operator` on each host.
fn try_swap(
    problem: &Problem<'_>,
    candidate: &mut Candidate,
    operator: usize,
    costs: &[f64],
    min_gain: f64,
    budget: &mut Budget,
) -> Option<usize> {
    // A swap is a way onto a full host, and with no limit there is none.
    if !problem.is_capacity_limited() {
        return None;
    }
    let own_host = candidate.hosts[operator];
    let cost_before = candidate.cost;
    for other in 0..problem.operator_count() {
        let other_host = candidate.hosts[other];
        if costs[own_host] - costs[other_host] <= min_gain {
            continue;
        }
        // A move reads each edge twice: for the old host and for the new.
        budget.charge_reads(2 * (problem.edges[operator].len() + problem.edges[other].len()));
        candidate.swap_operators(problem, operator, other);
        if cost_before - candidate.cost > min_gain {
            return Some(other);
        }
        // Swapping back would read the edges again, and add rounding errors.
        candidate.hosts[operator] = own_host;
        candidate.hosts[other] = other_host;
        candidate.cost = cost_before;
    }
    None
}
