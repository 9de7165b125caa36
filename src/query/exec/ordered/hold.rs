//! Rows that wait for the watermark, in order of their rowtime and then of arrival.

use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
use crate::query::exec::emit::slices;
use crate::query::exec::sorting::{ascending, sorted_order};

pub struct Hold {
    /// With no rowtime, rows wait for the end of the input.
    rowtime_column: Option<usize>,
    /// Whoever replaces it must keep its rows in order of their rowtime.
    pub table: Charged<Table>,
}

impl Hold {
    /// `width` matters only to a caller that reads the columns of a release with no rows.
    pub fn new(account: &Account, rowtime_column: Option<usize>, width: usize) -> Self {
        Self {
            rowtime_column,
            table: Charged::new(account, Table::empty(width)),
        }
    }

    /// Empty if there is no rowtime.
    fn rowtimes<'a>(&self, table: &'a Table) -> &'a [i64] {
        match self.rowtime_column {
            Some(column) if table.rows > 0 => table.columns[column].words(),
            _ => &[],
        }
    }

    /// [`END`] if it holds no row that has one.
    pub fn first_rowtime(&self) -> i64 {
        self.rowtimes(&self.table).first().copied().unwrap_or(END)
    }

    /// [`END`] if it holds no row that has one.
    pub fn last_rowtime(&self) -> i64 {
        self.rowtimes(&self.table).last().copied().unwrap_or(END)
    }

    pub fn push(&mut self, account: &Account, table: &Table) -> Result<()> {
        let held_rowtimes = self.rowtimes(&self.table);
        let new_rowtimes = self.rowtimes(table);
        let is_in_order = new_rowtimes.is_sorted() && held_rowtimes.last() <= new_rowtimes.first();
        if !is_in_order
            && let Some(rowtime_column) = self.rowtime_column
            && let Some(&min_new_rowtime) = new_rowtimes.iter().min()
        {
            let settled = held_rowtimes.partition_point(|&rowtime| rowtime <= min_new_rowtime);
            return self.merge_in(account, table, rowtime_column, settled);
        }
        self.table.append(table)
    }

    /// Sorts `table` together with the held rows that it overtakes, which are those after the first `settled`.
    fn merge_in(
        &mut self,
        account: &Account,
        table: &Table,
        rowtime_column: usize,
        settled: usize,
    ) -> Result<()> {
        let mut mixed = Charged::new(account, self.table.slice(settled..self.table.rows));
        mixed.append(table)?;
        let keys = ascending([&mixed.columns[rowtime_column]]);
        let order = sorted_order(account, mixed.rows, &keys)?;

        let settled_rows = self.table.slice(0..settled);
        *self.table.in_place() = settled_rows;
        for range in slices(mixed.rows, |range| mixed.slice(range).heap_bytes()) {
            let sorted = Charged::take_from(account, &mixed, &order[range])?;
            self.table.append(&sorted)?;
        }
        Ok(())
    }

    /// Takes out the rows whose rowtime is below `watermark`.
    pub fn release(&mut self, account: &Account, watermark: i64) -> Charged<Table> {
        let rows = if watermark == END {
            self.table.rows
        } else {
            self.rowtimes(&self.table)
                .partition_point(|&rowtime| rowtime < watermark)
        };
        self.table.split_front(account, rows)
    }
}
