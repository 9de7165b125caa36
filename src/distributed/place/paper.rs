//! The paper's experiments, in simulation: each search on random trees over random hosts, against the optimum.
//!
//! All but the CPU times follow from the seed.

use std::time::Duration;

use cpu_time::ThreadTime;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::{Serialize, Serializer};

use super::budget::{Budget, CURVE_POINTS};
use super::candidate::SearchRng;
use super::exact::Forest;
use super::graph::{Graph, Operator, Source};
use super::latencies::LatencyMatrix;
use super::options::{Algorithm, Cost, Search};
use super::problem::Problem;
use super::solver::search_from_scratch;
use crate::error::Result;

/// How many hosts an experiment has, unless a measured matrix has fewer.
pub const HOSTS: usize = 400;
/// Simulated hosts lie in a square with sides this long.
pub const SIDE_MS: f64 = 200.0;
/// Every operator's output rate over its input rate.
const OPERATOR_RATIO: f64 = 0.5;
/// Every operator's delay.
const OPERATOR_DELAY_MS: f64 = 0.5;

/// The searches that are compared: the paper's four, and ours with local search.
pub const ALGORITHMS: [Algorithm; 5] = [
    Algorithm::Central,
    Algorithm::Swarm,
    Algorithm::Genetic,
    Algorithm::Bees,
    Algorithm::BeesLocal,
];

/// Every scenario is run for both costs.
pub const COSTS: [Cost; 2] = [Cost::Net, Cost::Art];

/// The shape of a plan that is a complete tree.
#[derive(Clone, Copy)]
pub struct Scenario {
    /// What reports call it. No two have the same.
    pub name: &'static str,
    /// How many operators each operator reads, unless it is a leaf.
    fan_in: usize,
    /// The levels of operators below the root.
    depth: u32,
    /// How many sources each leaf reads.
    leaf_sources: usize,
}

// The paper does not say how many sources a leaf reads, and the best search depends on it. So the wide tree is tried
// both ways.
pub const WIDE_ONE_SOURCE: Scenario = Scenario {
    name: "fan-in 7, one source to a leaf",
    fan_in: 7,
    depth: 3,
    leaf_sources: 1,
};
pub const WIDE_SEVEN_SOURCES: Scenario = Scenario {
    name: "fan-in 7, seven sources to a leaf",
    fan_in: 7,
    depth: 3,
    leaf_sources: 7,
};
pub const NARROW: Scenario = Scenario {
    name: "fan-in 2, two sources to a leaf",
    fan_in: 2,
    depth: 2,
    leaf_sources: 2,
};

/// Every scenario, in the order of the reports.
pub const SCENARIOS: [Scenario; 3] = [WIDE_ONE_SOURCE, WIDE_SEVEN_SOURCES, NARROW];

/// The result of one search on one random instance of a scenario.
#[derive(Serialize)]
pub struct Trial {
    /// The scenario's name.
    pub scenario: &'static str,
    pub cost: Cost,
    pub algorithm: Algorithm,
    /// Trials of one scenario and seed have the same hosts and the same plan.
    pub seed: u64,
    /// The cost of its answer, divided by the optimum.
    pub over_optimum: f64,
    /// The CPU time of the search, in seconds.
    pub cpu_s: f64,
    /// Its progress after each equal share of the budget.
    pub curve: Vec<CurvePoint>,
}

/// How far a search had come at some time. In JSON it is an array of the two numbers.
pub struct CurvePoint {
    /// The evaluations that it had used.
    pub evaluations: f64,
    /// Its lowest cost by then, divided by the optimum.
    pub over_optimum: f64,
}

impl Serialize for CurvePoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.evaluations, self.over_optimum].serialize(serializer)
    }
}

impl Scenario {
    /// Runs each of [`ALGORITHMS`] on one random instance. The hosts are drawn from `measured` if it is given.
    pub fn trials(&self, measured: Option<&LatencyMatrix>, search: &Search) -> Result<Vec<Trial>> {
        // The seed is inverted so that the searches don't draw the very numbers that made the instance.
        let rng = &mut SearchRng::seed_from_u64(!search.seed);
        let latencies = match measured {
            Some(measured) => sample_hosts(measured, rng)?,
            None => simulate_hosts(rng)?,
        };
        let graph = self.tree(latencies.host_count(), rng);
        let problem = Problem::new(&graph, &latencies, search)?;
        let optimum = Forest::of(&problem).solve_without_prices(&problem).cost;

        let mut trials = Vec::new();
        for algorithm in ALGORITHMS {
            let mut budget = Budget::checked(&problem, search.evaluations)?;
            let start = ThreadTime::try_now();
            let found = search_from_scratch(algorithm, &problem, &mut budget, search.seed);
            let cost = found.with_fresh_cost(&problem).cost;
            let cpu_time = start.and_then(|start| start.try_elapsed());

            let mut curve = Vec::new();
            for point in 0..CURVE_POINTS {
                // Where the search recorded no more, as `central` never does, the curve stays at its answer.
                let best_cost = budget.curve().get(point as usize).copied().unwrap_or(cost);
                curve.push(CurvePoint {
                    evaluations: (search.evaluations * (point + 1)) as f64 / CURVE_POINTS as f64,
                    over_optimum: over_optimum(best_cost, optimum),
                });
            }
            trials.push(Trial {
                scenario: self.name,
                cost: search.cost,
                algorithm,
                seed: search.seed,
                over_optimum: over_optimum(cost, optimum),
                cpu_s: cpu_time.unwrap_or(Duration::ZERO).as_secs_f64(),
                curve,
            });
        }
        Ok(trials)
    }

    /// The scenario's plan, with the sink and the sources on random hosts. Operators are numbered level by level.
    fn tree(&self, host_count: usize, rng: &mut SearchRng) -> Graph {
        let operator_count: usize = (0..=self.depth).map(|level| self.fan_in.pow(level)).sum();
        let mut graph = Graph {
            sink: rng.random_range(0..host_count),
            ..Graph::default()
        };
        for operator in 0..operator_count {
            let first_child = operator * self.fan_in + 1;
            let mut inputs = Vec::new();
            if first_child < operator_count {
                let children = first_child..first_child + self.fan_in;
                inputs.extend(children.map(|child| child.to_string()));
            } else {
                for source in 0..self.leaf_sources {
                    let name = format!("{operator}.{source}");
                    inputs.push(name.clone());
                    graph.sources.push(Source {
                        name,
                        host: rng.random_range(0..host_count),
                        rate: 1.0,
                    });
                }
            }
            graph.operators.push(Operator {
                name: operator.to_string(),
                inputs,
                ratio: OPERATOR_RATIO,
                delay_ms: OPERATOR_DELAY_MS,
            });
        }
        graph
    }
}

/// `cost` divided by `optimum`. It is 1 where both are 0, and where rounding has put the cost below the optimum.
fn over_optimum(cost: f64, optimum: f64) -> f64 {
    if cost <= optimum { 1.0 } else { cost / optimum }
}

/// The latencies between up to [`HOSTS`] random hosts of `measured`.
fn sample_hosts(measured: &LatencyMatrix, rng: &mut SearchRng) -> Result<LatencyMatrix> {
    let mut hosts: Vec<usize> = (0..measured.host_count()).collect();
    hosts.shuffle(rng);
    hosts.truncate(HOSTS);
    let mut rows = Vec::new();
    for &from in &hosts {
        rows.push(hosts.iter().map(|&to| measured.row(from)[to]).collect());
    }
    LatencyMatrix::new(rows)
}

/// Where a simulated host lies in the square.
struct HostLocation {
    x_ms: f64,
    y_ms: f64,
}

/// The distances between [`HOSTS`] random points of a square.
fn simulate_hosts(rng: &mut SearchRng) -> Result<LatencyMatrix> {
    let mut locations = Vec::new();
    for _ in 0..HOSTS {
        locations.push(HostLocation {
            x_ms: rng.random_range(0.0..SIDE_MS),
            y_ms: rng.random_range(0.0..SIDE_MS),
        });
    }
    let mut rows = Vec::new();
    for from in &locations {
        let distance_ms = |to: &HostLocation| f64::hypot(from.x_ms - to.x_ms, from.y_ms - to.y_ms);
        rows.push(locations.iter().map(distance_ms).collect());
    }
    LatencyMatrix::new(rows)
}
