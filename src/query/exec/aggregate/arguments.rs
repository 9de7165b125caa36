//! A call's arguments for some rows, and which of those rows count.

use super::accumulator::{Accumulators, Groups, RunningRows};
use crate::column::{Column, Table, intersect, rows_in};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
use crate::query::exec::expr::Rows;
use crate::query::plan::{Call, Extent};

pub struct Arguments {
    /// A column for each argument.
    pub values: Table,
    /// Which rows pass the call's FILTER and its rule on NULLs; `None` if all do.
    counted: Option<Vec<bool>>,
}

impl Arguments {
    pub fn of(call: &Call, rows: Rows<'_>) -> Result<Self> {
        let mut values = rows.eval_all(&call.arguments)?;
        let filter = call.filter.as_ref();
        let mut counted = filter.map(|filter| rows.verdicts(filter)).transpose()?;
        let strict_columns = &values.columns[..call.kind.strict_arguments(values.columns.len())];
        for valid in strict_columns.iter().filter_map(Column::valid) {
            intersect(
                counted.get_or_insert_with(|| vec![true; values.rows]),
                valid,
            );
        }
        // Every row moves a frame on, so there a last argument says whether it counts.
        if let Extent::Last(_) = call.extent {
            let flags = counted.take().unwrap_or_else(|| vec![true; values.rows]);
            let words: Vec<i64> = flags.into_iter().map(i64::from).collect();
            values.columns.push(words.into());
        }
        Ok(Self { values, counted })
    }

    /// Adds the rows that count to their groups.
    pub fn update(&self, accumulators: &mut dyn Accumulators, groups: Groups<'_>) -> Result<()> {
        let Some(counted) = &self.counted else {
            return accumulators.update(groups, &self.values);
        };
        let rows = rows_in(counted);
        if rows.is_empty() {
            return Ok(());
        }
        let values = self.values.take_rising(&rows);
        match groups {
            Groups::All(_) => accumulators.update(groups, &values),
            Groups::Each(all) => {
                let groups: Vec<u32> = rows.iter().map(|&row| all[row as usize]).collect();
                accumulators.update(Groups::Each(&groups), &values)
            }
        }
    }

    /// Each row's result so far. See [`RunningRows`] for `groups` and `peers`.
    pub fn running(
        self,
        account: &Account,
        accumulators: &mut dyn Accumulators,
        groups: &[u32],
        peers: Option<&[i64]>,
    ) -> Result<Charged<Column>> {
        let counted = self.counted.unwrap_or_else(|| vec![true; groups.len()]);
        let rows = RunningRows {
            groups,
            arguments: &self.values,
            counted: &counted,
            peers,
        };
        accumulators.running(account, rows)
    }
}
