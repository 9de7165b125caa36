//! Compares tuners: on real threads with the user's own trace and queries, or in the simulator.

mod figures;
mod real;
mod simulated;

pub use real::{Real, capacity};
pub use simulated::Simulated;

/// Hears how many steps there are in all, and what the one that was just finished was.
pub type Progress<'a> = &'a (dyn Fn(usize, &str) + Sync);
