//! Draws the sample of one batch, and counts what that cost and what it left out.

use std::cell::{Cell, RefCell};

use super::context::Context;
use super::emit::{Emit, emit_rising};
use super::expr::Rows;
use super::loss_log::LossLog;
use crate::column::{Column, KeyHash, Table, draw_rows, ranks_below, rows_in, rows_where};
use crate::error::Result;
use crate::query::plan::{Expr, SampleKey};

/// How one batch is sampled, and the counts so far. It serves all the samples of a plan.
pub struct Sampler<'a> {
    /// Above 0, and at most 1.
    pub share: f64,
    /// Where the packets that pass the filters are counted, if the query calls `kept()`.
    pub(super) kept_log: Option<&'a LossLog>,
    /// Gives the time, for [`Self::sampled_work_ns`].
    now_ns: &'a dyn Fn() -> u64,
    /// The number of the next draw for a row that has no key.
    next_draw: Cell<u64>,
    dropped_rows: Cell<usize>,
    /// The packets' numbers, if two samples can drop the same packet. Otherwise it is empty.
    dropped_numbers: RefCell<Vec<i64>>,
    sampled_work_ns: Cell<u64>,
}

/// The columns that a sample's input was given for the counts alone. They come last, in this order.
#[derive(Clone, Copy)]
pub struct CountingColumns {
    pub has_times: bool,
    pub has_numbers: bool,
}

impl<'a> Sampler<'a> {
    /// `batch_number` must differ from batch to batch, or all would keep the packets at the same positions.
    pub fn new(
        share: f64,
        batch_number: u64,
        loss_log: Option<&'a LossLog>,
        now_ns: &'a dyn Fn() -> u64,
    ) -> Self {
        Self {
            share,
            kept_log: loss_log.filter(|log| log.answers_kept()),
            now_ns,
            // A batch has fewer rows than 32 bits can count.
            next_draw: Cell::new(batch_number << u32::BITS),
            dropped_rows: Cell::new(0),
            dropped_numbers: RefCell::default(),
            sampled_work_ns: Cell::new(0),
        }
    }

    /// How many packets passed a filter and were then left out.
    pub fn dropped_packets(&self) -> usize {
        let mut numbers = self.dropped_numbers.borrow_mut();
        if numbers.is_empty() {
            return self.dropped_rows.get();
        }
        // The stable sort merges each sample's sorted run.
        numbers.sort();
        numbers.dedup();
        numbers.len()
    }

    /// The time that was spent on rows after they were sampled. A lower share shortens only this part of the work.
    pub fn sampled_work_ns(&self) -> u64 {
        self.sampled_work_ns.get()
    }

    /// Emits the rows of `table` that are in the sample, without the counting columns. With `passed`, only those rows have
    /// passed the filters.
    pub(super) fn sample(
        &self,
        mut table: Table,
        passed: Option<Vec<u32>>,
        key: &SampleKey,
        counting: CountingColumns,
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        if passed.as_ref().map_or(table.rows, Vec::len) == 0 {
            return Ok(());
        }
        let numbers = table.columns.pop_if(|_| counting.has_numbers);
        let times = table.columns.pop_if(|_| counting.has_times);
        let mut rows = context.rows(&table);
        if let Some(passed) = &passed {
            rows = rows.with_subset(passed);
        }
        let mut sampled = None;
        if self.share < 1.0 {
            let verdicts = self.verdicts(rows, key)?;
            let kept = rows.table_rows(rows_in(&verdicts));
            self.dropped_rows
                .update(|count| count + rows.len() - kept.len());
            if let Some(numbers) = numbers {
                let dropped = rows.table_rows(rows_where(verdicts.iter().map(|kept| !kept)));
                let dropped = numbers.take(&dropped);
                self.dropped_numbers.borrow_mut().extend(dropped.words());
            }
            sampled = Some(kept);
        }
        let kept = sampled.as_ref().or(passed.as_ref());
        if let (Some(log), Some(times)) = (self.kept_log, times) {
            let times_of =
                |rows: Option<&Vec<u32>>| rows.map_or(times.clone(), |rows| times.take(rows));
            log.record_sample(&times_of(passed.as_ref()), &times_of(kept));
        }

        self.timed(|| match kept {
            Some(rows) => emit_rising(context.account, &table, rows, emit),
            None => emit(table),
        })
    }

    /// Does work on rows that have been sampled, and counts its time.
    pub(super) fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let start_ns = (self.now_ns)();
        let result = work();
        self.sampled_work_ns
            .update(|ns| ns + (self.now_ns)().saturating_sub(start_ns));
        result
    }

    /// Whether each row is in the sample.
    fn verdicts(&self, rows: Rows<'_>, key: &SampleKey) -> Result<Vec<bool>> {
        if key.exprs.is_empty() {
            return Ok(self.draw(key.seed, rows.len()));
        }
        let mut verdicts = key_verdicts(rows, key, self.share)?;
        if key.adds_packets {
            for (verdict, is_drawn) in verdicts.iter_mut().zip(self.draw(key.seed, rows.len())) {
                *verdict |= is_drawn;
            }
        }
        Ok(verdicts)
    }

    /// Draws so many rows, each by itself.
    fn draw(&self, seed: u64, rows: usize) -> Vec<bool> {
        let first_draw = self.next_draw.get();
        self.next_draw.set(first_draw + rows as u64);
        let start = KeyHash::new(seed).with_word(first_draw as i64);
        draw_rows(self.share, start, rows)
    }
}

fn key_verdicts(rows: Rows<'_>, key: &SampleKey, share: f64) -> Result<Vec<bool>> {
    let verdicts_of = |rows: Rows<'_>| {
        let values = rows.eval_all(&key.exprs)?;
        Ok(ranks_below(share, key.seed, values.rows, &values.columns))
    };
    // Hashing a row that has not passed takes less than copying one that has, and a bare column can't fail.
    let is_bare = |expr: &Expr| matches!(expr, Expr::Column(_));
    let all = rows.with_all();
    if 2 * rows.len() > all.len() && key.exprs.iter().all(is_bare) {
        return Ok(rows.own_flags(verdicts_of(all)?));
    }
    verdicts_of(rows)
}

/// Drops the rows whose keys the present share has cut since they were admitted. `times` must be rising.
pub fn resample(
    table: &Table,
    key: &SampleKey,
    times: &Column,
    context: Context<'_>,
    emit: Emit<'_>,
) -> Result<()> {
    let Some(log) = context.loss_log.filter(|_| context.share < 1.0) else {
        return emit(table.clone());
    };
    let verdicts = key_verdicts(context.rows(table), key, context.share)?;
    let rows = rows_in(&verdicts);
    log.record_resample(times.words(), context.share, table.rows - rows.len());
    if rows.len() == table.rows {
        return emit(table.clone());
    }
    emit_rising(context.account, table, &rows, emit)
}
