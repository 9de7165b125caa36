//! Where a process listens and connects, and the Zenoh settings that follow. Plain TCP stays on loopback.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use serde_json::json;

use crate::column::text::printable;
use crate::error::{Error, Result};

/// A peer that is silent for this long is taken for dead. One whose process ends is missed at once.
pub const LEASE_S: u64 = 30;

pub struct Endpoints {
    /// `None` for a process that only connects.
    pub listen: Option<SocketAddr>,
    /// Each is a host and a port.
    pub peers: Vec<String>,
    pub tls: Option<Tls>,
}

/// PEM files: the authority that signs every peer's certificate, and this process's own certificate and key.
pub struct Tls {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
}

fn needs_tls(address: impl std::fmt::Display) -> Error {
    Error::usage(format!(
        "{address} is beyond loopback, which needs mutual TLS; give --tls-ca, --tls-cert and --tls-key"
    ))
}

impl Endpoints {
    /// Refuses what would cross a network unprotected, and settles a port of 0.
    pub fn checked(mut self) -> Result<Self> {
        for path in self
            .tls
            .iter()
            .flat_map(|tls| [&tls.ca, &tls.cert, &tls.key])
        {
            std::fs::File::open(path)
                .map_err(|error| Error::usage(format!("can't read {}: {error}", path.display())))?;
        }
        for peer in &mut self.peers {
            let unknown = |error| {
                Error::usage(format!(
                    "--peer {}: {error}; write a host and a port, as in 127.0.0.1:7447",
                    printable(peer)
                ))
            };
            let addresses = Vec::from_iter(peer.to_socket_addrs().map_err(unknown)?);
            if self.tls.is_none() {
                let local = addresses
                    .iter()
                    .filter(|address| address.ip().is_loopback())
                    .min();
                *peer = local.ok_or_else(|| needs_tls(&peer))?.to_string();
            }
        }
        if let Some(address) = &mut self.listen {
            if self.tls.is_none() && !address.ip().is_loopback() {
                return Err(needs_tls(address));
            }
            let bound = TcpListener::bind(*address).and_then(|listener| listener.local_addr());
            *address = bound.map_err(|error| {
                Error::failure(format!(
                    "can't listen on {address}: {error}; choose another --listen"
                ))
            })?;
        }
        Ok(self)
    }

    /// Peers hear of each other only from peers that they are linked to: nothing is multicast.
    pub(super) fn zenoh(&self) -> zenoh::Result<zenoh::Config> {
        let protocol = if self.tls.is_some() { "tls" } else { "tcp" };
        let tls = self
            .tls
            .as_ref()
            .map_or(json!({}), |Tls { ca, cert, key }| {
                json!({
                    "enable_mtls": true, "root_ca_certificate": ca,
                    "listen_certificate": cert, "listen_private_key": key,
                    "connect_certificate": cert, "connect_private_key": key,
                })
            });
        let settings = json!({
            "mode": "peer",
            "listen": { "endpoints": Vec::from_iter(self.listen.map(|address| format!("{protocol}/{address}"))) },
            "connect": {
                "endpoints": Vec::from_iter(self.peers.iter().map(|peer| format!("{protocol}/{peer}"))),
                "retry": { "period_init_ms": 100, "period_max_ms": 2_000, "period_increase_factor": 2 },
            },
            "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
            "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": true } },
            "transport": { "link": {
                "protocols": [protocol],
                "tls": tls,
                "rx": { "max_message_size": 1 << 20 },
                "tx": {
                    "lease": LEASE_S * 1_000,
                    "keep_alive": 10,
                    "queue": { "congestion_control": { "block": { "wait_before_close": LEASE_S * 1_000_000 } } },
                },
            } },
        });
        zenoh::Config::from_json5(&settings.to_string())
    }
}
