//! Návrat's bee hive, as Čapla extends it: a search that follows the best of many sources as their qualities change.
//!
//! The terms are the papers':
//!
//! - A *source* is something to be judged, with a *quality* from 0 to 1. Here it is only a number, and the caller knows
//!   what it stands for: a web page, or the engine's settings.
//! - A *scout* is a bee with no source. The *dispatch room* gives it one at random.
//! - A *forager* judges a source. The better the source, the more likely it is to stay and to dance.
//! - A *dancer* advertises its source for some rounds. The source with the most dancers is the colony's answer.
//! - An *observer* has given up its source. It follows a dancer, or after a while becomes a scout.
//!
//! `colony` moves the bees by the constants in `rules`. `scouting` and `graph` apply them to sources that link to
//! others, and `experiment` repeats the paper's first experiment. Nothing here does I/O, and a seed replays any run.

mod colony;
mod experiment;
#[cfg(feature = "forage")]
mod graph;
mod rules;
#[cfg(feature = "forage")]
mod scouting;
mod strategy;

pub use colony::{Colony, Rng, Sources};
pub use experiment::{CHANGE_ROUND, Experiment, QUALITIES, ROUNDS, Trial};
#[cfg(feature = "forage")]
pub use graph::Link;
pub use rules::{Rules, Variant};
#[cfg(feature = "forage")]
pub use scouting::Scouting;
pub use strategy::Strategy;
