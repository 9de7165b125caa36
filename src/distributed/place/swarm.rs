//! The paper's discrete particle swarm.
//!
//! The paper only cites its rule for velocities. In our reading a particle has one for each operator and host. Each
//! step raises those of the particle's own best candidate and of the swarm's, and an operator goes to the host where
//! its velocity is highest.

use rand::RngExt;

use super::budget::Budget;
use super::candidate::{Candidate, SearchRng, index_of_min};
use super::problem::Problem;

/// The size of the swarm.
const PARTICLES: usize = 50;
/// Velocities start between this and its negative, and never rise above it.
const MAX_VELOCITY: i8 = 40;
/// What one step adds to the velocity of a host that a best candidate uses.
const ACCELERATION: i8 = 2;

/// One member of the swarm.
struct Particle {
    /// A row for each operator, with an entry for each host.
    velocities: Vec<i8>,
    /// Each operator on the host of its highest velocity. It may exceed the capacity.
    position: Candidate,
    /// The cheapest candidate that this particle has given. It is within the capacity.
    best: Candidate,
}

/// Steps the particles in turn until the budget is spent.
pub fn search(problem: &Problem<'_>, budget: &mut Budget, rng: &mut SearchRng) -> Candidate {
    let starts = budget.random_population(problem, PARTICLES, rng);
    let cheapest = index_of_min(starts.iter().map(|start| start.cost));
    let mut swarm_best = starts[cheapest].clone();
    let mut particles: Vec<Particle> = starts
        .into_iter()
        .map(|start| Particle::new(problem, start, rng))
        .collect();

    for index in (0..particles.len()).cycle() {
        if !budget.has_remaining() {
            break;
        }
        let particle = &mut particles[index];
        particle.step(problem, &swarm_best);
        // The repair works on a copy, since the position must go on matching the velocities.
        let mut candidate = particle.position.clone();
        candidate.repair_at_random(problem, rng);
        budget.charge_evaluation(&candidate);
        if candidate.cost < swarm_best.cost {
            swarm_best = candidate.clone();
        }
        if candidate.cost < particle.best.cost {
            particle.best = candidate;
        }
    }
    swarm_best
}

impl Particle {
    /// A particle at `start`, with random velocities of which each operator's highest is that of its host.
    fn new(problem: &Problem<'_>, start: Candidate, rng: &mut SearchRng) -> Self {
        let mut velocities: Vec<i8> = (0..problem.operator_count() * problem.host_count())
            .map(|_| rng.random_range(-MAX_VELOCITY..=MAX_VELOCITY))
            .collect();
        let rows = velocities.chunks_mut(problem.host_count());
        for (row, &host) in rows.zip(&start.hosts) {
            let highest = index_of_min(row.iter().map(|&velocity| -f64::from(velocity)));
            row.swap(host, highest);
        }
        Self {
            velocities,
            position: start.clone(),
            best: start,
        }
    }

    /// Raises the velocities of the two best candidates' hosts, and moves each operator to its highest.
    fn step(&mut self, problem: &Problem<'_>, swarm_best: &Candidate) {
        for (operator, row) in self.velocities.chunks_mut(problem.host_count()).enumerate() {
            // Velocities only rise, so only a raised one can become the highest. It wins a tie.
            let mut highest = self.position.hosts[operator];
            for host in [self.best.hosts[operator], swarm_best.hosts[operator]] {
                row[host] = (row[host] + ACCELERATION).min(MAX_VELOCITY);
                if row[host] >= row[highest] {
                    highest = host;
                }
            }
            self.position.move_operator(problem, operator, highest);
        }
    }
}
