//! Reads one column from many frames. The column is chosen once, so each has a loop of its own.

use multiversion::multiversion;

use super::addresses::{StoredAddress, address_columns};
use super::columns::PacketColumn;
use super::dns::{self, DnsField};
use super::frame::{Frame, Side};
use super::ip::Layers;
use crate::column::text::print_hex;
use crate::column::{Address, Builder, Cell, Column, mask_of};

/// Marks a NULL until a column of numbers is whole. No field is negative.
pub(super) const NULL_WORD: i64 = -1;

/// A column that comes from the packets' contents.
pub fn read<'a>(column: PacketColumn, frames: impl Iterator<Item = Frame<'a>> + Clone) -> Column {
    match column {
        PacketColumn::Iface => numbers(frames, Frame::interface),
        PacketColumn::Vlan => numbers(frames, |frame| frame.layers.vlan),
        PacketColumn::SrcMac => macs(frames, Side::Source),
        PacketColumn::DstMac => macs(frames, Side::Destination),
        PacketColumn::Len => numbers(frames, |frame| Some(frame.wire_len)),
        PacketColumn::IpLen => numbers(frames, Frame::ip_len),
        PacketColumn::PayloadLen => numbers(frames, Frame::payload_len),
        PacketColumn::IpVersion => numbers(frames, Frame::ip_version),
        PacketColumn::Proto => numbers(frames, |frame| frame.layers.proto),
        PacketColumn::Ttl => numbers(frames, Frame::ttl),
        PacketColumn::Src => addresses(frames, Side::Source),
        PacketColumn::Dst => addresses(frames, Side::Destination),
        PacketColumn::SrcPort => numbers(frames, |frame| frame.port(Side::Source)),
        PacketColumn::DstPort => numbers(frames, |frame| frame.port(Side::Destination)),
        PacketColumn::IcmpType => numbers(frames, Frame::icmp_type),
        PacketColumn::IcmpCode => numbers(frames, Frame::icmp_code),
        PacketColumn::TcpFlags => numbers(frames, Frame::tcp_flags),
        PacketColumn::TcpSeq => numbers(frames, Frame::tcp_seq),
        PacketColumn::TcpAck => numbers(frames, Frame::tcp_ack),
        PacketColumn::TcpWindow => numbers(frames, Frame::tcp_window),
        PacketColumn::Payload => payloads(frames),
        PacketColumn::DnsId => dns_fields(frames, DnsField::Id),
        PacketColumn::DnsResponse => dns_fields(frames, DnsField::IsResponse),
        PacketColumn::DnsName => dns_fields(frames, DnsField::Name),
        PacketColumn::DnsType => dns_fields(frames, DnsField::Type),
        PacketColumn::DnsRcode => dns_fields(frames, DnsField::ResponseCode),
        PacketColumn::DnsTtl => dns_fields(frames, DnsField::Ttl),
        PacketColumn::EtherType => numbers(frames, Frame::ether_type),
        PacketColumn::Tunnel => tunnel_names(frames),
        PacketColumn::TunnelId => numbers(frames, |frame| frame.tunnel()?.id),
        PacketColumn::OuterSrc => outer_addresses(frames, Side::Source),
        PacketColumn::OuterDst => outer_addresses(frames, Side::Destination),
        PacketColumn::Position
        | PacketColumn::OnTime
        | PacketColumn::Number
        | PacketColumn::Ts
        | PacketColumn::FrameNumber
        | PacketColumn::Retransmitted
        | PacketColumn::RecordWireLen
        | PacketColumn::RecordIface
        | PacketColumn::RecordLink
        | PacketColumn::RecordBytes
        | PacketColumn::Syn
        | PacketColumn::Ack
        | PacketColumn::Fin
        | PacketColumn::Rst
        | PacketColumn::Psh
        | PacketColumn::Urg
        | PacketColumn::FlowId => unreachable!("{column:?} is not read from a frame"),
    }
}

#[inline]
fn numbers<'a, Number: Into<i64>>(
    frames: impl Iterator<Item = Frame<'a>>,
    read: impl Fn(Frame<'a>) -> Option<Number>,
) -> Column {
    let words = frames.map(|frame| read(frame).map_or(NULL_WORD, Into::into));
    with_marked_nulls(words.collect())
}

/// Most columns have no NULL, so the marks are looked for afterwards, in loops that vectorise.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn with_marked_nulls(mut words: Vec<i64>) -> Column {
    let has_null = words.iter().fold(0, |all_bits, word| all_bits | word) < 0;
    if !has_null {
        return words.into();
    }
    let valid = mask_of(&words, |word| word != NULL_WORD);
    for word in &mut words {
        *word = (*word).max(0);
    }
    Column::with_nulls(words, Some(valid))
}

fn addresses<'a>(frames: impl Iterator<Item = Frame<'a>> + Clone, side: Side) -> Column {
    if frames.clone().any(|frame| frame.layers.version == 6) {
        return address_columns(frames.map(StoredAddress::pair_of))[side as usize].clone();
    }
    numbers(frames, |frame| {
        frame.ipv4_address(side).map(Address::v4_word)
    })
}

fn outer_addresses<'a>(frames: impl Iterator<Item = Frame<'a>> + Clone, side: Side) -> Column {
    let outer_layers: Vec<Layers> = frames.clone().map(Frame::outer_layers).collect();
    let outer_frames = frames
        .zip(&outer_layers)
        .map(|(frame, layers)| Frame { layers, ..frame });
    addresses(outer_frames, side)
}

fn tunnel_names<'a>(frames: impl Iterator<Item = Frame<'a>>) -> Column {
    let mut column = Builder::default();
    for frame in frames {
        column.push(match frame.tunnel() {
            Some(tunnel) => Cell::Bytes(tunnel.kind.name().as_bytes()),
            None => Cell::Null,
        });
    }
    column.finish()
}

fn macs<'a>(frames: impl Iterator<Item = Frame<'a>>, side: Side) -> Column {
    let mut column = Builder::default();
    let mut text = Vec::new();
    for frame in frames {
        let Some(octets) = frame.mac(side) else {
            column.push(Cell::Null);
            continue;
        };
        text.clear();
        for &octet in octets {
            print_hex(&[octet], &mut text);
            text.push(b':');
        }
        text.pop();
        column.push(Cell::Bytes(&text));
    }
    column.finish()
}

fn payloads<'a>(frames: impl Iterator<Item = Frame<'a>>) -> Column {
    let mut column = Builder::default();
    for frame in frames {
        column.push(frame.payload().map_or(Cell::Null, Cell::Bytes));
    }
    column.finish()
}

fn dns_fields<'a>(frames: impl Iterator<Item = Frame<'a>>, field: DnsField) -> Column {
    let mut column = Builder::with_capacity(frames.size_hint().0);
    let mut scratch = Vec::new();
    for frame in frames {
        let cell = frame
            .dns_message()
            .and_then(|message| dns::read(field, message, &mut scratch));
        column.push(cell.unwrap_or(Cell::Null));
    }
    column.finish()
}
