//! The OVER calls that go by a row's place in its partition.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::function::{Aggregate, Input};
use crate::column::{Cell, Value};
use crate::error::Result;

/// The value that was added first. It only ever runs in order, so a merge adds later rows.
#[derive(Clone, Copy)]
pub struct FirstValue;

impl Aggregate for FirstValue {
    /// `None` until there is a row.
    type State = Option<Value>;

    const OWNS_MEMORY: bool = true;

    fn add(self, first: &mut Option<Value>, input: Input<'_>) {
        first.get_or_insert_with(|| input.cell(0).into());
    }

    fn merge(self, first: &mut Option<Value>, other: &Option<Value>) {
        if first.is_none() {
            first.clone_from(other);
        }
    }

    fn result<'a>(self, first: &'a Option<Value>, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(first.as_ref().map_or(Cell::Null, Value::cell))
    }

    fn owned_bytes(first: &Option<Value>) -> usize {
        first.as_ref().map_or(0, Value::heap_bytes)
    }
}

/// The value from some rows before. Its arguments are the value, and the default for when there is no such row.
///
/// It only ever runs in order, so a merge is a copy to an empty group.
#[derive(Clone, Copy)]
pub struct Lag {
    pub rows: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentValues {
    /// The values of the last [`Lag::rows`] rows, oldest first.
    values: VecDeque<Value>,
    /// The result for the last row.
    result: Value,
    /// The total size of the strings in `values`.
    string_bytes: usize,
}

impl Aggregate for Lag {
    type State = RecentValues;

    const OWNS_MEMORY: bool = true;

    fn add(self, recent: &mut RecentValues, input: Input<'_>) {
        let value = Value::from(input.cell(0));
        recent.string_bytes += value.heap_bytes();
        recent.values.push_back(value);
        if recent.values.len() > self.rows
            && let Some(oldest) = recent.values.pop_front()
        {
            recent.string_bytes -= oldest.heap_bytes();
            recent.result = oldest;
        } else {
            recent.result = input.cell(1).into();
        }
    }

    fn merge(self, recent: &mut RecentValues, other: &RecentValues) {
        recent.clone_from(other);
    }

    fn result<'a>(self, recent: &'a RecentValues, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(recent.result.cell())
    }

    fn owned_bytes(recent: &RecentValues) -> usize {
        recent.values.capacity() * size_of::<Value>()
            + recent.string_bytes
            + recent.result.heap_bytes()
    }
}

/// [`Lag`] by one row, which needs no queue.
#[derive(Clone, Copy)]
pub struct Previous;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastValue {
    /// `None` until there is a row.
    value: Option<Value>,
    /// The result for the last row.
    result: Value,
}

impl Aggregate for Previous {
    type State = LastValue;

    const OWNS_MEMORY: bool = true;

    #[inline(always)]
    fn add(self, last: &mut LastValue, input: Input<'_>) {
        if let (Some(Value::Word(value)), Value::Word(result), Cell::Word(word)) =
            (&mut last.value, &mut last.result, input.cell(0))
        {
            *result = std::mem::replace(value, word);
            return;
        }
        let previous = last.value.replace(input.cell(0).into());
        last.result = previous.unwrap_or_else(|| input.cell(1).into());
    }

    fn merge(self, last: &mut LastValue, other: &LastValue) {
        last.clone_from(other);
    }

    #[inline(always)]
    fn result<'a>(self, last: &'a LastValue, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(last.result.cell())
    }

    #[inline(always)]
    fn owned_bytes(last: &LastValue) -> usize {
        last.value.as_ref().map_or(0, Value::heap_bytes) + last.result.heap_bytes()
    }
}

/// A row's rank. Its argument is a number that is equal for rows that tie. As for [`Lag`], a merge is a copy.
#[derive(Clone, Copy)]
pub struct Rank {
    /// Whether ties leave no gap in the ranks after them.
    pub dense: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Ranking {
    /// How many rows have been added.
    rows: i64,
    /// The rank of the last row.
    rank: i64,
    /// The argument of the last row.
    tie: i64,
}

impl Aggregate for Rank {
    type State = Ranking;

    fn add(self, ranking: &mut Ranking, input: Input<'_>) {
        if ranking.rows == 0 || ranking.tie != input.word() {
            let ahead = if self.dense {
                ranking.rank
            } else {
                ranking.rows
            };
            ranking.rank = ahead + 1;
        }
        ranking.rows += 1;
        ranking.tie = input.word();
    }

    fn merge(self, ranking: &mut Ranking, other: &Ranking) {
        *ranking = *other;
    }

    fn result<'a>(self, ranking: &'a Ranking, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(Cell::Word(ranking.rank))
    }
}
