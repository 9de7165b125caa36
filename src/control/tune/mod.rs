//! Tuners, which turn what a period measured into the settings for the next.
//!
//! The engine or the simulator hands a [`Tuner`] an `Observation` at the end of each period, and applies the
//! [`Decision`] that it returns. A tuner holds no clock and never sees a row, so a seed replays its decisions.
//!
//! To follow one decision of the default tuner, start at `Pursuit::decide` in `pursuit`, which calls on these in turn:
//!
//! 1. `trial` compares the cost J that was measured after the last move with that before it. That is the reward.
//! 2. `rewards` adds it to what `effects` holds for that step, and estimates each action. Until a step has been tried,
//!    its estimate is `predict`'s, from what `model` has measured of the load.
//! 3. `ladder` gives the values that each knob can take, and masks those that are unsafe.
//! 4. `probabilities` pursue the action with the best estimate, and the move is drawn from them.
//!
//! The other tuners are `hive`, which searches the same ladder by the predictions alone; `rule`, which applies a
//! formula to the same model; and `paper`, the published learning automaton, which has no model.

mod action;
mod effects;
mod hive;
mod ladder;
mod model;
mod name;
mod paper;
mod predict;
mod probabilities;
mod pursuit;
mod rewards;
mod rule;
mod trial;
mod tuner;

pub use self::name::{Control, TunerName};
pub use self::paper::Learning;
pub use self::tuner::{Decision, Tuner};
