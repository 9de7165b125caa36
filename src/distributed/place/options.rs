//! What a caller may choose: the cost to keep low, the algorithm, and its limits.
//!
//! The doc comments of the enums' variants are also the command's help text.

use serde::Serialize;

/// How to search for a placement.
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

impl Algorithm {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Exact => "exact",
            Self::BeesLocal => "bees-local",
            Self::Bees => "bees",
            Self::Genetic => "genetic",
            Self::Swarm => "swarm",
            Self::Central => "central",
        }
    }
}

/// The measure that a search keeps low. ART stands for average response time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Cost {
    /// Rate times latency, summed over the plan's edges
    #[default]
    Net,
    /// The mean delay from a source to the sink, over the longest chain of operator delays
    Art,
}

impl Cost {
    /// Its name in the paper.
    pub fn name(self) -> &'static str {
        match self {
            Self::Net => "Net-cost",
            Self::Art => "ART-cost",
        }
    }
}

/// The settings of one search.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// How to search.
    pub algorithm: Algorithm,
    /// What to keep low.
    pub cost: Cost,
    /// How many operators one host may hold. `None` is no limit.
    pub capacity: Option<usize>,
    /// How many candidate placements the search may try.
    pub evaluations: u64,
    /// The seed of every random choice.
    pub seed: u64,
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
