//! A hash table that numbers packed keys, a block of rows at a time. It probes linearly, and never removes a key.
//!
//! A first pass looks only at the slot that each key hashes to, with no branch on what it finds, so that many lookups
//! are in flight at once. The few rows that it misses are then probed in order.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

use super::charged::{Measured, growth_bytes};

/// A slot that holds no key's number.
const EMPTY: u32 = u32::MAX;

/// A block's misses are the bits of one `u64`.
const BLOCK_ROWS: usize = 64;

/// A table is at most half full.
const SLOTS_PER_KEY: usize = 2;

/// While a table fits the cache it is kept emptier, so that the first pass finds most keys. The first this many keys
/// each get [`EXTRA_SLOTS_PER_SPARSE_KEY`].
const SPARSE_KEYS: usize = 1 << 12;
const EXTRA_SLOTS_PER_SPARSE_KEY: usize = 6;

/// A table that is rebuilt gets room for as many keys again, up to this many. Small tables so grow in fewer steps.
const MAX_SPARE_KEYS: usize = 4 * SPARSE_KEYS;

pub struct Slots<K> {
    /// Numbers, which are positions in `keys`. The length is a power of two.
    slots: Vec<u32>,
    /// The distinct keys, in order of first appearance.
    keys: Vec<K>,
    hasher: RandomState,
}

/// The result of looking up a batch of keys.
pub struct KeyNumbers {
    /// The number of each row's key.
    pub numbers: Vec<u32>,
    /// The rows that brought a new key, in order.
    pub new_rows: Vec<u32>,
}

fn slots_for(keys: usize) -> usize {
    (SLOTS_PER_KEY * keys + EXTRA_SLOTS_PER_SPARSE_KEY * keys.min(SPARSE_KEYS)).next_power_of_two()
}

impl<K: Copy + Eq + Hash> Slots<K> {
    pub fn with_capacity(keys: usize) -> Self {
        Self {
            slots: vec![EMPTY; slots_for(keys)],
            keys: Vec::with_capacity(keys),
            hasher: RandomState::default(),
        }
    }

    /// The size of a new table with room for `keys`.
    pub fn empty_bytes(keys: usize) -> usize {
        slots_for(keys) * size_of::<u32>()
    }

    /// What `more_keys` new keys add to the table's memory at the peak.
    pub fn growth_bytes(&self, more_keys: usize) -> usize {
        let slot_bytes = Self::empty_bytes(self.keys.len() + more_keys);
        slot_bytes.saturating_sub(self.slots.resident_bytes()) + growth_bytes(&self.keys, more_keys)
    }

    pub fn assign(&mut self, packed: &[K]) -> KeyNumbers {
        let mut numbers = vec![0; packed.len()];
        let mut new_rows = Vec::new();
        let blocks = packed
            .chunks(BLOCK_ROWS)
            .zip(numbers.chunks_mut(BLOCK_ROWS));
        for (block_index, (block, numbers)) in blocks.enumerate() {
            self.make_room(self.keys.len() + block.len());
            // Locals, so that the loops below need not read them again after each store.
            let slots = &mut self.slots[..];
            let keys = &mut self.keys;
            let hasher = self.hasher.clone();
            let mask = slots.len() - 1;

            // Bit `i` is set while row `i` of the block lacks its number.
            let mut misses = u64::MAX >> (BLOCK_ROWS - block.len());
            if let Some(last) = keys.len().checked_sub(1) {
                // An empty slot is read as the last key's number. The comparison that follows then fails.
                for (key, number) in block.iter().zip(numbers.iter_mut()) {
                    *number = slots[hasher.hash_one(key) as usize & mask].min(last as u32);
                }
                misses = 0;
                for (key, &number) in block.iter().zip(numbers.iter()).rev() {
                    misses = misses << 1 | u64::from(keys[number as usize] != *key);
                }
            }

            while misses != 0 {
                let row = misses.trailing_zeros() as usize;
                misses &= misses - 1;
                let mut slot = hasher.hash_one(block[row]) as usize & mask;
                while slots[slot] != EMPTY && keys[slots[slot] as usize] != block[row] {
                    slot = (slot + 1) & mask;
                }
                if slots[slot] == EMPTY {
                    slots[slot] = keys.len() as u32;
                    keys.push(block[row]);
                    new_rows.push((block_index * BLOCK_ROWS + row) as u32);
                }
                numbers[row] = slots[slot];
            }
        }
        KeyNumbers { numbers, new_rows }
    }

    /// Rehashes, if the slots are too few for `keys` keys in all.
    fn make_room(&mut self, keys: usize) {
        if slots_for(keys) <= self.slots.len() {
            return;
        }
        // The old slots are freed first, so that the two are never held together.
        self.slots = Vec::new();
        self.slots = vec![EMPTY; slots_for(keys + keys.min(MAX_SPARE_KEYS))];
        let mask = self.slots.len() - 1;
        for (key, number) in self.keys.iter().zip(0..) {
            let mut slot = self.hasher.hash_one(key) as usize & mask;
            while self.slots[slot] != EMPTY {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = number;
        }
    }
}

impl<K: Copy> Measured for Slots<K> {
    fn resident_bytes(&self) -> usize {
        self.slots.resident_bytes() + self.keys.resident_bytes()
    }
}
