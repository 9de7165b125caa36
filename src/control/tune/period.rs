//! When `pursuit` decides. Its period grows while the load is steady and the target is met, and ends early at the
//! first sign that the settings no longer fit.

use super::model::Model;
use crate::control::qos::Observation;

/// No period is cut shorter than this. A shorter one would react sooner, from fewer packets.
const MIN_PERIOD_NS: u64 = 40_000_000;

/// No period grows longer than this. A longer one would save estimates, and follow a slow drift later.
const MAX_PERIOD_NS: u64 = 800_000_000;

/// The first period is shorter still, since the starting settings rest on no measurement.
const FIRST_PERIOD_NS: u64 = MIN_PERIOD_NS / 2;

/// Each steady period is this much longer than the last, so that eight of them lead from the shortest to the longest.
const GROWTH_PERCENT: u64 = 50;

/// The target is at risk when more than one packet in this many is slow. That is half of what a p99 target allows.
const PACKETS_PER_SLOW_PACKET: u64 = 200;

/// About the length of a batch. A shorter target can't be met, so missing it is no reason to decide sooner.
const MIN_REACHABLE_TARGET_NS: u64 = 1_000_000;

/// The length of `pursuit`'s current period, and what would end it early.
pub struct AdaptivePeriod {
    /// How long the period lasts if nothing ends it early. Set as it starts.
    length_ns: u64,
    /// Whether a buffer lost packets in the period before.
    was_losing: bool,
}

impl AdaptivePeriod {
    pub fn new() -> Self {
        Self {
            length_ns: FIRST_PERIOD_NS,
            was_losing: false,
        }
    }

    /// Starts the period that follows `ended`, which `model` has already taken in.
    pub fn start_next(&mut self, ended: &Observation, model: &Model) {
        self.was_losing = is_losing(ended);
        if model.shift.is_some() || is_target_at_risk(ended) {
            self.length_ns = MIN_PERIOD_NS;
        } else {
            let growth_ns = self.length_ns * GROWTH_PERCENT / 100;
            self.length_ns = (self.length_ns + growth_ns).min(MAX_PERIOD_NS);
        }
    }

    /// Whether the period should end now, given what it has measured so far.
    pub fn is_due(&self, so_far: &Observation, model: &Model) -> bool {
        let elapsed_ns = so_far.end_ns - so_far.start_ns;
        if elapsed_ns >= self.length_ns {
            return true;
        }
        if elapsed_ns < MIN_PERIOD_NS {
            return false;
        }
        // Loss that merely goes on is the steady state of an overload. Only its start or its end calls for a decision.
        is_target_at_risk(so_far)
            || is_losing(so_far) != self.was_losing
            || model.is_rate_unusual(so_far)
    }
}

fn is_losing(observation: &Observation) -> bool {
    observation.sum(|stats| stats.lost_by.buffer) > 0
}

fn is_target_at_risk(observation: &Observation) -> bool {
    let slow = observation.sum(|stats| stats.slow);
    let processed = observation.sum(|stats| stats.processed);
    observation.target_ns >= MIN_REACHABLE_TARGET_NS && slow * PACKETS_PER_SLOW_PACKET > processed
}
