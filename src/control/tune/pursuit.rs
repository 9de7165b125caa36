//! The default tuner: a search, one knob at a time, over the costs that a model of the load predicts.
//!
//! Each period it updates the model, brings each knob within its limits, and estimates the cost of a step down and a
//! step up. Those estimates alone choose the best move; chance decides only whether a small gain is taken now or in a
//! later period.
//!
//! That chance is the pursuit rule of learning automata: each knob has probabilities of down, keep and up, which move
//! toward whichever is estimated best. They damp changes: a move that has just become the best is made about half the
//! time, and more often the longer it stays so. Unlike those in `paper`, they are never rewarded for what a move
//! achieved. Measurements reach them only through the model.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::action::Direction;
use super::estimate::Estimator;
use super::knob_search::{KnobSearch, Move, SearchedKnob};
use super::limits;
use super::model::{Model, Shift};
use super::period::AdaptivePeriod;
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Knob, Observation, Settings};

/// A move that lowers the cost J by more than this is made without a draw. It is worth half a percent of loss.
const LARGE_GAIN: f64 = 0.05;

/// The share of the way to its goal that a probability moves each period. More reacts sooner, and less damps more.
const PURSUIT_RATE: f64 = 0.5;

/// The goal of the probability of each move that is not the best. It is above zero so that no move becomes impossible.
const MIN_PROBABILITY: f64 = 0.02;

/// The goal of the probability of the best move: all that the other two leave.
const MAX_PROBABILITY: f64 = 1.0 - 2.0 * MIN_PROBABILITY;

/// The default tuner.
pub struct Pursuit {
    /// The load and the machine, as measured up to the last period.
    model: Model,
    /// Decides whether a best move is made now.
    automaton: PursuitAutomaton,
    /// Decides when the current period ends.
    period: AdaptivePeriod,
}

impl Pursuit {
    pub fn new(rng: Xoshiro256PlusPlus, cores: f64) -> Self {
        Self {
            model: Model::new(cores),
            automaton: PursuitAutomaton::new(rng),
            period: AdaptivePeriod::new(),
        }
    }
}

impl Tuner for Pursuit {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        self.model.update(observation);

        let mut draft = Draft {
            model: &self.model,
            bounds,
            estimator: Estimator::new(&self.model, bounds),
            settings: observation.settings,
            reasons: Vec::new(),
        };
        if self.model.can_estimate(observation) {
            match self.model.shift {
                Some(Shift::Load) => draft.reasons.push("the load shifted"),
                Some(Shift::FewerCores) => draft.reasons.push("fewer cores are free"),
                None => {}
            }
            // The buffer is last, since how much of it drains in time depends on the workers and the quantum.
            draft.tune(SearchedKnob::Workers, &mut self.automaton);
            draft.set_active_queries(&mut self.automaton);
            draft.tune(SearchedKnob::Quantum, &mut self.automaton);
            draft.tune(SearchedKnob::Buffer, &mut self.automaton);
        }

        self.period.start_next(observation, &self.model);
        Decision {
            settings: draft.settings,
            buffers: limits::buffers(&self.model, draft.settings, bounds),
            reason: draft.reason(),
            probabilities: Some(self.automaton.probabilities),
            keep_all: self.automaton.probability_of_keeping_all(bounds),
        }
    }

    fn is_due(&self, observation: &Observation) -> bool {
        self.period.is_due(observation, &self.model)
    }

    fn holds_target(&self) -> bool {
        true
    }
}

/// A decision while it is being made.
struct Draft<'a> {
    model: &'a Model,
    /// What the user and the machine allow.
    bounds: &'a Bounds,
    estimator: Estimator<'a>,
    /// The last period's settings at first. Each knob changes in its turn.
    settings: Settings,
    /// Why they have changed so far.
    reasons: Vec<&'static str>,
}

impl Draft<'_> {
    /// Brings one knob within its limits, and then moves it as far as the estimates favour.
    fn tune(&mut self, searched: SearchedKnob, automaton: &mut PursuitAutomaton) {
        let knob = searched.knob();
        let allowed = limits::allowed_settings(self.model, self.settings, self.bounds);

        let previous = self.settings[knob];
        let start = allowed.clamp(self.settings)[knob];
        self.settings[knob] = start;
        if let Some(reason) = searched.reason_for_limiting(previous, start) {
            self.reasons.push(reason);
        }

        let mut search = KnobSearch {
            searched,
            allowed,
            target_ns: self.model.target_ns,
            estimator: &mut self.estimator,
        };
        let best = search.best_move(self.settings);
        let direction = automaton.choose(knob, best, self.model);
        if direction == Direction::Keep {
            return;
        }

        self.settings = search.walk(self.settings, direction);
        if let Some(reason) = searched.reason_for_moving(best, start, self.settings[knob]) {
            self.reasons.push(reason);
        }
    }

    /// Suspends or resumes queries. The limits leave this knob one value, so there is nothing to search.
    fn set_active_queries(&mut self, automaton: &mut PursuitAutomaton) {
        let allowed = limits::allowed_settings(self.model, self.settings, self.bounds);
        let active_queries = allowed.max.active_queries;
        if active_queries < self.settings.active_queries {
            self.reasons.push("starved queries suspended");
        } else if active_queries > self.settings.active_queries {
            self.reasons.push("queries resumed");
        }
        self.settings.active_queries = active_queries;

        // The report shows probabilities for all four knobs, so the automaton takes its step for this one too.
        automaton.choose(Knob::Active, Move::KEEP, self.model);
    }

    /// A small change that only follows the limits has no reason, and counts as steady.
    fn reason(&self) -> String {
        if self.reasons.is_empty() {
            return "steady".into();
        }
        self.reasons.join("; ")
    }
}

/// The probabilities of the moves, and the draw among them.
struct PursuitAutomaton {
    rng: Xoshiro256PlusPlus,
    /// For each knob, the probabilities of down, keep and up. They start equal, and change at each `choose`.
    probabilities: [[f64; 3]; 4],
}

impl PursuitAutomaton {
    fn new(rng: Xoshiro256PlusPlus) -> Self {
        Self {
            rng,
            probabilities: [[1.0 / 3.0; 3]; 4],
        }
    }

    /// Moves a knob's probabilities toward its best move, and returns either that move's direction or `Keep`.
    fn choose(&mut self, knob: Knob, best: Move, model: &Model) -> Direction {
        let probabilities = &mut self.probabilities[knob as usize];
        for (probability, direction) in probabilities.iter_mut().zip(Direction::ALL) {
            let goal = if direction == best.direction {
                MAX_PROBABILITY
            } else {
                MIN_PROBABILITY
            };
            *probability += PURSUIT_RATE * (goal - *probability);
        }

        // After a shift the probabilities describe a load that is gone, and a large gain costs too much to put off.
        if model.shift.is_some() || best.gain > LARGE_GAIN {
            return best.direction;
        }

        // A move that is estimated to be worse than the best is never tried.
        let mut weights = [0.0; 3];
        for direction in [best.direction, Direction::Keep] {
            weights[direction as usize] = probabilities[direction as usize];
        }
        let distribution = WeightedIndex::new(weights).expect("no probability reaches zero");
        Direction::ALL[self.rng.sample(distribution)]
    }

    /// The probability of keeping every knob that the user does not hold.
    fn probability_of_keeping_all(&self, bounds: &Bounds) -> f64 {
        let mut product = 1.0;
        for knob in Knob::ALL {
            if !bounds.is_held(knob) {
                product *= self.probabilities[knob as usize][Direction::Keep as usize];
            }
        }
        product
    }
}
