//! A run as a person at a terminal meets it: signals, progress, the dashboard, metrics, reports and the summary.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::console::{self, say};
use super::files::Out;
use super::queries::Queries;
use super::signals::Signals;
use super::{Ending, values};
use crate::engine::{Config, OnPeriod, Outcome, Run, RunHandle};
use crate::error::{Error, Result};
use crate::input::source::Input;
use crate::output::sink::{Latest, Sinks};
use crate::output::view::dashboard::{Command, Dashboard};
use crate::output::view::{hdr, html, metrics, summary, units};
use crate::query::plan::Query;

/// How often signals and progress are looked at.
const LOOK: Duration = Duration::from_millis(50);

/// A second Ctrl-C this long after the first gives up on the flush.
const GRACE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Watching {
    /// Write a .json or .html report
    #[arg(long, value_name = "FILE", value_parser = values::report_path)]
    report: Vec<PathBuf>,
    /// Write response times as an HdrHistogram percentile table, in milliseconds
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    hgrm: Option<PathBuf>,
    /// Write response times as an HdrHistogram interval log, in nanoseconds
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    hlog: Option<PathBuf>,
    /// Show the terminal dashboard
    #[arg(long)]
    pub dashboard: bool,
    /// Serve Prometheus metrics at /metrics; a bare port is on loopback
    #[arg(long, value_name = "ADDR", value_parser = values::address, hide_short_help = true)]
    metrics: Option<SocketAddr>,
    /// Leave out the progress bar and the closing table; losses are still told
    #[arg(long, hide_short_help = true)]
    quiet: bool,
}

impl Watching {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.report.iter().chain(&self.hgrm).chain(&self.hlog)
    }
}

pub struct Session {
    pub watching: Watching,
    /// What SIGHUP reads again.
    pub reread: Option<Queries>,
    /// Rows are printed on the terminal, so a progress bar would tear them.
    pub is_screen_busy: bool,
    /// Each period gets a line.
    pub is_narrated: bool,
}

impl Session {
    pub fn run(self, config: Config, queries: Vec<Query>, sinks: Sinks) -> Result<Ending> {
        let interface =
            |input: &Input| matches!(input, Input::Interface { .. }).then(|| input.name());
        let interfaces = Vec::from_iter(config.inputs.iter().filter_map(interface));
        let is_told = !(interfaces.is_empty() || self.watching.dashboard || self.watching.quiet);
        self.attend(sinks, |sinks, prepare| {
            let run = Run::start_watched(config, queries, sinks, prepare)?;
            if is_told {
                tracing::info!("capturing on {}; Ctrl-C stops", interfaces.join(", "));
            }
            Ok(Arc::new(run))
        })
    }

    /// `start` is to call its second argument once the inputs are open, so that a wrong one leaves no files behind.
    pub fn attend(
        self,
        sinks: Sinks,
        start: impl FnOnce(Sinks, &mut dyn FnMut() -> Result<OnPeriod>) -> Result<Arc<dyn RunHandle>>,
    ) -> Result<Ending> {
        let Watching {
            report,
            hgrm,
            dashboard,
            metrics,
            ..
        } = &self.watching;
        if *dashboard && !std::io::stderr().is_terminal() {
            return Err(Error::usage(
                "--dashboard needs a terminal on standard error; without one, try --metrics or --report",
            ));
        }
        let listen = |address: SocketAddr| {
            TcpListener::bind(address).map_err(|error| {
                Error::failure(format!(
                    "can't serve metrics on {address}: {error}; choose another port"
                ))
            })
        };
        let (listener, latest, mut signals) = (
            metrics.map(listen).transpose()?,
            Latest::default(),
            Signals::default(),
        );
        let (mut reports, mut table) = (Vec::new(), None);
        let mut prepare = || {
            reports = report
                .iter()
                .map(|path| Out::create(path))
                .collect::<Result<_>>()?;
            table = hgrm.as_deref().map(Out::create).transpose()?;
            signals.register_stop().and(signals.register_reload())?;
            self.on_period()
        };
        let run = start(
            if *dashboard {
                latest.watch(sinks)
            } else {
                sinks
            },
            &mut prepare,
        )?;
        if let Some(listener) = listener {
            let (address, watched) = (listener.local_addr(), run.clone());
            let address = address.and_then(|address| {
                metrics::serve(listener, move || watched.snapshot(1)).map(|()| address)
            });
            tracing::info!(
                "metrics are at http://{}/metrics",
                address.map_err(|error| Error::failure(format!("can't serve metrics: {error}")))?
            );
        }
        if *dashboard && let Err(error) = self.show_dashboard(&*run, &latest, &mut signals) {
            tracing::warn!("the dashboard has failed, so the run stops: {error}");
            run.stop();
        }
        self.show_progress(&*run, &mut signals);

        let Outcome {
            report,
            counts,
            failure,
            is_pipe_closed,
        } = run.finish();
        let losses = summary::losses(&report, &counts);
        if !is_pipe_closed && !self.watching.quiet && (failure.is_none() || counts.read > 0) {
            say(&format!(
                "{}{}\n{}",
                if self.is_screen_busy || self.is_narrated {
                    "\n"
                } else {
                    ""
                },
                summary::headline(&report),
                summary::aligned(&summary::query_table(&report), 1)
            ));
        }
        losses
            .iter()
            .filter(|_| !is_pipe_closed)
            .for_each(|loss| tracing::warn!("{loss}"));
        let written = Vec::from_iter(
            reports
                .iter_mut()
                .map(|out| out.report(&report, || html::of_run(&report, &losses))),
        );
        let hgrm =
            table.map(|mut out| out.write(|file| hdr::write_percentiles(&report.latencies, file)));
        failure
            .map(Err)
            .into_iter()
            .chain(written)
            .chain(hgrm)
            .collect::<Result<()>>()?;
        Ok(if counts.damaged && !is_pipe_closed {
            Ending::Damaged
        } else {
            Ending::Done
        })
    }

    fn on_period(&self) -> Result<OnPeriod> {
        let mut log = self.watching.hlog.as_deref().map(Out::create).transpose()?;
        log.iter_mut()
            .try_for_each(|out| out.write(hdr::start_log))?;
        let is_narrated = self.is_narrated;
        Ok(Box::new(move |period, latencies| {
            if is_narrated && period.offered > 0 {
                say(&summary::period_line(period));
            }
            log.iter_mut()
                .try_for_each(|out| out.write(|file| hdr::log_interval(period, latencies, file)))
        }))
    }

    fn show_progress(&self, run: &dyn RunHandle, signals: &mut Signals) {
        let is_wanted = !(self.is_screen_busy || self.is_narrated || self.watching.quiet)
            && std::io::stderr().is_terminal();
        let mut bar = None;
        while !run.wait(LOOK) {
            self.obey(run, signals);
            if is_wanted {
                let share = run.progress();
                let template = if share.is_some() {
                    "{wide_bar} {percent}%  {msg}  {eta} left"
                } else {
                    "{spinner} {msg}  {elapsed}"
                };
                let (bar, _) = bar.get_or_insert_with(|| console::progress(template));
                bar.set_position((share.unwrap_or(0.0) * 1e3) as u64);
                bar.set_message(format!(
                    "{} packets",
                    units::count(run.packets_read() as f64)
                ));
            }
        }
    }

    /// Returns when the run is over or has been told to stop.
    fn show_dashboard(
        &self,
        run: &dyn RunHandle,
        latest: &Latest,
        signals: &mut Signals,
    ) -> std::io::Result<()> {
        let (_held, mut dashboard) = (console::hold(), Dashboard::open()?);
        while !run.wait(Duration::ZERO) && signals.stopped_at.is_none() {
            let report = run.snapshot(200);
            dashboard.draw(
                &report,
                |query| latest.of(query),
                console::last_held().as_deref(),
            )?;
            match dashboard.listen(&report, 4 * LOOK)? {
                Some(Command::Stop) => signals.stop.store(true, Relaxed),
                Some(Command::SetTarget(target)) => run.set_target(target),
                None => {}
            }
            self.obey(run, signals);
        }
        drop(dashboard);
        Ok(())
    }

    fn obey(&self, run: &dyn RunHandle, signals: &mut Signals) {
        if signals.stop.swap(false, Relaxed) {
            run.stop();
            if signals
                .stopped_at
                .get_or_insert_with(Instant::now)
                .elapsed()
                > GRACE
            {
                say("error: stopped again before the open windows were written");
                std::process::exit(1);
            }
        }
        if let Some(queries) = self
            .reread
            .as_ref()
            .filter(|_| signals.reload.swap(false, Relaxed))
        {
            match queries.compile().and_then(|queries| run.reload(queries)) {
                Ok((started, removed)) => {
                    tracing::info!("reloaded the queries: {started} started, {removed} removed")
                }
                Err(error) => {
                    tracing::warn!("the reload failed, and the old queries go on: {error}")
                }
            }
        }
    }
}
