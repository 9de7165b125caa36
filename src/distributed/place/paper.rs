//! The paper's experiments, in simulation: each search on random trees over random hosts, against the optimum.

use std::time::Duration;

use cpu_time::ThreadTime;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::budget::{Budget, CURVE_POINTS};
use super::exact::Forest;
use super::problem::Problem;
use super::{Algorithm, Cost, Dice, Graph, Latencies, Operator, Search, Source, run};
use crate::error::Result;

pub const HOSTS: usize = 400;
/// Simulated hosts lie in a square with sides this long.
pub const SIDE_MS: f64 = 200.0;
const RATIO: f64 = 0.5;
const DELAY_MS: f64 = 0.5;

pub const RIVALS: [Algorithm; 5] = [
    Algorithm::Central,
    Algorithm::Swarm,
    Algorithm::Genetic,
    Algorithm::Bees,
    Algorithm::BeesLocal,
];

#[derive(Clone, Copy, Serialize)]
pub struct Scenario {
    pub name: &'static str,
    fan_in: usize,
    depth: u32,
    leaf_sources: usize,
}

/// The paper does not say how many sources a leaf reads, and the winner depends on it.
pub const SCENARIOS: [Scenario; 3] = [
    Scenario {
        name: "fan-in 7, one source to a leaf",
        fan_in: 7,
        depth: 3,
        leaf_sources: 1,
    },
    Scenario {
        name: "fan-in 7, seven sources to a leaf",
        fan_in: 7,
        depth: 3,
        leaf_sources: 7,
    },
    Scenario {
        name: "fan-in 2, two sources to a leaf",
        fan_in: 2,
        depth: 2,
        leaf_sources: 2,
    },
];

/// One search on one draw of a scenario.
#[derive(Serialize)]
pub struct Trial {
    pub scenario: &'static str,
    pub cost: Cost,
    pub algorithm: Algorithm,
    pub seed: u64,
    pub over_optimum: f64,
    pub cpu_s: f64,
    /// Evaluations so far, and the best cost by then over the optimum.
    pub curve: Vec<(f64, f64)>,
}

impl Scenario {
    /// Every rival on one draw. The hosts come from `measured` if it is given.
    pub fn trials(&self, measured: Option<&Latencies>, search: &Search) -> Result<Vec<Trial>> {
        let dice = &mut Dice::seed_from_u64(!search.seed);
        let latencies = network(measured, dice)?;
        let problem = Problem::new(&self.tree(latencies.hosts(), dice), &latencies, search)?;
        let (_, optimum) = Forest::of(&problem).solve(&problem, &vec![0.0; latencies.hosts()]);
        let relative = |cost: f64| if cost <= optimum { 1.0 } else { cost / optimum };
        let trial = |algorithm| {
            let (mut budget, start) = (
                Budget::new(&problem, search.evaluations)?,
                ThreadTime::try_now(),
            );
            let cost = problem
                .layout(run(algorithm, &problem, &mut budget, search.seed).hosts)
                .cost;
            let point = |at: u64| {
                let best = budget.curve.get(at as usize).copied().unwrap_or(cost);
                (
                    (search.evaluations * (at + 1)) as f64 / CURVE_POINTS as f64,
                    relative(best),
                )
            };
            Ok(Trial {
                scenario: self.name,
                cost: search.cost,
                algorithm,
                seed: search.seed,
                over_optimum: relative(cost),
                cpu_s: start
                    .and_then(|start| start.try_elapsed())
                    .unwrap_or(Duration::ZERO)
                    .as_secs_f64(),
                curve: (0..CURVE_POINTS).map(point).collect(),
            })
        };
        RIVALS.into_iter().map(trial).collect()
    }

    fn tree(&self, hosts: usize, dice: &mut Dice) -> Graph {
        let count = (0..=self.depth).map(|level| self.fan_in.pow(level)).sum();
        let mut graph = Graph {
            sink: dice.random_range(0..hosts),
            ..Graph::default()
        };
        for at in 0..count {
            let children =
                (at * self.fan_in + 1..=(at + 1) * self.fan_in).filter(|&child| child < count);
            let mut inputs = Vec::from_iter(children.map(|child| child.to_string()));
            if inputs.is_empty() {
                inputs.extend((0..self.leaf_sources).map(|source| format!("{at}.{source}")));
                let source = |name: &String| Source {
                    name: name.clone(),
                    host: dice.random_range(0..hosts),
                    rate: 1.0,
                };
                graph.sources.extend(inputs.iter().map(source));
            }
            graph.operators.push(Operator {
                name: at.to_string(),
                inputs,
                ratio: RATIO,
                delay_ms: DELAY_MS,
            });
        }
        graph
    }
}

fn network(measured: Option<&Latencies>, dice: &mut Dice) -> Result<Latencies> {
    Latencies::new(match measured {
        Some(all) => {
            let mut hosts = Vec::from_iter(0..all.hosts());
            hosts.shuffle(dice);
            hosts.truncate(HOSTS);
            hosts
                .iter()
                .map(|&from| hosts.iter().map(|&to| all.leaving(from)[to]).collect())
                .collect()
        }
        None => {
            let points = Vec::from_iter(
                (0..HOSTS).map(|_| [(); 2].map(|()| dice.random_range(0.0..SIDE_MS))),
            );
            points
                .iter()
                .map(|[x, y]| {
                    points
                        .iter()
                        .map(|[u, v]| f64::hypot(x - u, y - v))
                        .collect()
                })
                .collect()
        }
    })
}
