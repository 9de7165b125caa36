//! A short cut to the layers of the packets that nearly all traffic consists of.
//!
//! Such a packet is TCP or UDP directly after an IP header that has no options. Its lengths agree, and it is neither a
//! fragment nor on a tunnel's port. [`Layers::find`] gives the same for it, but builds that in memory and then copies it.

use super::bytes::be16;
use super::ip::{
    IPV4_FRAGMENT, IPV4_FRAGMENT_OFFSET_MASK, IPV4_MORE_FRAGMENTS, IPV4_PROTOCOL,
    IPV4_TOTAL_LENGTH, IPV6_HEADER_BYTES, IPV6_NEXT_HEADER, IPV6_PAYLOAD_LENGTH, Layers,
    MIN_IPV4_HEADER_BYTES, MIN_TCP_HEADER_BYTES, TCP, TCP_DATA_OFFSET, UDP, UDP_HEADER_BYTES,
    UDP_LENGTH,
};
use super::link::{IpStart, find_ip};
use super::tunnel::TunnelKind;

/// Version 4, and a header of five words.
const IPV4_WITH_NO_OPTIONS: u8 = 0x45;

impl Layers {
    /// The layers of an ordinary packet; `None` for any other.
    #[inline(always)]
    pub fn of_ordinary(frame: &[u8], wire_len: u32, link: u16) -> Option<Self> {
        let (ip_start, vlan) = find_ip(frame, link);
        let IpStart { version, offset } = ip_start?;
        let ip = frame.get(offset..)?;
        let fixed: &[u8; MIN_IPV4_HEADER_BYTES] = ip.first_chunk()?;

        let (header_bytes, packet_bytes, proto);
        if version == 4 && fixed[0] == IPV4_WITH_NO_OPTIONS {
            if be16(fixed, IPV4_FRAGMENT)? & (IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET_MASK) != 0
            {
                return None;
            }
            header_bytes = MIN_IPV4_HEADER_BYTES;
            packet_bytes = usize::from(be16(fixed, IPV4_TOTAL_LENGTH)?);
            proto = fixed[IPV4_PROTOCOL];
        } else if version == 6 && fixed[0] >> 4 == 6 {
            header_bytes = IPV6_HEADER_BYTES;
            packet_bytes = usize::from(be16(fixed, IPV6_PAYLOAD_LENGTH)?) + IPV6_HEADER_BYTES;
            proto = fixed[IPV6_NEXT_HEADER];
        } else {
            return None;
        }

        let transport_len = packet_bytes.checked_sub(header_bytes)?;
        let is_ordinary = offset + packet_bytes <= wire_len as usize
            && is_ordinary_transport(proto, ip.get(header_bytes..)?, transport_len)?;
        is_ordinary.then_some(Self {
            ip_offset: offset as u32,
            transport_offset: (offset + header_bytes) as u32,
            ip_len: packet_bytes as u32,
            transport_len: transport_len as u32,
            vlan,
            version,
            proto: Some(proto),
            transport_proto: proto,
            is_sound: true,
            is_malformed: false,
            is_tunnelled: false,
            is_fragment: false,
        })
    }
}

/// Whether `captured` starts a sound TCP or UDP packet of `len` bytes that is no tunnel. `None` if too little was captured.
#[inline(always)]
fn is_ordinary_transport(proto: u8, captured: &[u8], len: usize) -> Option<bool> {
    Some(match proto {
        TCP => {
            let header_bytes = usize::from(captured.get(TCP_DATA_OFFSET)? >> 4) * 4;
            MIN_TCP_HEADER_BYTES <= header_bytes && header_bytes <= len
        }
        UDP => {
            let stated_len = usize::from(be16(captured, UDP_LENGTH)?);
            let tunnel = TunnelKind::of_ports(be16(captured, 0)?, be16(captured, 2)?);
            stated_len.min(len) >= UDP_HEADER_BYTES && tunnel.is_none()
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::input::packet::RAW_IP;
    use crate::input::packet::samples::{ipv4, ipv6, udp};

    #[test]
    fn the_short_cut_gives_what_the_long_way_does() {
        let mut segment = [0; 30];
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
        for packet in packets.iter().cycle().take(100_000) {
            let mut packet = packet.clone();
            for _ in 0..rng.random_range(0..4) {
                let index = rng.random_range(0..packet.len());
                packet[index] = rng.random::<u8>() >> rng.random_range(0..8);
            }
            let wire_len = (packet.len() + 4 - rng.random_range(0..6)) as u32;
            packet.truncate(rng.random_range(0..3 * packet.len()));
            if let Some(layers) = Layers::of_ordinary(&packet, wire_len, RAW_IP) {
                assert_eq!(
                    layers,
                    Layers::find(&packet, wire_len, RAW_IP, true),
                    "{packet:02x?}"
                );
                taken += 1;
            }
        }
        assert!((20_000..80_000).contains(&taken), "{taken}");
    }
}
