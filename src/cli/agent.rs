//! `weirq agent`.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::peers::Peers;
use super::{Ending, values};
use crate::error::Result;

const EXAMPLES: &str = "Examples:
  weirq agent --name east --listen 127.0.0.1:7447 -r east.pcap
  weirq agent --name west --listen 127.0.0.1:7448 --peer 127.0.0.1:7447 -i eth0
  weirq run --peer 127.0.0.1:7447 --tap east --tap west -q top_talkers";

#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Flags {
    /// What runs call this agent
    #[arg(long, value_parser = name, required_unless_present = "list")]
    name: Option<String>,
    /// Where peers connect; a bare port is on loopback, and port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = values::address)]
    listen: SocketAddr,
    /// Offer a trace file, which is read afresh for each run
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    read: Vec<PathBuf>,
    /// Offer an interface (Linux)
    #[arg(short, long, value_name = "NAME", conflicts_with = "read")]
    interface: Vec<String>,
    /// Also capture frames that are meant for other hosts
    #[arg(long, requires = "interface", hide_short_help = true)]
    promiscuous: bool,
    /// The ceiling on each run's buffers and state here [default: half of the memory]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, hide_short_help = true)]
    max_memory: Option<u64>,
    /// Show the agents, their streams and their round-trip times, and exit
    #[arg(long, requires = "peer", conflicts_with_all = ["name", "read", "interface"])]
    list: bool,
    #[command(flatten)]
    peers: Peers,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = (1..=64).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    is_plain
        .then(|| text.into())
        .ok_or("a name has 1 to 64 letters, digits, dots, dashes and underscores")
}

#[cfg(not(feature = "agents"))]
pub fn run(_: &Flags) -> Result<Ending> {
    Err(super::peers::missing_feature())
}

#[cfg(feature = "agents")]
pub fn run(flags: &Flags) -> Result<Ending> {
    use std::sync::atomic::Ordering::Relaxed;

    use crate::distributed::agent::{Card, Mesh, listing, serve};
    use crate::engine::{Config, Mode};
    use crate::input::source::Input;

    let Some(name) = &flags.name else {
        return super::files::print(&crate::output::view::summary::aligned(
            &listing(&flags.peers.reach(None)?)?,
            2,
        ));
    };
    let interface = |name: &String| Input::Interface {
        name: name.clone(),
        promiscuous: flags.promiscuous,
    };
    let inputs = Vec::from_iter(
        flags
            .read
            .iter()
            .cloned()
            .map(Input::Path)
            .chain(flags.interface.iter().map(interface)),
    );
    let card = Card {
        streams: inputs.iter().map(Input::name).collect(),
        is_live: !flags.interface.is_empty(),
        ..Card::default()
    };
    let mode = if card.is_live {
        Mode::Live
    } else {
        Mode::TopSpeed
    };
    let own = Config {
        inputs,
        mode,
        max_memory: flags.max_memory,
        ..Config::default()
    }
    .checked()?;
    let reach = flags.peers.reach(Some(flags.listen))?;
    own.try_inputs()?;

    let signals = super::signals::Signals::default();
    signals.register_stop()?;
    let mesh = Mesh::join(&reach, Some((name, card)))?;
    tracing::info!(
        "agent {name} listens on {}; Ctrl-C stops",
        reach.listen.unwrap_or(flags.listen)
    );
    serve(&mesh, &own, || signals.stop.load(Relaxed)).map(|()| Ending::Done)
}
