//! The threads that bring paced and live packets. They never wait for a query.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::config::nanos;
use super::shared::Shared;
use super::state::Intake;
use crate::control::qos::Arrival;
use crate::error::Result;
use crate::input::source::{Delivery, Feed, Live, Pacer, Progress, Stretch};

/// The longest that a packet waits for its batch to fill.
const TICK_NS: u64 = 1_000_000;

/// The longest sleep, so that a stop is seen soon.
const NAP_NS: u64 = 25_000_000;

/// How long the reader skips packets before it judges whether that helps.
const TRIAL_NS: u64 = 100_000_000;

pub fn replay(shared: &Shared, feed: &Feed, pacer: Pacer, holds_target: bool) {
    let mut replay = Replay {
        shared,
        pacer,
        holds_target,
        cpu: ThreadTime::now(),
        min_buffer: 1,
        skipping: None,
        is_hopeless: false,
    };
    let result = replay.run(feed);
    shared.end_input(&mut shared.state.lock(), result);
}

struct Replay<'a> {
    shared: &'a Shared,
    pacer: Pacer,
    holds_target: bool,
    cpu: ThreadTime,
    min_buffer: usize,
    /// When the present trial of skipping began, and how far behind the reader was then.
    skipping: Option<(u64, u64)>,
    /// The pace is more than the reader alone can keep, so skipping would only lose everything.
    is_hopeless: bool,
}

impl Replay<'_> {
    fn run(&mut self, feed: &Feed) -> Result<()> {
        while !self.shared.is_stopping() {
            match feed.pop(usize::MAX) {
                Some(batch) => self
                    .pacer
                    .stretches(batch, &self.shared.status)
                    .iter()
                    .for_each(|stretch| self.play(stretch)),
                None if feed.read(usize::MAX)? == Progress::Ended => break,
                None => {}
            }
        }
        Ok(())
    }

    fn play(&mut self, stretch: &Stretch) {
        let (shared, mut from) = (self.shared, 0);
        while from < stretch.batch.len() && !shared.is_stopping() {
            let due_ns = |packet| nanos(self.pacer.due(stretch, packet));
            let (now_ns, first_ns) = (shared.now_ns(), due_ns(from));
            // A batch is cut by the tick, or sooner if it would take more than half of the smallest buffer.
            let most = from + self.min_buffer.div_ceil(2);
            let wake_ns = due_ns(
                self.pacer
                    .due_by(stretch, Duration::from_nanos(first_ns + TICK_NS))
                    .clamp(from + 1, most)
                    - 1,
            );
            if now_ns < wake_ns {
                std::thread::sleep(Duration::from_nanos((wake_ns - now_ns).min(NAP_NS)));
                continue;
            }
            let to = self
                .pacer
                .due_by(stretch, Duration::from_nanos(now_ns))
                .max(from + 1);
            let (batch, arrival) = (
                stretch.batch.slice(from..to),
                Arrival::new(to - from, |packets| due_ns(from + packets.start)),
            );
            let lag_ns = now_ns.saturating_sub(due_ns(to - 1));
            from = to;

            shared.charge_reader(&mut self.cpu);
            let mut state = shared.state.lock();
            let patience_ns = if self.holds_target {
                (state.scheduler.meter.period.target_ns / 2).max(10 * TICK_NS)
            } else {
                1_000_000_000
            };
            let intake = if self.should_skip(now_ns, lag_ns, patience_ns) {
                Intake::Skip
            } else {
                shared.intake(&state)
            };
            // A skip costs every query, so the lower priorities give way well before it comes to that.
            if lag_ns > patience_ns / 5 && !self.is_hopeless {
                state.scheduler.yields_to_ns = now_ns + 2 * TICK_NS;
            }
            state.admit(batch, arrival, intake);
            let buffers = state
                .scheduler
                .loads()
                .iter()
                .filter(|load| load.is_present && !load.is_suspended)
                .map(|load| load.buffer);
            self.min_buffer = buffers.min().unwrap_or(1) as usize;
            drop(state);
            shared.work.notify_all();
        }
    }

    /// Skipped packets cost the workers nothing, which leaves the cores to a reader that has fallen behind.
    fn should_skip(&mut self, now_ns: u64, lag_ns: u64, patience_ns: u64) -> bool {
        if lag_ns <= patience_ns {
            (self.skipping, self.is_hopeless) = (None, false);
            return false;
        }
        let (since_ns, lag_then_ns) = *self.skipping.get_or_insert((now_ns, lag_ns));
        if !self.is_hopeless && now_ns - since_ns > TRIAL_NS {
            (self.skipping, self.is_hopeless) = (None, lag_ns > lag_then_ns + TRIAL_NS / 10);
            if self.is_hopeless {
                self.shared.status.notice(
                    "the input can't be read at this pace, so packets come late; lower --pps or --speed".into(),
                );
            }
        }
        !self.is_hopeless
    }
}

/// Serves one live input. The last to end, or the first to fail, ends the run's input.
pub fn listen(shared: &Shared, live: &Live, input: usize, still_open: &AtomicUsize) {
    let mut cpu = ThreadTime::now();
    let deliver = |delivery: Delivery| {
        let now_ns = shared.now_ns();
        let arrival = match delivery.batch.len() {
            0 => Arrival::at(0, now_ns),
            packets => Arrival::new(packets, |packets| {
                now_ns.saturating_sub(nanos(delivery.age(packets)))
            }),
        };
        shared.charge_reader(&mut cpu);
        let mut state = shared.state.lock();
        if let Some((span, packets)) = &delivery.dropped {
            let ledgers = state
                .slots
                .iter()
                .filter_map(|slot| slot.lane.as_ref()?.loss_log.as_ref());
            ledgers.for_each(|loss_log| loss_log.charge(span.clone(), Some(*packets)));
        }
        let intake = shared.intake(&state);
        state.admit(delivery.batch, arrival, intake);
        drop(state);
        shared.work.notify_all();
    };
    let result = live.serve(input, || shared.is_stopping(), deliver);
    if still_open.fetch_sub(1, Relaxed) == 1 || result.is_err() {
        shared.stop();
        shared.end_input(&mut shared.state.lock(), result);
    }
}
