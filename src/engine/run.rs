//! A run in this process, from start to end.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::Mutex;

use super::config::{cores, nanos};
use super::control::{Control, OnPeriod, apply};
use super::lane::{Halt, Lane};
use super::shared::Shared;
use super::state::State;
use super::{Config, Mode, Outcome, RunHandle, replay};
use crate::column::time::START;
use crate::control::qos::{Buffers, Knob, Report};
use crate::control::tune::TunerName;
use crate::error::{Error, Result};
use crate::input::source::{Feed, InputStatus, Live, Pace, Pacer, Survey};
use crate::memory::Pool;
use crate::output::sink::Sinks;
use crate::query::plan::Query;
use crate::query::sql::MAX_QUERIES;

/// No target below this can be met: it is about what waking a thread takes.
const MIN_TARGET: Duration = Duration::from_micros(100);

pub struct Run {
    shared: Arc<Shared>,
    sinks: Mutex<Sinks>,
    /// Nothing is sent; it is cut off when the run is over.
    over: Receiver<()>,
}

impl Run {
    pub fn start(config: Config, queries: Vec<Query>, sinks: Sinks) -> Result<Self> {
        Self::start_watched(config, queries, sinks, || Ok(Box::new(|_, _| Ok(()))))
    }

    /// Opens the inputs, then the outputs, and starts the threads.
    pub fn start_watched(
        config: Config,
        queries: Vec<Query>,
        mut sinks: Sinks,
        on_period: impl FnOnce() -> Result<OnPeriod>,
    ) -> Result<Self> {
        let config = config.checked()?;
        let status = Arc::new(InputStatus::new(Pool::new(config.memory_bytes())));
        if config.inputs.is_empty() {
            return Err(Error::usage(
                "there is no input; give -r FILE, -r - for standard input, or -i INTERFACE",
            ));
        }
        let (max_packets, lateness_ns) = (config.count.unwrap_or(u64::MAX), config.lateness_ns());
        let needs_survey = config.looping || matches!(config.mode, Mode::Paced(Pace::Rates(_)));
        let survey = if needs_survey {
            Survey::take(&config.inputs, &status.memory)?
        } else {
            Survey::default()
        };
        let (mut feed, mut live) = (None, None);
        if config.mode == Mode::Live {
            live = Some(Live::open(
                &config.inputs,
                lateness_ns,
                max_packets,
                status.clone(),
            )?);
        } else {
            feed.insert(Feed::open(&config.inputs, lateness_ns, status.clone())?)
                .limit(max_packets, config.looping.then(|| survey.looping()));
        }
        if config.mode != Mode::TopSpeed && config.target < MIN_TARGET {
            tracing::warn!(
                "a target of {:?} can't be met, since waking a thread takes longer; response times will be kept as low as they can be",
                config.target
            );
        }

        let mut state = State::new(nanos(config.target), config.max_named_windows);
        let settings =
            config.first_settings(&Vec::from_iter(queries.iter().map(|query| query.priority)));
        for query in queries {
            state.open(
                lane(&config, query, &mut sinks, None)?,
                settings[Knob::Workers],
                0,
            );
        }
        let tuner = if config.mode == Mode::TopSpeed {
            TunerName::Off
        } else {
            config.tuner
        }
        .build(config.seed, cores() as f64, config.learning);
        let (holds_target, mut control) = (tuner.holds_target(), Control::new(tuner, on_period()?));
        let (work, change, is_stopping, reader_cpu_ns, threads) = Default::default();
        let shared = Arc::new(Shared {
            config,
            status,
            feed,
            state: state.into(),
            work,
            change,
            epoch: Instant::now(),
            is_stopping,
            reader_cpu_ns,
            threads,
        });
        apply(
            &shared,
            &mut shared.state.lock(),
            settings,
            &Buffers::default(),
        );

        let (done, over) = crossbeam_channel::bounded(0);
        let run = Self {
            shared: shared.clone(),
            sinks: sinks.into(),
            over,
        };
        let controller = shared.clone();
        let finish = move || {
            control.run(&controller);
            wind_up(&controller, &mut control);
            drop(done);
        };
        run.start_readers(live, survey, holds_target)
            .and_then(|()| {
                std::thread::Builder::new()
                    .name("control".into())
                    .spawn(finish)
                    .map_err(|error| Error::failure(format!("can't start a thread: {error}")))
            })
            .inspect_err(|error| shared.halt(&mut shared.state.lock(), error.clone().into()))?;
        Ok(run)
    }

    fn start_readers(&self, live: Option<Live>, survey: Survey, holds_target: bool) -> Result<()> {
        if let Mode::Paced(pace) = &self.shared.config.mode {
            let pacer = Pacer::new(pace.clone(), survey);
            self.shared.spawn("reader", move |shared| {
                replay::replay(
                    shared,
                    shared.feed.as_ref().expect("paced input is recorded"),
                    pacer,
                    holds_target,
                )
            })?;
        }
        let Some(live) = live.map(|live| Arc::new((AtomicUsize::new(live.inputs()), live))) else {
            return Ok(());
        };
        (0..live.1.inputs()).try_for_each(|input| {
            let live = live.clone();
            self.shared.spawn("reader", move |shared| {
                replay::listen(shared, &live.1, input, &live.0)
            })
        })
    }

    pub fn input_status(&self) -> &InputStatus {
        &self.shared.status
    }

    /// Why the run has ended early, or its input has.
    pub fn failure(&self) -> Option<Error> {
        let state = self.shared.state.lock();
        if let Some(Halt::Failure(error)) = &state.halt {
            Some(error.clone())
        } else {
            state.input_fault.clone()
        }
    }
}

impl RunHandle for Run {
    fn stop(&self) {
        self.shared.stop();
    }

    fn set_target(&self, target: Duration) {
        self.shared.state.lock().scheduler.meter.period.target_ns = nanos(target).max(1);
    }

    fn reload(&self, queries: Vec<Query>) -> Result<(usize, usize)> {
        let (config, mut sinks) = (&self.shared.config, self.sinks.lock());
        let state = &mut *self.shared.state.lock();
        let is_new_name = |query: &&Query| state.slots.iter().all(|slot| slot.name != query.name);
        if state.has_input_ended || state.halt.is_some() {
            return Ok((0, 0));
        } else if state.slots.len() + queries.iter().filter(is_new_name).count() > MAX_QUERIES {
            return Err(Error::usage(format!(
                "a run can see at most {MAX_QUERIES} names of queries; use some again, or restart it"
            )));
        }
        let is_gone = |&at: &usize| {
            state.slots[at].lane.is_some()
                && queries
                    .iter()
                    .all(|query| query.name != state.slots[at].name)
        };
        let gone = Vec::from_iter((0..state.slots.len()).filter(is_gone));
        let running = |query: &Query| {
            state
                .slots
                .iter()
                .filter_map(|slot| slot.lane.as_ref())
                .any(|lane| {
                    Query {
                        priority: query.priority,
                        ..lane.query.clone()
                    } == *query
                })
        };
        let (kept, new): (Vec<_>, Vec<_>) = queries.into_iter().partition(running);
        let start = (state.watermark != START)
            .then(|| state.watermark.saturating_add(config.lateness_ns() + 1));
        let lanes: Vec<Lane> = new
            .into_iter()
            .map(|query| lane(config, query, &mut sinks, start))
            .collect::<Result<_>>()?;

        let (settings, started) = (state.scheduler.settings(), lanes.len());
        let buffers = state.scheduler.buffers();
        gone.iter()
            .for_each(|&at| state.remove(at, self.shared.now_ns()));
        kept.iter()
            .for_each(|query| state.set_priority(&query.name, query.priority));
        lanes
            .into_iter()
            .for_each(|lane| state.open(lane, settings[Knob::Workers], self.shared.now_ns()));
        apply(
            &self.shared,
            state,
            settings.with(Knob::Active, u64::MAX),
            &buffers,
        );
        Ok((started, gone.len()))
    }

    fn packets_read(&self) -> u64 {
        self.shared.status.counts().read
    }

    fn progress(&self) -> Option<f64> {
        let config = &self.shared.config;
        let by_count = config
            .count
            .map(|count| self.packets_read() as f64 / count as f64);
        let by_time = config
            .duration
            .map(|duration| self.shared.epoch.elapsed().div_duration_f64(duration));
        [
            self.shared.feed.as_ref().and_then(Feed::share_read),
            by_count,
            by_time,
        ]
        .into_iter()
        .flatten()
        .reduce(f64::max)
    }

    fn snapshot(&self, periods: usize) -> Report {
        let packets = (*self.shared.status.counts()).into();
        let (config, state) = (&self.shared.config, self.shared.state.lock());
        let mut latencies = state.earlier_latencies.clone();
        latencies.add(&state.latencies);
        let all = &state.periods.0;
        Report {
            version: 1,
            duration_s: all
                .last()
                .filter(|_| state.is_over())
                .map_or(self.shared.now_ns() as f64 / 1e9, |last| last.end_s),
            tuner: config.tuner.as_str(),
            packets,
            network: None,
            queries: state.query_reports(),
            periods: state.periods.last(periods),
            target_ns: (config.mode != Mode::TopSpeed)
                .then_some(state.scheduler.meter.period.target_ns),
            latencies,
        }
    }

    fn wait(&self, patience: Duration) -> bool {
        self.over.recv_timeout(patience) == Err(RecvTimeoutError::Disconnected)
    }

    fn finish(&self) -> Outcome {
        self.over.recv().ok();
        let (report, counts) = (self.snapshot(usize::MAX), *self.shared.status.counts());
        let is_pipe_closed = matches!(self.shared.state.lock().halt, Some(Halt::ClosedPipe));
        Outcome {
            report,
            counts,
            failure: self.failure(),
            is_pipe_closed,
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop();
    }
}

fn lane(config: &Config, query: Query, sinks: &mut Sinks, start: Option<i64>) -> Result<Lane> {
    let sink = sinks(&query)?;
    Ok(Lane::new(query, sink, config, start))
}

/// Waits for the threads, completes the outputs, and closes the books.
fn wind_up(shared: &Arc<Shared>, control: &mut Control) {
    shared.wake_all();
    let threads = std::mem::take(&mut *shared.threads.lock());
    threads
        .into_iter()
        .for_each(|thread| thread.join().expect("a panic is caught on its thread"));
    let mut state = shared.state.lock();
    // After a halt, that is the cause to tell, and not what completing the outputs then meets.
    state
        .slots
        .iter()
        .filter_map(|slot| slot.lane.as_ref())
        .for_each(|lane| drop(lane.finish()));
    state.scheduler.abandon();
    control.end_period(shared, &mut state);
}
