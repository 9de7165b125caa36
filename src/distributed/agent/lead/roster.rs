//! The members of a run as the lead sees them: who has been invited, who owes an answer, and who is lost.
//!
//! All commands go through here. A member gets the command to join before any other, and a lost member gets none. A
//! member that is lost stays lost, even if its process comes back into reach.

use std::collections::{BTreeMap, BTreeSet};

use crate::distributed::agent::connections::Connections;
use crate::distributed::agent::directory::NodeId;
use crate::distributed::agent::mesh::Participant;
use crate::distributed::agent::message::{Command, Message, malformed};
use crate::distributed::agent::run_spec::RunSpec;
use crate::error::Result;

/// The lead's record of the members, and its links to them.
pub struct Roster {
    pub connections: Connections,
    /// What each new member is sent.
    spec: RunSpec,
    /// The name of every process that has been invited, lost ones included.
    names: BTreeMap<NodeId, String>,
    lost: BTreeSet<NodeId>,
    /// The members that have yet to answer a command to join or to send their status.
    awaited: BTreeSet<NodeId>,
}

impl Roster {
    pub fn new(connections: Connections, spec: RunSpec) -> Self {
        Self {
            connections,
            spec,
            names: BTreeMap::new(),
            lost: BTreeSet::new(),
            awaited: BTreeSet::new(),
        }
    }

    /// The lead's own process.
    pub fn own_node(&self) -> NodeId {
        self.connections.mesh().node
    }

    pub fn taps(&self) -> &[NodeId] {
        &self.spec.taps
    }

    /// A member's index among the taps, if it is one.
    pub fn tap_index(&self, node: NodeId) -> Option<usize> {
        self.spec.taps.iter().position(|&tap| tap == node)
    }

    /// A member's name. Any other process has no reason to appear in a message.
    pub fn name(&self, node: NodeId) -> Result<&str> {
        let name = self.names.get(&node).ok_or_else(malformed)?;
        Ok(name)
    }

    pub fn is_lost(&self, node: NodeId) -> bool {
        self.lost.contains(&node)
    }

    pub fn send(&mut self, node: NodeId, command: Command) -> Result<()> {
        if self.is_lost(node) {
            return Ok(());
        }
        let message = Message::Command(command);
        self.connections.send(Participant::Member(node), &message)
    }

    /// Sends each tap the command that `command_for` makes from its index.
    pub fn send_to_taps(&mut self, command_for: impl Fn(usize) -> Command) -> Result<()> {
        for tap in 0..self.spec.taps.len() {
            self.send(self.spec.taps[tap], command_for(tap))?;
        }
        Ok(())
    }

    /// Makes a process a member, unless it is one already.
    pub fn invite(&mut self, node: NodeId) -> Result<()> {
        if self.names.contains_key(&node) {
            return Ok(());
        }
        let name = match self.connections.mesh().directory().agents.get(&node) {
            Some(entry) => entry.name.clone(),
            None => "this process".into(),
        };
        self.names.insert(node, name);
        self.awaited.insert(node);
        self.send(node, Command::Join(Box::new(self.spec.clone())))?;
        for tap in 0..self.spec.taps.len() {
            if self.is_lost(self.spec.taps[tap]) {
                self.send(node, Command::TapLost { tap })?;
            }
        }
        Ok(())
    }

    /// Asks for the status of each member that owes no answer. So requests don't pile up at a stalled one.
    pub fn request_statuses(&mut self) -> Result<()> {
        for node in self.remaining_members() {
            if self.awaited.insert(node) {
                self.send(node, Command::SendStatus)?;
            }
        }
        Ok(())
    }

    pub fn record_answer(&mut self, node: NodeId) {
        self.awaited.remove(&node);
    }

    pub fn is_awaiting_answers(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// The members that have left the mesh, and are not yet marked as lost.
    pub fn departed_members(&self) -> Vec<NodeId> {
        let mut members = self.remaining_members();
        members.retain(|&node| !self.connections.is_present(Participant::Member(node)));
        members
    }

    /// Marks a member as lost. If it is a tap, the others are told.
    pub fn mark_lost(&mut self, node: NodeId) -> Result<()> {
        self.lost.insert(node);
        self.awaited.remove(&node);
        if let Some(tap) = self.tap_index(node) {
            for member in self.remaining_members() {
                self.send(member, Command::TapLost { tap })?;
            }
        }
        Ok(())
    }

    fn remaining_members(&self) -> Vec<NodeId> {
        let members = self.names.keys().copied();
        members.filter(|&node| !self.is_lost(node)).collect()
    }
}
