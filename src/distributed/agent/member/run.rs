//! A member's main loop: handles the messages that have come, and then lets its fragments and its tap work.
//!
//! Every index and command comes from a peer. One that doesn't fit the run is a malformed message, and ends the run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::fragment::Fragment;
use super::tap::Tap;
use crate::distributed::agent::connections::{Connections, POLL_INTERVAL, Received};
use crate::distributed::agent::merge::Merge;
use crate::distributed::agent::mesh::Participant;
use crate::distributed::agent::message::{
    Command, Event, FragmentStart, MemberStatus, Message, malformed,
};
use crate::distributed::agent::run_spec::RunSpec;
use crate::engine::Config;
use crate::error::Result;
use crate::memory::{Account, Pool};
use crate::query::plan::Query;
use crate::query::sql::compile_all;
use crate::streams;

/// One process's share of one run.
pub struct Member {
    /// The agent's configuration, with the run's settings.
    config: Config,
    /// Where its fragments are charged.
    pool: Arc<Pool>,
    queries: Vec<Query>,
    spec: RunSpec,
    /// The taps that will send no more.
    lost_taps: Vec<usize>,
    /// `None` if this process is not among the run's taps.
    tap: Option<Tap>,
    /// The fragments that it hosts, by query.
    fragments: BTreeMap<usize, Fragment>,
}

impl Member {
    /// Takes part in a run until its lead is gone. An error ends the whole run.
    pub fn run(agent_config: &Config, connections: &mut Connections) -> Result<()> {
        let Some(spec) = wait_for_spec(connections)? else {
            return Ok(());
        };
        let mut member = Self::join(agent_config, spec, connections)?;
        while connections.is_present(Participant::Lead) {
            // Messages may have arrived while a fragment was waiting to send.
            let timeout = if connections.has_messages() {
                Duration::ZERO
            } else {
                POLL_INTERVAL
            };
            connections.exchange(timeout);
            while let Some(received) = connections.next_message()? {
                member.handle_message(received, connections)?;
            }
            member.work(connections)?;
        }
        Ok(())
    }

    fn join(agent_config: &Config, spec: RunSpec, connections: &mut Connections) -> Result<Self> {
        let config = spec.settings.applied_to(agent_config).checked()?;
        let queries = compile_all(&spec.scripts, &streams::over_packets())?;
        let mut tap = None;
        if spec.taps.contains(&connections.mesh().node) {
            let waker = connections.waker();
            tap = Some(Tap::start(config.clone(), queries.clone(), waker)?);
        }
        connections.send(Participant::Lead, &Message::Event(Event::Joined))?;
        Ok(Self {
            pool: Pool::new(config.memory_bytes()),
            config,
            queries,
            spec,
            lost_taps: Vec::new(),
            tap,
            fragments: BTreeMap::new(),
        })
    }

    /// The tap, for a message that only a tap should get.
    fn tap(&self) -> Result<&Tap> {
        self.tap.as_ref().ok_or_else(malformed)
    }

    fn handle_message(&mut self, received: Received, connections: &mut Connections) -> Result<()> {
        let from = received.from;
        match received.message {
            Message::Command(command) if from == Participant::Lead => {
                self.handle_command(command, connections)
            }
            Message::RequestParcels { query, epoch, next } => {
                self.tap()?.outbox(query)?.request(from, epoch, next)
            }
            Message::Parcel {
                query,
                epoch,
                bytes,
            } => {
                let mut taps = self.spec.taps.iter();
                let tap = taps
                    .position(|&tap| Participant::Member(tap) == from)
                    .ok_or_else(malformed)?;
                // Parcels may still be on their way to a fragment that has moved or ended.
                if let Some(fragment) = self.fragments.get_mut(&query)
                    && fragment.epoch() == epoch
                {
                    fragment.receive(tap, bytes);
                }
                Ok(())
            }
            Message::Command(_) | Message::Event(_) => Err(malformed()),
        }
    }

    fn handle_command(&mut self, command: Command, connections: &mut Connections) -> Result<()> {
        match command {
            Command::Join(_) => return Err(malformed()),
            Command::StartFragment(start) => self.start_fragment(start)?,
            Command::StopFragment { query } => {
                self.fragments.remove(&query);
            }
            Command::ReleaseParcels { query, before } => self.tap()?.outbox(query)?.release(before),
            Command::CloseQuery { query } => self.tap()?.outbox(query)?.close(),
            Command::TapLost { tap } => self.lost_taps.push(tap),
            Command::SetTarget(target) => self.tap()?.set_target(target),
            Command::StopInput => self.tap()?.stop_input(),
            Command::SendStatus => {
                let status = Box::new(MemberStatus {
                    network_bytes: connections.network_bytes(),
                    tap: self.tap.as_ref().map(Tap::take_status),
                });
                connections.send(Participant::Lead, &Message::Event(Event::Status(status)))?;
            }
        }
        Ok(())
    }

    fn start_fragment(&mut self, start: FragmentStart) -> Result<()> {
        let query = start.query;
        let plan = &self.queries.get(query).ok_or_else(malformed)?.plan;
        let account = Account::for_query(&self.pool);
        let merge = Merge::new(
            plan,
            self.spec.taps.len(),
            self.config.lateness_ns(),
            self.config.ttl_ns(),
            &account,
        );
        let fragment = Fragment::new(start, merge, &self.spec)?;
        self.fragments.insert(query, fragment);
        Ok(())
    }

    /// Merges the parcels that have come, and sends those that the tap has made.
    fn work(&mut self, connections: &mut Connections) -> Result<()> {
        for (&query, fragment) in &mut self.fragments {
            let name = &self.queries[query].name;
            fragment
                .work(&self.lost_taps, connections)
                .map_err(|error| error.within(format_args!("query {name}")))?;
        }
        self.fragments.retain(|_, fragment| !fragment.is_done());
        if let Some(tap) = &mut self.tap {
            tap.work(connections)?;
        }
        Ok(())
    }
}

/// Waits for the first message, which must be the command to join. `None` if the lead goes before sending it.
fn wait_for_spec(connections: &mut Connections) -> Result<Option<RunSpec>> {
    while connections.is_present(Participant::Lead) {
        connections.exchange(POLL_INTERVAL);
        if let Some(received) = connections.next_message()? {
            let Message::Command(Command::Join(spec)) = received.message else {
                return Err(malformed());
            };
            return Ok(Some(*spec));
        }
    }
    Ok(None)
}
