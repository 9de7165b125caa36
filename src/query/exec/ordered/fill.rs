//! Adds a row for each empty window to those of an aggregate that has no keys.
//!
//! Only the windows that overlap the input's extent are filled. One that was wholly lost is not known to be empty, and
//! is not filled. Nor is one that a live clock has stepped over.

use super::demand::Demand;
use super::operator::Operator;
use super::windows::Windows;
use crate::column::text::to_string;
use crate::column::time::{END, START};
use crate::column::{Cell, Table, Type};
use crate::error::Result;
#[cfg(feature = "agents")]
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_ROWS, Emit, emit_charged};
use crate::query::exec::loss_log::LossLog;
use crate::query::plan::{Call, Grouping, WindowShape};

/// The most empty windows in a row that are filled, so that a jump of the clock can't make endless rows.
const MAX_GAP_WINDOWS: usize = 100_000;

pub struct Fill {
    shape: WindowShape,
    /// The aggregate's own windows, which give a row's start.
    grouped_shape: WindowShape,
    calls: Vec<Call>,
    /// The aggregate's row for no input, once that has been needed.
    empty_row: Option<Table>,
    /// Every window whose rowtime is below this has been dealt with.
    filled_to: i64,
    /// How many windows have been filled since the last that had a row.
    gap_windows: usize,
    /// Whether the limit is for each advance. A live input's silence may go on for any time.
    is_live: bool,
    has_warned: bool,
}

/// Rows on their way out, as copies of those of `table`.
struct Output<'a> {
    /// The pushed rows, if any, and then the empty row.
    table: Table,
    rows: Vec<u32>,
    rowtimes: Vec<i64>,
    grouped_shape: WindowShape,
    context: Context<'a>,
    emit: Emit<'a>,
}

impl Output<'_> {
    fn add(&mut self, row: usize, rowtime: i64) -> Result<()> {
        self.rows.push(row as u32);
        self.rowtimes.push(rowtime);
        if self.rows.len() == EMIT_ROWS {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        let rowtimes = std::mem::take(&mut self.rowtimes);
        let start_of = |&rowtime: &i64| self.grouped_shape.window_of(rowtime).start;
        let starts: Vec<i64> = rowtimes.iter().map(start_of).collect();
        let mut table = Charged::take_from(self.context.account, &self.table, &rows)?;
        table.in_place().columns[0] = rowtimes.into();
        table.in_place().columns[1] = starts.into();
        emit_charged(table, self.emit)
    }
}

impl Fill {
    pub fn new(
        shape: WindowShape,
        grouped_shape: WindowShape,
        calls: &[Call],
        is_live: bool,
    ) -> Self {
        Self {
            shape,
            grouped_shape,
            calls: calls.to_vec(),
            empty_row: None,
            filled_to: START,
            gap_windows: 0,
            is_live,
            has_warned: false,
        }
    }

    fn output<'a>(
        &mut self,
        mut table: Table,
        context: Context<'a>,
        emit: Emit<'a>,
    ) -> Result<Output<'a>> {
        if self.empty_row.is_none() {
            // An aggregate of the whole input gives one row even if it has had none.
            let account = context.account;
            let mut whole = Windows::new(
                account,
                Grouping::Whole,
                &[],
                &self.calls,
                &Demand::default(),
                None,
            );
            whole.advance(END, Context::plain(account), &mut |row| {
                self.empty_row = Some(row);
                Ok(())
            })?;
        }
        table.append(self.empty_row.as_ref().expect("it has been made"));
        Ok(Output {
            table,
            rows: Vec::new(),
            rowtimes: Vec::new(),
            grouped_shape: self.grouped_shape,
            context,
            emit,
        })
    }

    /// Fills the windows whose rowtimes are below `until`.
    fn fill_to(&mut self, until: i64, log: &LossLog, output: &mut Output<'_>) -> Result<()> {
        let Some(extent) = log.extent() else {
            return Ok(());
        };
        let from = self.filled_to.max(*extent.start());
        let to = until.min(extent.end().saturating_add(self.shape.size_ns));
        self.filled_to = from.max(until);
        let mut rowtimes = self.shape.rowtimes(from..to);
        while let Some(rowtime) = rowtimes.next() {
            let window = self.shape.window_of(rowtime);
            if let Some(end) = log.end_of_skipped(&window) {
                rowtimes = self.shape.rowtimes(end.max(window.end)..to);
                continue;
            }
            if self.gap_windows == MAX_GAP_WINDOWS {
                self.warn_of_limit(window.start);
                break;
            }
            self.gap_windows += 1;
            if !log.is_wholly_lost(window) {
                output.add(output.table.rows - 1, rowtime)?;
            }
        }
        Ok(())
    }

    fn warn_of_limit(&mut self, start: i64) {
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "a gap has more than the limit of {MAX_GAP_WINDOWS} empty windows, \
                 so its rest, from {}, is not filled; use longer windows",
                to_string(Type::Time, Cell::Word(start))
            );
        }
    }
}

impl Operator for Fill {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let Some(log) = context.loss_log else {
            return emit(table);
        };
        let mut output = self.output(table.clone(), context, emit)?;
        for (row, &rowtime) in table.columns[0].words().iter().enumerate() {
            self.fill_to(rowtime, log, &mut output)?;
            output.add(row, rowtime)?;
            self.filled_to = self.filled_to.max(rowtime.saturating_add(1));
            self.gap_windows = 0;
        }
        output.flush()
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let Some(log) = context.loss_log.filter(|_| watermark > self.idle_until()) else {
            return Ok(());
        };
        let mut output = self.output(Table::default(), context, emit)?;
        self.fill_to(watermark, log, &mut output)?;
        if self.is_live {
            self.gap_windows = 0;
        }
        output.flush()
    }

    fn idle_until(&self) -> i64 {
        let mut rowtimes = self.shape.rowtimes(self.filled_to..END);
        rowtimes.next().unwrap_or(END)
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        writer.put(&self.filled_to);
        writer.put(&self.gap_windows);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, _: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.filled_to = reader.get()?;
        self.gap_windows = reader.get::<usize>()?.min(MAX_GAP_WINDOWS);
        Ok(())
    }
}
