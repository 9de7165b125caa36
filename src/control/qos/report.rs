//! The report of a run. Its serialised form is the JSON report, version 1, so fields may be added but never changed.

use serde::{Deserialize, Serialize};

use super::histogram::{Latencies, Percentiles};
use super::loss::LostBy;
use super::observation::QueryStats;
use super::period::Period;

/// A run from its start until one moment. It is a copy, so reading it holds nothing up.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Of the JSON format.
    pub version: u32,
    pub duration_s: f64,
    pub tuner: &'static str,
    pub packets: Packets,
    /// Only a run over taps has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// One for each name that a query has had.
    pub queries: Vec<QueryReport>,
    pub periods: Vec<Period>,
    /// `None` at top speed, where there is no target.
    #[serde(skip)]
    pub target_ns: Option<u64>,
    /// The response times of all queries together.
    #[serde(skip)]
    pub latencies: Latencies,
}

/// What the machines of a run sent each other.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Network {
    pub bytes: u64,
}

/// What the input gave.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Packets {
    pub read: u64,
    /// Frames whose headers make no sense, and bad lines of text.
    pub malformed: u64,
    /// More than `--lateness` behind their position, and so in no window.
    pub late: u64,
    /// Read with no usable time.
    pub untimed: u64,
    /// Dropped by the kernel, and so never read.
    pub kernel_dropped: u64,
    /// Dropped by the interface, before the kernel saw them.
    pub interface_dropped: u64,
    /// Dropped when a capture file was made, as it records.
    pub recorded_dropped: u64,
    /// Read, and dropped by `--dedup`.
    pub duplicates: u64,
    /// IP fragments that the table of connections could not put together.
    pub unassembled: u64,
    /// Messages, fields and connections' data that it gave up or shortened at a limit.
    pub over_limit: u64,
}

/// One query's totals. Once the run is over, `offered` is `processed` plus `lost`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueryReport {
    pub name: String,
    pub priority: i64,
    pub offered: u64,
    pub processed: u64,
    pub lost: u64,
    /// The rows that it has written.
    pub rows: u64,
    pub lost_by: LostBy,
    pub share: ShareReport,
    /// From when a packet was due until it was through the query's operators.
    pub latency_ns: Percentiles,
    /// From when a batch was due until the rows that it released were written.
    pub result_delay_ns: Percentiles,
    /// Why the query failed; `None` if it has not.
    pub error: Option<String>,
    /// Whether a reload has started it again or removed it since it last failed.
    #[serde(skip)]
    pub has_recovered: bool,
    /// The windows that have no row because all of their packets were lost.
    #[serde(skip)]
    pub missed_windows: u64,
    /// Its buffer and its queue, with the same totals.
    #[serde(skip)]
    pub stats: QueryStats,
}

/// The share at which a query's packets were sampled, after its filters. Both are 1 if it never was.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ShareReport {
    pub mean: f64,
    pub lowest: f64,
}

impl Default for ShareReport {
    fn default() -> Self {
        Self {
            mean: 1.0,
            lowest: 1.0,
        }
    }
}

impl Report {
    /// The share of time, among periods with packets, in which p99 met the target.
    pub fn on_target(periods: &[Period], target_ns: u64) -> f64 {
        let mut busy_s = 0.0;
        let mut missed_s = 0.0;
        for period in periods.iter().filter(|period| period.offered > 0) {
            busy_s += period.seconds();
            if period.latency_p99_ns > target_ns {
                missed_s += period.seconds();
            }
        }
        if busy_s == 0.0 {
            1.0
        } else {
            1.0 - missed_s / busy_s
        }
    }
}
