//! Finds the copies of IP packets that mirror ports and `-i any` make.
//!
//! With `--dedup` every packet is looked at, and the copies are in no stream. Without it, a few packets are looked at now
//! and then, so that the user can be told when copies are common.

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::batch::Batch;
use super::packets::{BatchPackets, Contents};
use super::status::InputStatus;
use crate::column::time::SECOND_NS;
use crate::input::packet::UNTIMED;

/// A packet is a copy if its time is within this of the first one's.
const MAX_APART_NS: u64 = 1_000_000;

/// A packet is remembered for longer than that, since interfaces are read in turn. The count bounds the memory.
const MEMORY_NS: i64 = SECOND_NS / 10;
const MAX_REMEMBERED: usize = 1 << 17;

/// Without `--dedup`, the first packets of each stretch of this many are looked at.
const STRETCH_PACKETS: i64 = 1 << 20;
const PROBED_PACKETS: i64 = 1 << 11;

/// The user is told if this share of those are copies. More than that is a flood of one packet, and no mirror's work.
const TOLD_SHARE: std::ops::RangeInclusive<f64> = 0.1..=0.8;
const MIN_TOLD_COPIES: u64 = 3;

pub struct CopyFinder {
    drops_copies: bool,
    /// The time of the first packet with each hash.
    originals: HashMap<u64, i64>,
    /// The same packets, oldest first.
    remembered: VecDeque<Original>,
    /// The IP packets of this stretch that have been looked at, and the copies among them.
    probed: u64,
    probed_copies: u64,
}

struct Original {
    hash: u64,
    ts: i64,
    position: i64,
}

impl CopyFinder {
    pub fn new(drops_copies: bool) -> Self {
        Self {
            drops_copies,
            originals: HashMap::new(),
            remembered: VecDeque::new(),
            probed: 0,
            probed_copies: 0,
        }
    }

    /// Takes the next batch, before any of its streams is read.
    pub fn check(&mut self, batch: &Batch, status: &InputStatus) {
        if !batch.has_frames() {
            return;
        }
        if self.drops_copies {
            let packets = batch.packets();
            let copies: Vec<usize> = (0..batch.len())
                .filter(|&index| self.is_copy(&packets, index) == Some(true))
                .collect();
            batch.drop_copies(copies.iter().map(|&index| packets.place(index)));
            status.counts().duplicates += copies.len() as u64;
            return;
        }

        // A batch is shorter than a stretch, so it meets at most one probe.
        let last_number = batch.first_number() + batch.len() as i64 - 1;
        let probe_start = last_number - last_number % STRETCH_PACKETS - batch.first_number();
        let probe_end = probe_start + PROBED_PACKETS;
        if probe_end <= 0 {
            return;
        }
        let packets = batch.packets();
        for index in probe_start.max(0) as usize..batch.len().min(probe_end as usize) {
            if let Some(is_copy) = self.is_copy(&packets, index) {
                self.probed += 1;
                self.probed_copies += u64::from(is_copy);
            }
        }
        if probe_end as usize <= batch.len() {
            self.end_probe(status);
        }
    }

    /// Tells the user if copies have been common. Call it when the input ends, too.
    pub fn end_probe(&mut self, status: &InputStatus) {
        let share = self.probed_copies as f64 / self.probed as f64;
        if self.probed_copies >= MIN_TOLD_COPIES && TOLD_SHARE.contains(&share) {
            status.notice(
                "many packets come twice, as they do from a mirror port or `-i any`, so totals are too high \
                 and copies pass for retransmissions; --dedup drops the copies"
                    .into(),
            );
        }
        *self = Self::new(self.drops_copies);
    }

    /// `None` unless it is an IP packet with a time.
    fn is_copy(&mut self, packets: &BatchPackets<'_>, index: usize) -> Option<bool> {
        let Contents::Frame(frame) = packets.contents(index)? else {
            return None;
        };
        let hash = frame.copy_hash()?;
        let (ts, position) = packets.times(index);
        if ts == UNTIMED {
            return None;
        }
        self.forget_before(position.saturating_sub(MEMORY_NS));
        let original = self.originals.get(&hash);
        if original.is_some_and(|original_ts| original_ts.abs_diff(ts) <= MAX_APART_NS) {
            return Some(true);
        }
        self.originals.insert(hash, ts);
        self.remembered.push_back(Original { hash, ts, position });
        Some(false)
    }

    fn forget_before(&mut self, position: i64) {
        loop {
            let is_full = self.remembered.len() >= MAX_REMEMBERED;
            let is_old = |oldest: &mut Original| is_full || oldest.position < position;
            let Some(oldest) = self.remembered.pop_front_if(is_old) else {
                return;
            };
            if let Entry::Occupied(entry) = self.originals.entry(oldest.hash)
                && *entry.get() == oldest.ts
            {
                entry.remove();
            }
        }
    }
}
