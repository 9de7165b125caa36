//! Numbers the distinct keys among rows, in order of first appearance, and keeps them.
//!
//! `strings` turns a key's strings into words, `packing` packs the words, and `slots` finds the packed key by its hash
//! from `hashing`. A batch whose words no longer fit has the keys packed again, wider.

mod hashing;
mod packing;
mod slots;
mod strings;

use self::packing::{BLOCK_ROWS, Extent, Packing};
use self::slots::Slots;
use self::strings::StringCodes;
use super::charged::Charged;
use super::emit::{EMIT_ROWS, ranges};
use super::sorting::{ascending, sorted_order};
use crate::column::{Column, Table, bitmap_bytes, order_by_bitmap, rows_where};
use crate::error::Result;
use crate::memory::Account;

/// If no number of keys is expected, a new hash table has room for one in this many rows of its first batch. A higher guess
/// saves rehashing, and costs time to clear if keys are few.
const GUESSED_ROWS_PER_KEY: usize = 4;

/// Otherwise it has room for one part in this many more than are expected.
const SPARE_PARTS: usize = 4;

pub struct Index {
    account: Account,
    /// For each column, the most general of the layouts in which it has come. Its keys are given back in that.
    layouts: Vec<Layout>,
    /// For each column, what it has held once its strings were codes.
    extents: Vec<Extent>,
    strings: Charged<StringCodes>,
    /// `None` until the first batch shows how wide the keys are.
    packed: Option<PackedKeys>,
    /// About how many keys it will have, or 0 if that is not known.
    expected_keys: usize,
}

struct PackedKeys {
    packing: Packing,
    slots: Charged<Slots>,
}

/// From the least general to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Words,
    Coded,
    Strings,
}

impl Layout {
    fn of(column: &Column) -> Self {
        match (column.words_and_codes(), column.dictionary()) {
            (Some(_), None) => Self::Words,
            (Some(_), Some(_)) => Self::Coded,
            (None, _) => Self::Strings,
        }
    }
}

impl Index {
    pub fn new(account: &Account, expected_keys: usize) -> Self {
        Self {
            account: account.clone(),
            layouts: Vec::new(),
            extents: Vec::new(),
            strings: Charged::new(account, StringCodes::default()),
            packed: None,
            expected_keys,
        }
    }

    /// Gives an empty index the keys of `other`, with their numbers. That is much quicker than numbering them again.
    pub fn copy_from(&mut self, other: &Self) -> Result<()> {
        let account = &self.account;
        if let Some(PackedKeys { packing, slots }) = &other.packed {
            let capacity = with_spare_room(self.expected_keys) + BLOCK_ROWS;
            let copy = || Ok(slots.copy_of_keys(capacity));
            self.packed = Some(PackedKeys {
                packing: packing.clone(),
                slots: Charged::build(account, size_of_val(slots.keys()), copy)?,
            });
        }
        let strings = &other.strings;
        self.strings = Charged::build(account, strings.charged_bytes(), || Ok(strings.copy()))?;
        self.layouts.clone_from(&other.layouts);
        self.extents.clone_from(&other.extents);
        Ok(())
    }

    /// How many distinct keys there are.
    pub fn len(&self) -> usize {
        self.packed.as_ref().map_or(0, |packed| packed.slots.len())
    }

    pub fn charged_bytes(&self) -> usize {
        let packed = self.packed.as_ref();
        self.strings.charged_bytes() + packed.map_or(0, |packed| packed.slots.charged_bytes())
    }

    /// The number of each row's key. Keys that are new get the next numbers.
    pub fn assign(&mut self, keys: &Table) -> Result<Vec<u32>> {
        self.layouts.resize(keys.columns.len(), Layout::Words);
        let mut words = Vec::with_capacity(keys.columns.len());
        for (seen, column) in self.layouts.iter_mut().zip(&keys.columns) {
            let layout = Layout::of(column);
            *seen = layout.max(*seen);
            words.push(if layout == Layout::Words {
                column.clone()
            } else {
                let bytes = self.strings.growth_bytes(column);
                self.strings.grow(bytes, |strings| strings.encode(column))?
            });
        }
        if self.packed.is_none() {
            self.extents.clear();
        }
        for (position, column) in words.iter().enumerate() {
            let has_codes = self.layouts[position] != Layout::Words;
            if position == self.extents.len() {
                self.extents.push(Extent::new(column, has_codes));
            }
            self.extents[position].include(column, has_codes);
        }

        let packed = match self.packed.take() {
            Some(packed) if packed.packing.holds(&self.extents) => packed,
            narrower => self.repack(narrower, keys.rows)?,
        };
        self.packed
            .insert(packed)
            .assign(&Table::new(keys.rows, words), &self.extents)
    }

    /// Makes a hash table of the present extents, for the keys so far and a batch of `batch_rows`.
    fn repack(&self, old: Option<PackedKeys>, batch_rows: usize) -> Result<PackedKeys> {
        let old_keys = old.as_ref().map_or(0, |old| old.slots.len());
        let old = old.map(PackedKeys::without_buckets).transpose()?;
        let likely_keys = match self.expected_keys {
            0 => batch_rows / GUESSED_ROWS_PER_KEY,
            expected => with_spare_room(expected),
        };
        let capacity = likely_keys.max(2 * old_keys) + batch_rows.min(BLOCK_ROWS);
        let packing = Packing::new(&self.extents);
        let slots = Charged::new(&self.account, Slots::with_capacity(capacity, packing.lanes));
        let mut packed = PackedKeys { packing, slots };
        if let Some(old) = old {
            for keys in old.slots.keys().chunks(EMIT_ROWS * old.packing.lanes) {
                packed.assign(&old.packing.unpack(keys), &self.extents)?;
            }
        }
        Ok(packed)
    }

    /// The keys with these numbers. There should be no more of them than are emitted at once.
    pub fn keys_at(&self, numbers: &[u32]) -> Result<Charged<Table>> {
        let Some(PackedKeys { packing, slots }) = &self.packed else {
            return Ok(Charged::empty(&self.account));
        };
        let keys = slots.keys_at(numbers);
        self.decode(packing, &keys)
    }

    /// One row for each distinct key, at its number.
    pub fn keys(&self) -> Result<Charged<Table>> {
        match &self.packed {
            Some(PackedKeys { packing, slots }) => self.decode(packing, slots.keys()),
            None => Ok(Charged::empty(&self.account)),
        }
    }

    /// The same, and frees the hash tables first.
    pub fn into_keys(mut self) -> Result<Charged<Table>> {
        self.drop_hash_tables()?;
        self.keys()
    }

    /// Frees what only [`Self::assign`] needs, which must not be called again.
    pub fn drop_hash_tables(&mut self) -> Result<()> {
        self.strings.grow(0, StringCodes::drop_hash_tables)?;
        self.drop_buckets()
    }

    /// Frees the table in which packed keys are found. It is made again if more keys come.
    pub fn drop_buckets(&mut self) -> Result<()> {
        let packed = self.packed.take();
        self.packed = packed.map(PackedKeys::without_buckets).transpose()?;
        Ok(())
    }

    /// The numbers of all keys, in ascending order of the keys.
    pub fn order(&self) -> Result<Charged<Vec<u32>>> {
        let account = &self.account;
        let are_words = self.layouts.iter().all(|&layout| layout == Layout::Words);
        let bits = Extent::total_bits(&self.extents);
        let is_narrow = are_words && bits < i64::BITS;
        let Some(PackedKeys { packing, slots }) = self.packed.as_ref().filter(|_| is_narrow) else {
            let keys = self.keys()?;
            return sorted_order(account, keys.rows, &ascending(&keys.columns));
        };
        let words = Charged::build(account, slots.len() * size_of::<i64>(), || {
            Ok(Column::from(
                packing.ordered_words(slots.keys(), &self.extents),
            ))
        })?;
        match bitmap_bytes(slots.len(), bits) {
            Some(bytes) => {
                Charged::build(account, bytes, || Ok(order_by_bitmap(words.words(), bits)))
            }
            None => sorted_order(account, slots.len(), &ascending([&*words])),
        }
    }

    /// The values of packed keys.
    fn decode(&self, packing: &Packing, keys: &[u64]) -> Result<Charged<Table>> {
        let word_bytes = keys.len() / packing.lanes * self.layouts.len() * size_of::<i64>();
        let mut table = Charged::build(&self.account, word_bytes, || Ok(packing.unpack(keys)))?;
        let strings = &self.strings;
        for (position, layout) in self.layouts.iter().enumerate() {
            let words = table.columns[position].clone();
            match layout {
                Layout::Words => {}
                Layout::Coded => table.grow(2 * words.heap_bytes(), |table| {
                    table.columns[position] = strings.decode_as_coded(&words);
                })?,
                Layout::Strings => {
                    let bytes = words.heap_bytes() + strings.string_bytes(&words);
                    table.grow(bytes, |table| {
                        table.columns[position] = strings.decode_as_strings(&words);
                    })?;
                }
            }
        }
        Ok(table)
    }
}

/// The rows that brought a new key, given their `numbers` from an index that had `known_keys` before them.
pub fn first_rows(numbers: &[u32], known_keys: usize) -> Vec<u32> {
    let mut next = known_keys as u32;
    rows_where(numbers.iter().map(|&number| {
        let is_new = number == next;
        next += u32::from(is_new);
        is_new
    }))
}

fn with_spare_room(expected_keys: usize) -> usize {
    expected_keys + expected_keys / SPARE_PARTS
}

impl PackedKeys {
    fn assign(&mut self, words: &Table, extents: &[Extent]) -> Result<Vec<u32>> {
        let packing = &self.packing;
        let bytes = self.slots.growth_bytes(words.rows);
        self.slots.grow(bytes, |slots| {
            slots.expect(words.rows, packing.used_bits(extents));
            let mut found = Vec::with_capacity(words.rows);
            let mut block = vec![[0; BLOCK_ROWS]; packing.lanes];
            for rows in ranges(0..words.rows, BLOCK_ROWS) {
                packing.pack(&words.columns, rows.clone(), &mut block);
                slots.assign(&block, rows.len(), &mut found);
            }
            slots.settle();
            found
        })
    }

    fn without_buckets(mut self) -> Result<Self> {
        self.slots.grow(0, Slots::drop_buckets)?;
        Ok(self)
    }
}

#[cfg(test)]
mod tests;
