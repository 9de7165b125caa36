//! How much a search may do. Each candidate costs one evaluation, however few edges were read to price it. Other work
//! is charged by the edges that it reads, at one evaluation for as many as the plan has.

use super::MAX_EVALUATIONS;
use super::candidate::Layout;
use super::problem::Problem;
use crate::error::{Error, Result};

/// How many points of a search's progress are kept.
pub const CURVE_POINTS: u64 = 100;

pub struct Budget {
    edges: u64,
    max_reads: u64,
    reads: u64,
    best_cost: f64,
    /// The best cost after each equal part of the budget.
    pub curve: Vec<f64>,
}

impl Budget {
    pub fn new(problem: &Problem<'_>, evaluations: u64) -> Result<Self> {
        if !(1..=MAX_EVALUATIONS).contains(&evaluations) {
            return Err(Error::usage(format!(
                "the number of evaluations must be from 1 to {MAX_EVALUATIONS}"
            )));
        }
        Ok(Self::of(problem, evaluations))
    }

    pub fn of(problem: &Problem<'_>, evaluations: u64) -> Self {
        let edges = problem
            .edges
            .iter()
            .flatten()
            .filter(|edge| edge.is_outgoing || edge.neighbour().is_none());
        let edges = edges.count() as u64;
        Self {
            edges,
            max_reads: edges * evaluations,
            reads: 0,
            best_cost: f64::INFINITY,
            curve: Vec::new(),
        }
    }

    pub fn lasts(&self) -> bool {
        self.reads < self.max_reads
    }

    pub fn spent(&self) -> u64 {
        self.reads / self.edges
    }

    pub fn read(&mut self, edges: usize) {
        self.reads += edges as u64;
    }

    /// Charges for a candidate, and hands it back.
    pub fn evaluate(&mut self, layout: Layout) -> Layout {
        self.reads += self.edges;
        self.best_cost = self.best_cost.min(layout.cost);
        self.curve.resize(
            (self.reads * CURVE_POINTS / self.max_reads).min(CURVE_POINTS) as usize,
            self.best_cost,
        );
        layout
    }

    /// Up to `size` random layouts, and at least one.
    pub fn populate(
        &mut self,
        problem: &Problem<'_>,
        size: usize,
        dice: &mut super::Dice,
    ) -> Vec<Layout> {
        (0..size)
            .map_while(|at| (at == 0 || self.lasts()).then(|| self.evaluate(problem.random(dice))))
            .collect()
    }
}
