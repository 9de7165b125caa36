//! Gives each live key a slot: a small number, by which callers keep what belongs to the key in their own vectors.
//!
//! A key is any number of cells of any type. Keys can be removed, and their slots are used again.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::column::{Column, Table};
use crate::query::exec::charged::{Measured, growth_bytes};

/// A 5-tuple over IPv4 encodes to 45 bytes, and so needs no allocation.
const INLINE_KEY_BYTES: usize = 48;

#[derive(Default)]
pub struct Keys {
    /// The slots that are in use, by the hash of their key.
    live_slots: HashTable<u32>,
    /// Each slot's key. A free slot's is empty.
    keys: Vec<StoredKey>,
    free_slots: Vec<u32>,
    hasher: DefaultHashBuilder,
    /// The encoding of the key that was last looked up.
    scratch: Vec<u8>,
    /// The total size of the keys that are too long to be inline.
    spilled_bytes: usize,
}

#[derive(Default)]
struct StoredKey {
    hash: u64,
    encoded: SmallVec<[u8; INLINE_KEY_BYTES]>,
}

impl StoredKey {
    fn spilled_bytes(&self) -> usize {
        if self.encoded.spilled() {
            self.encoded.capacity()
        } else {
            0
        }
    }
}

/// The result of inserting a key.
pub struct KeyEntry {
    pub slot: u32,
    pub is_new: bool,
}

impl Keys {
    /// How many keys are live.
    fn len(&self) -> usize {
        self.live_slots.len()
    }

    /// Encodes the key in `row` into `scratch`, and returns its hash.
    #[inline]
    fn encode(&mut self, columns: &[Column], row: usize) -> u64 {
        self.scratch.clear();
        for column in columns {
            column.cell(row).encode(&mut self.scratch);
        }
        self.hasher.hash_one(&self.scratch[..])
    }

    /// The slot of the key in `scratch`.
    #[inline]
    fn find_encoded(&self, hash: u64) -> Option<u32> {
        let is_equal = |&slot: &u32| self.keys[slot as usize].encoded[..] == self.scratch[..];
        self.live_slots.find(hash, is_equal).copied()
    }

    pub fn find(&mut self, columns: &[Column], row: usize) -> Option<u32> {
        let hash = self.encode(columns, row);
        self.find_encoded(hash)
    }

    /// Finds or adds the key in `row`. Until a key is removed, slots count up from 0.
    #[inline]
    pub fn insert(&mut self, columns: &[Column], row: usize) -> KeyEntry {
        let hash = self.encode(columns, row);
        if let Some(slot) = self.find_encoded(hash) {
            return KeyEntry {
                slot,
                is_new: false,
            };
        }
        let slot = self.free_slots.pop().unwrap_or(self.keys.len() as u32);
        let key = StoredKey {
            hash,
            encoded: SmallVec::from_slice(&self.scratch),
        };
        self.spilled_bytes += key.spilled_bytes();
        set_slot(&mut self.keys, slot, key);
        self.live_slots
            .insert_unique(hash, slot, |&slot| self.keys[slot as usize].hash);
        KeyEntry { slot, is_new: true }
    }

    pub fn remove(&mut self, slot: u32) {
        let key = std::mem::take(&mut self.keys[slot as usize]);
        self.spilled_bytes -= key.spilled_bytes();
        self.live_slots
            .find_entry(key.hash, |&found| found == slot)
            .expect("the slot is live")
            .remove();
        self.free_slots.push(slot);
    }

    /// How many slots would be added if `more_keys` new keys came.
    fn added_slots(&self, more_keys: usize) -> usize {
        more_keys.saturating_sub(self.free_slots.len())
    }

    /// What inserting `keys` adds to the memory at the peak, if all are new.
    pub fn growth_bytes(&self, keys: &Table) -> usize {
        let mut bytes = growth_bytes(&self.keys, self.added_slots(keys.rows));
        if self.len() + keys.rows > self.live_slots.capacity() {
            // A rehash holds the old table beside one of twice the size.
            bytes += 2 * self.live_slots.allocation_size();
        }
        if keys.heap_bytes() > keys.rows * INLINE_KEY_BYTES {
            bytes += keys.heap_bytes();
        }
        bytes
    }
}

impl Measured for Keys {
    fn resident_bytes(&self) -> usize {
        self.live_slots.allocation_size()
            + size_of_val(self.keys.as_slice())
            + self.free_slots.resident_bytes()
            + self.spilled_bytes
    }
}

/// Stores what belongs to a slot, which is either in use already or the next one.
pub fn set_slot<T>(values: &mut Vec<T>, slot: u32, value: T) {
    match values.get_mut(slot as usize) {
        Some(old) => *old = value,
        None => values.push(value),
    }
}
