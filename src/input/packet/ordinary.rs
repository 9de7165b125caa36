//! A short cut through the packets that nearly all traffic consists of.
//!
//! Such a packet is TCP or UDP directly after an IP header that has no options. Its lengths agree, and it is neither a
//! fragment nor on a tunnel's port. The fields that most work needs are copied out while its frame is in the cache. The usual
//! columns and the table of connections then make no further pass over the frames.
//!
//! [`Layers::find`] and `frame` give the same values for any packet, and are used for those that are not ordinary.

use std::ops::Range;

use super::bytes::{be16, be32};
use super::frame::{IPV4_DST, IPV4_SRC, IPV6_DST, IPV6_SRC, TcpFields};
use super::ip::{
    IPV4_FRAGMENT, IPV4_FRAGMENT_OFFSET_MASK, IPV4_MORE_FRAGMENTS, IPV4_PROTOCOL,
    IPV4_TOTAL_LENGTH, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER, IPV6_PAYLOAD_LENGTH, Layers,
    MIN_IPV4_HEADER_BYTES, MIN_TCP_HEADER_BYTES, TCP, TCP_DATA_OFFSET, UDP, UDP_HEADER_BYTES,
    UDP_LENGTH,
};
use super::link::{IpStart, Link, find_ip};
use super::tunnel::TunnelKind;
use crate::column::Address;

/// Version 4, and a header of five words.
const IPV4_WITH_NO_OPTIONS: u8 = 0x45;

/// The source and the destination of an IPv6 packet.
pub type Ipv6Pair = [u128; 2];

/// The copied fields of one packet.
#[derive(Clone, Copy, Default)]
pub struct CommonFields {
    /// The source and the destination, as the ports are. For IPv6 the first is the place of an [`Ipv6Pair`] in a list.
    /// For a packet that is not ordinary it is the place of its layers in another.
    pub(super) addresses: [u32; 2],
    pub ports: [u16; 2],
    /// Zeros for UDP.
    pub tcp: TcpFields,
    /// Where its data starts in the chunk, and how much of that was captured.
    payload_start: u32,
    captured_len: u16,
    pub payload_len: u16,
    pub wire_len: u16,
    /// As [`Layers::transport_proto`].
    pub proto: u8,
    /// 0 if the packet is not ordinary.
    pub version: u8,
}

/// A frame that is being read, and what is known of it so far.
struct Reading<'a> {
    frame: &'a [u8],
    /// Where the frame starts in its chunk.
    frame_start: u32,
    wire_len: u16,
    ip_offset: usize,
}

impl CommonFields {
    /// Those of a frame that starts at `frame_start` in its chunk. `None` if the packet is not ordinary, the snap length cut
    /// any field, or one is too large.
    #[inline(always)]
    pub fn of_ordinary(
        frame: &[u8],
        frame_start: u32,
        wire_len: u32,
        link: Link,
        ipv6_pairs: &mut Vec<Ipv6Pair>,
    ) -> Option<Self> {
        let IpStart { version, offset } = find_ip(frame, link).0?;
        let reading = Reading {
            frame,
            frame_start,
            wire_len: wire_len.try_into().ok()?,
            ip_offset: offset,
        };
        match version {
            4 => reading.ipv4(),
            _ => reading.ipv6(ipv6_pairs),
        }
    }

    /// What stands for a packet that is not ordinary, whose layers are at this place in a list.
    pub fn of_other(layers: &Layers, place: usize) -> Self {
        Self {
            addresses: [place as u32, 0],
            proto: layers.transport_proto,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn is_ordinary(&self) -> bool {
        self.version != 0
    }

    /// The place that [`Self::of_other`] was given.
    #[inline(always)]
    pub fn place_of_layers(&self) -> Option<usize> {
        (!self.is_ordinary()).then_some(self.addresses[0] as usize)
    }

    /// The layers of an ordinary packet, given its frame.
    #[inline(always)]
    pub fn layers(&self, frame: &[u8], link: Link) -> Layers {
        let (ip_start, vlan) = find_ip(frame, link);
        let offset = ip_start.map_or(0, |start| start.offset);
        let length_at = |field| usize::from(be16(frame, offset + field).unwrap_or(0));
        let (header_bytes, packet_bytes) = match self.version {
            4 => (MIN_IPV4_HEADER_BYTES, length_at(IPV4_TOTAL_LENGTH)),
            _ => (
                IPV6_HEADER_BYTES,
                IPV6_HEADER_BYTES + length_at(IPV6_PAYLOAD_LENGTH),
            ),
        };
        Layers {
            ip_offset: offset as u32,
            transport_offset: (offset + header_bytes) as u32,
            ip_len: packet_bytes as u32,
            transport_len: (packet_bytes - header_bytes) as u32,
            vlan,
            version: self.version,
            proto: Some(self.proto),
            transport_proto: self.proto,
            is_sound: true,
            is_malformed: false,
            is_tunnelled: false,
            is_fragment: false,
        }
    }

    /// The place of its addresses among the IPv6 pairs, or 0 if it has none there.
    #[inline(always)]
    pub fn place_of_ipv6_pair(&self) -> usize {
        usize::from(self.version == 6) * self.addresses[0] as usize
    }

    /// The source and the destination: IPv6 addresses, or else the words that a column would hold.
    #[inline(always)]
    pub fn addresses(&self, ipv6_pairs: &[Ipv6Pair]) -> [u128; 2] {
        if self.version == 6 {
            return ipv6_pairs[self.addresses[0] as usize];
        }
        let word = |address: u32| Address::v4_word(address.to_be_bytes()) as u128;
        [word(self.addresses[0]), word(self.addresses[1])]
    }

    /// Where its captured data lies in the chunk.
    #[inline(always)]
    pub fn payload_range(&self) -> Range<usize> {
        let start = self.payload_start as usize;
        start..start + usize::from(self.captured_len)
    }
}

impl Reading<'_> {
    #[inline(always)]
    fn ipv4(&self) -> Option<CommonFields> {
        let header: &[u8; MIN_IPV4_HEADER_BYTES] =
            self.frame.get(self.ip_offset..)?.first_chunk()?;
        let fragment_bits = IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET_MASK;
        if header[0] != IPV4_WITH_NO_OPTIONS || be16(header, IPV4_FRAGMENT)? & fragment_bits != 0 {
            return None;
        }
        let len = usize::from(be16(header, IPV4_TOTAL_LENGTH)?).checked_sub(header.len())?;
        Some(CommonFields {
            addresses: [be32(header, IPV4_SRC)?, be32(header, IPV4_DST)?],
            version: 4,
            ..self.transport(header[IPV4_PROTOCOL], header.len(), len)?
        })
    }

    #[inline(always)]
    fn ipv6(&self, pairs: &mut Vec<Ipv6Pair>) -> Option<CommonFields> {
        let header: &[u8; IPV6_HEADER_BYTES] = self.frame.get(self.ip_offset..)?.first_chunk()?;
        if header[0] >> 4 != 6 {
            return None;
        }
        let len = usize::from(be16(header, IPV6_PAYLOAD_LENGTH)?);
        let fields = CommonFields {
            addresses: [pairs.len() as u32, 0],
            version: 6,
            ..self.transport(header[IPV6_NEXT_HEADER], header.len(), len)?
        };
        let address_at = |offset| Some(u128::from_be_bytes(*header[offset..].first_chunk()?));
        pairs.push([address_at(IPV6_SRC)?, address_at(IPV6_DST)?]);
        Some(fields)
    }

    /// The fields of the TCP or UDP packet of `len` bytes that follows the IP header.
    #[inline(always)]
    fn transport(&self, proto: u8, ip_header_bytes: usize, len: usize) -> Option<CommonFields> {
        let offset = self.ip_offset + ip_header_bytes;
        if offset + len > usize::from(self.wire_len) {
            return None;
        }
        let captured = &self.frame[offset..];
        let (header_bytes, total_bytes, tcp);
        if proto == TCP {
            tcp = TcpFields::of_header(captured.first_chunk()?)?;
            header_bytes = usize::from(captured[TCP_DATA_OFFSET] >> 4) * 4;
            total_bytes = len;
            if header_bytes < MIN_TCP_HEADER_BYTES {
                return None;
            }
        } else if proto == UDP {
            tcp = TcpFields::default();
            header_bytes = UDP_HEADER_BYTES;
            total_bytes = len.min(be16(captured, UDP_LENGTH)?.into());
            if TunnelKind::of_ports(be16(captured, 0)?, be16(captured, 2)?).is_some() {
                return None;
            }
        } else {
            return None;
        }

        let payload_len = total_bytes.checked_sub(header_bytes)?;
        let payload_offset = self.frame.len().min(offset + header_bytes);
        Some(CommonFields {
            ports: [be16(captured, 0)?, be16(captured, 2)?],
            tcp,
            payload_start: self.frame_start + payload_offset as u32,
            captured_len: payload_len.min(self.frame.len() - payload_offset) as u16,
            payload_len: payload_len as u16,
            wire_len: self.wire_len,
            proto,
            ..CommonFields::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::input::packet::samples::{ipv4, ipv6, udp};
    use crate::input::packet::{CommonColumns, Frame, PacketColumn, RAW_IP, Side, fields};

    #[test]
    fn the_short_cut_gives_what_the_long_way_does() {
        let mut segment = [7; 30];
        segment[TCP_DATA_OFFSET] = 5 << 4;
        let datagram = udp(&[8; 30]);
        let packets = [
            ipv4(TCP, &segment),
            ipv6(TCP, &segment),
            ipv4(UDP, &datagram),
            ipv6(UDP, &datagram),
        ];
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut taken = 0;
        for packet in packets.iter().cycle().take(40_000) {
            let mut bytes = packet.clone();
            for _ in 0..rng.random_range(0..4) {
                bytes[rng.random_range(0..packet.len())] =
                    rng.random::<u8>() >> rng.random_range(0..8);
            }
            let wire_len = (packet.len() + 4 - rng.random_range(0..6)) as u32;
            bytes.truncate(rng.random_range(0..3 * packet.len()));
            let mut pairs = Vec::new();
            if let Some(copy) =
                CommonFields::of_ordinary(&bytes, 0, wire_len, RAW_IP.into(), &mut pairs)
            {
                let frame = Frame {
                    bytes: &bytes,
                    layers: &Layers::find(&bytes, wire_len, RAW_IP.into(), true),
                    wire_len,
                    link: RAW_IP.into(),
                    iface: 0,
                };
                assert_agrees(copy, &pairs, frame);
                taken += 1;
            }
        }
        assert!((8_000..32_000).contains(&taken), "{taken}");
    }

    fn assert_agrees(copy: CommonFields, pairs: &[Ipv6Pair], frame: Frame<'_>) {
        let bytes = frame.bytes;
        assert_eq!(
            copy.layers(bytes, RAW_IP.into()),
            *frame.layers,
            "{bytes:02x?}"
        );
        assert_eq!(Some(&bytes[copy.payload_range()]), frame.payload());
        assert_eq!(copy.tcp.seq, frame.tcp_seq().unwrap_or(0));
        assert_eq!(copy.tcp.ack, frame.tcp_ack().unwrap_or(0));
        if copy.version == 6 {
            let addresses = [Side::Source, Side::Destination]
                .map(|side| u128::from_be_bytes(*frame.ipv6_address(side).unwrap()));
            assert_eq!(copy.addresses(pairs), addresses);
        }

        let mut columns = CommonColumns::with_capacity(1);
        columns.extend(&[copy]);
        for &column in PacketColumn::ALL {
            let is_address = matches!(column, PacketColumn::Src | PacketColumn::Dst);
            if !(is_address && copy.version == 6)
                && let Some(quick) = columns.of_ordinary_rows(column, None)
            {
                let slow = fields::read(column, std::iter::once(frame));
                assert_eq!(quick.cell(0), slow.cell(0), "{column:?} of {bytes:02x?}");
            }
        }
    }
}
