//! One fragment of an IP packet, as reassembly needs it (RFC 791 and RFC 8200).

use etherparse::{IpNumber, Ipv6FragmentHeaderSlice};

use super::bytes::be16;
use super::frame::{Frame, IPV4_DST, IPV4_SRC, IPV6_DST, IPV6_SRC};
use super::ip::{
    IPV4_CHECKSUM, IPV4_FRAGMENT, IPV4_FRAGMENT_OFFSET_MASK, IPV4_MORE_FRAGMENTS, IPV4_PROTOCOL,
    IPV4_TOTAL_LENGTH, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER, IPV6_PAYLOAD_LENGTH, extension_bytes,
    ipv4_header_bytes, is_extension,
};
use super::nesting::Nested;

const IPV4_ID: usize = 4;

/// A fragment's offset is counted in these.
const OFFSET_UNIT_BYTES: usize = 8;

/// What the fragments of one packet have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FragmentKey {
    V4 {
        src: [u8; 4],
        dst: [u8; 4],
        id: u16,
        proto: u8,
    },
    V6 {
        src: [u8; 16],
        dst: [u8; 16],
        id: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub key: FragmentKey,
    /// Where its data belongs in that of the whole packet, in bytes.
    pub offset: usize,
    /// The bytes of its data on the wire.
    pub len: usize,
    /// What was captured of its data.
    pub data: &'a [u8],
    pub is_last: bool,
    /// Its IP header, without IPv6's extension headers.
    header: &'a [u8],
    /// The protocol that the whole packet's data starts with. Only the first fragment need say it truly.
    proto: u8,
}

impl<'a> Frame<'a> {
    /// The outermost fragment on the way to the described packet. It is `None` too if its headers were cut.
    pub fn fragment(self) -> Option<Fragment<'a>> {
        if !self.layers.is_fragment {
            return None;
        }
        let packet = Nested::outermost(self.bytes, self.wire_len, self.link)
            .and_inner(self.bytes)
            .find(|packet| packet.layers.is_fragment)?;
        let start = packet.layers.ip_offset as usize;
        let end = packet.end.min(start + packet.layers.ip_len as usize);
        let ip = self.bytes.get(start..end.min(self.bytes.len()))?;
        if packet.layers.version == 4 {
            Fragment::of_ipv4(ip, end - start)
        } else {
            Fragment::of_ipv6(ip, end - start)
        }
    }
}

impl<'a> Fragment<'a> {
    /// `ip` is what was captured of a packet of `wire_bytes`.
    fn of_ipv4(ip: &'a [u8], wire_bytes: usize) -> Option<Self> {
        let (header, data) = ip.split_at_checked(ipv4_header_bytes(*ip.first()?))?;
        let proto = *header.get(IPV4_PROTOCOL)?;
        let flags_and_offset = be16(header, IPV4_FRAGMENT)?;
        Some(Self {
            key: FragmentKey::V4 {
                src: *header.get(IPV4_SRC..)?.first_chunk()?,
                dst: *header.get(IPV4_DST..)?.first_chunk()?,
                id: be16(header, IPV4_ID)?,
                proto,
            },
            offset: usize::from(flags_and_offset & IPV4_FRAGMENT_OFFSET_MASK) * OFFSET_UNIT_BYTES,
            len: wire_bytes - header.len(),
            data,
            is_last: flags_and_offset & IPV4_MORE_FRAGMENTS == 0,
            header,
            proto,
        })
    }

    fn of_ipv6(ip: &'a [u8], wire_bytes: usize) -> Option<Self> {
        let (header, mut rest) = ip.split_at_checked(IPV6_HEADER_BYTES)?;
        let mut proto = header[IPV6_NEXT_HEADER];
        while is_extension(6, proto) {
            let (extension, after) = rest.split_at_checked(extension_bytes(proto, rest)?)?;
            if IpNumber(proto) == IpNumber::IPV6_FRAGMENTATION_HEADER
                && let Ok(fragment) = Ipv6FragmentHeaderSlice::from_slice(extension)
                && fragment.is_fragmenting_payload()
            {
                return Some(Self {
                    key: FragmentKey::V6 {
                        src: *header[IPV6_SRC..].first_chunk()?,
                        dst: *header[IPV6_DST..].first_chunk()?,
                        id: fragment.identification(),
                    },
                    offset: usize::from(fragment.fragment_offset().value()) * OFFSET_UNIT_BYTES,
                    len: wire_bytes - (ip.len() - after.len()),
                    data: after,
                    is_last: !fragment.more_fragments(),
                    header,
                    proto: extension[0],
                });
            }
            proto = extension[0];
            rest = after;
        }
        None
    }

    /// For a first fragment, a header that makes a raw IP packet of the `data_len` bytes of all the fragments.
    ///
    /// It has no checksum, and none of the IPv6 extension headers that each fragment repeats. A length that doesn't fit
    /// is given as 0, which stands for the wire length.
    pub fn whole_header(&self, data_len: usize) -> Vec<u8> {
        let mut header = self.header.to_vec();
        let mut set = |offset: usize, value: usize| {
            let value = u16::try_from(value).unwrap_or(0);
            header[offset..offset + size_of::<u16>()].copy_from_slice(&value.to_be_bytes());
        };
        match self.key {
            FragmentKey::V4 { .. } => {
                let packet_bytes = data_len.saturating_add(self.header.len());
                set(IPV4_TOTAL_LENGTH, packet_bytes);
                set(IPV4_FRAGMENT, 0);
                set(IPV4_CHECKSUM, 0);
            }
            FragmentKey::V6 { .. } => {
                set(IPV6_PAYLOAD_LENGTH, data_len);
                header[IPV6_NEXT_HEADER] = self.proto;
            }
        }
        header
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::packet::samples::{ipv4, ipv6, udp, with_frame};

    /// Joins fragments that are given in order.
    fn joined(fragments: &[Vec<u8>], opens_tunnels: bool) -> Vec<u8> {
        let mut data = Vec::new();
        for (index, packet) in fragments.iter().enumerate() {
            with_frame(packet, opens_tunnels, |frame| {
                let fragment = frame.fragment().unwrap();
                assert_eq!(
                    (fragment.offset, fragment.len),
                    (data.len(), fragment.data.len())
                );
                assert_eq!(fragment.is_last, index + 1 == fragments.len());
                data.extend(fragment.data);
            });
        }
        let header = with_frame(&fragments[0], opens_tunnels, |frame| {
            frame.fragment().unwrap().whole_header(data.len())
        });
        [header, data].concat()
    }

    fn ipv4_fragments(proto: u8, data: &[u8]) -> [Vec<u8>; 2] {
        let mut first = ipv4(proto, &data[..48]);
        let mut second = ipv4(proto, &data[48..]);
        first[IPV4_FRAGMENT] = 0x20;
        second[IPV4_FRAGMENT + 1] = 6;
        [first, second]
    }

    #[test]
    fn ipv4_fragments_make_the_whole_packet() {
        let data = udp(&[7; 60]);
        assert_eq!(joined(&ipv4_fragments(17, &data), false), ipv4(17, &data));
    }

    #[test]
    fn ipv6_fragments_make_the_whole_packet() {
        let data = udp(&[7; 60]);
        let hop_by_hop = [44, 0, 1, 4, 0, 0, 0, 0];
        let fragment = |offset_and_more, data: &[u8]| {
            let header = [17, 0, 0, offset_and_more, 0, 0, 0, 9];
            ipv6(0, &[&hop_by_hop, &header, data].concat())
        };
        let fragments = [fragment(1, &data[..48]), fragment(48, &data[48..])];
        assert_eq!(joined(&fragments, false), ipv6(17, &data));

        let atomic = fragment(0, &data);
        assert!(with_frame(&atomic, false, |frame| !frame
            .layers
            .is_fragment));
    }

    #[test]
    fn the_outermost_fragment_is_given() {
        let data = udp(&[7; 60]);
        let inner = ipv4_fragments(17, &data);
        let tunnelled = inner.each_ref().map(|fragment| ipv4(4, fragment));
        assert_eq!(joined(&tunnelled, true), ipv4(17, &data));
        assert!(with_frame(&tunnelled[0], false, |frame| frame
            .fragment()
            .is_none()));
        assert_eq!(joined(&ipv4_fragments(4, &inner[0]), true), tunnelled[0]);
    }
}
