//! The fields of ordinary packets that most work needs, copied out while each frame is in the cache.
//!
//! The usual columns and the table of connections then read these few bytes, and make no further pass over the frames.
//! `frame` gives the same values for any packet, and is used for those that have no copy.

use std::ops::Range;

use super::columns::PacketColumn;
use super::dns::is_dns_port;
use super::fields::{NULL_WORD, with_marked_nulls};
use super::frame::{Frame, Side, TcpFields};
use super::ip::{Payload, TCP};
use crate::column::{Address, Column};

/// The source and the destination of an IPv6 packet.
pub type Ipv6Pair = [u128; 2];

/// The default is that of a packet which has no copy.
#[derive(Clone, Copy, Default)]
pub struct CommonFields {
    /// Indexed by [`Side`], as the ports are. For IPv6 the first is the place of the packet's [`Ipv6Pair`] in a list.
    addresses: [u32; 2],
    pub ports: [u16; 2],
    /// Zeros for UDP.
    pub tcp: TcpFields,
    /// Where its data starts in the chunk, and how much of that was captured.
    payload_start: u32,
    captured_len: u16,
    pub payload_len: u16,
    pub wire_len: u16,
    pub proto: u8,
    /// 0 if there is no copy.
    pub version: u8,
}

impl CommonFields {
    /// Those of a packet that `Layers::of_ordinary` has accepted, and whose frame starts at `frame_start` in its chunk.
    /// `None` if the snap length cut any, or one is too large.
    #[inline(always)]
    pub fn of_ordinary(
        frame: Frame<'_>,
        frame_start: u32,
        ipv6_pairs: &mut Vec<Ipv6Pair>,
    ) -> Option<Self> {
        let Payload::Found { offset, len } = frame.layers.payload(frame.bytes) else {
            return None;
        };
        let offset = offset.min(frame.bytes.len());
        let mut fields = Self {
            ports: [frame.port(Side::Source)?, frame.port(Side::Destination)?],
            payload_start: frame_start + offset as u32,
            captured_len: len.min(frame.bytes.len() - offset) as u16,
            payload_len: len.try_into().ok()?,
            wire_len: frame.wire_len.try_into().ok()?,
            proto: frame.layers.transport_proto,
            version: frame.layers.version,
            ..Self::default()
        };
        if fields.proto == TCP {
            fields.tcp = frame.tcp_fields()?;
        }
        if fields.version == 4 {
            let address = |side| frame.ipv4_address(side).map(u32::from_be_bytes);
            fields.addresses = [address(Side::Source)?, address(Side::Destination)?];
        } else {
            let address = |side| frame.ipv6_address(side).copied().map(u128::from_be_bytes);
            let pair = [address(Side::Source)?, address(Side::Destination)?];
            fields.addresses[0] = ipv6_pairs.len() as u32;
            ipv6_pairs.push(pair);
        }
        Some(fields)
    }

    #[inline(always)]
    pub fn is_copied(&self) -> bool {
        self.version != 0
    }

    /// False if the copy shows that the packet has no DNS message.
    #[inline]
    pub fn may_be_dns(&self) -> bool {
        !self.is_copied() || self.ports.into_iter().any(is_dns_port)
    }

    /// The stored form of an IPv4 packet's address.
    #[inline(always)]
    fn ipv4_word(&self, side: Side) -> i64 {
        Address::v4_word(self.addresses[side as usize].to_be_bytes())
    }

    /// The source and the destination: IPv6 addresses, or else the words that a column would hold.
    #[inline(always)]
    pub fn addresses(&self, ipv6_pairs: &[Ipv6Pair]) -> [u128; 2] {
        if self.version == 6 {
            return ipv6_pairs[self.addresses[0] as usize];
        }
        [
            self.ipv4_word(Side::Source) as u128,
            self.ipv4_word(Side::Destination) as u128,
        ]
    }

    /// Where its captured data lies in the chunk.
    #[inline(always)]
    pub fn payload_range(&self) -> Range<usize> {
        let start = self.payload_start as usize;
        start..start + usize::from(self.captured_len)
    }

    /// A word for each packet, with [`NULL_WORD`] for NULL; `None` if the column is not among these. The word means
    /// nothing where there is no copy, nor as an address of IPv6.
    fn read(column: PacketColumn, all: &[Self]) -> Option<Vec<i64>> {
        let if_tcp = |fields: &Self, value: u16| {
            std::hint::select_unpredictable(fields.proto == TCP, value.into(), NULL_WORD)
        };
        Some(match column {
            PacketColumn::Src => words(all, |fields| fields.ipv4_word(Side::Source)),
            PacketColumn::Dst => words(all, |fields| fields.ipv4_word(Side::Destination)),
            PacketColumn::SrcPort => words(all, |fields| fields.ports[Side::Source as usize]),
            PacketColumn::DstPort => words(all, |fields| fields.ports[Side::Destination as usize]),
            PacketColumn::TcpFlags => words(all, |fields| if_tcp(fields, fields.tcp.flags)),
            PacketColumn::TcpWindow => words(all, |fields| if_tcp(fields, fields.tcp.window)),
            PacketColumn::PayloadLen => words(all, |fields| fields.payload_len),
            PacketColumn::Len => words(all, |fields| fields.wire_len),
            PacketColumn::Proto => words(all, |fields| fields.proto),
            PacketColumn::IpVersion => words(all, |fields| fields.version),
            PacketColumn::IcmpType | PacketColumn::IcmpCode => vec![NULL_WORD; all.len()],
            _ => return None,
        })
    }

    /// A column of all the packets; `None` if it is not among these. `read_frames` gives it for `uncopied_rows`, the
    /// packets whose words [`Self::read`] does not give.
    pub fn column(
        column: PacketColumn,
        all: &[Self],
        uncopied_rows: &[u32],
        read_frames: impl FnOnce() -> Column,
    ) -> Option<Column> {
        let mut words = Self::read(column, all)?;
        let others = read_frames();
        let other_words = others
            .words_and_codes()
            .expect("these columns hold no strings");
        for (position, (&row, &word)) in uncopied_rows.iter().zip(other_words).enumerate() {
            let is_valid = others.valid().is_none_or(|valid| valid[position]);
            words[row as usize] = if is_valid { word } else { NULL_WORD };
        }
        let column = with_marked_nulls(words);
        Some(match others.dictionary() {
            Some(dictionary) => column.coded_by(dictionary),
            None => column,
        })
    }
}

#[inline]
fn words<Number: Into<i64>>(
    all: &[CommonFields],
    read: impl Fn(&CommonFields) -> Number,
) -> Vec<i64> {
    all.iter().map(|fields| read(fields).into()).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::input::packet::ip::TCP_DATA_OFFSET;
    use crate::input::packet::samples::{ipv4, ipv6, udp};
    use crate::input::packet::{Layers, RAW_IP, UDP, fields};

    #[test]
    fn a_copy_has_what_the_frame_does() {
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
        let mut copies = 0;
        for packet in packets.iter().cycle().take(4_000) {
            let mut bytes = packet.clone();
            for _ in 0..rng.random_range(0..4) {
                bytes[rng.random_range(0..packet.len())] = rng.random();
            }
            bytes.truncate(rng.random_range(0..2 * packet.len()));
            let wire_len = packet.len() as u32;
            let Some(layers) = &Layers::of_ordinary(&bytes, wire_len, RAW_IP) else {
                continue;
            };
            let frame = Frame {
                bytes: &bytes,
                layers,
                wire_len,
                link: RAW_IP,
                iface: 0,
            };
            let Some(copy) = CommonFields::of_ordinary(frame, 0, &mut Vec::new()) else {
                continue;
            };
            copies += 1;
            assert_eq!(Some(&bytes[copy.payload_range()]), frame.payload());
            for &column in PacketColumn::ALL {
                let is_address = matches!(column, PacketColumn::Src | PacketColumn::Dst);
                if !(is_address && copy.version == 6)
                    && let Some(quick) = CommonFields::column(column, &[copy], &[], Column::default)
                {
                    let slow = fields::read(column, std::iter::once(frame));
                    assert_eq!(quick.cell(0), slow.cell(0), "{column:?} of {bytes:02x?}");
                }
            }
        }
        assert!(copies > 1_000, "{copies}");
    }
}
