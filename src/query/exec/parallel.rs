//! The stage of a query that takes batches in any order: its stateless operators, and the aggregates that read them.

use std::borrow::Cow;
use std::sync::Arc;

use super::aggregate::Panes;
use super::charged::Charged;
use super::context::Context;
use super::emit::{Emit, emit_charged};
use super::expr::select;
use super::sampler::{CountingColumns, Sampler};
use super::sharing::{Membership, SharedAggregates, Sharing};
use super::sorting::sort_by_column;
use super::stateless;
use crate::catalog::{NUMBER, ON_TIME, RowOrder, Source};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
use crate::query::plan::Plan;

/// The column by which the inputs of a [`Plan::Interleave`] are merged.
const PACKET_NUMBER_COLUMN: usize = 0;

/// Any number of workers may run one stage at once, each on its own batch.
pub struct ParallelStage {
    pub grouped: Vec<GroupedPlan>,
    /// Stateless plans whose rows go to the ordered stage.
    pub forwarded: Vec<Plan>,
    pub account: Account,
}

/// A stateless plan whose rows go to an aggregate.
pub struct GroupedPlan {
    pub plan: Plan,
    /// Shared with the operator of the ordered stage that closes them.
    pub panes: Arc<Panes>,
    /// `None` until the stage has joined the run's families.
    membership: Option<Membership>,
}

impl GroupedPlan {
    pub(super) fn new(plan: Plan, panes: Arc<Panes>) -> Self {
        Self {
            plan,
            panes,
            membership: None,
        }
    }
}

/// What a batch leaves for the ordered stage. Its rows stay charged while they wait.
#[derive(Default)]
pub struct ParallelOutput {
    /// The rows of each forwarded plan. It is empty if there was no batch, but only a watermark.
    forwarded: Vec<Vec<Charged<Table>>>,
}

impl ParallelOutput {
    /// Emits the rows of the forwarded plan at `index`, and frees them.
    pub(super) fn drain(&mut self, index: usize, emit: Emit<'_>) -> Result<()> {
        if let Some(tables) = self.forwarded.get_mut(index) {
            for table in tables.drain(..) {
                emit_charged(table, emit)?;
            }
        }
        Ok(())
    }
}

impl ParallelStage {
    pub fn empty(account: &Account) -> Self {
        Self {
            grouped: Vec::new(),
            forwarded: Vec::new(),
            account: account.clone(),
        }
    }

    /// Adds a batch to the aggregates, and returns its rows for the other operators.
    #[cfg(any(test, fuzzing, feature = "agents", feature = "forage"))]
    pub fn run(&self, source: &dyn Source) -> Result<ParallelOutput> {
        self.run_sampled(source, &Sampler::new(1.0, 0, None, &|| 0), None)
    }

    /// Lets its aggregates share work with those of other queries.
    pub fn join(&mut self, shared: &mut SharedAggregates) {
        for grouped in &mut self.grouped {
            grouped.membership = Some(shared.join(&grouped.plan, &grouped.panes));
        }
    }

    /// As [`Self::run`], for a sample of the batch. There is `sharing` only if `source` has the whole batch.
    pub fn run_sampled(
        &self,
        source: &dyn Source,
        sampler: &Sampler<'_>,
        sharing: Option<&Sharing<'_>>,
    ) -> Result<ParallelOutput> {
        // A query that calls `kept()` has to count the packets that pass its filters.
        let sharing = sharing.filter(|_| sampler.share == 1.0 && sampler.kept_log.is_none());
        for grouped in &self.grouped {
            if let Some(sharing) = sharing
                && self.add_summary(grouped, source, sampler, sharing)?
            {
                continue;
            }
            self.run_plan(
                &grouped.plan,
                source,
                sampler,
                RowOrder::Any,
                &mut |table| grouped.panes.update(&table, self.context(sampler)),
            )?;
        }
        let mut output = ParallelOutput::default();
        for plan in &self.forwarded {
            let mut tables = Vec::new();
            self.run_plan(plan, source, sampler, RowOrder::ByNumber, &mut |table| {
                tables.push(self.keep(table)?);
                Ok(())
            })?;
            output.forwarded.push(tables);
        }
        Ok(output)
    }

    /// Adds the batch to an aggregate as its family's summary, and says whether there was one.
    fn add_summary(
        &self,
        grouped: &GroupedPlan,
        source: &dyn Source,
        sampler: &Sampler<'_>,
        sharing: &Sharing<'_>,
    ) -> Result<bool> {
        let Some(member) = &grouped.membership else {
            return Ok(false);
        };
        let run_input = |account: &Account, emit: Emit<'_>| {
            let every_row = Sampler::new(1.0, 0, None, &|| 0);
            Self::empty(account).run_plan(&grouped.plan, source, &every_row, RowOrder::Any, emit)
        };
        sharing.add_summary(member, &grouped.panes, &run_input, |part| {
            sampler.timed(|| grouped.panes.add_summary(part, self.context(sampler)))
        })
    }

    /// Whether packets still have operators ahead of them after [`Self::run`].
    pub fn passes_rows(&self) -> bool {
        !self.forwarded.is_empty()
    }

    fn context(&self, sampler: &Sampler<'_>) -> Context<'_> {
        Context {
            share: sampler.share,
            ..Context::plain(&self.account)
        }
    }

    /// Whether one packet can reach more than one sample.
    fn has_several_samples(&self) -> bool {
        let grouped = self.grouped.iter().map(|grouped| &grouped.plan);
        let nodes = grouped.chain(&self.forwarded).flat_map(Plan::walk);
        nodes
            .filter(|node| matches!(node, Plan::Sample { .. }))
            .count()
            > 1
    }

    /// Charges for rows that will outlive their batch. A small slice of the batch's columns is copied out of them.
    fn keep(&self, table: Table) -> Result<Charged<Table>> {
        let columns = table.columns.iter().map(Column::compacted).collect();
        Charged::adopt(&self.account, Table::new(table.rows, columns))
    }

    fn run_plan(
        &self,
        plan: &Plan,
        source: &dyn Source,
        sampler: &Sampler<'_>,
        order: RowOrder,
        emit: Emit<'_>,
    ) -> Result<()> {
        match plan {
            Plan::Scan { stream, columns } => source.scan(stream, columns, order, emit)?,
            Plan::Sample { input, key } => {
                let counting = CountingColumns {
                    has_times: sampler.kept_log.is_some(),
                    has_numbers: sampler.share < 1.0 && self.has_several_samples(),
                };
                let mut input = Cow::Borrowed(&**input);
                if counting.has_times {
                    input = Cow::Owned(input.into_owned().with_scanned_field(ON_TIME));
                }
                if counting.has_numbers {
                    input = Cow::Owned(input.into_owned().with_scanned_field(NUMBER));
                }
                let context = self.context(sampler);
                // Rows that pass the last filter are copied only if they are in the sample too.
                if let Plan::Filter {
                    input,
                    predicate,
                    keep,
                } = &*input
                {
                    return self.run_plan(input, source, sampler, order, &mut |table| {
                        let passed = select(context.rows(&table), predicate)?;
                        sampler.sample(table.pick(keep), passed, key, counting, context, emit)
                    });
                }
                self.run_plan(&input, source, sampler, order, &mut |table| {
                    sampler.sample(table, None, key, counting, context, emit)
                })?;
            }
            Plan::Interleave { inputs } if order == RowOrder::ByNumber => {
                let mut all = Charged::new(&self.account, Table::empty(plan.width()));
                for input in inputs {
                    self.run_plan(input, source, sampler, order, &mut |table| {
                        all.append(&table)
                    })?;
                }
                let merged = sort_by_column(&self.account, &all, PACKET_NUMBER_COLUMN)?;
                drop(all);
                emit_charged(merged, emit)?;
            }
            _ => {
                for input in plan.inputs() {
                    self.run_plan(input, source, sampler, order, &mut |table| {
                        stateless::apply(plan, table, self.context(sampler), emit)
                    })?;
                }
            }
        }
        Ok(())
    }
}
