//! The part of a query that takes batches in any order: its stateless operators, and the aggregates that read them.

use std::sync::Arc;

use super::aggregate::Panes;
use super::expr::{Rows, select};
use super::{EMIT_ROWS, Emit, LossLog};
use crate::catalog::{RowOrder, Source};
use crate::column::{Direction, Table, sort};
use crate::error::Result;
use crate::query::plan::Plan;

#[derive(Default)]
pub struct ParallelStage {
    /// Stateless plans whose rows go to an aggregate.
    pub grouped: Vec<(Plan, Arc<Panes>)>,
    /// Stateless plans whose rows go to the tail.
    pub passed: Vec<Plan>,
}

/// What a batch leaves for the tail: the rows of each passed plan.
#[derive(Default)]
pub struct ParallelOutput(pub(super) Vec<Vec<Table>>);

impl ParallelStage {
    pub fn run(&self, scan: &dyn Source) -> Result<ParallelOutput> {
        for (plan, panes) in &self.grouped {
            run(plan, scan, RowOrder::Any, &mut |table| {
                panes.fold(&table, None)
            })?;
        }
        Ok(ParallelOutput(
            self.passed
                .iter()
                .map(|plan| collect(plan, scan))
                .collect::<Result<_>>()?,
        ))
    }

    /// Whether packets still have operators ahead of them after [`Self::run`].
    pub fn passes_rows(&self) -> bool {
        !self.passed.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        self.grouped
            .iter()
            .map(|(_, panes)| panes.heap_bytes())
            .sum()
    }
}

fn collect(plan: &Plan, scan: &dyn Source) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    run(plan, scan, RowOrder::ByNumber, &mut |table| {
        tables.push(table);
        Ok(())
    })?;
    Ok(tables)
}

fn run(plan: &Plan, scan: &dyn Source, order: RowOrder, emit: Emit<'_>) -> Result<()> {
    match plan {
        Plan::Scan { stream, columns } => scan
            .scan(stream, columns, order)
            .into_iter()
            .try_for_each(emit),
        Plan::Interleave { inputs } if order == RowOrder::ByNumber => {
            let mut all = Table::empty(plan.width());
            for input in inputs {
                collect(input, scan)?
                    .iter()
                    .for_each(|table| all.append(table));
            }
            emit(all.take(&sort(all.rows, [(&all.columns[0], Direction::default())]).order))
        }
        _ => plan.inputs().iter().try_for_each(|input| {
            run(input, scan, order, &mut |table| {
                step(plan, table, None, emit)
            })
        }),
    }
}

/// Puts rows through one stateless operator.
pub(super) fn step(
    plan: &Plan,
    table: Table,
    loss_log: Option<&LossLog>,
    emit: Emit<'_>,
) -> Result<()> {
    let rows = Rows::of(&table).with_loss_log(loss_log);
    match plan {
        _ if table.rows == 0 => Ok(()),
        Plan::Filter {
            predicate, keep, ..
        } => match select(rows, predicate)? {
            Some(passed) => emit(table.pick(keep).take(&passed)),
            None => emit(table.pick(keep)),
        },
        Plan::Project { exprs, .. } => emit(rows.eval_all(exprs)?),
        Plan::Windows { time, shape, .. } => {
            let (mut copies, mut starts) = (Vec::new(), Vec::new());
            for (row, &time) in table.columns[*time].words().iter().enumerate() {
                starts.extend(shape.starts(time));
                copies.resize(starts.len(), row as u32);
                if copies.len() >= EMIT_ROWS || row + 1 == table.rows {
                    let mut out = table.take(&std::mem::take(&mut copies));
                    out.columns.push(std::mem::take(&mut starts).into());
                    emit(out)?;
                }
            }
            Ok(())
        }
        _ => emit(table),
    }
}
