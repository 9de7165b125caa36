//! The handle by which a run is watched and steered, whether its packets are read here or at taps.

use std::time::Duration;

use crate::control::qos::{Packets, Report};
use crate::error::{Error, Result};
use crate::input::source::Counts;
use crate::query::plan::Query;

pub struct Outcome {
    pub report: Report,
    pub counts: Counts,
    /// What ended the whole run or its input early. It has not been logged. A query that failed alone is not here: it
    /// was logged when it failed, and its error is in the report.
    pub failure: Option<Error>,
    pub is_pipe_closed: bool,
}

impl Outcome {
    /// What ended the run, or else the first query that failed.
    pub fn first_error(&self) -> Option<Error> {
        if self.failure.is_some() {
            return self.failure.clone();
        }
        self.report.queries.iter().find_map(|query| {
            let error = Error::failure(query.error.as_ref()?);
            Some(error.within(format_args!("query {}", query.name)))
        })
    }
}

impl From<Counts> for Packets {
    fn from(
        Counts {
            read,
            malformed,
            late,
            untimed,
            kernel_dropped,
            ..
        }: Counts,
    ) -> Self {
        Self {
            read,
            malformed,
            late,
            untimed,
            kernel_dropped,
        }
    }
}

pub trait RunHandle: Send + Sync {
    /// Ends the input. Open windows are flushed, as at the end of a file.
    fn stop(&self);

    fn set_target(&self, target: Duration);

    /// Changes the queries. Unchanged ones keep their state, removed ones are flushed, and new ones start with their
    /// first whole window. Returns how many were started and how many removed.
    fn reload(&self, queries: Vec<Query>) -> Result<(usize, usize)>;

    fn packets_read(&self) -> u64;

    /// How far the run is through its files, count or duration, if that can be told.
    fn progress(&self) -> Option<f64>;

    /// The report so far, with only the last `periods` periods.
    fn snapshot(&self, periods: usize) -> Report;

    /// Waits up to `patience` for the run to be over, and says whether it is.
    fn wait(&self, patience: Duration) -> bool;

    /// Waits for the run to be over.
    fn finish(&self) -> Outcome;
}
