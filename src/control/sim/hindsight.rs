//! The best fixed settings for each phase, known only afterwards. A tuner's cost is judged against theirs.
//!
//! The first seed tries a grid over every knob's whole range, at the steps that `pursuit` takes. Each seed then
//! starts from that grid's best few points, and moves along the grid until no neighbour is better.

use std::collections::{HashSet, VecDeque};

use super::machine::{Machine, PhaseSpan};
use super::scenario::{Scenario, TICK_NS, World};
use super::score::Score;
use crate::control::qos::{Bounds, Knob, Settings, cost};
use crate::control::tune::{Direction, step};

/// How many of the first seed's best points every seed tries.
const SHORTLIST_POINTS: usize = 6;

/// The grid is tried on at most this many ticks of each phase.
const PILOT_TICKS: usize = 1_500;

/// A trial is compared with its bound once in this many ticks.
const CHECK_TICKS: usize = 32;

pub struct Hindsight {
    /// For each phase, the grid's best points, best first.
    shortlists: Vec<Vec<Settings>>,
}

/// How some fixed settings did in one phase.
struct TrialResult {
    settings: Settings,
    /// J, or infinity if the trial was cut short.
    cost: f64,
    has_lost_packets: bool,
}

impl Hindsight {
    pub fn new(scenario: &Scenario, world: &World) -> Self {
        let phases = scenario.phase_spans();
        Self {
            shortlists: phases
                .iter()
                .map(|phase| shortlist(scenario, world, phase))
                .collect(),
        }
    }

    /// The least J of each phase.
    pub fn costs(&self, scenario: &Scenario, world: &World) -> Vec<f64> {
        let phases = scenario.phase_spans();
        let searches = phases.iter().zip(&self.shortlists);
        searches
            .map(|(phase, shortlist)| descend(scenario, world, phase, shortlist))
            .collect()
    }
}

/// The best points of the whole grid, judged by the start of a phase.
fn shortlist(scenario: &Scenario, world: &World, phase: &PhaseSpan) -> Vec<Settings> {
    let bounds = &scenario.bounds;
    let pilot_end = phase.ticks.end.min(phase.ticks.start + PILOT_TICKS);
    let pilot = PhaseSpan {
        ticks: phase.ticks.start..pilot_end,
        cores: phase.cores,
    };

    // Every combination of the other three knobs, with the smallest buffer.
    let mut starts: Vec<Settings> = steps_up(bounds.min, Knob::Quantum, bounds)
        .flat_map(|settings| steps_up(settings, Knob::Workers, bounds))
        .flat_map(|settings| steps_up(settings, Knob::Active, bounds))
        .collect();
    // Likely points go first, so that the bound soon cuts the other trials short.
    starts.sort_by_key(|settings| settings.workers.abs_diff(phase.cores as u64));

    let mut best: Vec<TrialResult> = Vec::new();
    for start in starts {
        for settings in steps_up(start, Knob::Buffer, bounds) {
            let bound = best
                .get(SHORTLIST_POINTS - 1)
                .map_or(f64::INFINITY, |last| last.cost);
            let result = run_trial(scenario, world, &pilot, settings, bound);
            let has_lost_packets = result.has_lost_packets;
            let rank = best.partition_point(|known| known.cost <= result.cost);
            best.insert(rank, result);
            best.truncate(SHORTLIST_POINTS);
            // A buffer that was never full does just what any larger one would.
            if !has_lost_packets {
                break;
            }
        }
    }
    best.iter().map(|result| result.settings).collect()
}

/// `from`, and then each step up of one knob as far as its bound.
fn steps_up(from: Settings, knob: Knob, bounds: &Bounds) -> impl Iterator<Item = Settings> {
    std::iter::successors(Some(from), move |&settings| {
        let next = step(settings, knob, Direction::Up, bounds);
        (next != settings).then_some(next)
    })
}

/// The least J among the shortlist and, whenever a point is the best so far, its neighbours.
fn descend(scenario: &Scenario, world: &World, phase: &PhaseSpan, shortlist: &[Settings]) -> f64 {
    let mut best_cost = f64::INFINITY;
    let mut tried = HashSet::new();
    let mut to_try: VecDeque<Settings> = shortlist.iter().rev().copied().collect();
    while let Some(settings) = to_try.pop_front() {
        if !tried.insert(settings) {
            continue;
        }
        let result = run_trial(scenario, world, phase, settings, best_cost);
        if result.cost < best_cost {
            best_cost = result.cost;
            for knob in Knob::ALL.into_iter().rev() {
                to_try.push_back(step(settings, knob, Direction::Up, &scenario.bounds));
                to_try.push_back(step(settings, knob, Direction::Down, &scenario.bounds));
            }
        }
    }
    best_cost
}

/// Runs one phase with fixed settings. It stops as soon as J is sure to be above `bound`.
fn run_trial(
    scenario: &Scenario,
    world: &World,
    phase: &PhaseSpan,
    settings: Settings,
    bound: f64,
) -> TrialResult {
    let packets: usize = world.arrivals[phase.ticks.clone()].iter().sum();
    let all_offered = (packets * scenario.costs_ns.len()).max(1) as f64;
    let mut machine = Machine::new(scenario, world, settings);
    machine.end_period(phase.ticks.start as u64 * TICK_NS);

    let mut score = Score::default();
    for tick in phase.ticks.clone() {
        machine.tick(tick, phase.cores);
        if tick % CHECK_TICKS != 0 && tick + 1 != phase.ticks.end {
            continue;
        }
        score.add(&machine.end_period((tick as u64 + 1) * TICK_NS));
        // J can't end below what it would be if every remaining packet were processed at once.
        let min_latency_ns = score.latency_sum_ns / all_offered;
        let min_loss = score.lost as f64 / all_offered;
        if cost(
            min_latency_ns,
            scenario.target_ns as f64,
            min_loss,
            settings.workers as f64,
        ) > bound
        {
            return TrialResult {
                settings,
                cost: f64::INFINITY,
                has_lost_packets: score.lost > 0,
            };
        }
    }
    TrialResult {
        settings,
        cost: score.cost(scenario.target_ns),
        has_lost_packets: score.lost > 0,
    }
}
