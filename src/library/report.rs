//! A run's totals and response times, as a program reads them.

use std::time::Duration;

use crate::control::qos;
use crate::input::source::Counts;
use crate::output::view::summary;

/// What was read and lost, and how fast it was served, from the start of a run.
#[derive(Clone, Debug)]
pub struct Report {
    /// The queries' totals and the tuning periods.
    run: qos::Report,
    /// What the inputs counted.
    counts: Counts,
    /// The inputs' warnings, such as where a file is damaged.
    notices: Vec<String>,
}

impl Report {
    pub(super) fn new(run: qos::Report, counts: Counts, notices: Vec<String>) -> Self {
        Self {
            run,
            counts,
            notices,
        }
    }

    /// The packets read so far. Each of them was offered to every query.
    pub fn packets_read(&self) -> u64 {
        self.run.packets.read
    }

    /// The packets that a query has lost, or `None` if no query has this name. For a query that has failed, they
    /// include all that it has missed since.
    pub fn packets_lost(&self, query: &str) -> Option<u64> {
        self.run
            .queries
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(query))
            .map(|query| query.lost)
    }

    /// A quantile, such as 0.99, of the time from a packet's arrival until a query has dealt with it, over all queries.
    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.run.latencies.at(quantile))
    }

    /// Whether a file was cut short or damaged, or had a bad line. The rows cover the readable part.
    pub fn is_damaged(&self) -> bool {
        self.counts.damaged
    }

    /// Each query that has failed, with its error, and what was damaged, lost, late or malformed, in words for people.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = summary::failures(&self.run);
        warnings.extend_from_slice(&self.notices);
        warnings.extend(summary::losses(&self.run, &self.counts));
        warnings
    }

    /// The whole report, as `--report FILE.json` writes it: each query's latencies, and each tuning period.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.run).expect("a report has only names and numbers")
    }
}
