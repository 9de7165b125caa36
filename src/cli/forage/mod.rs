//! `weirq forage`. The paper's experiment needs no HTTP, and so is in every build.

#[cfg(feature = "forage")]
mod crawler_thread;
mod flags;
mod paper;
#[cfg(feature = "forage")]
mod search;
#[cfg(feature = "forage")]
mod totals;

pub use self::flags::Flags;
use self::paper::paper;
#[cfg(feature = "forage")]
use self::search::search;
use crate::cli::ending::Ending;
use crate::error::{Error, Result};
use crate::hive::Variant;

pub fn run(flags: &Flags) -> Result<Ending> {
    if flags.model.contains(&Variant::Linear) && flags.model.contains(&Variant::Quadratic) {
        return Err(Error::usage("--model takes linear or quadratic, not both"));
    }
    if flags.paper {
        paper(flags)
    } else {
        search(flags)
    }
}

#[cfg(not(feature = "forage"))]
fn search(_: &Flags) -> Result<Ending> {
    Err(Error::usage(
        "this weirq was built without an HTTP client; \
         in its source folder, run `cargo install --locked --features forage --path .`",
    ))
}
