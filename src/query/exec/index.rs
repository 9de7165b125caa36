//! Numbers the distinct keys among rows, in order of first appearance.
//!
//! While the keys are words that together fit 64 or 128 bits, they are packed into one integer. A batch that no
//! longer fits has the index rebuilt wider. Hashes are seeded at random, so spoofed keys can't be made to collide.

use std::ops::{BitOrAssign, Shl};

use super::charged::{Charged, Measured};
use super::emit::{EMIT_ROWS, ranges};
use super::keys::Keys;
use super::slots::{KeyNumbers, Slots};
use crate::column::Table;
use crate::error::Result;
use crate::memory::Account;

/// A new hash table has room for one key in this many rows of its first batch. A higher guess saves rehashing, and
/// costs time to clear if keys are few.
pub const GUESSED_ROWS_PER_KEY: usize = 4;

pub struct Index {
    /// One row for each distinct key, at its number.
    keys: Charged<Table>,
    /// The bits of each packed column, of which the highest marks NULL. Unused once the keys are not packed.
    widths: Vec<u32>,
    map: Charged<KeyMap>,
    /// The first hash table has room for at least this many keys.
    expected_keys: usize,
}

/// The hash table from a key to its number.
enum KeyMap {
    /// Until the first batch shows how wide the keys are.
    Unbuilt,
    Packed64(Slots<u64>),
    Packed128(Slots<u128>),
    /// For keys that hold strings, or are too wide to pack.
    Encoded(Box<Keys>),
}

impl Index {
    pub fn new(account: &Account, expected_keys: usize) -> Self {
        Self {
            keys: Charged::empty(account),
            widths: Vec::new(),
            map: Charged::new(account, KeyMap::Unbuilt),
            expected_keys,
        }
    }

    /// One row for each distinct key, at its number.
    pub fn keys(&self) -> &Table {
        &self.keys
    }

    /// Frees the hash table.
    pub fn into_keys(self) -> Charged<Table> {
        self.keys
    }

    pub fn charged_bytes(&self) -> usize {
        self.keys.charged_bytes() + self.map.charged_bytes()
    }

    /// The number of each row's key. Keys that are new get the next numbers.
    pub fn assign(&mut self, keys: &Table) -> Result<Vec<u32>> {
        if !matches!(*self.map, KeyMap::Encoded(_)) {
            let needed = needed_widths(keys);
            if !self.can_pack(needed.as_deref()) {
                self.rebuild(needed, keys.rows)?;
            }
        }
        let assignment = insert(&mut self.map, keys, &self.widths)?;
        self.keys.append(&keys.take(&assignment.new_rows))?;
        Ok(assignment.numbers)
    }

    fn can_pack(&self, needed: Option<&[u32]>) -> bool {
        let Some(needed) = needed else {
            return false;
        };
        let is_built = !matches!(*self.map, KeyMap::Unbuilt);
        is_built && needed.iter().zip(&self.widths).all(|(a, b)| a <= b)
    }

    /// Makes a hash table for the keys so far, and for a batch of `batch_rows` that needs these widths.
    fn rebuild(&mut self, needed: Option<Vec<u32>>, batch_rows: usize) -> Result<()> {
        let mut packed_bits = None;
        if let Some(mut widths) = needed
            && let Some(held_widths) = needed_widths(&self.keys)
        {
            for (width, held_width) in widths.iter_mut().zip(held_widths) {
                *width = held_width.max(*width);
            }
            packed_bits = widen_to_fill(&mut widths);
            self.widths = widths;
        }

        let capacity = self
            .expected_keys
            .max(self.keys.rows)
            .max(batch_rows / GUESSED_ROWS_PER_KEY);
        // The old table is freed first, since the keys alone are enough to make the new one.
        self.map.grow(0, |map| *map = KeyMap::Unbuilt)?;
        let table_bytes = packed_bits.map_or(0, |_| Slots::<u64>::empty_bytes(capacity));
        self.map.grow(table_bytes, |map| {
            *map = match packed_bits {
                Some(u64::BITS) => KeyMap::Packed64(Slots::with_capacity(capacity)),
                Some(_) => KeyMap::Packed128(Slots::with_capacity(capacity)),
                None => KeyMap::Encoded(Box::default()),
            };
        })?;
        for range in ranges(0..self.keys.rows, EMIT_ROWS) {
            insert(&mut self.map, &self.keys.slice(range), &self.widths)?;
        }
        Ok(())
    }
}

/// The bits that each column needs, with one for NULL; `None` if a column holds strings.
fn needed_widths(keys: &Table) -> Option<Vec<u32>> {
    let mut widths = Vec::with_capacity(keys.columns.len());
    for column in &keys.columns {
        let all_bits = column.try_words()?.iter().fold(0, |all, word| all | word);
        widths.push(i64::BITS - all_bits.leading_zeros() + 1);
    }
    Some(widths)
}

/// Returns the bits of the smallest integer that holds these widths, if one does. Its spare bits are shared out among
/// the columns, so that larger values can come later without a rebuild.
fn widen_to_fill(widths: &mut [u32]) -> Option<u32> {
    let total: u32 = widths.iter().sum();
    let packed_bits = [u64::BITS, u128::BITS]
        .into_iter()
        .find(|&bits| total <= bits)?;
    let spare = (packed_bits - total) / widths.len().max(1) as u32;
    for width in widths {
        *width += spare;
    }
    Some(packed_bits)
}

fn insert(map: &mut Charged<KeyMap>, keys: &Table, widths: &[u32]) -> Result<KeyNumbers> {
    map.grow(map.growth_bytes(keys), |map| map.assign(keys, widths))
}

impl KeyMap {
    /// What the table would grow by if all these keys were new.
    fn growth_bytes(&self, keys: &Table) -> usize {
        match self {
            Self::Unbuilt => 0,
            Self::Packed64(slots) => slots.growth_bytes(keys.rows),
            Self::Packed128(slots) => slots.growth_bytes(keys.rows),
            Self::Encoded(encoded) => encoded.growth_bytes(keys),
        }
    }

    fn assign(&mut self, keys: &Table, widths: &[u32]) -> KeyNumbers {
        match self {
            Self::Unbuilt => unreachable!("the index is built before it is used"),
            Self::Packed64(slots) => slots.assign(&pack(keys, widths)),
            Self::Packed128(slots) => slots.assign(&pack(keys, widths)),
            Self::Encoded(encoded) => {
                let mut numbers = vec![0; keys.rows];
                let mut new_rows = Vec::new();
                for (row, number) in numbers.iter_mut().enumerate() {
                    let entry = encoded.insert(&keys.columns, row);
                    *number = entry.slot;
                    if entry.is_new {
                        new_rows.push(row as u32);
                    }
                }
                KeyNumbers { numbers, new_rows }
            }
        }
    }
}

impl Measured for KeyMap {
    fn resident_bytes(&self) -> usize {
        match self {
            Self::Unbuilt => 0,
            Self::Packed64(slots) => slots.resident_bytes(),
            Self::Packed128(slots) => slots.resident_bytes(),
            Self::Encoded(encoded) => encoded.resident_bytes(),
        }
    }
}

/// Each row's columns side by side in one integer, the first column lowest.
fn pack<K>(keys: &Table, widths: &[u32]) -> Vec<K>
where
    K: Copy + From<u64> + BitOrAssign + Shl<u32, Output = K>,
{
    let mut packed = vec![K::from(0); keys.rows];
    let mut shift = 0;
    for (column, width) in keys.columns.iter().zip(widths) {
        for (key, &word) in packed.iter_mut().zip(column.words()) {
            *key |= K::from(word as u64) << shift;
        }
        shift += width;
        if let Some(valid) = column.valid() {
            for (key, &is_valid) in packed.iter_mut().zip(valid) {
                *key |= K::from(u64::from(!is_valid)) << (shift - 1);
            }
        }
    }
    packed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Cell;
    use crate::memory::Pool;

    #[test]
    fn numbers_survive_each_widening() {
        let mut index = Index::new(&Account::for_query(&Pool::new(u64::MAX)), 0);
        let mut assign = |cells: &[Cell<'_>]| {
            let keys = Table::new(cells.len(), vec![cells.iter().copied().collect()]);
            index.assign(&keys).unwrap()
        };
        assert_eq!(
            assign(&[Cell::Word(0), Cell::Null, Cell::Word(0)]),
            [0, 1, 0]
        );
        assert_eq!(assign(&[Cell::Word(-1), Cell::Null]), [2, 1]);
        assert_eq!(
            assign(&[
                Cell::Bytes(b"wide"),
                Cell::Word(-1),
                Cell::Word(0),
                Cell::Null
            ]),
            [3, 2, 0, 1]
        );
    }
}
