//! ORDER BY, with its OFFSET and LIMIT, for each rowtime or for the whole input.

use super::hold::Hold;
use super::operator::Operator;
use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_BYTES, EMIT_ROWS, Emit, emit_rows};
use crate::query::exec::sorting::{ascending, sorted_order};
use crate::query::plan::{Expr, SortKey};

/// With a LIMIT, the held rows are pruned once they are this many times those that the last pruning left, and a
/// slice more. Each row is then sorted a bounded number of times on average.
const PRUNE_GROWTH_FACTOR: usize = 2;

pub struct Sort {
    inputs: Vec<SortInput>,
    rowtime_column: Option<usize>,
    keys: Vec<SortKey>,
    /// How many rows of each rowtime are left out at the start.
    skip: usize,
    /// The position after the last row of each rowtime that is wanted; `None` with no LIMIT.
    end: Option<usize>,
}

struct SortInput {
    hold: Hold,
    /// How many rows the last pruning left.
    rows_after_pruning: usize,
}

impl SortInput {
    fn is_worth_pruning(&self) -> bool {
        let table = &self.hold.table;
        let extra_rows = table
            .rows
            .saturating_sub(PRUNE_GROWTH_FACTOR * self.rows_after_pruning);
        extra_rows > EMIT_ROWS || extra_rows * (table.heap_bytes() / table.rows) > EMIT_BYTES
    }
}

impl Sort {
    pub fn new(
        account: &Account,
        inputs: usize,
        rowtime_column: Option<usize>,
        keys: Vec<SortKey>,
        skip: u64,
        limit: Option<u64>,
    ) -> Self {
        let new_input = |_| SortInput {
            hold: Hold::new(account, rowtime_column, 0),
            rows_after_pruning: 0,
        };
        Self {
            inputs: (0..inputs).map(new_input).collect(),
            rowtime_column,
            keys,
            skip: skip as usize,
            end: limit.map(|limit| skip.saturating_add(limit) as usize),
        }
    }

    /// The rows of `table` in order. Of each rowtime, the first `skip` and those beyond the LIMIT are left out.
    fn wanted_rows(
        &self,
        table: &Table,
        skip: usize,
        context: Context<'_>,
    ) -> Result<Charged<Vec<u32>>> {
        let rowtimes = self.rowtime_column.map(|column| &table.columns[column]);
        let exprs: Vec<Expr> = self.keys.iter().map(|key| key.expr.clone()).collect();
        let values = context.evaluate(table, &exprs)?;
        let mut sort_columns = ascending(rowtimes);
        for (column, key) in values.columns.iter().zip(&self.keys) {
            sort_columns.push((column, key.direction));
        }
        let order = sorted_order(context.account, table.rows, &sort_columns)?;

        let end = self.end.unwrap_or(usize::MAX);
        if skip == 0 && end >= table.rows {
            return Ok(order);
        }
        let rowtimes = rowtimes.map(|rowtimes| rowtimes.words());
        let have_same_rowtime = |&a: &u32, &b: &u32| {
            rowtimes.is_none_or(|rowtimes| rowtimes[a as usize] == rowtimes[b as usize])
        };
        Charged::build(context.account, order.charged_bytes(), || {
            let mut wanted = Vec::new();
            for rows in order.chunk_by(have_same_rowtime) {
                wanted.extend(rows.iter().take(end).skip(skip));
            }
            Ok(wanted)
        })
    }
}

impl Operator for Sort {
    fn push(
        &mut self,
        input: usize,
        table: Table,
        context: Context<'_>,
        _: Emit<'_>,
    ) -> Result<()> {
        self.inputs[input].hold.push(context.account, &table)?;
        if self.end.is_some() && self.inputs[input].is_worth_pruning() {
            // Rows within the OFFSET stay, since they decide which rows come after it.
            let held = &self.inputs[input].hold.table;
            let best_rows = self.wanted_rows(held, 0, context)?;
            let best = Charged::take_from(context.account, held, &best_rows)?;
            self.inputs[input].rows_after_pruning = best.rows;
            self.inputs[input].hold.table = best;
        }
        Ok(())
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let mut table = Charged::empty(context.account);
        for input in &mut self.inputs {
            table.absorb(input.hold.release(context.account, watermark))?;
        }
        if table.rows == 0 {
            return Ok(());
        }
        let rows = self.wanted_rows(&table, self.skip, context)?;
        emit_rows(context.account, &table, &rows, emit)
    }

    fn idle_until(&self) -> i64 {
        let first_rowtimes = self.inputs.iter().map(|input| input.hold.first_rowtime());
        first_rowtimes.min().unwrap_or(END)
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        for input in &self.inputs {
            writer.put(&*input.hold.table);
        }
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        for input in &mut self.inputs {
            input.hold.table = reader.get_table(account)?;
        }
        Ok(())
    }
}
