//! Comparisons on real threads.

use std::time::Duration;

use super::{Progress, figures};
use crate::control::qos::{Comparison, Report};
use crate::control::tune::TunerName;
use crate::engine::{Config, Mode, Run, RunHandle};
use crate::error::{Error, Result};
use crate::input::source::Pace;
use crate::output::sink::discard;
use crate::query::plan::Query;

/// The fixed buffers that `--grid` tries, as the milliseconds that the engine takes to drain them.
const GRID_MS: [f64; 4] = [1.0, 4.0, 16.0, 64.0];

pub struct Real<'a> {
    pub config: Config,
    pub queries: &'a [Query],
    pub tuners: Vec<TunerName>,
    pub repeats: u64,
    /// Of each run.
    pub duration: Duration,
    pub progress: Progress<'a>,
}

fn run(config: Config, queries: &[Query]) -> Result<Report> {
    let outcome = Run::start(
        Config {
            looping: true,
            max_named_windows: 0,
            ..config
        },
        queries.to_vec(),
        discard(),
    )?
    .finish();
    outcome.failure.map_or(Ok(outcome.report), Err)
}

/// The packets a second that the queries take at top speed.
pub fn capacity(config: &Config, queries: &[Query], duration: Duration) -> Result<f64> {
    let held = [None, None, config.held[2]];
    let report = run(
        Config {
            mode: Mode::TopSpeed,
            duration: Some(duration),
            held,
            start: [None; 3],
            ..config.clone()
        },
        queries,
    )?;
    let none = || Error::failure("the input has no packets to measure with");
    (report.packets.read > 0)
        .then(|| report.packets.read as f64 / report.duration_s)
        .ok_or_else(none)
}

impl Real<'_> {
    fn begin(&self) -> Result<(f64, Vec<String>)> {
        let capacity = capacity(
            &self.config,
            self.queries,
            self.duration.min(Duration::from_secs(2)),
        )?;
        let method = format!(
            "Real threads on {} cores. Capacity is {capacity:.0} packets a second through {} queries, and the target is {:?}. \
             Each figure is the median of {} runs of {:?}, with the range in brackets.",
            crate::engine::cores(),
            self.queries.len(),
            self.config.target,
            self.repeats,
            self.duration,
        );
        Ok((capacity, vec![method]))
    }

    fn repeat(
        &self,
        config: &Config,
        rates: &[f64],
        steps: usize,
        label: &str,
    ) -> Result<Vec<Report>> {
        let mode = Mode::Paced(Pace::Rates(
            rates
                .iter()
                .map(|&rate| (rate, self.duration / rates.len() as u32))
                .collect(),
        ));
        let once = |repeat: u64| {
            let config = Config {
                mode: mode.clone(),
                duration: Some(self.duration),
                seed: config.seed.wrapping_add(repeat),
                ..config.clone()
            };
            run(config, self.queries)
                .inspect(|_| (self.progress)(steps * self.repeats as usize, label))
        };
        (0..self.repeats).map(once).collect()
    }

    /// Each tuner at each load, as a multiple of capacity, and then through a shift from the least to the greatest.
    pub fn loads(&self, loads: &[f64], with_grid: bool) -> Result<Comparison> {
        let (capacity, method) = self.begin()?;
        let mut rivals = Vec::from_iter(self.tuners.iter().map(|&tuner| {
            (
                tuner.as_str().to_owned(),
                Config {
                    tuner,
                    ..self.config.clone()
                },
            )
        }));
        for buffer in GRID_MS
            .iter()
            .filter(|_| with_grid)
            .map(|ms| (ms * capacity / 1e3).ceil() as u64)
        {
            rivals.push((
                format!("buffer {buffer}"),
                Config {
                    tuner: TunerName::Off,
                    held: [self.config.held[0], Some(buffer), self.config.held[2]],
                    start: [None; 3],
                    ..self.config.clone()
                },
            ));
        }
        let (least, most) = loads
            .iter()
            .fold((f64::MAX, 0.0f64), |(least, most), &load| {
                (least.min(load), most.max(load))
            });
        let mut cases = Vec::from_iter(
            loads
                .iter()
                .map(|&load| (format!("{load}×"), vec![load * capacity])),
        );
        cases.extend((least < most).then(|| {
            (
                format!("{least}× to {most}×"),
                vec![least * capacity, most * capacity],
            )
        }));
        let mut rows = Vec::new();
        for (case, rates) in &cases {
            for (name, config) in &rivals {
                rows.push(figures::usual(
                    case,
                    name,
                    self.repeat(
                        config,
                        rates,
                        cases.len() * rivals.len(),
                        &format!("{case} {name}"),
                    )?,
                ));
            }
        }
        Ok(Comparison {
            method,
            rows,
            published: Vec::new(),
        })
    }

    pub fn paper(&self) -> Result<Comparison> {
        let (capacity, mut method) = self.begin()?;
        method.push(
            "Four workers and periods of 500 ms, from a quantum of 500 ms and a buffer of 500, at 1.1 times capacity."
                .into(),
        );
        let (held, start, period) = (
            [None, None, Some(4)],
            [Some(500_000_000), Some(500), None],
            Some(Duration::from_millis(500)),
        );
        let row = |&tuner: &TunerName| {
            let reports = self.repeat(
                &Config {
                    tuner,
                    held,
                    start,
                    period,
                    ..self.config.clone()
                },
                &[1.1 * capacity],
                self.tuners.len(),
                tuner.as_str(),
            )?;
            Ok(figures::paper(tuner.as_str(), reports))
        };
        Ok(Comparison {
            method,
            rows: self.tuners.iter().map(row).collect::<Result<_>>()?,
            published: figures::published(),
        })
    }
}
