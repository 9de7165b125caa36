//! Where a shard keeps its connections, and how a key finds one.
//!
//! They lie in pages, so that growing moves none of them, and a page is freed once its last connection has ended.

use hashbrown::HashTable;

use super::connection::Connection;
use super::key::Key;
use crate::memory::prefetch;

/// A page nearly fills 32 KiB. The allocator would round a size that is not a power of two up by as much as an eighth.
const PAGE_SLOTS: usize = (32 << 10) / size_of::<Option<Connection>>();

/// The place of a connection. It is used again once that connection has ended.
pub type Slot = u32;

/// The index is made smaller when it has this many times the room that it needs.
const MAX_INDEX_SLACK: usize = 8;

#[derive(Default)]
struct Page {
    /// It has [`PAGE_SLOTS`], or none if the page has been freed.
    slots: Vec<Option<Connection>>,
    used_slots: usize,
}

pub struct Slots {
    pages: Vec<Page>,
    /// How many of them have their slots.
    held_pages: usize,
    /// How many of the first pages have been freed, at the end of the input.
    drained_pages: usize,
    free: Vec<Slot>,
    index: HashTable<Slot>,
    /// Of the keys' hashes.
    seed: u64,
}

impl Slots {
    pub fn new(seed: u64) -> Self {
        Self {
            pages: Vec::new(),
            held_pages: 0,
            drained_pages: 0,
            free: Vec::new(),
            index: HashTable::new(),
            seed,
        }
    }

    /// How many connections can be found.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// How many slots there are, free ones too.
    pub fn capacity(&self) -> usize {
        (self.pages.len() - self.drained_pages) * PAGE_SLOTS
    }

    pub fn held_bytes(&self) -> usize {
        self.held_pages * PAGE_SLOTS * size_of::<Option<Connection>>()
            + self.free.capacity() * size_of::<Slot>()
            + self.index.allocation_size()
    }

    #[inline]
    pub fn find(&self, hash: u64, key: &Key) -> Option<Slot> {
        let has_key = |&slot: &Slot| self.has_key(slot, key);
        self.index.find(hash, has_key).copied()
    }

    /// The slot that a key with this hash most likely has. No connection is read.
    #[inline]
    pub fn likely_slot(&self, hash: u64) -> Option<Slot> {
        self.index.find(hash, |_| true).copied()
    }

    #[inline]
    pub fn has_key(&self, slot: Slot, key: &Key) -> bool {
        self.get(slot)
            .is_some_and(|connection| connection.key == *key)
    }

    /// Starts to fetch a slot's connection from memory.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        let page = &self.pages[slot as usize / PAGE_SLOTS];
        if let Some(place) = page.slots.get(slot as usize % PAGE_SLOTS) {
            prefetch(place);
        }
    }

    /// `None` if the slot is free.
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&Connection> {
        in_pages(&self.pages, slot)
    }

    /// The connection in a slot that is in use.
    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> &mut Connection {
        self.place(slot).as_mut().expect("the slot is in use")
    }

    #[inline]
    fn place(&mut self, slot: Slot) -> &mut Option<Connection> {
        &mut self.pages[slot as usize / PAGE_SLOTS].slots[slot as usize % PAGE_SLOTS]
    }

    /// Adds a connection whose key has this hash, and is not there yet.
    pub fn insert(&mut self, hash: u64, connection: Connection) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| self.add_page());
        let page = &mut self.pages[slot as usize / PAGE_SLOTS];
        if page.slots.is_empty() {
            page.slots = std::iter::repeat_with(|| None).take(PAGE_SLOTS).collect();
            self.held_pages += 1;
        }
        page.used_slots += 1;
        *self.place(slot) = Some(connection);
        let hash_of = |&slot: &Slot| hash_in(&self.pages, slot, self.seed);
        self.index.insert_unique(hash, slot, hash_of);
        slot
    }

    /// Returns the first slot of a new page. Its others are free.
    fn add_page(&mut self) -> Slot {
        let first = (self.pages.len() * PAGE_SLOTS) as Slot;
        self.pages.push(Page::default());
        self.free
            .extend((first + 1..first + PAGE_SLOTS as Slot).rev());
        first
    }

    pub fn remove(&mut self, slot: Slot) -> Connection {
        let connection = self.place(slot).take().expect("the slot is in use");
        let hash = connection.key.hash(self.seed).bits();
        if let Ok(entry) = self.index.find_entry(hash, |&other| other == slot) {
            entry.remove();
        }
        self.free.push(slot);

        let page = &mut self.pages[slot as usize / PAGE_SLOTS];
        page.used_slots -= 1;
        // One page stays, so that a quiet shard doesn't allocate for each connection.
        if page.used_slots == 0 && self.held_pages > 1 {
            page.slots = Vec::new();
            self.held_pages -= 1;
            if self.index.capacity() > MAX_INDEX_SLACK * (self.len() + PAGE_SLOTS) {
                let hash_of = |&slot: &Slot| hash_in(&self.pages, slot, self.seed);
                self.index.shrink_to(2 * self.index.len(), hash_of);
            }
        }
        connection
    }

    /// Takes out the connections of the next `slots` slots or so, and frees their memory. None can be found after that.
    pub fn drain(&mut self, slots: usize) -> impl Iterator<Item = Connection> {
        self.index = HashTable::new();
        self.free = Vec::new();
        let first = self.drained_pages;
        self.drained_pages = first
            .saturating_add(slots.div_ceil(PAGE_SLOTS))
            .min(self.pages.len());
        let pages = &mut self.pages[first..self.drained_pages];
        self.held_pages -= pages.iter().filter(|page| !page.slots.is_empty()).count();
        pages
            .iter_mut()
            .flat_map(|page| std::mem::take(page).slots)
            .flatten()
    }
}

#[inline]
fn in_pages(pages: &[Page], slot: Slot) -> Option<&Connection> {
    let page = &pages[slot as usize / PAGE_SLOTS];
    page.slots.get(slot as usize % PAGE_SLOTS)?.as_ref()
}

fn hash_in(pages: &[Page], slot: Slot, seed: u64) -> u64 {
    let connection = in_pages(pages, slot).expect("the index has no free slot");
    connection.key.hash(seed).bits()
}
