//! Threads. Here the data wing, which knows nothing of scheduling, meets the control wing, which never sees a row.
//!
//! Locks are taken in this order: the shared state, then a feed's or a lane's.

mod config;
mod control;
mod handle;
mod lane;
mod replay;
mod run;
mod shared;
mod state;
mod worker;

pub use config::{Config, Mode, cores};
pub use control::OnPeriod;
pub use handle::{Outcome, RunHandle};
pub use run::Run;
#[cfg(feature = "agents")]
pub use {
    config::{Outlet, nanos},
    lane::{Halt, write_fault},
};
