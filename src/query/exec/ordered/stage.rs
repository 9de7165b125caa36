//! The ordered stage, as the engine sees it.

use super::build::{BuildOptions, build_tree};
use super::demand::Demand;
#[cfg(feature = "agents")]
use super::operator::Operator;
use super::tree::Node;
use crate::error::Result;
use crate::memory::Account;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;
use crate::query::exec::loss_log::LossLog;
use crate::query::exec::parallel::{ParallelOutput, ParallelStage};
use crate::query::plan::Plan;

/// Takes the results of a query's batches in order, on one worker at a time.
pub struct OrderedStage {
    root: Node,
    account: Account,
}

/// What the ordered stage is told with a job. [`Context`] describes each.
#[derive(Clone, Copy)]
pub struct JobConditions<'a> {
    pub loss_log: Option<&'a LossLog>,
    pub share: f64,
    pub pause: &'a dyn Fn(),
}

impl Default for JobConditions<'_> {
    /// Nothing is lost, and nothing else has to run.
    fn default() -> Self {
        Self {
            loss_log: None,
            share: 1.0,
            pause: &|| {},
        }
    }
}

impl OrderedStage {
    /// Splits a plan into its two stages, which charge their memory to `account`. Keys of running calls are forgotten
    /// after `ttl_ns` with no row.
    #[cfg(any(test, fuzzing, feature = "agents", feature = "forage"))]
    pub fn build(plan: &Plan, ttl_ns: Option<i64>, account: &Account) -> (ParallelStage, Self) {
        let options = BuildOptions {
            ttl_ns,
            ..BuildOptions::default()
        };
        Self::build_with(plan, options, account)
    }

    /// The same, with all the options.
    pub fn build_with(
        plan: &Plan,
        options: BuildOptions,
        account: &Account,
    ) -> (ParallelStage, Self) {
        let mut parallel = ParallelStage::empty(account);
        let ordered = Self {
            root: build_tree(plan, &Demand::default(), options, &mut parallel),
            account: account.clone(),
        };
        (parallel, ordered)
    }

    /// Takes the next batch's results and the watermark after it, and emits the rows that they release.
    pub fn advance(
        &mut self,
        mut output: ParallelOutput,
        watermark: i64,
        conditions: JobConditions<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        let context = Context {
            account: &self.account,
            loss_log: conditions.loss_log,
            share: conditions.share,
            pause: conditions.pause,
        };
        self.root
            .run(&mut output, watermark, context, &mut |table| {
                (context.pause)();
                emit(table)
            })
    }

    /// With no more packets, it has nothing to do until the watermark is above this.
    pub fn idle_until(&self) -> i64 {
        self.root.idle_until()
    }

    /// Whether a LIMIT has been met, so that no packet can add a row.
    pub fn is_satisfied(&self) -> bool {
        self.root.is_satisfied()
    }
}

#[cfg(feature = "agents")]
impl OrderedStage {
    /// A stage of one operator, whose inputs are the forwarded plans of `parallel`.
    pub fn of_one(operator: Box<dyn Operator>, parallel: &ParallelStage) -> Self {
        Self {
            root: Node::Operator {
                operator,
                inputs: (0..parallel.forwarded.len()).map(Node::Passed).collect(),
                lag_ns: 0,
            },
            account: parallel.account.clone(),
        }
    }

    /// Writes the state of both stages.
    pub fn save(&mut self, writer: &mut StateWriter) -> Result<()> {
        self.root
            .visit(&mut |operator| operator.save(&self.account, writer))
    }

    /// Reads saved state into stages of the same plan that have had no rows.
    pub fn load(&mut self, reader: &mut StateReader<'_>) -> Result<()> {
        self.root
            .visit(&mut |operator| operator.load(&self.account, reader))
    }
}
