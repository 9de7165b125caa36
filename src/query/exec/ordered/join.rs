//! What the joins share: the way from pairs of rows with equal keys to output, in slices of bounded size.
//!
//! A join keeps each side's rows with the values of its keys appended. The first key is the side's time.

use std::ops::Range;

use crate::column::{Column, NO_ROW, Table};
use crate::error::Result;
use crate::memory::Reservation;
use crate::query::exec::charged::{Charged, take_bytes};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_ROWS, Emit, emit_charged, slices};
use crate::query::plan::{Expr, JoinKind, Plan};

/// The number of a join's left input.
pub const LEFT_INPUT: usize = 0;

pub struct Join {
    pub left: JoinSide,
    pub right: JoinSide,
    /// What a pair must satisfy besides having equal keys.
    residual: Option<Expr>,
}

pub struct JoinSide {
    /// How many columns its rows have before the keys.
    width: usize,
    keys: Vec<Expr>,
    /// Whether its rows come out even with no match.
    is_outer: bool,
}

impl Join {
    pub fn new(
        sides: &[Plan; 2],
        keys: [Vec<Expr>; 2],
        kind: JoinKind,
        residual: Option<Expr>,
    ) -> Self {
        let [left_plan, right_plan] = sides;
        let [left_keys, right_keys] = keys;
        Self {
            left: JoinSide {
                width: left_plan.width(),
                keys: left_keys,
                is_outer: matches!(kind, JoinKind::Left | JoinKind::Full),
            },
            right: JoinSide {
                width: right_plan.width(),
                keys: right_keys,
                is_outer: matches!(kind, JoinKind::Right | JoinKind::Full),
            },
            residual,
        }
    }
}

impl JoinSide {
    pub fn time_column(&self) -> usize {
        self.width
    }

    pub fn width_with_keys(&self) -> usize {
        self.width + self.keys.len()
    }

    pub fn with_keys(&self, mut table: Table, context: Context<'_>) -> Result<Table> {
        let keys = context.rows(&table).eval_all(&self.keys)?;
        table.columns.extend(keys.columns);
        Ok(table)
    }

    /// The keys of rows that have them appended, the time included.
    pub fn keys_of(&self, table: &Table) -> Table {
        Table::new(table.rows, table.columns[self.width..].to_vec())
    }

    /// A flag for each row if the side is outer. An inner side needs none.
    fn match_flags(&self, table: &Table) -> usize {
        if self.is_outer { table.rows } else { 0 }
    }
}

/// A NULL key equals nothing.
pub fn has_null(keys: &[Column], row: usize) -> bool {
    keys.iter()
        .any(|key| key.valid().is_some_and(|valid| !valid[row]))
}

/// Pairs of rows, as two lists of equal length. [`NO_ROW`] stands for NULLs.
#[derive(Default)]
struct RowPairs {
    left: Vec<u32>,
    right: Vec<u32>,
}

impl RowPairs {
    fn with_capacity(pairs: usize) -> Self {
        Self {
            left: Vec::with_capacity(pairs),
            right: Vec::with_capacity(pairs),
        }
    }

    #[inline]
    fn push(&mut self, left: u32, right: u32) {
        self.left.push(left);
        self.right.push(right);
    }
}

/// Collects candidate pairs from two tables, and emits those that join, in the order offered.
pub struct JoinOutput<'a> {
    join: &'a Join,
    /// Each side's columns, without its keys.
    left_columns: &'a [Column],
    right_columns: &'a [Column],
    context: Context<'a>,
    emit: Emit<'a>,
    /// The pairs since the last flush. One with [`NO_ROW`] comes out only if its row has had no match.
    offered: RowPairs,
    /// For each row of an outer side, whether it has had a match. Empty for an inner side.
    left_matched: Vec<bool>,
    right_matched: Vec<bool>,
    _flags_reservation: Reservation,
}

impl<'a> JoinOutput<'a> {
    pub fn new(
        join: &'a Join,
        left: &'a Table,
        right: &'a Table,
        context: Context<'a>,
        emit: Emit<'a>,
    ) -> Result<Self> {
        let left_flags = join.left.match_flags(left);
        let right_flags = join.right.match_flags(right);
        Ok(Self {
            _flags_reservation: context.account.try_reserve(left_flags + right_flags)?,
            join,
            left_columns: &left.columns[..join.left.width],
            right_columns: &right.columns[..join.right.width],
            context,
            emit,
            offered: RowPairs::default(),
            left_matched: vec![false; left_flags],
            right_matched: vec![false; right_flags],
        })
    }

    /// Offers two rows whose keys are equal.
    #[inline]
    pub fn offer(&mut self, left: u32, right: u32) -> Result<()> {
        self.offered.push(left, right);
        if self.offered.left.len() < EMIT_ROWS {
            Ok(())
        } else {
            self.flush()
        }
    }

    /// Every pair with this left row has been offered.
    #[inline]
    pub fn finish_left_row(&mut self, row: u32) -> Result<()> {
        if self.join.left.is_outer {
            self.offer(row, NO_ROW)?;
        }
        Ok(())
    }

    /// Every pair with this right row has been offered.
    #[inline]
    pub fn finish_right_row(&mut self, row: u32) -> Result<()> {
        if self.join.right.is_outer {
            self.offer(NO_ROW, row)?;
        }
        Ok(())
    }

    /// Emits what joins among the pairs so far. It must be called after the last offer.
    pub fn flush(&mut self) -> Result<()> {
        let offered = std::mem::take(&mut self.offered);
        let bytes_of = |range: Range<usize>| {
            self.joined_bytes(&offered.left[range.clone()], &offered.right[range])
        };
        let ranges: Vec<Range<usize>> = slices(offered.left.len(), bytes_of).collect();
        for range in ranges {
            let kept = self.keep_joining(&offered.left[range.clone()], &offered.right[range])?;
            emit_charged(self.joined_rows(&kept)?, self.emit)?;
        }
        Ok(())
    }

    /// The pairs that come out, of those with these `left` and `right` rows.
    fn keep_joining(&mut self, left: &[u32], right: &[u32]) -> Result<RowPairs> {
        let verdicts = self.residual_verdicts(left, right)?;
        let mut verdicts = verdicts.words().iter();
        let mut kept = RowPairs::with_capacity(left.len());
        for (&left, &right) in left.iter().zip(right) {
            let comes_out = if right == NO_ROW {
                !self.left_matched[left as usize]
            } else if left == NO_ROW {
                !self.right_matched[right as usize]
            } else if verdicts.next() == Some(&0) {
                false
            } else {
                if let Some(matched) = self.left_matched.get_mut(left as usize) {
                    *matched = true;
                }
                if let Some(matched) = self.right_matched.get_mut(right as usize) {
                    *matched = true;
                }
                true
            };
            if comes_out {
                kept.push(left, right);
            }
        }
        Ok(kept)
    }

    /// The residual condition for each pair that has both its rows. It is empty if there is no such condition.
    fn residual_verdicts(&self, left: &[u32], right: &[u32]) -> Result<Column> {
        let Some(residual) = &self.join.residual else {
            return Ok(Column::default());
        };
        let mut complete = RowPairs::with_capacity(left.len());
        for (&left, &right) in left.iter().zip(right) {
            if left != NO_ROW && right != NO_ROW {
                complete.push(left, right);
            }
        }
        let table = self.joined_rows(&complete)?;
        self.context.rows(&table).eval(residual)
    }

    fn joined_bytes(&self, left: &[u32], right: &[u32]) -> usize {
        take_bytes(self.left_columns, left) + take_bytes(self.right_columns, right)
    }

    fn joined_rows(&self, pairs: &RowPairs) -> Result<Charged<Table>> {
        let bytes = self.joined_bytes(&pairs.left, &pairs.right);
        Charged::build(self.context.account, bytes, || {
            let mut columns = Vec::new();
            for column in self.left_columns {
                columns.push(column.take_or_null(&pairs.left));
            }
            for column in self.right_columns {
                columns.push(column.take_or_null(&pairs.right));
            }
            Ok(Table::new(pairs.left.len(), columns))
        })
    }
}
