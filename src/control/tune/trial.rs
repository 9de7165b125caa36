//! Measures the reward of a move: the fall in the observed cost J, less what the change of load alone explains.
//!
//! J is measured before the move and after it. Each side is compared with what the model predicts at that side's own
//! rate, so a change of rate cancels. Both predictions use the costs from before the move. Costs that were measured
//! after it would already hold its effect, and hide it.

use std::collections::VecDeque;

use super::action::Action;
use super::ladder::Place;
use super::model::Model;
use super::predict::predict;
use super::rewards::{Belief, Doubts, Rewards};
use crate::control::qos::{Observation, Score, Settings};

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

impl MeasuredPeriod {
    /// By how much its cost was above the prediction.
    fn excess(&self, model: &Model) -> f64 {
        self.cost - predict(model, self.settings, self.packets_per_ns)
    }
}

/// The periods since the last move.
#[derive(Default)]
pub struct Stay {
    periods: VecDeque<MeasuredPeriod>,
}

impl Stay {
    /// Adds a period, in which the backlog grew by this many packets, weighted by priority.
    pub fn add(
        &mut self,
        observation: &Observation,
        backlog_growth: f64,
        model: &Model,
        rewards: &mut Rewards,
    ) {
        let period = MeasuredPeriod {
            settings: observation.settings,
            packets_per_ns: observation.rate(),
            span_ns: observation.span_ns(),
            cost: Score::of(observation).cost_with_backlog(backlog_growth),
        };
        if let Some(last) = self.periods.back() {
            let difference = period.excess(model) - last.excess(model);
            rewards.measure_noise(difference, [last.span_ns, period.span_ns]);
        }
        if self.periods.len() == MAX_PERIODS {
            self.periods.pop_front();
        }
        self.periods.push_back(period);
    }

    pub fn span_ns(&self) -> f64 {
        self.periods.iter().map(|period| period.span_ns).sum()
    }

    /// By how much its cost was above the prediction, on average.
    fn excess(&self, model: &Model) -> f64 {
        let excesses = self
            .periods
            .iter()
            .map(|period| period.excess(model) * period.span_ns);
        excesses.sum::<f64>() / self.span_ns()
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
    /// Ends it with the stay that followed the move, and learns from it. Its error is at least `min_deviation`.
    pub fn conclude(self, after: &Stay, min_deviation: f64, rewards: &mut Rewards) {
        let noise = rewards.noise_over(self.before.span_ns()) + rewards.noise_over(after.span_ns());
        let observed = Belief {
            mean: self.before.excess(&self.model) - after.excess(&self.model),
            variance: noise.max(min_deviation * min_deviation),
        };
        rewards.learn(self.from, self.action, &self.doubts, observed);
    }
}
