//! The moves that a tuner can make: down, keep or up, for each knob.

use crate::control::qos::{Knob, Settings};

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
    pub fn offset(self, value: u64, amount: u64) -> u64 {
        match self {
            Self::Down => value.saturating_sub(amount),
            Self::Keep => value,
            Self::Up => value.saturating_add(amount),
        }
    }

    /// `value` divided or multiplied by `factor`. It moves by at least one, so that rounding can't trap a small value.
    pub fn scale(self, value: u64, factor: f64) -> u64 {
        match self {
            Self::Down => ((value as f64 / factor).round() as u64).min(value.saturating_sub(1)),
            Self::Keep => value,
            Self::Up => ((value as f64 * factor).round() as u64).max(value + 1),
        }
    }
}

/// A direction for each knob, as the four digits of a number in base three.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Action(usize);

impl Action {
    /// The paper's r: three directions for each of four knobs.
    pub const COUNT: usize = 81;

    /// The action whose digits all say keep.
    pub const KEEP: Self = Self(Self::COUNT / 2);

    pub fn numbered(number: usize) -> Self {
        Self(number)
    }

    /// In the order of their numbers.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    pub fn direction(self, knob: Knob) -> Direction {
        let place_value = match knob {
            Knob::Quantum => 27,
            Knob::Buffer => 9,
            Knob::Workers => 3,
            Knob::Active => 1,
        };
        Direction::ALL[self.0 / place_value % Direction::ALL.len()]
    }

    pub fn moved_knobs(self) -> impl Iterator<Item = Knob> {
        let is_moved = move |&knob: &Knob| self.direction(knob) != Direction::Keep;
        Knob::ALL.into_iter().filter(is_moved)
    }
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
