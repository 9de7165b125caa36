//! Finds the rows where a condition is true, without building a column of booleans for the usual conditions.
//!
//! Each function here returns the table's rows that pass, in rising order, or `None` if all that it was given do.

use super::rows::Rows;
use crate::column::{Value, rows_where};
use crate::error::Result;
use crate::query::plan::{Comparison, Expr, Function};

/// The table's rows for which `condition` is true, in rising order. `None` if that is all of `rows`.
pub fn select(rows: Rows<'_>, condition: &Expr) -> Result<Option<Vec<u32>>> {
    if let Expr::Column(column) = *condition {
        // A NULL holds 0, and so fails.
        return Ok(scan(rows, rows.table.columns[column].words(), |word| {
            word != 0
        }));
    }
    if let Expr::Apply(function, arguments) = condition {
        match (function, &arguments[..]) {
            (Function::And, conditions) => return select_all(rows, conditions),
            (Function::Or, conditions) => return select_any(rows, conditions),
            (Function::Not, [Expr::Apply(Function::IsNull, operand)]) => {
                if let [Expr::Column(column)] = operand[..] {
                    let Some(valid) = rows.table.columns[column].valid() else {
                        return Ok(None);
                    };
                    return Ok(scan(rows, valid, |is_valid| is_valid));
                }
            }
            (
                &Function::Compare(comparison),
                &[Expr::Column(column), Expr::Literal(Value::Word(bound))],
            ) => {
                let column = &rows.table.columns[column];
                // A NULL must fail. It holds 0, so it needs no test of its own if 0 fails.
                let can_ignore_nulls = column.valid().is_none() || !comparison.holds(0.cmp(&bound));
                if can_ignore_nulls && let Some(words) = column.try_words() {
                    return Ok(compare_words(rows, words, comparison, bound));
                }
            }
            _ => {}
        }
    }
    let verdicts = rows.eval(condition)?;
    let positions = rows_where(verdicts.words().iter().map(|&verdict| verdict != 0));
    Ok(to_table_rows(rows, positions))
}

/// The rows that pass every condition. Each is tested only on the rows that passed those before it.
fn select_all(rows: Rows<'_>, conditions: &[Expr]) -> Result<Option<Vec<u32>>> {
    let mut passed: Option<Vec<u32>> = None;
    for condition in conditions {
        let remaining = match &passed {
            Some(passed) => rows.with_subset(passed),
            None => rows,
        };
        if let Some(fewer) = select(remaining, condition)? {
            passed = Some(fewer);
        }
    }
    Ok(passed)
}

/// The rows that pass any of the conditions.
fn select_any(rows: Rows<'_>, conditions: &[Expr]) -> Result<Option<Vec<u32>>> {
    let mut has_passed = vec![false; rows.table.rows];
    for condition in conditions {
        let Some(passed) = select(rows, condition)? else {
            return Ok(None);
        };
        for row in passed {
            has_passed[row as usize] = true;
        }
    }
    Ok(scan(rows, &has_passed, |has_passed| has_passed))
}

/// Compares each word with `bound`. Each comparison is compiled to a loop of its own.
fn compare_words(
    rows: Rows<'_>,
    words: &[i64],
    comparison: Comparison,
    bound: i64,
) -> Option<Vec<u32>> {
    match comparison {
        Comparison::Eq => scan(rows, words, |word| word == bound),
        Comparison::Ne => scan(rows, words, |word| word != bound),
        Comparison::Lt => scan(rows, words, |word| word < bound),
        Comparison::Le => scan(rows, words, |word| word <= bound),
        Comparison::Gt => scan(rows, words, |word| word > bound),
        Comparison::Ge => scan(rows, words, |word| word >= bound),
    }
}

/// The rows whose value passes `test`. `values` has one for each row of the whole table.
fn scan<T: Copy>(rows: Rows<'_>, values: &[T], test: impl Fn(T) -> bool) -> Option<Vec<u32>> {
    let positions = match rows.subset {
        None => rows_where(values.iter().map(|&value| test(value))),
        Some(subset) => rows_where(subset.iter().map(|&row| test(values[row as usize]))),
    };
    to_table_rows(rows, positions)
}

/// Turns positions among `rows` into rows of the table.
fn to_table_rows(rows: Rows<'_>, mut positions: Vec<u32>) -> Option<Vec<u32>> {
    if positions.len() == rows.len() {
        return None;
    }
    if let Some(subset) = rows.subset {
        for position in &mut positions {
            *position = subset[*position as usize];
        }
    }
    Some(positions)
}
