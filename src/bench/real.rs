//! Comparisons on real threads, with the user's own trace and queries.
//!
//! Loads are multiples of a capacity that is measured first. Runs are made one at a time, so that they don't compete
//! for cores. Each loops the trace and discards its rows.

use std::time::Duration;

use super::figures;
use super::progress::Progress;
use crate::control::qos::{Comparison, GivenSettings, Report};
use crate::control::tune::TunerName;
use crate::engine::{Config, Mode, Run, RunHandle, cores};
use crate::error::{Error, Result};
use crate::input::source::Pace;
use crate::output::sink::discard;
use crate::query::plan::Query;

/// The fixed buffers that `--grid` tries, as the milliseconds that the engine takes to drain them.
const GRID_BUFFERS_MS: [f64; 4] = [1.0, 4.0, 16.0, 64.0];

/// The capacity is measured for no longer than this. Longer would steady it, and delay the comparison.
const MAX_CAPACITY_DURATION: Duration = Duration::from_secs(2);

// The settings of the published experiment.
const PAPER_WORKERS: u64 = 4;
const PAPER_PERIOD: Duration = Duration::from_millis(500);
const PAPER_START_QUANTUM_NS: u64 = 500_000_000;
const PAPER_START_BUFFER: u64 = 500;

/// Its load, as a multiple of capacity. This overload loses about the 9% that the paper reports with no learning.
const PAPER_LOAD: f64 = 1.1;

/// A comparison to be made on real threads.
pub struct Real<'a> {
    /// The inputs and the flags that all runs share.
    pub config: Config,
    pub queries: &'a [Query],
    pub tuners: Vec<TunerName>,
    /// How many runs make one figure. Each has its own seed.
    pub repeats: u64,
    /// The length of each run.
    pub duration: Duration,
    pub progress: Progress<'a>,
}

/// A tuner or a fixed buffer, to be compared with the others.
struct Candidate {
    name: String,
    config: Config,
}

/// A load under which every candidate runs.
struct Case {
    name: String,
    /// In packets a second. Each has an equal part of the run, in order.
    rates: Vec<f64>,
}

impl Real<'_> {
    /// Each tuner at each load, as a multiple of capacity, and then through a shift from the lowest to the highest.
    /// `with_grid` adds some fixed buffers to the tuners.
    pub fn loads(&self, loads: &[f64], with_grid: bool) -> Result<Comparison> {
        let capacity = self.measure_capacity()?;
        let cases = cases(loads, capacity);
        let mut candidates = self.tuner_candidates();
        if with_grid {
            candidates.extend(self.fixed_buffer_candidates(capacity));
        }

        let row_count = cases.len() * candidates.len();
        let mut rows = Vec::new();
        for case in &cases {
            for candidate in &candidates {
                let label = format!("{} {}", case.name, candidate.name);
                let reports = self.repeat(&candidate.config, &case.rates, row_count, &label)?;
                rows.push(figures::standard_row(&case.name, &candidate.name, reports));
            }
        }
        Ok(Comparison {
            method: vec![self.method(capacity)],
            rows,
            published: Vec::new(),
        })
    }

    /// Each tuner in the published experiment.
    pub fn paper(&self) -> Result<Comparison> {
        let capacity = self.measure_capacity()?;
        let rates = [PAPER_LOAD * capacity];

        let mut rows = Vec::new();
        for Candidate { name, mut config } in self.tuner_candidates() {
            config.period = Some(PAPER_PERIOD);
            clear_knobs(&mut config);
            config.held.workers = Some(PAPER_WORKERS);
            config.start.quantum_ns = Some(PAPER_START_QUANTUM_NS);
            config.start.buffer = Some(PAPER_START_BUFFER);

            let reports = self.repeat(&config, &rates, self.tuners.len(), &name)?;
            rows.push(figures::paper_row(&name, reports));
        }

        let settings = "Four workers and periods of 500 ms, from a quantum of 500 ms \
                        and a buffer of 500, at 1.1 times capacity.";
        Ok(Comparison {
            method: vec![self.method(capacity), settings.into()],
            rows,
            published: figures::published_table(),
        })
    }

    fn measure_capacity(&self) -> Result<f64> {
        let duration = self.duration.min(MAX_CAPACITY_DURATION);
        capacity(&self.config, self.queries, duration)
    }

    /// How the figures were made, for the reader of the results.
    fn method(&self, capacity: f64) -> String {
        format!(
            "Real threads on {} cores. Capacity is {capacity:.0} packets a second \
             through {} queries, and the target is {:?}. \
             Each figure is the median of {} runs of {:?}, with the range in brackets.",
            cores(),
            self.queries.len(),
            self.config.target,
            self.repeats,
            self.duration,
        )
    }

    fn tuner_candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for &tuner in &self.tuners {
            let mut config = self.config.clone();
            config.tuner = tuner;
            let name = tuner.as_str().to_owned();
            candidates.push(Candidate { name, config });
        }
        candidates
    }

    fn fixed_buffer_candidates(&self, capacity: f64) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for drain_ms in GRID_BUFFERS_MS {
            let buffer = (drain_ms * capacity / 1e3).ceil() as u64;
            let mut config = self.config.clone();
            config.tuner = TunerName::Off;
            config.held.buffer = Some(buffer);
            config.start = GivenSettings::default();
            let name = format!("buffer {buffer}");
            candidates.push(Candidate { name, config });
        }
        candidates
    }

    /// The runs of one row, of `row_count` in all. They are paced at each of `rates` in turn.
    fn repeat(
        &self,
        config: &Config,
        rates: &[f64],
        row_count: usize,
        label: &str,
    ) -> Result<Vec<Report>> {
        let time_per_rate = self.duration / rates.len() as u32;
        let schedule = rates.iter().map(|&rate| (rate, time_per_rate)).collect();
        let mode = Mode::Paced(Pace::Rates(schedule));

        let mut reports = Vec::new();
        for repeat in 0..self.repeats {
            let config = Config {
                mode: mode.clone(),
                duration: Some(self.duration),
                seed: config.seed.wrapping_add(repeat),
                ..config.clone()
            };
            reports.push(run(config, self.queries)?);
            (self.progress)(row_count * self.repeats as usize, label);
        }
        Ok(reports)
    }
}

/// A steady case for each load, and a shift from the lowest to the highest if they differ.
fn cases(loads: &[f64], capacity: f64) -> Vec<Case> {
    let mut cases = Vec::new();
    for load in loads {
        cases.push(Case {
            name: format!("{load}×"),
            rates: vec![load * capacity],
        });
    }

    let min_load = loads.iter().copied().fold(f64::MAX, f64::min);
    let max_load = loads.iter().copied().fold(0.0, f64::max);
    if min_load < max_load {
        cases.push(Case {
            name: format!("{min_load}× to {max_load}×"),
            rates: vec![min_load * capacity, max_load * capacity],
        });
    }
    cases
}

/// The packets a second that the queries take at top speed. Of the user's knobs, only a held number of workers applies.
pub fn capacity(config: &Config, queries: &[Query], duration: Duration) -> Result<f64> {
    let held_workers = config.held.workers;
    let mut config = Config {
        mode: Mode::TopSpeed,
        duration: Some(duration),
        ..config.clone()
    };
    clear_knobs(&mut config);
    config.held.workers = held_workers;

    let report = run(config, queries)?;
    if report.packets.read == 0 {
        return Err(Error::failure("the input has no packets to measure with"));
    }
    Ok(report.packets.read as f64 / report.duration_s)
}

/// Drops the held and starting values that the user gave.
fn clear_knobs(config: &mut Config) {
    config.held = GivenSettings::default();
    config.start = GivenSettings::default();
}

/// One run, to the end of its duration. It fails if any query does, since the load would then be lighter.
fn run(config: Config, queries: &[Query]) -> Result<Report> {
    let config = Config {
        looping: true,
        // Loss is expected here, so the windows that it touches are not named in warnings.
        max_named_windows: 0,
        ..config
    };
    let outcome = Run::start(config, queries.to_vec(), discard())?.finish();
    match outcome.first_error() {
        Some(error) => Err(error),
        None => Ok(outcome.report),
    }
}
