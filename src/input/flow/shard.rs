//! Some of the connections, with their timers. One thread at a time works on a shard.
//!
//! A timer fires when the watermark reaches it, so that a packet which is out of order still finds its connection. It
//! also fires when a later packet of its own connection passes it, so that `--lateness` doesn't lengthen a timeout.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::connection::{Connection, HeldBytes};
use super::needs::Needs;
use super::packet::Packet;
use super::partition::Entry;
use super::rows::{Cause, Output, Retransmission, Rows};
use super::slots::{Slot, Slots};
use super::streams::FlowStream;
use crate::column::time::{END, START};
use crate::input::packet::{DNS_HEADER_BYTES, UDP};

/// Timers that no longer count are cleared out when there are this many for each connection, and a page's worth more.
const MAX_TIMERS_PER_CONNECTION: usize = 4;
const SPARE_TIMERS: usize = 256;

/// Their heap is made smaller when it has this many times the room that it needs.
const MAX_TIMER_SLACK: usize = 8;

pub struct Shard {
    slots: Slots,
    /// An entry counts only if its time is still that connection's `timer`. A timer is not moved for each packet. When
    /// it fires early, it is set again.
    timers: BinaryHeap<Reverse<Timer>>,
    /// The timers up to here have fired.
    watermark: i64,
    /// What its connections hold outside themselves.
    held: HeldBytes,
    /// Beyond this, a connection whose application would hold more loses it.
    max_application_bytes: usize,
    output: Output,
}

/// There is one for each connection, so it has no padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
struct Timer {
    time: i64,
    slot: Slot,
}

impl Shard {
    pub fn new(seed: u64, max_application_bytes: usize) -> Self {
        Self {
            slots: Slots::new(seed),
            timers: BinaryHeap::new(),
            watermark: START,
            held: HeldBytes::default(),
            max_application_bytes,
            output: Output::default(),
        }
    }

    pub fn set_needs(&mut self, needs: Needs) {
        self.output.needs = needs;
    }

    /// The rows so far, and how many times a limit has cut something.
    pub fn take_output(&mut self) -> (Rows, u64) {
        let over_limit = std::mem::take(&mut self.output.findings.over_limit);
        (std::mem::take(&mut self.output.rows), over_limit)
    }

    /// Whether the snap length has cut data that a stream needs, since the last call.
    pub fn take_has_cut_data(&mut self) -> bool {
        std::mem::take(&mut self.output.has_cut_data)
    }

    /// No row comes without a packet until the watermark reaches this.
    pub fn next_timer(&self) -> i64 {
        self.timers.peek().map_or(END, |timer| timer.0.time)
    }

    /// How many slots [`Self::drain`] has yet to go through.
    pub fn slots(&self) -> usize {
        self.slots.capacity()
    }

    pub fn held_bytes(&self) -> usize {
        self.slots.held_bytes()
            + self.timers.capacity() * size_of::<Timer>()
            + self.held.application
            + self.held.details
            + self.output.server_names.held_bytes()
    }

    /// Fires the timers up to `watermark`.
    #[inline]
    pub fn advance(&mut self, watermark: i64) {
        if self.next_timer() <= watermark {
            self.fire_timers(watermark);
        }
        self.watermark = self.watermark.max(watermark);
    }

    fn fire_timers(&mut self, watermark: i64) {
        while let Some(&Reverse(timer)) = self.timers.peek()
            && timer.time <= watermark
        {
            self.timers.pop();
            if self.counts(timer) {
                self.watermark = self.watermark.max(timer.time);
                self.output.cause = Cause {
                    packet: None,
                    watermark: self.watermark,
                };
                if self.expire(timer.slot, timer.time) {
                    let deadline = self.slots.get_mut(timer.slot).deadline();
                    self.set_timer(timer.slot, deadline);
                } else if self.timers.capacity()
                    > MAX_TIMER_SLACK * (self.timers.len() + SPARE_TIMERS)
                {
                    self.timers.shrink_to(2 * self.timers.len());
                }
            }
        }
        if let Some(Reverse(next)) = self.timers.peek() {
            self.slots.prefetch(next.slot);
        }
    }

    fn counts(&self, timer: Timer) -> bool {
        let connection = self.slots.get(timer.slot);
        connection.is_some_and(|connection| connection.timer == timer.time)
    }

    /// The slot that the key with each hash most likely has now. One loop for many lets them all wait for memory at once.
    pub fn likely_slots(&self, hashes: impl Iterator<Item = u64>) -> Vec<Option<Slot>> {
        hashes.map(|hash| self.slots.likely_slot(hash)).collect()
    }

    /// Hears that the connection in this slot will soon be needed.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.slots.prefetch(slot);
    }

    /// Takes the packet of an entry. [`Self::advance`] has been told of its watermark.
    #[inline]
    pub fn take(&mut self, packet: &Packet<'_>, entry: &Entry, likely_slot: Option<Slot>) {
        let hash = entry.hash.bits();
        let found = likely_slot
            .filter(|&slot| self.slots.has_key(slot, &packet.key))
            .or_else(|| self.slots.find(hash, &packet.key));
        if found.is_none() && self.starts_nothing(packet) {
            self.output.has_cut_data |= packet.is_cut();
            return;
        }
        let index = entry.index;
        self.output.cause = Cause {
            packet: Some(index),
            watermark: self.watermark,
        };
        let slot = self.slot_for(packet, hash, found);
        let connection = self.slots.get_mut(slot);
        let before = connection.held_bytes();
        if connection.take(packet, &mut self.output) && self.output.needs.retransmitted {
            self.output.rows.retransmitted.push(Retransmission {
                index,
                hash: entry.hash,
                since: connection.started,
            });
        }

        let mut after = connection.held_bytes();
        let others_bytes = self.held.application - before.application;
        if after.application > before.application
            && others_bytes + after.application > self.max_application_bytes
        {
            self.output.findings.over_limit += 1;
            // What it waited for may yet come, so it gives no row that says otherwise.
            connection.drop_application();
            after = connection.held_bytes();
        }
        self.held.replace(before, after);

        let deadline = connection.deadline();
        if deadline < connection.timer {
            self.set_timer(slot, deadline);
        }
    }

    /// Whether no row could come of a connection that began with this packet: it is a datagram that only `dns` wants, and
    /// is too short to be a message. A capture of headers alone is full of them.
    #[inline]
    fn starts_nothing(&self, packet: &Packet<'_>) -> bool {
        packet.key.proto == UDP
            && packet.payload.len() < DNS_HEADER_BYTES
            && !self.output.needs.parses(FlowStream::Tls)
    }

    /// The slot of the packet's connection, which may be a new one. `found` is the slot that has its key now.
    #[inline]
    fn slot_for(&mut self, packet: &Packet<'_>, hash: u64, found: Option<Slot>) -> Slot {
        if let Some(slot) = found {
            let clock = packet.moment.clock;
            if self.slots.get_mut(slot).timer > clock || self.expire(slot, clock) {
                if !self.slots.get_mut(slot).is_replaced_by(packet) {
                    return slot;
                }
                let successor = self.slots.get_mut(slot).successor(packet);
                self.expire(slot, END);
                // Its own bytes are counted here, since the caller counts only what the packet adds.
                self.held
                    .replace(HeldBytes::default(), successor.held_bytes());
                return self.slots.insert(hash, successor);
            }
        }
        self.slots.insert(hash, Connection::new(packet))
    }

    /// Gives up what a connection has due by `clock`, and says whether it is still there.
    fn expire(&mut self, slot: Slot, clock: i64) -> bool {
        let connection = self.slots.get_mut(slot);
        if connection.deadline() > clock {
            return true;
        }
        let before = connection.held_bytes();
        if !connection.expire(clock, &mut self.output) {
            self.held.replace(before, connection.held_bytes());
            return true;
        }
        self.held.replace(before, HeldBytes::default());
        let connection = self.slots.remove(slot);
        self.output.add_connection(connection);
        false
    }

    fn set_timer(&mut self, slot: Slot, deadline: i64) {
        // Whatever a parser says, a timer that has fired is never set to fire again at once.
        let time = deadline.max(self.watermark.saturating_add(1));
        self.slots.get_mut(slot).timer = time;
        if time == END {
            return;
        }
        self.timers.push(Reverse(Timer { time, slot }));
        if self.timers.len() > MAX_TIMERS_PER_CONNECTION * self.slots.len() + SPARE_TIMERS {
            let mut timers = std::mem::take(&mut self.timers).into_vec();
            timers.retain(|timer| self.counts(timer.0));
            timers.sort_unstable();
            timers.dedup();
            self.timers = timers.into();
        }
    }

    /// Ends the connections of so many more slots, since the input has ended.
    pub fn drain(&mut self, slots: usize) {
        self.timers = BinaryHeap::new();
        self.output.cause = Cause {
            packet: None,
            watermark: self.watermark,
        };
        for mut connection in self.slots.drain(slots) {
            self.held
                .replace(connection.held_bytes(), HeldBytes::default());
            connection.expire(END, &mut self.output);
            self.output.add_connection(connection);
        }
    }
}

impl HeldBytes {
    /// Changes a total, for a connection that held `before` and now holds `after`.
    #[inline]
    fn replace(&mut self, before: Self, after: Self) {
        self.application = self.application + after.application - before.application;
        self.details = self.details + after.details - before.details;
    }
}
