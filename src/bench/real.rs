//! Comparisons on real threads, with the user's own trace and queries.
//!
//! Runs are made one at a time, so that they don't compete for cores. A machine's speed drifts by more than the tuners
//! differ, so each repeat measures the capacity afresh, and then runs every tuner at every load. Each run loops the
//! trace for a fixed number of packets, and its rows are held against those of a run on the same packets at top speed.

use std::time::Duration;

use super::answers::{Accuracy, Answers};
use super::figures;
use super::progress::Progress;
use crate::control::qos::{Comparison, Figure, GivenSettings, Report, Row, Unit};
use crate::control::tune::TunerName;
use crate::engine::{Config, Mode, Run, RunHandle, cores};
use crate::error::{Error, Result};
use crate::input::source::Pace;
use crate::query::plan::Query;

/// The fixed buffers that `--grid` tries, as the milliseconds that the engine takes to drain them.
const GRID_BUFFERS_MS: [f64; 4] = [4.0, 8.0, 16.0, 32.0];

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
    /// For a fixed buffer, the time in which it drains. Its size follows each repeat's capacity.
    drain_ms: Option<f64>,
}

/// A load under which every candidate runs.
struct Case {
    name: String,
    /// As multiples of capacity. Each has an equal part of the run, in order.
    loads: Vec<f64>,
}

/// One candidate's runs in one case.
#[derive(Default)]
struct Runs {
    reports: Vec<Report>,
    accuracies: Vec<Accuracy>,
}

/// What all the repeats gave.
struct Results {
    /// For each case, and within it for each candidate.
    runs: Vec<Runs>,
    capacities: Vec<f64>,
}

impl Real<'_> {
    /// Each tuner at each load, as a multiple of capacity, and then through a shift from the lowest to the highest.
    /// `with_grid` adds some fixed buffers to the tuners.
    pub fn loads(&self, loads: &[f64], with_grid: bool) -> Result<Comparison> {
        let cases = cases(loads);
        let mut candidates = self.tuner_candidates();
        if with_grid {
            candidates.extend(self.fixed_buffer_candidates());
        }
        let results = self.run_repeats(&cases, &candidates)?;

        let mut rows = Vec::new();
        let mut all_runs = results.runs.into_iter();
        for case in &cases {
            for (candidate, runs) in candidates.iter().zip(&mut all_runs) {
                let row = figures::standard_row(&case.name, &candidate.name, runs.reports);
                rows.push(with_accuracy(row, &runs.accuracies));
            }
        }
        let accuracy = "Against a run that lost nothing, and as means over the queries: found is the share of its rows \
                        that came out, false the share of rows that it lacks, and error that of the figures in the others.";
        Ok(Comparison {
            method: vec![self.method(&results.capacities), accuracy.into()],
            rows,
            published: Vec::new(),
        })
    }

    /// Each tuner in the published experiment.
    pub fn paper(&self) -> Result<Comparison> {
        let case = Case {
            name: format!("{PAPER_LOAD}×"),
            loads: vec![PAPER_LOAD],
        };
        let mut candidates = self.tuner_candidates();
        for Candidate { config, .. } in &mut candidates {
            config.period = Some(PAPER_PERIOD);
            clear_knobs(config);
            config.held.workers = Some(PAPER_WORKERS);
            config.start.quantum_ns = Some(PAPER_START_QUANTUM_NS);
            config.start.buffer = Some(PAPER_START_BUFFER);
        }
        let results = self.run_repeats(&[case], &candidates)?;

        let mut rows = Vec::new();
        for (candidate, runs) in candidates.iter().zip(results.runs) {
            let row = figures::paper_row(&candidate.name, runs.reports);
            rows.push(with_accuracy(row, &runs.accuracies));
        }
        let settings = "Four workers and periods of 500 ms, from a quantum of 500 ms \
                        and a buffer of 500, at 1.1 times capacity.";
        Ok(Comparison {
            method: vec![self.method(&results.capacities), settings.into()],
            rows,
            published: figures::published_table(),
        })
    }

    /// How the figures were made, for the reader of the results.
    fn method(&self, capacities: &[f64]) -> String {
        let capacity = Figure::of("capacity", Unit::PerSecond, capacities.iter().copied());
        format!(
            "Real threads on {} cores. Capacity is {:.0} packets a second ({:.0} to {:.0}) \
             through {} queries, and the target is {:?}. \
             Each figure is the median of {} interleaved runs of {:?}, with the range in brackets.",
            cores(),
            capacity.median,
            capacity.min,
            capacity.max,
            self.queries.len(),
            self.config.target,
            self.repeats,
            self.duration,
        )
    }

    fn tuner_candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for &tuner in &self.tuners {
            candidates.push(Candidate {
                name: tuner.as_str().into(),
                config: Config {
                    tuner,
                    ..self.config.clone()
                },
                drain_ms: None,
            });
        }
        candidates
    }

    fn fixed_buffer_candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for drain_ms in GRID_BUFFERS_MS {
            candidates.push(Candidate {
                name: format!("buffer {drain_ms}ms"),
                config: Config {
                    tuner: TunerName::Off,
                    start: GivenSettings::default(),
                    ..self.config.clone()
                },
                drain_ms: Some(drain_ms),
            });
        }
        candidates
    }

    fn run_repeats(&self, cases: &[Case], candidates: &[Candidate]) -> Result<Results> {
        let row_count = cases.len() * candidates.len();
        let mut results = Results {
            runs: (0..row_count).map(|_| Runs::default()).collect(),
            capacities: Vec::new(),
        };
        for repeat in 0..self.repeats {
            let duration = self.duration.min(MAX_CAPACITY_DURATION);
            let capacity = capacity(&self.config, self.queries, duration)?;
            results.capacities.push(capacity);
            for (case, case_runs) in cases.iter().zip(results.runs.chunks_mut(candidates.len())) {
                let time_per_load = self.duration / case.loads.len() as u32;
                let schedule: Vec<_> = case
                    .loads
                    .iter()
                    .map(|load| (load * capacity, time_per_load))
                    .collect();
                let packets: f64 = schedule
                    .iter()
                    .map(|(rate, time)| rate * time.as_secs_f64())
                    .sum();
                let count = Some((packets as u64).clamp(1, self.config.count.unwrap_or(u64::MAX)));
                let (_, truth) = run(
                    Config {
                        count,
                        ..at_top_speed(&self.config)
                    },
                    self.queries,
                )?;

                // Each repeat starts with another candidate, so that none is always nearest to the measurement.
                for turn in 0..candidates.len() {
                    let index = (turn + repeat as usize) % candidates.len();
                    let candidate = &candidates[index];
                    let mut config = Config {
                        mode: Mode::Paced(Pace::Rates(schedule.clone())),
                        count,
                        seed: self.config.seed.wrapping_add(repeat),
                        sample_seed: self.config.sample_seed.wrapping_add(repeat),
                        ..candidate.config.clone()
                    };
                    if let Some(drain_ms) = candidate.drain_ms {
                        config.held.buffer = Some((drain_ms * capacity / 1e3).ceil() as u64);
                    }
                    let (report, answers) = run(config, self.queries)?;
                    case_runs[index].reports.push(report);
                    case_runs[index].accuracies.push(answers.accuracy(&truth));
                    let label = format!("{} {}", case.name, candidate.name);
                    (self.progress)(row_count * self.repeats as usize, &label);
                }
            }
        }
        Ok(results)
    }
}

fn with_accuracy(mut row: Row, accuracies: &[Accuracy]) -> Row {
    let figure = |name, share: fn(&Accuracy) -> f64| {
        Figure::of(name, Unit::Share, accuracies.iter().map(share))
    };
    row.figures.extend([
        figure("found", |accuracy| accuracy.found),
        figure("false", |accuracy| accuracy.invented),
        figure("error", |accuracy| accuracy.error),
    ]);
    row
}

/// A steady case for each load, and a shift from the lowest to the highest if they differ.
fn cases(loads: &[f64]) -> Vec<Case> {
    let mut cases = Vec::new();
    for load in loads {
        cases.push(Case {
            name: format!("{load}×"),
            loads: vec![*load],
        });
    }

    let min_load = loads.iter().copied().fold(f64::MAX, f64::min);
    let max_load = loads.iter().copied().fold(0.0, f64::max);
    if min_load < max_load {
        cases.push(Case {
            name: format!("{min_load}× to {max_load}×"),
            loads: vec![min_load, max_load],
        });
    }
    cases
}

/// The same run at top speed. Of the user's knobs, only a held number of workers applies.
fn at_top_speed(config: &Config) -> Config {
    let held_workers = config.held.workers;
    let mut config = Config {
        mode: Mode::TopSpeed,
        ..config.clone()
    };
    clear_knobs(&mut config);
    config.held.workers = held_workers;
    config
}

/// The packets a second that the queries take at top speed.
pub fn capacity(config: &Config, queries: &[Query], duration: Duration) -> Result<f64> {
    let config = Config {
        duration: Some(duration),
        ..at_top_speed(config)
    };
    let (report, _) = run(config, queries)?;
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

/// One run, and its rows. It fails if any query does, since the load would then be lighter.
fn run(config: Config, queries: &[Query]) -> Result<(Report, Answers)> {
    let config = Config {
        looping: true,
        // Loss is expected here, so the windows that it touches are not named in warnings.
        max_named_windows: 0,
        ..config
    };
    let answers = Answers::default();
    let outcome = Run::start(config, queries.to_vec(), answers.sinks())?.finish();
    match outcome.first_error() {
        Some(error) => Err(error),
        None => Ok((outcome.report, answers)),
    }
}
