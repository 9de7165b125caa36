//! The target for the table of connections. It makes a packet of each of the fuzzer's [`steps`].
//!
//! The packets have valid headers, and sequence numbers near the expected ones. So most cases reach reassembly and the
//! parsers, as few mutations of a capture file would.

use std::sync::LazyLock;

use etherparse::{IpHeaders, PacketBuilder, PacketBuilderStep, TcpHeader};

use super::protocols::datagram_of;
use super::run::{Options, Trace, compile, select_every_column};
use super::steps::{self, Step, option, tcp_flags};
use crate::column::text;
use crate::column::time::SECOND_NS;
use crate::input::flow::FlowStream;
use crate::input::protocol::Role;
use crate::query::plan::Query;

const RAW_IP: u16 = 101;
const CLIENT_PORT: u16 = 40_000;
const SERVER_PORT: u16 = 443;
const DNS_PORT: u16 = 53;
/// Sequence numbers wrap early in each connection.
const FIRST_SEQ: u32 = u32::MAX - 100;
/// More than this in one step is left out, so that every packet fits in IP's length.
const MAX_DATA_BYTES: usize = 60_000;

const IPV4_HEADER_BYTES: usize = 20;
/// Where the length, the id and the fragment's offset are in that header.
const IPV4_FRAGMENT_FIELDS: std::ops::Range<usize> = 2..8;
const MORE_FRAGMENTS: u16 = 0x2000;
const FRAGMENT_UNIT_BYTES: usize = 8;

/// One query for each stream of the table, and one for `retransmitted`.
pub static QUERIES: LazyLock<Vec<Query>> = LazyLock::new(|| {
    let streams = FlowStream::ALL.map(|stream| select_every_column(&stream.schema()));
    let texts = streams.iter().map(String::as_str);
    let texts = texts.chain(["SELECT retransmitted FROM tcp"]);
    texts.flat_map(compile).collect()
});

/// The first byte chooses a query, and the rest are steps. The rows must not depend on where batches end.
pub fn connections(bytes: &[u8]) -> usize {
    let Some((&choice, script)) = bytes.split_first() else {
        return 0;
    };
    let query = &QUERIES[usize::from(choice) % QUERIES.len()];
    let capture = capture(script);
    let whole = rows(&capture, query, usize::MAX);
    assert_eq!(whole, rows(&capture, query, 3));
    whole.len()
}

fn rows(capture: &[u8], query: &Query, max_batch_packets: usize) -> Vec<Vec<String>> {
    let options = Options {
        max_batch_packets,
        ..Options::default()
    };
    let mut rows = Vec::new();
    let ran = Trace::read(capture, options).run(query, |table| {
        for row in 0..table.rows {
            let columns = query.outputs.iter().zip(&table.columns);
            let cells =
                columns.map(|(output, column)| text::to_string(output.kind, column.cell(row)));
            rows.push(cells.collect());
        }
    });
    ran.expect("a case is too small to reach a limit");
    rows
}

/// A pcap file with the packets of these steps.
pub fn capture(script: &[u8]) -> Vec<u8> {
    let mut file = pcap_header(RAW_IP);
    let mut connections = [Sequences::default(); 4];
    for mut step in steps::read(script) {
        step.data = &step.data[..step.data.len().min(MAX_DATA_BYTES)];
        let packet = if step.has(option::UDP) {
            datagram(&step)
        } else {
            let index =
                2 * usize::from(step.has(option::OTHER)) + usize::from(step.has(option::DNS_PORT));
            connections[index].segment(&step)
        };
        let packets = if step.has(option::FRAGMENTED) && !step.has(option::OTHER) {
            fragments(&packet, step.number)
        } else {
            vec![packet]
        };
        for packet in packets {
            let cut_bytes = if step.has(option::CUT) {
                packet.len().min(step.data.len() / 2 + 1)
            } else {
                0
            };
            file.extend(pcap_record(step.ts, &packet, packet.len() - cut_bytes));
        }
    }
    file
}

/// For times in nanoseconds.
pub fn pcap_header(link: u16) -> Vec<u8> {
    let words = [0xa1b2_3c4d, 0x0004_0002, 0, 0, 1 << 18, u32::from(link)];
    words.map(u32::to_le_bytes).concat()
}

pub fn pcap_record(ts: i64, frame: &[u8], captured_bytes: usize) -> Vec<u8> {
    let words = [
        (ts / SECOND_NS) as u32,
        (ts % SECOND_NS) as u32,
        captured_bytes as u32,
        frame.len() as u32,
    ];
    let mut record = words.map(u32::to_le_bytes).concat();
    record.extend(&frame[..captured_bytes]);
    record
}

/// The next sequence number of each end of a TCP connection.
#[derive(Clone, Copy)]
struct Sequences {
    client: u32,
    server: u32,
}

impl Default for Sequences {
    fn default() -> Self {
        Self {
            client: FIRST_SEQ,
            server: FIRST_SEQ,
        }
    }
}

impl Sequences {
    /// The step's segment. The sender's next one follows it, so a change to one number makes a hole or an overlap.
    fn segment(&mut self, step: &Step<'_>) -> Vec<u8> {
        let (flags, ack_change, data) = match step.data {
            [flags, change, data @ ..] if step.has(option::FLAGGED) => (*flags, *change, data),
            data => (tcp_flags::ACK, 0, data),
        };
        let (next_seq, expected_seq) = match step.sender() {
            Role::Client => (&mut self.client, self.server),
            Role::Server => (&mut self.server, self.client),
        };
        let (src_port, dst_port) = ports(step);
        let window = if flags & tcp_flags::ZERO_WINDOW == 0 {
            1000
        } else {
            0
        };
        let mut header =
            TcpHeader::new(src_port, dst_port, changed(*next_seq, step.number), window);
        header.acknowledgment_number = changed(expected_seq, ack_change);
        header.syn = flags & tcp_flags::SYN != 0;
        header.fin = flags & tcp_flags::FIN != 0;
        header.rst = flags & tcp_flags::RST != 0;
        header.ack = flags & tcp_flags::ACK != 0;
        let len = data.len() as u32 + u32::from(header.syn) + u32::from(header.fin);
        *next_seq = header.sequence_number.wrapping_add(len);

        let mut packet = Vec::new();
        let written = ip_header(step).tcp_header(header).write(&mut packet, data);
        written.expect("the data fits");
        packet
    }
}

/// A sequence number, moved either way. A change of up to 100 counts bytes, and each one beyond that doubles the
/// distance.
fn changed(seq: u32, change: u8) -> u32 {
    const MAX_EXACT: u8 = 100;
    let change = change.cast_signed();
    let distance = match change.unsigned_abs() {
        exact @ ..=MAX_EXACT => u32::from(exact),
        beyond => u32::from(MAX_EXACT) << (beyond - MAX_EXACT),
    };
    if change < 0 {
        seq.wrapping_sub(distance)
    } else {
        seq.wrapping_add(distance)
    }
}

fn datagram(step: &Step<'_>) -> Vec<u8> {
    let (src_port, dst_port) = ports(step);
    let mut packet = Vec::new();
    let headers = ip_header(step).udp(src_port, dst_port);
    let written = headers.write(&mut packet, &datagram_of(step));
    written.expect("the data fits");
    packet
}

fn ip_header(step: &Step<'_>) -> PacketBuilderStep<IpHeaders> {
    const TTL: u8 = 64;
    let (src, dst) = match step.sender() {
        Role::Client => (1, 2),
        Role::Server => (2, 1),
    };
    if step.has(option::OTHER) {
        PacketBuilder::ipv6([src; 16], [dst; 16], TTL)
    } else {
        PacketBuilder::ipv4([src; 4], [dst; 4], TTL)
    }
}

/// The source port and the destination port.
fn ports(step: &Step<'_>) -> (u16, u16) {
    let server_port = if step.has(option::DNS_PORT) {
        DNS_PORT
    } else {
        SERVER_PORT
    };
    match step.sender() {
        Role::Client => (CLIENT_PORT, server_port),
        Role::Server => (server_port, CLIENT_PORT),
    }
}

/// Up to four fragments of an IPv4 packet, last first. Each set bit of `lost` leaves one out. All packets have one id,
/// so that their fragments overlap.
fn fragments(packet: &[u8], lost: u8) -> Vec<Vec<u8>> {
    let (header, data) = packet.split_at(IPV4_HEADER_BYTES);
    let part_bytes = data.len().div_ceil(4).next_multiple_of(FRAGMENT_UNIT_BYTES);
    let mut fragments = Vec::new();
    for (index, part) in data.chunks(part_bytes).enumerate().rev() {
        if lost & (1 << index) != 0 {
            continue;
        }
        let offset = index * part_bytes;
        let mut flags_and_offset = (offset / FRAGMENT_UNIT_BYTES) as u16;
        if offset + part.len() < data.len() {
            flags_and_offset |= MORE_FRAGMENTS;
        }
        let mut fragment = [header, part].concat();
        let fields = [fragment.len() as u16, 1, flags_and_offset];
        fragment[IPV4_FRAGMENT_FIELDS].copy_from_slice(&fields.map(u16::to_be_bytes).concat());
        fragments.push(fragment);
    }
    fragments
}
