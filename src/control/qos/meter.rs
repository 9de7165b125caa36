//! The counters of a run: those of the present period, and each query's totals.

use super::arrival::Arrival;
use super::loss::{LossCause, LostBy};
use super::observation::{Observation, QueryStats};
use super::settings::Settings;
use crate::column::Selection;

/// Arrivals are counted in buckets of the target over this, so that a tuner sees the bursts that could break the target.
const BUCKETS_IN_TARGET: u64 = 25;

/// A bucket is no shorter than the time between two paced batches.
const MIN_BUCKET_NS: u64 = 1_000_000;

/// A bucket is short enough that the shortest period has two, however long the target.
const MAX_BUCKET_NS: u64 = 20_000_000;

/// The most buckets that a period keeps. Later arrivals are counted in the last.
const MAX_BUCKETS: usize = 2_000;

/// A response time is slow from this many tenths of the target, so that a tuner can act before the target is missed.
const SLOW_TENTHS: u64 = 9;

pub struct Meter {
    /// The p99 response time to stay under. The user may change it at any time.
    pub target_ns: u64,
    period: PeriodCounts,
    /// Each query's counts in all earlier periods.
    earlier: Vec<QueryCounts>,
}

/// The counts since the period began. [`Observation`] describes each.
struct PeriodCounts {
    start_ns: u64,
    queries: Vec<QueryCounts>,
    arrivals: Vec<u64>,
    bucket_ns: u64,
    turns: u64,
    switch_ns: u64,
}

/// One query's counts. [`QueryStats`] describes each.
#[derive(Clone, Copy, Default)]
struct QueryCounts {
    offered: u64,
    processed: u64,
    lost_by: LostBy,
    busy_ns: u64,
    latency_sum_ns: f64,
    slow: u64,
}

impl PeriodCounts {
    fn new(start_ns: u64, target_ns: u64, queries: usize) -> Self {
        Self {
            start_ns,
            queries: vec![QueryCounts::default(); queries],
            arrivals: Vec::new(),
            bucket_ns: (target_ns / BUCKETS_IN_TARGET).clamp(MIN_BUCKET_NS, MAX_BUCKET_NS),
            turns: 0,
            switch_ns: 0,
        }
    }
}

impl QueryCounts {
    fn add(&mut self, more: &Self) {
        self.offered += more.offered;
        self.processed += more.processed;
        self.lost_by.add(more.lost_by);
        self.busy_ns += more.busy_ns;
        self.latency_sum_ns += more.latency_sum_ns;
        self.slow += more.slow;
    }

    fn copy_to(&self, stats: &mut QueryStats) {
        stats.offered = self.offered;
        stats.processed = self.processed;
        stats.lost_by = self.lost_by;
        stats.busy_ns = self.busy_ns;
        stats.latency_sum_ns = self.latency_sum_ns;
        stats.slow = self.slow;
    }
}

impl Meter {
    /// A meter whose first period starts at time 0.
    pub fn new(target_ns: u64) -> Self {
        Self {
            target_ns,
            period: PeriodCounts::new(0, target_ns, 0),
            earlier: Vec::new(),
        }
    }

    /// Adds counters for the query with the next number.
    pub fn add_query(&mut self) {
        self.period.queries.push(QueryCounts::default());
        self.earlier.push(QueryCounts::default());
    }

    /// Counts a batch's packets by when they were due.
    pub fn count_arrival(&mut self, packets: usize, arrival: Arrival) {
        let period = &mut self.period;
        for due in arrival.parts(&Selection::from(0..packets)) {
            let bucket = due.due_ns.saturating_sub(period.start_ns) / period.bucket_ns;
            let bucket = (bucket as usize).min(MAX_BUCKETS - 1);
            if bucket >= period.arrivals.len() {
                period.arrivals.resize(bucket + 1, 0);
            }
            period.arrivals[bucket] += due.packets;
        }
    }

    pub fn count_offered(&mut self, query: usize, packets: usize) {
        self.period.queries[query].offered += packets as u64;
    }

    pub fn count_lost(&mut self, query: usize, cause: LossCause, packets: usize) {
        self.period.queries[query]
            .lost_by
            .count(cause, packets as u64);
    }

    /// Counts the selected packets of a batch, which were through the query's operators at `done_ns`.
    pub fn count_processed(
        &mut self,
        query: usize,
        selection: &Selection,
        arrival: Arrival,
        done_ns: u64,
    ) {
        let slow_ns = self.target_ns / 10 * SLOW_TENTHS;
        let counts = &mut self.period.queries[query];
        counts.processed += selection.len() as u64;
        for due in arrival.parts(selection) {
            let latency_ns = done_ns.saturating_sub(due.due_ns);
            counts.latency_sum_ns += latency_ns as f64 * due.packets as f64;
            if latency_ns > slow_ns {
                counts.slow += due.packets;
            }
        }
    }

    pub fn count_busy(&mut self, query: usize, busy_ns: u64) {
        self.period.queries[query].busy_ns += busy_ns;
    }

    /// Counts the time that a worker took to get from one job to the next.
    pub fn count_switch(&mut self, switch_ns: u64, starts_turn: bool) {
        self.period.switch_ns += switch_ns;
        self.period.turns += u64::from(starts_turn);
    }

    /// After a run has ended early, counts every packet that was neither processed nor lost.
    pub fn count_unfinished(&mut self, query: usize, cause: LossCause) {
        let total = self.total(query);
        let unfinished = total.offered - total.processed - total.lost_by.total();
        self.count_lost(query, cause, unfinished as usize);
    }

    fn total(&self, query: usize) -> QueryCounts {
        let mut total = self.earlier[query];
        total.add(&self.period.queries[query]);
        total
    }

    /// Fills `loads` in with each query's counts since the run began.
    pub fn totals(&self, mut query_stats: Vec<QueryStats>) -> Vec<QueryStats> {
        for (query, stats) in query_stats.iter_mut().enumerate() {
            self.total(query).copy_to(stats);
        }
        query_stats
    }

    /// The period up to `now_ns`. `loads` has the queries' limits and queues, to which the counts are added.
    pub fn observe(
        &self,
        now_ns: u64,
        settings: Settings,
        mut query_stats: Vec<QueryStats>,
    ) -> Observation {
        let period = &self.period;
        for (stats, counts) in query_stats.iter_mut().zip(&period.queries) {
            counts.copy_to(stats);
        }
        Observation {
            start_ns: period.start_ns,
            end_ns: now_ns,
            target_ns: self.target_ns,
            settings,
            queries: query_stats,
            arrivals: period.arrivals.clone(),
            bucket_ns: period.bucket_ns,
            worker_cpu_ns: 0,
            reader_cpu_ns: 0,
            turns: period.turns,
            switch_ns: period.switch_ns,
        }
    }

    /// Ends the period, and starts the next.
    pub fn start_period(&mut self, now_ns: u64) {
        for (earlier, counts) in self.earlier.iter_mut().zip(&self.period.queries) {
            earlier.add(counts);
        }
        self.period = PeriodCounts::new(now_ns, self.target_ns, self.earlier.len());
    }
}
