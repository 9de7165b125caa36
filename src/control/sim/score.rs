//! The counts that the cost J is made from, summed over any number of periods.

use crate::control::qos::{Observation, cost};

#[derive(Clone, Copy, Default)]
pub struct Score {
    offered: u64,
    processed: u64,
    pub lost: u64,
    pub latency_sum_ns: f64,
    /// The number of workers, integrated over time.
    worker_ns: f64,
    span_ns: f64,
}

impl Score {
    pub fn add(&mut self, observation: &Observation) {
        for stats in &observation.queries {
            self.offered += stats.offered;
            self.processed += stats.processed;
            self.lost += stats.lost_by.total();
            self.latency_sum_ns += stats.latency_sum_ns;
        }
        self.worker_ns += observation.span_ns() * observation.settings.workers as f64;
        self.span_ns += observation.span_ns();
    }

    /// What has been added since this score was `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            offered: self.offered - earlier.offered,
            processed: self.processed - earlier.processed,
            lost: self.lost - earlier.lost,
            latency_sum_ns: self.latency_sum_ns - earlier.latency_sum_ns,
            worker_ns: self.worker_ns - earlier.worker_ns,
            span_ns: self.span_ns - earlier.span_ns,
        }
    }

    pub fn cost(&self, target_ns: u64) -> f64 {
        let mean_latency_ns = self.latency_sum_ns / self.processed.max(1) as f64;
        let loss = self.lost as f64 / self.offered.max(1) as f64;
        let mean_workers = self.worker_ns / self.span_ns;
        cost(mean_latency_ns, target_ns as f64, loss, mean_workers)
    }
}
