//! Comparisons in virtual time.

use std::time::Duration;

use rayon::prelude::*;

use super::{Progress, figures};
use crate::control::qos::{Comparison, Figure, Report, Unit};
use crate::control::sim::{Hindsight, Scenario, simulate};
use crate::control::tune::{Learning, TunerName};

pub struct Simulated<'a> {
    pub tuners: Vec<TunerName>,
    pub learning: Learning,
    pub seeds: std::ops::Range<u64>,
    /// Of each run, in virtual time.
    pub duration: Duration,
    pub target: Duration,
    pub progress: Progress<'a>,
}

impl Simulated<'_> {
    fn method(&self) -> String {
        let (
            seeds,
            Self {
                duration, target, ..
            },
        ) = (self.seeds.clone().count(), self);
        format!(
            "Simulated: eight queries on four cores, with a target of {target:?}. Each figure is the median of {seeds} seeds of {duration:?}, with the range in brackets."
        )
    }

    /// For each tuner, what each seed gave.
    fn by_tuner<T: Send>(
        &self,
        steps: usize,
        label: &str,
        once: impl Fn(u64) -> Vec<T> + Sync,
    ) -> Vec<Vec<T>> {
        let step = |seed| {
            (
                once(seed),
                (self.progress)(steps * self.seeds.clone().count(), label),
            )
                .0
        };
        let mut by_seed = Vec::from_iter(
            self.seeds
                .clone()
                .into_par_iter()
                .map(step)
                .collect::<Vec<_>>()
                .into_iter()
                .map(Vec::into_iter),
        );
        self.tuners
            .iter()
            .map(|_| by_seed.iter_mut().filter_map(Iterator::next).collect())
            .collect()
    }

    pub fn scenarios(&self, gaps_ns: Option<Vec<i64>>) -> Comparison {
        let scenarios = Scenario::all(
            self.duration.as_secs_f64(),
            self.target.as_nanos() as u64,
            gaps_ns,
        );
        let hindsights: Vec<_> = scenarios
            .par_iter()
            .map(|scenario| Hindsight::new(scenario, &scenario.draw(self.seeds.start)))
            .collect();
        let mut rows = Vec::new();
        for (scenario, hindsight) in scenarios.iter().zip(hindsights) {
            let once = |seed| {
                let world = scenario.draw(seed);
                let best: f64 = hindsight.costs(scenario, &world).iter().sum();
                let relative = |(report, costs): (Report, Vec<f64>)| {
                    (
                        report,
                        ((costs.iter().sum::<f64>() - best) / costs.len() as f64).exp(),
                    )
                };
                self.tuners
                    .iter()
                    .map(|&tuner| relative(simulate(scenario, &world, tuner, self.learning)))
                    .collect()
            };
            for (tuner, results) in
                self.tuners
                    .iter()
                    .zip(self.by_tuner(scenarios.len(), scenario.name, once))
            {
                let (reports, costs): (_, Vec<f64>) = results.into_iter().unzip();
                let mut row = figures::usual(scenario.name, tuner.as_str(), reports);
                row.figures.push(Figure::of("cost", Unit::Number, costs));
                rows.push(row);
            }
        }
        let cost =
            "Cost is exp(J − J_best), against the best fixed settings in hindsight for each phase.";
        Comparison {
            method: vec![self.method(), cost.into()],
            rows,
            published: Vec::new(),
        }
    }

    pub fn paper(&self) -> Comparison {
        let scenario = Scenario::paper(self.duration.as_secs_f64(), self.target.as_nanos() as u64);
        let once = |seed| {
            let world = scenario.draw(seed);
            self.tuners
                .iter()
                .map(|&tuner| simulate(&scenario, &world, tuner, self.learning))
                .collect()
        };
        let results = self.by_tuner(1, "the paper's experiment", once);
        let mut method = vec![
            self.method(),
            "Four workers and periods of 500 ms, from a quantum of 500 ms and a buffer of 500."
                .into(),
        ];
        let of = |name| {
            self.tuners
                .iter()
                .position(|&tuner| tuner == name)
                .map(|at| &results[at])
        };
        for rival in [TunerName::Random, TunerName::Off] {
            if let Some((paper, others)) = of(TunerName::Paper).zip(of(rival)) {
                let wins = paper
                    .iter()
                    .zip(others)
                    .filter(|(paper, other)| paper.1 < other.1)
                    .count();
                method.push(format!(
                    "`paper` had a lower J than `{}` on {wins} of {} seeds.",
                    rival.as_str(),
                    paper.len()
                ));
            }
        }
        let row = |(tuner, results): (&TunerName, Vec<(Report, _)>)| {
            figures::paper(
                tuner.as_str(),
                results.into_iter().map(|(report, _)| report).collect(),
            )
        };
        Comparison {
            method,
            rows: self.tuners.iter().zip(results).map(row).collect(),
            published: figures::published(),
        }
    }
}
