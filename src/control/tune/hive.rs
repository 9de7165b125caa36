//! The bee hive as a tuner. `crate::hive` explains the bees.
//!
//! A source is a point on a grid of settings, and its quality comes from the same estimates as `pursuit` uses. Each
//! period the bees fly a few rounds, and the source with the most dancers is applied if it beats the current settings.
//!
//! The grid is laid out within each period's limits, so a source keeps its meaning, such as "the largest buffer that
//! drains in time", while the limits move. That lets the colony carry on from one period to the next.

use rand::RngExt;

use super::action::{BUFFER_STEP, describe_changes};
use super::estimate::Estimator;
use super::limits::{self, allowed_settings};
use super::model::Model;
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Knob, Observation, Settings};
use crate::hive::{Colony, Rng, Rules, Sources};

/// Level 0 is the longest quantum allowed, and each further level halves it.
const QUANTUM_AXIS: Axis = Axis {
    levels: 6,
    stride: 1,
};

/// Level 0 is the largest buffer allowed, and each further level is one step smaller.
const BUFFER_AXIS: Axis = QUANTUM_AXIS.followed_by(10);

/// Level 0 is the fewest workers allowed. The next levels add 1, 2, 4 and so on, and the last is the most allowed.
const WORKERS_AXIS: Axis = BUFFER_AXIS.followed_by(8);

const AXES: [Axis; 3] = [QUANTUM_AXIS, BUFFER_AXIS, WORKERS_AXIS];
const SOURCE_COUNT: usize = WORKERS_AXIS.stride * WORKERS_AXIS.levels;

// A period's search ends at whichever of these it reaches first. More would search wider, and take longer.
const MAX_ESTIMATES: usize = 24;
const MAX_ROUNDS: usize = 10;

/// Fewer than the usual colony, since each source that a bee visits costs an estimate.
const BEES: usize = 40;

/// The quality of the source with the lowest cost. It is below 1 so that some bees still leave it to look elsewhere.
const BEST_QUALITY: f64 = 0.9;

/// Quality falls by a factor of e for each such amount of cost above the lowest. Less gathers the bees more tightly.
const QUALITY_DECAY_COST: f64 = 0.03;

/// By how much the leading source's cost must beat that of the current settings, so that noise does not move them.
const MARGIN: f64 = 0.005;

/// The period is fixed. A shorter one would react sooner, and spend more on estimates.
const PERIOD_NS: u64 = 100_000_000;

/// The tuner that searches with bees.
pub struct Hive {
    model: Model,
    /// The bees, which stay where they are between periods.
    colony: Colony,
}

impl Hive {
    pub fn new(rng: Rng, cores: f64) -> Self {
        let rules = Rules {
            bees: BEES,
            ..Rules::of(&Rules::BEST)
        };
        Self {
            model: Model::new(cores),
            colony: Colony::new(rules, rng),
        }
    }

    /// Flies the bees for one period, and returns the settings for the next.
    fn search(&mut self, previous: Settings, bounds: &Bounds) -> Settings {
        // The buffer's limits depend on the workers and the quantum, so they hold only once those are within theirs.
        let current = allowed_settings(&self.model, previous, bounds).clamp(previous);
        let current = allowed_settings(&self.model, current, bounds).clamp(current);

        let mut grid = SettingsGrid::new(&self.model, previous, bounds);
        let current_cost = grid.estimator.cost(current);

        let mut rounds = 0;
        while rounds < MAX_ROUNDS && grid.estimator.count() < MAX_ESTIMATES {
            if let Some(unknown) = self.colony.fly(&grid) {
                grid.estimate(unknown);
            } else {
                rounds += 1;
            }
        }

        if let Some(leader) = self.colony.leader()
            && grid.estimate(leader) < current_cost - MARGIN
        {
            return grid.settings(leader);
        }
        current
    }
}

impl Tuner for Hive {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        self.model.update(observation);
        let settings = if self.model.can_estimate(observation) {
            self.search(observation.settings, bounds)
        } else {
            observation.settings
        };

        let changes = describe_changes(observation.settings, settings);
        Decision {
            buffers: limits::buffers(&self.model, settings, bounds),
            ..Decision::new(settings, format!("{changes} by the hive"))
        }
    }

    fn is_due(&self, observation: &Observation) -> bool {
        observation.end_ns - observation.start_ns >= PERIOD_NS
    }

    fn holds_target(&self) -> bool {
        true
    }
}

/// One knob of the grid. A source's number has one digit for each axis, which is its level on that axis.
#[derive(Clone, Copy)]
struct Axis {
    /// How many values the knob takes.
    levels: usize,
    /// What one level adds to a source's number.
    stride: usize,
}

impl Axis {
    /// The axis of the next higher digit.
    const fn followed_by(self, levels: usize) -> Self {
        Self {
            levels,
            stride: self.stride * self.levels,
        }
    }

    fn level_of(self, source: usize) -> usize {
        source / self.stride % self.levels
    }
}

/// The sources in one period: the settings that each stands for, and the costs estimated so far.
struct SettingsGrid<'a> {
    /// The limits at each level of workers, with the workers held at that level's number.
    allowed_by_workers: Vec<Bounds>,
    estimator: Estimator<'a>,
}

impl<'a> SettingsGrid<'a> {
    fn new(model: &'a Model, settings: Settings, bounds: &'a Bounds) -> Self {
        let Bounds { min, max } = allowed_settings(model, settings, bounds);
        let mut allowed_by_workers = Vec::new();
        for level in 0..WORKERS_AXIS.levels {
            let workers = if level + 1 == WORKERS_AXIS.levels {
                max.workers
            } else {
                let extra_workers = (1 << level) / 2;
                (min.workers + extra_workers).min(max.workers)
            };
            let mut allowed = allowed_settings(
                model,
                Settings {
                    workers,
                    ..settings
                },
                bounds,
            );
            allowed.hold(Knob::Workers, workers);
            allowed_by_workers.push(allowed);
        }
        Self {
            allowed_by_workers,
            estimator: Estimator::new(model, bounds),
        }
    }

    /// The settings that a source stands for. Where the limits are narrow, several sources stand for the same.
    fn settings(&self, source: usize) -> Settings {
        let allowed = &self.allowed_by_workers[WORKERS_AXIS.level_of(source)];
        let buffer_divisor = BUFFER_STEP.powi(BUFFER_AXIS.level_of(source) as i32);
        allowed.clamp(Settings {
            quantum_ns: allowed.max.quantum_ns >> QUANTUM_AXIS.level_of(source),
            buffer: (allowed.max.buffer as f64 / buffer_divisor) as u64,
            ..allowed.max
        })
    }

    /// A source's cost. From then on the source has a quality.
    fn estimate(&mut self, source: usize) -> f64 {
        let settings = self.settings(source);
        self.estimator.cost(settings)
    }
}

impl Sources for SettingsGrid<'_> {
    fn quality(&self, source: usize) -> Option<f64> {
        let cost = self.estimator.known_cost(self.settings(source))?;
        let excess_cost = cost - self.estimator.min_cost();
        Some(BEST_QUALITY * (-excess_cost / QUALITY_DECAY_COST).exp())
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        rng.random_range(0..SOURCE_COUNT)
    }

    /// One level up or down on one axis. At the edge of the grid the bee stays.
    fn neighbour(&self, source: usize, rng: &mut Rng) -> usize {
        let axis = AXES[rng.random_range(0..AXES.len())];
        let is_up: bool = rng.random();
        let level = axis.level_of(source);
        if is_up && level + 1 < axis.levels {
            source + axis.stride
        } else if !is_up && level > 0 {
            source - axis.stride
        } else {
            source
        }
    }
}
