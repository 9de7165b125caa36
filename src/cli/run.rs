//! `weirq run`.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use super::flags::{Traces, Tuning};
use super::peers::Taps;
use super::queries::Queries;
use super::session::{Session, Watching};
use super::{Ending, values};
use crate::control::tune::TunerName;
use crate::engine::{Config, Mode};
use crate::error::{Error, Result};
use crate::input::source::{Input, Pace};
use crate::output::sink::{self, Format, Sinks};
use crate::query::plan::Query;
use crate::query::sql::compile_all;
use crate::streams;

const EXAMPLES: &str = "Examples:
  weirq run -r trace.pcap -q top_talkers
  weirq run -r trace.pcap -e \"SELECT window_start, sum(len) FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY 1\"
  weirq run -i eth0 -q alerts --target-latency 20ms --dashboard";

#[derive(clap::Args)]
#[command(before_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Flags {
    #[command(flatten)]
    traces: Traces,
    /// Capture from an interface, or from `any` (Linux)
    #[arg(short, long, value_name = "NAME")]
    interface: Vec<String>,
    /// Also capture frames that are meant for other hosts
    #[arg(long, requires = "interface", hide_short_help = true)]
    promiscuous: bool,
    /// Treat a pipe as live input
    #[arg(long)]
    live: bool,
    /// Stop after this many packets
    #[arg(short, long, value_name = "N", value_parser = values::count)]
    count: Option<u64>,
    /// Stop after this much clock time
    #[arg(long, value_name = "SPAN", value_parser = values::positive_span)]
    duration: Option<Duration>,
    /// Replay at this multiple of the recorded pace
    #[arg(long, value_name = "X", value_parser = values::amount, conflicts_with_all = ["pps", "live", "interface"])]
    speed: Option<f64>,
    /// Replay at this mean rate, such as 2M, or by a schedule, such as 1M:4s,9M:4s
    #[arg(long, value_name = "RATE", value_parser = values::rates, conflicts_with_all = ["live", "interface"])]
    pps: Option<Pace>,
    /// Repeat the input; timestamps keep rising
    #[arg(long = "loop", conflicts_with_all = ["live", "interface"])]
    looping: bool,
    #[command(flatten)]
    queries: Queries,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    watching: Watching,
    #[command(flatten)]
    tuning: Tuning,
    /// What adjusts the settings, when paced or live
    #[arg(
        long,
        value_name = "NAME",
        default_value = "pursuit",
        ignore_case = true,
        hide_short_help = true
    )]
    tuner: TunerName,
    #[command(flatten)]
    taps: Taps,
    /// Taken only to say where it belongs.
    #[arg(hide = true)]
    stray: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// [default: table on a terminal, json in a pipe, csv with -o]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    format: Option<Format>,
    /// Write one file for each query in this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Output {
    /// Whether rows will appear on the terminal.
    pub fn is_on_screen(&self) -> bool {
        self.output.is_none()
            && self.format != Some(Format::Null)
            && std::io::stdout().is_terminal()
    }

    pub fn files(&self, queries: &[Query]) -> Vec<PathBuf> {
        let ending = self.format.unwrap_or(Format::Csv).ending();
        let file = |query: &Query| {
            Some(
                self.output
                    .as_ref()?
                    .join(format!("{}.{}", query.name, ending?)),
            )
        };
        queries.iter().filter_map(file).collect()
    }

    pub fn sinks(&self, queries: &[Query]) -> Result<Sinks> {
        match &self.output {
            Some(folder) => {
                let is_format =
                    |ending: &str| <Format as clap::ValueEnum>::from_str(ending, true).is_ok();
                if !folder.exists()
                    && folder
                        .extension()
                        .and_then(|ending| ending.to_str())
                        .is_some_and(is_format)
                {
                    tracing::warn!(
                        "-o makes a folder, so {} will hold one file for each query",
                        folder.display()
                    );
                }
                Ok(sink::to_folder(
                    self.format.unwrap_or(Format::Csv),
                    folder.clone(),
                ))
            }
            None => sink::to_stdout(
                self.format.unwrap_or(if self.is_on_screen() {
                    Format::Table
                } else {
                    Format::Json
                }),
                queries.len() > 1,
            ),
        }
    }
}

pub fn run(flags: Flags) -> Result<Ending> {
    let Flags {
        traces,
        interface,
        promiscuous,
        live,
        count,
        duration,
        speed,
        pps,
        looping,
        queries,
        output,
        watching,
        tuning,
        tuner,
        taps,
        stray,
    } = flags;
    if let Some(word) = stray.first() {
        return Err(Error::usage(format!(
            "unexpected {word:?}; a trace goes after -r, and SQL after -e, in quotes"
        )));
    }
    let stdin_uses = traces
        .read
        .iter()
        .filter(|path| path.as_os_str() == "-")
        .count();
    if stdin_uses > 1 || (stdin_uses == 1 && std::io::stdin().is_terminal()) {
        return Err(Error::usage(
            "`-r -` reads one trace from a pipe, as in `tcpdump -U -w - | weirq run -r - --live …`",
        ));
    } else if !interface.is_empty() && !traces.read.is_empty() && !live {
        return Err(Error::usage(
            "-i is live and -r is not; give one of them, or add --live if -r names a pipe",
        ));
    } else if taps.has_stray_peer() {
        return Err(Error::usage(
            "--peer needs --tap NAME; `weirq agent --list --peer ADDR` shows the taps",
        ));
    }
    let mode = if live || !interface.is_empty() {
        Mode::Live
    } else {
        speed
            .map(Pace::Speed)
            .or(pps)
            .map_or(Mode::TopSpeed, Mode::Paced)
    };
    let mut config = traces.apply(Config {
        mode,
        looping,
        count,
        duration,
        tuner,
        ..tuning.config()
    });
    config.inputs.extend(
        interface
            .into_iter()
            .map(|name| Input::Interface { name, promiscuous }),
    );
    let (config, scripts) = (config.checked()?, queries.scripts()?);
    let compiled = compile_all(&scripts, &streams::over_packets())?;
    refuse_overwrites(
        traces.read.iter().chain(queries.paths()),
        output.files(&compiled).iter().chain(watching.files()),
    )?;
    let sinks = if watching.dashboard && output.is_on_screen() {
        sink::discard()
    } else {
        output.sinks(&compiled)?
    };
    let session = Session {
        watching,
        reread: Some(queries),
        is_screen_busy: output.is_on_screen(),
        is_narrated: false,
    };
    if taps.tap.is_empty() {
        return session.run(config, compiled, sinks);
    }
    #[cfg(not(feature = "agents"))]
    return Err(super::peers::missing_feature());
    #[cfg(feature = "agents")]
    session.attend(sinks, |sinks, prepare| {
        Ok(std::sync::Arc::new(crate::distributed::agent::Lead::start(
            &taps.remote()?,
            config,
            scripts,
            sinks,
            prepare,
        )?))
    })
}

/// A slip of the hand must not cost a trace. Devices and pipes may be shared.
pub fn refuse_overwrites<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    let resolve = |path: &PathBuf| {
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .unwrap_or(path.clone())
    };
    let mut taken: HashSet<_> = inputs.map(resolve).collect();
    match outputs
        .filter(|path| path.is_file() || !path.exists())
        .find(|path| !taken.insert(resolve(path)))
    {
        Some(path) => Err(Error::usage(format!(
            "writing {} would overwrite an input or another output; choose another name",
            path.display()
        ))),
        None => Ok(()),
    }
}
