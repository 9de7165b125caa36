//! Gives each live key a slot. Keys can be removed, and their slots are used again.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::column::Column;

/// A 5-tuple over IPv4 needs no allocation.
type Key = SmallVec<[u8; 48]>;

#[derive(Default)]
pub struct Keys {
    slots: HashTable<u32>,
    keys: Vec<(u64, Key)>,
    free: Vec<u32>,
    hasher: DefaultHashBuilder,
    scratch: Vec<u8>,
    spilled_bytes: usize,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The slot of the key in `row`, or else its hash. The key is left in `scratch`.
    #[inline]
    fn probe(&mut self, columns: &[Column], row: usize) -> Result<u32, u64> {
        self.scratch.clear();
        columns
            .iter()
            .for_each(|column| column.cell(row).encode(&mut self.scratch));
        let hash = self.hasher.hash_one(&self.scratch[..]);
        self.slots
            .find(hash, |&slot| {
                self.keys[slot as usize].1[..] == self.scratch[..]
            })
            .copied()
            .ok_or(hash)
    }

    pub fn find(&mut self, columns: &[Column], row: usize) -> Option<u32> {
        self.probe(columns, row).ok()
    }

    /// The key's slot, and whether the key is new. Until a key is removed, slots count up from 0.
    #[inline]
    pub fn insert(&mut self, columns: &[Column], row: usize) -> (u32, bool) {
        let hash = match self.probe(columns, row) {
            Ok(slot) => return (slot, false),
            Err(hash) => hash,
        };
        let slot = self.free.pop().unwrap_or(self.keys.len() as u32);
        let key = Key::from_slice(&self.scratch);
        self.spilled_bytes += spilled(&key);
        set(&mut self.keys, slot, (hash, key));
        self.slots
            .insert_unique(hash, slot, |&slot| self.keys[slot as usize].0);
        (slot, true)
    }

    pub fn remove(&mut self, slot: u32) {
        let (hash, key) = std::mem::take(&mut self.keys[slot as usize]);
        self.spilled_bytes -= spilled(&key);
        self.slots
            .find_entry(hash, |&found| found == slot)
            .expect("the slot is live")
            .remove();
        self.free.push(slot);
    }

    pub fn heap_bytes(&self) -> usize {
        self.slots.allocation_size()
            + self.keys.capacity() * size_of::<(u64, Key)>()
            + self.spilled_bytes
    }
}

fn spilled(key: &Key) -> usize {
    if key.spilled() { key.capacity() } else { 0 }
}

/// Stores what belongs to a slot, which is either in use already or the next one.
pub fn set<T>(values: &mut Vec<T>, slot: u32, value: T) {
    match values.get_mut(slot as usize) {
        Some(old) => *old = value,
        None => values.push(value),
    }
}
