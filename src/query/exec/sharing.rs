//! Lets aggregates that differ only in their windows do a batch's work once.
//!
//! Aggregates with the same input, keys and calls form a *family*. The first of them to meet a batch makes its *summary*:
//! the groups of panes so short that they divide every member's. Each member then adds the summary to its own panes, in
//! place of the rows. A summary is charged to its batch and ends with it, so no member's state depends on another. A query
//! that is sampled, or has lost packets of the batch, works alone.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::aggregate::{Panes, SummaryPart};
use super::context::Context;
use super::emit::Emit;
use crate::error::Result;
use crate::memory::{Account, Pool, Reservation};
use crate::query::plan::{Call, Expr, Plan, greatest_common_divisor};

/// A summary with fewer rows than this for each of its groups costs more than it saves. Its family then makes none for
/// [`RESTING_BATCHES`].
const MIN_ROWS_PER_GROUP: usize = 2;
const RESTING_BATCHES: u64 = 31;

/// The families of a run.
#[derive(Default)]
pub struct SharedAggregates {
    families: Vec<Weak<Family>>,
    next_number: u64,
}

/// What the members of a family have in common. The cheapest fields to compare come first.
#[derive(PartialEq)]
struct Signature {
    time_column: Option<usize>,
    keys: Vec<Expr>,
    calls: Vec<Call>,
    input: Plan,
}

struct Family {
    number: u64,
    signature: Signature,
    /// The length of each member's panes.
    pane_lengths_ns: Mutex<Vec<i64>>,
    /// How many members read the last summary that was dropped. Each reader of the next pays one part in this many.
    recent_readers: AtomicU64,
    /// For how many more batches it makes no summary.
    resting_batches: AtomicU64,
    /// Where a summary's memory is counted while it is made. It has no ceiling, since the batch's size bounds it.
    scratch: Account,
}

/// An aggregate's place in its family, which it leaves when this is dropped.
pub struct Membership {
    family: Arc<Family>,
    pane_ns: i64,
}

/// The summaries of one batch.
pub struct BatchSummaries {
    /// By the number of their family.
    slots: Mutex<HashMap<u64, Arc<SummarySlot>>>,
    batch_account: Account,
}

/// Members wait here while one makes the summary. It is `None` if the family rests, or making it failed.
type SummarySlot = OnceLock<Option<Summary>>;

struct Summary {
    family: Arc<Family>,
    pane_ns: i64,
    parts: Vec<SummaryPart>,
    /// The time that it took to make.
    cost_ns: u64,
    readers: AtomicU64,
    _memory: Reservation,
}

/// Gives the rows of a batch that an aggregate takes, with their memory charged to the account.
pub(super) type RunInput<'a> = &'a dyn Fn(&Account, Emit<'_>) -> Result<()>;

/// One job's use of its batch's summaries. The job must have every packet of the batch, unsampled.
pub struct Sharing<'a> {
    summaries: &'a BatchSummaries,
    now_ns: &'a dyn Fn() -> u64,
    /// The time that it spent making summaries or waiting for them, and its part of the cost of those that it read.
    pub spent_ns: Cell<u64>,
    pub owed_ns: Cell<u64>,
}

impl SharedAggregates {
    /// Adds the aggregate whose `panes` take the rows of `input`.
    pub(super) fn join(&mut self, input: &Plan, panes: &Panes) -> Membership {
        let signature = Signature {
            time_column: panes.timing.map(|timing| timing.time_column),
            keys: panes.keys.clone(),
            calls: panes.calls.clone(),
            input: input.clone(),
        };
        self.families.retain(|family| family.strong_count() > 0);
        let mut families = self.families.iter().filter_map(Weak::upgrade);
        let family = match families.find(|family| family.signature == signature) {
            Some(family) => family,
            None => self.add_family(signature),
        };
        let pane_ns = panes.timing.map_or(1, |timing| timing.pane_ns);
        family.pane_lengths_ns.lock().push(pane_ns);
        Membership { family, pane_ns }
    }

    fn add_family(&mut self, signature: Signature) -> Arc<Family> {
        let family = Arc::new(Family {
            number: self.next_number,
            signature,
            pane_lengths_ns: Mutex::default(),
            recent_readers: AtomicU64::new(1),
            resting_batches: AtomicU64::new(0),
            scratch: Account::for_query(&Pool::unlimited()),
        });
        self.next_number += 1;
        self.families.push(Arc::downgrade(&family));
        family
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
        let pane_ns = lengths.iter().copied().reduce(greatest_common_divisor);
        pane_ns.filter(|_| lengths.len() > 1)
    }

    /// Says whether it rests for this batch, and counts the batch.
    fn rests(&self) -> bool {
        let count_down = |batches: u64| batches.checked_sub(1);
        let resting = &self.resting_batches;
        resting.fetch_update(Relaxed, Relaxed, count_down).is_ok()
    }

    /// The parts of a batch's summary, made with the `panes` of any member.
    fn summarize(
        &self,
        panes: &Panes,
        pane_ns: i64,
        run_input: RunInput<'_>,
    ) -> Result<Vec<SummaryPart>> {
        let mut parts = Vec::new();
        let mut rows = 0;
        run_input(&self.scratch, &mut |table| {
            if table.rows > 0 {
                rows += table.rows;
                parts.extend(panes.summarize(&table, pane_ns, Context::plain(&self.scratch))?);
            }
            Ok(())
        })?;
        let groups: usize = parts.iter().map(SummaryPart::group_count).sum();
        if rows < MIN_ROWS_PER_GROUP * groups {
            self.resting_batches.store(RESTING_BATCHES, Relaxed);
        }
        Ok(parts)
    }
}

impl BatchSummaries {
    pub fn new(batch_account: &Account) -> Self {
        Self {
            slots: Mutex::default(),
            batch_account: batch_account.clone(),
        }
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

    /// Gives `add` the parts of the batch's summary for a member, and says whether there is one. The first member to ask
    /// makes it. An error in that is not passed on: each member then works alone, and meets the error itself.
    pub(super) fn add_summary(
        &self,
        member: &Membership,
        panes: &Panes,
        run_input: RunInput<'_>,
        add: impl FnMut(&SummaryPart) -> Result<()>,
    ) -> Result<bool> {
        let family = &member.family;
        let Some(pane_ns) = family.common_pane_ns() else {
            return Ok(false);
        };
        let start_ns = (self.now_ns)();
        let slot = Arc::clone(
            self.summaries
                .slots
                .lock()
                .entry(family.number)
                .or_default(),
        );
        let summary = slot.get_or_init(|| {
            if family.rests() {
                return None;
            }
            let parts = family.summarize(panes, pane_ns, run_input).ok()?;
            let mut memory = self.summaries.batch_account.reservation();
            memory.resize(parts.iter().map(SummaryPart::charged_bytes).sum());
            Some(Summary {
                family: family.clone(),
                pane_ns,
                parts,
                cost_ns: (self.now_ns)() - start_ns,
                readers: AtomicU64::new(0),
                _memory: memory,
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
