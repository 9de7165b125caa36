//! The tuners that a user can choose, and how each is built.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::hive::Hive;
use super::paper::{Automaton, Learning};
use super::pursuit::Pursuit;
use super::rule::Rule;
use super::tuner::{Decision, Tuner};
use crate::control::qos::{Bounds, Observation};

// The variants' doc comments are the help text of `--tuner`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum TunerName {
    /// Learns from the cost that it measures after each move
    #[default]
    Pursuit,
    /// The published automaton
    Paper,
    /// A formula for each knob
    Rule,
    /// Bees search the settings, by the predictions that pursuit starts from
    Hive,
    /// Uniform moves, as a control
    Random,
    /// Keeps the starting settings
    Off,
}

impl TunerName {
    /// The name as it is typed after `--tuner`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pursuit => "pursuit",
            Self::Paper => "paper",
            Self::Rule => "rule",
            Self::Hive => "hive",
            Self::Random => "random",
            Self::Off => "off",
        }
    }

    /// A new tuner for a machine with this many cores. Only `paper` and `random` read `learning`.
    pub fn build(self, seed: u64, cores: f64, learning: Learning) -> Box<dyn Tuner> {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        match self {
            Self::Pursuit => Box::new(Pursuit::new(rng, cores, true)),
            Self::Paper => Box::new(Automaton::new(rng, learning)),
            Self::Rule => Box::new(Rule::new(cores)),
            Self::Hive => Box::new(Hive::new(rng, cores)),
            Self::Random => {
                // With no reward and no penalty, the automaton's probabilities stay uniform.
                let no_learning = Learning {
                    reward: 0.0,
                    penalty: 0.0,
                    ..learning
                };
                Box::new(Automaton::new(rng, no_learning))
            }
            Self::Off => Box::new(Fixed {
                holds_target: false,
            }),
        }
    }
}

/// `pursuit` with one part taken out, to show what that part is worth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    /// Every estimate stays the model's prediction.
    Frozen,
    /// Queries are sampled, and the settings never move.
    AdmissionAlone,
}

impl Control {
    pub const ALL: [Self; 2] = [Self::Frozen, Self::AdmissionAlone];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Frozen => "frozen",
            Self::AdmissionAlone => "admission",
        }
    }

    pub fn build(self, seed: u64, cores: f64) -> Box<dyn Tuner> {
        match self {
            Self::Frozen => Box::new(Pursuit::new(
                Xoshiro256PlusPlus::seed_from_u64(seed),
                cores,
                false,
            )),
            Self::AdmissionAlone => Box::new(Fixed { holds_target: true }),
        }
    }
}

/// The tuner that changes nothing.
struct Fixed {
    holds_target: bool,
}

impl Tuner for Fixed {
    fn holds_target(&self) -> bool {
        self.holds_target
    }

    fn decide(&mut self, observation: &Observation, _: &Bounds) -> Decision {
        Decision {
            keep_all: 1.0,
            ..Decision::new(observation.settings, "not tuned")
        }
    }
}
