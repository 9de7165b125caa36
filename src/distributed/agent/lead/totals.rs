//! Adds up what the members of a run report, into the report that one process would give.

use std::collections::BTreeMap;

use crate::column::text::printable;
use crate::control::qos::{Latencies, Network, Period, Periods, QueryReport, Report};
use crate::distributed::agent::directory::NodeId;
use crate::distributed::agent::message::{MemberStatus, TapStatus};
use crate::input::source::Counts;

/// The figures of a run so far.
#[derive(Default)]
pub struct Totals {
    /// The latest status of each member, lost ones included, with its periods and response times taken out.
    statuses: BTreeMap<NodeId, MemberStatus>,
    /// What the lead itself knew of each query when the last period ended.
    pub queries: Vec<QueryReport>,
    /// What the lead itself had sent to other processes by then.
    pub lead_network_bytes: u64,
    /// Whether a tap was lost, which counts as damaged input.
    pub has_lost_tap: bool,
    /// The run's periods that have ended.
    periods: Periods,
    /// The response times in those periods.
    latencies: Latencies,
    /// The sum of the periods that taps have reported since the run's last one ended; `None` if there are none.
    open_period: Option<Period>,
    /// The response times in that sum.
    open_latencies: Latencies,
}

impl Totals {
    /// Replaces a member's status, and adds its periods to the open one.
    pub fn record_status(&mut self, node: NodeId, mut status: MemberStatus) {
        if let Some(tap) = &mut status.tap {
            for bucket in tap.latencies.drain(..) {
                self.open_latencies
                    .record(bucket.latency_ns, bucket.packets);
            }
            for mut period in tap.periods.drain(..) {
                period.reason = printable(&period.reason).into_owned();
                if let Some(earlier) = self.open_period.take() {
                    period.absorb(earlier);
                }
                self.open_period = Some(period);
            }
        }
        self.statuses.insert(node, status);
    }

    /// Ends a period of the run, and returns it with its response times. It holds the periods that the taps reported
    /// during it, under the settings of the last of them.
    pub fn end_period(&mut self, end_s: f64) -> (Period, Latencies) {
        let previous = self.periods.0.last().cloned().unwrap_or_default();
        let latencies = std::mem::take(&mut self.open_latencies);
        let mut period = self.open_period.take().unwrap_or_else(|| Period {
            quantum_ns: previous.quantum_ns,
            buffer: previous.buffer,
            workers: previous.workers,
            active_queries: previous.active_queries,
            ..Period::default()
        });
        period.start_s = previous.end_s;
        period.end_s = end_s;
        period.latency_p99_ns = latencies.at(0.99);
        self.periods.push(period.clone());
        self.latencies.add(&latencies);
        (period, latencies)
    }

    /// The latest status of a tap, if it has sent any.
    pub fn tap(&self, node: NodeId) -> Option<&TapStatus> {
        self.statuses.get(&node)?.tap.as_ref()
    }

    fn taps(&self) -> impl Iterator<Item = &TapStatus> {
        self.statuses
            .values()
            .filter_map(|status| status.tap.as_ref())
    }

    /// The share of its input that the slowest tap has read; `None` if any can't tell, or none has reported.
    pub fn progress(&self) -> Option<f64> {
        let shares: Option<Vec<f64>> = self.taps().map(|tap| tap.progress).collect();
        shares?.into_iter().reduce(f64::min)
    }

    /// The counts of all the taps' inputs together.
    pub fn counts(&self) -> Counts {
        let mut sum = Counts {
            damaged: self.has_lost_tap,
            ..Counts::default()
        };
        for tap in self.taps() {
            sum = sum.plus(&tap.counts);
        }
        sum
    }

    /// The report, with only the last `periods` periods.
    pub fn report(&self, periods: usize) -> Report {
        let mut queries = self.queries.clone();
        for tap in self.taps() {
            for (sum, at_tap) in queries.iter_mut().zip(&tap.queries) {
                add_packets(sum, at_tap);
            }
        }
        let statuses = self.statuses.values();
        let member_bytes: u64 = statuses.map(|status| status.network_bytes).sum();
        Report {
            packets: self.counts().into(),
            queries,
            network: Some(Network {
                bytes: self.lead_network_bytes + member_bytes,
            }),
            latencies: self.latencies.clone(),
            periods: self.periods.last(periods),
            ..Report::default()
        }
    }
}

/// Adds one tap's packets to a query's report. A percentile is the greatest of any tap, which never understates.
fn add_packets(sum: &mut QueryReport, at_tap: &QueryReport) {
    sum.processed += at_tap.processed;
    let share = at_tap.processed as f64 / sum.processed.max(1) as f64;
    sum.latency_ns.merge(&at_tap.latency_ns, share);
    sum.result_delay_ns.merge(&at_tap.result_delay_ns, share);
    let part_of_offered = at_tap.offered as f64 / (sum.offered + at_tap.offered).max(1) as f64;
    sum.share.mean += (at_tap.share.mean - sum.share.mean) * part_of_offered;
    sum.share.lowest = sum.share.lowest.min(at_tap.share.lowest);
    sum.lost_by.add(at_tap.lost_by);
    sum.lost = sum.lost_by.total();
    // What a lost tap had in its buffers was never offered, as far as the run can know.
    sum.offered = sum.processed + sum.lost;
}
