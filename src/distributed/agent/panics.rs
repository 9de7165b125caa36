//! Turns a panic on any of the agents' threads into a failed run, so that nobody waits for a thread that is gone.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use crate::error::{Error, Result};

/// Does `work`, and returns a panic as an error that names the thread. What `work` had borrowed may then be left
/// half changed, so it should be used only to end the run.
pub fn catch_panic<T, E: From<Error>>(
    thread: &str,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(panic) => Err(Error::from_panic(thread, panic.as_ref()).into()),
    }
}

/// The first panic among threads that have no way to report one. Those that depend on them must check it.
#[derive(Default)]
pub struct FirstPanic(OnceLock<Error>);

impl FirstPanic {
    /// Does `work`, and records a panic.
    pub fn guard(&self, thread: &str, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            self.0
                .get_or_init(|| Error::from_panic(thread, panic.as_ref()));
        }
    }

    /// Fails if there has been a panic.
    pub fn check(&self) -> Result<()> {
        match self.0.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}
