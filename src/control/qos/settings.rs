//! The four knobs, their ranges, and the one cost by which settings are judged.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Knob {
    /// In nanoseconds.
    Quantum,
    /// In packets, for each query.
    Buffer,
    Workers,
    /// How many queries are not suspended.
    Active,
}

impl Knob {
    pub const ALL: [Self; 4] = [Self::Quantum, Self::Buffer, Self::Workers, Self::Active];

    pub fn name(self) -> &'static str {
        ["quantum", "buffer", "workers", "queries"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub [u64; 4]);

impl Settings {
    pub fn with(mut self, knob: Knob, value: u64) -> Self {
        self[knob] = value;
        self
    }
}

impl Index<Knob> for Settings {
    type Output = u64;

    fn index(&self, knob: Knob) -> &u64 {
        &self.0[knob as usize]
    }
}

impl IndexMut<Knob> for Settings {
    fn index_mut(&mut self, knob: Knob) -> &mut u64 {
        &mut self.0[knob as usize]
    }
}

/// What a tuner may say of the buffers, beyond their one setting.
#[derive(Clone, Debug, Default)]
pub struct Buffers {
    /// Each query's own size. A query with none has the setting's.
    pub sizes: Vec<u64>,
    /// A backlog's packets are shed once they have waited this long.
    pub stale_ns: Option<u64>,
}

/// Where a tuner may go. A knob that the user holds has one value.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub least: Settings,
    pub most: Settings,
}

impl Range {
    pub const QUANTUM_NS: std::ops::RangeInclusive<u64> = 10_000..=10_000_000_000;

    /// Queries of the highest priority are never suspended.
    pub fn new(most_buffer: u64, most_workers: u64, priorities: &[i64]) -> Self {
        let highest = priorities
            .iter()
            .filter(|&priority| Some(priority) == priorities.iter().max())
            .count() as u64;
        Self {
            least: Settings([*Self::QUANTUM_NS.start(), 1, 1, highest]),
            most: Settings([
                *Self::QUANTUM_NS.end(),
                most_buffer,
                most_workers,
                priorities.len() as u64,
            ]),
        }
    }

    pub fn hold(&mut self, knob: Knob, value: u64) {
        (self.least[knob], self.most[knob]) = (value, value);
    }

    pub fn is_held(&self, knob: Knob) -> bool {
        self.least[knob] == self.most[knob]
    }

    pub fn clamp(&self, settings: Settings) -> Settings {
        Settings(Knob::ALL.map(|knob| settings[knob].clamp(self.least[knob], self.most[knob])))
    }
}

/// J = ln(1 + 10·L/T) + 10·loss + 0.05·workers, for mean latency L, target T, and loss weighted by priority.
pub fn cost(mean_latency_ns: f64, target_ns: f64, loss: f64, workers: f64) -> f64 {
    (10.0 * mean_latency_ns / target_ns).ln_1p() + 10.0 * loss + 0.05 * workers
}
