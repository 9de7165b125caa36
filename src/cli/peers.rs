//! The flags that say which agents to reach, and how. They are read in every build, so that one without the feature
//! can say how to get it.

use std::path::PathBuf;
use std::time::Duration;

use super::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Agents")]
pub struct Peers {
    /// An agent's address, as HOST:PORT. One is enough to find the rest
    #[arg(long, value_name = "ADDR")]
    peer: Vec<String>,
    /// The PEM file of the authority that signs every peer's certificate. Addresses beyond loopback need TLS
    #[arg(long, value_name = "FILE", requires_all = ["tls_cert", "tls_key"], hide_short_help = true)]
    tls_ca: Option<PathBuf>,
    /// This process's certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_ca", hide_short_help = true)]
    tls_cert: Option<PathBuf>,
    /// This process's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_ca", hide_short_help = true)]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Agents")]
pub struct Taps {
    #[command(flatten)]
    peers: Peers,
    /// Take packets from this agent. Several merge by time, as files do
    #[arg(long, value_name = "NAME", requires = "peer", conflicts_with_all = ["read", "interface", "live", "count", "looping"])]
    pub tap: Vec<String>,
    /// Merge the taps' results only on this agent, or on these
    #[arg(long, value_name = "NAME", requires = "tap", hide_short_help = true)]
    host: Vec<String>,
    /// Move every fragment this often, to put moves to the test
    #[arg(long, value_name = "SPAN", value_parser = values::positive_span, requires = "tap", hide = true)]
    move_every: Option<Duration>,
}

impl Taps {
    pub fn has_stray_peer(&self) -> bool {
        self.tap.is_empty() && !self.peers.peer.is_empty()
    }
}

#[cfg(feature = "agents")]
impl Peers {
    pub fn reach(
        &self,
        listen: Option<std::net::SocketAddr>,
    ) -> crate::error::Result<crate::distributed::agent::Endpoints> {
        let files = self
            .tls_ca
            .clone()
            .zip(self.tls_cert.clone())
            .zip(self.tls_key.clone());
        let tls = files.map(|((ca, cert), key)| crate::distributed::agent::Tls { ca, cert, key });
        crate::distributed::agent::Endpoints {
            listen,
            peers: self.peer.clone(),
            tls,
        }
        .checked()
    }
}

#[cfg(feature = "agents")]
impl Taps {
    pub fn remote(&self) -> crate::error::Result<crate::distributed::agent::Remote> {
        let (taps, hosts) = (self.tap.clone(), self.host.clone());
        Ok(crate::distributed::agent::Remote {
            reach: self.peers.reach(None)?,
            taps,
            hosts,
            move_every: self.move_every,
        })
    }
}

#[cfg(not(feature = "agents"))]
pub fn missing_feature() -> crate::Error {
    crate::Error::usage(
        "this weirq was built without agents; in its source folder, run `cargo install --locked --features agents --path .`",
    )
}
