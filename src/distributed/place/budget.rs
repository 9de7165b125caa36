//! How much work a search may do, and a record of its progress.
//!
//! Work is counted in edges read, so that searches of different kinds can be compared. Each candidate is charged one
//! evaluation, which is a read of all the plan's edges, however few were needed to update its cost. Local search is
//! charged for the edges that it does read.

use super::candidate::{Candidate, SearchRng};
use super::problem::Problem;
use crate::error::{Error, Result};

/// The largest budget that a caller may ask for. It bounds the time of a search.
const MAX_EVALUATIONS: u64 = 10_000_000;

/// How many points of a search's progress are kept.
pub const CURVE_POINTS: u64 = 100;

/// The work that one search has done, and may do.
pub struct Budget {
    /// The plan's number of edges.
    reads_per_evaluation: u64,
    /// The search must stop once it has read this many edges.
    max_reads: u64,
    /// The edges charged so far. The last charge may take it past `max_reads`.
    reads: u64,
    /// The lowest cost of any candidate charged so far.
    best_cost: f64,
    /// `best_cost` after each of [`CURVE_POINTS`] equal shares of the budget, as far as the search has come.
    curve: Vec<f64>,
}

impl Budget {
    /// A budget of a size that the user chose, which may be out of range.
    pub fn checked(problem: &Problem<'_>, evaluations: u64) -> Result<Self> {
        if !(1..=MAX_EVALUATIONS).contains(&evaluations) {
            return Err(Error::usage(format!(
                "the number of evaluations must be from 1 to {MAX_EVALUATIONS}"
            )));
        }
        Ok(Self::new(problem, evaluations))
    }

    /// A budget of `evaluations`, which must be at least 1.
    pub fn new(problem: &Problem<'_>, evaluations: u64) -> Self {
        let edges = problem.edges.iter().flatten();
        let reads_per_evaluation = edges.filter(|edge| edge.is_counted_here()).count() as u64;
        Self {
            reads_per_evaluation,
            max_reads: reads_per_evaluation * evaluations,
            reads: 0,
            best_cost: f64::INFINITY,
            curve: Vec::new(),
        }
    }

    pub fn has_remaining(&self) -> bool {
        self.reads < self.max_reads
    }

    pub fn evaluations_spent(&self) -> u64 {
        self.reads / self.reads_per_evaluation
    }

    /// The lowest cost after each equal share of the budget, as far as the search has come.
    pub fn curve(&self) -> &[f64] {
        &self.curve
    }

    /// Charges for work that gave no whole candidate.
    pub fn charge_reads(&mut self, edges: usize) {
        self.reads += edges as u64;
    }

    /// Charges for one candidate, and records its cost.
    pub fn charge_evaluation(&mut self, candidate: &Candidate) {
        self.reads += self.reads_per_evaluation;
        self.best_cost = self.best_cost.min(candidate.cost);
        let points_reached = (self.reads * CURVE_POINTS / self.max_reads).min(CURVE_POINTS);
        self.curve.resize(points_reached as usize, self.best_cost);
    }

    /// Draws a random candidate, and charges for it.
    pub fn random_candidate(&mut self, problem: &Problem<'_>, rng: &mut SearchRng) -> Candidate {
        let candidate = Candidate::random(problem, rng);
        self.charge_evaluation(&candidate);
        candidate
    }

    /// Draws `size` random candidates, or fewer if the budget runs out, but always at least one.
    pub fn random_population(
        &mut self,
        problem: &Problem<'_>,
        size: usize,
        rng: &mut SearchRng,
    ) -> Vec<Candidate> {
        let mut population = vec![self.random_candidate(problem, rng)];
        while population.len() < size && self.has_remaining() {
            population.push(self.random_candidate(problem, rng));
        }
        population
    }
}
