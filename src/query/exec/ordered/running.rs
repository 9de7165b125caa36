//! A call OVER all the rows of a partition so far, such as `lag`. Rows come in order of time, and keep that order.

use super::keyed::KeyedGroups;
use super::operator::Operator;
use super::window_call::WindowCall;
use crate::column::time::END;
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{Emit, emit_all};

pub struct Running {
    /// A group for each partition, with the one call.
    groups: KeyedGroups,
    call: WindowCall,
    /// The rows of the latest time, whose peers may still follow. It is empty after an advance.
    waiting: Charged<Table>,
}

impl Running {
    pub fn new(account: &Account, groups: KeyedGroups, call: WindowCall) -> Self {
        Self {
            groups,
            call,
            waiting: Charged::empty(account),
        }
    }

    /// Emits the rows with their results. No later row may be a peer of theirs.
    fn compute(&mut self, mut table: Table, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        let _scratch = self.call.reserve_scratch(context.account, table.rows)?;
        let groups = self.groups.assign(&table, context)?;
        let times = &table.columns[self.groups.time_column];
        let accumulators = self.groups.partial.accumulators[0].as_mut();
        let results = self
            .call
            .compute(accumulators, &table, &groups, times, context)?;
        self.groups
            .expire(context.account, times.words()[table.rows - 1])?;
        self.groups.drop_ended(context)?;
        table.columns.push(Column::clone(&results));
        emit_all(&table, emit)
    }

    fn compute_waiting(&mut self, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let rows = self.waiting.split_front(context.account, self.waiting.rows);
        self.compute(Table::clone(&rows), context, emit)
    }
}

impl Operator for Running {
    fn push(
        &mut self,
        _: usize,
        mut table: Table,
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        let time_column = self.groups.time_column;
        if self.waiting.rows > 0 {
            let waiting_time = self.waiting.columns[time_column].words()[0];
            let times = table.columns[time_column].words();
            let peers = times.partition_point(|&time| time <= waiting_time);
            self.waiting.append(&table.split_front(peers))?;
            if table.rows == 0 {
                return Ok(());
            }
            self.compute_waiting(context, emit)?;
        }
        let times = table.columns[time_column].words();
        let last_time = times[table.rows - 1];
        let complete = times.partition_point(|&time| time < last_time);
        self.compute(table.split_front(complete), context, emit)?;
        self.waiting.append(&table)
    }

    /// The input gives all the rows of one time in the same advance.
    fn advance(&mut self, _: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        self.compute_waiting(context, emit)
    }

    fn idle_until(&self) -> i64 {
        END
    }

    #[cfg(feature = "agents")]
    fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        self.groups.save(account, writer)
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.groups.load(account, reader)
    }
}
