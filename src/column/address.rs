//! Addresses: a text trace's host number, IPv4 or IPv6, the last two with an optional prefix length.
//!
//! A host or a whole IPv4 address is one word, with its family above bit 32. Anything else is a string: that word,
//! then an IPv6 address's sixteen bytes, then a network's prefix length. So hosts sort before IPv4, and IPv4 before
//! IPv6.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;

use super::builder::Builder;
use super::cell::Cell;
use super::dictionary::FIRST_CODE;

/// A value of the type INET.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// The number that a text trace gives a host in place of its address.
    Host(u32),
    /// A network, or a single address if the prefix is as long as it can be.
    Ip(IpNet),
}

/// The bits of the first word that hold the family. They are zero for a host number.
const FAMILY_MASK: i64 = !0xffff_ffff;
const FAMILY_V4: i64 = 1 << 32;
const FAMILY_V6: i64 = FIRST_CODE;

const WORD_BYTES: usize = size_of::<i64>();

/// The first word, and the sixteen bytes of the address.
const V6_BYTES: usize = WORD_BYTES + 16;

impl Address {
    /// The stored form of an IPv4 address.
    #[inline]
    pub fn v4_word(octets: [u8; 4]) -> i64 {
        FAMILY_V4 | i64::from(u32::from_be_bytes(octets))
    }

    /// The stored form of an IPv6 address.
    #[inline]
    pub fn v6_bytes(octets: [u8; 16]) -> [u8; V6_BYTES] {
        let mut bytes = [0; V6_BYTES];
        bytes[..WORD_BYTES].copy_from_slice(&FAMILY_V6.to_be_bytes());
        bytes[WORD_BYTES..].copy_from_slice(&octets);
        bytes
    }

    /// Reads the stored form. `None` for NULL, and for bytes that encode no address.
    #[inline(always)]
    pub fn from_cell(cell: Cell<'_>) -> Option<Self> {
        let mut rest: &[u8] = &[];
        let word = match cell {
            Cell::Null => return None,
            Cell::Word(word) => word,
            Cell::Bytes(bytes) => {
                let (word, after_word) = bytes.split_first_chunk()?;
                rest = after_word;
                i64::from_be_bytes(*word)
            }
        };
        let ip = match word & FAMILY_MASK {
            FAMILY_V4 => IpAddr::V4(Ipv4Addr::from(word as u32)),
            FAMILY_V6 => {
                let (octets, after_octets) = rest.split_first_chunk()?;
                rest = after_octets;
                IpAddr::V6(Ipv6Addr::from(*octets))
            }
            _ => return Some(Self::Host(word as u32)),
        };
        let net = match rest.first() {
            Some(&prefix_len) => IpNet::new(ip, prefix_len).ok()?,
            None => IpNet::from(ip),
        };
        Some(Self::Ip(net))
    }

    /// Appends the stored form to a column.
    pub fn push_to(self, builder: &mut Builder) {
        self.with_cell(|cell| builder.push(cell));
    }

    /// Calls `read` with the stored form.
    pub fn with_cell<T>(self, read: impl FnOnce(Cell<'_>) -> T) -> T {
        let net = match self {
            Self::Host(host) => return read(Cell::Word(host.into())),
            Self::Ip(net) => net,
        };
        let is_network = self.is_network();
        // Room for the longest form, an IPv6 network.
        let mut bytes = [0; V6_BYTES + 1];
        let mut len = match net.addr() {
            IpAddr::V4(ip) => {
                let word = Self::v4_word(ip.octets());
                if !is_network {
                    return read(Cell::Word(word));
                }
                bytes[..WORD_BYTES].copy_from_slice(&word.to_be_bytes());
                WORD_BYTES
            }
            IpAddr::V6(ip) => {
                bytes[..V6_BYTES].copy_from_slice(&Self::v6_bytes(ip.octets()));
                V6_BYTES
            }
        };
        if is_network {
            bytes[len] = net.prefix_len();
            len += 1;
        }
        read(Cell::Bytes(&bytes[..len]))
    }

    /// The network of the first `bits` bits, or of all of them if there are fewer. A host number has none.
    pub fn prefix(self, bits: i64) -> Option<Self> {
        let Self::Ip(net) = self else { return None };
        let prefix_len = u8::try_from(bits.min(net.prefix_len().into())).ok()?;
        let network = IpNet::new(net.addr(), prefix_len).ok()?;
        Some(Self::Ip(network.trunc()))
    }

    /// Whether it has a prefix length that leaves some bits open.
    pub fn is_network(self) -> bool {
        matches!(self, Self::Ip(net) if net.prefix_len() < net.max_prefix_len())
    }

    /// Whether `network` contains this address or network. A host number is within only itself.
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
        if let Ok(host) = text.parse() {
            return Ok(Self::Host(host));
        }
        if let Ok(ip) = text.parse::<IpAddr>() {
            return Ok(Self::Ip(ip.into()));
        }
        text.parse().map(Self::Ip)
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
            let mut builder = Builder::default();
            text.parse::<Address>().unwrap().push_to(&mut builder);
            crate::column::Value::from(builder.finish().cell(0))
        });
        assert!(values.is_sorted_by(|a, b| a.cell() < b.cell()));
        assert_eq!(
            values.map(|value| Address::from_cell(value.cell()).unwrap().to_string()),
            texts
        );
    }
}
