//! Strings that words can stand for.
//!
//! A *code* is a word from [`FIRST_CODE`] up, and stands for a string of some dictionary. Any lower word stands for itself.
//! So a column of addresses stays a column of words when some of them are IPv6.

use super::cell::Cell;
use super::mask::{mask_of, rows_in};

/// It is above the word of every host number and IPv4 address, and is how the string of an IPv6 address starts.
pub const FIRST_CODE: i64 = 2 << 32;

/// A list of strings. The same one may be in it twice.
#[derive(Clone, Debug)]
pub struct Dictionary {
    /// A zero, and then the offset in `bytes` at which each string ends.
    bounds: Vec<usize>,
    bytes: Vec<u8>,
    /// Whether each string is above the one before it, and the first above every word that is no code. Words and codes
    /// then compare as their values do.
    is_ordered: bool,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self {
            bounds: vec![0],
            bytes: Vec::new(),
            is_ordered: true,
        }
    }
}

/// The place in its dictionary of the string that a word stands for, if it is a code.
#[inline]
pub fn place_of_code(word: i64) -> Option<usize> {
    (word >= FIRST_CODE).then(|| (word - FIRST_CODE) as usize)
}

/// The rows whose words are codes, in rising order.
pub fn rows_of_codes(words: &[i64]) -> Vec<u32> {
    rows_in(&mask_of(words, |word| word >= FIRST_CODE))
}

/// Changes the code in each of `rows` to the word at its place in `replacements`.
pub fn replace_codes(words: &mut [i64], rows: &[u32], replacements: &[i64]) {
    for &row in rows {
        let word = &mut words[row as usize];
        *word = replacements[(*word - FIRST_CODE) as usize];
    }
}

/// Whether a string sorts above every word that is no code.
pub(super) fn is_above_words(string: &[u8]) -> bool {
    *string > FIRST_CODE.to_be_bytes()[..]
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    pub fn heap_bytes(&self) -> usize {
        self.len() * size_of::<usize>() + self.bytes.len()
    }

    /// What is held twice for a moment if strings of `more_bytes` are added.
    pub fn growth_bytes(&self, more_bytes: usize) -> usize {
        let has_room = self.bytes.len() + more_bytes <= self.bytes.capacity();
        if has_room { 0 } else { self.bytes.len() }
    }

    #[inline]
    pub fn string(&self, place: usize) -> &[u8] {
        &self.bytes[self.bounds[place]..self.bounds[place + 1]]
    }

    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|place| self.string(place))
    }

    /// The value that a word stands for.
    #[inline]
    pub fn cell(&self, word: i64) -> Cell<'_> {
        match place_of_code(word) {
            Some(place) => Cell::Bytes(self.string(place)),
            None => Cell::Word(word),
        }
    }

    /// Adds a string, and returns its code.
    pub fn push(&mut self, string: &[u8]) -> i64 {
        let place = self.len();
        if self.is_ordered {
            self.is_ordered = match place {
                0 => is_above_words(string),
                _ => string > self.string(place - 1),
            };
        }
        self.bytes.extend_from_slice(string);
        self.bounds.push(self.bytes.len());
        FIRST_CODE + place as i64
    }

    /// Changes the codes among `words` from those of `other` to its own. It adds no more strings than there are words.
    pub(super) fn adopt(&mut self, other: &Self, words: &mut [i64]) {
        if other.len() > words.len() {
            for word in words {
                if let Some(place) = place_of_code(*word) {
                    *word = self.push(other.string(place));
                }
            }
            return;
        }
        let offset = self.len() as i64;
        for word in words {
            *word += if *word >= FIRST_CODE { offset } else { 0 };
        }
        for string in other.strings() {
            self.push(string);
        }
    }
}
