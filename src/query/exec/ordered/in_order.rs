//! Holds rows until the watermark has passed them, and gives them in order of their rowtime.
//!
//! Seconds of packets can wait here. They are kept in blocks, so that no turn has to move all of them to a larger
//! buffer, and a batch that comes in order is not copied at all.

use std::collections::VecDeque;

use super::hold::Hold;
use super::operator::Operator;
use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
#[cfg(feature = "agents")]
use crate::memory::Account;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{Emit, emit_all};

/// A block takes more rows until it has this many. Smaller ones would cost more to pass on than to copy.
const MIN_BLOCK_ROWS: usize = 512;

pub struct InOrder {
    rowtime_column: usize,
    /// None is empty, and no row of one has a later rowtime than any row of the next.
    blocks: VecDeque<Hold>,
}

impl InOrder {
    pub fn new(rowtime_column: usize) -> Self {
        Self {
            rowtime_column,
            blocks: VecDeque::new(),
        }
    }
}

impl Operator for InOrder {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        let rowtimes = table.columns[self.rowtime_column].words();
        let earliest = rowtimes.iter().copied().min().unwrap_or(END);

        // The new rows join every block that they overtake, or else a last one that is still small.
        let mut first_joined = self
            .blocks
            .partition_point(|block| block.last_rowtime() <= earliest);
        if self
            .blocks
            .back()
            .is_some_and(|block| block.table.rows < MIN_BLOCK_ROWS)
        {
            first_joined = first_joined.min(self.blocks.len() - 1);
        }
        let mut joined = Hold::new(context.account, Some(self.rowtime_column), 0);
        for block in self.blocks.drain(first_joined..) {
            joined.table.absorb(block.table)?;
        }
        joined.push(context.account, &table)?;
        self.blocks.push_back(joined);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        while let Some(block) = self.blocks.front_mut() {
            let released = block.release(context.account, watermark);
            emit_all(&released, emit)?;
            if block.table.rows > 0 {
                break;
            }
            self.blocks.pop_front();
        }
        Ok(())
    }

    fn idle_until(&self) -> i64 {
        self.blocks.front().map_or(END, Hold::first_rowtime)
    }

    #[cfg(feature = "agents")]
    fn save(&self, _: &Account, writer: &mut StateWriter) -> Result<()> {
        writer.put(&self.blocks.len());
        for block in &self.blocks {
            writer.put(&*block.table);
        }
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        for _ in 0..reader.get::<usize>()? {
            let mut block = Hold::new(account, Some(self.rowtime_column), 0);
            block.table = reader.get_table(account)?;
            self.blocks.push_back(block);
        }
        Ok(())
    }
}
