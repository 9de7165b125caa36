//! Closes an aggregate's panes, which merges the partial aggregates of each.
//!
//! A pane with many groups is merged into its largest partial aggregate, by that one's hash table. Small panes are
//! merged many at a time, by the sort that puts their groups in order. Panes that one batch had to itself need no merge.

use std::ops::Range;

use super::closed::ClosedGroups;
use super::pane_input::PaneInput;
use super::pane_store::{NextClosing, PaneEntry, SealedPanes};
use super::panes::Panes;
use super::partial::MergeTarget;
#[cfg(feature = "agents")]
use super::partial::PartialAggregate;
#[cfg(feature = "agents")]
use crate::column::{is_rising, time::END};
use crate::error::Result;
#[cfg(feature = "agents")]
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{ranges, row_list};

/// A closing pane is merged this many groups at a time, which takes about a millisecond.
const MERGE_SLICE_GROUPS: usize = 8_192;

/// A partial aggregate of which some groups are closing.
struct Closing {
    sealed: SealedPanes,
    groups: Range<usize>,
    /// The pane of the group after those, if there is one.
    next_pane: Option<i64>,
}

impl Panes {
    /// Takes out the panes that end before `watermark`, and gives them to `take` in order.
    pub fn close(
        &self,
        watermark: i64,
        context: Context<'_>,
        take: &mut dyn FnMut(ClosedGroups<'_>) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut store = self.store.lock();
            let Some(next) = store.next_closing(watermark) else {
                return Ok(());
            };
            let entries = store.remove_before(match next {
                NextClosing::ByHashing { pane } => pane + 1,
                NextClosing::InPlace { until } | NextClosing::BySorting { until } => until,
            });
            drop(store);
            match next {
                NextClosing::ByHashing { pane } => {
                    take(self.merge_by_hashing(pane, entries, context)?)?;
                }
                NextClosing::InPlace { until } => {
                    for source in sources(entries, until)? {
                        take(ClosedGroups::Part(
                            &source.sealed.partial,
                            source.groups.clone(),
                        ))?;
                        self.free_or_return(source);
                    }
                }
                NextClosing::BySorting { until } => {
                    take(self.merge_by_sorting(sources(entries, until)?, context)?)?;
                }
            }
        }
    }

    fn merge_by_sorting(
        &self,
        mut sources: Vec<Closing>,
        context: Context<'_>,
    ) -> Result<ClosedGroups<'static>> {
        let account = context.account;
        let mut keys = Charged::empty(account);
        for source in &mut sources {
            source.sealed.partial.drop_buckets()?;
            let source_keys = &mut source.sealed.partial.keys;
            if source.groups.len() == source_keys.rows {
                keys.absorb(std::mem::replace(source_keys, Charged::empty(account)))?;
            } else {
                keys.append(&source_keys.slice(source.groups.clone()))?;
            }
        }
        (context.pause)();
        let mut target = MergeTarget::new(account, &self.calls, keys)?;

        let mut first_row = 0;
        for source in sources {
            for groups in ranges(source.groups.clone(), MERGE_SLICE_GROUPS) {
                (context.pause)();
                target.merge(first_row, &source.sealed.partial, groups.clone())?;
                first_row += groups.len();
            }
            self.free_or_return(source);
        }
        Ok(ClosedGroups::Sorted(target.partial))
    }

    /// `entries` has only that of `pane`.
    fn merge_by_hashing(
        &self,
        pane: i64,
        mut entries: Vec<(i64, PaneEntry)>,
        context: Context<'_>,
    ) -> Result<ClosedGroups<'static>> {
        let open = &mut entries[0].1.open;
        let mut largest = open.pop().expect("the pane has an open partial aggregate");
        for mut other in std::mem::take(open) {
            other.index.drop_hash_tables()?;
            other.partial.drop_buckets()?;
            for groups in ranges(0..other.index.len(), MERGE_SLICE_GROUPS) {
                (context.pause)();
                let from = row_list(groups);
                let into = largest.index.assign(&*other.index.keys_at(&from)?)?;
                largest.partial.grow_accumulators_to(largest.index.len())?;
                largest.partial.merge(&other.partial, &from, &into)?;
            }
        }
        for source in sources(entries, pane + 1)? {
            for groups in ranges(source.groups.clone(), MERGE_SLICE_GROUPS) {
                (context.pause)();
                let groups = PaneInput::Groups(&source.sealed.partial, groups);
                self.add_to_open(&mut largest, &groups, context)?;
            }
            self.free_or_return(source);
        }
        (context.pause)();
        largest.index.drop_hash_tables()?;
        Ok(ClosedGroups::Indexed(pane, largest.into()))
    }

    /// Frees a source that has been merged, unless it has groups of later panes.
    fn free_or_return(&self, mut source: Closing) {
        if let Some(pane) = source.next_pane {
            source.sealed.first_open_group = source.groups.end;
            self.store.lock().store_sealed(pane, source.sealed);
        }
    }
}

/// The entries' partial aggregates, with their groups of the panes that end before `watermark`. Their indexes are freed.
fn sources(entries: Vec<(i64, PaneEntry)>, watermark: i64) -> Result<Vec<Closing>> {
    let mut closing = Vec::new();
    for (pane, mut entry) in entries {
        for open in entry.open {
            entry.sealed.push(open.seal(pane)?);
        }
        for sealed in entry.sealed {
            let panes = sealed.partial.times();
            let end = panes.partition_point(|&pane| pane < watermark);
            closing.push(Closing {
                groups: sealed.first_open_group..end,
                next_pane: panes.get(end).copied(),
                sealed,
            });
        }
    }
    Ok(closing)
}

#[cfg(feature = "agents")]
impl Panes {
    /// Takes out the panes that end before `watermark`, as one partial aggregate.
    pub fn unload(&self, account: &Account, watermark: i64) -> Result<PartialAggregate> {
        let mut all = PartialAggregate::new(account, &self.calls);
        self.close(watermark, Context::plain(account), &mut |closed| {
            all.absorb(closed.into_partial(account, &self.calls)?)
        })?;
        Ok(all)
    }

    /// Writes all panes, and keeps them.
    pub fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        let all = self.unload(account, END)?;
        all.save(writer)?;
        self.store_sealed(account, all)
    }

    /// Adds panes that were saved, or unloaded and then saved.
    pub fn load(&self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        let partial = PartialAggregate::load(account, &self.calls, self.keys.len(), reader)?;
        let panes = partial.times();
        check(is_rising(panes) && panes.last() != Some(&END))?;
        self.store_sealed(account, partial)
    }
}
