//! The one owner of loss. It decides which packets each query gets, and names the cause of each that it doesn't.
//!
//! [`Admission`] is a state machine with no clock or lock. The engine and the simulator tell it the time and the
//! lengths of the queues, and do as it says. A packet can be lost at two points:
//!
//! - On arrival, in [`Admission::admit`]: the query has failed or is suspended, the reader is catching up, or the
//!   buffer has no room. This loss is unplanned.
//! - After the query's filters, by sampling. [`Admission::share`] gives the share, which `shares` sets by the load and
//!   `memory` by the size of the state. The query's plan says which packets make that share.
//!
//! At top speed the engine reads no more than [`Admission::room`], so only a failed query loses packets.

mod fair_shares;
mod memory;
mod priority;
mod query_share;
mod reader_lag;
mod shares;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use self::fair_shares::{Need, fair_shares, total};
pub use self::memory::StateSize;
use self::priority::Goal;
use self::query_share::QueryShare;
pub use self::query_share::SampleUnit;
use self::reader_lag::ReaderLag;
pub use self::reader_lag::{ReaderAdvice, ReaderProgress};
use self::shares::Shares;
use crate::column::Selection;
use crate::control::qos::{LossCause, QueryStats, Settings, Work};

/// Packets gather into a batch for at least this long. Shorter batches would cost more than their packets.
const MIN_GATHER_NS: u64 = 1_000_000;

/// They gather for at most one part in this many of the target. In overload a batch takes as long again to process,
/// and the other half of the target is left for the backlog and for noise.
const GATHER_PARTS_OF_TARGET: u64 = 4;

/// However long the target, they gather for no longer than this. A batch's fixed costs are negligible by then.
const MAX_GATHER_NS: u64 = 25_000_000;

/// In overload, the backlog stands for at most this part of the target, however large the buffer.
const MAX_BACKLOG_PART_OF_TARGET: f64 = 0.32;

/// The longest time for which packets gather under this target.
pub fn max_gather_ns(target_ns: u64) -> u64 {
    (target_ns / GATHER_PARTS_OF_TARGET).clamp(MIN_GATHER_NS, MAX_GATHER_NS)
}

/// How long packets gather under a tuner that holds this target.
pub fn gather_ns(quantum_ns: u64, target_ns: u64) -> u64 {
    quantum_ns.clamp(MIN_GATHER_NS, max_gather_ns(target_ns))
}

/// How a run sheds what it has no time for.
#[derive(Clone, Copy, Default)]
pub enum Shedding {
    /// A full buffer drops the packets that come.
    #[default]
    TailDrop,
    /// Queries are sampled so that the target holds.
    Sampling {
        /// The most workers that a tuner would use.
        max_workers: u64,
        /// Whether the user holds the buffer. It then drops what doesn't fit, and sampling keeps it half full.
        is_buffer_held: bool,
    },
}

/// The settings in force, and what follows from them for each query. Queries are numbered from 0.
#[derive(Default)]
pub struct Admission {
    shedding: Shedding,
    settings: Settings,
    queries: Vec<QueryLimits>,
    /// How many of them are running.
    running_count: usize,
    shares: Shares,
    reader_lag: ReaderLag,
}

#[derive(Clone, Copy)]
struct QueryLimits {
    status: QueryStatus,
    priority: i64,
    /// Whether it is beyond the number of active queries, and gets no packets.
    is_suspended: bool,
    share: QueryShare,
}

/// A batch, as it is about to be admitted.
#[derive(Clone, Copy)]
pub struct Offer {
    pub packets: usize,
    pub now_ns: u64,
    /// How long ago its last packet was due.
    pub lag_ns: u64,
    pub target_ns: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum QueryStatus {
    Running,
    /// It is still offered every packet, so that what it misses is counted.
    Failed,
    /// A reload has removed it, and it is offered nothing.
    Removed,
}

/// What is short when a batch arrives, apart from room in the buffers.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    /// Buffered packets have used up their share of the memory.
    pub is_memory_short: bool,
    /// This run is a tap of a distributed run, and its output is not being read.
    pub is_outlet_full: bool,
}

/// What one query gets of one batch.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub admitted: Selection,
    /// Why the other packets are lost, if there are any.
    pub cause: LossCause,
    /// The scheduler's round for them, if the shares divide the workers' time. Otherwise the scheduler must.
    pub round: Option<u64>,
}

/// A query's admitted share, from above 0 to 1.
#[derive(Clone, Copy)]
pub struct Share {
    pub now: f64,
    /// The same without a brief dip that drains a backlog. It is for a query that can defer work, and so keep its keys.
    pub steady: f64,
}

impl Share {
    /// Nothing is left out.
    pub const ALL: Self = Self {
        now: 1.0,
        steady: 1.0,
    };
}

impl Verdict {
    fn none(cause: LossCause) -> Self {
        Self {
            admitted: Selection::default(),
            cause,
            round: None,
        }
    }
}

impl Admission {
    pub fn new(shedding: Shedding) -> Self {
        Self {
            shedding,
            ..Self::default()
        }
    }

    pub fn samples(&self) -> bool {
        matches!(self.shedding, Shedding::Sampling { .. })
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Starts a query: the next number, or one that was used before. [`Self::apply`] must follow.
    pub fn open(&mut self, query: usize, priority: i64, unit: SampleUnit) {
        let mut limits = QueryLimits {
            status: QueryStatus::Running,
            priority,
            is_suspended: false,
            share: QueryShare::new(unit),
        };
        if query == self.queries.len() {
            self.queries.push(limits);
        } else {
            // The jobs of the query that it replaces are still in the queue.
            limits.share.outstanding = self.queries[query].share.outstanding;
            self.queries[query] = limits;
        }
    }

    pub fn set_priority(&mut self, query: usize, priority: i64) {
        self.queries[query].priority = priority;
    }

    pub fn mark_failed(&mut self, query: usize) {
        self.queries[query].status = QueryStatus::Failed;
    }

    pub fn remove(&mut self, query: usize) {
        self.queries[query].status = QueryStatus::Removed;
    }

    /// The priorities of the running queries.
    pub fn priorities(&self) -> Vec<i64> {
        self.running().map(|(_, limits)| limits.priority).collect()
    }

    fn running(&self) -> impl Iterator<Item = (usize, &QueryLimits)> {
        self.queries
            .iter()
            .enumerate()
            .filter(|(_, limits)| limits.status == QueryStatus::Running)
    }

    /// Takes new settings. Packets that are already waiting stay. The lowest priority is suspended first, and the
    /// last query among equals.
    pub fn apply(&mut self, settings: Settings) {
        if settings.workers != self.settings.workers {
            for limits in &mut self.queries {
                limits.share.doubt_costs();
            }
        }
        self.settings = settings;
        let mut by_priority: Vec<usize> = self.running().map(|(query, _)| query).collect();
        self.running_count = by_priority.len();
        by_priority.sort_by_key(|&query| Reverse(self.queries[query].priority));
        for (rank, query) in by_priority.into_iter().enumerate() {
            self.queries[query].is_suspended = rank as u64 >= settings.active_queries;
        }
    }

    /// The most packets that every running query has room for. `waiting` has the length of each query's queue.
    pub fn room(&self, waiting: &[u64]) -> u64 {
        let longest = self.running().map(|(query, _)| waiting[query]).max();
        self.settings.buffer.saturating_sub(longest.unwrap_or(0))
    }

    /// How long the reader should gather packets into one batch.
    pub fn gather_ns(&self, target_ns: u64) -> u64 {
        match self.shedding {
            Shedding::TailDrop => MIN_GATHER_NS,
            Shedding::Sampling { .. } => gather_ns(self.settings.quantum_ns, target_ns),
        }
    }

    /// The number of waiting packets from which a buffer drops those that come.
    pub fn buffer_limit(&self) -> u64 {
        match self.shedding {
            Shedding::Sampling {
                is_buffer_held: false,
                ..
            } => u64::MAX,
            _ => self.settings.buffer,
        }
    }

    /// Hears how far a paced reader is behind, before its next batch is admitted.
    pub fn observe_reader(&mut self, progress: ReaderProgress) -> ReaderAdvice {
        let top_priority = self.running().map(|(_, limits)| limits.priority).max();
        self.reader_lag.observe(progress, top_priority)
    }

    /// What each query gets of a batch; `None` for one that has been removed. `waiting` has the length of each query's
    /// queue. Call [`Self::record_done`] for every packet that is admitted.
    pub fn admit(
        &mut self,
        offer: Offer,
        waiting: &[u64],
        pressure: Pressure,
    ) -> Vec<Option<Verdict>> {
        self.update_shares(offer);
        let mut verdicts = Vec::with_capacity(waiting.len());
        for (query, &waiting) in waiting.iter().enumerate() {
            let verdict = self.verdict(query, offer, waiting, pressure);
            if let Some(verdict) = &verdict {
                self.queries[query].share.outstanding += verdict.admitted.len() as u64;
            }
            verdicts.push(verdict);
        }
        verdicts
    }

    fn update_shares(&mut self, offer: Offer) {
        let Shedding::Sampling {
            max_workers,
            is_buffer_held,
        } = self.shedding
        else {
            return;
        };
        let due_ns = offer.now_ns.saturating_sub(offer.lag_ns);
        self.shares.count_arrival(offer.packets, due_ns);

        let mut by_priority: BTreeMap<_, Vec<&mut QueryShare>> = BTreeMap::new();
        for limits in &mut self.queries {
            if limits.status == QueryStatus::Running && !limits.is_suspended {
                let peers = by_priority.entry(Reverse(limits.priority)).or_default();
                peers.push(&mut limits.share);
            } else {
                limits.share.backlog = limits.share.outstanding;
            }
        }
        let Settings {
            buffer, workers, ..
        } = self.settings;
        let goal = Goal {
            now_ns: offer.now_ns,
            target_ns: offer.target_ns,
            workers,
            has_parked_workers: workers < max_workers,
            buffer: if is_buffer_held { buffer / 2 } else { buffer },
            max_backlog_ns: MAX_BACKLOG_PART_OF_TARGET * offer.target_ns as f64,
            // Sampling can't help a reader that is too slow by itself.
            lag_ns: if self.reader_lag.is_too_fast() {
                0
            } else {
                offer.lag_ns
            },
        };
        self.shares
            .update(by_priority.into_values().collect(), goal);
    }

    fn verdict(
        &self,
        query: usize,
        offer: Offer,
        waiting: u64,
        pressure: Pressure,
    ) -> Option<Verdict> {
        let limits = &self.queries[query];
        let verdict = if limits.status == QueryStatus::Removed {
            return None;
        } else if limits.status == QueryStatus::Failed {
            Verdict::none(LossCause::Failed)
        } else if self.reader_lag.is_skipping() || pressure.is_outlet_full {
            Verdict::none(LossCause::Reader)
        } else if limits.is_suspended {
            Verdict::none(LossCause::Suspended)
        } else if limits.share.drops_batches || (pressure.is_memory_short && waiting > 0) {
            // A query with an empty buffer is not the cause of a shortage of memory, so it is still served.
            Verdict::none(LossCause::Buffer)
        } else {
            // Tail drop: the first packets are admitted, as far as there is room.
            let room = self.buffer_limit().saturating_sub(waiting);
            let admitted = room.min(offer.packets as u64) as usize;
            Verdict {
                admitted: Selection::from(0..admitted),
                cause: LossCause::Buffer,
                round: (self.samples() && !limits.share.is_saturated(offer.now_ns))
                    .then_some(offer.now_ns),
            }
        };
        Some(verdict)
    }

    /// The share at which to sample a job that a worker has just taken.
    pub fn share(&self, query: usize, state: StateSize) -> Share {
        if !self.samples() {
            return Share::ALL;
        }
        let for_memory = memory::share(state, self.running_count);
        let for_load = &self.queries[query].share;
        let now = for_load.share.min(for_memory);
        // Deferred work holds its rows in memory.
        let steady = if for_memory < 1.0 {
            now
        } else {
            for_load.steady_share
        };
        Share { now, steady }
    }

    pub fn record_work(&mut self, query: usize, work: Work) {
        self.queries[query].share.record(work);
    }

    /// Hears that a query has dealt with some packets that it was admitted.
    pub fn record_done(&mut self, query: usize, packets: usize) {
        self.queries[query].share.outstanding -= packets as u64;
    }

    /// Each query's limits and the length of its queue, with no counts yet.
    pub fn query_stats(&self, waiting: &[u64]) -> Vec<QueryStats> {
        let stats = |(limits, &waiting): (&QueryLimits, &u64)| QueryStats {
            priority: limits.priority,
            is_running: limits.status == QueryStatus::Running,
            is_suspended: limits.is_suspended,
            is_sampled_by_key: limits.share.unit.is_key(),
            buffer: self.settings.buffer,
            waiting,
            backlog: limits.share.backlog,
            ..QueryStats::default()
        };
        self.queries.iter().zip(waiting).map(stats).collect()
    }
}
