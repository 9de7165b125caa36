//! Any aggregate over the last so many rows of a partition.
//!
//! It is the Two-Stacks algorithm (Tangwongsan, Hirzel and Schneider, 2017), which takes three merges for each row however
//! long the frame is. A state that grows with its input would be kept once for each row that it covers, so such states
//! are merged afresh for each result.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::function::{Aggregate, Input};
use crate::column::{Cell, Value};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Moving<A> {
    pub inner: A,
    /// How many rows the frame has, with the current one.
    pub rows: usize,
    /// The index of the argument that says whether a row counts. One that doesn't still has its place in the frame.
    pub counted_argument: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FrameStates<S> {
    /// For each of the older rows, from the newest to the oldest, the state of it and those before it here.
    older: Vec<S>,
    /// The state of each newer row alone, oldest first.
    newer: VecDeque<S>,
    /// The state of all the newer rows.
    newer_total: S,
    /// The heap memory of the states in `older` and `newer`.
    row_bytes: usize,
}

impl<A: Aggregate> Moving<A> {
    fn merged<'a>(self, states: impl IntoIterator<Item = &'a A::State>) -> A::State {
        let mut total = A::State::default();
        for state in states {
            self.inner.merge(&mut total, state);
        }
        total
    }

    fn drop_oldest(self, frame: &mut FrameStates<A::State>) {
        if !A::GROWS_WITH_INPUT && frame.older.is_empty() {
            while let Some(mut state) = frame.newer.pop_back() {
                frame.row_bytes -= A::owned_bytes(&state);
                if let Some(later_rows) = frame.older.last() {
                    self.inner.merge(&mut state, later_rows);
                }
                frame.row_bytes += A::owned_bytes(&state);
                frame.older.push(state);
            }
            frame.newer_total = A::State::default();
        }
        if let Some(oldest) = frame.older.pop().or_else(|| frame.newer.pop_front()) {
            frame.row_bytes -= A::owned_bytes(&oldest);
        }
    }
}

impl<A: Aggregate> Aggregate for Moving<A> {
    type State = FrameStates<A::State>;

    const OWNS_MEMORY: bool = true;

    fn add(self, frame: &mut Self::State, input: Input<'_>) {
        let mut state = A::State::default();
        if input.cell(self.counted_argument).word() == Some(1) {
            self.inner.add(&mut state, input);
        }
        if !A::GROWS_WITH_INPUT {
            self.inner.merge(&mut frame.newer_total, &state);
        }
        frame.row_bytes += A::owned_bytes(&state);
        frame.newer.push_back(state);
        if frame.older.len() + frame.newer.len() > self.rows {
            self.drop_oldest(frame);
        }
    }

    /// It only ever runs in order, so a merge is a copy to an empty group.
    fn merge(self, frame: &mut Self::State, other: &Self::State) {
        let copy = |state| self.merged([state]);
        frame.older = other.older.iter().map(copy).collect();
        frame.newer = other.newer.iter().map(copy).collect();
        frame.newer_total = copy(&other.newer_total);
        frame.row_bytes = frame
            .older
            .iter()
            .chain(&frame.newer)
            .map(A::owned_bytes)
            .sum();
    }

    fn result<'a>(self, frame: &'a Self::State, scratch: &'a mut Value) -> Result<Cell<'a>> {
        let total = if A::GROWS_WITH_INPUT {
            self.merged(&frame.newer)
        } else {
            self.merged(frame.older.last().into_iter().chain([&frame.newer_total]))
        };
        *scratch = self.inner.result(&total, &mut Value::Null)?.into();
        Ok(scratch.cell())
    }

    fn owned_bytes(frame: &Self::State) -> usize {
        let states = frame.older.capacity() + frame.newer.capacity();
        states * size_of::<A::State>() + frame.row_bytes + A::owned_bytes(&frame.newer_total)
    }
}
