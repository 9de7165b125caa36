//! Sorts unsigned integers by a range of their bits.

use std::ops::{BitOr, Range, Shl, Shr};

/// The most bits that one pass sorts by. More bits mean fewer passes, but more counters: these take 8 KiB.
pub const MAX_DIGIT_BITS: u32 = 11;

/// An unsigned integer into which a row's keys and its number are packed: `u64` if they fit, and otherwise `u128`.
pub trait Packed:
    Copy + Ord + BitOr<Output = Self> + Shl<u32, Output = Self> + Shr<u32, Output = Self>
{
    /// As many of the low bits of `value` as fit.
    fn truncate(value: u128) -> Self;

    fn low_32_bits(self) -> u32;
}

impl Packed for u64 {
    fn truncate(value: u128) -> Self {
        value as Self
    }

    fn low_32_bits(self) -> u32 {
        self as u32
    }
}

impl Packed for u128 {
    fn truncate(value: u128) -> Self {
        value
    }

    fn low_32_bits(self) -> u32 {
        self as u32
    }
}

/// Sorts stably by `bits`, least significant digit first. The range must not be empty, and higher bits must be zero.
pub fn radix_sort<P: Packed>(values: &mut Vec<P>, bits: Range<u32>) {
    let width = bits.end - bits.start;
    // Each pass clears and sums its counters, so there should be no more than a few of those for each value.
    let max_digit_bits = (4 * values.len() + 2).ilog2().min(MAX_DIGIT_BITS);
    let passes = width.div_ceil(max_digit_bits);
    let digit_bits = width.div_ceil(passes);
    let digit_mask = (1 << digit_bits) - 1;
    // The remainder changes nothing, but it spares a bounds check on the counters.
    let digit_of = |value: P, shift: u32| {
        ((value >> shift).low_32_bits() & digit_mask) as usize % (1 << MAX_DIGIT_BITS)
    };
    let mut counts = [0u32; 1 << MAX_DIGIT_BITS];
    for &value in values.iter() {
        counts[digit_of(value, bits.start)] += 1;
    }
    // For each digit, the position in `spare` of the next value that has it.
    let mut positions = [0u32; 1 << MAX_DIGIT_BITS];
    let mut spare = vec![P::truncate(0); values.len()];
    for shift in bits.clone().step_by(digit_bits as usize) {
        let mut start = 0;
        for (position, count) in positions[..1 << digit_bits].iter_mut().zip(&mut counts) {
            *position = start;
            start += std::mem::take(count);
        }
        let mut place = |value: P| {
            let position = &mut positions[digit_of(value, shift)];
            spare[*position as usize] = value;
            *position += 1;
        };
        let next_shift = shift + digit_bits;
        if next_shift < bits.end {
            for &value in values.iter() {
                place(value);
                counts[digit_of(value, next_shift)] += 1;
            }
        } else {
            values.iter().copied().for_each(place);
        }
        std::mem::swap(values, &mut spare);
    }
}
