//! The packets of a chunk of text, as columns. A column that a line's kind lacks is NULL.

use std::ops::Range;

use super::line::{Line, LineKind};
use super::line_packet::LinePacket;
use crate::column::{Cell, Column};
use crate::input::packet::{PacketColumn, TCP, UDP};

/// The kinds of line that have hosts and ports.
const WITH_ENDPOINTS: &[LineKind] = &[LineKind::Udp, LineKind::Tcp, LineKind::Flags];

pub struct Lines {
    kinds: LineKinds,
    /// 0 where a line lacks the column. The last three are empty unless some line has them.
    values: LineColumns<Column>,
    heap_bytes: usize,
}

enum LineKinds {
    /// Every line is of this kind, as in most files.
    Same(LineKind),
    /// The kind of each line.
    Mixed(Vec<LineKind>),
}

/// One `T` for each column of a line but its time.
#[derive(Default)]
struct LineColumns<T> {
    src: T,
    dst: T,
    src_port: T,
    dst_port: T,
    payload_len: T,
    tcp_flags: T,
    tcp_seq: T,
    tcp_ack: T,
}

/// Builds [`Lines`], and the times that go with them.
pub struct LinesBuilder {
    times: Vec<i64>,
    kinds: Vec<LineKind>,
    /// The last three reach only as far as the last line that has them.
    values: LineColumns<Vec<i64>>,
}

/// Consecutive TCP or UDP lines, column by column.
#[cfg(target_arch = "x86_64")]
pub struct LineBlock<'a> {
    pub kind: LineKind,
    pub times: &'a [i64],
    pub src: &'a [i64],
    pub dst: &'a [i64],
    pub src_port: &'a [i64],
    pub dst_port: &'a [i64],
    pub payload_len: &'a [i64],
}

impl LinesBuilder {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            times: Vec::with_capacity(rows),
            kinds: Vec::with_capacity(rows),
            values: LineColumns {
                src: Vec::with_capacity(rows),
                dst: Vec::with_capacity(rows),
                src_port: Vec::with_capacity(rows),
                dst_port: Vec::with_capacity(rows),
                payload_len: Vec::with_capacity(rows),
                ..LineColumns::default()
            },
        }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn push(&mut self, line: &Line) {
        if line.kind == LineKind::Flags {
            self.pad_flag_columns();
            self.values.tcp_flags.push(line.tcp_flags);
            self.values.tcp_seq.push(line.tcp_seq);
            self.values.tcp_ack.push(line.tcp_ack);
        }
        self.times.push(line.time);
        self.kinds.push(line.kind);
        self.values.src.push(line.src);
        self.values.dst.push(line.dst);
        self.values.src_port.push(line.src_port);
        self.values.dst_port.push(line.dst_port);
        self.values.payload_len.push(line.payload_len);
    }

    #[cfg(target_arch = "x86_64")]
    pub fn extend(&mut self, block: &LineBlock<'_>) {
        self.times.extend_from_slice(block.times);
        self.kinds.resize(self.times.len(), block.kind);
        self.values.src.extend_from_slice(block.src);
        self.values.dst.extend_from_slice(block.dst);
        self.values.src_port.extend_from_slice(block.src_port);
        self.values.dst_port.extend_from_slice(block.dst_port);
        self.values.payload_len.extend_from_slice(block.payload_len);
    }

    fn pad_flag_columns(&mut self) {
        let rows = self.len();
        self.values.tcp_flags.resize(rows, 0);
        self.values.tcp_seq.resize(rows, 0);
        self.values.tcp_ack.resize(rows, 0);
    }

    /// The times, and the other columns.
    pub fn finish(mut self) -> (Vec<i64>, Lines) {
        if !self.values.tcp_flags.is_empty() {
            self.pad_flag_columns();
        }
        let mut heap_bytes = 0;
        let first_kind = self.kinds.first().copied().unwrap_or(LineKind::Time);
        // A fold has no early exit, so it vectorises.
        let are_same = self
            .kinds
            .iter()
            .fold(true, |same, &kind| same & (kind == first_kind));
        let kinds = if are_same {
            LineKinds::Same(first_kind)
        } else {
            heap_bytes += self.kinds.capacity();
            LineKinds::Mixed(self.kinds)
        };
        let mut to_column = |words: Vec<i64>| {
            heap_bytes += words.capacity() * size_of::<i64>();
            Column::from(words)
        };
        let values = LineColumns {
            src: to_column(self.values.src),
            dst: to_column(self.values.dst),
            src_port: to_column(self.values.src_port),
            dst_port: to_column(self.values.dst_port),
            payload_len: to_column(self.values.payload_len),
            tcp_flags: to_column(self.values.tcp_flags),
            tcp_seq: to_column(self.values.tcp_seq),
            tcp_ack: to_column(self.values.tcp_ack),
        };
        let lines = Lines {
            kinds,
            values,
            heap_bytes,
        };
        (self.times, lines)
    }
}

fn protocol_of(kind: LineKind) -> Option<u8> {
    match kind {
        LineKind::Time => None,
        LineKind::Udp => Some(UDP),
        LineKind::Tcp | LineKind::Flags => Some(TCP),
    }
}

impl Lines {
    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    /// Whether every line carries this protocol, or none does. It is `None` if the lines differ in kind.
    pub fn all_carry(&self, protocol: u8) -> Option<bool> {
        match self.kinds {
            LineKinds::Same(kind) => Some(protocol_of(kind) == Some(protocol)),
            LineKinds::Mixed(_) => None,
        }
    }

    /// Some rows of a column that comes from the packets' contents.
    pub fn read(&self, column: PacketColumn, rows: Range<usize>) -> Column {
        let values = &self.values;
        match column {
            PacketColumn::Proto => self.protocols(rows),
            PacketColumn::Src => self.stored(&values.src, WITH_ENDPOINTS, rows),
            PacketColumn::Dst => self.stored(&values.dst, WITH_ENDPOINTS, rows),
            PacketColumn::SrcPort => self.stored(&values.src_port, WITH_ENDPOINTS, rows),
            PacketColumn::DstPort => self.stored(&values.dst_port, WITH_ENDPOINTS, rows),
            PacketColumn::PayloadLen => self.stored(&values.payload_len, &[LineKind::Tcp], rows),
            PacketColumn::TcpFlags => self.stored(&values.tcp_flags, &[LineKind::Flags], rows),
            PacketColumn::TcpSeq => self.stored(&values.tcp_seq, &[LineKind::Flags], rows),
            PacketColumn::TcpAck => self.stored(&values.tcp_ack, &[LineKind::Flags], rows),
            PacketColumn::Iface
            | PacketColumn::Vlan
            | PacketColumn::SrcMac
            | PacketColumn::DstMac
            | PacketColumn::Len
            | PacketColumn::IpLen
            | PacketColumn::IpVersion
            | PacketColumn::Ttl
            | PacketColumn::IcmpType
            | PacketColumn::IcmpCode
            | PacketColumn::TcpWindow
            | PacketColumn::Payload
            | PacketColumn::DnsId
            | PacketColumn::DnsResponse
            | PacketColumn::DnsName
            | PacketColumn::DnsType
            | PacketColumn::DnsRcode
            | PacketColumn::DnsTtl
            | PacketColumn::EtherType
            | PacketColumn::Tunnel
            | PacketColumn::TunnelId
            | PacketColumn::OuterSrc
            | PacketColumn::OuterDst => Column::repeat(Cell::Null, rows.len()),
            PacketColumn::Position
            | PacketColumn::OnTime
            | PacketColumn::Number
            | PacketColumn::Ts
            | PacketColumn::FrameNumber
            | PacketColumn::Syn
            | PacketColumn::Ack
            | PacketColumn::Fin
            | PacketColumn::Rst
            | PacketColumn::Psh
            | PacketColumn::Urg
            | PacketColumn::Retransmitted
            | PacketColumn::RecordWireLen
            | PacketColumn::RecordIface
            | PacketColumn::RecordLink
            | PacketColumn::RecordBytes
            | PacketColumn::FlowId => unreachable!("{column:?} is not read from a line"),
        }
    }

    /// The line in this row; `None` if it has only a time.
    pub fn packet(&self, row: usize) -> Option<LinePacket> {
        let kind = match &self.kinds {
            LineKinds::Same(kind) => *kind,
            LineKinds::Mixed(kinds) => kinds[row],
        };
        let values = &self.values;
        let word = |column: &Column| column.words().get(row).copied().unwrap_or(0);
        Some(LinePacket {
            proto: protocol_of(kind)?,
            src: word(&values.src),
            dst: word(&values.dst),
            src_port: word(&values.src_port) as u16,
            dst_port: word(&values.dst_port) as u16,
            payload_len: (kind == LineKind::Tcp).then(|| word(&values.payload_len) as u32),
            flags: (kind == LineKind::Flags).then(|| word(&values.tcp_flags) as u16),
            seq: word(&values.tcp_seq) as u32,
            ack: word(&values.tcp_ack) as u32,
        })
    }

    fn protocols(&self, rows: Range<usize>) -> Column {
        let cell = |kind| Cell::from(protocol_of(kind).map(i64::from));
        match &self.kinds {
            LineKinds::Same(kind) => Column::repeat(cell(*kind), rows.len()),
            LineKinds::Mixed(kinds) => kinds[rows].iter().copied().map(cell).collect(),
        }
    }

    /// Some rows of a stored column, which only lines of `kinds_with_it` have.
    fn stored(&self, column: &Column, kinds_with_it: &[LineKind], rows: Range<usize>) -> Column {
        match &self.kinds {
            LineKinds::Same(kind) if kinds_with_it.contains(kind) => column.slice(rows),
            LineKinds::Same(_) => Column::repeat(Cell::Null, rows.len()),
            LineKinds::Mixed(kinds) => {
                let cell = |row: usize| {
                    if kinds_with_it.contains(&kinds[row]) {
                        column.cell(row)
                    } else {
                        Cell::Null
                    }
                };
                rows.map(cell).collect()
            }
        }
    }
}
