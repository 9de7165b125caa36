//! `pursuit`'s search along one knob: which way to move it, how far, and how to explain the move.
//!
//! The other knobs stay as they are, and the searched one stays within its limits. Gains and margins are differences
//! of the cost J, in which one worker is 0.05 and 1% of loss is 0.1.

use super::action::{Direction, step};
use super::estimate::Estimator;
use crate::control::qos::{Bounds, Knob, Settings};

// The gain that a step must exceed. A larger margin ignores more of the estimates' noise, and stops further from the
// best value. The workers have the largest, since their steps change the most.
const QUANTUM_MARGIN: f64 = 0.003;
const BUFFER_MARGIN: f64 = 0.005;
const WORKERS_MARGIN: f64 = 0.01;

/// A precautionary step may raise the cost by the knob's margin divided by this. That is well below the margin, so the
/// step back never gains enough to be made.
const PRECAUTION_DIVISOR: f64 = 5.0;

/// The quantum is shortened as a precaution until this many turns fit in the latency target.
const PRECAUTIONARY_TURNS_PER_TARGET: f64 = 50.0;

/// The most steps that follow the first in one period, which bounds the time of a decision. Forty steps of the buffer
/// span a factor of a million.
const MAX_FURTHER_STEPS: usize = 40;

// The limits of the quantum and the buffer drift with every measurement, and the settings follow them. To keep that
// out of the report, a change is explained only if it is large.
/// A change that the limits force is large if it is more than the smaller value divided by this.
const LARGE_LIMITING_DIVISOR: u64 = 2;
/// A change that the search makes is large if it is at least the starting value divided by this.
const LARGE_MOVE_DIVISOR: u64 = 5;

/// The knobs that are searched. The number of active queries is not: `limits` decides it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchedKnob {
    Quantum,
    Buffer,
    Workers,
}

/// One step of one knob.
#[derive(Clone, Copy)]
pub struct Move {
    pub direction: Direction,
    /// By how much the step is estimated to lower the cost. A precautionary step's may be slightly negative.
    pub gain: f64,
}

impl Move {
    pub const KEEP: Self = Self {
        direction: Direction::Keep,
        gain: 0.0,
    };
}

/// The search along one knob in one period.
pub struct KnobSearch<'a, 'model> {
    pub searched: SearchedKnob,
    /// The limits that the knob stays within.
    pub allowed: Bounds,
    /// The latency target.
    pub target_ns: f64,
    pub estimator: &'a mut Estimator<'model>,
}

impl KnobSearch<'_, '_> {
    /// The step that gains the most, if that is more than the margin; or else a precautionary step; or else `KEEP`.
    pub fn best_move(&mut self, settings: Settings) -> Move {
        let down = self.estimate_move(settings, Direction::Down);
        let up = self.estimate_move(settings, Direction::Up);

        let better = if down.gain > up.gain { down } else { up };
        if better.gain > self.searched.margin() {
            return better;
        }
        for candidate in [down, up] {
            if self.is_worth_making(settings, candidate) {
                return candidate;
            }
        }
        Move::KEEP
    }

    /// Takes one step, and then goes on for as long as each further step is worth making. One step a period would take
    /// too long to follow a shift in the load.
    pub fn walk(&mut self, start: Settings, direction: Direction) -> Settings {
        let mut settings = self.neighbour(start, direction);
        for _ in 0..MAX_FURTHER_STEPS {
            let next = self.estimate_move(settings, direction);
            if !self.is_worth_making(settings, next) {
                break;
            }
            settings = self.neighbour(settings, direction);
        }
        settings
    }

    /// The settings one step away. They are unchanged if the knob is at its limit.
    fn neighbour(&self, settings: Settings, direction: Direction) -> Settings {
        // `step` clamps every knob, but the others are brought within their limits in their own turns.
        let knob = self.searched.knob();
        let stepped = step(settings, knob, direction, &self.allowed);
        settings.with(knob, stepped[knob])
    }

    fn estimate_move(&mut self, settings: Settings, direction: Direction) -> Move {
        let neighbour = self.neighbour(settings, direction);
        let gain = self.estimator.cost(settings) - self.estimator.cost(neighbour);
        Move { direction, gain }
    }

    /// Whether a step gains more than the margin, or is a precaution that costs next to nothing.
    fn is_worth_making(&self, settings: Settings, candidate: Move) -> bool {
        let is_at_limit = self.neighbour(settings, candidate.direction) == settings;
        if is_at_limit {
            return false;
        }
        let margin = self.searched.margin();
        if self.is_precaution(settings, candidate.direction) {
            candidate.gain > -margin / PRECAUTION_DIVISOR
        } else {
            candidate.gain > margin
        }
    }

    /// Whether a step prepares for a burst that the recent arrivals don't show, and so the estimates can't value. A
    /// short quantum and a long buffer both do.
    fn is_precaution(&self, settings: Settings, direction: Direction) -> bool {
        match self.searched {
            SearchedKnob::Quantum => {
                let short_quantum_ns = self.target_ns / PRECAUTIONARY_TURNS_PER_TARGET;
                direction == Direction::Down && settings.quantum_ns as f64 > short_quantum_ns
            }
            SearchedKnob::Buffer => direction == Direction::Up,
            SearchedKnob::Workers => false,
        }
    }
}

impl SearchedKnob {
    pub fn knob(self) -> Knob {
        match self {
            Self::Quantum => Knob::Quantum,
            Self::Buffer => Knob::Buffer,
            Self::Workers => Knob::Workers,
        }
    }

    fn margin(self) -> f64 {
        match self {
            Self::Quantum => QUANTUM_MARGIN,
            Self::Buffer => BUFFER_MARGIN,
            Self::Workers => WORKERS_MARGIN,
        }
    }

    /// What to report when the limits took the knob from one value to another; `None` if the change is too small.
    pub fn reason_for_limiting(self, from: u64, to: u64) -> Option<&'static str> {
        let large_above = from.min(to) / LARGE_LIMITING_DIVISOR * (LARGE_LIMITING_DIVISOR + 1);
        let is_large = from.max(to) > large_above;
        match self {
            _ if from == to => None,
            Self::Workers => Some("workers fitted to the load and the cores"),
            Self::Quantum if is_large => {
                Some("quantum fitted to the target and the time of a switch")
            }
            Self::Buffer if is_large => Some("buffer fitted to what drains in time"),
            Self::Quantum | Self::Buffer => None,
        }
    }

    /// What to report when a walk that began with `first` took the knob from one value to another; `None` if the
    /// change is too small.
    pub fn reason_for_moving(self, first: Move, from: u64, to: u64) -> Option<&'static str> {
        let is_large = from.abs_diff(to) * LARGE_MOVE_DIVISOR >= from;
        if !is_large && self != Self::Workers {
            return None;
        }
        let is_down = first.direction == Direction::Down;
        Some(match self {
            Self::Quantum if is_down => "quantum down for shorter turns",
            Self::Quantum => "quantum up to switch less",
            Self::Buffer if is_down => "buffer down to cut waiting",
            Self::Buffer if first.gain <= BUFFER_MARGIN => "buffer up as room for bursts",
            Self::Buffer => "buffer up to lose less",
            Self::Workers if is_down => "workers down as fewer will do",
            Self::Workers => "workers up to meet the load",
        })
    }
}
