//! Builds a column one cell at a time. A column is serialised as its cells, and read back the same way.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::array::{Column, Data};
use super::cell::{Cell, Value};

/// A column under construction. It holds words until the first string arrives, and from then on holds each word as
/// its eight big-endian bytes.
#[derive(Default)]
pub struct Builder {
    /// The rows so far. Empty once the column holds strings.
    words: Vec<i64>,
    /// A zero, and then the offset in `bytes` at which each row ends. Empty while the column holds words.
    bounds: Vec<usize>,
    /// The strings so far, end to end.
    bytes: Vec<u8>,
    /// The validity of the rows up to the last NULL. Later rows are valid.
    valid: Vec<bool>,
}

impl Builder {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            words: Vec::with_capacity(rows),
            ..Self::default()
        }
    }

    /// One that holds strings from the start.
    pub fn for_strings(rows: usize) -> Self {
        let mut builder = Self::with_capacity(rows);
        builder.switch_to_strings();
        builder
    }

    fn len(&self) -> usize {
        self.words.len() + self.bounds.len().saturating_sub(1)
    }

    /// The size of the strings so far.
    pub fn string_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    fn holds_words(&self) -> bool {
        self.bounds.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Word(word) if self.holds_words() => self.words.push(word),
            Cell::Word(word) => self.push_bytes(&word.to_be_bytes()),
            Cell::Bytes(bytes) => self.push_bytes(bytes),
            Cell::Null => self.push_null(),
        }
    }

    /// Gives an empty builder up to `max_rows` words, and says how many there were. It is quicker than a push for each.
    #[inline(always)]
    pub fn start_with_words(&mut self, max_rows: usize, words: impl Iterator<Item = i64>) -> usize {
        debug_assert!(self.holds_words() && self.words.is_empty());
        self.words.resize(max_rows, 0);
        let mut rows = 0;
        for (row, word) in self.words.iter_mut().zip(words) {
            *row = word;
            rows += 1;
        }
        self.words.truncate(rows);
        rows
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        if self.holds_words() {
            self.switch_to_strings();
        }
        self.bytes.extend_from_slice(bytes);
        self.bounds.push(self.bytes.len());
    }

    #[inline]
    fn push_null(&mut self) {
        if self.valid.len() < self.len() {
            self.valid.resize(self.len(), true);
        }
        self.valid.push(false);
        if self.holds_words() {
            self.words.push(0);
        } else {
            self.bounds.push(self.bytes.len());
        }
    }

    /// Rewrites the words so far as strings. The builder must still hold words.
    #[cold]
    fn switch_to_strings(&mut self) {
        self.bounds.reserve(self.words.capacity() + 1);
        self.bounds.push(0);
        for (row, word) in std::mem::take(&mut self.words).into_iter().enumerate() {
            let is_null = self.valid.get(row) == Some(&false);
            if !is_null {
                self.bytes.extend_from_slice(&word.to_be_bytes());
            }
            self.bounds.push(self.bytes.len());
        }
    }

    pub fn finish(mut self) -> Column {
        let rows = self.len();
        let data = if self.holds_words() {
            Data::Words(self.words.into())
        } else {
            Data::Strings {
                bounds: self.bounds.into(),
                bytes: self.bytes.into(),
            }
        };
        let valid = if self.valid.is_empty() {
            None
        } else {
            self.valid.resize(rows, true);
            Some(self.valid.into())
        };
        Column { data, valid }
    }
}

impl<'a> FromIterator<Cell<'a>> for Column {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut builder = Builder::with_capacity(cells.size_hint().0);
        // `for_each` runs a chained or flattened iterator as plain loops, which `for` does not.
        cells.for_each(|cell| builder.push(cell));
        builder.finish()
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells().map(Value::from))
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Vec::<Value>::deserialize(deserializer)?;
        Ok(values.iter().map(Value::cell).collect())
    }
}
