//! The handle by which a run is watched and steered, whether its packets are read here or at taps.

use std::time::Duration;

use crate::control::qos::{Packets, Report};
use crate::error::{Error, Result};
use crate::input::source::Counts;
use crate::query::plan::Query;

/// How a run ended.
pub struct Outcome {
    pub report: Report,
    /// What the input gave, in more detail than the report has.
    pub counts: Counts,
    /// What ended the whole run or its input early. It has not been logged. A query that failed alone is not here: it
    /// was logged when it failed, and its error is in the report.
    pub failure: Option<Error>,
    /// Whether it ended because the reader of its output went away.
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
    fn from(counts: Counts) -> Self {
        Self {
            read: counts.read,
            malformed: counts.malformed,
            late: counts.late,
            untimed: counts.untimed,
            kernel_dropped: counts.kernel_dropped,
            interface_dropped: counts.interface_dropped,
            recorded_dropped: counts.recorded_dropped,
            duplicates: counts.duplicates,
            unassembled: counts.unassembled,
            over_limit: counts.over_limit,
        }
    }
}

/// A run that is under way. Any thread may call these.
pub trait RunHandle: Send + Sync {
    /// Ends the input. Open windows are flushed, as at the end of a file.
    fn stop(&self);

    /// Changes the p99 response time that the tuner keeps under.
    fn set_target(&self, target: Duration);

    /// Changes the queries. Unchanged ones keep their state, removed ones are flushed, and new ones start with their
    /// first whole window. Returns how many were started and how many removed.
    fn reload(&self, queries: Vec<Query>) -> Result<(usize, usize)>;

    fn packets_read(&self) -> u64;

    /// How far the run is through its files, count or duration, if that can be told.
    fn progress(&self) -> Option<f64>;

    /// The report so far, with only the last `periods` periods. It is a copy, from which views are drawn.
    fn snapshot(&self, periods: usize) -> Report;

    /// Waits up to `timeout` for the run to be over, and says whether it is.
    fn wait(&self, timeout: Duration) -> bool;

    /// Waits for the run to be over.
    fn finish(&self) -> Outcome;
}
