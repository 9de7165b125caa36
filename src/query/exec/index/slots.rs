//! A hash table that numbers packed keys, a block of rows at a time. It never removes a key.
//!
//! A bucket holds a few numbers, each with a byte of its key's hash, as in Folly's F14 (Bronson and Shi, 2019). A first
//! pass guesses each row's number, and a second checks the guesses. Neither has a branch on what it reads, so many
//! lookups wait for memory at once. The few rows whose guesses were wrong are then probed in order.
//!
//! Keys of few bits, such as ports, need no hash. Each has its own place in an array.

use std::hint::select_unpredictable;

use super::hashing::Hasher;
use super::packing::{BLOCK_ROWS, Lane};
use crate::column::bits_of;
use crate::memory::prefetch_at;
use crate::query::exec::charged::{Measured, growth_bytes, reserve};

const BUCKET_SLOTS: usize = 6;

/// A table grows beyond this mean load. Fewer than one key in ten then has to go on to a later bucket.
const MAX_KEYS_PER_BUCKET: usize = 3;

/// A table that grows doubles, and gets room for twice as many keys again up to this many. Small tables so grow in fewer
/// steps.
const MAX_SPARE_KEYS: usize = 1 << 13;

/// A table of no more keys is *small*. It is near the processor, and takes its guesses from a plain array.
const MAX_SMALL_KEYS: usize = 1 << 11;
const RECENT_ENTRIES: usize = 1 << 12;

/// Keys of up to this many bits can be looked up *directly*, in an array with a place for each. It is made if it has at most
/// so many places for each key so far and each row to come, and is kept if it has no more for each key alone.
const MAX_DIRECT_BITS: u32 = u16::BITS;
const MAX_DIRECT_PLACES_PER_ROW: usize = 32;

/// In that array, the number of a key that has not come. The array is given up before a key could get this number, and is
/// not made for over half as many keys.
const ABSENT: u16 = u16::MAX;

/// The lowest and the highest bit of each slot's tag.
const LOW_BITS: u64 = (u64::MAX / 0xff) >> (8 * (8 - BUCKET_SLOTS));
const HIGH_BITS: u64 = LOW_BITS << 7;

/// Half of a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    /// A byte for each slot, which is 0 while the slot is empty. Slots fill from the lowest.
    tags: u64,
    numbers: [u32; BUCKET_SLOTS],
}

pub struct Slots {
    buckets: Vec<Bucket>,
    /// The distinct keys, in order of first appearance, with the lanes of each side by side.
    keys: Vec<u64>,
    lanes: usize,
    hasher: Hasher,
    /// While the table is small: by the high bits of a hash, the number of the last key that had them.
    recent: Vec<u16>,
    /// By key, its number or [`ABSENT`]. While this is not empty, it stands in for the buckets.
    direct: Vec<u16>,
    /// The first buckets have room for this many keys.
    first_capacity: usize,
}

impl Bucket {
    /// The high bit of each slot whose tag is `tag`. Above the lowest such slot it may also mark others.
    #[inline(always)]
    fn matches(&self, tag: u8) -> u64 {
        let differences = self.tags ^ (LOW_BITS * u64::from(tag));
        differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS
    }

    /// The number in the lowest marked slot. With none it is that of the last slot, which is 0 if that is empty.
    #[inline(always)]
    fn first_number(&self, marks: u64) -> u32 {
        let last_slot = 0x80 << (8 * (BUCKET_SLOTS - 1));
        let slot = (marks | last_slot).trailing_zeros() as usize / 8;
        self.numbers[slot]
    }

    /// Says whether there was room.
    #[inline(always)]
    fn try_add(&mut self, tag: u8, number: u32) -> bool {
        let slot = (u64::BITS - self.tags.leading_zeros()).div_ceil(8) as usize;
        if slot >= BUCKET_SLOTS {
            return false;
        }
        self.tags |= u64::from(tag) << (8 * slot);
        self.numbers[slot] = number;
        true
    }
}

fn buckets_for(keys: usize) -> usize {
    keys / MAX_KEYS_PER_BUCKET + 1
}

impl Slots {
    pub fn with_capacity(keys: usize, lanes: usize) -> Self {
        Self {
            buckets: Vec::new(),
            keys: Vec::with_capacity(keys * lanes),
            lanes,
            hasher: Hasher::new(lanes),
            recent: Vec::new(),
            direct: Vec::new(),
            first_capacity: keys,
        }
    }

    /// A table of the same keys, which makes its buckets only if it is given more. They then have room for `capacity` keys.
    pub fn copy_of_keys(&self, capacity: usize) -> Self {
        Self {
            keys: self.keys.clone(),
            first_capacity: capacity,
            ..Self::with_capacity(0, self.lanes)
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.lanes
    }

    /// The distinct keys, with the lanes of each side by side.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    /// The same for the keys with these numbers.
    pub fn keys_at(&self, numbers: &[u32]) -> Vec<u64> {
        let mut keys = vec![0; numbers.len() * self.lanes];
        for lane in 0..self.lanes {
            for (key, &number) in keys.chunks_exact_mut(self.lanes).zip(numbers) {
                key[lane] = self.keys[number as usize * self.lanes + lane];
            }
        }
        keys
    }

    /// Frees all but the keys.
    pub fn drop_buckets(&mut self) {
        self.buckets = Vec::new();
        self.recent = Vec::new();
        self.direct = Vec::new();
    }

    /// What `more_keys` new keys add to the table's memory at the peak.
    pub fn growth_bytes(&self, more_keys: usize) -> usize {
        let keys = self.len() + more_keys;
        let mut bytes = growth_bytes(&self.keys, more_keys * self.lanes);
        if buckets_for(keys) > self.buckets.len() {
            let buckets = buckets_for(self.capacity_for(keys)) - self.buckets.len();
            bytes += buckets * size_of::<Bucket>();
        }
        bytes
    }

    /// How many keys new buckets get room for, when there must be room for `keys`.
    fn capacity_for(&self, keys: usize) -> usize {
        if keys <= self.first_capacity {
            return self.first_capacity;
        }
        2 * keys + (2 * keys).min(MAX_SPARE_KEYS)
    }

    /// Hears that so many rows are to come, and that no key so far or among them has a bit above the lowest `key_bits`.
    pub fn expect(&mut self, rows: usize, key_bits: u32) {
        let places = 1 << key_bits.min(MAX_DIRECT_BITS);
        let fits = key_bits <= MAX_DIRECT_BITS && places.min(self.len() + rows) <= ABSENT.into();
        let is_worth_making = places <= MAX_DIRECT_PLACES_PER_ROW * (self.len() + rows)
            && self.len() <= usize::from(ABSENT / 2);
        if !fits || (places > self.direct.len() && !is_worth_making) {
            self.direct = Vec::new();
        } else if places > self.direct.len() {
            self.drop_buckets();
            self.direct = vec![ABSENT; places];
            for (number, &key) in self.keys.iter().enumerate() {
                self.direct[key as usize] = number as u16;
            }
        }
    }

    /// Hears that the rows which [`Self::expect`] was told of have come.
    pub fn settle(&mut self) {
        if self.direct.len() > MAX_DIRECT_PLACES_PER_ROW * self.len() {
            self.direct = Vec::new();
        }
    }

    /// Looks up the first `rows` keys of a block, and adds those that are new. Their numbers are appended to `found`.
    pub fn assign(&mut self, block: &[Lane], rows: usize, found: &mut Vec<u32>) {
        if !self.direct.is_empty() {
            return self.assign_directly(&block[0][..rows], found);
        }
        self.make_room(self.len() + rows);
        reserve(&mut self.keys, rows * self.lanes);
        // The usual widths are compiled apart, with no loop over the lanes.
        match block {
            [_] => self.assign_lanes(&block[..1], rows, found),
            [_, _] => self.assign_lanes(&block[..2], rows, found),
            [_, _, _, _] => self.assign_lanes(&block[..4], rows, found),
            _ => self.assign_lanes(block, rows, found),
        }
    }

    fn assign_directly(&mut self, keys: &[u64], found: &mut Vec<u32>) {
        let known_keys = self.keys.len();
        let direct = &mut self.direct[..];
        let mut new_keys = [0; BLOCK_ROWS];
        let mut count = 0;
        // Every key is written as the next new one, and is then overwritten if it is not. So no branch depends on that.
        found.extend(keys.iter().map(|&key| {
            let number = &mut direct[key as usize];
            let is_new = *number == ABSENT;
            *number = select_unpredictable(is_new, (known_keys + count) as u16, *number);
            new_keys[count % BLOCK_ROWS] = key;
            count += usize::from(is_new);
            u32::from(*number)
        }));
        self.keys.extend_from_slice(&new_keys[..count]);
    }

    #[inline(always)]
    fn assign_lanes(&mut self, block: &[Lane], rows: usize, found: &mut Vec<u32>) {
        let rows = rows.min(BLOCK_ROWS);
        let hashes = self.hasher.hashes(block);
        let is_small = self.keys.len() <= MAX_SMALL_KEYS * block.len();
        let mut numbers = [0; BLOCK_ROWS];
        let mut is_wrong = [false; BLOCK_ROWS];
        let keys = &self.keys[..];
        if is_small {
            let recent = &self.recent[..];
            for row in 0..rows {
                numbers[row] = recent[recent_place(hashes[row], recent)].into();
                is_wrong[row] = !is_key_at(keys, numbers[row], block, row);
            }
        } else {
            self.prefetch_buckets(&hashes[..rows]);
            for (number, &hash) in numbers[..rows].iter_mut().zip(&hashes) {
                let bucket = &self.buckets[place_of(hash, &self.buckets)];
                *number = bucket.first_number(bucket.matches(tag_of(hash)));
                prefetch_at(keys, *number as usize * block.len());
            }
            for row in 0..rows {
                is_wrong[row] = !is_key_at(keys, numbers[row], block, row);
            }
        }

        let (words_of_flags, _) = is_wrong.as_chunks();
        for (flags, first) in words_of_flags.iter().zip((0..).step_by(u64::BITS as usize)) {
            // Bit `i` is set while the row `first + i` lacks its number.
            let mut misses = bits_of(flags);
            while misses != 0 {
                let row = (first + misses.trailing_zeros() as usize) % BLOCK_ROWS;
                misses &= misses - 1;
                numbers[row] = self.find_or_add(block, row, hashes[row]);
                if is_small {
                    let place = recent_place(hashes[row], &self.recent);
                    self.recent[place] = numbers[row] as u16;
                }
            }
        }
        found.extend_from_slice(&numbers[..rows]);
    }

    #[inline(always)]
    fn prefetch_buckets(&self, hashes: &[u32]) {
        for &hash in hashes {
            prefetch_at(&self.buckets, place_of(hash, &self.buckets));
        }
    }

    #[inline(always)]
    fn find_or_add(&mut self, block: &[Lane], row: usize, hash: u32) -> u32 {
        let tag = tag_of(hash);
        let mut place = place_of(hash, &self.buckets);
        loop {
            let bucket = &mut self.buckets[place];
            let mut marks = bucket.matches(tag);
            while marks != 0 {
                let number = bucket.first_number(marks);
                if is_key_at(&self.keys, number, block, row) {
                    return number;
                }
                marks &= marks - 1;
            }
            let next_number = (self.keys.len() / block.len()) as u32;
            if bucket.try_add(tag, next_number) {
                self.keys.extend(block.iter().map(|lane| lane[row]));
                return next_number;
            }
            place = next_place(place, &self.buckets);
        }
    }

    /// Rehashes, if the buckets are too few for `keys` keys in all.
    fn make_room(&mut self, keys: usize) {
        if buckets_for(keys) <= self.buckets.len() {
            return;
        }
        // The old buckets are freed first, so that the two are never held together.
        self.drop_buckets();
        let capacity = self.capacity_for(keys);
        self.buckets = vec![Bucket::default(); buckets_for(capacity)];
        self.recent = vec![0; (4 * capacity).next_power_of_two().min(RECENT_ENTRIES)];
        let is_small = self.len() <= MAX_SMALL_KEYS;
        let mut block = vec![[0; BLOCK_ROWS]; self.lanes];
        for first in (0..self.len()).step_by(BLOCK_ROWS) {
            let rows = BLOCK_ROWS.min(self.len() - first);
            for (lane, words) in block.iter_mut().enumerate() {
                let stored = self.keys[first * self.lanes + lane..].iter();
                for (word, &stored) in words.iter_mut().zip(stored.step_by(self.lanes)) {
                    *word = stored;
                }
            }
            let hashes = &self.hasher.hashes(&block)[..rows];
            self.prefetch_buckets(hashes);
            for (&hash, number) in hashes.iter().zip(first as u32..) {
                let mut place = place_of(hash, &self.buckets);
                while !self.buckets[place].try_add(tag_of(hash), number) {
                    place = next_place(place, &self.buckets);
                }
                if is_small {
                    let place = recent_place(hash, &self.recent);
                    self.recent[place] = number as u16;
                }
            }
        }
    }
}

/// A place among `values`, from the hash's high bits.
#[inline(always)]
fn place_of<T>(hash: u32, values: &[T]) -> usize {
    ((u64::from(hash) * values.len() as u64) >> u32::BITS) as usize
}

/// A place in `recent`, whose length is a power of two.
#[inline(always)]
fn recent_place(hash: u32, recent: &[u16]) -> usize {
    assert!(!recent.is_empty());
    (hash >> (u32::BITS - RECENT_ENTRIES.ilog2())) as usize & (recent.len() - 1)
}

/// The byte that marks a key in its bucket, which is never 0.
#[inline(always)]
fn tag_of(hash: u32) -> u8 {
    hash as u8 | 1
}

/// Whether the key with this number is that of a block's row. There need be no such key.
#[inline(always)]
fn is_key_at(keys: &[u64], number: u32, block: &[Lane], row: usize) -> bool {
    let first = number as usize * block.len();
    keys.get(first..first + block.len()).is_some_and(|key| {
        let differences = key.iter().zip(block).map(|(word, lane)| word ^ lane[row]);
        differences.fold(0, |all, difference| all | difference) == 0
    })
}

#[inline(always)]
fn next_place(place: usize, buckets: &[Bucket]) -> usize {
    if place + 1 == buckets.len() {
        0
    } else {
        place + 1
    }
}

impl Measured for Slots {
    fn resident_bytes(&self) -> usize {
        self.buckets.resident_bytes()
            + self.keys.resident_bytes()
            + self.recent.resident_bytes()
            + self.direct.resident_bytes()
    }
}
