//! Grouping and aggregates.
//!
//! An `Aggregate` says what one function does to one group's state. `Accumulators` holds the states of one call for
//! many groups, a [`PartialAggregate`] holds groups with all their calls, and [`Panes`] holds the partial aggregates
//! that workers are updating. Every merge is exact, so no result depends on batch sizes or on the number of workers.

mod accumulator;
mod arguments;
mod choice;
mod closed;
mod closing;
mod distinct;
mod exact;
mod function;
mod group_states;
mod moving;
mod numeric;
mod pane_input;
mod pane_store;
mod panes;
mod partial;
mod pick;
mod positional;
mod quantile;
mod repeats;
mod sampled;
mod sketch;
mod string_agg;
mod summary;
mod update_limit;

pub use accumulator::{Accumulators, Groups};
pub use arguments::Arguments;
pub use choice::new_accumulators;
pub use closed::ClosedGroups;
pub use panes::{PaneTiming, Panes};
pub use partial::{MergeTarget, PartialAggregate};
pub use sampled::ValueSample;
pub use sketch::sketch_register;
pub use summary::SummaryPart;
