//! The partial aggregates of the panes that have not closed. A pane is named by its last nanosecond.
//!
//! The store is kept under a lock, so it only moves values in and out. It never reserves, merges or frees them.

use std::collections::BTreeMap;

use super::partial::PartialAggregate;
use crate::memory::Reservation;
use crate::query::exec::index::Index;

/// The estimate of a pane's groups falls by at most one part in this many for each partial aggregate that closes.
/// So one nearly empty pane does not cause a run of rehashes in the next.
const ESTIMATE_DECAY_PARTS: usize = 4;

/// The groups of one pane, which can take more rows.
pub struct OpenPane {
    /// Its keys are empty until the pane closes.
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
}

/// The groups of one or more panes, in order of pane. They take no more rows.
pub struct SealedPanes {
    pub partial: PartialAggregate,
    /// The groups before this one belong to panes that have closed.
    pub first_open_group: usize,
    /// For the fixed parts of `partial`.
    pub _overhead: Reservation,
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

    /// The first pane that ends before `watermark` and has an open partial aggregate of at least so many groups.
    pub fn first_pane_with(&self, groups: usize, watermark: i64) -> Option<i64> {
        let is_large = |open: &OpenPane| open.index.len() >= groups;
        let mut entries = self.entries.range(..watermark);
        let (&pane, _) = entries.find(|(_, entry)| entry.open.iter().any(is_large))?;
        Some(pane)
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
