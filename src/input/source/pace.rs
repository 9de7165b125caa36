//! When each recorded packet is due in a paced replay. Pacing never alters a packet's time.

use std::time::Duration;

use super::batch::Batch;
use super::paced_time::PacedTime;
use super::status::InputStatus;
use super::survey::Survey;
use crate::column::time::SECOND_NS;

/// About thirty years, which is as good as never, and which a `Duration` can still hold.
const MAX_DUE_SECONDS: f64 = 1e9;

/// How fast a trace is replayed. Either way it keeps its bursts.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Pace {
    /// A multiple of the recorded pace.
    Speed(f64),
    /// A schedule that repeats. Each step is a mean rate in packets a second, and how long that holds.
    Rates(Vec<(f64, Duration)>),
}

/// Follows the batches of a replay, and says when their packets are due.
pub struct Pacer {
    pace: Pace,
    /// The trace's mean rate. It is `None` if the trace takes no time, so that only the count of packets can pace it.
    packets_per_ns: Option<f64>,
    /// How far the batches so far reach.
    time: PacedTime,
    /// The packets in them.
    packets: u64,
}

/// Consecutive packets with no long gap among them.
pub struct Stretch {
    pub batch: Batch,
    /// The paced time of its first packet.
    first_ns: i64,
    /// How many packets of the replay come before it.
    first_packet: u64,
}

impl Pacer {
    /// Only [`Pace::Rates`] needs a real survey.
    pub fn new(pace: Pace, survey: Survey) -> Self {
        Self {
            pace,
            packets_per_ns: survey.packets_per_ns(),
            time: PacedTime::default(),
            packets: 0,
        }
    }

    /// Takes the next batch, and cuts it at its long gaps.
    pub fn stretches(&mut self, batch: Batch, status: &InputStatus) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        let mut start = 0;
        while start < batch.len() {
            let positions = &batch.positions()[start..];
            let count = self.time.advance(positions);
            let first_ns = self.time.elapsed_ns - (positions[count - 1] - positions[0]);
            let first_packet = self.packets;
            self.packets += count as u64;
            if count == batch.len() {
                stretches.push(Stretch {
                    batch,
                    first_ns,
                    first_packet,
                });
                break;
            }
            stretches.push(Stretch {
                batch: batch.sub_batch(start..start + count),
                first_ns,
                first_packet,
            });
            start += count;
        }
        if std::mem::take(&mut self.time.has_cut_gap) {
            status.notice("the input has a gap of over 60 s, which is paced as 60 s".into());
        }
        stretches
    }

    /// How many of the packets are due by some time after the start.
    pub fn due_by(&self, stretch: &Stretch, time: Duration) -> usize {
        let mut low = 0;
        let mut high = stretch.batch.len();
        while low < high {
            let middle = usize::midpoint(low, high);
            if self.due(stretch, middle) <= time {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// How long after the start a packet is due.
    pub fn due(&self, stretch: &Stretch, packet: usize) -> Duration {
        let positions = stretch.batch.positions();
        let elapsed_ns = stretch.first_ns as f64 + (positions[packet] - positions[0]) as f64;
        let seconds = match &self.pace {
            Pace::Speed(speed) => elapsed_ns / SECOND_NS as f64 / speed,
            Pace::Rates(rates) => {
                // Going by the packets that the mean rate would have sent, not the real count, keeps the bursts.
                let packets = match self.packets_per_ns {
                    Some(packets_per_ns) => elapsed_ns * packets_per_ns,
                    None => (stretch.first_packet + packet as u64) as f64,
                };
                seconds_to_send(rates, packets)
            }
        };
        Duration::from_secs_f64(seconds.min(MAX_DUE_SECONDS))
    }
}

/// How long a schedule takes to send this many packets.
fn seconds_to_send(rates: &[(f64, Duration)], packets: f64) -> f64 {
    let mut round_packets = 0.0;
    let mut round_seconds = 0.0;
    for (rate, duration) in rates {
        round_packets += rate * duration.as_secs_f64();
        round_seconds += duration.as_secs_f64();
    }
    let whole_rounds = (packets / round_packets).floor();
    let mut remaining_packets = packets - whole_rounds * round_packets;
    let mut seconds = whole_rounds * round_seconds;
    for (rate, duration) in rates {
        seconds += (remaining_packets / rate).clamp(0.0, duration.as_secs_f64());
        remaining_packets -= rate * duration.as_secs_f64();
    }
    seconds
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
            [0.0, 10.0, 70.0, 120.0, 125.0].map(|packets| seconds_to_send(&rates, packets)),
            [0.0, 1.0, 2.5, 3.0, 3.5]
        );
    }
}
