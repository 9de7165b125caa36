//! A hash that is equal for the copies of one IP packet, as a mirror port or a capture on every interface makes them.
//!
//! Copies differ in their link headers and padding, in what a router rewrites, and in the checksums that a network
//! card fills in. The hash leaves those out. It is never stored, so it may change between releases.

use xxhash_rust::xxh3::xxh3_64;

use super::frame::{Frame, IPV4_TTL, IPV6_HOP_LIMIT};
use super::ip::{IPV4_CHECKSUM, Payload, TCP, UDP, fixed_header_bytes, ipv4_header_bytes};

/// How much is hashed of the IP header with its options or extension headers, and of the data.
const MAX_IP_HEADER_BYTES: usize = 128;
const MAX_DATA_BYTES: usize = 64;
const MAX_TCP_HEADER_BYTES: usize = 60;
/// What is taken for the header of any other protocol, or of a later fragment.
const OTHER_HEADER_BYTES: usize = 8;

/// Enough for Ethernet with two tags, or for a Linux cooked header with one.
const LINK_ALLOWANCE_BYTES: usize = 24;
/// If this much follows the IP headers, it is hashed whatever the snap length. Less would take distinct packets for
/// copies.
const MIN_TRANSPORT_BYTES: usize = 20;

const IPV4_SERVICE: usize = 1;
/// IPv6's traffic class lies across its first two bytes.
const IPV6_CLASS_MASKS: [u8; 2] = [0x0f, 0xf0];
const TCP_CHECKSUM: usize = 16;
const UDP_CHECKSUM: usize = 6;
const CHECKSUM_BYTES: usize = 2;

impl Frame<'_> {
    /// The hash of the described packet. It is `None` unless that is IP, and its addresses were captured.
    pub fn copy_hash(self) -> Option<u64> {
        let layers = self.layers;
        let start = layers.ip_offset as usize;
        let ip = self.bytes.get(start..)?;
        let ip = &ip[..ip.len().min(self.ip_len()? as usize)];
        if ip.len() < fixed_header_bytes(layers.version) {
            return None;
        }
        let headers_bytes = match layers.transport_start() {
            Some(transport_start) => transport_start - start,
            None if layers.version == 4 => ipv4_header_bytes(ip[0]),
            None => fixed_header_bytes(layers.version),
        };
        let transport_header_bytes = match layers.payload(self.bytes) {
            Payload::Found { offset, .. } => offset - start - headers_bytes,
            Payload::Unknown | Payload::Malformed => OTHER_HEADER_BYTES,
        };
        let mut hashed_bytes = headers_bytes + transport_header_bytes + MAX_DATA_BYTES;
        if ip.len() < layers.ip_len as usize {
            // A snap length leaves less of the copy whose link header is longer. So both stop where that one might.
            let link_bytes = start.max(1).next_multiple_of(LINK_ALLOWANCE_BYTES);
            let common_bytes = self.bytes.len().saturating_sub(link_bytes);
            hashed_bytes = hashed_bytes.min(common_bytes.max(headers_bytes + MIN_TRANSPORT_BYTES));
        }
        let ip = &ip[..ip.len().min(hashed_bytes)];
        let (headers, transport) = ip.split_at(headers_bytes.min(ip.len()));
        let headers = &headers[..headers.len().min(MAX_IP_HEADER_BYTES)];

        let mut key = [0; MAX_IP_HEADER_BYTES + MAX_TCP_HEADER_BYTES + MAX_DATA_BYTES];
        let (headers_key, transport_key) = key.split_at_mut(headers.len());
        headers_key.copy_from_slice(headers);
        transport_key[..transport.len()].copy_from_slice(transport);
        clear_rewritten_fields(layers.version, headers_key);
        match layers.transport_proto {
            TCP => transport_key[TCP_CHECKSUM..][..CHECKSUM_BYTES].fill(0),
            UDP => transport_key[UDP_CHECKSUM..][..CHECKSUM_BYTES].fill(0),
            _ => {}
        }
        Some(xxh3_64(&key[..headers.len() + transport.len()]))
    }
}

/// Clears what a router may change in an IP header.
fn clear_rewritten_fields(version: u8, header: &mut [u8]) {
    if version == 4 {
        header[IPV4_SERVICE] = 0;
        header[IPV4_TTL] = 0;
        header[IPV4_CHECKSUM..][..CHECKSUM_BYTES].fill(0);
    } else {
        header[0] &= !IPV6_CLASS_MASKS[0];
        header[1] &= !IPV6_CLASS_MASKS[1];
        header[IPV6_HOP_LIMIT] = 0;
    }
}

#[cfg(test)]
mod tests {
    use crate::input::packet::samples::{ipv4, ipv6, udp, with_frame};
    use crate::input::packet::{ETHERNET, Frame, Layers};

    /// The offsets at which a change of the byte leaves the hash as it is.
    fn ignored_offsets(packet: &[u8]) -> Vec<usize> {
        let hash = |packet: &[u8]| with_frame(packet, false, |frame| frame.copy_hash());
        let is_ignored = |&offset: &usize| {
            let mut changed = packet.to_vec();
            changed[offset] ^= 0x10;
            hash(&changed) == hash(packet)
        };
        (0..packet.len()).filter(is_ignored).collect()
    }

    #[test]
    fn only_what_differs_between_copies_is_left_out() {
        let padded = [ipv4(17, &udp(b"abc")), vec![0]].concat();
        assert_eq!(ignored_offsets(&padded), [1, 8, 10, 11, 26, 27, 31]);
        assert_eq!(
            ignored_offsets(&ipv6(17, &udp(&[7; 65]))),
            [1, 7, 46, 47, 112]
        );
    }

    #[test]
    fn copies_agree_where_a_snap_length_cuts_them_differently() {
        let packet = ipv4(17, &udp(&[7; 200]));
        for snap_len in [64, 96, 128] {
            let hash = |tags: &[u8]| {
                let whole = [&[0; 12], tags, &[8, 0], &packet].concat();
                let (bytes, wire_len) = (&whole[..snap_len], whole.len() as u32);
                let frame = Frame {
                    bytes,
                    layers: &Layers::find(bytes, wire_len, ETHERNET.into(), false),
                    wire_len,
                    link: ETHERNET.into(),
                    iface: 0,
                };
                frame.copy_hash().unwrap()
            };
            assert_eq!(hash(&[]), hash(&[0x81, 0, 0, 5]), "{snap_len}");
        }
    }
}
