//! The optimum over a forest of operators, by dynamic programming.
//!
//! Which way an edge points does not matter, so an operator may have several readers. Where edges close a loop, the
//! lightest are dropped. None costs less than nothing, so the answer is then a lower bound.

use super::candidate::cheapest;
use super::problem::{Edge, Peer, Problem};

pub struct Forest {
    /// Each operator, after its parent, with its edge to that.
    order: Vec<(usize, Option<Edge>)>,
    /// An operator with several readers, if an edge was dropped.
    pub dropped: Option<usize>,
}

impl Forest {
    /// Prim's algorithm, for the heaviest forest.
    pub fn of(problem: &Problem<'_>) -> Self {
        let (mut heaviest, mut left) = (
            vec![None::<Edge>; problem.operators()],
            Vec::from_iter(0..problem.operators()),
        );
        let mut order = Vec::new();
        while !left.is_empty() {
            let next = cheapest(
                left.iter()
                    .map(|&at| heaviest[at].map_or(1.0, |edge| -edge.weight)),
            );
            let operator = left.swap_remove(next);
            order.push((operator, heaviest[operator]));
            for edge in &problem.edges[operator] {
                if let Some(at) = edge.neighbour()
                    && heaviest[at].is_none_or(|known| known.weight < edge.weight)
                {
                    heaviest[at] = Some(Edge {
                        peer: Peer::Operator(operator),
                        is_outgoing: !edge.is_outgoing,
                        ..*edge
                    });
                }
            }
        }
        let readers = |at: usize| {
            problem.edges[at]
                .iter()
                .filter(|edge| edge.is_outgoing)
                .filter_map(Edge::neighbour)
                .count()
        };
        let kept = order.iter().filter(|(_, edge)| edge.is_some()).count();
        let has_loop = kept < (0..problem.operators()).map(readers).sum();
        Self {
            order,
            dropped: (0..problem.operators()).find(|&at| has_loop && readers(at) > 1),
        }
    }

    /// The cheapest hosts and their cost, with no capacity, if each operator also pays its host's price.
    pub fn solve(&self, problem: &Problem<'_>, prices: &[f64]) -> (Vec<usize>, f64) {
        // For each operator and host: the least that it and all below it cost, if it is there.
        let mut below = vec![prices.to_vec(); problem.operators()];
        for &(operator, up) in self.order.iter().rev() {
            for edge in &problem.edges[operator] {
                if let Peer::Pinned(host) = edge.peer {
                    problem.add_edge(edge, host, &mut below[operator]);
                }
            }
            if let Some(
                edge @ Edge {
                    peer: Peer::Operator(parent),
                    ..
                },
            ) = up
            {
                let mut rising = Vec::from_iter(below[operator].iter().copied().zip(0..));
                rising.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                for (host, cost) in below[parent].iter_mut().enumerate() {
                    *cost += least(
                        &rising,
                        edge.weight,
                        edge.latencies(problem.latencies, host),
                    );
                }
            }
        }
        let (mut hosts, mut cost) = (vec![0; problem.operators()], problem.constant);
        for &(operator, up) in &self.order {
            let costs = &mut below[operator];
            up.iter()
                .for_each(|edge| problem.add_edge(edge, edge.peer_host(&hosts), costs));
            hosts[operator] = cheapest(costs.iter().copied());
            cost += if up.is_none() {
                costs[hosts[operator]]
            } else {
                0.0
            };
        }
        (hosts, cost)
    }
}

/// The least of a cost plus its weighted latency. The costs rise, so most need no look.
fn least(rising: &[(f64, usize)], weight: f64, latencies: &[f64]) -> f64 {
    let mut least = f64::INFINITY;
    for few in rising.chunks(8) {
        if few[0].0 >= least {
            break;
        }
        let sums = few
            .iter()
            .map(|&(cost, host)| cost + weight * latencies[host]);
        least = least.min(sums.fold(
            f64::INFINITY,
            |least, sum| if sum < least { sum } else { least },
        ));
    }
    least
}
