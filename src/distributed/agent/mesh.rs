//! One process's Zenoh session. It keeps the directory fresh, and sorts arriving frames into the mailboxes of runs.
//!
//! | key | what |
//! | --- | --- |
//! | `weirq/agents/PROTOCOL/NODE/NAME` | An agent's liveliness token. Its form never changes. |
//! | `weirq/runs/NODE` | A run's liveliness token. Members end with it. |
//! | `weirq/PROTOCOL/probe/NODE` | Probes for a node. |
//! | `weirq/PROTOCOL/to/NODE/RUN/PARTY` | Frames for a run's `lead` or `member` at a node. |

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use zenoh::Wait;
use zenoh::qos::{CongestionControl, Priority};
use zenoh::sample::{Sample, SampleKind};

use super::Endpoints;
use super::directory::{Card, Directory, Node, PROTOCOL};
use crate::error::{Error, Result};

const PROBE_EVERY: Duration = Duration::from_millis(500);

/// Past this many frames in a mailbox, more are dropped, and their senders repeat them.
const MAILBOX_FRAMES: usize = 4_096;

/// One end of a run's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Party {
    Lead,
    Member(Node),
}

/// A frame's bytes, or `None` to wake the reader.
pub type Mail = Option<Vec<u8>>;
pub type Mailbox = (Sender<Mail>, Receiver<Mail>);

#[derive(Serialize, Deserialize)]
struct Probe {
    from: Node,
    /// By the asker's clock.
    asked_at: Duration,
    answer: Option<Card>,
}

pub struct Mesh {
    pub node: Node,
    session: zenoh::Session,
    desk: Arc<Desk>,
    /// The runs that have called on this agent.
    pub(super) calls: Receiver<(Node, Mailbox)>,
    token: Mutex<Option<zenoh::liveliness::LivelinessToken>>,
}

/// What Zenoh's threads write to.
struct Desk {
    directory: Mutex<Directory>,
    /// By run, and by whether it is the lead's.
    mailboxes: Mutex<HashMap<(Node, bool), Sender<Mail>>>,
    calls: Sender<(Node, Mailbox)>,
    probes: Sender<Option<Probe>>,
}

impl Mesh {
    /// Joins as the agent of this name and card, or else as the lead of a run.
    pub fn join(reach: &Endpoints, agent: Option<(&str, Card)>) -> Result<Arc<Self>> {
        Self::open(reach, agent).map_err(|error| {
            // Zenoh's errors end with a place in its source.
            let cause = error
                .to_string()
                .split(" at /")
                .next()
                .unwrap_or_default()
                .to_owned();
            Error::failure(format!(
                "can't join the agents: {cause}; check the addresses, and any TLS files"
            ))
        })
    }

    fn open(reach: &Endpoints, agent: Option<(&str, Card)>) -> zenoh::Result<Arc<Self>> {
        let session = zenoh::open(reach.zenoh()?).wait()?;
        let node = xxhash_rust::xxh3::xxh3_64(&session.zid().to_le_bytes());
        let ((calls, called), (probes, probed)) = (
            crossbeam_channel::bounded(64),
            crossbeam_channel::bounded(1_024),
        );
        let desk = Arc::new(Desk {
            directory: Mutex::default(),
            mailboxes: Mutex::default(),
            calls,
            probes,
        });
        let hear = |take: fn(&Desk, Node, &[&str], &Sample)| {
            let desk = desk.clone();
            move |sample: Sample| {
                take(
                    &desk,
                    node,
                    &Vec::from_iter(sample.key_expr().split('/')),
                    &sample,
                )
            }
        };
        let subscribe = |key: String, take| {
            session
                .declare_subscriber(key)
                .callback(hear(take))
                .background()
                .wait()
        };
        subscribe(format!("weirq/{PROTOCOL}/to/{node}/*/*"), Desk::take_frame)?;
        subscribe(format!("weirq/{PROTOCOL}/probe/{node}"), Desk::take_probe)?;
        let tokens = session
            .liveliness()
            .declare_subscriber("weirq/**")
            .history(true);
        tokens
            .callback(hear(Desk::take_token))
            .background()
            .wait()?;
        let key = agent
            .as_ref()
            .map_or(format!("weirq/runs/{node}"), |(name, _)| {
                format!("weirq/agents/{PROTOCOL}/{node}/{name}")
            });
        let token = Some(session.liveliness().declare_token(key).wait()?).into();

        let mesh = Arc::new(Self {
            node,
            session,
            desk,
            calls: called,
            token,
        });
        let (weak, card) = (
            Arc::downgrade(&mesh),
            agent.map(|(_, card)| card).unwrap_or_default(),
        );
        std::thread::Builder::new()
            .name("explorer".into())
            .spawn(move || explore(&weak, &probed, &card))?;
        Ok(mesh)
    }

    pub fn directory(&self) -> MutexGuard<'_, Directory> {
        self.desk.directory.lock()
    }

    /// The mailbox of a party in this process's own run.
    pub(super) fn mailbox(&self, party: Party) -> Mailbox {
        let mailbox = crossbeam_channel::bounded(MAILBOX_FRAMES);
        self.desk
            .mailboxes
            .lock()
            .insert((self.node, party == Party::Lead), mailbox.0.clone());
        mailbox
    }

    pub(super) fn is_present(&self, run: Node, party: Party) -> bool {
        match party {
            Party::Member(node) if node != run => {
                node == self.node || self.directory().agents.contains_key(&node)
            }
            _ if run == self.node => self.token.lock().is_some(),
            _ => self.directory().runs.contains(&run),
        }
    }

    /// Sends a frame, and returns how many bytes left the process. A frame may be lost.
    pub(super) fn put(&self, run: Node, to: Party, frame: Vec<u8>) -> usize {
        let (node, party) = if let Party::Member(node) = to {
            (node, "member")
        } else {
            (run, "lead")
        };
        if node == self.node {
            self.desk
                .mailboxes
                .lock()
                .get(&(run, to == Party::Lead))
                .map(|mailbox| mailbox.try_send(Some(frame)));
            return 0;
        }
        let (key, bytes) = (
            format!("weirq/{PROTOCOL}/to/{node}/{run}/{party}"),
            frame.len(),
        );
        self.session
            .put(key, frame)
            .congestion_control(CongestionControl::Block)
            .wait()
            .map_or(0, |()| bytes)
    }

    /// Probes have a queue of their own, so that a run's frames don't count in the round-trip time.
    fn probe(&self, to: Node, probe: &Probe) {
        let bytes = postcard::to_stdvec(probe).expect("a vector takes any write");
        let put = self
            .session
            .put(format!("weirq/{PROTOCOL}/probe/{to}"), bytes);
        put.priority(Priority::InteractiveHigh)
            .express(true)
            .wait()
            .ok();
    }

    /// Withdraws the token, which ends a run's members.
    pub fn leave(&self) {
        drop(self.token.lock().take());
    }
}

impl Desk {
    fn take_frame(&self, own: Node, key: &[&str], sample: &Sample) {
        let &[.., run, party] = key else { return };
        let Ok(run) = run.parse() else { return };
        let (is_open, mut mailboxes) = (
            self.directory.lock().runs.contains(&run),
            self.mailboxes.lock(),
        );
        if party == "member" && run != own && is_open && !mailboxes.contains_key(&(run, false)) {
            let mailbox = crossbeam_channel::bounded(MAILBOX_FRAMES);
            if self.calls.try_send((run, mailbox.clone())).is_ok() {
                mailboxes.insert((run, false), mailbox.0);
            }
        }
        mailboxes
            .get(&(run, party == "lead"))
            .map(|mailbox| mailbox.try_send(Some(sample.payload().to_bytes().into())));
    }

    fn take_probe(&self, _: Node, _: &[&str], sample: &Sample) {
        self.probes
            .try_send(postcard::from_bytes(&sample.payload().to_bytes()).ok())
            .ok();
    }

    fn take_token(&self, own: Node, key: &[&str], sample: &Sample) {
        let (&[_, "agents", _, node, _] | &[_, "runs", node]) = key else {
            return;
        };
        let Some(node) = node.parse().ok().filter(|&node| node != own) else {
            return;
        };
        let mut directory = self.directory.lock();
        match (sample.kind(), key) {
            (SampleKind::Put, &[_, _, protocol, _, name]) => directory.enter(node, protocol, name),
            (SampleKind::Put, _) => _ = directory.runs.insert(node),
            (SampleKind::Delete, _) => {
                directory.agents.remove(&node);
                directory.runs.remove(&node);
                self.mailboxes.lock().remove(&(node, false));
            }
        }
        self.probes.try_send(None).ok();
    }
}

/// Answers probes, and sends its own: to every agent twice a second, and sooner while the directory is changing.
fn explore(mesh: &Weak<Mesh>, probes: &Receiver<Option<Probe>>, card: &Card) {
    let epoch = Instant::now();
    let (mut due, mut changed) = (epoch, epoch);
    loop {
        let heard = probes.recv_deadline(due);
        let Some(mesh) = mesh.upgrade() else { return };
        match heard {
            Ok(Some(Probe {
                from,
                asked_at,
                answer: Some(card),
            })) => {
                mesh.directory().hear(
                    from,
                    epoch.elapsed().saturating_sub(asked_at).as_secs_f64() * 1e3,
                    card,
                );
            }
            Ok(Some(Probe {
                from,
                asked_at,
                answer: None,
            })) => {
                let answer = Some(Card {
                    rtts_ms: mesh.directory().rtts_ms(),
                    ..card.clone()
                });
                mesh.probe(
                    from,
                    &Probe {
                        from: mesh.node,
                        asked_at,
                        answer,
                    },
                );
            }
            Ok(None) => (due, changed) = (Instant::now(), Instant::now()),
            Err(RecvTimeoutError::Timeout) => {
                let agents = Vec::from_iter(mesh.directory().agents.keys().copied());
                agents.into_iter().for_each(|to| {
                    mesh.probe(
                        to,
                        &Probe {
                            from: mesh.node,
                            asked_at: epoch.elapsed(),
                            answer: None,
                        },
                    )
                });
                due = Instant::now() + changed.elapsed().clamp(PROBE_EVERY / 25, PROBE_EVERY);
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
