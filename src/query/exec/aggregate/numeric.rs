//! The aggregates that do arithmetic. They add exactly and divide last.

use serde::{Deserialize, Serialize};

use super::accumulator::{Accumulate, Input};
use super::exact::Exact;
use crate::column::{Cell, Type, float_of, word_of};
use crate::error::{Error, Result};

fn overflow() -> Error {
    Error::failure(
        "an aggregate overflowed 64 bits; for large integers, CAST its argument AS DOUBLE",
    )
}

fn finite(value: f64) -> Result<Cell<'static>> {
    if value.is_finite() {
        Ok(Cell::Word(word_of(value)))
    } else {
        Err(overflow())
    }
}

#[derive(Clone, Copy)]
pub struct Count;

impl Accumulate for Count {
    type Total = i64;

    fn add(self, total: &mut i64, _: Input<'_>) {
        *total += 1;
    }

    fn merge(self, total: &mut i64, other: &i64) {
        *total += other;
    }

    fn result(self, total: &i64) -> Result<Cell<'_>> {
        Ok(Cell::Word(*total))
    }
}

#[derive(Clone, Copy)]
pub enum IntegerSum {
    Sum,
    Mean,
    /// The mean to the nearest nanosecond.
    MeanInterval,
}

/// A sum in two halves, which keeps the whole at 24 bytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Wide {
    low: u64,
    high: i64,
    count: i64,
}

impl Wide {
    #[inline]
    fn add(&mut self, other: Self) {
        let carry;
        (self.low, carry) = self.low.overflowing_add(other.low);
        self.high += other.high + i64::from(carry);
        self.count += other.count;
    }
}

impl Accumulate for IntegerSum {
    type Total = Wide;

    #[inline]
    fn add(self, total: &mut Wide, input: Input<'_>) {
        total.add(Wide {
            low: input.word() as u64,
            high: input.word() >> 63,
            count: 1,
        });
    }

    fn merge(self, total: &mut Wide, other: &Wide) {
        total.add(*other);
    }

    #[inline(always)]
    fn result(self, total: &Wide) -> Result<Cell<'_>> {
        let (sum, count) = (
            i128::from(total.high) << 64 | i128::from(total.low),
            i128::from(total.count),
        );
        match self {
            _ if count == 0 => Ok(Cell::Null),
            Self::Sum => sum.try_into().map(Cell::Word).map_err(|_| overflow()),
            Self::Mean => finite(
                i64::try_from(sum).map_or_else(|_| sum as f64, |sum| sum as f64)
                    / total.count as f64,
            ),
            Self::MeanInterval => Ok(Cell::Word((2 * sum + count).div_euclid(2 * count) as i64)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct FloatSum {
    pub mean: bool,
}

impl Accumulate for FloatSum {
    type Total = (Exact, i64);

    fn add(self, (sum, count): &mut Self::Total, input: Input<'_>) {
        sum.add(float_of(input.word()));
        *count += 1;
    }

    fn merge(self, (sum, count): &mut Self::Total, other: &Self::Total) {
        sum.merge(&other.0);
        *count += other.1;
    }

    fn result(self, (sum, count): &Self::Total) -> Result<Cell<'_>> {
        if *count == 0 {
            Ok(Cell::Null)
        } else {
            finite(sum.value() / if self.mean { *count as f64 } else { 1.0 })
        }
    }
}

/// The sample standard deviation of values of this type.
#[derive(Clone, Copy)]
pub struct Stddev(pub Type);

#[derive(Default, Serialize, Deserialize)]
pub struct Moments {
    count: i64,
    sum: Exact,
    squares: Exact,
}

impl Accumulate for Stddev {
    type Total = Moments;

    fn add(self, total: &mut Moments, input: Input<'_>) {
        let word = input.word();
        // Two doubles hold any 64-bit integer between them.
        let (high, low) = match self.0 {
            Type::Float => (float_of(word), 0.0),
            _ if word.unsigned_abs() < 1 << 53 => (word as f64, 0.0),
            _ => ((word & !0xfff) as f64, (word & 0xfff) as f64),
        };
        total.count += 1;
        total.sum.add(high);
        total.squares.add_product(high, high);
        if low != 0.0 {
            total.sum.add(low);
            total.squares.add_product(2.0 * high, low);
            total.squares.add(low * low);
        }
    }

    fn merge(self, total: &mut Moments, other: &Moments) {
        total.count += other.count;
        total.sum.merge(&other.sum);
        total.squares.merge(&other.squares);
    }

    fn result(self, total: &Moments) -> Result<Cell<'_>> {
        if total.count < 2 {
            return Ok(Cell::Null);
        }
        let (count, mut spread) = (total.count as f64, Exact::default());
        total
            .squares
            .parts()
            .iter()
            .for_each(|&part| spread.add_product(count, part));
        for &a in total.sum.parts() {
            total
                .sum
                .parts()
                .iter()
                .for_each(|&b| spread.add_product(-a, b));
        }
        let deviation = (spread.value().abs() / (count * (count - 1.0))).sqrt();
        if self.0 == Type::Interval {
            Ok(Cell::Word(deviation.round() as i64))
        } else {
            finite(deviation)
        }
    }
}

/// Combines words by an operation whose order changes nothing.
#[derive(Clone, Copy)]
pub struct Reduce<F>(pub F);

impl<F: Fn(i64, i64) -> i64 + Copy + Send + 'static> Accumulate for Reduce<F> {
    type Total = Option<i64>;

    #[inline]
    fn add(self, total: &mut Option<i64>, input: Input<'_>) {
        self.merge(total, &Some(input.word()));
    }

    #[inline]
    fn merge(self, total: &mut Option<i64>, other: &Option<i64>) {
        if let Some(word) = *other {
            *total = Some((self.0)(total.unwrap_or(word), word));
        }
    }

    fn result(self, total: &Option<i64>) -> Result<Cell<'_>> {
        Ok((*total).into())
    }
}
