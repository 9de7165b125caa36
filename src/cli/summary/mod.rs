//! `weirq summary`, or just `weirq FILE`: what is in a trace, from one pass over it.

mod parts;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use self::parts::{Answers, CONNECTIONS, TALKERS, TIMELINE, TOTALS};
use super::ending::Ending;
use super::files::{OutputFile, print};
use super::flags::{Reading, TimeRange};
use super::output::refuse_overwrites;
use super::signals::Signals;
use super::supervisor::Supervisor;
use super::values;
use crate::column::Table;
use crate::column::text::printable;
use crate::engine::{Config, Run, RunHandle};
use crate::error::{Error, Result};
use crate::input::source::Input;
use crate::output::sink::{Screen, Sinks};
use crate::output::view::overview::{self, Overview, Timeline, Traffic};
use crate::output::view::summary::losses;
use crate::query::sql::compile_all;
use crate::streams;

const EXAMPLES: &str = "Examples:
  weirq trace.pcap
  weirq summary captures/ --timezone local --from '2024-05-01 02:00' --report night.html";

#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Flags {
    /// A trace, a folder or a 'pattern' of them, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "read")]
    files: Vec<PathBuf>,
    /// The same, as the other commands take them.
    #[arg(short, long, num_args = 1.., hide = true)]
    read: Vec<PathBuf>,
    /// Also write it as a page with charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// The ceiling on memory [default: half of what the machine or control group allows]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, hide_short_help = true)]
    max_memory: Option<u64>,
    #[command(flatten)]
    time_range: TimeRange,
    #[command(flatten)]
    reading: Reading,
}

/// What the queries have given so far.
struct Collected {
    answers: Answers,
    timeline: Timeline,
}

pub fn run(flags: &Flags) -> Result<Ending> {
    let paths = [&flags.files[..], &flags.read].concat();
    let config = Config {
        time_range: flags.time_range.in_zone(&flags.reading.timezone)?,
        max_memory: flags.max_memory,
        ..Config::default()
    };
    let config = flags.reading.apply(&paths, config).checked()?;
    if let Some(report) = &flags.report {
        if !report
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("html"))
        {
            return Err(Error::usage(
                "a summary's --report is a page, so its name must end in .html",
            ));
        }
        let inputs: Vec<PathBuf> = config
            .inputs
            .iter()
            .filter_map(Input::path)
            .map(Path::to_owned)
            .collect();
        refuse_overwrites(inputs.iter(), std::iter::once(report))?;
    }
    let queries = compile_all(&parts::scripts(), &streams::over_packets())?;
    config.huge_pages(&queries).apply();

    let collected = Arc::new(Mutex::new(Collected {
        answers: Answers::default(),
        timeline: Timeline::new(),
    }));
    let run = Run::start(config, queries, collecting_sinks(collected.clone()))?;
    let page_file = flags
        .report
        .as_deref()
        .map(OutputFile::create)
        .transpose()?;
    let signals = Signals::default();
    signals.register_stop()?;
    let mut supervisor = Supervisor::new(&run, &signals, None);
    if std::io::stderr().is_terminal() {
        supervisor.show_progress();
    } else {
        supervisor.wait();
    }
    let outcome = run.finish();
    if let Some(failure) = outcome.failure {
        return Err(failure);
    }

    let mut warnings = losses(&outcome.report, &outcome.counts);
    if signals
        .is_stopping
        .load(std::sync::atomic::Ordering::Relaxed)
    {
        warnings.push("it was stopped, so this covers only the first part of the input".into());
    }
    for query in outcome
        .report
        .queries
        .iter()
        .filter(|query| query.error.is_some())
    {
        warnings.push(format!(
            "the summary has no {}, since that query failed",
            query.name.to_lowercase()
        ));
    }
    let overview = overview_of(&collected.lock(), &paths, flags);
    let example = example_command(&paths, &overview);
    if let Some(mut file) = page_file {
        let all_warnings = [run.input_status().notices(), warnings.clone()].concat();
        file.report(&(), || overview::html(&overview, &example, &all_warnings))?;
    }
    print(&overview::text(
        &overview,
        &example,
        Screen::of_standard_output(),
    ))?;
    for warning in warnings {
        tracing::warn!("{warning}");
    }
    Ok(Ending::of(&outcome))
}

fn collecting_sinks(collected: Arc<Mutex<Collected>>) -> Sinks {
    Box::new(move |query| {
        let (collected, name) = (collected.clone(), query.name.clone());
        Ok(Box::new(move |rows: &Table| {
            let mut collected = collected.lock();
            if name != TIMELINE {
                return collected
                    .answers
                    .0
                    .entry(name.clone())
                    .or_default()
                    .append(rows);
            }
            // A NULL holds 0.
            let [times, packets, bytes] = [0, 1, 2].map(|column| rows.columns[column].words());
            for row in 0..rows.rows {
                let traffic = Traffic {
                    packets: packets[row] as f64,
                    bytes: bytes[row] as f64,
                };
                collected.timeline.add(times[row], traffic);
            }
        }))
    })
}

fn overview_of(collected: &Collected, paths: &[PathBuf], flags: &Flags) -> Overview {
    let answers = &collected.answers;
    let title = match paths {
        [path] if path.as_os_str() == "-" => "standard input".into(),
        [path] => printable(&path.to_string_lossy()).into_owned(),
        _ => format!("{} inputs", paths.len()),
    };
    let times = answers.word(TOTALS, 2).zip(answers.word(TOTALS, 3));
    Overview {
        title,
        zone: flags.reading.timezone.clone(),
        packets: answers.count(TOTALS, 0).unwrap_or(0),
        bytes: answers.count(TOTALS, 1),
        span: times.map(|(first, last)| first..=last),
        hosts: answers.count(TALKERS, 3).unwrap_or(0),
        connections: answers.count(CONNECTIONS, 0).unwrap_or(0),
        timeline: collected.timeline.clone(),
        rankings: answers.rankings(),
        troubles: answers.troubles(),
    }
}

/// A command to copy. It has the input's own path only if a shell would take that as it stands.
fn example_command(paths: &[PathBuf], overview: &Overview) -> String {
    let is_plain = |name: &&str| {
        !name.starts_with('-')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "/._-+:".contains(c))
    };
    let path = match paths {
        [path] => path.to_str().filter(is_plain).unwrap_or("FILE"),
        _ => "FILE...",
    };
    let question = overview
        .troubles
        .first()
        .map_or("top_talkers", |trouble| trouble.question);
    format!("weirq run -r {path} -q {question}, or weirq shell for SQL")
}
