//! The engine's own admission, scheduler and tuners in virtual time. A seed replays any run exactly.

mod hardware;
mod hindsight;
mod machine;
mod reader;
mod scenario;
mod simulate;

pub use hindsight::Hindsight;
pub use scenario::Scenario;
pub use simulate::{Contestant, simulate};
