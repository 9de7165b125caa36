//! The best fixed settings for each phase, known only afterwards.
//!
//! The first seed tries a grid over every knob's whole range, at the steps that `pursuit` takes. Each seed then
//! starts from that grid's best few points, and climbs along the grid until no neighbour is better.

use std::collections::HashSet;
use std::ops::Range;

use super::machine::{Machine, Score};
use super::scenario::{Scenario, TICK_NS, World};
use crate::control::qos::{Knob, Settings, cost};
use crate::control::tune::{DOWN, UP, step};

/// How many of the first seed's best points every seed tries.
const SHORTLIST: usize = 6;

/// The grid is tried on at most this many ticks of each phase.
const PILOT_TICKS: usize = 1_500;

pub struct Hindsight {
    /// For each phase.
    shortlists: Vec<Vec<Settings>>,
}

/// J for fixed settings, or infinity as soon as it is sure to be above `bound`; and whether a buffer was ever full.
fn trial(
    scenario: &Scenario,
    world: &World,
    (ticks, cores): (Range<usize>, f64),
    settings: Settings,
    bound: f64,
) -> (f64, bool) {
    let mut machine = Machine::new(scenario, world, settings);
    let offered = (world.arrivals[ticks.clone()].iter().sum::<usize>() * scenario.costs_ns.len())
        .max(1) as f64;
    let mut score = Score::default();
    machine.scheduler.meter.take(ticks.start as u64 * TICK_NS);
    for tick in ticks.clone() {
        machine.tick(tick, cores);
        if tick % 32 == 0 || tick + 1 == ticks.end {
            score.add(&machine.scheduler.meter.take((tick as u64 + 1) * TICK_NS));
            let (latency_ns, loss) = (
                score.load.latency_sum_ns / offered,
                score.load.lost_by.total() as f64 / offered,
            );
            if cost(
                latency_ns,
                scenario.target_ns as f64,
                loss,
                settings[Knob::Workers] as f64,
            ) > bound
            {
                return (f64::INFINITY, loss > 0.0);
            }
        }
    }
    (
        score.cost(scenario.target_ns),
        score.load.lost_by.total() > 0,
    )
}

impl Hindsight {
    pub fn new(scenario: &Scenario, world: &World) -> Self {
        let range = &scenario.range;
        let along = |from: Settings, knob| {
            std::iter::successors(Some(from), move |&at| {
                Some(step(at, knob, UP, range)).filter(|&next| next != at)
            })
        };
        let shortlist = |(ticks, cores): (Range<usize>, f64)| {
            let pilot = (ticks.start..ticks.end.min(ticks.start + PILOT_TICKS), cores);
            let mut best: Vec<(f64, Settings)> = Vec::new();
            let mut lines = Vec::from_iter(
                along(range.min, Knob::Quantum)
                    .flat_map(|at| along(at, Knob::Workers))
                    .flat_map(|at| along(at, Knob::Active)),
            );
            // Likely points go first, so that the bound soon cuts the others short.
            lines.sort_by_key(|line| line[Knob::Workers].abs_diff(cores as u64));
            for line in lines {
                for settings in along(line, Knob::Buffer) {
                    let bound = best
                        .get(SHORTLIST - 1)
                        .map_or(f64::INFINITY, |&(cost, _)| cost);
                    let (cost, was_full) = trial(scenario, world, pilot.clone(), settings, bound);
                    best.insert(
                        best.partition_point(|&(known, _)| known <= cost),
                        (cost, settings),
                    );
                    best.truncate(SHORTLIST);
                    // A buffer that was never full does just what any larger one would.
                    if !was_full {
                        break;
                    }
                }
            }
            best.into_iter().map(|(_, settings)| settings).collect()
        };
        Self {
            shortlists: scenario.spans().map(shortlist).collect(),
        }
    }

    /// The least J of each phase.
    pub fn costs(&self, scenario: &Scenario, world: &World) -> Vec<f64> {
        let climb = |(span, shortlist): ((Range<usize>, f64), &Vec<Settings>)| {
            let (mut best, mut tried, mut next) =
                (f64::INFINITY, HashSet::new(), shortlist.clone());
            while let Some(settings) = next.pop() {
                if tried.insert(settings)
                    && let (cost, _) = trial(scenario, world, span.clone(), settings, best)
                    && cost < best
                {
                    best = cost;
                    next.splice(
                        ..0,
                        Knob::ALL.into_iter().flat_map(|knob| {
                            [DOWN, UP].map(|way| step(settings, knob, way, &scenario.range))
                        }),
                    );
                }
            }
            best
        };
        scenario.spans().zip(&self.shortlists).map(climb).collect()
    }
}
