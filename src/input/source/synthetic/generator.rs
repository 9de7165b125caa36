//! Two-way flows between heavy-tailed hosts, with heavy-tailed lengths, in bursts.
//!
//! A seed always gives the same trace, so the order of the random draws must not change. The numbers here are
//! judgements of what looks like wide-area traffic, and are fitted to no trace.

use std::ops::{Range, RangeInclusive};

use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Pareto, StandardNormal, Zipf};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::packet::{Endpoint, MICROSECOND_NS, Packet};
use crate::column::time::SECOND_NS;
use crate::input::packet::tcp_flags::{ACK, FIN, PSH, RST, SYN};

/// The trace starts at 2024-01-01T00:00:00Z.
const START_NS: i64 = 1_704_067_200 * SECOND_NS;

/// How many flows take turns at any time.
const OPEN_FLOWS: usize = 200;
const TCP_FLOW_SHARE: f64 = 0.4;
/// The popularity of hosts follows Zipf's law with this exponent.
const HOST_EXPONENT: f64 = 1.0;
const CLIENT_PORTS: RangeInclusive<u16> = 1024..=u16::MAX;
const MAX_FLOW_PACKETS: f64 = 1e5;

/// The packets of a TCP handshake. A UDP flow's first packets alternate in the same way.
const HANDSHAKE_PACKETS: u32 = 3;
/// In one flow in this many, it is the client that sends the bulk of the data.
const FLOWS_PER_UPLOAD: u16 = 4;
/// The usual maximum segment sizes.
const SEGMENT_BYTES: [u16; 3] = [512, 536, 1460];
const SMALL_PAYLOAD_BYTES: Range<u16> = 20..300;
/// Of the bulk sender's packets, those that are full segments. The rest are small.
const FULL_SEGMENT_SHARE: f64 = 0.75;
/// Of the other side's packets, those that carry data. The rest only acknowledge.
const REQUEST_SHARE: f64 = 0.3;
/// Of TCP flows, those that end with a reset.
const RESET_SHARE: f64 = 0.1;

/// Bursts come at three scales. Each has a factor of the gap, which is drawn afresh after this many packets.
const BURST_PACKETS: [usize; 3] = [30, 500, 8_000];
/// The factors are log-normal. Subtracting half the square of the deviation gives them a mean of 1.
const BURST_DEVIATION: f64 = 0.4;
const BURST_MEAN_CORRECTION: f64 = 0.08;

/// What the flows of one protocol are like.
struct FlowProfile {
    /// A port that is listed several times is that much more likely.
    server_ports: &'static [u16],
    /// A flow's length follows the Pareto distribution with this minimum and shape.
    min_packets: f64,
    length_shape: f64,
}

const TCP_PROFILE: FlowProfile = FlowProfile {
    server_ports: &[80, 80, 80, 80, 443, 443, 25, 22, 20, 119],
    min_packets: 6.0,
    length_shape: 1.2,
};

const UDP_PROFILE: FlowProfile = FlowProfile {
    server_ports: &[53, 53, 53, 53, 123, 161],
    min_packets: 2.0,
    length_shape: 1.5,
};

/// What decides a trace.
#[derive(Clone)]
pub struct Recipe {
    pub seed: u64,
    /// How many hosts there are. They are numbered from 1.
    pub hosts: u32,
    /// The mean packets a second, unless there are gaps.
    pub pps: f64,
    /// The gaps between packets, used in turn, over and over.
    pub gaps_ns: Vec<i64>,
}

/// An endless trace.
pub struct Synthetic {
    recipe: Recipe,
    rng: Xoshiro256PlusPlus,
    /// A flow that has ended is replaced when its turn next comes.
    flows: Vec<Flow>,
    /// The time from the start of the trace to the next packet.
    elapsed_ns: f64,
    /// How many packets have been made.
    packets: usize,
    /// The present factor of the gap at each scale of burst.
    burst_factors: [f64; BURST_PACKETS.len()],
}

#[derive(Clone, Default)]
struct Flow {
    is_tcp: bool,
    client: Endpoint,
    server: Endpoint,
    /// The next sequence number of each side.
    client_seq: u32,
    server_seq: u32,
    sent_packets: u32,
    total_packets: u32,
    /// The data in a full segment.
    segment_bytes: u16,
}

/// What a packet of a flow carries.
struct Segment {
    flags: u16,
    payload_len: u16,
}

impl Synthetic {
    pub fn new(recipe: Recipe) -> Self {
        Self {
            rng: Xoshiro256PlusPlus::seed_from_u64(recipe.seed),
            recipe,
            flows: vec![Flow::default(); OPEN_FLOWS],
            elapsed_ns: 0.0,
            packets: 0,
            burst_factors: [1.0; BURST_PACKETS.len()],
        }
    }

    fn next_gap_ns(&mut self) -> f64 {
        let gaps_ns = &self.recipe.gaps_ns;
        if !gaps_ns.is_empty() {
            return gaps_ns[self.packets % gaps_ns.len()] as f64;
        }
        for (factor, burst_packets) in self.burst_factors.iter_mut().zip(BURST_PACKETS) {
            if self.packets.is_multiple_of(burst_packets) {
                let normal: f64 = self.rng.sample(StandardNormal);
                *factor = (BURST_DEVIATION * normal - BURST_MEAN_CORRECTION).exp();
            }
        }
        let exponential: f64 = self.rng.sample(Exp1);
        let burst_factor: f64 = self.burst_factors.iter().product();
        exponential * burst_factor * SECOND_NS as f64 / self.recipe.pps
    }
}

impl Iterator for Synthetic {
    type Item = Packet;

    fn next(&mut self) -> Option<Packet> {
        // Times are whole microseconds, which is all that a text trace holds.
        let time_ns =
            START_NS.saturating_add(self.elapsed_ns as i64 / MICROSECOND_NS * MICROSECOND_NS);
        self.elapsed_ns += self.next_gap_ns();
        self.packets += 1;
        // Squaring gives the first flows more turns, so they are the fast ones.
        let index = (self.rng.random::<f64>().powi(2) * OPEN_FLOWS as f64) as usize;
        let flow = &mut self.flows[index];
        if flow.sent_packets == flow.total_packets {
            *flow = Flow::random(self.recipe.hosts, &mut self.rng);
        }
        Some(flow.next_packet(time_ns, &mut self.rng))
    }
}

impl Flow {
    fn random(hosts: u32, rng: &mut Xoshiro256PlusPlus) -> Self {
        let is_tcp = rng.random_bool(TCP_FLOW_SHARE);
        let profile = if is_tcp { TCP_PROFILE } else { UDP_PROFILE };
        let popularity = Zipf::new(f64::from(hosts), HOST_EXPONENT).expect("there are hosts");
        let lengths =
            Pareto::new(profile.min_packets, profile.length_shape).expect("both are positive");

        let client_host = rng.sample(popularity) as u32;
        let mut server_host = rng.sample(popularity) as u32;
        if server_host == client_host {
            server_host = server_host % hosts + 1;
        }
        Self {
            is_tcp,
            client: Endpoint {
                host: client_host,
                port: rng.random_range(CLIENT_PORTS),
            },
            server: Endpoint {
                host: server_host,
                port: profile.server_ports[rng.random_range(0..profile.server_ports.len())],
            },
            client_seq: rng.random(),
            server_seq: rng.random(),
            sent_packets: 0,
            total_packets: rng.sample(lengths).min(MAX_FLOW_PACKETS) as u32,
            segment_bytes: SEGMENT_BYTES[rng.random_range(0..SEGMENT_BYTES.len())],
        }
    }

    fn next_packet(&mut self, time_ns: i64, rng: &mut Xoshiro256PlusPlus) -> Packet {
        let is_reply = if self.sent_packets < HANDSHAKE_PACKETS {
            self.sent_packets == 1
        } else {
            rng.random()
        };
        let is_upload = self.client.port.is_multiple_of(FLOWS_PER_UPLOAD);
        let segment = if !self.is_tcp {
            Segment {
                flags: 0,
                payload_len: rng.random_range(SMALL_PAYLOAD_BYTES),
            }
        } else if let Some(flags) = self.control_flags(rng) {
            Segment {
                flags,
                payload_len: 0,
            }
        } else if is_reply != is_upload {
            self.bulk_segment(rng)
        } else {
            Segment::request_or_acknowledgement(rng)
        };
        self.sent_packets += 1;

        let mut packet = Packet {
            time_ns,
            is_tcp: self.is_tcp,
            src: self.client,
            dst: self.server,
            payload_len: segment.payload_len,
            flags: segment.flags,
            seq: self.client_seq,
            ack: self.server_seq,
        };
        // SYN and FIN each take a sequence number.
        let advance = u32::from(segment.payload_len) + u32::from(segment.flags & (SYN | FIN) != 0);
        if is_reply {
            std::mem::swap(&mut packet.src, &mut packet.dst);
            std::mem::swap(&mut packet.seq, &mut packet.ack);
            self.server_seq = self.server_seq.wrapping_add(advance);
        } else {
            self.client_seq = self.client_seq.wrapping_add(advance);
        }
        packet
    }

    /// The flags of the next TCP packet, if it opens or closes the connection.
    fn control_flags(&self, rng: &mut Xoshiro256PlusPlus) -> Option<u16> {
        let is_last = self.sent_packets + 1 == self.total_packets;
        match self.sent_packets {
            0 => Some(SYN),
            1 => Some(SYN | ACK),
            _ if is_last && rng.random_bool(RESET_SHARE) => Some(RST),
            _ if is_last => Some(FIN | ACK),
            2 => Some(ACK),
            _ => None,
        }
    }

    fn bulk_segment(&self, rng: &mut Xoshiro256PlusPlus) -> Segment {
        let payload_len = if rng.random_bool(FULL_SEGMENT_SHARE) {
            self.segment_bytes
        } else {
            rng.random_range(SMALL_PAYLOAD_BYTES)
        };
        Segment {
            flags: PSH | ACK,
            payload_len,
        }
    }
}

impl Segment {
    fn request_or_acknowledgement(rng: &mut Xoshiro256PlusPlus) -> Self {
        if rng.random_bool(REQUEST_SHARE) {
            Self {
                flags: PSH | ACK,
                payload_len: rng.random_range(SMALL_PAYLOAD_BYTES),
            }
        } else {
            Self {
                flags: ACK,
                payload_len: 0,
            }
        }
    }
}
