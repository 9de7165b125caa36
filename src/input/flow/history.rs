//! What one query has missed of the table's input, and so which rows are true for it.
//!
//! A row is given only if its connection was in the query's sample, and no batch was lost, from the earliest packet
//! that the row can depend on until now.

use std::sync::Arc;

use super::rows::RowHead;
use crate::column::time::START;

/// The most dips that are told apart. Beyond that the two closest count as one, which costs a few rows.
const MAX_DIPS: usize = 64;

/// It is copied into each job, so it is cheap to copy.
#[derive(Clone)]
pub struct ReaderHistory {
    /// Oldest first. Each has a lower share than all after it.
    dips: Arc<Vec<Dip>>,
    /// The latest event time up to which the query lost whole batches, and that up to which the kernel dropped packets.
    lost_until: Option<i64>,
    dropped_until: Option<i64>,
}

/// Packets were sampled at this share or more, and at this share up to this event time.
#[derive(Clone, Copy)]
struct Dip {
    share: f64,
    until: i64,
}

impl ReaderHistory {
    /// For a query that joins a table which has missed packets up to this time, if it has.
    pub fn new(lost_until: Option<i64>) -> Self {
        Self {
            dips: Arc::default(),
            lost_until,
            dropped_until: None,
        }
    }

    /// Notes that the packets up to `until` were sampled at `share`.
    pub fn record_share(&mut self, share: f64, until: i64) {
        if share >= 1.0 {
            return;
        }
        let dips = Arc::make_mut(&mut self.dips);
        let until = dips.last().map_or(START, |dip| dip.until).max(until);
        while dips.pop_if(|dip| dip.share >= share).is_some() {}
        dips.push(Dip { share, until });
        if dips.len() > MAX_DIPS {
            let closest = (1..dips.len()).min_by(|&a, &b| {
                let rise = |index: usize| dips[index].share / dips[index - 1].share;
                rise(a).total_cmp(&rise(b))
            });
            if let Some(later) = closest {
                dips[later - 1].until = dips.remove(later).until;
            }
        }
    }

    pub fn record_lost(&mut self, until: i64) {
        self.lost_until = self.lost_until.max(Some(until));
    }

    pub fn record_dropped(&mut self, until: i64) {
        self.dropped_until = self.dropped_until.max(Some(until));
    }

    /// Whether unplanned loss may have made a row untrue.
    ///
    /// The kernel's drops are like any that a capture has. They leave a row of what was seen true, and they don't
    /// stop for long enough that such rows could be left out.
    pub(super) fn is_touched_by_loss(&self, head: &RowHead) -> bool {
        let since = Some(head.since);
        self.lost_until >= since || (head.needs_every_packet && self.dropped_until >= since)
    }

    /// The lowest share from `since` until now.
    pub(super) fn lowest_share(&self, since: i64) -> f64 {
        let first = self.dips.partition_point(|dip| dip.until < since);
        self.dips.get(first).map_or(1.0, |dip| dip.share)
    }
}
