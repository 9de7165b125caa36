//! Slows a query's watermark during a dip of its share, so that the dip costs time and no keys.
//!
//! Sessions, joins and OVER do most of their work when the watermark releases their rows. If the share dips to a half,
//! they can do half of that work in two ways: cut half of the keys, or let the watermark advance at half speed. A key
//! that is cut is lost for its whole session, while a watermark catches up when the dip is over.

use std::collections::VecDeque;

use crate::control::admit::Share;
use crate::control::qos::Arrival;

/// No watermark is deferred for longer. A dip that lasts so long cuts keys.
const MAX_DEFERRAL_NS: u64 = 1_000_000_000;

/// After a dip, the watermark advances this many times as fast as the input's. Faster would cause the next dip.
const CATCH_UP_RATE: f64 = 1.3;

/// A share of at least this part of the steady one is no dip.
const MIN_STEADY_PART: f64 = 0.99;

/// What the ordered stage does in one job.
pub struct Step {
    pub watermark: i64,
    /// The share at which it samples the rows that the watermark releases.
    pub share: f64,
    /// When the batch was due that brought the first of those rows' watermarks.
    pub due_ns: u64,
}

pub struct Deferral {
    /// The watermarks that the ordered stage has not yet been given, from the oldest.
    waiting: VecDeque<Deferred>,
    /// How many of them it may be given. A fraction is carried over to the next job.
    credit: f64,
    /// The last one that it was given.
    watermark: i64,
}

struct Deferred {
    watermark: i64,
    due_ns: u64,
    since_ns: u64,
}

impl Deferral {
    pub fn new(watermark: i64) -> Self {
        Self {
            waiting: VecDeque::new(),
            credit: 0.0,
            watermark,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Takes a job's watermark. A job whose batch has no packets releases all of them, since the input is quiet or over.
    pub fn step(&mut self, watermark: i64, arrival: Arrival, share: Share, now_ns: u64) -> Step {
        self.waiting.push_back(Deferred {
            watermark,
            due_ns: arrival.first_ns(),
            since_ns: now_ns,
        });
        self.credit += if arrival.is_empty() {
            self.waiting.len() as f64
        } else if share.now < MIN_STEADY_PART * share.steady {
            share.now / share.steady
        } else {
            CATCH_UP_RATE
        };

        let due_ns = self.waiting[0].due_ns;
        let mut step_share = share.steady;
        while let Some(oldest) = self.waiting.front() {
            if self.credit >= 1.0 {
                self.credit -= 1.0;
            } else if now_ns - oldest.since_ns > MAX_DEFERRAL_NS {
                self.credit = 0.0;
                step_share = share.now;
            } else {
                break;
            }
            self.watermark = oldest.watermark;
            self.waiting.pop_front();
        }
        if self.waiting.is_empty() {
            self.credit = 0.0;
        }
        Step {
            watermark: self.watermark,
            share: step_share,
            due_ns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEADY: f64 = 0.5;

    /// One job for each share, `interval_ms` apart, with the watermarks 1, 2, 3 and so on.
    fn steps(deferral: &mut Deferral, shares: &[f64], interval_ms: u64) -> Vec<Step> {
        let mut steps = Vec::new();
        for (watermark, &now) in (1..).zip(shares) {
            let now_ns = watermark as u64 * interval_ms * 1_000_000;
            let share = Share {
                now,
                steady: STEADY,
            };
            steps.push(deferral.step(watermark, Arrival::at(100, now_ns), share, now_ns));
        }
        steps
    }

    #[test]
    fn a_short_dip_cuts_no_keys_and_is_made_up() {
        let shares = [[STEADY].as_slice(), &[0.25; 4], &[STEADY; 7]].concat();
        let steps = steps(&mut Deferral::new(0), &shares, 10);
        let watermarks: Vec<i64> = steps.iter().map(|step| step.watermark).collect();
        assert_eq!(watermarks, [1, 1, 2, 2, 3, 4, 5, 6, 8, 9, 10, 12]);
        assert!(steps.iter().all(|step| step.share == STEADY));
        assert_eq!(steps[5].due_ns, 40_000_000);
    }

    #[test]
    fn a_dip_that_lasts_cuts_keys_and_defers_for_a_second() {
        let steps = steps(&mut Deferral::new(0), &[0.05; 30], 100);
        assert!(steps[..11].iter().all(|step| step.share == STEADY));
        assert_eq!((steps[29].watermark, steps[29].share), (19, 0.05));
    }

    #[test]
    fn a_job_with_no_packets_releases_every_watermark() {
        let mut deferral = Deferral::new(0);
        steps(&mut deferral, &[0.05; 5], 10);
        assert!(!deferral.is_empty());

        let share = Share {
            now: 0.05,
            steady: STEADY,
        };
        let step = deferral.step(6, Arrival::at(0, 60_000_000), share, 60_000_000);
        assert_eq!(step.watermark, 6);
        assert!(deferral.is_empty());
    }
}
