//! A placement that a search is trying, and the changes that searches make to one.
//!
//! A candidate's cost is updated with each move, from the moved operator's edges alone. So a move is cheap, but
//! rounding errors gather.

use rand::RngExt;

use super::problem::{Edge, Problem};

/// Costs that differ by less than this share are taken to differ only by rounding.
pub const ROUNDING_SHARE: f64 = 1e-9;

/// The source of a search's random choices. It is a named algorithm, so that a seed means the same on every platform.
pub type SearchRng = rand_xoshiro::Xoshiro256PlusPlus;

/// A host for each operator. It may exceed the capacity until it is repaired.
#[derive(Clone)]
pub struct Candidate {
    /// Each operator's host.
    pub hosts: Vec<usize>,
    /// The problem's cost with those hosts.
    pub cost: f64,
}

impl Candidate {
    /// Works out the cost of `hosts` from all the edges.
    pub fn new(problem: &Problem<'_>, hosts: Vec<usize>) -> Self {
        let operator_costs = problem.edges.iter().zip(&hosts).map(|(edges, &host)| {
            edges
                .iter()
                .filter(|edge| edge.is_counted_here())
                .map(|edge| problem.edge_cost(edge, &hosts, host))
                .sum::<f64>()
        });
        let cost = problem.fixed_cost + operator_costs.sum::<f64>();
        Self { hosts, cost }
    }

    /// Random hosts, within the capacity.
    pub fn random(problem: &Problem<'_>, rng: &mut SearchRng) -> Self {
        let hosts = (0..problem.operator_count())
            .map(|_| rng.random_range(0..problem.host_count()))
            .collect();
        let mut candidate = Self::new(problem, hosts);
        candidate.repair_at_random(problem, rng);
        candidate
    }

    /// The same hosts, with a cost that is free of the rounding errors of earlier moves.
    pub fn with_fresh_cost(self, problem: &Problem<'_>) -> Self {
        Self::new(problem, self.hosts)
    }

    /// Puts `operator` on `host`, whether or not that has room.
    pub fn move_operator(&mut self, problem: &Problem<'_>, operator: usize, host: usize) {
        let old_host = self.hosts[operator];
        if old_host == host {
            return;
        }
        let change = |edge: &Edge| {
            problem.edge_cost(edge, &self.hosts, host)
                - problem.edge_cost(edge, &self.hosts, old_host)
        };
        self.cost += problem.edges[operator].iter().map(change).sum::<f64>();
        self.hosts[operator] = host;
    }

    /// Exchanges the hosts of two operators.
    pub fn swap_operators(&mut self, problem: &Problem<'_>, first: usize, second: usize) {
        let first_host = self.hosts[first];
        let second_host = self.hosts[second];
        self.move_operator(problem, first, second_host);
        self.move_operator(problem, second, first_host);
    }

    /// Moves operators off each host that is over capacity, to random hosts that have room. The paper has no
    /// capacities, so this step is our addition to its searches.
    pub fn repair_at_random(&mut self, problem: &Problem<'_>, rng: &mut SearchRng) {
        if problem.is_within_capacity(&self.hosts) {
            return;
        }
        let mut loads = problem.loads(&self.hosts);
        let mut hosts_with_room: Vec<usize> = (0..problem.host_count())
            .filter(|&host| loads[host] < problem.capacity)
            .collect();
        // The scan starts at a random operator, so that it is not always the first ones that move.
        let first = rng.random_range(0..problem.operator_count());
        for operator in (first..problem.operator_count()).chain(0..first) {
            let old_host = self.hosts[operator];
            if loads[old_host] <= problem.capacity {
                continue;
            }
            let index = rng.random_range(0..hosts_with_room.len());
            let new_host = hosts_with_room[index];
            loads[old_host] -= 1;
            loads[new_host] += 1;
            self.move_operator(problem, operator, new_host);
            if loads[new_host] == problem.capacity {
                hosts_with_room.swap_remove(index);
            }
        }
    }

    /// Uniform crossover: a copy in which each operator takes its host in `other` with probability `other_share`.
    pub fn crossed_with(
        &self,
        problem: &Problem<'_>,
        other: &Self,
        other_share: f64,
        rng: &mut SearchRng,
    ) -> Self {
        let mut child = self.clone();
        for (operator, (&own_host, &other_host)) in self.hosts.iter().zip(&other.hosts).enumerate()
        {
            if own_host != other_host && rng.random_bool(other_share) {
                child.move_operator(problem, operator, other_host);
            }
        }
        child
    }
}

/// The index of the smallest value, and of the first such in a tie. There must be at least one value.
pub fn index_of_min(values: impl IntoIterator<Item = f64>) -> usize {
    let (index, _) = values
        .into_iter()
        .enumerate()
        .min_by(|(_, a), (_, b)| a.total_cmp(b))
        .expect("there is a host, and a candidate");
    index
}
