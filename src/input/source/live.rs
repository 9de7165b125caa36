//! Live inputs. Each is read on a thread of its own and waits for no other: packets are passed on as they come, and
//! the lowest watermark closes windows. A quiet input's position moves on with the clock.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
use super::chunk::Chunk;
use super::reader::{Reader, Step};
use super::watermark::WatermarkAssigner;
use super::{Batch, Input, InputStatus};
use crate::column::time::{END, SECOND_NS, START};
use crate::error::{Error, Result};

/// A packet whose time is older than this is taken for a recording, which arrives when it is read.
const MAX_AGE_NS: i64 = 60 * SECOND_NS;

/// How long a captured packet may take to show.
const IN_FLIGHT: Duration = Duration::from_millis(20);

pub struct Live {
    taps: Vec<Mutex<Tap>>,
    status: Arc<InputStatus>,
    lateness_ns: i64,
    state: Mutex<State>,
}

enum Tap {
    Pipe(Box<Reader>),
    #[cfg(target_os = "linux")]
    Interface(super::ring::Ring),
}

struct State {
    tracks: Vec<WatermarkAssigner>,
    /// For each input, its position when its last packet came, and when that was.
    heard: Vec<Option<(i64, Instant)>>,
    next_number: i64,
    max_packets: u64,
    watermark: i64,
}

pub struct Delivery {
    pub batch: Batch,
    /// Packets that the kernel dropped, and the span of time that they fell in.
    pub dropped: Option<(Range<i64>, u64)>,
    now_ns: i64,
}

impl Delivery {
    /// How long ago the oldest of these packets was captured.
    pub fn age(&self, packets: Range<usize>) -> Duration {
        let mut oldest = self.now_ns;
        self.batch.times(packets, |_, times, _| {
            oldest = times.iter().copied().fold(oldest, i64::min)
        });
        Duration::from_nanos(
            Some(self.now_ns.abs_diff(oldest))
                .filter(|&age| age < MAX_AGE_NS as u64)
                .unwrap_or(0),
        )
    }
}

fn now_ns() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_nanos() as i64)
}

impl Tap {
    fn open(input: &Input) -> Result<Self> {
        match input {
            #[cfg(target_os = "linux")]
            Input::Interface { name, promiscuous } => {
                super::ring::Ring::open(name, *promiscuous).map(Self::Interface)
            }
            #[cfg(not(target_os = "linux"))]
            Input::Interface { .. } => Err(Error::usage(
                "-i needs Linux; use `tcpdump --immediate-mode -U -w - | weirq run -r - --live`",
            )),
            _ => Ok(Self::Pipe(Reader::open(input)?.into())),
        }
    }

    /// What comes next, and how many packets were dropped since the last call.
    fn next(&mut self) -> Result<(Step, u64)> {
        match self {
            Self::Pipe(reader) => Ok((reader.next()?, 0)),
            #[cfg(target_os = "linux")]
            Self::Interface(ring) => {
                let step = ring
                    .next()?
                    .map_or(Step::Wait { is_idle: true }, |chunk: Chunk| {
                        Step::Chunk(chunk.into())
                    });
                Ok((step, ring.take_drops()?))
            }
        }
    }
}

impl Live {
    pub fn open(
        inputs: &[Input],
        lateness_ns: i64,
        max_packets: u64,
        status: Arc<InputStatus>,
    ) -> Result<Self> {
        let taps = inputs
            .iter()
            .map(|input| Tap::open(input).map(Mutex::new))
            .collect::<Result<_, Error>>()?;
        let tracks = inputs
            .iter()
            .map(|input| WatermarkAssigner::new(input.name(), status.clone(), 0, lateness_ns, 0))
            .collect();
        let state = State {
            tracks,
            heard: vec![None; inputs.len()],
            next_number: 0,
            max_packets,
            watermark: START,
        };
        Ok(Self {
            taps,
            status,
            lateness_ns,
            state: state.into(),
        })
    }

    pub fn inputs(&self) -> usize {
        self.taps.len()
    }

    /// Reads one input until it ends or is stopped. Calls to `deliver` from all inputs come one at a time, in order.
    pub fn serve(
        &self,
        input: usize,
        is_stopped: impl Fn() -> bool,
        mut deliver: impl FnMut(Delivery),
    ) -> Result<()> {
        let mut tap = self.taps[input].lock();
        let is_interface = !matches!(*tap, Tap::Pipe(_));
        let (mut counted_at_ns, mut stopped_at_ns) = (now_ns(), None);
        loop {
            let before_ns = now_ns();
            let (step, drops) = tap.next()?;
            let (has_ended, is_idle) = (
                matches!(step, Step::End),
                matches!(step, Step::Wait { is_idle: true }),
            );
            let chunk = if let Step::Chunk(raw) = step {
                Some(raw.parse())
            } else {
                None
            };
            let dropped = (drops > 0).then(|| (counted_at_ns..now_ns() + 1, drops));
            counted_at_ns = before_ns;

            let state = &mut *self.state.lock();
            if let Some(chunk) = chunk {
                state.tracks[input].accept(chunk)?;
                state.heard[input] = Some((state.tracks[input].position, Instant::now()));
            } else if is_idle {
                let by_clock = if is_interface {
                    Some(before_ns - IN_FLIGHT.as_nanos() as i64)
                } else {
                    state.by_clock(input)
                };
                state.tracks[input].position =
                    state.tracks[input].position.max(by_clock.unwrap_or(START));
            }
            // What the kernel had captured by the time of a stop is still read.
            stopped_at_ns = stopped_at_ns.or_else(|| is_stopped().then(now_ns));
            let is_drained = stopped_at_ns.is_some_and(|stop_ns| {
                !is_interface || is_idle || state.tracks[input].position > stop_ns
            });
            self.status.counts().kernel_dropped += drops;
            let batch = state.batch(input, self.lateness_ns);
            deliver(Delivery {
                batch,
                dropped,
                now_ns: now_ns(),
            });
            if has_ended || is_drained || state.next_number as u64 == state.max_packets {
                state.tracks[input].end();
                return Ok(());
            }
        }
    }
}

impl State {
    /// Where a quiet pipe would be by now. One that has never spoken follows the others.
    fn by_clock(&self, input: usize) -> Option<i64> {
        let moved_on = |(position, at): (i64, Instant)| {
            position.saturating_add(at.elapsed().saturating_sub(IN_FLIGHT).as_nanos() as i64)
        };
        let others = || self.tracks.iter().map(|track| track.position).max();
        self.heard[input]
            .filter(|&(position, _)| position != START)
            .map(moved_on)
            .or_else(others)
            .map(|position| position.min(END - 1))
    }

    fn batch(&mut self, input: usize, lateness_ns: i64) -> Batch {
        let room = (self.max_packets - self.next_number as u64)
            .try_into()
            .unwrap_or(usize::MAX);
        let part = self.tracks[input]
            .ready
            .pop_front()
            .map(|part| part.slice(0..part.len().min(room)));
        let mut batch = Batch::new(Vec::from_iter(part), self.next_number, lateness_ns);
        self.next_number += batch.len() as i64;
        self.tracks[input].tell(batch.len());
        let lowest = self
            .tracks
            .iter()
            .filter(|track| !track.has_ended)
            .map(|track| track.position)
            .min();
        self.watermark = self
            .watermark
            .max(lowest.map_or(START, |position| position.saturating_sub(lateness_ns)));
        batch.watermark = self.watermark;
        batch
    }
}
