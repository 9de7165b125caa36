//! Sessions whose keys are divided among partitions, so that several threads can work on one query's at once.
//!
//! The parallel stage gives each row the rank of its key, as a last column. Each partition takes the rows of one range of
//! ranks, and holds and groups them by itself. Only the merge of the ended sessions is left to one thread, and it gives
//! the rows in the order that a single partition would.

use std::ops::Range;

use super::helpers::{Helpers, Task};
use super::hold::Hold;
use super::keyed::KeyedGroups;
use super::operator::Operator;
use super::sessions::Sessions;
use crate::column::time::END;
use crate::column::{Table, float_to_word, mask_of, rows_in};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{Emit, emit_rows};
use crate::query::exec::sorting::{ascending, order_ties, sorted_order};
use crate::query::plan::{AGGREGATE_KEYS_COLUMN, Expr, Function, Grouping, LossFunction, Plan};

/// With fewer new rows, waking other threads takes longer than the work does.
const MIN_ROWS_TO_SPREAD: usize = 1024;

/// Dividing the rows costs time, and sessions are at most about half of a query's work. So there is one partition for
/// this many threads.
const THREADS_PER_PARTITION: usize = 2;

/// With more, a partition's part of a batch would be too small to pay for waking a thread.
const MAX_PARTITIONS: usize = 8;

pub struct PartitionedSessions {
    partitions: Vec<Partition>,
    /// The rows since the last advance, with their ranks.
    pushed: Vec<Charged<Table>>,
    /// Where the results have their keys.
    key_columns: Vec<usize>,
    run_all: fn(Vec<Task<'_>>),
}

struct Partition {
    /// As words.
    ranks: Range<i64>,
    hold: Hold,
    sessions: Sessions,
}

impl PartitionedSessions {
    /// The operator for an aggregate over sessions of packets, and the stateless plan that is to feed it. `None` for any
    /// other plan, for few threads, and unless some key is a bare column, whose rank can't fail.
    pub fn of(plan: &Plan, helpers: Helpers, account: &Account) -> Option<(Self, Plan)> {
        let count = (helpers.threads / THREADS_PER_PARTITION).min(MAX_PARTITIONS);
        if count < 2 {
            return None;
        }
        let &Plan::Aggregate {
            ref input,
            grouping: Grouping::Sessions { time, gap_ns, .. },
            ref keys,
            ref calls,
        } = plan
        else {
            return None;
        };
        let packets = input.inputs().first().filter(|rows| rows.is_stateless())?;
        let mut ranked_keys = keys.clone();
        ranked_keys.retain(|key| matches!(key, Expr::Column(_)));
        if ranked_keys.is_empty() || **input != packets.clone().in_order_of(time, plan.lag_ns()) {
            return None;
        }
        let rank = Function::Loss(LossFunction::Rank(helpers.seed));
        let mut exprs: Vec<Expr> = (0..packets.width()).map(Expr::Column).collect();
        exprs.push(Expr::Apply(rank, ranked_keys));

        let first_rank = |partition: usize| float_to_word(partition as f64 / count as f64);
        let new_partition = |partition| {
            let groups = KeyedGroups::new(account, time, Some(gap_ns), keys.clone(), calls.clone());
            Partition {
                ranks: first_rank(partition)..first_rank(partition + 1),
                hold: Hold::new(Some(time)),
                sessions: Sessions::new(groups),
            }
        };
        let operator = Self {
            partitions: (0..count).map(new_partition).collect(),
            pushed: Vec::new(),
            key_columns: (AGGREGATE_KEYS_COLUMN..).take(keys.len()).collect(),
            run_all: helpers.run_all,
        };
        Some((operator, packets.clone().project(exprs)))
    }

    /// Emits the sessions of all partitions, in order of rowtime and keys.
    fn emit_merged(&self, ended: &Table, account: &Account, emit: Emit<'_>) -> Result<()> {
        let Some(rowtimes) = ended.columns.first() else {
            return Ok(());
        };
        let mut order = sorted_order(account, ended.rows, &ascending([rowtimes]))?;
        let rowtimes = rowtimes.words();
        let keys_of =
            |rows: &[u32]| Charged::take_from(account, &ended.pick(&self.key_columns), rows);
        order_ties(
            account,
            order.in_place(),
            |row| rowtimes[row as usize],
            keys_of,
        )?;
        emit_rows(account, ended, &order, emit)
    }
}

impl Partition {
    /// Takes its own rows of `tables`, and returns the sessions that `watermark` ends.
    fn advance(
        &mut self,
        tables: &[Charged<Table>],
        watermark: i64,
        account: &Account,
    ) -> Result<Charged<Table>> {
        for table in tables {
            let mut table = Table::clone(table);
            let ranks = table.columns.pop().expect("the last column has the ranks");
            let Range { start, end } = self.ranks;
            let rows = rows_in(&mask_of(ranks.words(), |rank| {
                (start <= rank) & (rank < end)
            }));
            self.hold
                .push(account, &*Charged::take_from(account, &table, &rows)?)?;
        }
        let context = Context::plain(account);
        let mut ended = Charged::empty(account);
        let mut keep = |sessions: Table| ended.append(&sessions);
        self.hold.release_to(account, watermark, &mut |table| {
            self.sessions.push(0, table, context, &mut keep)
        })?;
        self.sessions.advance(watermark, context, &mut keep)?;
        Ok(ended)
    }
}

impl Operator for PartitionedSessions {
    fn push(&mut self, _: usize, table: Table, context: Context<'_>, _: Emit<'_>) -> Result<()> {
        self.pushed.push(Charged::adopt(context.account, table)?);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, context: Context<'_>, emit: Emit<'_>) -> Result<()> {
        let account = context.account;
        let pushed = std::mem::take(&mut self.pushed);
        let tables = &pushed[..];
        let mut results =
            Vec::from_iter(self.partitions.iter().map(|_| Ok(Charged::empty(account))));
        let mut tasks: Vec<Task<'_>> = Vec::new();
        for (partition, result) in self.partitions.iter_mut().zip(&mut results) {
            tasks.push(Box::new(move || {
                *result = partition.advance(tables, watermark, account);
            }));
        }
        let new_rows: usize = tables.iter().map(|table| table.rows).sum();
        if new_rows >= MIN_ROWS_TO_SPREAD || watermark == END {
            (self.run_all)(tasks);
        } else {
            for task in tasks {
                task();
            }
        }
        drop(pushed);

        let mut ended = Charged::empty(account);
        for result in results {
            ended.absorb(result?)?;
        }
        self.emit_merged(&ended, account, emit)
    }

    fn idle_until(&self) -> i64 {
        let idle_until =
            |each: &Partition| each.hold.first_rowtime().min(each.sessions.idle_until());
        self.partitions.iter().map(idle_until).fold(END, i64::min)
    }

    #[cfg(feature = "agents")]
    fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        for partition in &self.partitions {
            partition.hold.save(writer);
            partition.sessions.save(account, writer)?;
        }
        Ok(())
    }

    #[cfg(feature = "agents")]
    fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        for partition in &mut self.partitions {
            partition.hold.load(account, reader)?;
            partition.sessions.load(account, reader)?;
        }
        Ok(())
    }
}
