//! Gives each fragment a host, and moves it when another would be better.
//!
//! This file decides when to choose and which processes are candidates. `host_choice` compares them.

use std::time::{Duration, Instant};

use super::host_choice::{self, Distances};
use super::remote_query::RemoteQuery;
use super::roster::Roster;
use crate::distributed::agent::directory::{Directory, NodeId};
use crate::distributed::agent::message::Command;
use crate::error::Result;

/// How often the hosts are chosen again. More often would follow a change sooner, but from fewer measurements.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

/// The rules by which one run's fragments are placed.
pub struct Placement {
    /// The processes that `--host` named. If it named none, any process may be a host.
    allowed_hosts: Vec<NodeId>,
    /// If set, each fragment moves on to the next candidate this often, whatever the cost.
    move_every: Option<Duration>,
    /// When the hosts were last chosen again.
    reviewed_at: Instant,
}

impl Placement {
    pub fn new(allowed_hosts: Vec<NodeId>, move_every: Option<Duration>) -> Self {
        Self {
            allowed_hosts,
            move_every,
            reviewed_at: Instant::now(),
        }
    }

    /// Starts the fragments that have no host. If a review is due, it also moves those that should be elsewhere.
    pub fn update(&mut self, queries: &mut [RemoteQuery], roster: &mut Roster) -> Result<()> {
        let is_review_due = self.reviewed_at.elapsed() > self.move_every.unwrap_or(REVIEW_INTERVAL);
        if is_review_due {
            self.reviewed_at = Instant::now();
        }
        for (index, query) in queries.iter_mut().enumerate() {
            let needs_choice = query.host.is_none() || (is_review_due && query.may_move());
            if query.is_finished() || !needs_choice {
                continue;
            }
            let host = self.choose_host(query, roster)?;
            query.traffic.decay();
            if query.host != Some(host) {
                move_fragment(index, query, host, roster)?;
            }
        }
        Ok(())
    }

    fn choose_host(&self, query: &RemoteQuery, roster: &Roster) -> Result<NodeId> {
        let directory = roster.connections.mesh().directory().clone();
        let mut allowed = self.allowed_hosts.clone();
        if allowed.is_empty() {
            allowed.extend(directory.agents.keys());
            allowed.push(roster.own_node());
        }

        let mut candidates = Vec::new();
        let mut distances = Vec::new();
        for node in allowed {
            if !roster.is_lost(node)
                && let Some(from_node) = distances_from(node, &directory, roster)
            {
                candidates.push(node);
                distances.push(from_node);
            }
        }
        if candidates.is_empty() {
            return Ok(roster.own_node());
        }

        let current = candidates.iter().position(|&node| Some(node) == query.host);
        let chosen = match current {
            Some(current) if self.move_every.is_some() => (current + 1) % candidates.len(),
            _ => host_choice::choose(&distances, &query.traffic, current)?,
        };
        Ok(candidates[chosen])
    }
}

/// `None` if the node lacks a link to the lead, or to a tap that is still sending.
fn distances_from(node: NodeId, directory: &Directory, roster: &Roster) -> Option<Distances> {
    let own = roster.own_node();
    let mut to_taps_ms = Vec::new();
    for &tap in roster.taps() {
        if roster.is_lost(tap) {
            to_taps_ms.push(0.0);
        } else {
            to_taps_ms.push(directory.rtt_ms(own, node, tap)?);
        }
    }
    Some(Distances {
        to_taps_ms,
        to_lead_ms: directory.rtt_ms(own, node, own)?,
    })
}

/// Starts a query's fragment at `host`, and stops it at its old host if it has one.
fn move_fragment(
    index: usize,
    query: &mut RemoteQuery,
    host: NodeId,
    roster: &mut Roster,
) -> Result<()> {
    let old_host = query.host;
    let is_first_host = query.epoch() == 0;
    let Some(start) = query.move_to(host, index) else {
        // The coordinator is about to fail the query.
        return Ok(());
    };
    roster.invite(host)?;
    roster.send(host, Command::StartFragment(start))?;

    let host_name = roster.name(host)?;
    if is_first_host {
        tracing::debug!("query {} starts at {host_name}", query.name());
    } else {
        tracing::info!("query {} moves to {host_name}", query.name());
    }
    if let Some(old_host) = old_host {
        roster.send(old_host, Command::StopFragment { query: index })?;
    }
    Ok(())
}
