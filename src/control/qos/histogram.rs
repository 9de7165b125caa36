//! Response times. A batch is recorded in a few slices, each as old as its oldest packet, so nothing is understated.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

const SLICES: usize = 4;

/// When a batch's packets were due, in nanoseconds of the run's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    slice_packets: usize,
    due_ns: [u64; SLICES],
}

impl Arrival {
    /// `earliest` gives when the first of a range of the packets was due.
    pub fn new(packets: usize, earliest: impl Fn(std::ops::Range<usize>) -> u64) -> Self {
        let slice_packets = packets.div_ceil(SLICES);
        let slice = |at: usize| at * slice_packets..packets.min((at + 1) * slice_packets);
        Self {
            slice_packets,
            due_ns: std::array::from_fn(|at| {
                if slice(at).is_empty() {
                    0
                } else {
                    earliest(slice(at))
                }
            }),
        }
    }

    pub fn at(packets: usize, due_ns: u64) -> Self {
        Self {
            slice_packets: packets,
            due_ns: [due_ns; SLICES],
        }
    }

    pub fn first_ns(self) -> u64 {
        self.due_ns[0]
    }

    /// For the first `packets` packets, each slice's due time and size.
    pub fn slices(self, packets: usize) -> impl Iterator<Item = (u64, u64)> {
        let size = move |at: usize| {
            packets
                .saturating_sub(at * self.slice_packets)
                .min(self.slice_packets) as u64
        };
        (0..SLICES)
            .map(move |at| (self.due_ns[at], size(at)))
            .filter(|&(_, size)| size > 0)
    }
}

/// Nanoseconds, to three significant digits.
#[derive(Clone, Debug)]
pub struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Percentiles {
    pub mean: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

impl Percentiles {
    /// Takes in those of other packets, which are `share` of the whole. Only the mean is exact; the rest never understate.
    pub fn merge(&mut self, other: &Self, share: f64) {
        self.mean = (self.mean as f64 * (1.0 - share) + other.mean as f64 * share) as u64;
        let ours = [
            &mut self.p50,
            &mut self.p90,
            &mut self.p99,
            &mut self.p999,
            &mut self.max,
        ];
        ours.into_iter()
            .zip([other.p50, other.p90, other.p99, other.p999, other.max])
            .for_each(|(ours, theirs)| *ours = theirs.max(*ours));
    }
}

impl Latencies {
    pub fn record(&mut self, ns: u64, count: u64) {
        self.0
            .record_n(ns.min(1 << 60), count)
            .expect("the histogram grows to fit");
    }

    pub fn add(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows to fit");
    }

    pub fn at(&self, quantile: f64) -> u64 {
        if self.0.is_empty() {
            0
        } else {
            self.0.value_at_quantile(quantile)
        }
    }

    pub fn percentiles(&self) -> Percentiles {
        let [p50, p90, p99, p999] = [0.5, 0.9, 0.99, 0.999].map(|quantile| self.at(quantile));
        Percentiles {
            mean: self.0.mean() as u64,
            p50,
            p90,
            p99,
            p999,
            max: self.0.max(),
        }
    }
}
