//! The queries that get new batches, and how far the input has come.
//!
//! Whoever adds jobs to the queues or changes the settings holds the roster's lock throughout. So every query sees the
//! batches in one order, and the room that was found in a buffer is still there when the job is pushed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::query::RunningQuery;
use super::tracker::Tracker;
use crate::column::time::START;
use crate::input::source::CopyFinder;
use crate::query::exec::SharedAggregates;

pub struct Roster {
    /// One for each name that a query has had. The position is the query's number.
    pub entries: Vec<RosterEntry>,
    /// Of the last batch.
    pub watermark: i64,
    /// The input's first position and its last so far.
    pub extent: Option<RangeInclusive<i64>>,
    pub has_told_late: bool,
    /// Once it is set, every query has been sent its last job.
    pub has_input_ended: bool,
    /// Worker threads are started when the settings first call for them, and are only parked after that.
    pub workers_started: u64,
    /// These two see every batch, in order.
    pub copies: CopyFinder,
    pub tracker: Tracker,
    pub shared_aggregates: SharedAggregates,
}

pub struct RosterEntry {
    pub name: String,
    /// `None` once it has been sent its last job because it failed, or because a reload removed it.
    pub query: Option<Arc<RunningQuery>>,
    /// Whether a reload has removed it.
    pub is_removed: bool,
}

impl Roster {
    pub fn new(drops_copies: bool) -> Self {
        Self {
            entries: Vec::new(),
            watermark: START,
            extent: None,
            has_told_late: false,
            has_input_ended: false,
            workers_started: 0,
            copies: CopyFinder::new(drops_copies),
            tracker: Tracker::new(),
            shared_aggregates: SharedAggregates::default(),
        }
    }

    pub fn number_of(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.name == name)
    }

    /// The watermark that a query may be given. The rows of the table of connections must come before it.
    pub fn watermark_for(&self, query: &RunningQuery) -> i64 {
        if query.needs.has_streams() {
            self.watermark.min(self.tracker.watermark)
        } else {
            self.watermark
        }
    }

    /// The queries that get new batches.
    pub fn queries(&self) -> impl Iterator<Item = &Arc<RunningQuery>> {
        self.entries.iter().filter_map(|entry| entry.query.as_ref())
    }
}
