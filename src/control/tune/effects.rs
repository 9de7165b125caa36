//! What the trials have shown of one effect of each step, such as how much faster it makes the workers.
//!
//! A step is between two neighbouring levels of one knob. The step down has the opposite effect of the step up. An effect
//! is a normal variable. It starts at 0 with a stated doubt, and each trial narrows it by Bayes' rule.

use std::collections::HashMap;

use super::action::{Action, Direction};
use super::ladder::Place;
use crate::control::qos::Knob;

/// The time constant with which trials are forgotten, since queries and machines change. Each step that was found to be
/// bad is tried again about this often.
const TRIAL_MEMORY_NS: f64 = 600e9;

/// The noise is the mean of this many of the latest measurements, which span about 15 seconds.
const NOISE_MEASUREMENTS: f64 = 150.0;

/// The noise that is assumed at first counts as this many measurements, so that a calm start doesn't make trials certain.
const ASSUMED_NOISE_MEASUREMENTS: f64 = 8.0;

/// The noise is taken to be at least this, so that nothing is divided by zero. Over a second it is a deviation of 0.0001.
const MIN_NOISE: f64 = 10.0;

/// The step between the level `lower` of a knob and the one above it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    knob: Knob,
    lower: u64,
}

/// The trials of one step. A trial's weight is a time: its variance is the noise over that. So the weights stay right
/// as the estimate of the noise changes.
#[derive(Clone, Copy, Default)]
struct Evidence {
    weight_ns: f64,
    /// The sum of each trial's effect times its weight.
    weighted_effect: f64,
}

/// What is believed of the effect of moving one knob one way.
#[derive(Clone, Copy)]
struct Belief {
    mean: f64,
    variance: f64,
}

/// The change in some figure from one stretch of time to the next.
#[derive(Clone, Copy)]
pub struct Measurement {
    pub value: f64,
    /// The time over which the figure has the same variance as this difference.
    pub weight_ns: f64,
}

/// What is believed of the effect of a whole action.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub mean: f64,
    /// By how much more trials could move the mean of its least known step, as a standard deviation.
    pub doubt: f64,
}

/// By knob, the standard deviation of a step's effect before any trial.
pub type Doubts = [f64; 4];

#[derive(Default)]
pub struct Effects {
    steps: HashMap<Step, Evidence>,
    /// The variance of the figure over some time, times that time in nanoseconds.
    noise: f64,
    noise_measurements: f64,
}

impl Effects {
    /// The effect of `action` from `place`. The doubt is what trials of `trials_ns` in all could settle.
    pub fn expect(
        &self,
        place: Place,
        action: Action,
        doubts: Doubts,
        trials_ns: f64,
    ) -> Expectation {
        let trial_variance = self.noise() / trials_ns;
        let mut expectation = Expectation {
            mean: 0.0,
            doubt: 0.0,
        };
        for belief in self.beliefs(place, action, doubts) {
            expectation.mean += belief.mean;
            let doubt = belief.variance / (belief.variance + trial_variance).sqrt();
            expectation.doubt = expectation.doubt.max(doubt);
        }
        expectation
    }

    /// The belief about each step that `action` takes from `place`.
    fn beliefs(&self, place: Place, action: Action, doubts: Doubts) -> Vec<Belief> {
        let belief = |knob| {
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.get(&step).copied().unwrap_or_default();
            let doubt = doubts[knob as usize];
            let variance = 1.0 / (evidence.weight_ns / self.noise() + 1.0 / (doubt * doubt));
            Belief {
                mean: sign * evidence.weighted_effect / self.noise() * variance,
                variance,
            }
        };
        action.moved_knobs().map(belief).collect()
    }

    /// Adds a trial of `action` from `place`. Where it moved several knobs, each is credited with what the beliefs about
    /// the others leave unexplained, and as less certain by their doubt.
    pub fn learn(&mut self, place: Place, action: Action, doubts: Doubts, observed: Measurement) {
        let beliefs = self.beliefs(place, action, doubts);
        let expected: f64 = beliefs.iter().map(|belief| belief.mean).sum();
        let all_variance: f64 = beliefs.iter().map(|belief| belief.variance).sum();
        for (knob, own) in action.moved_knobs().zip(beliefs) {
            let effect = observed.value - (expected - own.mean);
            let variance =
                self.noise() / observed.weight_ns + (all_variance - own.variance).max(0.0);
            let weight_ns = self.noise() / variance;
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.entry(step).or_default();
            evidence.weight_ns += weight_ns;
            evidence.weighted_effect += sign * effect * weight_ns;
        }
    }

    /// Lets the trials age by the length of a period.
    pub fn age(&mut self, span_ns: f64) {
        let decay = (-span_ns / TRIAL_MEMORY_NS).exp();
        for evidence in self.steps.values_mut() {
            evidence.weight_ns *= decay;
            evidence.weighted_effect *= decay;
        }
    }

    /// Takes the noise to be that of `typical`, unless something is known of it already.
    pub fn assume_noise(&mut self, typical: Measurement) {
        if self.noise_measurements == 0.0 {
            self.measure_noise(typical);
            self.noise_measurements = ASSUMED_NOISE_MEASUREMENTS;
        }
    }

    /// Hears of a change where no move was made, which is all noise.
    pub fn measure_noise(&mut self, change: Measurement) {
        let measured = change.value * change.value * change.weight_ns;
        self.noise_measurements = NOISE_MEASUREMENTS.min(self.noise_measurements + 1.0);
        self.noise += (measured - self.noise) / self.noise_measurements;
    }

    fn noise(&self) -> f64 {
        self.noise.max(MIN_NOISE)
    }
}

/// The step that `action` takes with one knob, and 1 if it takes it upwards or else −1.
fn step_of(place: Place, action: Action, knob: Knob) -> (Step, f64) {
    let level = place.levels[knob];
    if action.direction(knob) == Direction::Up {
        (Step { knob, lower: level }, 1.0)
    } else {
        let lower = level - 1;
        (Step { knob, lower }, -1.0)
    }
}
