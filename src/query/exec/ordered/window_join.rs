//! Joins the rows of equal windows, by sorting both sides together.
//!
//! Output is in order of window and keys, then of the left rows, then of the right.

use super::hold::Hold;
use super::join::{Join, JoinOutput, JoinSide, LEFT_INPUT, has_null};
use super::operator::Operator;
use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;
use crate::query::exec::sorting::{ascending, sorted_rows};

pub struct WindowJoin {
    join: Join,
    /// Each side's rows in windows that have not closed, with their keys.
    left: Hold,
    right: Hold,
}

impl WindowJoin {
    pub fn new(join: Join) -> Self {
        Self {
            left: Hold::new(Some(join.left.time_column())),
            right: Hold::new(Some(join.right.time_column())),
            join,
        }
    }
}

/// A side's rows whose rowtime is below `watermark`. The table has the side's columns even if there are none.
fn release(
    hold: &mut Hold,
    side: &JoinSide,
    account: &Account,
    watermark: i64,
) -> Result<Charged<Table>> {
    let table = hold.release(account, watermark)?;
    if table.rows == 0 {
        return Ok(Charged::new(account, Table::empty(side.width_with_keys())));
    }
    Ok(table)
}

impl Operator for WindowJoin {
    fn push(
        &mut self,
        input: usize,
        table: Table,
        context: Context<'_>,
        _: Emit<'_>,
    ) -> Result<()> {
        if input == LEFT_INPUT {
            let table = self.join.left.with_keys(table, context)?;
            self.left.push(context.account, &table)
        } else {
            let table = self.join.right.with_keys(table, context)?;
            self.right.push(context.account, &table)
        }
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let account = context.account;
        if watermark <= self.idle_until() && watermark != END {
            return Ok(());
        }
        let left = release(&mut self.left, &self.join.left, account, watermark)?;
        let right = release(&mut self.right, &self.join.right, account, watermark)?;
        // The left rows come first, and the sort is stable, so they also come first among rows of equal keys.
        let mut keys = Charged::new(account, self.join.left.keys_of(&left));
        keys.append(&self.join.right.keys_of(&right))?;
        let first_right_row = left.rows as u32;
        let sorted = sorted_rows(account, keys.rows, &ascending(&keys.columns))?;

        let mut output = JoinOutput::new(&self.join, &left, &right, context, emit)?;
        let mut start = 0;
        for ties in sorted.ranks.chunk_by(|a, b| a == b) {
            let rows = &sorted.order[start..start + ties.len()];
            start += ties.len();
            let left_count = rows.partition_point(|&row| row < first_right_row);
            let (left_rows, right_rows) = rows.split_at(left_count);
            let partners = if has_null(&keys.columns, rows[0] as usize) {
                &[]
            } else {
                right_rows
            };
            for &row in left_rows {
                for partner in partners {
                    output.offer(row, partner - first_right_row)?;
                }
                output.finish_left_row(row)?;
            }
            for row in right_rows {
                output.finish_right_row(row - first_right_row)?;
            }
        }
        output.flush()
    }

    fn idle_until(&self) -> i64 {
        self.left.first_rowtime().min(self.right.first_rowtime())
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        self.left.save(writer);
        self.right.save(writer);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.left.load(account, reader)?;
        self.right.load(account, reader)
    }
}
