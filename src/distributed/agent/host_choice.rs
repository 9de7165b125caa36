//! Chooses the host of a query's fragment, from round-trip times and rates.

use crate::distributed::place::{Graph, Latencies, Operator, Search, Source, place};
use crate::error::Result;

/// A fragment moves only if that cuts its Net-cost by this share, and each byte's way by this long. Less is noise.
const MIN_GAIN: f64 = 0.25;
const MIN_GAIN_MS: f64 = 1.0;

/// Stands for the time to a host that may not be used.
const BARRED_MS: f64 = 1e9;

/// What a query's fragment takes from each tap and gives the lead, in bytes over the same time.
pub struct Rates {
    pub inputs: Vec<f64>,
    pub output: f64,
}

/// `distances` has, for each candidate, its round-trip times to the taps and then to the lead. Returns the candidate
/// that the fragment should be at, given that it is at `present`.
pub fn choose(distances: &[Vec<f64>], rates: &Rates, present: Option<usize>) -> Result<usize> {
    // The taps and the lead come after the candidates, as hosts of their own that can take no operator.
    let (candidates, ends) = (distances.len(), rates.inputs.len() + 1);
    let latency =
        |one: usize, other: usize| match (one.min(other), one.max(other).checked_sub(candidates)) {
            (candidate, Some(end)) if candidate < candidates => distances[candidate][end],
            _ if one == other => 0.0,
            _ => BARRED_MS,
        };
    let matrix = (0..candidates + ends).map(|one| {
        (0..candidates + ends)
            .map(|other| latency(one, other))
            .collect()
    });
    let flows = Vec::from_iter(
        rates
            .inputs
            .iter()
            .chain([&rates.output])
            .map(|rate| rate.max(1.0)),
    );
    let (inputs, output) = (&flows[..ends - 1], flows[ends - 1]);
    let source = |(tap, &rate)| Source {
        name: format!("tap {tap}"),
        host: candidates + tap,
        rate,
    };
    let sources = Vec::from_iter(inputs.iter().enumerate().map(source));
    let names = sources.iter().map(|source| source.name.clone()).collect();
    let merge = Operator {
        name: "merge".into(),
        inputs: names,
        ratio: output / inputs.iter().sum::<f64>(),
        delay_ms: 0.0,
    };
    let graph = Graph {
        sink: candidates + ends - 1,
        sources,
        operators: vec![merge],
    };
    let best = place(
        &graph,
        &Latencies::new(matrix.collect())?,
        &Search::default(),
    )?;

    let cost = |candidate: usize| {
        distances[candidate]
            .iter()
            .zip(&flows)
            .map(|(ms, rate)| ms * rate)
            .sum::<f64>()
    };
    let is_good_enough = |&present: &usize| {
        cost(present) - best.cost
            < (MIN_GAIN * cost(present)).max(MIN_GAIN_MS * flows.iter().sum::<f64>())
    };
    Ok(present
        .filter(is_good_enough)
        .unwrap_or(best.hosts[0].min(candidates - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two taps 10 ms apart, each `far_ms` from the lead. The candidates are the taps and the lead.
    fn site(far_ms: f64, inputs: [f64; 2], output: f64, present: Option<usize>) -> usize {
        let distances = [
            vec![0.0, 10.0, far_ms],
            vec![10.0, 0.0, far_ms],
            vec![far_ms, far_ms, 0.0],
        ];
        choose(
            &distances,
            &Rates {
                inputs: inputs.into(),
                output,
            },
            present,
        )
        .unwrap()
    }

    #[test]
    fn a_fragment_follows_rates_and_latencies_but_not_noise() {
        assert_eq!(
            site(80.0, [900.0, 100.0], 10.0, None),
            0,
            "by the busier tap"
        );
        assert_eq!(
            site(80.0, [100.0, 900.0], 10.0, Some(0)),
            1,
            "the other tap has become the busier"
        );
        assert_eq!(
            site(80.0, [480.0, 520.0], 10.0, Some(0)),
            0,
            "a small change"
        );
        assert_eq!(
            site(80.0, [500.0, 500.0], 5_000.0, Some(0)),
            2,
            "a join that multiplies rows"
        );
        assert_eq!(
            site(1.0, [500.0, 500.0], 10.0, Some(0)),
            2,
            "the lead has come near"
        );
    }
}
