//! One call's state for many groups, updated a batch at a time, as in DataFusion's `GroupsAccumulator`.

use std::any::Any;

use super::sampled::{DistinctEstimate, ValueSample};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};

/// The group of each row.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    /// All rows are in this one group.
    All(u32),
    Each(&'a [u32]),
}

/// Rows in the order in which a running call sees them. Each slice has an entry for each row.
#[derive(Clone, Copy)]
pub struct RunningRows<'a> {
    pub groups: &'a [u32],
    pub arguments: &'a Table,
    /// Whether the row is added. One that is not still gets a result.
    pub counted: &'a [bool],
    /// Neighbouring rows with the same number here are all added before any of them gets its result. With `None`,
    /// each row gets its result at once.
    pub peers: Option<&'a [i64]>,
}

/// Groups are numbered from 0. An implementation charges its own memory.
pub trait Accumulators: Any + Send + Sync {
    /// Adds empty groups, until there are `groups` in all.
    fn grow_to(&mut self, groups: usize) -> Result<()>;

    fn update(&mut self, groups: Groups<'_>, arguments: &Table) -> Result<()>;

    /// Merges `other`'s group `from[i]` into the group `into[i]`, for each `i`.
    fn merge(&mut self, other: &dyn Accumulators, from: &[u32], into: &[u32]) -> Result<()>;

    /// Frees the tables that only an update needs. They are made again if one comes.
    fn drop_buckets(&mut self) -> Result<()> {
        Ok(())
    }

    /// Keeps only these groups, which rise, and numbers them anew.
    fn retain(&mut self, groups: &[u32]) -> Result<()>;

    /// Its call's results for the states of `source`. That is itself, or belongs to a call that keeps the same state.
    fn results(
        &self,
        source: &dyn Accumulators,
        account: &Account,
        groups: &[u32],
    ) -> Result<Charged<Column>>;

    /// Adds the rows in order, and gives each its group's result so far.
    fn running(&mut self, account: &Account, rows: RunningRows<'_>) -> Result<Charged<Column>>;

    /// For a distinct count, each group's estimate from those of its values that are in its sample.
    fn estimate_distinct(
        &self,
        groups: &[u32],
        samples: &[ValueSample],
    ) -> Result<Vec<DistinctEstimate>>;

    fn charged_bytes(&self) -> usize;

    #[cfg(feature = "agents")]
    fn save(&self, writer: &mut StateWriter) -> Result<()>;

    /// Fills groups that have been added and are still empty.
    #[cfg(feature = "agents")]
    fn load(&mut self, reader: &mut StateReader<'_>) -> Result<()>;
}

/// The other side of a merge, as its own type.
pub fn downcast<T: Accumulators>(other: &dyn Accumulators) -> &T {
    (other as &dyn Any)
        .downcast_ref()
        .expect("only accumulators of the same call are merged")
}
