//! The functions from words to words, as tight loops.
//!
//! A result is NULL if an argument is NULL, or is outside the function's domain, as a divisor of zero is. An overflow
//! is an error, unless it is in a row that is NULL anyway.

use std::sync::Arc;

use multiversion::multiversion;

use crate::column::{Column, Dictionary, Type, compare_as_words, float_to_word, word_to_float};
use crate::error::{Error, Result};
use crate::query::plan::{Arithmetic, Function, MathFunction};

/// Rounding any `i64` to this many digits before the point gives zero, so more digits change nothing.
const MAX_ROUNDED_INTEGER_DIGITS: i64 = 20;

/// IN compares a word with each value of a list as long as this, with no branch. A longer list is searched.
pub const MAX_COMPARED_VALUES: usize = 16;

/// What one row gives.
#[derive(Clone, Copy, PartialEq)]
enum RowResult {
    Word(i64),
    Null,
    Overflow,
}
use RowResult::{Null, Overflow, Word};

/// Applies `function` to each row of `arguments`. `None` if it is not one of these, or an argument holds strings.
pub fn apply(function: &Function, arguments: &[Column]) -> Option<Result<Column>> {
    if *function == Function::IsNull {
        return Some(Ok(is_null(&arguments[0])));
    }
    if arguments.is_empty() || !compare_as_words(arguments) {
        return None;
    }
    if let Some(dictionary) = arguments.iter().find_map(Column::dictionary) {
        return apply_to_codes(function, arguments, dictionary);
    }
    let has_nulls = arguments.iter().any(|column| column.valid().is_some());
    Some(match *function {
        Function::And if !has_nulls => Ok(reduce(arguments, |a, b| a & b)),
        Function::Or if !has_nulls => Ok(reduce(arguments, |a, b| a | b)),
        Function::And => Ok(three_valued(arguments, false)),
        Function::Or => Ok(three_valued(arguments, true)),
        Function::Least if !has_nulls => Ok(reduce(arguments, i64::min)),
        Function::Greatest if !has_nulls => Ok(reduce(arguments, i64::max)),
        Function::Least => Ok(reduce_valid(arguments, i64::MAX, i64::min)),
        Function::Greatest => Ok(reduce_valid(arguments, i64::MIN, i64::max)),
        Function::In(ref values) if values.len() <= MAX_COMPARED_VALUES => {
            let words: Option<Vec<i64>> = values.iter().map(|value| value.cell().word()).collect();
            let words = words?;
            unary(arguments, |a| {
                Word(
                    words
                        .iter()
                        .fold(false, |is_in, &word| is_in | (a == word))
                        .into(),
                )
            })
        }
        Function::Not => unary(arguments, |a| Word(a ^ 1)),
        Function::Compare(comparison) => {
            // The verdicts for less, equal and greater. Looking one up takes no branch.
            let verdicts = [-1, 0, 1].map(|sign| i64::from(comparison.holds(sign.cmp(&0))));
            binary(arguments, |a, b| {
                Word(verdicts[(a.cmp(&b) as i8 + 1) as usize])
            })
        }
        Function::Integer(operator) => match operator {
            Arithmetic::Add => binary(arguments, |a, b| checked(a.checked_add(b))),
            Arithmetic::Subtract => binary(arguments, |a, b| checked(a.checked_sub(b))),
            Arithmetic::Multiply => binary(arguments, |a, b| checked(a.checked_mul(b))),
            Arithmetic::Divide => binary(arguments, divide),
            Arithmetic::Remainder => binary(arguments, remainder),
        },
        Function::Float(operator) => binary(arguments, |a, b| {
            float_arithmetic(operator, word_to_float(a), word_to_float(b))
        }),
        Function::BitAnd => binary(arguments, |a, b| Word(a & b)),
        Function::BitOr => binary(arguments, |a, b| Word(a | b)),
        Function::BitXor => binary(arguments, |a, b| Word(a ^ b)),
        Function::ShiftLeft => binary(arguments, |a, b| Word(a.wrapping_shl(b as u32))),
        Function::ShiftRight => binary(arguments, |a, b| Word(a.wrapping_shr(b as u32))),
        Function::Abs(Type::Float) => unary(arguments, |a| float(word_to_float(a).abs())),
        Function::Abs(_) => unary(arguments, |a| checked(a.checked_abs())),
        Function::Round(Type::Float) => binary(arguments, |a, digits| {
            float(round_float(word_to_float(a), digits))
        }),
        Function::Round(_) => binary(arguments, |a, digits| checked(round_integer(a, digits))),
        Function::Floor => unary(arguments, |a| float(word_to_float(a).floor())),
        Function::Ceil => unary(arguments, |a| float(word_to_float(a).ceil())),
        Function::Sqrt => unary(arguments, square_root),
        Function::Ln => unary(arguments, |a| logarithm(a, f64::ln)),
        Function::Math(function) => match function {
            MathFunction::Log2 => unary(arguments, |a| logarithm(a, f64::log2)),
            MathFunction::Log10 => unary(arguments, |a| logarithm(a, f64::log10)),
            MathFunction::Exp => unary(arguments, |a| finite(word_to_float(a).exp())),
            MathFunction::Power => {
                binary(arguments, |a, b| power(word_to_float(a), word_to_float(b)))
            }
        },
        Function::Cast(Type::Int, Type::Float) => unary(arguments, |a| float(a as f64)),
        Function::Align(step_ns) => unary(arguments, |time| align(time, step_ns)),
        _ => return None,
    })
}

/// The functions that only compare their arguments, on columns whose codes are in order.
fn apply_to_codes(
    function: &Function,
    arguments: &[Column],
    dictionary: &Arc<Dictionary>,
) -> Option<Result<Column>> {
    let words: Vec<Column> = arguments.iter().map(Column::without_dictionary).collect();
    match function {
        Function::Compare(_) | Function::In(_) => apply(function, &words),
        Function::Least | Function::Greatest => {
            let chosen = apply(function, &words)?;
            Some(chosen.map(|column| column.coded_by(dictionary)))
        }
        _ => None,
    }
}

fn is_null(column: &Column) -> Column {
    let words = match column.valid() {
        Some(valid) => valid.iter().map(|&valid| i64::from(!valid)).collect(),
        None => vec![0; column.len()],
    };
    words.into()
}

/// AND, whose `decisive` value is false, or OR. One such argument decides a row. Otherwise any NULL makes it NULL.
fn three_valued(arguments: &[Column], decisive: bool) -> Column {
    let rows = arguments[0].len();
    let mut is_decided = vec![false; rows];
    let mut is_all_valid = vec![true; rows];
    let no_nulls = vec![true; rows];
    for argument in arguments {
        let valid = argument.valid().unwrap_or(&no_nulls);
        let words = argument.words();
        for row in 0..rows {
            is_decided[row] |= valid[row] & ((words[row] != 0) == decisive);
            is_all_valid[row] &= valid[row];
        }
    }
    let results = is_decided.iter().zip(&is_all_valid);
    let valid: Vec<bool> = results
        .map(|(decided, all_valid)| decided | all_valid)
        .collect();
    let results = is_decided.iter().zip(&valid);
    let words = results.map(|(&decided, &is_valid)| i64::from(is_valid & (decided == decisive)));
    Column::with_nulls(words.collect(), Some(valid))
}

/// Applies `operation` to each word of the one argument.
#[inline]
fn unary(arguments: &[Column], operation: impl Fn(i64) -> RowResult) -> Result<Column> {
    let words = arguments[0].words();
    collect(arguments, words.iter().map(|&word| operation(word)))
}

/// Applies `operation` to each row's words of the two arguments.
#[inline]
fn binary(arguments: &[Column], operation: impl Fn(i64, i64) -> RowResult) -> Result<Column> {
    let pairs = arguments[0].words().iter().zip(arguments[1].words());
    collect(arguments, pairs.map(|(&a, &b)| operation(a, b)))
}

/// Combines any number of arguments, none of which has a NULL, from left to right.
#[multiversion(targets("x86_64+avx2"))]
fn reduce<Operation: Fn(i64, i64) -> i64>(arguments: &[Column], operation: Operation) -> Column {
    let mut results = arguments[0].words().to_vec();
    for argument in &arguments[1..] {
        for (result, &word) in results.iter_mut().zip(argument.words()) {
            *result = operation(*result, word);
        }
    }
    results.into()
}

/// Combines those of each row's arguments that are not NULL. `operation` must leave a word as it is, given `neutral`.
fn reduce_valid(arguments: &[Column], neutral: i64, operation: impl Fn(i64, i64) -> i64) -> Column {
    let rows = arguments[0].len();
    let mut results = vec![neutral; rows];
    let mut has_value = vec![false; rows];
    let no_nulls = vec![true; rows];
    for argument in arguments {
        let values = argument
            .words()
            .iter()
            .zip(argument.valid().unwrap_or(&no_nulls));
        for ((result, has_value), (&word, &is_valid)) in
            results.iter_mut().zip(&mut has_value).zip(values)
        {
            *result = operation(*result, if is_valid { word } else { neutral });
            *has_value |= is_valid;
        }
    }
    for (result, &has_value) in results.iter_mut().zip(&has_value) {
        *result *= i64::from(has_value);
    }
    Column::with_nulls(results, Some(has_value))
}

/// Makes a column of `results`, with NULL wherever an argument is NULL.
#[inline]
fn collect(
    arguments: &[Column],
    results: impl ExactSizeIterator<Item = RowResult>,
) -> Result<Column> {
    let mut valid = vec![true; results.len()];
    for argument_valid in arguments.iter().filter_map(Column::valid) {
        for (is_valid, is_argument_valid) in valid.iter_mut().zip(argument_valid) {
            *is_valid &= is_argument_valid;
        }
    }
    // The loop notes an overflow and goes on, since an early exit would keep it from being vectorised.
    let mut has_overflowed = false;
    let words = results.zip(&mut valid).map(|(result, is_valid)| {
        has_overflowed |= *is_valid & (result == Overflow);
        *is_valid &= result != Null;
        match result {
            Word(word) if *is_valid => word,
            _ => 0,
        }
    });
    let words = words.collect();
    if has_overflowed {
        return Err(Error::failure(
            "arithmetic overflowed 64 bits; for large integers, CAST an operand AS DOUBLE",
        ));
    }
    Ok(Column::with_nulls(words, Some(valid)))
}

/// The result of one of the `checked_` methods of `i64`.
#[inline]
fn checked(word: Option<i64>) -> RowResult {
    word.map_or(Overflow, Word)
}

#[inline]
fn float(value: f64) -> RowResult {
    Word(float_to_word(value))
}

#[inline]
fn divide(dividend: i64, divisor: i64) -> RowResult {
    if divisor == 0 {
        return Null;
    }
    checked(dividend.checked_div(divisor))
}

#[inline]
fn remainder(dividend: i64, divisor: i64) -> RowResult {
    if divisor == 0 {
        return Null;
    }
    Word(dividend.wrapping_rem(divisor))
}

/// A float's word has the float's sign, so it can be tested as it is.
#[inline]
fn square_root(word: i64) -> RowResult {
    if word < 0 {
        return Null;
    }
    float(word_to_float(word).sqrt())
}

#[inline]
fn logarithm(word: i64, in_base: fn(f64) -> f64) -> RowResult {
    if word <= 0 {
        return Null;
    }
    float(in_base(word_to_float(word)))
}

/// NULL for a root of a negative number, and for a negative power of zero, which is a division by zero.
#[inline]
fn power(base: f64, exponent: f64) -> RowResult {
    let value = base.powf(exponent);
    if value.is_nan() || (base == 0.0 && exponent < 0.0) {
        return Null;
    }
    finite(value)
}

/// The last multiple of `step_ns` at or before `time`. NULL if that is before the earliest time.
#[inline]
fn align(time: i64, step_ns: i64) -> RowResult {
    time.checked_sub(time.rem_euclid(step_ns))
        .map_or(Null, Word)
}

#[inline]
fn float_arithmetic(operator: Arithmetic, a: f64, b: f64) -> RowResult {
    let value = match operator {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide | Arithmetic::Remainder if b == 0.0 => return Null,
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    };
    finite(value)
}

#[inline]
fn finite(value: f64) -> RowResult {
    if value.is_finite() {
        float(value)
    } else {
        Overflow
    }
}

/// Rounds to `digits` after the point, or before it if that is negative. If scaling overflows, the value is unchanged.
fn round_float(value: f64, digits: i64) -> f64 {
    let exponent = digits.unsigned_abs().min(f64::MAX_10_EXP as u64);
    let scale = 10f64.powi(exponent as i32);
    let rounded = if digits < 0 {
        (value / scale).round() * scale
    } else {
        (value * scale).round() / scale
    };
    if rounded.is_finite() { rounded } else { value }
}

/// Rounds half away from zero. Only a negative `digits` changes an integer. `None` on overflow.
fn round_integer(value: i64, digits: i64) -> Option<i64> {
    let zeroed_digits = digits.clamp(-MAX_ROUNDED_INTEGER_DIGITS, 0).unsigned_abs();
    let step = 10i128.pow(zeroed_digits as u32);
    let value = i128::from(value);
    let rounded = (value + value.signum() * (step / 2)) / step * step;
    i64::try_from(rounded).ok()
}
