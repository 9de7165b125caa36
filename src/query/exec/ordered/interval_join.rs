//! Joins rows that lie within a span of time of each other. Output is in order of the left rows, then of the right.
//!
//! Both sides come in order of time, so the right rows that a left row can meet are a sliding range. Only that range
//! is indexed, and so the work is linear in the input and the output.

use std::ops::RangeInclusive;

use super::join::{Join, JoinOutput, LEFT_INPUT};
use super::operator::Operator;
use super::range_index::RangeIndex;
use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;

pub struct IntervalJoin {
    join: Join,
    /// What a right row's time less a left row's may be.
    range_ns: RangeInclusive<i64>,
    /// The left rows whose partners may not all have come, with their keys.
    left: Charged<Table>,
    /// The right rows that a later left row may still meet, with their keys.
    right: Charged<Table>,
    right_index: RangeIndex,
}

impl IntervalJoin {
    pub fn new(account: &Account, join: Join, range_ns: RangeInclusive<i64>) -> Self {
        Self {
            left: Charged::new(account, Table::empty(join.left.width_with_keys())),
            right: Charged::new(account, Table::empty(join.right.width_with_keys())),
            right_index: RangeIndex::new(account),
            join,
            range_ns,
        }
    }
}

impl Operator for IntervalJoin {
    fn push(
        &mut self,
        input: usize,
        table: Table,
        context: Context<'_>,
        _: Emit<'_>,
    ) -> Result<()> {
        if input == LEFT_INPUT {
            self.left.append(&self.join.left.with_keys(table, context)?)
        } else {
            self.right
                .append(&self.join.right.with_keys(table, context)?)
        }
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let from_ns = *self.range_ns.start();
        let to_ns = *self.range_ns.end();
        // All the partners of a left row before this time have come.
        let complete_to = if watermark == END {
            END
        } else {
            watermark.saturating_sub(to_ns.max(0))
        };
        let left_time_column = self.join.left.time_column();
        let complete_rows = self.left.columns[left_time_column]
            .words()
            .partition_point(|&time| time < complete_to);
        let left = self.left.split_front(context.account, complete_rows);
        let left_times = left.columns[left_time_column].words();
        let left_keys = &left.columns[left_time_column + 1..];
        let right_time_column = self.join.right.time_column();
        let right_times = self.right.columns[right_time_column].words();
        let right_keys = &self.right.columns[right_time_column + 1..];

        let index = &mut self.right_index;
        let mut output = JoinOutput::new(&self.join, &left, &self.right, context, emit)?;
        for (row, &time) in left_times.iter().enumerate() {
            index.drop_before(right_times, time.saturating_add(from_ns));
            index.add_through(right_times, right_keys, time.saturating_add(to_ns))?;
            for partner in index.matches(left_keys, row) {
                output.offer(row as u32, partner)?;
            }
            output.finish_left_row(row as u32)?;
        }
        output.flush()?;
        drop(output);

        index.drop_before(right_times, complete_to.saturating_add(from_ns));
        // The first left row can wait for the whole span. Indexing its partners as they come spreads that work out.
        if let Some(&time) = self.left.columns[left_time_column].words().first() {
            index.drop_before(right_times, time.saturating_add(from_ns));
            index.add_through(right_times, right_keys, time.saturating_add(to_ns))?;
        }
        let dropped_rows = index.settle()?;
        self.right.split_front(context.account, dropped_rows);
        Ok(())
    }

    fn idle_until(&self) -> i64 {
        let left_times = self.left.columns[self.join.left.time_column()].words();
        left_times.first().copied().unwrap_or(END)
    }

    /// The index is not saved. It is made again as the left rows call for it.
    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        writer.put(&*self.left);
        writer.put(&*self.right);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.left = reader.get_table(account)?;
        self.right = reader.get_table(account)?;
        Ok(())
    }
}
