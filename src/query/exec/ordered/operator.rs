//! What every operator of the ordered stage does.

use crate::column::Table;
use crate::error::Result;
#[cfg(feature = "agents")]
use crate::memory::Account;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;

/// For each batch, an operator gets any number of pushes, and then one advance.
pub trait Operator: Send {
    /// Takes one or more rows from the input numbered `input`.
    fn push(
        &mut self,
        input: usize,
        table: Table,
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()>;

    /// Every row with a rowtime below `watermark` has been pushed. It is the query's watermark, less this operator's lag.
    fn advance(&mut self, _watermark: i64, _context: Context<'_>, _emit: Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// With no more pushes, it has nothing to do until the watermark is above this. It may say a time that is too early.
    fn idle_until(&self) -> i64;

    /// Whether it will give no more rows; `None` if that is up to its input.
    fn is_satisfied(&self) -> Option<bool> {
        Some(false)
    }

    /// Writes its state, between an advance and the next push.
    #[cfg(feature = "agents")]
    fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()>;

    /// Reads the state into an operator that has had no rows.
    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()>;
}
