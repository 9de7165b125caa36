//! The operations on a column that copy rows: repeating, gathering and appending.

use std::sync::Arc;

use super::array::{Column, Data};
use super::buffer::Buffer;
use super::builder::Builder;
use super::cell::Cell;
use super::dictionary::Dictionary;

/// In a list of rows to take, a row of NULLs.
pub const NO_ROW: u32 = u32::MAX;

/// Rising rows are copied this many at a time where they are consecutive, if at most one row in [`MIN_ROWS_PER_GAP`] is
/// left out.
const RUN_ROWS: usize = 16;
const MIN_ROWS_PER_GAP: usize = 5;

/// A copy of a coded column keeps its dictionary unless that has over two strings for each row, and this many more.
const SPARE_STRINGS: usize = 64;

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
        self.take_with(rows, gather, gather)
    }

    /// As [`Self::take`], for rows that rise. It is quicker where most rows are taken.
    pub fn take_rising(&self, rows: &[u32]) -> Self {
        if rows.len() < self.len() - self.len() / MIN_ROWS_PER_GAP {
            return self.take(rows);
        }
        self.take_with(rows, gather_runs, gather_runs)
    }

    fn take_with(
        &self,
        rows: &[u32],
        gather_words: impl Fn(&[i64], &[u32]) -> Vec<i64>,
        gather_flags: impl Fn(&[bool], &[u32]) -> Vec<bool>,
    ) -> Self {
        let Some(words) = self.words_and_codes() else {
            let view = self.view();
            return rows.iter().map(|&row| view.cell(row as usize)).collect();
        };
        let valid = self.valid().map(|valid| gather_flags(valid, rows));
        let taken = Self::with_nulls(gather_words(words, rows), valid);
        match self.dictionary() {
            Some(dictionary) => taken.coded_by(dictionary),
            None => taken,
        }
    }

    /// As [`Self::take`], where a row may be [`NO_ROW`].
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        if !rows.contains(&NO_ROW) {
            return self.take(rows);
        }
        let view = self.view();
        let cells = rows.iter().map(|&row| match row {
            NO_ROW => Cell::Null,
            _ => view.cell(row as usize),
        });
        cells.collect()
    }

    /// A column of `len` rows, which has this one's values at the rising `rows` and is NULL elsewhere.
    pub fn spread(&self, rows: &[u32], len: usize) -> Self {
        let mut valid = vec![false; len];
        for (&row, cell) in rows.iter().zip(self.cells()) {
            valid[row as usize] = !cell.is_null();
        }
        let data = match &self.data {
            Data::Words(words) | Data::Coded { words, .. } => {
                let mut spread = vec![0; len];
                for (&row, &word) in rows.iter().zip(words.iter()) {
                    spread[row as usize] = word;
                }
                let spread = Self::with_nulls(spread, Some(valid));
                return match self.dictionary() {
                    Some(dictionary) => spread.coded_by(dictionary),
                    None => spread,
                };
            }
            Data::Strings { bounds, bytes } => {
                let mut spread = Vec::with_capacity(len + 1);
                for (&row, &start) in rows.iter().zip(bounds.iter()) {
                    spread.resize(row as usize + 1, start);
                }
                spread.resize(len + 1, bounds[rows.len()]);
                Data::Strings {
                    bounds: spread.into(),
                    bytes: bytes.clone(),
                }
            }
        };
        Self {
            data,
            valid: Some(valid.into()),
        }
    }

    /// The same rows, copied out of any backing buffer that is more than twice their size.
    pub fn compacted(&self) -> Self {
        let data = match &self.data {
            Data::Words(words) => Data::Words(words.compacted()),
            Data::Strings { bounds, bytes } => Data::Strings {
                bounds: bounds.compacted(),
                bytes: bytes.compacted(),
            },
            Data::Coded { .. } if self.has_mostly_unused_strings() => {
                return self.with_small_dictionary();
            }
            Data::Coded { words, dictionary } => Data::Coded {
                words: words.compacted(),
                dictionary: dictionary.clone(),
            },
        };
        Self {
            data,
            valid: self.valid.as_ref().map(Buffer::compacted),
        }
    }

    fn has_mostly_unused_strings(&self) -> bool {
        self.dictionary()
            .is_some_and(|dictionary| dictionary.len() > 2 * self.len() + SPARE_STRINGS)
    }

    /// The same rows, with a dictionary of their own if most of the present one is unused.
    pub fn with_small_dictionary(&self) -> Self {
        match &self.data {
            Data::Coded { words, dictionary } if self.has_mostly_unused_strings() => {
                let mut words = words.to_vec();
                let mut own = Dictionary::default();
                own.adopt(dictionary, &mut words);
                self.with_words(words).coded_by(&Arc::new(own))
            }
            _ => self.clone(),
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
        if self.has_mostly_unused_strings() {
            *self = self.compacted();
        }
        match (&mut self.data, &other.data) {
            (Data::Words(words) | Data::Coded { words, .. }, Data::Words(added)) => {
                words.extend_from_slice(added);
            }
            (Data::Words(words), Data::Coded { dictionary, .. }) => {
                let mut dictionary = dictionary.clone();
                if other.has_mostly_unused_strings() {
                    dictionary = Arc::default();
                }
                let mut words = std::mem::replace(words, Vec::new().into());
                append_codes(&mut words, &mut dictionary, other);
                self.data = Data::Coded { words, dictionary };
            }
            (Data::Coded { words, dictionary }, Data::Coded { .. }) => {
                append_codes(words, dictionary, other);
            }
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
            (_, Data::Strings { .. }) => {
                *self = self.to_strings();
                return self.append(other);
            }
            (Data::Strings { .. }, _) => return self.append(&other.to_strings()),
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

    /// The same values, with each stored as a string.
    pub fn to_strings(&self) -> Self {
        let mut builder = Builder::for_strings(self.len());
        for cell in self.cells() {
            builder.push(cell);
        }
        builder.finish()
    }
}

/// Appends the words of a coded column, with codes of `dictionary` in place of its own.
fn append_codes(words: &mut Buffer<i64>, dictionary: &mut Arc<Dictionary>, other: &Column) {
    let Data::Coded {
        words: added,
        dictionary: added_dictionary,
    } = &other.data
    else {
        unreachable!("the column is coded");
    };
    let mut added = added.to_vec();
    if !Arc::ptr_eq(dictionary, added_dictionary) {
        Arc::make_mut(dictionary).adopt(added_dictionary, &mut added);
    }
    words.extend_from_slice(&added);
}

#[inline]
fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

fn gather_runs<T: Copy>(values: &[T], rising_rows: &[u32]) -> Vec<T> {
    let mut gathered = Vec::with_capacity(rising_rows.len());
    let (runs, rest) = rising_rows.as_chunks::<RUN_ROWS>();
    for run in runs {
        let first = run[0] as usize;
        if run[RUN_ROWS - 1] as usize == first + RUN_ROWS - 1 {
            gathered.extend_from_slice(&values[first..first + RUN_ROWS]);
        } else {
            gathered.extend(run.iter().map(|&row| values[row as usize]));
        }
    }
    gathered.extend(rest.iter().map(|&row| values[row as usize]));
    gathered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Value;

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
    fn a_queue_of_coded_columns_keeps_its_values_and_frees_old_strings() {
        let mut queue = Column::from(vec![7]);
        let mut expected = vec![Value::Word(7)];
        for round in 0..1_000 {
            let mut dictionary = Dictionary::default();
            let names = [round, round + 1].map(|number| format!("host {number:04}"));
            let codes = names
                .each_ref()
                .map(|name| dictionary.push(name.as_bytes()));
            let words = vec![codes[1], 0, round, codes[0]];
            let added = Column::with_nulls(words, Some(vec![true, false, true, true]))
                .coded_by(&Arc::new(dictionary))
                .slice(0..1 + round as usize % 4);
            queue.append(&added);
            expected.extend(added.cells().map(Value::from));
            assert!(queue.cells().map(Value::from).eq(expected.iter().cloned()));
            queue = queue.slice(queue.len() / 2..queue.len());
            expected.drain(..expected.len() / 2);
        }
        assert!(queue.dictionary().unwrap().len() < 2 * SPARE_STRINGS);
    }

    #[test]
    fn rising_rows_are_taken_and_spread_back() {
        let rows: Vec<u32> = (1..99).filter(|row| row % 37 != 0).collect();
        let cells = (0..100).map(|row| Cell::from((row % 9 != 0).then_some(row)));
        let words: Column = cells.collect();
        for column in [words.to_strings(), words] {
            let taken = column.take_rising(&rows);
            assert!(taken.cells().eq(column.take(&rows).cells()));
            let spread = taken.slice(1..taken.len()).spread(&rows[1..], 100);
            for (cell, row) in spread.cells().zip(0..) {
                let is_kept = rows[1..].contains(&row);
                assert_eq!(
                    cell,
                    if is_kept {
                        column.cell(row as usize)
                    } else {
                        Cell::Null
                    }
                );
            }
        }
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
