//! The calls that pick one of their rows: by value, by time, or by position.

use std::cmp::Ordering;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::function::{Aggregate, Input};
use crate::column::{Cell, Value};
use crate::error::Result;

/// `min` and `max` of values that may be strings.
#[derive(Clone, Copy)]
pub struct Extreme {
    /// How a value must compare with the one held, to replace it.
    pub wanted: Ordering,
}

impl Extreme {
    fn offer(self, held: &mut Value, cell: Cell<'_>) {
        if !cell.is_null() && (held.cell().is_null() || cell.cmp(&held.cell()) == self.wanted) {
            *held = cell.into();
        }
    }
}

impl Aggregate for Extreme {
    type State = Value;

    const OWNS_MEMORY: bool = true;

    fn add(self, held: &mut Value, input: Input<'_>) {
        self.offer(held, input.cell(0));
    }

    fn merge(self, held: &mut Value, other: &Value) {
        self.offer(held, other.cell());
    }

    fn result(self, held: &Value) -> Result<Cell<'_>> {
        Ok(held.cell())
    }

    fn owned_bytes(held: &Value) -> usize {
        held.heap_bytes()
    }
}

/// The value of the earliest or latest row. Its arguments are the value, and the two parts of a [`RowPosition`].
#[derive(Clone, Copy)]
pub struct FirstOrLast {
    /// How a row's position must compare with that of the one held, to replace it.
    pub wanted: Ordering,
}

/// Where a row lies in the input. A NULL in either part sorts after all others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct RowPosition {
    time: i64,
    /// Breaks ties between rows of the same time.
    number: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PickedRow {
    /// `None` until there is a row.
    position: Option<RowPosition>,
    value: Value,
}

impl FirstOrLast {
    #[inline(always)]
    fn offer(self, picked: &mut PickedRow, position: RowPosition, cell: Cell<'_>) {
        if picked
            .position
            .is_none_or(|held| position.cmp(&held) == self.wanted)
        {
            picked.position = Some(position);
            picked.value = cell.into();
        }
    }
}

impl Aggregate for FirstOrLast {
    type State = PickedRow;

    const OWNS_MEMORY: bool = true;

    #[inline(always)]
    fn add(self, picked: &mut PickedRow, input: Input<'_>) {
        let position = RowPosition {
            time: input.cell(1).word().unwrap_or(i64::MAX),
            number: input.cell(2).word().unwrap_or(i64::MAX),
        };
        self.offer(picked, position, input.cell(0));
    }

    fn merge(self, picked: &mut PickedRow, other: &PickedRow) {
        if let Some(position) = other.position {
            self.offer(picked, position, other.value.cell());
        }
    }

    fn result(self, picked: &PickedRow) -> Result<Cell<'_>> {
        Ok(picked.value.cell())
    }

    fn owned_bytes(picked: &PickedRow) -> usize {
        picked.value.heap_bytes()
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

    fn result(self, recent: &RecentValues) -> Result<Cell<'_>> {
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
    fn result(self, last: &LastValue) -> Result<Cell<'_>> {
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

    fn result(self, ranking: &Ranking) -> Result<Cell<'_>> {
        Ok(Cell::Word(ranking.rank))
    }
}
