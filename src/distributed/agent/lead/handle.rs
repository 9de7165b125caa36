//! A run over taps, as `weirq run` starts, watches and steers it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::coordinator::Coordinator;
use super::lookup::{Remote, find_agents};
use super::placement::Placement;
use super::remote_query::RemoteQuery;
use super::roster::Roster;
use super::run_state::RunState;
use crate::control::qos::Report;
use crate::distributed::agent::connections::Connections;
use crate::distributed::agent::member;
use crate::distributed::agent::mesh::{Mesh, NewRun, Participant};
use crate::distributed::agent::run_spec::{RunSettings, RunSpec};
use crate::engine::{Config, Halt, Mode, OnPeriod, Outcome, RunHandle, nanos};
use crate::error::{Error, Result};
use crate::output::sink::Sinks;
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};
use crate::streams;

/// The fewest bytes of parcels between two checkpoints. Fewer would let the taps free parcels sooner, and leave less
/// to repeat after a move, but send the state more often.
const MIN_CHECKPOINT_INTERVAL_BYTES: u64 = 1 << 20;

/// The handle of a run over taps.
pub struct Lead {
    state: Arc<RunState>,
    config: Config,
    /// Nothing is sent on it. It is disconnected when the lead's thread ends.
    thread_ended: Receiver<()>,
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
        let agents = find_agents(&mesh, remote)?;
        if agents.are_taps_live {
            config.mode = Mode::Live;
        }
        let mailbox = mesh.open_mailbox(Participant::Lead);
        let connections = Connections::new(mesh.clone(), mesh.node, Participant::Lead, mailbox);

        let mut queries = Vec::new();
        for query in compile_all(&scripts, &streams::over_packets())? {
            let sink = sinks(&query)?;
            queries.push(RemoteQuery::new(query, sink, agents.taps.len(), &config));
        }
        let on_period = on_period()?;
        start_local_member(&mesh, &config)?;

        let spec = RunSpec {
            scripts,
            taps: agents.taps,
            // A fragment moves at most once between two checkpoints, so forced moves need frequent ones.
            min_checkpoint_interval_bytes: match remote.move_every {
                Some(_) => 0,
                None => MIN_CHECKPOINT_INTERVAL_BYTES,
            },
            settings: RunSettings::of(&config),
        };
        let state = Arc::new(RunState::new(&config));
        let coordinator = Coordinator {
            state: state.clone(),
            roster: Roster::new(connections, spec),
            placement: Placement::new(agents.hosts, remote.move_every),
            queries,
            on_period,
        };

        let (thread_alive, thread_ended) = crossbeam_channel::bounded(0);
        std::thread::Builder::new()
            .name("lead".into())
            .spawn(move || {
                coordinator.run();
                mesh.leave();
                drop(thread_alive);
            })
            .map_err(|error| Error::failure(format!("can't start a thread: {error}")))?;
        Ok(Self {
            state,
            config,
            thread_ended,
        })
    }
}

/// Starts the member that lets this process host fragments. It has no input.
fn start_local_member(mesh: &Arc<Mesh>, config: &Config) -> Result<()> {
    let own_run = NewRun {
        run: mesh.node,
        mailbox: mesh.open_mailbox(Participant::Member(mesh.node)),
    };
    let member_config = Config {
        max_memory: config.max_memory,
        ..Config::default()
    };
    member::spawn(mesh, own_run, member_config)?;
    Ok(())
}

impl RunHandle for Lead {
    fn stop(&self) {
        self.state.is_stop_requested.store(true, Relaxed);
    }

    fn set_target(&self, target: Duration) {
        self.state.target_ns.store(nanos(target), Relaxed);
    }

    fn reload(&self, _: Vec<Query>) -> Result<(usize, usize)> {
        Err(Error::usage(
            "a run over taps can't change its queries; start another beside it",
        ))
    }

    fn packets_read(&self) -> u64 {
        self.state.totals.lock().counts().read
    }

    fn progress(&self) -> Option<f64> {
        let by_input = self.state.totals.lock().progress();
        let Some(duration) = self.state.duration else {
            return by_input;
        };
        let by_time = self.state.started_at.elapsed().div_duration_f64(duration);
        Some(by_time.max(by_input.unwrap_or(0.0)))
    }

    fn snapshot(&self, periods: usize) -> Report {
        let has_target = self.config.mode != Mode::TopSpeed;
        Report {
            version: 1,
            duration_s: self.state.started_at.elapsed().as_secs_f64(),
            tuner: self.config.tuner.as_str(),
            target_ns: has_target.then(|| self.state.target_ns.load(Relaxed)),
            ..self.state.totals.lock().report(periods)
        }
    }

    fn wait(&self, timeout: Duration) -> bool {
        self.thread_ended.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }

    fn finish(&self) -> Outcome {
        self.thread_ended.recv().ok();
        let report = self.snapshot(usize::MAX);
        let counts = self.state.totals.lock().counts();
        let halt = self.state.halt.lock();
        let failure = match &*halt {
            Some(Halt::Failure(error)) => Some(error.clone()),
            Some(Halt::ClosedPipe) | None => None,
        };
        Outcome {
            report,
            counts,
            failure,
            is_pipe_closed: matches!(*halt, Some(Halt::ClosedPipe)),
        }
    }
}
