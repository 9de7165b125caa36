//! Holds rows until the watermark has passed them, and gives them in order of their rowtime.

use super::hold::Hold;
use super::operator::Operator;
use crate::column::Table;
use crate::error::Result;
#[cfg(feature = "agents")]
use crate::memory::Account;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;

pub struct InOrder {
    hold: Hold,
}

impl InOrder {
    pub fn new(rowtime_column: usize) -> Self {
        Self {
            hold: Hold::new(Some(rowtime_column)),
        }
    }
}

impl Operator for InOrder {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        self.hold.push(context.account, &table)
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        self.hold.release_to(context.account, watermark, emit)
    }

    fn idle_until(&self) -> i64 {
        self.hold.first_rowtime()
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        self.hold.save(writer);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.hold.load(account, reader)
    }
}
