//! `weirq demo`: the eight standard queries on a synthetic trace, under a load that shifts.

use std::path::Path;
use std::time::Duration;

use super::console::say;
use super::flags::Tuning;
use super::session::{Session, Watching};
use super::{Ending, queries, values};
use crate::bench::capacity;
use crate::control::tune::TunerName;
use crate::engine::{Config, Mode};
use crate::error::Result;
use crate::input::source::{Input, Pace, Recipe, Synthetic, write_pcap};
use crate::output::view::{summary, units};
use crate::query::sql::compile_all;
use crate::streams;

const PACKETS: usize = 200_000;
const LOADS: [f64; 3] = [0.2, 1.4, 0.4];

#[derive(clap::Args)]
#[command(before_help = "Example:\n  weirq demo --duration 30s --dashboard")]
pub struct Flags {
    /// How long to run
    #[arg(long, value_name = "SPAN", default_value = "9s", value_parser = values::positive_span)]
    duration: Duration,
    /// What adjusts the settings
    #[arg(
        long,
        value_name = "NAME",
        default_value = "pursuit",
        ignore_case = true
    )]
    tuner: TunerName,
    #[command(flatten)]
    watching: Watching,
    #[command(flatten)]
    tuning: Tuning,
}

pub fn run(
    Flags {
        duration,
        tuner,
        watching,
        tuning,
    }: Flags,
) -> Result<Ending> {
    let (config, mut bytes) = (tuning.config(), Vec::new());
    let packets = Synthetic::new(Recipe {
        seed: config.seed,
        hosts: 10_000,
        pps: 10_000.0,
        gaps_ns: Vec::new(),
    })
    .take(PACKETS);
    write_pcap(packets, false, false, &mut bytes).expect("a vector takes any write");
    let config = Config {
        inputs: vec![Input::Memory {
            name: "the demo's trace".into(),
            bytes: bytes.into(),
        }],
        ..config
    }
    .checked()?;
    let queries = compile_all(
        &queries::built_in(Path::new("standard"))?,
        &streams::over_packets(),
    )?;
    let capacity = capacity(&config, &queries, Duration::from_millis(400))?;

    let (step, [low, high, middle]) = (
        (duration / 3).clamp(Duration::from_millis(1), Duration::from_secs(5)),
        LOADS,
    );
    say(&format!(
        "Eight queries take {} of synthetic packets on this machine. The load now goes from {low} to {high} to {middle} times that.\n\
         Past capacity the tuner sheds packets, and counts them, to keep p99 under {:?}.\n",
        units::rate(capacity),
        config.target
    ));
    let is_narrated = !watching.dashboard;
    if is_narrated {
        say(summary::PERIOD_HEADER);
    }
    let mode = Mode::Paced(Pace::Rates(
        LOADS.map(|load| (load * capacity, step)).into(),
    ));
    let config = Config {
        mode,
        looping: true,
        max_named_windows: 0,
        duration: Some(duration),
        tuner,
        ..config
    };
    Session {
        watching,
        reread: None,
        is_screen_busy: false,
        is_narrated,
    }
    .run(config, queries, crate::output::sink::discard())
}
