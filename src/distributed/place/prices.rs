//! A good candidate and a lower bound where `exact` alone is not enough, by Lagrangian relaxation.
//!
//! The capacity is replaced by a price for each operator on each host. Whatever the prices, the optimum with them, less
//! the price of filling every host, is a lower bound. Subgradient ascent with Polyak's step raises that bound: prices
//! rise on hosts that are over capacity, and fall on the others. Each round's hosts are also repaired into a candidate.

use super::budget::Budget;
use super::candidate::{Candidate, ROUNDING_SHARE};
use super::exact::{Forest, ForestSolution};
use super::local_search::{improve, repair_greedily};
use super::problem::Problem;

/// More rounds may give a tighter bound, but each solves the forest again.
const MAX_ROUNDS: u64 = 100;
/// Large problems get fewer rounds, so that all together read about this many latencies at most.
const MAX_LATENCY_READS: u64 = 10_000_000_000;
/// In the estimate of a round's work, this many operators count as much as one more host. It allows for the repair,
/// whose work grows with the number of operators.
const OPERATORS_PER_EXTRA_HOST: u64 = 8;
/// The step is halved after this many rounds in a row with no better bound.
const MAX_ROUNDS_WITHOUT_GAIN: usize = 4;
/// The budget of each round's local search, for each host. Weighing one operator's move reads an edge for every host.
const EVALUATIONS_PER_HOST: u64 = 50;

/// A candidate within the capacity, and how much better any other could be.
pub struct BoundedCandidate {
    pub candidate: Candidate,
    /// No placement costs less than this.
    pub lower_bound: f64,
}

/// Gives the best candidate and the best bound of all rounds. `unpriced` is the forest's solution with no prices.
pub fn search(
    problem: &Problem<'_>,
    forest: &Forest,
    unpriced: ForestSolution,
) -> BoundedCandidate {
    let mut prices = vec![0.0; problem.host_count()];
    // The hosts and the bound that the present prices give.
    let mut hosts = unpriced.hosts;
    let mut bound = unpriced.cost;

    let mut best = repaired(problem, &hosts);
    let mut best_bound = bound;
    let mut step_scale = 1.0;
    let mut rounds_without_gain = 0;
    for _ in 0..round_limit(problem) {
        let slopes = subgradient(problem, &hosts, &prices);
        let squared_norm: f64 = slopes.iter().map(|slope| slope * slope).sum();
        if squared_norm == 0.0 || best.cost <= best_bound * (1.0 + ROUNDING_SHARE) {
            break;
        }
        let step = step_scale * (best.cost - bound) / squared_norm;
        for (price, slope) in prices.iter_mut().zip(slopes) {
            *price = (*price + step * slope).max(0.0);
        }

        let solution = forest.solve(problem, &prices);
        hosts = solution.hosts;
        bound = solution.cost - problem.capacity as f64 * prices.iter().sum::<f64>();
        if bound > best_bound {
            best_bound = bound;
            rounds_without_gain = 0;
        } else {
            rounds_without_gain += 1;
        }
        if rounds_without_gain == MAX_ROUNDS_WITHOUT_GAIN {
            step_scale /= 2.0;
            rounds_without_gain = 0;
        }

        let candidate = repaired(problem, &hosts);
        if candidate.cost.total_cmp(&best.cost).is_lt() {
            best = candidate;
        }
    }
    BoundedCandidate {
        candidate: best,
        lower_bound: best_bound,
    }
}

/// How many rounds a problem of this size gets.
fn round_limit(problem: &Problem<'_>) -> u64 {
    let operators = problem.operator_count() as u64;
    let hosts = problem.host_count() as u64 + operators / OPERATORS_PER_EXTRA_HOST;
    let reads_per_round = operators * hosts.pow(2);
    MAX_ROUNDS.min(MAX_LATENCY_READS / reads_per_round)
}

/// How fast the bound rises with each host's price: by the number of operators that the host has over its capacity.
fn subgradient(problem: &Problem<'_>, hosts: &[usize], prices: &[f64]) -> Vec<f64> {
    let mut slopes = Vec::with_capacity(prices.len());
    for (load, &price) in problem.loads(hosts).into_iter().zip(prices) {
        let excess = load as f64 - problem.capacity as f64;
        // A price of 0 can't fall, so its slope must not shorten the step.
        let slope = if price == 0.0 {
            excess.max(0.0)
        } else {
            excess
        };
        slopes.push(slope);
    }
    slopes
}

/// A candidate near `hosts` that is within the capacity, and has been improved by local search.
fn repaired(problem: &Problem<'_>, hosts: &[usize]) -> Candidate {
    let mut candidate = Candidate::new(problem, hosts.to_vec());
    repair_greedily(problem, &mut candidate);
    let mut budget = Budget::new(problem, EVALUATIONS_PER_HOST * problem.host_count() as u64);
    let all_operators = (0..problem.operator_count()).collect();
    improve(problem, &mut candidate, all_operators, &mut budget);
    candidate.with_fresh_cost(problem)
}
