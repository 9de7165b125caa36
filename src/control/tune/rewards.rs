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

/// The weight of the newest pair of periods in the estimate of the noise. It averages about two seconds.
const NEWEST_NOISE_WEIGHT: f64 = 0.05;

/// The step between the level `lower` of a knob and the one above it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    knob: Knob,
    lower: u64,
}

/// The trials of one step.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// The sum of one over each trial's variance.
    precision: f64,
    /// The sum of each trial's surprise over its variance.
    weighted_surprise: f64,
}

/// What is believed of the surprise of moving one knob one way.
#[derive(Clone, Copy)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

/// For each knob and direction from one place, the standard deviation of the surprise before any trial.
pub type Doubts = [[f64; 3]; 4];

#[derive(Default)]
pub struct Rewards {
    steps: HashMap<Step, Evidence>,
    /// The variance of one period's J, times the period's length; `None` until two periods have been compared.
    noise: Option<f64>,
}

impl Rewards {
    /// The belief about each step that `action` takes from `place`.
    pub fn beliefs(&self, place: Place, action: Action, doubts: &Doubts) -> Vec<Belief> {
        let belief = |knob| {
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.get(&step).copied().unwrap_or_default();
            let doubt = doubts[knob as usize][action.direction(knob) as usize];
            let variance = 1.0 / (evidence.precision + 1.0 / (doubt * doubt));
            Belief {
                mean: sign * evidence.weighted_surprise * variance,
                variance,
            }
        };
        action.moved_knobs().map(belief).collect()
    }

    /// Adds a trial of `action` from `place`. Where it moved several knobs, each is credited with what the beliefs about
    /// the others leave unexplained, and as less certain by their doubt.
    pub fn learn(&mut self, place: Place, action: Action, doubts: &Doubts, observed: Belief) {
        let beliefs = self.beliefs(place, action, doubts);
        let expected: f64 = beliefs.iter().map(|belief| belief.mean).sum();
        let all_variance: f64 = beliefs.iter().map(|belief| belief.variance).sum();
        for (knob, own) in action.moved_knobs().zip(beliefs) {
            let surprise = observed.mean - (expected - own.mean);
            let variance = observed.variance + (all_variance - own.variance).max(0.0);
            let (step, sign) = step_of(place, action, knob);
            let evidence = self.steps.entry(step).or_default();
            evidence.precision += 1.0 / variance;
            evidence.weighted_surprise += sign * surprise / variance;
        }
    }

    /// Lets the trials age by the length of a period.
    pub fn age(&mut self, span_ns: f64) {
        let decay = (-span_ns / TRIAL_MEMORY_NS).exp();
        for evidence in self.steps.values_mut() {
            evidence.precision *= decay;
            evidence.weighted_surprise *= decay;
        }
    }

    /// Hears by how much two periods at one place differed in J, beyond what their rates explain.
    pub fn measure_noise(&mut self, difference: f64, spans_ns: [f64; 2]) {
        let measured = difference * difference / (1.0 / spans_ns[0] + 1.0 / spans_ns[1]);
        let noise = self.noise.get_or_insert(measured);
        *noise += NEWEST_NOISE_WEIGHT * (measured - *noise);
    }

    /// The variance of J over so long a time, as far as it has been measured.
    pub fn noise_over(&self, span_ns: f64) -> f64 {
        self.noise.unwrap_or(0.0) / span_ns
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
