//! The moves that a tuner can make: down, keep or up, for each knob.

use std::f64::consts::SQRT_2;

use crate::control::qos::{Bounds, Knob, Settings};

/// The factor of a step of the quantum. It is coarse, since the quantum's range spans six powers of ten.
const QUANTUM_STEP: f64 = 2.0;

/// The factor of a step of the buffer. It is finer than the quantum's, since in overload latency is in proportion to
/// the buffer.
pub const BUFFER_STEP: f64 = SQRT_2;

/// Which way a knob moves. As a number, it is an index into that knob's three probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Down,
    Keep,
    Up,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Down, Self::Keep, Self::Up];

    /// `value` less or plus `amount`.
    pub(super) fn offset(self, value: u64, amount: u64) -> u64 {
        match self {
            Self::Down => value.saturating_sub(amount),
            Self::Keep => value,
            Self::Up => value.saturating_add(amount),
        }
    }

    /// `value` divided or multiplied by `factor`. It moves by at least one, so that rounding can't trap a small value.
    pub(super) fn scale(self, value: u64, factor: f64) -> u64 {
        match self {
            Self::Down => ((value as f64 / factor).round() as u64).min(value.saturating_sub(1)),
            Self::Keep => value,
            Self::Up => ((value as f64 * factor).round() as u64).max(value + 1),
        }
    }
}

/// The settings after one of `pursuit`'s steps of one knob. Every knob of the result is within `bounds`.
pub fn step(settings: Settings, knob: Knob, direction: Direction, bounds: &Bounds) -> Settings {
    let value = match knob {
        Knob::Quantum => direction.scale(settings.quantum_ns, QUANTUM_STEP),
        Knob::Buffer => direction.scale(settings.buffer, BUFFER_STEP),
        Knob::Workers => direction.offset(settings.workers, 1),
        Knob::Active => direction.offset(settings.active_queries, 1),
    };
    bounds.clamp(settings.with(knob, value))
}

/// Which knobs moved which way, such as "quantum up, workers down".
pub fn describe_changes(before: Settings, after: Settings) -> String {
    let mut changes = Vec::new();
    for knob in Knob::ALL {
        if after[knob] > before[knob] {
            changes.push(format!("{} up", knob.name()));
        } else if after[knob] < before[knob] {
            changes.push(format!("{} down", knob.name()));
        }
    }
    if changes.is_empty() {
        return "no change".into();
    }
    changes.join(", ")
}
