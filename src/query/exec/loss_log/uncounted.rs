//! The times of packets that have survived, held so that they need be counted by pane only if there is a loss.
//!
//! A trace read at top speed seldom lacks a packet. Where its packets are sparse, counting them costs an entry for each few.

use std::collections::VecDeque;

use crate::column::Column;

/// Past this many, the oldest are counted anyway. The queries of a run share them, so they take about a megabyte in all.
const MAX_HELD_PACKETS: usize = 1 << 17;

/// Some packets' times. A late or untimed one's is NULL.
pub struct HeldTimes {
    pub times: Column,
    pub is_sorted: bool,
    /// No time is later.
    pub latest: i64,
}

#[derive(Default)]
pub struct UncountedTimes {
    held: VecDeque<HeldTimes>,
    packets: usize,
}

impl UncountedTimes {
    pub fn push(&mut self, held: HeldTimes) {
        self.packets += held.times.len();
        self.held.push_back(held);
    }

    /// The oldest, if too many are held or if `takes_all`.
    pub fn pop(&mut self, takes_all: bool) -> Option<HeldTimes> {
        let is_due = takes_all || self.packets > MAX_HELD_PACKETS;
        let oldest = self.held.pop_front_if(|_| is_due)?;
        self.packets -= oldest.times.len();
        Some(oldest)
    }

    /// Drops those that are all before `horizon`, and returns the latest of their times.
    pub fn forget_before(&mut self, horizon: i64) -> Option<i64> {
        let mut forgotten = None;
        self.held.retain(|held| {
            if held.latest < horizon {
                self.packets -= held.times.len();
                forgotten = forgotten.max(Some(held.latest));
            }
            held.latest >= horizon
        });
        forgotten
    }
}
