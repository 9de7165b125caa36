//! Grouping and aggregates.

mod accumulator;
mod distinct;
mod exact;
mod numeric;
mod panes;
mod partial;
mod pick;
mod sketch;

pub use accumulator::Groups;
pub use panes::Panes;
pub use partial::{Arguments, PartialAggregate, new_state};
