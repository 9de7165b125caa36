//! The paper's discrete particle swarm.
//!
//! The paper only cites its rule for velocities. In our reading a particle has one for each operator and host, each
//! step raises those of its own best layout and of the swarm's, and an operator sits where its velocity is highest.

use rand::RngExt;

use super::Dice;
use super::budget::Budget;
use super::candidate::{Layout, cheapest};
use super::problem::Problem;

const PARTICLES: usize = 50;
const MAX_VELOCITY: i8 = 40;
const PULL: i8 = 2;

struct Particle {
    velocities: Vec<i8>,
    position: Layout,
    best: Layout,
}

pub fn search(problem: &Problem<'_>, budget: &mut Budget, dice: &mut Dice) -> Layout {
    let starts = budget.populate(problem, PARTICLES, dice);
    let mut best = starts[cheapest(starts.iter().map(|start| start.cost))].clone();
    let mut particles = Vec::from_iter(
        starts
            .into_iter()
            .map(|start| Particle::new(problem, start, dice)),
    );
    for turn in (0..particles.len()).cycle() {
        if !budget.lasts() {
            break;
        }
        let particle = &mut particles[turn];
        particle.step(problem, &best);
        let mut candidate = particle.position.clone();
        problem.spill(&mut candidate, dice);
        let candidate = budget.evaluate(candidate);
        if candidate.cost < best.cost {
            best = candidate.clone();
        }
        if candidate.cost < particle.best.cost {
            particle.best = candidate;
        }
    }
    best
}

impl Particle {
    fn new(problem: &Problem<'_>, start: Layout, dice: &mut Dice) -> Self {
        let pairs = 0..problem.operators() * problem.hosts();
        let mut velocities =
            Vec::from_iter(pairs.map(|_| dice.random_range(-MAX_VELOCITY..=MAX_VELOCITY)));
        for (row, &host) in velocities.chunks_mut(problem.hosts()).zip(&start.hosts) {
            row.swap(
                host,
                cheapest(row.iter().map(|&velocity| -f64::from(velocity))),
            );
        }
        Self {
            velocities,
            position: start.clone(),
            best: start,
        }
    }

    /// Velocities only rise, so only a raised one can become the highest. It wins a tie.
    fn step(&mut self, problem: &Problem<'_>, leader: &Layout) {
        for (operator, row) in self.velocities.chunks_mut(problem.hosts()).enumerate() {
            let mut highest = self.position.hosts[operator];
            for host in [self.best.hosts[operator], leader.hosts[operator]] {
                row[host] = (row[host] + PULL).min(MAX_VELOCITY);
                if row[host] >= row[highest] {
                    highest = host;
                }
            }
            problem.shift(&mut self.position, operator, highest);
        }
    }
}
