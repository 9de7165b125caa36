//! The four knobs, and their ranges.

use std::ops::{Index, IndexMut, RangeInclusive};

use serde::{Deserialize, Serialize};

/// One of the four things that a tuner adjusts. [`Settings`] describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub enum Knob {
    Quantum,
    Buffer,
    Workers,
    Active,
}

impl Knob {
    pub const ALL: [Self; 4] = [Self::Quantum, Self::Buffer, Self::Workers, Self::Active];

    /// As flags and reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Quantum => "quantum",
            Self::Buffer => "buffer",
            Self::Workers => "workers",
            Self::Active => "queries",
        }
    }
}

/// A value for each knob. Index it by [`Knob`] to treat the four alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// How long a worker serves one query before it moves to the next. Under a tuner that holds the target, it is also
    /// how long packets gather into a batch.
    pub quantum_ns: u64,
    /// How many packets may wait for a query. Under a tuner that holds the target, more may wait for a moment, and this
    /// is the backlog that sampling keeps to.
    pub buffer: u64,
    /// How many workers serve the queries. The others are parked.
    pub workers: u64,
    /// How many queries get packets, counted from the highest priority. The others are suspended.
    pub active_queries: u64,
}

impl Settings {
    /// Calls `value_of` for each knob, in the order of [`Knob::ALL`].
    pub fn from_fn(mut value_of: impl FnMut(Knob) -> u64) -> Self {
        Self {
            quantum_ns: value_of(Knob::Quantum),
            buffer: value_of(Knob::Buffer),
            workers: value_of(Knob::Workers),
            active_queries: value_of(Knob::Active),
        }
    }
}

impl Index<Knob> for Settings {
    type Output = u64;

    fn index(&self, knob: Knob) -> &u64 {
        match knob {
            Knob::Quantum => &self.quantum_ns,
            Knob::Buffer => &self.buffer,
            Knob::Workers => &self.workers,
            Knob::Active => &self.active_queries,
        }
    }
}

impl IndexMut<Knob> for Settings {
    fn index_mut(&mut self, knob: Knob) -> &mut u64 {
        match knob {
            Knob::Quantum => &mut self.quantum_ns,
            Knob::Buffer => &mut self.buffer,
            Knob::Workers => &mut self.workers,
            Knob::Active => &mut self.active_queries,
        }
    }
}

/// The knobs that the user has given a value for. There is no flag for the number of active queries.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GivenSettings {
    pub quantum_ns: Option<u64>,
    pub buffer: Option<u64>,
    pub workers: Option<u64>,
}

impl GivenSettings {
    pub fn get(&self, knob: Knob) -> Option<u64> {
        match knob {
            Knob::Quantum => self.quantum_ns,
            Knob::Buffer => self.buffer,
            Knob::Workers => self.workers,
            Knob::Active => None,
        }
    }
}

/// The least and the greatest value of each knob. A knob that the user holds has one value.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub min: Settings,
    pub max: Settings,
}

impl Bounds {
    /// From 10 µs to 10 s.
    pub const QUANTUM_NS: RangeInclusive<u64> = 10_000..=10_000_000_000;

    /// For queries of these priorities. Those of the highest priority are never suspended.
    pub fn new(max_buffer: u64, max_workers: u64, priorities: &[i64]) -> Self {
        let highest = priorities.iter().max();
        let highest_queries = priorities
            .iter()
            .filter(|&priority| Some(priority) == highest)
            .count();
        Self {
            min: Settings {
                quantum_ns: *Self::QUANTUM_NS.start(),
                buffer: 1,
                workers: 1,
                active_queries: highest_queries as u64,
            },
            max: Settings {
                quantum_ns: *Self::QUANTUM_NS.end(),
                buffer: max_buffer,
                workers: max_workers,
                active_queries: priorities.len() as u64,
            },
        }
    }

    /// Allows a knob only this value.
    pub fn hold(&mut self, knob: Knob, value: u64) {
        self.min[knob] = value;
        self.max[knob] = value;
    }

    pub fn is_held(&self, knob: Knob) -> bool {
        self.min[knob] == self.max[knob]
    }

    pub fn clamp(&self, settings: Settings) -> Settings {
        Settings::from_fn(|knob| settings[knob].clamp(self.min[knob], self.max[knob]))
    }
}
