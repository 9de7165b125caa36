//! The usual conditions, which can't fail, tested on all rows of a table with no branch and no column of words between.

use super::arithmetic::MAX_COMPARED_VALUES;
use crate::column::{Column, Table, Value, compare_as_words, intersect, mask_of, mask_of_pairs};
use crate::query::plan::{Comparison, Expr, Function};

/// Whether `condition` is true in each row, and so neither false nor NULL. `None` if it is not of the usual kinds.
pub fn mask(table: &Table, condition: &Expr) -> Option<Vec<bool>> {
    let column = |position: usize| &table.columns[position];
    let (function, arguments) = match condition {
        // A NULL holds 0, and so fails.
        &Expr::Column(position) => {
            return Some(mask_of(column(position).words(), |word| word != 0));
        }
        Expr::Literal(value) => return Some(vec![*value == Value::Word(1); table.rows]),
        Expr::Apply(function, arguments) => (function, &arguments[..]),
    };
    match (function, arguments) {
        (Function::And, conditions) => combine(table, conditions, |a, b| a & b),
        (Function::Or, conditions) => combine(table, conditions, |a, b| a | b),
        (Function::Not, &[Expr::Column(position)]) => {
            let column = column(position);
            Some(unless_null(
                mask_of(column.words(), |word| word == 0),
                column,
            ))
        }
        (Function::Not, [Expr::Apply(Function::IsNull, operand)]) => match operand[..] {
            [Expr::Column(position)] => Some(unless_null(vec![true; table.rows], column(position))),
            _ => None,
        },
        (&Function::Compare(comparison), &[Expr::Column(left), Expr::Column(right)]) => {
            compare_columns(column(left), comparison, column(right))
        }
        (
            &Function::Compare(comparison),
            &[Expr::Column(position), Expr::Literal(Value::Word(bound))],
        ) => compare_with_word(column(position), comparison, bound),
        (Function::In(values), &[Expr::Column(position)]) => is_among(column(position), values),
        _ => None,
    }
}

fn combine(
    table: &Table,
    conditions: &[Expr],
    operator: impl Fn(bool, bool) -> bool,
) -> Option<Vec<bool>> {
    let (first, others) = conditions.split_first()?;
    let mut combined = mask(table, first)?;
    for condition in others {
        for (flag, other) in combined.iter_mut().zip(mask(table, condition)?) {
            *flag = operator(*flag, other);
        }
    }
    Some(combined)
}

fn unless_null(mut mask: Vec<bool>, column: &Column) -> Vec<bool> {
    if let Some(valid) = column.valid() {
        intersect(&mut mask, valid);
    }
    mask
}

/// The words of a column, if they compare with any other word as its values do.
fn comparable_words(column: &Column) -> Option<&[i64]> {
    column
        .words_and_codes()
        .filter(|_| compare_as_words([column]))
}

fn compare_with_word(column: &Column, comparison: Comparison, bound: i64) -> Option<Vec<bool>> {
    let words = comparable_words(column)?;
    let mask = match comparison {
        Comparison::Eq => mask_of(words, move |word| word == bound),
        Comparison::Ne => mask_of(words, move |word| word != bound),
        Comparison::Lt => mask_of(words, move |word| word < bound),
        Comparison::Le => mask_of(words, move |word| word <= bound),
        Comparison::Gt => mask_of(words, move |word| word > bound),
        Comparison::Ge => mask_of(words, move |word| word >= bound),
    };
    Some(unless_null(mask, column))
}

fn compare_columns(left: &Column, comparison: Comparison, right: &Column) -> Option<Vec<bool>> {
    if !compare_as_words([left, right]) {
        return None;
    }
    let (a, b) = (left.words_and_codes()?, right.words_and_codes()?);
    let mask = match comparison {
        Comparison::Eq => mask_of_pairs(a, b, |a, b| a == b),
        Comparison::Ne => mask_of_pairs(a, b, |a, b| a != b),
        Comparison::Lt => mask_of_pairs(a, b, |a, b| a < b),
        Comparison::Le => mask_of_pairs(a, b, |a, b| a <= b),
        Comparison::Gt => mask_of_pairs(a, b, |a, b| a > b),
        Comparison::Ge => mask_of_pairs(a, b, |a, b| a >= b),
    };
    Some(unless_null(unless_null(mask, left), right))
}

fn is_among(column: &Column, values: &[Value]) -> Option<Vec<bool>> {
    let words = comparable_words(column).filter(|_| values.len() <= MAX_COMPARED_VALUES)?;
    let mut mask = vec![false; words.len()];
    for value in values {
        let listed = value.cell().word()?;
        for (flag, is_equal) in mask
            .iter_mut()
            .zip(mask_of(words, move |word| word == listed))
        {
            *flag |= is_equal;
        }
    }
    Some(unless_null(mask, column))
}
