//! Gives each distinct string among some keys a code, so that the keys are all words.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::column::{Cell, Column, Dictionary, FIRST_CODE, mask_of, place_of_code, rows_in};
use crate::query::exec::charged::Measured;

/// In a list of codes, one that has not been looked up.
const UNKNOWN: i64 = 0;

#[derive(Default)]
pub struct StringCodes {
    /// No string is in it twice.
    pub dictionary: Dictionary,
    /// The places in the dictionary, by the hash of their strings.
    places: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl StringCodes {
    /// What coding `column` adds to the memory at the peak, if all of its strings are new.
    pub fn growth_bytes(&self, column: &Column) -> usize {
        let mut bytes = column.heap_bytes() + self.dictionary.growth_bytes(column.heap_bytes());
        if self.places.len() + column.len() > self.places.capacity() {
            // A rehash holds the old table beside one of twice the size.
            bytes += 2 * self.places.allocation_size();
        }
        bytes
    }

    /// The column as words, with its strings as codes of this dictionary.
    pub fn encode(&mut self, column: &Column) -> Column {
        let Some((words, dictionary)) = column.words_and_codes().zip(column.dictionary()) else {
            let words = column.cells().map(|cell| match cell {
                Cell::Null => 0,
                Cell::Word(word) => word,
                Cell::Bytes(string) => self.word_of(string),
            });
            return column.with_words(words.collect());
        };
        let mut words = words.to_vec();
        let mut own_codes = vec![UNKNOWN; dictionary.len()];
        for row in rows_in(&mask_of(&words, |word| word >= FIRST_CODE)) {
            let word = &mut words[row as usize];
            let place = place_of_code(*word).expect("it is a code");
            if own_codes[place] == UNKNOWN {
                own_codes[place] = self.word_of(dictionary.string(place));
            }
            *word = own_codes[place];
        }
        column.with_words(words)
    }

    /// A word equals its eight bytes, so those get no code if that word stands for itself.
    #[inline]
    fn word_of(&mut self, string: &[u8]) -> i64 {
        if let Ok(bytes) = string.try_into()
            && let word @ 0..FIRST_CODE = i64::from_be_bytes(bytes)
        {
            return word;
        }
        let Self {
            dictionary,
            places,
            hasher,
        } = self;
        let hash = hasher.hash_one(string);
        let is_equal = |&place: &u32| dictionary.string(place as usize) == string;
        if let Some(&place) = places.find(hash, is_equal) {
            return FIRST_CODE + i64::from(place);
        }
        let place = dictionary.len() as u32;
        let code = dictionary.push(string);
        let hash_of = |&place: &u32| hasher.hash_one(dictionary.string(place as usize));
        places.insert_unique(hash, place, hash_of);
        code
    }
}

impl Measured for StringCodes {
    fn resident_bytes(&self) -> usize {
        self.dictionary.heap_bytes() + self.places.allocation_size()
    }
}
