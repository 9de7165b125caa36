//! What admission knows of one query: its measured costs, its backlog and its present share.
//!
//! Costs are in clock time. So a core that the reader or another process takes shows as a higher cost.

use super::fair_shares::Need;
use crate::control::qos::Work;

/// The time constant of the costs that set the shares. It spans some tens of batches.
pub const RECENT_COST_MEMORY_NS: f64 = 400e6;

/// That of the costs that tell an overload from a stall, and of the cost of closing windows, which comes in lumps.
pub const LASTING_COST_MEMORY_NS: f64 = 3e9;

/// When the number of workers changes, so do the costs. Those so far then count as much as this time of new ones.
const DOUBTED_MEMORY_NS: f64 = 50e6;

/// The cost of a query that is sampled by key is this part lasting, and otherwise recent.
const LASTING_PART_BY_KEY: f64 = 0.7;

/// A priority stays saturated for this long after it last was. Dropped batches have by then left most windows incomplete,
/// so sampling in a short lull would cost more and gain nothing.
const SATURATION_MEMORY_NS: u64 = 700_000_000;

/// What a query's sample is drawn from.
#[derive(Clone, Copy, PartialEq)]
pub enum SampleUnit {
    Packet,
    Key {
        /// Whether it can put work off during a dip of its share, and so keep its keys.
        can_defer: bool,
    },
    /// A key that the table of connections samples by. One dropped batch costs it the rows of every open connection.
    Connection,
}

impl SampleUnit {
    pub fn is_key(self) -> bool {
        self != Self::Packet
    }
}

/// One query's measurements, and its share.
#[derive(Clone, Copy)]
pub struct QueryShare {
    /// From above 0 to 1. It is set before each batch is admitted.
    pub share: f64,
    /// What that would be with no correction for the backlog, if that is more.
    pub steady_share: f64,
    /// Whether it is to drop the next batch whole.
    pub drops_batches: bool,
    /// The packets that it was admitted and has not yet dealt with.
    pub outstanding: u64,
    /// The same just before the latest batch came, when a query that keeps up has none.
    pub backlog: u64,
    pub unit: SampleUnit,
    /// Its work so far, with the two memories.
    pub recent: Work,
    pub lasting: Work,
    /// The highest share that it may have by its costs, if it is sampled by key. It rises slowly from the last one.
    pub max_key_share: f64,
    /// Since when its backlog has been above the buffer's size.
    pub behind_since_ns: Option<u64>,
    /// When any query of its priority was last sampled.
    pub sampled_at_ns: Option<u64>,
    /// Since when the costs have said, with no break, that sampling can't make room for its priority.
    pub lacks_time_since_ns: Option<u64>,
    /// When its priority was last saturated.
    pub saturated_at_ns: Option<u64>,
    /// The part of the recent packets that were in batches which it did not drop.
    pub kept_batches: f64,
}

impl QueryShare {
    pub fn new(unit: SampleUnit) -> Self {
        Self {
            share: 1.0,
            steady_share: 1.0,
            drops_batches: false,
            outstanding: 0,
            backlog: 0,
            unit,
            recent: Work::default(),
            lasting: Work::default(),
            max_key_share: 1.0,
            behind_since_ns: None,
            sampled_at_ns: None,
            lacks_time_since_ns: None,
            saturated_at_ns: None,
            kept_batches: 1.0,
        }
    }

    pub fn record(&mut self, work: Work) {
        self.recent.add(work);
        self.lasting.add(work);
    }

    /// Lets new measurements soon override the old ones, and the share follow them at once.
    pub fn doubt_costs(&mut self) {
        self.recent.scale(DOUBTED_MEMORY_NS / RECENT_COST_MEMORY_NS);
        self.lasting
            .scale(DOUBTED_MEMORY_NS / LASTING_COST_MEMORY_NS);
        self.max_key_share = 1.0;
    }

    /// Whether its priority is saturated, or has been lately.
    pub fn is_saturated(&self, now_ns: u64) -> bool {
        self.saturated_at_ns
            .is_some_and(|time_ns| now_ns - time_ns < SATURATION_MEMORY_NS)
    }

    /// What it needs now, with the closing of its windows spread over their length.
    pub fn need(&self, packets_per_ns: f64) -> Need {
        let mut sampled_ns = self.recent.sampled_per_packet_ns()
            - self.recent.closing_per_packet_ns()
            + self.lasting.closing_per_packet_ns();
        if self.unit.is_key() {
            // Keys that a fall of the share has cut still cost time as they expire, which would call for another fall.
            sampled_ns += LASTING_PART_BY_KEY * (self.lasting.sampled_per_packet_ns() - sampled_ns);
        }
        Need {
            fixed: packets_per_ns * self.recent.fixed_per_packet_ns(),
            sampled: packets_per_ns * sampled_ns,
            is_by_key: self.unit.is_key(),
        }
    }

    /// What a packet has cost it for some seconds, with nothing sampled.
    pub fn lasting_cost_ns(&self) -> f64 {
        self.lasting.fixed_per_packet_ns() + self.lasting.sampled_per_packet_ns()
    }
}
