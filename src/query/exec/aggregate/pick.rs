//! The calls that pick one of their rows: by value, by time, or by place.

use std::cmp::Ordering;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::accumulator::{Accumulate, Input};
use crate::column::{Cell, Value};
use crate::error::Result;

/// The least or greatest of values that may be strings.
#[derive(Clone, Copy)]
pub struct Extreme(pub Ordering);

impl Extreme {
    fn offer(self, total: &mut Value, cell: Cell<'_>) {
        if !cell.is_null() && (total.cell().is_null() || cell.cmp(&total.cell()) == self.0) {
            *total = cell.into();
        }
    }
}

impl Accumulate for Extreme {
    type Total = Value;

    fn add(self, total: &mut Value, input: Input<'_>) {
        self.offer(total, input.cell(0));
    }

    fn merge(self, total: &mut Value, other: &Value) {
        self.offer(total, other.cell());
    }

    fn result(self, total: &Value) -> Result<Cell<'_>> {
        Ok(total.cell())
    }

    fn heap_bytes(total: &Value) -> usize {
        total.heap_bytes()
    }
}

/// The value of the earliest or latest row. A row with no time sorts after all others.
#[derive(Clone, Copy)]
pub struct Edge(pub Ordering);

impl Edge {
    fn offer(
        self,
        (held, value): &mut <Self as Accumulate>::Total,
        place: (i64, i64),
        cell: Cell<'_>,
    ) {
        if held.is_none_or(|held| place.cmp(&held) == self.0) {
            (*held, *value) = (Some(place), cell.into());
        }
    }
}

impl Accumulate for Edge {
    type Total = (Option<(i64, i64)>, Value);

    fn add(self, total: &mut Self::Total, input: Input<'_>) {
        let order = |argument| input.cell(argument).word().unwrap_or(i64::MAX);
        self.offer(total, (order(1), order(2)), input.cell(0));
    }

    fn merge(self, total: &mut Self::Total, (place, value): &Self::Total) {
        if let Some(place) = place {
            self.offer(total, *place, value.cell());
        }
    }

    fn result(self, total: &Self::Total) -> Result<Cell<'_>> {
        Ok(total.1.cell())
    }

    fn heap_bytes(total: &Self::Total) -> usize {
        total.1.heap_bytes()
    }
}

/// The value from this many rows before. It only ever runs in order, so a merge is a move to an empty group.
#[derive(Clone, Copy)]
pub struct Lag(pub usize);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recent {
    values: VecDeque<Value>,
    answer: Value,
    string_bytes: usize,
}

impl Accumulate for Lag {
    type Total = Recent;

    fn add(self, total: &mut Recent, input: Input<'_>) {
        let value = Value::from(input.cell(0));
        total.string_bytes += value.heap_bytes();
        total.values.push_back(value);
        let answer = if total.values.len() > self.0 {
            total.values.pop_front()
        } else {
            None
        };
        total.string_bytes -= answer.as_ref().map_or(0, Value::heap_bytes);
        total.answer = answer.unwrap_or_else(|| input.cell(1).into());
    }

    fn merge(self, total: &mut Recent, other: &Recent) {
        total.clone_from(other);
    }

    fn result(self, total: &Recent) -> Result<Cell<'_>> {
        Ok(total.answer.cell())
    }

    fn heap_bytes(total: &Recent) -> usize {
        total.values.capacity() * size_of::<Value>()
            + total.string_bytes
            + total.answer.heap_bytes()
    }
}

/// A row's rank, given the number of its peer group. As for [`Lag`], a merge is a move.
#[derive(Clone, Copy)]
pub struct Rank {
    pub dense: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Ranking {
    rows: i64,
    rank: i64,
    peers: i64,
}

impl Accumulate for Rank {
    type Total = Ranking;

    fn add(self, total: &mut Ranking, input: Input<'_>) {
        if total.rows == 0 || total.peers != input.word() {
            total.rank = 1 + if self.dense { total.rank } else { total.rows };
        }
        (total.rows, total.peers) = (total.rows + 1, input.word());
    }

    fn merge(self, total: &mut Ranking, other: &Ranking) {
        *total = *other;
    }

    fn result(self, total: &Ranking) -> Result<Cell<'_>> {
        Ok(Cell::Word(total.rank))
    }
}
