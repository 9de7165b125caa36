//! Histograms of response times, and their percentiles.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::arrival::DuePart;

/// Longer times, of over 36 years, are recorded as this. The histogram can't grow to the whole range of `u64`.
const MAX_NS: u64 = 1 << 60;

/// Times in nanoseconds. By default they are kept to three significant digits.
#[derive(Clone, Debug)]
pub struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }
}

impl Latencies {
    /// A histogram of two significant digits, which takes a seventh of the memory.
    pub fn coarse() -> Self {
        Self(Histogram::new(2).expect("two digits are allowed"))
    }

    /// Records one time, `count` times over.
    pub fn record(&mut self, ns: u64, count: u64) {
        self.0
            .record_n(ns.min(MAX_NS), count)
            .expect("the histogram grows to fit");
    }

    /// Records the response times of a batch's packets, which were done at `done_ns`.
    pub fn record_batch(&mut self, parts: &[DuePart], done_ns: u64) {
        for part in parts {
            self.record(done_ns.saturating_sub(part.due_ns), part.packets);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows to fit");
    }

    /// The time at a quantile such as 0.99, or 0 if nothing has been recorded.
    pub fn at(&self, quantile: f64) -> u64 {
        if self.0.is_empty() {
            0
        } else {
            self.0.value_at_quantile(quantile)
        }
    }

    pub fn percentiles(&self) -> Percentiles {
        Percentiles {
            mean: self.0.mean() as u64,
            p50: self.at(0.5),
            p90: self.at(0.9),
            p99: self.at(0.99),
            p999: self.at(0.999),
            max: self.0.max(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.distinct_values() * size_of::<u64>()
    }
}

/// What a report keeps of a histogram, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Percentiles {
    pub mean: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

#[cfg(feature = "agents")]
impl Percentiles {
    /// Takes in those of other packets, which are `share` of the whole. Only the mean is exact. Each percentile is the
    /// greater of the two, which never understates.
    pub fn merge(&mut self, other: &Self, share: f64) {
        self.mean = (self.mean as f64 * (1.0 - share) + other.mean as f64 * share) as u64;
        self.p50 = self.p50.max(other.p50);
        self.p90 = self.p90.max(other.p90);
        self.p99 = self.p99.max(other.p99);
        self.p999 = self.p999.max(other.p999);
        self.max = self.max.max(other.max);
    }
}
