//! A learning automaton's probability for each of the 81 actions. They always sum to 1.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::action::Action;
use super::tuner::Decision;
use crate::control::qos::{Bounds, Knob, Settings};

#[derive(Clone, Copy)]
pub struct Probabilities {
    /// By the action's number.
    pub of_action: [f64; Action::COUNT],
}

impl Default for Probabilities {
    fn default() -> Self {
        Self {
            of_action: [1.0 / Action::COUNT as f64; Action::COUNT],
        }
    }
}

impl Probabilities {
    /// Moves this part of the way to certainty of `action`.
    pub fn move_towards(&mut self, action: Action, part: f64) {
        for (other, probability) in Action::all().zip(&mut self.of_action) {
            *probability = if other == action {
                *probability + part * (1.0 - *probability)
            } else {
                (1.0 - part) * *probability
            };
        }
    }

    /// Draws one of the allowed actions, of which at least one must be possible.
    pub fn draw(
        &self,
        rng: &mut Xoshiro256PlusPlus,
        is_allowed: impl Fn(Action) -> bool,
    ) -> Action {
        let mut weights = self.of_action;
        for (action, weight) in Action::all().zip(&mut weights) {
            if !is_allowed(action) {
                *weight = 0.0;
            }
        }
        let distribution = WeightedIndex::new(weights).expect("an allowed action is possible");
        Action::numbered(rng.sample(distribution))
    }

    /// A decision that also reports the probabilities, summed for each knob and direction.
    pub fn decision(&self, settings: Settings, reason: String, bounds: &Bounds) -> Decision {
        let mut by_knob = [[0.0; 3]; 4];
        let mut keep_all = 0.0;
        for (action, probability) in Action::all().zip(self.of_action) {
            for knob in Knob::ALL {
                by_knob[knob as usize][action.direction(knob) as usize] += probability;
            }
            if action.moved_knobs().all(|knob| bounds.is_held(knob)) {
                keep_all += probability;
            }
        }
        Decision {
            probabilities: Some(by_knob),
            keep_all,
            ..Decision::new(settings, reason)
        }
    }
}
