//! The approximate aggregates. Each is a function of the multiset of its inputs alone, whatever the order of merging.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::function::{Aggregate, Input};
use super::sampled::{DistinctEstimate, ValueSample};
use crate::column::{Cell, Type, Value, float_to_word, rows_where, word_to_float};
use crate::error::Result;

/// HyperLogLog (Flajolet and others, 2007). Unlike the paper's, it counts exactly until the hashes would outgrow the
/// registers, and its 64-bit hash needs no correction for large counts.
#[derive(Clone, Copy)]
pub struct ApproxDistinct;

/// The paper's m. It gives a standard error of 1.6%.
const REGISTERS: usize = 1 << 12;

/// This many hashes are as large as the registers.
const MAX_EXACT_HASHES: usize = REGISTERS / size_of::<u64>();

/// The paper's α, which removes the bias of the harmonic mean.
const ALPHA: f64 = 0.7213 / (1.0 + 1.079 / REGISTERS as f64);

/// Up to an estimate of this many values for each register, the paper counts empty registers instead.
const MAX_LINEAR_LOAD: f64 = 2.5;

/// The paper's standard error, times the square root of the number of registers.
const RELATIVE_ERROR: f64 = 1.04;

#[inline(always)]
fn hash_of(value: Cell<'_>) -> u64 {
    // A word hashes as its bytes, since a column may hold the same address in either form.
    match value {
        Cell::Bytes(bytes) => xxh3_64(bytes),
        cell => xxh3_64(&cell.word().unwrap_or(0).to_be_bytes()),
    }
}

/// The register that a value goes to.
#[inline(always)]
pub fn sketch_register(value: Cell<'_>) -> i64 {
    (hash_of(value) % REGISTERS as u64) as i64
}

/// How many values a whole sketch has had, judged by some or all of its registers.
fn count_from(registers: &[u8]) -> f64 {
    let used = registers.len() as f64;
    let inverse_sum: f64 = registers
        .iter()
        .map(|&rank| 1.0 / (1u64 << rank) as f64)
        .sum();
    let estimate = ALPHA * used * REGISTERS as f64 / inverse_sum;
    let empty = registers.iter().filter(|&&rank| rank == 0).count();
    if estimate <= MAX_LINEAR_LOAD * REGISTERS as f64 && empty > 0 {
        REGISTERS as f64 * (used / empty as f64).ln()
    } else {
        estimate
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sketch {
    /// The distinct hashes; empty once there are registers.
    hashes: HashSet<u64>,
    /// A hash's low bits choose a register, which keeps the highest rank of its hashes. A rank is one more than the
    /// number of leading zeros. Empty while the count is exact.
    registers: Vec<u8>,
}

impl Sketch {
    fn insert(&mut self, hash: u64) {
        if !self.registers.is_empty() {
            let rank = (hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1;
            let register = &mut self.registers[hash as usize % REGISTERS];
            *register = rank.max(*register);
        } else if self.hashes.insert(hash) && self.hashes.len() > MAX_EXACT_HASHES {
            self.use_registers();
        }
    }

    fn use_registers(&mut self) {
        self.registers.resize(REGISTERS, 0);
        for hash in std::mem::take(&mut self.hashes) {
            self.insert(hash);
        }
    }
}

impl Aggregate for ApproxDistinct {
    type State = Sketch;

    const OWNS_MEMORY: bool = true;

    const GROWS_WITH_INPUT: bool = true;

    const SKIPS_REPEATS: bool = true;

    #[inline]
    fn add(self, sketch: &mut Sketch, input: Input<'_>) {
        sketch.insert(hash_of(input.cell(0)));
    }

    fn merge(self, sketch: &mut Sketch, other: &Sketch) {
        for &hash in &other.hashes {
            sketch.insert(hash);
        }
        if !other.registers.is_empty() {
            sketch.use_registers();
            for (register, &rank) in sketch.registers.iter_mut().zip(&other.registers) {
                *register = rank.max(*register);
            }
        }
    }

    fn result<'a>(self, sketch: &'a Sketch, _: &'a mut Value) -> Result<Cell<'a>> {
        if sketch.registers.is_empty() {
            Ok(Cell::Word(sketch.hashes.len() as i64))
        } else {
            Ok(Cell::Word(count_from(&sketch.registers).round() as i64))
        }
    }

    /// The sample is of registers. Each that was in it throughout has had all of its values.
    fn estimate_distinct(sketch: &Sketch, sample: ValueSample) -> DistinctEstimate {
        let is_sampled =
            |register: usize| sample.group.with_word(register as i64).rank() < sample.share;
        if sketch.registers.is_empty() {
            let registers = sketch.hashes.iter().map(|&hash| hash as usize % REGISTERS);
            let sampled = registers.filter(|&register| is_sampled(register)).count();
            return sample.scale_up(sketch.hashes.len(), sampled);
        }

        let seen = count_from(&sketch.registers).round();
        let sampled_registers = (0..REGISTERS).filter(|&register| is_sampled(register));
        let ranks: Vec<u8> = sampled_registers
            .map(|register| sketch.registers[register])
            .collect();
        if ranks.is_empty() {
            return sample.scale_up(seen as usize, 0);
        }
        let estimate = count_from(&ranks);
        // The first term is from which values were sampled, and the second from the sketch's own error.
        let variance =
            estimate / sample.share + (RELATIVE_ERROR * estimate).powi(2) / ranks.len() as f64;
        DistinctEstimate {
            seen,
            estimate,
            variance: (1.0 - sample.share) * variance,
        }
    }

    /// Blocks this small share their pages, so spare capacity is resident too.
    fn owned_bytes(sketch: &Sketch) -> usize {
        sketch.hashes.allocation_size() + sketch.registers.capacity()
    }
}

/// The least value that a share of the inputs does not exceed, after cutting each to [`KEPT_BITS`].
#[derive(Clone, Copy)]
pub struct Percentile {
    pub input_type: Type,
    /// From 0 to 1.
    pub share: f64,
}

/// Enough significant bits to keep every packet size up to 2,047 exact, and anything else within 0.1%.
const KEPT_BITS: u32 = 11;

/// With fewer rows, clearing and reading an array of counts takes longer than it saves.
const MIN_ROWS_FOR_ARRAY: usize = 256;

/// The standard B-tree does not tell its size. These are the entries and bytes of one of its leaves, and the bytes of
/// an inner node, for keys and values of eight bytes.
const LEAF_ENTRIES: usize = 11;
const LEAF_BYTES: usize = 192;
const INNER_NODE_BYTES: usize = 288;

/// An entry's share of a tree whose nodes are about two thirds full.
const TREE_ENTRY_BYTES: usize = 30;

impl Percentile {
    /// The word's value, rounded towards zero to [`KEPT_BITS`].
    #[inline]
    fn bucket_of(self, word: i64) -> i64 {
        if self.input_type == Type::Float {
            let mask = u64::MAX << (f64::MANTISSA_DIGITS - KEPT_BITS);
            return float_to_word(f64::from_bits(word_to_float(word).to_bits() & mask));
        }
        let magnitude = word.unsigned_abs();
        let cut_bits = (u64::BITS - magnitude.leading_zeros()).saturating_sub(KEPT_BITS);
        ((magnitude >> cut_bits << cut_bits) as i64).wrapping_mul(word.signum())
    }
}

impl Aggregate for Percentile {
    /// How many inputs fell in each bucket.
    type State = BTreeMap<i64, u64>;

    const OWNS_MEMORY: bool = true;

    const GROWS_WITH_INPUT: bool = true;

    const PREFERS_RUNS: bool = true;

    #[inline]
    fn add(self, counts: &mut Self::State, input: Input<'_>) {
        *counts.entry(self.bucket_of(input.word())).or_default() += 1;
    }

    /// Small integers, such as packet sizes, are first counted in an array.
    fn add_all(self, counts: &mut Self::State, input: Input<'_>, rows: Range<usize>) {
        let has_array = self.input_type != Type::Float && rows.len() >= MIN_ROWS_FOR_ARRAY;
        let mut small_counts = vec![0u32; if has_array { 1 << KEPT_BITS } else { 0 }];
        for row in rows {
            match small_counts.get_mut(input.at_row(row).word() as usize) {
                Some(count) => *count += 1,
                None => self.add(counts, input.at_row(row)),
            }
        }
        for value in rows_where(small_counts.iter().map(|&count| count > 0)) {
            *counts.entry(value.into()).or_default() += u64::from(small_counts[value as usize]);
        }
    }

    fn merge(self, counts: &mut Self::State, other: &Self::State) {
        for (&bucket, count) in other {
            *counts.entry(bucket).or_default() += count;
        }
    }

    fn result<'a>(self, counts: &'a Self::State, _: &'a mut Value) -> Result<Cell<'a>> {
        let total = counts.values().sum::<u64>() as f64;
        let mut seen = 0;
        for (&bucket, count) in counts {
            seen += count;
            if seen as f64 / total >= self.share {
                return Ok(Cell::Word(bucket));
            }
        }
        Ok(Cell::Null)
    }

    fn owned_bytes(counts: &Self::State) -> usize {
        tree_bytes(counts.len())
    }
}

/// About what a B-tree of so many entries takes.
pub fn tree_bytes(entries: usize) -> usize {
    match entries {
        0 => 0,
        1..=LEAF_ENTRIES => LEAF_BYTES,
        _ => INNER_NODE_BYTES + entries * TREE_ENTRY_BYTES,
    }
}
