//! The errors for what Flink can't do with the same result as weirq.

use crate::error::{Error, Result};

/// Fails, naming `what` in the query can't be exported, and `why`.
pub fn refuse<T>(what: &str, why: &str) -> Result<T> {
    Err(Error::usage(format!("{what} can't be exported: {why}")))
}

/// Fails for an operator that waits for time, on rows whose time Flink can't follow.
pub fn refuse_without_watermark<T>(what: &str) -> Result<T> {
    refuse(
        what,
        "Flink has no watermark for these rows, as after a full join, a whole-input step, \
         or windows that are not whole milliseconds",
    )
}
