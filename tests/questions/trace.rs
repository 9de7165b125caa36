//! Builds traces packet by packet. Times are milliseconds after the Unix epoch.

use std::net::{IpAddr, SocketAddr};

use etherparse::PacketBuilder;

use crate::common;

/// The two ends of a flow.
#[derive(Clone, Copy)]
pub struct Flow(SocketAddr, SocketAddr);

pub fn flow(from: &str, to: &str) -> Flow {
    Flow(from.parse().unwrap(), to.parse().unwrap())
}

impl Flow {
    pub fn back(self) -> Flow {
        Flow(self.1, self.0)
    }

    fn ip(self) -> etherparse::PacketBuilderStep<etherparse::IpHeaders> {
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
        match (self.0.ip(), self.1.ip()) {
            (IpAddr::V4(src), IpAddr::V4(dst)) => link.ipv4(src.octets(), dst.octets(), 64),
            (IpAddr::V6(src), IpAddr::V6(dst)) => link.ipv6(src.octets(), dst.octets(), 64),
            _ => panic!("a flow has one IP version"),
        }
    }
}

#[derive(Clone, Default)]
pub struct Trace(Vec<(u64, Vec<u8>)>);

impl Trace {
    /// `flags` has tcpdump's letters (S, F, R, and a dot for ACK), and 0 for a zero window.
    pub fn tcp(&mut self, ms: u64, flow: Flow, flags: &str, seq: u32, data: usize) -> &mut Self {
        self.segment(ms, flow, flags, seq, &vec![0; data])
    }

    /// A connection on which the client says `request` at 3 ms, and the server says `response` `wait_ms` later.
    pub fn exchange(
        &mut self,
        ms: u64,
        flow: Flow,
        request: &[u8],
        wait_ms: u64,
        response: &[u8],
    ) -> &mut Self {
        self.connect(ms, flow)
            .segment(ms + 3, flow, ".", 1, request)
            .segment(ms + 3 + wait_ms, flow.back(), ".", 1, response)
    }

    pub fn segment(
        &mut self,
        ms: u64,
        flow: Flow,
        flags: &str,
        seq: u32,
        data: &[u8],
    ) -> &mut Self {
        let window = if flags.contains('0') { 0 } else { 1000 };
        let mut packet = flow.ip().tcp(flow.0.port(), flow.1.port(), seq, window);
        for flag in flags.chars().filter(|&flag| flag != '0') {
            packet = match flag {
                'S' => packet.syn(),
                'F' => packet.fin(),
                'R' => packet.rst(),
                '.' => packet.ack(1),
                _ => panic!("{flag} is no flag"),
            };
        }
        let mut frame = Vec::new();
        packet.write(&mut frame, data).unwrap();
        self.add(ms, frame)
    }

    /// A handshake that takes 2 ms, after which both sides are at sequence number 1.
    pub fn connect(&mut self, ms: u64, flow: Flow) -> &mut Self {
        self.tcp(ms, flow, "S", 0, 0)
            .tcp(ms + 1, flow.back(), "S.", 0, 0)
            .tcp(ms + 2, flow, ".", 1, 0)
    }

    /// A UDP frame of `len` bytes in all.
    pub fn udp(&mut self, ms: u64, flow: Flow, len: usize) -> &mut Self {
        let headers = if flow.0.is_ipv4() { 42 } else { 62 };
        self.datagram(ms, flow, &vec![0; len - headers])
    }

    pub fn ask(&mut self, ms: u64, flow: Flow, id: u16, name: &str) -> &mut Self {
        self.datagram(ms, flow, &dns(id, 0, name))
    }

    /// The response to a request that was sent on `flow`.
    pub fn answer(&mut self, ms: u64, flow: Flow, id: u16, name: &str, rcode: u16) -> &mut Self {
        self.datagram(ms, flow.back(), &dns(id, 0x8000 | rcode, name))
    }

    fn datagram(&mut self, ms: u64, flow: Flow, data: &[u8]) -> &mut Self {
        let mut frame = Vec::new();
        flow.ip()
            .udp(flow.0.port(), flow.1.port())
            .write(&mut frame, data)
            .unwrap();
        self.add(ms, frame)
    }

    pub fn add(&mut self, ms: u64, frame: Vec<u8>) -> &mut Self {
        self.0.push((ms * 1_000_000, frame));
        self
    }

    /// A pcap file of the packets, in order of time.
    pub fn pcap(&self) -> Vec<u8> {
        let mut frames = self.0.clone();
        frames.sort_by_key(|frame| frame.0);
        common::pcap(&frames)
    }

    /// Checks a question's CSV rows. Times are shortened to minutes and seconds.
    #[track_caller]
    pub fn gives(&self, question: &str, rows: &[&str]) {
        let ran = common::weirq(
            &["run", "-r", "-", "--format", "csv", "-q", question],
            &self.pcap(),
        );
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        let output = ran.stdout.replace("1970-01-01T00:", "");
        assert_eq!(Vec::from_iter(output.lines().skip(1)), rows, "{question}");
    }
}

fn dns(id: u16, flags: u16, name: &str) -> Vec<u8> {
    let mut message = [id, flags, 1, 0, 0, 0].map(u16::to_be_bytes).concat();
    for label in name.split('.') {
        message.push(label.len() as u8);
        message.extend(label.bytes());
    }
    message.extend([0, 0, 1, 0, 1]);
    message
}
