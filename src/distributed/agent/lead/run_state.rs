//! What the lead's thread shares with the handle through which the run is watched and steered.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::totals::Totals;
use crate::engine::{Config, Halt, nanos};

/// The handle writes the requests, and the lead's thread writes the results.
pub struct RunState {
    pub started_at: Instant,
    /// How long the run may last; `None` for as long as its input does.
    pub duration: Option<Duration>,
    /// Whether the user has asked for the input to end.
    pub is_stop_requested: AtomicBool,
    /// The target latency that the user last asked for.
    pub target_ns: AtomicU64,
    pub totals: Mutex<Totals>,
    /// Why the run ended early. It is set as the lead's thread ends.
    pub halt: Mutex<Option<Halt>>,
}

impl RunState {
    pub fn new(config: &Config) -> Self {
        Self {
            started_at: Instant::now(),
            duration: config.duration,
            is_stop_requested: AtomicBool::new(false),
            target_ns: AtomicU64::new(nanos(config.target)),
            totals: Mutex::default(),
            halt: Mutex::new(None),
        }
    }

    /// Whether the taps should end their input, because the user has asked or the time is up.
    pub fn should_stop(&self) -> bool {
        let elapsed = self.started_at.elapsed();
        self.is_stop_requested.load(Relaxed) || self.duration.is_some_and(|limit| elapsed > limit)
    }
}
