//! The baseline tuner: a formula for each knob, after the idea of Flink's buffer debloating.
//!
//! It reads the same model as `pursuit`, but makes no estimates. All queries run, with one buffer size and no deadline.

use super::action::describe_changes;
use super::limits::{drainable_packets, min_quantum_ns};
use super::model::Model;
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Observation, Settings};

/// How busy the workers should be at the peak of demand. The rest absorbs random queueing.
const PEAK_UTILISATION: f64 = 0.7;

/// The peak is the highest mean rate over this many buckets. Fewer would add workers for bursts that a buffer absorbs.
const PEAK_BUCKETS: usize = 10;

/// A full buffer drains in this share of the latency target. The rest is for batching, turns and noise.
const DRAIN_TARGETS: f64 = 0.6;

/// The period is fixed. A shorter one would react sooner, from fewer packets.
const PERIOD_NS: u64 = 100_000_000;

/// The baseline tuner.
pub struct Rule {
    model: Model,
}

impl Rule {
    pub fn new(cores: f64) -> Self {
        Self {
            model: Model::new(cores),
        }
    }

    /// The workers that the recent peak of arrivals needs, up to one for each core.
    fn workers(&self) -> u64 {
        let model = &self.model;
        let arrivals: Vec<f64> = model.arrivals.iter().copied().collect();
        let stretch_ns = PEAK_BUCKETS as f64 * model.bucket_ns;
        let mut peak_per_ns = model.packets_per_ns;
        for stretch in arrivals.chunks(PEAK_BUCKETS) {
            peak_per_ns = peak_per_ns.max(stretch.iter().sum::<f64>() / stretch_ns);
        }

        let peak_demand = model.demand() * peak_per_ns / model.packets_per_ns;
        let needed = (peak_demand / PEAK_UTILISATION).ceil() as u64;
        needed.min(model.max_workers())
    }

    /// The largest buffer that every query drains in time, with the workers and the quantum in `settings`.
    fn buffer(&self, settings: Settings) -> u64 {
        self.model
            .running_queries()
            .map(|query| drainable_packets(&self.model, query, settings, DRAIN_TARGETS))
            .min()
            .unwrap_or(1)
    }
}

impl Tuner for Rule {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        self.model.update(observation);
        if !self.model.can_estimate(observation) {
            return Decision::new(observation.settings, "no packets");
        }

        let mut settings = bounds.clamp(Settings {
            quantum_ns: min_quantum_ns(&self.model),
            workers: self.workers(),
            active_queries: bounds.max.active_queries,
            ..observation.settings
        });
        settings.buffer = self.buffer(settings);
        let settings = bounds.clamp(settings);

        let changes = describe_changes(observation.settings, settings);
        Decision::new(settings, format!("{changes} by the rule"))
    }

    fn is_due(&self, observation: &Observation) -> bool {
        observation.end_ns - observation.start_ns >= PERIOD_NS
    }

    fn holds_target(&self) -> bool {
        true
    }
}
