//! A column of values. Under a NULL lies the word 0 or no bytes, so sums and keys can ignore validity.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::buffer::Buffer;
use super::{Cell, Value};

/// In a list of rows to take, a row of NULLs.
pub const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Debug)]
enum Data {
    Words(Buffer<i64>),
    /// Row `i` is `bytes[bounds[i]..bounds[i + 1]]`, counted from `bounds[0]`.
    Strings {
        bounds: Buffer<usize>,
        bytes: Buffer<u8>,
    },
}

#[derive(Clone, Debug)]
pub struct Column {
    data: Data,
    valid: Option<Buffer<bool>>,
}

impl Column {
    /// Words of which some may be NULL. Those must be 0.
    pub fn with_nulls(words: Vec<i64>, valid: Option<Vec<bool>>) -> Self {
        let valid = valid.filter(|valid| !valid.iter().fold(true, |all, &one| all & one));
        Self {
            data: Data::Words(words.into()),
            valid: valid.map(Buffer::from),
        }
    }

    pub fn repeat(cell: Cell<'_>, rows: usize) -> Self {
        match cell {
            Cell::Null => Self::with_nulls(vec![0; rows], Some(vec![false; rows])),
            Cell::Word(word) => vec![word; rows].into(),
            Cell::Bytes(_) => std::iter::repeat_n(cell, rows).collect(),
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

    #[inline]
    pub fn try_words(&self) -> Option<&[i64]> {
        if let Data::Words(words) = &self.data {
            Some(words)
        } else {
            None
        }
    }

    /// `None` if no row is NULL.
    #[inline]
    pub fn valid(&self) -> Option<&[bool]> {
        self.valid.as_deref()
    }

    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match &self.data {
            _ if self.valid().is_some_and(|valid| !valid[row]) => Cell::Null,
            Data::Words(words) => Cell::Word(words[row]),
            Data::Strings { bounds, bytes } => {
                Cell::Bytes(&bytes[bounds[row] - bounds[0]..bounds[row + 1] - bounds[0]])
            }
        }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.len()).map(|row| self.cell(row))
    }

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

    pub fn take(&self, rows: &[u32]) -> Self {
        let Some(words) = self.try_words() else {
            return rows.iter().map(|&row| self.cell(row as usize)).collect();
        };
        let valid = self
            .valid()
            .map(|valid| rows.iter().map(|&row| valid[row as usize]).collect());
        Self::with_nulls(rows.iter().map(|&row| words[row as usize]).collect(), valid)
    }

    /// As [`Self::take`], where a row may be [`NO_ROW`].
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        if !rows.contains(&NO_ROW) {
            return self.take(rows);
        }
        rows.iter()
            .map(|&row| {
                if row == NO_ROW {
                    Cell::Null
                } else {
                    self.cell(row as usize)
                }
            })
            .collect()
    }

    pub fn append(&mut self, other: &Self) {
        let rows = self.len();
        match (&mut self.data, &other.data) {
            _ if rows == 0 => return *self = other.compacted(),
            _ if other.len() == 0 => return,
            (Data::Words(words), Data::Words(more)) => {
                words.grow(more.len(), |words| words.extend_from_slice(more))
            }
            (
                Data::Strings { bounds, bytes },
                Data::Strings {
                    bounds: more_bounds,
                    bytes: more,
                },
            ) => {
                let end = bounds[rows];
                bounds.grow(other.len(), |bounds| {
                    bounds.extend(more_bounds[1..].iter().map(|at| at - more_bounds[0] + end))
                });
                bytes.grow(more.len(), |bytes| bytes.extend_from_slice(more));
            }
            (Data::Words(_), _) => {
                *self = self.as_strings();
                return self.append(other);
            }
            (_, Data::Words(_)) => return self.append(&other.as_strings()),
        }
        if self.valid.is_some() || other.valid.is_some() {
            self.valid
                .get_or_insert_with(|| vec![true; rows].into())
                .grow(other.len(), |valid| match other.valid() {
                    Some(more) => valid.extend_from_slice(more),
                    None => valid.resize(valid.len() + other.len(), true),
                });
        }
    }

    fn as_strings(&self) -> Self {
        let mut builder = Builder::with_capacity(self.len());
        builder.widen();
        self.cells().for_each(|cell| builder.push(cell));
        builder.finish()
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
        let strings = if let Data::Strings { bytes, .. } = &self.data {
            bytes.len()
        } else {
            0
        };
        self.len() * (8 + usize::from(self.valid.is_some())) + strings
    }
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

impl<'a> FromIterator<Cell<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut builder = Builder::with_capacity(cells.size_hint().0);
        cells.for_each(|cell| builder.push(cell));
        builder.finish()
    }
}

/// Builds a column a cell at a time. It holds words until the first string arrives.
#[derive(Default)]
pub struct Builder {
    words: Vec<i64>,
    /// Empty while the column holds words.
    bounds: Vec<usize>,
    bytes: Vec<u8>,
    /// As long as the last NULL's row; later rows are valid.
    valid: Vec<bool>,
}

impl Builder {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            words: Vec::with_capacity(rows),
            ..Self::default()
        }
    }

    fn len(&self) -> usize {
        self.words.len() + self.bounds.len().saturating_sub(1)
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Word(word) if self.bounds.is_empty() => self.words.push(word),
            Cell::Word(word) => self.push_bytes(&word.to_be_bytes()),
            Cell::Bytes(bytes) => self.push_bytes(bytes),
            Cell::Null => self.push_null(),
        }
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        if self.bounds.is_empty() {
            self.widen();
        }
        self.bytes.extend_from_slice(bytes);
        self.bounds.push(self.bytes.len());
    }

    fn push_null(&mut self) {
        self.valid.resize(self.len(), true);
        self.valid.push(false);
        if self.bounds.is_empty() {
            self.words.push(0)
        } else {
            self.bounds.push(self.bytes.len())
        }
    }

    #[cold]
    fn widen(&mut self) {
        self.bounds.reserve(self.words.capacity() + 1);
        self.bounds.push(0);
        for (row, word) in std::mem::take(&mut self.words).into_iter().enumerate() {
            if self.valid.get(row) != Some(&false) {
                self.bytes.extend_from_slice(&word.to_be_bytes());
            }
            self.bounds.push(self.bytes.len());
        }
    }

    pub fn finish(mut self) -> Column {
        let rows = self.len();
        let valid = (!self.valid.is_empty()).then(|| {
            self.valid.resize(rows, true);
            self.valid.into()
        });
        let data = if self.bounds.is_empty() {
            Data::Words(self.words.into())
        } else {
            Data::Strings {
                bounds: self.bounds.into(),
                bytes: self.bytes.into(),
            }
        };
        Column { data, valid }
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells().map(Value::from))
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Value>::deserialize(deserializer)?
            .iter()
            .map(Value::cell)
            .collect())
    }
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
        assert!(
            queue
                .cells()
                .eq([cells[2], cells[3], cells[3], cells[4], cells[4]])
        );
        assert!(
            queue
                .take_or_null(&[1, NO_ROW])
                .cells()
                .eq([Cell::Word(2), Cell::Null])
        );
    }
}
