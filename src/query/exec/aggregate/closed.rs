//! The groups of one or more closed panes or windows: each once, in order of time, and not always of their keys.

use std::ops::Range;

use super::pane_store::{OpenPane, with_pane};
use super::partial::PartialAggregate;
use crate::column::Table;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
use crate::query::exec::emit::{ranges, row_list, rows_per_emit};
use crate::query::exec::sorting::{ascending, sorted_order};
use crate::query::plan::Call;

pub enum ClosedGroups<'a> {
    /// The groups of each time are in order of their keys.
    Sorted(PartialAggregate),
    /// Some groups of a partial aggregate, whose panes had no others.
    Part(&'a PartialAggregate, Range<usize>),
    /// One pane, whose keys are still in its index.
    Indexed(i64, Box<OpenPane>),
}

impl ClosedGroups<'_> {
    /// What has their accumulators.
    pub fn partial(&self) -> &PartialAggregate {
        match self {
            Self::Sorted(partial) => partial,
            Self::Part(partial, _) => partial,
            Self::Indexed(_, open) => &open.partial,
        }
    }

    /// Their numbers in [`Self::partial`].
    fn groups(&self) -> Range<usize> {
        match self {
            Self::Sorted(partial) => 0..partial.group_count(),
            Self::Part(_, groups) => groups.clone(),
            Self::Indexed(_, open) => 0..open.index.len(),
        }
    }

    /// How many groups to read at a time.
    pub fn groups_per_slice(&self) -> usize {
        match self {
            Self::Indexed(_, open) => rows_per_emit(open.index.len(), open.charged_bytes()),
            _ => rows_per_emit(self.partial().group_count(), self.partial().charged_bytes()),
        }
    }

    /// All the groups, as they lie.
    pub fn slices(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(self.groups(), self.groups_per_slice())
    }

    /// The time and the keys of each group of a slice.
    pub fn keys_in(&self, account: &Account, groups: Range<usize>) -> Result<Charged<Table>> {
        match self {
            Self::Indexed(..) => self.keys_at(account, &row_list(groups)),
            _ => Ok(Charged::new(account, self.partial().keys.slice(groups))),
        }
    }

    /// The same for any groups.
    pub fn keys_at(&self, account: &Account, groups: &[u32]) -> Result<Charged<Table>> {
        match self {
            Self::Indexed(pane, open) => with_pane(*pane, open.index.keys_at(groups)?),
            _ => Charged::take_from(account, &self.partial().keys, groups),
        }
    }

    /// All the groups, in order of time and then of their keys.
    pub fn order(&self, account: &Account) -> Result<Charged<Vec<u32>>> {
        if let Self::Indexed(_, open) = self {
            return open.index.order();
        }
        let groups = self.groups();
        let keys = self.keys_in(account, groups.clone())?;
        let mut order = sorted_order(account, keys.rows, &ascending(&keys.columns))?;
        for group in order.in_place() {
            *group += groups.start as u32;
        }
        Ok(order)
    }

    pub fn into_partial(self, account: &Account, calls: &[Call]) -> Result<PartialAggregate> {
        match self {
            Self::Sorted(partial) => Ok(partial),
            Self::Part(source, groups) => {
                let mut copy = PartialAggregate::new(account, calls);
                copy.copy_range(source, groups)?;
                Ok(copy)
            }
            Self::Indexed(pane, open) => Ok(open.seal(pane)?.partial),
        }
    }
}
