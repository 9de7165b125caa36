//! A hash table that numbers packed keys, a block of rows at a time.
//!
//! A first pass looks only at each key's home slot, with no branch on what it finds, so that many lookups are in
//! flight at once. The few rows that it misses are then probed in order.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

const EMPTY: u32 = u32::MAX;
const BLOCK_ROWS: usize = 64;

/// While a table fits the cache it is kept emptier, so that most keys are at home.
const SPARSE_KEYS: usize = 1 << 12;

pub struct Slots<K> {
    /// Numbers, which are places in `keys`. The length is a power of two.
    slots: Vec<u32>,
    keys: Vec<K>,
    hasher: RandomState,
}

fn slots_for(keys: usize) -> usize {
    (2 * keys + 6 * keys.min(SPARSE_KEYS)).next_power_of_two()
}

impl<K: Copy + Eq + Hash> Slots<K> {
    pub fn expecting(keys: usize) -> Self {
        Self {
            slots: vec![EMPTY; slots_for(keys)],
            keys: Vec::with_capacity(keys),
            hasher: RandomState::default(),
        }
    }

    /// Each key's number. The rows that bring a new key are added to `fresh`.
    pub fn assign(&mut self, packed: &[K], fresh: &mut Vec<u32>) -> Vec<u32> {
        let mut numbers = vec![0; packed.len()];
        for (at, (block, numbers)) in packed
            .chunks(BLOCK_ROWS)
            .zip(numbers.chunks_mut(BLOCK_ROWS))
            .enumerate()
        {
            self.make_room(self.keys.len() + block.len());
            let Self {
                slots,
                keys,
                hasher,
            } = self;
            let (mask, slots, hasher) = (slots.len() - 1, &mut slots[..], hasher.clone());
            let mut misses = u64::MAX >> (BLOCK_ROWS - block.len());
            if let Some(last) = keys.len().checked_sub(1) {
                // An empty slot leads to the last key, which is as good as any to be unequal to.
                for (key, number) in block.iter().zip(numbers.iter_mut()) {
                    *number = slots[hasher.hash_one(key) as usize & mask].min(last as u32);
                }
                let rows = block.iter().zip(numbers.iter()).rev();
                misses = rows.fold(0, |misses, (key, &number)| {
                    misses << 1 | u64::from(keys[number as usize] != *key)
                });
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
                    fresh.push((at * BLOCK_ROWS + row) as u32);
                }
                numbers[row] = slots[slot];
            }
        }
        numbers
    }

    fn make_room(&mut self, keys: usize) {
        if slots_for(keys) > self.slots.len() {
            self.slots = vec![EMPTY; slots_for(keys + keys.min(4 * SPARSE_KEYS))];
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

    pub fn heap_bytes(&self) -> usize {
        4 * self.slots.len() + size_of::<K>() * self.keys.capacity()
    }
}
