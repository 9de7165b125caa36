//! A graph and a cost as one sum: a constant, plus a weight times a latency for each edge.
//!
//! For Net-cost an edge's weight is its rate. For ART-cost it is the share of the journeys from a source to the sink
//! that cross it, over the critical path. Each source counts alike, and so does each branch where a stream forks.

use super::graph::Wiring;
use super::{Cost, Graph, Latencies, Search};
use crate::error::{Error, Result};

pub struct Problem<'a> {
    pub latencies: &'a Latencies,
    pub sink: usize,
    pub capacity: usize,
    /// Each operator's edges. One between two operators is listed at both ends.
    pub edges: Vec<Vec<Edge>>,
    pub constant: f64,
    pub rates: Vec<f64>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub peer: Peer,
    pub weight: f64,
    pub is_outgoing: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Operator(usize),
    /// A source or the sink, by its host.
    Pinned(usize),
}

impl Edge {
    /// Its latency for each host that its operator could be on, if the peer is on `host`.
    pub fn latencies<'a>(&self, latencies: &'a Latencies, host: usize) -> &'a [f64] {
        if self.is_outgoing {
            latencies.reaching(host)
        } else {
            latencies.leaving(host)
        }
    }

    pub fn peer_host(&self, hosts: &[usize]) -> usize {
        match self.peer {
            Peer::Operator(operator) => hosts[operator],
            Peer::Pinned(host) => host,
        }
    }

    pub fn neighbour(&self) -> Option<usize> {
        if let Peer::Operator(operator) = self.peer {
            Some(operator)
        } else {
            None
        }
    }
}

impl<'a> Problem<'a> {
    pub fn new(graph: &Graph, latencies: &'a Latencies, search: &Search) -> Result<Self> {
        let (wiring, operators, hosts) = (
            graph.wiring(latencies.hosts())?,
            graph.operators.len(),
            latencies.hosts(),
        );
        let capacity = search
            .capacity
            .map_or(operators, |capacity| capacity.min(operators));
        if capacity * hosts < operators {
            return Err(Error::usage(format!(
                "a capacity of {capacity} can't be met: {operators} operators on {hosts} hosts need at least {}",
                operators.div_ceil(hosts)
            )));
        }
        let mut rates = vec![0.0; operators];
        rates.extend(graph.sources.iter().map(|source| source.rate));
        for &at in &wiring.order {
            rates[at] = graph.operators[at].ratio
                * wiring.inputs[at]
                    .iter()
                    .map(|&node| rates[node])
                    .sum::<f64>();
        }
        let (weights, constant) = if search.cost == Cost::Net {
            (rates.clone(), 0.0)
        } else {
            journeys(graph, &wiring)?
        };
        let longest = latencies.longest().max(1.0);
        // The margin leaves room for sums over all edges, and for prices.
        if let Some(&at) = wiring.order.iter().find(|&&at| {
            let is_sound = |&node: &usize| {
                rates[node].max(weights[node]) * longest < 1e200 && !rates[node].is_nan()
            };
            !wiring.inputs[at].iter().chain([&at]).all(is_sound)
        }) {
            let name = &graph.operators[at].name;
            return Err(Error::failure(format!(
                "the cost overflows at operator {name:?}; use larger units"
            )));
        }

        let mut edges = vec![Vec::new(); operators];
        for (at, inputs) in wiring.inputs.iter().enumerate() {
            let mut inputs = inputs.clone();
            inputs.sort_unstable();
            // An input that is read twice is one edge of twice the weight, so a tree stays a tree.
            for same in inputs.chunk_by(|a, b| a == b) {
                let (node, weight) = (same[0], weights[same[0]] * same.len() as f64);
                let peer = match node.checked_sub(operators) {
                    Some(source) => Peer::Pinned(graph.sources[source].host),
                    None => {
                        edges[node].push(Edge {
                            peer: Peer::Operator(at),
                            weight,
                            is_outgoing: true,
                        });
                        Peer::Operator(node)
                    }
                };
                edges[at].push(Edge {
                    peer,
                    weight,
                    is_outgoing: false,
                });
            }
            if wiring.readers[at].is_empty() {
                edges[at].push(Edge {
                    peer: Peer::Pinned(graph.sink),
                    weight: weights[at],
                    is_outgoing: true,
                });
            }
        }
        rates.truncate(operators);
        Ok(Self {
            latencies,
            sink: graph.sink,
            capacity,
            edges,
            constant,
            rates,
        })
    }

    pub fn operators(&self) -> usize {
        self.edges.len()
    }

    pub fn hosts(&self) -> usize {
        self.latencies.hosts()
    }
}

/// ART-cost's weight for each edge that leaves each node, and the part of it that operators' delays make up.
fn journeys(
    graph: &Graph,
    Wiring {
        inputs,
        readers,
        order,
    }: &Wiring,
) -> Result<(Vec<f64>, f64)> {
    let used = readers[inputs.len()..]
        .iter()
        .filter(|readers| !readers.is_empty())
        .count();
    let branches = |node: usize| readers[node].len().max(1) as f64;
    let mut shares =
        Vec::from_iter((0..readers.len()).map(|node| 1.0 / used as f64 / branches(node)));
    let (mut chains_ms, mut mean_ms) = (vec![0.0; readers.len()], 0.0);
    for &at in order {
        let (share, delay_ms) = (
            inputs[at].iter().map(|&node| shares[node]).sum::<f64>(),
            graph.operators[at].delay_ms,
        );
        shares[at] = share / branches(at);
        mean_ms += share * delay_ms;
        chains_ms[at] = delay_ms
            + inputs[at]
                .iter()
                .map(|&node| chains_ms[node])
                .fold(0.0, f64::max);
    }
    let critical_ms = chains_ms.into_iter().fold(0.0, f64::max);
    if !critical_ms.is_normal() {
        return Err(Error::failure(format!(
            "ART-cost is divided by the longest chain of operator delays, which is {critical_ms}; give each operator its delay_ms"
        )));
    }
    Ok((
        shares
            .into_iter()
            .map(|share| share / critical_ms)
            .collect(),
        mean_ms / critical_ms,
    ))
}
