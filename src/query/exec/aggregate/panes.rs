//! The open panes of one aggregate. Workers add rows to partial aggregates that they borrow from here, so state
//! belongs to the query and never to a thread.
//!
//! A worker borrows only from a pane in which its batch has rows. That batch holds the watermark back, so no partial
//! aggregate is ever on loan when its pane closes. A pane is named by its last nanosecond.

use std::ops::Range;

use parking_lot::Mutex;

use super::accumulator::Groups;
use super::pane_store::{OpenPane, PaneStore, SealedPanes};
use super::partial::{MergeTarget, PartialAggregate};
use super::update_limit::UpdateLimit;
use crate::column::time::END;
use crate::column::{Column, Table, is_rising};
use crate::error::Result;
use crate::memory::{Account, Reservation};
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::ranges;
use crate::query::exec::index::{GUESSED_ROWS_PER_KEY, Index};
use crate::query::exec::sorting::{ascending, sorted_order};
use crate::query::plan::{Call, Expr};

/// The one pane of an aggregate over the whole input. Only the final watermark closes it.
const LAST_PANE: i64 = END - 1;

/// A new index has room for at most this many keys for each row that starts it. So a nearly empty pane is not given
/// the large table of the panes before it.
const MAX_EXPECTED_KEYS_PER_ROW: usize = 8;

/// A closing pane is merged this many groups at a time, which takes about a millisecond.
const MERGE_SLICE_GROUPS: usize = 8_192;

/// Estimates of what a partial aggregate takes whatever its groups: its structs and smallest vectors, and those of
/// each key and call. They matter when panes are many and tiny.
const PARTIAL_OVERHEAD_BYTES: usize = 640;
const COLUMN_OVERHEAD_BYTES: usize = 192;

/// How rows are divided among panes.
#[derive(Clone, Copy)]
pub struct PaneTiming {
    /// The input's column of event times.
    pub time_column: usize,
    pub pane_ns: i64,
}

impl PaneTiming {
    fn pane_of(self, time: i64) -> i64 {
        time.saturating_add(self.pane_ns - 1 - time.rem_euclid(self.pane_ns))
            .min(LAST_PANE)
    }
}

pub struct Panes {
    /// `None` for one pane over the whole input.
    timing: Option<PaneTiming>,
    pub keys: Vec<Expr>,
    pub calls: Vec<Call>,
    store: Mutex<PaneStore>,
    update_limit: UpdateLimit,
}

/// A partial aggregate of which some groups are closing.
struct Closing {
    sealed: SealedPanes,
    groups: Range<usize>,
    /// The pane of the group after those, if there is one.
    next_pane: Option<i64>,
}

impl Panes {
    pub fn new(timing: Option<PaneTiming>, keys: Vec<Expr>, calls: Vec<Call>) -> Self {
        Self {
            timing,
            keys,
            calls,
            store: Mutex::default(),
            update_limit: UpdateLimit::default(),
        }
    }

    /// Adds rows to their panes. It waits if too many other workers are doing so.
    pub fn update(&self, table: &Table, context: Context<'_>) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        let account = context.account;
        let _permit = self.update_limit.acquire(|| self.is_memory_short(account));
        let Some(timing) = self.timing else {
            return self.update_pane(LAST_PANE, table, context);
        };
        let times = table.columns[timing.time_column].words();
        if is_rising(times) {
            return self.update_in_order(table, times, timing, context);
        }
        let panes: Vec<i64> = times.iter().map(|&time| timing.pane_of(time)).collect();
        let panes = Column::from(panes);
        let order = sorted_order(account, table.rows, &ascending([&panes]))?;
        let sorted = Charged::build(account, table.heap_bytes(), || Ok(table.take(&order)))?;
        self.update_in_order(&sorted, panes.take(&order).words(), timing, context)
    }

    /// Whether further copies of these panes' keys would cost more in memory than they give in speed. The panes count
    /// as large once they pass the budget for batches, which is a fixed share of the free memory.
    fn is_memory_short(&self, account: &Account) -> bool {
        let pool = account.pool();
        pool.is_tight() || self.store.lock().open_bytes() > pool.batch_budget_bytes()
    }

    /// Adds rows whose `times` are in order of pane. Other batches may add to the first pane and to the last. Those
    /// between go into one partial aggregate, however many they are.
    fn update_in_order(
        &self,
        table: &Table,
        times: &[i64],
        timing: PaneTiming,
        context: Context<'_>,
    ) -> Result<()> {
        let first_pane = timing.pane_of(times[0]);
        let last_pane = timing.pane_of(times[table.rows - 1]);
        let middle_start = times.partition_point(|&time| time <= first_pane);
        let middle_end = times
            .partition_point(|&time| timing.pane_of(time) < last_pane)
            .max(middle_start);

        self.update_pane(first_pane, &table.slice(0..middle_start), context)?;
        if middle_start < middle_end {
            let middle = table.slice(middle_start..middle_end);
            let middle_times = &times[middle_start..middle_end];
            let second_pane = timing.pane_of(middle_times[0]);
            if middle_times[middle.rows - 1] <= second_pane {
                self.update_pane(second_pane, &middle, context)?;
            } else {
                self.add_sealed(&middle, middle_times, timing, context)?;
            }
        }
        self.update_pane(last_pane, &table.slice(middle_end..table.rows), context)
    }

    /// Adds rows that all lie in `pane`.
    fn update_pane(&self, pane: i64, table: &Table, context: Context<'_>) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        let mut store = self.store.lock();
        let lent = store.lend(pane);
        let estimated_groups = store.estimated_groups();
        drop(store);
        let lent_bytes = lent.as_ref().map_or(0, OpenPane::charged_bytes);
        let mut open = match lent {
            Some(open) => open,
            None => OpenPane {
                _overhead: self.reserve_overhead(context.account)?,
                partial: PartialAggregate::new(context.account, &self.calls),
                index: Index::new(
                    context.account,
                    estimated_groups.min(MAX_EXPECTED_KEYS_PER_ROW * table.rows),
                ),
            },
        };

        let rows = context.rows(table);
        if self.keys.is_empty() {
            open.partial.grow_accumulators_to(1)?;
            open.partial.update(&self.calls, rows, Groups::All(0))?;
        } else {
            let groups = open.index.assign(&rows.eval_all(&self.keys)?)?;
            open.partial.grow_accumulators_to(open.index.keys().rows)?;
            open.partial
                .update(&self.calls, rows, Groups::Each(&groups))?;
        }
        self.store.lock().store_open(pane, open, lent_bytes);
        Ok(())
    }

    /// Adds the rows of several panes as one partial aggregate, with the pane as one more key.
    fn add_sealed(
        &self,
        table: &Table,
        times: &[i64],
        timing: PaneTiming,
        context: Context<'_>,
    ) -> Result<()> {
        // The index gets a pane's position in `panes`, which packs into far fewer bits than its time.
        let mut panes = vec![timing.pane_of(times[0])];
        let mut pane_positions = vec![0; times.len()];
        for (position, &time) in pane_positions.iter_mut().zip(times) {
            if time > panes[panes.len() - 1] {
                panes.push(timing.pane_of(time));
            }
            *position = panes.len() as i64 - 1;
        }
        let rows = context.rows(table);
        let mut keys = rows.eval_all(&self.keys)?;
        keys.columns.insert(0, pane_positions.into());
        let mut index = Index::new(context.account, table.rows / GUESSED_ROWS_PER_KEY);
        let groups = index.assign(&keys)?;

        let mut keys = index.into_keys();
        let positions = keys.columns[0].words().iter();
        let group_panes: Vec<i64> = positions.map(|&index| panes[index as usize]).collect();
        keys.in_place().columns[0] = group_panes.into();
        let mut partial = PartialAggregate::with_keys(context.account, &self.calls, keys)?;
        partial.update(&self.calls, rows, Groups::Each(&groups))?;
        self.store_sealed(context.account, partial)
    }

    /// Stores groups that are in order of pane.
    fn store_sealed(&self, account: &Account, partial: PartialAggregate) -> Result<()> {
        if let Some(&pane) = partial.times().first() {
            let sealed = SealedPanes {
                partial,
                first_open_group: 0,
                _overhead: self.reserve_overhead(account)?,
            };
            self.store.lock().store_sealed(pane, sealed);
        }
        Ok(())
    }

    fn reserve_overhead(&self, account: &Account) -> Result<Reservation> {
        let columns = self.keys.len() + self.calls.len();
        account.try_reserve(PARTIAL_OVERHEAD_BYTES + columns * COLUMN_OVERHEAD_BYTES)
    }

    /// The first pane that has not closed. A pane that is on loan may be missing.
    pub fn first_open_pane(&self) -> Option<i64> {
        self.store.lock().first_pane()
    }

    /// Takes out the panes that end before `watermark`: each group once, in order of pane and keys.
    ///
    /// It calls `pause` between the slices of that work.
    pub fn close(
        &self,
        account: &Account,
        watermark: i64,
        pause: &dyn Fn(),
    ) -> Result<Option<PartialAggregate>> {
        let mut closing = self.take_closing(watermark)?;
        if closing.is_empty() {
            return Ok(None);
        }

        // The sort that puts the groups in order also brings equal keys together.
        let mut keys = Charged::empty(account);
        for source in &mut closing {
            let source_keys = &mut source.sealed.partial.keys;
            if source.groups.len() == source_keys.rows {
                keys.absorb(std::mem::replace(source_keys, Charged::empty(account)))?;
            } else {
                keys.append(&source_keys.slice(source.groups.clone()))?;
            }
        }
        pause();
        let mut target = MergeTarget::new(account, &self.calls, keys)?;

        // Each source is freed as soon as it is merged.
        let mut first_row = 0;
        for mut source in closing {
            for groups in ranges(source.groups.clone(), MERGE_SLICE_GROUPS) {
                pause();
                target.merge(first_row, &source.sealed.partial, groups.clone())?;
                first_row += groups.len();
            }
            if let Some(pane) = source.next_pane {
                source.sealed.first_open_group = source.groups.end;
                self.store.lock().store_sealed(pane, source.sealed);
            }
        }
        Ok(Some(target.partial))
    }

    /// Takes out the partial aggregates that have a pane which ends before `watermark`, and frees their indexes.
    fn take_closing(&self, watermark: i64) -> Result<Vec<Closing>> {
        let entries = self.store.lock().remove_before(watermark);
        let mut closing = Vec::new();
        for (pane, mut entry) in entries {
            for open in entry.open {
                entry.sealed.push(seal(pane, open)?);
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
}

/// Frees an open pane's hash table, and gives each of its groups the pane as its time.
fn seal(pane: i64, open: OpenPane) -> Result<SealedPanes> {
    let mut partial = open.partial;
    partial.keys = open.index.into_keys();
    // With no GROUP BY keys the index is unused, and there is one group.
    let groups = partial.keys.rows.max(1);
    partial.keys.grow(groups * size_of::<i64>(), |keys| {
        keys.rows = groups;
        keys.columns.insert(0, vec![pane; groups].into());
    })?;
    Ok(SealedPanes {
        partial,
        first_open_group: 0,
        _overhead: open._overhead,
    })
}

#[cfg(feature = "agents")]
impl Panes {
    /// As [`Self::close`], with no groups in place of `None`.
    pub fn unload(&self, account: &Account, watermark: i64) -> Result<PartialAggregate> {
        let closed = self.close(account, watermark, &|| {})?;
        Ok(closed.unwrap_or_else(|| PartialAggregate::new(account, &self.calls)))
    }

    /// Writes all panes, and keeps them.
    pub fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        let all = self.unload(account, END)?;
        all.save(writer);
        self.store_sealed(account, all)
    }

    /// Adds panes that were saved, or unloaded and then saved.
    pub fn load(&self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        let partial = PartialAggregate::load(account, &self.calls, self.keys.len(), reader)?;
        self.store_sealed(account, partial)
    }
}
