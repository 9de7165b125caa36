//! A good layout and a lower bound where `exact` alone is not enough, by Lagrangian relaxation.
//!
//! Capacity is replaced by a price on each host. Whatever the prices, the optimum with them, less what every host
//! would earn when full, is a lower bound. Prices rise on crowded hosts and fall on others, by Polyak's step.

use super::ROUNDING;
use super::budget::Budget;
use super::candidate::Layout;
use super::exact::Forest;
use super::local_search::{evict, improve};
use super::problem::Problem;

const MAX_ROUNDS: usize = 100;
/// Large cases get fewer rounds, so that all together look at no more latencies than this.
const MAX_READS: u64 = 10_000_000_000;
/// The step shrinks after this many rounds with no better bound.
const PATIENCE: usize = 4;
/// The worker's evaluations in each round, for each host.
const EVALUATIONS_PER_HOST: u64 = 50;

/// Starts from the forest's answer with no prices.
pub fn settle(
    problem: &Problem<'_>,
    forest: &Forest,
    mut hosts: Vec<usize>,
    mut value: f64,
) -> (Layout, f64) {
    let mend = |hosts: Vec<usize>| {
        let mut layout = problem.layout(hosts);
        evict(problem, &mut layout);
        let budget = &mut Budget::of(problem, EVALUATIONS_PER_HOST * problem.hosts() as u64);
        improve(problem, &mut layout, 0..problem.operators(), budget);
        problem.layout(layout.hosts)
    };
    let (mut best, mut bound, mut prices) =
        (mend(hosts.clone()), value, vec![0.0; problem.hosts()]);
    let (mut scale, mut idle_rounds) = (1.0, 0);
    let round_reads = problem.operators() as u64
        * (problem.hosts() as u64 + problem.operators() as u64 / 8).pow(2);
    for _ in 0..MAX_ROUNDS.min((MAX_READS / round_reads) as usize) {
        let excess = |(load, &price): (usize, &f64)| match load as f64 - problem.capacity as f64 {
            excess if price == 0.0 => excess.max(0.0),
            excess => excess,
        };
        let slopes = Vec::from_iter(problem.loads(&hosts).into_iter().zip(&prices).map(excess));
        let length: f64 = slopes.iter().map(|slope| slope * slope).sum();
        if length == 0.0 || best.cost <= bound * (1.0 + ROUNDING) {
            break;
        }
        let step = scale * (best.cost - value) / length;
        prices
            .iter_mut()
            .zip(slopes)
            .for_each(|(price, slope)| *price = (*price + step * slope).max(0.0));
        (hosts, value) = forest.solve(problem, &prices);
        value -= problem.capacity as f64 * prices.iter().sum::<f64>();
        idle_rounds = if value > bound { 0 } else { idle_rounds + 1 };
        if idle_rounds == PATIENCE {
            (scale, idle_rounds) = (scale / 2.0, 0);
        }
        bound = bound.max(value);
        best = std::cmp::min_by(best, mend(hosts.clone()), |a, b| a.cost.total_cmp(&b.cost));
    }
    (best, bound)
}
