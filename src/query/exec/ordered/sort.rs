//! ORDER BY, with its OFFSET and LIMIT, for each rowtime or for the whole input.

use super::hold::Hold;
use super::operator::Operator;
use crate::column::time::END;
use crate::column::{Cell, Column, Direction, Table, rows_in};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_BYTES, EMIT_ROWS, Emit, emit_rows};
use crate::query::exec::sorting::sorted_order;
use crate::query::plan::{Expr, SortKey};

/// With a LIMIT, the held rows are pruned once they are this many times those that the last pruning left, and a
/// slice more. Each row is then sorted a bounded number of times on average.
const PRUNE_GROWTH_FACTOR: usize = 2;

/// With fewer rows than this for each that is wanted, all are sorted.
const MIN_ROWS_PER_WANTED_ROW: usize = 4;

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
    /// `newest` is the table that was pushed last.
    fn is_worth_pruning(&self, newest: &Table) -> bool {
        let extra_rows = self
            .hold
            .rows()
            .saturating_sub(PRUNE_GROWTH_FACTOR * self.rows_after_pruning);
        extra_rows > EMIT_ROWS || extra_rows * (newest.heap_bytes() / newest.rows) > EMIT_BYTES
    }
}

impl Sort {
    pub fn new(
        inputs: usize,
        rowtime_column: Option<usize>,
        keys: Vec<SortKey>,
        skip: u64,
        limit: Option<u64>,
    ) -> Self {
        let new_input = |_| SortInput {
            hold: Hold::new(rowtime_column),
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
        let mut columns = Vec::from_iter(rowtimes.cloned());
        columns.extend(values.columns.iter().cloned());
        let columns = Table::new(table.rows, columns);
        let order = match self.candidates(rowtimes, &values, context.account)? {
            Some(candidates) => {
                let columns = Charged::take_from(context.account, &columns, &candidates)?;
                let mut order = self.sort(&columns, context.account)?;
                for position in order.in_place() {
                    *position = candidates[*position as usize];
                }
                order
            }
            None => self.sort(&columns, context.account)?,
        };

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

    /// A top ten of the whole input that starts with NULL is seldom what was meant.
    fn warn_of_leading_null(
        &self,
        table: &Table,
        first_row: u32,
        context: Context<'_>,
    ) -> Result<()> {
        let is_top_of_all = self.rowtime_column.is_none() && self.end.is_some();
        if let Some(key) = self.keys.first()
            && is_top_of_all
            && key.has_nulls_first_unasked
        {
            let row = Charged::take_from(context.account, table, &[first_row])?;
            let value = context.evaluate(&row, std::slice::from_ref(&key.expr))?;
            if value.columns[0].cell(0) == Cell::Null {
                tracing::warn!(
                    "DESC put NULLs first, as in PostgreSQL; for the greatest values, write DESC NULLS LAST"
                );
            }
        }
        Ok(())
    }

    /// `columns` has any rowtime, and then the values of the keys.
    fn sort(&self, columns: &Table, account: &Account) -> Result<Charged<Vec<u32>>> {
        let of_rowtime = self.rowtime_column.map(|_| Direction::default());
        let of_keys = self.keys.iter().map(|key| key.direction);
        let directions = of_rowtime.into_iter().chain(of_keys);
        let sort_columns: Vec<_> = columns.columns.iter().zip(directions).collect();
        sorted_order(account, columns.rows, &sort_columns)
    }

    /// The rows that their first key alone does not put beyond the LIMIT, in rising order. `None` if all must be sorted.
    fn candidates(
        &self,
        rowtimes: Option<&Column>,
        values: &Table,
        account: &Account,
    ) -> Result<Option<Charged<Vec<u32>>>> {
        let first_key = values.columns.first().filter(|key| key.valid().is_none());
        let (Some(end), Some(words)) = (self.end, first_key.and_then(Column::try_words)) else {
            return Ok(None);
        };
        if end.saturating_mul(MIN_ROWS_PER_WANTED_ROW) > values.rows {
            return Ok(None);
        }
        // Inverting every bit reverses the order.
        let inversion = -i64::from(self.keys[0].direction.descending);
        let run_lengths: Vec<usize> = match rowtimes {
            Some(rowtimes) => rowtimes
                .words()
                .chunk_by(|a, b| a == b)
                .map(<[i64]>::len)
                .collect(),
            None => vec![values.rows],
        };
        let candidates = Charged::build(account, size_of_val(words), || {
            let mut is_candidate = Vec::with_capacity(words.len());
            for length in run_lengths {
                let run = words[is_candidate.len()..][..length].iter();
                let run = run.map(|word| word ^ inversion);
                let mut bound = i64::MAX;
                if end < length {
                    bound = *run.clone().collect::<Vec<_>>().select_nth_unstable(end).1;
                }
                is_candidate.extend(run.map(|word| word <= bound));
            }
            Ok(rows_in(&is_candidate))
        });
        candidates.map(Some)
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
        if self.end.is_some() && self.inputs[input].is_worth_pruning(&table) {
            // Rows within the OFFSET stay, since they decide which rows come after it.
            let held = self.inputs[input].hold.release(context.account, END)?;
            let best_rows = self.wanted_rows(&held, 0, context)?;
            let best = Charged::take_from(context.account, &held, &best_rows)?;
            drop(held);
            self.inputs[input].rows_after_pruning = best.rows;
            self.inputs[input].hold.push(context.account, &best)?;
        }
        Ok(())
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let mut table = Charged::empty(context.account);
        for input in &mut self.inputs {
            table.absorb(input.hold.release(context.account, watermark)?)?;
        }
        if table.rows == 0 {
            return Ok(());
        }
        let rows = self.wanted_rows(&table, self.skip, context)?;
        if let Some(&first_row) = rows.first() {
            self.warn_of_leading_null(&table, first_row, context)?;
        }
        emit_rows(context.account, &table, &rows, emit)
    }

    fn idle_until(&self) -> i64 {
        let first_rowtimes = self.inputs.iter().map(|input| input.hold.first_rowtime());
        first_rowtimes.min().unwrap_or(END)
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        for input in &self.inputs {
            input.hold.save(writer);
        }
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        for input in &mut self.inputs {
            input.hold.load(account, reader)?;
        }
        Ok(())
    }
}
