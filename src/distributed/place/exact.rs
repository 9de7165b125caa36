//! The optimum over a forest of operators, by dynamic programming. It ignores the capacity.
//!
//! Which way an edge points does not matter, so an operator may have several readers. Where edges close a loop, the
//! lightest are left out. No edge has a negative cost, so the answer is then a lower bound.

use super::candidate::index_of_min;
use super::problem::{Edge, Peer, Problem};

/// How many hosts [`min_total_cost`] reads between two tests of whether it can stop. More hosts mean fewer branches,
/// but more reads that were not needed.
const HOSTS_PER_TEST: usize = 8;

/// The plan's operators, with as heavy a set of the edges between them as has no loop.
pub struct Forest {
    /// Every operator, each after its parent.
    nodes: Vec<ForestNode>,
    /// If an edge was left out, the first operator that has several readers.
    pub fork: Option<usize>,
}

/// An operator's position in the forest.
struct ForestNode {
    operator: usize,
    /// Its edge to its parent. A root has none.
    parent_edge: Option<Edge>,
}

/// The best hosts for a forest.
pub struct ForestSolution {
    /// Each operator's host.
    pub hosts: Vec<usize>,
    /// What they cost with the hosts' prices, and without the edges that were left out.
    pub cost: f64,
}

/// What an operator and all its descendants cost at best, if the operator is on `host`.
struct SubtreeCost {
    cost: f64,
    host: usize,
}

impl Forest {
    /// Finds the maximum spanning forest by Prim's algorithm.
    pub fn of(problem: &Problem<'_>) -> Self {
        // For each operator, its heaviest edge to one that is already in the forest.
        let mut heaviest: Vec<Option<Edge>> = vec![None; problem.operator_count()];
        let mut outside: Vec<usize> = (0..problem.operator_count()).collect();
        let mut nodes = Vec::new();
        while !outside.is_empty() {
            // An operator with no such edge starts a new tree, and so must come after every one that has.
            let ranks = outside.iter().map(|&operator| match heaviest[operator] {
                Some(edge) => -edge.weight,
                None => f64::INFINITY,
            });
            let operator = outside.swap_remove(index_of_min(ranks));
            nodes.push(ForestNode {
                operator,
                parent_edge: heaviest[operator],
            });
            for edge in &problem.edges[operator] {
                if let Some(neighbour) = edge.neighbour()
                    && heaviest[neighbour].is_none_or(|best| best.weight < edge.weight)
                {
                    heaviest[neighbour] = Some(Edge {
                        peer: Peer::Operator(operator),
                        weight: edge.weight,
                        is_outgoing: !edge.is_outgoing,
                    });
                }
            }
        }

        let reader_counts: Vec<usize> = (0..problem.operator_count())
            .map(|operator| problem.reader_count(operator))
            .collect();
        let all_edges: usize = reader_counts.iter().sum();
        let kept_edges = nodes.iter().filter(|node| node.parent_edge.is_some());
        let fork = if kept_edges.count() < all_edges {
            reader_counts.iter().position(|&readers| readers > 1)
        } else {
            None
        };
        Self { nodes, fork }
    }

    /// The cheapest hosts, by the cost of the edges alone.
    pub fn solve_without_prices(&self, problem: &Problem<'_>) -> ForestSolution {
        self.solve(problem, &vec![0.0; problem.host_count()])
    }

    /// The cheapest hosts, if each operator also adds its host's entry of `prices` to the cost.
    pub fn solve(&self, problem: &Problem<'_>, prices: &[f64]) -> ForestSolution {
        let mut subtree_costs = self.subtree_costs(problem, prices);
        let mut hosts = vec![0; problem.operator_count()];
        let mut cost = problem.fixed_cost;
        // From the roots down, each operator takes its best host, given the one that its parent has taken.
        for node in &self.nodes {
            let costs = &mut subtree_costs[node.operator];
            if let Some(edge) = &node.parent_edge {
                problem.add_edge_costs(edge, edge.peer_host(&hosts), costs);
            }
            let host = index_of_min(costs.iter().copied());
            hosts[node.operator] = host;
            if node.parent_edge.is_none() {
                cost += costs[host];
            }
        }
        ForestSolution { hosts, cost }
    }

    /// For each operator and each host, the lowest cost of the operator and its descendants if it is on that host.
    /// The edge to its parent is not included.
    fn subtree_costs(&self, problem: &Problem<'_>, prices: &[f64]) -> Vec<Vec<f64>> {
        let mut costs = vec![prices.to_vec(); problem.operator_count()];
        // From the leaves up, so that an operator's costs are complete before they are added to its parent's.
        for node in self.nodes.iter().rev() {
            for edge in &problem.edges[node.operator] {
                if let Peer::Pinned(host) = edge.peer {
                    problem.add_edge_costs(edge, host, &mut costs[node.operator]);
                }
            }
            let Some(edge) = node.parent_edge else {
                continue;
            };
            let parent = edge.neighbour().expect("a parent is an operator");
            let mut ascending: Vec<SubtreeCost> = costs[node.operator]
                .iter()
                .enumerate()
                .map(|(host, &cost)| SubtreeCost { cost, host })
                .collect();
            ascending.sort_unstable_by(|a, b| a.cost.total_cmp(&b.cost));
            for (parent_host, parent_cost) in costs[parent].iter_mut().enumerate() {
                let latencies = edge.latencies(problem.latencies, parent_host);
                *parent_cost += min_total_cost(&ascending, edge.weight, latencies);
            }
        }
        costs
    }
}

/// The minimum, over hosts, of a subtree's cost plus `weight` times that host's latency.
///
/// Latencies are never negative, so the scan can stop at the first subtree that alone costs as much as the best total.
fn min_total_cost(ascending: &[SubtreeCost], weight: f64, latencies: &[f64]) -> f64 {
    let mut best = f64::INFINITY;
    for chunk in ascending.chunks(HOSTS_PER_TEST) {
        if chunk[0].cost >= best {
            break;
        }
        let mut best_in_chunk = f64::INFINITY;
        for subtree in chunk {
            let total = subtree.cost + weight * latencies[subtree.host];
            // Unlike `f64::min`, a comparison needs no extra instructions for NaN.
            if total < best_in_chunk {
                best_in_chunk = total;
            }
        }
        best = best.min(best_in_chunk);
    }
    best
}
