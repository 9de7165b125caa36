//! The operators that see all the rows of a rowtime at once: `row_number()`, LIMIT, and aggregates with OVER.
//!
//! What they need beside the input's columns is appended to those, so that it passes through the same views, and is
//! removed afterwards.

use std::collections::HashSet;
use std::ops::Range;

use super::form::Form;
use super::interval::interval;
use super::refusal::{refuse, refuse_without_watermark};
use super::relation::{OrderKey, ROW_TIME, Relation, Term};
use super::translator::Translator;
use crate::error::Result;
use crate::query::plan::{Call, Expr};

/// Flink counts a window's rows in 32 bits.
const MAX_ROWS: u64 = i32::MAX as u64;

/// How rows are numbered.
pub struct RowNumbering {
    /// The column whose every value starts the numbers again. With none, they run through the whole input.
    pub rowtime: Option<usize>,
    /// Each value of these also has its own numbers.
    pub partition: Vec<Term>,
    /// The order of the numbers. The rows' own order breaks ties.
    pub order: Vec<OrderKey>,
}

impl Translator {
    /// Appends each row's number, from 1.
    pub fn row_number(&mut self, input: Relation, numbering: RowNumbering) -> Result<Relation> {
        self.top_n(input, numbering, 0..MAX_ROWS)
    }

    /// Of the rows of each rowtime, or of all if there is no rowtime, skips the first `skip` and keeps up to `limit`.
    pub fn limit(
        &mut self,
        input: Relation,
        rowtime: Option<usize>,
        skip: u64,
        limit: Option<u64>,
    ) -> Result<Relation> {
        if skip == 0 && limit.is_none() {
            return Ok(input);
        }
        let end = skip.saturating_add(limit.unwrap_or(MAX_ROWS)).min(MAX_ROWS);
        if end <= skip {
            return refuse(
                "a LIMIT or OFFSET that leaves no row",
                "Flink has no such window",
            );
        }
        let numbering = RowNumbering {
            rowtime,
            partition: Vec::new(),
            order: Vec::new(),
        };
        let mut relation = self.top_n(input, numbering, skip..end)?;
        relation.columns.pop();
        Ok(relation)
    }

    /// Appends each row's number, from 1, and keeps the rows whose index, from 0, is in `kept`.
    ///
    /// This is Flink's window Top-N, which it knows by a ROW_NUMBER over a window and an upper limit on that.
    fn top_n(
        &mut self,
        mut input: Relation,
        numbering: RowNumbering,
        kept: Range<u64>,
    ) -> Result<Relation> {
        let width = input.columns.len();
        let added_keys = numbering.order.len();
        input.columns.extend(numbering.partition);
        input.sort_by(numbering.order);
        let mut rows =
            self.window_by_rowtime(input, numbering.rowtime, "this LIMIT or row_number()")?;

        let mut partition_by = String::from("window_start, window_end");
        for term in rows.columns.drain(width..) {
            partition_by += &format!(", {}", term.sql);
        }
        let order_by = order_by_items(&rows.order);
        // The numbering's order is not the order in which the rows go on.
        rows.order.drain(..added_keys);
        let number = format!("ROW_NUMBER() OVER (PARTITION BY {partition_by} ORDER BY {order_by})");
        rows.columns.push(self.term(number, Form::Int));

        let mut numbered = self.view(rows);
        let number = &numbered.columns[width].sql;
        let conditions = &mut numbered.conditions;
        if kept.start > 0 {
            conditions.push(format!("{number} > {}", kept.start));
        }
        conditions.push(format!("{number} <= {}", kept.end));
        Ok(self.view(numbered))
    }

    /// Appends the result of `call` over all the rows that have the row's rowtime and `partition`.
    pub fn aggregate_over(
        &mut self,
        input: Relation,
        rowtime: usize,
        partition: &[Expr],
        call: &Call,
    ) -> Result<Relation> {
        let mut rows = self.with_named_columns(input);
        let width = rows.columns.len();
        let partition = self.exprs(partition, &rows.columns)?;
        let call_input = self.call_input(call, &rows.columns)?;
        rows.columns.extend(partition);
        rows.columns.push(call_input.column);

        // The rows of a rowtime must share one value of the time attribute.
        if rows.columns[rowtime].is_end_of_input() {
            let windowed = self.window_by_rowtime(rows, Some(rowtime), "this OVER")?;
            rows = self.view(windowed);
        } else if !rows.is_windowed || rows.offset_ms(&rows.columns[rowtime]).is_none() {
            return refuse_without_watermark("this OVER");
        }
        let mut rows = self.single_table(rows);

        let call_column = rows.columns.pop().expect("it was appended above");
        let mut partition_by = rows.columns[rowtime].sql.clone();
        for term in rows.columns.drain(width..) {
            partition_by += &format!(", {}", term.sql);
        }
        // Flink's OVER must be ordered by time. A partition's rows all tie, so any range holds all of them.
        let over = format!(
            " OVER (PARTITION BY {partition_by} ORDER BY {ROW_TIME} \
             RANGE BETWEEN {} PRECEDING AND CURRENT ROW)",
            interval(1)
        );
        let result = self.call_result(call, &call_column, call_input.value_form, &over)?;
        rows.columns.push(result);
        Ok(self.view(rows))
    }
}

/// What follows ORDER BY. A key that repeats an earlier one's term can break no tie, and is left out.
fn order_by_items(keys: &[OrderKey]) -> String {
    let mut seen = HashSet::new();
    let mut items = Vec::new();
    for key in keys {
        if seen.insert(&key.term.sql) {
            items.push(key.sql());
        }
    }
    items.join(", ")
}
