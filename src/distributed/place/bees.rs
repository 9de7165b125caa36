//! Honey-bee mating, with the paper's constants and in its terms:
//!
//! - The *queen* is the best candidate so far, and a *drone* is any other candidate.
//! - In a *mating flight* the queen meets drones one by one, and accepts a few.
//! - A *brood* is a cross of the queen with an accepted drone, in which one operator then moves at random. A brood
//!   that costs less than the queen replaces her, and the others are the next flight's drones.
//! - The *worker bee* is a local search that improves each brood. The paper leaves it out.
//!
//! The paper does not say in what order the queen meets the drones. Here the last flight's broods come first, and a
//! random drone is drawn only when those are used up.

use std::ops::Range;

use rand::RngExt;

use super::budget::Budget;
use super::candidate::{Candidate, ROUNDING_SHARE, SearchRng, index_of_min};
use super::local_search::improve;
use super::problem::Problem;

/// How many drones there are at the start, and how many one flight may meet.
const DRONES: usize = 20;
/// How many drones one flight may accept.
const MAX_ACCEPTED: usize = 4;
/// The queen's speed at the start of a flight, in units of cost. As with the temperature in simulated annealing, the
/// higher it is, the likelier it is that a drone of a very different cost is accepted.
const INITIAL_SPEED: f64 = 5e10;
/// The queen's energy at the start of a flight is drawn from this range.
const INITIAL_ENERGY: Range<f64> = 0.5..1.0;
/// Speed and energy are multiplied by this for each accepted drone.
const DECAY: f64 = 0.9;
/// A flight ends when its energy is spent. Decay never reaches 0, so anything below this counts as spent.
const MIN_ENERGY: f64 = 0.01;
/// The probability that a brood takes an operator's host from the queen, and not from the drone.
const QUEEN_SHARE: f64 = 0.6;

/// Whether local search improves the first queen and each brood.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkerBee {
    Used,
    Unused,
}

/// Searches until the budget is spent. `start` competes with the first random drones to be the queen.
pub fn search(
    problem: &Problem<'_>,
    start: Option<Candidate>,
    worker_bee: WorkerBee,
    budget: &mut Budget,
    rng: &mut SearchRng,
) -> Candidate {
    let mut drones = budget.random_population(problem, DRONES, rng);
    if let Some(start) = start {
        drones.push(start);
    }
    let cheapest = index_of_min(drones.iter().map(|drone| drone.cost));
    let mut queen = drones.swap_remove(cheapest);
    if worker_bee == WorkerBee::Used {
        let all_operators = (0..problem.operator_count()).collect();
        improve(problem, &mut queen, all_operators, budget);
    }

    while budget.has_remaining() {
        let mut broods = Vec::new();
        for drone in mating_flight(problem, &queen, drones, budget, rng) {
            if !budget.has_remaining() {
                break;
            }
            let mut brood = breed(problem, &queen, &drone, rng);
            if worker_bee == WorkerBee::Used {
                let changed = (0..problem.operator_count())
                    .filter(|&operator| brood.hosts[operator] != queen.hosts[operator])
                    .collect();
                improve(problem, &mut brood, changed, budget);
            }
            budget.charge_evaluation(&brood);
            broods.push(brood);
        }

        drones = Vec::new();
        for brood in broods {
            if brood.cost < queen.cost * (1.0 - ROUNDING_SHARE) {
                queen = brood;
            } else {
                drones.push(brood);
            }
        }
    }
    queen
}

/// Gives the drones that the queen accepts, from `drones` and then from random ones.
fn mating_flight(
    problem: &Problem<'_>,
    queen: &Candidate,
    drones: Vec<Candidate>,
    budget: &mut Budget,
    rng: &mut SearchRng,
) -> Vec<Candidate> {
    let mut speed = INITIAL_SPEED;
    let mut energy = rng.random_range(INITIAL_ENERGY);
    let mut drones = drones.into_iter();
    let mut accepted = Vec::new();
    for _ in 0..DRONES {
        if accepted.len() == MAX_ACCEPTED || energy < MIN_ENERGY || !budget.has_remaining() {
            break;
        }
        let drone = match drones.next() {
            Some(drone) => drone,
            None => budget.random_candidate(problem, rng),
        };
        let accept_probability = (-(drone.cost - queen.cost).abs() / speed).exp();
        if accept_probability > rng.random() {
            accepted.push(drone);
            speed *= DECAY;
            energy *= DECAY;
        }
    }
    accepted
}

/// Makes a brood that is within the capacity.
fn breed(
    problem: &Problem<'_>,
    queen: &Candidate,
    drone: &Candidate,
    rng: &mut SearchRng,
) -> Candidate {
    let mut brood = queen.crossed_with(problem, drone, 1.0 - QUEEN_SHARE, rng);
    let operator = rng.random_range(0..problem.operator_count());
    let host = rng.random_range(0..problem.host_count());
    brood.move_operator(problem, operator, host);
    brood.repair_at_random(problem, rng);
    brood
}
