//! The engine's own admission, scheduler and tuners in virtual time. A seed replays any run exactly.

mod hindsight;
mod machine;
mod scenario;
mod score;
mod simulate;

pub use hindsight::Hindsight;
pub use scenario::Scenario;
pub use simulate::simulate;
