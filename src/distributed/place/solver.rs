//! Chooses a search, runs it, and says how far its answer may be from the optimum.
//!
//! The exact algorithm always runs first, on the plan without its capacity and without the edges that close loops.
//! That gives the optimum where nothing had to be left out, and otherwise the start of a lower bound.

use rand::SeedableRng;

use super::bees::{self, WorkerBee};
use super::budget::Budget;
use super::candidate::{Candidate, ROUNDING_SHARE, SearchRng};
use super::exact::Forest;
use super::graph::Graph;
use super::latencies::LatencyMatrix;
use super::options::{Algorithm, Search};
use super::prices::{self, BoundedCandidate};
use super::problem::Problem;
use super::{genetic, swarm};
use crate::error::{Error, Result};

/// The answer: a host for each operator, and how good that is.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Its cost, by the measure that the search was given.
    pub cost: f64,
    /// Each operator's host, in the order of the graph's operators.
    pub hosts: Vec<usize>,
    /// What each operator sends, in the same order, and in the unit of the sources' rates.
    pub rates: Vec<f64>,
    /// No placement costs less than this.
    pub lower_bound: f64,
    /// Whether some placement is known to cost exactly `lower_bound`.
    pub is_bound_optimum: bool,
    /// The algorithm that ran, which is never `Auto`.
    pub algorithm: Algorithm,
    /// How many evaluations it used.
    pub evaluations: u64,
}

/// Places the graph's operators. The same arguments always give the same placement.
pub fn place(graph: &Graph, latencies: &LatencyMatrix, search: &Search) -> Result<Placement> {
    let problem = Problem::new(graph, latencies, search)?;
    let mut budget = Budget::checked(&problem, search.evaluations)?;
    if search.algorithm == Algorithm::Central && problem.is_capacity_limited() {
        return Err(Error::usage(format!(
            "central puts all {} operators on one host, so it can't meet a capacity of {}; \
             try auto",
            problem.operator_count(),
            problem.capacity
        )));
    }

    let forest = Forest::of(&problem);
    let relaxed = forest.solve_without_prices(&problem);
    let obstacle = why_not_exact(graph, &problem, &forest, &relaxed.hosts);
    let start = match &obstacle {
        None => BoundedCandidate {
            candidate: Candidate::new(&problem, relaxed.hosts),
            lower_bound: relaxed.cost,
        },
        Some(reason) if search.algorithm == Algorithm::Exact => {
            return Err(Error::usage(format!(
                "exact does not apply, since {reason}; try auto"
            )));
        }
        Some(_) => prices::search(&problem, &forest, relaxed),
    };
    let lower_bound = start.lower_bound;
    let meets_bound = |cost: f64| cost <= lower_bound * (1.0 + ROUNDING_SHARE);
    let is_start_optimal = meets_bound(start.candidate.cost);

    let algorithm = match search.algorithm {
        Algorithm::Auto if is_start_optimal || obstacle.is_none() => Algorithm::Exact,
        Algorithm::Auto => Algorithm::BeesLocal,
        chosen => chosen,
    };
    let found = if algorithm == Algorithm::Exact {
        start.candidate
    } else if search.algorithm == Algorithm::Auto {
        let rng = &mut SearchRng::seed_from_u64(search.seed);
        let start = Some(start.candidate);
        bees::search(&problem, start, WorkerBee::Used, &mut budget, rng)
    } else {
        search_from_scratch(algorithm, &problem, &mut budget, search.seed)
    };

    let Candidate { hosts, cost } = found.with_fresh_cost(&problem);
    Ok(Placement {
        cost,
        hosts,
        lower_bound: if meets_bound(cost) { cost } else { lower_bound },
        is_bound_optimum: is_start_optimal || meets_bound(cost),
        algorithm,
        evaluations: budget.evaluations_spent(),
        rates: problem.rates,
    })
}

/// Why the forest's best `hosts` are not the optimum of the whole problem, or `None` if they are.
fn why_not_exact(
    graph: &Graph,
    problem: &Problem<'_>,
    forest: &Forest,
    hosts: &[usize],
) -> Option<String> {
    if let Some(operator) = forest.fork {
        let name = &graph.operators[operator].name;
        Some(format!(
            "the plan is no tree: branches part at {name:?} and meet again"
        ))
    } else if !problem.is_within_capacity(hosts) {
        let capacity = problem.capacity;
        Some(format!("its answer exceeds the capacity of {capacity}"))
    } else {
        None
    }
}

/// Runs one of the searches that take no starting point, which are all but `Auto` and `Exact`.
pub fn search_from_scratch(
    algorithm: Algorithm,
    problem: &Problem<'_>,
    budget: &mut Budget,
    seed: u64,
) -> Candidate {
    let rng = &mut SearchRng::seed_from_u64(seed);
    match algorithm {
        Algorithm::Central => Candidate::new(problem, vec![problem.sink; problem.operator_count()]),
        Algorithm::Swarm => swarm::search(problem, budget, rng),
        Algorithm::Genetic => genetic::search(problem, budget, rng),
        Algorithm::Bees => bees::search(problem, None, WorkerBee::Unused, budget, rng),
        Algorithm::BeesLocal => bees::search(problem, None, WorkerBee::Used, budget, rng),
        Algorithm::Auto | Algorithm::Exact => unreachable!("these start from the forest"),
    }
}
