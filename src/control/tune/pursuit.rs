//! The default tuner: a pursuit learning automaton (Thathachar and Sastry, 1986) over the 81 actions.
//!
//! It keeps an estimate of each action's reward. Each period its probabilities move towards the action with the best
//! estimate, and the move is drawn from them. We depart from the published scheme in three ways:
//!
//! - There is one automaton for each context, since "up" is right under one load and wrong under another.
//! - An estimate starts as the model's prediction, and the observed rewards override that as they add up.
//! - An action is valued at its estimate plus its doubt. So each step is tried until it is known, and not at random
//!   for ever, which would lose packets for nothing.

use rand_xoshiro::Xoshiro256PlusPlus;

use super::action::{Action, describe_changes};
use super::ladder::{Mask, Place};
use super::model::Model;
use super::predict::predict;
use super::probabilities::Probabilities;
use super::rewards::{Estimate, Rewards};
use super::trial::{Stay, TRIAL_PERIODS, Trial};
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Observation};

/// The usual period. It holds about ten batches, which is enough to measure J by.
const PERIOD_NS: u64 = 100_000_000;

/// A period lasts until it has this many packets, or for the longest time, so that an idle engine mostly sleeps.
const MIN_PERIOD_PACKETS: u64 = 200;
const MAX_PERIOD_NS: u64 = 800_000_000;

/// A shift of the load ends a period as early as this, which is two of the longest batches at the default target.
const MIN_PERIOD_NS: u64 = 25_000_000;

/// After a shift of the load, the costs and the shares take about this many periods to settle. Those are not learned from.
const SETTLING_PERIODS: u32 = 4;

/// A step is tried only from a stay of this many periods, which also measures the noise.
const PERIODS_BEFORE_TRIAL: usize = 2 * TRIAL_PERIODS;

/// The part of the way to certainty of the best action that the probabilities move each period. A new best action is
/// drawn in one of the first two periods, nine times in ten.
const PURSUIT_RATE: f64 = 0.5;

/// An action is not drawn if it is worth less than this part of the best one, whatever its probability still is.
const MIN_PART_OF_BEST: f64 = 0.5;

/// Outside overload, no step is tried that is predicted to cost more than this, which is the cost of one core. So
/// nothing is lost for the sake of learning while there is time for every packet.
const MAX_HARMLESS_COST: f64 = 0.05;

/// In overload, at least this part of the workers is kept at each move. Fewer may do better if they slow each other,
/// but a trial of half as many would cost too much.
const MIN_PART_OF_WORKERS: f64 = 2.0 / 3.0;

/// The load is light below the first utilisation, where queueing is rare. It is an overload above the second, where
/// loss is certain.
const LIGHT_UTILISATION: f64 = 0.7;
const OVERLOAD_UTILISATION: f64 = 1.05;

/// The kinds of load that are learned apart. They go by the load alone. A context chosen by a bad period would reward
/// any move, since the next period is usually better.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Light,
    Busy,
    Overload,
}

impl Context {
    const COUNT: usize = 3;

    fn of(utilisation: f64) -> Self {
        match utilisation {
            ..LIGHT_UTILISATION => Self::Light,
            ..OVERLOAD_UTILISATION => Self::Busy,
            _ => Self::Overload,
        }
    }
}

/// What has been learned in one context.
#[derive(Default)]
struct Automaton {
    probabilities: Probabilities,
    rewards: Rewards,
}

/// The default tuner.
pub struct Pursuit {
    rng: Xoshiro256PlusPlus,
    /// If false, every estimate stays the model's prediction. That is only for comparison.
    is_learning: bool,
    /// The load and the machine, as measured up to the last period.
    model: Model,
    /// By context.
    automata: [Automaton; Context::COUNT],
    /// That of the last period.
    context: Context,
    /// `None` until the first decision.
    place: Option<Place>,
    /// How many more periods pass before any is learned from.
    settling_periods: u32,
    /// The periods at that place since then.
    stay: Stay,
    /// The move that led there and its context, until its reward is known.
    trial: Option<(Trial, Context)>,
    /// The backlog at the end of the last period, weighted by priority.
    backlog: f64,
}

impl Pursuit {
    pub fn new(rng: Xoshiro256PlusPlus, cores: f64, is_learning: bool) -> Self {
        Self {
            rng,
            is_learning,
            model: Model::new(cores),
            automata: Default::default(),
            context: Context::Light,
            place: None,
            settling_periods: 0,
            stay: Stay::default(),
            trial: None,
            backlog: 0.0,
        }
    }

    /// By how much the backlog grew in a period.
    fn take_backlog_growth(&mut self, observation: &Observation) -> f64 {
        let backlogs = observation
            .queries
            .iter()
            .map(|stats| stats.weight() * stats.backlog as f64);
        let before = std::mem::replace(&mut self.backlog, backlogs.sum());
        self.backlog - before
    }

    /// Starts afresh at `place`, with no move to judge.
    fn restart_at(&mut self, place: Place) {
        self.place = Some(place);
        self.settling_periods = SETTLING_PERIODS;
        self.stay = Stay::default();
        self.trial = None;
    }

    /// Takes in a period, and the reward of the last move once that is known. Returns whether another may be made.
    fn learn(&mut self, observation: &Observation, backlog_growth: f64) -> bool {
        if self.settling_periods > 0 {
            self.settling_periods -= 1;
            return true;
        }
        self.stay.add(observation, backlog_growth, &self.model);
        self.automata[self.context as usize].rewards.observe(
            observation.span_ns(),
            predict(&self.model, observation.settings),
            self.stay.null_outcome(&self.model),
        );

        if let Some((trial, context)) = self.trial.take_if(|(trial, _)| trial.is_over(&self.stay))
            && self.is_learning
        {
            let rewards = &mut self.automata[context as usize].rewards;
            rewards.learn(&trial, trial.outcome(&self.stay));
        }
        self.trial.is_none()
    }

    /// Pursues the best action, draws one and makes it. Returns the reason.
    fn make_move(&mut self, place: Place, mask: &Mask, bounds: &Bounds) -> String {
        let automaton = &mut self.automata[self.context as usize];
        let estimates = automaton
            .rewards
            .estimates(&self.model, place, mask, bounds);
        let is_ready_to_try = self.is_learning && self.stay.period_count() >= PERIODS_BEFORE_TRIAL;
        let value = |estimate: &Estimate| {
            let is_affordable =
                self.context == Context::Overload || estimate.reward > -MAX_HARMLESS_COST;
            if is_ready_to_try && is_affordable {
                estimate.reward + estimate.hope
            } else {
                estimate.reward
            }
        };
        let best = estimates
            .iter()
            .max_by(|a, b| value(a).total_cmp(&value(b)));
        let best = best.expect("keeping every knob is allowed");
        let estimate_for = |action| estimates.iter().find(|estimate| estimate.action == action);

        let probabilities = &mut automaton.probabilities;
        probabilities.move_towards(best.action, PURSUIT_RATE);
        let action = probabilities.draw(&mut self.rng, |action| {
            let is_good = |estimate: &Estimate| value(estimate) >= MIN_PART_OF_BEST * value(best);
            action == Action::KEEP || estimate_for(action).is_some_and(is_good)
        });
        let Some(drawn) = estimate_for(action).filter(|_| action != Action::KEEP) else {
            return "steady".into();
        };

        let trial = Trial {
            from: place,
            action,
            cost: predict(&self.model, place.settings(&self.model, bounds)),
            model: self.model.clone(),
            before: std::mem::take(&mut self.stay),
        };
        // A move that is made while the load settles has nothing to be compared with.
        if trial.before.period_count() > 0 {
            self.trial = Some((trial, self.context));
        }
        self.place = Some(drawn.place);
        let purpose = if drawn.reward > 0.0 {
            "to lower the cost"
        } else {
            "as a trial"
        };
        format!(
            "{} {purpose}",
            describe_changes(place.levels, drawn.place.levels)
        )
    }

    /// The steps of one decision, after the model has taken in the period. Returns the reason.
    fn step(
        &mut self,
        observation: &Observation,
        backlog_growth: f64,
        has_shifted: bool,
        bounds: &Bounds,
    ) -> String {
        let was_overload = self.context == Context::Overload;
        self.context = Context::of(self.model.utilisation(observation.settings.workers));
        let last_place = self
            .place
            .unwrap_or_else(|| Place::near(observation.settings, &self.model));

        let mut min_workers = None;
        if was_overload && self.context == Context::Overload && !has_shifted {
            min_workers =
                Some((MIN_PART_OF_WORKERS * last_place.levels.workers as f64).ceil() as u64);
        }
        let mask = Mask::new(&self.model, bounds, min_workers);
        let place = mask.clamp(last_place);
        if self.place != Some(place) || has_shifted {
            self.restart_at(place);
            let changes =
                describe_changes(observation.settings, place.settings(&self.model, bounds));
            return format!("{changes} to fit the load");
        }

        if !self.learn(observation, backlog_growth) {
            return "steady".into();
        }
        self.make_move(place, &mask, bounds)
    }
}

impl Tuner for Pursuit {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        let has_shifted = self.model.is_rate_unusual(observation);
        let backlog_growth = self.take_backlog_growth(observation);
        self.model.update(observation);

        let mut settings = observation.settings;
        let mut reason = "steady".into();
        if self.model.can_predict() {
            reason = self.step(observation, backlog_growth, has_shifted, bounds);
            settings = self
                .place
                .map_or(settings, |place| place.settings(&self.model, bounds));
        }
        let probabilities = &self.automata[self.context as usize].probabilities;
        probabilities.decision(settings, reason, bounds)
    }

    fn is_due(&self, observation: &Observation) -> bool {
        let elapsed_ns = observation.end_ns - observation.start_ns;
        let packets: u64 = observation.arrivals.iter().sum();
        elapsed_ns >= MAX_PERIOD_NS
            || (elapsed_ns >= PERIOD_NS && packets >= MIN_PERIOD_PACKETS)
            || (elapsed_ns >= MIN_PERIOD_NS && self.model.is_rate_unusual(observation))
    }

    fn holds_target(&self) -> bool {
        true
    }
}
