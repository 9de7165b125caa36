//! The calls that pick one of their rows: by value, by time, or by a key.

use std::cmp::Ordering;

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

    fn result<'a>(self, held: &'a Value, _: &'a mut Value) -> Result<Cell<'a>> {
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
pub struct RowPosition {
    time: i64,
    /// Breaks ties between rows of the same time.
    number: i64,
}

impl RowPosition {
    /// Reads the argument at this index, and the next.
    #[inline(always)]
    pub fn of(input: Input<'_>, argument: usize) -> Self {
        Self {
            time: input.cell(argument).word().unwrap_or(i64::MAX),
            number: input.cell(argument + 1).word().unwrap_or(i64::MAX),
        }
    }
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
        self.offer(picked, RowPosition::of(input, 1), input.cell(0));
    }

    fn merge(self, picked: &mut PickedRow, other: &PickedRow) {
        if let Some(position) = other.position {
            self.offer(picked, position, other.value.cell());
        }
    }

    fn result<'a>(self, picked: &'a PickedRow, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(picked.value.cell())
    }

    fn owned_bytes(picked: &PickedRow) -> usize {
        picked.value.heap_bytes()
    }
}

/// `arg_min` and `arg_max`. The arguments are the value, the key, and the two parts of a [`RowPosition`].
#[derive(Clone, Copy)]
pub struct ByExtremeKey {
    /// How a row's key must compare with that of the one held, to replace it. Of equal keys the earliest is kept.
    pub wanted: Ordering,
}

#[derive(Default, Serialize, Deserialize)]
pub struct KeyedRow {
    key: Value,
    row: PickedRow,
}

impl ByExtremeKey {
    #[inline(always)]
    fn offer(self, held: &mut KeyedRow, key: Cell<'_>, position: RowPosition, value: Cell<'_>) {
        let order = key.cmp(&held.key.cell());
        let replaces =
            |held_position| order == self.wanted || (order.is_eq() && position < held_position);
        if held.row.position.is_none_or(replaces) {
            held.key = key.into();
            held.row.position = Some(position);
            held.row.value = value.into();
        }
    }
}

impl Aggregate for ByExtremeKey {
    type State = KeyedRow;

    const OWNS_MEMORY: bool = true;

    #[inline(always)]
    fn add(self, held: &mut KeyedRow, input: Input<'_>) {
        self.offer(
            held,
            input.cell(1),
            RowPosition::of(input, 2),
            input.cell(0),
        );
    }

    fn merge(self, held: &mut KeyedRow, other: &KeyedRow) {
        if let Some(position) = other.row.position {
            self.offer(held, other.key.cell(), position, other.row.value.cell());
        }
    }

    fn result<'a>(self, held: &'a KeyedRow, _: &'a mut Value) -> Result<Cell<'a>> {
        Ok(held.row.value.cell())
    }

    fn owned_bytes(held: &KeyedRow) -> usize {
        held.key.heap_bytes() + held.row.value.heap_bytes()
    }
}
