//! The loads and machines that the simulator runs.
//!
//! A [`Scenario`] describes a run, and a [`World`] is all of its random draws for one seed. They are made before the
//! run, so nothing that a tuner does can change them.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::hardware::Hardware;
use crate::control::qos::{Bounds, Knob, Settings};

/// The step of virtual time. A batch holds the packets of one tick or more.
pub const TICK_NS: u64 = 2_000_000;
const TICKS_PER_SECOND: u64 = 1_000_000_000 / TICK_NS;

/// The cores of the simulated machine: one for each of the paper's workers.
pub const CORES: u64 = 4;

/// As in the paper's experiment.
const QUERY_COUNT: usize = 8;

/// Each query's cost for a packet, in a scenario's unit of cost. They differ widely, as those of real queries do.
const RELATIVE_COSTS: [f64; QUERY_COUNT] = [3.0, 16.0, 1.0, 8.0, 4.0, 10.0, 2.0, 6.0];

/// The usual unit of cost, at which the machine takes 80,000 packets a second.
const USUAL_COST_UNIT_NS: f64 = 1_000.0;

/// The unit at which it takes 40 million a second, so that the starting buffer is far smaller than a batch.
const FAST_COST_UNIT_NS: f64 = 2.0;

/// The unit at which it takes about the paper's 1,200 a second.
const PAPER_COST_UNIT_NS: f64 = 66_000.0;

/// Tuners may run more workers than there are cores, so that doing so is a mistake that they can make.
const MAX_WORKERS: u64 = 2 * CORES;

/// In packets. It stands for the engine's memory ceiling.
const MAX_BUFFER: u64 = 1 << 24;

/// The paper's starting settings, which every scenario uses.
const START: Settings = Settings {
    quantum_ns: 500_000_000,
    buffer: 500,
    workers: CORES,
    active_queries: QUERY_COUNT as u64,
};

const PAPER_PERIOD_NS: u64 = 500_000_000;

/// Two queries of middling cost go first in the scenario that has priorities.
const MIXED_PRIORITIES: [i64; QUERY_COUNT] = [1, 1, 1, 2, 1, 2, 1, 1];

/// The time from one stall of the whole machine to the next, in the scenario that has them.
const STALL_EVERY_NS: u64 = 5_000_000_000;

// The machines on which the tuners' model is wrong.
const COSTLY_SWITCHES: Hardware = Hardware {
    switch_ns: 20.0 * Hardware::USUAL.switch_ns,
    ..Hardware::USUAL
};
/// Four workers get a tenth less done than three.
const CONTENDED: Hardware = Hardware {
    contention: 0.15,
    ..Hardware::USUAL
};
/// Packets that have waited for long cost twice as much.
const COLD_BUFFERS: Hardware = Hardware {
    cold_extra_cost: 1.0,
    ..Hardware::USUAL
};

/// Arrivals that stay within about 10% of their mean.
const STEADY: Arrivals = Arrivals::Drifting { deviation: 0.1 };

/// The share of a drift that is left after one tick, so that it lasts about 100 ms.
const DRIFT_PERSISTENCE: f64 = 0.98;

/// Each tick's addition to the drift, in standard deviations. It is about √(1 − persistence²), which keeps the spread
/// of the drift steady.
const DRIFT_STEP: f64 = 0.2;

// The chances in each tick that a burst starts and ends. Bursts last 30 ms on average, and fill a fifth of the time.
const BURST_START_PROBABILITY: f64 = 1.0 / 60.0;
const BURST_END_PROBABILITY: f64 = 1.0 / 15.0;

// The rate in a burst and the mean rate that follows from it, as multiples of the rate between bursts.
const BURST_RATE: f64 = 5.0;
const BURSTY_MEAN_RATE: f64 = 1.8;

/// A batch's cost is scaled by a log-normal factor, whose logarithm has this standard deviation.
const COST_NOISE_DEVIATION: f32 = 0.25;

/// Half the square of that. Subtracting it gives the factor a mean of 1.
const COST_NOISE_BIAS: f32 = 0.031;

/// The chance that a worker is kept off its core during a batch: rare enough to matter to the tail and not the mean.
const STALL_PROBABILITY: f64 = 0.002;

/// For how long: about one time slice of an operating system.
const STALL_NS: f32 = 3e6;

/// A part of a run in which the mean load and the cores don't change.
#[derive(Clone, Copy)]
pub struct Phase {
    /// Its length, at least 1.
    pub ticks: usize,
    /// The mean demand, as a share of all the machine's cores.
    load: f64,
    /// The cores that the workers can get.
    pub cores: f64,
}

impl Phase {
    /// A phase in which all the cores are free.
    fn new(seconds: f64, load: f64) -> Self {
        Self {
            ticks: ((seconds * TICKS_PER_SECOND as f64) as usize).max(1),
            load,
            cores: CORES as f64,
        }
    }
}

/// How packets are spread in time about a phase's mean rate.
#[derive(Clone)]
enum Arrivals {
    /// Poisson, at a rate that drifts slowly. Its logarithm has this standard deviation.
    Drifting { deviation: f64 },
    /// Poisson, at a rate that switches between quiet and bursts.
    Bursts,
    /// The gaps between the packets of a trace, in nanoseconds. They are looped, and scaled to the load.
    Recorded(Arc<[i64]>),
}

/// A load, a machine and what a tuner may do there.
#[derive(Clone)]
pub struct Scenario {
    /// As the comparison shows it.
    pub name: &'static str,
    /// Each query's mean processor time for a packet.
    pub costs_ns: [f64; QUERY_COUNT],
    pub priorities: [i64; QUERY_COUNT],
    pub hardware: Hardware,
    /// In the order in which they run.
    pub phases: Vec<Phase>,
    arrivals: Arrivals,
    /// The latency target.
    pub target_ns: u64,
    /// The settings before the tuner's first decision.
    pub start: Settings,
    /// Whether the number of workers is held.
    holds_workers: bool,
    /// A fixed length for every period; `None` lets the tuner choose.
    pub period_ns: Option<u64>,
}

/// All that is drawn for one seed, so that every tuner meets the same packets and the same noise.
pub struct World {
    /// It also seeds the tuner.
    pub seed: u64,
    /// The packets that arrive in each tick.
    pub arrivals: Vec<usize>,
    /// For each tick and query.
    pub noise: Vec<[JobNoise; QUERY_COUNT]>,
}

/// How one job's time differs from its mean.
#[derive(Clone, Copy)]
pub struct JobNoise {
    pub cost_factor: f32,
    /// How long its worker is kept off its core.
    pub stall_ns: f32,
}

impl Scenario {
    /// The usual scenarios, each `seconds` long, and one more if there are recorded gaps.
    pub fn all(seconds: f64, target_ns: u64, gaps_ns: Option<Vec<i64>>) -> Vec<Self> {
        let whole = |load| vec![Phase::new(seconds, load)];
        let half = |load| Phase::new(seconds / 2.0, load);
        let third = |load| Phase::new(seconds / 3.0, load);

        let changing_load = vec![third(0.15), third(1.3), third(0.55)];
        let mut changing_cores = vec![third(0.8); 3];
        changing_cores[1].cores -= 1.0;

        let on = |name, load, hardware| Self {
            hardware,
            ..Self::new(name, STEADY, whole(load), target_ns)
        };
        let with_stalls = Hardware {
            stall_every_ns: Some(STALL_EVERY_NS),
            ..Hardware::USUAL
        };

        let mut all = vec![
            Self::new("overload", STEADY, whole(1.3), target_ns),
            Self::new("bursts", Arrivals::Bursts, whole(0.45), target_ns),
            Self::new("phases", STEADY, changing_load, target_ns),
            Self {
                costs_ns: costs_ns(FAST_COST_UNIT_NS),
                ..Self::new("fast engine", STEADY, whole(0.55), target_ns)
            },
            Self::new("core lost", STEADY, changing_cores, target_ns),
            Self {
                priorities: MIXED_PRIORITIES,
                ..Self::new("priorities", STEADY, vec![half(1.3), half(2.2)], target_ns)
            },
            on("stalls", 0.5, with_stalls),
            on("costly switches", 1.3, COSTLY_SWITCHES),
            on("contention", 0.5, CONTENDED),
            on("cold buffers", 1.3, COLD_BUFFERS),
        ];
        if let Some(gaps_ns) = gaps_ns {
            let recorded = Arrivals::Recorded(gaps_ns.into());
            all.push(Self::new("recorded gaps", recorded, whole(0.7), target_ns));
        }
        all
    }

    /// The paper's experiment. The load drifts widely about the machine's capacity, so it is often an overload.
    pub fn paper(seconds: f64, target_ns: u64) -> Self {
        let arrivals = Arrivals::Drifting { deviation: 0.3 };
        let phases = vec![Phase::new(seconds, 1.0)];
        let mut scenario = Self::new("paper", arrivals, phases, target_ns);
        scenario.costs_ns = costs_ns(PAPER_COST_UNIT_NS);
        scenario.hardware = Hardware::PAPER;
        scenario.holds_workers = true;
        scenario.period_ns = Some(PAPER_PERIOD_NS);
        scenario
    }

    fn new(name: &'static str, arrivals: Arrivals, phases: Vec<Phase>, target_ns: u64) -> Self {
        Self {
            name,
            costs_ns: costs_ns(USUAL_COST_UNIT_NS),
            phases,
            arrivals,
            target_ns,
            start: START,
            priorities: [1; QUERY_COUNT],
            hardware: Hardware::USUAL,
            holds_workers: false,
            period_ns: None,
        }
    }

    /// The bounds that the tuner is given.
    pub fn bounds(&self) -> Bounds {
        let mut bounds = Bounds::new(MAX_BUFFER, MAX_WORKERS, &self.priorities);
        if self.holds_workers {
            bounds.hold(Knob::Workers, CORES);
        }
        bounds
    }

    /// Makes all the random draws for one run.
    pub fn draw(&self, seed: u64) -> World {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        // Where recorded gaps begin. It is the first draw of every scenario.
        let first_gap = rng.random::<u32>() as usize;

        let means = self.mean_packets_by_tick();
        let arrivals = match &self.arrivals {
            Arrivals::Drifting { deviation } => drifting_arrivals(&means, *deviation, &mut rng),
            Arrivals::Bursts => bursty_arrivals(&means, &mut rng),
            Arrivals::Recorded(gaps_ns) => recorded_arrivals(&means, gaps_ns, first_gap),
        };

        let mut noise = Vec::with_capacity(arrivals.len());
        for _ in 0..arrivals.len() {
            noise.push(std::array::from_fn(|_| JobNoise {
                cost_factor: draw_cost_factor(&mut rng),
                stall_ns: draw_stall_ns(&mut rng),
            }));
        }
        World {
            seed,
            arrivals,
            noise,
        }
    }

    /// For each tick, the packets that its phase's load amounts to.
    fn mean_packets_by_tick(&self) -> Vec<f64> {
        let capacity_per_tick = (CORES * TICK_NS) as f64 / self.costs_ns.iter().sum::<f64>();
        let mut means = Vec::new();
        for phase in &self.phases {
            means.resize(means.len() + phase.ticks, phase.load * capacity_per_tick);
        }
        means
    }
}

fn costs_ns(unit_ns: f64) -> [f64; QUERY_COUNT] {
    RELATIVE_COSTS.map(|cost| cost * unit_ns)
}

/// The packets in each tick, when the logarithm of the rate is a first-order autoregressive process.
fn drifting_arrivals(means: &[f64], deviation: f64, rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
    // Subtracting this gives the log-normal factor a mean of 1.
    let bias = deviation * deviation / 2.0;
    let mut drift = 0.0;
    let mut arrivals = Vec::with_capacity(means.len());
    for mean in means {
        let noise: f64 = rng.sample(StandardNormal);
        drift = DRIFT_PERSISTENCE * drift + DRIFT_STEP * deviation * noise;
        arrivals.push(draw_poisson(mean * (drift - bias).exp(), rng));
    }
    arrivals
}

/// The packets in each tick, when bursts start and end at random.
fn bursty_arrivals(means: &[f64], rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
    let mut is_bursting = false;
    let mut arrivals = Vec::with_capacity(means.len());
    for mean in means {
        is_bursting = if is_bursting {
            !rng.random_bool(BURST_END_PROBABILITY)
        } else {
            rng.random_bool(BURST_START_PROBABILITY)
        };
        let mut rate = mean / BURSTY_MEAN_RATE;
        if is_bursting {
            rate *= BURST_RATE;
        }
        arrivals.push(draw_poisson(rate, rng));
    }
    arrivals
}

/// The packets in each tick, when each tick plays as much of the recording as holds its mean number of packets.
fn recorded_arrivals(means: &[f64], gaps_ns: &[i64], first_gap: usize) -> Vec<usize> {
    let total_ns: f64 = gaps_ns.iter().map(|&gap_ns| gap_ns as f64).sum();
    let mean_gap_ns = (total_ns / gaps_ns.len() as f64).max(1.0);

    let mut next_gap = first_gap;
    // Recorded time that is still to be played. It is negative while a long gap runs on into later ticks.
    let mut unplayed_ns = 0.0;
    let mut arrivals = Vec::with_capacity(means.len());
    for mean in means {
        unplayed_ns += mean * mean_gap_ns;
        let mut packets = 0;
        while unplayed_ns > 0.0 {
            unplayed_ns -= gaps_ns[next_gap % gaps_ns.len()].max(1) as f64;
            next_gap += 1;
            packets += 1;
        }
        arrivals.push(packets);
    }
    arrivals
}

fn draw_poisson(mean: f64, rng: &mut Xoshiro256PlusPlus) -> usize {
    rng.sample(Poisson::new(mean).expect("the mean is positive")) as usize
}

fn draw_cost_factor(rng: &mut Xoshiro256PlusPlus) -> f32 {
    let noise: f32 = rng.sample(StandardNormal);
    (COST_NOISE_DEVIATION * noise - COST_NOISE_BIAS).exp()
}

fn draw_stall_ns(rng: &mut Xoshiro256PlusPlus) -> f32 {
    if rng.random_bool(STALL_PROBABILITY) {
        STALL_NS
    } else {
        0.0
    }
}
