//! Predicts the cost J of some settings at some rate, from the measured costs.
//!
//! It is a steady state in which every packet costs its query's mean, and admission divides the time fairly. It knows
//! nothing of workers that slow each other, of caches, or of the real cost of a job. `pursuit` learns those.

use super::model::{JOB_NS, Model, QueryModel};
use crate::control::admit::{Need, fair_shares, gather_ns, total};
use crate::control::qos::{Settings, cost};

/// What a worker that is not parked is taken to cost in cores, by waking up for nothing. It is just enough to park a
/// worker that is not needed.
const AWAKE_WORKER_CORES: f64 = 0.05;

/// With no backlog to work on, the other workers are taken to be idle for this part of each batch's last job, and for a
/// little of the whole time. With n batches in the backlog, that is divided by n + 1.
const IDLE_PART_OF_LAST_JOB: f64 = 0.5;
const MIN_IDLE_PART: f64 = 0.02;

/// Workers share one query's jobs, so even with few queries they are idle for no more than this part of an overload.
const MAX_IDLE_PART: f64 = 0.3;

/// The load is taken to be at its recent peak for this part of the time.
const PEAK_PART_OF_TIME: f64 = 0.1;

/// The backlog is taken to be the buffer times the utilisation to this power: little below 80%, and all of it at 100%.
const BACKLOG_EXPONENT: i32 = 8;

/// The cost J of running with `settings` under the recent load, with room for a burst like the recent ones.
pub fn predict(model: &Model, settings: Settings) -> f64 {
    predict_at_speed(model, settings, 1.0)
}

/// The same if the workers were `speed` times as fast as they have been.
pub fn predict_at_speed(model: &Model, settings: Settings, speed: f64) -> f64 {
    let at_mean = predict_at_rate(model, settings, model.mean_packets_per_ns / speed);
    let at_peak = predict_at_rate(model, settings, model.peak_packets_per_ns / speed);
    at_mean + PEAK_PART_OF_TIME * (at_peak - at_mean)
}

/// The cost J of running with `settings` while packets come at this rate.
pub fn predict_at_rate(model: &Model, settings: Settings, packets_per_ns: f64) -> f64 {
    let target_ns = model.target_ns as f64;
    let gather_ns = gather_ns(settings.quantum_ns, model.target_ns) as f64;
    let jobs_per_ns = packets_per_ns.min(1.0 / gather_ns);
    let backlog_ns = (settings.buffer as f64 / packets_per_ns).min(target_ns);
    let queries = model.by_priority();
    let cores = model.free_cores.min(settings.workers as f64);
    let idle_part = idle_part(cores, queries.len()) / (1.0 + backlog_ns / gather_ns);
    let capacity = cores * (1.0 - idle_part);

    let active = &queries[..queries.len().min(settings.active_queries as usize)];
    let mut available = capacity;
    let mut weighted_kept = 0.0;
    for peers in active.chunk_by(|a, b| a.stats.priority == b.stats.priority) {
        let need_of = |query: &&QueryModel| {
            let mut need = query.need(packets_per_ns);
            need.fixed += jobs_per_ns * JOB_NS;
            need
        };
        let needs: Vec<Need> = peers.iter().map(need_of).collect();
        for (query, kept) in peers.iter().zip(kept_shares(&needs, available)) {
            weighted_kept += query.stats.weight() * kept;
        }
        available = (available - total(needs).whole()).max(0.0);
    }
    let total_weight: f64 = queries.iter().map(|query| query.stats.weight()).sum();
    let used = capacity - available;

    // A batch's first packet waits for the batch to fill, for the backlog, and for the other queries' turns.
    let utilisation = used / capacity;
    let latency_ns =
        gather_ns * (1.0 + utilisation) + backlog_ns * utilisation.powi(BACKLOG_EXPONENT);
    // Above that it has an exponential tail, which is longer the less time there is to make up for a stall.
    let over_target =
        ((latency_ns - target_ns) / (model.tail_part * target_ns * utilisation)).exp();
    cost(
        1.0 - weighted_kept / total_weight,
        over_target.min(1.0),
        used + AWAKE_WORKER_CORES * settings.workers as f64,
    )
}

/// The part of an overload for which so many cores are idle, if no backlog is kept.
fn idle_part(cores: f64, queries: usize) -> f64 {
    let in_last_job = IDLE_PART_OF_LAST_JOB * (cores - 1.0).max(0.0) / queries.max(1) as f64;
    (MIN_IDLE_PART + in_last_job).min(MAX_IDLE_PART)
}

/// The share of its packets that each query of one priority processes.
fn kept_shares(needs: &[Need], available: f64) -> Vec<f64> {
    let all = total(needs.iter().copied());
    if !all.saturates(available) {
        return fair_shares(needs, available - all.fixed);
    }
    vec![available / all.whole(); needs.len()]
}
