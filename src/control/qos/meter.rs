//! The counters of a run: those of the present period, and each query's totals.

use super::arrival::Arrival;
use super::loss::{LossCause, LostBy};
use super::observation::{Load, Observation};
use super::settings::Settings;
use crate::column::Selection;

/// Arrivals are counted in slices of the target over this, so that a tuner sees the bursts that could break the target.
const SLICES_IN_TARGET: u64 = 25;

/// A slice is no shorter than the time between two paced batches.
const MIN_SLICE_NS: u64 = 1_000_000;

/// A slice is short enough that the shortest period has two, however long the target.
const MAX_SLICE_NS: u64 = 20_000_000;

/// The most slices that a period keeps. Later arrivals are counted in the last.
const MAX_SLICES: usize = 2_000;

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
    slice_ns: u64,
    turns: u64,
    switch_ns: u64,
}

/// One query's counts. [`Load`] describes each.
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
            slice_ns: (target_ns / SLICES_IN_TARGET).clamp(MIN_SLICE_NS, MAX_SLICE_NS),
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

    fn copy_to(&self, load: &mut Load) {
        load.offered = self.offered;
        load.processed = self.processed;
        load.lost_by = self.lost_by;
        load.busy_ns = self.busy_ns;
        load.latency_sum_ns = self.latency_sum_ns;
        load.slow = self.slow;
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
        for due in arrival.slices(&Selection::from(0..packets)) {
            let slice = due.due_ns.saturating_sub(period.start_ns) / period.slice_ns;
            let slice = (slice as usize).min(MAX_SLICES - 1);
            if slice >= period.arrivals.len() {
                period.arrivals.resize(slice + 1, 0);
            }
            period.arrivals[slice] += due.packets;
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
        for due in arrival.slices(selection) {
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
    pub fn totals(&self, mut loads: Vec<Load>) -> Vec<Load> {
        for (query, load) in loads.iter_mut().enumerate() {
            self.total(query).copy_to(load);
        }
        loads
    }

    /// The period up to `now_ns`. `loads` has the queries' limits and queues, to which the counts are added.
    pub fn observe(&self, now_ns: u64, settings: Settings, mut loads: Vec<Load>) -> Observation {
        let period = &self.period;
        for (load, counts) in loads.iter_mut().zip(&period.queries) {
            counts.copy_to(load);
        }
        Observation {
            start_ns: period.start_ns,
            end_ns: now_ns,
            target_ns: self.target_ns,
            settings,
            queries: loads,
            arrivals: period.arrivals.clone(),
            slice_ns: period.slice_ns,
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
