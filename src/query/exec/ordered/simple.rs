//! The operators that hold no rows.

use super::operator::{Moment, Operator};
use crate::column::Table;
use crate::error::Result;
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::{Emit, parallel};
use crate::query::plan::Plan;

/// A stateless operator above one that has state.
pub struct Step(pub Plan);

impl Operator for Step {
    fn push(&mut self, _: usize, table: Table, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        parallel::step(&self.0, table, moment.loss_log, emit)
    }

    fn is_satisfied(&self) -> Option<bool> {
        None
    }

    fn save(&self, _: &mut StateWriter) {}

    fn load(&mut self, _: &mut StateReader<'_>) -> Result<()> {
        Ok(())
    }
}

pub struct Limit {
    pub skip: u64,
    pub left: u64,
}

impl Operator for Limit {
    fn push(&mut self, _: usize, table: Table, _: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let skipped = self.skip.min(table.rows as u64);
        let taken = self.left.min(table.rows as u64 - skipped);
        self.skip -= skipped;
        self.left -= taken;
        emit(table.slice(skipped as usize..(skipped + taken) as usize))
    }

    fn is_satisfied(&self) -> Option<bool> {
        Some(self.left == 0)
    }

    fn save(&self, tape: &mut StateWriter) {
        tape.put(&(self.skip, self.left));
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        (self.skip, self.left) = tape.get()?;
        Ok(())
    }
}

#[derive(Default)]
pub struct Number(i64);

impl Operator for Number {
    fn push(&mut self, _: usize, mut table: Table, _: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let first = self.0;
        self.0 += table.rows as i64;
        table.columns.push(Vec::from_iter(first..self.0).into());
        emit(table)
    }

    fn save(&self, tape: &mut StateWriter) {
        tape.put(&self.0);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        tape.fill(&mut self.0)
    }
}
