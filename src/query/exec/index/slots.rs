//! A hash table that numbers packed keys, a block of rows at a time. It never removes a key.
//!
//! A bucket holds a few numbers, each with a byte of its key's hash, as in Folly's F14 (Bronson and Shi, 2019). A first
//! pass hashes the block and prefetches its buckets. A second finds most keys with no branch on what it reads, so that
//! many lookups wait for memory at once. The few rows that it misses are then probed in order.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::packing::{BLOCK_ROWS, Lane};
use crate::column::KeyHash;
use crate::memory::prefetch_at;
use crate::query::exec::charged::{Measured, growth_bytes};

const BUCKET_SLOTS: usize = 6;

/// A table grows beyond this mean load. Fewer than one key in ten then has to go on to a later bucket.
const MAX_KEYS_PER_BUCKET: usize = 3;

/// A table that grows doubles, and gets room for twice as many keys again up to this many. Small tables so grow in fewer
/// steps.
const MAX_SPARE_KEYS: usize = 1 << 13;

/// Keys of no more words than this are near the processor, and each row is simply probed in order.
const MAX_CACHED_WORDS: usize = 1 << 11;

const ALL_ROWS: [u8; BLOCK_ROWS] = {
    let mut rows = [0; BLOCK_ROWS];
    let mut row = 0;
    while row < BLOCK_ROWS {
        rows[row] = row as u8;
        row += 1;
    }
    rows
};

/// The lowest and the highest bit of each slot's tag.
const LOW_BITS: u64 = u64::MAX / 0xff >> (8 * (8 - BUCKET_SLOTS));
const HIGH_BITS: u64 = LOW_BITS << 7;

/// An odd constant that spreads a hash's low bits over its high ones.
const SPREAD: u64 = 0xd6e8_feb8_6659_fd93;

/// Half of a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    /// A byte for each slot, which is 0 while the slot is empty. Slots fill from the lowest.
    tags: u64,
    numbers: [u32; BUCKET_SLOTS],
}

/// Where a key is looked for first, and the byte that marks it.
#[derive(Clone, Copy, Default)]
struct Probe {
    bucket: u32,
    /// A byte, as wide as `bucket` so that the two leave no padding to work around.
    tag: u32,
}

pub struct Slots {
    buckets: Vec<Bucket>,
    /// The distinct keys, in order of first appearance, with the lanes of each side by side.
    keys: Vec<u64>,
    lanes: usize,
    /// It is drawn at random, so that spoofed keys can't be made to collide.
    seed: KeyHash,
}

/// The result of looking up a batch of keys.
#[derive(Default)]
pub struct KeyNumbers {
    /// The number of each row's key.
    pub numbers: Vec<u32>,
    /// The rows that brought a new key, in order.
    pub new_rows: Vec<u32>,
}

impl Bucket {
    /// The high bit of each slot whose tag is `tag`. Above the lowest such slot it may also mark others.
    #[inline(always)]
    fn matches(&self, tag: u32) -> u64 {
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
    fn try_add(&mut self, tag: u32, number: u32) -> bool {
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

/// How many keys a table is given room for, when it has too little for `keys`.
fn grown_capacity(keys: usize) -> usize {
    2 * keys + (2 * keys).min(MAX_SPARE_KEYS)
}

impl Slots {
    pub fn with_capacity(keys: usize, lanes: usize) -> Self {
        Self {
            buckets: vec![Bucket::default(); buckets_for(keys)],
            keys: Vec::with_capacity(keys * lanes),
            lanes,
            seed: KeyHash::new(RandomState::default().hash_one(0)),
        }
    }

    /// The size of a new table with room for `keys`.
    pub fn empty_bytes(keys: usize) -> usize {
        buckets_for(keys) * size_of::<Bucket>()
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.lanes
    }

    /// The distinct keys, with the lanes of each side by side.
    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    /// Frees all but the keys.
    pub fn drop_buckets(&mut self) {
        self.buckets = Vec::new();
    }

    /// What `more_keys` new keys add to the table's memory at the peak.
    pub fn growth_bytes(&self, more_keys: usize) -> usize {
        let keys = self.len() + more_keys;
        let mut bytes = growth_bytes(&self.keys, more_keys * self.lanes);
        if buckets_for(keys) > self.buckets.len() {
            bytes += Self::empty_bytes(grown_capacity(keys)) - self.buckets.resident_bytes();
        }
        bytes
    }

    /// Looks up the first `rows` keys of a block, and adds those that are new. They are the next rows of `found`.
    #[inline(never)]
    pub fn assign(&mut self, block: &[Lane], rows: usize, found: &mut KeyNumbers) {
        self.make_room(self.len() + rows);
        // The usual widths are compiled apart, with no loop over the lanes.
        match block {
            [_] => self.assign_lanes(&block[..1], rows, found),
            [_, _] => self.assign_lanes(&block[..2], rows, found),
            [_, _, _, _] => self.assign_lanes(&block[..4], rows, found),
            _ => self.assign_lanes(block, rows, found),
        }
    }

    #[inline(always)]
    fn assign_lanes(&mut self, block: &[Lane], rows: usize, found: &mut KeyNumbers) {
        let rows = rows.min(BLOCK_ROWS);
        let lanes = block.len();
        let seed = self.seed;
        let buckets = &mut self.buckets[..];
        let is_key_of = |keys: &[u64], number: u32, row: usize| {
            let key = &keys[number as usize * lanes..][..lanes];
            let differences = key.iter().zip(block).map(|(word, lane)| word ^ lane[row]);
            differences.fold(0, |all, difference| all | difference) == 0
        };

        let mut probes = [Probe::default(); BLOCK_ROWS];
        for row in 0..rows {
            probes[row] = probe_of(seed, block.iter().map(|lane| lane[row]), buckets);
        }

        let mut numbers = [0; BLOCK_ROWS];
        let mut misses = ALL_ROWS;
        let mut miss_count = rows;
        let keys = &self.keys[..];
        if keys.len() > MAX_CACHED_WORDS {
            for row in 0..rows {
                let bucket = &buckets[probes[row].bucket as usize];
                numbers[row] = bucket.first_number(bucket.matches(probes[row].tag));
                prefetch_at(keys, numbers[row] as usize * lanes);
            }
            miss_count = 0;
            for row in 0..rows {
                misses[miss_count % BLOCK_ROWS] = row as u8;
                miss_count += usize::from(!is_key_of(keys, numbers[row], row));
            }
        }

        for &row in &misses[..miss_count] {
            let row = usize::from(row) % BLOCK_ROWS;
            let Probe { bucket, tag } = probes[row];
            let mut place = bucket as usize;
            numbers[row] = 'probe: loop {
                let bucket = &mut buckets[place];
                let mut marks = bucket.matches(tag);
                while marks != 0 {
                    let number = bucket.first_number(marks);
                    if is_key_of(&self.keys, number, row) {
                        break 'probe number;
                    }
                    marks &= marks - 1;
                }
                let next_number = (self.keys.len() / lanes) as u32;
                if bucket.try_add(tag, next_number) {
                    self.keys.extend(block.iter().map(|lane| lane[row]));
                    found.new_rows.push((found.numbers.len() + row) as u32);
                    break next_number;
                }
                place = next_place(place, buckets);
            };
        }
        found.numbers.extend_from_slice(&numbers[..rows]);
    }

    /// Rehashes, if the buckets are too few for `keys` keys in all.
    fn make_room(&mut self, keys: usize) {
        if buckets_for(keys) <= self.buckets.len() {
            return;
        }
        // The old buckets are freed first, so that the two are never held together.
        self.drop_buckets();
        self.buckets = vec![Bucket::default(); buckets_for(grown_capacity(keys))];
        let buckets = &mut self.buckets[..];
        let mut number = 0;
        let mut probes = Vec::with_capacity(BLOCK_ROWS);
        for block in self.keys.chunks(BLOCK_ROWS * self.lanes) {
            let keys = block.chunks_exact(self.lanes);
            probes.extend(keys.map(|key| probe_of(self.seed, key.iter().copied(), buckets)));
            for probe in probes.drain(..) {
                let mut place = probe.bucket as usize;
                while !buckets[place].try_add(probe.tag, number) {
                    place = next_place(place, buckets);
                }
                number += 1;
            }
        }
    }
}

/// Hashes a key, and prefetches its bucket.
#[inline(always)]
fn probe_of(seed: KeyHash, key: impl Iterator<Item = u64>, buckets: &[Bucket]) -> Probe {
    let hash = key.fold(seed, |hash, word| hash.with_word(word as i64));
    let spread = hash.bits().wrapping_mul(SPREAD);
    let bucket = ((spread >> u32::BITS) * buckets.len() as u64) >> u32::BITS;
    prefetch_at(buckets, bucket as usize);
    Probe {
        bucket: bucket as u32,
        tag: (hash.bits() as u8 | 1).into(),
    }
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
        self.buckets.resident_bytes() + self.keys.resident_bytes()
    }
}
