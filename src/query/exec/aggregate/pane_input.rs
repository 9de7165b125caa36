//! What can be added to a pane: rows, or groups that have been aggregated already.

use std::ops::Range;

use super::accumulator::Groups;
use super::partial::PartialAggregate;
use crate::column::Table;
use crate::error::Result;
use crate::query::exec::context::Context;
use crate::query::exec::emit::row_list;
use crate::query::plan::{Call, Expr};

pub enum PaneInput<'a> {
    Rows(Table),
    /// They have the keys and the calls of the pane.
    Groups(&'a PartialAggregate, Range<usize>),
}

impl PaneInput<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Rows(table) => table.rows,
            Self::Groups(_, groups) => groups.len(),
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Rows(table) => Self::Rows(table.slice(range)),
            Self::Groups(source, groups) => {
                Self::Groups(source, groups.start + range.start..groups.start + range.end)
            }
        }
    }

    pub fn keys(&self, exprs: &[Expr], context: Context<'_>) -> Result<Table> {
        match self {
            Self::Rows(table) => context.rows(table).eval_all(exprs),
            Self::Groups(source, groups) => {
                let mut keys = source.keys.slice(groups.clone());
                let _times = keys.columns.remove(0);
                Ok(keys)
            }
        }
    }

    /// Adds each row or group to its group of `partial`.
    pub fn add_to(
        &self,
        partial: &mut PartialAggregate,
        groups: Groups<'_>,
        calls: &[Call],
        context: Context<'_>,
    ) -> Result<()> {
        match self {
            Self::Rows(table) => partial.update(calls, context.rows(table), groups),
            Self::Groups(source, from) => {
                let into = match groups {
                    Groups::All(group) => &vec![group; from.len()],
                    Groups::Each(groups) => groups,
                };
                partial.merge(source, &row_list(from.clone()), into)
            }
        }
    }
}
