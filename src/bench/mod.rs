//! Compares tuners for `weirq bench`: on real threads with the user's own trace and queries, or in the simulator.
//!
//! `real` and `simulated` make the runs, and `figures` turns their reports into the rows of a comparison. `answers`
//! holds a real run's rows against those of a run that lost nothing. Nothing here prints or knows of flags.

mod answers;
mod figures;
mod progress;
mod real;
mod simulated;

pub use real::{Real, capacity};
pub use simulated::Simulated;
