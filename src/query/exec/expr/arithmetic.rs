//! The functions from words to words, as tight loops.

use crate::column::{Column, Type, float_of, word_of};
use crate::error::{Error, Result};
use crate::query::plan::{Arithmetic, Function};

/// What one row gives.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Word(i64),
    Null,
    Overflow,
}
use Outcome::{Null, Overflow, Word};

fn checked(word: Option<i64>) -> Outcome {
    word.map_or(Overflow, Word)
}

/// `None` if the function is not one of these, or an argument holds strings.
pub fn apply(function: &Function, arguments: &[Column]) -> Option<Result<Column>> {
    let words: Vec<&[i64]> = arguments
        .iter()
        .map(Column::try_words)
        .collect::<Option<_>>()?;
    let (a, b) = (*words.first()?, *words.last()?);
    macro_rules! each {
        (|$a:ident, $b:pat_param| $outcome:expr) => {
            collect(arguments, a.iter().zip(b).map(|(&$a, &$b)| $outcome))
        };
    }
    let float = |value: f64| Word(word_of(value));
    Some(match *function {
        Function::And | Function::Or if arguments.iter().all(|column| column.valid().is_none()) => {
            let mut all = a.to_vec();
            for more in &words[1..] {
                let pairs = all.iter_mut().zip(*more);
                if *function == Function::And {
                    pairs.for_each(|(a, b)| *a &= b)
                } else {
                    pairs.for_each(|(a, b)| *a |= b)
                }
            }
            Ok(all.into())
        }
        Function::Not => each!(|a, _| Word(a ^ 1)),
        Function::Compare(comparison) => {
            let verdicts = [-1, 0, 1].map(|sign| i64::from(comparison.holds(sign.cmp(&0))));
            each!(|a, b| Word(verdicts[(a.cmp(&b) as i8 + 1) as usize]))
        }
        Function::Integer(Arithmetic::Add) => each!(|a, b| checked(a.checked_add(b))),
        Function::Integer(Arithmetic::Subtract) => each!(|a, b| checked(a.checked_sub(b))),
        Function::Integer(Arithmetic::Multiply) => each!(|a, b| checked(a.checked_mul(b))),
        Function::Integer(Arithmetic::Divide) => each!(|a, b| if b == 0 {
            Null
        } else {
            checked(a.checked_div(b))
        }),
        Function::Integer(Arithmetic::Remainder) => each!(|a, b| if b == 0 {
            Null
        } else {
            Word(a.wrapping_rem(b))
        }),
        Function::Float(arithmetic) => {
            each!(|a, b| float_arithmetic(arithmetic, float_of(a), float_of(b)))
        }
        Function::BitAnd => each!(|a, b| Word(a & b)),
        Function::BitOr => each!(|a, b| Word(a | b)),
        Function::BitXor => each!(|a, b| Word(a ^ b)),
        Function::ShiftLeft => each!(|a, b| Word(a.wrapping_shl(b as u32))),
        Function::ShiftRight => each!(|a, b| Word(a.wrapping_shr(b as u32))),
        Function::Abs(Type::Float) => each!(|a, _| float(float_of(a).abs())),
        Function::Abs(_) => each!(|a, _| checked(a.checked_abs())),
        Function::Round(Type::Float) => each!(|a, digits| float(round_float(float_of(a), digits))),
        Function::Round(_) => each!(|a, digits| checked(round_integer(a, digits))),
        Function::Floor => each!(|a, _| float(float_of(a).floor())),
        Function::Ceil => each!(|a, _| float(float_of(a).ceil())),
        Function::Sqrt => each!(|a, _| if a < 0 {
            Null
        } else {
            float(float_of(a).sqrt())
        }),
        Function::Ln => each!(|a, _| if a <= 0 {
            Null
        } else {
            float(float_of(a).ln())
        }),
        Function::Cast(Type::Int, Type::Float) => each!(|a, _| float(a as f64)),
        Function::Align(step) => each!(|a, _| a.checked_sub(a.rem_euclid(step)).map_or(Null, Word)),
        _ => return None,
    })
}

#[inline]
fn float_arithmetic(arithmetic: Arithmetic, a: f64, b: f64) -> Outcome {
    let value = match arithmetic {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        _ if b == 0.0 => return Null,
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    };
    if value.is_finite() {
        Word(word_of(value))
    } else {
        Overflow
    }
}

fn round_float(value: f64, digits: i64) -> f64 {
    let scale = 10f64.powi(digits.unsigned_abs().min(308) as i32);
    let rounded = if digits < 0 {
        (value / scale).round() * scale
    } else {
        (value * scale).round() / scale
    };
    if rounded.is_finite() { rounded } else { value }
}

fn round_integer(value: i64, digits: i64) -> Option<i64> {
    let (value, step) = (
        i128::from(value),
        10i128.pow(digits.clamp(-20, 0).unsigned_abs() as u32),
    );
    ((value + value.signum() * (step / 2)) / step * step)
        .try_into()
        .ok()
}

#[inline]
fn collect(
    arguments: &[Column],
    outcomes: impl ExactSizeIterator<Item = Outcome>,
) -> Result<Column> {
    let (mut valid, mut overflow) = (vec![true; outcomes.len()], false);
    for more in arguments.iter().filter_map(Column::valid) {
        valid
            .iter_mut()
            .zip(more)
            .for_each(|(valid, more)| *valid &= more);
    }
    let words = outcomes.zip(&mut valid).map(|(outcome, valid)| {
        overflow |= *valid & (outcome == Overflow);
        *valid &= outcome != Null;
        if let (Word(word), true) = (outcome, *valid) {
            word
        } else {
            0
        }
    });
    let words = words.collect();
    if overflow {
        return Err(Error::failure(
            "arithmetic overflowed 64 bits; for large integers, CAST an operand AS DOUBLE",
        ));
    }
    Ok(Column::with_nulls(words, Some(valid)))
}
