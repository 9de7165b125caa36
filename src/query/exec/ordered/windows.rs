//! Turns closed panes into the rows of their windows. Empty windows cost nothing.
//!
//! A window's rowtime is its last nanosecond. A row has the rowtime, the window's start, the keys and the calls' results.
//! A window's rows are in order of their keys, unless no later operator can tell.

use std::sync::Arc;

use super::demand::{Demand, NextFilter};
use super::distinct_samples::{DistinctSample, split_calls};
use super::helpers::{Helpers, Task};
use super::hops::Hops;
use super::operator::Operator;
use crate::column::Table;
use crate::column::time::{END, START};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::aggregate::{ClosedGroups, PaneTiming, Panes, PartialAggregate};
use crate::query::exec::charged::{Charged, growth_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{Emit, emit_charged, row_list};
use crate::query::exec::sorting::{ascending, sorted_order};
use crate::query::plan::{AGGREGATE_KEYS_COLUMN, Call, Expr, Grouping, WindowShape};

/// Helpers make the rows of a window that has at least this many slices, and hold at most so many at once.
const MIN_SLICES_TO_SPREAD: usize = 3;
const MAX_SLICES_AT_ONCE: usize = 8;

pub struct Windows {
    panes: Arc<Panes>,
    /// `None` unless the windows overlap or have gaps between them.
    hops: Option<Hops>,
    rows: WindowRows,
}

/// How groups become rows.
struct WindowRows {
    /// `None` for the whole input.
    shape: Option<WindowShape>,
    /// The calls that the panes have no state for.
    distinct_samples: Vec<DistinctSample>,
    needs_order: bool,
    /// Where groups have yet to be sorted, those that it will drop are left out first.
    next_filter: Option<NextFilter>,
    helpers: Option<Helpers>,
}

impl Windows {
    pub fn new(
        account: &Account,
        grouping: Grouping,
        keys: &[Expr],
        calls: &[Call],
        demand: &Demand,
        helpers: Option<Helpers>,
    ) -> Self {
        let mut timing = None;
        let mut window_shape = None;
        if let Grouping::Windows { time, shape, .. } = grouping {
            timing = Some(PaneTiming {
                time_column: time,
                pane_ns: shape.pane_ns(),
            });
            window_shape = Some(shape);
        }
        let (calls, distinct_samples) = split_calls(calls);
        let hopping_shape = window_shape.filter(|shape| !shape.is_one_pane());
        let key_columns = AGGREGATE_KEYS_COLUMN..AGGREGATE_KEYS_COLUMN + keys.len();
        Self {
            hops: hopping_shape.map(|shape| Hops::new(account, shape, &calls)),
            panes: Arc::new(Panes::new(timing, keys.to_vec(), calls)),
            rows: WindowRows {
                shape: window_shape,
                distinct_samples,
                needs_order: demand.needs_order_by(key_columns),
                next_filter: demand.filter.clone(),
                helpers,
            },
        }
    }

    pub fn panes(&self) -> &Arc<Panes> {
        &self.panes
    }
}

impl WindowRows {
    /// Emits a row for each group, whose time is its window's rowtime.
    fn emit(&self, closed: &ClosedGroups<'_>, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        if matches!(closed, ClosedGroups::Sorted(_)) || !self.needs_order {
            return self.emit_as_they_are(closed, context, &mut |_, rows| emit(rows));
        }
        let order = self.order_of_wanted(closed, context)?;
        let slices: Vec<&[u32]> = order.chunks(closed.groups_per_slice()).collect();
        match self.helpers {
            Some(helpers) if slices.len() >= MIN_SLICES_TO_SPREAD => {
                for round in slices.chunks(helpers.threads.min(MAX_SLICES_AT_ONCE)) {
                    for rows in self.rows_of_slices(closed, round, helpers, context.account) {
                        emit_charged(rows?, emit)?;
                    }
                }
            }
            _ => {
                for groups in slices {
                    self.emit_groups(closed, groups, context, emit)?;
                }
            }
        }
        Ok(())
    }

    /// Makes the rows of some slices at the same time. Reading groups out of their order mostly waits for memory.
    /// A plan that has helpers is never sampled, so these rows need no loss log.
    fn rows_of_slices(
        &self,
        closed: &ClosedGroups<'_>,
        slices: &[&[u32]],
        helpers: Helpers,
        account: &Account,
    ) -> Vec<Result<Charged<Table>>> {
        let mut tables = Vec::from_iter(slices.iter().map(|_| Ok(Charged::empty(account))));
        let mut tasks: Vec<Task<'_>> = Vec::new();
        for (table, groups) in tables.iter_mut().zip(slices) {
            tasks.push(Box::new(move || {
                *table = self.rows_of(closed, groups, account)
            }));
        }
        (helpers.run_all)(tasks);
        tables
    }

    fn rows_of(
        &self,
        closed: &ClosedGroups<'_>,
        groups: &[u32],
        account: &Account,
    ) -> Result<Charged<Table>> {
        let mut made = Table::default();
        self.emit_groups(closed, groups, Context::plain(account), &mut |rows| {
            made.append(&rows);
            Ok(())
        })?;
        Charged::adopt(account, made)
    }

    fn emit_groups(
        &self,
        closed: &ClosedGroups<'_>,
        groups: &[u32],
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        let keys = closed.keys_at(context.account, groups)?;
        self.emit_slice(closed.partial(), Table::clone(&keys), groups, context, emit)
    }

    /// `emit` is also given the first group of each table.
    fn emit_as_they_are(
        &self,
        closed: &ClosedGroups<'_>,
        context: Context<'_>,
        emit: &mut dyn FnMut(u32, Table) -> Result<()>,
    ) -> Result<()> {
        for range in closed.slices() {
            let keys = closed.keys_in(context.account, range.clone())?;
            let groups = row_list(range);
            let emit = &mut |rows| emit(groups[0], rows);
            self.emit_slice(
                closed.partial(),
                Table::clone(&keys),
                &groups,
                context,
                emit,
            )?;
        }
        Ok(())
    }

    /// The groups that will pass the next filter, in order of their keys.
    fn order_of_wanted(
        &self,
        closed: &ClosedGroups<'_>,
        context: Context<'_>,
    ) -> Result<Charged<Vec<u32>>> {
        let account = context.account;
        // If the filter fails, all rows go on to it. Those before the one that it fails on are then still written.
        let filter = self.next_filter.as_ref();
        let Some(Ok(wanted)) = filter.map(|filter| self.passing_groups(closed, filter, context))
        else {
            return closed.order(account);
        };
        let mut keys = Charged::empty(account);
        for groups in wanted.chunks(closed.groups_per_slice()) {
            keys.absorb(closed.keys_at(account, groups)?)?;
        }
        let mut order = sorted_order(account, keys.rows, &ascending(&keys.columns))?;
        for position in order.in_place() {
            *position = wanted[*position as usize];
        }
        Ok(order)
    }

    fn passing_groups(
        &self,
        closed: &ClosedGroups<'_>,
        filter: &NextFilter,
        context: Context<'_>,
    ) -> Result<Charged<Vec<u32>>> {
        let mut groups = Charged::new(context.account, Vec::new());
        self.emit_as_they_are(closed, context, &mut |first_group, rows| {
            (context.pause)();
            let passing = filter.passing_rows(rows, context)?;
            groups.grow(growth_bytes(&groups, passing.len()), |groups| {
                groups.extend(passing.iter().map(|row| first_group + row));
            })
        })?;
        Ok(groups)
    }

    /// Emits the rows of some groups, whose times and keys are `table`.
    fn emit_slice(
        &self,
        windows: &PartialAggregate,
        mut table: Table,
        groups: &[u32],
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        let rowtimes = table.columns[0].words().iter();
        let starts: Vec<i64> = rowtimes.map(|&rowtime| self.start_of(rowtime)).collect();
        table.columns.insert(1, starts.into());
        let first_call = table.columns.len();
        windows.emit_results(context.account, table, groups, &mut |mut results| {
            for sample in &self.distinct_samples {
                sample.insert_column(
                    &mut results,
                    first_call,
                    windows,
                    groups,
                    context.loss_log,
                )?;
            }
            emit(results)
        })
    }

    fn start_of(&self, rowtime: i64) -> i64 {
        match self.shape {
            Some(shape) => rowtime.saturating_sub(shape.size_ns - 1),
            None => START,
        }
    }
}

impl Operator for Windows {
    /// Rows come this way only from another operator with state. Otherwise the parallel stage updates the panes.
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        self.panes.update(&table, context)
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let mut has_emitted = false;
        let mut emit_closed = |closed: ClosedGroups<'_>| {
            has_emitted = true;
            self.rows.emit(&closed, context, emit)
        };
        if let Some(hops) = &mut self.hops {
            self.panes.close(watermark, context, &mut |closed| {
                hops.add(closed.into_partial(context.account, &self.panes.calls)?)
            })?;
            return hops.close(watermark, context.account, &mut emit_closed);
        }
        self.panes.close(watermark, context, &mut emit_closed)?;

        // With no GROUP BY, an aggregate has its one row even where there was no input.
        let has_one_group = self.rows.shape.is_none() && self.panes.keys.is_empty();
        if has_one_group && watermark == END && !has_emitted {
            let mut empty = PartialAggregate::new(context.account, &self.panes.calls);
            empty.add_groups(&Table::new(1, vec![vec![END - 1].into()]))?;
            self.rows
                .emit(&ClosedGroups::Sorted(empty), context, emit)?;
        }
        Ok(())
    }

    fn idle_until(&self) -> i64 {
        let next_hop = self.hops.as_ref().map_or(END, Hops::next_rowtime);
        next_hop.min(self.panes.first_open_pane().unwrap_or(END))
    }

    #[cfg(feature = "agents")]
    fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        self.panes.save(account, writer)?;
        self.hops.as_ref().map_or(Ok(()), |hops| hops.save(writer))
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.panes.load(account, reader)?;
        match &mut self.hops {
            Some(hops) => hops.load(account, self.panes.keys.len(), reader),
            None => Ok(()),
        }
    }
}
