//! What a tuner has measured of the load and the machine: the rate, each query's costs, the free cores, and the
//! tail of response times.
//!
//! It is updated once a period. Costs are in processor time, so they don't change with the number of workers unless
//! the workers slow each other.

use crate::control::admit::{Need, total};
use crate::control::qos::{Observation, QueryStats, Score, Work};

/// What a job is taken to cost apart from its packets: waking a worker, changing queries and refilling caches. It is
/// spread through the job's time, so it can't be measured by itself. With the ready questions it is 10 to 40 µs.
pub const JOB_NS: f64 = 20e3;

/// The time constant of the measured costs. It is longer than a period, since a window's closing comes in one lump.
const COST_MEMORY_NS: f64 = 500e6;

/// A peak is the mean rate over about this long. A backlog absorbs shorter bursts.
const PEAK_SPAN_NS: u64 = 20_000_000;

/// The time constant with which a peak is forgotten. Workers stay awake between bursts that are this far apart.
const PEAK_MEMORY_NS: f64 = 2e9;

/// A period's rate is unusual if it differs from the last one's by more than this factor. Less would take noise for a
/// shift.
const UNUSUAL_RATE_FACTOR: f64 = 2.0;

/// It must also differ by this many more packets, since at a low rate a few packets can double it.
const UNUSUAL_EXTRA_PACKETS: f64 = 100.0;

/// The time constant with which cores that another process took are assumed to return. Idle workers can't measure that.
const CORE_RECOVERY_NS: f64 = 2e9;

/// Workers that are busy for more than this share of a period show how much processor time is to be had.
const BUSY_SHARE: f64 = 0.6;

/// Busy workers that are on a core for less than this share of the time are competing for it.
const UNCONTENDED_SHARE: f64 = 0.9;

/// The tail of response times starts as long as it is on a shared virtual machine. It grows by a factor for each period
/// that misses the target, and otherwise shrinks with a time constant to what a quiet machine shows.
const FIRST_TAIL_PART: f64 = 0.2;
const MAX_TAIL_PART: f64 = 0.3;
const MIN_TAIL_PART: f64 = 0.07;
const TAIL_GROWTH_FACTOR: f64 = 1.25;
const TAIL_MEMORY_NS: f64 = 10e9;

// Floors that keep costs and capacity above zero, whatever the clocks of a short period say.
const MIN_ON_CORE_SHARE: f64 = 0.05;
const MIN_FREE_CORES: f64 = 0.1;

/// What is known of one query.
#[derive(Clone, Copy, Default)]
pub struct QueryModel {
    /// Its priority and its counts in the last period.
    pub stats: QueryStats,
    /// Its work in the last period, in processor time and without the cost of its jobs.
    last: Work,
    /// The sum of that over all periods. Older work counts for less.
    recent: Work,
}

impl QueryModel {
    /// The cores that its packets need at this rate.
    pub fn need(&self, packets_per_ns: f64) -> Need {
        Need {
            fixed: packets_per_ns * self.recent.fixed_per_packet_ns(),
            sampled: packets_per_ns * self.recent.sampled_per_packet_ns(),
            is_by_key: self.stats.is_sampled_by_key,
        }
    }
}

/// The load and the machine. Every field but the first changes in [`Model::update`].
#[derive(Clone)]
pub struct Model {
    /// The cores that the process may use.
    machine_cores: f64,
    /// The cores that the workers can get between them, after the reader and other processes.
    pub free_cores: f64,
    /// In the order of the observation's queries, including those that a reload has removed.
    queries: Vec<QueryModel>,
    /// The last period's mean rate, and the highest recent rate.
    pub packets_per_ns: f64,
    pub peak_packets_per_ns: f64,
    /// The mean rate since the last shift, over the time for which costs are remembered.
    pub mean_packets_per_ns: f64,
    /// The mean by which a response time passes its usual maximum while the workers are full, as a part of the target.
    pub tail_part: f64,
    pub target_ns: u64,
}

impl Model {
    pub fn new(machine_cores: f64) -> Self {
        Self {
            machine_cores,
            free_cores: machine_cores,
            queries: Vec::new(),
            packets_per_ns: 0.0,
            peak_packets_per_ns: 0.0,
            mean_packets_per_ns: 0.0,
            tail_part: FIRST_TAIL_PART,
            target_ns: 1,
        }
    }

    /// Takes in a period that has ended.
    pub fn update(&mut self, observation: &Observation) {
        self.target_ns = observation.target_ns;
        self.measure_rates(observation);
        self.measure_tail(observation);

        // Busy time is clock time, which includes any time for which a worker was kept off its core.
        let busy_ns: f64 = observation
            .queries
            .iter()
            .map(|stats| stats.work.busy_ns())
            .sum();
        let on_core_share =
            (observation.worker_cpu_ns as f64 / busy_ns.max(1.0)).clamp(MIN_ON_CORE_SHARE, 1.0);
        self.measure_free_cores(observation, busy_ns, on_core_share);
        self.measure_costs(observation, on_core_share);
    }

    /// Whether a period's rate is far above or below that of the last one.
    pub fn is_rate_unusual(&self, observation: &Observation) -> bool {
        let expected = self.packets_per_ns * observation.span_ns();
        let arrived = observation.rate() * observation.span_ns();
        expected.max(arrived) > UNUSUAL_RATE_FACTOR * expected.min(arrived) + UNUSUAL_EXTRA_PACKETS
    }

    fn measure_rates(&mut self, observation: &Observation) {
        let mut decay = (-observation.span_ns() / COST_MEMORY_NS).exp();
        if self.is_rate_unusual(observation) {
            decay = 0.0;
        }
        self.packets_per_ns = observation.rate();
        self.mean_packets_per_ns +=
            (self.packets_per_ns - self.mean_packets_per_ns) * (1.0 - decay);
        let mut peak = self.peak_packets_per_ns * (-observation.span_ns() / PEAK_MEMORY_NS).exp();
        let buckets = PEAK_SPAN_NS.div_ceil(observation.bucket_ns);
        for stretch in observation.arrivals.chunks(buckets as usize) {
            let packets: u64 = stretch.iter().sum();
            peak = peak.max(packets as f64 / (buckets * observation.bucket_ns) as f64);
        }
        self.peak_packets_per_ns = peak.max(self.packets_per_ns);
    }

    fn measure_tail(&mut self, observation: &Observation) {
        let factor = if Score::of(observation).misses_target() {
            TAIL_GROWTH_FACTOR
        } else {
            (-observation.span_ns() / TAIL_MEMORY_NS).exp()
        };
        self.tail_part = (self.tail_part * factor).clamp(MIN_TAIL_PART, MAX_TAIL_PART);
    }

    fn measure_free_cores(&mut self, observation: &Observation, busy_ns: f64, on_core_share: f64) {
        let span_ns = observation.span_ns();
        let workers = observation.settings.workers as f64;
        let reader_cores = observation.reader_cpu_ns as f64 / span_ns;
        let max_cores = (self.machine_cores - reader_cores).max(MIN_FREE_CORES);
        let are_workers_busy = busy_ns / span_ns > BUSY_SHARE * workers;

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
    }

    fn measure_costs(&mut self, observation: &Observation, on_core_share: f64) {
        let decay = (-observation.span_ns() / COST_MEMORY_NS).exp();
        self.queries
            .resize(observation.queries.len(), QueryModel::default());
        for (query, &stats) in self.queries.iter_mut().zip(&observation.queries) {
            let work = stats.work;
            query.stats = stats;
            query.last = Work {
                fixed_ns: (work.fixed_ns * on_core_share - work.jobs * JOB_NS).max(0.0),
                sampled_ns: work.sampled_ns * on_core_share,
                closing_ns: work.closing_ns * on_core_share,
                ..work
            };
            query.recent.scale(decay);
            query.recent.add(query.last);
        }
    }

    /// Each query's work in the last period.
    pub fn last_work(&self) -> Vec<Work> {
        self.queries.iter().map(|query| query.last).collect()
    }

    /// The time that each query's work took, over what it would take at this model's costs. The closing of windows is
    /// left out, since it comes in lumps.
    pub fn slowdown(&self, work: &[Work]) -> f64 {
        let mut measured_ns = 0.0;
        let mut expected_ns = 0.0;
        for (query, work) in self.queries.iter().zip(work) {
            let costs = query.recent;
            let sampled_ns = costs.sampled_per_packet_ns() - costs.closing_per_packet_ns();
            measured_ns += work.busy_ns() - work.closing_ns;
            expected_ns += work.packets * costs.fixed_per_packet_ns() + work.admitted * sampled_ns;
        }
        if measured_ns > 0.0 && expected_ns > 0.0 {
            measured_ns / expected_ns
        } else {
            1.0
        }
    }

    /// Whether there is anything to base a decision on: a known cost, and packets in the last period.
    pub fn can_predict(&self) -> bool {
        self.packets_per_ns > 0.0 && self.need(1.0).whole() > 0.0
    }

    /// The queries that have neither failed nor been removed, in the order in which they are kept active.
    pub fn by_priority(&self) -> Vec<&QueryModel> {
        let mut queries: Vec<_> = self
            .queries
            .iter()
            .filter(|query| query.stats.is_running)
            .collect();
        queries.sort_by_key(|query| std::cmp::Reverse(query.stats.priority));
        queries
    }

    /// The cores that all the queries' packets need at this rate.
    pub fn need(&self, packets_per_ns: f64) -> Need {
        let running = self.queries.iter().filter(|query| query.stats.is_running);
        total(running.map(|query| query.need(packets_per_ns)))
    }

    /// The part of these workers' time that the mean rate needs, with nothing sampled.
    pub fn utilisation(&self, workers: u64) -> f64 {
        self.need(self.mean_packets_per_ns).whole() / self.free_cores.min(workers as f64)
    }

    /// The packets that the queries get through in this part of the target. In overload they keep up by sampling.
    pub fn drained_in(&self, part_of_target: f64) -> u64 {
        let capacity_per_ns = self.free_cores / self.need(1.0).whole();
        let packets_per_ns = capacity_per_ns.max(self.packets_per_ns);
        (part_of_target * self.target_ns as f64 * packets_per_ns) as u64
    }

    /// One worker for each core.
    pub fn max_workers(&self) -> u64 {
        self.machine_cores.ceil() as u64
    }

    /// The workers that would be no busier than `utilisation` at the peak, as far as there are cores for them.
    pub fn workers_for_peak(&self, utilisation: f64) -> u64 {
        let cores = self.need(self.peak_packets_per_ns).whole();
        ((cores / utilisation).ceil() as u64).clamp(1, self.max_workers())
    }
}
