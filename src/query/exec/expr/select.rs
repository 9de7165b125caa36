//! Finds the rows where a condition is true.
//!
//! Each function here returns the table's rows that pass, in rising order, or `None` if all that it was given do.

use super::masks::mask;
use super::rows::Rows;
use crate::column::{all_true, intersect, rows_in};
use crate::error::Result;
use crate::query::plan::{Expr, Function};

/// The table's rows for which `condition` is true, in rising order. `None` if that is all of `rows`.
pub fn select(rows: Rows<'_>, condition: &Expr) -> Result<Option<Vec<u32>>> {
    match condition {
        Expr::Apply(Function::And, conditions) => select_all(rows, conditions),
        Expr::Apply(Function::Or, conditions) => select_any(rows, conditions),
        // Every window's input has this filter, and it seldom drops a row.
        Expr::Apply(Function::Not, operand)
            if let [Expr::Apply(Function::IsNull, operand)] = &operand[..]
                && let [Expr::Column(column)] = operand[..]
                && rows.table.columns[column].valid().is_none() =>
        {
            Ok(None)
        }
        _ => Ok(passing(rows, &rows.verdicts(condition)?)),
    }
}

/// The rows that pass every condition. One that can fail is tested only on the rows that passed those before it.
fn select_all(rows: Rows<'_>, mut conditions: &[Expr]) -> Result<Option<Vec<u32>>> {
    let mut passed = None;
    let mut masks = conditions.iter().map_while(|each| mask(rows.table, each));
    if let Some(mut all) = masks.next() {
        let mut masked_conditions = 1;
        for other in masks {
            intersect(&mut all, &other);
            masked_conditions += 1;
        }
        conditions = &conditions[masked_conditions..];
        passed = passing(rows, &rows.own_flags(all));
    }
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
        if let Some(mask) = mask(rows.table, condition) {
            for (has_passed, passes) in has_passed.iter_mut().zip(mask) {
                *has_passed |= passes;
            }
            continue;
        }
        let Some(passed) = select(rows, condition)? else {
            return Ok(None);
        };
        for row in passed {
            has_passed[row as usize] = true;
        }
    }
    Ok(passing(rows, &rows.own_flags(has_passed)))
}

/// The rows whose verdicts are true. There is one for each of `rows`.
fn passing(rows: Rows<'_>, verdicts: &[bool]) -> Option<Vec<u32>> {
    if all_true(verdicts) {
        return None;
    }
    Some(rows.table_rows(rows_in(verdicts)))
}
