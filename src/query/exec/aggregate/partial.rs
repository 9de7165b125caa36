//! Some groups with their accumulators. The same key may stand in many pieces; `combine` brings them together.

use std::cmp::Ordering::{Greater, Less};
use std::ops::Range;

use super::accumulator::{Accumulators, Groups, Totals};
use super::distinct::Distinct;
use super::numeric::{Count, FloatSum, IntegerSum, Reduce, Stddev};
use super::pick::{Edge, Extreme, Lag, Rank};
use super::sketch::{ApproxDistinct, Percentile};
use crate::column::{Column, Direction, Table, Type, sort};
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::expr::Rows;
use crate::query::plan::{Call, Kind};

pub fn new_state(call: &Call) -> Box<dyn Accumulators> {
    let is_string = |kind| matches!(kind, Type::Address | Type::Text | Type::Bytes);
    let state = match call.kind {
        Kind::Count => Totals::boxed(Count),
        Kind::Sum(Type::Float) => Totals::boxed(FloatSum { mean: false }),
        Kind::Avg(Type::Float) => Totals::boxed(FloatSum { mean: true }),
        Kind::Sum(_) => Totals::boxed(IntegerSum::Sum),
        Kind::Avg(Type::Interval) => Totals::boxed(IntegerSum::MeanInterval),
        Kind::Avg(_) => Totals::boxed(IntegerSum::Mean),
        Kind::Stddev(kind) => Totals::boxed(Stddev(kind)),
        Kind::Min(kind) if is_string(kind) => Totals::boxed(Extreme(Less)),
        Kind::Max(kind) if is_string(kind) => Totals::boxed(Extreme(Greater)),
        Kind::Min(_) => Totals::boxed(Reduce(i64::min)),
        Kind::Max(_) => Totals::boxed(Reduce(i64::max)),
        Kind::BitOr => Totals::boxed(Reduce(|a, b| a | b)),
        Kind::First => Totals::boxed(Edge(Less)),
        Kind::Last => Totals::boxed(Edge(Greater)),
        Kind::ApproxDistinct => Totals::boxed(ApproxDistinct),
        Kind::Percentile(kind, share) => Totals::boxed(Percentile(kind, share)),
        Kind::Lag(rows) => Totals::boxed(Lag(rows)),
        Kind::Rank { dense } => Totals::boxed(Rank { dense }),
    };
    if call.distinct {
        Distinct::boxed(state)
    } else {
        state
    }
}

/// A call's arguments for some rows.
pub struct Arguments {
    pub values: Table,
    /// Which rows pass the call's FILTER and its rule on NULLs; `None` if all do.
    pub counted: Option<Vec<bool>>,
}

impl Arguments {
    pub fn of(call: &Call, rows: Rows<'_>) -> Result<Self> {
        let values = rows.eval_all(&call.arguments)?;
        let filter = call
            .filter
            .as_ref()
            .map(|filter| rows.eval(filter))
            .transpose()?;
        let mut counted: Option<Vec<bool>> =
            filter.map(|holds| holds.words().iter().map(|&holds| holds != 0).collect());
        if !matches!(call.kind, Kind::First | Kind::Last | Kind::Lag(_)) {
            for valid in values.columns.iter().filter_map(Column::valid) {
                let counted = counted.get_or_insert_with(|| vec![true; values.rows]);
                counted
                    .iter_mut()
                    .zip(valid)
                    .for_each(|(counted, valid)| *counted &= valid);
            }
        }
        Ok(Self { values, counted })
    }

    fn update(&self, state: &mut dyn Accumulators, groups: Groups<'_>) {
        let Some(counted) = &self.counted else {
            return state.update(groups, &self.values);
        };
        if !counted.contains(&true) {
            return;
        }
        let rows = crate::column::rows_where(counted.iter().copied());
        let values = self.values.take(&rows);
        match groups {
            Groups::All(_) => state.update(groups, &values),
            Groups::Each(all) => state.update(
                Groups::Each(
                    &rows
                        .iter()
                        .map(|&row| all[row as usize])
                        .collect::<Vec<_>>(),
                ),
                &values,
            ),
        }
    }

    pub fn running(
        &self,
        state: &mut dyn Accumulators,
        groups: &[u32],
        peers: &[i64],
    ) -> Result<Column> {
        let counted = self
            .counted
            .clone()
            .unwrap_or_else(|| vec![true; groups.len()]);
        state.running(groups, &self.values, &counted, peers)
    }
}

pub struct PartialAggregate {
    /// For each group, a time that tells its pane or window, then its keys.
    pub keys: Table,
    pub states: Vec<Box<dyn Accumulators>>,
}

impl PartialAggregate {
    pub fn new(calls: &[Call]) -> Self {
        Self {
            keys: Table::default(),
            states: calls.iter().map(new_state).collect(),
        }
    }

    pub fn times(&self) -> &[i64] {
        self.keys.columns.first().map_or(&[], Column::words)
    }

    /// Adds empty groups.
    pub fn extend(&mut self, keys: &Table) {
        self.keys.append(keys);
        self.grow(self.keys.rows);
    }

    pub fn grow(&mut self, groups: usize) {
        self.states.iter_mut().for_each(|state| state.grow(groups));
    }

    pub fn update(&mut self, calls: &[Call], rows: Rows<'_>, groups: Groups<'_>) -> Result<()> {
        for (call, state) in calls.iter().zip(&mut self.states) {
            Arguments::of(call, rows)?.update(state.as_mut(), groups);
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self, from: &[u32], into: &[u32]) {
        self.states
            .iter_mut()
            .zip(&other.states)
            .for_each(|(ours, theirs)| ours.merge(theirs.as_ref(), from, into));
    }

    /// Adds copies of some of another piece's groups.
    pub fn copy_from(&mut self, other: &Self, groups: &[u32]) {
        let first = self.keys.rows as u32;
        self.extend(&other.keys.take(groups));
        self.merge(other, groups, &Vec::from_iter(first..self.keys.rows as u32));
    }

    pub fn results(&self, groups: &[u32]) -> Result<Vec<Column>> {
        self.states
            .iter()
            .map(|state| state.results(groups))
            .collect()
    }

    pub fn heap_bytes(&self) -> usize {
        self.keys.heap_bytes()
            + self
                .states
                .iter()
                .map(|state| state.heap_bytes())
                .sum::<usize>()
    }

    pub fn save(&self, tape: &mut StateWriter) {
        tape.put(&self.keys);
        self.states.iter().for_each(|state| state.save(tape));
    }

    /// Reads a saved piece whose groups have this many keys.
    pub fn load(calls: &[Call], keys: usize, tape: &mut StateReader<'_>) -> Result<Self> {
        let (mut piece, table) = (Self::new(calls), tape.get::<Table>()?);
        check(table.rows == 0 || table.columns.len() == 1 + keys)?;
        piece.extend(&table);
        piece
            .states
            .iter_mut()
            .try_for_each(|state| state.load(tape))?;
        Ok(piece)
    }

    /// One group for each distinct row of `keys`, in order, and the group of each of those rows.
    pub fn of_sorted(calls: &[Call], keys: &Table) -> (Self, Vec<u32>) {
        let sorted = sort(
            keys.rows,
            keys.columns
                .iter()
                .map(|column| (column, Direction::default())),
        );
        let mut piece = Self::new(calls);
        piece.extend(&keys.take(&sorted.leaders()));
        (piece, sorted.rank_of_rows())
    }
}

/// The given groups of these pieces as one piece, with each key once and in order.
pub fn combine(calls: &[Call], parts: &[(&PartialAggregate, Range<usize>)]) -> PartialAggregate {
    let mut keys = Table::default();
    parts
        .iter()
        .for_each(|(piece, groups)| keys.append(&piece.keys.slice(groups.clone())));
    let (mut whole, into) = PartialAggregate::of_sorted(calls, &keys);
    let mut into = &into[..];
    for (piece, groups) in parts {
        let from = Vec::from_iter(groups.start as u32..groups.end as u32);
        whole.merge(
            piece,
            &from,
            into.split_off(..from.len())
                .expect("one group for each row"),
        );
    }
    whole
}
