//! The three columns of times that a slice of packets has.

use std::ops::Range;

use crate::column::time::START;
use crate::column::{Column, mask_of, mask_of_pairs};
use crate::input::packet::UNTIMED;

/// The times of some packets, in nanoseconds.
pub struct PacketTimes {
    /// NULL where a packet has no time.
    pub(super) ts: Column,
    /// `ts`, and NULL where the packet is late.
    pub(super) ts_unless_late: Column,
    /// Never NULL, and never falling.
    pub(super) positions: Column,
    /// Whether every packet's time is its position, so that the three columns are one.
    pub(super) is_in_order: bool,
    /// No packet's time is later.
    pub(super) latest: i64,
}

impl PacketTimes {
    /// Times that are their own positions.
    pub fn in_order(times: Vec<i64>) -> Self {
        let latest = times.last().copied().unwrap_or(START);
        let times = Column::from(times);
        Self {
            latest,
            ts: times.clone(),
            ts_unless_late: times.clone(),
            positions: times,
            is_in_order: true,
        }
    }

    /// Times of which some may be missing or late.
    pub fn out_of_order(times: &[i64], positions: Vec<i64>, lateness_ns: i64) -> Self {
        let has_time = mask_of(times, |time| time != UNTIMED);
        let is_on_time = mask_of_pairs(times, &positions, |time, position| {
            (time != UNTIMED) & (time >= position.saturating_sub(lateness_ns))
        });
        let has_late_packets = is_on_time != has_time;
        let times_where = |valid: Vec<bool>| {
            let words = times.iter().zip(&valid);
            let words = words.map(|(&time, &is_valid)| if is_valid { time } else { 0 });
            Column::with_nulls(words.collect(), Some(valid))
        };
        let ts = times_where(has_time);
        let real_times = times.iter().copied().filter(|&time| time != UNTIMED);
        Self {
            ts_unless_late: if has_late_packets {
                times_where(is_on_time)
            } else {
                ts.clone()
            },
            ts,
            positions: positions.into(),
            is_in_order: false,
            latest: real_times.max().unwrap_or(START),
        }
    }

    pub(super) fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            ts: self.ts.slice(rows.clone()),
            ts_unless_late: self.ts_unless_late.slice(rows.clone()),
            positions: self.positions.slice(rows),
            is_in_order: self.is_in_order,
            latest: self.latest,
        }
    }
}
