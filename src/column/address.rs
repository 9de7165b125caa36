//! Addresses: a text trace's host number, IPv4 or IPv6, the last two with an optional prefix length.
//!
//! A host or a whole IPv4 address is one word, with its family above bit 32. Anything else is a string: that word,
//! then an IPv6 address's sixteen bytes, then a network's prefix length. So hosts sort before IPv4, and IPv4 before
//! IPv6.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;

use super::{Builder, Cell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Host(u32),
    Ip(IpNet),
}

const V4: i64 = 1 << 32;
const V6: i64 = 2 << 32;

impl Address {
    #[inline]
    pub fn v4_word(octets: [u8; 4]) -> i64 {
        V4 | i64::from(u32::from_be_bytes(octets))
    }

    #[inline]
    pub fn v6_bytes(octets: [u8; 16]) -> [u8; 24] {
        let mut bytes = [0; 24];
        bytes[..8].copy_from_slice(&V6.to_be_bytes());
        bytes[8..].copy_from_slice(&octets);
        bytes
    }

    pub fn from_cell(cell: Cell<'_>) -> Option<Self> {
        let (word, rest) = match cell {
            Cell::Null => return None,
            Cell::Word(word) => (word, &[][..]),
            Cell::Bytes(bytes) => bytes
                .split_first_chunk()
                .map(|(word, rest)| (i64::from_be_bytes(*word), rest))?,
        };
        let (ip, rest): (IpAddr, _) = match word & !0xffff_ffff {
            V4 => (Ipv4Addr::from(word as u32).into(), rest),
            V6 => rest
                .split_first_chunk()
                .map(|(octets, rest)| (Ipv6Addr::from(*octets).into(), rest))?,
            _ => return Some(Self::Host(word as u32)),
        };
        Some(Self::Ip(
            rest.first()
                .map_or(Ok(ip.into()), |&bits| IpNet::new(ip, bits))
                .ok()?,
        ))
    }

    fn with_cell<R>(self, then: impl FnOnce(Cell<'_>) -> R) -> R {
        let net = match self {
            Self::Host(host) => return then(Cell::Word(host.into())),
            Self::Ip(net) => net,
        };
        let is_network = net.prefix_len() < net.max_prefix_len();
        let mut bytes = [net.prefix_len(); 25];
        let len = match net.addr() {
            IpAddr::V4(ip) if !is_network => return then(Cell::Word(Self::v4_word(ip.octets()))),
            IpAddr::V4(ip) => {
                bytes[..8].copy_from_slice(&Self::v4_word(ip.octets()).to_be_bytes());
                8
            }
            IpAddr::V6(ip) => {
                bytes[..24].copy_from_slice(&Self::v6_bytes(ip.octets()));
                24
            }
        };
        then(Cell::Bytes(&bytes[..len + usize::from(is_network)]))
    }

    pub fn push_to(self, builder: &mut Builder) {
        self.with_cell(|cell| builder.push(cell));
    }

    /// The network of the first `bits` bits, or of all of them if there are fewer. A host number has none.
    pub fn prefix(self, bits: i64) -> Option<Self> {
        let Self::Ip(net) = self else { return None };
        let bits = u8::try_from(bits.min(net.prefix_len().into())).ok()?;
        Some(Self::Ip(IpNet::new(net.addr(), bits).ok()?.trunc()))
    }

    pub fn is_within(self, network: Self) -> bool {
        match (self, network) {
            (Self::Ip(inner), Self::Ip(outer)) => outer.contains(&inner),
            _ => self == network,
        }
    }
}

impl FromStr for Address {
    type Err = ipnet::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = text
            .parse()
            .map(Self::Host)
            .or_else(|_| text.parse::<IpAddr>().map(|ip| Self::Ip(ip.into())));
        whole.or_else(|_| text.parse().map(Self::Ip))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => host.fmt(f),
            Self::Ip(net) if net.prefix_len() == net.max_prefix_len() => net.addr().fmt(f),
            Self::Ip(net) => net.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_keeps_the_address_and_its_order() {
        let texts = [
            "9",
            "42",
            "0.0.0.42",
            "9.0.0.0/8",
            "10.0.0.1",
            "::1",
            "2001:db8::/32",
            "fe80::1",
        ];
        let values = texts.map(|text| {
            text.parse::<Address>()
                .unwrap()
                .with_cell(|cell| crate::column::Value::from(cell))
        });
        assert!(values.is_sorted_by(|a, b| a.cell() < b.cell()));
        assert_eq!(
            values.map(|value| Address::from_cell(value.cell()).unwrap().to_string()),
            texts
        );
    }
}
