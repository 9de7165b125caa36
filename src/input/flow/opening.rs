//! The opening of a TCP connection, from its first SYN to its outcome.
//!
//! Its packets may come in any order. So the outcome follows from which of them have been seen, and not from which came
//! first.

use super::key::End;
use super::packet::{Packet, TcpHeader};
use super::sequence::{Direction, MAX_WINDOW_BYTES, Seen, precedes};
use crate::column::time::{END, SECOND_NS};
use crate::input::protocol::elapsed_ns;

/// An opening has failed once it has been quiet for this long.
pub const QUIET_NS: i64 = 10 * SECOND_NS;

/// After a reset it waits only this long. Windows sends its SYN again every half second, and those are one opening.
const QUIET_AFTER_RESET_NS: i64 = SECOND_NS;

/// It waits no longer than this in all.
pub const TIMEOUT_NS: i64 = 30 * SECOND_NS;

/// A client sends no more before the server's first ACK, since the window in a SYN is not scaled.
const MAX_FIRST_FLIGHT_BYTES: u32 = 1 << 16;

/// Times are the packets' own, and [`END`] where a packet has none.
#[derive(Clone, Copy)]
pub enum Opening {
    /// No SYN has come. It still may, after the ACK that finishes the handshake.
    Unseen {
        /// When each end first sent such an ACK.
        first_acks: [i64; 2],
    },
    Waiting {
        first_syn: i64,
        last_syn: i64,
        syns: u32,
        /// Whether the server has gone on as if the handshake were done.
        has_server_gone_on: bool,
    },
    Over {
        outcome: Outcome,
        rtt_ns: Option<i64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Unanswered,
    Refused,
    HalfOpen,
}

/// A row of the stream `handshakes`.
pub struct Handshake {
    pub first_syn: i64,
    pub last_syn: i64,
    pub syns: u32,
    pub outcome: Outcome,
    /// From the last SYN to the client's ACK.
    pub rtt_ns: Option<i64>,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Unanswered => "unanswered",
            Self::Refused => "refused",
            Self::HalfOpen => "half open",
        }
    }
}

impl Opening {
    pub const UNSEEN: Self = Self::Unseen {
        first_acks: [END; 2],
    };

    pub fn rtt_ns(&self) -> Option<i64> {
        match self {
            Self::Over { rtt_ns, .. } => *rtt_ns,
            Self::Unseen { .. } | Self::Waiting { .. } => None,
        }
    }

    /// Takes a packet before its direction has. Returns the handshake if this completes it.
    #[inline]
    pub fn take(
        &mut self,
        packet: &Packet<'_>,
        header: TcpHeader,
        directions: &[Direction; 2],
        client: End,
    ) -> Option<Handshake> {
        let sender = &directions[packet.from as usize];
        let ts = packet.moment.ts;
        let is_request = header.is_syn() && !header.is_ack() && !header.is_rst();
        let is_ack = header.is_ack() && !header.is_syn() && !header.is_rst();
        match self {
            Self::Unseen { first_acks } if is_request => {
                let first_ack = first_acks[packet.from as usize];
                *self = Self::Waiting {
                    first_syn: ts,
                    last_syn: ts,
                    syns: 1,
                    has_server_gone_on: first_acks[packet.from.other() as usize] != END,
                };
                if first_ack != END {
                    return self.end(Outcome::Done, Some(first_ack));
                }
            }
            Self::Unseen { first_acks } if is_ack => {
                let first_ack = &mut first_acks[packet.from as usize];
                *first_ack = ts.min(*first_ack);
            }
            Self::Waiting {
                first_syn,
                last_syn,
                syns,
                ..
            } if is_request && packet.from == client => {
                *first_syn = ts.min(*first_syn);
                *last_syn = ts.max(*last_syn);
                *syns = syns.saturating_add(1);
            }
            Self::Waiting {
                has_server_gone_on, ..
            } if is_ack && packet.from != client => {
                // A server that still has an earlier connection answers with that one's numbers.
                let acknowledged = header
                    .ack
                    .wrapping_sub(directions[client as usize].first_seq);
                *has_server_gone_on |= acknowledged <= MAX_FIRST_FLIGHT_BYTES;
            }
            // An ACK with a sequence number that is far off belongs to an earlier connection.
            Self::Waiting { .. } if is_ack && is_in_window(header, sender) => {
                // A later ACK shows that the handshake was done, but not when. A text trace has only the FIN's.
                let is_first = !precedes(sender.next_seq, header.seq)
                    && (header.window.is_some() || !header.is_fin());
                return self.end(Outcome::Done, is_first.then_some(ts));
            }
            _ => {}
        }
        None
    }

    /// When it is to be given up, if the connection's last packet came at `clock`. [`END`] unless it is waiting.
    #[inline]
    pub fn deadline(&self, clock: i64, is_reset: bool) -> i64 {
        let Self::Waiting { first_syn, .. } = self else {
            return END;
        };
        let quiet_ns = if is_reset {
            QUIET_AFTER_RESET_NS
        } else {
            QUIET_NS
        };
        let quiet = clock.saturating_add(quiet_ns);
        let timeout = first_syn.saturating_add(TIMEOUT_NS);
        // The timeout is behind the clock only if the SYN was late, and its row is then late in any case.
        if timeout > clock {
            quiet.min(timeout)
        } else {
            quiet
        }
    }

    /// Stops waiting, and returns the handshake if there was one to wait for.
    pub fn give_up(&mut self, server: &Direction) -> Option<Handshake> {
        let outcome = match self {
            Self::Waiting {
                has_server_gone_on: true,
                ..
            } => Outcome::Done,
            _ if server.has(Seen::Syn) => Outcome::HalfOpen,
            _ if server.has(Seen::Rst) => Outcome::Refused,
            _ => Outcome::Unanswered,
        };
        self.end(outcome, None)
    }

    fn end(&mut self, outcome: Outcome, ack_ts: Option<i64>) -> Option<Handshake> {
        let Self::Waiting {
            first_syn,
            last_syn,
            syns,
            ..
        } = *self
        else {
            return None;
        };
        let rtt_ns = ack_ts.and_then(|ack_ts| elapsed_ns(last_syn, ack_ts));
        *self = Self::Over { outcome, rtt_ns };
        Some(Handshake {
            first_syn,
            last_syn,
            syns,
            outcome,
            rtt_ns,
        })
    }
}

fn is_in_window(header: TcpHeader, sender: &Direction) -> bool {
    let syn_seq = sender.first_seq.wrapping_sub(1);
    header.seq.wrapping_sub(syn_seq) < MAX_WINDOW_BYTES
}
