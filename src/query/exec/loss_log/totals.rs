//! The entries of a loss log, and their sums over spans of time.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::counts::{Damage, PacketCounts, UnseenLoss};
use super::uncounted::UncountedTimes;
use crate::column::time::START;

/// The most entries of each kind that are kept. Windows that reach behind them get a NULL share.
const MAX_ENTRIES: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
pub struct LossTotals {
    /// By the pane's start.
    pub panes: BTreeMap<i64, PacketCounts>,
    /// Survivors that are not in `panes`. There are none once there has been a loss, and none at a tap.
    #[serde(skip)]
    pub uncounted: UncountedTimes,
    /// Those that are not shared out among the panes, oldest first.
    pub unseen: Vec<UnseenLoss>,
    /// Late packets, which are lost to the windows that were still open.
    pub late: BTreeMap<LateKey, PacketCounts>,
    /// For the whole input. An aggregate of the whole input sees late packets, so here they have survived.
    pub overall: PacketCounts,
    /// Whether `late` has ever had an entry.
    pub has_late: bool,
    /// The input's first position and its last so far.
    pub extent: Option<RangeInclusive<i64>>,
    /// The spans that a live clock has stepped over. They did not pass, and so were not silent.
    pub skipped: Vec<Range<i64>>,
    /// Entries before this time may have been dropped.
    pub forgotten_before: i64,
    /// The last watermark. The windows that it closed have been checked for total loss.
    pub checked_to: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LateKey {
    /// The start of the pane that the packets' times are in.
    pub pane: i64,
    /// The windows that end after this time were still open when they came.
    pub closed_to: i64,
}

impl LateKey {
    /// It comes before every key of this pane.
    pub fn first_of(pane: i64) -> Self {
        Self {
            pane,
            closed_to: START,
        }
    }
}

impl Default for LossTotals {
    fn default() -> Self {
        Self {
            panes: BTreeMap::new(),
            uncounted: UncountedTimes::default(),
            unseen: Vec::new(),
            late: BTreeMap::new(),
            overall: PacketCounts::default(),
            has_late: false,
            extent: None,
            skipped: Vec::new(),
            forgotten_before: START,
            checked_to: START,
        }
    }
}

impl LossTotals {
    pub fn has_unplanned_loss(&self) -> bool {
        self.overall.damage != Damage::None || self.has_late
    }

    /// The sum of the panes that start in `span`.
    pub fn sum_of_panes(&self, span: Range<i64>) -> PacketCounts {
        let mut sum = PacketCounts::default();
        for (_, counts) in self.panes.range(span.start..span.end.max(span.start)) {
            sum.add(*counts);
        }
        sum
    }

    /// All that is known of a window, which starts with a pane. `None` if the log no longer covers it.
    pub fn counts_within(&self, window: Range<i64>) -> Option<PacketCounts> {
        if window.start < self.forgotten_before {
            return None;
        }
        let mut sum = self.sum_of_panes(window.clone());
        for loss in &self.unseen {
            sum.add(loss.counts_within(&window));
        }
        let keys = LateKey::first_of(window.start)..LateKey::first_of(window.end.max(window.start));
        for (key, counts) in self.late.range(keys) {
            if window.end > key.closed_to {
                sum.add(*counts);
            }
        }
        Some(sum)
    }

    /// Drops the entries before `horizon`, and then the oldest until there are at most [`MAX_ENTRIES`] of each kind.
    pub fn forget_before(&mut self, horizon: i64, pane_ns: i64) {
        let mut forgotten_before = self.forgotten_before;
        if let Some(time) = self.uncounted.forget_before(horizon) {
            forgotten_before = forgotten_before.max(time + 1);
        }
        while let Some((&pane, _)) = self.panes.first_key_value()
            && (pane < horizon || self.panes.len() > MAX_ENTRIES)
        {
            self.panes.remove(&pane);
            forgotten_before = forgotten_before.max(pane.saturating_add(pane_ns));
        }
        while let Some((&key, _)) = self.late.first_key_value()
            && (key.pane < horizon || self.late.len() > MAX_ENTRIES)
        {
            self.late.remove(&key);
            forgotten_before = forgotten_before.max(key.pane.saturating_add(pane_ns));
        }
        let mut excess = self.unseen.len().saturating_sub(MAX_ENTRIES);
        self.unseen.retain(|loss| {
            let is_kept = excess == 0 && loss.span.end >= horizon;
            if !is_kept {
                excess = excess.saturating_sub(1);
                forgotten_before = forgotten_before.max(loss.span.end);
            }
            is_kept
        });
        self.forgotten_before = forgotten_before;
        self.skipped.retain(|span| span.end >= horizon);
    }

    #[cfg(feature = "agents")]
    pub fn absorb(&mut self, more: Self) {
        for (pane, counts) in more.panes {
            self.panes.entry(pane).or_default().add(counts);
        }
        self.unseen.extend(more.unseen);
        self.skipped.extend(more.skipped);
        for (key, counts) in more.late {
            self.late.entry(key).or_default().add(counts);
        }
        self.overall.add(more.overall);
        self.has_late |= more.has_late;
        if let Some(extent) = more.extent {
            crate::column::time::widen(&mut self.extent, extent);
        }
        self.forgotten_before = self.forgotten_before.max(more.forgotten_before);
        self.checked_to = self.checked_to.max(more.checked_to);
    }
}
