//! Builds captures packet by packet.

use std::net::{IpAddr, SocketAddr};

use etherparse::{PacketBuilder, PacketBuilderStep};

pub const MS: i64 = 1_000_000;

/// The two ends of a packet.
#[derive(Clone, Copy)]
pub struct Path(SocketAddr, SocketAddr);

pub fn path(from: &str, to: &str) -> Path {
    Path(from.parse().unwrap(), to.parse().unwrap())
}

impl Path {
    pub fn back(self) -> Self {
        Self(self.1, self.0)
    }

    fn ip(self) -> PacketBuilderStep<etherparse::IpHeaders> {
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
        match (self.0.ip(), self.1.ip()) {
            (IpAddr::V4(src), IpAddr::V4(dst)) => link.ipv4(src.octets(), dst.octets(), 64),
            (IpAddr::V6(src), IpAddr::V6(dst)) => link.ipv6(src.octets(), dst.octets(), 64),
            _ => panic!("a packet has one IP version"),
        }
    }

    /// `flags` has tcpdump's letters (S, F, R, and a dot for ACK), and 0 for a zero window.
    pub fn tcp(self, flags: &str, seq: u32, ack: u32, data: &[u8]) -> Vec<u8> {
        let window = if flags.contains('0') { 0 } else { 1000 };
        let mut packet = self.ip().tcp(self.0.port(), self.1.port(), seq, window);
        for flag in flags.chars() {
            packet = match flag {
                'S' => packet.syn(),
                'F' => packet.fin(),
                'R' => packet.rst(),
                '.' => packet.ack(ack),
                _ => packet,
            };
        }
        let mut frame = Vec::new();
        packet.write(&mut frame, data).unwrap();
        frame
    }

    pub fn udp(self, data: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        let packet = self.ip().udp(self.0.port(), self.1.port());
        packet.write(&mut frame, data).unwrap();
        frame
    }

    pub fn ping(self, is_reply: bool) -> Vec<u8> {
        let packet = if is_reply {
            self.ip().icmpv4_echo_reply(1, 1)
        } else {
            self.ip().icmpv4_echo_request(1, 1)
        };
        let mut frame = Vec::new();
        packet.write(&mut frame, &[]).unwrap();
        frame
    }
}

/// Frames in the order of the file, each with its time in nanoseconds.
#[derive(Clone, Default)]
pub struct Capture(pub Vec<(i64, Vec<u8>)>);

impl Capture {
    pub fn add(&mut self, ms: i64, frame: Vec<u8>) -> &mut Self {
        self.0.push((ms * MS, frame));
        self
    }

    /// A segment with `len` bytes of data that belong to no protocol.
    pub fn tcp(
        &mut self,
        ms: i64,
        path: Path,
        flags: &str,
        seq: u32,
        ack: u32,
        len: usize,
    ) -> &mut Self {
        self.add(ms, path.tcp(flags, seq, ack, &vec![0; len]))
    }

    /// A handshake that takes 10 ms, after which both ends are at sequence number 1.
    pub fn connect(&mut self, ms: i64, path: Path) -> &mut Self {
        self.tcp(ms, path, "S", 0, 0, 0)
            .tcp(ms + 9, path.back(), "S.", 0, 1, 0)
            .tcp(ms + 10, path, ".", 1, 1, 0)
    }

    pub fn pcap(&self) -> Vec<u8> {
        let header: [u32; 6] = [0xa1b2_3c4d, 0x0004_0002, 0, 0, 1 << 18, 1];
        let mut file = header.map(u32::to_le_bytes).concat();
        for (ns, frame) in &self.0 {
            let len = frame.len() as u32;
            let header = [
                (ns / (1000 * MS)) as u32,
                (ns % (1000 * MS)) as u32,
                len,
                len,
            ];
            file.extend(header.map(u32::to_le_bytes).concat());
            file.extend(frame);
        }
        file
    }
}

/// A request for the address of `name`, or with `answers` the response that gives 192.0.2.7 so many times.
pub fn dns(id: u16, name: &str, answers: Option<u16>) -> Vec<u8> {
    let flags = if answers.is_some() { 0x8000 } else { 0 };
    let count = answers.unwrap_or(0);
    let mut message = [id, flags, 1, count, 0, 0].map(u16::to_be_bytes).concat();
    for label in name.split('.') {
        message.push(label.len() as u8);
        message.extend(label.bytes());
    }
    message.extend([0, 0, 1, 0, 1]);
    for _ in 0..count {
        message.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4, 192, 0, 2, 7]);
    }
    message
}

/// The fragments of an Ethernet frame's IPv4 packet, each with `len` bytes of its data.
pub fn fragments(frame: &[u8], id: u16, len: usize) -> Vec<Vec<u8>> {
    let (headers, data) = frame.split_at(34);
    let mut fragments = Vec::new();
    for (part, offset) in data.chunks(len).zip((0..).step_by(len)) {
        let more = if offset + len < data.len() { 0x2000 } else { 0 };
        let fields = [20 + part.len() as u16, id, more | (offset / 8) as u16];
        let mut fragment = [headers, part].concat();
        fragment[16..22].copy_from_slice(&fields.map(u16::to_be_bytes).concat());
        fragments.push(fragment);
    }
    fragments
}
