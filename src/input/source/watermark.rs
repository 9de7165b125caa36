//! Gives each packet of one input a position in event time. The watermark follows the position, less the lateness.
//!
//! A packet's position is the least time among it and the packets of its lookahead, and never falls. So a few stray
//! times far in the future can't make the packets after them late. A chunk therefore waits here until enough packets
//! have followed it, and then becomes a [`PacketSlice`].

use std::collections::VecDeque;
use std::sync::Arc;

use super::chunk::{Body, Chunk, ChunkPackets};
use super::fault::{FaultKind, FaultQueue};
use super::packet_times::PacketTimes;
use super::slice::PacketSlice;
use super::status::InputStatus;
use crate::column::is_rising;
use crate::column::time::{SECOND_NS, START};
use crate::error::{Error, Result};
use crate::input::packet::UNTIMED;

/// The lookahead for recorded input. It is one less than a power of two, as [`WatermarkAssigner::positions`] needs.
pub const LOOKAHEAD_PACKETS: usize = 15;

/// In a text trace whose first time is at least this and whose second is not, later times are offsets.
pub const MIN_ABSOLUTE_TIME_NS: i64 = 100_000_000 * SECOND_NS;

/// How the inputs of a run, or of one pass of a loop, are placed in time.
#[derive(Clone, Copy)]
pub struct WatermarkSettings {
    /// How many later packets a position depends on.
    pub lookahead_packets: usize,
    /// How far a packet's time may be behind its position before it is late.
    pub lateness_ns: i64,
    /// What is added to every time.
    pub shift_ns: i64,
}

pub struct WatermarkAssigner {
    settings: WatermarkSettings,
    status: Arc<InputStatus>,
    origin: TimeOrigin,
    /// Packets whose lookahead has not all been read, in order. No entry is empty.
    waiting: VecDeque<WaitingPackets>,
    /// Packets that have positions and are in no batch yet, in order. No slice is empty.
    ready: VecDeque<PacketSlice>,
    /// The position of the last packet that has one. No later packet's is less.
    position: i64,
    /// How many packets have one.
    positioned_packets: i64,
    /// Whether the input's last chunk has come.
    has_ended: bool,
    faults: FaultQueue,
}

/// The packets of a chunk from `first_row` to its end.
struct WaitingPackets {
    chunk: Arc<ChunkPackets>,
    first_row: usize,
    times: Vec<i64>,
}

/// What an input's times count from. Some text traces give an absolute time on their first line, and then offsets.
#[derive(Clone, Copy)]
enum TimeOrigin {
    NoPacketYet,
    /// Only the first packet has come, with this time.
    OnePacket {
        time_ns: i64,
    },
    /// This is added to every time but the first. It is 0 unless they are offsets.
    Known {
        base_ns: i64,
    },
}

impl WatermarkAssigner {
    pub fn new(input_name: String, status: Arc<InputStatus>, settings: WatermarkSettings) -> Self {
        Self {
            settings,
            origin: TimeOrigin::NoPacketYet,
            waiting: VecDeque::new(),
            ready: VecDeque::new(),
            position: START,
            positioned_packets: 0,
            has_ended: false,
            faults: FaultQueue::new(input_name, status.clone()),
            status,
        }
    }

    /// The same, for an input of which no packet is to have a lower position.
    pub fn starting_at(self, position: i64) -> Self {
        Self { position, ..self }
    }

    pub fn ready(&self) -> &VecDeque<PacketSlice> {
        &self.ready
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Takes the input's next chunk.
    pub fn accept(&mut self, chunk: Chunk) -> Result<()> {
        let packets = self.prepare(chunk)?;
        self.waiting.extend(packets);
        self.release_whole_chunks();
        Ok(())
    }

    /// Takes a live input's next chunk, with no lookahead. `position_of` is given each time in turn. The packets are
    /// numbered as if `earlier_packets` had come before them.
    pub fn accept_live(
        &mut self,
        chunk: Chunk,
        earlier_packets: i64,
        position_of: impl FnMut(i64) -> i64,
    ) -> Result<()> {
        let Some(packets) = self.prepare(chunk)? else {
            return Ok(());
        };
        self.positioned_packets = earlier_packets;
        let positions: Vec<i64> = packets.times.iter().copied().map(position_of).collect();
        let times = if positions == packets.times {
            PacketTimes::in_order(packets.times)
        } else {
            PacketTimes::out_of_order(&packets.times, positions, self.settings.lateness_ns)
        };
        self.add_ready(packets.chunk, packets.first_row, times);
        Ok(())
    }

    /// Settles a chunk's times, and takes its faults. `None` if it has no packets.
    fn prepare(&mut self, mut chunk: Chunk) -> Result<Option<WaitingPackets>> {
        self.resolve_offsets(&mut chunk.times, &chunk.packets.body);
        let shift_ns = self.settings.shift_ns;
        if shift_ns != 0 && !add_to_times(&mut chunk.times, shift_ns) {
            return Err(Error::failure(
                "looping has run out of 64-bit time, which ends in 2262; \
                 use --count or --duration to stop sooner",
            ));
        }
        for fault in &mut chunk.faults {
            if let FaultKind::Drops(drops) = &mut fault.kind {
                *drops = drops.shifted(shift_ns);
            }
        }
        self.faults
            .add_chunk(chunk.faults, chunk.times.len(), chunk.lines);
        if chunk.times.is_empty() {
            return Ok(None);
        }
        Ok(Some(WaitingPackets {
            chunk: chunk.packets,
            first_row: 0,
            times: chunk.times,
        }))
    }

    /// Notes that no more chunks will come, so that every packet gets its position.
    pub fn end(&mut self) {
        self.has_ended = true;
        self.release_whole_chunks();
    }

    /// Gives a position to every packet that has its lookahead, though that cuts a chunk in two. This is for a pipe
    /// that has gone silent, whose next chunk may be long in coming.
    pub fn release_all_possible(&mut self) {
        let Some(mut front) = self.waiting.pop_front() else {
            return;
        };
        let later_packets: usize = self.waiting.iter().map(|later| later.times.len()).sum();
        let lacking_packets = self.settings.lookahead_packets - later_packets;
        if lacking_packets < front.times.len() {
            let released_packets = front.times.len() - lacking_packets;
            self.waiting.push_front(WaitingPackets {
                chunk: front.chunk.clone(),
                first_row: front.first_row + released_packets,
                times: front.times.split_off(released_packets),
            });
        }
        self.waiting.push_front(front);
        self.release_whole_chunks();
    }

    /// Takes up to `max_packets` from the first ready slice, for a batch.
    pub fn take(&mut self, max_packets: usize) -> Option<PacketSlice> {
        let front = self.ready.front_mut()?;
        let taken = if max_packets < front.len() {
            let taken = front.slice(0..max_packets);
            *front = front.slice(max_packets..front.len());
            taken
        } else {
            self.ready.pop_front()?
        };
        self.faults
            .advance(taken.earlier_packets(), taken.positions());
        self.pass_skipped_packets();
        Some(taken)
    }

    /// Makes the times absolute, if the input's first two show that they are offsets.
    fn resolve_offsets(&mut self, mut times: &mut [i64], body: &Body) {
        if let TimeOrigin::NoPacketYet = self.origin
            && let Some(&mut time_ns) = times.split_off_first_mut()
        {
            self.origin = TimeOrigin::OnePacket { time_ns };
        }
        if let TimeOrigin::OnePacket { time_ns: first_ns } = self.origin
            && let Some(&second_ns) = times.first()
        {
            let are_offsets = matches!(body, Body::Lines(_))
                && (MIN_ABSOLUTE_TIME_NS..UNTIMED).contains(&first_ns)
                && second_ns < MIN_ABSOLUTE_TIME_NS;
            let base_ns = if are_offsets {
                first_ns - first_ns % SECOND_NS
            } else {
                0
            };
            self.origin = TimeOrigin::Known { base_ns };
        }
        if let TimeOrigin::Known { base_ns } = self.origin
            && base_ns > 0
        {
            add_to_times(times, base_ns);
        }
    }

    /// Gives positions to each waiting entry whose last packet has its lookahead.
    fn release_whole_chunks(&mut self) {
        let lookahead_packets = self.settings.lookahead_packets;
        while let Some(front) = self.waiting.pop_front() {
            let later_times = self.waiting.iter().flat_map(|later| &later.times);
            let lookahead: Vec<i64> = later_times.copied().take(lookahead_packets).collect();
            if lookahead.len() < lookahead_packets && !self.has_ended {
                self.waiting.push_front(front);
                return;
            }
            let times = if self.are_in_order(&front.times, &lookahead) {
                PacketTimes::in_order(front.times)
            } else {
                let positions = self.positions(&front.times, &lookahead);
                PacketTimes::out_of_order(&front.times, positions, self.settings.lateness_ns)
            };
            self.add_ready(front.chunk, front.first_row, times);
        }
    }

    fn add_ready(&mut self, chunk: Arc<ChunkPackets>, first_row: usize, times: PacketTimes) {
        let first_frame = self.positioned_packets + 1;
        let slice = PacketSlice::new(chunk, first_row, first_frame, times, self.status.clone());
        self.positioned_packets += slice.len() as i64;
        self.position = slice.positions()[slice.len() - 1];
        let Some(range) = &self.status.time_range else {
            return self.ready.push_back(slice);
        };
        let [start, end] =
            [range.start, range.end].map(|time| time.saturating_add(self.settings.shift_ns));
        self.ready.extend(slice.runs_within(start..end));
        self.pass_skipped_packets();
    }

    /// Once no packet is ready, the faults among those outside the range of times are due too.
    fn pass_skipped_packets(&mut self) {
        if self.ready.is_empty() && self.status.time_range.is_some() {
            self.faults.advance(self.positioned_packets as u64, &[]);
        }
    }

    /// Whether each of the times is its own position, as in most traces.
    fn are_in_order(&self, times: &[i64], lookahead: &[i64]) -> bool {
        let last = times[times.len() - 1];
        times[0] >= self.position
            && last != UNTIMED
            && lookahead.iter().all(|&time| time >= last)
            && is_rising(times)
    }

    /// The position of each of the times, which `lookahead` follows.
    fn positions(&self, times: &[i64], lookahead: &[i64]) -> Vec<i64> {
        // A sliding minimum. Each entry is the least of `width` times, and each round doubles that.
        let mut minima = [times, lookahead].concat();
        let mut width = 1;
        while width <= self.settings.lookahead_packets {
            for row in width..minima.len() {
                minima[row - width] = minima[row - width].min(minima[row]);
            }
            width *= 2;
        }
        minima.truncate(times.len());

        let mut position = self.position;
        for minimum in &mut minima {
            if *minimum != UNTIMED {
                position = position.max(*minimum);
            }
            *minimum = position;
        }
        minima
    }
}

/// Adds to every time that is not [`UNTIMED`]. A sum that is out of range becomes that, and the result is then false.
fn add_to_times(times: &mut [i64], added_ns: i64) -> bool {
    let mut all_fit = true;
    for time in times.iter_mut().filter(|time| **time != UNTIMED) {
        *time = time.saturating_add(added_ns);
        all_fit &= *time != UNTIMED;
    }
    all_fit
}
