//! DISTINCT inside a call: only the first sight of a value in a group reaches the call itself.

use super::accumulator::{Accumulators, Groups, downcast};
use crate::column::{Column, NO_ROW, Table};
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::index::Index;

pub struct Distinct {
    inner: Box<dyn Accumulators>,
    /// The group, then the arguments.
    pairs: Index,
    /// Each group's pairs as a list, so that a merge costs only what it moves.
    newest: Vec<u32>,
    older: Vec<u32>,
}

impl Distinct {
    pub fn boxed(inner: Box<dyn Accumulators>) -> Box<dyn Accumulators> {
        Box::new(Self {
            inner,
            pairs: Index::default(),
            newest: Vec::new(),
            older: Vec::new(),
        })
    }

    /// Notes the rows, and returns each one's pair. New pairs are numbered in order of first sight.
    fn note(&mut self, groups: Column, arguments: &Table) -> Vec<u32> {
        let keys = std::iter::once(groups)
            .chain(arguments.columns.iter().cloned())
            .collect();
        let pairs = self.pairs.assign(&Table::new(arguments.rows, keys));
        for (pair, &group) in self.pairs.keys.columns[0]
            .words()
            .iter()
            .enumerate()
            .skip(self.older.len())
        {
            self.older.push(std::mem::replace(
                &mut self.newest[group as usize],
                pair as u32,
            ));
        }
        pairs
    }
}

fn as_column(groups: &[u32]) -> Column {
    groups
        .iter()
        .map(|&group| i64::from(group))
        .collect::<Vec<_>>()
        .into()
}

impl Accumulators for Distinct {
    fn grow(&mut self, groups: usize) {
        self.inner.grow(groups);
        self.newest.resize(groups, NO_ROW);
    }

    fn update(&mut self, groups: Groups<'_>, arguments: &Table) {
        let known = self.older.len();
        let groups = match groups {
            Groups::All(group) => vec![i64::from(group); arguments.rows].into(),
            Groups::Each(groups) => as_column(groups),
        };
        self.note(groups, arguments);
        let mut fresh = self.pairs.keys.slice(known..self.older.len());
        let groups: Vec<u32> = fresh
            .columns
            .remove(0)
            .words()
            .iter()
            .map(|&group| group as u32)
            .collect();
        self.inner.update(Groups::Each(&groups), &fresh);
    }

    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]) {
        let other: &Self = downcast(other);
        let (mut pairs, mut groups) = (Vec::new(), Vec::new());
        for (&from, &into) in from.iter().zip(into) {
            let mut pair = other.newest[from as usize];
            while pair != NO_ROW {
                pairs.push(pair);
                groups.push(into);
                pair = other.older[pair as usize];
            }
        }
        if !pairs.is_empty() {
            let arguments = other.pairs.keys.columns[1..]
                .iter()
                .map(|column| column.take(&pairs))
                .collect();
            self.update(Groups::Each(&groups), &Table::new(pairs.len(), arguments));
        }
    }

    fn results(&self, groups: &[u32]) -> Result<Column> {
        self.inner.results(groups)
    }

    fn running(
        &mut self,
        groups: &[u32],
        arguments: &Table,
        counted: &[bool],
        peers: &[i64],
    ) -> Result<Column> {
        let rows: Vec<u32> = (0..groups.len() as u32)
            .filter(|&row| counted[row as usize])
            .collect();
        let (mut is_new, mut next) = (vec![false; groups.len()], self.older.len() as u32);
        for (row, pair) in rows
            .iter()
            .zip(self.note(as_column(groups).take(&rows), &arguments.take(&rows)))
        {
            is_new[*row as usize] = pair == next;
            next += u32::from(pair == next);
        }
        self.inner.running(groups, arguments, &is_new, peers)
    }

    fn heap_bytes(&self) -> usize {
        self.inner.heap_bytes()
            + self.pairs.heap_bytes()
            + 4 * (self.newest.capacity() + self.older.capacity())
    }

    fn save(&self, tape: &mut StateWriter) {
        tape.put(&self.pairs.keys);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        let mut pairs: Table = tape.get()?;
        if pairs.rows > 0 {
            let groups = Vec::from_iter(
                pairs
                    .columns
                    .remove(0)
                    .words()
                    .iter()
                    .map(|&group| group as u32),
            );
            check(
                groups
                    .iter()
                    .all(|&group| (group as usize) < self.newest.len()),
            )?;
            self.update(Groups::Each(&groups), &pairs);
        }
        Ok(())
    }
}
