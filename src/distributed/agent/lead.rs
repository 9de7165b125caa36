//! A run over taps, as `weirq run` starts, watches and steers it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::conductor::{Cast, Conductor, Shared};
use super::connections::Connections;
use super::directory::{Directory, Node};
use super::mesh::{Mesh, Party};
use super::message::Terms;
use super::remote_query::RemoteQuery;
use super::survey::survey;
use super::{Endpoints, member};
use crate::column::text::printable;
use crate::control::qos::Report;
use crate::engine::{Config, Halt, Mode, OnPeriod, Outcome, RunHandle, nanos};
use crate::error::{Error, Result};
use crate::output::sink::Sinks;
use crate::query::plan::Query;
use crate::query::sql::Script;
use crate::query::sql::compile_all;
use crate::streams;

/// The agents that a run is to use.
pub struct Remote {
    pub reach: Endpoints,
    pub taps: Vec<String>,
    /// If there are any, only these host fragments, for as long as one of them lives.
    pub hosts: Vec<String>,
    pub move_every: Option<Duration>,
}

pub struct Lead {
    shared: Arc<Shared>,
    config: Config,
    /// Nothing is sent; it is cut off when the run is over.
    over: Receiver<()>,
}

fn cast(mesh: &Mesh, remote: &Remote) -> Result<(Cast, bool)> {
    let find = |directory: &Directory, names: &[String], are_taps: bool| {
        let one = |name: &String| match directory.find(name)? {
            Some((_, card)) if are_taps && card.streams.is_empty() => Err(Error::usage(format!(
                "agent {name} is not a tap; start it with -r or -i, or name it with --host"
            ))),
            Some((node, _)) => Ok(node),
            None => {
                let known =
                    Vec::from_iter(directory.agents.values().map(|entry| entry.name.as_str()))
                        .join(", ");
                Err(Error::usage(format!(
                    "there is no {} named {}; the agents are {known}",
                    if are_taps { "tap" } else { "host" },
                    printable(name)
                )))
            }
        };
        names.iter().map(one).collect::<Result<Vec<Node>>>()
    };
    let both = |directory: &Directory| {
        Ok((
            find(directory, &remote.taps, true)?,
            find(directory, &remote.hosts, false)?,
        ))
    };
    let directory = survey(mesh, &remote.reach, |directory, _| {
        let is_linked = |(taps, hosts): (Vec<_>, Vec<_>)| {
            hosts.iter().all(|&host| {
                taps.iter()
                    .all(|&tap| directory.rtt_ms(mesh.node, host, tap).is_some())
            })
        };
        both(directory).map_or_else(
            |error: Error| error.kind() != crate::ErrorKind::Usage,
            is_linked,
        )
    })?;
    let (taps, hosts) = both(&directory)?;
    if let Some(twice) = (0..taps.len()).find(|&at| taps[..at].contains(&taps[at])) {
        return Err(Error::usage(format!(
            "tap {} is named twice, which would count its packets twice",
            remote.taps[twice]
        )));
    }
    let are_live = taps.iter().all(|tap| {
        directory.agents[tap]
            .card
            .as_ref()
            .is_some_and(|card| card.is_live)
    });
    Ok((
        Cast {
            taps,
            hosts,
            move_every: remote.move_every,
        },
        are_live,
    ))
}

impl Lead {
    /// Finds the agents, opens the outputs, and starts the run.
    pub fn start(
        remote: &Remote,
        mut config: Config,
        scripts: Vec<Script>,
        mut sinks: Sinks,
        on_period: impl FnOnce() -> Result<OnPeriod>,
    ) -> Result<Self> {
        let mesh = Mesh::join(&remote.reach, None)?;
        let (cast, are_live) = cast(&mesh, remote)?;
        if are_live {
            config.mode = Mode::Live;
        }
        let open = |query: Query| {
            Ok(RemoteQuery::new(
                query.clone(),
                sinks(&query)?,
                cast.taps.len(),
            ))
        };
        let stations = compile_all(&scripts, &streams::over_packets())?
            .into_iter()
            .map(open)
            .collect::<Result<_>>()?;
        let checkpoint_bytes = if remote.move_every.is_some() {
            0
        } else {
            1 << 20
        };
        let (terms, on_period) = (
            Terms::new(scripts, cast.taps.clone(), checkpoint_bytes, &config),
            on_period()?,
        );

        let own = Config {
            max_memory: config.max_memory,
            ..Config::default()
        };
        member::start(
            mesh.clone(),
            mesh.node,
            mesh.mailbox(Party::Member(mesh.node)),
            Ok(own),
        )?;
        let post = Connections::new(
            mesh.clone(),
            mesh.node,
            Party::Lead,
            mesh.mailbox(Party::Lead),
        );
        let shared = Arc::new(Shared::new(&config));
        let (conductor, (done, over)) = (
            Conductor::new(shared.clone(), post, cast, terms, stations, on_period),
            crossbeam_channel::bounded(0),
        );
        let thread = std::thread::Builder::new()
            .name("lead".into())
            .spawn(move || {
                conductor.run();
                mesh.leave();
                drop(done);
            });
        thread.map_err(|error| Error::failure(format!("can't start a thread: {error}")))?;
        Ok(Self {
            shared,
            config,
            over,
        })
    }
}

impl RunHandle for Lead {
    fn stop(&self) {
        self.shared.is_stopping.store(true, Relaxed);
    }

    fn set_target(&self, target: Duration) {
        self.shared.target_ns.store(nanos(target), Relaxed);
    }

    fn reload(&self, _: Vec<Query>) -> Result<(usize, usize)> {
        Err(Error::usage(
            "a run over taps can't change its queries; start another beside it",
        ))
    }

    fn packets_read(&self) -> u64 {
        self.shared.books.lock().counts().read
    }

    fn progress(&self) -> Option<f64> {
        let by_time = self
            .config
            .duration
            .map(|duration| self.shared.epoch.elapsed().div_duration_f64(duration));
        let by_bytes = self
            .shared
            .books
            .lock()
            .taps()
            .map(|tap| tap.progress)
            .reduce(|a, b| Some(a?.min(b?)));
        by_time
            .into_iter()
            .chain(by_bytes.flatten())
            .reduce(f64::max)
    }

    fn snapshot(&self, periods: usize) -> Report {
        Report {
            version: 1,
            duration_s: self.shared.epoch.elapsed().as_secs_f64(),
            tuner: self.config.tuner.as_str(),
            target_ns: (self.config.mode != Mode::TopSpeed)
                .then(|| self.shared.target_ns.load(Relaxed)),
            ..self.shared.books.lock().report(periods)
        }
    }

    fn wait(&self, patience: Duration) -> bool {
        self.over.recv_timeout(patience) == Err(RecvTimeoutError::Disconnected)
    }

    fn finish(&self) -> Outcome {
        self.over.recv().ok();
        let (report, halt) = (self.snapshot(usize::MAX), self.shared.halt.lock());
        let failure = if let Some(Halt::Failure(error)) = &*halt {
            Some(error.clone())
        } else {
            None
        };
        Outcome {
            report,
            counts: self.shared.books.lock().counts(),
            failure,
            is_pipe_closed: matches!(*halt, Some(Halt::ClosedPipe)),
        }
    }
}
