//! Grouping and aggregates.

mod distinct;
mod exact;
mod numeric;
mod panes;
mod partial;
mod pick;
mod sketch;
mod state;

pub use panes::Panes;
pub use partial::{Arguments, PartialAggregate, new_state};
pub use state::Groups;
