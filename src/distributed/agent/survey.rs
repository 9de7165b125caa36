//! Waits for the directory to fill, for a run or for a listing.

use std::time::{Duration, Instant};

use super::directory::{Directory, Entry, Node};
use super::{Endpoints, Mesh};
use crate::error::{Error, Result};

/// How long an agent is waited for: when all that were heard of have answered, and otherwise.
const PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(4)];

/// How long a listing measures for, at the least.
const LISTING: Duration = Duration::from_millis(500);

/// Waits until `is_enough` holds for the directory, or until it is plain that it won't, and returns the directory.
pub fn survey(
    mesh: &Mesh,
    reach: &Endpoints,
    is_enough: impl Fn(&Directory, Duration) -> bool,
) -> Result<Directory> {
    let start = Instant::now();
    loop {
        let (directory, waited) = (mesh.directory().clone(), start.elapsed());
        let is_late =
            waited > PATIENCE[usize::from(directory.agents.is_empty() || !directory.is_settled())];
        if is_late && directory.agents.is_empty() {
            let hint = if reach.tls.is_some() {
                "that each side's certificate is signed by the other's --tls-ca and names its address"
            } else {
                "that it does not ask for TLS"
            };
            return Err(Error::failure(format!(
                "no agent answers at {}; check that one listens there, and {hint}",
                reach.peers.join(" or ")
            )));
        } else if is_late || is_enough(&directory, waited) {
            return Ok(directory);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A header, and a row for each agent with its streams and its round-trip times.
pub fn listing(reach: &Endpoints) -> Result<Vec<Vec<String>>> {
    let mesh = Mesh::join(reach, None)?;
    let directory = survey(&mesh, reach, |directory, waited| {
        waited > LISTING && !directory.agents.is_empty() && directory.is_settled()
    })?;
    let mut agents = Vec::from_iter(&directory.agents);
    agents.sort_by_key(|(_, entry)| &entry.name);
    let row = |&(&node, entry): &(&Node, &Entry)| {
        let streams = match &entry.card {
            _ if !entry.is_compatible() => format!("(protocol version {})", entry.protocol),
            None => "(no answer)".into(),
            Some(card) if card.is_live => format!("live: {}", card.streams.join(", ")),
            Some(card) => card.streams.join(", "),
        };
        let ends = [mesh.node]
            .into_iter()
            .chain(agents.iter().map(|(node, _)| **node));
        let rtts = ends.map(|end| {
            directory
                .rtt_ms(mesh.node, node, end)
                .map_or("-".into(), |ms| format!("{ms:.2} ms"))
        });
        [entry.name.clone(), streams]
            .into_iter()
            .chain(rtts)
            .collect()
    };
    let header = ["agent", "streams", "to here"]
        .map(String::from)
        .into_iter()
        .chain(agents.iter().map(|(_, entry)| format!("to {}", entry.name)));
    Ok(std::iter::once(header.collect())
        .chain(agents.iter().map(row))
        .collect())
}
