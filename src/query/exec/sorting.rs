//! The stable sort of `column`, with its memory charged, in the forms that operators need.

use super::charged::{Charged, Measured};
use crate::column::{Column, Direction, Table, order_by, rows_in, sort, sort_bytes};
use crate::error::Result;
use crate::memory::Account;

/// A column to sort by, and which way.
pub type SortColumn<'a> = (&'a Column, Direction);

/// Rows in order, and which of them tie.
pub struct SortedRows {
    pub order: Vec<u32>,
    /// For each position in `order`, how many distinct keys come before it.
    pub ranks: Vec<u32>,
}

impl Measured for SortedRows {
    fn resident_bytes(&self) -> usize {
        self.order.resident_bytes() + self.ranks.resident_bytes()
    }
}

/// The distinct keys among some rows, numbered in ascending order.
pub struct DistinctKeys {
    /// For each key, one row that has it.
    pub row_of_key: Vec<u32>,
    pub key_of_row: Vec<u32>,
}

impl Measured for DistinctKeys {
    fn resident_bytes(&self) -> usize {
        self.row_of_key.resident_bytes() + self.key_of_row.resident_bytes()
    }
}

pub fn ascending<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<SortColumn<'a>> {
    columns
        .into_iter()
        .map(|column| (column, Direction::default()))
        .collect()
}

fn peak_bytes(rows: usize, keys: &[SortColumn<'_>]) -> usize {
    let columns: Vec<&Column> = keys.iter().map(|&(column, _)| column).collect();
    sort_bytes(rows, &columns)
}

pub fn sorted_order(
    account: &Account,
    rows: usize,
    keys: &[SortColumn<'_>],
) -> Result<Charged<Vec<u32>>> {
    Charged::build(account, peak_bytes(rows, keys), || {
        Ok(order_by(rows, keys.iter().copied()))
    })
}

pub fn sorted_rows(
    account: &Account,
    rows: usize,
    keys: &[SortColumn<'_>],
) -> Result<Charged<SortedRows>> {
    Charged::build(account, peak_bytes(rows, keys), || {
        let sorted = sort(rows, keys.iter().copied());
        Ok(SortedRows {
            order: sorted.order,
            ranks: sorted.ranks,
        })
    })
}

/// Numbers the distinct rows of `keys`.
pub fn distinct_keys(account: &Account, keys: &Table) -> Result<Charged<DistinctKeys>> {
    let columns = ascending(&keys.columns);
    // The result fits in the memory that the sort's packed keys have left.
    Charged::build(account, peak_bytes(keys.rows, &columns), || {
        let sorted = sort(keys.rows, columns.iter().copied());
        Ok(DistinctKeys {
            row_of_key: sorted.representatives(),
            key_of_row: sorted.rank_of_rows(),
        })
    })
}

/// Puts items that are in order of time in order of their keys too. `keys_of` is asked only for those that tie, which are
/// few as a rule.
pub fn order_ties<T: Copy>(
    account: &Account,
    items: &mut [T],
    time_of: impl Fn(T) -> i64,
    keys_of: impl FnOnce(&[T]) -> Result<Charged<Table>>,
) -> Result<()> {
    let mut is_tied = vec![false; items.len()];
    for (position, pair) in items.windows(2).enumerate() {
        if time_of(pair[0]) == time_of(pair[1]) {
            is_tied[position..position + 2].fill(true);
        }
    }
    let positions = rows_in(&is_tied);
    if positions.is_empty() {
        return Ok(());
    }
    let tied: Vec<T> = positions.iter().map(|&at| items[at as usize]).collect();
    let times = Column::from(Vec::from_iter(tied.iter().copied().map(time_of)));
    let keys = keys_of(&tied)?;
    let columns = ascending([&times].into_iter().chain(&keys.columns));
    let order = sorted_order(account, tied.len(), &columns)?;
    for (&position, &source) in positions.iter().zip(order.iter()) {
        items[position as usize] = tied[source as usize];
    }
    Ok(())
}

/// A copy of `table` in ascending order of one column.
pub fn sort_by_column(account: &Account, table: &Table, column: usize) -> Result<Charged<Table>> {
    let order = sorted_order(account, table.rows, &ascending([&table.columns[column]]))?;
    Charged::build(account, table.heap_bytes(), || Ok(table.take(&order)))
}
