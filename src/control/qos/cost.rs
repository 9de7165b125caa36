//! The one cost J by which settings and tuners are judged; less is better.
//!
//! J = 10 · loss + 5 · (the share of packets over the target, less 1%) + 0.05 · cores used. Loss is weighted by
//! priority. Response time under the target costs nothing.

use super::observation::Observation;

/// Losing a packet is twice as bad as serving it late.
const LOSS_WEIGHT: f64 = 10.0;
const OVER_TARGET_WEIGHT: f64 = 5.0;

/// The target is for the 99th percentile, so this share may be over it.
const ALLOWED_OVER_TARGET: f64 = 0.01;

/// A whole core costs as much as losing half a percent, so time is saved only where next to nothing is lost by it.
const CORE_WEIGHT: f64 = 0.05;

pub fn cost(loss: f64, share_over_target: f64, cores_used: f64) -> f64 {
    LOSS_WEIGHT * loss
        + OVER_TARGET_WEIGHT * (share_over_target - ALLOWED_OVER_TARGET).max(0.0)
        + CORE_WEIGHT * cores_used
}

/// The counts that J is made from, summed over any number of periods.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    /// Packets, each times its query's weight.
    weighted_offered: f64,
    weighted_processed: f64,
    weighted_lost: f64,
    processed: f64,
    over_target: f64,
    cpu_ns: f64,
    span_ns: f64,
}

impl Score {
    pub fn of(observation: &Observation) -> Self {
        let mut score = Self {
            cpu_ns: (observation.worker_cpu_ns + observation.reader_cpu_ns) as f64,
            span_ns: observation.span_ns(),
            ..Self::default()
        };
        for stats in &observation.queries {
            score.weighted_offered += stats.weight() * stats.offered as f64;
            score.weighted_lost += stats.weight() * stats.lost_by.total() as f64;
            score.weighted_processed += stats.weight() * stats.processed as f64;
            score.processed += stats.processed as f64;
            score.over_target += stats.over_target as f64;
        }
        score
    }

    pub fn add(&mut self, more: &Self) {
        self.weighted_offered += more.weighted_offered;
        self.weighted_processed += more.weighted_processed;
        self.weighted_lost += more.weighted_lost;
        self.processed += more.processed;
        self.over_target += more.over_target;
        self.cpu_ns += more.cpu_ns;
        self.span_ns += more.span_ns;
    }

    /// What has been added since this sum was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            weighted_offered: self.weighted_offered - earlier.weighted_offered,
            weighted_processed: self.weighted_processed - earlier.weighted_processed,
            weighted_lost: self.weighted_lost - earlier.weighted_lost,
            processed: self.processed - earlier.processed,
            over_target: self.over_target - earlier.over_target,
            cpu_ns: self.cpu_ns - earlier.cpu_ns,
            span_ns: self.span_ns - earlier.span_ns,
        }
    }

    pub fn misses_target(&self) -> bool {
        self.over_target > ALLOWED_OVER_TARGET * self.processed
    }

    /// J, where whatever was offered and not processed is loss. So a growing buffer doesn't seem to lose less.
    pub fn cost(&self) -> f64 {
        self.cost_of_losing(self.weighted_offered - self.weighted_processed)
    }

    /// J for a short time, in which the batch in progress would be much of that. It is given the growth of the backlog
    /// from before one batch to before another, weighted by priority.
    pub fn cost_with_backlog(&self, growth: f64) -> f64 {
        self.cost_of_losing(self.weighted_lost + growth)
    }

    fn cost_of_losing(&self, weighted_packets: f64) -> f64 {
        cost(
            weighted_packets / self.weighted_offered.max(1.0),
            self.over_target / self.processed.max(1.0),
            self.cpu_ns / self.span_ns.max(1.0),
        )
    }
}
