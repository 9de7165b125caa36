//! The paper's genetic search, with its constants.
//!
//! In each generation the better half of the population is kept, and each of those is crossed with a random one of
//! them to make a child.

use rand::RngExt;

use super::budget::Budget;
use super::candidate::{Candidate, SearchRng};
use super::problem::Problem;

/// How many candidates a generation has.
const POPULATION: usize = 100;
/// How many of them are kept for the next.
const SURVIVORS: usize = 50;
/// The probability that a child takes an operator's host from its random second parent.
const CROSSOVER_PROBABILITY: f64 = 0.6;
/// The probability that two of a child's operators exchange hosts.
const MUTATION_PROBABILITY: f64 = 0.3;

/// Searches until the budget is spent.
pub fn search(problem: &Problem<'_>, budget: &mut Budget, rng: &mut SearchRng) -> Candidate {
    let mut population = budget.random_population(problem, POPULATION, rng);
    loop {
        population.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        if !budget.has_remaining() {
            return population.swap_remove(0);
        }
        population.truncate(SURVIVORS);
        for parent in 0..SURVIVORS {
            if !budget.has_remaining() {
                break;
            }
            let mate = &population[rng.random_range(0..SURVIVORS)];
            let mut child =
                population[parent].crossed_with(problem, mate, CROSSOVER_PROBABILITY, rng);
            if rng.random_bool(MUTATION_PROBABILITY) {
                let first = rng.random_range(0..problem.operator_count());
                let second = rng.random_range(0..problem.operator_count());
                child.swap_operators(problem, first, second);
            }
            child.repair_at_random(problem, rng);
            budget.charge_evaluation(&child);
            population.push(child);
        }
    }
}
