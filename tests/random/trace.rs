//! Random pcap files with ties, gaps, and packets that are out of order or late, and what merging them should give.

use std::net::IpAddr;

use etherparse::PacketBuilder;

use crate::common::pcap;
use crate::dice::Dice;
use crate::row::{MS, Value};

pub const LATENESS_MS: i64 = 300;

#[derive(Clone)]
pub struct Packet {
    pub ts: i64,
    position: i64,
    len: usize,
    ttl: u8,
    hosts: [IpAddr; 2],
    /// "tcp", "udp" or "icmp".
    pub protocol: &'static str,
    ports: [u16; 2],
    syn: bool,
}

impl Packet {
    fn random(dice: &mut Dice, ts: i64) -> Self {
        let family = dice.pick(&[
            ["10.0.0.2", "10.0.0.10", "192.168.0.1"],
            ["2001:db8::2", "2001:db8::10", "fe80::1"],
        ]);
        Self {
            ts,
            position: ts,
            len: 80 + dice.below(20),
            ttl: dice.pick(&[1, 2, 3, 5]),
            hosts: [(); 2].map(|()| dice.pick(&family).parse().unwrap()),
            protocol: dice.pick(&["tcp", "tcp", "udp", "icmp"]),
            ports: [(); 2].map(|()| dice.pick(&[1, 2, 80])),
            syn: dice.one_in(2),
        }
    }

    fn frame(&self) -> Vec<u8> {
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
        let ip = match self.hosts {
            [IpAddr::V4(src), IpAddr::V4(dst)] => link.ipv4(src.octets(), dst.octets(), self.ttl),
            [IpAddr::V6(src), IpAddr::V6(dst)] => link.ipv6(src.octets(), dst.octets(), self.ttl),
            _ => unreachable!("both hosts are of one family"),
        };
        let ([src, dst], mut frame) = (self.ports, Vec::new());
        match self.protocol {
            "tcp" if self.syn => ip.tcp(src, dst, 0, 0).syn().write(&mut frame, &[]),
            "tcp" => ip.tcp(src, dst, 0, 0).write(&mut frame, &[]),
            "udp" => ip.udp(src, dst).write(&mut frame, &[]),
            _ if self.hosts[0].is_ipv4() => ip.icmpv4_echo_request(0, 0).write(&mut frame, &[]),
            _ => ip.icmpv6_echo_request(0, 0).write(&mut frame, &[]),
        }
        .unwrap();
        frame.resize(self.len, 0);
        frame
    }

    pub fn is_late(&self) -> bool {
        self.ts < self.position - LATENESS_MS * MS
    }

    pub fn field(&self, name: &str) -> Value {
        match name {
            "ts" => Value::Int(self.ts),
            "len" => Value::Int(self.len as i64),
            "ttl" => Value::Int(self.ttl.into()),
            "src" => Value::Address(self.hosts[0]),
            "dst" => Value::Address(self.hosts[1]),
            "src_port" if self.protocol != "icmp" => Value::Int(self.ports[0].into()),
            "dst_port" if self.protocol != "icmp" => Value::Int(self.ports[1].into()),
            "syn" if self.protocol == "tcp" => Value::Bool(self.syn),
            "CAST(dst AS TEXT)" => Value::Text(self.hosts[1].to_string()),
            "CAST(dst_port AS TEXT)" => self
                .field("dst_port")
                .text()
                .map_or(Value::Null, Value::Text),
            _ => Value::Null,
        }
    }
}

pub struct Trace {
    pub files: Vec<Vec<u8>>,
    /// The packets of all the files, merged.
    pub packets: Vec<Packet>,
}

impl Trace {
    pub fn random(dice: &mut Dice, files: usize, packets: usize) -> Self {
        let inputs = Vec::from_iter((0..files).map(|_| input(dice, packets / files)));
        let file = |input: &Vec<Packet>| {
            pcap(&Vec::from_iter(
                input.iter().map(|one| (one.ts as u64, one.frame())),
            ))
        };
        let mut packets = inputs.concat();
        packets.sort_by_key(|packet| packet.position);
        Self {
            files: inputs.iter().map(file).collect(),
            packets,
        }
    }
}

/// Times lie on a grid or a nanosecond off it, so that they often touch the edges of windows, gaps and ranges.
fn input(dice: &mut Dice, count: usize) -> Vec<Packet> {
    let (mut clock_ms, mut packets) = (1_700_000_000_000, Vec::new());
    for _ in 0..count {
        clock_ms += if dice.one_in(40) {
            3_000
        } else {
            dice.pick(&[0, 0, 50, 100, 100, 200, 300])
        };
        let behind_ms = if dice.one_in(5) {
            dice.pick(&[50, 100, LATENESS_MS, 400, 1_000, 2_500])
        } else {
            0
        };
        let ts = (clock_ms - behind_ms) * MS + dice.pick(&[0, 0, 0, 0, 0, 0, -1, 1]);
        packets.push(Packet::random(dice, ts));
    }
    let mut position = i64::MIN;
    for at in 0..count {
        position = position.max(
            packets[at..]
                .iter()
                .take(16)
                .map(|packet| packet.ts)
                .min()
                .unwrap(),
        );
        packets[at].position = position;
    }
    packets
}
