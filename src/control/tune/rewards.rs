//! What `pursuit` has learned, in one context, of the reward for each step of each knob.
//!
//! A step is between two neighbouring levels of one knob, and its reward is the fall in the cost J. What is kept is the
//! *surprise*: by how much the observed reward of the step up beat the predicted one. The step down has the opposite.
//! So the estimate follows the load as the prediction does, and belongs to a place, not only to a direction.
//!
//! A surprise is a normal variable. It starts at 0 with a stated doubt, and each trial narrows it by Bayes' rule.

use std::collections::HashMap;

use super::action::{Action, Direction};
use super::ladder::Place;
use crate::control::qos::Knob;

/// The time constant with which trials are forgotten, since queries and machines change. Each step that was found to be
/// bad is tried again about this often.
const TRIAL_MEMORY_NS: f64 = 600e9;

/// The noise is the mean of this many of the latest measurements, which span about five seconds.
const NOISE_MEASUREMENTS: f64 = 40.0;

/// The noise is taken to be at least this, so that nothing is divided by zero. Over a second it is 0.0001 in J.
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
    /// The sum of each trial's surprise times its weight.
    weighted_surprise: f64,
}

/// What is believed of the surprise of moving one knob one way.
#[derive(Clone, Copy)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

/// By how much J fell from one stretch of time to the next, beyond what was predicted.
#[derive(Clone, Copy)]
pub struct Surprise {
    pub value: f64,
    /// The time over which J has the same variance as this difference.
    pub weight_ns: f64,
}

/// For each knob and direction from one place, the standard deviation of the surprise before any trial.
pub type Doubts = [[f64; 3]; 4];

#[derive(Default)]
pub struct Rewards {
    steps: HashMap<Step, Evidence>,
    /// The variance of J over some time, times that time in nanoseconds.
    noise: f64,
    noise_measurements: f64,
    /// The time spent in this context.
    pub experience_ns: f64,
}

impl Rewards {
    /// The belief about each step that `action` takes from `place`.
    pub fn beliefs(&self, place: Place, action: Action, doubts: &Doubts) -> Vec<Belief> {
        let belief = |knob| {
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.get(&step).copied().unwrap_or_default();
            let doubt = doubts[knob as usize][action.direction(knob) as usize];
            let variance = 1.0 / (evidence.weight_ns / self.noise() + 1.0 / (doubt * doubt));
            Belief {
                mean: sign * evidence.weighted_surprise / self.noise() * variance,
                variance,
            }
        };
        action.moved_knobs().map(belief).collect()
    }

    /// Adds a trial of `action` from `place`. Where it moved several knobs, each is credited with what the beliefs about
    /// the others leave unexplained, and as less certain by their doubt.
    pub fn learn(&mut self, place: Place, action: Action, doubts: &Doubts, observed: Surprise) {
        let beliefs = self.beliefs(place, action, doubts);
        let expected: f64 = beliefs.iter().map(|belief| belief.mean).sum();
        let all_variance: f64 = beliefs.iter().map(|belief| belief.variance).sum();
        for (knob, own) in action.moved_knobs().zip(beliefs) {
            let surprise = observed.value - (expected - own.mean);
            let variance =
                self.noise_over(observed.weight_ns) + (all_variance - own.variance).max(0.0);
            let weight_ns = self.noise() / variance;
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.entry(step).or_default();
            evidence.weight_ns += weight_ns;
            evidence.weighted_surprise += sign * surprise * weight_ns;
        }
    }

    /// Lets the trials age by the length of a period.
    pub fn age(&mut self, span_ns: f64) {
        self.experience_ns += span_ns;
        let decay = (-span_ns / TRIAL_MEMORY_NS).exp();
        for evidence in self.steps.values_mut() {
            evidence.weight_ns *= decay;
            evidence.weighted_surprise *= decay;
        }
    }

    /// Hears of a surprise where no move was made, which is all noise.
    pub fn measure_noise(&mut self, surprise: Surprise) {
        let measured = surprise.value * surprise.value * surprise.weight_ns;
        self.noise_measurements = NOISE_MEASUREMENTS.min(self.noise_measurements + 1.0);
        self.noise += (measured - self.noise) / self.noise_measurements;
    }

    fn noise(&self) -> f64 {
        self.noise.max(MIN_NOISE)
    }

    /// The variance of J over so long a time.
    pub fn noise_over(&self, span_ns: f64) -> f64 {
        self.noise() / span_ns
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
