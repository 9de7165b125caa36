//! Groups that last for as long as their key keeps sending, for sessions and running calls.
//!
//! Rows must come in order of time. A key that is idle for the gap ends its group, and starts a new one if it returns.
//! Groups that have ended stay until there are enough of them to be worth dropping together.

use super::lifetimes::{GroupEnd, Lifetimes};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::aggregate::{Groups, PartialAggregate};
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::context::Context;
use crate::query::exec::emit::rows_per_emit;
use crate::query::exec::index::Index;
use crate::query::plan::{Call, Expr};

/// Ended groups are not dropped until there are this many, so that a few keys don't cause a copy for each batch.
const MIN_DROPPED_GROUPS: usize = 1024;

pub struct KeyedGroups {
    pub time_column: usize,
    key_exprs: Vec<Expr>,
    calls: Vec<Call>,
    keys: Index,
    lifetimes: Charged<Lifetimes>,
    /// The accumulators of the groups, live and ended. It has no keys.
    pub partial: PartialAggregate,
}

impl KeyedGroups {
    pub fn new(
        account: &Account,
        time_column: usize,
        gap_ns: Option<i64>,
        key_exprs: Vec<Expr>,
        calls: Vec<Call>,
    ) -> Self {
        Self {
            time_column,
            key_exprs,
            keys: Index::new(account, 0),
            lifetimes: Charged::new(account, Lifetimes::new(gap_ns)),
            partial: PartialAggregate::new(account, &calls),
            calls,
        }
    }

    /// Each row's group, which is started if need be.
    pub fn assign(&mut self, table: &Table, context: Context<'_>) -> Result<Vec<u32>> {
        let times = table.columns[self.time_column].words();
        let keys = context.evaluate(table, &self.key_exprs)?;
        let numbers = self.keys.assign(&keys)?;
        let key_count = self.keys.len();
        let bytes = self.lifetimes.growth_bytes(table.rows);
        let groups = self.lifetimes.grow(bytes, |lifetimes| {
            lifetimes.assign(numbers, times, key_count)
        })?;
        self.partial.grow_accumulators_to(self.lifetimes.groups())?;
        Ok(groups)
    }

    /// Adds each row to its group.
    pub fn update(&mut self, table: &Table, context: Context<'_>) -> Result<()> {
        let groups = self.assign(table, context)?;
        self.partial
            .update(&self.calls, context.rows(table), Groups::Each(&groups))
    }

    /// Ends the groups that no row at or after `time` can extend, and returns them in order of their ends. They can be
    /// read until the next [`Self::drop_ended`].
    pub fn expire(&mut self, account: &Account, time: i64) -> Result<Charged<Vec<GroupEnd>>> {
        let bytes = self.lifetimes.due_timers(time) * size_of::<GroupEnd>();
        Charged::build(account, bytes, || {
            Ok(self.lifetimes.in_place().expire(time))
        })
    }

    /// No group ends before this time.
    pub fn first_timer(&self) -> i64 {
        self.lifetimes.first_timer()
    }

    /// How many groups to read at a time.
    pub fn groups_per_slice(&self) -> usize {
        let bytes = self.keys.charged_bytes() + self.partial.charged_bytes();
        rows_per_emit(self.lifetimes.groups(), bytes)
    }

    /// The times of the groups' first rows.
    pub fn starts_of(&self, groups: &[u32]) -> Column {
        let origins = groups.iter().map(|&group| self.lifetimes.origin(group));
        Vec::from_iter(origins.map(|origin| origin.start)).into()
    }

    pub fn keys_of(&self, groups: &[u32]) -> Result<Charged<Table>> {
        let origins = groups.iter().map(|&group| self.lifetimes.origin(group));
        self.keys
            .keys_at(&Vec::from_iter(origins.map(|origin| origin.key)))
    }

    /// Once the ended groups are half as many as the live ones, drops them and numbers the others anew. So that work takes a
    /// constant time for each group.
    pub fn drop_ended(&mut self, context: Context<'_>) -> Result<()> {
        let account = context.account;
        let live_count = self.lifetimes.live_groups();
        let group_count = self.lifetimes.groups();
        if group_count - live_count < live_count / 2 + MIN_DROPPED_GROUPS {
            return Ok(());
        }
        // The list of live groups, their keys, and a new number for every group.
        let numbers = 2 * live_count + group_count;
        let _scratch = account.try_reserve(numbers * size_of::<u32>())?;
        let live = self.lifetimes.live();
        self.keys.drop_hash_tables()?;
        // With steady traffic there will be as many groups again by the next time, and nothing has to grow.
        let capacity = (group_count + group_count / 8).min(2 * live_count);
        let mut index = Index::new(account, capacity);
        let mut keys = Vec::with_capacity(live_count);
        for groups in live.chunks(self.groups_per_slice()) {
            (context.pause)();
            keys.extend(index.assign(&*self.keys_of(groups)?)?);
        }
        self.keys = index;
        self.lifetimes
            .grow(0, |lifetimes| lifetimes.retain(&live, &keys))?;
        (context.pause)();
        self.partial.retain(&live)
    }
}

#[cfg(feature = "agents")]
impl KeyedGroups {
    pub fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        let live = self.lifetimes.live();
        let mut keys = self.keys_of(&live)?;
        keys.in_place().columns.insert(0, self.starts_of(&live));
        self.partial
            .copy_groups(account, &self.calls, &live, keys)?
            .save(writer)?;
        writer.put(&Vec::from_iter(
            live.iter().map(|&group| self.lifetimes.end(group)),
        ));
        Ok(())
    }

    pub fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.partial = PartialAggregate::load(account, &self.calls, self.key_exprs.len(), reader)?;
        let mut keys = std::mem::replace(&mut self.partial.keys, Charged::empty(account));
        let ends: Vec<i64> = reader.get()?;
        check(ends.len() == keys.rows)?;
        if ends.is_empty() {
            return Ok(());
        }
        let starts = keys.in_place().columns.remove(0);
        let numbers = self.keys.assign(&keys)?;
        let bytes = self.lifetimes.growth_bytes(ends.len());
        self.lifetimes.grow(bytes, |lifetimes| {
            lifetimes.load(&numbers, starts.words(), ends)
        })
    }
}
