//! Reads one column from many frames.

use xxhash_rust::xxh3::xxh3_64;

use super::columns::PacketColumn;
use super::ip::{Layers, TCP, UDP};
use super::link::Link;
use super::{be32, dns};
use crate::column::text::print_hex;
use crate::column::{Address, Builder, Cell, Column};

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub bytes: &'a [u8],
    pub layers: &'a Layers,
    pub wire_len: u32,
    pub link: u16,
    pub iface: u32,
}

impl<'a> Frame<'a> {
    #[inline]
    fn port(self, offset: u32) -> Option<u16> {
        self.layers
            .transport16(self.bytes, offset)
            .filter(|_| self.layers.carried == TCP || self.layers.carried == UDP)
    }

    #[inline]
    fn tcp16(self, offset: u32) -> Option<u16> {
        self.layers
            .transport16(self.bytes, offset)
            .filter(|_| self.layers.carried == TCP)
    }

    fn icmp(self) -> Option<u16> {
        self.layers
            .transport16(self.bytes, 0)
            .filter(|_| [1, 58].contains(&self.layers.carried))
    }

    /// The captured data, less any padding.
    fn payload(self) -> Option<&'a [u8]> {
        let (at, length) = self.layers.payload(self.bytes)??;
        Some(&self.bytes[at.min(self.bytes.len())..(at + length).min(self.bytes.len())])
    }

    fn dns(self) -> Option<&'a [u8]> {
        let is_dns = |offset| {
            self.port(offset)
                .is_some_and(|port| dns::PORTS.contains(&port))
        };
        (self.layers.carried == UDP && (is_dns(0) || is_dns(2))).then(|| self.payload())?
    }
}

/// The bit of `tcp_flags` that a boolean column shows.
pub fn tcp_flag(field: PacketColumn) -> Option<u16> {
    [
        (PacketColumn::Fin, 1),
        (PacketColumn::Syn, 2),
        (PacketColumn::Rst, 4),
        (PacketColumn::Ack, 16),
    ]
    .into_iter()
    .find_map(|(flag, bit)| (flag == field).then_some(bit))
}

/// One of the columns that a frame's own bytes or record give.
pub fn read<'a>(
    field: PacketColumn,
    frames: impl ExactSizeIterator<Item = Frame<'a>> + Clone,
) -> Column {
    let (mut out, mut scratch) = (Builder::default(), Vec::new());
    macro_rules! words {
        (|$frame:ident| $value:expr) => {
            return words(frames, |$frame| $value.map(i64::from))
        };
    }
    match field {
        PacketColumn::Iface => words!(|frame| Some(frame.iface)),
        PacketColumn::Len => words!(|frame| Some(frame.wire_len)),
        PacketColumn::Vlan => words!(|frame| frame.layers.vlan),
        PacketColumn::IpVersion => {
            words!(|frame| Some(frame.layers.version).filter(|&version| version != 0))
        }
        PacketColumn::IpLen => words!(|frame| frame.layers.is_sound.then_some(frame.layers.ip_len)),
        PacketColumn::Proto => words!(|frame| frame.layers.proto),
        PacketColumn::Ttl => words!(|frame| {
            let at = frame.layers.ip as usize + if frame.layers.version == 4 { 8 } else { 7 };
            frame
                .bytes
                .get(at)
                .copied()
                .filter(|_| frame.layers.is_sound)
        }),
        PacketColumn::PayloadLen => {
            words!(|frame| frame
                .layers
                .payload(frame.bytes)
                .flatten()
                .map(|(_, length)| length as u32))
        }
        PacketColumn::SrcPort => words!(|frame| frame.port(0)),
        PacketColumn::DstPort => words!(|frame| frame.port(2)),
        PacketColumn::IcmpType => words!(|frame| frame.icmp().map(|both| both >> 8)),
        PacketColumn::IcmpCode => words!(|frame| frame.icmp().map(|both| both & 0xff)),
        PacketColumn::TcpFlags => words!(|frame| frame.tcp16(12).map(|bits| bits & 0xfff)),
        PacketColumn::TcpWindow => words!(|frame| frame.tcp16(14)),
        PacketColumn::Syn | PacketColumn::Ack | PacketColumn::Fin | PacketColumn::Rst => {
            let bit = tcp_flag(field).unwrap_or(0);
            words!(|frame| frame.tcp16(12).map(|bits| bits & bit != 0));
        }
        PacketColumn::TcpSeq | PacketColumn::TcpAck => {
            let offset = if field == PacketColumn::TcpSeq { 4 } else { 8 };
            words!(|frame| frame
                .layers
                .transport32(frame.bytes, offset)
                .filter(|_| frame.layers.carried == TCP));
        }
        PacketColumn::Src | PacketColumn::Dst
            if frames.clone().all(|frame| frame.layers.version != 6) =>
        {
            let offset = if field == PacketColumn::Src { 12 } else { 16 };
            words!(|frame| {
                let bits = be32(frame.bytes, frame.layers.ip as usize + offset)
                    .filter(|_| frame.layers.is_sound);
                bits.map(|bits| Address::v4_word(bits.to_be_bytes()))
            });
        }
        PacketColumn::Src | PacketColumn::Dst => {
            frames.for_each(|Frame { bytes, layers, .. }| {
                let (ip, side) = (layers.ip as usize, usize::from(field == PacketColumn::Dst));
                match layers.version {
                    _ if !layers.is_sound => out.push(Cell::Null),
                    4 => out.push(
                        be32(bytes, ip + 12 + 4 * side)
                            .map(|bits| Address::v4_word(bits.to_be_bytes()))
                            .into(),
                    ),
                    _ => match bytes
                        .get(ip + 8 + 16 * side..)
                        .and_then(<[u8]>::first_chunk)
                    {
                        Some(octets) => out.push(Cell::Bytes(&Address::v6_bytes(*octets))),
                        None => out.push(Cell::Null),
                    },
                }
            })
        }
        PacketColumn::SrcMac | PacketColumn::DstMac => frames.for_each(|frame| {
            let at = Link::walk(frame.bytes, frame.link).macs
                [usize::from(field == PacketColumn::DstMac)];
            scratch.clear();
            for byte in at
                .and_then(|at| frame.bytes.get(at..at + 6))
                .unwrap_or_default()
            {
                print_hex(&[*byte], &mut scratch);
                scratch.push(b':');
            }
            out.push(
                scratch
                    .split_last()
                    .map_or(Cell::Null, |(_, mac)| Cell::Bytes(mac)),
            );
        }),
        PacketColumn::Payload => {
            frames.for_each(|frame| out.push(frame.payload().map_or(Cell::Null, Cell::Bytes)))
        }
        PacketColumn::DnsId
        | PacketColumn::DnsResponse
        | PacketColumn::DnsName
        | PacketColumn::DnsType
        | PacketColumn::DnsRcode
        | PacketColumn::DnsTtl => {
            frames.for_each(|frame| {
                out.push(
                    frame
                        .dns()
                        .and_then(|data| dns::read(field, data, &mut scratch))
                        .unwrap_or(Cell::Null),
                )
            });
        }
        _ => return Column::repeat(Cell::Null, frames.len()),
    }
    out.finish()
}

/// No field is negative, so −1 marks a NULL until the column is whole. Most columns have none.
#[inline]
fn words<'a>(
    frames: impl Iterator<Item = Frame<'a>>,
    read: impl Fn(Frame<'a>) -> Option<i64>,
) -> Column {
    const NULL: i64 = -1;
    let mut words: Vec<i64> = frames.map(|frame| read(frame).unwrap_or(NULL)).collect();
    let valid = (words.iter().fold(0, |all, word| all | word) < 0)
        .then(|| words.iter().map(|&word| word != NULL).collect());
    if valid.is_some() {
        words.iter_mut().for_each(|word| *word = (*word).max(0));
    }
    Column::with_nulls(words, valid)
}

/// A hash of the protocol and the two ends, lesser end first. It is NULL where an address is.
pub fn flow_id([proto, src, src_port, dst, dst_port]: &[Column; 5]) -> Column {
    let mut bytes = Vec::new();
    let id = |row| {
        let (one, other) = (
            [src.cell(row), src_port.cell(row)],
            [dst.cell(row), dst_port.cell(row)],
        );
        bytes.clear();
        [proto.cell(row)]
            .into_iter()
            .chain(one.min(other))
            .chain(one.max(other))
            .for_each(|cell| cell.encode(&mut bytes));
        Cell::from(
            (!one[0].is_null() && !other[0].is_null()).then(|| (xxh3_64(&bytes) >> 1) as i64),
        )
    };
    (0..src.len()).map(id).collect()
}
