//! A column of values, and the operations on it that copy no rows.
//!
//! A NULL row holds the word 0 or no bytes, so sums and keys can ignore validity. A column doesn't know its SQL type.
//! One whose rows are all NULL, or all IPv4 addresses, may hold words although others of its type hold strings.

use std::ops::Range;

use super::buffer::Buffer;
use super::cell::Cell;

/// The values of a column, in one of the two layouts.
#[derive(Clone, Debug)]
pub(super) enum Data {
    Words(Buffer<i64>),
    Strings {
        /// One more offset than there are rows. Row `i` runs from `bounds[i]` to `bounds[i + 1]`. A slice keeps
        /// the offsets as they were, so `bounds[0]` must be subtracted to find a position in `bytes`.
        bounds: Buffer<usize>,
        /// The strings of all rows, end to end.
        bytes: Buffer<u8>,
    },
}

/// A sequence of values. Clones and slices share their storage.
#[derive(Clone, Debug)]
pub struct Column {
    pub(super) data: Data,
    /// For each row, false if it is NULL. `None` means that no row is.
    pub(super) valid: Option<Buffer<bool>>,
}

impl Column {
    /// Words of which some may be NULL. Those must be 0.
    pub fn with_nulls(words: Vec<i64>, valid: Option<Vec<bool>>) -> Self {
        let valid = valid.filter(|valid| !all_true(valid));
        Self {
            data: Data::Words(words.into()),
            valid: valid.map(Buffer::from),
        }
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Words(words) => words.len(),
            Data::Strings { bounds, .. } => bounds.len() - 1,
        }
    }

    /// The words of a column whose type is stored as words.
    #[inline]
    pub fn words(&self) -> &[i64] {
        self.try_words()
            .expect("the plan gave this column a type that is stored as words")
    }

    /// The words, or `None` if the column holds strings.
    #[inline]
    pub fn try_words(&self) -> Option<&[i64]> {
        match &self.data {
            Data::Words(words) => Some(words),
            Data::Strings { .. } => None,
        }
    }

    /// For each row, false if it is NULL. `None` means that no row is.
    #[inline]
    pub fn valid(&self) -> Option<&[bool]> {
        self.valid.as_deref()
    }

    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        if self.valid().is_some_and(|valid| !valid[row]) {
            return Cell::Null;
        }
        match &self.data {
            Data::Words(words) => Cell::Word(words[row]),
            Data::Strings { bounds, bytes } => {
                Cell::Bytes(&bytes[bounds[row] - bounds[0]..bounds[row + 1] - bounds[0]])
            }
        }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.len()).map(|row| self.cell(row))
    }

    /// A view of `rows`. It keeps all of this column's storage alive.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let data = match &self.data {
            Data::Words(words) => Data::Words(words.slice(rows.clone())),
            Data::Strings { bounds, bytes } => Data::Strings {
                bounds: bounds.slice(rows.start..rows.end + 1),
                bytes: bytes.slice(bounds[rows.start] - bounds[0]..bounds[rows.end] - bounds[0]),
            },
        };
        Self {
            data,
            valid: self.valid.as_ref().map(|valid| valid.slice(rows)),
        }
    }

    /// The filled bytes of the backing buffers that this column keeps alive, rows that were sliced off included.
    pub fn allocated_bytes(&self) -> usize {
        let data_bytes = match &self.data {
            Data::Words(words) => words.allocated_bytes(),
            Data::Strings { bounds, bytes } => bounds.allocated_bytes() + bytes.allocated_bytes(),
        };
        data_bytes + self.valid.as_ref().map_or(0, Buffer::allocated_bytes)
    }

    /// The bytes of the visible rows.
    pub fn heap_bytes(&self) -> usize {
        let string_bytes = match &self.data {
            Data::Words(_) => 0,
            Data::Strings { bytes, .. } => bytes.len(),
        };
        // Each row has a word or an offset, and perhaps a validity flag.
        let row_bytes = size_of::<i64>() + usize::from(self.valid.is_some());
        self.len() * row_bytes + string_bytes
    }
}

/// As `Iterator::all`, but with no early exit, so that the compiler can vectorise it.
fn all_true(flags: &[bool]) -> bool {
    flags.iter().fold(true, |all, &flag| all & flag)
}

impl Default for Column {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<i64>> for Column {
    fn from(words: Vec<i64>) -> Self {
        Self {
            data: Data::Words(words.into()),
            valid: None,
        }
    }
}
