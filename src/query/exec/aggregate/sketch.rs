//! The approximate aggregates. Each is a function of the bag of its inputs alone, whatever the order of merging.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::accumulator::{Accumulate, Input};
use crate::column::{Cell, Type, float_of, word_of};
use crate::error::Result;

/// HyperLogLog (Flajolet and others, 2007), with a standard error of 1.6%. It counts exactly until the hashes
/// would outgrow the registers.
#[derive(Clone, Copy)]
pub struct ApproxDistinct;

const REGISTER_BITS: u32 = 12;
const REGISTERS: usize = 1 << REGISTER_BITS;

#[derive(Default, Serialize, Deserialize)]
pub struct Sketch {
    /// Sorted; empty once there are registers.
    hashes: Vec<u64>,
    registers: Vec<u8>,
}

impl Sketch {
    fn insert(&mut self, hash: u64) {
        if !self.registers.is_empty() {
            let register = &mut self.registers[hash as usize % REGISTERS];
            *register = (*register).max((hash | (REGISTERS as u64 - 1)).leading_zeros() as u8 + 1);
        } else if let Err(at) = self.hashes.binary_search(&hash) {
            self.hashes.insert(at, hash);
            if self.hashes.len() > REGISTERS / 8 {
                self.use_registers();
            }
        }
    }

    fn use_registers(&mut self) {
        self.registers.resize(REGISTERS, 0);
        std::mem::take(&mut self.hashes)
            .into_iter()
            .for_each(|hash| self.insert(hash));
    }
}

impl Accumulate for ApproxDistinct {
    type Total = Sketch;

    fn add(self, total: &mut Sketch, input: Input<'_>) {
        let cell = input.cell(0);
        total.insert(xxh3_64(
            cell.bytes()
                .unwrap_or(&cell.word().unwrap_or(0).to_be_bytes()),
        ));
    }

    fn merge(self, total: &mut Sketch, other: &Sketch) {
        other.hashes.iter().for_each(|&hash| total.insert(hash));
        if !other.registers.is_empty() {
            total.use_registers();
            total
                .registers
                .iter_mut()
                .zip(&other.registers)
                .for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        }
    }

    fn result(self, total: &Sketch) -> Result<Cell<'_>> {
        if total.registers.is_empty() {
            return Ok(Cell::Word(total.hashes.len() as i64));
        }
        let m = REGISTERS as f64;
        let harmonic: f64 = total
            .registers
            .iter()
            .map(|&rank| 1.0 / (1u64 << rank) as f64)
            .sum();
        let raw = 0.7213 / (1.0 + 1.079 / m) * m * m / harmonic;
        let empty = total.registers.iter().filter(|&&rank| rank == 0).count() as f64;
        Ok(Cell::Word(
            (if raw <= 2.5 * m && empty > 0.0 {
                m * (m / empty).ln()
            } else {
                raw
            })
            .round() as i64,
        ))
    }

    fn heap_bytes(total: &Sketch) -> usize {
        total.hashes.capacity() * 8 + total.registers.capacity()
    }
}

/// The least value that this share of the inputs does not exceed, after cutting each to [`KEPT_BITS`].
#[derive(Clone, Copy)]
pub struct Percentile(pub Type, pub f64);

/// Enough to keep every packet size up to 2,047 exact, and anything else within 0.1%.
const KEPT_BITS: u32 = 11;

impl Accumulate for Percentile {
    type Total = BTreeMap<i64, u64>;

    fn add(self, counts: &mut Self::Total, input: Input<'_>) {
        let word = input.word();
        let bucket = if self.0 == Type::Float {
            word_of(f64::from_bits(
                float_of(word).to_bits() & u64::MAX << (f64::MANTISSA_DIGITS - KEPT_BITS),
            ))
        } else {
            let cut = (64 - word.unsigned_abs().leading_zeros()).saturating_sub(KEPT_BITS);
            ((word.unsigned_abs() >> cut << cut) as i64).wrapping_mul(word.signum())
        };
        *counts.entry(bucket).or_default() += 1;
    }

    fn merge(self, counts: &mut Self::Total, other: &Self::Total) {
        other
            .iter()
            .for_each(|(&bucket, count)| *counts.entry(bucket).or_default() += count);
    }

    fn result(self, counts: &Self::Total) -> Result<Cell<'_>> {
        let (total, mut seen) = (counts.values().sum::<u64>() as f64, 0);
        let found = counts.iter().find(|&(_, count)| {
            seen += count;
            seen as f64 / total >= self.1
        });
        Ok(found.map(|(&bucket, _)| bucket).into())
    }

    fn heap_bytes(counts: &Self::Total) -> usize {
        if counts.is_empty() {
            0
        } else {
            200 + 32 * counts.len()
        }
    }
}
