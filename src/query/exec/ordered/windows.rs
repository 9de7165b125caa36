//! Turns closed panes into the rows of their windows. Hopping windows share panes, and empty ones cost nothing.

use std::sync::Arc;

use super::operator::{Moment, Operator};
use crate::column::time::{END, START};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::query::exec::aggregate::{Panes, PartialAggregate};
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::{EMIT_ROWS, Emit};
use crate::query::plan::Shape;

pub struct Windows {
    panes: Arc<Panes>,
    /// `None` for the whole input.
    shape: Option<Shape>,
    /// Whether rows reach the panes through this operator, and not from the fold.
    folded_here: bool,
    /// Closed panes, in order, that later hopping windows still need.
    history: PartialAggregate,
    /// Every window whose mark is below this has been given.
    given_to: i64,
}

impl Windows {
    pub fn new(panes: Arc<Panes>, shape: Option<Shape>, folded_here: bool) -> Self {
        Self {
            history: PartialAggregate::new(&panes.calls),
            panes,
            shape,
            folded_here,
            given_to: START,
        }
    }

    fn give(&self, piece: PartialAggregate, emit: Emit<'_>) -> Result<()> {
        for first in (0..piece.keys.rows).step_by(EMIT_ROWS) {
            let groups = first..piece.keys.rows.min(first + EMIT_ROWS);
            let mut table = piece.keys.slice(groups.clone());
            let start = |mark: &i64| {
                self.shape
                    .map_or(START, |shape| mark.saturating_sub(shape.size_ns - 1))
            };
            table.columns.insert(
                1,
                table.columns[0]
                    .words()
                    .iter()
                    .map(start)
                    .collect::<Vec<_>>()
                    .into(),
            );
            table
                .columns
                .extend(piece.results(&Vec::from_iter(groups.start as u32..groups.end as u32))?);
            emit(table)?;
        }
        Ok(())
    }

    /// The groups of `history` that the next window holds, and its mark.
    fn next_window(&self, shape: Shape) -> Option<(std::ops::Range<usize>, i64)> {
        let (panes, slide, size) = (
            self.history.times(),
            i128::from(shape.slide_ns),
            i128::from(shape.size_ns),
        );
        let first_reaching = |time: i64| ((i128::from(time) - size).div_euclid(slide) + 1) * slide;
        let mut start = first_reaching(self.given_to);
        loop {
            let from = panes.partition_point(|&pane| i128::from(pane) < start);
            let later = first_reaching(*panes.get(from)?);
            if later <= start {
                let mark = i64::try_from(start + size - 1).ok()?;
                return Some((from..panes.partition_point(|&pane| pane <= mark), mark));
            }
            start = later;
        }
    }

    fn hop(&mut self, shape: Shape, watermark: i64, emit: Emit<'_>) -> Result<()> {
        let (mut groups, mut marks): (Vec<u32>, Vec<i64>) = Default::default();
        loop {
            let window = self
                .next_window(shape)
                .filter(|&(_, mark)| mark < watermark);
            if let Some((held, mark)) = window.clone() {
                groups.extend(held.start as u32..held.end as u32);
                marks.resize(groups.len(), mark);
                self.given_to = mark + 1;
            }
            if groups.len() >= EMIT_ROWS / 8 || (window.is_none() && !groups.is_empty()) {
                let keys = self.history.keys.columns[1..]
                    .iter()
                    .map(|column| column.take(&groups));
                let keys = std::iter::once(Column::from(std::mem::take(&mut marks)))
                    .chain(keys)
                    .collect();
                let (mut piece, into) =
                    PartialAggregate::of_sorted(&self.panes.calls, &Table::new(groups.len(), keys));
                piece.merge(&self.history, &std::mem::take(&mut groups), &into);
                self.give(piece, emit)?;
            }
            if window.is_none() {
                break;
            }
        }
        let held = self.history.keys.rows;
        let spent = self
            .next_window(shape)
            .map_or(held, |(groups, _)| groups.start);
        if spent > held - spent {
            let old =
                std::mem::replace(&mut self.history, PartialAggregate::new(&self.panes.calls));
            self.history
                .copy_from(&old, &Vec::from_iter(spent as u32..held as u32));
        }
        Ok(())
    }
}

impl Operator for Windows {
    fn push(&mut self, _: usize, table: Table, moment: Moment<'_>, _: Emit<'_>) -> Result<()> {
        self.panes.fold(&table, moment.loss_log)
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        match (self.shape, self.panes.close(moment.watermark)) {
            (Some(shape), closed) if shape.slide_ns != shape.size_ns => {
                if let Some(piece) = closed {
                    self.history
                        .copy_from(&piece, &Vec::from_iter(0..piece.keys.rows as u32));
                }
                self.hop(shape, moment.watermark, emit)
            }
            (_, Some(piece)) => self.give(piece, emit),
            // With no GROUP BY, an aggregate has its one row even where there was no input.
            (None, None) if moment.watermark == END && self.panes.keys.is_empty() => {
                let mut piece = PartialAggregate::new(&self.panes.calls);
                piece.extend(&Table::new(1, vec![vec![END - 1].into()]));
                self.give(piece, emit)
            }
            _ => Ok(()),
        }
    }

    fn heap_bytes(&self) -> usize {
        3 * self.history.heap_bytes()
            + if self.folded_here {
                self.panes.heap_bytes()
            } else {
                0
            }
    }

    fn save(&self, tape: &mut StateWriter) {
        self.panes.reopen(self.panes.unload(END, tape));
        self.history.save(tape);
        tape.put(&self.given_to);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.panes.load(tape)?;
        self.history = PartialAggregate::load(&self.panes.calls, self.panes.keys.len(), tape)?;
        tape.fill(&mut self.given_to)
    }
}
