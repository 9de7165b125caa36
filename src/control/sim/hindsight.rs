//! The best fixed settings for each phase, known only afterwards. A tuner's cost is judged against theirs.
//!
//! They have the same admission as the tuners. The first seed tries a grid over all that each knob can usefully be, in
//! finer steps than `pursuit` takes. Each seed then starts from that grid's best few points, and moves along the grid
//! until no neighbour is better.

use std::collections::{HashSet, VecDeque};
use std::f64::consts::SQRT_2;

use super::machine::{Machine, PhaseSpan};
use super::scenario::{CORES, Scenario, TICK_NS, World};
use crate::control::admit::max_gather_ns;
use crate::control::qos::{Knob, Score, Settings};

/// How many of the first seed's best points every seed tries.
const SHORTLIST_POINTS: usize = 6;

/// The grid is tried on at most this many ticks of each phase.
const PILOT_TICKS: usize = 1_500;

/// The quantum's values go down by √2 from the longest time for which packets gather. These reach one tick.
const QUANTUM_STEPS: i32 = 7;

/// The buffer's go down by √2 from the packets of half the target, which is more than admission lets wait.
const BUFFER_STEPS: i32 = 11;

pub struct Hindsight {
    /// For each phase.
    grids: Vec<Grid>,
}

/// The settings that are tried in one phase. A point holds each knob's index into its values.
struct Grid {
    /// By knob.
    values: [Vec<u64>; 4],
    /// The best points on the first seed, best first.
    shortlist: Vec<Point>,
}

type Point = [usize; 4];

impl Hindsight {
    pub fn new(scenario: &Scenario, world: &World) -> Self {
        let phases = scenario.phase_spans();
        Self {
            grids: phases
                .iter()
                .map(|phase| Grid::new(scenario, world, phase))
                .collect(),
        }
    }

    /// The least J of each phase.
    pub fn costs(&self, scenario: &Scenario, world: &World) -> Vec<f64> {
        let phases = scenario.phase_spans();
        let searches = phases.iter().zip(&self.grids);
        searches
            .map(|(phase, grid)| grid.descend(scenario, world, phase))
            .collect()
    }
}

impl Grid {
    /// Lays the grid out, and judges all of it by the start of the phase.
    fn new(scenario: &Scenario, world: &World, phase: &PhaseSpan) -> Self {
        let packets: usize = world.arrivals[phase.ticks.clone()].iter().sum();
        let packets_per_ns = packets as f64 / (phase.ticks.len() as u64 * TICK_NS) as f64;
        let steps_down = |top: f64, steps: i32| {
            let value = |step| ((top / SQRT_2.powi(step)) as u64).max(1);
            (0..steps).map(value).collect()
        };
        let bounds = scenario.bounds();
        let mut grid = Self {
            values: [
                steps_down(max_gather_ns(scenario.target_ns) as f64, QUANTUM_STEPS),
                steps_down(
                    packets_per_ns * scenario.target_ns as f64 / 2.0,
                    BUFFER_STEPS,
                ),
                (bounds.min.workers..=bounds.max.workers.min(CORES)).collect(),
                (bounds.min.active_queries..=bounds.max.active_queries).collect(),
            ],
            shortlist: Vec::new(),
        };

        let pilot_end = phase.ticks.end.min(phase.ticks.start + PILOT_TICKS);
        let pilot = PhaseSpan {
            ticks: phase.ticks.start..pilot_end,
            cores: phase.cores,
        };
        let mut trials = Vec::new();
        for point in grid.points() {
            trials.push((
                run_trial(scenario, world, &pilot, grid.settings(point)),
                point,
            ));
        }
        trials.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = trials.into_iter().take(SHORTLIST_POINTS);
        grid.shortlist = best.map(|(_, point)| point).collect();
        grid
    }

    fn points(&self) -> Vec<Point> {
        let mut points = vec![Point::default()];
        for (knob, values) in self.values.iter().enumerate() {
            for mut point in std::mem::take(&mut points) {
                for index in 0..values.len() {
                    point[knob] = index;
                    points.push(point);
                }
            }
        }
        points
    }

    fn settings(&self, point: Point) -> Settings {
        Settings::from_fn(|knob: Knob| self.values[knob as usize][point[knob as usize]])
    }

    /// The least J among the shortlist and, whenever a point is the best so far, its neighbours.
    fn descend(&self, scenario: &Scenario, world: &World, phase: &PhaseSpan) -> f64 {
        let mut best_cost = f64::INFINITY;
        let mut tried = HashSet::new();
        let mut to_try: VecDeque<Point> = self.shortlist.iter().copied().collect();
        while let Some(point) = to_try.pop_front() {
            if !tried.insert(point) {
                continue;
            }
            let cost = run_trial(scenario, world, phase, self.settings(point));
            if cost >= best_cost {
                continue;
            }
            best_cost = cost;
            for (knob, values) in self.values.iter().enumerate() {
                for index in [point[knob].saturating_sub(1), point[knob] + 1] {
                    let mut neighbour = point;
                    neighbour[knob] = index.min(values.len() - 1);
                    to_try.push_back(neighbour);
                }
            }
        }
        best_cost
    }
}

/// The cost J of one phase with fixed settings.
fn run_trial(scenario: &Scenario, world: &World, phase: &PhaseSpan, settings: Settings) -> f64 {
    let samples = true;
    let mut machine = Machine::new(scenario, world, phase.ticks.start, settings, samples);
    for tick in phase.ticks.clone() {
        machine.tick(tick, phase.cores);
    }
    Score::of(&machine.observe(phase.ticks.end as u64 * TICK_NS)).cost()
}
