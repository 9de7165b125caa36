//! Where a shard keeps its connections, and how a key finds one.
//!
//! They lie in pages, so that growing moves none of them and the end of the input can free them a page at a time.

use hashbrown::HashTable;

use super::connection::Connection;
use super::key::Key;

/// A page nearly fills 32 KiB. The allocator would round a size that is not a power of two up by as much as an eighth.
const PAGE_SLOTS: usize = (32 << 10) / size_of::<Option<Connection>>();

/// The place of a connection. It is used again once that connection has ended.
pub type Slot = u32;

type Page = Vec<Option<Connection>>;

pub struct Slots {
    /// All but the last are full.
    pages: Vec<Page>,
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
        self.capacity() * size_of::<Option<Connection>>()
            + self.free.capacity() * size_of::<Slot>()
            + self.index.allocation_size()
    }

    #[inline]
    pub fn find(&self, hash: u64, key: &Key) -> Option<Slot> {
        let has_key = |&slot: &Slot| {
            self.get(slot)
                .is_some_and(|connection| connection.key == *key)
        };
        self.index.find(hash, has_key).copied()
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
        &mut self.pages[slot as usize / PAGE_SLOTS][slot as usize % PAGE_SLOTS]
    }

    /// Adds a connection whose key has this hash, and is not there yet.
    pub fn insert(&mut self, hash: u64, connection: Connection) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| self.add_slot());
        *self.place(slot) = Some(connection);
        let hash_of = |&slot: &Slot| {
            let connection = in_pages(&self.pages, slot).expect("the index has no free slot");
            connection.key.hash(self.seed).bits()
        };
        self.index.insert_unique(hash, slot, hash_of);
        slot
    }

    fn add_slot(&mut self) -> Slot {
        if self
            .pages
            .last()
            .is_none_or(|page| page.len() == PAGE_SLOTS)
        {
            self.pages.push(Vec::with_capacity(PAGE_SLOTS));
        }
        let page = self.pages.len() - 1;
        self.pages[page].push(None);
        (page * PAGE_SLOTS + self.pages[page].len() - 1) as Slot
    }

    pub fn remove(&mut self, slot: Slot) -> Connection {
        let connection = self.place(slot).take().expect("the slot is in use");
        let hash = connection.key.hash(self.seed).bits();
        if let Ok(entry) = self.index.find_entry(hash, |&other| other == slot) {
            entry.remove();
        }
        self.free.push(slot);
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
        let pages = self.pages[first..self.drained_pages].iter_mut();
        pages.flat_map(std::mem::take).flatten()
    }
}

#[inline]
fn in_pages(pages: &[Page], slot: Slot) -> Option<&Connection> {
    let page = &pages[slot as usize / PAGE_SLOTS];
    page.get(slot as usize % PAGE_SLOTS)?.as_ref()
}
