//! What a tuner has measured of the load and of the machine.

use std::collections::VecDeque;

use crate::control::qos::{Bounds, Knob, Load, Observation, Settings};

/// The most slices of arrivals that are remembered, for all queries together. It bounds the cost of an estimate.
const MAX_STEPS: usize = 8_000;

/// The weight of the newest measurement of a cost.
const FRESH: f64 = 0.3;

const LONGEST_BURST_NS: f64 = 150e6;

/// How long it takes to believe that a core which was taken may be back.
const HOPE_NS: f64 = 8e9;

#[derive(Clone, Copy)]
pub struct Query {
    pub load: Load,
    /// Processor time for a packet; 0 until it is known.
    pub cost_ns: f64,
}

pub struct Model {
    machine_cores: f64,
    /// A full buffer drains within this share of the target, even when all its peers are busy.
    drain_share: f64,
    pub queries: Vec<Query>,
    pub arrivals: VecDeque<f64>,
    pub slice_ns: f64,
    pub target_ns: f64,
    pub switch_ns: f64,
    /// The cores that the workers can get between them.
    pub cores: f64,
    /// Whether the last period's load or machine was unlike those before.
    pub has_shifted: bool,
    /// For how long the load has been unlike the remembered mean.
    unlike_ns: f64,
}

impl Model {
    pub fn new(cores: f64, drain_share: f64) -> Self {
        let (queries, arrivals) = Default::default();
        Self {
            machine_cores: cores,
            drain_share,
            queries,
            arrivals,
            slice_ns: 1.0,
            target_ns: 1.0,
            switch_ns: 0.0,
            cores,
            has_shifted: false,
            unlike_ns: 0.0,
        }
    }

    /// Packets a nanosecond.
    pub fn rate(&self) -> f64 {
        self.arrivals.iter().sum::<f64>() / (self.arrivals.len().max(1) as f64 * self.slice_ns)
    }

    /// Whether the load has doubled or halved. A few packets more or fewer are no shift.
    pub fn is_unlike(&self, seen: &Observation) -> bool {
        let (expected, got) = (self.rate() * seen.span_ns(), seen.rate() * seen.span_ns());
        expected.max(got) > 2.0 * expected.min(got) + 100.0
    }

    pub fn learn(&mut self, seen: &Observation) {
        // A load that the history has seen before is a burst, and worth remembering with the rest, unless it lasts.
        self.unlike_ns = if self.is_unlike(seen) {
            self.unlike_ns + seen.span_ns()
        } else {
            0.0
        };
        self.has_shifted = self.unlike_ns > LONGEST_BURST_NS
            || self.unlike_ns > 0.0 && !self.has_seen(seen)
            || self.slice_ns != seen.slice_ns as f64;
        if self.has_shifted {
            self.arrivals.clear();
            self.unlike_ns = 0.0;
        }
        (self.slice_ns, self.target_ns) = (seen.slice_ns as f64, seen.target_ns as f64);
        let slices = ((seen.span_ns() / self.slice_ns).round() as usize).clamp(1, MAX_STEPS);
        let slice = |at: usize| {
            if at + 1 < slices {
                seen.arrivals.get(at).copied().unwrap_or(0)
            } else {
                seen.arrivals.iter().skip(at).sum()
            }
        };
        self.arrivals.extend((0..slices).map(|at| slice(at) as f64));
        self.arrivals.drain(
            ..self
                .arrivals
                .len()
                .saturating_sub((MAX_STEPS / seen.queries.len().max(8)).max(50)),
        );

        // Busy time is clock time, of which workers that were kept off a core used only a part.
        let busy_ns = seen.sum(|load| load.busy_ns).max(1) as f64;
        let on_core = (seen.worker_cpu_ns as f64 / busy_ns).clamp(0.05, 1.0);
        self.learn_cores(seen, busy_ns, on_core);
        let blend = |old: f64, new: f64| {
            if old == 0.0 {
                new
            } else {
                old + FRESH * (new - old)
            }
        };
        if seen.turns > 0 {
            self.switch_ns = blend(
                self.switch_ns,
                seen.switch_ns as f64 * on_core / seen.turns as f64,
            );
        }
        self.queries.resize(
            seen.queries.len(),
            Query {
                load: Load::default(),
                cost_ns: 0.0,
            },
        );

        for (query, &load) in self.queries.iter_mut().zip(&seen.queries) {
            if load.processed > 0 {
                let cost_ns = load.busy_ns as f64 * on_core / load.processed as f64;
                query.cost_ns = blend(if self.has_shifted { 0.0 } else { query.cost_ns }, cost_ns);
            }
            query.load = load;
        }
    }

    fn has_seen(&self, seen: &Observation) -> bool {
        let (slices, got) = (
            ((seen.span_ns() / self.slice_ns) as usize).max(1),
            seen.rate() * self.slice_ns,
        );
        let history = Vec::from_iter(self.arrivals.iter().copied());
        history
            .chunks_exact(slices)
            .any(|chunk| (chunk.iter().sum::<f64>() / slices as f64 / got).ln().abs() < 0.4)
    }

    fn learn_cores(&mut self, seen: &Observation, busy_ns: f64, on_core: f64) {
        let workers = seen.settings[Knob::Workers] as f64;
        let free = (self.machine_cores - seen.reader_cpu_ns as f64 / seen.span_ns()).max(0.1);
        let (is_busy, got) = (busy_ns / seen.span_ns() > 0.6 * workers, workers * on_core);
        let before = self.cores;
        if is_busy && on_core < 0.9 {
            // A worker that is not running might fare as well as those that are.
            self.cores = on_core * workers.max(self.machine_cores);
        } else {
            self.cores += (free - self.cores) * (seen.span_ns() / HOPE_NS).min(1.0);
            self.cores = self.cores.max(if is_busy { got } else { 0.0 });
        }
        self.cores = self.cores.min(free);
        self.has_shifted |= self.cores < 0.75 * before;
    }

    pub fn max_workers(&self) -> u64 {
        self.machine_cores.ceil() as u64
    }

    /// The cores' worth of work that gets done.
    pub fn capacity(&self, settings: Settings) -> f64 {
        let quantum_ns = settings[Knob::Quantum] as f64;
        self.cores.min(settings[Knob::Workers] as f64) * quantum_ns / (quantum_ns + self.switch_ns)
    }

    /// The cores that the queries above a priority need.
    pub fn demand_above(&self, priority: i64) -> f64 {
        let above = self
            .queries
            .iter()
            .filter(|query| query.load.is_present && query.load.priority > priority);
        self.rate() * above.map(|query| query.cost_ns).sum::<f64>()
    }

    /// For each query, the packets that it can drain in time.
    pub fn drainable(&self, settings: Settings) -> Vec<u64> {
        let (capacity, rate) = (self.capacity(settings), self.rate());
        let present = || self.queries.iter().filter(|query| query.load.is_present);
        let drainable = |query: &Query| {
            let priority = query.load.priority;
            let above = rate
                * present()
                    .filter(|other| other.load.priority > priority)
                    .map(|other| other.cost_ns)
                    .sum::<f64>();
            let peers = present()
                .filter(|other| other.load.priority == priority)
                .count()
                .max(1) as f64;
            // No target, however short, is worth a buffer too small to keep a worker fed.
            let drain_ns = (self.drain_share * self.target_ns).max(1e6);
            (drain_ns * (capacity - above).max(0.02) / peers / query.cost_ns) as u64
        };
        self.queries.iter().map(drainable).collect()
    }

    /// Each query's own buffer, unless the user holds them all. The setting is the largest buffer of the lowest
    /// priority, and its peers get as much less as they are dearer, so all take equally long to drain. A higher
    /// priority is spared: it gets all that it can drain.
    pub fn caps(&self, settings: Settings, range: &Bounds) -> Vec<u64> {
        if range.is_held(Knob::Buffer) {
            return Vec::new();
        }
        let share = (settings[Knob::Buffer] as f64 / self.max_buffer(settings) as f64).min(1.0);
        let cap = |(packets, query): (u64, &Query)| match packets {
            _ if query.cost_ns == 0.0 => settings[Knob::Buffer],
            _ if Some(query.load.priority) == self.lowest_priority() => {
                (packets as f64 * share) as u64
            }
            _ => packets,
        };
        self.drainable(settings)
            .into_iter()
            .zip(&self.queries)
            .map(|pair| cap(pair).min(range.max[Knob::Buffer]))
            .collect()
    }

    fn lowest_priority(&self) -> Option<i64> {
        self.queries
            .iter()
            .filter(|query| query.load.is_present)
            .map(|query| query.load.priority)
            .min()
    }

    /// The setting at which every buffer is as large as can drain within the target.
    pub fn max_buffer(&self, settings: Settings) -> u64 {
        let lowest = self.lowest_priority();
        let is_counted = |query: &Query| {
            query.load.is_present && query.cost_ns > 0.0 && Some(query.load.priority) == lowest
        };
        let known = self
            .drainable(settings)
            .into_iter()
            .zip(&self.queries)
            .filter(|(_, query)| is_counted(query));
        known
            .map(|(packets, _)| packets.max(1))
            .max()
            .unwrap_or(u64::MAX)
    }

    pub fn is_ready(&self) -> bool {
        self.queries.iter().any(|query| query.cost_ns > 0.0)
    }
}
