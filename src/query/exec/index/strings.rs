//! Gives each distinct string among some keys a code, so that the keys are all words.
//!
//! A short string, which any address is, is packed into lanes and looked up a block at a time, as a key of words is.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::packing::BLOCK_ROWS;
use super::slots::{KeyNumbers, Slots};
use crate::column::{Cell, Column, Dictionary, FIRST_CODE, mask_of, rows_in};
use crate::query::exec::charged::{Measured, growth_bytes};

/// The lanes of a short string hold its bytes, and in their last byte its length.
const SHORT_LANES: usize = 4;
const SHORT_BYTES: usize = SHORT_LANES * size_of::<u64>();

#[derive(Default)]
pub struct StringCodes {
    /// No string is in it twice.
    pub dictionary: Dictionary,
    /// Numbers the short strings, once there is one.
    short: Option<Slots>,
    /// The code of each short string, by that number.
    short_codes: Vec<i64>,
    /// The places of the long strings in the dictionary, by their hashes.
    long: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl StringCodes {
    /// What coding `column` adds to the memory at the peak, if all of its strings are new.
    pub fn growth_bytes(&self, column: &Column) -> usize {
        let strings = column.dictionary().map_or(usize::MAX, |known| known.len());
        let strings = strings.min(column.len());
        let mut bytes = column.heap_bytes()
            + self.dictionary.growth_bytes(column.heap_bytes())
            + growth_bytes(&self.short_codes, strings)
            + self
                .short
                .as_ref()
                .map_or(0, |short| short.growth_bytes(strings));
        if self.long.len() + strings > self.long.capacity() {
            // A rehash holds the old table beside one of twice the size.
            bytes += 2 * self.long.allocation_size();
        }
        bytes
    }

    /// The column as words, with its strings as codes of this dictionary.
    pub fn encode(&mut self, column: &Column) -> Column {
        let Some((words, dictionary)) = column.words_and_codes().zip(column.dictionary()) else {
            return column.with_words(self.words_of(column.cells()));
        };
        let coded_rows = rows_in(&mask_of(words, |word| word >= FIRST_CODE));
        let place_at = |row: u32| (words[row as usize] - FIRST_CODE) as usize;
        let mut is_used = vec![false; dictionary.len()];
        for &row in &coded_rows {
            is_used[place_at(row)] = true;
        }
        let used = rows_in(&is_used);
        let strings = used
            .iter()
            .map(|&place| Cell::Bytes(dictionary.string(place as usize)));
        let mut own_words = vec![0; dictionary.len()];
        for (&place, word) in used.iter().zip(self.words_of(strings)) {
            own_words[place as usize] = word;
        }

        let mut encoded = words.to_vec();
        for row in coded_rows {
            encoded[row as usize] = own_words[place_at(row)];
        }
        column.with_words(encoded)
    }

    fn words_of<'a>(&mut self, cells: impl ExactSizeIterator<Item = Cell<'a>>) -> Vec<i64> {
        let mut words = vec![0; cells.len()];
        let mut short = Vec::new();
        for (position, cell) in cells.enumerate() {
            match cell {
                Cell::Null => {}
                Cell::Word(word) => words[position] = word,
                // A word equals its eight bytes, so those get no code if that word stands for itself.
                Cell::Bytes(string)
                    if let Ok(bytes) = string.try_into()
                        && let word @ 0..FIRST_CODE = i64::from_be_bytes(bytes) =>
                {
                    words[position] = word;
                }
                Cell::Bytes(string) if string.len() < SHORT_BYTES => short.push((position, string)),
                Cell::Bytes(string) => words[position] = self.code_of_long(string),
            }
            if short.len() == BLOCK_ROWS {
                self.code_short(&short, &mut words);
                short.clear();
            }
        }
        if !short.is_empty() {
            self.code_short(&short, &mut words);
        }
        words
    }

    /// Puts the code of each string at its position in `words`. There is at most a block of them.
    fn code_short(&mut self, strings: &[(usize, &[u8])], words: &mut [i64]) {
        let mut padded = [[0; SHORT_BYTES]; BLOCK_ROWS];
        for (padded, &(_, string)) in padded.iter_mut().zip(strings) {
            padded[..string.len()].copy_from_slice(string);
            padded[SHORT_BYTES - 1] = string.len() as u8;
        }
        let mut block = [[0; BLOCK_ROWS]; SHORT_LANES];
        for (row, padded) in padded[..strings.len()].iter().enumerate() {
            for (lane, bytes) in block.iter_mut().zip(padded.as_chunks().0) {
                lane[row] = u64::from_le_bytes(*bytes);
            }
        }

        let mut found = KeyNumbers::default();
        self.short
            .get_or_insert_with(|| Slots::with_capacity(strings.len(), SHORT_LANES))
            .assign(&block, strings.len(), &mut found);
        for row in found.new_rows {
            let (_, string) = strings[row as usize];
            self.short_codes.push(self.dictionary.push(string));
        }
        for (&(position, _), number) in strings.iter().zip(found.numbers) {
            words[position] = self.short_codes[number as usize];
        }
    }

    fn code_of_long(&mut self, string: &[u8]) -> i64 {
        let Self {
            dictionary,
            long,
            hasher,
            ..
        } = self;
        let hash = hasher.hash_one(string);
        let is_equal = |&place: &u32| dictionary.string(place as usize) == string;
        if let Some(&place) = long.find(hash, is_equal) {
            return FIRST_CODE + i64::from(place);
        }
        let place = dictionary.len() as u32;
        let code = dictionary.push(string);
        let hash_of = |&place: &u32| hasher.hash_one(dictionary.string(place as usize));
        long.insert_unique(hash, place, hash_of);
        code
    }
}

impl Measured for StringCodes {
    fn resident_bytes(&self) -> usize {
        self.dictionary.heap_bytes()
            + self.short.as_ref().map_or(0, Slots::resident_bytes)
            + self.short_codes.resident_bytes()
            + self.long.allocation_size()
    }
}
