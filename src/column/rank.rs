//! The seeded hash that gives a key its rank, from 0 to 1. `query/plan/loss.rs` says how ranks make a sample.
//!
//! Every machine of a run must give a key the same rank, so the hash depends only on the seed and the values.

use multiversion::multiversion;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::array::Column;
use super::cell::Cell;

/// The odd constants of SplitMix64 (Steele, Lea and Flood, 2014).
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
const MIX_MULTIPLIER: u64 = 0xbf58_476d_1ce4_e5b9;

/// A rank is a whole number of steps, of which this many make 1.
const RANK_STEPS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Odd constants that spread the bits of 32, from the lowbias32 hash (Wellons, 2018).
pub const SPREAD_32: [u32; 2] = [0x7feb_352d, 0x846c_a68b];

/// Keys are hashed this many at a time, so that their hashes stay in the nearest cache.
const BLOCK_ROWS: usize = 512;

/// The hash of a seed and of a key's first values.
#[derive(Clone, Copy)]
pub struct KeyHash(u64);

/// A share, in the form that is quickest to compare ranks with.
#[derive(Clone, Copy)]
pub struct RankBound(u64);

impl RankBound {
    pub fn of(share: f64) -> Self {
        Self((share * RANK_STEPS).ceil() as u64)
    }
}

impl KeyHash {
    pub fn new(seed: u64) -> Self {
        Self(folded_multiply(seed ^ GOLDEN_GAMMA, MIX_MULTIPLIER))
    }

    #[inline]
    pub fn with_word(self, word: i64) -> Self {
        Self(folded_multiply(self.0 ^ word as u64, GOLDEN_GAMMA))
    }

    /// A value hashes alike in every layout of a column. There, NULL is stored as 0, and a word as its eight bytes.
    #[inline(always)]
    pub fn with_cell(self, cell: Cell<'_>) -> Self {
        let word = |bytes: &[u8; 8]| i64::from_be_bytes(*bytes);
        match cell {
            Cell::Null => self.with_word(0),
            Cell::Word(word) => self.with_word(word),
            Cell::Bytes(bytes) => match bytes.as_chunks() {
                ([only], []) => self.with_word(word(only)),
                // An IPv6 address.
                (three @ [_, _, _], []) => three.iter().map(word).fold(self, Self::with_word),
                // With no seed, a sender could choose strings that all hash alike.
                _ => self.with_word(xxh3_64_with_seed(bytes, self.0) as i64),
            },
        }
    }

    /// One word for two hashes, whichever comes first. It makes a key of a connection's two endpoints.
    #[inline]
    pub fn in_either_order(self, other: Self) -> i64 {
        self.0.wrapping_add(other.0) as i64
    }

    /// All of its bits, for a hash table. They say next to nothing of the rank.
    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// At least 0, and below 1.
    #[inline]
    pub fn rank(self) -> f64 {
        // A signed integer converts in one instruction.
        self.rank_steps() as i64 as f64 / RANK_STEPS
    }

    /// Whether its rank is below the share that the bound was made from.
    #[inline]
    pub fn is_within(self, bound: RankBound) -> bool {
        self.rank_steps() < bound.0
    }

    #[inline]
    fn rank_steps(self) -> u64 {
        folded_multiply(self.0, MIX_MULTIPLIER) >> (u64::BITS - f64::MANTISSA_DIGITS)
    }
}

/// The two halves of the whole product, combined. Every bit of it depends on nearly all bits of the factors.
#[inline]
fn folded_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> u64::BITS) as u64
}

/// The hash of each row's key, which is its values in `columns`.
pub fn hash_keys(seed: u64, rows: usize, columns: &[Column]) -> Vec<KeyHash> {
    let mut hashes = vec![KeyHash::new(seed); rows];
    add_keys(&mut hashes, columns, 0);
    hashes
}

/// Whether the rank of each row's key is below `share`.
pub fn ranks_below(share: f64, seed: u64, rows: usize, columns: &[Column]) -> Vec<bool> {
    let bound = RankBound::of(share);
    let mut verdicts = vec![false; rows];
    for (block, verdicts) in verdicts.chunks_mut(BLOCK_ROWS).enumerate() {
        let hashes = &mut [KeyHash::new(seed); BLOCK_ROWS][..verdicts.len()];
        add_keys(hashes, columns, block * BLOCK_ROWS);
        for (verdict, hash) in verdicts.iter_mut().zip(hashes) {
            *verdict = hash.is_within(bound);
        }
    }
    verdicts
}

/// Adds to each hash the values of its row, counting from `first_row`.
fn add_keys(hashes: &mut [KeyHash], columns: &[Column], first_row: usize) {
    for column in columns {
        if let Some(words) = column.try_words() {
            for (hash, &word) in hashes.iter_mut().zip(&words[first_row..]) {
                *hash = hash.with_word(word);
            }
        } else {
            let view = column.view();
            for (hash, row) in hashes.iter_mut().zip(first_row..) {
                *hash = hash.with_cell(view.cell(row));
            }
        }
    }
}

/// Draws so many rows that have no key, each with a chance of `share`. Another `start` gives other draws.
#[multiversion(targets("x86_64+avx2"))]
pub fn draw_rows(share: f64, start: KeyHash, rows: usize) -> Vec<bool> {
    let bound = (share * f64::from(u32::MAX)) as u32;
    let (offset, flips) = (start.0 as u32, (start.0 >> u32::BITS) as u32);
    let mut verdicts = vec![false; rows];
    for (row, verdict) in verdicts.iter_mut().enumerate() {
        let mut bits = offset.wrapping_add(row as u32);
        bits = (bits ^ bits >> 16).wrapping_mul(SPREAD_32[0]) ^ flips;
        bits = (bits ^ bits >> 15).wrapping_mul(SPREAD_32[1]);
        *verdict = bits ^ bits >> 16 <= bound;
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `sample` keeps each of 4,000 rows with a chance of a quarter, by a seed.
    fn assert_is_binomial(sample: impl Fn(u64) -> Vec<bool>) {
        let seeds = 400;
        let mut squares = 0.0;
        for seed in 0..seeds {
            let kept = sample(seed).into_iter().filter(|&is_kept| is_kept).count();
            squares += (kept as f64 - 1_000.0).powi(2);
        }
        // The binomial variance is 750.
        let variance = squares / seeds as f64;
        assert!((600.0..900.0).contains(&variance), "{variance}");
    }

    #[test]
    fn consecutive_keys_are_sampled_as_independent_draws_would_be() {
        let keys = [Column::from((0..4_000).collect::<Vec<i64>>())];
        assert_is_binomial(|seed| ranks_below(0.25, seed, 4_000, &keys));

        let ranks = hash_keys(7, 4_000, &keys).into_iter().map(KeyHash::rank);
        let expected: Vec<bool> = ranks.map(|rank| rank < 0.3).collect();
        assert_eq!(ranks_below(0.3, 7, 4_000, &keys), expected);
    }

    #[test]
    fn rows_with_no_key_are_drawn_independently_at_any_stride() {
        for stride in [1, 2, 16] {
            assert_is_binomial(|seed| {
                let verdicts = draw_rows(0.25, KeyHash::new(seed), 4_000 * stride);
                verdicts.into_iter().step_by(stride).collect()
            });
        }
    }

    #[test]
    fn the_network_that_defeats_an_unseeded_hash_is_spread() {
        let hash = |host: u8| {
            let mut octets = 0xded4_6de9_8390_97db_0000_0000_0000_0000_u128.to_be_bytes();
            octets[15] = host;
            let stored = crate::column::Address::v6_bytes(octets);
            KeyHash::new(1).with_cell(Cell::Bytes(&stored)).bits()
        };
        assert_ne!(hash(1), hash(2));
    }

    #[test]
    fn a_word_and_its_bytes_have_one_rank() {
        let rank = |cell: Cell<'_>| KeyHash::new(1).with_cell(cell).rank();
        assert_eq!(rank(Cell::Word(7)), rank(Cell::Bytes(&7i64.to_be_bytes())));
        assert_ne!(rank(Cell::Word(7)), rank(Cell::Word(8)));
    }
}
