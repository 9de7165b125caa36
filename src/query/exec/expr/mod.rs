//! Evaluates expressions a column at a time.
//!
//! A filter's later conditions and a CASE's branches see only the rows that reach them, so a guarded overflow is no
//! error.

mod arithmetic;
mod cast;
mod scalar;
mod select;

pub use select::select;

use super::LossLog;
use crate::column::{Cell, Column, NO_ROW, Table, Value};
use crate::error::Result;
use crate::query::plan::{Expr, Function};

/// The rows that an expression is evaluated on.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    table: &'a Table,
    /// `None` for all of them.
    only: Option<&'a [u32]>,
    loss_log: Option<&'a LossLog>,
}

impl<'a> Rows<'a> {
    pub fn of(table: &'a Table) -> Self {
        Self {
            table,
            only: None,
            loss_log: None,
        }
    }

    pub fn with_loss_log(self, loss_log: Option<&'a LossLog>) -> Self {
        Self { loss_log, ..self }
    }

    fn only(self, rows: &'a [u32]) -> Self {
        Self {
            only: Some(rows),
            ..self
        }
    }

    pub fn len(self) -> usize {
        self.only.map_or(self.table.rows, <[u32]>::len)
    }

    /// The table's row at a place among these rows.
    #[inline]
    fn row(self, place: usize) -> u32 {
        self.only.map_or(place as u32, |rows| rows[place])
    }

    pub fn eval_all<'e>(self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Table> {
        Ok(Table::new(
            self.len(),
            exprs
                .into_iter()
                .map(|expr| self.eval(expr))
                .collect::<Result<_>>()?,
        ))
    }

    pub fn eval(self, expr: &Expr) -> Result<Column> {
        let (function, arguments) = match expr {
            Expr::Column(column) => {
                let column = &self.table.columns[*column];
                return Ok(self
                    .only
                    .map_or_else(|| column.clone(), |rows| column.take(rows)));
            }
            Expr::Literal(value) => return Ok(Column::repeat(value.cell(), self.len())),
            Expr::Apply(function, arguments) => (function, arguments),
        };
        match function {
            Function::Case | Function::Coalesce => {
                self.choose(arguments, *function == Function::Case)
            }
            _ => {
                let arguments = self.eval_all(arguments)?;
                arithmetic::apply(function, &arguments.columns)
                    .unwrap_or_else(|| scalar::apply(function, &arguments, self.loss_log))
            }
        }
    }

    /// Gives each row the first branch that takes it: by its condition, or else by not being NULL.
    fn choose(self, arguments: &[Expr], conditional: bool) -> Result<Column> {
        let mut open: Vec<u32> = (0..self.len() as u32).collect();
        let (mut values, mut picks) = (Column::default(), vec![NO_ROW; self.len()]);
        let rows_at = |places: &[u32]| {
            places
                .iter()
                .map(|&place| self.row(place as usize))
                .collect::<Vec<_>>()
        };
        for branch in arguments.chunks(1 + usize::from(conditional)) {
            let mut places = open.clone();
            if let [condition, _] = branch {
                let holds = self.only(&rows_at(&open)).eval(condition)?;
                places = open
                    .iter()
                    .zip(holds.words())
                    .filter(|&(_, &holds)| holds != 0)
                    .map(|(&place, _)| place)
                    .collect();
            }
            let result = self
                .only(&rows_at(&places))
                .eval(&branch[branch.len() - 1])?;
            for (at, &place) in places.iter().enumerate() {
                if conditional || !result.cell(at).is_null() {
                    picks[place as usize] = (values.len() + at) as u32;
                }
            }
            values.append(&result);
            open.retain(|&place| picks[place as usize] == NO_ROW);
        }
        Ok(values.take_or_null(&picks))
    }
}

/// The value of an expression that reads no column.
pub fn constant(expr: &Expr) -> Result<Value> {
    Ok(Rows::of(&Table::new(1, Vec::new()))
        .eval(expr)?
        .cell(0)
        .into())
}

fn truth(holds: bool) -> Cell<'static> {
    Cell::Word(holds.into())
}
