//! A run's books, as a program reads them.

use std::time::Duration;

use crate::control::qos;
use crate::input::source::Counts;
use crate::output::view::summary;

/// What was read and lost, and how fast it was served, from the start of a run.
#[derive(Clone, Debug)]
pub struct Report {
    whole: qos::Report,
    counts: Counts,
    notices: Vec<String>,
}

impl Report {
    pub(super) fn new(whole: qos::Report, counts: Counts, notices: Vec<String>) -> Self {
        Self {
            whole,
            counts,
            notices,
        }
    }

    /// Each of these was offered to every query.
    pub fn packets_read(&self) -> u64 {
        self.whole.packets.read
    }

    /// The packets that a query has lost, or `None` if no query has this name.
    pub fn packets_lost(&self, query: &str) -> Option<u64> {
        self.whole
            .queries
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(query))
            .map(|query| query.lost)
    }

    /// A quantile, such as 0.99, of the time from a packet's arrival until a query has dealt with it, over all queries.
    pub fn latency(&self, quantile: f64) -> Duration {
        Duration::from_nanos(self.whole.latencies.at(quantile))
    }

    /// Whether a file was cut short or damaged, or had a bad line. The rows cover the readable part.
    pub fn is_damaged(&self) -> bool {
        self.counts.damaged
    }

    /// What was damaged, lost, late or malformed, by cause, in words for people.
    pub fn warnings(&self) -> Vec<String> {
        [
            self.notices.clone(),
            summary::losses(&self.whole, &self.counts),
        ]
        .concat()
    }

    /// The whole report, as `--report FILE.json` writes it: each query's latencies, and each tuning period.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.whole).expect("a report has only names and numbers")
    }
}
