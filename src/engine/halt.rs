//! Why a whole run ends before its input does.

use std::io;

use crate::error::Error;
use crate::output::sink::Sink;

/// Why a run can't go on. An error in one query is not such a reason.
#[derive(Clone)]
pub enum Halt {
    /// Whoever read the output has gone. That is no error, and the run ends quietly.
    ClosedPipe,
    Failure(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

/// What a failed write to `sink` means for the run.
pub fn write_fault(error: &io::Error, sink: &dyn Sink) -> Halt {
    sink.fault(error).map_or(Halt::ClosedPipe, Halt::Failure)
}
