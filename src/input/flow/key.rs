//! What tells one connection from another: its protocol and its two endpoints.
//!
//! VLANs, tunnels and interfaces are no part of it, since the two directions often differ in those.

use std::hint::select_unpredictable;

use crate::column::{Address, Builder, Cell, KeyHash};
use crate::input::packet::{ICMP, ICMP_V6};

/// Which of a key's two endpoints is meant. The low one has the lesser address, or else the lesser port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Low,
    High,
}

impl End {
    pub const BOTH: [Self; 2] = [Self::Low, Self::High];

    pub fn other(self) -> Self {
        match self {
            Self::Low => Self::High,
            Self::High => Self::Low,
        }
    }
}

/// An address and a port.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// An IPv6 address, or else the word that a column would hold.
    pub address: u128,
    pub port: u16,
}

/// The same for both directions. Arrays are indexed by [`End`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    /// Big-endian. As bytes they need no padding, and there may be millions of keys.
    addresses: [[u8; 16]; 2],
    /// For ICMP, the numbers that a Community ID has in their place. They are 0 unless `has_ports`.
    ports: [u16; 2],
    pub proto: u8,
    is_ipv6: bool,
    pub has_ports: bool,
}

impl Key {
    /// The key of a packet, and which end of it sent the packet.
    #[inline(always)]
    pub fn new(
        proto: u8,
        is_ipv6: bool,
        addresses: [u128; 2],
        ports: Option<(u16, u16)>,
    ) -> (Self, End) {
        let (src_port, dst_port) = ports.unwrap_or_default();
        // A packet goes either way as often, so a branch here would often be mispredicted.
        let [src, dst] = addresses;
        let is_from_low = (src < dst) | (src == dst) & (src_port <= dst_port);
        let sender = select_unpredictable(is_from_low, End::Low, End::High);
        let low = select_unpredictable(is_from_low, src, dst);
        let low_port = select_unpredictable(is_from_low, src_port, dst_port);
        let high = select_unpredictable(is_from_low, dst, src);
        let high_port = select_unpredictable(is_from_low, dst_port, src_port);
        let key = Self {
            addresses: [low.to_be_bytes(), high.to_be_bytes()],
            ports: [low_port, high_port],
            proto,
            is_ipv6,
            has_ports: ports.is_some(),
        };
        (key, sender)
    }

    #[inline]
    pub fn endpoint(&self, end: End) -> Endpoint {
        Endpoint {
            address: u128::from_be_bytes(self.addresses[end as usize]),
            port: self.ports[end as usize],
        }
    }

    pub fn is_icmp(&self) -> bool {
        matches!(self.proto, ICMP | ICMP_V6)
    }

    /// An end's port, if the protocol has ports and they were captured.
    #[inline]
    pub fn port(&self, end: End) -> Option<u16> {
        (self.has_ports && !self.is_icmp()).then_some(self.ports[end as usize])
    }

    /// An end's IP address as it is on the wire; `None` for a text trace's host number.
    pub fn address_octets(&self, end: End) -> Option<&[u8]> {
        let octets = &self.addresses[end as usize];
        if self.is_ipv6 {
            return Some(octets);
        }
        let ipv4 = octets.last_chunk()?;
        let is_ipv4 = self.endpoint(end).address == Address::v4_word(*ipv4) as u128;
        is_ipv4.then_some(ipv4)
    }

    pub fn push_address(&self, end: End, column: &mut Builder) {
        if self.is_ipv6 {
            column.push(Cell::Bytes(&Address::v6_bytes(
                self.addresses[end as usize],
            )));
        } else {
            column.push(Cell::Word(self.endpoint(end).address as i64));
        }
    }

    /// The hash from which the connection's rank comes. A plan finds the same from a packet's columns.
    #[inline(always)]
    pub fn hash(&self, seed: u64) -> KeyHash {
        let seeded = KeyHash::new(seed);
        let low = self.hash_of_end(End::Low, seeded);
        seeded.with_word(low.in_either_order(self.hash_of_end(End::High, seeded)))
    }

    #[inline(always)]
    fn hash_of_end(&self, end: End, seeded: KeyHash) -> KeyHash {
        let address = if self.is_ipv6 {
            seeded.with_cell(Cell::Bytes(&Address::v6_bytes(
                self.addresses[end as usize],
            )))
        } else {
            seeded.with_word(self.endpoint(end).address as i64)
        };
        address.with_word(self.ports[end as usize].into())
    }
}

/// [`Key::hash`] for addresses that are words. The ends may come in either order.
#[inline(always)]
pub fn hash_of_word_ends(seed: u64, addresses: [i64; 2], ports: [u16; 2]) -> KeyHash {
    let seeded = KeyHash::new(seed);
    let end = |side: usize| {
        seeded
            .with_word(addresses[side])
            .with_word(ports[side].into())
    };
    seeded.with_word(end(0).in_either_order(end(1)))
}
