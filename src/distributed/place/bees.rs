//! Honey-bee mating, with the paper's constants.
//!
//! The paper does not say in what order the queen meets the drones. Here she meets the last broods first, and a random
//! drone is drawn only when she gets to it.

use rand::RngExt;

use super::Dice;
use super::budget::Budget;
use super::candidate::{Layout, cheapest};
use super::local_search::improve;
use super::problem::Problem;

const HIVE: usize = 20;
const REPOSITORY: usize = 4;
const FIRST_SPEED: f64 = 5e10;
const DECAY: f64 = 0.9;
/// Energy only decays, so it counts as spent below this.
const MIN_ENERGY: f64 = 0.01;
const QUEEN_SHARE: f64 = 0.6;

pub fn search(
    problem: &Problem<'_>,
    start: Option<Layout>,
    has_worker: bool,
    budget: &mut Budget,
    dice: &mut Dice,
) -> Layout {
    let mut drones = budget.populate(problem, HIVE, dice);
    drones.extend(start);
    let mut queen = drones.swap_remove(cheapest(drones.iter().map(|drone| drone.cost)));
    if has_worker {
        improve(problem, &mut queen, 0..problem.operators(), budget);
    }
    while budget.lasts() {
        let mut broods = Vec::new();
        for drone in fly(problem, &queen, drones, budget, dice) {
            if !budget.lasts() {
                break;
            }
            let mut brood = problem.cross(&queen, &drone, 1.0 - QUEEN_SHARE, dice);
            problem.shift(
                &mut brood,
                dice.random_range(0..problem.operators()),
                dice.random_range(0..problem.hosts()),
            );
            problem.spill(&mut brood, dice);
            if has_worker {
                let changed =
                    (0..problem.operators()).filter(|&at| brood.hosts[at] != queen.hosts[at]);
                let changed = Vec::from_iter(changed);
                improve(problem, &mut brood, changed, budget);
            }
            broods.push(budget.evaluate(brood));
        }
        drones = Vec::new();
        for brood in broods {
            if brood.cost < queen.cost * (1.0 - super::ROUNDING) {
                queen = brood;
            } else {
                drones.push(brood);
            }
        }
    }
    queen
}

/// A mating flight. Gives the drones that the queen accepts.
fn fly(
    problem: &Problem<'_>,
    queen: &Layout,
    known: Vec<Layout>,
    budget: &mut Budget,
    dice: &mut Dice,
) -> Vec<Layout> {
    let (mut speed, mut energy) = (FIRST_SPEED, dice.random_range(0.5..1.0));
    let (mut known, mut accepted) = (known.into_iter(), Vec::new());
    for _ in 0..HIVE {
        if accepted.len() == REPOSITORY || energy < MIN_ENERGY || !budget.lasts() {
            break;
        }
        let drone = known
            .next()
            .unwrap_or_else(|| budget.evaluate(problem.random(dice)));
        if (-(drone.cost - queen.cost).abs() / speed).exp() > dice.random() {
            accepted.push(drone);
            (speed, energy) = (speed * DECAY, energy * DECAY);
        }
    }
    accepted
}
