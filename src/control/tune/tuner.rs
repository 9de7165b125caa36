//! What every tuner is asked, and what it answers.

use crate::control::qos::{Bounds, Observation, Settings};

/// The period of the tuners that don't choose their own. It is that of the published experiment.
const DEFAULT_PERIOD_NS: u64 = 500_000_000;

/// A policy for choosing settings.
pub trait Tuner: Send {
    /// Chooses the next period's settings, given the period that has just ended. `bounds` is what the user and the
    /// machine allow.
    fn decide(&mut self, observation: &Observation, bounds: &Bounds) -> Decision;

    /// Whether the period should end now. `observation` covers the period so far.
    fn is_due(&self, observation: &Observation) -> bool {
        observation.end_ns - observation.start_ns >= DEFAULT_PERIOD_NS
    }

    /// Whether admission samples the queries under this tuner, to meet the latency target. If not, full buffers drop.
    fn holds_target(&self) -> bool {
        false
    }
}

/// A tuner's answer at the end of a period. `settings` is applied; the rest is for the report.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The four knobs for the next period.
    pub settings: Settings,
    /// Why the settings moved, in a few words for the user.
    pub reason: String,
    /// For each knob, the probabilities of down, keep and up; `None` if the tuner has none.
    pub probabilities: Option<[[f64; 3]; 4]>,
    /// The probability of keeping every knob that the user does not hold.
    pub keep_all: f64,
}

impl Decision {
    /// A decision with no probabilities.
    pub(super) fn new(settings: Settings, reason: impl Into<String>) -> Self {
        Self {
            settings,
            reason: reason.into(),
            ..Self::default()
        }
    }
}
