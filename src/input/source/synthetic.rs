//! Seeded synthetic traffic: two-way flows between heavy-tailed hosts, with heavy-tailed lengths, in bursts.

use std::io::{self, Write};

use etherparse::{
    EtherType, Ethernet2Header, IpNumber, Ipv4Header, Ipv6Header, TcpHeader, UdpHeader,
};
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Pareto, StandardNormal, Zipf};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::capture::{write_header, write_record};
use crate::column::time::SECOND_NS;

/// The trace starts at 2024-01-01T00:00:00Z.
const START_NS: i64 = 1_704_067_200 * SECOND_NS;

/// How many flows take turns at any time.
const OPEN_FLOWS: usize = 200;

const TCP_PORTS: [u16; 10] = [80, 80, 80, 80, 443, 443, 25, 22, 20, 119];
const UDP_PORTS: [u16; 6] = [53, 53, 53, 53, 123, 161];

#[derive(Clone)]
pub struct Recipe {
    pub seed: u64,
    pub hosts: u32,
    /// The mean rate, unless there are gaps.
    pub pps: f64,
    /// The gaps between packets, used in turn, over and over.
    pub gaps_ns: Vec<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Packet {
    time_ns: i64,
    pub is_tcp: bool,
    hosts: [u32; 2],
    ports: [u16; 2],
    payload_len: u16,
    flags: u8,
    seq: u32,
    ack: u32,
}

#[derive(Clone, Default)]
struct Flow {
    /// As from the client.
    next: Packet,
    sent: u32,
    length: u32,
    segment: u16,
}

pub struct Synthetic {
    recipe: Recipe,
    rng: Xoshiro256PlusPlus,
    flows: Vec<Flow>,
    time_ns: f64,
    count: usize,
    /// Factors of the gap, each with a mean of 1, drawn afresh at three scales of burst.
    moods: [f64; 3],
}

impl Synthetic {
    pub fn new(recipe: Recipe) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(recipe.seed);
        Self {
            recipe,
            rng,
            flows: vec![Flow::default(); OPEN_FLOWS],
            time_ns: 0.0,
            count: 0,
            moods: [1.0; 3],
        }
    }

    fn gap_ns(&mut self) -> f64 {
        if !self.recipe.gaps_ns.is_empty() {
            return self.recipe.gaps_ns[self.count % self.recipe.gaps_ns.len()] as f64;
        }
        for (mood, packets) in self.moods.iter_mut().zip([30, 500, 8_000]) {
            if self.count.is_multiple_of(packets) {
                *mood = (0.4 * self.rng.sample::<f64, _>(StandardNormal) - 0.08).exp();
            }
        }
        self.rng.sample::<f64, _>(Exp1) * self.moods.iter().product::<f64>() * SECOND_NS as f64
            / self.recipe.pps
    }

    fn new_flow(&mut self) -> Flow {
        let rng = &mut self.rng;
        let is_tcp = rng.random_bool(0.4);
        let host = Zipf::new(self.recipe.hosts.into(), 1.0).expect("there are hosts");
        let (client, server) = (
            rng.sample::<f64, _>(host) as u32,
            rng.sample::<f64, _>(host) as u32,
        );
        let hosts = [
            client,
            if server == client {
                server % self.recipe.hosts + 1
            } else {
                server
            },
        ];
        let (services, shape): (&[u16], _) = if is_tcp {
            (&TCP_PORTS, Pareto::new(6.0, 1.2))
        } else {
            (&UDP_PORTS, Pareto::new(2.0, 1.5))
        };
        let ports = [
            rng.random_range(1024..=u16::MAX),
            services[rng.random_range(0..services.len())],
        ];
        let next = Packet {
            is_tcp,
            hosts,
            ports,
            seq: rng.random(),
            ack: rng.random(),
            ..Packet::default()
        };
        let length = rng
            .sample::<f64, _>(shape.expect("both are positive"))
            .min(1e5) as u32;
        Flow {
            next,
            sent: 0,
            length,
            segment: [512, 536, 1460][rng.random_range(0..3)],
        }
    }
}

impl Iterator for Synthetic {
    type Item = Packet;

    fn next(&mut self) -> Option<Packet> {
        let time_ns = START_NS.saturating_add(self.time_ns as i64 / 1_000 * 1_000);
        self.time_ns += self.gap_ns();
        self.count += 1;
        // Flows in low places get more turns, and so are the fast ones.
        let at = (self.rng.random::<f64>().powi(2) * OPEN_FLOWS as f64) as usize;
        if self.flows[at].sent == self.flows[at].length {
            self.flows[at] = self.new_flow();
        }
        let (flow, rng) = (&mut self.flows[at], &mut self.rng);
        let is_reply = if flow.sent < 3 {
            flow.sent == 1
        } else {
            rng.random()
        };
        let is_bulk = is_reply != flow.next.ports[0].is_multiple_of(4);
        let (flags, payload_len) = match flow.sent {
            _ if !flow.next.is_tcp => (0, rng.random_range(20..300)),
            0 => (0x02, 0),
            1 => (0x12, 0),
            sent if sent + 1 == flow.length => (if rng.random_bool(0.1) { 0x04 } else { 0x11 }, 0),
            3.. if is_bulk && rng.random_bool(0.75) => (0x18, flow.segment),
            3.. if is_bulk || rng.random_bool(0.3) => (0x18, rng.random_range(20..300)),
            _ => (0x10, 0),
        };
        flow.sent += 1;
        let mut packet = Packet {
            time_ns,
            flags,
            payload_len,
            ..flow.next
        };
        if is_reply {
            packet.hosts.reverse();
            packet.ports.reverse();
            (packet.seq, packet.ack) = (packet.ack, packet.seq);
        }
        let sent = if is_reply {
            &mut flow.next.ack
        } else {
            &mut flow.next.seq
        };
        *sent = sent.wrapping_add(u32::from(payload_len) + u32::from(flags & 0x03 != 0));
        Some(packet)
    }
}

/// Writes packets as a pcap file: only their headers, unless the frames are to be `full`.
pub fn write_pcap(
    packets: impl Iterator<Item = Packet>,
    ipv6: bool,
    full: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut frame = Vec::new();
    write_header(out, pcap_parser::Linktype::ETHERNET.0 as u16)?;
    for packet in packets {
        frame.clear();
        packet.write_headers(ipv6, &mut frame)?;
        let wire_len = frame.len() + usize::from(packet.payload_len);
        frame.resize(if full { wire_len } else { frame.len() }, 0);
        write_record(out, packet.time_ns, wire_len, &frame)?;
    }
    Ok(())
}

impl Packet {
    /// As a line of a .tcp or .udp file.
    pub fn write_line(&self, out: &mut impl Write) -> io::Result<()> {
        let (seconds, micros, [src, dst], [src_port, dst_port]) = (
            self.time_ns / SECOND_NS,
            self.time_ns % SECOND_NS / 1_000,
            self.hosts,
            self.ports,
        );
        write!(
            out,
            "{seconds}.{micros:06} {src} {dst} {src_port} {dst_port}"
        )?;
        if self.is_tcp {
            writeln!(out, " {}", self.payload_len)
        } else {
            writeln!(out)
        }
    }

    /// Host n is 10.0.0.0 + n, or fd00:: + n.
    fn write_headers(&self, ipv6: bool, out: &mut Vec<u8>) -> io::Result<()> {
        let ([src_port, dst_port], [src, dst]) = (self.ports, self.hosts);
        let (proto, length) = if self.is_tcp {
            (IpNumber::TCP, self.payload_len + 20)
        } else {
            (IpNumber::UDP, self.payload_len + 8)
        };
        let ether_type = if ipv6 {
            EtherType::IPV6
        } else {
            EtherType::IPV4
        };
        Ethernet2Header {
            source: [2, 0, 0, 0, 0, 1],
            destination: [2, 0, 0, 0, 0, 2],
            ether_type,
        }
        .write(out)?;
        if ipv6 {
            let [source, destination] =
                [src, dst].map(|host| (0xfd << 120 | u128::from(host)).to_be_bytes());
            Ipv6Header {
                payload_length: length,
                next_header: proto,
                hop_limit: 64,
                source,
                destination,
                ..Ipv6Header::default()
            }
            .write(out)?;
        } else {
            let [source, destination] = [src, dst].map(|host| ((10 << 24) + host).to_be_bytes());
            Ipv4Header::new(length, 64, proto, source, destination)
                .map_err(io::Error::other)?
                .write(out)?;
        }
        if self.is_tcp {
            let mut tcp = TcpHeader::new(src_port, dst_port, self.seq, u16::MAX);
            [tcp.fin, tcp.syn, tcp.rst, tcp.psh, tcp.ack] =
                [1, 2, 4, 8, 16].map(|bit| self.flags & bit != 0);
            tcp.acknowledgment_number = if tcp.ack { self.ack } else { 0 };
            tcp.write(out)?;
        } else {
            UdpHeader {
                source_port: src_port,
                destination_port: dst_port,
                length,
                checksum: 0,
            }
            .write(out)?;
        }
        Ok(())
    }
}
