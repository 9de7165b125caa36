//! Measures the rate of packets, ages each query's measurements, and gives the workers' time to each priority in turn.

use super::priority::{Goal, Priority};
use super::query_share::{LASTING_COST_MEMORY_NS, QueryShare, RECENT_COST_MEMORY_NS};

/// The time constant of the measured rate. It spans several batches, and follows a jump before the target is missed.
const RATE_MEMORY_NS: f64 = 60e6;

/// A saturated query is taken to get through at least this part of the packets, so that its backlog is a finite time.
const MIN_KEPT_BATCHES: f64 = 0.02;

/// While an overload lasts, a share by key takes this long to rise by a factor of e. Keys that are let in for a moment
/// cost work, and give no row.
const KEY_SHARE_RISE_NS: f64 = 4e9;

/// The measured rate of packets, from which [`Self::update`] sets the shares.
#[derive(Default)]
pub struct Shares {
    /// The packets so far, and the time in which they were due. Older ones count for less.
    recent_packets: f64,
    recent_span_ns: f64,
    /// When the last packet was due.
    last_due_ns: u64,
    /// When the shares were last set.
    updated_ns: u64,
}

impl Shares {
    /// Counts a batch whose last packet was due at `due_ns`.
    pub fn count_arrival(&mut self, packets: usize, due_ns: u64) {
        let span_ns = due_ns.saturating_sub(self.last_due_ns) as f64;
        let decay = (-span_ns / RATE_MEMORY_NS).exp();
        self.recent_packets = self.recent_packets * decay + packets as f64;
        self.recent_span_ns = self.recent_span_ns * decay + span_ns;
        self.last_due_ns = self.last_due_ns.max(due_ns);
    }

    fn packets_per_ns(&self) -> f64 {
        self.recent_packets.max(1.0) / self.recent_span_ns.max(1.0)
    }

    /// Sets the shares of the active queries, which are grouped by priority, from the highest down.
    pub fn update(&mut self, priorities: Vec<Vec<&mut QueryShare>>, goal: Goal) {
        let elapsed_ns = goal.now_ns.saturating_sub(self.updated_ns) as f64;
        let recent_decay = (-elapsed_ns / RECENT_COST_MEMORY_NS).exp();
        let lasting_decay = (-elapsed_ns / LASTING_COST_MEMORY_NS).exp();
        let rate_decay = (-elapsed_ns / RATE_MEMORY_NS).exp();
        let key_rise = (elapsed_ns / KEY_SHARE_RISE_NS).exp();
        self.updated_ns = goal.now_ns;

        let packets_per_ns = self.packets_per_ns();
        let mut available = goal.workers as f64;
        for mut queries in priorities {
            for query in &mut queries {
                query.recent.scale(recent_decay);
                query.lasting.scale(lasting_decay);
                query.backlog = query.outstanding;
                query.max_key_share = (query.max_key_share * key_rise).min(1.0);
                let kept = if query.drops_batches {
                    MIN_KEPT_BATCHES
                } else {
                    1.0
                };
                query.kept_batches += (kept - query.kept_batches) * (1.0 - rate_decay);
            }
            let mut priority = Priority {
                needs: queries
                    .iter()
                    .map(|query| query.need(packets_per_ns))
                    .collect(),
                queries,
                goal,
                packets_per_ns,
                available,
            };
            priority.set_shares();
            available = (available - priority.used()).max(0.0);
        }
    }
}
