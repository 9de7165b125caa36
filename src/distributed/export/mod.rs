//! Queries as a Flink SQL script, and packets as the file that it reads.
//!
//! The typed plan is translated, operator by operator, so Flink's own rules for types and names never come into it.
//! Values keep weirq's meaning: a time is an integer of nanoseconds, and Flink's clock of milliseconds only closes
//! windows and bounds joins. What would give other rows than weirq's is refused.

mod calls;
mod expr;
mod form;
mod join;
mod operators;
mod packets;
mod relation;
mod script;
mod text;
mod windows;

pub use packets::write_packets;
pub use script::{ONE_ROW, ONE_ROW_FILE, PACKETS_FILE, Script};

use crate::error::{Error, Result};

/// Runs a script on the Flink that pip installs, which has no SQL client.
pub const RUNNER: &str = include_str!("run.py");

fn refuse<T>(what: &str, why: &str) -> Result<T> {
    Err(Error::usage(format!("{what} can't be exported: {why}")))
}
