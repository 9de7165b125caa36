//! Observations to settings: the paper's learning unit and its rivals. A tuner is handed each period and returns a
//! decision; it holds no clock.

mod action;
mod estimate;
mod hive;
mod model;
mod paper;
mod pursuit;
mod rule;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub use self::action::{DOWN, UP, step};
pub use self::paper::Learning;
use crate::control::qos::{Bounds, Buffers, Observation, Settings};

/// The period of the tuners that don't choose their own.
const USUAL_PERIOD_NS: u64 = 500_000_000;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum TunerName {
    /// Estimates each move before it makes it
    #[default]
    Pursuit,
    /// The published automaton
    Paper,
    /// A formula for each knob
    Rule,
    /// Bees search the settings, by the estimates of pursuit
    Hive,
    /// Uniform moves, as a control
    Random,
    /// Keeps the starting settings
    Off,
}

impl TunerName {
    pub fn as_str(self) -> &'static str {
        ["pursuit", "paper", "rule", "hive", "random", "off"][self as usize]
    }

    pub fn build(self, seed: u64, cores: f64, learning: Learning) -> Box<dyn Tuner> {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        match self {
            Self::Pursuit => Box::new(pursuit::Pursuit::new(rng, cores)),
            Self::Paper => Box::new(paper::Automaton::new(rng, learning)),
            Self::Rule => Box::new(rule::Rule::new(cores)),
            Self::Hive => Box::new(hive::Hive::new(rng, cores)),
            Self::Random => Box::new(paper::Automaton::new(
                rng,
                Learning {
                    reward: 0.0,
                    penalty: 0.0,
                    ..learning
                },
            )),
            Self::Off => Box::new(Off),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub settings: Settings,
    pub buffers: Buffers,
    pub reason: String,
    /// For each knob, the probabilities of down, keep and up.
    pub odds: Option<[[f64; 3]; 4]>,
    pub keep_all: f64,
}

impl Decision {
    fn plain(settings: Settings, reason: impl Into<String>) -> Self {
        Self {
            settings,
            reason: reason.into(),
            ..Self::default()
        }
    }
}

pub trait Tuner: Send {
    fn decide(&mut self, seen: &Observation, range: &Bounds) -> Decision;

    /// Whether the period so far, which ends at `seen.end_ns`, should be the whole of it.
    fn is_due(&self, seen: &Observation) -> bool {
        seen.end_ns - seen.start_ns >= USUAL_PERIOD_NS
    }

    /// Whether it keeps buffers short enough to meet the target.
    fn holds_target(&self) -> bool {
        false
    }
}

struct Off;

impl Tuner for Off {
    fn decide(&mut self, seen: &Observation, _: &Bounds) -> Decision {
        Decision {
            keep_all: 1.0,
            ..Decision::plain(seen.settings, "not tuned")
        }
    }
}
