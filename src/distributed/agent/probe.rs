//! Measures round-trip times to the agents, and answers their probes: the paper's topology explorer.
//!
//! An answer also carries what the agent says of itself, so probing is what fills in the directory.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use zenoh::Wait;
use zenoh::qos::Priority;

use super::directory::{AgentInfo, Directory, NodeId, PROTOCOL};

/// The interval between probes is the time since the directory last changed, within these bounds. So a new agent is
/// measured quickly, and a stable mesh carries little traffic.
const MIN_INTERVAL: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_millis(500);

/// A request, or the answer to one.
#[derive(Serialize, Deserialize)]
pub struct Probe {
    from: NodeId,
    /// When the request was sent, by the clock of the process that sent it. The answer repeats it.
    sent_at: Duration,
    /// `None` in a request.
    answer: Option<AgentInfo>,
}

/// What the prober's thread is told.
pub enum ProberEvent {
    Received(Probe),
    /// An agent or a run has come or gone.
    DirectoryChanged,
}

/// The Zenoh key at which a node receives probes.
pub fn probe_key(node: NodeId) -> String {
    format!("weirq/{PROTOCOL}/probe/{node}")
}

/// The probing side of one process.
pub struct Prober {
    /// This process.
    pub node: NodeId,
    /// What it says of itself, but for the round-trip times.
    pub info: AgentInfo,
    /// Weak, so that the session closes when the mesh is dropped.
    pub session: Weak<zenoh::Session>,
    pub directory: Arc<Mutex<Directory>>,
}

impl Prober {
    /// Sends and answers probes until the session is closed.
    pub fn run(&self, events: &Receiver<ProberEvent>) {
        let clock = Instant::now();
        let mut next_round_at = clock;
        let mut changed_at = clock;
        loop {
            let event = events.recv_deadline(next_round_at);
            let Some(session) = self.session.upgrade() else {
                return;
            };
            match event {
                Ok(ProberEvent::Received(probe)) => self.receive(&session, probe, clock),
                Ok(ProberEvent::DirectoryChanged) => {
                    changed_at = Instant::now();
                    next_round_at = changed_at;
                }
                Err(RecvTimeoutError::Timeout) => {
                    self.probe_all(&session, clock);
                    let interval = changed_at.elapsed().clamp(MIN_INTERVAL, MAX_INTERVAL);
                    next_round_at = Instant::now() + interval;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn probe_all(&self, session: &zenoh::Session, clock: Instant) {
        let agents: Vec<NodeId> = self.directory.lock().agents.keys().copied().collect();
        for agent in agents {
            let request = Probe {
                from: self.node,
                sent_at: clock.elapsed(),
                answer: None,
            };
            send(session, agent, &request);
        }
    }

    /// Records an answer, or answers a request.
    fn receive(&self, session: &zenoh::Session, probe: Probe, clock: Instant) {
        if let Some(info) = probe.answer {
            let rtt_ms = clock.elapsed().saturating_sub(probe.sent_at).as_secs_f64() * 1e3;
            self.directory
                .lock()
                .record_answer(probe.from, rtt_ms, info);
            return;
        }
        let info = AgentInfo {
            rtts_ms: self.directory.lock().rtts_ms(),
            ..self.info.clone()
        };
        let answer = Probe {
            from: self.node,
            sent_at: probe.sent_at,
            answer: Some(info),
        };
        send(session, probe.from, &answer);
    }
}

/// Probes have a priority of their own, so that a run's queued frames don't count in the round-trip time. One that
/// can't be sent is made up for by the next round.
fn send(session: &zenoh::Session, to: NodeId, probe: &Probe) {
    let bytes = postcard::to_stdvec(probe).expect("a vector takes any write");
    session
        .put(probe_key(to), bytes)
        .priority(Priority::InteractiveHigh)
        .express(true)
        .wait()
        .ok();
}
