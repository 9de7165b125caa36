//! Groups that last for as long as their key keeps sending, for sessions and running calls.
//!
//! Rows must come in order of time. A key that is idle for the gap ends its group, and starts a new one if it returns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::column::Table;
use crate::column::time::END;
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::aggregate::{Groups, PartialAggregate};
use crate::query::exec::charged::{Charged, Measured, growth_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter, check};
use crate::query::exec::context::Context;
use crate::query::exec::emit::{EMIT_ROWS, ranges};
use crate::query::exec::keys::{Keys, set_slot};
use crate::query::plan::{Call, Expr};

/// Ended groups are not reclaimed until there are this many, so that a few keys don't cause a copy for each batch.
const MIN_RECLAIMED_GROUPS: usize = 1024;

pub struct KeyedGroups {
    pub time_column: usize,
    key_exprs: Vec<Expr>,
    calls: Vec<Call>,
    live: Charged<LiveKeys>,
    /// The groups, live and ended. A group's time is that of its first row.
    pub partial: PartialAggregate,
}

/// A group, and the time at which it ends. For a live group that is the end if no more rows come.
#[derive(Clone, Copy)]
pub struct GroupEnd {
    pub group: u32,
    pub end: i64,
}

/// When to look at a slot again. The order of the fields is the order in the heap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    time: i64,
    slot: u32,
}

/// Which group each live key has, and when it ends.
struct LiveKeys {
    /// `None` if groups never end.
    gap_ns: Option<i64>,
    keys: Keys,
    /// By the key's slot; `None` for a free slot.
    groups: Vec<Option<GroupEnd>>,
    /// With a gap, one for each live slot, no later than its end. A row moves the end and leaves the timer, which is
    /// set again when it fires.
    timers: BinaryHeap<Reverse<Timer>>,
    /// The groups that have ended since the last [`KeyedGroups::forget_ended`].
    ended: Vec<GroupEnd>,
}

impl Measured for LiveKeys {
    fn resident_bytes(&self) -> usize {
        // The heap was once as long as there are slots, and its memory stays resident.
        let timer_count = self.timers.capacity().min(self.groups.len());
        self.keys.resident_bytes()
            + self.groups.resident_bytes()
            + timer_count * size_of::<Timer>()
            + self.ended.resident_bytes()
    }
}

impl LiveKeys {
    /// What `keys` add at the peak, if each starts a group. Of the vectors that are reallocated together, only the
    /// largest is counted twice, since each old copy is freed before the next is made.
    fn growth_bytes(&self, keys: &Table) -> usize {
        let slot_bytes = size_of::<Option<GroupEnd>>() + size_of::<Timer>();
        self.keys.growth_bytes(keys)
            + self.keys.added_slots(keys.rows) * slot_bytes
            + growth_bytes(&self.ended, keys.rows)
    }

    /// Appends each row's group to `groups`, and returns the rows that start one. Those get the numbers from
    /// `first_new_group` on.
    fn assign(
        &mut self,
        keys: &Table,
        times: &[i64],
        first_new_group: usize,
        groups: &mut Vec<u32>,
    ) -> Vec<u32> {
        let mut starting_rows = Vec::new();
        for (row, &time) in times.iter().enumerate() {
            let end = self
                .gap_ns
                .map_or(END, |gap_ns| time.saturating_add(gap_ns));
            let slot = self.insert(keys, row, end);
            let group = match self.groups.get(slot as usize).copied().flatten() {
                Some(current) if time < current.end => current.group,
                previous => {
                    if let Some(previous) = previous {
                        self.ended.push(previous);
                    }
                    starting_rows.push(row as u32);
                    (first_new_group + starting_rows.len() - 1) as u32
                }
            };
            set_slot(&mut self.groups, slot, Some(GroupEnd { group, end }));
            groups.push(group);
        }
        starting_rows
    }

    /// The slot of the key in `row`. A new key gets a timer at `end`.
    #[inline]
    fn insert(&mut self, keys: &Table, row: usize, end: i64) -> u32 {
        let entry = self.keys.insert(&keys.columns, row);
        if entry.is_new && self.gap_ns.is_some() {
            self.timers.push(Reverse(Timer {
                time: end,
                slot: entry.slot,
            }));
        }
        entry.slot
    }

    fn has_timer_due(&self, time: i64) -> bool {
        self.timers.peek().is_some_and(|timer| timer.0.time <= time)
    }

    /// Fires the timers that are due at `time`, but no more than `max_timers`.
    fn fire_timers(&mut self, time: i64, max_timers: usize) {
        for _ in 0..max_timers {
            if !self.has_timer_due(time) {
                return;
            }
            let Reverse(Timer { slot, .. }) = self.timers.pop().expect("a timer is due");
            let current = self.groups[slot as usize].expect("a slot with a timer is live");
            if current.end > time {
                self.timers.push(Reverse(Timer {
                    time: current.end,
                    slot,
                }));
            } else {
                self.groups[slot as usize] = None;
                self.keys.remove(slot);
                self.ended.push(current);
            }
        }
    }
}

impl KeyedGroups {
    pub fn new(
        account: &Account,
        time_column: usize,
        gap_ns: Option<i64>,
        key_exprs: Vec<Expr>,
        calls: Vec<Call>,
    ) -> Self {
        let live = LiveKeys {
            gap_ns,
            keys: Keys::default(),
            groups: Vec::new(),
            timers: BinaryHeap::new(),
            ended: Vec::new(),
        };
        Self {
            time_column,
            key_exprs,
            live: Charged::new(account, live),
            partial: PartialAggregate::new(account, &calls),
            calls,
        }
    }

    /// Each row's group, which is started if need be.
    pub fn assign(&mut self, table: &Table, context: Context<'_>) -> Result<Vec<u32>> {
        let mut groups = Vec::with_capacity(table.rows);
        for range in ranges(0..table.rows, EMIT_ROWS) {
            let slice = table.slice(range);
            let times = &slice.columns[self.time_column];
            let mut keys = context.rows(&slice).eval_all(&self.key_exprs)?;
            let first_new_group = self.partial.group_count();
            let starting_rows = self.live.grow(self.live.growth_bytes(&keys), |live| {
                live.assign(&keys, times.words(), first_new_group, &mut groups)
            })?;
            keys.columns.insert(0, times.clone());
            self.partial.add_groups(&keys.take(&starting_rows))?;
        }
        Ok(groups)
    }

    /// Adds each row to its group.
    pub fn update(&mut self, table: &Table, context: Context<'_>) -> Result<()> {
        let groups = self.assign(table, context)?;
        self.partial
            .update(&self.calls, context.rows(table), Groups::Each(&groups))
    }

    /// Ends the groups that no row at or after `time` can extend.
    pub fn expire(&mut self, time: i64) -> Result<()> {
        while self.live.has_timer_due(time) {
            let max_timers = self.live.timers.len().min(EMIT_ROWS);
            let bytes = growth_bytes(&self.live.ended, max_timers);
            self.live
                .grow(bytes, |live| live.fire_timers(time, max_timers))?;
        }
        Ok(())
    }

    /// No group ends before this time.
    pub fn first_timer(&self) -> i64 {
        self.live.timers.peek().map_or(END, |timer| timer.0.time)
    }

    /// The groups that have ended since the last [`Self::forget_ended`].
    pub fn ended(&self) -> &[GroupEnd] {
        &self.live.ended
    }

    /// Forgets the ended groups. Once they outnumber the slots, the live ones are copied out and numbered anew. So
    /// the pass over the slots costs a constant time for each group.
    pub fn forget_ended(&mut self, account: &Account) -> Result<()> {
        self.live.grow(0, |live| live.ended = Vec::new())?;
        let live_count = self.live.keys.len();
        let ended_count = self.partial.group_count() - live_count;
        if ended_count > self.live.groups.len() + MIN_RECLAIMED_GROUPS {
            self.partial = self.copy_live_groups(account)?;
            for (live, group) in self.live.in_place().groups.iter_mut().flatten().zip(0..) {
                live.group = group;
            }
        }
        Ok(())
    }

    /// The live groups, in order of their slots.
    fn copy_live_groups(&self, account: &Account) -> Result<PartialAggregate> {
        let mut copy = PartialAggregate::new(account, &self.calls);
        for slots in self.live.groups.chunks(EMIT_ROWS) {
            let groups: Vec<u32> = slots.iter().flatten().map(|live| live.group).collect();
            copy.copy_groups(account, &self.partial, &groups)?;
        }
        Ok(copy)
    }
}

#[cfg(feature = "agents")]
impl KeyedGroups {
    pub fn save(&self, account: &Account, writer: &mut StateWriter) -> Result<()> {
        self.copy_live_groups(account)?.save(writer);
        let live_groups = self.live.groups.iter().flatten();
        let ends: Vec<i64> = live_groups.map(|live| live.end).collect();
        writer.put(&ends);
        Ok(())
    }

    pub fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        self.partial = PartialAggregate::load(account, &self.calls, self.key_exprs.len(), reader)?;
        let ends: Vec<i64> = reader.get()?;
        check(ends.len() == self.partial.group_count())?;
        if ends.is_empty() {
            return Ok(());
        }
        let keys = Table::new(ends.len(), self.partial.keys.columns[1..].to_vec());
        self.live.grow(self.live.growth_bytes(&keys), |live| {
            for (&end, group) in ends.iter().zip(0..) {
                let slot = live.insert(&keys, group as usize, end);
                set_slot(&mut live.groups, slot, Some(GroupEnd { group, end }));
            }
        })
    }
}
