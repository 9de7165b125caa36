//! The reader in virtual time. It gathers ticks into batches, and after a stall it delivers all that it has missed.

use std::ops::Range;

use super::scenario::{TICK_NS, World};
use crate::control::qos::Arrival;

/// The packets of some consecutive ticks. Those of one tick are evenly spaced in it.
pub struct SimulatedBatch {
    pub last_tick: usize,
    pub packets: usize,
    pub arrival: Arrival,
}

pub struct SimulatedReader {
    /// The first tick whose packets have not been delivered.
    next_tick: usize,
    /// When the last batch was due. It is not rounded to a tick, so that the mean gap is the time for gathering.
    last_due_ns: u64,
}

impl SimulatedReader {
    pub fn starting_at(tick: usize) -> Self {
        Self {
            next_tick: tick,
            last_due_ns: tick as u64 * TICK_NS,
        }
    }

    /// The next batch, if it is due by `now_ns`.
    pub fn next_batch(
        &mut self,
        world: &World,
        now_ns: u64,
        gather_ns: u64,
    ) -> Option<SimulatedBatch> {
        let due_ns = self.last_due_ns + gather_ns.max(TICK_NS);
        let end_tick = due_ns.div_ceil(TICK_NS) as usize;
        if end_tick as u64 * TICK_NS > now_ns {
            return None;
        }
        self.last_due_ns = due_ns;
        let ticks = std::mem::replace(&mut self.next_tick, end_tick)..end_tick;
        let packets = world.arrivals[ticks.clone()].iter().sum();
        Some(SimulatedBatch {
            last_tick: end_tick - 1,
            packets,
            arrival: Arrival::new(packets, |part| due_ns_of(world, ticks.clone(), part.start)),
        })
    }
}

/// When a packet of these ticks was due.
fn due_ns_of(world: &World, ticks: Range<usize>, mut packet: usize) -> u64 {
    for tick in ticks {
        let packets = world.arrivals[tick];
        if packet < packets {
            return tick as u64 * TICK_NS + TICK_NS * packet as u64 / packets as u64;
        }
        packet -= packets;
    }
    unreachable!("the packet is one of those of the ticks")
}
