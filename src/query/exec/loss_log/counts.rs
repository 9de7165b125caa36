//! What became of some packets, and the part of a loss that falls to a span of time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::column::time::START;

/// What a span of time has suffered. Of several, the worst counts, which is the latest in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Damage {
    None,
    /// There is a loss that may as well lie elsewhere.
    Possible,
    /// Packets of it came late.
    Late,
    /// Packets were dropped in it.
    Dropped,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PacketCounts {
    /// Those that reached the query's filters.
    pub survived: u64,
    /// Those that were lost before them. A loss that is shared out among spans leaves fractions.
    pub lost: f64,
    /// Whether an unknown number more was lost.
    pub has_uncounted_loss: bool,
    pub damage: Damage,
    /// Those that passed the filters, and those of them that were in the sample.
    pub passed: u64,
    pub admitted: u64,
    pub lowest_share: f64,
}

impl Default for PacketCounts {
    fn default() -> Self {
        Self {
            survived: 0,
            lost: 0.0,
            has_uncounted_loss: false,
            damage: Damage::None,
            passed: 0,
            admitted: 0,
            lowest_share: 1.0,
        }
    }
}

impl PacketCounts {
    pub fn of_lost(packets: u64) -> Self {
        Self {
            lost: packets as f64,
            damage: if packets > 0 {
                Damage::Dropped
            } else {
                Damage::None
            },
            ..Self::default()
        }
    }

    pub fn add(&mut self, more: Self) {
        self.survived += more.survived;
        self.lost += more.lost;
        self.has_uncounted_loss |= more.has_uncounted_loss;
        self.damage = self.damage.max(more.damage);
        self.passed += more.passed;
        self.admitted += more.admitted;
        self.lowest_share = self.lowest_share.min(more.lowest_share);
    }

    /// `None` if it is unknown.
    pub fn survived_share(self) -> Option<f64> {
        if self.has_uncounted_loss {
            return None;
        }
        if self.lost == 0.0 {
            return Some(1.0);
        }
        Some(self.survived as f64 / (self.survived as f64 + self.lost))
    }

    pub fn admitted_share(self) -> f64 {
        if self.admitted == self.passed {
            1.0
        } else {
            self.admitted as f64 / self.passed as f64
        }
    }
}

/// Packets that were lost before their times were read. They are taken to lie evenly over their span.
#[derive(Clone, Serialize, Deserialize)]
pub struct UnseenLoss {
    /// It is not empty.
    pub span: Range<i64>,
    /// `None` if even their number is unknown.
    pub packets: Option<u64>,
    /// False if the span is only the time between two readings of a counter, which may be the whole input.
    pub is_located: bool,
    /// Windows before this time may have closed before the loss was known. None of them is charged, so that no row
    /// depends on timing.
    pub charged_from: i64,
}

impl UnseenLoss {
    /// An unknown number of packets in this span.
    pub fn uncounted(span: Range<i64>) -> Self {
        Self {
            span,
            packets: None,
            is_located: true,
            charged_from: START,
        }
    }

    /// The part of the span for which windows are charged.
    pub(super) fn charged_span(&self) -> Range<i64> {
        self.span.start.max(self.charged_from)..self.span.end
    }

    /// The whole loss.
    pub(super) fn counts(&self) -> PacketCounts {
        PacketCounts {
            lost: self.packets.unwrap_or(0) as f64,
            has_uncounted_loss: self.packets.is_none(),
            damage: Damage::Dropped,
            ..PacketCounts::default()
        }
    }

    /// The part of it that falls to a window. The parts of windows that don't overlap add up to the whole.
    pub(super) fn counts_within(&self, window: &Range<i64>) -> PacketCounts {
        let charged = self.charged_span();
        let (start, end) = (window.start.max(charged.start), window.end.min(charged.end));
        if start >= end {
            return PacketCounts::default();
        }
        let part = end.abs_diff(start) as f64 / self.span.end.abs_diff(self.span.start) as f64;
        let whole = self.counts();
        PacketCounts {
            lost: whole.lost * part,
            damage: if self.is_located {
                Damage::Dropped
            } else {
                Damage::Possible
            },
            ..whole
        }
    }
}
