//! The open panes of one aggregate. Workers add rows to partial aggregates that they borrow from here, so state
//! belongs to the query and never to a thread.
//!
//! A worker borrows only from a pane in which its batch has rows. That batch holds the watermark back, so no partial
//! aggregate is ever on loan when its pane closes, which `closing` does. A pane is named by its last nanosecond.

use std::ops::Range;

use parking_lot::Mutex;

use super::accumulator::Groups;
use super::pane_input::PaneInput;
use super::pane_store::{OpenPane, PaneStore, SealedPanes};
use super::partial::PartialAggregate;
use super::update_limit::UpdateLimit;
use crate::column::time::{END, START};
use crate::column::{Column, Table, is_rising, leading_count};
use crate::error::Result;
use crate::memory::{Account, Reservation};
use crate::query::exec::charged::Charged;
use crate::query::exec::context::Context;
use crate::query::exec::emit::row_list;
use crate::query::exec::index::Index;
use crate::query::exec::sorting::{ascending, sorted_order};
use crate::query::plan::{Call, Expr};

/// The one pane of an aggregate over the whole input. Only the final watermark closes it.
pub(super) const LAST_PANE: i64 = END - 1;

/// A new index has room for at most this many keys for each row that starts it. So a nearly empty pane is not given
/// the large table of the panes before it.
const MAX_EXPECTED_KEYS_PER_ROW: usize = 8;

/// Fewer rows of a batch's first or last pane are not worth an update of their own.
const MIN_EDGE_ROWS: usize = 4096;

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

    /// The pane of the row `start`, and the row after that pane's last. `times` are in order of pane.
    pub(super) fn pane_from(self, times: &[i64], start: usize) -> (i64, usize) {
        let pane = self.pane_of(times[start]);
        let later_rows = leading_count(&times[start + 1..], |&time| time <= pane);
        (pane, start + 1 + later_rows)
    }
}

pub struct Panes {
    /// `None` for one pane over the whole input.
    pub timing: Option<PaneTiming>,
    pub keys: Vec<Expr>,
    pub calls: Vec<Call>,
    pub(super) store: Mutex<PaneStore>,
    update_limit: UpdateLimit,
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

    /// Adds rows to their panes.
    pub fn update(&self, table: &Table, context: Context<'_>) -> Result<()> {
        in_order_of_pane(table, self.timing, context.account, |table, times| {
            self.add(&PaneInput::Rows(table.clone()), times, None, context)
        })
    }

    /// Whether further copies of these panes' keys would cost more in memory than they give in speed. The panes count
    /// as large once they pass the budget for batches, which is a fixed share of the free memory.
    fn is_memory_short(&self, account: &Account) -> bool {
        let pool = account.pool();
        pool.is_tight() || self.store.lock().open_bytes() > pool.batch_budget_bytes()
    }

    /// Adds input whose `times` are in order of pane. It waits if too many other workers are doing so. `index` numbers the
    /// input, if that is the groups of one pane.
    ///
    /// Other batches may add to the first pane and to the last. Those between go into one partial aggregate, however
    /// many they are, and so do a first and a last that have little of the input.
    pub(super) fn add(
        &self,
        input: &PaneInput<'_>,
        times: &[i64],
        index: Option<&Index>,
        context: Context<'_>,
    ) -> Result<()> {
        if input.len() == 0 {
            return Ok(());
        }
        let account = context.account;
        let _permit = self.update_limit.acquire(|| self.is_memory_short(account));
        let Some(timing) = self.timing else {
            return self.add_to_pane(LAST_PANE, input, index, context);
        };
        let first_pane = timing.pane_of(times[0]);
        let last_pane = timing.pane_of(times[input.len() - 1]);
        if first_pane == last_pane {
            return self.add_to_pane(first_pane, input, index, context);
        }
        let mut start = times.partition_point(|&time| time <= first_pane);
        let mut end = times.partition_point(|&time| timing.pane_of(time) < last_pane);
        let has_several_between = start < end && times[end - 1] > timing.pane_of(times[start]);
        if has_several_between && start < MIN_EDGE_ROWS {
            start = 0;
        }
        if has_several_between && input.len() - end < MIN_EDGE_ROWS {
            end = input.len();
        }

        let add_to_pane = |rows: Range<usize>| {
            if rows.is_empty() {
                return Ok(());
            }
            let pane = timing.pane_of(times[rows.start]);
            self.add_to_pane(pane, &input.slice(rows), None, context)
        };
        add_to_pane(0..start)?;
        if has_several_between {
            let middle = input.slice(start..end);
            let partial = self.group_by_pane(&middle, &times[start..end], self.timing, context)?;
            self.store_sealed(account, partial)?;
        } else {
            add_to_pane(start..end)?;
        }
        add_to_pane(end..input.len())
    }

    /// Adds input that all lies in `pane`.
    fn add_to_pane(
        &self,
        pane: i64,
        input: &PaneInput<'_>,
        index: Option<&Index>,
        context: Context<'_>,
    ) -> Result<()> {
        let mut store = self.store.lock();
        let lent = store.lend(pane);
        let estimated_groups = store.estimated_groups();
        drop(store);
        let lent_bytes = lent.as_ref().map_or(0, OpenPane::charged_bytes);
        let index = index.filter(|_| lent.is_none());
        let mut open = match lent {
            Some(open) => open,
            None => OpenPane {
                _overhead: self.reserve_overhead(context.account)?,
                partial: PartialAggregate::new(context.account, &self.calls),
                index: Index::new(
                    context.account,
                    estimated_groups.min(MAX_EXPECTED_KEYS_PER_ROW * input.len()),
                ),
            },
        };
        if let Some(index) = index {
            open.index.copy_from(index)?;
            open.partial.grow_accumulators_to(index.len())?;
            let groups = Groups::Each(&row_list(0..index.len()));
            input.add_to(&mut open.partial, groups, &self.calls, context)?;
        } else {
            self.add_to_open(&mut open, input, context)?;
        }
        self.store.lock().store_open(pane, open, lent_bytes);
        Ok(())
    }

    pub(super) fn add_to_open(
        &self,
        open: &mut OpenPane,
        input: &PaneInput<'_>,
        context: Context<'_>,
    ) -> Result<()> {
        let partial = &mut open.partial;
        if self.keys.is_empty() {
            partial.grow_accumulators_to(1)?;
            return input.add_to(partial, Groups::All(0), &self.calls, context);
        }
        let groups = open.index.assign(&input.keys(&self.keys, context)?)?;
        partial.grow_accumulators_to(open.index.len())?;
        input.add_to(partial, Groups::Each(&groups), &self.calls, context)
    }

    /// Makes one partial aggregate of input from several panes, with the pane as one more key.
    pub(super) fn group_by_pane(
        &self,
        input: &PaneInput<'_>,
        times: &[i64],
        timing: Option<PaneTiming>,
        context: Context<'_>,
    ) -> Result<PartialAggregate> {
        // The index gets a pane's position in `panes`, which packs into far fewer bits than its time.
        let mut panes = Vec::new();
        let mut positions = Vec::with_capacity(input.len());
        while positions.len() < input.len() {
            let (pane, end) = match timing {
                Some(timing) => timing.pane_from(times, positions.len()),
                None => (LAST_PANE, input.len()),
            };
            positions.resize(end, panes.len() as i64);
            panes.push(pane);
        }

        let (keys, groups) = if self.keys.is_empty() {
            let keys = Table::new(panes.len(), vec![panes.into()]);
            let groups = positions.iter().map(|&position| position as u32).collect();
            (Charged::adopt(context.account, keys)?, groups)
        } else {
            let mut keys = input.keys(&self.keys, context)?;
            keys.columns.insert(0, positions.into());
            let mut index = Index::new(context.account, 0);
            let groups = index.assign(&keys)?;
            let mut keys = index.into_keys()?;
            let positions = keys.columns[0].words().iter();
            let group_panes: Vec<i64> = positions.map(|&index| panes[index as usize]).collect();
            keys.in_place().columns[0] = group_panes.into();
            (keys, groups)
        };
        let mut partial = PartialAggregate::with_keys(context.account, &self.calls, keys)?;
        input.add_to(&mut partial, Groups::Each(&groups), &self.calls, context)?;
        Ok(partial)
    }

    /// Stores groups that are in order of pane.
    pub(super) fn store_sealed(&self, account: &Account, partial: PartialAggregate) -> Result<()> {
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
}

/// Calls `take` with the rows in order of pane, and with a time in each one's pane. With no timing there are no times.
pub(super) fn in_order_of_pane<T>(
    table: &Table,
    timing: Option<PaneTiming>,
    account: &Account,
    take: impl FnOnce(&Table, &[i64]) -> Result<T>,
) -> Result<T> {
    let Some(timing) = timing.filter(|_| table.rows > 0) else {
        return take(table, &[]);
    };
    let times = table.columns[timing.time_column].words();
    if is_in_order_of_pane(times, timing) {
        return take(table, times);
    }
    let panes: Vec<i64> = times.iter().map(|&time| timing.pane_of(time)).collect();
    let panes = Column::from(panes);
    let order = sorted_order(account, table.rows, &ascending([&panes]))?;
    let sorted = Charged::build(account, table.heap_bytes(), || Ok(table.take(&order)))?;
    take(&sorted, panes.take(&order).words())
}

/// Real packets are often a little out of order, but seldom across the edge of a pane.
fn is_in_order_of_pane(times: &[i64], timing: PaneTiming) -> bool {
    if is_rising(times) {
        return true;
    }
    let mut first = START;
    let mut last = START;
    for &time in times {
        if time < first {
            return false;
        }
        if time > last {
            last = timing.pane_of(time);
            first = time.saturating_sub(time.rem_euclid(timing.pane_ns));
        }
    }
    true
}
