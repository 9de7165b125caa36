//! What the joins share: from pairs of rows with equal keys to output, in bounded steps.

use super::operator::Moment;
use crate::column::{Column, NO_ROW, Table};
use crate::error::Result;
use crate::query::exec::{EMIT_ROWS, Emit};
use crate::query::plan::{Expr, JoinKind, Plan};

pub struct Join {
    widths: [usize; 2],
    keys: [Vec<Expr>; 2],
    /// Whether each side's rows come out even with no match.
    outer: [bool; 2],
    residual: Option<Expr>,
}

impl Join {
    pub fn new(
        sides: &[Plan; 2],
        keys: [Vec<Expr>; 2],
        kind: JoinKind,
        residual: Option<Expr>,
    ) -> Self {
        let outer =
            [JoinKind::Left, JoinKind::Right].map(|side| kind == side || kind == JoinKind::Full);
        Self {
            widths: sides.each_ref().map(Plan::width),
            keys,
            outer,
            residual,
        }
    }

    /// The position of a side's first key, which is its time, once the keys are appended.
    pub fn time(&self, side: usize) -> usize {
        self.widths[side]
    }

    pub fn with_keys(&self, side: usize, mut table: Table, moment: Moment<'_>) -> Result<Table> {
        let keys = moment.rows(&table).eval_all(&self.keys[side])?;
        table.columns.extend(keys.columns);
        Ok(table)
    }

    pub fn empty(&self, side: usize) -> Table {
        Table::empty(self.widths[side] + self.keys[side].len())
    }
}

pub fn has_null(keys: &[Column], row: usize) -> bool {
    keys.iter()
        .any(|key| key.valid().is_some_and(|valid| !valid[row]))
}

pub struct Pairs<'a> {
    join: &'a Join,
    tables: [&'a Table; 2],
    moment: Moment<'a>,
    emit: Emit<'a>,
    rows: [Vec<u32>; 2],
    matched: [Vec<bool>; 2],
}

impl<'a> Pairs<'a> {
    pub fn new(join: &'a Join, tables: [&'a Table; 2], moment: Moment<'a>, emit: Emit<'a>) -> Self {
        let matched = [0, 1].map(|side| {
            vec![
                false;
                if join.outer[side] {
                    tables[side].rows
                } else {
                    0
                }
            ]
        });
        Self {
            join,
            tables,
            moment,
            emit,
            rows: Default::default(),
            matched,
        }
    }

    #[inline]
    pub fn offer(&mut self, left: u32, right: u32) -> Result<()> {
        self.rows[0].push(left);
        self.rows[1].push(right);
        if self.rows[0].len() < EMIT_ROWS {
            Ok(())
        } else {
            self.flush()
        }
    }

    /// Hears that every pair with this row has been offered.
    #[inline]
    pub fn finish_row(&mut self, side: usize, row: u32) -> Result<()> {
        match side {
            _ if !self.join.outer[side] => Ok(()),
            0 => self.offer(row, NO_ROW),
            _ => self.offer(NO_ROW, row),
        }
    }

    fn gather(&self, rows: &[Vec<u32>; 2]) -> Table {
        let columns = |side: usize| {
            self.tables[side].columns[..self.join.widths[side]]
                .iter()
                .map(move |column| column.take_or_null(&rows[side]))
        };
        Table::new(rows[0].len(), columns(0).chain(columns(1)).collect())
    }

    pub fn flush(&mut self) -> Result<()> {
        let [left, right] = std::mem::take(&mut self.rows);
        let offered = || left.iter().copied().zip(right.iter().copied());
        let verdicts = self.join.residual.as_ref().map(|residual| {
            let whole: (Vec<_>, Vec<_>) = offered()
                .filter(|&(left, right)| left != NO_ROW && right != NO_ROW)
                .unzip();
            self.moment.rows(&self.gather(&whole.into())).eval(residual)
        });
        let verdicts = verdicts.transpose()?;
        let mut verdicts = verdicts.iter().flat_map(Column::words);
        let [left_matched, right_matched] = &mut self.matched;
        let kept: (Vec<_>, Vec<_>) = offered()
            .filter(|&pair| match pair {
                (left, NO_ROW) => !left_matched[left as usize],
                (NO_ROW, right) => !right_matched[right as usize],
                _ if verdicts.next() == Some(&0) => false,
                (left, right) => {
                    let flags = [
                        left_matched.get_mut(left as usize),
                        right_matched.get_mut(right as usize),
                    ];
                    flags
                        .into_iter()
                        .flatten()
                        .for_each(|matched| *matched = true);
                    true
                }
            })
            .unzip();
        let table = self.gather(&kept.into());
        (self.emit)(table)
    }
}
