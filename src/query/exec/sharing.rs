//! Lets aggregates that differ only in their windows do a batch's work once.
//!
//! Aggregates with the same input, keys and calls form a *family*. The first of them to meet a batch makes its *summary*:
//! the groups of panes so short that they divide every member's. Each member then adds the summary to its own panes, in
//! place of the rows. So no state is shared beyond one batch. A query that is sampled, or has lost packets of the batch,
//! works alone, and one that fails or is removed takes nothing from the others.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::aggregate::{Panes, PartialAggregate};
use crate::error::Result;
use crate::query::plan::{Call, Expr, Plan, WindowShape};

/// The families of a run.
#[derive(Default)]
pub struct SharedAggregates {
    families: Vec<Weak<Family>>,
    next_number: u64,
}

struct Family {
    number: u64,
    plan: Plan,
    keys: Vec<Expr>,
    calls: Vec<Call>,
    time_column: Option<usize>,
    /// The length of each member's panes.
    pane_lengths_ns: Mutex<Vec<i64>>,
    /// How many members read the last summary that was dropped. Each reader of the next pays one part in this many.
    recent_readers: AtomicU64,
}

/// An aggregate's place in its family, which it leaves when this is dropped.
pub struct Membership {
    family: Arc<Family>,
    pane_ns: i64,
}

/// The summaries of one batch, by the number of their family. One is `None` if it could not be made.
#[derive(Default)]
pub struct BatchSummaries(Mutex<HashMap<u64, Arc<OnceLock<Option<Summary>>>>>);

struct Summary {
    family: Arc<Family>,
    pane_ns: i64,
    parts: Vec<PartialAggregate>,
    /// The time that it took to make.
    cost_ns: u64,
    readers: AtomicU64,
}

/// One job's use of its batch's summaries. The job must have every packet of the batch, unsampled.
pub struct Sharing<'a> {
    summaries: &'a BatchSummaries,
    now_ns: &'a dyn Fn() -> u64,
    /// The time that it spent making summaries or waiting for them, and its part of the cost of those that it read.
    pub spent_ns: Cell<u64>,
    pub owed_ns: Cell<u64>,
}

impl SharedAggregates {
    /// Adds the aggregate whose `panes` take the rows of `plan`.
    pub(super) fn join(&mut self, plan: &Plan, panes: &Panes) -> Membership {
        self.families.retain(|family| family.strong_count() > 0);
        let time_column = panes.timing.map(|timing| timing.time_column);
        let is_alike = |family: &Arc<Family>| {
            (
                &family.keys,
                &family.calls,
                family.time_column,
                &family.plan,
            ) == (&panes.keys, &panes.calls, time_column, plan)
        };
        let known = self
            .families
            .iter()
            .filter_map(Weak::upgrade)
            .find(is_alike);
        let family = known.unwrap_or_else(|| {
            let family = Arc::new(Family {
                number: self.next_number,
                plan: plan.clone(),
                keys: panes.keys.clone(),
                calls: panes.calls.clone(),
                time_column,
                pane_lengths_ns: Mutex::default(),
                recent_readers: AtomicU64::new(1),
            });
            self.next_number += 1;
            self.families.push(Arc::downgrade(&family));
            family
        });
        let pane_ns = panes.timing.map_or(1, |timing| timing.pane_ns);
        family.pane_lengths_ns.lock().push(pane_ns);
        Membership { family, pane_ns }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut lengths = self.family.pane_lengths_ns.lock();
        if let Some(position) = lengths.iter().position(|&ns| ns == self.pane_ns) {
            lengths.swap_remove(position);
        }
    }
}

impl Family {
    /// The longest span that divides the panes of all members; `None` unless there are several.
    fn common_pane_ns(&self) -> Option<i64> {
        let lengths = self.pane_lengths_ns.lock();
        let common = |slide_ns, size_ns| WindowShape { slide_ns, size_ns }.pane_ns();
        let pane_ns = lengths.iter().copied().reduce(common);
        pane_ns.filter(|_| lengths.len() > 1)
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        let readers = self.readers.load(Relaxed).max(1);
        self.family.recent_readers.store(readers, Relaxed);
    }
}

impl<'a> Sharing<'a> {
    pub fn new(summaries: &'a BatchSummaries, now_ns: &'a dyn Fn() -> u64) -> Self {
        Self {
            summaries,
            now_ns,
            spent_ns: Cell::new(0),
            owed_ns: Cell::new(0),
        }
    }

    /// Gives `add` the batch's summary for a member, and says whether there is one. If it is the first to ask, `summarize`
    /// makes that, in panes of the length that it is given.
    ///
    /// An error of `summarize` is not passed on. Each member then works alone, and meets the error itself if it is its own.
    pub(super) fn add_summary(
        &self,
        member: &Membership,
        summarize: impl FnOnce(i64) -> Result<Vec<PartialAggregate>>,
        add: impl FnMut(&PartialAggregate) -> Result<()>,
    ) -> Result<bool> {
        let family = &member.family;
        let Some(pane_ns) = family.common_pane_ns() else {
            return Ok(false);
        };
        let start_ns = (self.now_ns)();
        let slot = Arc::clone(self.summaries.0.lock().entry(family.number).or_default());
        let summary = slot.get_or_init(|| {
            Some(Summary {
                parts: summarize(pane_ns).ok()?,
                family: family.clone(),
                pane_ns,
                cost_ns: (self.now_ns)() - start_ns,
                readers: AtomicU64::new(0),
            })
        });
        // The summary may be older than this member.
        let divides_panes = |summary: &&Summary| member.pane_ns % summary.pane_ns == 0;
        let Some(summary) = summary.as_ref().filter(divides_panes) else {
            return Ok(false);
        };
        summary.readers.fetch_add(1, Relaxed);
        let part_ns = summary.cost_ns / family.recent_readers.load(Relaxed);
        self.spent_ns.update(|ns| ns + (self.now_ns)() - start_ns);
        self.owed_ns.update(|ns| ns + part_ns);
        summary.parts.iter().try_for_each(add)?;
        Ok(true)
    }
}
