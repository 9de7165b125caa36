//! What an operator is given besides its rows.

use super::charged::Charged;
use super::emit::slices;
use super::expr::Rows;
use super::loss_log::LossLog;
use crate::column::Table;
use crate::error::Result;
use crate::memory::Account;
use crate::query::plan::Expr;

/// The parts of a query that all its operators share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub account: &'a Account,
    /// Answers `kept()` and the estimates. It is `None` in the parallel stage, and at top speed for a query that has no use for it.
    pub loss_log: Option<&'a LossLog>,
    /// The share at which the present job's packets were admitted.
    pub share: f64,
    /// Called between the slices of long work, with no lock held that the parallel stage takes. The caller may run
    /// other jobs in it, and among them this query's parallel stage.
    pub pause: &'a dyn Fn(),
}

impl<'a> Context<'a> {
    /// Nothing is lost, and nothing else has to run.
    pub fn plain(account: &'a Account) -> Self {
        Self {
            account,
            loss_log: None,
            share: 1.0,
            pause: &|| {},
        }
    }

    /// The rows of a table of bounded size, to evaluate expressions on.
    pub fn rows(self, table: &'a Table) -> Rows<'a> {
        Rows::of(table).with_losses(self.loss_log, self.share)
    }

    /// The values of `exprs` for a table of any size. A bare column is shared with `table`, and is not charged again.
    pub fn evaluate(self, table: &Table, exprs: &[Expr]) -> Result<Charged<Table>> {
        let mut computed_exprs = Vec::new();
        for expr in exprs {
            if !matches!(expr, Expr::Column(_)) {
                computed_exprs.push(expr);
            }
        }

        let mut computed = Charged::new(self.account, Table::empty(computed_exprs.len()));
        if !computed_exprs.is_empty() {
            // A slice at a time, which bounds the values of subexpressions.
            for range in slices(table.rows, |range| table.slice(range).heap_bytes()) {
                let slice = table.slice(range);
                let word_bytes = slice.rows * computed_exprs.len() * size_of::<i64>();
                computed.absorb(Charged::build(self.account, word_bytes, || {
                    self.rows(&slice).eval_all(computed_exprs.iter().copied())
                })?)?;
            }
        }

        Ok(computed.map(|computed| {
            let mut computed = computed.columns.into_iter();
            let mut columns = Vec::with_capacity(exprs.len());
            for expr in exprs {
                columns.push(match expr {
                    Expr::Column(column) => table.columns[*column].clone(),
                    _ => computed.next().expect("a column for each expression"),
                });
            }
            Table::new(table.rows, columns)
        }))
    }
}
