//! Settings, observations and histograms: the paper's quality control unit. It never sees a row.

mod comparison;
mod histogram;
mod meter;
mod report;
mod settings;

pub use comparison::{Comparison, Figure, Row, Unit};
pub use histogram::{Arrival, Latencies, Percentiles};
pub use meter::{Load, LostBy, Meter, Observation};
#[cfg(feature = "agents")]
pub use report::Network;
pub use report::{Packets, Period, Periods, QueryReport, Report};
pub use settings::{Bounds, Buffers, Knob, Settings, cost};
