//! The operations on a column that copy rows: repeating, gathering and appending.

use super::array::{Column, Data};
use super::buffer::Buffer;
use super::builder::Builder;
use super::cell::Cell;

/// In a list of rows to take, a row of NULLs.
pub const NO_ROW: u32 = u32::MAX;

impl Column {
    /// A column that has `cell` in each of its rows.
    pub fn repeat(cell: Cell<'_>, rows: usize) -> Self {
        match cell {
            Cell::Null => Self::with_nulls(vec![0; rows], Some(vec![false; rows])),
            Cell::Word(word) => vec![word; rows].into(),
            Cell::Bytes(_) => std::iter::repeat_n(cell, rows).collect(),
        }
    }

    /// The listed rows, in the order of the list. A row may be listed more than once.
    pub fn take(&self, rows: &[u32]) -> Self {
        let Some(words) = self.try_words() else {
            return rows.iter().map(|&row| self.cell(row as usize)).collect();
        };
        let valid = self.valid().map(|valid| gather(valid, rows));
        Self::with_nulls(gather(words, rows), valid)
    }

    /// As [`Self::take`], where a row may be [`NO_ROW`].
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        if !rows.contains(&NO_ROW) {
            return self.take(rows);
        }
        let cells = rows.iter().map(|&row| match row {
            NO_ROW => Cell::Null,
            _ => self.cell(row as usize),
        });
        cells.collect()
    }

    /// The same rows, copied out of any backing buffer that is more than twice their size.
    pub fn compacted(&self) -> Self {
        let data = match &self.data {
            Data::Words(words) => Data::Words(words.compacted()),
            Data::Strings { bounds, bytes } => Data::Strings {
                bounds: bounds.compacted(),
                bytes: bytes.compacted(),
            },
        };
        Self {
            data,
            valid: self.valid.as_ref().map(Buffer::compacted),
        }
    }

    /// Adds the rows of `other` at the end. If either column holds strings, the result does.
    pub fn append(&mut self, other: &Self) {
        let old_rows = self.len();
        let added_rows = other.len();
        if old_rows == 0 {
            *self = other.compacted();
            return;
        }
        if added_rows == 0 {
            return;
        }
        match (&mut self.data, &other.data) {
            (Data::Words(words), Data::Words(added)) => words.extend_from_slice(added),
            (
                Data::Strings { bounds, bytes },
                Data::Strings {
                    bounds: added_bounds,
                    bytes: added_bytes,
                },
            ) => {
                let old_end = bounds[old_rows];
                let added_start = added_bounds[0];
                let added_ends = added_bounds[1..].iter();
                bounds.grow(added_rows, |bounds| {
                    bounds.extend(added_ends.map(|end| end - added_start + old_end));
                });
                bytes.extend_from_slice(added_bytes);
            }
            (Data::Words(_), Data::Strings { .. }) => {
                *self = self.to_strings();
                return self.append(other);
            }
            (Data::Strings { .. }, Data::Words(_)) => return self.append(&other.to_strings()),
        }

        if self.valid.is_none() && other.valid.is_none() {
            return;
        }
        let valid = self
            .valid
            .get_or_insert_with(|| vec![true; old_rows].into());
        match other.valid() {
            Some(added) => valid.extend_from_slice(added),
            None => valid.grow(added_rows, |valid| {
                valid.resize(valid.len() + added_rows, true);
            }),
        }
    }

    /// The same values, with each word stored as a string.
    fn to_strings(&self) -> Self {
        let mut builder = Builder::with_capacity(self.len());
        builder.switch_to_strings();
        for cell in self.cells() {
            builder.push(cell);
        }
        builder.finish()
    }
}

#[inline]
fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_strings_mix_in_a_queue() {
        let cells = [
            Cell::Word(1),
            Cell::Null,
            Cell::Bytes(b"a long one"),
            Cell::Word(2),
            Cell::Bytes(b""),
        ];
        let mut queue = Column::default();
        for cell in cells {
            queue.append(&Column::repeat(cell, 2));
            queue = queue.slice(1..queue.len());
        }
        let expected = [cells[2], cells[3], cells[3], cells[4], cells[4]];
        assert!(queue.cells().eq(expected));
        let taken = queue.take_or_null(&[1, NO_ROW]);
        assert!(taken.cells().eq([Cell::Word(2), Cell::Null]));
    }

    #[test]
    fn a_slice_keeps_its_buffer_alive_until_an_append() {
        let whole = Column::repeat(Cell::Word(1), 1_000);
        let mut front = whole.slice(0..10);
        assert_eq!(front.heap_bytes(), 80);
        assert_eq!(front.allocated_bytes(), 8_000);

        let mut queue = Column::default();
        queue.append(&front);
        assert_eq!(queue.allocated_bytes(), 80);

        drop(whole);
        front.append(&queue);
        assert_eq!(front.allocated_bytes(), 160);
    }
}
