//! One connection: a TCP connection, or any other exchange between two endpoints.
//!
//! There may be millions, so what most of them lack is in a box of its own.

use super::application::Application;
use super::key::{End, Key};
use super::names::ServerName;
use super::opening::{self, Opening, Outcome};
use super::packet::{Packet, TcpHeader};
use super::rows::Output;
use super::sequence::{Direction, Holes, Seen, Segment, Verdict};
use crate::column::time::{END, SECOND_NS, START};
use crate::input::packet::{TCP, UDP};

/// A connection ends once it has been idle for this long. TCP's keep-alives and pools can leave one idle for minutes.
pub const TCP_IDLE_NS: i64 = 300 * SECOND_NS;
pub const OTHER_IDLE_NS: i64 = 60 * SECOND_NS;

/// After its close or reset, it waits this long for the last ACKs and repeats.
const CLOSED_IDLE_NS: i64 = 5 * SECOND_NS;

/// A FIN that has not been acknowledged may be sent again. This is Linux's longest wait before it does so.
const CLOSING_IDLE_NS: i64 = 120 * SECOND_NS;

/// A port below this is a server's, unless the packets say otherwise.
const FIRST_USER_PORT: u16 = 1024;

pub struct Connection {
    pub key: Key,
    pub client: End,
    /// The least and the greatest `ts` of its packets. They are [`END`] and [`START`] while none has had a time.
    pub started: i64,
    pub last: i64,
    /// The latest clock time of its packets. Idle time counts from here.
    pub clock: i64,
    /// When its shard will next look at it. That is never after [`Self::deadline`].
    pub timer: i64,
    /// Indexed by [`End`].
    pub directions: [Direction; 2],
    pub opening: Opening,
    pub lacks: Lacks,
    pub service: Option<Service>,
    pub server_name: Option<ServerName>,
    pub details: Option<Box<Details>>,
}

/// What the input has left out of some packet, so that a total would be wrong.
#[derive(Clone, Copy, Default)]
pub struct Lacks {
    pub wire_len: bool,
    pub payload_len: bool,
    pub tcp_header: bool,
}

#[derive(Default)]
pub struct Details {
    pub retransmissions: u32,
    pub out_of_order: u32,
    pub zero_windows: u32,
    /// If its ports were in use just before its SYN: the earliest time of a packet that could have changed where it starts.
    pub earlier_since: Option<i64>,
    /// Indexed by [`End`].
    pub holes: [Holes; 2],
    /// There is one only while bytes are being put together or parsed.
    pub application: Option<Application>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Tls,
    Quic,
    Http,
    Dns,
    Ssh,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// The opening failed in this way. An exchange that is not TCP can only be unanswered.
    Failed(Outcome),
    Open,
    Closed,
    Reset,
    /// Its opening was not seen.
    Midstream,
}

impl Details {
    /// Whether it says no more than its absence would.
    pub fn is_empty(&self) -> bool {
        self.retransmissions == 0
            && self.out_of_order == 0
            && self.zero_windows == 0
            && self.earlier_since.is_none()
            && self.holes.iter().all(Holes::is_empty)
            && self.application.is_none()
    }
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tls => "tls",
            Self::Quic => "quic",
            Self::Http => "http",
            Self::Dns => "dns",
            Self::Ssh => "ssh",
        }
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed(outcome) => outcome.name(),
            Self::Open => "open",
            Self::Closed => "closed",
            Self::Reset => "reset",
            Self::Midstream => "midstream",
        }
    }
}

impl Connection {
    /// The connection that `packet` begins. It has yet to take that packet.
    pub fn new(packet: &Packet<'_>) -> Self {
        Self {
            key: packet.key,
            client: likely_client(packet),
            started: END,
            last: START,
            clock: START,
            timer: END,
            directions: Default::default(),
            opening: Opening::UNSEEN,
            lacks: Lacks::default(),
            service: None,
            server_name: None,
            details: None,
        }
    }

    #[inline]
    pub fn direction(&self, from: End) -> &Direction {
        &self.directions[from as usize]
    }

    /// Takes its next packet, and says whether that is a retransmission.
    #[inline]
    pub fn take(&mut self, packet: &Packet<'_>, output: &mut Output) -> bool {
        if packet.moment.ts != END {
            self.started = self.started.min(packet.moment.ts);
            self.last = self.last.max(packet.moment.ts);
        }
        self.clock = self.clock.max(packet.moment.clock);
        self.lacks.wire_len |= packet.wire_len.is_none();
        self.lacks.payload_len |= packet.payload_len.is_none();
        self.lacks.tcp_header |= packet.tcp.is_none();
        output.has_cut_data |= packet.is_cut() && output.reads_data(&self.key);
        let sender = &mut self.directions[packet.from as usize];
        sender.packets += packet.frames;
        sender.wire_bytes += u64::from(packet.wire_len.unwrap_or(0));

        let Some(header) = packet.tcp else {
            sender.payload_bytes += u64::from(packet.payload_len.unwrap_or(0));
            if self.key.proto == UDP {
                self.read_datagram(packet, output);
            }
            return false;
        };
        let earlier_payload_bytes = sender.payload_bytes;
        self.follow_opening(packet, header, output);
        let verdict = self.follow_sequence(packet, header);
        if packet.payload_len.is_some_and(|len| len > 0) && !header.is_rst() {
            let has_new_bytes = self.direction(packet.from).payload_bytes > earlier_payload_bytes;
            self.read_segment(packet, header, has_new_bytes, output);
        }
        verdict == Verdict::Retransmitted
    }

    #[inline]
    fn follow_opening(&mut self, packet: &Packet<'_>, header: TcpHeader, output: &mut Output) {
        if matches!(self.opening, Opening::Over { .. }) {
            return;
        }
        if header.is_syn() && !header.is_rst() {
            if matches!(self.opening, Opening::Unseen { .. }) {
                self.client = likely_client(packet);
                // The packets that seem to have overtaken it could be the last of a connection that was missed.
                let peer = self.direction(packet.from.other());
                if self.direction(packet.from).packets > packet.frames || peer.packets > 0 {
                    self.depend_from(self.since());
                }
            }
            let sender = &mut self.directions[packet.from as usize];
            if sender.has(Seen::Syn) && header.data_seq() != sender.first_seq {
                sender.set(Seen::Seq, false);
            }
        }
        let is_waiting = matches!(self.opening, Opening::Waiting { .. });
        if is_waiting && header.is_syn() && header.is_ack() && !header.is_rst() {
            // The server has accepted a later SYN, so a reset of an earlier one no longer counts.
            for direction in &mut self.directions {
                direction.set(Seen::Rst, false);
            }
        }
        if let Some(handshake) = self
            .opening
            .take(packet, header, &self.directions, self.client)
        {
            output.add_handshake(self, handshake);
        }
    }

    #[inline]
    fn follow_sequence(&mut self, packet: &Packet<'_>, header: TcpHeader) -> Verdict {
        let microseconds = |ns: i64| ns / 1_000;
        let round_trip_us = self.opening.rtt_ns().map(microseconds);
        let segment = Segment {
            header,
            len: packet.payload_len.unwrap_or(0),
            time_us: microseconds(packet.moment.ts) as u32,
            round_trip_us: round_trip_us.and_then(|us| us.try_into().ok()),
        };
        let ends = [packet.from as usize, packet.from.other() as usize];
        let [sender, peer] = self
            .directions
            .get_disjoint_mut(ends)
            .expect("the ends differ");
        let mut holes = None;
        if !sender.is_next(header) {
            holes = Some(&mut self.details.get_or_insert_default().holes[packet.from as usize]);
        }
        let verdict = sender.take(segment, peer, holes);

        let is_zero_window = header.window == Some(0) && header.is_plain();
        if verdict != Verdict::Ordinary || is_zero_window {
            let details = self.details.get_or_insert_default();
            let add = |count: &mut u32, is_one: bool| *count = count.saturating_add(is_one.into());
            add(
                &mut details.retransmissions,
                verdict == Verdict::Retransmitted,
            );
            add(&mut details.out_of_order, verdict == Verdict::OutOfOrder);
            add(&mut details.zero_windows, is_zero_window);
        }
        verdict
    }

    #[inline]
    pub fn is_reset(&self) -> bool {
        self.directions.iter().any(|each| each.has(Seen::Rst))
    }

    /// Whether each end that has been seen has sent its FIN.
    #[inline]
    fn has_finished(&self) -> bool {
        let has_finished = |each: &Direction| each.has(Seen::Fin) || each.packets == 0;
        self.directions.iter().all(has_finished)
    }

    #[inline]
    pub fn has_closed(&self) -> bool {
        self.is_reset() || self.has_finished()
    }

    /// Whether both FINs have been acknowledged.
    #[inline]
    fn is_shut(&self) -> bool {
        let [low, high] = &self.directions;
        low.is_shut(high) && high.is_shut(low)
    }

    /// Its state, once its opening has been given up.
    pub fn state(&self) -> State {
        let server = self.direction(self.client.other());
        match self.opening {
            _ if self.key.proto != TCP && server.packets == 0 => State::Failed(Outcome::Unanswered),
            _ if self.key.proto != TCP => State::Open,
            Opening::Over { outcome, .. } if outcome != Outcome::Done => State::Failed(outcome),
            Opening::Unseen { .. } if !server.has(Seen::Syn) => State::Midstream,
            Opening::Unseen {
                first_acks: [END, END],
            } => State::Failed(Outcome::HalfOpen),
            _ if self.has_finished() => State::Closed,
            _ if self.is_reset() => State::Reset,
            _ => State::Open,
        }
    }

    /// The clock time at which it ends, if no packet comes.
    #[inline]
    fn idle_deadline(&self) -> i64 {
        let idle_ns = match self.opening {
            _ if self.key.proto != TCP => OTHER_IDLE_NS,
            // The opening's own deadline comes first.
            Opening::Waiting { .. } => TCP_IDLE_NS,
            // This has passed already, unless the opening timed out while its SYN was being repeated.
            _ if self.has_given_up() => opening::QUIET_NS,
            _ if self.is_reset() || self.is_shut() => CLOSED_IDLE_NS,
            _ if self.has_finished() => CLOSING_IDLE_NS,
            // Only the answer to its SYN was seen. It waits as long as an opening does.
            _ if matches!(self.state(), State::Failed(_)) => opening::QUIET_NS,
            _ => TCP_IDLE_NS,
        };
        self.clock.saturating_add(idle_ns)
    }

    /// The clock time at which [`Self::expire`] next has something to do.
    #[inline(always)]
    pub fn deadline(&self) -> i64 {
        let opening = self.opening.deadline(self.clock, self.is_reset());
        let application = self.application().map_or(END, Application::deadline);
        self.idle_deadline().min(opening).min(application)
    }

    /// Gives up what is due by `clock`, and says whether the connection has ended. With [`END`] it always has.
    pub fn expire(&mut self, clock: i64, output: &mut Output) -> bool {
        if self.opening.deadline(self.clock, self.is_reset()) <= clock {
            let server = &self.directions[self.client.other() as usize];
            if let Some(handshake) = self.opening.give_up(server) {
                output.add_handshake(self, handshake);
            }
        }
        let has_ended = self.idle_deadline() <= clock;
        self.expire_application(if has_ended { END } else { clock }, output);
        has_ended
    }

    /// The bytes that it holds outside itself.
    #[inline]
    pub fn held_bytes(&self) -> HeldBytes {
        let Some(details) = &self.details else {
            return HeldBytes::default();
        };
        let holes: usize = details.holes.iter().map(Holes::held_bytes).sum();
        HeldBytes {
            details: size_of::<Details>() + holes,
            application: self.application().map_or(0, Application::held_bytes),
        }
    }

    #[inline]
    pub fn application(&self) -> Option<&Application> {
        self.details.as_ref()?.application.as_ref()
    }
}

/// What connections hold outside themselves.
#[derive(Clone, Copy, Default)]
pub struct HeldBytes {
    /// For reassembly and parsers.
    pub application: usize,
    /// For the rest.
    pub details: usize,
}

/// The end that opened a connection, as far as one packet tells.
fn likely_client(packet: &Packet<'_>) -> End {
    let from = packet.from;
    let (Some(src_port), Some(dst_port)) = (packet.key.port(from), packet.key.port(from.other()))
    else {
        return from;
    };
    let is_from_server = match packet.tcp {
        Some(header) if header.is_syn() => header.is_ack(),
        _ if packet.key.proto == TCP => src_port < dst_port,
        _ => src_port < FIRST_USER_PORT && dst_port >= FIRST_USER_PORT,
    };
    if is_from_server { from.other() } else { from }
}
