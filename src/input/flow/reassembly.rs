//! Puts the bytes of one direction of a TCP connection in order.
//!
//! Where segments overlap, the bytes that came first win. A segment that comes in order is passed on with no copy.

use std::collections::VecDeque;

use super::sequence::precedes;
use crate::column::time::{END, SECOND_NS};
use crate::input::protocol::Moment;

/// Bytes wait this long for those before them, which then count as a gap.
const HOLE_TIMEOUT_NS: i64 = 5 * SECOND_NS;

/// Bytes that the peer has acknowledged were lost by the capture, unless it only has them out of order by up to this.
const ACKNOWLEDGED_HOLE_TIMEOUT_NS: i64 = 10_000_000;

/// The most that waits in one direction. Beyond either limit the first hole counts as a gap.
const MAX_WAITING_BYTES: usize = 256 << 10;
const MAX_WAITING_PIECES: usize = 4096;

/// Where ordered bytes go.
pub trait Receiver {
    fn take_bytes(&mut self, bytes: &[u8], moment: Moment);

    /// Hears that the next `len` bytes were not captured, or did not come in time.
    fn take_gap(&mut self, len: u32);

    /// How many of the next bytes it would only count, so that there is no need to wait for them.
    fn skippable_bytes(&self) -> u64;
}

/// Some bytes of the stream.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub seq: u32,
    /// How many were on the wire. `captured` has the first of them.
    pub len: u32,
    pub captured: &'a [u8],
    pub moment: Moment,
}

#[derive(Default)]
pub struct Reassembler {
    /// The sequence number of the next byte to pass on. If it is `None`, the first segment to come sets it.
    next_seq: Option<u32>,
    /// In order, with no overlap, and all after `next_seq`.
    waiting: VecDeque<Piece>,
    /// Their captured bytes.
    waiting_bytes: usize,
    /// The clock time at which the oldest of them came.
    waiting_since: i64,
}

/// [`Data`] that has been copied.
struct Piece {
    seq: u32,
    len: u32,
    captured: Box<[u8]>,
    moment: Moment,
}

impl Data<'_> {
    fn end(self) -> u32 {
        self.seq.wrapping_add(self.len)
    }

    /// What it has from `seq` on, if anything.
    fn from(self, seq: u32) -> Option<Self> {
        if !precedes(self.seq, seq) {
            return Some(self);
        }
        let cut = seq.wrapping_sub(self.seq);
        (cut < self.len).then(|| Self {
            seq,
            len: self.len - cut,
            captured: self.captured.get(cut as usize..).unwrap_or_default(),
            ..self
        })
    }

    fn first(self, len: u32) -> Self {
        let len = len.min(self.len);
        Self {
            len,
            captured: &self.captured[..self.captured.len().min(len as usize)],
            ..self
        }
    }

    fn pass_to(self, receiver: &mut impl Receiver) {
        if !self.captured.is_empty() {
            receiver.take_bytes(self.captured, self.moment);
        }
        let uncaptured_len = self.len - self.captured.len() as u32;
        if uncaptured_len > 0 {
            receiver.take_gap(uncaptured_len);
        }
    }
}

impl Piece {
    fn data(&self) -> Data<'_> {
        Data {
            seq: self.seq,
            len: self.len,
            captured: &self.captured,
            moment: self.moment,
        }
    }
}

impl Reassembler {
    /// Says where the stream starts, unless that is known already.
    pub fn start_at(&mut self, seq: u32) {
        self.next_seq.get_or_insert(seq);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.waiting_bytes + self.waiting.capacity() * size_of::<Piece>()
    }

    /// Takes a segment's data, and passes on all that is then in order. Says whether a limit made it skip a hole.
    pub fn take(&mut self, data: Data<'_>, receiver: &mut impl Receiver) -> bool {
        let next_seq = *self.next_seq.get_or_insert(data.seq);
        let Some(data) = data.from(next_seq) else {
            return false;
        };
        if self.waiting.is_empty() {
            if data.seq == next_seq {
                self.next_seq = Some(data.end());
                data.pass_to(receiver);
                return false;
            }
            self.waiting_since = data.moment.clock;
        }
        self.insert(data, next_seq);
        self.pass_on(receiver);

        let mut is_over_limit = false;
        while self.waiting_bytes > MAX_WAITING_BYTES || self.waiting.len() > MAX_WAITING_PIECES {
            is_over_limit = true;
            self.skip_hole(receiver);
        }
        is_over_limit
    }

    /// When the first hole is to be given up; [`END`] if there is none.
    pub fn deadline(&self) -> i64 {
        if self.waiting.is_empty() {
            return END;
        }
        self.waiting_since.saturating_add(HOLE_TIMEOUT_NS)
    }

    /// Gives up the holes that are due by `clock`.
    pub fn expire(&mut self, clock: i64, receiver: &mut impl Receiver) {
        while !self.waiting.is_empty() && self.deadline() <= clock {
            self.skip_hole(receiver);
        }
    }

    /// Gives up the holes that the peer has acknowledged by `clock`, since no one will send their bytes again.
    pub fn skip_acknowledged(&mut self, ack: u32, clock: i64, receiver: &mut impl Receiver) {
        while let Some(piece) = self.waiting.front()
            && !precedes(ack, piece.seq)
            && self
                .waiting_since
                .saturating_add(ACKNOWLEDGED_HOLE_TIMEOUT_NS)
                <= clock
        {
            self.skip_hole(receiver);
        }
    }

    /// Copies the parts of `data` that no waiting piece has.
    fn insert(&mut self, data: Data<'_>, next_seq: u32) {
        let offset = |seq: u32| seq.wrapping_sub(next_seq);
        let mut index = self
            .waiting
            .partition_point(|piece| offset(piece.data().end()) <= offset(data.seq));
        let mut rest = Some(data);
        while let Some(data) = rest {
            let room = match self.waiting.get(index) {
                Some(piece) if offset(piece.seq) <= offset(data.seq) => {
                    rest = data.from(piece.data().end());
                    index += 1;
                    continue;
                }
                Some(piece) => piece.seq.wrapping_sub(data.seq),
                None => data.len,
            };
            let part = data.first(room);
            self.waiting_bytes += part.captured.len();
            let piece = Piece {
                seq: part.seq,
                len: part.len,
                captured: part.captured.into(),
                moment: part.moment,
            };
            self.waiting.insert(index, piece);
            index += 1;
            rest = data.from(part.end());
        }
    }

    /// The bytes that are missing before the first waiting piece, if one waits.
    fn first_hole_len(&self) -> Option<u32> {
        Some(self.waiting.front()?.seq.wrapping_sub(self.next_seq?))
    }

    /// Passes on the pieces that follow no hole, or only one that the receiver can do without.
    fn pass_on(&mut self, receiver: &mut impl Receiver) {
        let mut has_moved = false;
        while let Some(hole_len) = self.first_hole_len()
            && u64::from(hole_len) <= receiver.skippable_bytes()
        {
            self.pass_first(receiver);
            has_moved = true;
        }
        if has_moved {
            self.restart_wait();
        }
    }

    fn skip_hole(&mut self, receiver: &mut impl Receiver) {
        self.pass_first(receiver);
        self.pass_on(receiver);
        self.restart_wait();
    }

    /// Passes on the first piece, and any hole before it as a gap.
    fn pass_first(&mut self, receiver: &mut impl Receiver) {
        let (Some(hole_len), Some(piece)) = (self.first_hole_len(), self.waiting.pop_front())
        else {
            return;
        };
        if hole_len > 0 {
            receiver.take_gap(hole_len);
        }
        self.waiting_bytes -= piece.captured.len();
        self.next_seq = Some(piece.data().end());
        piece.data().pass_to(receiver);
    }

    /// Lets the next hole have its own time, from when the oldest piece after it came.
    fn restart_wait(&mut self) {
        match self.waiting.iter().map(|piece| piece.moment.clock).min() {
            Some(clock) => self.waiting_since = clock,
            None => self.waiting = VecDeque::new(),
        }
    }
}
