//! Adds up what the members of a run report into the report that one process would give.

use std::collections::BTreeMap;

use super::directory::Node;
use super::message::{Status, TapStatus};
use crate::column::text::printable;
use crate::control::qos::{Latencies, Period, Periods, QueryReport, Report};
use crate::input::source::Counts;

#[derive(Default)]
pub struct Totals {
    /// The latest of each member.
    pub statuses: BTreeMap<Node, Status>,
    /// The name, priority, rows and missed windows of each query, and the lead's own bytes.
    pub queries: Vec<QueryReport>,
    pub network_bytes: u64,
    pub is_a_tap_lost: bool,
    periods: Periods,
    latencies: Latencies,
    /// What the taps have reported since the last period ended.
    period: Option<Period>,
    period_latencies: Latencies,
}

impl Totals {
    /// Enters a member's status, and returns the one that it replaces.
    pub fn enter(&mut self, node: Node, mut status: Status) -> Status {
        if let Some(tap) = &mut status.tap {
            tap.latencies
                .drain(..)
                .for_each(|(ns, packets)| self.period_latencies.record(ns, packets));
            for mut period in tap.periods.drain(..) {
                period.reason = printable(&period.reason).into_owned();
                self.period
                    .take()
                    .into_iter()
                    .for_each(|earlier| period.absorb(earlier));
                self.period = Some(period);
            }
        }
        self.statuses.insert(node, status).unwrap_or_default()
    }

    /// A period of the run holds the taps' periods that were reported during it, under the settings of the last.
    pub fn end_period(&mut self, end_s: f64) -> (Period, Latencies) {
        let (last, latencies) = (
            self.periods.0.last().cloned().unwrap_or_default(),
            std::mem::take(&mut self.period_latencies),
        );
        let Period {
            quantum_ns,
            buffer,
            workers,
            active_queries,
            ..
        } = last;
        let quiet = || Period {
            quantum_ns,
            buffer,
            workers,
            active_queries,
            ..Period::default()
        };
        let period = Period {
            start_s: last.end_s,
            end_s,
            latency_p99_ns: latencies.at(0.99),
            ..self.period.take().unwrap_or_else(quiet)
        };
        self.periods.push(period.clone());
        self.latencies.add(&latencies);
        (period, latencies)
    }

    pub fn taps(&self) -> impl Iterator<Item = &TapStatus> {
        self.statuses
            .values()
            .filter_map(|status| status.tap.as_ref())
    }

    pub fn counts(&self) -> Counts {
        let none = Counts {
            damaged: self.is_a_tap_lost,
            ..Counts::default()
        };
        self.taps().fold(none, |sum, tap| sum.plus(&tap.counts))
    }

    /// With the last `periods` periods. A percentile is the greatest of any tap, which never understates.
    pub fn report(&self, periods: usize) -> Report {
        let mut queries = self.queries.clone();
        for (sum, query) in self
            .taps()
            .flat_map(|tap| tap.queries.iter().enumerate())
            .filter(|(at, _)| *at < self.queries.len())
        {
            let sum = &mut queries[sum];
            let share = query.processed as f64 / (sum.processed + query.processed).max(1) as f64;
            sum.latency_ns.merge(&query.latency_ns, share);
            sum.result_delay_ns.merge(&query.result_delay_ns, share);
            sum.lost_by.add(query.lost_by);
            (sum.processed, sum.lost) = (sum.processed + query.processed, sum.lost_by.total());
            // What a tap had in its buffers when it died was never offered, as far as the run can know.
            sum.offered = sum.processed + sum.lost;
        }
        let bytes = self.network_bytes
            + self
                .statuses
                .values()
                .map(|status| status.network_bytes)
                .sum::<u64>();
        Report {
            packets: self.counts().into(),
            queries,
            network: Some(crate::control::qos::Network { bytes }),
            latencies: self.latencies.clone(),
            periods: self.periods.last(periods),
            ..Report::default()
        }
    }
}
