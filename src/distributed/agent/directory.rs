//! Who is there, what they offer, and how far apart they are: the paper's service directory and topology explorer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::column::text::printable;
use crate::error::{Error, Result};

/// A process, for as long as it runs. A run goes by its lead's.
pub type Node = u64;

/// Every process of a run plans the queries for itself, so all must be of one release.
pub const PROTOCOL: &str = concat!("1-", env!("CARGO_PKG_VERSION"));

/// Agents past this many are not seen. Each probes every other twice a second.
const MAX_AGENTS: usize = 256;

/// A round-trip time is the least of this many probes, which leaves out the moments when a process was busy.
const PROBES: usize = 8;

/// What an agent says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Card {
    /// The inputs of a tap.
    pub streams: Vec<String>,
    pub is_live: bool,
    pub rtts_ms: BTreeMap<Node, f64>,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    pub protocol: String,
    /// `None` until it has answered a probe.
    pub card: Option<Card>,
    probes_ms: VecDeque<f64>,
}

#[derive(Clone, Default)]
pub struct Directory {
    pub agents: BTreeMap<Node, Entry>,
    pub runs: BTreeSet<Node>,
}

impl Entry {
    pub fn rtt_ms(&self) -> Option<f64> {
        self.probes_ms.iter().copied().reduce(f64::min)
    }

    pub fn is_compatible(&self) -> bool {
        self.protocol == PROTOCOL
    }
}

impl Directory {
    pub fn enter(&mut self, node: Node, protocol: &str, name: &str) {
        if self.agents.len() < MAX_AGENTS {
            let [name, protocol] = [name, protocol].map(|text| printable(text).into_owned());
            self.agents.entry(node).or_insert(Entry {
                name,
                protocol,
                ..Entry::default()
            });
        }
    }

    pub fn hear(&mut self, node: Node, rtt_ms: f64, card: Card) {
        if let Some(entry) = self.agents.get_mut(&node) {
            entry.card = Some(card);
            entry.probes_ms.push_front(rtt_ms);
            entry.probes_ms.truncate(PROBES);
        }
    }

    pub fn rtts_ms(&self) -> BTreeMap<Node, f64> {
        self.agents
            .iter()
            .filter_map(|(&node, entry)| Some((node, entry.rtt_ms()?)))
            .collect()
    }

    /// Between two nodes, of which one may be `own`; `None` if they have no link.
    pub fn rtt_ms(&self, own: Node, one: Node, other: Node) -> Option<f64> {
        let told = |from, to| {
            self.agents
                .get(&from)?
                .card
                .as_ref()?
                .rtts_ms
                .get(&to)
                .copied()
                .filter(|ms| (0.0..1e9).contains(ms))
        };
        match () {
            () if one == other => Some(0.0),
            () if one == own || other == own => self.agents.get(&(one ^ other ^ own))?.rtt_ms(),
            () => Some(told(one, other)?.midpoint(told(other, one)?)),
        }
    }

    /// Whether every agent has answered, and has told of none that is not here.
    pub fn is_settled(&self) -> bool {
        let is_known = |card: &Card| {
            card.rtts_ms
                .keys()
                .all(|node| self.agents.contains_key(node))
        };
        self.agents
            .values()
            .all(|entry| !entry.is_compatible() || entry.card.as_ref().is_some_and(is_known))
    }

    /// The agent of this name; `None` if it has not been heard from yet.
    pub fn find(&self, name: &str) -> Result<Option<(Node, &Card)>> {
        match Vec::from_iter(
            self.agents
                .iter()
                .filter(|(_, entry)| entry.name.eq_ignore_ascii_case(name)),
        )[..]
        {
            [] => Ok(None),
            [(&node, entry)] if entry.is_compatible() => {
                Ok(entry.card.as_ref().map(|card| (node, card)))
            }
            [(_, Entry { name, protocol, .. })] => Err(Error::failure(format!(
                "agent {name} speaks protocol version {protocol}, and this is {PROTOCOL}; run the same release of weirq on both"
            ))),
            _ => Err(Error::failure(format!(
                "several agents are named {name}; give each its own --name"
            ))),
        }
    }
}
