//! Comparisons in virtual time.
//!
//! For each seed, every tuner meets the same arrivals and the same noise. Seeds run in parallel, and the results don't
//! depend on the order in which they finish.

use std::ops::Range;
use std::time::Duration;

use rayon::prelude::*;

use super::figures::{self, PAPER_CASE};
use super::progress::Progress;
use crate::control::qos::{Comparison, Figure, Report, Unit};
use crate::control::sim::{Contestant, Hindsight, Scenario, simulate};
use crate::control::tune::{Learning, TunerName};

/// A comparison to be made in the simulator.
pub struct Simulated<'a> {
    pub tuners: Vec<Contestant>,
    /// The constants of `paper` and `random`.
    pub learning: Learning,
    /// Each tuner runs once with each.
    pub seeds: Range<u64>,
    /// The length of each run, in virtual time.
    pub duration: Duration,
    /// The latency target.
    pub target: Duration,
    pub progress: Progress<'a>,
}

/// One tuner's run with one seed.
struct SeedRun {
    report: Report,
    /// The cost J in each phase of the scenario.
    phase_costs: Vec<f64>,
    /// The sum over the phases of the lowest J that fixed settings reach; `None` if that was not searched for.
    best_total_cost: Option<f64>,
}

impl SeedRun {
    /// exp(J − J_best), with the difference averaged over the phases.
    fn relative_cost(&self) -> Option<f64> {
        let excess = self.phase_costs.iter().sum::<f64>() - self.best_total_cost?;
        Some((excess / self.phase_costs.len() as f64).exp())
    }
}

/// One tuner's runs of one scenario.
struct TunerRuns {
    tuner: Contestant,
    /// In the order of the seeds.
    runs: Vec<SeedRun>,
}

impl TunerRuns {
    fn into_reports(self) -> Vec<Report> {
        self.runs.into_iter().map(|run| run.report).collect()
    }
}

impl Simulated<'_> {
    /// Each tuner in each scenario, with its cost against the best fixed settings. Recorded gaps between packets add
    /// one more scenario.
    pub fn scenarios(&self, gaps_ns: Option<Vec<i64>>) -> Comparison {
        let scenarios = Scenario::all(self.duration.as_secs_f64(), self.target_ns(), gaps_ns);
        let hindsights: Vec<Hindsight> = scenarios
            .par_iter()
            .map(|scenario| Hindsight::new(scenario, &scenario.draw(self.seeds.start)))
            .collect();

        let steps = scenarios.len() * self.seed_count();
        let mut rows = Vec::new();
        for (scenario, hindsight) in scenarios.iter().zip(&hindsights) {
            for result in self.run_seeds(scenario, Some(hindsight), steps, scenario.name) {
                let costs = result.runs.iter().filter_map(SeedRun::relative_cost);
                let cost = Figure::of("cost", Unit::Number, costs);
                let tuner = result.tuner.as_str();
                let mut row = figures::standard_row(scenario.name, tuner, result.into_reports());
                row.figures.push(cost);
                rows.push(row);
            }
        }

        let cost_method = "Cost is exp(J − J_best), \
                           against the best fixed settings in hindsight for each phase.";
        Comparison {
            method: vec![self.method(), cost_method.into()],
            rows,
            published: Vec::new(),
        }
    }

    /// Each tuner in the published experiment, and how often `paper` beat the two that don't learn.
    pub fn paper(&self) -> Comparison {
        let scenario = Scenario::paper(self.duration.as_secs_f64(), self.target_ns());
        let results = self.run_seeds(&scenario, None, self.seed_count(), PAPER_CASE);

        let settings = "Four workers and periods of 500 ms, \
                        from a quantum of 500 ms and a buffer of 500.";
        let mut method = vec![self.method(), settings.into()];
        for baseline in [TunerName::Random, TunerName::Off] {
            if let Some(wins) = wins(&results, TunerName::Paper, baseline) {
                method.push(format!(
                    "`paper` had a lower J than `{}` on {wins} of {} seeds.",
                    baseline.as_str(),
                    self.seed_count()
                ));
            }
        }

        let rows = results
            .into_iter()
            .map(|result| figures::paper_row(result.tuner.as_str(), result.into_reports()))
            .collect();
        Comparison {
            method,
            rows,
            published: figures::published_table(),
        }
    }

    /// Runs every tuner with every seed, and groups the runs by tuner. Each seed is one step of progress, of `steps`.
    fn run_seeds(
        &self,
        scenario: &Scenario,
        hindsight: Option<&Hindsight>,
        steps: usize,
        label: &str,
    ) -> Vec<TunerRuns> {
        let by_seed: Vec<Vec<SeedRun>> = self
            .seeds
            .clone()
            .into_par_iter()
            .map(|seed| {
                let runs = self.run_tuners(scenario, hindsight, seed);
                (self.progress)(steps, label);
                runs
            })
            .collect();

        let mut by_tuner = Vec::new();
        for &tuner in &self.tuners {
            let runs = Vec::new();
            by_tuner.push(TunerRuns { tuner, runs });
        }
        for seed_runs in by_seed {
            for (result, run) in by_tuner.iter_mut().zip(seed_runs) {
                result.runs.push(run);
            }
        }
        by_tuner
    }

    /// One run for each tuner, with one seed.
    fn run_tuners(
        &self,
        scenario: &Scenario,
        hindsight: Option<&Hindsight>,
        seed: u64,
    ) -> Vec<SeedRun> {
        let world = scenario.draw(seed);
        let best_total_cost =
            hindsight.map(|hindsight| hindsight.costs(scenario, &world).iter().sum());

        let mut runs = Vec::new();
        for &tuner in &self.tuners {
            let (report, phase_costs) = simulate(scenario, &world, tuner, self.learning);
            runs.push(SeedRun {
                report,
                phase_costs,
                best_total_cost,
            });
        }
        runs
    }

    /// How the figures were made, for the reader of the results.
    fn method(&self) -> String {
        format!(
            "Simulated: eight queries on four cores, with a target of {:?}. \
             Each figure is the median of {} seeds of {:?}, with the range in brackets.",
            self.target,
            self.seed_count(),
            self.duration,
        )
    }

    fn seed_count(&self) -> usize {
        self.seeds.clone().count()
    }

    fn target_ns(&self) -> u64 {
        self.target.as_nanos() as u64
    }
}

/// With how many seeds `tuner` had a lower J than `baseline`, in a scenario of one phase; `None` unless both ran.
fn wins(results: &[TunerRuns], tuner: TunerName, baseline: TunerName) -> Option<usize> {
    let ours = results
        .iter()
        .find(|result| result.tuner == Contestant::Tuner(tuner))?;
    let theirs = results
        .iter()
        .find(|result| result.tuner == Contestant::Tuner(baseline))?;
    let pairs = ours.runs.iter().zip(&theirs.runs);
    let won = pairs.filter(|(ours, theirs)| ours.phase_costs < theirs.phase_costs);
    Some(won.count())
}
