//! Columns of equal length. A table may have rows and no columns, as `count(*)` needs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::array::Column;
use super::view::View;

/// Rows, stored as columns. Clones and slices share their storage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "UncheckedTable")]
pub struct Table {
    /// The length of every column.
    pub rows: usize,
    pub columns: Vec<Column>,
}

/// A table as it was deserialised, whose columns may differ in length.
#[derive(Deserialize)]
struct UncheckedTable {
    /// Narrower than in a [`Table`], so that a count which no row number could reach is refused.
    rows: u32,
    columns: Vec<Column>,
}

impl TryFrom<UncheckedTable> for Table {
    type Error = &'static str;

    fn try_from(table: UncheckedTable) -> Result<Self, Self::Error> {
        let rows = table.rows as usize;
        if table.columns.iter().any(|column| column.len() != rows) {
            return Err("the columns differ in length");
        }
        Ok(Self::new(rows, table.columns))
    }
}

impl Table {
    pub fn new(rows: usize, columns: Vec<Column>) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { rows, columns }
    }

    /// A table of `width` columns and no rows.
    pub fn empty(width: usize) -> Self {
        Self::new(0, vec![Column::default(); width])
    }

    /// A view of `rows`. It keeps all of this table's storage alive.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.clone()));
        Self::new(rows.len(), columns.collect())
    }

    /// A copy of the listed rows, in the order of the list.
    pub fn take(&self, rows: &[u32]) -> Self {
        let columns = self.columns.iter().map(|column| column.take(rows));
        Self::new(rows.len(), columns.collect())
    }

    /// As [`Self::take`], for rows that rise.
    pub fn take_rising(&self, rows: &[u32]) -> Self {
        let columns = self.columns.iter().map(|column| column.take_rising(rows));
        Self::new(rows.len(), columns.collect())
    }

    /// The columns at these positions, in the order of the list.
    pub fn pick(&self, columns: &[usize]) -> Self {
        let picked = columns.iter().map(|&column| self.columns[column].clone());
        Self::new(self.rows, picked.collect())
    }

    /// Adds the rows of `other` at the end. A table with no rows takes on the width of `other`.
    pub fn append(&mut self, other: &Self) {
        if self.rows == 0 {
            self.columns = other.columns.iter().map(Column::compacted).collect();
        } else {
            for (column, added) in self.columns.iter_mut().zip(&other.columns) {
                column.append(added);
            }
        }
        self.rows += other.rows;
    }

    /// Removes and returns the first `rows` rows.
    pub fn split_front(&mut self, rows: usize) -> Self {
        let front = self.slice(0..rows);
        // An empty slice would keep the storage alive.
        *self = if rows == self.rows {
            Self::empty(self.columns.len())
        } else {
            self.slice(rows..self.rows)
        };
        front
    }

    /// For reading many cells of each column.
    pub fn views(&self) -> Vec<View<'_>> {
        self.columns.iter().map(Column::view).collect()
    }

    /// The sum of [`Column::allocated_bytes`]. A buffer that two columns share counts twice.
    pub fn allocated_bytes(&self) -> usize {
        self.columns.iter().map(Column::allocated_bytes).sum()
    }

    /// The bytes of the visible rows.
    pub fn heap_bytes(&self) -> usize {
        self.columns.iter().map(Column::heap_bytes).sum()
    }
}
