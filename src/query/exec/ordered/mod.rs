//! The part of a query that runs in order: a tree of operators that hold rows until the watermark lets them go.
//!
//! What an operator gives depends only on its input's rows, never on how they were cut into batches.

mod hold;
mod interval_join;
mod keyed;
mod operator;
mod over;

mod pairs;
mod simple;
mod sort;
mod window_join;
mod windows;

use std::sync::Arc;

pub use self::operator::{Moment, Operator};
use super::aggregate::Panes;
use super::codec::{StateReader, StateWriter};
use crate::memory::Account;

use super::{Emit, LossLog, ParallelOutput, ParallelStage};
use crate::column::time::{END, START};
use crate::error::Result;
use crate::query::plan::{Grouping, Plan};

pub struct OrderedStage(Node);

enum Node {
    /// The rows of one of the fold's passed plans.
    Passed(usize),
    Operator {
        operator: Box<dyn Operator>,
        inputs: Vec<Node>,
        lag_ns: i64,
    },
}

impl OrderedStage {
    /// Splits a plan into its two parts. Keys of running calls are forgotten after `ttl_ns` with no row.
    pub fn build(plan: &Plan, ttl_ns: Option<i64>, _memory: &Account) -> (ParallelStage, Self) {
        let mut fold = ParallelStage::default();
        let tail = Self(Node::build(plan, ttl_ns, &mut fold));
        (fold, tail)
    }

    /// A stage of one operator, whose inputs are the first `inputs` outputs of a parallel stage.
    #[cfg(feature = "agents")]
    pub fn of_one(operator: Box<dyn Operator>, inputs: usize) -> Self {
        let inputs = (0..inputs).map(Node::Passed).collect();
        Self(Node::Operator {
            operator,
            inputs,
            lag_ns: 0,
        })
    }

    /// Takes the next batch's results and the watermark after it.
    pub fn advance(
        &mut self,
        mut folded: ParallelOutput,
        watermark: i64,
        loss_log: Option<&LossLog>,
        emit: Emit<'_>,
    ) -> Result<()> {
        self.0.run(&mut folded, watermark, loss_log, emit)
    }

    /// Whether a LIMIT has been met, so that no packet can add a row.
    pub fn is_satisfied(&self) -> bool {
        let mut node = &self.0;
        while let Node::Operator {
            operator, inputs, ..
        } = node
        {
            match (operator.is_satisfied(), &inputs[..]) {
                (Some(verdict), _) => return verdict,
                (None, [input]) => node = input,
                _ => break,
            }
        }
        false
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub fn save(&mut self, tape: &mut StateWriter) {
        self.0
            .operators()
            .into_iter()
            .for_each(|operator| operator.save(tape));
    }

    pub fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.0
            .operators()
            .into_iter()
            .try_for_each(|operator| operator.load(tape))
    }
}

impl Node {
    fn build(plan: &Plan, ttl_ns: Option<i64>, fold: &mut ParallelStage) -> Self {
        if plan.is_stateless() {
            fold.passed.push(plan.clone());
            return Self::Passed(fold.passed.len() - 1);
        }
        let mut inputs = plan.inputs();
        let operator: Box<dyn Operator> = match plan.clone() {
            Plan::Aggregate {
                grouping: Grouping::Sessions { time, gap_ns, .. },
                keys,
                calls,
                ..
            } => Box::new(keyed::Sessions::new(time, gap_ns, keys, calls)),
            Plan::Aggregate {
                input,
                grouping,
                keys,
                calls,
            } => {
                let windows = if let Grouping::Windows { time, shape, .. } = grouping {
                    Some((time, shape))
                } else {
                    None
                };
                let panes = Arc::new(Panes::new(
                    windows.map(|(time, shape)| (time, shape.pane_ns())),
                    keys,
                    calls,
                ));
                let folded_here = !input.is_stateless();
                if !folded_here {
                    fold.grouped.push((*input, panes.clone()));
                    inputs = &[];
                }
                Box::new(windows::Windows::new(
                    panes,
                    windows.map(|(_, shape)| shape),
                    folded_here,
                ))
            }
            Plan::Sort {
                inputs,
                mark,
                keys,
                skip,
                limit,
                ..
            } => Box::new(sort::Sort::new(inputs.len(), mark, keys, skip, limit)),
            Plan::Limit { skip, limit, .. } => Box::new(simple::Limit {
                skip,
                left: limit.unwrap_or(u64::MAX),
            }),
            Plan::Number { .. } => Box::new(simple::Number::default()),
            Plan::WindowJoin {
                sides,
                keys,
                kind,
                residual,
                ..
            } => Box::new(window_join::WindowJoin::new(pairs::Join::new(
                &sides, keys, kind, residual,
            ))),
            Plan::IntervalJoin {
                sides,
                keys,
                kind,
                residual,
                range_ns,
                ..
            } => Box::new(interval_join::IntervalJoin::new(
                pairs::Join::new(&sides, keys, kind, residual),
                range_ns,
            )),
            Plan::Over {
                mark,
                partition,
                order,
                call,
                peers,
                ..
            } => Box::new(over::Over::new(mark, partition, order, call, peers)),
            Plan::Running {
                time,
                partition,
                call,
                peers,
                ..
            } => Box::new(keyed::Running::new(time, ttl_ns, partition, call, peers)),
            step => Box::new(simple::Step(step)),
        };
        let inputs = inputs
            .iter()
            .map(|input| Self::build(input, ttl_ns, fold))
            .collect();
        Self::Operator {
            operator,
            inputs,
            lag_ns: plan.lag_ns(),
        }
    }

    fn run(
        &mut self,
        folded: &mut ParallelOutput,
        watermark: i64,
        loss_log: Option<&LossLog>,
        emit: Emit<'_>,
    ) -> Result<()> {
        match self {
            Self::Passed(at) => folded
                .0
                .get_mut(*at)
                .into_iter()
                .flat_map(std::mem::take)
                .try_for_each(emit),
            Self::Operator {
                operator,
                inputs,
                lag_ns,
            } => {
                let lagged = if *lag_ns == i64::MAX {
                    START
                } else {
                    watermark.saturating_sub(*lag_ns)
                };
                let moment = Moment {
                    watermark: if watermark == END { END } else { lagged },
                    loss_log,
                };
                for (side, input) in inputs.iter_mut().enumerate() {
                    input.run(folded, watermark, loss_log, &mut |table| match table.rows {
                        0 => Ok(()),
                        _ => operator.push(side, table, moment, emit),
                    })?;
                }
                operator.advance(moment, emit)
            }
        }
    }

    fn operators(&mut self) -> Vec<&mut Box<dyn Operator>> {
        match self {
            Self::Passed(_) => Vec::new(),
            Self::Operator {
                operator, inputs, ..
            } => inputs
                .iter_mut()
                .flat_map(Self::operators)
                .chain([operator])
                .collect(),
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Self::Passed(_) => 0,
            Self::Operator {
                operator, inputs, ..
            } => operator.heap_bytes() + inputs.iter().map(Self::heap_bytes).sum::<usize>(),
        }
    }
}
