//! The cost J that some settings would have had, from running the remembered arrivals through a fluid model of
//! strict priorities and fair sharing within each.

use std::cmp::Reverse;

use super::model::Model;
use crate::control::qos::{Bounds, Knob, Settings, cost};

/// A rough length of a batch. Half of it passes before a packet is seen.
const BATCH_NS: f64 = 1e6;

/// A reader that is kept off its core for a time slice then brings this much at once.
const CLUMP_NS: f64 = 3.5e6;

/// One query, with its amounts in nanoseconds of work.
struct Fluid {
    priority: i64,
    weight: f64,
    cost_ns: f64,
    room: f64,
    backlog: f64,
    served: f64,
    /// Work served, times how long it had waited.
    waited: f64,
}

pub fn estimate(model: &Model, settings: Settings, range: &Bounds) -> f64 {
    let caps = model.caps(settings, range);
    let present = model
        .queries
        .iter()
        .enumerate()
        .filter(|(_, query)| query.load.is_present);
    let fluid = |(at, query): (usize, &super::model::Query)| {
        let (cost_ns, buffer) = (
            query.cost_ns.max(0.01),
            caps.get(at)
                .map_or(settings[Knob::Buffer], |&cap| cap.max(1)),
        );
        Fluid {
            priority: query.load.priority,
            weight: query.load.weight(),
            cost_ns,
            room: buffer as f64 * cost_ns,
            backlog: 0.0,
            served: 0.0,
            waited: 0.0,
        }
    };
    let mut all = Vec::from_iter(present.map(fluid));
    all.sort_by_key(|fluid| Reverse(fluid.priority));
    let active = (settings[Knob::Active] as usize).min(all.len());
    // With the cheap ones first, one pass shares time out nearly as filling to a level would.
    all[..active].sort_by(|a, b| {
        b.priority
            .cmp(&a.priority)
            .then(a.cost_ns.total_cmp(&b.cost_ns))
    });

    let (capacity, slice_ns) = (model.capacity(settings), model.slice_ns);
    let batches = (slice_ns / BATCH_NS).max(1.0);
    for &packets in &model.arrivals {
        let (mut time_left, mut ahead_ns) = (capacity * slice_ns, BATCH_NS / 2.0);
        for level in all[..active].chunk_by_mut(|a, b| a.priority == b.priority) {
            let (peers, time_before) = (level.len() as f64, time_left);
            // Between two turns of a query, each of its peers has one.
            let turn = |fluid: &Fluid| {
                (fluid.backlog + packets * fluid.cost_ns / batches)
                    .min(fluid.room)
                    .min(settings[Knob::Quantum] as f64)
            };
            let round_ns = level.iter().map(turn).sum::<f64>() / capacity;
            for (fluid, done) in level.iter_mut().zip(0u32..) {
                // Packets come in clumps, and a buffer holds only so much of each.
                let come =
                    (packets * fluid.cost_ns).min(fluid.room * slice_ns / round_ns.max(CLUMP_NS));
                let served = (fluid.backlog + come).min(time_left / (peers - f64::from(done)));
                let backlog =
                    (fluid.backlog + come - served).min((fluid.room - served / batches).max(0.0));
                fluid.waited += served * (ahead_ns + round_ns / 2.0)
                    + (fluid.backlog + backlog) / 2.0 * slice_ns;
                (fluid.backlog, fluid.served, time_left) =
                    (backlog, fluid.served + served, time_left - served);
            }
            ahead_ns += (time_before - time_left) / capacity / batches;
        }
    }

    // Half of what is left at the end counts as lost, so that a growing buffer can't hide loss.
    let offered = model.arrivals.iter().sum::<f64>().max(1.0);
    let sum = |amount: &dyn Fn(&Fluid) -> f64| all.iter().map(amount).sum::<f64>();
    let kept = sum(&|fluid| fluid.weight * (fluid.served + fluid.backlog / 2.0) / fluid.cost_ns)
        / (offered * sum(&|fluid| fluid.weight));
    let latency_ns = sum(&|fluid| fluid.waited / fluid.cost_ns)
        / sum(&|fluid| fluid.served / fluid.cost_ns).max(1.0);
    cost(
        latency_ns,
        model.target_ns,
        1.0 - kept,
        settings[Knob::Workers] as f64,
    )
}
