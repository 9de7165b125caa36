//! What every operator of the tail does.

use crate::column::Table;
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::expr::Rows;
use crate::query::exec::{Emit, LossLog};

#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// The query's watermark, less this operator's lag.
    pub watermark: i64,
    pub loss_log: Option<&'a LossLog>,
}

impl<'a> Moment<'a> {
    pub fn rows(self, table: &'a Table) -> Rows<'a> {
        Rows::of(table).with_loss_log(self.loss_log)
    }
}

pub trait Operator: Send {
    /// Takes one or more rows from the input numbered `side`.
    fn push(&mut self, side: usize, table: Table, moment: Moment<'_>, emit: Emit<'_>)
    -> Result<()>;

    /// Hears that every row with a mark below the watermark has been pushed.
    fn advance(&mut self, _moment: Moment<'_>, _emit: Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether it will give no more rows; `None` if that is up to its input.
    fn is_satisfied(&self) -> Option<bool> {
        Some(false)
    }

    fn heap_bytes(&self) -> usize {
        0
    }

    /// Writes its state, between an advance and the next push.
    fn save(&self, tape: &mut StateWriter);

    /// Reads the state into an operator that has had no rows.
    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()>;
}
