//! The one owner of loss. It decides which packets each query gets, and names the cause of each that it doesn't.
//!
//! [`Admission`] is a state machine with no clock or lock. The engine and the simulator tell it the time and the
//! lengths of the queues, and do as it says. A packet can be lost at two points:
//!
//! - On arrival, in [`Admission::admit`]: the query has failed or is suspended, the reader is catching up, or the
//!   buffer has no room.
//! - When a worker takes it from the buffer, in [`Admission::check_deadline`]: it has waited too long in a backlog.
//!
//! At top speed the engine reads no more than [`Admission::room`], so only a failed query loses packets.

mod reader_lag;

use std::cmp::Reverse;

use self::reader_lag::ReaderLag;
pub use self::reader_lag::{ReaderAdvice, ReaderProgress};
use crate::column::Selection;
use crate::control::qos::{Buffers, LossCause, QueryStats, Settings};

/// A buffer has a backlog when one part in this many is full. Fewer packets than that, delayed by a stall, are soon
/// processed, and shedding them would gain nothing.
const BACKLOG_PARTS: u64 = 16;

/// The settings in force, and what follows from them for each query. Queries are numbered from 0.
#[derive(Default)]
pub struct Admission {
    settings: Settings,
    queries: Vec<QueryLimits>,
    /// How long a backlog's packets may wait before they are shed; `None` for as long as it takes.
    max_wait_ns: Option<u64>,
    reader_lag: ReaderLag,
}

#[derive(Clone, Copy)]
struct QueryLimits {
    status: QueryStatus,
    priority: i64,
    /// Whether it is beyond the number of active queries, and gets no packets.
    is_suspended: bool,
    /// How many packets may wait for it.
    buffer: u64,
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
}

impl Verdict {
    fn none(cause: LossCause) -> Self {
        Self {
            admitted: Selection::default(),
            cause,
        }
    }
}

impl Admission {
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Starts a query: the next number, or one that was used before. [`Self::apply`] then gives it a buffer.
    pub fn open(&mut self, query: usize, priority: i64) {
        let limits = QueryLimits {
            status: QueryStatus::Running,
            priority,
            is_suspended: false,
            buffer: 0,
        };
        if query == self.queries.len() {
            self.queries.push(limits);
        } else {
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
    pub fn apply(&mut self, settings: Settings, buffers: &Buffers) {
        self.settings = settings;
        self.max_wait_ns = buffers.max_wait_ns;

        let mut by_priority: Vec<usize> = self.running().map(|(query, _)| query).collect();
        by_priority.sort_by_key(|&query| Reverse(self.queries[query].priority));
        for (rank, query) in by_priority.into_iter().enumerate() {
            let limits = &mut self.queries[query];
            limits.is_suspended = rank as u64 >= settings.active_queries;
            limits.buffer = match buffers.sizes.get(query) {
                Some(&size) => size.max(1),
                None => settings.buffer,
            };
        }
    }

    /// The buffers as they are now, to keep them through a change of the queries.
    pub fn buffers(&self) -> Buffers {
        Buffers {
            sizes: self.queries.iter().map(|limits| limits.buffer).collect(),
            max_wait_ns: self.max_wait_ns,
        }
    }

    /// The most packets that every running query has room for. `waiting` has the length of each query's queue.
    pub fn room(&self, waiting: &[u64]) -> u64 {
        let rooms = self
            .running()
            .map(|(query, limits)| limits.buffer.saturating_sub(waiting[query]));
        rooms.min().unwrap_or(self.settings.buffer)
    }

    /// The size of the smallest buffer that takes packets.
    pub fn min_buffer(&self) -> u64 {
        let active = self.running().filter(|(_, limits)| !limits.is_suspended);
        active
            .map(|(_, limits)| limits.buffer)
            .min()
            .unwrap_or(self.settings.buffer)
    }

    /// Hears how far a paced reader is behind, before its next batch is admitted.
    pub fn observe_reader(&mut self, progress: ReaderProgress) -> ReaderAdvice {
        let top_priority = self.running().map(|(_, limits)| limits.priority).max();
        self.reader_lag.observe(progress, top_priority)
    }

    /// Which of a batch's `packets` go to a query that has `waiting` packets in its buffer. `None` if the query has
    /// been removed.
    pub fn admit(
        &self,
        query: usize,
        packets: usize,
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
        } else if pressure.is_memory_short && waiting > 0 {
            // A query with an empty buffer is not the cause of the shortage, so it is still served.
            Verdict::none(LossCause::Buffer)
        } else {
            // Tail drop: the first packets are admitted, as far as there is room.
            let room = limits.buffer.saturating_sub(waiting);
            let admitted = room.min(packets as u64) as usize;
            Verdict {
                admitted: Selection::from(0..admitted),
                cause: LossCause::Buffer,
            }
        };
        Some(verdict)
    }

    /// Whether packets that a worker has just taken are lost after all, and why. The oldest of them has waited
    /// `waited_ns`, and `still_waiting` more are behind them.
    pub fn check_deadline(
        &self,
        query: usize,
        waited_ns: u64,
        still_waiting: u64,
    ) -> Option<LossCause> {
        let is_backlog = still_waiting * BACKLOG_PARTS >= self.queries[query].buffer;
        let is_overdue = self
            .max_wait_ns
            .is_some_and(|max_wait_ns| waited_ns > max_wait_ns);
        (is_backlog && is_overdue).then_some(LossCause::Buffer)
    }

    /// Each query's limits and the length of its queue, with no counts yet.
    pub fn query_stats(&self, waiting: &[u64]) -> Vec<QueryStats> {
        let stats = |(limits, &waiting): (&QueryLimits, &u64)| QueryStats {
            priority: limits.priority,
            is_running: limits.status == QueryStatus::Running,
            is_suspended: limits.is_suspended,
            buffer: limits.buffer,
            waiting,
            ..QueryStats::default()
        };
        self.queries.iter().zip(waiting).map(stats).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_PRESSURE: Pressure = Pressure {
        is_memory_short: false,
        is_outlet_full: false,
    };

    fn admission(priorities: &[i64], buffer: u64, active_queries: u64) -> Admission {
        let mut admission = Admission::default();
        for (query, &priority) in priorities.iter().enumerate() {
            admission.open(query, priority);
        }
        admission.apply(
            Settings {
                quantum_ns: 10,
                buffer,
                workers: 1,
                active_queries,
            },
            &Buffers::default(),
        );
        admission
    }

    fn first(packets: usize) -> Option<Verdict> {
        Some(Verdict {
            admitted: Selection::from(0..packets),
            cause: LossCause::Buffer,
        })
    }

    #[test]
    fn a_batch_is_cut_to_fit_and_the_lowest_priority_is_suspended() {
        let admission = admission(&[1, 2, 1], 500, 2);
        assert_eq!(admission.admit(0, 1_000, 100, NO_PRESSURE), first(400));
        assert_eq!(admission.admit(1, 300, 100, NO_PRESSURE), first(300));
        assert_eq!(
            admission.admit(2, 1_000, 100, NO_PRESSURE),
            Some(Verdict::none(LossCause::Suspended))
        );
    }

    #[test]
    fn a_shortage_of_memory_spares_a_query_with_an_empty_buffer() {
        let admission = admission(&[1], 500, 1);
        let pressure = Pressure {
            is_memory_short: true,
            ..NO_PRESSURE
        };
        assert_eq!(admission.admit(0, 10, 0, pressure), first(10));
        assert_eq!(admission.admit(0, 10, 1, pressure), first(0));
    }

    #[test]
    fn a_failed_query_loses_everything_and_holds_no_other_back() {
        let mut admission = admission(&[1, 1, 1], 500, 3);
        admission.mark_failed(0);
        admission.remove(1);
        assert_eq!(
            admission.admit(0, 10, 0, NO_PRESSURE),
            Some(Verdict::none(LossCause::Failed))
        );
        assert_eq!(admission.admit(1, 10, 0, NO_PRESSURE), None);
        assert_eq!(admission.room(&[500, 500, 100]), 400);
    }

    #[test]
    fn only_a_backlog_sheds_stale_packets() {
        let mut admission = admission(&[1], 160, 1);
        assert_eq!(admission.check_deadline(0, 6, 10), None);
        admission.apply(
            admission.settings(),
            &Buffers {
                sizes: Vec::new(),
                max_wait_ns: Some(5),
            },
        );
        assert_eq!(admission.check_deadline(0, 6, 10), Some(LossCause::Buffer));
        assert_eq!(admission.check_deadline(0, 5, 10), None);
        assert_eq!(admission.check_deadline(0, 6, 9), None);
    }

    #[test]
    fn a_reader_that_is_far_behind_costs_every_query_its_packets() {
        let mut admission = admission(&[1, 2], 500, 2);
        let progress = ReaderProgress {
            now_ns: 0,
            lag_ns: 30_000_000,
            target_ns: Some(50_000_000),
        };
        assert_eq!(
            admission
                .observe_reader(progress)
                .pause
                .unwrap()
                .below_priority,
            2
        );
        assert_eq!(
            admission.admit(1, 10, 0, NO_PRESSURE),
            Some(Verdict::none(LossCause::Reader))
        );
        admission.observe_reader(ReaderProgress {
            lag_ns: 0,
            ..progress
        });
        assert_eq!(admission.admit(1, 10, 0, NO_PRESSURE), first(10));
    }
}
