//! Gives each distinct string among some keys a code, so that the keys are all words.
//!
//! A short string, which any address is, is packed into lanes and looked up a block at a time, as a key of words is. The
//! short strings and the long ones are numbered apart, and a code says which kind it is.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::packing::BLOCK_ROWS;
use super::slots::Slots;
use crate::column::{
    Builder, Cell, Column, Dictionary, FIRST_CODE, place_of_code, replace_codes, rows_in,
    rows_of_codes,
};
use crate::query::exec::charged::Measured;

/// The lanes of a short string hold its bytes, and in their last byte its length.
const SHORT_LANES: usize = 4;
const SHORT_BYTES: usize = SHORT_LANES * size_of::<u64>();

/// In place of the word of a string that no row has had.
const NOT_CODED: i64 = -1;

#[derive(Default)]
pub struct StringCodes {
    /// Numbers and keeps the short strings, once there is one.
    short: Option<Slots>,
    /// The long strings. None is in it twice.
    long: Dictionary,
    /// Their places there, by their hashes.
    long_places: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The last column's dictionary, which can't change while this refers to it, and the word for each of its strings.
    last_dictionary: Weak<Dictionary>,
    last_words: Vec<i64>,
}

/// A string's kind, and its number among those of that kind.
#[derive(Clone, Copy)]
enum Code {
    Short(usize),
    Long(usize),
}

impl Code {
    #[inline]
    fn of_word(word: i64) -> Option<Self> {
        let place = place_of_code(word)?;
        Some(match place % 2 {
            0 => Self::Short(place / 2),
            _ => Self::Long(place / 2),
        })
    }

    #[inline]
    fn word(self) -> i64 {
        let place = match self {
            Self::Short(number) => 2 * number,
            Self::Long(number) => 2 * number + 1,
        };
        FIRST_CODE + place as i64
    }
}

impl StringCodes {
    pub fn copy(&self) -> Self {
        Self {
            short: self.short.as_ref().map(|short| short.copy_of_keys(0)),
            long: self.long.clone(),
            long_places: self.long_places.clone(),
            hasher: self.hasher.clone(),
            ..Self::default()
        }
    }

    /// What coding `column` adds to the memory at the peak, if all of its strings are new.
    pub fn growth_bytes(&self, column: &Column) -> usize {
        let strings = column.dictionary().map_or(usize::MAX, |known| known.len());
        let strings = strings.min(column.len());
        let mut bytes = column.heap_bytes() + self.long.growth_bytes(column.heap_bytes());
        if let Some(short) = &self.short {
            bytes += short.growth_bytes(strings);
        }
        if self.long_places.len() + strings > self.long_places.capacity() {
            // A rehash holds the old table beside one of twice the size.
            bytes += 2 * self.long_places.allocation_size();
        }
        bytes
    }

    /// Frees what only [`Self::encode`] needs.
    pub fn drop_hash_tables(&mut self) {
        self.long_places = HashTable::new();
        self.last_dictionary = Weak::new();
        self.last_words = Vec::new();
        if let Some(short) = &mut self.short {
            short.drop_buckets();
        }
    }

    /// The column as words, with its strings as codes.
    pub fn encode(&mut self, column: &Column) -> Column {
        // The work below follows the size of the dictionary, which a slice shares with the whole column.
        let column = &column.with_small_dictionary();
        let Some((words, dictionary)) = column.words_and_codes().zip(column.dictionary()) else {
            return column.with_words(self.words_of(column.cells()));
        };
        // A source and a destination share a dictionary, and so share the work on its strings.
        if self.last_dictionary.as_ptr() != Arc::as_ptr(dictionary) {
            self.last_dictionary = Arc::downgrade(dictionary);
            self.last_words = vec![NOT_CODED; dictionary.len()];
        }
        let mut words = words.to_vec();
        let rows = rows_of_codes(&words);
        let mut is_wanted = vec![false; dictionary.len()];
        for &row in &rows {
            is_wanted[(words[row as usize] - FIRST_CODE) as usize] = true;
        }
        for (is_wanted, &word) in is_wanted.iter_mut().zip(&self.last_words) {
            *is_wanted &= word == NOT_CODED;
        }
        let wanted = rows_in(&is_wanted);
        let string_at = |&place: &u32| Cell::Bytes(dictionary.string(place as usize));
        for (&place, word) in wanted
            .iter()
            .zip(self.words_of(wanted.iter().map(string_at)))
        {
            self.last_words[place as usize] = word;
        }
        replace_codes(&mut words, &rows, &self.last_words);
        column.with_words(words)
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
                Cell::Bytes(string) => words[position] = self.code_of_long(string).word(),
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

        let mut numbers = Vec::new();
        self.short
            .get_or_insert_with(|| Slots::with_capacity(strings.len(), SHORT_LANES))
            .assign(&block, strings.len(), &mut numbers);
        for (&(position, _), number) in strings.iter().zip(numbers) {
            words[position] = Code::Short(number as usize).word();
        }
    }

    fn code_of_long(&mut self, string: &[u8]) -> Code {
        let hash = self.hasher.hash_one(string);
        let is_equal = |&place: &u32| self.long.string(place as usize) == string;
        if let Some(&place) = self.long_places.find(hash, is_equal) {
            return Code::Long(place as usize);
        }
        let place = self.long.len();
        self.long.push(string);
        let hash_of = |&place: &u32| self.hasher.hash_one(self.long.string(place as usize));
        self.long_places.insert_unique(hash, place as u32, hash_of);
        Code::Long(place)
    }

    /// Calls `read` with the string that a code stands for.
    #[inline]
    fn with_string<T>(&self, code: Code, read: impl FnOnce(&[u8]) -> T) -> T {
        match code {
            Code::Long(place) => read(self.long.string(place)),
            Code::Short(number) => {
                let short = self.short.as_ref().expect("a short string has a code");
                let (keys, _) = short.keys().as_chunks::<SHORT_LANES>();
                let padded = keys[number].map(u64::to_le_bytes);
                let padded = padded.as_flattened();
                read(&padded[..usize::from(padded[SHORT_BYTES - 1])])
            }
        }
    }

    /// The bytes of the strings that a result of [`Self::encode`] stands for. One long string can be in any number of rows.
    pub fn string_bytes(&self, encoded: &Column) -> usize {
        let codes = encoded
            .words()
            .iter()
            .filter_map(|&word| Code::of_word(word));
        codes.map(|code| self.with_string(code, <[u8]>::len)).sum()
    }

    /// A result of [`Self::encode`] as a column of strings.
    pub fn decode_as_strings(&self, encoded: &Column) -> Column {
        let mut column = Builder::for_strings(encoded.len());
        for cell in encoded.cells() {
            match cell.word().and_then(Code::of_word) {
                Some(code) => self.with_string(code, |string| column.push(Cell::Bytes(string))),
                None => column.push(cell),
            }
        }
        column.finish()
    }

    /// A result of [`Self::encode`] as a coded column, whose dictionary has no more strings than it has rows.
    pub fn decode_as_coded(&self, encoded: &Column) -> Column {
        let mut words = encoded.words().to_vec();
        let mut dictionary = Dictionary::default();
        // The new code of each short string that has one. With few rows, each gets a string of its own instead.
        let short_strings = self.short.as_ref().map_or(0, Slots::len);
        let mut new_codes = Vec::new();
        if short_strings <= words.len() {
            new_codes = vec![None; short_strings];
        }
        for row in rows_of_codes(&words) {
            let word = &mut words[row as usize];
            let code = Code::of_word(*word).expect("it is a code");
            let mut add = || self.with_string(code, |string| dictionary.push(string));
            *word = match code {
                Code::Short(number) if let Some(known) = new_codes.get_mut(number) => {
                    *known.get_or_insert_with(add)
                }
                _ => add(),
            };
        }
        encoded.with_words(words).coded_by(&Arc::new(dictionary))
    }
}

impl Measured for StringCodes {
    fn resident_bytes(&self) -> usize {
        self.short.as_ref().map_or(0, Slots::resident_bytes)
            + self.long.heap_bytes()
            + self.long_places.allocation_size()
            + self.last_words.resident_bytes()
    }
}
