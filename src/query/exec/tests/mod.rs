//! Tests that run SQL through both stages, on one thread and with no clock.

mod memory;
mod panes;
mod random_query;
mod sharing;
mod shedding;
pub mod traffic;
