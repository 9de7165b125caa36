//! The side of a run that is in the process of `weirq run`.
//!
//! `lookup` finds the agents by name, and `handle` starts the run. `coordinator` is the lead's thread. It reaches the
//! members through `roster`, keeps a `remote_query` for each query, asks `placement` where each fragment should run,
//! and adds up the members' reports in `totals`.

mod coordinator;
mod handle;
mod host_choice;
mod lookup;
mod placement;
mod remote_query;
mod roster;
mod run_state;
mod totals;

pub use handle::Lead;
pub use lookup::Remote;
