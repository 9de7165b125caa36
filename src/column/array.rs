//! A column of values, and the operations on it that copy no rows.
//!
//! A NULL row holds the word 0 or no bytes, so sums and keys can ignore validity. A column doesn't know its SQL type.
//! One whose rows are all NULL, or all IPv4 addresses, may hold words although others of its type hold strings. Only
//! addresses are ever coded.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::cell::Cell;
use super::dictionary::Dictionary;
use super::mask::all_true;
use super::view::{Values, View};

/// The most that a dictionary takes for one address: an offset, and the string of an IPv6 network.
const MAX_CODED_BYTES: usize = 33;

/// The values of a column, in one of three layouts.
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
    /// Words of which some may be codes of the dictionary. It may have strings that no row uses.
    Coded {
        words: Buffer<i64>,
        dictionary: Arc<Dictionary>,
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

    /// The same words, read as those of `dictionary`.
    pub fn coded_by(mut self, dictionary: &Arc<Dictionary>) -> Self {
        if let Data::Words(words) = self.data.clone()
            && dictionary.len() > 0
        {
            let dictionary = dictionary.clone();
            self.data = Data::Coded { words, dictionary };
        }
        self
    }

    /// A coded column's words, with its codes as plain words. Any other column is unchanged.
    pub fn without_dictionary(&self) -> Self {
        let mut column = self.clone();
        if let Data::Coded { words, .. } = column.data {
            column.data = Data::Words(words);
        }
        column
    }

    /// Other words for the same rows, of which the same are NULL. Those must be 0.
    pub fn with_words(&self, words: Vec<i64>) -> Self {
        debug_assert_eq!(words.len(), self.len());
        Self {
            data: Data::Words(words.into()),
            valid: self.valid.clone(),
        }
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Words(words) | Data::Coded { words, .. } => words.len(),
            Data::Strings { bounds, .. } => bounds.len() - 1,
        }
    }

    /// The words of a column whose type is stored as words.
    #[inline]
    pub fn words(&self) -> &[i64] {
        self.try_words()
            .expect("the plan gave this column a type that is stored as words")
    }

    /// The words, or `None` if the column holds strings or codes.
    #[inline]
    pub fn try_words(&self) -> Option<&[i64]> {
        match &self.data {
            Data::Words(words) => Some(words),
            Data::Strings { .. } | Data::Coded { .. } => None,
        }
    }

    /// The words and any codes among them, or `None` if the column holds strings.
    #[inline]
    pub fn words_and_codes(&self) -> Option<&[i64]> {
        match &self.data {
            Data::Words(words) | Data::Coded { words, .. } => Some(words),
            Data::Strings { .. } => None,
        }
    }

    #[inline]
    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        match &self.data {
            Data::Coded { dictionary, .. } => Some(dictionary),
            Data::Words(_) | Data::Strings { .. } => None,
        }
    }

    /// For each row, false if it is NULL. `None` means that no row is.
    #[inline]
    pub fn valid(&self) -> Option<&[bool]> {
        self.valid.as_deref()
    }

    /// For reading many cells.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View {
            valid: self.valid(),
            values: match &self.data {
                Data::Words(words) => Values::Words(words),
                Data::Strings { bounds, bytes } => Values::Strings { bounds, bytes },
                Data::Coded { words, dictionary } => Values::Coded { words, dictionary },
            },
        }
    }

    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        self.view().cell(row)
    }

    /// The words that are not NULL, in a column of words.
    pub fn valid_words(&self) -> Cow<'_, [i64]> {
        match self.valid() {
            None => self.words().into(),
            Some(_) => self.cells().filter_map(|cell| cell.word()).collect(),
        }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        let view = self.view();
        (0..self.len()).map(
            #[inline(always)]
            move |row| view.cell(row),
        )
    }

    /// A view of `rows`. It keeps all of this column's storage alive.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let data = match &self.data {
            Data::Words(words) => Data::Words(words.slice(rows.clone())),
            Data::Strings { bounds, bytes } => Data::Strings {
                bounds: bounds.slice(rows.start..rows.end + 1),
                bytes: bytes.slice(bounds[rows.start] - bounds[0]..bounds[rows.end] - bounds[0]),
            },
            Data::Coded { words, dictionary } => Data::Coded {
                words: words.slice(rows.clone()),
                dictionary: dictionary.clone(),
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
            Data::Coded { words, dictionary } => words.allocated_bytes() + dictionary.heap_bytes(),
        };
        data_bytes + self.valid.as_ref().map_or(0, Buffer::allocated_bytes)
    }

    /// The bytes of the visible rows.
    pub fn heap_bytes(&self) -> usize {
        let string_bytes = match &self.data {
            Data::Words(_) => 0,
            Data::Strings { bytes, .. } => bytes.len(),
            Data::Coded { words, dictionary } => {
                dictionary.heap_bytes().min(words.len() * MAX_CODED_BYTES)
            }
        };
        // Each row has a word or an offset, and perhaps a validity flag.
        let row_bytes = size_of::<i64>() + usize::from(self.valid.is_some());
        self.len() * row_bytes + string_bytes
    }
}

/// Whether the words and codes of these columns compare with each other as their values do.
pub fn compare_as_words<'a>(columns: impl IntoIterator<Item = &'a Column>) -> bool {
    let mut shared: Option<&Arc<Dictionary>> = None;
    columns.into_iter().all(|column| match &column.data {
        Data::Words(_) => true,
        Data::Strings { .. } => false,
        Data::Coded { dictionary, .. } => {
            dictionary.is_ordered() && Arc::ptr_eq(shared.get_or_insert(dictionary), dictionary)
        }
    })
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
