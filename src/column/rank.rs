//! The seeded hash that gives a key its rank, from 0 to 1. `query/plan/loss.rs` says how ranks make a sample.
//!
//! Every machine of a run must give a key the same rank, so the hash depends only on the seed and the values.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::array::Column;
use super::cell::Cell;

/// The odd constants of SplitMix64 (Steele, Lea and Flood, 2014).
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
const MIX_MULTIPLIER: u64 = 0xbf58_476d_1ce4_e5b9;

/// The hash of a seed and of a key's first values.
#[derive(Clone, Copy)]
pub struct KeyHash(u64);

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
        let bits = folded_multiply(self.0, MIX_MULTIPLIER) >> (u64::BITS - f64::MANTISSA_DIGITS);
        // A signed integer converts in one instruction.
        bits as i64 as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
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
    for column in columns {
        if let Some(words) = column.try_words() {
            for (hash, &word) in hashes.iter_mut().zip(words) {
                *hash = hash.with_word(word);
            }
        } else {
            for (hash, cell) in hashes.iter_mut().zip(column.cells()) {
                *hash = hash.with_cell(cell);
            }
        }
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_keys_are_sampled_as_independent_draws_would_be() {
        let keys = Column::from((0..4_000).collect::<Vec<i64>>());
        let seeds = 400;
        let mut squares = 0.0;
        for seed in 0..seeds {
            let hashes = hash_keys(seed, keys.len(), std::slice::from_ref(&keys));
            let kept = hashes.iter().filter(|hash| hash.rank() < 0.25).count();
            squares += (kept as f64 - 1_000.0).powi(2);
        }
        // The binomial variance is 750.
        let variance = squares / seeds as f64;
        assert!((600.0..900.0).contains(&variance), "{variance}");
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
