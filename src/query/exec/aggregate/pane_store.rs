//! The partial aggregates of the panes that have not closed. A pane is named by its last nanosecond.
//!
//! The store is kept under a lock, so it only moves values in and out. It never reserves, merges or frees them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::partial::PartialAggregate;
use crate::column::Table;
use crate::column::time::START;
use crate::error::Result;
use crate::memory::Reservation;
use crate::query::exec::charged::Charged;
use crate::query::exec::index::Index;

/// The estimate of a pane's groups falls by at most one part in this many for each partial aggregate that closes.
/// So one nearly empty pane does not cause a run of rehashes in the next.
const ESTIMATE_DECAY_PARTS: usize = 4;

/// With this many groups in one partial aggregate, a pane is worth closing by itself.
const MIN_HASHED_GROUPS: usize = 128;

/// The same for panes that need no merge. Fewer groups go through the merge of their neighbours.
const MIN_GROUPS_IN_PLACE: usize = 48;

/// The groups of one pane, which can take more rows.
pub struct OpenPane {
    /// It has no keys.
    pub partial: PartialAggregate,
    /// Holds the keys, and gives each row its group.
    pub index: Index,
    /// For the fixed parts of the two.
    pub _overhead: Reservation,
}

impl OpenPane {
    pub fn charged_bytes(&self) -> usize {
        self.partial.charged_bytes() + self.index.charged_bytes()
    }

    /// Frees the hash table, and gives each group the pane as its time.
    pub fn seal(self, pane: i64) -> Result<SealedPanes> {
        let mut partial = self.partial;
        let mut keys = self.index.into_keys()?;
        // With no GROUP BY keys the index is unused, and there is one group.
        keys.in_place().rows = keys.rows.max(1);
        partial.keys = with_pane(pane, keys)?;
        Ok(SealedPanes {
            partial,
            first_open_group: 0,
            _overhead: self._overhead,
        })
    }
}

/// Puts a column that holds `pane` before the keys.
pub fn with_pane(pane: i64, mut keys: Charged<Table>) -> Result<Charged<Table>> {
    keys.grow(keys.rows * size_of::<i64>(), |keys| {
        keys.columns.insert(0, vec![pane; keys.rows].into());
    })?;
    Ok(keys)
}

/// The groups of one or more panes, in order of pane. They take no more rows.
pub struct SealedPanes {
    pub partial: PartialAggregate,
    /// The groups before this one belong to panes that have closed.
    pub first_open_group: usize,
    /// For the fixed parts of `partial`.
    pub _overhead: Reservation,
}

impl SealedPanes {
    /// The panes of the groups that have not closed.
    fn open_panes(&self) -> &[i64] {
        &self.partial.times()[self.first_open_group..]
    }

    fn last_pane(&self) -> i64 {
        self.open_panes().last().copied().unwrap_or(START)
    }

    fn groups_among(&self, panes: Range<i64>) -> usize {
        let groups_before = |end: i64| self.open_panes().partition_point(|&pane| pane < end);
        groups_before(panes.end).saturating_sub(groups_before(panes.start))
    }
}

/// How to close the first panes.
pub enum NextClosing {
    /// This pane has a large open partial aggregate, into which the others are merged.
    ByHashing { pane: i64 },
    /// One partial aggregate has all the groups of the panes before this time.
    InPlace { until: i64 },
    /// The panes before this time are merged by a sort.
    BySorting { until: i64 },
}

/// What is stored under one pane.
#[derive(Default)]
pub struct PaneEntry {
    /// One for each worker that has updated the pane at the same time as others. The last has the most groups.
    pub open: Vec<OpenPane>,
    /// Those whose first pane that has not closed is this one.
    pub sealed: Vec<SealedPanes>,
}

#[derive(Default)]
pub struct PaneStore {
    entries: BTreeMap<i64, PaneEntry>,
    /// The size of the open panes, those on loan included.
    open_bytes: usize,
    /// How many groups recent panes had, as a guess at the next.
    estimated_groups: usize,
}

impl PaneStore {
    pub fn open_bytes(&self) -> usize {
        self.open_bytes
    }

    pub fn estimated_groups(&self) -> usize {
        self.estimated_groups
    }

    pub fn first_pane(&self) -> Option<i64> {
        self.entries.keys().next().copied()
    }

    /// `None` if no pane ends before `watermark`. It finds the first panes that need no sort. If others come before those,
    /// the others are sorted first. So the result always covers the first entry, and every group of the panes that it names.
    pub fn next_closing(&self, watermark: i64) -> Option<NextClosing> {
        let mut entries = self.entries.range(..watermark).peekable();
        let first_pane = *entries.peek()?.0;
        let unless_others_come_first = |pane: i64, closing: NextClosing| {
            Some(if pane == first_pane {
                closing
            } else {
                NextClosing::BySorting { until: pane }
            })
        };
        // The last pane in which any partial aggregate so far has a group, apart from the one that is being looked at.
        let mut reach = START;
        while let Some((&pane, entry)) = entries.next() {
            let is_large = |open: &OpenPane| open.index.len() >= MIN_HASHED_GROUPS;
            if entry.open.iter().any(is_large) {
                return unless_others_come_first(pane, NextClosing::ByHashing { pane });
            }
            let mut sealed: Vec<&SealedPanes> = entry.sealed.iter().collect();
            sealed.sort_by_key(|sealed| sealed.last_pane());
            let longest = sealed.pop();
            reach = reach.max(sealed.last().map_or(START, |other| other.last_pane()));
            if !entry.open.is_empty() {
                reach = reach.max(pane);
            }
            let Some(longest) = longest else { continue };

            // It is alone from where the others end to where the next entry starts.
            let alone_from = pane.max(reach + 1);
            let until = entries.peek().map_or(watermark, |(next, _)| **next);
            if longest.groups_among(alone_from..until) >= MIN_GROUPS_IN_PLACE {
                return unless_others_come_first(alone_from, NextClosing::InPlace { until });
            }
            reach = reach.max(longest.last_pane());
        }
        Some(NextClosing::BySorting { until: watermark })
    }

    /// Takes out the largest partial aggregate of `pane`, so that the others get few copies of its keys.
    pub fn lend(&mut self, pane: i64) -> Option<OpenPane> {
        self.entries.get_mut(&pane)?.open.pop()
    }

    /// Stores an open pane, whose size was `lent_bytes` when it was lent. That is 0 if it is new.
    pub fn store_open(&mut self, pane: i64, open: OpenPane, lent_bytes: usize) {
        self.open_bytes = self.open_bytes + open.charged_bytes() - lent_bytes;
        let stored = &mut self.entries.entry(pane).or_default().open;
        // Most short panes only ever have one, and a first push would make room for four.
        stored.reserve_exact(1);
        let place = stored.partition_point(|other| other.index.len() <= open.index.len());
        stored.insert(place, open);
    }

    /// Stores sealed panes, of which `pane` is the first that has not closed.
    pub fn store_sealed(&mut self, pane: i64, sealed: SealedPanes) {
        self.entries.entry(pane).or_default().sealed.push(sealed);
    }

    /// Takes out the entries of the panes that end before `watermark`.
    pub fn remove_before(&mut self, watermark: i64) -> Vec<(i64, PaneEntry)> {
        let mut removed = Vec::new();
        while let Some(first) = self.entries.first_entry()
            && *first.key() < watermark
        {
            let (pane, entry) = first.remove_entry();
            for open in &entry.open {
                self.open_bytes -= open.charged_bytes();
                let decayed = self.estimated_groups - self.estimated_groups / ESTIMATE_DECAY_PARTS;
                self.estimated_groups = open.index.len().max(decayed);
            }
            removed.push((pane, entry));
        }
        removed
    }
}
