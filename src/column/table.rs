//! Columns of equal length. A table may have rows and no columns, as `count(*)` needs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Column;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "(u32, Vec<Column>)")]
pub struct Table {
    pub rows: usize,
    pub columns: Vec<Column>,
}

impl TryFrom<(u32, Vec<Column>)> for Table {
    type Error = &'static str;

    fn try_from((rows, columns): (u32, Vec<Column>)) -> Result<Self, Self::Error> {
        let is_even = columns.iter().all(|column| column.len() == rows as usize);
        if is_even {
            Ok(Self::new(rows as usize, columns))
        } else {
            Err("the columns differ in length")
        }
    }
}

impl Table {
    pub fn new(rows: usize, columns: Vec<Column>) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { rows, columns }
    }

    pub fn empty(width: usize) -> Self {
        Self::new(0, vec![Column::default(); width])
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self::new(
            rows.len(),
            self.columns
                .iter()
                .map(|column| column.slice(rows.clone()))
                .collect(),
        )
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self::new(
            rows.len(),
            self.columns
                .iter()
                .map(|column| column.take(rows))
                .collect(),
        )
    }

    pub fn pick(&self, columns: &[usize]) -> Self {
        Self::new(
            self.rows,
            columns
                .iter()
                .map(|&column| self.columns[column].clone())
                .collect(),
        )
    }

    pub fn append(&mut self, other: &Self) {
        if self.rows == 0 {
            *self = Self::new(
                other.rows,
                other.columns.iter().map(Column::compacted).collect(),
            );
        } else if other.rows > 0 {
            self.columns
                .iter_mut()
                .zip(&other.columns)
                .for_each(|(column, more)| column.append(more));
            self.rows += other.rows;
        }
    }

    /// Removes and returns the first `rows` rows.
    pub fn split_front(&mut self, rows: usize) -> Self {
        let front = self.slice(0..rows);
        *self = if rows == self.rows {
            Self::empty(self.columns.len())
        } else {
            self.slice(rows..self.rows)
        };
        front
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

/// The places of the verdicts that are true. Every place is written, so no branch depends on the data.
pub fn rows_where(verdicts: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let (mut rows, mut count) = (vec![0; verdicts.len()], 0);
    for (row, verdict) in verdicts.enumerate() {
        rows[count] = row as u32;
        count += usize::from(verdict);
    }
    rows.truncate(count);
    rows
}
