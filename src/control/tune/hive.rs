//! The bee hive as a tuner. Its sources are settings, their quality comes from `pursuit`'s estimates, and the source
//! with the most dancers is applied.
//!
//! A source is a level of each knob within the bounds that `pursuit` keeps, so it keeps its meaning as they move.

use rand::RngExt;

use super::action::changes;
use super::estimate::estimate;
use super::model::Model;
use super::pursuit::{DRAIN_SHARE, buffers, masked};
use super::{Decision, Tuner};
use crate::control::qos::{Bounds, Knob, Observation, Settings};
use crate::hive::{Colony, Land, Rng, Rules};

/// How many levels the quantum, the buffer and the workers have. A source's number has them as its digits.
const LEVELS: [usize; 3] = [6, 10, 8];

/// What a period may spend.
const MAX_ESTIMATES: usize = 24;
const ROUNDS: usize = 10;

const BEES: usize = 40;

/// A source that is estimated this much worse than the best has 1/e of its quality.
const SHARPNESS: f64 = 0.03;

/// By how much the leader must beat the present settings.
const MARGIN: f64 = 0.005;

const PERIOD_NS: u64 = 100_000_000;

pub struct Hive {
    model: Model,
    colony: Colony,
}

/// The settings as one period sees them.
struct Meadow<'a> {
    model: &'a Model,
    range: &'a Bounds,
    present: Settings,
    /// The bounds for each level of workers, on which the buffer's depend.
    bounds: Vec<Bounds>,
    costs: Vec<(Settings, f64)>,
}

fn place(knob: usize) -> usize {
    LEVELS[..knob].iter().product()
}

/// 0, 1, 2, 4 and so on, and no end at the last level.
fn extra_workers(level: usize) -> u64 {
    if level + 1 == LEVELS[Knob::Workers as usize] {
        u64::MAX
    } else {
        (1 << level) / 2
    }
}

impl<'a> Meadow<'a> {
    fn new(model: &'a Model, present: Settings, range: &'a Bounds) -> Self {
        let bounds = |level| {
            let Bounds { min, max } = masked(model, present, range);
            let workers = min[Knob::Workers]
                .saturating_add(extra_workers(level))
                .min(max[Knob::Workers]);
            let mut bounds = masked(model, present.with(Knob::Workers, workers), range);
            bounds.hold(Knob::Workers, workers);
            bounds
        };
        let bounds = (0..LEVELS[Knob::Workers as usize]).map(bounds).collect();
        let present = masked(model, present, range).clamp(present);
        let present = masked(model, present, range).clamp(present);
        Self {
            model,
            range,
            present,
            bounds,
            costs: Vec::new(),
        }
    }

    fn settings(&self, source: usize) -> Settings {
        let [quantum, buffer, workers] =
            std::array::from_fn(|knob| source / place(knob) % LEVELS[knob]);
        let bounds @ Bounds { max, .. } = &self.bounds[workers];
        bounds.clamp(Settings {
            quantum_ns: max[Knob::Quantum] >> quantum,
            buffer: (max[Knob::Buffer] as f64 / std::f64::consts::SQRT_2.powi(buffer as i32))
                as u64,
            workers: 0,
            active_queries: max[Knob::Active],
        })
    }

    fn known(&self, settings: Settings) -> Option<f64> {
        self.costs
            .iter()
            .find(|(known, _)| *known == settings)
            .map(|&(_, cost)| cost)
    }

    fn cost(&mut self, settings: Settings) -> f64 {
        self.known(settings).unwrap_or_else(|| {
            let cost = estimate(self.model, settings, self.range);
            self.costs.push((settings, cost));
            cost
        })
    }
}

impl Land for Meadow<'_> {
    fn quality(&self, source: usize) -> Option<f64> {
        let least = self
            .costs
            .iter()
            .map(|&(_, cost)| cost)
            .fold(f64::INFINITY, f64::min);
        self.known(self.settings(source))
            .map(|cost| 0.9 * ((least - cost) / SHARPNESS).exp())
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        rng.random_range(0..place(LEVELS.len()))
    }

    /// One level up or down on one knob.
    fn onward(&self, source: usize, rng: &mut Rng) -> usize {
        let knob = rng.random_range(0..LEVELS.len());
        match (rng.random(), source / place(knob) % LEVELS[knob]) {
            (true, level) if level + 1 < LEVELS[knob] => source + place(knob),
            (false, 1..) => source - place(knob),
            _ => source,
        }
    }
}

impl Hive {
    pub fn new(rng: Rng, cores: f64) -> Self {
        let rules = Rules {
            bees: BEES,
            ..Rules::of(&Rules::BEST)
        };
        Self {
            model: Model::new(cores, DRAIN_SHARE),
            colony: Colony::new(rules, rng),
        }
    }

    fn search(&mut self, present: Settings, range: &Bounds) -> Settings {
        let (mut meadow, mut rounds) = (Meadow::new(&self.model, present, range), 0);
        let here = meadow.cost(meadow.present);
        while rounds < ROUNDS && meadow.costs.len() < MAX_ESTIMATES {
            match self.colony.fly(&meadow) {
                Some(source) => _ = meadow.cost(meadow.settings(source)),
                None => rounds += 1,
            }
        }
        let leader = self.colony.leader().map(|source| meadow.settings(source));
        leader
            .filter(|&leader| meadow.cost(leader) < here - MARGIN)
            .unwrap_or(meadow.present)
    }
}

impl Tuner for Hive {
    fn decide(&mut self, seen: &Observation, range: &Bounds) -> Decision {
        self.model.learn(seen);
        let is_ready = self.model.is_ready() && seen.rate() > 0.0;
        let settings = if is_ready {
            self.search(seen.settings, range)
        } else {
            seen.settings
        };
        let reason = format!("{} by the hive", changes(seen.settings, settings));
        Decision {
            buffers: buffers(&self.model, settings, range),
            ..Decision::plain(settings, reason)
        }
    }

    fn is_due(&self, seen: &Observation) -> bool {
        seen.end_ns - seen.start_ns >= PERIOD_NS
    }

    fn holds_target(&self) -> bool {
        true
    }
}
