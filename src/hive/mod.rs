//! Návrat's bee hive, as Čapla extends it: bees that follow the best source as qualities change. Sources are numbers,
//! and what they stand for is the caller's business. A seed replays any run.

mod colony;
mod experiment;
#[cfg(feature = "forage")]
mod graph;
mod rules;
#[cfg(feature = "forage")]
mod scouting;
mod strategy;

pub use colony::{Colony, Land, Rng};
pub use experiment::{CHANGE_ROUND, Experiment, QUALITIES, ROUNDS, Trial};
#[cfg(feature = "forage")]
pub use graph::Lead;
pub use rules::{Rules, Variant};
#[cfg(feature = "forage")]
pub use scouting::Scouting;
pub use strategy::Strategy;
