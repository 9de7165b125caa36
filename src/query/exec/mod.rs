//! Expressions and operators. They know nothing of threads, clocks or input formats.
//!
//! A query runs in two parts. Its [`ParallelStage`] takes batches in any order, on any number of workers at once. Its
//! [`OrderedStage`] then takes their results in order, with the watermark, on one worker at a time.
//!
//! Over several machines, taps run most of the fold and send parcels to a `Merge`, which runs the rest.

mod aggregate;
mod codec;
mod expr;
mod index;
mod keys;
mod loss_log;
mod ordered;
mod parallel;
mod slots;

pub use expr::constant;
pub use loss_log::LossLog;
pub use ordered::OrderedStage;
pub use parallel::{ParallelOutput, ParallelStage};
#[cfg(feature = "agents")]
pub use {
    aggregate::Panes,
    codec::{StateReader, StateWriter, check},
    ordered::{Moment, Operator},
};

use crate::column::Table;
use crate::error::Result;

/// Where an operator sends its rows.
pub type Emit<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// An operator that can multiply rows sends them on in tables of about this many.
const EMIT_ROWS: usize = 1 << 15;
