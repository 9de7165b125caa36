//! Aggregates over sessions. A row has the session's rowtime and start, the keys and the calls' results. Rows are in
//! order of rowtime, and then of keys.

use super::keyed::KeyedGroups;
use super::operator::Operator;
use crate::column::Table;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::{Charged, take_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{Emit, rows_per_emit};
use crate::query::exec::sorting::{ascending, sorted_order};

pub struct Sessions {
    /// A group for each session.
    groups: KeyedGroups,
}

impl Sessions {
    pub fn new(groups: KeyedGroups) -> Self {
        Self { groups }
    }

    /// The rowtimes of the ended sessions at these positions. A rowtime is a session's last nanosecond.
    fn rowtimes(&self, positions: impl Iterator<Item = usize>) -> Vec<i64> {
        let ended = self.groups.ended();
        positions.map(|position| ended[position].end - 1).collect()
    }

    /// The positions of the ended sessions, in order of rowtime and keys.
    fn order_of_ended(&self, account: &Account) -> Result<Charged<Vec<u32>>> {
        let ended = self.groups.ended();
        let groups: Charged<Vec<u32>> =
            Charged::build(account, ended.len() * size_of::<u32>(), || {
                Ok(ended.iter().map(|session| session.group).collect())
            })?;
        // The rowtime takes the place of the first column, which is the start.
        let all_keys = &self.groups.partial.keys.columns;
        let keys = Charged::build(account, take_bytes(all_keys, &groups), || {
            let mut columns = vec![self.rowtimes(0..ended.len()).into()];
            columns.extend(all_keys[1..].iter().map(|column| column.take(&groups)));
            Ok(Table::new(ended.len(), columns))
        })?;
        drop(groups);
        sorted_order(account, keys.rows, &ascending(&keys.columns))
    }

    fn emit_ended(&self, account: &Account, emit: Emit<'_>) -> Result<()> {
        let ended = self.groups.ended();
        let partial = &self.groups.partial;
        let order = self.order_of_ended(account)?;
        let max_rows = rows_per_emit(partial.group_count(), partial.charged_bytes());
        for slice in order.chunks(max_rows) {
            let positions = slice.iter().map(|&position| position as usize);
            let groups: Vec<u32> = positions
                .clone()
                .map(|position| ended[position].group)
                .collect();
            let keys = Charged::take_from(account, &partial.keys, &groups)?;
            let mut table = Table::clone(&keys);
            table.columns.insert(0, self.rowtimes(positions).into());
            partial.emit_results(account, table, &groups, emit)?;
        }
        Ok(())
    }
}

impl Operator for Sessions {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        self.groups.update(&table, context)
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        self.groups.expire(watermark)?;
        if self.groups.ended().is_empty() {
            return Ok(());
        }
        self.emit_ended(context.account, emit)?;
        self.groups.forget_ended(context.account)
    }

    fn idle_until(&self) -> i64 {
        self.groups.first_timer().saturating_sub(1)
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
