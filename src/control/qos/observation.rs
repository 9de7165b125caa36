//! What a tuner is shown of one period: the settings that were in force, the queues at its end, and its counts.

use super::loss::LostBy;
use super::settings::Settings;
use super::work::Work;

/// One query's part of an [`Observation`].
#[derive(Clone, Copy, Debug, Default)]
pub struct QueryStats {
    pub priority: i64,
    /// False once the query has failed, or a reload has removed it.
    pub is_running: bool,
    pub is_suspended: bool,
    pub is_sampled_by_key: bool,
    /// How many packets may wait for it, and how many do.
    pub buffer: u64,
    pub waiting: u64,
    /// The packets that it had not dealt with when the latest batch came. It is 0 under a tuner that doesn't sample.
    pub backlog: u64,
    /// The packets that arrived. Each of them ends as processed or lost, though maybe in a later period.
    pub offered: u64,
    pub processed: u64,
    pub lost_by: LostBy,
    pub work: Work,
    /// The lowest share at which any of its batches was sampled.
    pub lowest_share: f64,
    /// The sum of the processed packets' response times.
    pub latency_sum_ns: f64,
    /// The processed packets whose response time passed the target.
    pub over_target: u64,
}

impl QueryStats {
    /// How much its loss counts. Priorities below 1 count as 1.
    pub fn weight(&self) -> f64 {
        self.priority.max(1) as f64
    }
}

/// One period, or the part of it that has passed. Times are on the run's clock.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub start_ns: u64,
    pub end_ns: u64,
    /// The p99 response time to stay under.
    pub target_ns: u64,
    pub settings: Settings,
    /// By the query's number.
    pub queries: Vec<QueryStats>,
    /// The packets that were due in each bucket of `bucket_ns` from the start. Empty buckets at the end are left out.
    pub arrivals: Vec<u64>,
    pub bucket_ns: u64,
    /// The processor time of the workers, and of the readers. The engine or the simulator fills these in.
    pub worker_cpu_ns: u64,
    pub reader_cpu_ns: u64,
}

impl Observation {
    /// Its length, which is never 0.
    pub fn span_ns(&self) -> f64 {
        (self.end_ns - self.start_ns).max(1) as f64
    }

    /// One count, summed over the queries.
    pub fn sum(&self, count: impl Fn(&QueryStats) -> u64) -> u64 {
        self.queries.iter().map(count).sum()
    }

    /// The packets that arrived in a nanosecond.
    pub fn rate(&self) -> f64 {
        self.arrivals.iter().sum::<u64>() as f64 / self.span_ns()
    }

    pub fn mean_latency_ns(&self) -> f64 {
        let latency_sum_ns: f64 = self.queries.iter().map(|stats| stats.latency_sum_ns).sum();
        latency_sum_ns / self.sum(|stats| stats.processed).max(1) as f64
    }

    /// The share of the offered packets that were lost.
    pub fn loss(&self) -> f64 {
        self.sum(|stats| stats.lost_by.total()) as f64
            / self.sum(|stats| stats.offered).max(1) as f64
    }

    /// The same without the packets that failed queries missed, which no setting can save.
    pub fn without_failures(&self) -> Self {
        let mut observation = self.clone();
        for stats in &mut observation.queries {
            stats.offered = stats.offered.saturating_sub(stats.lost_by.failed);
            stats.lost_by.failed = 0;
        }
        observation
    }
}
