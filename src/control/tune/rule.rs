//! The baseline tuner: a formula for each knob, after the idea of Flink's buffer debloating.
//!
//! It reads the same model as `pursuit`, and has the same admission. It predicts nothing, and all queries stay active.

use super::action::describe_changes;
use super::model::{JOB_NS, Model};
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Observation, Settings};

/// How busy the workers should be at the peak of demand. The rest absorbs random queueing.
const PEAK_UTILISATION: f64 = 0.7;

/// The quantum, in switches between queries. Switching then takes about 1% of a full turn.
const QUANTUM_SWITCHES: f64 = 100.0;

/// A full buffer drains in this part of the latency target. The rest is for batching, turns and noise.
const DRAIN_PART_OF_TARGET: f64 = 0.25;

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
}

impl Tuner for Rule {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        self.model.update(observation);
        if !self.model.can_predict() {
            return Decision::new(observation.settings, "no packets");
        }
        let settings = bounds.clamp(Settings {
            quantum_ns: (QUANTUM_SWITCHES * JOB_NS) as u64,
            buffer: self.model.drained_in(DRAIN_PART_OF_TARGET),
            workers: self.model.workers_for_peak(PEAK_UTILISATION),
            active_queries: bounds.max.active_queries,
        });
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
