//! The baseline: a formula for each knob, after the idea of Flink's buffer debloating.

use super::action::changes;
use super::model::Model;
use super::{Decision, Tuner};
use crate::control::qos::{Bounds, Knob, Observation, Settings};

/// How busy the workers should be at the peak of demand.
const UTILISATION: f64 = 0.7;

/// The rest of the target is for batching, turns and noise.
const DRAIN_SHARE: f64 = 0.6;

const PERIOD_NS: u64 = 100_000_000;

pub struct Rule(Model);

impl Rule {
    pub fn new(cores: f64) -> Self {
        Self(Model::new(cores, DRAIN_SHARE))
    }
}

impl Tuner for Rule {
    fn decide(&mut self, seen: &Observation, range: &Bounds) -> Decision {
        let model = &mut self.0;
        model.learn(seen);
        if !model.is_ready() || seen.rate() == 0.0 {
            return Decision::plain(seen.settings, "no packets");
        }
        let arrivals = Vec::from_iter(model.arrivals.iter().copied());
        let peak = arrivals
            .chunks(10)
            .map(|slices| slices.iter().sum::<f64>() / (10.0 * model.slice_ns))
            .fold(model.rate(), f64::max);
        let demand = model.demand_above(i64::MIN) * peak / model.rate();
        let workers = ((demand / UTILISATION).ceil() as u64).min(model.max_workers());
        let settings = range.clamp(Settings {
            quantum_ns: (100.0 * model.switch_ns) as u64,
            buffer: 0,
            workers,
            active_queries: u64::MAX,
        });
        let buffers = model
            .drainable(settings)
            .into_iter()
            .zip(&model.queries)
            .filter(|(_, query)| query.load.is_present);
        let settings = range.clamp(settings.with(
            Knob::Buffer,
            buffers.map(|(packets, _)| packets).min().unwrap_or(1),
        ));
        Decision::plain(
            settings,
            format!("{} by the rule", changes(seen.settings, settings)),
        )
    }

    fn is_due(&self, seen: &Observation) -> bool {
        seen.end_ns - seen.start_ns >= PERIOD_NS
    }

    fn holds_target(&self) -> bool {
        true
    }
}
