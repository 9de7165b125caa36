//! Packs the words of a key into as few 64-bit *lanes* as hold them, and unpacks them again.
//!
//! Each column has a field for the bits in which its word differs from the column's *base*, and a bit that marks NULL if
//! it needs one. No field crosses from one lane into the next.
//!
//! Codes lie far from the other words. So in a column that has them, a field's lowest bit says whether it holds a code, and
//! the rest is then the code's place. Two addresses of one site so fit in one lane, though some are IPv6.

use std::hint::select_unpredictable;
use std::ops::Range;

use multiversion::multiversion;

use crate::column::{Column, FIRST_CODE, Table};

/// Keys are packed and looked up this many at a time. They then stay in the nearest cache.
pub const BLOCK_ROWS: usize = 128;

/// One lane of the keys of a block.
pub type Lane = [u64; BLOCK_ROWS];

/// Where each column lies in a packed key.
#[derive(Clone)]
pub struct Packing {
    columns: Vec<ColumnFields>,
    /// At least 1.
    pub lanes: usize,
}

/// What a column of words has held.
#[derive(Clone, Copy)]
pub struct Extent {
    origin: Origin,
    /// The bits that are set in any word's difference from that.
    differences: i64,
    has_nulls: bool,
}

/// What a column's words are told apart from.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    /// One of its words that is no code. Addresses and times have their high bits in common, and those need no room.
    base: i64,
    /// Whether the column can hold codes. No word of such a column is negative.
    has_codes: bool,
}

#[derive(Clone)]
struct ColumnFields {
    origin: Origin,
    word: Field,
    null: Option<Field>,
}

#[derive(Clone, Copy)]
struct Field {
    lane: usize,
    shift: u32,
    /// From 1 to 64.
    bits: u32,
}

impl Origin {
    #[inline(always)]
    fn difference(self, word: i64) -> i64 {
        if !self.has_codes {
            return word ^ self.base;
        }
        let of_code = (word - FIRST_CODE) << 1 | 1;
        select_unpredictable(word >= FIRST_CODE, of_code, (word ^ self.base) << 1)
    }

    #[inline(always)]
    fn word(self, difference: i64) -> i64 {
        if !self.has_codes {
            return difference ^ self.base;
        }
        let rest = difference >> 1;
        select_unpredictable(difference & 1 == 1, FIRST_CODE + rest, rest ^ self.base)
    }
}

impl Extent {
    /// That of no rows, for words like those of `column`.
    pub fn new(column: &Column, has_codes: bool) -> Self {
        let mut words = column.words().iter().copied();
        let base = words.find(|&word| !has_codes || word < FIRST_CODE);
        Self {
            origin: Origin {
                base: base.unwrap_or(0),
                has_codes,
            },
            differences: 0,
            has_nulls: false,
        }
    }

    /// `has_codes` says whether this column, or any that was included before, can have codes.
    pub fn include(&mut self, column: &Column, has_codes: bool) {
        if has_codes && !self.origin.has_codes {
            self.origin.has_codes = true;
            self.differences <<= 1;
        }
        self.differences |= differences(column.words(), self.origin);
        self.has_nulls |= column.valid().is_some();
    }

    /// The bits that [`Packing::ordered_words`] needs for columns of these extents.
    pub fn total_bits(extents: &[Self]) -> u32 {
        let bits_of = |extent: &Self| extent.bits() + u32::from(extent.has_nulls);
        extents.iter().map(bits_of).sum()
    }

    fn bits(self) -> u32 {
        i64::BITS - (self.differences | 1).leading_zeros()
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn differences(words: &[i64], origin: Origin) -> i64 {
    let mut all_bits = 0;
    for &word in words {
        all_bits |= origin.difference(word);
    }
    all_bits
}

impl Packing {
    /// For columns of these extents. A lane's spare bits are shared out among its words, so that others can come later.
    pub fn new(extents: &[Extent]) -> Self {
        let mut used_bits = vec![0];
        let mut place = |bits: u32| {
            let with_room = used_bits.iter().position(|used| used + bits <= u64::BITS);
            let lane = with_room.unwrap_or_else(|| {
                used_bits.push(0);
                used_bits.len() - 1
            });
            used_bits[lane] += bits;
            lane
        };
        let word_lanes: Vec<usize> = extents.iter().map(|extent| place(extent.bits())).collect();
        let null_lane = |extent: &Extent| extent.has_nulls.then(|| place(1));
        let null_lanes: Vec<Option<usize>> = extents.iter().map(null_lane).collect();

        let mut shifts = vec![0; used_bits.len()];
        let mut field = |lane: usize, bits: u32| {
            let shift = shifts[lane];
            shifts[lane] += bits;
            Field { lane, shift, bits }
        };
        let mut columns = Vec::with_capacity(extents.len());
        for ((extent, &lane), null_lane) in extents.iter().zip(&word_lanes).zip(null_lanes) {
            let words_in_lane = word_lanes.iter().filter(|&&other| other == lane).count();
            let spare_bits = (u64::BITS - used_bits[lane]) / words_in_lane as u32;
            columns.push(ColumnFields {
                origin: extent.origin,
                word: field(lane, extent.bits() + spare_bits),
                null: null_lane.map(|lane| field(lane, 1)),
            });
        }
        Self {
            columns,
            lanes: used_bits.len(),
        }
    }

    /// Whether it has room for columns of these extents.
    pub fn holds(&self, extents: &[Extent]) -> bool {
        self.columns.iter().zip(extents).all(|(fields, extent)| {
            extent.origin == fields.origin
                && extent.bits() <= fields.word.bits
                && (fields.null.is_some() || !extent.has_nulls)
        })
    }

    /// How many of a packed key's lowest bits can be set, counting through all its lanes.
    pub fn used_bits(&self, extents: &[Extent]) -> u32 {
        match (&self.columns[..], extents) {
            ([ColumnFields { null: None, .. }], [extent]) => extent.bits(),
            _ => u64::BITS * self.lanes as u32,
        }
    }

    /// Packs some rows of columns of words, at most a block, into the start of each lane.
    pub fn pack(&self, columns: &[Column], rows: Range<usize>, block: &mut [Lane]) {
        for (ColumnFields { origin, word, null }, column) in self.columns.iter().zip(columns) {
            put_words(
                &mut block[word.lane],
                &column.words()[rows.clone()],
                *origin,
                word.shift,
            );
            let Some(null) = null else {
                continue;
            };
            let lane = &mut block[null.lane];
            if null.shift == 0 {
                lane.fill(0);
            }
            if let Some(valid) = column.valid() {
                for (key, &is_valid) in lane.iter_mut().zip(&valid[rows.clone()]) {
                    *key |= u64::from(!is_valid) << null.shift;
                }
            }
        }
    }

    /// For each of `keys`, a word that sorts as its columns do, with NULLs last. No column may have codes.
    pub fn ordered_words(&self, keys: &[u64], extents: &[Extent]) -> Vec<i64> {
        let mut words = vec![0; keys.len() / self.lanes];
        let blocks = keys.chunks(BLOCK_ROWS * self.lanes);
        for (words, keys) in words.chunks_mut(BLOCK_ROWS).zip(blocks) {
            let mut append = |field: Field, bits: u32, base: i64| {
                let mask = i64::MAX >> (i64::BITS - 1 - bits);
                for (word, key) in words.iter_mut().zip(keys.chunks_exact(self.lanes)) {
                    let value = (key[field.lane] >> field.shift) as i64 ^ base;
                    *word = *word << bits | value & mask;
                }
            };
            // A column's words are the same above the bits of its extent.
            for (fields, extent) in self.columns.iter().zip(extents) {
                if let Some(null) = fields.null {
                    append(null, 1, 0);
                }
                append(fields.word, extent.bits(), fields.origin.base);
            }
        }
        words
    }

    /// The columns of `keys`, which lie one after another.
    pub fn unpack(&self, keys: &[u64]) -> Table {
        let read = |field: Field| {
            let mask = u64::MAX >> (u64::BITS - field.bits);
            keys.chunks_exact(self.lanes)
                .map(move |key| (key[field.lane] >> field.shift & mask) as i64)
        };
        let columns = self
            .columns
            .iter()
            .map(|&ColumnFields { origin, word, null }| {
                let valid = null.map(|null| read(null).map(|bit| bit == 0).collect());
                Column::with_nulls(read(word).map(|bits| origin.word(bits)).collect(), valid)
            });
        Table::new(keys.len() / self.lanes, columns.collect())
    }
}

/// A lane's first field has no shift, and replaces what the lane held.
#[multiversion(targets("x86_64+avx2"))]
fn put_words(lane: &mut Lane, words: &[i64], origin: Origin, shift: u32) {
    let kept_bits = if shift == 0 { 0 } else { u64::MAX };
    for (key, &word) in lane.iter_mut().zip(words) {
        *key = *key & kept_bits | (origin.difference(word) as u64) << shift;
    }
}
