//! Walks an expression, and evaluates it on some or all rows of a table.
//!
//! A *row* is an index into the table. A *position* is an index into the rows that are being evaluated, and so into
//! the result.

use super::{arithmetic, loss, scalar};
use crate::column::{Column, NO_ROW, Table, Value};
use crate::error::Result;
use crate::query::exec::loss_log::LossLog;
use crate::query::plan::{Expr, Function};

/// The rows that an expression is evaluated on.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(super) table: &'a Table,
    /// The rows of `table` to evaluate, in rising order. `None` for all of them.
    pub(super) subset: Option<&'a [u32]>,
    /// With none, no packet counts as lost.
    loss_log: Option<&'a LossLog>,
    /// The share at which the rows' batch was admitted.
    share: f64,
}

/// One branch of a CASE, or one argument of a COALESCE.
struct Branch<'e> {
    /// Which rows the branch applies to. `None` for all that reach it.
    condition: Option<&'e Expr>,
    result: &'e Expr,
    /// Whether a row whose result is NULL goes on to the next branch, as in COALESCE.
    skips_null: bool,
}

impl<'a> Rows<'a> {
    /// All rows of `table`.
    pub fn of(table: &'a Table) -> Self {
        Self {
            table,
            subset: None,
            loss_log: None,
            share: 1.0,
        }
    }

    pub fn with_losses(self, loss_log: Option<&'a LossLog>, share: f64) -> Self {
        Self {
            loss_log,
            share,
            ..self
        }
    }

    /// These rows of the table, in place of the present ones.
    pub(super) fn with_subset(self, rows: &'a [u32]) -> Self {
        Self {
            subset: Some(rows),
            ..self
        }
    }

    pub fn len(self) -> usize {
        self.subset.map_or(self.table.rows, <[u32]>::len)
    }

    /// A table with one column for each expression.
    pub fn eval_all<'e>(self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Table> {
        let columns = exprs.into_iter().map(|expr| self.eval(expr));
        Ok(Table::new(self.len(), columns.collect::<Result<_>>()?))
    }

    /// The expression's value for each of the rows. An overflow or a bad cast in any of them is an error.
    pub fn eval(self, expr: &Expr) -> Result<Column> {
        match expr {
            Expr::Column(index) => {
                let column = &self.table.columns[*index];
                Ok(match self.subset {
                    Some(rows) => column.take(rows),
                    None => column.clone(),
                })
            }
            Expr::Literal(value) => Ok(Column::repeat(value.cell(), self.len())),
            Expr::Apply(Function::Case, arguments) => {
                self.eval_branches(arguments.chunks(2).map(Branch::of_case))
            }
            Expr::Apply(Function::Coalesce, arguments) => {
                self.eval_branches(arguments.iter().map(Branch::of_coalesce))
            }
            Expr::Apply(Function::Kept, arguments) => {
                Ok(loss::kept(&self.eval_all(arguments)?, self.loss_log))
            }
            Expr::Apply(Function::Loss(function), arguments) => {
                let arguments = self.eval_all(arguments)?;
                Ok(loss::apply(
                    *function,
                    &arguments,
                    self.loss_log,
                    self.share,
                ))
            }
            Expr::Apply(function, arguments) => {
                let arguments = self.eval_all(arguments)?;
                match arithmetic::apply(function, &arguments.columns) {
                    Some(result) => result,
                    None => scalar::apply(function, &arguments),
                }
            }
        }
    }

    /// Gives each row the result of the first branch that applies to it, or NULL if none does.
    fn eval_branches<'e>(self, branches: impl Iterator<Item = Branch<'e>>) -> Result<Column> {
        // The results of all branches, end to end, and for each position the index of its own among them.
        let mut results = Column::default();
        let mut chosen = vec![NO_ROW; self.len()];
        let mut undecided: Vec<u32> = (0..self.len() as u32).collect();
        for branch in branches {
            let positions = match branch.condition {
                Some(condition) => self.positions_where(condition, &undecided)?,
                None => undecided.clone(),
            };
            let result = self.eval_at(branch.result, &positions)?;
            for (index, &position) in positions.iter().enumerate() {
                if !branch.skips_null || !result.cell(index).is_null() {
                    chosen[position as usize] = (results.len() + index) as u32;
                }
            }
            results.append(&result);
            undecided.retain(|&position| chosen[position as usize] == NO_ROW);
        }
        Ok(results.take_or_null(&chosen))
    }

    /// Those of `positions` at which `condition` is true.
    fn positions_where(self, condition: &Expr, positions: &[u32]) -> Result<Vec<u32>> {
        let verdicts = self.eval_at(condition, positions)?;
        let mut passed = Vec::new();
        for (&position, &verdict) in positions.iter().zip(verdicts.words()) {
            if verdict != 0 {
                passed.push(position);
            }
        }
        Ok(passed)
    }

    /// Evaluates `expr` only at `positions`.
    fn eval_at(self, expr: &Expr, positions: &[u32]) -> Result<Column> {
        let Some(subset) = self.subset else {
            return self.with_subset(positions).eval(expr);
        };
        let rows: Vec<u32> = positions
            .iter()
            .map(|&position| subset[position as usize])
            .collect();
        self.with_subset(&rows).eval(expr)
    }
}

impl<'e> Branch<'e> {
    /// A WHEN and its THEN, or an ELSE alone.
    fn of_case(exprs: &'e [Expr]) -> Self {
        let (result, before) = exprs.split_last().expect("a branch has a result");
        Self {
            condition: before.first(),
            result,
            skips_null: false,
        }
    }

    fn of_coalesce(result: &'e Expr) -> Self {
        Self {
            condition: None,
            result,
            skips_null: true,
        }
    }
}

/// The value of an expression that reads no column.
pub fn constant(expr: &Expr) -> Result<Value> {
    let one_row = Table::new(1, Vec::new());
    let column = Rows::of(&one_row).eval(expr)?;
    Ok(column.cell(0).into())
}
