//! Predicts the cost J of some settings, by replaying the model's recent arrivals under them.
//!
//! The replay is a fluid model: work is a continuous amount, in nanoseconds of processor time, and every packet costs
//! its query's mean. In each bucket of time the priorities are served from the highest down, and the queries of one
//! priority share evenly. It has no randomness, so the same model and settings always give the same cost.

use std::cmp::Reverse;

use super::limits;
use super::model::{Model, QueryModel};
use crate::control::qos::{Bounds, Settings, cost};

/// About how long the reader collects packets into one batch. On average a packet waits for half of that.
const BATCH_NS: f64 = 1e6;

/// About one time slice of the operating system. A reader that is kept off its core for so long then delivers all of
/// that time's packets at once.
const READER_STALL_NS: f64 = 3.5e6;

/// The cost assumed for a query that has not been measured. It is above zero because work is divided by it.
const MIN_COST_NS: f64 = 0.01;

/// The share of the final backlog that counts as processed. The rest counts as lost, or a larger buffer would always
/// seem to lose less.
const BACKLOG_CREDIT: f64 = 0.5;

/// The estimates of one period. Each is computed once, since a search comes back to the same settings.
pub struct Estimator<'a> {
    model: &'a Model,
    /// The user's bounds, on which the buffer sizes depend.
    bounds: &'a Bounds,
    /// Those made so far. There are at most a few dozen, so they are searched in order.
    estimates: Vec<Estimate>,
}

struct Estimate {
    settings: Settings,
    cost: f64,
}

impl<'a> Estimator<'a> {
    pub fn new(model: &'a Model, bounds: &'a Bounds) -> Self {
        Self {
            model,
            bounds,
            estimates: Vec::new(),
        }
    }

    /// The cost J that the recent arrivals would have had under these settings.
    pub fn cost(&mut self, settings: Settings) -> f64 {
        if let Some(cost) = self.known_cost(settings) {
            return cost;
        }
        let cost = replay(self.model, settings, self.bounds);
        self.estimates.push(Estimate { settings, cost });
        cost
    }

    /// The cost of these settings, if it has been estimated already.
    pub fn known_cost(&self, settings: Settings) -> Option<f64> {
        let known = self.estimates.iter().find(|one| one.settings == settings)?;
        Some(known.cost)
    }

    /// The lowest cost so far, or infinity if there is none.
    pub fn min_cost(&self) -> f64 {
        let costs = self.estimates.iter().map(|estimate| estimate.cost);
        costs.fold(f64::INFINITY, f64::min)
    }

    /// How many different settings have been estimated.
    pub fn count(&self) -> usize {
        self.estimates.len()
    }
}

/// One query's buffer during a replay.
struct Queue {
    priority: i64,
    /// How much its loss counts.
    weight: f64,
    /// The work of one packet.
    cpu_per_packet_ns: f64,
    /// The work that a full buffer holds.
    size_ns: f64,
    /// The work that is waiting at the end of the last bucket.
    backlog_ns: f64,
    /// The work done so far.
    served_ns: f64,
    /// The sum of work times how long it waited, in ns². Divided by `cpu_per_packet_ns`, it is the sum of its packets' latencies.
    waited: f64,
}

impl Queue {
    fn new(query: &QueryModel, buffer_packets: u64) -> Self {
        let cpu_per_packet_ns = query.cpu_per_packet_ns.max(MIN_COST_NS);
        Self {
            priority: query.priority(),
            weight: query.stats.weight(),
            cpu_per_packet_ns,
            size_ns: buffer_packets as f64 * cpu_per_packet_ns,
            backlog_ns: 0.0,
            served_ns: 0.0,
            waited: 0.0,
        }
    }
}

/// The workers during a replay.
struct FluidScheduler {
    /// The cores that go to processing packets.
    capacity: f64,
    quantum_ns: f64,
    bucket_ns: f64,
    batches_per_bucket: f64,
}

impl FluidScheduler {
    /// Offers one bucket's packets to each of `queues`, which are in order of priority, and serves them.
    fn run_bucket(&self, queues: &mut [Queue], packets: f64) {
        // The processor time that is left in this bucket.
        let mut available_ns = self.capacity * self.bucket_ns;
        // How long a packet waits before its priority is served: for its batch to fill, and for higher priorities.
        let mut delay_ns = BATCH_NS / 2.0;

        for peers in queues.chunk_by_mut(|a, b| a.priority == b.priority) {
            let available_before_ns = available_ns;
            let round_ns = self.round_ns(peers, packets);
            // A packet also waits for its query's turn, on average for half a round.
            let wait_ns = delay_ns + round_ns / 2.0;

            let mut peers_left = peers.len() as f64;
            for queue in peers {
                // A buffer takes in at most its own size between two turns, or from one stall of the reader.
                let max_admitted_ns =
                    queue.size_ns * self.bucket_ns / round_ns.max(READER_STALL_NS);
                let admitted_ns = (packets * queue.cpu_per_packet_ns).min(max_admitted_ns);

                // What a query does not use of its even share is left for those after it.
                let pending_ns = queue.backlog_ns + admitted_ns;
                let served_ns = pending_ns.min(available_ns / peers_left);
                available_ns -= served_ns;
                peers_left -= 1.0;

                // The batch in service takes up part of the buffer. Work that does not fit beside it is lost.
                let max_backlog_ns = (queue.size_ns - served_ns / self.batches_per_bucket).max(0.0);
                let backlog_ns = (pending_ns - served_ns).min(max_backlog_ns);

                let mean_backlog_ns = (queue.backlog_ns + backlog_ns) / 2.0;
                queue.waited += served_ns * wait_ns + mean_backlog_ns * self.bucket_ns;
                queue.served_ns += served_ns;
                queue.backlog_ns = backlog_ns;
            }

            let used_ns = available_before_ns - available_ns;
            delay_ns += used_ns / self.capacity / self.batches_per_bucket;
        }
    }

    /// The clock time in which each query of one priority has one turn.
    fn round_ns(&self, peers: &[Queue], packets: f64) -> f64 {
        let mut turns_ns = 0.0;
        for queue in peers {
            let batch_ns = packets * queue.cpu_per_packet_ns / self.batches_per_bucket;
            let waiting_ns = (queue.backlog_ns + batch_ns).min(queue.size_ns);
            turns_ns += waiting_ns.min(self.quantum_ns);
        }
        turns_ns / self.capacity
    }
}

/// Runs the recent arrivals through empty buffers, and returns the cost J.
fn replay(model: &Model, settings: Settings, bounds: &Bounds) -> f64 {
    let mut queues = empty_queues(model, settings, bounds);

    // The lowest priorities are the suspended ones. They are never served, so all their packets count as lost.
    queues.sort_by_key(|queue| Reverse(queue.priority));
    let active_count = (settings.active_queries as usize).min(queues.len());
    let active = &mut queues[..active_count];

    // Cheap queries go first and pass on the time that they don't need, so one pass comes close to max-min fairness.
    active.sort_by(|a, b| {
        let by_priority = b.priority.cmp(&a.priority);
        by_priority.then(a.cpu_per_packet_ns.total_cmp(&b.cpu_per_packet_ns))
    });

    let scheduler = FluidScheduler {
        capacity: model.capacity(settings),
        quantum_ns: settings.quantum_ns as f64,
        bucket_ns: model.bucket_ns,
        batches_per_bucket: (model.bucket_ns / BATCH_NS).max(1.0),
    };
    for &packets in &model.arrivals {
        scheduler.run_bucket(active, packets);
    }

    let offered = model.arrivals.iter().sum::<f64>().max(1.0);
    cost(
        mean_latency_ns(&queues),
        model.target_ns,
        weighted_loss(&queues, offered),
        settings.workers as f64,
    )
}

/// A queue for each running query, of the size that these settings would give it.
fn empty_queues(model: &Model, settings: Settings, bounds: &Bounds) -> Vec<Queue> {
    let sizes = limits::buffers(model, settings, bounds).sizes;
    let mut queues = Vec::new();
    for (index, query) in model.queries.iter().enumerate() {
        if query.stats.is_running {
            let buffer_packets = match sizes.get(index) {
                Some(&size) => size.max(1),
                None => settings.buffer,
            };
            queues.push(Queue::new(query, buffer_packets));
        }
    }
    queues
}

/// The mean over the processed packets of all queries.
fn mean_latency_ns(queues: &[Queue]) -> f64 {
    let mut latency_sum_ns = 0.0;
    let mut processed: f64 = 0.0;
    for queue in queues {
        latency_sum_ns += queue.waited / queue.cpu_per_packet_ns;
        processed += queue.served_ns / queue.cpu_per_packet_ns;
    }
    latency_sum_ns / processed.max(1.0)
}

/// The share of packets lost, weighted by priority, when each query was offered `offered` of them.
fn weighted_loss(queues: &[Queue], offered: f64) -> f64 {
    let mut weighted_kept = 0.0;
    let mut total_weight = 0.0;
    for queue in queues {
        let kept_ns = queue.served_ns + BACKLOG_CREDIT * queue.backlog_ns;
        weighted_kept += queue.weight * kept_ns / queue.cpu_per_packet_ns;
        total_weight += queue.weight;
    }
    1.0 - weighted_kept / (offered * total_weight)
}
