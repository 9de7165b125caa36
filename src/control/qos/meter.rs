//! What happened in a period, as a tuner sees it.

use serde::{Deserialize, Serialize};

use super::{Arrival, Settings};

/// The most slices of arrivals that a period keeps.
const MAX_SLICES: usize = 2_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LostBy {
    pub buffer: u64,
    pub suspended: u64,
    pub reader: u64,
    /// Waiting when the query failed, or read after that.
    pub failed: u64,
}

impl LostBy {
    pub fn add(&mut self, more: Self) {
        self.buffer += more.buffer;
        self.suspended += more.suspended;
        self.reader += more.reader;
        self.failed += more.failed;
    }

    pub fn total(self) -> u64 {
        self.buffer + self.suspended + self.reader + self.failed
    }
}

/// One query's counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub priority: i64,
    /// False once a reload has removed the query.
    pub is_present: bool,
    pub is_suspended: bool,
    pub buffer: u64,
    pub waiting: u64,
    pub offered: u64,
    pub processed: u64,
    pub lost_by: LostBy,
    /// Clock time that workers spent on it.
    pub busy_ns: u64,
    pub latency_sum_ns: f64,
    /// Processed packets whose response time came near the target, or passed it.
    pub slow: u64,
}

impl Load {
    /// How much its loss counts. Priorities below 1 count as 1.
    pub fn weight(&self) -> f64 {
        self.priority.max(1) as f64
    }

    pub fn add(&mut self, later: &Self) {
        self.lost_by.add(later.lost_by);
        *self = Self {
            offered: self.offered + later.offered,
            processed: self.processed + later.processed,
            lost_by: self.lost_by,
            busy_ns: self.busy_ns + later.busy_ns,
            latency_sum_ns: self.latency_sum_ns + later.latency_sum_ns,
            slow: self.slow + later.slow,
            ..*later
        };
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub start_ns: u64,
    pub end_ns: u64,
    pub target_ns: u64,
    pub settings: Settings,
    pub queries: Vec<Load>,
    /// Packets by when they were due, in slices of `slice_ns` from the start.
    pub arrivals: Vec<u64>,
    pub slice_ns: u64,
    /// The processor time of the workers and of the reader. The host fills these in.
    pub worker_cpu_ns: u64,
    pub reader_cpu_ns: u64,
    pub turns: u64,
    /// Time spent between turns, on choosing and changing queries.
    pub switch_ns: u64,
}

impl Observation {
    pub fn span_ns(&self) -> f64 {
        (self.end_ns - self.start_ns).max(1) as f64
    }

    pub fn sum(&self, count: impl Fn(&Load) -> u64) -> u64 {
        self.queries.iter().map(count).sum()
    }

    /// Packets a nanosecond.
    pub fn rate(&self) -> f64 {
        self.arrivals.iter().sum::<u64>() as f64 / self.span_ns()
    }

    pub fn mean_latency_ns(&self) -> f64 {
        self.queries
            .iter()
            .map(|query| query.latency_sum_ns)
            .sum::<f64>()
            / self.sum(|query| query.processed).max(1) as f64
    }

    pub fn loss(&self) -> f64 {
        self.sum(|query| query.lost_by.total()) as f64
            / self.sum(|query| query.offered).max(1) as f64
    }
}

/// The period so far, and each query's totals before it.
pub struct Meter {
    pub period: Observation,
    before: Vec<Load>,
}

impl Meter {
    pub fn new(target_ns: u64) -> Self {
        let mut meter = Self {
            period: Observation {
                target_ns,
                ..Observation::default()
            },
            before: Vec::new(),
        };
        meter.take(0);
        meter
    }

    pub fn arrive(&mut self, packets: usize, arrival: Arrival) {
        let period = &mut self.period;
        for (due_ns, packets) in arrival.slices(packets) {
            let slice = ((due_ns.saturating_sub(period.start_ns) / period.slice_ns) as usize)
                .min(MAX_SLICES - 1);
            period
                .arrivals
                .resize(period.arrivals.len().max(slice + 1), 0);
            period.arrivals[slice] += packets;
        }
    }

    pub fn complete(&mut self, query: usize, packets: usize, arrival: Arrival, now_ns: u64) {
        let (near_ns, load) = (
            self.period.target_ns / 10 * 9,
            &mut self.period.queries[query],
        );
        load.processed += packets as u64;
        for (due_ns, packets) in arrival.slices(packets) {
            let latency_ns = now_ns.saturating_sub(due_ns);
            load.latency_sum_ns += latency_ns as f64 * packets as f64;
            load.slow += if latency_ns > near_ns { packets } else { 0 };
        }
    }

    pub fn total(&self, query: usize) -> Load {
        let mut total = self.before.get(query).copied().unwrap_or_default();
        total.add(&self.period.queries[query]);
        total
    }

    /// Ends the period, and starts the next.
    pub fn take(&mut self, now_ns: u64) -> Observation {
        self.before = (0..self.period.queries.len())
            .map(|query| self.total(query))
            .collect();
        let Observation {
            target_ns,
            settings,
            ..
        } = self.period;
        let standing = |&Load {
                            priority,
                            is_present,
                            is_suspended,
                            buffer,
                            waiting,
                            ..
                        }: &Load| Load {
            priority,
            is_present,
            is_suspended,
            buffer,
            waiting,
            ..Load::default()
        };
        let (queries, slice_ns) = (
            self.period.queries.iter().map(standing).collect(),
            (target_ns / 25).clamp(1_000_000, 20_000_000),
        );
        let next = Observation {
            start_ns: now_ns,
            end_ns: now_ns,
            target_ns,
            settings,
            queries,
            slice_ns,
            ..Observation::default()
        };
        Observation {
            end_ns: now_ns,
            ..std::mem::replace(&mut self.period, next)
        }
    }
}
