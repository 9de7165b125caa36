//! The aggregates that do arithmetic. They add exactly and divide last.

use serde::{Deserialize, Serialize};

use super::exact::ExactSum;
use super::function::{Aggregate, Input};
use crate::column::{Cell, Type, Value, float_to_word, word_to_float};
use crate::error::{Error, Result};

fn overflow() -> Error {
    Error::failure(
        "an aggregate overflowed 64 bits; for large integers, CAST its argument AS DOUBLE",
    )
}

fn finite(value: f64) -> Result<Cell<'static>> {
    if value.is_finite() {
        Ok(Cell::Word(float_to_word(value)))
    } else {
        Err(overflow())
    }
}

#[derive(Clone, Copy)]
pub struct Count;

impl Aggregate for Count {
    type State = i64;

    fn add(self, count: &mut i64, _: Input<'_>) {
        *count += 1;
    }

    fn merge(self, count: &mut i64, other: &i64) {
        *count += other;
    }

    fn result<'a>(self, count: &'a i64, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(Cell::Word(*count))
    }
}

/// `sum` of integers and intervals.
#[derive(Clone, Copy)]
pub struct IntegerSum;

/// A sum of 127 bits, which no number of rows that can be read overflows.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WideSum {
    /// The sum, as far as 64 bits hold it.
    wrapped: i64,
    /// Twice the multiple of 2^64 that `wrapped` lacks, and one more once there has been a term.
    wraps_and_mark: i64,
}

impl WideSum {
    #[inline(always)]
    fn add_word(&mut self, word: i64) {
        let has_wrapped;
        (self.wrapped, has_wrapped) = self.wrapped.overflowing_add(word);
        self.wraps_and_mark |= 1;
        if has_wrapped {
            std::hint::cold_path();
            self.wraps_and_mark += 2 * word.signum();
        }
    }

    #[inline]
    fn add(&mut self, other: Self) {
        if other.has_terms() {
            self.add_word(other.wrapped);
            self.wraps_and_mark += other.wraps_and_mark - 1;
        }
    }

    fn has_terms(self) -> bool {
        self.wraps_and_mark & 1 == 1
    }

    /// `None` if there has been no term.
    #[inline]
    fn value(self) -> Option<i128> {
        let wraps = i128::from(self.wraps_and_mark >> 1);
        self.has_terms()
            .then_some((wraps << u64::BITS) + i128::from(self.wrapped))
    }
}

impl Aggregate for IntegerSum {
    type State = WideSum;

    #[inline]
    fn add(self, sum: &mut WideSum, input: Input<'_>) {
        sum.add_word(input.word());
    }

    fn merge(self, sum: &mut WideSum, other: &WideSum) {
        sum.add(*other);
    }

    #[inline(always)]
    fn result<'a>(self, sum: &'a WideSum, _: &'a mut Value) -> Result<Cell<'a>> {
        // It is 0 with no term, and 1 for terms whose sum has not wrapped.
        match sum.wraps_and_mark {
            0 => Ok(Cell::Null),
            1 => Ok(Cell::Word(sum.wrapped)),
            _ => Err(overflow()),
        }
    }
}

/// `avg` of integers and intervals.
#[derive(Clone, Copy)]
pub enum IntegerMean {
    Float,
    /// To the nearest nanosecond.
    Interval,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CountedWideSum {
    sum: WideSum,
    count: i64,
}

impl Aggregate for IntegerMean {
    type State = CountedWideSum;

    #[inline]
    fn add(self, state: &mut CountedWideSum, input: Input<'_>) {
        state.sum.add_word(input.word());
        state.count += 1;
    }

    fn merge(self, state: &mut CountedWideSum, other: &CountedWideSum) {
        state.sum.add(other.sum);
        state.count += other.count;
    }

    #[inline(always)]
    fn result<'a>(self, state: &'a CountedWideSum, _: &'a mut Value) -> Result<Cell<'a>> {
        let Some(sum) = state.sum.value() else {
            return Ok(Cell::Null);
        };
        match self {
            Self::Float => {
                // Converting 64 bits is one instruction, and converting 128 is a call.
                let sum = match i64::try_from(sum) {
                    Ok(narrow) => narrow as f64,
                    Err(_) => wide_to_float(sum),
                };
                finite(sum / state.count as f64)
            }
            Self::Interval => {
                let count = i128::from(state.count);
                Ok(Cell::Word((2 * sum + count).div_euclid(2 * count) as i64))
            }
        }
    }
}

/// Out of line, or the compiler would make the call for every sum.
#[cold]
#[inline(never)]
fn wide_to_float(sum: i128) -> f64 {
    sum as f64
}

/// `sum` and `avg` of doubles.
#[derive(Clone, Copy)]
pub enum FloatSum {
    Sum,
    Mean,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CountedSum {
    sum: ExactSum,
    count: i64,
}

impl Aggregate for FloatSum {
    type State = CountedSum;

    const OWNS_MEMORY: bool = true;

    fn add(self, state: &mut CountedSum, input: Input<'_>) {
        state.sum.add(word_to_float(input.word()));
        state.count += 1;
    }

    fn merge(self, state: &mut CountedSum, other: &CountedSum) {
        state.sum.merge(&other.sum);
        state.count += other.count;
    }

    fn result<'a>(self, state: &'a CountedSum, _: &'a mut Value) -> Result<Cell<'a>> {
        if state.count == 0 {
            return Ok(Cell::Null);
        }
        match self {
            Self::Sum => finite(state.sum.value()),
            Self::Mean => finite(state.sum.value() / state.count as f64),
        }
    }

    fn owned_bytes(state: &CountedSum) -> usize {
        state.sum.heap_bytes()
    }
}

/// The sample standard deviation.
#[derive(Clone, Copy)]
pub struct Stddev {
    pub input_type: Type,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Moments {
    count: i64,
    sum: ExactSum,
    /// The sum of the squares.
    squares: ExactSum,
}

/// Integers below this are exact as doubles.
const EXACT_INTEGER_LIMIT: u64 = 1 << f64::MANTISSA_DIGITS;

/// Without these bits, any 64-bit integer is exact as a double.
const LOW_BITS: i64 = 0xfff;

impl Aggregate for Stddev {
    type State = Moments;

    const OWNS_MEMORY: bool = true;

    fn add(self, state: &mut Moments, input: Input<'_>) {
        // The value is exactly `high + low`.
        let word = input.word();
        let mut low = 0.0;
        let high = if self.input_type == Type::Float {
            word_to_float(word)
        } else if word.unsigned_abs() < EXACT_INTEGER_LIMIT {
            word as f64
        } else {
            low = (word & LOW_BITS) as f64;
            (word & !LOW_BITS) as f64
        };
        state.count += 1;
        state.sum.add(high);
        state.squares.add_product(high, high);
        if low != 0.0 {
            state.sum.add(low);
            state.squares.add_product(2.0 * high, low);
            state.squares.add(low * low);
        }
    }

    fn merge(self, state: &mut Moments, other: &Moments) {
        state.count += other.count;
        state.sum.merge(&other.sum);
        state.squares.merge(&other.squares);
    }

    fn result<'a>(self, state: &'a Moments, _: &'a mut Value) -> Result<Cell<'a>> {
        if state.count < 2 {
            return Ok(Cell::Null);
        }
        // count × squares − sum², which loses nothing to cancellation because it is exact.
        let count = state.count as f64;
        let mut spread = ExactSum::default();
        for &component in state.squares.components() {
            spread.add_product(count, component);
        }
        for &a in state.sum.components() {
            for &b in state.sum.components() {
                spread.add_product(-a, b);
            }
        }
        let deviation = (spread.value().abs() / (count * (count - 1.0))).sqrt();
        if self.input_type == Type::Interval {
            Ok(Cell::Word(deviation.round() as i64))
        } else {
            finite(deviation)
        }
    }

    fn owned_bytes(state: &Moments) -> usize {
        state.sum.heap_bytes() + state.squares.heap_bytes()
    }
}

/// Combines words by an operation whose order changes nothing, such as `min`.
#[derive(Clone, Copy)]
pub struct Reduce<F> {
    /// Given the same word twice, it must return that word.
    pub combine: F,
}

/// A word or NULL. It has no padding, since a query may keep several for each of millions of groups.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(Rust, packed)]
pub struct MaybeWord {
    word: i64,
    is_set: bool,
}

impl<F: Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static> Reduce<F> {
    #[inline(always)]
    fn add_word(self, state: &mut MaybeWord, word: i64) {
        let held = std::hint::select_unpredictable(state.is_set, state.word, word);
        state.word = (self.combine)(held, word);
        state.is_set = true;
    }
}

impl<F: Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static> Aggregate for Reduce<F> {
    type State = MaybeWord;

    #[inline]
    fn add(self, state: &mut MaybeWord, input: Input<'_>) {
        self.add_word(state, input.word());
    }

    #[inline]
    fn merge(self, state: &mut MaybeWord, other: &MaybeWord) {
        if other.is_set {
            self.add_word(state, other.word);
        }
    }

    #[inline]
    fn result<'a>(self, state: &'a MaybeWord, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(state.is_set.then_some(state.word).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_sum_is_exact_however_it_wraps_and_is_merged() {
        let words = [
            i64::MAX,
            i64::MAX,
            5,
            i64::MIN,
            i64::MIN,
            i64::MIN,
            i64::MIN,
            -1,
            i64::MAX,
        ];
        let sum_of = |words: &[i64]| {
            let mut sum = WideSum::default();
            words.iter().for_each(|&word| sum.add_word(word));
            sum
        };
        for end in 0..=words.len() {
            let expected = words[..end]
                .iter()
                .map(|&word| i128::from(word))
                .reduce(|a, b| a + b);
            for middle in 0..=end {
                let mut sum = sum_of(&words[..middle]);
                sum.add(sum_of(&words[middle..end]));
                assert_eq!(sum.value(), expected);
            }
        }
    }
}
