//! A table of lookups, each with a deadline, that is small for a few and has no linear search for many.
//!
//! The first few entries are in a short list, and the first of all needs no allocation. Any more go to ordered maps.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use crate::column::time::END;

/// A list this short is searched faster than a map.
const MAX_LISTED: usize = 8;

/// Identifies a lookup. Keys with the same id sort together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub id: u16,
    /// A hash of the first question's name and type. It is zero only if there is no question.
    question: u64,
}

impl Key {
    pub fn new(id: u16, question_hash: u64) -> Key {
        Key {
            id,
            question: question_hash.max(1),
        }
    }

    pub fn without_question(id: u16) -> Key {
        Key { id, question: 0 }
    }
}

pub struct Entry<T> {
    pub key: Key,
    /// By the clock.
    pub deadline: i64,
    pub value: T,
}

pub struct Table<T> {
    listed: SmallVec<[Entry<T>; 1]>,
    /// The entries that came while the list was full. `None` if there are none.
    mapped: Option<Box<Maps<T>>>,
}

struct Maps<T> {
    by_key: BTreeMap<Key, Entry<T>>,
    by_deadline: BTreeSet<(i64, Key)>,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table {
            listed: SmallVec::new(),
            mapped: None,
        }
    }
}

impl<T> Table<T> {
    pub fn len(&self) -> usize {
        self.listed.len() + self.mapped_len()
    }

    fn mapped_len(&self) -> usize {
        self.mapped.as_ref().map_or(0, |maps| maps.by_key.len())
    }

    /// Adds an entry, whose key must not be in the table.
    pub fn insert(&mut self, entry: Entry<T>) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(entry);
            return;
        }
        let maps = self.mapped.get_or_insert_with(|| {
            Box::new(Maps {
                by_key: BTreeMap::new(),
                by_deadline: BTreeSet::new(),
            })
        });
        maps.by_deadline.insert((entry.deadline, entry.key));
        maps.by_key.insert(entry.key, entry);
    }

    pub fn remove(&mut self, key: Key) -> Option<Entry<T>> {
        if let Some(index) = self.listed.iter().position(|entry| entry.key == key) {
            return Some(self.listed.remove(index));
        }
        let maps = self.mapped.as_mut()?;
        let entry = maps.by_key.remove(&key)?;
        maps.by_deadline.remove(&(entry.deadline, key));
        if maps.by_key.is_empty() {
            self.mapped = None;
        }
        Some(entry)
    }

    /// Removes an entry with this id, whatever its question.
    pub fn remove_by_id(&mut self, id: u16) -> Option<Entry<T>> {
        if let Some(index) = self.listed.iter().position(|entry| entry.key.id == id) {
            return Some(self.listed.remove(index));
        }
        let same_id = Key::without_question(id)..=Key::new(id, u64::MAX);
        let (&key, _) = self.mapped.as_ref()?.by_key.range(same_id).next()?;
        self.remove(key)
    }

    /// Removes the entry with the earliest deadline, if that is `clock` or earlier.
    pub fn remove_due(&mut self, clock: i64) -> Option<Entry<T>> {
        let (deadline, key) = self.earliest()?;
        if deadline > clock {
            return None;
        }
        self.remove(key)
    }

    /// The earliest deadline, or [`END`] if the table is empty.
    pub fn deadline(&self) -> i64 {
        self.earliest().map_or(END, |(deadline, _)| deadline)
    }

    fn earliest(&self) -> Option<(i64, Key)> {
        let listed = self.listed.iter().map(|entry| (entry.deadline, entry.key));
        let mapped = self
            .mapped
            .as_ref()
            .and_then(|maps| maps.by_deadline.first());
        listed.chain(mapped.copied()).min()
    }

    /// About how many bytes it has allocated, apart from any that its values have.
    pub fn held_bytes(&self) -> usize {
        let mut total = 0;
        if self.listed.spilled() {
            total += self.listed.capacity() * size_of::<Entry<T>>();
        }
        // The nodes of a B-tree are about half full.
        let mapped_entry_bytes = 2 * (size_of::<(Key, Entry<T>)>() + size_of::<(i64, Key)>());
        total + self.mapped_len() * mapped_entry_bytes
    }
}
