//! What every thread of a run holds.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::Config;
use super::config::nanos;
use super::lane::Halt;
use super::state::{Intake, State};
use crate::error::{Error, Result};
use crate::input::source::{Feed, InputStatus};

pub struct Shared {
    pub config: Config,
    pub status: Arc<InputStatus>,
    /// Recorded input. At top speed the workers read it themselves, between turns.
    pub feed: Option<Feed>,
    pub state: Mutex<State>,
    /// Workers wait here for packets.
    pub work: Condvar,
    /// Parked workers, and the control thread, wait here for a change of settings or the end.
    pub change: Condvar,
    pub epoch: Instant,
    pub is_stopping: AtomicBool,
    pub reader_cpu_ns: AtomicU64,
    pub threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Shared {
    pub fn now_ns(&self) -> u64 {
        nanos(self.epoch.elapsed())
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Ends the input, as if a file had ended.
    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        self.feed.iter().for_each(Feed::stop);
    }

    pub fn wake_all(&self) {
        self.work.notify_all();
        self.change.notify_all();
    }

    pub fn end_input(&self, state: &mut State, result: Result<()>) {
        // An input that gave nothing has no readable part, and a count of 0 would be a wrong answer.
        if let Some(error) = result
            .as_ref()
            .err()
            .filter(|_| self.status.counts().read == 0)
        {
            return self.halt(state, error.clone().into());
        }
        state.input_fault = state.input_fault.take().or(result.err());
        state.end_input(self.now_ns());
        self.work.notify_all();
    }

    /// Ends the run at once. The first cause is the one that is told.
    pub fn halt(&self, state: &mut State, halt: Halt) {
        state.halt.get_or_insert(halt);
        self.stop();
        self.wake_all();
    }

    /// Buffers give way first when memory runs short.
    pub fn is_memory_short(&self, state: &State) -> bool {
        self.status.memory.is_short_for_batches()
            || state.state_bytes() as u64 > self.config.memory_bytes()
    }

    pub fn intake(&self, state: &State) -> Intake {
        if self.config.is_outlet_full() {
            Intake::Skip
        } else {
            Intake::Offer {
                is_memory_short: self.is_memory_short(state),
            }
        }
    }

    /// Adds what the calling thread has used since `last` to the reader's processor time.
    pub fn charge_reader(&self, last: &mut cpu_time::ThreadTime) {
        let before = std::mem::replace(last, cpu_time::ThreadTime::now());
        self.reader_cpu_ns
            .fetch_add(nanos(last.duration_since(before)), Relaxed);
    }

    pub fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Result<()> {
        let shared = self.clone();
        let guarded = move || {
            // A panic, such as one in a caller's own sink, must end the run and not leave it waiting.
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&shared))).is_err() {
                shared.halt(
                    &mut shared.state.lock(),
                    Error::failure("a thread panicked").into(),
                );
            }
        };
        let thread = std::thread::Builder::new()
            .name(name.into())
            .stack_size(8 << 20)
            .spawn(guarded);
        self.threads.lock().push(thread.map_err(|error| {
            Error::failure(format!(
                "can't start a thread: {error}; try fewer --workers"
            ))
        })?);
        Ok(())
    }
}
