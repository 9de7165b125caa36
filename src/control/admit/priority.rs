//! Sets the shares of one priority, so that the work fits the workers and the backlog stays at the buffer's size.
//!
//! Nothing is sampled until a backlog has lasted for a moment, and the measured costs say that it won't drain by itself
//! within a second. From then on the shares follow those costs, and the backlog corrects them.
//!
//! A key that a dip of the share cuts is lost for its whole window or session. So queries that are sampled by key
//! follow only the costs, for as long as those that are sampled by packet can take the corrections. Next come those that
//! can defer work instead of cutting keys.
//!
//! Decoding and filtering come before sampling. If they alone take nearly all of the time for a while, the priority is
//! *saturated*: nothing is sampled, and its queries drop whole batches, the same ones as far as they can.

use super::fair_shares::{Need, fair_shares, total};
use super::query_share::{QueryShare, SampleUnit};

/// A backlog that will drain within this time is worked off, and not shed.
const MAX_DRAIN_NS: f64 = 1e9;

/// A backlog must have lasted this long before anything is sampled. After a stall the rate is then known again.
const PATIENCE_NS: u64 = 30_000_000;

/// The same while a worker is parked: long enough for the tuner to wake it, and for that to show.
const PATIENCE_WHILE_PARKED_NS: u64 = 200_000_000;

/// An overload is over when nothing has been sampled for this long. Near capacity it would otherwise start afresh many
/// times a second, and miss the target each time.
const OVERLOAD_MEMORY_NS: u64 = 300_000_000;

/// Unless a priority is late, its costs must have called for saturation for this long. They can triple for some tens of
/// milliseconds, as when a run first touches its memory, and each dropped batch costs seconds of rows and margins.
const SATURATION_PATIENCE_NS: u64 = 200_000_000;

/// A priority that is saturated already, or is late, counts as saturated if it would be with this part of its time.
const NEAR_SATURATION_PART: f64 = 0.7;

/// It is late when its backlog is this part of the target. Near saturation, sampling frees too little time to drain that
/// much before the target is missed.
const LATE_PART_OF_TARGET: f64 = 0.5;

/// Dropped batches leave a query on connections with no rows. So its priority misses the target for a moment first.
const LATE_PART_OF_TARGET_WITH_CONNECTIONS: f64 = 2.0;

/// The queries of a saturated priority all drop a batch when their median backlog is this part of the buffer. Few then come
/// to drop batches by themselves, which would save no decoding.
const COMMON_DROP_PART: f64 = 0.75;

/// A backlog is brought to the buffer's size in this multiple of the target. Less would make the shares swing.
const CORRECTION_TARGETS: f64 = 1.0;

/// A correction leaves a query at least this part of the share that its costs call for. A long backlog, as after a
/// stall, then takes a little longer to drain, and costs few keys.
const MIN_PART_BY_PACKET: f64 = 0.25;
const MIN_PART_DEFERRED: f64 = 0.2;
const MIN_PART_BY_KEY: f64 = 0.65;

/// Shares by key are not corrected for an excess of backlog up to so many buffers, or this part of the target if that is
/// less. It soon drains without them.
const KEY_TOLERANCE_BUFFERS: f64 = 1.5;
const KEY_TOLERANCE_PART_OF_TARGET: f64 = 0.25;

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

/// The queries of one priority, while their shares are set.
pub struct Priority<'a> {
    pub queries: Vec<&'a mut QueryShare>,
    /// One for each query.
    pub needs: Vec<Need>,
    pub goal: Goal,
    pub packets_per_ns: f64,
    /// The workers that higher priorities leave.
    pub available: f64,
}

impl Priority<'_> {
    pub fn set_shares(&mut self) {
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
        let drops_for_all = is_saturated
            && is_busy
            && self.median_backlog_ns() > COMMON_DROP_PART * kept_backlog_ns;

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
        let is_urgent = was_saturated || (is_overloaded && self.is_late());
        let lacks_time = if is_urgent {
            need.whole() > self.available && need.saturates(NEAR_SATURATION_PART * self.available)
        } else {
            is_overloaded && need.saturates(self.available)
        };
        let mut has_lasted = false;
        for query in &mut self.queries {
            let since_ns = query.lacks_time_since_ns.unwrap_or(now_ns);
            query.lacks_time_since_ns = lacks_time.then_some(since_ns);
            has_lasted |= now_ns - since_ns >= SATURATION_PATIENCE_NS;
        }
        let is_saturated = lacks_time && (is_urgent || has_lasted);
        if is_saturated {
            for query in &mut self.queries {
                query.saturated_at_ns = Some(now_ns);
            }
        }
        was_saturated || is_saturated
    }

    fn is_late(&self) -> bool {
        let mut units = self.queries.iter().map(|query| query.unit);
        let part = if units.any(|unit| unit == SampleUnit::Connection) {
            LATE_PART_OF_TARGET_WITH_CONNECTIONS
        } else {
            LATE_PART_OF_TARGET
        };
        self.median_backlog_ns() > part * self.goal.target_ns as f64
    }

    fn median_backlog_ns(&self) -> f64 {
        let mut backlogs_ns: Vec<f64> = (0..self.queries.len())
            .map(|index| self.backlog_ns(index))
            .collect();
        let middle = (backlogs_ns.len() - 1) / 2;
        *backlogs_ns.select_nth_unstable_by(middle, f64::total_cmp).1
    }

    /// The workers that the queries take at their shares.
    pub fn used(&self) -> f64 {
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
        // While saturation is in doubt, the sampled rows keep some time. A share by key would be slow to rise again.
        let fixed = all.capped_fixed(self.available);
        let steady_budget = self.available - fixed;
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

        let budget_for = |backlog_ns| self.available * self.correction(backlog_ns) - fixed;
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
        let mut by_key = with_unit(SampleUnit::Key { can_defer: false });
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

        // A dip costs a query on connections many seconds of rows. It is spared one while the others can free more time.
        let by_connection = with_unit(SampleUnit::Connection);
        let mut spared_time = time_of(&by_connection, shares);
        if spared_time > time_of(&by_packet, shares) + time_of(&deferring, shares) {
            by_key.extend(by_connection);
            spared_time = 0.0;
        }
        let budget = budget - spared_time;
        let tolerant_budget = tolerant_budget - spared_time;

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
