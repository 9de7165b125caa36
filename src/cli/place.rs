//! `weirq place`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::files::{Out, print, read_text};
use super::queries::Queries;
use super::{Ending, console, values};
use crate::distributed::place::paper::{HOSTS, SCENARIOS, SIDE_MS};
use crate::distributed::place::paper_report::Trials;
use crate::distributed::place::render as placement;
use crate::distributed::place::{Algorithm, Cost, Graph, Latencies, Search, place, read_matrix};
use crate::distributed::sample::{Sampled, Tap, measure};
use crate::error::{Error, Result};
use crate::input::source::Input;

const EXAMPLES: &str = "Examples:
  weirq place --rtt rtt.csv --plan plan.json
  weirq place --rtt rtt.csv --tap 1=east.pcap --tap 2=west.pcap --sink 0 -q top_talkers
  weirq place --paper --report paper.html

A plan:
  {\"sink\": 0, \"sources\": [{\"name\": \"tap\", \"host\": 3, \"rate\": 1}],
   \"operators\": [{\"name\": \"count\", \"inputs\": [\"tap\"], \"ratio\": 0.5, \"delay_ms\": 0.5}]}";

const PAPER_SEEDS: u64 = 10;

#[derive(clap::Args)]
#[command(before_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Flags {
    /// A square matrix of latencies in milliseconds. Hosts are its row numbers, from 0
    #[arg(long, value_name = "FILE", required_unless_present = "paper")]
    rtt: Option<PathBuf>,
    /// The sources and operators, as JSON
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tap", "sink", "execute", "queries"])]
    plan: Option<PathBuf>,
    /// For queries instead of a plan: a tap's host, and a sample of its traffic. Repeatable
    #[arg(long, value_name = "HOST=TRACE", value_parser = tap, requires = "sink")]
    tap: Vec<(usize, PathBuf)>,
    /// The host that gets the queries' rows
    #[arg(long, value_name = "HOST", requires = "tap")]
    sink: Option<usize>,
    /// How to search
    #[arg(long, value_name = "NAME", default_value = "auto", ignore_case = true)]
    algorithm: Algorithm,
    /// What to keep low
    #[arg(long, value_name = "NAME", default_value = "net", ignore_case = true)]
    cost: Cost,
    /// The most operators on one host [default: no limit]
    #[arg(long, value_name = "N", value_parser = values::count)]
    capacity: Option<u64>,
    /// How many placements a search may try
    #[arg(long, value_name = "N", default_value = "100k", value_parser = values::count, hide_short_help = true)]
    evaluations: u64,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 1, hide_short_help = true)]
    seed: u64,
    /// How to print the placement; dot is for Graphviz
    #[arg(long, value_name = "NAME", default_value = "table", ignore_case = true)]
    format: Format,
    /// Repeat the published experiments, on the hosts of --rtt or on simulated ones
    #[arg(long, conflicts_with_all = ["plan", "tap", "sink", "execute", "queries", "algorithm", "cost", "capacity", "format"])]
    paper: bool,
    /// Write the experiments as a .json or .html report
    #[arg(long, value_name = "FILE", value_parser = values::report_path, conflicts_with_all = ["plan", "tap"])]
    report: Vec<PathBuf>,
    #[command(flatten)]
    queries: Queries,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Dot,
}

fn tap(text: &str) -> Result<(usize, PathBuf), &'static str> {
    let parts = text
        .split_once('=')
        .and_then(|(host, path)| Some((host.trim().parse().ok()?, path.into())));
    parts.ok_or("write a row number of the matrix and a trace, as in 3=east.pcap")
}

pub fn run(flags: &Flags) -> Result<Ending> {
    let Flags {
        algorithm,
        cost,
        evaluations,
        seed,
        ..
    } = *flags;
    let capacity = flags
        .capacity
        .map(|capacity| usize::try_from(capacity).unwrap_or(usize::MAX));
    let search = Search {
        algorithm,
        cost,
        capacity,
        evaluations,
        seed,
    };
    let matrix = |path: &Path| {
        read_matrix(&read_text(path, 128 << 20)?).map_err(|error| error.within(path.display()))
    };
    let latencies = match flags.rtt.as_deref().map(matrix).transpose()? {
        Some(latencies) if !flags.paper => latencies,
        measured => return paper(measured.as_ref(), search, &flags.report),
    };
    let Sampled { graph, is_damaged } = graph(flags)?;
    let placed = place(&graph, &latencies, &search)?;
    print(&match flags.format {
        Format::Table => placement::table(&graph, &placed, cost),
        Format::Dot => placement::dot(&graph, &placed, cost),
        Format::Json => {
            let mut answer = placement::json(&graph, &placed);
            if flags.plan.is_none() {
                answer["plan"] = serde_json::json!(graph);
            }
            answer.to_string()
        }
    })?;
    Ok(if is_damaged {
        Ending::Damaged
    } else {
        Ending::Done
    })
}

fn graph(flags: &Flags) -> Result<Sampled> {
    match (&flags.plan, flags.sink) {
        (Some(path), _) => {
            let graph =
                serde_json::from_str::<Graph>(&read_text(path, 32 << 20)?).map_err(|error| {
                    let cause = error.to_string();
                    let cause = crate::column::text::printable(&cause)
                        .replace("usize", "a host's number")
                        .replace("f64", "a number");
                    Error::failure(format!(
                        "{} is no JSON plan: {cause}; `weirq place --help` shows one",
                        path.display()
                    ))
                });
            Ok(Sampled {
                graph: graph?,
                is_damaged: false,
            })
        }
        (_, None) => Err(Error::usage(
            "there is nothing to place; give --plan FILE, or queries with --tap and --sink",
        )),
        _ if flags.cost == Cost::Art => Err(Error::usage(
            "--cost art needs each operator's delay, which a sample does not give; take the plan from --format json, and add them",
        )),
        (_, Some(sink)) => {
            let taps = flags.tap.iter().map(|(host, path)| Tap {
                host: *host,
                trace: Input::Path(path.clone()),
            });
            measure(&flags.queries.compile()?, &Vec::from_iter(taps), sink)
        }
    }
}

fn paper(measured: Option<&Latencies>, search: Search, reports: &[PathBuf]) -> Result<Ending> {
    let mut reports: Vec<Out> = reports
        .iter()
        .map(|path| Out::create(path))
        .collect::<Result<_>>()?;
    let mut draws = Vec::new();
    for scenario in SCENARIOS {
        for cost in [Cost::Net, Cost::Art] {
            let seeds = (0..PAPER_SEEDS).map(|offset| search.seed.wrapping_add(offset));
            draws.extend(seeds.map(|seed| {
                (
                    scenario,
                    Search {
                        cost,
                        seed,
                        ..search
                    },
                )
            }));
        }
    }
    let (bar, guard) = console::progress("{wide_bar} {pos}/{len}  {eta} left");
    bar.set_length(draws.len() as u64);
    let trials = draws
        .par_iter()
        .map(|(scenario, search)| scenario.trials(measured, search))
        .inspect(|_| bar.inc(1));
    let trials = trials
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    drop(guard);
    let hosts = match measured {
        Some(all) => format!("{} hosts drawn from the matrix", all.hosts().min(HOSTS)),
        None => format!("{HOSTS} hosts at random in a square of {SIDE_MS} ms"),
    };
    let method = format!(
        "Simulated on {hosts}, with {PAPER_SEEDS} seeds and {} evaluations for each search. The trees have 400 operators at fan-in 7, and 7 at fan-in 2.",
        search.evaluations
    );
    let trials = Trials { method, trials };
    reports
        .iter_mut()
        .try_for_each(|out| out.report(&trials, || trials.html()))?;
    print(&trials.text())
}
