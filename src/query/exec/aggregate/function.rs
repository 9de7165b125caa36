//! What an aggregate function must provide. It sees one group and one row at a time, and is inlined into the loops of
//! `group_states`.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sampled::{DistinctEstimate, ValueSample};
use crate::column::{Cell, Column, Table, Value, View};
use crate::error::Result;

/// An aggregate function. The value holds the call's constants, such as a percentile's share.
pub trait Aggregate: Copy + Send + Sync + 'static {
    /// What is kept for one group. The default is that of a group with no rows.
    type State: Default + Send + Sync + Serialize + DeserializeOwned;

    /// Whether [`Self::owned_bytes`] can be more than 0.
    const OWNS_MEMORY: bool = false;

    /// Whether a state may be as large as its input, so that a merge is no quicker than adding the rows again.
    const GROWS_WITH_INPUT: bool = false;

    /// Whether a value that a group has had changes nothing, and adding it is slow enough to be worth avoiding.
    const SKIPS_REPEATS: bool = false;

    /// Whether [`Self::add_all`] is so much quicker that neighbouring rows of one group are worth looking for.
    const PREFERS_RUNS: bool = false;

    fn add(self, state: &mut Self::State, input: Input<'_>);

    /// Adds some rows of `input` to one group.
    #[inline(always)]
    fn add_all(self, state: &mut Self::State, input: Input<'_>, rows: Range<usize>) {
        for row in rows {
            self.add(state, input.at_row(row));
        }
    }

    /// Adds the rows that `other` has seen. It is exact, so the order of merges changes nothing.
    fn merge(self, state: &mut Self::State, other: &Self::State);

    /// A string that is not part of the state is put in `scratch`.
    fn result<'a>(self, state: &'a Self::State, scratch: &'a mut Value) -> Result<Cell<'a>>;

    /// Only a distinct count is asked for this.
    fn estimate_distinct(_state: &Self::State, _sample: ValueSample) -> DistinctEstimate {
        unreachable!("this is no distinct count")
    }

    /// The heap memory of one state. It is called around every change, so it must be cheap.
    fn owned_bytes(_state: &Self::State) -> usize {
        0
    }
}

/// One row of a call's arguments.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    arguments: &'a [View<'a>],
    /// The first two arguments, if they are stored as words. They are looked up once for all rows.
    words: [&'a [i64]; 2],
    row: usize,
}

impl<'a> Input<'a> {
    /// `views` are those of the table's columns.
    pub fn first_row_of(arguments: &'a Table, views: &'a [View<'a>]) -> Self {
        let words_of = |argument| arguments.columns.get(argument).and_then(Column::try_words);
        Self {
            arguments: views,
            words: [0, 1].map(|argument| words_of(argument).unwrap_or_default()),
            row: 0,
        }
    }

    #[inline]
    pub fn at_row(self, row: usize) -> Self {
        Self { row, ..self }
    }

    /// The first argument, which is stored as words.
    #[inline]
    pub fn word(self) -> i64 {
        self.words[0][self.row]
    }

    #[inline]
    pub fn second_word(self) -> i64 {
        self.words[1][self.row]
    }

    #[inline(always)]
    pub fn cell(self, argument: usize) -> Cell<'a> {
        self.arguments[argument].cell(self.row)
    }
}
