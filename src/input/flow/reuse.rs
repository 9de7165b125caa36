//! Where one connection ends and the next on the same ports begins, and how far back the packets lie that decide it.
//!
//! A query that has missed any of those packets is not given the connection's rows. See `history`.

use super::connection::{Connection, OTHER_IDLE_NS, TCP_IDLE_NS};
use super::opening::{self, Opening, Outcome};
use super::packet::{Packet, TcpHeader};
use super::sequence::Seen;
use crate::column::time::END;
use crate::input::packet::TCP;

/// A SYN that comes after other packets is theirs only if their sequence numbers are at most this far on from it.
const MAX_BYTES_BEFORE_SYN: u32 = 1 << 20;

impl Connection {
    /// Whether a packet with this connection's key belongs to a later one, because the ports are being used again.
    #[inline]
    pub fn is_replaced_by(&self, packet: &Packet<'_>) -> bool {
        let sender = self.direction(packet.from);
        if sender.packets.checked_add(packet.frames).is_none() || self.has_given_up() {
            return true;
        }
        match packet.tcp {
            Some(header) if header.is_syn() && !header.is_rst() => !self.owns_syn(packet, header),
            _ => false,
        }
    }

    /// Whether its opening has failed with no reset. It then takes no more packets, and stays only until it has been quiet,
    /// to be the predecessor of any that they begin.
    #[inline]
    pub fn has_given_up(&self) -> bool {
        matches!(self.opening, Opening::Over { outcome, .. } if outcome != Outcome::Done)
            && !self.is_reset()
    }

    fn owns_syn(&self, packet: &Packet<'_>, header: TcpHeader) -> bool {
        let sender = self.direction(packet.from);
        let peer = self.direction(packet.from.other());
        let is_waiting = matches!(self.opening, Opening::Waiting { .. });
        if sender.has(Seen::Syn) {
            if header.data_seq() != sender.first_seq {
                // A server that uses SYN cookies can answer each SYN with another number.
                return is_waiting && header.is_ack();
            }
            let is_after_close = self.has_closed() && packet.moment.ts >= self.last;
            // No stack repeats a SYN this long after its handshake, but a trace that is replayed does.
            let since = |time: i64| packet.moment.ts.saturating_sub(time);
            let is_long_after = packet.moment.ts != END
                && (since(self.last) >= opening::QUIET_NS
                    || since(self.started) >= opening::TIMEOUT_NS);
            return is_waiting || header.is_ack() || !(is_after_close || is_long_after);
        }

        // It is this end's first SYN, and other packets have overtaken it.
        let follows = |seq: u32| seq.wrapping_sub(header.data_seq()) <= MAX_BYTES_BEFORE_SYN;
        let is_young = packet.moment.ts.saturating_sub(self.started) < opening::QUIET_NS;
        if is_waiting {
            true
        } else if sender.has(Seen::Rst) && packet.moment.ts > self.last {
            // This end reset an earlier connection, of which nothing else was seen.
            false
        } else if sender.has(Seen::Seq) {
            is_young && follows(sender.first_seq)
        } else {
            is_young && (!peer.has(Seen::Ack) || follows(peer.last_ack) || peer.has(Seen::Syn))
        }
    }

    /// The connection that `packet` begins in place of this one. It has yet to take that packet.
    ///
    /// While this one is active, whether a SYN is a repeat depends on this one's own SYN, which may have been missed. So
    /// the successor's rows depend on this one's packets too.
    pub fn successor(&self, packet: &Packet<'_>) -> Self {
        let mut successor = Self::new(packet);
        if packet.moment.ts.saturating_sub(self.last) >= opening::QUIET_NS {
            return successor;
        }
        let sender = self.direction(packet.from);
        let has_other_syn = sender.has(Seen::Syn)
            && packet
                .tcp
                .is_some_and(|header| header.is_syn() && header.data_seq() != sender.first_seq);
        // A SYN that differs settles it, whatever came before this one's.
        successor.depend_from(if has_other_syn {
            self.started
        } else {
            self.since()
        });
        successor
    }

    /// Notes that a packet from this time on could have changed where it starts.
    pub fn depend_from(&mut self, since: i64) {
        let since = since.min(self.earlier_since());
        self.details.get_or_insert_default().earlier_since = Some(since);
    }

    /// The earliest time at which a packet that was not seen would have been part of it.
    pub fn since(&self) -> i64 {
        let lookback_ns = match self.opening {
            Opening::Unseen { .. } if self.key.proto == TCP => TCP_IDLE_NS,
            Opening::Unseen { .. } => OTHER_IDLE_NS,
            Opening::Waiting { .. } | Opening::Over { .. } => opening::QUIET_NS,
        };
        let own_since = self.started.min(self.clock).saturating_sub(lookback_ns);
        own_since.min(self.earlier_since())
    }

    /// The same for the packets of an earlier connection on its ports; [`END`] if none of those matters.
    pub fn earlier_since(&self) -> i64 {
        let details = self.details.as_ref();
        details
            .and_then(|details| details.earlier_since)
            .unwrap_or(END)
    }
}
