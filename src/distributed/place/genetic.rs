//! The paper's genetic search: the better half lives on, and each of them has a child with another at random.

use rand::RngExt;

use super::Dice;
use super::budget::Budget;
use super::candidate::Layout;
use super::problem::Problem;

const POPULATION: usize = 100;
const KEPT: usize = 50;
const CROSSOVER: f64 = 0.6;
const MUTATION: f64 = 0.3;

pub fn search(problem: &Problem<'_>, budget: &mut Budget, dice: &mut Dice) -> Layout {
    let mut population = budget.populate(problem, POPULATION, dice);
    loop {
        population.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        population.truncate(KEPT);
        for parent in 0..KEPT {
            if !budget.lasts() {
                population.sort_by(|a, b| a.cost.total_cmp(&b.cost));
                return population.swap_remove(0);
            }
            let mut child = problem.cross(
                &population[parent],
                &population[dice.random_range(0..KEPT)],
                CROSSOVER,
                dice,
            );
            if dice.random_bool(MUTATION) {
                let [one, other] = [(); 2].map(|()| dice.random_range(0..problem.operators()));
                problem.swap(&mut child, one, other);
            }
            problem.spill(&mut child, dice);
            population.push(budget.evaluate(child));
        }
    }
}
