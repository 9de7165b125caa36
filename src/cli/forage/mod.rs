//! `weirq forage`. The paper's experiment needs no HTTP, and so is in every build.

mod dances;
mod flags;
#[cfg(feature = "forage")]
mod search;

pub use self::flags::Flags;
#[cfg(feature = "forage")]
use self::search::search;
use super::Ending;
use super::files::{Out, print};
use crate::error::{Error, Result};
use crate::hive::{Experiment, Variant};
use crate::output::view::summary::aligned;

pub fn run(flags: &Flags) -> Result<Ending> {
    if [Variant::Linear, Variant::Quadratic]
        .iter()
        .all(|variant| flags.model.contains(variant))
    {
        return Err(Error::usage("--model takes linear or quadratic, not both"));
    }
    if flags.paper {
        paper(flags)
    } else {
        search(flags)
    }
}

fn paper(flags: &Flags) -> Result<Ending> {
    let mut reports: Vec<Out> = flags
        .report
        .iter()
        .map(|path| Out::create(path))
        .collect::<Result<_>>()?;
    let first = flags.seed.min(u64::MAX - flags.seeds);
    let experiment = Experiment::run(&flags.model, first..first + flags.seeds);
    reports
        .iter_mut()
        .try_for_each(|out| out.report(&experiment, || dances::page(&experiment)))?;
    print(&format!(
        "{}\n\n{}",
        experiment.method(),
        aligned(&dances::table(&experiment), 1)
    ))
}

#[cfg(not(feature = "forage"))]
fn search(_: &Flags) -> Result<Ending> {
    Err(Error::usage(
        "this weirq was built without an HTTP client; in its source folder, run `cargo install --locked --features forage --path .`",
    ))
}
