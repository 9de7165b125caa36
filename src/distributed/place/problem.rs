//! A graph and a cost as one sum: a fixed cost, plus a weight times a latency for each edge.
//!
//! For Net-cost an edge's weight is its rate. For ART-cost it is the share of the traffic from the sources to the sink
//! that crosses it, over the delay of the critical path. Each source counts alike, and so does each branch where a
//! stream forks. The searches see only the sum, and so serve both costs.

use super::graph::{Graph, Topology};
use super::latencies::LatencyMatrix;
use super::options::{Cost, Search};
use crate::error::{Error, Result};

/// No edge may be able to cost this much. It is far enough below `f64::MAX` to leave room for sums over all edges,
/// and for the hosts' prices.
const MAX_EDGE_COST: f64 = 1e200;

/// What a search must minimise. Operators are numbered as in the graph.
pub struct Problem<'a> {
    pub latencies: &'a LatencyMatrix,
    /// The sink's host.
    pub sink: usize,
    /// How many operators one host may hold. With no limit, it is the number of operators.
    pub capacity: usize,
    /// Each operator's edges. One between two operators is listed at both ends.
    pub edges: Vec<Vec<Edge>>,
    /// The share of the cost that is the same for every placement.
    pub fixed_cost: f64,
    /// What each operator sends, in the unit of the sources' rates.
    pub rates: Vec<f64>,
}

/// An edge of the plan, as seen from the operator at one of its ends.
#[derive(Clone, Copy)]
pub struct Edge {
    /// What is at the other end.
    pub peer: Peer,
    /// What each millisecond of its latency costs.
    pub weight: f64,
    /// Whether data flows from the operator to the peer.
    pub is_outgoing: bool,
}

/// The other end of an edge.
#[derive(Clone, Copy)]
pub enum Peer {
    /// An operator, by its number.
    Operator(usize),
    /// A source or the sink, by its host.
    Pinned(usize),
}

/// A cost, in the terms of the sum.
struct Weights {
    /// For each node, the weight of every edge that leaves it.
    by_node: Vec<f64>,
    /// The share of the cost that no edge accounts for.
    fixed_cost: f64,
}

impl Edge {
    /// Its latency for each host that its operator could be on, if the peer is on `peer_host`.
    pub fn latencies<'a>(&self, matrix: &'a LatencyMatrix, peer_host: usize) -> &'a [f64] {
        if self.is_outgoing {
            matrix.column(peer_host)
        } else {
            matrix.row(peer_host)
        }
    }

    /// Where the peer is, if the operators are on `hosts`.
    pub fn peer_host(&self, hosts: &[usize]) -> usize {
        match self.peer {
            Peer::Operator(operator) => hosts[operator],
            Peer::Pinned(host) => host,
        }
    }

    /// The peer, if it is an operator.
    pub fn neighbour(&self) -> Option<usize> {
        match self.peer {
            Peer::Operator(operator) => Some(operator),
            Peer::Pinned(_) => None,
        }
    }

    /// Whether a sum over the whole plan takes the edge from this end. One between two operators is listed twice, and
    /// counts at its sender.
    pub fn is_counted_here(&self) -> bool {
        self.is_outgoing || self.neighbour().is_none()
    }
}

impl<'a> Problem<'a> {
    /// Fails if the graph is unsound, or if no placement can meet the capacity.
    pub fn new(graph: &Graph, latencies: &'a LatencyMatrix, search: &Search) -> Result<Self> {
        let host_count = latencies.host_count();
        let operator_count = graph.operators.len();
        let topology = graph.topology(host_count)?;
        let capacity = search.capacity.unwrap_or(usize::MAX).min(operator_count);
        if capacity * host_count < operator_count {
            return Err(Error::usage(format!(
                "a capacity of {capacity} can't be met: \
                 {operator_count} operators on {host_count} hosts need at least {}",
                operator_count.div_ceil(host_count)
            )));
        }

        let mut rates = node_rates(graph, &topology);
        let weights = match search.cost {
            Cost::Net => Weights {
                by_node: rates.clone(),
                fixed_cost: 0.0,
            },
            Cost::Art => art_weights(graph, &topology)?,
        };
        check_for_overflow(graph, &topology, &rates, &weights.by_node, latencies)?;
        rates.truncate(operator_count);
        Ok(Self {
            latencies,
            sink: graph.sink,
            capacity,
            edges: edges_by_operator(graph, &topology, &weights.by_node),
            fixed_cost: weights.fixed_cost,
            rates,
        })
    }

    pub fn operator_count(&self) -> usize {
        self.edges.len()
    }

    pub fn host_count(&self) -> usize {
        self.latencies.host_count()
    }

    /// How many different operators read `operator`.
    pub fn reader_count(&self, operator: usize) -> usize {
        self.edges[operator]
            .iter()
            .filter(|edge| edge.is_outgoing && edge.neighbour().is_some())
            .count()
    }

    /// What `edge` costs with its operator on `host`, and the other operators on `hosts`.
    pub fn edge_cost(&self, edge: &Edge, hosts: &[usize], host: usize) -> f64 {
        edge.weight * edge.latencies(self.latencies, edge.peer_host(hosts))[host]
    }

    /// Adds to each host's entry of `costs` what `edge` costs with its operator there, and its peer on `peer_host`.
    pub fn add_edge_costs(&self, edge: &Edge, peer_host: usize, costs: &mut [f64]) {
        let latencies = edge.latencies(self.latencies, peer_host);
        for (cost, latency_ms) in costs.iter_mut().zip(latencies) {
            *cost += edge.weight * latency_ms;
        }
    }

    /// How many operators each host holds, if they are on `hosts`.
    pub fn loads(&self, hosts: &[usize]) -> Vec<usize> {
        let mut loads = vec![0; self.host_count()];
        for &host in hosts {
            loads[host] += 1;
        }
        loads
    }

    /// Whether the capacity rules out any placement.
    pub fn is_capacity_limited(&self) -> bool {
        self.capacity < self.operator_count()
    }

    /// Whether no host holds too many operators, if they are on `hosts`.
    pub fn is_within_capacity(&self, hosts: &[usize]) -> bool {
        !self.is_capacity_limited() || self.loads(hosts).iter().all(|&load| load <= self.capacity)
    }
}

/// What each node sends.
fn node_rates(graph: &Graph, topology: &Topology) -> Vec<f64> {
    let mut rates = vec![0.0; graph.operators.len()];
    rates.extend(graph.sources.iter().map(|source| source.rate));
    for &operator in &topology.order {
        let inputs = &topology.inputs[operator];
        let input_rate: f64 = inputs.iter().map(|&node| rates[node]).sum();
        rates[operator] = graph.operators[operator].ratio * input_rate;
    }
    rates
}

/// The weights of ART-cost. Its fixed cost is what the operators' own delays add to the mean.
fn art_weights(graph: &Graph, topology: &Topology) -> Result<Weights> {
    let readers = &topology.readers;
    let sources = graph.operators.len()..readers.len();
    let used_sources = sources.filter(|&node| !readers[node].is_empty()).count();
    // An operator with no reader has one branch, to the sink.
    let branches = |node: usize| readers[node].len().max(1) as f64;

    // For each node, the share of all traffic on each edge that leaves it. The loop replaces the operators' entries.
    let mut shares: Vec<f64> = (0..readers.len())
        .map(|node| 1.0 / used_sources as f64 / branches(node))
        .collect();
    // For each node, the longest chain of operator delays that ends with it.
    let mut chains_ms = vec![0.0; readers.len()];
    let mut mean_delay_ms = 0.0;
    for &operator in &topology.order {
        let inputs = &topology.inputs[operator];
        let delay_ms = graph.operators[operator].delay_ms;
        let share: f64 = inputs.iter().map(|&node| shares[node]).sum();
        shares[operator] = share / branches(operator);
        mean_delay_ms += share * delay_ms;
        let input_chains_ms = inputs.iter().map(|&node| chains_ms[node]);
        chains_ms[operator] = delay_ms + input_chains_ms.fold(0.0, f64::max);
    }

    let critical_ms = chains_ms.into_iter().fold(0.0, f64::max);
    if !critical_ms.is_normal() {
        return Err(Error::failure(format!(
            "ART-cost is divided by the longest chain of operator delays, \
             which is {critical_ms}; give each operator its delay_ms"
        )));
    }
    Ok(Weights {
        by_node: shares.iter().map(|share| share / critical_ms).collect(),
        fixed_cost: mean_delay_ms / critical_ms,
    })
}

/// Names the first operator that has an edge whose rate or cost is too large to work with.
fn check_for_overflow(
    graph: &Graph,
    topology: &Topology,
    rates: &[f64],
    weights: &[f64],
    latencies: &LatencyMatrix,
) -> Result<()> {
    // At least 1, so that tiny latencies can't excuse a huge rate.
    let max_latency_ms = latencies.max_ms().max(1.0);
    let is_in_range = |node: usize| {
        !rates[node].is_nan() && rates[node].max(weights[node]) * max_latency_ms < MAX_EDGE_COST
    };
    for &operator in &topology.order {
        let inputs = &topology.inputs[operator];
        if !is_in_range(operator) || !inputs.iter().all(|&node| is_in_range(node)) {
            let name = &graph.operators[operator].name;
            return Err(Error::failure(format!(
                "the cost overflows at operator {name:?}; use larger units"
            )));
        }
    }
    Ok(())
}

/// Each operator's edges, given the weight of an edge that leaves each node.
fn edges_by_operator(graph: &Graph, topology: &Topology, weights: &[f64]) -> Vec<Vec<Edge>> {
    let operator_count = graph.operators.len();
    let mut edges = vec![Vec::new(); operator_count];
    for operator in 0..operator_count {
        let mut inputs = topology.inputs[operator].clone();
        inputs.sort_unstable();
        // An input that is read twice is one edge of twice the weight, so that a tree stays a tree.
        for repeats in inputs.chunk_by(|a, b| a == b) {
            let input = repeats[0];
            let weight = weights[input] * repeats.len() as f64;
            let peer = if input < operator_count {
                edges[input].push(Edge {
                    peer: Peer::Operator(operator),
                    weight,
                    is_outgoing: true,
                });
                Peer::Operator(input)
            } else {
                Peer::Pinned(graph.sources[input - operator_count].host)
            };
            edges[operator].push(Edge {
                peer,
                weight,
                is_outgoing: false,
            });
        }
        if topology.readers[operator].is_empty() {
            edges[operator].push(Edge {
                peer: Peer::Pinned(graph.sink),
                weight: weights[operator],
                is_outgoing: true,
            });
        }
    }
    edges
}
