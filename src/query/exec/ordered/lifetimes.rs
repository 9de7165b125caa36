//! When each key's groups start and end. Rows come in order of time, and a key that is idle for the gap ends its group.
//!
//! The gap is the same for all, so groups end in the order of their last rows, and the timers are a plain queue.

use std::collections::VecDeque;

use crate::column::time::{END, START};
use crate::column::{NO_ROW, rows_in};
use crate::query::exec::charged::{Measured, growth_bytes, reserve};

/// Timers that no longer count are cleared out when there are this many for each live group, and a batch's worth more.
const MAX_TIMERS_PER_GROUP: usize = 2;
const SPARE_TIMERS: usize = 1 << 13;

/// Keys and groups are numbered from 0, in order of their first rows.
#[derive(Default)]
pub struct Lifetimes {
    /// `None` if groups never end.
    gap_ns: Option<i64>,
    /// By key, its latest group. Until it has one that is [`NO_ROW`], which is beyond the end of `ends`.
    latest_groups: Vec<u32>,
    /// By group, when it ends if no more rows come; [`START`] once it has ended.
    ends: Vec<i64>,
    /// By group.
    origins: Vec<Origin>,
    /// In order of time. One counts only while its time is still its group's end.
    timers: VecDeque<GroupEnd>,
    live_groups: usize,
}

/// A group, and a time at which it ends.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct GroupEnd {
    pub end: i64,
    pub group: u32,
}

/// A group's key, and the time of its first row.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Origin {
    pub start: i64,
    pub key: u32,
}

impl Measured for Lifetimes {
    fn resident_bytes(&self) -> usize {
        // A ring buffer writes to all its capacity in the end.
        self.latest_groups.resident_bytes()
            + self.ends.resident_bytes()
            + self.origins.resident_bytes()
            + self.timers.capacity() * size_of::<GroupEnd>()
    }
}

impl Lifetimes {
    pub fn new(gap_ns: Option<i64>) -> Self {
        Self {
            gap_ns,
            ..Self::default()
        }
    }

    /// How many groups there are, those that have ended included.
    pub fn groups(&self) -> usize {
        self.ends.len()
    }

    pub fn live_groups(&self) -> usize {
        self.live_groups
    }

    pub fn origin(&self, group: u32) -> Origin {
        self.origins[group as usize]
    }

    /// No group ends before this time.
    pub fn first_timer(&self) -> i64 {
        self.timers.front().map_or(END, |timer| timer.end)
    }

    /// What `rows` add at the peak, if each starts a group.
    pub fn growth_bytes(&self, rows: usize) -> usize {
        let mut bytes = growth_bytes(&self.latest_groups, rows)
            + rows * size_of::<i64>()
            + growth_bytes(&self.origins, rows);
        if self.gap_ns.is_some() && self.timers.len() + rows > self.timers.capacity() {
            bytes += 2 * (self.timers.len() + rows) * size_of::<GroupEnd>();
        }
        bytes
    }

    /// Turns each row's key into its group, which is started if need be. There are `key_count` keys by now.
    pub fn assign(&mut self, mut keys: Vec<u32>, times: &[i64], key_count: usize) -> Vec<u32> {
        reserve(&mut self.latest_groups, times.len());
        reserve(&mut self.ends, times.len());
        reserve(&mut self.origins, times.len());
        self.latest_groups.resize(key_count, NO_ROW);
        let gap_ns = self.gap_ns;
        let end_after = |time: i64| gap_ns.map_or(END, |gap_ns| time.saturating_add(gap_ns));
        let mut needs_timer = vec![true; times.len()];
        for ((number, &time), needs_timer) in keys.iter_mut().zip(times).zip(&mut needs_timer) {
            let key = *number;
            let group = &mut self.latest_groups[key as usize];
            match self.ends.get_mut(*group as usize) {
                Some(end) if time < *end => {
                    *needs_timer = *end != end_after(time);
                    *end = end_after(time);
                }
                _ => {
                    *group = self.ends.len() as u32;
                    self.ends.push(end_after(time));
                    self.origins.push(Origin { start: time, key });
                    self.live_groups += 1;
                }
            }
            *number = *group;
        }

        let groups = keys;
        if gap_ns.is_some() {
            // Of these rows, only the one that gave a group its present end sets a timer.
            for ((&group, &time), needs_timer) in groups.iter().zip(times).zip(&mut needs_timer) {
                *needs_timer &= self.ends[group as usize] == end_after(time);
            }
            self.timers
                .extend(rows_in(&needs_timer).into_iter().map(|row| GroupEnd {
                    end: end_after(times[row as usize]),
                    group: groups[row as usize],
                }));
            if self.timers.len() > MAX_TIMERS_PER_GROUP * self.live_groups + SPARE_TIMERS {
                self.timers
                    .retain(|timer| self.ends[timer.group as usize] == timer.end);
            }
        }
        groups
    }

    /// How many timers are due at `time`. No more groups than that end by then.
    pub fn due_timers(&self, time: i64) -> usize {
        self.timers.partition_point(|timer| timer.end <= time)
    }

    /// Ends the groups that no row at or after `time` can extend, and returns them in order of their ends.
    pub fn expire(&mut self, time: i64) -> Vec<GroupEnd> {
        let due_timers = self.due_timers(time);
        let mut ended: Vec<GroupEnd> = self.timers.drain(..due_timers).collect();
        let mut count = 0;
        for position in 0..ended.len() {
            // Every timer is kept, and then overwritten if it doesn't count. So no branch waits for the group's end.
            let timer = ended[position];
            ended[count] = timer;
            count += usize::from(self.ends[timer.group as usize] == timer.end);
        }
        ended.truncate(count);
        for timer in &ended {
            self.ends[timer.group as usize] = START;
        }
        self.live_groups -= count;
        ended
    }

    /// The groups that have not ended, in order.
    pub fn live(&self) -> Vec<u32> {
        let is_live: Vec<bool> = self.ends.iter().map(|&end| end != START).collect();
        rows_in(&is_live)
    }

    /// Keeps only the `live` groups, which are numbered anew. Their keys now have the numbers `keys`.
    pub fn retain(&mut self, live: &[u32], keys: &[u32]) {
        let mut new_numbers = vec![NO_ROW; self.ends.len()];
        self.latest_groups.clear();
        for ((&old, &key), new) in live.iter().zip(keys).zip(0..) {
            new_numbers[old as usize] = new;
            self.ends[new as usize] = self.ends[old as usize];
            self.origins[new as usize] = Origin {
                key,
                ..self.origins[old as usize]
            };
            match self.latest_groups.get_mut(key as usize) {
                Some(latest) => *latest = new,
                None => self.latest_groups.push(new),
            }
        }
        self.ends.truncate(live.len());
        self.origins.truncate(live.len());
        self.timers.retain_mut(|timer| {
            timer.group = new_numbers[timer.group as usize];
            timer.group != NO_ROW
        });
    }
}

#[cfg(feature = "agents")]
impl Lifetimes {
    pub fn end(&self, group: u32) -> i64 {
        self.ends[group as usize]
    }

    /// Starts with live groups that have these keys, starts and ends.
    pub fn load(&mut self, keys: &[u32], starts: &[i64], ends: Vec<i64>) {
        let origins = keys.iter().zip(starts);
        self.origins = origins
            .map(|(&key, &start)| Origin { start, key })
            .collect();
        if self.gap_ns.is_some() {
            let timers = ends.iter().zip(0..);
            self.timers = timers
                .map(|(&end, group)| GroupEnd { end, group })
                .collect();
            self.timers.make_contiguous().sort_by_key(|timer| timer.end);
        }
        self.live_groups = ends.len();
        self.ends = ends;
        self.retain(&Vec::from_iter(0..keys.len() as u32), keys);
    }
}
