//! The control thread: ends each period, asks the tuner, and applies what it says.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use parking_lot::MutexGuard;

use super::config::nanos;
use super::shared::Shared;
use super::state::State;
use super::{Mode, worker};
use crate::control::qos::{Buffers, Knob, Latencies, Period, Settings};
use crate::control::tune::{Decision, Tuner};
use crate::error::Result;

/// Hears of each period as it ends, with its response times.
pub type OnPeriod = Box<dyn FnMut(&Period, &Latencies) -> Result<()> + Send>;

/// How often the tuner is asked whether the period should end.
const LOOK_NS: u64 = 25_000_000;

/// The same while no packet has come in the period, so that an idle engine sleeps.
const IDLE_LOOK_NS: u64 = 100_000_000;

/// Takes new settings, and starts any worker that they call for.
pub fn apply(shared: &Arc<Shared>, state: &mut State, settings: Settings, buffers: &Buffers) {
    state.scheduler.apply(
        shared.config.range(&state.priorities()).clamp(settings),
        buffers,
    );
    while state.workers_started < state.scheduler.settings()[Knob::Workers] && !state.is_over() {
        let number = state.workers_started;
        state.workers_started += 1;
        if let Err(error) = shared.spawn("worker", move |shared| worker::work(shared, number)) {
            shared.halt(state, error.into());
        }
    }
    shared.wake_all();
}

pub struct Control {
    tuner: Box<dyn Tuner>,
    on_period: OnPeriod,
    /// The processor time of the process, of the readers and of this thread when the period began.
    cpu: ProcessTime,
    reader_cpu_ns: u64,
    own_cpu_ns: u64,
}

impl Control {
    pub fn new(tuner: Box<dyn Tuner>, on_period: OnPeriod) -> Self {
        Self {
            tuner,
            on_period,
            cpu: ProcessTime::now(),
            reader_cpu_ns: 0,
            own_cpu_ns: 0,
        }
    }

    /// Returns when the run is over.
    pub fn run(&mut self, shared: &Arc<Shared>) {
        let (period_ns, deadline_ns) = (
            shared.config.period.map(nanos),
            shared.config.duration.map(nanos),
        );
        let mut state = shared.state.lock();
        while !state.is_over() {
            let now_ns = shared.now_ns();
            if deadline_ns.is_some_and(|deadline_ns| now_ns >= deadline_ns) {
                shared.stop();
            }
            let period = &mut state.scheduler.meter.period;
            period.end_ns = now_ns;
            let is_due = period_ns.map_or_else(
                || self.tuner.is_due(period),
                |period_ns| now_ns - period.start_ns >= period_ns,
            );
            let look_ns = if period.arrivals.is_empty() && period.start_ns > 0 {
                IDLE_LOOK_NS
            } else {
                LOOK_NS
            };
            let alarms = [
                period_ns.map(|period_ns| period.start_ns + period_ns),
                deadline_ns,
            ];
            if is_due {
                self.end_period(shared, &mut state);
            } else {
                let wait_ns = alarms
                    .into_iter()
                    .flatten()
                    .filter(|&at_ns| at_ns > now_ns)
                    .fold(look_ns, |wait_ns, at_ns| wait_ns.min(at_ns - now_ns));
                shared
                    .change
                    .wait_for(&mut state, Duration::from_nanos(wait_ns));
            }
        }
    }

    pub fn end_period(&mut self, shared: &Arc<Shared>, state: &mut MutexGuard<'_, State>) {
        let mut seen = state.scheduler.meter.take(shared.now_ns());
        let latencies = std::mem::take(&mut state.latencies);
        let (names, priorities) = (
            Vec::from_iter(state.slots.iter().map(|slot| slot.name.clone())),
            state.priorities(),
        );
        let is_tuned = shared.config.mode != Mode::TopSpeed && !state.is_over();
        let (period, decision, told) = MutexGuard::unlocked(state, || {
            let (cpu, reader_cpu_ns) = (ProcessTime::now(), shared.reader_cpu_ns.load(Relaxed));
            let own_cpu_ns = nanos(ThreadTime::now().as_duration());
            let own_ns = own_cpu_ns - std::mem::replace(&mut self.own_cpu_ns, own_cpu_ns);
            seen.reader_cpu_ns =
                reader_cpu_ns - std::mem::replace(&mut self.reader_cpu_ns, reader_cpu_ns);
            seen.worker_cpu_ns = nanos(cpu.duration_since(std::mem::replace(&mut self.cpu, cpu)))
                .saturating_sub(seen.reader_cpu_ns + own_ns);
            let decision =
                is_tuned.then(|| self.tuner.decide(&seen, &shared.config.range(&priorities)));
            let untuned = if shared.config.mode == Mode::TopSpeed {
                "not tuned at top speed"
            } else {
                "the run ended"
            };
            let Decision {
                reason,
                odds,
                keep_all,
                ..
            } = decision.clone().unwrap_or_else(|| Decision {
                reason: untuned.into(),
                ..Decision::default()
            });
            let period = Period {
                reason,
                odds,
                keep_all,
                ..Period::new(&seen, names.iter().map(String::as_str), latencies.at(0.99))
            };
            tracing::debug!(
                "{:.2} s: p99 {:?}, loss {:.4}: {}",
                period.end_s,
                Duration::from_nanos(period.latency_p99_ns),
                period.loss(),
                period.reason
            );
            let told = (self.on_period)(&period, &latencies);
            (period, decision, told)
        });
        state.earlier_latencies.add(&latencies);
        state.periods.push(period);
        // A decision is for the queries that it saw; a reload may have changed them since.
        if let Some(decision) = decision.filter(|_| state.priorities() == priorities) {
            apply(shared, state, decision.settings, &decision.buffers);
        }
        if let Err(error) = told {
            shared.halt(state, error.into());
        }
    }
}
