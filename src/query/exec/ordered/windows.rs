//! Turns closed panes into the rows of their windows. Hopping windows share panes, and empty ones cost nothing.
//!
//! A window's rowtime is its last nanosecond. A row has the rowtime, the window's start, the keys and the calls' results.

use std::ops::Range;
use std::sync::Arc;

use super::distinct_samples::DistinctSample;
use super::operator::Operator;
use crate::column::Table;
use crate::column::time::{END, START};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::aggregate::{MergeTarget, Panes, PartialAggregate};
use crate::query::exec::charged::{Charged, take_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_ROWS, Emit, ranges, row_list, rows_per_emit};
use crate::query::plan::WindowShape;

/// Hopping windows are merged together until they have this many groups of panes between them. More would spread the
/// fixed cost of a merge further, and hold more merged state at once.
const MIN_MERGED_GROUPS: usize = EMIT_ROWS / 8;

pub struct Windows {
    panes: Arc<Panes>,
    /// `None` for the whole input.
    shape: Option<WindowShape>,
    /// Closed panes, in order. Those at the front may be needed by no later hopping window.
    history: PartialAggregate,
    /// Every hopping window whose rowtime is below this has been emitted.
    emitted_to: i64,
    /// The calls that `panes` has no state for.
    distinct_samples: Vec<DistinctSample>,
}

/// A hopping window that has rows.
struct HopWindow {
    rowtime: i64,
    /// Its panes' groups in the history.
    groups: Range<usize>,
}

impl Windows {
    pub fn new(
        account: &Account,
        panes: Arc<Panes>,
        shape: Option<WindowShape>,
        distinct_samples: Vec<DistinctSample>,
    ) -> Self {
        Self {
            history: PartialAggregate::new(account, &panes.calls),
            panes,
            shape,
            emitted_to: START,
            distinct_samples,
        }
    }

    pub fn panes(&self) -> &Arc<Panes> {
        &self.panes
    }

    fn start_of(&self, rowtime: i64) -> i64 {
        match self.shape {
            Some(shape) => rowtime.saturating_sub(shape.size_ns - 1),
            None => START,
        }
    }

    /// Emits a row for each group, whose time is its window's rowtime.
    fn emit_groups(
        &self,
        context: Context<'_>,
        windows: &PartialAggregate,
        emit: Emit<'_>,
    ) -> Result<()> {
        let max_rows = rows_per_emit(windows.group_count(), windows.charged_bytes());
        for groups in ranges(0..windows.group_count(), max_rows) {
            let rowtimes = &windows.times()[groups.clone()];
            let starts: Vec<i64> = rowtimes
                .iter()
                .map(|&rowtime| self.start_of(rowtime))
                .collect();
            let mut table = windows.keys.slice(groups.clone());
            table.columns.insert(1, starts.into());
            let groups = row_list(groups);
            windows.emit_results(context.account, table, &groups, &mut |mut results| {
                for sample in &self.distinct_samples {
                    sample.insert_column(&mut results, windows, &groups, context.loss_log);
                }
                emit(results)
            })?;
        }
        Ok(())
    }

    /// The first window that has not been emitted and holds a pane of the history.
    fn next_window(&self, shape: WindowShape) -> Option<HopWindow> {
        let panes = self.history.times();
        let slide_ns = i128::from(shape.slide_ns);
        let size_ns = i128::from(shape.size_ns);
        let first_start_holding =
            |time: i64| ((i128::from(time) - size_ns).div_euclid(slide_ns) + 1) * slide_ns;

        let mut start = first_start_holding(self.emitted_to);
        loop {
            let first_group = panes.partition_point(|&pane| i128::from(pane) < start);
            let start_with_rows = first_start_holding(*panes.get(first_group)?);
            if start_with_rows <= start {
                let rowtime = i64::try_from(start + size_ns - 1).ok()?;
                let end_group = panes.partition_point(|&pane| pane <= rowtime);
                return Some(HopWindow {
                    rowtime,
                    groups: first_group..end_group,
                });
            }
            start = start_with_rows;
        }
    }

    /// Emits the hopping windows that end before `watermark`.
    fn emit_hops(
        &mut self,
        context: Context<'_>,
        shape: WindowShape,
        watermark: i64,
        emit: Emit<'_>,
    ) -> Result<()> {
        loop {
            let mut windows = Vec::new();
            let mut group_count = 0;
            while group_count < MIN_MERGED_GROUPS
                && let Some(window) = self.next_window(shape)
                && window.rowtime < watermark
            {
                self.emitted_to = window.rowtime + 1;
                group_count += window.groups.len();
                windows.push(window);
            }
            if windows.is_empty() {
                return Ok(());
            }
            let merged = self.merge_windows(context.account, &windows, group_count)?;
            self.emit_groups(context, &merged, emit)?;
        }
    }

    /// Merges the panes of each window. `group_count` is the sum of the windows' groups.
    fn merge_windows(
        &self,
        account: &Account,
        windows: &[HopWindow],
        group_count: usize,
    ) -> Result<PartialAggregate> {
        let groups = Charged::build(account, group_count * size_of::<u32>(), || {
            let mut groups = Vec::with_capacity(group_count);
            for window in windows {
                groups.extend(window.groups.start as u32..window.groups.end as u32);
            }
            Ok(groups)
        })?;
        let history_keys = &self.history.keys.columns;
        let keys = Charged::build(account, take_bytes(history_keys, &groups), || {
            let mut rowtimes = Vec::with_capacity(group_count);
            for window in windows {
                rowtimes.resize(rowtimes.len() + window.groups.len(), window.rowtime);
            }
            let mut columns = vec![rowtimes.into()];
            columns.extend(history_keys[1..].iter().map(|column| column.take(&groups)));
            Ok(Table::new(group_count, columns))
        })?;
        let mut target = MergeTarget::new(account, &self.panes.calls, keys)?;
        target
            .partial
            .merge(&self.history, &groups, &target.group_of_row)?;
        Ok(target.partial)
    }

    /// Drops the panes that no later window holds, once they are the larger part of the history.
    fn trim_history(&mut self, account: &Account, shape: WindowShape) -> Result<()> {
        let group_count = self.history.group_count();
        let first_needed = match self.next_window(shape) {
            Some(window) => window.groups.start,
            None => group_count,
        };
        if first_needed > group_count - first_needed {
            let mut needed = PartialAggregate::new(account, &self.panes.calls);
            needed.copy_range(&self.history, first_needed..group_count)?;
            self.history = needed;
        }
        Ok(())
    }
}

impl Operator for Windows {
    /// Rows come this way only from another operator with state. Otherwise the parallel stage updates the panes.
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        self.panes.update(&table, context)
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let account = context.account;
        let closed = self.panes.close(account, watermark, context.pause)?;
        if let Some(shape) = self.shape
            && shape.slide_ns != shape.size_ns
        {
            if let Some(closed) = closed {
                self.history.copy_range(&closed, 0..closed.group_count())?;
            }
            self.emit_hops(context, shape, watermark, emit)?;
            self.trim_history(account, shape)?;
        } else if let Some(closed) = closed {
            self.emit_groups(context, &closed, emit)?;
        } else if self.shape.is_none() && self.panes.keys.is_empty() && watermark == END {
            // With no GROUP BY, an aggregate has its one row even where there was no input.
            let mut empty = PartialAggregate::new(account, &self.panes.calls);
            empty.add_groups(&Table::new(1, vec![vec![END - 1].into()]))?;
            self.emit_groups(context, &empty, emit)?;
        }
        Ok(())
    }

    fn idle_until(&self) -> i64 {
        let next_hop = self.shape.and_then(|shape| self.next_window(shape));
        let next_hop_rowtime = next_hop.map_or(END, |window| window.rowtime);
        next_hop_rowtime.min(self.panes.first_open_pane().unwrap_or(END))
    }

    #[cfg(feature = "agents")]
    fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        self.panes.save(account, writer)?;
        self.history.save(writer);
        writer.put(&self.emitted_to);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        let panes = &self.panes;
        panes.load(account, reader)?;
        self.history = PartialAggregate::load(account, &panes.calls, panes.keys.len(), reader)?;
        self.emitted_to = reader.get()?;
        Ok(())
    }
}
