//! An engine at work.

use std::fmt;
use std::time::Duration;

use super::{Builder, Report};
use crate::engine::{Outcome, Run, RunHandle};
use crate::error::Error;
use crate::input::source::Pusher;

/// Queries at work on their own threads. Any thread may push to it, watch it or steer it.
///
/// Dropping it stops it, and waits for the last rows; only [`finish`](Self::finish) tells of a failure.
pub struct Engine {
    run: Run,
    pusher: Option<Pusher>,
}

impl Engine {
    /// The way to an engine.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(super) fn new(run: Run, pusher: Option<Pusher>) -> Self {
        Self { run, pusher }
    }

    /// Adds a frame, captured `time_ns` nanoseconds after the Unix epoch. `wire_len` is its length before any snap
    /// length cut it. The call waits while the engine is a few megabytes behind.
    ///
    /// # Errors
    ///
    /// The engine was built without [`Builder::pushed_frames`]; the time is not between 1970 and 2106; `wire_len` is
    /// zero or less than the frame's length; or the engine has stopped, and [`finish`](Self::finish) will say why.
    pub fn push(&self, time_ns: i64, frame: &[u8], wire_len: u32) -> Result<(), Error> {
        let no_pusher = || Error::usage("this engine reads files; build one with `pushed_frames`");
        self.pusher
            .as_ref()
            .ok_or_else(no_pusher)?
            .push(time_ns, frame, wire_len, || self.wait(Duration::ZERO))
    }

    /// Changes the p99 response time that the tuner keeps under.
    pub fn set_target_latency(&self, target: Duration) {
        self.run.set_target(target);
    }

    /// The run so far.
    pub fn report(&self) -> Report {
        let counts = *self.run.input_status().counts();
        Report::new(
            self.run.snapshot(usize::MAX),
            counts,
            self.run.input_status().notices(),
        )
    }

    /// Waits up to `patience` for the run to end, and says whether it has.
    pub fn wait(&self, patience: Duration) -> bool {
        self.run.wait(patience)
    }

    /// Ends the input, and returns at once. Frames already pushed are still read, and open windows give their rows.
    pub fn stop(&self) {
        self.pusher
            .as_ref()
            .map_or_else(|| self.run.stop(), Pusher::close);
    }

    /// Waits for the end of the files, or of the frames pushed so far, and for the last row.
    ///
    /// # Errors
    ///
    /// Input that could not be read, an overflow in a query, or a limit reached. A file that was only cut short is no
    /// error: see [`Report::is_damaged`].
    pub fn finish(self) -> Result<Report, Error> {
        self.pusher.iter().for_each(Pusher::close);
        let Outcome {
            report,
            counts,
            failure,
            ..
        } = self.run.finish();
        failure.map_or_else(
            || {
                Ok(Report::new(
                    report,
                    counts,
                    self.run.input_status().notices(),
                ))
            },
            Err,
        )
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
        self.run.finish();
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("packets_read", &self.run.packets_read())
            .finish_non_exhaustive()
    }
}
