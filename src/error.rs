//! The one error type: a message for people, and a kind that decides the exit status.

use std::any::Any;
use std::fmt;

/// What went wrong, in the terms of the exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Wrong settings or SQL. Nothing was read or written.
    Usage,
    /// Input that can't be read, a limit reached, or a write that failed.
    Failure,
}

/// An error that says what failed, where, and what to try.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Usage,
            message: message.into(),
        }
    }

    pub(crate) fn failure(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Failure,
            message: message.into(),
        }
    }

    /// The failure for a thread that the system would not start.
    pub(crate) fn from_spawn(error: impl std::fmt::Display) -> Self {
        Self::failure(format!("can't start a thread: {error}"))
    }

    /// The failure of a run in which a thread panicked. `panic` is what `catch_unwind` or `join` returned.
    pub(crate) fn from_panic(thread: &str, panic: &(dyn Any + Send)) -> Self {
        let message = match (panic.downcast_ref::<&str>(), panic.downcast_ref::<String>()) {
            (Some(message), _) => message,
            (_, Some(message)) => message.as_str(),
            (None, None) => "no message",
        };
        Self::failure(format!("the {thread} thread panicked: {message}"))
    }

    /// Puts the name of what was being worked on before the message.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self {
            message: format!("{place}: {}", self.message),
            ..self
        }
    }

    /// Whether the caller or the run was at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
