//! Some groups, with their accumulators. The same key may have a group in many partial aggregates, until they are
//! merged.

use std::ops::Range;

use super::accumulator::{Accumulators, Groups};
use super::arguments::Arguments;
use super::choice::{new_accumulators, source_of};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::emit::{EMIT_ROWS, Emit, ranges, row_list};
use crate::query::exec::expr::{Rows, is_all_ones};
use crate::query::exec::sorting::distinct_keys;
use crate::query::plan::{Call, CallKind};

pub struct PartialAggregate {
    /// A row for each group: a time that tells its pane, window or session, and then its keys.
    pub keys: Charged<Table>,
    /// For each call.
    pub accumulators: Vec<Box<dyn Accumulators>>,
    /// For each call, the first that keeps the same state. Only that one's is updated.
    sources: Vec<usize>,
}

/// Empty groups for the distinct rows of a table of keys, into which the state of those rows is to be merged.
pub struct MergeTarget {
    /// Its groups are in ascending order of their keys.
    pub partial: PartialAggregate,
    pub group_of_row: Charged<Vec<u32>>,
}

impl MergeTarget {
    /// Frees `keys` before the accumulators are allocated.
    pub fn new(account: &Account, calls: &[Call], keys: Charged<Table>) -> Result<Self> {
        let mut distinct = distinct_keys(account, &keys)?;
        let unique_keys = Charged::take_from(account, &keys, &distinct.row_of_key)?;
        drop(keys);
        distinct.grow(0, |distinct| distinct.row_of_key = Vec::new())?;
        Ok(Self {
            partial: PartialAggregate::with_keys(account, calls, unique_keys)?,
            group_of_row: distinct.map(|distinct| distinct.key_of_row),
        })
    }

    /// Merges in some groups of `source`, whose keys were the rows from `first_row` on.
    pub fn merge(
        &mut self,
        first_row: usize,
        source: &PartialAggregate,
        groups: Range<usize>,
    ) -> Result<()> {
        let into = &self.group_of_row[first_row..first_row + groups.len()];
        self.partial.merge(source, &row_list(groups), into)
    }
}

impl PartialAggregate {
    pub fn new(account: &Account, calls: &[Call]) -> Self {
        Self {
            keys: Charged::empty(account),
            accumulators: calls
                .iter()
                .map(|call| new_accumulators(account, call))
                .collect(),
            sources: (0..calls.len())
                .map(|call| source_of(calls, call))
                .collect(),
        }
    }

    /// An empty group for each row of `keys`.
    pub fn with_keys(account: &Account, calls: &[Call], keys: Charged<Table>) -> Result<Self> {
        let mut partial = Self::new(account, calls);
        partial.grow_accumulators_to(keys.rows)?;
        partial.keys = keys;
        Ok(partial)
    }

    pub fn group_count(&self) -> usize {
        self.keys.rows
    }

    /// Each group's time.
    pub fn times(&self) -> &[i64] {
        self.keys.columns.first().map_or(&[], Column::words)
    }

    pub fn charged_bytes(&self) -> usize {
        let calls = self.accumulators.iter().map(|call| call.charged_bytes());
        self.keys.charged_bytes() + calls.sum::<usize>()
    }

    /// Adds an empty group for each row of `keys`.
    pub fn add_groups(&mut self, keys: &Table) -> Result<()> {
        self.keys.append(keys)?;
        self.grow_accumulators_to(self.keys.rows)
    }

    /// For a caller that keeps the keys elsewhere.
    pub fn grow_accumulators_to(&mut self, groups: usize) -> Result<()> {
        for accumulators in &mut self.accumulators {
            accumulators.grow_to(groups)?;
        }
        Ok(())
    }

    /// Adds each row to its group.
    pub fn update(&mut self, calls: &[Call], rows: Rows<'_>, groups: Groups<'_>) -> Result<()> {
        for (position, (call, accumulators)) in calls.iter().zip(&mut self.accumulators).enumerate()
        {
            if self.sources[position] != position {
                continue;
            }
            // Rows that were not sampled have a weight of 1, and add nothing to such a call.
            let is_weighted = matches!(
                call.kind,
                CallKind::WeightedSample(_) | CallKind::ClusterVariance
            );
            if is_weighted && is_all_ones(&rows.eval(&call.arguments[0])?) {
                continue;
            }
            Arguments::of(call, rows)?.update(accumulators.as_mut(), groups)?;
        }
        Ok(())
    }

    /// Merges `source`'s group `from[i]` into the group `into[i]`, for each `i`.
    pub fn merge(&mut self, source: &Self, from: &[u32], into: &[u32]) -> Result<()> {
        for (target, source) in self.accumulators.iter_mut().zip(&source.accumulators) {
            target.merge(source.as_ref(), from, into)?;
        }
        Ok(())
    }

    /// Frees the tables that only an update needs, to leave room for the target of a merge.
    pub fn drop_buckets(&mut self) -> Result<()> {
        let mut calls = self.accumulators.iter_mut();
        calls.try_for_each(|accumulators| accumulators.drop_buckets())
    }

    /// Keeps only the accumulators of these groups, which are numbered anew. For a caller that keeps the keys elsewhere.
    pub fn retain(&mut self, groups: &[u32]) -> Result<()> {
        let mut calls = self.accumulators.iter_mut();
        calls.try_for_each(|accumulators| accumulators.retain(groups))
    }

    /// The accumulators of these groups, with `keys` as theirs.
    #[cfg(feature = "agents")]
    pub fn copy_groups(
        &self,
        account: &Account,
        calls: &[Call],
        groups: &[u32],
        keys: Charged<Table>,
    ) -> Result<Self> {
        let mut copy = Self::with_keys(account, calls, keys)?;
        copy.merge(self, groups, &row_list(0..groups.len()))?;
        Ok(copy)
    }

    /// Adds the groups of `source`, and frees it. The first that has groups is moved, not copied.
    pub fn absorb(&mut self, source: Self) -> Result<()> {
        if self.group_count() == 0 {
            *self = source;
            return Ok(());
        }
        self.copy_range(&source, 0..source.group_count())
    }

    /// Adds copies of consecutive groups of `source`.
    pub fn copy_range(&mut self, source: &Self, groups: Range<usize>) -> Result<()> {
        for slice in ranges(groups, EMIT_ROWS) {
            let first = self.group_count();
            self.add_groups(&source.keys.slice(slice.clone()))?;
            let into = row_list(first..self.group_count());
            self.merge(source, &row_list(slice), &into)?;
        }
        Ok(())
    }

    /// Emits `table`, which has a row for each of `groups`, with a column more for each call.
    pub fn emit_results(
        &self,
        account: &Account,
        mut table: Table,
        groups: &[u32],
        emit: Emit<'_>,
    ) -> Result<()> {
        // These keep the results charged until the receiver is done.
        let mut results = Vec::with_capacity(self.accumulators.len());
        for (accumulators, &source) in self.accumulators.iter().zip(&self.sources) {
            let source = self.accumulators[source].as_ref();
            let column = accumulators.results(source, account, groups)?;
            table.columns.push(Column::clone(&column));
            results.push(column);
        }
        emit(table)
    }
}

#[cfg(feature = "agents")]
impl PartialAggregate {
    pub fn save(&self, writer: &mut StateWriter) -> Result<()> {
        writer.put(&*self.keys);
        for accumulators in &self.accumulators {
            accumulators.save(writer)?;
        }
        Ok(())
    }

    /// Reads a saved partial aggregate whose groups have `key_count` keys after their time.
    pub fn load(
        account: &Account,
        calls: &[Call],
        key_count: usize,
        reader: &mut StateReader<'_>,
    ) -> Result<Self> {
        let keys = reader.get_table(account)?;
        check(keys.rows == 0 || keys.columns.len() == 1 + key_count)?;
        let mut partial = Self::with_keys(account, calls, keys)?;
        for accumulators in &mut partial.accumulators {
            accumulators.load(reader)?;
        }
        Ok(partial)
    }
}
