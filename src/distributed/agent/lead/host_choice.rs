//! Chooses the host of a query's fragment, from round-trip times and traffic.
//!
//! The cost of a host is the paper's Net-cost: the sum, over the fragment's inputs and its output, of bytes times
//! round-trip time.

use crate::distributed::place::{Graph, Latencies, Operator, Search, Source, place};
use crate::error::Result;

/// A fragment moves only if that cuts its cost by this share, and the average byte's round trip by this long. A
/// smaller gain may be noise, and a move repeats work.
const MIN_GAIN: f64 = 0.25;
const MIN_GAIN_MS: f64 = 1.0;

/// Stands for the round-trip time of a path that must not be used.
const UNUSABLE_MS: f64 = 1e9;

/// What the bytes so far still count for after each choice. A higher value is steadier, but follows a change later.
const TRAFFIC_DECAY: f64 = 0.8;

/// The ratio of a fragment's output to its input that is assumed before any is measured. It is the paper's.
const ASSUMED_OUTPUT_RATIO: f64 = 0.5;

/// Every flow counts as at least this, since the search needs rates above zero.
const MIN_FLOW_BYTES: f64 = 1.0;

/// A fragment's recent traffic, in which older bytes count for less.
pub struct Traffic {
    /// From each tap.
    pub input_bytes: Vec<f64>,
    /// To the lead.
    pub output_bytes: f64,
}

impl Traffic {
    /// Equal taps, in amounts so small that the first measurement outweighs them.
    pub fn assumed(taps: usize) -> Self {
        let tap_bytes = MIN_FLOW_BYTES / ASSUMED_OUTPUT_RATIO;
        Self {
            input_bytes: vec![tap_bytes; taps],
            output_bytes: tap_bytes * taps as f64 * ASSUMED_OUTPUT_RATIO,
        }
    }

    /// Makes the bytes so far count for less than those to come.
    pub fn decay(&mut self) {
        for bytes in &mut self.input_bytes {
            *bytes *= TRAFFIC_DECAY;
        }
        self.output_bytes *= TRAFFIC_DECAY;
    }

    fn at_least(&self, min_bytes: f64) -> Self {
        let inputs = self.input_bytes.iter();
        Self {
            input_bytes: inputs.map(|bytes| bytes.max(min_bytes)).collect(),
            output_bytes: self.output_bytes.max(min_bytes),
        }
    }

    fn total_input_bytes(&self) -> f64 {
        self.input_bytes.iter().sum()
    }
}

/// The round-trip times from one candidate.
pub struct Distances {
    pub to_taps_ms: Vec<f64>,
    pub to_lead_ms: f64,
}

impl Distances {
    fn cost(&self, traffic: &Traffic) -> f64 {
        let inputs = self.to_taps_ms.iter().zip(&traffic.input_bytes);
        let input_cost: f64 = inputs.map(|(rtt_ms, bytes)| rtt_ms * bytes).sum();
        input_cost + self.to_lead_ms * traffic.output_bytes
    }
}

/// Returns the index of the candidate that should host the fragment, which is now at `current`. There must be at
/// least one candidate.
pub fn choose(
    candidates: &[Distances],
    traffic: &Traffic,
    current: Option<usize>,
) -> Result<usize> {
    let traffic = traffic.at_least(MIN_FLOW_BYTES);
    let graph = fragment_graph(candidates.len(), &traffic);
    let latencies = Latencies::new(latency_matrix(candidates, traffic.input_bytes.len()))?;
    let best = place(&graph, &latencies, &Search::default())?;

    if let Some(current) = current {
        let current_cost = candidates[current].cost(&traffic);
        let total_bytes = traffic.total_input_bytes() + traffic.output_bytes;
        let min_gain = (MIN_GAIN * current_cost).max(MIN_GAIN_MS * total_bytes);
        if current_cost - best.cost < min_gain {
            return Ok(current);
        }
    }
    Ok(best.hosts[0].min(candidates.len() - 1))
}

/// One operator between the taps and the lead. The hosts are numbered as in [`latency_matrix`].
fn fragment_graph(candidates: usize, traffic: &Traffic) -> Graph {
    let mut sources = Vec::new();
    for (tap, &rate) in traffic.input_bytes.iter().enumerate() {
        sources.push(Source {
            name: format!("tap {tap}"),
            host: candidates + tap,
            rate,
        });
    }
    let merge = Operator {
        name: "merge".into(),
        inputs: sources.iter().map(|source| source.name.clone()).collect(),
        ratio: traffic.output_bytes / traffic.total_input_bytes(),
        delay_ms: 0.0,
    };
    Graph {
        sink: candidates + sources.len(),
        sources,
        operators: vec![merge],
    }
}

/// The times between all hosts: first the candidates, then the taps, and last the lead. The taps and the lead have
/// usable paths only to candidates, so the search never puts the fragment on one of them.
fn latency_matrix(candidates: &[Distances], taps: usize) -> Vec<Vec<f64>> {
    let hosts = candidates.len() + taps + 1;
    let mut matrix = vec![vec![UNUSABLE_MS; hosts]; hosts];
    for (host, row) in matrix.iter_mut().enumerate() {
        row[host] = 0.0;
    }
    for (candidate, distances) in candidates.iter().enumerate() {
        let rtts_ms = distances.to_taps_ms.iter().chain([&distances.to_lead_ms]);
        for (other, &rtt_ms) in (candidates.len()..).zip(rtts_ms) {
            matrix[candidate][other] = rtt_ms;
            matrix[other][candidate] = rtt_ms;
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two taps 10 ms apart, each `lead_ms` from the lead. The candidates are the taps and then the lead.
    fn host(lead_ms: f64, inputs: [f64; 2], output_bytes: f64, current: Option<usize>) -> usize {
        let candidates = [
            Distances {
                to_taps_ms: vec![0.0, 10.0],
                to_lead_ms: lead_ms,
            },
            Distances {
                to_taps_ms: vec![10.0, 0.0],
                to_lead_ms: lead_ms,
            },
            Distances {
                to_taps_ms: vec![lead_ms, lead_ms],
                to_lead_ms: 0.0,
            },
        ];
        let traffic = Traffic {
            input_bytes: inputs.into(),
            output_bytes,
        };
        choose(&candidates, &traffic, current).unwrap()
    }

    #[test]
    fn a_fragment_follows_rates_and_latencies_but_not_noise() {
        assert_eq!(
            host(80.0, [900.0, 100.0], 10.0, None),
            0,
            "by the busier tap"
        );
        assert_eq!(
            host(80.0, [100.0, 900.0], 10.0, Some(0)),
            1,
            "the other tap has become the busier"
        );
        assert_eq!(
            host(80.0, [480.0, 520.0], 10.0, Some(0)),
            0,
            "a small change"
        );
        assert_eq!(
            host(80.0, [500.0, 500.0], 5_000.0, Some(0)),
            2,
            "a join that multiplies rows"
        );
        assert_eq!(
            host(1.0, [500.0, 500.0], 10.0, Some(0)),
            2,
            "the lead has come near"
        );
    }
}
