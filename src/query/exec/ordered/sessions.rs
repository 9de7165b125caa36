//! Aggregates over sessions. A row has the session's rowtime and start, the keys and the calls' results. Rows are in
//! order of rowtime, and then of keys.

use super::keyed::KeyedGroups;
use super::lifetimes::GroupEnd;
use super::operator::Operator;
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;
use crate::query::exec::sorting::order_ties;

pub struct Sessions {
    /// A group for each session.
    groups: KeyedGroups,
}

impl Sessions {
    pub fn new(groups: KeyedGroups) -> Self {
        Self { groups }
    }

    fn emit_ended(&self, ended: &[GroupEnd], account: &Account, emit: Emit<'_>) -> Result<()> {
        for slice in ended.chunks(self.groups.groups_per_slice()) {
            let groups = groups_of(slice);
            let keys = self.groups.keys_of(&groups)?;
            let mut columns = vec![rowtimes_of(slice), self.groups.starts_of(&groups)];
            columns.extend(keys.columns.iter().cloned());
            let table = Table::new(slice.len(), columns);
            self.groups
                .partial
                .emit_results(account, table, &groups, emit)?;
        }
        Ok(())
    }
}

fn groups_of(sessions: &[GroupEnd]) -> Vec<u32> {
    sessions.iter().map(|session| session.group).collect()
}

/// A rowtime is a session's last nanosecond.
fn rowtimes_of(sessions: &[GroupEnd]) -> Column {
    Vec::from_iter(sessions.iter().map(|session| session.end - 1)).into()
}

impl Operator for Sessions {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        // A jump of the watermark brings many rows at once, and the sessions that they outlast need not wait for it.
        let first_time = table.columns[self.groups.time_column].words()[0];
        self.advance(first_time, context, emit)?;
        self.groups.update(&table, context)
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        if watermark < self.groups.first_timer() {
            return Ok(());
        }
        let mut ended = self.groups.expire(context.account, watermark)?;
        let keys_of = |tied: &[GroupEnd]| self.groups.keys_of(&groups_of(tied));
        order_ties(
            context.account,
            ended.in_place(),
            |session| session.end,
            keys_of,
        )?;
        self.emit_ended(&ended, context.account, emit)?;
        drop(ended);
        self.groups.drop_ended(context)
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
