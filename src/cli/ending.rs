//! The exit statuses.

use std::process::ExitCode;

use crate::engine::Outcome;
use crate::error::{Error, ErrorKind};

const FAILURE_STATUS: u8 = 1;
const USAGE_STATUS: u8 = 2;
const DAMAGED_STATUS: u8 = 3;

/// How a command ended, when it has no error left to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// An input was cut short or damaged. The results of the readable part were written.
    Damaged,
    /// Part of the work failed, and the error was printed when it happened.
    Failed,
}

impl Ending {
    /// How a run that did not fail as a whole has ended. A failed query counts for more than a damaged input.
    pub fn of(outcome: &Outcome) -> Self {
        if outcome.first_error().is_some() {
            Self::Failed
        } else if outcome.counts.damaged && !outcome.is_pipe_closed {
            Self::Damaged
        } else {
            Self::Done
        }
    }
}

/// The exit status of a command that gave this result.
pub fn exit_code(result: &Result<Ending, Error>) -> ExitCode {
    match result {
        Ok(Ending::Done) => ExitCode::SUCCESS,
        Ok(Ending::Damaged) => DAMAGED_STATUS.into(),
        Ok(Ending::Failed) => FAILURE_STATUS.into(),
        Err(error) if error.kind() == ErrorKind::Usage => USAGE_STATUS.into(),
        Err(_) => FAILURE_STATUS.into(),
    }
}

/// Ends the process as a failure at once, without finishing any output.
pub fn exit_now() -> ! {
    std::process::exit(FAILURE_STATUS.into())
}

/// Runs `work` on the main thread, and turns a panic in it into a failure.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(panic) => Err(Error::from_panic("main", &*panic)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_exits_as_a_failure() {
        let result = catch_panic(|| panic!("a broken invariant"));
        assert_eq!(exit_code(&result), ExitCode::from(1));
        assert_eq!(
            result.unwrap_err().to_string(),
            "the main thread panicked: a broken invariant"
        );
    }
}
