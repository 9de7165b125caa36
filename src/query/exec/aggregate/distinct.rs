//! DISTINCT inside a call: only the first occurrence of a value in a group reaches the call itself.

use super::accumulator::{Accumulators, Groups, RunningRows, downcast};
use super::sampled::{DistinctEstimate, ValueSample};
use crate::column::{Column, KeyHash, NO_ROW, Table, rows_in};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::{Charged, growth_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::emit::{EMIT_ROWS, rows_per_emit};
use crate::query::exec::index::{Index, first_rows};

pub struct Distinct {
    /// The call without DISTINCT.
    inner: Box<dyn Accumulators>,
    pairs: Pairs,
}

/// The pairs of a group and a value that have been seen.
struct Pairs {
    account: Account,
    /// Numbers the pairs. A pair's columns are its group, and then its arguments.
    index: Index,
    /// For each group, its last pair, or [`NO_ROW`]. Each group's pairs form a linked list, so that a merge costs
    /// only what it moves.
    last_pair: Charged<Vec<u32>>,
    /// For each pair, the one before it in its group, or [`NO_ROW`].
    previous_pair: Charged<Vec<u32>>,
}

impl Distinct {
    pub fn boxed(account: &Account, inner: Box<dyn Accumulators>) -> Box<dyn Accumulators> {
        let pairs = Pairs::new(account);
        Box::new(Self { inner, pairs })
    }
}

impl Pairs {
    fn new(account: &Account) -> Self {
        Self {
            account: account.clone(),
            index: Index::new(account, 0),
            last_pair: Charged::new(account, Vec::new()),
            previous_pair: Charged::new(account, Vec::new()),
        }
    }

    fn grow_to(&mut self, groups: usize) -> Result<()> {
        let bytes = growth_bytes(&self.last_pair, groups - self.last_pair.len());
        self.last_pair
            .grow(bytes, |last_pair| last_pair.resize(groups, NO_ROW))
    }

    fn charged_bytes(&self) -> usize {
        self.index.charged_bytes()
            + self.last_pair.charged_bytes()
            + self.previous_pair.charged_bytes()
    }

    /// Adds each row's pair, and returns the rows whose pairs are new.
    fn insert(&mut self, groups: &[u32], arguments: &Table) -> Result<Vec<u32>> {
        let group_words: Vec<i64> = groups.iter().map(|&group| i64::from(group)).collect();
        let mut pairs = arguments.clone();
        pairs.columns.insert(0, group_words.into());
        let known = self.previous_pair.len();
        let new_rows = first_rows(&self.index.assign(&pairs)?, known);

        let last_pair = self.last_pair.in_place();
        let bytes = growth_bytes(&self.previous_pair, new_rows.len());
        self.previous_pair.grow(bytes, |previous_pair| {
            for (&row, pair) in new_rows.iter().zip(known as u32..) {
                let last = &mut last_pair[groups[row as usize] as usize];
                previous_pair.push(std::mem::replace(last, pair));
            }
        })?;
        Ok(new_rows)
    }

    /// Calls `visit` with the values of some groups, a slice at a time, since one group may hold any number. It is also
    /// given the position of each value's group in `groups`.
    fn visit_values(
        &self,
        groups: &[u32],
        mut visit: impl FnMut(&Table, &[usize]) -> Result<()>,
    ) -> Result<()> {
        let max_pairs = rows_per_emit(self.index.len(), self.index.charged_bytes());
        let mut pairs = Vec::new();
        let mut positions = Vec::new();
        let mut flush = |pairs: &mut Vec<u32>, positions: &mut Vec<usize>| {
            let mut values = self.index.keys_at(pairs)?;
            values.in_place().columns.remove(0);
            visit(&values, positions)?;
            pairs.clear();
            positions.clear();
            Ok(())
        };
        for (position, &group) in groups.iter().enumerate() {
            let mut pair = self.last_pair[group as usize];
            while pair != NO_ROW {
                pairs.push(pair);
                positions.push(position);
                pair = self.previous_pair[pair as usize];
                if pairs.len() == max_pairs {
                    flush(&mut pairs, &mut positions)?;
                }
            }
        }
        if pairs.is_empty() {
            return Ok(());
        }
        flush(&mut pairs, &mut positions)
    }
}

impl Accumulators for Distinct {
    fn grow_to(&mut self, groups: usize) -> Result<()> {
        self.inner.grow_to(groups)?;
        self.pairs.grow_to(groups)
    }

    fn update(&mut self, groups: Groups<'_>, arguments: &Table) -> Result<()> {
        let groups = match groups {
            Groups::All(group) => &vec![group; arguments.rows],
            Groups::Each(groups) => groups,
        };
        let new_rows = self.pairs.insert(groups, arguments)?;
        let new_groups: Vec<u32> = new_rows.iter().map(|&row| groups[row as usize]).collect();
        self.inner
            .update(Groups::Each(&new_groups), &arguments.take(&new_rows))
    }

    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]) -> Result<()> {
        downcast::<Self>(other)
            .pairs
            .visit_values(from, |values, positions| {
                let groups: Vec<u32> = positions.iter().map(|&position| into[position]).collect();
                self.update(Groups::Each(&groups), values)
            })
    }

    fn drop_buckets(&mut self) -> Result<()> {
        self.pairs.index.drop_buckets()
    }

    fn retain(&mut self, groups: &[u32]) -> Result<()> {
        self.inner.retain(groups)?;
        let mut kept = Pairs::new(&self.pairs.account);
        kept.grow_to(groups.len())?;
        self.pairs.visit_values(groups, |values, positions| {
            let new_groups: Vec<u32> = positions.iter().map(|&position| position as u32).collect();
            kept.insert(&new_groups, values).map(drop)
        })?;
        self.pairs = kept;
        Ok(())
    }

    fn results(
        &self,
        source: &dyn Accumulators,
        account: &Account,
        groups: &[u32],
    ) -> Result<Charged<Column>> {
        let source = downcast::<Self>(source).inner.as_ref();
        self.inner.results(source, account, groups)
    }

    fn running(&mut self, account: &Account, rows: RunningRows<'_>) -> Result<Charged<Column>> {
        let mut is_new = vec![false; rows.groups.len()];
        for slice in rows_in(rows.counted).chunks(EMIT_ROWS) {
            let groups: Vec<u32> = slice.iter().map(|&row| rows.groups[row as usize]).collect();
            for position in self.pairs.insert(&groups, &rows.arguments.take(slice))? {
                is_new[slice[position as usize] as usize] = true;
            }
        }
        let first_occurrences = RunningRows {
            counted: &is_new,
            ..rows
        };
        self.inner.running(account, first_occurrences)
    }

    fn estimate_distinct(
        &self,
        groups: &[u32],
        samples: &[ValueSample],
    ) -> Result<Vec<DistinctEstimate>> {
        let mut seen = vec![0; groups.len()];
        let mut sampled = vec![0; groups.len()];
        self.pairs.visit_values(groups, |values, positions| {
            let views = values.views();
            for (row, &position) in positions.iter().enumerate() {
                let sample = samples[position];
                let cells = views.iter().map(|view| view.cell(row));
                let hash = cells.fold(sample.group, KeyHash::with_cell);
                seen[position] += 1;
                sampled[position] += usize::from(hash.rank() < sample.share);
            }
            Ok(())
        })?;
        let estimate =
            |position: usize| samples[position].scale_up(seen[position], sampled[position]);
        Ok((0..groups.len()).map(estimate).collect())
    }

    fn charged_bytes(&self) -> usize {
        self.inner.charged_bytes() + self.pairs.charged_bytes()
    }

    /// The pairs are enough to make the rest again.
    #[cfg(feature = "agents")]
    fn save(&self, writer: &mut StateWriter) -> Result<()> {
        writer.put(&*self.pairs.index.keys()?);
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, reader: &mut StateReader<'_>) -> Result<()> {
        let mut pairs: Table = reader.get()?;
        if pairs.rows == 0 {
            return Ok(());
        }
        let groups = pairs.columns.remove(0);
        let groups: Vec<u32> = groups.words().iter().map(|&group| group as u32).collect();
        let group_count = self.pairs.last_pair.len();
        check(groups.iter().all(|&group| (group as usize) < group_count))?;
        self.update(Groups::Each(&groups), &pairs)
    }
}
