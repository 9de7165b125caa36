//! Follows the sequence numbers of one direction of a TCP connection.
//!
//! Retransmitted segments are told from reordered ones by the rules of the Wireshark User's Guide, section 7.5, "TCP
//! Analysis". We depart from them in two ways. Selective acknowledgements are not read. And a segment that fills a hole
//! is soon enough to be only out of order within a round trip of either the peer's last ACK or the hole's opening. All
//! comparisons of sequence numbers allow for their wrapping.

use super::packet::TcpHeader;

/// A segment that comes this soon after duplicate ACKs which ask for it is a fast retransmission.
const FAST_RETRANSMISSION_US: u32 = 20_000;
const FAST_RETRANSMISSION_DUPLICATE_ACKS: u8 = 2;

/// A missing segment that comes within a round trip is only out of order. This stands in where that time is unknown.
const DEFAULT_ROUND_TRIP_US: u32 = 3_000;

/// The most holes that one direction remembers. Beyond that the oldest counts as missed.
const MAX_HOLES: usize = 256;

/// TCP's window is below this, so nothing further behind can still come.
pub const MAX_WINDOW_BYTES: u32 = 1 << 30;

/// Whether `seq` comes before `other`.
#[inline]
pub fn precedes(seq: u32, other: u32) -> bool {
    (seq.wrapping_sub(other) as i32) < 0
}

/// What one end has sent. There are two for each connection, so it is kept small.
#[derive(Clone, Copy, Default)]
pub struct Direction {
    /// Its bytes on the wire, and its bytes of data with each counted once.
    pub wire_bytes: u64,
    pub payload_bytes: u64,
    pub packets: u32,
    /// The sequence number of its first byte of data, as far as is known.
    pub first_seq: u32,
    /// One past the highest that it has used.
    pub next_seq: u32,
    /// The acknowledgement number and the window of its last ACK.
    pub last_ack: u32,
    last_window: u16,
    /// When that came, in microseconds that wrap. Only short differences are taken.
    last_ack_us: u32,
    /// How many ACKs in a row have repeated it.
    duplicate_acks: u8,
    /// The bits of [`Seen`].
    seen: u8,
}

/// A fact about a direction.
#[derive(Clone, Copy)]
pub enum Seen {
    /// It has used a sequence number, so `first_seq` and `next_seq` hold.
    Seq,
    /// It has sent an ACK, so `last_ack` holds.
    Ack,
    Syn,
    Fin,
    Rst,
    /// Its last segment had data.
    DataLast,
    /// The start of its data has been looked at for a protocol.
    Examined,
}

/// The sequence numbers that a direction has passed, and that no segment has had.
#[derive(Default)]
pub struct Holes {
    /// In order, and none is empty.
    open: Vec<Hole>,
    /// The bytes of those that have been forgotten.
    forgotten_bytes: u64,
}

#[derive(Clone, Copy)]
struct Hole {
    start: u32,
    end: u32,
    /// The time of the segment that opened it, as in [`Direction`].
    opened_us: u32,
}

/// How a segment relates to the holes of its direction.
#[derive(Clone, Copy, Default)]
struct Filling {
    /// It has a sequence number that was passed and not seen.
    is_new: bool,
    /// When the hole that it starts in was opened.
    hole_opened_us: Option<u32>,
}

/// A segment, with what its verdict depends on.
#[derive(Clone, Copy)]
pub struct Segment {
    pub header: TcpHeader,
    /// Its bytes of data.
    pub len: u32,
    /// Its time, as in [`Direction`].
    pub time_us: u32,
    /// The handshake's round trip, if that was seen.
    pub round_trip_us: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Ordinary,
    Retransmitted,
    OutOfOrder,
}

impl Segment {
    /// How long after `time_us` it came; zero if it came before.
    fn since_us(self, time_us: u32) -> u32 {
        (self.time_us.wrapping_sub(time_us) as i32).max(0) as u32
    }

    /// One past its last byte of data.
    fn data_end(self) -> u32 {
        self.header.data_seq().wrapping_add(self.len)
    }

    /// One past its last sequence number. A FIN takes one.
    fn end(self) -> u32 {
        self.data_end().wrapping_add(self.header.is_fin().into())
    }
}

impl Direction {
    #[inline]
    pub fn has(&self, fact: Seen) -> bool {
        self.seen & (1 << fact as u8) != 0
    }

    #[inline]
    pub fn set(&mut self, fact: Seen, holds: bool) {
        self.seen = self.seen & !(1 << fact as u8) | u8::from(holds) << fact as u8;
    }

    /// Whether it has sent its FIN, and `peer` has acknowledged that.
    #[inline]
    pub fn is_shut(&self, peer: &Self) -> bool {
        self.has(Seen::Fin) && peer.has(Seen::Ack) && !precedes(peer.last_ack, self.next_seq)
    }

    /// Whether the segment starts where the last one ended, so that it neither opens nor fills a hole.
    #[inline]
    pub fn is_next(&self, header: TcpHeader) -> bool {
        !self.has(Seen::Seq) || header.is_rst() || header.seq == self.next_seq
    }

    /// Takes the direction's next segment. `holes` may be `None` if [`Self::is_next`].
    #[inline]
    pub fn take(&mut self, segment: Segment, peer: &Self, holes: Option<&mut Holes>) -> Verdict {
        let header = segment.header;
        if header.is_rst() {
            // Its sequence number may be anything, and its data is not the stream's.
            self.set(Seen::Rst, true);
            self.note_ack(segment);
            return Verdict::Ordinary;
        }
        if !self.has(Seen::Seq) {
            self.first_seq = header.data_seq();
            self.next_seq = header.seq;
            self.set(Seen::Seq, true);
        }

        let is_repeat = precedes(header.seq, self.next_seq);
        let is_window_probe = segment.len == 1
            && header.seq == self.next_seq
            && header.window.is_some()
            && peer.has(Seen::Ack)
            && peer.last_window == 0;
        let mut new_bytes = 0;
        let mut filling = Filling::default();
        if let Some(holes) = holes {
            filling.hole_opened_us = holes.opened_us(header.data_seq());
            filling.is_new = self.extend_back(segment, holes);
            if is_repeat {
                new_bytes = holes.fill(header.data_seq(), segment.data_end());
                filling.is_new |= new_bytes + holes.fill(segment.data_end(), segment.end()) > 0;
            } else if header.seq != self.next_seq {
                holes.add(self.next_seq, header.seq, segment.time_us);
            }
        }
        let verdict = self.verdict(segment, peer, filling);

        self.note_ack(segment);
        if precedes(self.next_seq, segment.end()) && !is_window_probe {
            let unseen_len = segment.data_end().wrapping_sub(self.next_seq);
            if precedes(self.next_seq, segment.data_end()) {
                new_bytes += unseen_len.min(segment.len);
            }
            self.next_seq = segment.end();
        }
        self.payload_bytes += u64::from(new_bytes);
        self.set(Seen::DataLast, segment.len > 0);
        if header.is_syn() {
            self.set(Seen::Syn, true);
        }
        if header.is_fin() {
            self.set(Seen::Fin, true);
        }
        verdict
    }

    /// Where no SYN has fixed the start, lets a segment from before it move the start back. Says whether it did.
    fn extend_back(&mut self, segment: Segment, holes: &mut Holes) -> bool {
        let start = segment.header.data_seq();
        let is_young = self.payload_bytes < u64::from(MAX_WINDOW_BYTES);
        let has_content = segment.len > 0 || segment.header.is_syn();
        if self.has(Seen::Syn) || !is_young || !has_content {
            return false;
        }
        if precedes(start, self.first_seq) && !self.is_keep_alive(segment) {
            holes.add_first(start, self.first_seq, segment.time_us);
            self.first_seq = start;
            return true;
        }
        segment.header.is_syn()
    }

    fn is_keep_alive(&self, segment: Segment) -> bool {
        segment.len <= 1
            && segment.header.is_plain()
            && segment.header.seq == self.next_seq.wrapping_sub(1)
    }

    #[inline]
    fn verdict(&self, segment: Segment, peer: &Self, filling: Filling) -> Verdict {
        let header = segment.header;
        if segment.end() == header.seq || self.is_keep_alive(segment) {
            return Verdict::Ordinary;
        }
        let is_acknowledged = peer.has(Seen::Ack) && !precedes(peer.last_ack, segment.data_end());
        if segment.len > 0 && is_acknowledged {
            return Verdict::Retransmitted;
        }
        // Data that starts with the byte of a keep-alive or a window probe is not a repeat.
        let repeats_probe = segment.len > 1 && header.seq == self.next_seq.wrapping_sub(1);
        if !precedes(header.seq, self.next_seq) || repeats_probe {
            return Verdict::Ordinary;
        }

        let since_ack_us = segment.since_us(peer.last_ack_us);
        let was_asked_for = peer.duplicate_acks >= FAST_RETRANSMISSION_DUPLICATE_ACKS
            && peer.last_ack == header.seq
            && since_ack_us < FAST_RETRANSMISSION_US;
        let round_trip_us = segment.round_trip_us.unwrap_or(DEFAULT_ROUND_TRIP_US);
        let is_soon = since_ack_us < round_trip_us
            || filling
                .hole_opened_us
                .is_some_and(|opened_us| segment.since_us(opened_us) < round_trip_us);
        let was_last = segment.end() == self.next_seq && self.has(Seen::DataLast);
        if filling.is_new && is_soon && !was_asked_for && !was_last {
            Verdict::OutOfOrder
        } else {
            Verdict::Retransmitted
        }
    }

    /// Notes a segment's acknowledgement. Call it before `next_seq` moves.
    #[inline]
    fn note_ack(&mut self, segment: Segment) {
        let header = segment.header;
        if !header.is_ack() {
            return;
        }
        let window = header.window.unwrap_or(0);
        if !self.has(Seen::Ack) || header.ack != self.last_ack {
            self.duplicate_acks = 0;
        } else if segment.len == 0
            && header.is_plain()
            && header.seq == self.next_seq
            && window != 0
            && window == self.last_window
        {
            self.duplicate_acks = self.duplicate_acks.saturating_add(1);
        }
        self.last_ack = header.ack;
        self.last_window = window;
        self.last_ack_us = segment.time_us;
        self.set(Seen::Ack, true);
    }
}

impl Holes {
    /// The bytes of all the holes so far.
    pub fn missed_bytes(&self) -> u64 {
        let open_bytes = self.open.iter().map(|hole| u64::from(hole.len()));
        self.forgotten_bytes + open_bytes.sum::<u64>()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.forgotten_bytes == 0
    }

    pub fn held_bytes(&self) -> usize {
        self.open.capacity() * size_of::<Hole>()
    }

    /// When the hole that has `seq` was opened.
    fn opened_us(&self, seq: u32) -> Option<u32> {
        let has_seq = |hole: &&Hole| !precedes(seq, hole.start) && precedes(seq, hole.end);
        self.open.iter().find(has_seq).map(|hole| hole.opened_us)
    }

    /// Adds a hole after the others.
    fn add(&mut self, start: u32, end: u32, opened_us: u32) {
        self.open.push(Hole {
            start,
            end,
            opened_us,
        });
        self.forget_oldest();
    }

    fn add_first(&mut self, start: u32, end: u32, opened_us: u32) {
        self.open.insert(
            0,
            Hole {
                start,
                end,
                opened_us,
            },
        );
    }

    /// Takes the numbers from `start` to `end` out of the holes, and says how many were in one.
    fn fill(&mut self, start: u32, end: u32) -> u32 {
        let mut filled = 0;
        let mut index = 0;
        while start != end && index < self.open.len() {
            let hole = self.open[index];
            if !precedes(start, hole.end) || !precedes(hole.start, end) {
                index += 1;
                continue;
            }
            let before = precedes(hole.start, start).then_some(Hole { end: start, ..hole });
            let after = precedes(end, hole.end).then_some(Hole { start: end, ..hole });
            filled += hole.len();
            self.open.remove(index);
            for rest in [before, after].into_iter().flatten() {
                filled -= rest.len();
                self.open.insert(index, rest);
                index += 1;
            }
        }
        self.forget_oldest();
        filled
    }

    /// Forgets the holes that are too many, or too far behind the last for any segment to fill.
    fn forget_oldest(&mut self) {
        while let [oldest, .., newest] = self.open[..]
            && (self.open.len() > MAX_HOLES
                || newest.end.wrapping_sub(oldest.start) > MAX_WINDOW_BYTES)
        {
            self.forgotten_bytes += u64::from(oldest.len());
            self.open.remove(0);
        }
    }
}

impl Hole {
    fn len(self) -> u32 {
        self.end.wrapping_sub(self.start)
    }
}
