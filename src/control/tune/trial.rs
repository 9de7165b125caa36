//! Measures the reward of a move: the fall in the observed cost J, less what the change of load alone explains.
//!
//! J is measured before the move and after it. Each side is compared with what the model predicts at that side's own
//! rate, so a change of rate cancels. Both predictions use the costs from before the move. Costs that were measured
//! after it would already hold its effect, and hide it.

use super::action::Action;
use super::ladder::Place;
use super::model::Model;
use super::predict::predict_at_rate;
use super::rewards::{Doubts, Surprise};
use crate::control::qos::{Observation, Score, Settings};

/// A move is judged by this many periods, and no other is made before. More would judge it better, and make a bad one
/// cost more.
pub const TRIAL_PERIODS: usize = 2;

/// A stay is judged by this many of its latest periods, which is about a second. Older ones are of another load.
const MAX_PERIODS: usize = 10;

/// One period, as it was measured.
#[derive(Clone, Copy)]
struct MeasuredPeriod {
    settings: Settings,
    packets_per_ns: f64,
    span_ns: f64,
    cost: f64,
}

fn span_ns(periods: &[MeasuredPeriod]) -> f64 {
    periods.iter().map(|period| period.span_ns).sum()
}

/// By how much the cost of some periods was above the prediction, on average.
fn excess(periods: &[MeasuredPeriod], model: &Model) -> f64 {
    let mut sum = 0.0;
    for period in periods {
        let predicted = predict_at_rate(model, period.settings, period.packets_per_ns);
        sum += (period.cost - predicted) * period.span_ns;
    }
    sum / span_ns(periods)
}

fn surprise(before: &[MeasuredPeriod], after: &[MeasuredPeriod], model: &Model) -> Surprise {
    Surprise {
        value: excess(before, model) - excess(after, model),
        weight_ns: 1.0 / (1.0 / span_ns(before) + 1.0 / span_ns(after)),
    }
}

/// The periods since the last move.
#[derive(Default)]
pub struct Stay {
    /// Oldest first.
    periods: Vec<MeasuredPeriod>,
}

impl Stay {
    /// Adds a period, in which the backlog grew by this many packets, weighted by priority.
    pub fn add(&mut self, observation: &Observation, backlog_growth: f64) {
        if self.periods.len() == MAX_PERIODS {
            self.periods.remove(0);
        }
        self.periods.push(MeasuredPeriod {
            settings: observation.settings,
            packets_per_ns: observation.rate(),
            span_ns: observation.span_ns(),
            cost: Score::of(observation).cost_with_backlog(backlog_growth),
        });
    }

    pub fn period_count(&self) -> usize {
        self.periods.len()
    }

    /// What a trial that made no move would have found in its last periods. `None` if the stay is too short for one.
    pub fn null_surprise(&self, model: &Model) -> Option<Surprise> {
        if self.periods.len() < 2 * TRIAL_PERIODS {
            return None;
        }
        let (before, after) = self.periods.split_at(self.periods.len() - TRIAL_PERIODS);
        Some(surprise(before, after, model))
    }
}

/// A move whose reward is being measured.
pub struct Trial {
    pub from: Place,
    pub action: Action,
    pub doubts: Doubts,
    /// As it was at the move.
    pub model: Model,
    pub before: Stay,
}

impl Trial {
    /// By how much the reward beat the prediction, given the stay that followed the move.
    pub fn surprise(&self, after: &Stay) -> Surprise {
        surprise(&self.before.periods, &after.periods, &self.model)
    }
}
