//! The control thread. It ends each period, asks the tuner for new settings, and applies them.
//!
//! It also takes failed queries off the roster, stops the run at its `--duration`, and finishes the run once that is
//! over, whatever the cause.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use crossbeam_channel::Receiver;

use super::config::{Mode, nanos};
use super::context::RunContext;
use super::{intake, settings, threads};
use crate::control::qos::{Latencies, LossCause, Observation, Period};
use crate::control::tune::{Decision, Tuner};
use crate::error::Result;

/// Hears of each period as it ends, with its response times. An error halts the run.
pub type OnPeriod = Box<dyn FnMut(&Period, &Latencies) -> Result<()> + Send>;

/// How often the tuner is asked whether the period should end: half of the default target.
const CHECK_INTERVAL_NS: u64 = 25_000_000;

/// The same while no packet has come in the period, so that an idle engine mostly sleeps.
const IDLE_CHECK_INTERVAL_NS: u64 = 100_000_000;

pub struct Controller {
    tuner: Box<dyn Tuner>,
    on_period: OnPeriod,
    /// Gets a message when a query has failed, or the run is over.
    wake: Receiver<()>,
    /// As it stood when the period began.
    cpu: CpuTimes,
}

/// Processor time used so far.
struct CpuTimes {
    process: ProcessTime,
    readers_ns: u64,
    control_ns: u64,
}

impl Controller {
    pub fn new(tuner: Box<dyn Tuner>, on_period: OnPeriod, wake: Receiver<()>) -> Self {
        let cpu = CpuTimes {
            process: ProcessTime::now(),
            readers_ns: 0,
            control_ns: 0,
        };
        Self {
            tuner,
            on_period,
            wake,
            cpu,
        }
    }

    /// Controls the run until it is over, and then finishes it. Each step is guarded by itself, so the outputs are
    /// finished after a panic too.
    pub fn run(mut self, context: &Arc<RunContext>) {
        threads::guard(context, "control", || {
            while !context.is_over() {
                self.check(context);
            }
        });
        threads::join_all(context);
        finish_queries(context);
        threads::guard(context, "control", || self.end_period(context));
    }

    /// Ends the period if it is due, or else sleeps until the next check.
    fn check(&mut self, context: &Arc<RunContext>) {
        end_failed_queries(context);

        let now_ns = context.now_ns();
        let stop_ns = context.config.duration.map(nanos);
        if stop_ns.is_some_and(|stop_ns| now_ns >= stop_ns) {
            context.stop();
        }

        let (settings, query_stats) = context.settings_and_stats();
        let so_far = context
            .counters
            .with_meter(|meter| meter.observe(now_ns, settings, query_stats));
        // With `--period` the periods have a fixed length. Otherwise the tuner chooses.
        let period_end_ns = context
            .config
            .period
            .map(|period| so_far.start_ns + nanos(period));
        let is_due = match period_end_ns {
            Some(end_ns) => now_ns >= end_ns,
            None => self.tuner.is_due(&so_far.without_failures()),
        };
        if is_due {
            return self.end_period(context);
        }

        // A period that has only just begun has no packets even under load.
        let is_idle = so_far.arrivals.is_empty() && now_ns - so_far.start_ns >= CHECK_INTERVAL_NS;
        let mut sleep_ns = if is_idle {
            intake::end_deferrals(context, &context.roster.lock());
            IDLE_CHECK_INTERVAL_NS
        } else {
            CHECK_INTERVAL_NS
        };
        for alarm_ns in [period_end_ns, stop_ns].into_iter().flatten() {
            if alarm_ns > now_ns {
                sleep_ns = sleep_ns.min(alarm_ns - now_ns);
            }
        }
        self.wake.recv_timeout(Duration::from_nanos(sleep_ns)).ok();
    }

    /// Shows the tuner the period that has passed, applies its decision, and records both.
    fn end_period(&mut self, context: &Arc<RunContext>) {
        // The roster's lock keeps a reload from changing the queries between these steps.
        let roster = context.roster.lock();
        let names: Vec<String> = roster
            .entries
            .iter()
            .map(|entry| entry.name.clone())
            .collect();
        let priorities = context.admission.lock().priorities();
        let (settings, query_stats) = context.settings_and_stats();
        let (mut observation, latencies) =
            context
                .counters
                .end_period(context.now_ns(), settings, query_stats);
        drop(roster);
        self.add_cpu_times(context, &mut observation);

        let mut period = Period::new(
            &observation,
            names.iter().map(String::as_str),
            latencies.at(0.99),
        );
        if context.config.mode == Mode::TopSpeed {
            period.reason = "not tuned at top speed".into();
        } else if context.is_over() || priorities.is_empty() {
            period.reason = "the run ended".into();
        } else {
            let bounds = context.config.bounds(&priorities);
            let decision = self.tuner.decide(&observation.without_failures(), &bounds);
            period.reason = if apply_decision(context, &decision, &priorities) {
                decision.reason
            } else {
                "the queries changed".into()
            };
            period.probabilities = decision.probabilities;
            period.keep_all = decision.keep_all;
        }

        tracing::debug!(
            "{:.2} s: p99 {:?}, loss {:.4}: {}",
            period.end_s,
            Duration::from_nanos(period.latency_p99_ns),
            period.loss(),
            period.reason
        );
        context.counters.record_period(period.clone());
        if let Err(error) = (self.on_period)(&period, &latencies) {
            context.halt(error.into());
        }
    }

    /// Fills in the period's processor time. The workers' is what the readers and this thread leave of the process's.
    fn add_cpu_times(&mut self, context: &RunContext, observation: &mut Observation) {
        let now = CpuTimes {
            process: ProcessTime::now(),
            readers_ns: context.reader_cpu_ns.load(Relaxed),
            control_ns: nanos(ThreadTime::now().as_duration()),
        };
        let process_ns = nanos(now.process.duration_since(self.cpu.process));
        let control_ns = now.control_ns - self.cpu.control_ns;
        observation.reader_cpu_ns = now.readers_ns - self.cpu.readers_ns;
        observation.worker_cpu_ns =
            process_ns.saturating_sub(observation.reader_cpu_ns + control_ns);
        self.cpu = now;
    }
}

/// A decision is for queries of these `priorities`. It is dropped if they have changed since. Returns whether it was
/// applied.
fn apply_decision(context: &Arc<RunContext>, decision: &Decision, priorities: &[i64]) -> bool {
    let mut roster = context.roster.lock();
    let is_current = context.admission.lock().priorities() == priorities;
    if is_current {
        settings::apply(context, &mut roster, decision.settings);
    }
    is_current
}

fn end_failed_queries(context: &Arc<RunContext>) {
    let mut roster = context.roster.lock();
    if intake::end_failed_queries(context, &mut roster) {
        settings::apply_to_new_queries(context, &mut roster);
        intake::stop_if_all_done(context, &roster);
    }
}

/// After a halt, completes the outputs that are still open, and counts the packets that were never processed.
pub fn finish_queries(context: &RunContext) {
    // A reload that is under way holds the roster's lock until it has added its queries.
    let queries = context.roster.lock().entries.len();
    let unfinished = std::mem::take(&mut context.lifecycle.lock().unfinished);
    for query in unfinished {
        threads::guard(context, "control", || {
            // The halt is the cause to report, and not whatever goes wrong here because of it.
            query.finish_output().ok();
        });
    }
    context.queues.clear();
    context.counters.with_meter(|meter| {
        for query in 0..queries {
            meter.count_unfinished(query, LossCause::Suspended);
        }
    });
}
