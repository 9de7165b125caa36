//! ORDER BY and LIMIT, for each mark or for the whole input.

use super::hold::Hold;
use super::operator::{Moment, Operator};
use crate::column::{Direction, Table, sort};
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::{EMIT_ROWS, Emit};
use crate::query::plan::SortKey;

pub struct Sort {
    /// For each input, its rows, and how many were left when they were last cut down to the limit.
    inputs: Vec<(Hold, usize)>,
    mark: Option<usize>,
    keys: Vec<SortKey>,
    skip: usize,
    /// The place after the last row that is wanted.
    end: usize,
}

impl Sort {
    pub fn new(
        inputs: usize,
        mark: Option<usize>,
        keys: Vec<SortKey>,
        skip: u64,
        limit: Option<u64>,
    ) -> Self {
        let (skip, end) = (
            skip as usize,
            limit.map_or(usize::MAX, |limit| skip.saturating_add(limit) as usize),
        );
        Self {
            inputs: vec![(Hold::new(mark), 0); inputs],
            mark,
            keys,
            skip,
            end,
        }
    }

    fn arrange(&self, table: &Table, skip: usize, moment: Moment<'_>) -> Result<Table> {
        let marks = self.mark.map(|mark| &table.columns[mark]);
        let keys = moment
            .rows(table)
            .eval_all(self.keys.iter().map(|key| &key.expr))?;
        let directions = self.keys.iter().map(|key| key.direction);
        let by_mark = marks.map(|marks| (marks, Direction::default()));
        let mut order = sort(
            table.rows,
            by_mark
                .into_iter()
                .chain(keys.columns.iter().zip(directions)),
        )
        .order;
        if skip > 0 || self.end < table.rows {
            let marks = marks.map(|marks| marks.words());
            let runs = order.chunk_by(|&a, &b| {
                marks.is_none_or(|marks| marks[a as usize] == marks[b as usize])
            });
            order = runs
                .flat_map(|run| run.iter().copied().take(self.end).skip(skip))
                .collect();
        }
        Ok(table.take(&order))
    }
}

impl Operator for Sort {
    fn push(&mut self, side: usize, table: Table, moment: Moment<'_>, _: Emit<'_>) -> Result<()> {
        self.inputs[side].0.push(&table);
        let (hold, left) = &self.inputs[side];
        if self.end < usize::MAX && hold.table.rows > 2 * left + EMIT_ROWS {
            let best = self.arrange(&hold.table, 0, moment)?;
            self.inputs[side].1 = best.rows;
            self.inputs[side].0.table = best;
        }
        Ok(())
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let mut table = Table::default();
        self.inputs
            .iter_mut()
            .for_each(|(hold, _)| table.append(&hold.release(moment.watermark)));
        let is_in_order = self.inputs.len() == 1
            && self.keys.is_empty()
            && (self.skip, self.end) == (0, usize::MAX);
        match table.rows {
            0 => Ok(()),
            _ if is_in_order => emit(table),
            _ => emit(self.arrange(&table, self.skip, moment)?),
        }
    }

    fn heap_bytes(&self) -> usize {
        self.inputs.iter().map(|(hold, _)| hold.heap_bytes()).sum()
    }

    fn save(&self, tape: &mut StateWriter) {
        self.inputs
            .iter()
            .for_each(|(hold, _)| tape.put(&hold.table));
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.inputs
            .iter_mut()
            .try_for_each(|(hold, _)| tape.fill(&mut hold.table))
    }
}
