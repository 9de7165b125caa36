//! Tuners, which turn what a period measured into the settings for the next.
//!
//! The engine or the simulator hands a [`Tuner`] an `Observation` at the end of each period, and applies the
//! [`Decision`] that it returns. A tuner holds no clock and never sees a row, so a seed replays its decisions.
//!
//! To follow one decision of the default tuner, start at `Pursuit::decide` in `pursuit`, which calls on these in turn:
//!
//! 1. `model` takes in the observation: recent arrivals, each query's processor time for a packet, and the free cores.
//! 2. `limits` narrows each knob to the values that are safe for that load.
//! 3. `knob_search` compares one step down and one step up, by the cost J (`qos::cost`) that `estimate` predicts.
//! 4. `limits` sizes each query's buffer for the chosen settings, and sets the deadline for waiting packets.
//! 5. `period` sets when the next decision is due.
//!
//! Measured response times count only in the last step: they can end a period early. The deadline holds the target.
//!
//! The other tuners are `hive`, which searches the same limits by the same estimates; `rule`, which applies a formula
//! to the same model; and `paper`, the published learning automaton, which has no model.

mod action;
mod estimate;
mod hive;
mod knob_search;
mod limits;
mod model;
mod name;
mod paper;
mod period;
mod pursuit;
mod rule;
mod tuner;

pub use self::action::{Direction, step};
pub use self::name::TunerName;
pub use self::paper::Learning;
pub use self::tuner::{Decision, Tuner};
