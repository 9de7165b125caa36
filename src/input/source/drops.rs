//! Packets that were dropped before they could be read.

use std::ops::Range;

use crate::column::time::{END, START};

/// Who dropped them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropCause {
    /// The capture's ring was full.
    Kernel,
    /// The interface had no room for them.
    Interface,
    /// A capture file says that they came just before one of its packets.
    Recorded,
    /// A capture file's statistics have them, and say only that they came since its last statistics or its start.
    RecordedInTotal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drops {
    pub packets: u64,
    /// Their times lie somewhere in this span, which is not empty.
    pub span: Range<i64>,
    pub cause: DropCause,
    /// A file's position when it tells of them. It is `START` if they are known in good time.
    pub told_after: i64,
}

impl Drops {
    /// Packets that were dropped between two times, which may be in either order.
    pub fn between(one_ns: i64, other_ns: i64, packets: u64, cause: DropCause) -> Self {
        let start = one_ns.min(other_ns).min(END - 1);
        Self {
            packets,
            span: start..one_ns.max(other_ns).max(start + 1),
            cause,
            told_after: START,
        }
    }

    /// The same in a later pass of a loop.
    pub(super) fn shifted(&self, shift_ns: i64) -> Self {
        let [start, end] =
            [self.span.start, self.span.end].map(|time| time.saturating_add(shift_ns));
        Self::between(start, end, self.packets, self.cause)
    }

    /// Takes in later drops, of which only the number and the span are then known.
    pub(super) fn absorb(&mut self, later: &Self) {
        self.packets = self.packets.saturating_add(later.packets);
        self.span = self.span.start.min(later.span.start)..self.span.end.max(later.span.end);
    }
}
