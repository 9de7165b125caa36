//! `weirq bench`.

use std::path::PathBuf;
use std::time::Duration;

use super::files::{Out, print, read_gaps};
use super::flags::{Traces, Tuning};
use super::queries::Queries;
use super::{Ending, console, values};
use crate::bench::{Real, Simulated};
use crate::control::tune::TunerName;
use crate::error::{Error, Result};
use crate::output::view::html;
use crate::output::view::summary::{aligned, comparison_table};

const EXAMPLES: &str = "Examples:
  weirq bench -r trace.pcap -q standard --report bench.html
  weirq bench --simulate
  weirq bench --paper --simulate --report paper.html";

#[derive(clap::Args)]
#[command(before_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Flags {
    /// Use the simulator's scenarios, and add each tuner's cost against the best settings in hindsight
    #[arg(long, conflicts_with_all = ["read", "execute", "queries", "loads", "grid", "workers", "quantum", "buffer", "start", "period"])]
    simulate: bool,
    /// Repeat the published experiment
    #[arg(long, conflicts_with_all = ["loads", "grid", "gaps", "workers", "quantum", "buffer", "start", "period"])]
    paper: bool,
    /// The tuners to compare [default: pursuit,rule,off]
    #[arg(
        long,
        visible_alias = "tuners",
        value_name = "NAMES",
        value_delimiter = ',',
        ignore_case = true
    )]
    tuner: Vec<TunerName>,
    /// The loads, as multiples of capacity
    #[arg(long, value_name = "X,X", default_value = "0.25,0.7,1.5", value_delimiter = ',', value_parser = values::amount)]
    loads: Vec<f64>,
    /// Also try a small grid of fixed buffers
    #[arg(long)]
    grid: bool,
    /// How many runs or seeds for each figure [default: 3, or 10 when simulated]
    #[arg(long, visible_alias = "seeds", value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    repeats: Option<u64>,
    /// How long each run lasts [default: 2.5s; 60s when simulated; 600s for the paper]
    #[arg(long, value_name = "SPAN", value_parser = values::positive_span)]
    duration: Option<Duration>,
    /// Add a scenario with the gaps in this file: microseconds, one to a line
    #[arg(long, value_name = "FILE", requires = "simulate")]
    gaps: Option<PathBuf>,
    /// Write a .json or .html report
    #[arg(long, value_name = "FILE", value_parser = values::report_path)]
    report: Vec<PathBuf>,
    #[command(flatten)]
    traces: Traces,
    #[command(flatten)]
    queries: Queries,
    #[command(flatten)]
    tuning: Tuning,
}

const MAX_DURATION: Duration = Duration::from_secs(3_600);

pub fn run(flags: Flags) -> Result<Ending> {
    let Flags {
        simulate,
        paper,
        tuner: mut tuners,
        loads,
        grid,
        repeats,
        duration,
        gaps,
        report,
        traces,
        queries,
        tuning,
    } = flags;
    if tuners.is_empty() {
        tuners = match (paper, simulate) {
            (true, _) => vec![
                TunerName::Off,
                TunerName::Paper,
                TunerName::Random,
                TunerName::Pursuit,
            ],
            (_, true) => clap::ValueEnum::value_variants().to_vec(),
            _ => vec![TunerName::Pursuit, TunerName::Rule, TunerName::Off],
        };
    }
    let duration = duration.unwrap_or(Duration::from_millis(if paper {
        600_000
    } else if simulate {
        60_000
    } else {
        2_500
    }));
    let repeats = repeats.unwrap_or(if simulate {
        10
    } else if paper {
        1
    } else {
        3
    });
    if !(Duration::from_millis(100)..=MAX_DURATION).contains(&duration) {
        return Err(Error::usage("--duration must be from 100ms to 1h"));
    }
    if !simulate && traces.read.is_empty() {
        return Err(Error::usage(
            "there is no trace; give -r FILE, make one with `weirq gen`, or add --simulate",
        ));
    }
    let config = traces.apply(tuning.config());
    let (config, queries) = if simulate {
        (config, Vec::new())
    } else {
        (config.checked()?, queries.compile()?)
    };
    let gaps = gaps.as_deref().map(read_gaps).transpose()?;
    let mut reports: Vec<Out> = report
        .iter()
        .map(|path| Out::create(path))
        .collect::<Result<_>>()?;

    let (bar, guard) = console::progress("{wide_bar} {pos}/{len}  {msg:24}  {eta} left");
    bar.set_length(1);
    bar.set_message(if simulate {
        "searching the grid"
    } else {
        "finding the capacity"
    });
    let progress = &|steps: usize, label: &str| {
        bar.set_length(steps as u64);
        bar.set_message(label.to_owned());
        bar.inc(1);
        if bar.is_hidden() && bar.position().is_multiple_of(repeats) {
            console::say(&format!(
                "{}/{steps} {label}; {} s left",
                bar.position(),
                bar.eta().as_secs()
            ));
        }
    };
    let comparison = if simulate {
        let first = config.seed.min(u64::MAX - repeats);
        let bench = Simulated {
            tuners,
            learning: config.learning,
            seeds: first..first + repeats,
            duration,
            target: config.target,
            progress,
        };
        if paper {
            bench.paper()
        } else {
            bench.scenarios(gaps)
        }
    } else {
        let bench = Real {
            config,
            queries: &queries,
            tuners,
            repeats,
            duration,
            progress,
        };
        if paper {
            bench.paper()
        } else {
            bench.loads(&loads, grid)
        }?
    };
    drop(guard);
    reports
        .iter_mut()
        .try_for_each(|out| out.report(&comparison, || html::of_comparison(&comparison)))?;
    let tables =
        [comparison_table(&comparison), comparison.published].map(|rows| aligned(&rows, 2));
    print(
        format!(
            "{}\n\n{}",
            comparison.method.join("\n"),
            tables.join("\n\n")
        )
        .trim_end(),
    )
}
