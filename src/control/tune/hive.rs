//! The bee hive as a tuner. `crate::hive` explains the bees.
//!
//! A source is a place on the ladder of settings, and its quality comes from the predictions that `pursuit` starts from.
//! Each period the bees fly a few rounds, and the source with the most dancers is applied if it beats the current
//! settings.
//!
//! A source keeps its meaning, such as "as few workers as the load needs", while the load moves. That lets the colony
//! carry on from one period to the next.

use rand::RngExt;

use super::action::describe_changes;
use super::ladder::{BUFFER_LEVELS, Mask, Place, QUANTUM_LEVELS};
use super::model::Model;
use super::predict::predict;
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Observation, Settings};
use crate::hive::{Colony, Rng, Rules, Sources};

const QUANTUM_AXIS: Axis = Axis {
    levels: QUANTUM_LEVELS as usize,
    stride: 1,
};

const BUFFER_AXIS: Axis = QUANTUM_AXIS.followed_by(BUFFER_LEVELS as usize);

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
const MARGIN: f64 = 0.001;

/// The period is fixed. A shorter one would react sooner, and spend more on estimates.
const PERIOD_NS: u64 = 100_000_000;

/// The tuner that searches with bees.
pub struct Hive {
    model: Model,
    /// The bees, which stay where they are between periods.
    colony: Colony,
    /// `None` until the first decision.
    place: Option<Place>,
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
            place: None,
        }
    }

    /// Flies the bees for one period, and returns the place for the next.
    fn search(&mut self, previous: Place, bounds: &Bounds) -> Place {
        let mut grid = SettingsGrid {
            model: &self.model,
            bounds,
            mask: Mask::new(&self.model, bounds, None),
            costs: Vec::new(),
        };
        let current = grid.allowed(previous.levels);
        let current_cost = grid.estimate(current);

        let mut rounds = 0;
        while rounds < MAX_ROUNDS && grid.costs.len() < MAX_ESTIMATES {
            if let Some(unknown) = self.colony.fly(&grid) {
                grid.estimate(grid.place(unknown));
            } else {
                rounds += 1;
            }
        }

        if let Some(leader) = self.colony.leader()
            && grid.estimate(grid.place(leader)) < current_cost - MARGIN
        {
            return grid.place(leader);
        }
        current
    }
}

impl Tuner for Hive {
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision {
        self.model.update(observation);
        if !self.model.can_predict() {
            return Decision::new(observation.settings, "no packets");
        }
        let previous = self
            .place
            .unwrap_or_else(|| Place::near(observation.settings, &self.model));
        let place = self.search(previous, bounds);
        self.place = Some(place);

        let changes = describe_changes(previous.levels, place.levels);
        Decision::new(
            place.settings(&self.model, bounds),
            format!("{changes} by the hive"),
        )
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

/// The sources in one period: the place that each stands for, and the costs estimated so far.
struct SettingsGrid<'a> {
    model: &'a Model,
    bounds: &'a Bounds,
    mask: Mask,
    /// There are at most a few dozen, so they are searched in order.
    costs: Vec<(Place, f64)>,
}

impl SettingsGrid<'_> {
    /// The nearest place that the mask allows. The bees don't choose the number of queries: those that are starved
    /// are suspended.
    fn allowed(&self, levels: Settings) -> Place {
        let levels = Settings {
            active_queries: 0,
            ..levels
        };
        self.mask.clamp(Place { levels })
    }

    /// The place that a source stands for. Where the mask is narrow, several sources stand for the same.
    fn place(&self, source: usize) -> Place {
        let workers_level = WORKERS_AXIS.level_of(source);
        let workers = if workers_level + 1 == WORKERS_AXIS.levels {
            self.mask.levels.max.workers
        } else {
            self.mask.levels.min.workers + (1 << workers_level) / 2
        };
        self.allowed(Settings {
            quantum_ns: QUANTUM_AXIS.level_of(source) as u64,
            buffer: BUFFER_AXIS.level_of(source) as u64,
            workers,
            ..Settings::default()
        })
    }

    fn known_cost(&self, place: Place) -> Option<f64> {
        let (_, cost) = self.costs.iter().find(|(known, _)| *known == place)?;
        Some(*cost)
    }

    /// A place's cost. From then on its sources have a quality.
    fn estimate(&mut self, place: Place) -> f64 {
        if let Some(cost) = self.known_cost(place) {
            return cost;
        }
        let settings = place.settings(self.model, self.bounds);
        let cost = predict(self.model, settings);
        self.costs.push((place, cost));
        cost
    }
}

impl Sources for SettingsGrid<'_> {
    fn quality(&self, source: usize) -> Option<f64> {
        let cost = self.known_cost(self.place(source))?;
        let min_cost = self
            .costs
            .iter()
            .map(|&(_, cost)| cost)
            .fold(cost, f64::min);
        let excess_cost = cost - min_cost;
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
