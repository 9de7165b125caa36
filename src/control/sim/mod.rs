//! The product's own scheduler and tuners in virtual time. A seed replays any run exactly.

mod hindsight;
mod machine;
mod scenario;

pub use hindsight::Hindsight;
pub use machine::simulate;
pub use scenario::Scenario;
