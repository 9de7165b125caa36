//! Sets each query's admitted share, so that the work fits the workers and the backlog stays at the buffer's size.
//!
//! Nothing is sampled until a backlog has lasted for a moment, and the measured costs say that it won't drain by itself
//! within a second. From then on the shares follow those costs, and the backlog corrects them.
//!
//! A key that a dip of the share cuts is lost for its whole window or session. So queries that are sampled by key
//! follow only the costs, for as long as those that are sampled by packet can take the corrections. Next come those that
//! can defer work instead of cutting keys.
//!
//! Decoding and filtering come before sampling. If they alone take nearly all of the time, the priority is *saturated*:
//! nothing is sampled, and its queries drop whole batches, the same ones as far as they can.
//!
//! Costs are in clock time. So a core that the reader or another process takes shows as a higher cost.

use super::fair_shares::{Need, fair_shares, total};
use crate::control::qos::Work;

/// A backlog that will drain within this time is worked off, and not shed.
const MAX_DRAIN_NS: f64 = 1e9;

/// The time constant of the measured rate. It spans several batches, and follows a jump before the target is missed.
const RATE_MEMORY_NS: f64 = 60e6;

/// The time constant of the costs that set the shares. It spans some tens of batches.
const RECENT_COST_MEMORY_NS: f64 = 400e6;

/// That of the costs that tell an overload from a stall, and of the cost of closing windows, which comes in lumps.
const LASTING_COST_MEMORY_NS: f64 = 3e9;

/// When the number of workers changes, so do the costs. Those so far then count as much as this time of new ones.
const DOUBTED_MEMORY_NS: f64 = 50e6;

/// The cost of a query that is sampled by key is this part lasting, and otherwise recent.
const LASTING_PART_BY_KEY: f64 = 0.5;

/// A backlog must have lasted this long before anything is sampled. After a stall the rate is then known again.
const PATIENCE_NS: u64 = 30_000_000;

/// The same while a worker is parked: long enough for the tuner to wake it, and for that to show.
const PATIENCE_WHILE_PARKED_NS: u64 = 200_000_000;

/// An overload is over when nothing has been sampled for this long. Near capacity it would otherwise start afresh many
/// times a second, and miss the target each time.
const OVERLOAD_MEMORY_NS: u64 = 300_000_000;

/// A priority stays saturated for this long after it last was, or would have been with this part of its time. Dropped
/// batches have by then left most windows incomplete, so sampling in a short lull would cost more and gain nothing.
const SATURATION_MEMORY_NS: u64 = 700_000_000;
const STILL_SATURATED_PART: f64 = 0.7;

/// That lower bar also holds once the backlog is this part of the target. So near saturation, sampling frees too little
/// time to drain it before the target is missed.
const LATE_PART_OF_TARGET: f64 = 0.5;

/// A saturated query is taken to get through at least this part of the packets, so that its backlog is a finite time.
const MIN_KEPT_BATCHES: f64 = 0.02;

/// A backlog is brought to the buffer's size in this multiple of the target. Less would make the shares swing.
const CORRECTION_TARGETS: f64 = 1.0;

/// A correction leaves a query at least this part of the share that its costs call for. A long backlog, as after a
/// stall, then takes a little longer to drain, and costs few keys.
const MIN_PART_BY_PACKET: f64 = 0.15;
const MIN_PART_DEFERRED: f64 = 0.2;
const MIN_PART_BY_KEY: f64 = 0.65;

/// Shares by key are not corrected for an excess of backlog up to so many buffers, or this part of the target if that is
/// less. It soon drains without them.
const KEY_TOLERANCE_BUFFERS: f64 = 1.5;
const KEY_TOLERANCE_PART_OF_TARGET: f64 = 0.25;

/// While an overload lasts, a share by key takes this long to rise by a factor of e. Keys that are let in for a moment
/// cost work, and give no row.
const KEY_SHARE_RISE_NS: f64 = 4e9;

/// A query's ordered stage runs on one worker at a time. It may need this much of one, which leaves room for noise.
const MAX_ORDERED_WORKERS: f64 = 0.85;

/// No share is lower. A sample of fewer than one packet in ten thousand tells too little.
const MIN_SHARE: f64 = 1e-4;

/// What the shares are set for.
#[derive(Clone, Copy)]
pub struct Goal {
    pub now_ns: u64,
    pub target_ns: u64,
    pub workers: u64,
    pub has_parked_workers: bool,
    /// The backlog to keep in overload, in packets, and the most time that it may stand for.
    pub buffer: u64,
    pub max_backlog_ns: f64,
    /// How far the reader is behind.
    pub lag_ns: u64,
}

/// What a query's sample is drawn from.
#[derive(Clone, Copy, PartialEq)]
pub enum SampleUnit {
    Packet,
    Key {
        /// Whether it can put work off during a dip of its share, and so keep its keys.
        can_defer: bool,
    },
}

impl SampleUnit {
    pub fn is_key(self) -> bool {
        self != Self::Packet
    }
}

/// One query's measurements, and its share.
#[derive(Clone, Copy)]
pub struct QueryShare {
    /// From above 0 to 1. It changes in [`Shares::update`].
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
    recent: Work,
    lasting: Work,
    /// The highest share that it may have by its costs, if it is sampled by key. It rises slowly from the last one.
    max_key_share: f64,
    /// Since when its backlog has been above the buffer's size.
    behind_since_ns: Option<u64>,
    /// When any query of its priority was last sampled.
    sampled_at_ns: Option<u64>,
    /// When its priority was last saturated.
    saturated_at_ns: Option<u64>,
    /// The part of the recent packets that were in batches which it did not drop.
    kept_batches: f64,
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
    fn need(&self, packets_per_ns: f64) -> Need {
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
    fn lasting_cost_ns(&self) -> f64 {
        self.lasting.fixed_per_packet_ns() + self.lasting.sampled_per_packet_ns()
    }
}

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

/// The queries of one priority, while their shares are set.
struct Priority<'a> {
    queries: Vec<&'a mut QueryShare>,
    /// One for each query.
    needs: Vec<Need>,
    goal: Goal,
    packets_per_ns: f64,
    /// The workers that higher priorities leave.
    available: f64,
}

impl Priority<'_> {
    fn set_shares(&mut self) {
        let now_ns = self.goal.now_ns;
        let kept_backlog_ns = self.kept_backlog_ns();
        for index in 0..self.queries.len() {
            let is_behind = self.backlog_ns(index) > kept_backlog_ns;
            let query = &mut self.queries[index];
            query.behind_since_ns = is_behind.then(|| query.behind_since_ns.unwrap_or(now_ns));
        }

        let is_overloaded = (0..self.queries.len()).any(|index| self.is_overloaded(index));
        let is_saturated = self.update_saturation(is_overloaded);
        let mut shares = vec![1.0; self.queries.len()];
        if is_overloaded && !is_saturated {
            shares = self.overload_shares();
        }
        let is_sampled = shares.iter().any(|&share| share < 1.0);
        let is_busy = self.queries.iter().any(|query| query.backlog > 0);
        let drops_for_all =
            is_saturated && is_busy && self.median_backlog_ns() > kept_backlog_ns / 2.0;

        let max_wait_ns = MAX_DRAIN_NS.max(self.goal.target_ns as f64);
        for (index, share) in shares.into_iter().enumerate() {
            let ordered_cap = self.ordered_cap(index);
            let query = &mut self.queries[index];
            query.share = share.max(MIN_SHARE);
            query.steady_share = if is_sampled {
                query.share.max(query.max_key_share.min(ordered_cap))
            } else {
                1.0
            };
            if is_sampled {
                query.sampled_at_ns = Some(now_ns);
            }
            // This bounds a backlog whose cost can't be measured, as when the query's output is not being read.
            let behind_ns = now_ns - query.behind_since_ns.unwrap_or(now_ns);
            let is_far_behind = behind_ns as f64 > max_wait_ns
                && query.backlog as f64 > max_wait_ns * self.packets_per_ns;
            let is_behind = query.behind_since_ns.is_some() && query.backlog > 0;
            query.drops_batches = is_far_behind || drops_for_all || (is_saturated && is_behind);
        }
    }

    /// Notes whether the priority is saturated now, and returns whether it has been lately.
    fn update_saturation(&mut self, is_overloaded: bool) -> bool {
        let now_ns = self.goal.now_ns;
        let was_saturated = self.queries.iter().any(|query| query.is_saturated(now_ns));
        let need = total(self.needs.iter().copied());
        let late_ns = LATE_PART_OF_TARGET * self.goal.target_ns as f64;
        let is_late = is_overloaded && self.median_backlog_ns() > late_ns;
        let is_saturated = if was_saturated || is_late {
            need.whole() > self.available && need.saturates(STILL_SATURATED_PART * self.available)
        } else {
            is_overloaded && need.saturates(self.available)
        };
        if is_saturated {
            for query in &mut self.queries {
                query.saturated_at_ns = Some(now_ns);
            }
        }
        was_saturated || is_saturated
    }

    fn median_backlog_ns(&self) -> f64 {
        let mut backlogs_ns: Vec<f64> = (0..self.queries.len())
            .map(|index| self.backlog_ns(index))
            .collect();
        let middle = (backlogs_ns.len() - 1) / 2;
        *backlogs_ns.select_nth_unstable_by(middle, f64::total_cmp).1
    }

    /// The workers that the queries take at their shares.
    fn used(&self) -> f64 {
        let queries = self.queries.iter().zip(&self.needs);
        queries
            .map(|(query, need)| need.fixed + query.share * need.sampled)
            .sum()
    }

    /// The buffer's size, as the time in which so many packets arrive.
    fn kept_backlog_ns(&self) -> f64 {
        (self.goal.buffer as f64 / self.packets_per_ns).min(self.goal.max_backlog_ns)
    }

    /// How far a query is behind the input.
    fn backlog_ns(&self, index: usize) -> f64 {
        let query = &self.queries[index];
        query.backlog as f64 / (self.packets_per_ns * query.kept_batches) + self.goal.lag_ns as f64
    }

    /// The workers that a query's ordered stage would need if it kept every packet.
    fn ordered_need(&self, index: usize) -> f64 {
        self.packets_per_ns * self.queries[index].recent.ordered_per_packet_ns()
    }

    /// The highest share at which a query's ordered stage keeps up.
    fn ordered_cap(&self, index: usize) -> f64 {
        MAX_ORDERED_WORKERS / self.ordered_need(index)
    }

    /// Whether a query shows that its priority is in a lasting overload.
    fn is_overloaded(&self, index: usize) -> bool {
        let query = &self.queries[index];
        let age_ns = |time_ns: u64| self.goal.now_ns.saturating_sub(time_ns);
        if query
            .sampled_at_ns
            .map(age_ns)
            .is_some_and(|age_ns| age_ns < OVERLOAD_MEMORY_NS)
        {
            return true;
        }
        let patience_ns = if self.goal.has_parked_workers {
            PATIENCE_WHILE_PARKED_NS
        } else {
            PATIENCE_NS
        };
        if query
            .behind_since_ns
            .map(age_ns)
            .is_none_or(|age_ns| age_ns < patience_ns)
        {
            return false;
        }
        // To drain in time, the work of the next second and that of the backlog must both fit in that second.
        let with_backlog = 1.0 + self.backlog_ns(index) / MAX_DRAIN_NS;
        let lasting_cost_ns: f64 = self
            .queries
            .iter()
            .map(|query| query.lasting_cost_ns())
            .sum();
        let need = total(self.needs.iter().copied()).whole();
        let lasting_need = f64::midpoint(need, self.packets_per_ns * lasting_cost_ns);
        lasting_need * with_backlog > self.available
            || self.ordered_need(index) * with_backlog > 1.0
    }

    /// The factor by which time must be cut, or may be raised, to bring this backlog to the buffer's size.
    fn correction(&self, backlog_ns: f64) -> f64 {
        let correction_ns = CORRECTION_TARGETS * self.goal.target_ns as f64;
        1.0 + (self.kept_backlog_ns() - backlog_ns) / correction_ns
    }

    /// In three steps: the fair shares that the costs call for, a cap on each query whose ordered stage can't keep up, and
    /// a correction that brings the backlog to the buffer's size.
    fn overload_shares(&mut self) -> Vec<f64> {
        let all = total(self.needs.iter().copied());
        let steady_budget = self.available - all.fixed;
        let mut shares = fair_shares(&self.needs, steady_budget);

        // A query whose ordered stage is its limit is behind for a reason of its own, and is corrected alone.
        let mut caps = vec![1.0; shares.len()];
        let mut longest_backlog_ns = self.goal.lag_ns as f64;
        for (index, share) in shares.iter_mut().enumerate() {
            let query = &mut self.queries[index];
            if query.unit.is_key() {
                if all.whole() > self.available {
                    *share = share.min(query.max_key_share);
                }
                query.max_key_share = *share;
            }
            let backlog_ns = self.backlog_ns(index);
            caps[index] = self.ordered_cap(index);
            if *share > caps[index] {
                caps[index] *= self.correction(backlog_ns).clamp(MIN_PART_BY_KEY, 1.0);
                *share = caps[index];
            } else {
                longest_backlog_ns = longest_backlog_ns.max(backlog_ns);
            }
        }

        let budget_for = |backlog_ns| self.available * self.correction(backlog_ns) - all.fixed;
        let tolerance_ns = f64::min(
            KEY_TOLERANCE_BUFFERS * self.kept_backlog_ns(),
            KEY_TOLERANCE_PART_OF_TARGET * self.goal.target_ns as f64,
        );
        self.correct(
            &mut shares,
            budget_for(longest_backlog_ns),
            budget_for(longest_backlog_ns - tolerance_ns),
        );
        shares
            .iter()
            .zip(caps)
            .map(|(share, cap)| share.min(cap))
            .collect()
    }

    /// Changes `shares` so that the work on sampled rows takes `budget`, as far as the limits on a correction allow.
    /// The shares by packet change first, and then those whose work can be deferred. The other shares by key are cut only
    /// if the work would still take more than `tolerant_budget`.
    fn correct(&self, shares: &mut [f64], budget: f64, tolerant_budget: f64) {
        let needs = &self.needs;
        let with_unit = |unit: SampleUnit| -> Vec<usize> {
            (0..needs.len())
                .filter(|&index| self.queries[index].unit == unit)
                .collect()
        };
        let by_packet = with_unit(SampleUnit::Packet);
        let deferring = with_unit(SampleUnit::Key { can_defer: true });
        let by_key = with_unit(SampleUnit::Key { can_defer: false });
        let time_of = |indexes: &[usize], shares: &[f64]| -> f64 {
            let times = indexes
                .iter()
                .map(|&index| shares[index] * needs[index].sampled);
            times.sum()
        };
        let divide = |indexes: &[usize], shares: &mut [f64], budget: f64| {
            let own_needs: Vec<Need> = indexes.iter().map(|&index| needs[index]).collect();
            for (&index, share) in indexes.iter().zip(fair_shares(&own_needs, budget)) {
                shares[index] = share;
            }
        };

        let steady_deferring_time = time_of(&deferring, shares);
        let steady_key_time = time_of(&by_key, shares);
        let min_packet_time = MIN_PART_BY_PACKET * time_of(&by_packet, shares);
        let min_deferring_time = MIN_PART_DEFERRED * steady_deferring_time;

        let packet_time = budget - steady_deferring_time - steady_key_time;
        divide(&by_packet, shares, packet_time.max(min_packet_time));

        let deferring_time = budget - min_packet_time - steady_key_time;
        if deferring_time < steady_deferring_time {
            divide(&deferring, shares, deferring_time.max(min_deferring_time));
        }

        let key_time = tolerant_budget - min_packet_time - min_deferring_time;
        if key_time < steady_key_time {
            divide(
                &by_key,
                shares,
                key_time.max(MIN_PART_BY_KEY * steady_key_time),
            );
        }
    }
}
