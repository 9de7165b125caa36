//! Simulated loads and machines.

use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::control::qos::{Bounds, Knob, Settings};

/// Packets come in one batch for each tick.
pub const TICK_NS: u64 = 2_000_000;
const TICKS_A_SECOND: usize = 500;

pub const CORES: u64 = 4;
const MAX_BUFFER: u64 = 1 << 24;

/// The paper's start: a quantum of 500 ms, 500 packets, four workers and eight queries.
const START: Settings = Settings {
    quantum_ns: 500_000_000,
    buffer: 500,
    workers: CORES,
    active_queries: 8,
};

#[derive(Clone, Copy)]
pub struct Phase {
    pub ticks: usize,
    /// The mean demand, as a share of all the cores.
    load: f64,
    pub cores: f64,
}

#[derive(Clone)]
enum Arrivals {
    /// A slow wander about the mean, of this size.
    Wandering(f64),
    /// Spells of five times the quiet rate, 30 ms long on average and a fifth of the time.
    Bursts,
    /// Recorded gaps, scaled to the load.
    Gaps(std::sync::Arc<[i64]>),
}

#[derive(Clone)]
pub struct Scenario {
    pub name: &'static str,
    pub costs_ns: [f64; 8],
    pub phases: Vec<Phase>,
    arrivals: Arrivals,
    pub target_ns: u64,
    pub start: Settings,
    pub range: Bounds,
    pub period_ns: Option<u64>,
}

/// All that is drawn for one seed, so that every tuner meets the same packets and the same luck.
pub struct World {
    pub seed: u64,
    pub arrivals: Vec<usize>,
    /// For each tick and query, a factor on the cost of its batch, and a stall in nanoseconds.
    pub luck: Vec<[(f32, f32); 8]>,
}

fn phase(seconds: f64, load: f64, cores: f64) -> Phase {
    Phase {
        ticks: ((seconds * TICKS_A_SECOND as f64) as usize).max(1),
        load,
        cores,
    }
}

impl Scenario {
    fn new(
        name: &'static str,
        unit_ns: f64,
        arrivals: Arrivals,
        phases: Vec<Phase>,
        target_ns: u64,
    ) -> Self {
        let costs_ns = [3.0, 16.0, 1.0, 8.0, 4.0, 10.0, 2.0, 6.0].map(|cost| cost * unit_ns);
        Self {
            name,
            costs_ns,
            phases,
            arrivals,
            target_ns,
            start: START,
            range: Bounds::new(MAX_BUFFER, 2 * CORES, &[1; 8]),
            period_ns: None,
        }
    }

    /// The five usual scenarios, and one more if there are recorded gaps.
    pub fn all(seconds: f64, target_ns: u64, gaps_ns: Option<Vec<i64>>) -> Vec<Self> {
        let (steady, third) = (Arrivals::Wandering(0.1), seconds / 3.0);
        let mut all = vec![
            Self::new(
                "overload",
                1_000.0,
                steady.clone(),
                vec![phase(seconds, 1.3, 4.0)],
                target_ns,
            ),
            Self::new(
                "bursts",
                1_000.0,
                Arrivals::Bursts,
                vec![phase(seconds, 0.45, 4.0)],
                target_ns,
            ),
            Self::new(
                "phases",
                1_000.0,
                steady.clone(),
                vec![
                    phase(third, 0.15, 4.0),
                    phase(third, 1.3, 4.0),
                    phase(third, 0.55, 4.0),
                ],
                target_ns,
            ),
            Self::new(
                "fast engine",
                2.0,
                steady.clone(),
                vec![phase(seconds, 0.55, 4.0)],
                target_ns,
            ),
            Self::new(
                "core lost",
                1_000.0,
                steady,
                vec![
                    phase(third, 0.8, 4.0),
                    phase(third, 0.8, 3.0),
                    phase(third, 0.8, 4.0),
                ],
                target_ns,
            ),
        ];
        all.extend(gaps_ns.map(|gaps| {
            Self::new(
                "recorded gaps",
                1_000.0,
                Arrivals::Gaps(gaps.into()),
                vec![phase(seconds, 0.7, 4.0)],
                target_ns,
            )
        }));
        all
    }

    /// The paper's experiment, with costs that give about its 1,200 packets a second and its overload.
    pub fn paper(seconds: f64, target_ns: u64) -> Self {
        let mut scenario = Self::new(
            "paper",
            66_000.0,
            Arrivals::Wandering(0.3),
            vec![phase(seconds, 1.0, 4.0)],
            target_ns,
        );
        scenario.range.hold(Knob::Workers, CORES);
        Self {
            period_ns: Some(500_000_000),
            ..scenario
        }
    }

    pub fn draw(&self, seed: u64) -> World {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let capacity = (CORES * TICK_NS) as f64 / self.costs_ns.iter().sum::<f64>();
        let (mut wander, mut is_bursting, mut gap_at, mut credit_ns) =
            (0.0, false, rng.random::<u32>() as usize, 0.0);
        let mean_gap_ns = if let Arrivals::Gaps(gaps) = &self.arrivals {
            (gaps.iter().map(|&gap| gap as f64).sum::<f64>() / gaps.len() as f64).max(1.0)
        } else {
            0.0
        };
        let mut arrivals = Vec::new();
        for mean in self
            .phases
            .iter()
            .flat_map(|phase| std::iter::repeat_n(phase.load * capacity, phase.ticks))
        {
            let mean = match &self.arrivals {
                Arrivals::Wandering(size) => {
                    wander = 0.98 * wander + 0.2 * size * rng.sample::<f64, _>(StandardNormal);
                    mean * (wander - size * size / 2.0).exp()
                }
                Arrivals::Bursts => {
                    is_bursting ^=
                        rng.random_bool(if is_bursting { 1.0 / 15.0 } else { 1.0 / 60.0 });
                    mean / 1.8 * if is_bursting { 5.0 } else { 1.0 }
                }
                Arrivals::Gaps(gaps) => {
                    let first = gap_at;
                    credit_ns += mean * mean_gap_ns;
                    while credit_ns > 0.0 {
                        credit_ns -= gaps[gap_at % gaps.len()].max(1) as f64;
                        gap_at += 1;
                    }
                    arrivals.push(gap_at - first);
                    continue;
                }
            };
            arrivals.push(rng.sample(Poisson::new(mean).expect("the mean is positive")) as usize);
        }
        let mut luck = || {
            (
                (0.25 * rng.sample::<f32, _>(StandardNormal) - 0.031).exp(),
                if rng.random_bool(0.002) { 3e6 } else { 0.0 },
            )
        };
        World {
            seed,
            luck: arrivals
                .iter()
                .map(|_| std::array::from_fn(|_| luck()))
                .collect(),
            arrivals,
        }
    }
}
