//! CASE and COALESCE: each row gets the result of the first branch that applies to it, or NULL if none does.

use super::masks::mask;
use super::rows::Rows;
use crate::column::{Cell, Column, rows_in, rows_where};
use crate::error::Result;
use crate::query::plan::Expr;

/// One branch of a CASE, or one argument of a COALESCE.
struct Branch<'e> {
    /// Which rows the branch applies to. `None` for all that reach it.
    condition: Option<&'e Expr>,
    result: &'e Expr,
    /// Whether a row whose result is NULL goes on to the next branch, as in COALESCE.
    skips_null: bool,
}

/// The arguments are conditions and results in turn, and then perhaps the result of an ELSE.
pub fn case(rows: Rows<'_>, arguments: &[Expr]) -> Result<Column> {
    let branches = arguments.chunks(2).map(|exprs| {
        let (result, before) = exprs.split_last().expect("a branch has a result");
        Branch {
            condition: before.first(),
            result,
            skips_null: false,
        }
    });
    match blend(rows, branches.clone()) {
        Some(column) => Ok(column),
        None => choose(rows, branches),
    }
}

pub fn coalesce(rows: Rows<'_>, arguments: &[Expr]) -> Result<Column> {
    let branches = arguments.iter().map(|result| Branch {
        condition: None,
        result,
        skips_null: true,
    });
    choose(rows, branches)
}

/// A CASE of which no part can fail, and whose results are words. Each branch, from the last, overwrites its rows.
fn blend<'e>(
    rows: Rows<'_>,
    branches: impl DoubleEndedIterator<Item = Branch<'e>>,
) -> Option<Column> {
    let mut words = vec![0; rows.len()];
    let mut valid = vec![false; rows.len()];
    let every_row = vec![true; rows.len()];
    for branch in branches.rev() {
        if let Expr::Apply(..) = branch.result {
            return None;
        }
        let applies = match branch.condition {
            Some(condition) => &rows.own_flags(mask(rows.table, condition)?),
            None => &every_row,
        };
        let result = rows.eval(branch.result).ok()?;
        overwrite(&mut words, result.try_words()?, applies);
        overwrite(&mut valid, result.valid().unwrap_or(&every_row), applies);
    }
    Some(Column::with_nulls(words, Some(valid)))
}

fn overwrite<T: Copy>(values: &mut [T], others: &[T], mask: &[bool]) {
    for ((value, &other), &is_chosen) in values.iter_mut().zip(others).zip(mask) {
        *value = std::hint::select_unpredictable(is_chosen, other, *value);
    }
}

/// Evaluates each branch only on the rows that reach it.
fn choose<'e>(rows: Rows<'_>, branches: impl Iterator<Item = Branch<'e>>) -> Result<Column> {
    // The results of all branches, end to end, and for each position the index of its own among them.
    let mut results = Column::default();
    let mut chosen = vec![0; rows.len()];
    let mut undecided: Vec<u32> = (0..rows.len() as u32).collect();
    for branch in branches {
        let mut positions = std::mem::take(&mut undecided);
        if let Some(condition) = branch.condition {
            let verdicts = rows.at(&positions, |rows| rows.verdicts(condition))?;
            undecided = pick(&positions, rows_where(verdicts.iter().map(|holds| !holds)));
            positions = pick(&positions, rows_in(&verdicts));
        }
        let result = rows.at(&positions, |rows| rows.eval(branch.result))?;
        if let Some(valid) = result.valid().filter(|_| branch.skips_null) {
            undecided = pick(&positions, rows_where(valid.iter().map(|valid| !valid)));
        }
        if undecided.is_empty() && positions.len() == rows.len() {
            return Ok(result);
        }
        for (&position, index) in positions.iter().zip(results.len() as u32..) {
            chosen[position as usize] = index;
        }
        results.append(&result);
    }
    if !undecided.is_empty() {
        for position in undecided {
            chosen[position as usize] = results.len() as u32;
        }
        results.append(&Column::repeat(Cell::Null, 1));
    }
    Ok(results.take(&chosen))
}

/// The positions at these indices.
fn pick(positions: &[u32], mut indices: Vec<u32>) -> Vec<u32> {
    for index in &mut indices {
        *index = positions[*index as usize];
    }
    indices
}
