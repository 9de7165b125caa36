//! The header fields of one frame whose layers have been found. Each is `None` if the frame lacks it.

use etherparse::IpNumber;

use super::bytes::{be16, be32};
use super::dns;
use super::ip::{Layers, Payload, TCP, UDP};
use super::link::{self, Link, LinkHeaders};
use super::nesting::Nested;
use super::tunnel::Tunnel;

pub const ICMP: u8 = IpNumber::ICMP.0;
pub const ICMP_V6: u8 = IpNumber::IPV6_ICMP.0;
const SCTP: u8 = IpNumber::SCTP.0;

const MAC_BYTES: usize = 6;

// Offsets in the IP headers.
pub const IPV4_TTL: usize = 8;
pub const IPV4_SRC: usize = 12;
pub const IPV4_DST: usize = 16;
pub const IPV6_HOP_LIMIT: usize = 7;
pub const IPV6_SRC: usize = 8;
pub const IPV6_DST: usize = 24;

// Offsets in the TCP header. UDP and SCTP have their ports in the same places.
const SRC_PORT: u32 = 0;
const DST_PORT: u32 = 2;
const TCP_SEQ: u32 = 4;
const TCP_ACK: u32 = 8;
const TCP_FLAGS: u32 = 12;
const TCP_WINDOW: u32 = 14;
const TCP_FIELDS_BYTES: usize = 16;

/// The flags share their 16 bits with the header's length.
const TCP_FLAGS_MASK: u16 = 0x0fff;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// What was captured of it.
    pub bytes: &'a [u8],
    pub layers: &'a Layers,
    pub wire_len: u32,
    pub link: Link,
    /// The interface's number in the capture.
    pub iface: u32,
}

#[derive(Clone, Copy, Default)]
pub struct TcpFields {
    pub flags: u16,
    pub seq: u32,
    pub ack: u32,
    pub window: u16,
}

impl TcpFields {
    /// Reads them from the start of a TCP header.
    #[inline(always)]
    pub(super) fn of_header(header: &[u8; TCP_FIELDS_BYTES]) -> Option<Self> {
        Some(Self {
            flags: be16(header, TCP_FLAGS as usize)? & TCP_FLAGS_MASK,
            seq: be32(header, TCP_SEQ as usize)?,
            ack: be32(header, TCP_ACK as usize)?,
            window: be16(header, TCP_WINDOW as usize)?,
        })
    }
}

/// Which of a pair of addresses or ports is meant.
#[derive(Clone, Copy)]
pub enum Side {
    Source,
    Destination,
}

impl<'a> Frame<'a> {
    /// The link headers of the described packet.
    fn link_headers(self) -> LinkHeaders {
        if !self.layers.is_tunnelled {
            return LinkHeaders::walk(self.bytes, self.link);
        }
        Nested::outermost(self.bytes, self.wire_len, self.link)
            .and_inner(self.bytes)
            .find(|packet| packet.has_layers(self.layers))
            .map(|packet| packet.link_headers(self.bytes))
            .unwrap_or_default()
    }

    /// The layers of the packet that carries the outermost tunnel. They are empty if there is no tunnel.
    pub(super) fn outer_layers(self) -> Layers {
        if self.layers.is_tunnelled {
            Nested::outermost(self.bytes, self.wire_len, self.link).layers
        } else {
            Layers::default()
        }
    }

    /// The outermost tunnel.
    pub(super) fn tunnel(self) -> Option<Tunnel> {
        self.outer_layers().tunnel(self.bytes)
    }

    #[inline]
    pub fn interface(self) -> Option<u32> {
        link::interface(self.bytes, self.link.number, self.iface)
    }

    pub fn ether_type(self) -> Option<u16> {
        self.link_headers().ether_type()
    }

    pub fn mac(self, side: Side) -> Option<&'a [u8; MAC_BYTES]> {
        let headers = self.link_headers();
        let offset = match side {
            Side::Source => headers.src_mac_offset?,
            Side::Destination => headers.dst_mac_offset?,
        };
        self.bytes.get(offset..)?.first_chunk()
    }

    #[inline]
    pub fn ip_version(self) -> Option<u8> {
        (self.layers.version != 0).then_some(self.layers.version)
    }

    #[inline]
    pub fn ip_len(self) -> Option<u32> {
        self.layers.is_sound.then_some(self.layers.ip_len)
    }

    #[inline]
    pub fn ttl(self) -> Option<u8> {
        let offset = if self.layers.version == 4 {
            IPV4_TTL
        } else {
            IPV6_HOP_LIMIT
        };
        let ttl = self.bytes.get(self.layers.ip_offset as usize + offset);
        ttl.copied().filter(|_| self.layers.is_sound)
    }

    /// An address of a frame that is not IPv6.
    #[inline]
    pub fn ipv4_address(self, side: Side) -> Option<[u8; 4]> {
        let offset = match side {
            Side::Source => IPV4_SRC,
            Side::Destination => IPV4_DST,
        };
        let bits = be32(self.bytes, self.layers.ip_offset as usize + offset);
        bits.filter(|_| self.layers.is_sound).map(u32::to_be_bytes)
    }

    /// An address of a frame that is IPv6.
    #[inline]
    pub fn ipv6_address(self, side: Side) -> Option<&'a [u8; 16]> {
        let offset = match side {
            Side::Source => IPV6_SRC,
            Side::Destination => IPV6_DST,
        };
        let octets = self.bytes.get(self.layers.ip_offset as usize + offset..)?;
        octets.first_chunk().filter(|_| self.layers.is_sound)
    }

    #[inline]
    pub fn port(self, side: Side) -> Option<u16> {
        let offset = match side {
            Side::Source => SRC_PORT,
            Side::Destination => DST_PORT,
        };
        let port = self.layers.transport16(self.bytes, offset);
        port.filter(|_| matches!(self.layers.transport_proto, TCP | UDP))
    }

    /// The source and destination ports of an SCTP packet.
    pub fn sctp_ports(self) -> Option<(u16, u16)> {
        if self.layers.transport_proto != SCTP {
            return None;
        }
        let src_port = self.layers.transport16(self.bytes, SRC_PORT)?;
        let dst_port = self.layers.transport16(self.bytes, DST_PORT)?;
        Some((src_port, dst_port))
    }

    #[inline]
    fn is_tcp(self) -> bool {
        self.layers.transport_proto == TCP
    }

    #[inline]
    pub fn tcp_flags(self) -> Option<u16> {
        let bits = self.layers.transport16(self.bytes, TCP_FLAGS);
        bits.filter(|_| self.is_tcp())
            .map(|bits| bits & TCP_FLAGS_MASK)
    }

    #[inline]
    pub fn tcp_window(self) -> Option<u16> {
        self.layers
            .transport16(self.bytes, TCP_WINDOW)
            .filter(|_| self.is_tcp())
    }

    #[inline]
    pub fn tcp_seq(self) -> Option<u32> {
        self.layers
            .transport32(self.bytes, TCP_SEQ)
            .filter(|_| self.is_tcp())
    }

    #[inline]
    pub fn tcp_ack(self) -> Option<u32> {
        self.layers
            .transport32(self.bytes, TCP_ACK)
            .filter(|_| self.is_tcp())
    }

    #[inline]
    pub fn icmp_type(self) -> Option<u16> {
        Some(self.icmp_type_and_code()? >> 8)
    }

    pub fn icmp_code(self) -> Option<u16> {
        Some(self.icmp_type_and_code()? & 0xff)
    }

    #[inline]
    fn icmp_type_and_code(self) -> Option<u16> {
        let both = self.layers.transport16(self.bytes, 0);
        both.filter(|_| matches!(self.layers.transport_proto, ICMP | ICMP_V6))
    }

    /// The bytes of TCP or UDP data on the wire.
    #[inline]
    pub fn payload_len(self) -> Option<u32> {
        match self.layers.payload(self.bytes) {
            Payload::Found { len, .. } => Some(len as u32),
            Payload::Unknown | Payload::Malformed => None,
        }
    }

    /// The captured data, less any padding.
    #[inline]
    pub fn payload(self) -> Option<&'a [u8]> {
        let Payload::Found { offset, len } = self.layers.payload(self.bytes) else {
            return None;
        };
        let captured_bytes = self.bytes.len();
        Some(&self.bytes[offset.min(captured_bytes)..(offset + len).min(captured_bytes)])
    }

    /// The data of a UDP packet to or from a DNS port, if it is long enough for a header.
    #[inline]
    pub fn dns_message(self) -> Option<&'a [u8]> {
        let is_dns_port = |side| self.port(side).is_some_and(dns::is_dns_port);
        if self.layers.transport_proto == UDP
            && (is_dns_port(Side::Source) || is_dns_port(Side::Destination))
        {
            self.payload()
                .filter(|data| data.len() >= dns::HEADER_BYTES)
        } else {
            None
        }
    }
}
