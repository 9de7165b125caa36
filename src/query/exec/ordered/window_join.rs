//! Joins the rows of equal windows. Output is in order of window and keys, then of the left rows, then of the right.

use super::hold::Hold;
use super::operator::{Moment, Operator};
use super::pairs::{Join, Pairs, has_null};
use crate::column::{Direction, Table, sort};
use crate::error::Result;
use crate::query::exec::Emit;
use crate::query::exec::codec::{StateReader, StateWriter};

pub struct WindowJoin {
    join: Join,
    sides: [Hold; 2],
}

impl WindowJoin {
    pub fn new(join: Join) -> Self {
        let sides = [0, 1].map(|side| {
            let mut hold = Hold::new(Some(join.time(side)));
            hold.table = join.empty(side);
            hold
        });
        Self { join, sides }
    }
}

impl Operator for WindowJoin {
    fn push(&mut self, side: usize, table: Table, moment: Moment<'_>, _: Emit<'_>) -> Result<()> {
        self.sides[side].push(&self.join.with_keys(side, table, moment)?);
        Ok(())
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let [left, right] = self
            .sides
            .each_mut()
            .map(|hold| hold.release(moment.watermark));
        if left.rows + right.rows == 0 {
            return Ok(());
        }
        let keys_of = |side, table: &Table| {
            Table::new(table.rows, table.columns[self.join.time(side)..].to_vec())
        };
        let mut keys = keys_of(0, &left);
        keys.append(&keys_of(1, &right));
        let sorted = sort(
            keys.rows,
            keys.columns
                .iter()
                .map(|column| (column, Direction::default())),
        );

        let border = left.rows as u32;
        let mut pairs = Pairs::new(&self.join, [&left, &right], moment, emit);
        let mut order = &sorted.order[..];
        for run in sorted.ranks.chunk_by(|a, b| a == b) {
            let rows = order.split_off(..run.len()).expect("one row for each rank");
            let (lefts, rights) = rows.split_at(rows.partition_point(|&row| row < border));
            let partners = if has_null(&keys.columns, rows[0] as usize) {
                &[]
            } else {
                rights
            };
            for &row in lefts {
                partners
                    .iter()
                    .try_for_each(|partner| pairs.offer(row, partner - border))?;
                pairs.finish_row(0, row)?;
            }
            rights
                .iter()
                .try_for_each(|row| pairs.finish_row(1, row - border))?;
        }
        pairs.flush()
    }

    fn heap_bytes(&self) -> usize {
        self.sides.iter().map(Hold::heap_bytes).sum()
    }

    fn save(&self, tape: &mut StateWriter) {
        self.sides.iter().for_each(|hold| tape.put(&hold.table));
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.sides
            .iter_mut()
            .try_for_each(|hold| tape.fill(&mut hold.table))
    }
}
