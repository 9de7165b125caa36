//! The counters of a run: those of the present period, and each query's totals.

use super::arrival::{Arrival, DuePart};
use super::loss::{LossCause, LostBy};
use super::observation::{Observation, QueryStats};
use super::settings::Settings;
use super::work::Work;
use crate::column::Selection;

/// Arrivals are counted in buckets of the target over this, so that a tuner sees the bursts that could break the target.
const BUCKETS_IN_TARGET: u64 = 25;

/// A bucket is no shorter than the time between two paced batches.
const MIN_BUCKET_NS: u64 = 1_000_000;

/// A bucket is short enough that the shortest period has two, however long the target.
const MAX_BUCKET_NS: u64 = 20_000_000;

/// The most buckets that a period keeps. Later arrivals are counted in the last.
const MAX_BUCKETS: usize = 2_000;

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
}

/// One query's counts. [`QueryStats`] describes each.
#[derive(Clone, Copy, Default)]
struct QueryCounts {
    offered: u64,
    processed: u64,
    lost_by: LostBy,
    work: Work,
    /// The most that the share has been below 1.
    max_cut: f64,
    latency_sum_ns: f64,
    over_target: u64,
}

impl PeriodCounts {
    fn new(start_ns: u64, target_ns: u64, queries: usize) -> Self {
        Self {
            start_ns,
            queries: vec![QueryCounts::default(); queries],
            arrivals: Vec::new(),
            bucket_ns: (target_ns / BUCKETS_IN_TARGET).clamp(MIN_BUCKET_NS, MAX_BUCKET_NS),
        }
    }
}

impl QueryCounts {
    fn add(&mut self, more: &Self) {
        self.offered += more.offered;
        self.processed += more.processed;
        self.lost_by.add(more.lost_by);
        self.work.add(more.work);
        self.max_cut = self.max_cut.max(more.max_cut);
        self.latency_sum_ns += more.latency_sum_ns;
        self.over_target += more.over_target;
    }

    fn copy_to(&self, stats: &mut QueryStats) {
        stats.offered = self.offered;
        stats.processed = self.processed;
        stats.lost_by = self.lost_by;
        stats.work = self.work;
        stats.lowest_share = 1.0 - self.max_cut;
        stats.latency_sum_ns = self.latency_sum_ns;
        stats.over_target = self.over_target;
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

    /// Counts packets of a batch that were through the query's operators at `done_ns`.
    pub fn count_processed(&mut self, query: usize, parts: &[DuePart], done_ns: u64) {
        let counts = &mut self.period.queries[query];
        for part in parts {
            let latency_ns = done_ns.saturating_sub(part.due_ns);
            counts.processed += part.packets;
            counts.latency_sum_ns += latency_ns as f64 * part.packets as f64;
            if latency_ns > self.target_ns {
                counts.over_target += part.packets;
            }
        }
    }

    /// Counts the work of one job, or of one slice of an ordered stage.
    pub fn count_work(&mut self, query: usize, work: Work) {
        let counts = &mut self.period.queries[query];
        counts.work.add(work);
        counts.max_cut = counts.max_cut.max(1.0 - work.mean_share());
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

    /// Fills `query_stats` in with each query's counts since the run began.
    pub fn totals(&self, mut query_stats: Vec<QueryStats>) -> Vec<QueryStats> {
        for (query, stats) in query_stats.iter_mut().enumerate() {
            self.total(query).copy_to(stats);
        }
        query_stats
    }

    /// The period up to `now_ns`. `query_stats` has the queries' limits and queues, to which the counts are added.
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
