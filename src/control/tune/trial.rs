//! Measures the reward of a move: the fall in the observed cost J, less what the change of load alone explains.
//!
//! J is measured before the move and after it. Each side is compared with what the model predicts at that side's own
//! rate, so a change of rate cancels. Both predictions use the costs from before the move. Costs that were measured
//! after it would already hold its effect, and hide it.
//!
//! The reward is kept in two parts, since one is known far sooner than the other:
//!
//! - The *speed-up* is the logarithm of how much more throughput a core gave. One trial measures it to a few percent.
//! - The *surprise* is the rest of the fall in J that the model did not predict. It comes from idle time, from response
//!   times over the target and from how the loss fell on the queries, and it takes seconds to measure.

use super::action::{Action, Direction};
use super::effects::Measurement;
use super::ladder::Place;
use super::model::Model;
use super::predict::predict_at_rate;
use crate::control::qos::{Knob, Observation, Score, Settings, Work};

/// A move is judged by this many periods, and no other is made before. More would judge it better, and make a bad one
/// cost more.
pub const TRIAL_PERIODS: usize = 2;

/// A move of the buffer needs more, since it has no effect until a backlog has had time to build.
const BUFFER_TRIAL_PERIODS: usize = 5;

/// A stay is judged by this many of its latest periods, which is about a second. Older ones are of another load.
const MAX_PERIODS: usize = 10;

/// One period, as it was measured.
struct MeasuredPeriod {
    settings: Settings,
    packets_per_ns: f64,
    span_ns: f64,
    cost: f64,
    /// By query.
    work: Vec<Work>,
}

/// What a move was seen to do.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub speedup: Measurement,
    pub surprise: Measurement,
}

fn span_ns(periods: &[MeasuredPeriod]) -> f64 {
    periods.iter().map(|period| period.span_ns).sum()
}

/// The mean of a figure over the time of some periods.
fn mean(periods: &[MeasuredPeriod], figure: impl Fn(&MeasuredPeriod) -> f64) -> f64 {
    let weighted = periods.iter().map(|period| figure(period) * period.span_ns);
    weighted.sum::<f64>() / span_ns(periods)
}

fn outcome(before: &[MeasuredPeriod], after: &[MeasuredPeriod], model: &Model) -> Outcome {
    let log_slowdown = |period: &MeasuredPeriod| model.slowdown(&period.work).ln();
    let speedup = mean(before, log_slowdown) - mean(after, log_slowdown);

    // Faster workers are as busy as they would be at a lower rate.
    let excess_at = |speed: f64, period: &MeasuredPeriod| {
        period.cost - predict_at_rate(model, period.settings, period.packets_per_ns / speed)
    };
    let excess_before = mean(before, |period| excess_at(1.0, period));
    let excess_after = mean(after, |period| excess_at(speedup.exp(), period));

    let weight_ns = 1.0 / (1.0 / span_ns(before) + 1.0 / span_ns(after));
    let measurement = |value| Measurement { value, weight_ns };
    Outcome {
        speedup: measurement(speedup),
        surprise: measurement(excess_before - excess_after),
    }
}

/// The periods since the last move.
#[derive(Default)]
pub struct Stay {
    /// Oldest first.
    periods: Vec<MeasuredPeriod>,
}

impl Stay {
    /// Adds a period, in which the backlog grew by this many packets, weighted by priority. `model` has taken it in.
    pub fn add(&mut self, observation: &Observation, backlog_growth: f64, model: &Model) {
        if self.periods.len() == MAX_PERIODS {
            self.periods.remove(0);
        }
        self.periods.push(MeasuredPeriod {
            settings: observation.settings,
            packets_per_ns: observation.rate(),
            span_ns: observation.span_ns(),
            cost: Score::of(observation).cost_with_backlog(backlog_growth),
            work: model.last_work(),
        });
    }

    pub fn period_count(&self) -> usize {
        self.periods.len()
    }

    /// What a trial that made no move would have found in its last periods. `None` if the stay is too short for one.
    pub fn null_outcome(&self, model: &Model) -> Option<Outcome> {
        if self.periods.len() < 2 * TRIAL_PERIODS {
            return None;
        }
        let (before, after) = self.periods.split_at(self.periods.len() - TRIAL_PERIODS);
        Some(outcome(before, after, model))
    }
}

/// A move whose reward is being measured.
pub struct Trial {
    pub from: Place,
    pub action: Action,
    /// The predicted cost of staying, and the model, as they were at the move.
    pub cost: f64,
    pub model: Model,
    pub before: Stay,
}

impl Trial {
    /// Whether the stay that followed is long enough to judge it by.
    pub fn is_over(&self, after: &Stay) -> bool {
        let periods = match self.action.direction(Knob::Buffer) {
            Direction::Keep => TRIAL_PERIODS,
            Direction::Down | Direction::Up => BUFFER_TRIAL_PERIODS,
        };
        after.period_count() >= periods
    }

    /// What it did, given the stay that followed.
    pub fn outcome(&self, after: &Stay) -> Outcome {
        outcome(&self.before.periods, &after.periods, &self.model)
    }
}
