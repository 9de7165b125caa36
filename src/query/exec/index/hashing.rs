//! Hashes a block of packed keys, with only the multiplications of 32 bits that vector instructions have.
//!
//! A lane's two halves are offset by a seed and multiplied together, and the products are added, as in NH (Black and others,
//! 1999). The seeds are random, so spoofed keys can't be made to collide.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use multiversion::multiversion;

use super::packing::{BLOCK_ROWS, Lane};
use crate::column::SPREAD_32;

pub struct Hasher {
    /// One for each lane.
    seeds: Vec<u64>,
}

impl Hasher {
    pub fn new(lanes: usize) -> Self {
        let random = RandomState::default();
        Self {
            seeds: (0..lanes).map(|lane| random.hash_one(lane)).collect(),
        }
    }

    /// The hash of every row of the block.
    #[inline]
    pub fn hashes(&self, block: &[Lane]) -> [u32; BLOCK_ROWS] {
        hashes(block, &self.seeds)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn hashes(block: &[Lane], seeds: &[u64]) -> [u32; BLOCK_ROWS] {
    let low = |word: u64| word & u64::from(u32::MAX);
    let mut sums = [0u64; BLOCK_ROWS];
    for (lane, &seed) in block.iter().zip(seeds) {
        for (sum, &word) in sums.iter_mut().zip(lane) {
            let offset = word.wrapping_add(seed);
            *sum = sum.wrapping_add(low(offset) * (offset >> u32::BITS));
        }
    }

    let mut hashes = [0; BLOCK_ROWS];
    for (hash, sum) in hashes.iter_mut().zip(sums) {
        let folded = ((sum >> u32::BITS) as u32 ^ sum as u32).wrapping_mul(SPREAD_32[0]);
        *hash = (folded ^ folded >> 15).wrapping_mul(SPREAD_32[1]);
    }
    hashes
}
