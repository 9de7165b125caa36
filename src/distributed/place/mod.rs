//! Puts a plan's operators on hosts. It knows nothing of packets, SQL or threads.
//!
//! The costs and the searches `central`, `swarm`, `genetic` and `bees` are those of a published agent-based stream
//! system that distributes queries by honey-bee mating. Both costs are a weighted sum of latencies over the plan's
//! edges, so a tree has an exact answer, and any plan has a lower bound.

mod bees;
mod budget;
mod candidate;
mod exact;
mod genetic;
mod graph;
mod latencies;
mod local_search;
mod matrix_file;
pub mod paper;
pub mod paper_report;
mod prices;
mod problem;
pub mod render;
mod swarm;

use rand::SeedableRng;
use serde::Serialize;

use self::budget::Budget;
use self::candidate::Layout;
use self::exact::Forest;
pub use self::graph::{Graph, Operator, Source};
pub use self::latencies::Latencies;
pub use self::matrix_file::read_matrix;
use self::problem::Problem;
use crate::error::{Error, Result};

const MAX_EVALUATIONS: u64 = 10_000_000;

/// Costs that differ by less than this share differ only by rounding.
const ROUNDING: f64 = 1e-9;

type Dice = rand_xoshiro::Xoshiro256PlusPlus;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    /// exact where it applies, or else bees-local from a good start
    #[default]
    Auto,
    /// The optimum, by dynamic programming over a tree
    Exact,
    /// Honey-bee mating, with a worker bee that improves each brood
    BeesLocal,
    /// Honey-bee mating, as published
    Bees,
    /// A genetic search, as published
    Genetic,
    /// A discrete particle swarm, as published
    Swarm,
    /// Everything at the sink
    Central,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Cost {
    /// Rate times latency, summed over the plan's edges
    #[default]
    Net,
    /// The mean delay from a source to the sink, over the longest chain of operator delays
    Art,
}

#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub algorithm: Algorithm,
    pub cost: Cost,
    /// The most operators on one host.
    pub capacity: Option<usize>,
    pub evaluations: u64,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Placement {
    pub cost: f64,
    /// In the order of the graph's operators.
    pub hosts: Vec<usize>,
    /// What each operator sends, in the same order.
    pub rates: Vec<f64>,
    /// No placement costs less.
    pub bound: f64,
    /// Whether some placement is known to cost just `bound`.
    pub is_bound_optimum: bool,
    /// The one that ran, which is never `Auto`.
    pub algorithm: Algorithm,
    pub evaluations: u64,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Auto,
            cost: Cost::Net,
            capacity: None,
            evaluations: 100_000,
            seed: 1,
        }
    }
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        [
            "auto",
            "exact",
            "bees-local",
            "bees",
            "genetic",
            "swarm",
            "central",
        ][self as usize]
    }
}

impl Cost {
    pub fn name(self) -> &'static str {
        ["Net-cost", "ART-cost"][self as usize]
    }
}

/// The same arguments always give the same placement.
pub fn place(graph: &Graph, latencies: &Latencies, search: &Search) -> Result<Placement> {
    let problem = Problem::new(graph, latencies, search)?;
    let (forest, mut budget) = (
        Forest::of(&problem),
        Budget::new(&problem, search.evaluations)?,
    );
    if search.algorithm == Algorithm::Central && problem.capacity < problem.operators() {
        return Err(Error::usage(format!(
            "central puts all {} operators on one host, so it can't meet a capacity of {}; try auto",
            problem.operators(),
            problem.capacity
        )));
    }
    let (relaxed, least) = forest.solve(&problem, &vec![0.0; latencies.hosts()]);
    let obstacle = match forest.dropped {
        Some(operator) => Some(format!(
            "the plan is no tree: branches part at {:?} and meet again",
            graph.operators[operator].name
        )),
        None if !problem.fits(&relaxed) => Some(format!(
            "its answer exceeds the capacity of {}",
            problem.capacity
        )),
        None => None,
    };
    let (start, bound) = match &obstacle {
        None => (problem.layout(relaxed), least),
        Some(why) if search.algorithm == Algorithm::Exact => {
            return Err(Error::usage(format!(
                "exact does not apply, since {why}; try auto"
            )));
        }
        Some(_) => prices::settle(&problem, &forest, relaxed, least),
    };
    let meets_bound = |cost: f64| cost <= bound * (1.0 + ROUNDING);
    let is_start_optimal = meets_bound(start.cost);
    let (algorithm, layout) = match search.algorithm {
        Algorithm::Auto | Algorithm::Exact if is_start_optimal || obstacle.is_none() => {
            (Algorithm::Exact, start)
        }
        Algorithm::Auto => {
            let dice = &mut Dice::seed_from_u64(search.seed);
            (
                Algorithm::BeesLocal,
                bees::search(&problem, Some(start), true, &mut budget, dice),
            )
        }
        other => (other, run(other, &problem, &mut budget, search.seed)),
    };
    // A cost that was kept up move by move has gathered rounding errors.
    let Layout { hosts, cost } = problem.layout(layout.hosts);
    Ok(Placement {
        cost,
        hosts,
        bound: if meets_bound(cost) { cost } else { bound },
        is_bound_optimum: is_start_optimal || meets_bound(cost),
        algorithm,
        evaluations: budget.spent(),
        rates: problem.rates,
    })
}

/// One of the searches that start from nothing.
fn run(algorithm: Algorithm, problem: &Problem<'_>, budget: &mut Budget, seed: u64) -> Layout {
    let dice = &mut Dice::seed_from_u64(seed);
    match algorithm {
        Algorithm::Central => problem.layout(vec![problem.sink; problem.operators()]),
        Algorithm::Swarm => swarm::search(problem, budget, dice),
        Algorithm::Genetic => genetic::search(problem, budget, dice),
        Algorithm::Bees => bees::search(problem, None, false, budget, dice),
        Algorithm::BeesLocal => bees::search(problem, None, true, budget, dice),
        Algorithm::Auto | Algorithm::Exact => unreachable!("these start from the forest"),
    }
}
