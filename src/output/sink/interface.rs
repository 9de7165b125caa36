//! The trait through which a query's rows leave the engine.

use std::io;

use crate::column::Table;
use crate::column::time::END;
use crate::error::{Error, Result};
use crate::memory::Account;
use crate::query::plan::Query;

/// Takes one query's rows, in order.
pub trait Sink: Send {
    /// Gives a sink that holds rows back the account to charge them to. It is called before the first write.
    fn charge_to(&mut self, _memory: &Account) {}

    /// Lets it prepare the rows of one write on so many threads.
    fn allow_threads(&mut self, _threads: usize) {}

    /// Takes the next rows. If the memory pool refuses a charge, or the format can't hold a row, the error wraps an
    /// [`Error`]. The rows of a view with metrics have one more column than its outputs, which only the metrics read.
    fn write(&mut self, rows: &Table) -> io::Result<()>;

    /// Makes the rows so far visible to a reader, if the format allows it, and frees the buffer that they were in. It
    /// is called after each run of writes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Hears that the rows that this watermark releases have all been written and flushed. Returns the watermark above
    /// which it wants to hear again, even if there are no rows.
    fn advance(&mut self, _watermark: i64) -> i64 {
        END
    }

    /// Completes the output. It is also called for a query that was refused memory, so it never asks the pool for more.
    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }

    /// Where the rows go, for an error message.
    fn place(&self) -> &str {
        "the output"
    }

    /// The flag that sends the rows elsewhere, for an error message.
    fn flag(&self) -> &'static str {
        "-o"
    }

    /// What a failed write means to the user. `None` if the reader has only closed the pipe.
    fn fault(&self, error: &io::Error) -> Option<Error> {
        let remedy = match error.kind() {
            io::ErrorKind::BrokenPipe => return None,
            io::ErrorKind::TimedOut => "the last rows are lost, so keep reading it",
            _ => "free some space",
        };
        Some(Error::failure(format!(
            "can't write to {}: {error}; {remedy}, or write elsewhere with {}",
            self.place(),
            self.flag()
        )))
    }
}

impl<F: FnMut(&Table) + Send> Sink for F {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self(rows);
        Ok(())
    }
}

/// Opens the sink for a query: at the start of a run, and for each query that a reload adds or changes.
pub type Sinks = Box<dyn FnMut(&Query) -> Result<Box<dyn Sink>> + Send>;

/// Sinks that drop every row.
pub fn discard() -> Sinks {
    Box::new(|_| Ok(null_sink()))
}

pub(super) fn null_sink() -> Box<dyn Sink> {
    Box::new(|_: &Table| {})
}
