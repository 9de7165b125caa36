//! Packs the words of a key into as few 64-bit *lanes* as hold them, and unpacks them again.
//!
//! Each column has a field for its word and a bit that marks NULL. No field crosses from one lane into the next.

use std::ops::Range;

use multiversion::multiversion;

use crate::column::Column;

/// Keys are packed and looked up this many at a time. They then stay in the nearest cache.
pub const BLOCK_ROWS: usize = 128;

/// One lane of the keys of a block.
pub type Lane = [u64; BLOCK_ROWS];

/// Where each column lies in a packed key.
pub struct Packing {
    columns: Vec<ColumnFields>,
    /// At least 1.
    pub lanes: usize,
}

struct ColumnFields {
    word: Field,
    null: Field,
}

#[derive(Clone, Copy)]
struct Field {
    lane: usize,
    shift: u32,
    /// From 1 to 64.
    bits: u32,
}

/// The bits that a column's words need.
#[multiversion(targets("x86_64+avx2"))]
pub fn needed_bits(words: &[i64]) -> u32 {
    let mut all_bits = 1;
    for word in words {
        all_bits |= word;
    }
    i64::BITS - all_bits.leading_zeros()
}

impl Packing {
    /// For columns whose words need these bits. A lane's spare bits are shared out among its words, so that larger
    /// values can come later.
    pub fn new(widths: &[u32]) -> Self {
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
        let word_lanes: Vec<usize> = widths.iter().map(|&bits| place(bits)).collect();
        let null_lanes: Vec<usize> = widths.iter().map(|_| place(1)).collect();

        let mut shifts = vec![0; used_bits.len()];
        let mut field = |lane: usize, bits: u32| {
            let shift = shifts[lane];
            shifts[lane] += bits;
            Field { lane, shift, bits }
        };
        let mut columns = Vec::with_capacity(widths.len());
        for ((&bits, &lane), &null_lane) in widths.iter().zip(&word_lanes).zip(&null_lanes) {
            let words_in_lane = word_lanes.iter().filter(|&&other| other == lane).count();
            let spare_bits = (u64::BITS - used_bits[lane]) / words_in_lane as u32;
            columns.push(ColumnFields {
                word: field(lane, bits + spare_bits),
                null: field(null_lane, 1),
            });
        }
        Self {
            columns,
            lanes: used_bits.len(),
        }
    }

    /// Whether it has room for words of these widths.
    pub fn holds(&self, widths: &[u32]) -> bool {
        let mut columns = self.columns.iter().zip(widths);
        columns.all(|(fields, &bits)| bits <= fields.word.bits)
    }

    /// Packs some rows of columns of words, at most a block, into the start of each lane.
    pub fn pack(&self, columns: &[Column], rows: Range<usize>, block: &mut [Lane]) {
        for lane in block.iter_mut() {
            lane.fill(0);
        }
        for (ColumnFields { word, null }, column) in self.columns.iter().zip(columns) {
            let words = &column.words()[rows.clone()];
            add_field(&mut block[word.lane], words, word.shift);
            if let Some(valid) = column.valid() {
                for (key, &is_valid) in block[null.lane].iter_mut().zip(&valid[rows.clone()]) {
                    *key |= u64::from(!is_valid) << null.shift;
                }
            }
        }
    }

    /// The words and the validity of one column of `keys`, which lie one after another. The validity is read only if
    /// `has_nulls`.
    pub fn unpack(&self, keys: &[u64], column: usize, has_nulls: bool) -> Column {
        let read = |field: Field| {
            let mask = u64::MAX >> (u64::BITS - field.bits);
            keys.chunks_exact(self.lanes)
                .map(move |key| (key[field.lane] >> field.shift & mask) as i64)
        };
        let ColumnFields { word, null } = self.columns[column];
        let valid = has_nulls.then(|| read(null).map(|bit| bit == 0).collect());
        Column::with_nulls(read(word).collect(), valid)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_field(lane: &mut Lane, words: &[i64], shift: u32) {
    for (key, &word) in lane.iter_mut().zip(words) {
        *key |= (word as u64) << shift;
    }
}
