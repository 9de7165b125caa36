//! The stage of a query that runs in order: a tree of operators that hold rows until the watermark releases them.
//!
//! What an operator gives depends only on its input's rows, never on how they were cut into batches.

mod build;
mod demand;
mod distinct_samples;
mod fill;
mod helpers;
mod hold;
mod hops;
mod in_order;
mod interval_join;
mod join;
mod keyed;
mod keys;
mod lifetimes;
mod operator;
mod over;
mod partitioned;
mod range_index;
mod running;
mod sessions;
mod simple;
mod sort;
mod stage;
mod tree;
mod window_call;
mod window_join;
mod windows;

pub use build::BuildOptions;
pub use helpers::{Helpers, Task};
#[cfg(feature = "agents")]
pub use operator::Operator;
pub use stage::{JobConditions, OrderedStage};
