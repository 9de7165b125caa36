//! The estimate of each action's reward in one context. The reward is the fall in the cost J.
//!
//! An estimate is the model's prediction, corrected by the two things that trials have shown of the action's steps: the
//! speed-up and the surprise, which `trial` describes. So it follows the load as the prediction does.

use super::action::Action;
use super::effects::{Doubts, Effects, Measurement};
use super::ladder::{Mask, Place};
use super::model::Model;
use super::predict::{predict, predict_at_speed};
use super::trial::{Outcome, Trial};
use crate::control::qos::Bounds;

/// Before any trial, how far a step of the quantum, the buffer, the workers or the active queries may change the speed.
/// The doubt about a worker is as large as what one of four adds, so even that can be found to be harmful.
const SPEEDUP_DOUBTS: Doubts = [0.05, 0.07, 0.25, 0.05];

/// The same for the surprise, as a part of J.
const SURPRISE_DOUBT_PART: f64 = 0.01;

/// Until they are measured, the noise of a trial's speed-up, and that of its surprise as a part of J. Both are on the high
/// side of what the simulator shows. They are for a trial of this weight.
const ASSUMED_SPEEDUP_NOISE: f64 = 0.07;
const ASSUMED_SURPRISE_NOISE_PART: f64 = 0.3;
const ASSUMED_NOISE_WEIGHT_NS: f64 = 100e6;

/// A doubt counts as far as trials of this length in all could settle it, which is three trials.
const TRIALS_NS: f64 = 600e6;

/// At first an action is valued at this many doubts above its estimate. Less left poor settings in place in the simulator.
const FIRST_OPTIMISM: f64 = 1.4;

/// That grows with the square root of the logarithm of the context's time in this unit, as in UCB (Auer and others,
/// 2002). So where J is noisy, trials wait until there is time for them to pay.
const EXPERIENCE_UNIT_NS: f64 = 60e9;

/// Moving a knob must be worth this part of J, so that the settings come to rest.
const MARGIN_PART_OF_COST: f64 = 0.005;

/// The worth of speed is found from a machine that is slower by this part.
const SPEED_STEP: f64 = 0.05;

#[derive(Default)]
pub struct Rewards {
    speedups: Effects,
    surprises: Effects,
    /// The time spent in this context.
    experience_ns: f64,
}

/// What is expected of an action that the mask allows.
pub struct Estimate {
    pub action: Action,
    /// Where it leads.
    pub place: Place,
    pub reward: f64,
    /// How much better it may turn out, if it is tried.
    pub hope: f64,
}

fn surprise_doubts(cost: f64) -> Doubts {
    [SURPRISE_DOUBT_PART * cost; 4]
}

impl Rewards {
    /// Takes in a period at this predicted cost, and what a trial with no move would have shown in it.
    pub fn observe(&mut self, span_ns: f64, cost: f64, null_outcome: Option<Outcome>) {
        self.experience_ns += span_ns;
        self.speedups.age(span_ns);
        self.surprises.age(span_ns);

        let typical = |value| Measurement {
            value,
            weight_ns: ASSUMED_NOISE_WEIGHT_NS,
        };
        self.speedups.assume_noise(typical(ASSUMED_SPEEDUP_NOISE));
        self.surprises
            .assume_noise(typical(ASSUMED_SURPRISE_NOISE_PART * cost));
        if let Some(outcome) = null_outcome {
            self.speedups.measure_noise(outcome.speedup);
            self.surprises.measure_noise(outcome.surprise);
        }
    }

    pub fn learn(&mut self, trial: &Trial, outcome: Outcome) {
        let Trial { from, action, .. } = *trial;
        self.speedups
            .learn(from, action, SPEEDUP_DOUBTS, outcome.speedup);
        self.surprises
            .learn(from, action, surprise_doubts(trial.cost), outcome.surprise);
    }

    /// An estimate for every action from `place` that `mask` allows.
    pub fn estimates(
        &self,
        model: &Model,
        place: Place,
        mask: &Mask,
        bounds: &Bounds,
    ) -> Vec<Estimate> {
        let settings = place.settings(model, bounds);
        let cost = predict(model, settings);
        let cost_if_slower = predict_at_speed(model, settings, 1.0 - SPEED_STEP);
        let worth_of_speed = (cost_if_slower - cost) / SPEED_STEP;
        let optimism =
            FIRST_OPTIMISM * (1.0 + (self.experience_ns / EXPERIENCE_UNIT_NS).ln_1p()).sqrt();

        let mut estimates = Vec::new();
        for action in Action::all() {
            let Some(next) = place.after(action, mask) else {
                continue;
            };
            let speedup = self
                .speedups
                .expect(place, action, SPEEDUP_DOUBTS, TRIALS_NS);
            let surprise = self
                .surprises
                .expect(place, action, surprise_doubts(cost), TRIALS_NS);
            let next_settings = next.settings(model, bounds);
            let next_cost = predict_at_speed(model, next_settings, speedup.mean.exp());
            let margin = MARGIN_PART_OF_COST * cost * action.moved_knobs().count() as f64;
            estimates.push(Estimate {
                action,
                place: next,
                reward: cost - next_cost + surprise.mean - margin,
                // Only the largest doubt counts, so that steps are tried one at a time.
                hope: optimism * surprise.doubt.max(worth_of_speed * speedup.doubt),
            });
        }
        estimates
    }
}
