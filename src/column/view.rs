//! A column's cells, with its buffers looked up once for all of them.

use super::cell::Cell;
use super::dictionary::Dictionary;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) valid: Option<&'a [bool]>,
    pub(super) values: Values<'a>,
}

/// The layouts of `array.rs`.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Words(&'a [i64]),
    Strings {
        bounds: &'a [usize],
        bytes: &'a [u8],
    },
    Coded {
        words: &'a [i64],
        dictionary: &'a Dictionary,
    },
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'a> {
        if self.valid.is_some_and(|valid| !valid[row]) {
            return Cell::Null;
        }
        match self.values {
            Values::Words(words) => Cell::Word(words[row]),
            Values::Strings { bounds, bytes } => {
                Cell::Bytes(&bytes[bounds[row] - bounds[0]..bounds[row + 1] - bounds[0]])
            }
            Values::Coded { words, dictionary } => dictionary.cell(words[row]),
        }
    }
}
