//! When each recorded packet is due in a paced replay. Pacing never alters a packet's time.

use std::sync::Arc;
use std::time::Duration;

use super::{Batch, Feed, Input, InputStatus, Looping, Progress};
use crate::column::time::{SECOND_NS, START};
use crate::error::{Error, Result};
use crate::memory::Pool;

/// A longer gap is paced as this long.
const MAX_GAP_NS: i64 = 60 * SECOND_NS;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Pace {
    /// A multiple of the recorded pace.
    Speed(f64),
    /// Mean packets a second, each for a while, over and over.
    Rates(Vec<(f64, Duration)>),
}

/// Recorded time since the first packet, with long gaps cut short.
#[derive(Default)]
struct Elapsed {
    last_position: Option<i64>,
    ns: i64,
    has_cut_gap: bool,
}

impl Elapsed {
    /// Moves over the positions before the first long gap among them, and returns how many those are.
    fn cross(&mut self, positions: &[i64]) -> usize {
        let is_long = |from: i64, to: i64| to.saturating_sub(from) > MAX_GAP_NS;
        let (first, last) = (positions[0], positions[positions.len() - 1]);
        let gap = is_long(first, last)
            .then(|| {
                positions
                    .windows(2)
                    .position(|pair| is_long(pair[0], pair[1]))
            })
            .flatten();
        let count = gap.map_or(positions.len(), |at| at + 1);
        let before = self
            .last_position
            .filter(|&position| position != START)
            .unwrap_or(first);
        self.has_cut_gap |= is_long(before, first);
        self.ns = self.ns.saturating_add(
            first.saturating_sub(before).clamp(0, MAX_GAP_NS) + (positions[count - 1] - first),
        );
        self.last_position = Some(positions[count - 1]);
        count
    }
}

/// What a first pass over the inputs finds.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub packets: u64,
    span_ns: i64,
    paced_span_ns: i64,
}

impl Survey {
    pub fn take(inputs: &[Input], memory: &Arc<Pool>) -> Result<Self> {
        if let Some(pipe) = inputs.iter().find(|input| {
            input.size().is_none() && !matches!(input, Input::Path(path) if !path.exists())
        }) {
            return Err(Error::usage(format!(
                "--pps and --loop read their input twice, and {} is no file; save it first, or use --speed",
                pipe.name()
            )));
        }
        let feed = Feed::open(inputs, 0, Arc::new(InputStatus::silent(memory.clone())))?;
        let (mut survey, mut elapsed, mut first) = (Self::default(), Elapsed::default(), None);
        while feed.read(usize::MAX)? != Progress::Ended {
            while let Some(batch) = feed.pop(usize::MAX) {
                let mut positions = batch.positions();
                survey.packets += positions.len() as u64;
                first = first.or_else(|| {
                    positions
                        .iter()
                        .copied()
                        .find(|&position| position != START)
                });
                while !positions.is_empty() {
                    positions = &positions[elapsed.cross(positions)..];
                }
            }
        }
        let span_ns = first
            .zip(elapsed.last_position)
            .map_or(0, |(first, last)| last.saturating_sub(first));
        Ok(Self {
            span_ns,
            paced_span_ns: elapsed.ns,
            ..survey
        })
    }

    fn mean_gap_ns(self) -> i64 {
        (self.span_ns / (self.packets as i64 - 1).max(1)).max(1)
    }

    pub fn looping(self) -> Looping {
        Looping {
            shift_ns: self.span_ns.saturating_add(self.mean_gap_ns()),
        }
    }
}

pub struct Pacer {
    pace: Pace,
    /// The mean packets in a nanosecond of paced trace; `None` if the trace takes no time, so that only the count
    /// of packets can pace it.
    density: Option<f64>,
    elapsed: Elapsed,
    packets: u64,
}

/// Consecutive packets with no long gap among them.
pub struct Stretch {
    pub batch: Batch,
    first_ns: i64,
    first_packet: u64,
}

impl Pacer {
    pub fn new(pace: Pace, survey: Survey) -> Self {
        let pass_ns = survey.paced_span_ns + survey.mean_gap_ns().min(MAX_GAP_NS);
        let density = (survey.paced_span_ns > 0).then(|| survey.packets as f64 / pass_ns as f64);
        Self {
            pace,
            density,
            elapsed: Elapsed::default(),
            packets: 0,
        }
    }

    /// Takes the next batch.
    pub fn stretches(&mut self, batch: Batch, status: &InputStatus) -> Vec<Stretch> {
        let (positions, mut cuts) = (batch.positions(), Vec::new());
        let mut from = 0;
        while from < positions.len() {
            let to = from + self.elapsed.cross(&positions[from..]);
            cuts.push((
                from..to,
                self.elapsed.ns - (positions[to - 1] - positions[from]),
            ));
            from = to;
        }
        if std::mem::take(&mut self.elapsed.has_cut_gap) {
            status.notice("the input has a gap of over 60 s, which is paced as 60 s".into());
        }
        let first_packet = self.packets;
        self.packets += batch.len() as u64;
        if let [(_, first_ns)] = cuts[..] {
            return vec![Stretch {
                batch,
                first_ns,
                first_packet,
            }];
        }
        let stretch = |(packets, first_ns): (std::ops::Range<usize>, _)| Stretch {
            first_packet: first_packet + packets.start as u64,
            batch: batch.slice(packets),
            first_ns,
        };
        cuts.into_iter().map(stretch).collect()
    }

    /// How many of the packets are due by some time after the start.
    pub fn due_by(&self, stretch: &Stretch, time: Duration) -> usize {
        let (mut low, mut high) = (0, stretch.batch.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.due(stretch, middle) <= time {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        low
    }

    /// How long after the start a packet is due.
    pub fn due(&self, stretch: &Stretch, packet: usize) -> Duration {
        let positions = stretch.batch.positions();
        let elapsed_ns = stretch.first_ns as f64 + (positions[packet] - positions[0]) as f64;
        let seconds = match &self.pace {
            Pace::Speed(speed) => elapsed_ns / SECOND_NS as f64 / speed,
            Pace::Rates(rates) => time_for(
                rates,
                self.density
                    .map_or((stretch.first_packet + packet as u64) as f64, |density| {
                        elapsed_ns * density
                    }),
            ),
        };
        Duration::from_secs_f64(seconds.min(1e9))
    }
}

/// The seconds that a schedule takes to send this many packets.
fn time_for(rates: &[(f64, Duration)], packets: f64) -> f64 {
    let steps = || rates.iter().map(|(rate, span)| (*rate, span.as_secs_f64()));
    let (round_packets, round_seconds) = steps()
        .fold((0.0, 0.0), |(packets, total), (rate, seconds)| {
            (packets + rate * seconds, total + seconds)
        });
    let rounds = (packets / round_packets).floor();
    let (mut left, mut total) = (packets - rounds * round_packets, rounds * round_seconds);
    for (rate, seconds) in steps() {
        total += (left / rate).clamp(0.0, seconds);
        left -= rate * seconds;
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_repeats() {
        let rates = [
            (10.0, Duration::from_secs(2)),
            (100.0, Duration::from_secs(1)),
        ];
        assert_eq!(
            [0.0, 10.0, 70.0, 120.0, 125.0].map(|packets| time_for(&rates, packets)),
            [0.0, 1.0, 2.5, 3.0, 3.5]
        );
    }

    #[test]
    fn long_gaps_count_as_a_minute() {
        let (mut elapsed, positions) = (
            Elapsed::default(),
            [START, 5, 7, 7 + 900 * SECOND_NS, 8 + 900 * SECOND_NS],
        );
        let counts = [0, 1, 3].map(|from| elapsed.cross(&positions[from..]));
        assert_eq!(
            (counts, elapsed.ns, elapsed.has_cut_gap),
            ([1, 2, 2], MAX_GAP_NS + 3, true)
        );
    }
}
