//! Live inputs: interfaces, and pipes whose packets are being captured as they come.
//!
//! Each is read on a thread of its own and waits for no other. Packets are passed on as they come, with no lookahead,
//! and the lowest position among the inputs sets the watermark. A silent input's position moves on with the clock, so
//! that windows still close. An interface may have several sockets, and each then counts as an input here.

mod gathering;
#[cfg(target_os = "linux")]
mod ring;
#[cfg(target_os = "linux")]
mod socket;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use self::gathering::Gathering;
use super::batch::Batch;
use super::budget::InputBudget;
use super::chunk::Chunk;
use super::input::Input;
use super::reader::{ReadOutcome, Reader};
use super::status::InputStatus;
use super::watermark::{WatermarkAssigner, WatermarkSettings};
use crate::column::time::{END, SECOND_NS, START};
use crate::error::Result;

/// A packet whose time is older than this is taken for a recording, which arrives when it is read.
const MAX_AGE_NS: u64 = 60 * SECOND_NS as u64;

/// How long a captured packet may take to reach us. A silent input's position stays this far behind the clock.
const MAX_TRANSIT: Duration = Duration::from_millis(20);

/// What gathers unread takes at most one part in this many of a pipe's queue, which is less than one chunk.
const GATHERED_PARTS: usize = 16;

/// It also takes at most half of what a pipe holds on Linux, so that the writer doesn't have to wait.
const MAX_GATHERED_PIPE_BYTES: usize = 32 << 10;

/// The open inputs of a live run.
pub struct Live {
    /// Each is locked for as long as a thread serves it.
    readers: Vec<Mutex<LiveReader>>,
    status: Arc<InputStatus>,
    budget: InputBudget,
    lateness_ns: i64,
    merge: Mutex<LiveMerge>,
}

enum LiveReader {
    Pipe(Box<Reader>),
    #[cfg(target_os = "linux")]
    Interface(Box<ring::Ring>),
}

/// What the inputs' threads share.
struct LiveMerge {
    /// One for each input.
    assigners: Vec<WatermarkAssigner>,
    /// For each input, its last chunk, if it has had one.
    last_arrivals: Vec<Option<ChunkArrival>>,
    /// For each input, which of the user's inputs it reads. Those number their packets through all of their sockets.
    origins: Vec<usize>,
    /// For each of the user's inputs, how many packets have come.
    frame_counts: Vec<i64>,
    /// How many packets have been delivered, which is the number of the next.
    delivered_packets: u64,
    /// The inputs end when this many have been.
    max_packets: u64,
    /// The watermark of the last delivery. It never falls.
    watermark: i64,
}

#[derive(Clone, Copy)]
struct ChunkArrival {
    /// The input's position after the chunk.
    position: i64,
    received: Instant,
}

/// What one read of a live input gives. The batch may be empty, and then only moves the watermark.
pub struct Delivery {
    pub batch: Batch,
    /// The span of time in which the kernel dropped packets, and how many.
    pub dropped: Option<(Range<i64>, u64)>,
    /// The time of day when it was delivered.
    now_ns: i64,
}

impl Delivery {
    /// How long ago the oldest of these packets was captured.
    pub fn age(&self, packets: Range<usize>) -> Duration {
        let mut oldest_ns = self.now_ns;
        self.batch.times(packets, |_, times, _| {
            oldest_ns = times.iter().copied().fold(oldest_ns, i64::min);
        });
        let age_ns = self.now_ns.abs_diff(oldest_ns);
        if age_ns < MAX_AGE_NS {
            Duration::from_nanos(age_ns)
        } else {
            Duration::ZERO
        }
    }
}

/// The time of day, as the kernel stamps packets with it.
fn now_ns() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_nanos() as i64)
}

impl Live {
    /// Each interface is read through `fanout` sockets.
    pub fn open(
        inputs: &[Input],
        fanout: usize,
        lateness_ns: i64,
        max_packets: u64,
        status: Arc<InputStatus>,
    ) -> Result<Self> {
        let settings = WatermarkSettings {
            lookahead_packets: 0,
            lateness_ns,
            shift_ns: 0,
        };
        let readers_of = |input: &Input| match input {
            Input::Interface { .. } => fanout,
            _ => 1,
        };
        let reader_count = inputs.iter().map(readers_of).sum();
        let budget = InputBudget::new(&status.memory, reader_count, settings.lookahead_packets);
        let mut readers = Vec::new();
        let mut assigners = Vec::new();
        let mut origins = Vec::new();
        for (origin, input) in inputs.iter().enumerate() {
            for reader in LiveReader::open(input, readers_of(input), &budget, &status)? {
                readers.push(Mutex::new(reader));
                assigners.push(WatermarkAssigner::new(
                    input.name(),
                    status.clone(),
                    settings,
                ));
                origins.push(origin);
            }
        }
        Ok(Self {
            readers,
            status,
            budget,
            lateness_ns,
            merge: Mutex::new(LiveMerge {
                assigners,
                last_arrivals: vec![None; reader_count],
                origins,
                frame_counts: vec![0; inputs.len()],
                delivered_packets: 0,
                max_packets,
                watermark: START,
            }),
        })
    }

    /// How many inputs there are to serve.
    pub fn inputs(&self) -> usize {
        self.readers.len()
    }

    /// Reads one input until it ends or is stopped. Calls to `deliver` from all inputs come one at a time, in order.
    /// `gather_time` gives how long packets may gather between two reads.
    pub fn serve(
        &self,
        input: usize,
        is_stopped: impl Fn() -> bool,
        gather_time: impl Fn() -> Duration,
        mut deliver: impl FnMut(Delivery),
    ) -> Result<()> {
        let mut reader = self.readers[input].lock();
        let is_pipe = matches!(*reader, LiveReader::Pipe(_));
        let mut previous_read_ns = now_ns();
        let mut stopped_ns = None;
        let mut gathering = Gathering::new(reader.max_gathered_bytes(&self.budget));
        loop {
            let read_ns = now_ns();
            let outcome = reader.next()?;
            gathering.count_read(match &outcome {
                ReadOutcome::Chunk(unparsed) => unparsed.bytes(),
                ReadOutcome::Incomplete | ReadOutcome::Idle | ReadOutcome::End => 0,
            });
            let drops = reader.take_drops()?;
            let has_ended = matches!(outcome, ReadOutcome::End);
            let is_idle = matches!(outcome, ReadOutcome::Idle);
            let chunk = match outcome {
                ReadOutcome::Chunk(unparsed) => Some(unparsed.parse()?),
                ReadOutcome::Incomplete | ReadOutcome::Idle | ReadOutcome::End => None,
            };
            let dropped = (drops > 0).then(|| (previous_read_ns..now_ns() + 1, drops));
            previous_read_ns = read_ns;

            let mut merge = self.merge.lock();
            if let Some(chunk) = chunk {
                merge.accept(input, chunk)?;
            } else if is_idle {
                let position = if is_pipe {
                    merge.position_of_silent_pipe(input)
                } else {
                    read_ns - MAX_TRANSIT.as_nanos() as i64
                };
                merge.assigners[input].advance_to(position);
            }
            if stopped_ns.is_none() && is_stopped() {
                stopped_ns = Some(now_ns());
            }
            // What the kernel had captured by the time of a stop is still read.
            let position = merge.assigners[input].position();
            let is_drained =
                stopped_ns.is_some_and(|stopped_ns| is_pipe || is_idle || position > stopped_ns);

            self.status.counts().kernel_dropped += drops;
            deliver(Delivery {
                batch: merge.take_batch(input, self.lateness_ns),
                dropped,
                now_ns: now_ns(),
            });
            if has_ended || is_drained || merge.delivered_packets == merge.max_packets {
                merge.assigners[input].end();
                return Ok(());
            }
            drop(merge);
            if stopped_ns.is_none() {
                gathering.wait(gather_time());
            }
        }
    }
}

impl LiveReader {
    /// `count` is 1 unless the input is an interface.
    fn open(
        input: &Input,
        count: usize,
        budget: &InputBudget,
        status: &InputStatus,
    ) -> Result<Vec<Self>> {
        match input {
            #[cfg(target_os = "linux")]
            Input::Interface { name, promiscuous } => {
                let rings = ring::Ring::open_group(name, *promiscuous, count, budget)?;
                Ok(rings
                    .into_iter()
                    .map(Box::new)
                    .map(Self::Interface)
                    .collect())
            }
            #[cfg(not(target_os = "linux"))]
            Input::Interface { .. } => Err(crate::error::Error::usage(
                "-i needs Linux; use `tcpdump --immediate-mode -U -w - | weirq run -r - --live`",
            )),
            Input::Path(_) | Input::Stream { .. } | Input::Memory { .. } => {
                debug_assert_eq!(count, 1);
                let reader = Reader::open(input, budget, status.headers.clone())?;
                Ok(vec![Self::Pipe(Box::new(reader))])
            }
        }
    }

    fn next(&mut self) -> Result<ReadOutcome> {
        match self {
            Self::Pipe(reader) => reader.next(),
            #[cfg(target_os = "linux")]
            Self::Interface(ring) => ring.next(),
        }
    }

    /// How much may gather unread, and still leave most of the room for a burst.
    fn max_gathered_bytes(&self, budget: &InputBudget) -> usize {
        match self {
            Self::Pipe(_) => {
                (budget.pipe_queue_bytes() / GATHERED_PARTS).min(MAX_GATHERED_PIPE_BYTES)
            }
            #[cfg(target_os = "linux")]
            Self::Interface(ring) => ring.max_gathered_bytes(),
        }
    }

    /// How many packets the kernel has dropped since the last call.
    fn take_drops(&self) -> Result<u64> {
        match self {
            Self::Pipe(_) => Ok(0),
            #[cfg(target_os = "linux")]
            Self::Interface(ring) => ring.take_drops(),
        }
    }
}

impl LiveMerge {
    fn accept(&mut self, input: usize, chunk: Chunk) -> Result<()> {
        let assigner = &mut self.assigners[input];
        let frame_count = &mut self.frame_counts[self.origins[input]];
        assigner.number_after(*frame_count);
        *frame_count += chunk.times.len() as i64;
        assigner.accept(chunk)?;
        self.last_arrivals[input] = Some(ChunkArrival {
            position: assigner.position(),
            received: Instant::now(),
        });
        Ok(())
    }

    /// Where a silent pipe would be by now. Its times may not be the time of day, so the clock only measures how long
    /// it has been silent. One that has given no time yet follows the other inputs.
    fn position_of_silent_pipe(&self, input: usize) -> i64 {
        let position = match self.last_arrivals[input] {
            Some(arrival) if arrival.position != START => {
                let silence = arrival.received.elapsed().saturating_sub(MAX_TRANSIT);
                arrival.position.saturating_add(silence.as_nanos() as i64)
            }
            _ => self
                .assigners
                .iter()
                .map(WatermarkAssigner::position)
                .max()
                .unwrap_or(START),
        };
        // The watermark reaches `END` only when the input has ended.
        position.min(END - 1)
    }

    /// The packets that one input has ready, with the watermark of all inputs.
    fn take_batch(&mut self, input: usize, lateness_ns: i64) -> Batch {
        let remaining_packets = self.max_packets - self.delivered_packets;
        let mut slices = Vec::new();
        if let Some(slice) =
            self.assigners[input].take(remaining_packets.try_into().unwrap_or(usize::MAX))
        {
            slices.push(slice);
        }
        let mut batch = Batch::new(slices, self.delivered_packets as i64, lateness_ns);
        self.delivered_packets += batch.len() as u64;

        let open_inputs = self
            .assigners
            .iter()
            .filter(|assigner| !assigner.has_ended());
        if let Some(lowest_position) = open_inputs.map(WatermarkAssigner::position).min() {
            self.watermark = self
                .watermark
                .max(lowest_position.saturating_sub(lateness_ns));
        }
        batch.watermark = self.watermark;
        batch
    }
}
