//! What to do when a paced reader falls behind, because the workers leave it too little of the cores.
//!
//! First the lower priorities pause. If the reader falls a second behind, all queries skip packets, which costs the
//! workers nothing. If even that doesn't help, the pace is more than the reader alone can keep, and skipping stops.

use crate::control::sched::Pause;

/// The lag from which packets are skipped. A shorter one, as after a stall, is soon made up.
const MAX_LAG_NS: u64 = 1_000_000_000;

/// Lower priorities pause at a lag of one part in this many of the target, or of [`MAX_LAG_NS`] under a tuner that
/// doesn't hold it. The lag adds to every query's response times, so they give way early.
const PAUSE_PARTS_OF_TARGET: u64 = 10;
const PAUSE_PARTS_OF_MAX_LAG: u64 = 5;

/// However low the target, they don't pause for a lag that waking the reader can cause.
const MIN_PAUSE_LAG_NS: u64 = 2_000_000;

/// A pause is short, so it goes on only while the reader renews it.
const PAUSE_NS: u64 = 2_000_000;

/// How long packets are skipped before the effect is judged.
const TRIAL_NS: u64 = 100_000_000;

/// Skipping has failed if the lag grew by more than this during a trial.
const MAX_LAG_GROWTH_NS: u64 = TRIAL_NS / 10;

/// Where the reader is, as it hands over a batch.
#[derive(Clone, Copy)]
pub struct ReaderProgress {
    pub now_ns: u64,
    /// How long ago the batch's last packet was due.
    pub lag_ns: u64,
    /// The target latency, if the tuner holds it.
    pub target_ns: Option<u64>,
}

/// What the caller is to do, besides admitting the batch.
#[derive(Debug, Default, PartialEq)]
pub struct ReaderAdvice {
    /// To be given to the scheduler.
    pub pause: Option<Pause>,
    /// Skipping has just been given up, and the user should be told that the pace is too high.
    pub has_given_up: bool,
}

#[derive(Default)]
pub enum ReaderLag {
    /// The lag is tolerable.
    #[default]
    KeepingUp,
    /// Packets are being skipped. The present trial began at `since_ns`, with this lag.
    Skipping { since_ns: u64, lag_ns: u64 },
    /// The last trial helped. Packets are still being skipped, and the next batch starts another trial.
    CatchingUp,
    /// Skipping would only lose everything, so packets come late instead. It lasts until the lag is tolerable again.
    TooFast,
}

impl ReaderLag {
    pub fn is_skipping(&self) -> bool {
        matches!(self, Self::Skipping { .. } | Self::CatchingUp)
    }

    pub fn is_too_fast(&self) -> bool {
        matches!(self, Self::TooFast)
    }

    /// `top_priority` is the highest among the running queries.
    pub fn observe(&mut self, progress: ReaderProgress, top_priority: Option<i64>) -> ReaderAdvice {
        let ReaderProgress {
            now_ns,
            lag_ns,
            target_ns,
        } = progress;
        let pause_lag_ns = match target_ns {
            Some(target_ns) => (target_ns / PAUSE_PARTS_OF_TARGET).max(MIN_PAUSE_LAG_NS),
            None => MAX_LAG_NS / PAUSE_PARTS_OF_MAX_LAG,
        };

        let mut advice = ReaderAdvice::default();
        match *self {
            _ if lag_ns <= MAX_LAG_NS => *self = Self::KeepingUp,
            Self::KeepingUp | Self::CatchingUp => {
                *self = Self::Skipping {
                    since_ns: now_ns,
                    lag_ns,
                }
            }
            Self::Skipping {
                since_ns,
                lag_ns: first_lag_ns,
            } if now_ns - since_ns > TRIAL_NS => {
                advice.has_given_up = lag_ns > first_lag_ns + MAX_LAG_GROWTH_NS;
                *self = if advice.has_given_up {
                    Self::TooFast
                } else {
                    Self::CatchingUp
                };
            }
            Self::Skipping { .. } | Self::TooFast => {}
        }

        if lag_ns > pause_lag_ns && !matches!(self, Self::TooFast) {
            advice.pause = top_priority.map(|below_priority| Pause {
                below_priority,
                until_ns: now_ns + PAUSE_NS,
            });
        }
        advice
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe(lag: &mut ReaderLag, now_ms: u64, lag_ms: u64) -> ReaderAdvice {
        let progress = ReaderProgress {
            now_ns: now_ms * 1_000_000,
            lag_ns: lag_ms * 1_000_000,
            target_ns: Some(50_000_000),
        };
        lag.observe(progress, Some(1))
    }

    #[test]
    fn lower_priorities_pause_before_any_packet_is_skipped() {
        let mut lag = ReaderLag::default();
        assert_eq!(observe(&mut lag, 0, 5), ReaderAdvice::default());
        assert_eq!(observe(&mut lag, 1, 6).pause.unwrap().until_ns, 3_000_000);
        assert!(!lag.is_skipping());
    }

    #[test]
    fn skipping_goes_on_while_it_helps() {
        let mut lag = ReaderLag::default();
        for (now_ms, lag_ms) in [(0, 1_090), (101, 1_060), (102, 1_060), (203, 1_030)] {
            assert!(!observe(&mut lag, now_ms, lag_ms).has_given_up);
            assert!(lag.is_skipping());
        }
        observe(&mut lag, 204, 1_000);
        assert!(!lag.is_skipping());
    }

    #[test]
    fn skipping_is_given_up_once_if_the_lag_still_grows() {
        let mut lag = ReaderLag::default();
        observe(&mut lag, 0, 1_030);
        assert!(observe(&mut lag, 101, 1_041).has_given_up);
        assert_eq!(observe(&mut lag, 300, 1_090), ReaderAdvice::default());
        assert!(!lag.is_skipping());
    }
}
