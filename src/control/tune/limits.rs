//! The limits that no estimate may overrule, and the size of each query's buffer.
//!
//! The estimates know only recent arrivals and mean costs. These limits stand for what they leave out: stalls, random
//! queueing and fairness between queries. `pursuit` and `hive` search within them, and `rule` shares their formulas.
//! They always lie within the user's bounds. The estimates leave out the deadline too: it is for when they are wrong.

use super::model::{Model, QueryModel};
use crate::control::qos::{Bounds, Buffers, Knob, Settings};

/// The shortest quantum, in switches between queries. Switching then takes about 1% of a worker's time.
const MIN_QUANTUM_SWITCHES: f64 = 100.0;

/// At least this many turns fit in the latency target, so that a packet can wait for the other queries' turns.
const MIN_TURNS_PER_TARGET: f64 = 25.0;

/// However short the target, the quantum may be this many switches long, which leaves it one step of choice.
const ALWAYS_ALLOWED_QUANTUM_SWITCHES: f64 = 2.0 * MIN_QUANTUM_SWITCHES;

/// No worker is parked if the rest would be busier than this. The estimates ignore random queueing, which grows fast
/// above 80% use.
const MAX_UTILISATION: f64 = 0.8;

/// The load can call for this many workers, however few cores seem free. When less than one does, that time is spread
/// over several cores, and a single worker would miss most of it.
const MIN_WORKERS_IN_OVERLOAD: u64 = 2;

/// Below this share of capacity, buffers stay at their largest. Only a stall or a burst fills one then, and recent
/// arrivals predict neither.
const LIGHT_UTILISATION: f64 = 0.7;

/// A query is suspended when higher priorities leave less than this share of the cores.
const SUSPEND_BELOW_SHARE: f64 = 0.03;

/// It is resumed when they leave this share. The gap between the two keeps it from flapping.
const RESUME_AT_SHARE: f64 = 0.15;

/// The time in which a full buffer must drain at the query's even share of the workers, as a multiple of the target. It
/// is above 1 because in a burst a query usually gets more than its even share.
const DRAIN_TARGETS: f64 = 1.5;

/// However short the target, a buffer may hold this long a backlog, so that workers don't run out of packets.
const MIN_DRAIN_NS: f64 = 1e6;

/// The cores that a priority is taken to get when higher ones need them all, so that its buffers don't shrink to zero.
const MIN_SPARE_CORES: f64 = 0.02;

/// A backlog's packets are shed when they have waited this share of the target. This holds the target when a buffer
/// drains more slowly than [`DRAIN_TARGETS`] counts on. The rest of the target is left for processing.
const DEADLINE_SHARE: f64 = 0.7;

/// However short the target, packets may wait this long: about two batches.
const MIN_DEADLINE_NS: f64 = 2e6;

/// Narrows the user's `bounds` to the settings that are safe for the modelled load. The buffer's limits hold for the
/// workers and the quantum in `settings`. The number of active queries is left one value.
pub fn allowed_settings(model: &Model, settings: Settings, bounds: &Bounds) -> Bounds {
    let active_queries = unstarved_queries(model, settings, bounds);

    let max_quantum_ns = f64::max(
        model.target_ns / MIN_TURNS_PER_TARGET,
        ALWAYS_ALLOWED_QUANTUM_SWITCHES * model.switch_ns,
    );
    let max = bounds.clamp(Settings {
        quantum_ns: max_quantum_ns as u64,
        buffer: max_buffer(model, settings),
        workers: model.max_workers(),
        active_queries,
    });

    let is_light = model.demand() < LIGHT_UTILISATION * model.capacity(settings);
    let min = bounds.clamp(Settings {
        quantum_ns: min_quantum_ns(model).min(max.quantum_ns),
        buffer: if is_light { max.buffer } else { 0 },
        workers: min_workers(model).min(max.workers),
        active_queries,
    });

    Bounds { min, max }
}

/// The shortest quantum at which switching between queries costs little.
pub fn min_quantum_ns(model: &Model) -> u64 {
    (MIN_QUANTUM_SWITCHES * model.switch_ns) as u64
}

/// The workers that the load needs, as far as there are cores for them.
fn min_workers(model: &Model) -> u64 {
    let needed = (model.demand() / MAX_UTILISATION).ceil() as u64;
    let useful = (model.free_cores.ceil() as u64).max(MIN_WORKERS_IN_OVERLOAD);
    needed.min(useful)
}

/// How many queries, from the highest priority down, are left some time by the priorities above them.
///
/// All of these run. If the estimates could choose, they would lower the total loss by suspending the expensive queries
/// among those of equal priority.
fn unstarved_queries(model: &Model, settings: Settings, bounds: &Bounds) -> u64 {
    let mut priorities: Vec<i64> = model.running_queries().map(QueryModel::priority).collect();
    priorities.sort_by(|a, b| b.cmp(a));

    let cores = model.free_cores.min(bounds.max.workers as f64);
    let mut count = 0;
    for priority in priorities {
        let is_active = count < settings.active_queries;
        let needed_share = if is_active {
            SUSPEND_BELOW_SHARE
        } else {
            RESUME_AT_SHARE
        };
        if model.demand_above(priority) > (1.0 - needed_share) * cores {
            break;
        }
        count += 1;
    }
    count
}

/// Each query's own buffer size, and the deadline for waiting packets. A user who holds the buffer gets neither.
pub fn buffers(model: &Model, settings: Settings, bounds: &Bounds) -> Buffers {
    if bounds.is_held(Knob::Buffer) {
        return Buffers::default();
    }

    // The setting is the size of the lowest priority's largest buffer. The others of that priority shrink with it, so
    // that all take equally long to drain. A higher priority always gets all that it can drain.
    let scale = (settings.buffer as f64 / max_buffer(model, settings) as f64).min(1.0);
    let lowest_priority = model.lowest_priority();
    let mut sizes = Vec::with_capacity(model.queries.len());
    for query in &model.queries {
        let drainable = drainable_packets(model, query, settings, DRAIN_TARGETS);
        let size = if !query.is_measured() {
            settings.buffer
        } else if Some(query.priority()) == lowest_priority {
            (drainable as f64 * scale) as u64
        } else {
            drainable
        };
        sizes.push(size.min(bounds.max.buffer));
    }

    let deadline_ns = (DEADLINE_SHARE * model.target_ns).max(MIN_DEADLINE_NS);
    Buffers {
        sizes,
        max_wait_ns: Some(deadline_ns as u64),
    }
}

/// The buffer setting at which every buffer is as large as can drain in time. There is no limit until a query of the
/// lowest priority has been measured.
fn max_buffer(model: &Model, settings: Settings) -> u64 {
    let lowest_priority = model.lowest_priority();
    model
        .running_queries()
        .filter(|query| query.is_measured() && Some(query.priority()) == lowest_priority)
        .map(|query| drainable_packets(model, query, settings, DRAIN_TARGETS).max(1))
        .max()
        .unwrap_or(u64::MAX)
}

/// How many packets a query can process in `targets` times the latency target, when higher priorities take what they
/// need and the queries of its own priority share the rest evenly. It is `u64::MAX` until the query has been measured.
pub fn drainable_packets(
    model: &Model,
    query: &QueryModel,
    settings: Settings,
    targets: f64,
) -> u64 {
    let drain_ns = (targets * model.target_ns).max(MIN_DRAIN_NS);
    let spare_cores = model.capacity(settings) - model.demand_above(query.priority());
    let peers = model
        .running_queries()
        .filter(|other| other.priority() == query.priority())
        .count();
    let work_ns = drain_ns * spare_cores.max(MIN_SPARE_CORES) / peers.max(1) as f64;
    (work_ns / query.cpu_per_packet_ns) as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::qos::QueryStats;

    fn query(priority: i64, cpu_per_packet_ns: f64) -> QueryModel {
        let stats = QueryStats {
            is_running: true,
            priority,
            ..QueryStats::default()
        };
        QueryModel {
            stats,
            cpu_per_packet_ns,
        }
    }

    #[test]
    fn overload_keeps_two_workers_and_every_equal_query() {
        let mut model = Model::new(2.0);
        model.free_cores = 0.8;
        model.target_ns = 50e6;
        model.packets_per_ns = 1.0;
        model.queries = vec![query(2, 0.1), query(1, 5.0), query(1, 5.0)];
        let settings = Settings {
            quantum_ns: 1_000_000,
            buffer: 500,
            workers: 1,
            active_queries: 2,
        };

        let allowed = allowed_settings(&model, settings, &Bounds::new(1 << 20, 4, &[2, 1, 1]));

        assert_eq!(allowed.min.workers, 2);
        assert_eq!(allowed.min.active_queries, 3);
        assert!(allowed.is_held(Knob::Active));
    }
}
