//! Where a process listens and connects, and the Zenoh settings that follow. Plain TCP stays on loopback.

use std::fmt::Display;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use serde_json::json;

use crate::column::text::printable;
use crate::error::{Error, Result};

/// A peer that is silent for this long counts as dead. A longer lease survives longer stalls, but holds up a run for
/// longer when a machine vanishes. A peer whose process ends is noticed at once.
const LEASE_S: u64 = 30;

/// How many keep-alive messages an idle peer sends within one lease.
const KEEP_ALIVES_PER_LEASE: u64 = 10;

/// The largest Zenoh message that is accepted. A frame is far smaller.
const MAX_ZENOH_MESSAGE_BYTES: usize = 1 << 20;

/// The addresses of one process.
pub struct Endpoints {
    /// `None` for a process that only connects.
    pub listen: Option<SocketAddr>,
    /// Each is a host and a port.
    pub peers: Vec<String>,
    /// `None` for plain TCP.
    pub tls: Option<Tls>,
}

/// The PEM files for mutual TLS.
pub struct Tls {
    /// The authority that signs every peer's certificate.
    pub ca: PathBuf,
    /// This process's certificate.
    pub cert: PathBuf,
    /// This process's private key.
    pub key: PathBuf,
}

impl Endpoints {
    /// Refuses what would cross a network unprotected, and replaces a port of 0 with a free one.
    pub fn checked(mut self) -> Result<Self> {
        if let Some(tls) = &self.tls {
            for path in [&tls.ca, &tls.cert, &tls.key] {
                std::fs::File::open(path).map_err(|error| {
                    Error::usage(format!("can't read {}: {error}", path.display()))
                })?;
            }
        }
        for peer in &mut self.peers {
            let addresses = resolve(peer)?;
            if self.tls.is_none() {
                // Zenoh gets the address and not the name, which might resolve to another one the next time.
                let loopback = addresses.filter(|address| address.ip().is_loopback()).min();
                *peer = loopback.ok_or_else(|| needs_tls(&peer))?.to_string();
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

    /// Peers learn of each other only from peers that they are linked to: nothing is multicast.
    pub(super) fn zenoh_config(&self) -> zenoh::Result<zenoh::Config> {
        let protocol = if self.tls.is_some() { "tls" } else { "tcp" };
        let tls = match &self.tls {
            None => json!({}),
            Some(Tls { ca, cert, key }) => json!({
                "enable_mtls": true,
                "root_ca_certificate": ca,
                "listen_certificate": cert,
                "listen_private_key": key,
                "connect_certificate": cert,
                "connect_private_key": key,
            }),
        };
        let listen = match self.listen {
            Some(address) => vec![format!("{protocol}/{address}")],
            None => Vec::new(),
        };
        let connect: Vec<String> = self
            .peers
            .iter()
            .map(|peer| format!("{protocol}/{peer}"))
            .collect();
        let lease_ms = LEASE_S * 1_000;
        let lease_us = LEASE_S * 1_000_000;
        let settings = json!({
            "mode": "peer",
            "listen": { "endpoints": listen },
            "connect": {
                "endpoints": connect,
                "retry": {
                    "period_init_ms": 100,
                    "period_max_ms": 2_000,
                    "period_increase_factor": 2,
                },
            },
            "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
            "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": true } },
            "transport": { "link": {
                "protocols": [protocol],
                "tls": tls,
                "rx": { "max_message_size": MAX_ZENOH_MESSAGE_BYTES },
                "tx": {
                    "lease": lease_ms,
                    "keep_alive": KEEP_ALIVES_PER_LEASE,
                    "queue": {
                        "congestion_control": { "block": { "wait_before_close": lease_us } },
                    },
                },
            } },
        });
        zenoh::Config::from_json5(&settings.to_string())
    }
}

fn resolve(peer: &str) -> Result<std::vec::IntoIter<SocketAddr>> {
    peer.to_socket_addrs().map_err(|error| {
        Error::usage(format!(
            "--peer {}: {error}; write a host and a port, as in 127.0.0.1:7447",
            printable(peer)
        ))
    })
}

fn needs_tls(address: impl Display) -> Error {
    Error::usage(format!(
        "{address} is beyond loopback, which needs mutual TLS; \
         give --tls-ca, --tls-cert and --tls-key"
    ))
}
