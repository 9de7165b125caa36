//! DISTINCT inside a call: only the first occurrence of a value in a group reaches the call itself.

use super::accumulator::{Accumulators, Groups, RunningRows, downcast};
use super::sampled::{DistinctEstimate, ValueSample};
use crate::column::{Column, NO_ROW, Table, rows_where};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::{Charged, growth_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::emit::{EMIT_ROWS, rows_per_emit};
use crate::query::exec::index::Index;

pub struct Distinct {
    /// The call without DISTINCT.
    inner: Box<dyn Accumulators>,
    /// Numbers the pairs that have been seen. A pair's columns are its group, and then its arguments.
    pairs: Index,
    /// For each group, its last pair, or [`NO_ROW`]. Each group's pairs form a linked list, so that a merge costs
    /// only what it moves.
    last_pair: Charged<Vec<u32>>,
    /// For each pair, the one before it in its group, or [`NO_ROW`].
    previous_pair: Charged<Vec<u32>>,
}

impl Distinct {
    pub fn boxed(account: &Account, inner: Box<dyn Accumulators>) -> Box<dyn Accumulators> {
        Box::new(Self {
            inner,
            pairs: Index::new(account, 0),
            last_pair: Charged::new(account, Vec::new()),
            previous_pair: Charged::new(account, Vec::new()),
        })
    }

    /// Returns the number of each row's pair. New pairs get the next numbers, in order of first appearance.
    fn insert(&mut self, groups: Column, arguments: &Table) -> Result<Vec<u32>> {
        let mut pairs = arguments.clone();
        pairs.columns.insert(0, groups);
        let numbers = self.pairs.assign(&pairs)?;

        let known = self.previous_pair.len();
        let new_groups = &self.pairs.keys().columns[0].words()[known..];
        let last_pair = self.last_pair.in_place();
        let bytes = growth_bytes(&self.previous_pair, new_groups.len());
        self.previous_pair.grow(bytes, |previous_pair| {
            for (&group, pair) in new_groups.iter().zip(known as u32..) {
                previous_pair.push(std::mem::replace(&mut last_pair[group as usize], pair));
            }
        })?;
        Ok(numbers)
    }

    /// Adds the arguments of `other`'s `pairs` to the `groups` at the same positions.
    fn copy_pairs(&mut self, other: &Self, pairs: &[u32], groups: &[u32]) -> Result<()> {
        let arguments = other.pairs.keys().columns[1..]
            .iter()
            .map(|column| column.take(pairs))
            .collect();
        self.update(Groups::Each(groups), &Table::new(pairs.len(), arguments))
    }
}

fn group_column(groups: &[u32]) -> Column {
    let words: Vec<i64> = groups.iter().map(|&group| i64::from(group)).collect();
    words.into()
}

/// Removes the groups from a table of pairs, which leaves the arguments.
fn remove_groups(pairs: &mut Table) -> Vec<u32> {
    let groups = pairs.columns.remove(0);
    groups.words().iter().map(|&group| group as u32).collect()
}

impl Accumulators for Distinct {
    fn grow_to(&mut self, groups: usize) -> Result<()> {
        self.inner.grow_to(groups)?;
        let bytes = growth_bytes(&self.last_pair, groups - self.last_pair.len());
        self.last_pair
            .grow(bytes, |last_pair| last_pair.resize(groups, NO_ROW))
    }

    fn update(&mut self, groups: Groups<'_>, arguments: &Table) -> Result<()> {
        let groups = match groups {
            Groups::All(group) => vec![i64::from(group); arguments.rows].into(),
            Groups::Each(groups) => group_column(groups),
        };
        let known = self.previous_pair.len();
        self.insert(groups, arguments)?;
        let mut new_pairs = self.pairs.keys().slice(known..self.previous_pair.len());
        let new_groups = remove_groups(&mut new_pairs);
        self.inner.update(Groups::Each(&new_groups), &new_pairs)
    }

    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]) -> Result<()> {
        let other: &Self = downcast(other);
        // One group may hold any number of pairs, so they are copied a slice at a time.
        let other_pairs = other.pairs.keys();
        let max_pairs = rows_per_emit(other_pairs.rows, other_pairs.heap_bytes());
        let mut pairs = Vec::with_capacity(other_pairs.rows.min(EMIT_ROWS));
        let mut groups = Vec::with_capacity(pairs.capacity());
        for (&from, &into) in from.iter().zip(into) {
            let mut pair = other.last_pair[from as usize];
            while pair != NO_ROW {
                pairs.push(pair);
                groups.push(into);
                pair = other.previous_pair[pair as usize];
                if pairs.len() == max_pairs {
                    self.copy_pairs(other, &pairs, &groups)?;
                    pairs.clear();
                    groups.clear();
                }
            }
        }
        if !pairs.is_empty() {
            self.copy_pairs(other, &pairs, &groups)?;
        }
        Ok(())
    }

    fn results(&self, account: &Account, groups: &[u32]) -> Result<Charged<Column>> {
        self.inner.results(account, groups)
    }

    fn running(&mut self, account: &Account, rows: RunningRows<'_>) -> Result<Charged<Column>> {
        let counted_rows = rows_where(rows.counted.iter().copied());
        let groups = group_column(rows.groups);
        let mut next_pair = self.previous_pair.len() as u32;
        let mut is_new = vec![false; rows.groups.len()];
        for slice in counted_rows.chunks(EMIT_ROWS) {
            let pairs = self.insert(groups.take(slice), &rows.arguments.take(slice))?;
            for (&row, pair) in slice.iter().zip(pairs) {
                is_new[row as usize] = pair == next_pair;
                next_pair += u32::from(pair == next_pair);
            }
        }
        let first_occurrences = RunningRows {
            counted: &is_new,
            ..rows
        };
        self.inner.running(account, first_occurrences)
    }

    fn estimate_distinct(&self, group: u32, sample: ValueSample) -> DistinctEstimate {
        let mut seen = 0;
        let mut sampled = 0;
        let mut pair = self.last_pair[group as usize];
        while pair != NO_ROW {
            let mut hash = sample.group;
            for argument in &self.pairs.keys().columns[1..] {
                hash = hash.with_cell(argument.cell(pair as usize));
            }
            seen += 1;
            sampled += usize::from(hash.rank() < sample.share);
            pair = self.previous_pair[pair as usize];
        }
        sample.scale_up(seen, sampled)
    }

    fn charged_bytes(&self) -> usize {
        self.inner.charged_bytes()
            + self.pairs.charged_bytes()
            + self.last_pair.charged_bytes()
            + self.previous_pair.charged_bytes()
    }

    /// The pairs are enough to make the rest again.
    #[cfg(feature = "agents")]
    fn save(&self, writer: &mut StateWriter) {
        writer.put(self.pairs.keys());
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, reader: &mut StateReader<'_>) -> Result<()> {
        let mut pairs: Table = reader.get()?;
        if pairs.rows == 0 {
            return Ok(());
        }
        let groups = remove_groups(&mut pairs);
        let group_count = self.last_pair.len();
        check(groups.iter().all(|&group| (group as usize) < group_count))?;
        self.update(Groups::Each(&groups), &pairs)
    }
}
