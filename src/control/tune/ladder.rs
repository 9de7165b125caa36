//! The values that `pursuit` and `hive` choose among, and the masks that keep them safe.
//!
//! Each knob has a few levels. The quantum's and the buffer's are parts of the target, so a level keeps its meaning at
//! any rate and on any machine, and what was learned of it stays true.

use super::action::{Action, Direction};
use super::model::Model;
use crate::control::admit::{max_gather_ns, total};
use crate::control::qos::{Bounds, Knob, Settings};

/// The quantum at each level, as a part of the longest time for which packets gather. The steps are finer at the top,
/// where each one takes more of the target.
const QUANTUM_PARTS_OF_GATHER: [f64; 5] = [0.125, 0.25, 0.5, 0.7, 1.0];
pub const QUANTUM_LEVELS: u64 = QUANTUM_PARTS_OF_GATHER.len() as u64;

/// The buffer at each level, as the part of the target in which it drains. Admission lets no more wait than the last.
const BUFFER_PARTS_OF_TARGET: [f64; 4] = [0.04, 0.08, 0.16, 0.32];
pub const BUFFER_LEVELS: u64 = BUFFER_PARTS_OF_TARGET.len() as u64;

/// While queries are suspended, their priority counts as starved until this part of what is left for it would do. The
/// gap keeps them from being suspended and resumed in turn.
const RESUME_PART: f64 = 0.8;

/// No worker is parked if the rest would be busier than this at the peak. Random queueing grows fast above it.
const MAX_UTILISATION: f64 = 0.7;

/// A place on the ladder: a level for the quantum and for the buffer, and the numbers of workers and active queries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub levels: Settings,
}

impl Place {
    /// The place that is nearest to some settings.
    pub fn near(settings: Settings, model: &Model) -> Self {
        let nearest = |levels: u64, value_at: fn(u64, &Model) -> u64, value: u64| {
            let distance = |level: u64| {
                (value_at(level, model).max(1) as f64 / value as f64)
                    .ln()
                    .abs()
            };
            (0..levels)
                .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
                .unwrap_or(0)
        };
        let levels = Settings {
            quantum_ns: nearest(QUANTUM_LEVELS, quantum_ns_at, settings.quantum_ns),
            buffer: nearest(BUFFER_LEVELS, buffer_at, settings.buffer),
            ..settings
        };
        Self { levels }
    }

    /// The settings that it stands for, within what the user allows.
    pub fn settings(self, model: &Model, bounds: &Bounds) -> Settings {
        bounds.clamp(Settings {
            quantum_ns: quantum_ns_at(self.levels.quantum_ns, model),
            buffer: buffer_at(self.levels.buffer, model),
            ..self.levels
        })
    }

    /// The place that an action leads to; `None` if `mask` forbids it.
    pub fn after(self, action: Action, mask: &Mask) -> Option<Self> {
        let mut levels = self.levels;
        for knob in Knob::ALL {
            levels[knob] = match action.direction(knob) {
                Direction::Down => levels[knob].checked_sub(1)?,
                Direction::Keep => levels[knob],
                Direction::Up => levels[knob] + 1,
            };
        }
        let place = Self { levels };
        (mask.clamp(place) == place).then_some(place)
    }
}

fn quantum_ns_at(level: u64, model: &Model) -> u64 {
    (max_gather_ns(model.target_ns) as f64 * QUANTUM_PARTS_OF_GATHER[level as usize]) as u64
}

fn buffer_at(level: u64, model: &Model) -> u64 {
    model.drained_in(BUFFER_PARTS_OF_TARGET[level as usize])
}

/// The levels that are safe for the present load.
pub struct Mask {
    pub levels: Bounds,
}

impl Mask {
    /// `bounds` is what the user allows. There are at least `min_workers`, if that is given, and otherwise as many as
    /// the load needs.
    pub fn new(model: &Model, bounds: &Bounds, min_workers: Option<u64>) -> Self {
        let top = Settings {
            quantum_ns: QUANTUM_LEVELS - 1,
            buffer: BUFFER_LEVELS - 1,
            workers: model
                .max_workers()
                .clamp(bounds.min.workers, bounds.max.workers),
            active_queries: bounds.max.active_queries,
        };
        let needed_workers = model.workers_for_peak(MAX_UTILISATION);
        let min_workers = min_workers.map_or(needed_workers, |workers| workers.min(needed_workers));
        let bottom = Settings {
            quantum_ns: 0,
            buffer: 0,
            workers: min_workers.clamp(bounds.min.workers, top.workers),
            active_queries: unstarved_queries(model)
                .clamp(bounds.min.active_queries, top.active_queries),
        };
        let mut levels = Bounds {
            min: bottom,
            max: top,
        };
        for knob in [Knob::Quantum, Knob::Buffer] {
            if bounds.is_held(knob) {
                levels.hold(knob, 0);
            }
        }
        Self { levels }
    }

    pub fn clamp(&self, place: Place) -> Place {
        Place {
            levels: self.levels.clamp(place.levels),
        }
    }
}

/// How many queries, from the highest priority down, are left enough time to be sampled. None of these is suspended:
/// J would otherwise gain by starving the expensive queries among equals.
fn unstarved_queries(model: &Model) -> u64 {
    let queries = model.by_priority();
    let mut available = model.free_cores;
    let mut count = 0;
    for peers in queries.chunk_by(|a, b| a.stats.priority == b.stats.priority) {
        let need = total(peers.iter().map(|query| query.need(model.packets_per_ns)));
        let has_suspended = peers.iter().any(|query| query.stats.is_suspended);
        if need.saturates(available * if has_suspended { RESUME_PART } else { 1.0 }) {
            break;
        }
        available -= need.whole();
        count += peers.len() as u64;
    }
    count
}
