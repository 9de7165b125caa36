//! Quality of service: the settings, the counters, and the observations and reports that are made from them.
//!
//! It is the quality control unit of the automaton's paper. A [`Meter`] counts what happens under some [`Settings`].
//! At the end of each period that becomes an [`Observation`] for the tuner, and a [`Period`] for the [`Report`].

mod arrival;
mod comparison;
mod cost;
mod histogram;
mod loss;
mod meter;
mod observation;
mod period;
mod report;
mod settings;
mod work;

pub use arrival::{Arrival, DuePart};
pub use comparison::{Comparison, Figure, Row, Unit};
pub use cost::{Score, cost};
pub use histogram::Latencies;
pub use loss::LossCause;
pub use meter::Meter;
pub use observation::{Observation, QueryStats};
pub use period::{Period, PeriodQuery, Periods};
#[cfg(feature = "agents")]
pub use report::Network;
pub use report::{Packets, QueryReport, Report, ShareReport};
pub use settings::{Bounds, GivenSettings, Knob, Settings};
pub use work::Work;
