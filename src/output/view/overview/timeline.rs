//! Traffic over time, in a bounded number of bins however long the trace is.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::column::time::SECOND_NS;
use crate::output::time_axis::round_spans;

/// Past this many, the bins are made wider.
const MAX_BINS: usize = 4_096;

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub packets: f64,
    pub bytes: f64,
}

#[derive(Clone)]
pub struct Timeline {
    /// One of the round spans.
    bin_ns: i64,
    /// The bins that have traffic, by their numbers since 1970.
    bins: BTreeMap<i64, Traffic>,
}

/// The rates in consecutive bins.
pub struct Rates {
    pub bin_ns: i64,
    /// From the start of the first bin to that of the last.
    pub span: RangeInclusive<i64>,
    pub per_second: Vec<Traffic>,
}

impl Timeline {
    /// The narrowest bins.
    pub const MIN_BIN_NS: i64 = SECOND_NS / 100;

    pub fn new() -> Self {
        Self {
            bin_ns: Self::MIN_BIN_NS,
            bins: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, time: i64, traffic: Traffic) {
        let bin = self.bins.entry(time.div_euclid(self.bin_ns)).or_default();
        bin.packets += traffic.packets;
        bin.bytes += traffic.bytes;
        if self.bins.len() > MAX_BINS {
            self.widen();
        }
    }

    fn widen(&mut self) {
        let narrow_ns = self.bin_ns;
        self.bin_ns = round_spans()
            .find(|&span_ns| span_ns > narrow_ns)
            .unwrap_or(i64::MAX);
        for (number, traffic) in std::mem::take(&mut self.bins) {
            self.add(number.saturating_mul(narrow_ns), traffic);
        }
    }

    /// In the narrowest bins of which `max_bins` cover the trace. `None` if one bin does.
    pub(super) fn rates(&self, max_bins: usize) -> Option<Rates> {
        let mut timeline = self.clone();
        loop {
            let first = *timeline.bins.first_key_value()?.0;
            let last = *timeline.bins.last_key_value()?.0;
            if last - first >= max_bins.max(2) as i64 {
                timeline.widen();
                continue;
            }
            let bin_ns = timeline.bin_ns;
            let seconds = bin_ns as f64 / SECOND_NS as f64;
            let rate_in = |number| {
                let total: Traffic = timeline.bins.get(&number).copied().unwrap_or_default();
                Traffic {
                    packets: total.packets / seconds,
                    bytes: total.bytes / seconds,
                }
            };
            return (first < last).then(|| Rates {
                bin_ns,
                span: first.saturating_mul(bin_ns)..=last.saturating_mul(bin_ns),
                per_second: (first..=last).map(rate_in).collect(),
            });
        }
    }
}
