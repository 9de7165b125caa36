//! Finds the agents that `--tap` and `--host` name, and refuses a run whose agents are missing or unfit.

use std::time::Duration;

use crate::column::text::printable;
use crate::distributed::agent::directory::{Directory, NodeId};
use crate::distributed::agent::endpoints::Endpoints;
use crate::distributed::agent::mesh::Mesh;
use crate::distributed::agent::survey::survey;
use crate::error::{Error, ErrorKind, Result};

/// The agents that a run is to use, by name.
pub struct Remote {
    /// Where to join the mesh.
    pub reach: Endpoints,
    pub taps: Vec<String>,
    /// If there are any, only these host fragments, for as long as one of them is alive.
    pub hosts: Vec<String>,
    /// Moves every fragment this often, whatever the cost, to test moves.
    pub move_every: Option<Duration>,
}

/// The processes that a [`Remote`] names, in the same order.
pub struct FoundAgents {
    pub taps: Vec<NodeId>,
    pub hosts: Vec<NodeId>,
    /// Whether every tap reads interfaces.
    pub are_taps_live: bool,
}

/// Waits until the agents have answered, and every host has a link to every tap.
pub fn find_agents(mesh: &Mesh, remote: &Remote) -> Result<FoundAgents> {
    let directory = survey(mesh, &remote.reach, |directory| {
        match look_up(directory, remote) {
            Ok(agents) => are_linked(directory, mesh.node, &agents),
            // An agent that is missing may still appear, but waiting won't change a version or a doubled name.
            Err(error) => error.kind() != ErrorKind::Usage,
        }
    })?;
    let agents = look_up(&directory, remote)?;
    for (index, tap) in agents.taps.iter().enumerate() {
        if agents.taps[..index].contains(tap) {
            return Err(Error::usage(format!(
                "tap {} is named twice, which would count its packets twice",
                remote.taps[index]
            )));
        }
    }
    Ok(agents)
}

fn look_up(directory: &Directory, remote: &Remote) -> Result<FoundAgents> {
    let mut agents = FoundAgents {
        taps: Vec::new(),
        hosts: Vec::new(),
        are_taps_live: true,
    };
    for name in &remote.taps {
        let node = find(directory, "tap", name)?;
        let Some(info) = directory.info(node).filter(|info| !info.streams.is_empty()) else {
            return Err(Error::usage(format!(
                "agent {name} is not a tap; start it with -r or -i, or name it with --host"
            )));
        };
        agents.taps.push(node);
        agents.are_taps_live &= info.is_live;
    }
    for name in &remote.hosts {
        agents.hosts.push(find(directory, "host", name)?);
    }
    Ok(agents)
}

/// `role` is what the error calls the agent if there is none of this name.
fn find(directory: &Directory, role: &str, name: &str) -> Result<NodeId> {
    if let Some(node) = directory.find(name)? {
        return Ok(node);
    }
    let entries = directory.agents.values();
    let known: Vec<&str> = entries.map(|entry| entry.name.as_str()).collect();
    Err(Error::usage(format!(
        "there is no {role} named {}; the agents are {}",
        printable(name),
        known.join(", ")
    )))
}

fn are_linked(directory: &Directory, own: NodeId, agents: &FoundAgents) -> bool {
    agents.hosts.iter().all(|&host| {
        let mut taps = agents.taps.iter();
        taps.all(|&tap| directory.rtt_ms(own, host, tap).is_some())
    })
}
