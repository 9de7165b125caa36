//! What a tuner has measured of the load and the machine: recent arrivals, each query's cost, and the free cores.
//!
//! It is updated once a period, and its size is bounded. When the load or the machine shifts, the measurements from
//! before are dropped rather than averaged in.

use std::collections::VecDeque;

use crate::control::qos::{Observation, QueryStats, Settings};

/// The buckets of arrivals that are kept, times the number of queries. An estimate takes time in proportion to this.
const MAX_QUERY_BUCKETS: usize = 8_000;

/// With few queries no more buckets than this are kept, so that old arrivals still age out.
const MAX_HISTORY_BUCKETS: usize = 1_000;

/// With many queries this many buckets are kept even so, since an estimate needs time for a backlog to build.
const MIN_HISTORY_BUCKETS: usize = 50;

/// The weight of the newest measurement in the average of a cost. More follows a change sooner, and less is steadier.
const NEWEST_COST_WEIGHT: f64 = 0.3;

/// A period's rate is unusual if it differs from the mean by more than this factor. Less would take noise for a shift.
const UNUSUAL_RATE_FACTOR: f64 = 2.0;

/// It must also differ by this many more packets, since at a low rate a few packets can double it.
const UNUSUAL_EXTRA_PACKETS: f64 = 100.0;

/// Two rates are alike if the logarithm of their ratio is within this: a factor of about 1.5.
const SIMILAR_LOG_RATIO: f64 = 0.4;

/// An unusual rate that lasts longer than this is a shift, not a burst. More keeps the history through longer bursts,
/// and follows a real shift later.
const MAX_BURST_NS: f64 = 150e6;

/// A fall in the free cores to below this share of what they were is a shift. Smaller falls are taken for noise.
const CORE_LOSS_SHARE: f64 = 0.75;

/// The time constant with which cores that another process took are assumed to return. Idle workers can't measure that.
/// Less uses a returned core sooner, and overestimates for longer while it is still taken.
const CORE_RECOVERY_NS: f64 = 8e9;

/// Workers that are busy for more than this share of a period show how much processor time is to be had.
const BUSY_SHARE: f64 = 0.6;

/// Busy workers that are on a core for less than this share of the time are competing for it.
const UNCONTENDED_SHARE: f64 = 0.9;

// Floors that keep costs and capacity above zero, whatever the clocks of a short period say.
const MIN_ON_CORE_SHARE: f64 = 0.05;
const MIN_CORES_BESIDE_READER: f64 = 0.1;

/// A change so large that earlier measurements no longer apply.
#[derive(Clone, Copy)]
pub enum Shift {
    /// The rate of arrivals changed, or was measured for the first time.
    Load,
    /// The workers get much less processor time than they did.
    FewerCores,
}

/// What is known of one query.
#[derive(Clone, Copy, Default)]
pub struct QueryModel {
    /// Its priority and its counts in the last period.
    pub stats: QueryStats,
    /// Its processor time for one packet, as a moving average; 0 until it has processed one.
    pub cpu_per_packet_ns: f64,
}

impl QueryModel {
    pub fn priority(&self) -> i64 {
        self.stats.priority
    }

    /// Whether its cost is known.
    pub fn is_measured(&self) -> bool {
        self.cpu_per_packet_ns > 0.0
    }
}

/// The load and the machine. Every field but the first changes in [`Model::update`].
pub struct Model {
    /// The cores that the process may use.
    machine_cores: f64,
    /// The cores that the workers can get between them, after the reader and other processes.
    pub free_cores: f64,
    /// In the order of the observation's queries, including those that a reload has removed.
    pub queries: Vec<QueryModel>,
    /// The packets that arrived in each recent bucket of time, oldest first. Every query is offered them all.
    pub arrivals: VecDeque<f64>,
    /// The length of a bucket.
    pub bucket_ns: f64,
    /// The mean rate of `arrivals`.
    pub packets_per_ns: f64,
    /// The latency target.
    pub target_ns: f64,
    /// A worker's processor time for going from one query to the next, as a moving average; 0 until it is measured.
    pub switch_ns: f64,
    /// What shifted in the last period, if anything.
    pub shift: Option<Shift>,
    /// For how long the rate has been unusual without a break.
    unusual_for_ns: f64,
}

impl Model {
    pub fn new(machine_cores: f64) -> Self {
        Self {
            machine_cores,
            free_cores: machine_cores,
            queries: Vec::new(),
            arrivals: VecDeque::new(),
            bucket_ns: 1.0,
            packets_per_ns: 0.0,
            target_ns: 1.0,
            switch_ns: 0.0,
            shift: None,
            unusual_for_ns: 0.0,
        }
    }

    /// Takes in a period that has ended.
    pub fn update(&mut self, observation: &Observation) {
        self.target_ns = observation.target_ns as f64;
        self.shift = None;
        self.detect_load_shift(observation);
        self.record_arrivals(observation);

        // Busy time is clock time, which includes any time for which a worker was kept off its core.
        let busy_ns = observation.sum(|stats| stats.busy_ns).max(1) as f64;
        let on_core_share =
            (observation.worker_cpu_ns as f64 / busy_ns).clamp(MIN_ON_CORE_SHARE, 1.0);
        self.measure_free_cores(observation, busy_ns, on_core_share);
        self.measure_costs(observation, on_core_share);
    }

    /// Drops the remembered arrivals if the load has shifted. A burst is no shift, and is remembered with the rest.
    fn detect_load_shift(&mut self, observation: &Observation) {
        let is_unusual = self.is_rate_unusual(observation);
        if is_unusual {
            self.unusual_for_ns += observation.span_ns();
        } else {
            self.unusual_for_ns = 0.0;
        }

        let is_burst =
            is_unusual && self.unusual_for_ns <= MAX_BURST_NS && self.has_seen_rate(observation);
        let has_new_buckets = self.bucket_ns != observation.bucket_ns as f64;
        if (is_unusual && !is_burst) || has_new_buckets {
            self.shift = Some(Shift::Load);
            self.arrivals.clear();
            self.unusual_for_ns = 0.0;
        }
    }

    /// Whether a period's rate is far above or below the remembered mean.
    pub fn is_rate_unusual(&self, observation: &Observation) -> bool {
        let expected = self.packets_per_ns * observation.span_ns();
        let arrived = observation.rate() * observation.span_ns();
        expected.max(arrived) > UNUSUAL_RATE_FACTOR * expected.min(arrived) + UNUSUAL_EXTRA_PACKETS
    }

    /// Whether the remembered arrivals have a stretch as long as this period, with a similar rate.
    fn has_seen_rate(&self, observation: &Observation) -> bool {
        let buckets = ((observation.span_ns() / self.bucket_ns) as usize).max(1);
        let packets_per_bucket = observation.rate() * self.bucket_ns;
        let history: Vec<f64> = self.arrivals.iter().copied().collect();
        history.chunks_exact(buckets).any(|stretch| {
            let mean = stretch.iter().sum::<f64>() / buckets as f64;
            (mean / packets_per_bucket).ln().abs() < SIMILAR_LOG_RATIO
        })
    }

    /// Appends the period's arrivals, and drops the oldest.
    fn record_arrivals(&mut self, observation: &Observation) {
        self.bucket_ns = observation.bucket_ns as f64;
        let buckets = (observation.span_ns() / self.bucket_ns).round() as usize;
        let last = buckets.clamp(1, MAX_QUERY_BUCKETS) - 1;
        for index in 0..last {
            let packets = observation.arrivals.get(index).copied().unwrap_or(0);
            self.arrivals.push_back(packets as f64);
        }
        // A period is seldom a whole number of buckets, so the last one takes all that remain.
        let remaining: u64 = observation.arrivals.iter().skip(last).sum();
        self.arrivals.push_back(remaining as f64);

        let max_buckets = (MAX_QUERY_BUCKETS / observation.queries.len().max(1))
            .clamp(MIN_HISTORY_BUCKETS, MAX_HISTORY_BUCKETS);
        let excess = self.arrivals.len().saturating_sub(max_buckets);
        self.arrivals.drain(..excess);

        let history_ns = self.arrivals.len() as f64 * self.bucket_ns;
        self.packets_per_ns = self.arrivals.iter().sum::<f64>() / history_ns;
    }

    /// Updates `free_cores`, and notes a shift if they fell sharply.
    fn measure_free_cores(&mut self, observation: &Observation, busy_ns: f64, on_core_share: f64) {
        let span_ns = observation.span_ns();
        let workers = observation.settings.workers as f64;
        let reader_cores = observation.reader_cpu_ns as f64 / span_ns;
        let max_cores = (self.machine_cores - reader_cores).max(MIN_CORES_BESIDE_READER);
        let are_workers_busy = busy_ns / span_ns > BUSY_SHARE * workers;

        let before = self.free_cores;
        if are_workers_busy && on_core_share < UNCONTENDED_SHARE {
            // A core that has no worker now is assumed to offer the same share as those that do.
            self.free_cores = on_core_share * workers.max(self.machine_cores);
        } else {
            let recovery = (span_ns / CORE_RECOVERY_NS).min(1.0);
            self.free_cores += (max_cores - self.free_cores) * recovery;
            if are_workers_busy {
                self.free_cores = self.free_cores.max(workers * on_core_share);
            }
        }
        self.free_cores = self.free_cores.min(max_cores);

        if self.free_cores < CORE_LOSS_SHARE * before {
            self.shift = Some(Shift::FewerCores);
        }
    }

    /// Updates the cost of a switch, and of a packet for each query.
    fn measure_costs(&mut self, observation: &Observation, on_core_share: f64) {
        if observation.turns > 0 {
            let switch_ns = observation.switch_ns as f64 * on_core_share / observation.turns as f64;
            self.switch_ns = moving_average(self.switch_ns, switch_ns);
        }

        self.queries
            .resize(observation.queries.len(), QueryModel::default());
        for (query, &stats) in self.queries.iter_mut().zip(&observation.queries) {
            query.stats = stats;
            if stats.processed == 0 {
                continue;
            }
            let cpu_per_packet_ns = stats.busy_ns as f64 * on_core_share / stats.processed as f64;
            query.cpu_per_packet_ns = match self.shift {
                Some(_) => cpu_per_packet_ns,
                None => moving_average(query.cpu_per_packet_ns, cpu_per_packet_ns),
            };
        }
    }

    /// Whether there is anything to base a decision on: a known cost, and packets in the period.
    pub fn can_estimate(&self, observation: &Observation) -> bool {
        self.queries.iter().any(QueryModel::is_measured) && observation.rate() > 0.0
    }

    /// The queries that have neither failed nor been removed by a reload.
    pub fn running_queries(&self) -> impl Iterator<Item = &QueryModel> {
        self.queries.iter().filter(|query| query.stats.is_running)
    }

    /// `None` if there are no queries.
    pub fn lowest_priority(&self) -> Option<i64> {
        self.running_queries().map(QueryModel::priority).min()
    }

    /// One worker for each core.
    pub fn max_workers(&self) -> u64 {
        self.machine_cores.ceil() as u64
    }

    /// The cores that go to processing packets under these settings, after the time spent on switches.
    pub fn capacity(&self, settings: Settings) -> f64 {
        let cores = self.free_cores.min(settings.workers as f64);
        let quantum_ns = settings.quantum_ns as f64;
        cores * quantum_ns / (quantum_ns + self.switch_ns)
    }

    /// The cores that all the queries need at the mean rate.
    pub fn demand(&self) -> f64 {
        self.demand_above(i64::MIN)
    }

    /// The cores that the queries above a priority need at the mean rate.
    pub fn demand_above(&self, priority: i64) -> f64 {
        let cpu_per_packet_ns: f64 = self
            .running_queries()
            .filter(|query| query.priority() > priority)
            .map(|query| query.cpu_per_packet_ns)
            .sum();
        self.packets_per_ns * cpu_per_packet_ns
    }
}

/// The exponential moving average after one more measurement. An average of 0 means that there was none before.
fn moving_average(average: f64, measured: f64) -> f64 {
    if average == 0.0 {
        return measured;
    }
    average + NEWEST_COST_WEIGHT * (measured - average)
}
