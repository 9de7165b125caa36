//! Finds the rows where a condition is true, without building a column of booleans for the usual conditions.

use super::Rows;
use crate::column::{Value, rows_where};
use crate::error::Result;
use crate::query::plan::{Comparison, Expr, Function};

/// The table's rows that pass, rising; `None` if that is all of `rows`.
pub fn select(rows: Rows<'_>, condition: &Expr) -> Result<Option<Vec<u32>>> {
    if let Expr::Apply(function, arguments) = condition {
        match (function, &arguments[..]) {
            (Function::And, _) => {
                let mut passed: Option<Vec<u32>> = None;
                for part in arguments {
                    passed = select(
                        passed.as_deref().map_or(rows, |passed| rows.only(passed)),
                        part,
                    )?
                    .or(passed);
                }
                return Ok(passed);
            }
            (Function::Not, [Expr::Apply(Function::IsNull, inner)]) => {
                if let [Expr::Column(column)] = inner[..] {
                    return Ok(rows.table.columns[column]
                        .valid()
                        .and_then(|valid| scan(rows, valid, |valid| valid)));
                }
            }
            (
                Function::Compare(comparison),
                [Expr::Column(column), Expr::Literal(Value::Word(bound))],
            ) => {
                let (column, bound) = (&rows.table.columns[*column], *bound);
                // A NULL holds 0, so it needs no look of its own where 0 fails.
                if let Some(words) = column.try_words()
                    && (column.valid().is_none() || !comparison.holds(0.cmp(&bound)))
                {
                    return Ok(match comparison {
                        Comparison::Eq => scan(rows, words, |word| word == bound),
                        Comparison::Ne => scan(rows, words, |word| word != bound),
                        Comparison::Lt => scan(rows, words, |word| word < bound),
                        Comparison::Le => scan(rows, words, |word| word <= bound),
                        Comparison::Gt => scan(rows, words, |word| word > bound),
                        Comparison::Ge => scan(rows, words, |word| word >= bound),
                    });
                }
            }
            _ => {}
        }
    }
    Ok(passed(
        rows,
        rows_where(
            rows.eval(condition)?
                .words()
                .iter()
                .map(|&holds| holds != 0),
        ),
    ))
}

fn scan<T: Copy>(rows: Rows<'_>, values: &[T], test: impl Fn(T) -> bool) -> Option<Vec<u32>> {
    let places = match rows.only {
        None => rows_where(values.iter().map(|&value| test(value))),
        Some(only) => rows_where(only.iter().map(|&row| test(values[row as usize]))),
    };
    passed(rows, places)
}

fn passed(rows: Rows<'_>, mut places: Vec<u32>) -> Option<Vec<u32>> {
    if let Some(only) = rows.only {
        places
            .iter_mut()
            .for_each(|place| *place = only[*place as usize]);
    }
    (places.len() < rows.len()).then_some(places)
}
