//! One call's accumulators for many groups, updated a batch at a time.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::column::{Builder, Cell, Column, Table};
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter, check};

/// What an aggregate does to one group. `merge` is exact, and its order changes nothing.
pub trait Accumulate: Copy + Send + 'static {
    type Total: Default + Send + Serialize + DeserializeOwned;

    fn add(self, total: &mut Self::Total, input: Input<'_>);
    fn merge(self, total: &mut Self::Total, other: &Self::Total);
    fn result(self, total: &Self::Total) -> Result<Cell<'_>>;

    fn heap_bytes(_total: &Self::Total) -> usize {
        0
    }
}

/// One row of a call's arguments.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    columns: &'a [Column],
    words: &'a [i64],
    row: usize,
}

impl<'a> Input<'a> {
    fn first_of(arguments: &'a Table) -> Self {
        let words = arguments
            .columns
            .first()
            .and_then(Column::try_words)
            .unwrap_or_default();
        Self {
            columns: &arguments.columns,
            words,
            row: 0,
        }
    }

    /// The first argument, which is stored as words.
    #[inline]
    pub fn word(self) -> i64 {
        self.words[self.row]
    }

    #[inline]
    pub fn cell(self, argument: usize) -> Cell<'a> {
        self.columns[argument].cell(self.row)
    }
}

/// The group of each row.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    All(u32),
    Each(&'a [u32]),
}

pub trait Accumulators: Any + Send {
    fn grow(&mut self, groups: usize);

    fn update(&mut self, groups: Groups<'_>, arguments: &Table);

    /// Merges each of `other`'s groups `from` into ours at the same place of `into`.
    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]);

    fn results(&self, groups: &[u32]) -> Result<Column>;

    /// Adds the `counted` rows in order, and gives every row its group's result so far. Rows with the same number in
    /// `peers` are added together, before any of them gets its result.
    fn running(
        &mut self,
        groups: &[u32],
        arguments: &Table,
        counted: &[bool],
        peers: &[i64],
    ) -> Result<Column>;

    fn heap_bytes(&self) -> usize;

    fn save(&self, tape: &mut StateWriter);

    /// Fills groups that have been grown and are still empty.
    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()>;
}

pub fn downcast<T: Accumulators>(state: &dyn Accumulators) -> &T {
    (state as &dyn Any)
        .downcast_ref()
        .expect("only states of the same call are merged")
}

pub struct Totals<A: Accumulate> {
    how: A,
    totals: Vec<A::Total>,
    owned_bytes: usize,
}

impl<A: Accumulate> Totals<A> {
    pub fn boxed(how: A) -> Box<dyn Accumulators> {
        Box::new(Self {
            how,
            totals: Vec::new(),
            owned_bytes: 0,
        })
    }

    #[inline]
    fn change(&mut self, changes: impl Iterator<Item = (u32, impl FnOnce(&mut A::Total))>) {
        let (totals, mut owned_bytes) = (&mut self.totals[..], self.owned_bytes);
        for (group, change) in changes {
            let total = &mut totals[group as usize];
            owned_bytes -= A::heap_bytes(total);
            change(total);
            owned_bytes += A::heap_bytes(total);
        }
        self.owned_bytes = owned_bytes;
    }

    #[inline]
    fn add(&mut self, rows: impl Iterator<Item = (usize, u32)>, input: Input<'_>) {
        let how = self.how;
        self.change(rows.map(|(row, group)| {
            (group, move |total: &mut _| {
                how.add(total, Input { row, ..input })
            })
        }));
    }
}

impl<A: Accumulate> Accumulators for Totals<A> {
    fn grow(&mut self, groups: usize) {
        self.totals.resize_with(groups, Default::default);
    }

    fn update(&mut self, groups: Groups<'_>, arguments: &Table) {
        let (how, input) = (self.how, Input::first_of(arguments));
        match groups {
            Groups::Each(groups) => self.add(groups.iter().copied().enumerate(), input),
            Groups::All(group) => self.change(std::iter::once((group, |total: &mut A::Total| {
                let mut local = std::mem::take(total);
                (0..arguments.rows).for_each(|row| how.add(&mut local, Input { row, ..input }));
                *total = local;
            }))),
        }
    }

    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]) {
        let (how, others) = (self.how, &downcast::<Self>(other).totals[..]);
        let pairs = from.iter().zip(into);
        self.change(pairs.map(|(&from, &into)| {
            (into, move |total: &mut _| {
                how.merge(total, &others[from as usize])
            })
        }));
    }

    fn results(&self, groups: &[u32]) -> Result<Column> {
        let mut out = Builder::with_capacity(groups.len());
        for &group in groups {
            out.push(self.how.result(&self.totals[group as usize])?);
        }
        Ok(out.finish())
    }

    fn running(
        &mut self,
        groups: &[u32],
        arguments: &Table,
        counted: &[bool],
        peers: &[i64],
    ) -> Result<Column> {
        let (mut out, input, mut start) = (
            Builder::with_capacity(groups.len()),
            Input::first_of(arguments),
            0,
        );
        for run in peers.chunk_by(|a, b| a == b) {
            let rows = start..start + run.len();
            start = rows.end;
            self.add(
                rows.clone()
                    .filter(|&row| counted[row])
                    .map(|row| (row, groups[row])),
                input,
            );
            for &group in &groups[rows] {
                out.push(self.how.result(&self.totals[group as usize])?);
            }
        }
        Ok(out.finish())
    }

    fn heap_bytes(&self) -> usize {
        self.totals.capacity() * size_of::<A::Total>() + self.owned_bytes
    }

    fn save(&self, tape: &mut StateWriter) {
        tape.put(&self.totals);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        let groups = std::mem::replace(&mut self.totals, tape.get()?).len();
        self.owned_bytes = self.totals.iter().map(A::heap_bytes).sum();
        check(self.totals.len() == groups)
    }
}
