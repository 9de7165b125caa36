//! Grouping and aggregates.

mod distinct;
mod exact;
mod numeric;
mod panes;
mod pick;
mod piece;
mod sketch;
mod state;

pub use panes::Panes;
pub use piece::{Arguments, Piece, new_state};
pub use state::Groups;
