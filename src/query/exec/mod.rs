//! Expressions and operators. They know nothing of threads, clocks or input formats.
//!
//! A query runs in two parts. Its [`Fold`] takes batches in any order, on any number of workers at once. Its
//! [`Tail`] then takes their results in order, with the watermark, on one worker at a time.
//!
//! Over several machines, taps run most of the fold and send parcels to a `Merge`, which runs the rest.

mod aggregate;
mod expr;
mod fold;
mod index;
mod keys;
mod ledger;
mod merge;
mod slots;
mod split;
mod tail;
mod tape;

pub use expr::constant;
pub use fold::{Fold, Folded};
pub use ledger::Ledger;
#[cfg(feature = "agents")]
pub use merge::Merge;
pub use tail::Tail;

use crate::column::Table;
use crate::error::Result;

/// Where an operator sends its rows.
pub type Emit<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// An operator that can multiply rows sends them on in tables of about this many.
const EMIT_ROWS: usize = 1 << 15;
