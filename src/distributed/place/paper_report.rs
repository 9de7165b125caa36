//! The placement paper's experiments as tables, and as an HTML report with the plots of convergence.

use super::paper::{RIVALS, SCENARIOS, Trial};
use super::{Algorithm, Cost};
use crate::output::view::summary::aligned;
use crate::output::view::units::{count, time};
use crate::output::view::{Chart, Page};

const COSTS: [Cost; 2] = [Cost::Net, Cost::Art];

/// Every rival's trials of every scenario and cost, in the order of their seeds.
#[derive(serde::Serialize)]
pub struct Trials {
    pub method: String,
    pub trials: Vec<Trial>,
}

impl Trials {
    fn of(
        &self,
        scenario: usize,
        cost: Cost,
        algorithm: Algorithm,
    ) -> impl Iterator<Item = &Trial> {
        let wanted = (SCENARIOS[scenario].name, cost, algorithm);
        self.trials
            .iter()
            .filter(move |trial| (trial.scenario, trial.cost, trial.algorithm) == wanted)
    }

    fn mean(
        &self,
        scenario: usize,
        cost: Cost,
        algorithm: Algorithm,
        value: impl Fn(&Trial) -> f64,
    ) -> f64 {
        let values = Vec::from_iter(self.of(scenario, cost, algorithm).map(value));
        values.iter().sum::<f64>() / values.len() as f64
    }

    fn costs(&self) -> Vec<Vec<String>> {
        let row = |first: [&str; 2], cell: &dyn Fn(Algorithm) -> String| {
            first
                .into_iter()
                .map(String::from)
                .chain(RIVALS.map(cell))
                .collect()
        };
        let mut rows = vec![row(["scenario", "mean"], &|rival| rival.name().into())];
        for (at, scenario) in SCENARIOS.iter().enumerate() {
            rows.extend(COSTS.map(|cost| {
                let cell = |rival| {
                    format!(
                        "{:.3}",
                        self.mean(at, cost, rival, |trial| trial.over_optimum)
                    )
                };
                row(
                    [scenario.name, &format!("{} / optimum", cost.name())],
                    &cell,
                )
            }));
            rows.push(row([scenario.name, "CPU time"], &|rival| {
                time(self.mean(at, Cost::Net, rival, |trial| trial.cpu_s * 1e9))
            }));
        }
        rows
    }

    fn claims(&self) -> Vec<Vec<String>> {
        use Algorithm::{Bees, Central, Genetic, Swarm};
        let [below, near]: [fn(f64) -> bool; 2] =
            [|ratio| ratio < 1.0, |ratio| (ratio - 1.0).abs() < 0.1];
        let claims: [(&str, &[usize], _, _, &[Algorithm], _); 7] = [
            (
                "bees has the lowest Net-cost",
                &[0, 1],
                Cost::Net,
                Bees,
                &[Genetic, Swarm, Central],
                below,
            ),
            (
                "genetic beats central on Net-cost",
                &[0, 1],
                Cost::Net,
                Genetic,
                &[Central],
                below,
            ),
            (
                "swarm beats central on Net-cost",
                &[0, 1],
                Cost::Net,
                Swarm,
                &[Central],
                below,
            ),
            (
                "swarm is within 10% of genetic on Net-cost",
                &[0, 1],
                Cost::Net,
                Swarm,
                &[Genetic],
                near,
            ),
            (
                "bees beats genetic and swarm on ART-cost",
                &[0, 1],
                Cost::Art,
                Bees,
                &[Genetic, Swarm],
                below,
            ),
            (
                "central has the lowest ART-cost",
                &[0, 1],
                Cost::Art,
                Central,
                &[Bees, Genetic, Swarm],
                below,
            ),
            (
                "bees is within 10% of central on Net-cost",
                &[2],
                Cost::Net,
                Bees,
                &[Central],
                near,
            ),
        ];
        let mut rows = vec![
            ["the paper's claim", "scenario", "seeds on which it held"]
                .map(String::from)
                .into(),
        ];
        for (claim, scenarios, cost, subject, others, holds) in claims {
            for &scenario in scenarios {
                let held = |trial: &&Trial| {
                    let rivals = others
                        .iter()
                        .flat_map(|&other| self.of(scenario, cost, other));
                    rivals
                        .filter(|rival| rival.seed == trial.seed)
                        .all(|rival| holds(trial.over_optimum / rival.over_optimum))
                };
                let own = || self.of(scenario, cost, subject);
                let score = format!("{} of {}", own().filter(held).count(), own().count());
                rows.push(vec![claim.into(), SCENARIOS[scenario].name.into(), score]);
            }
        }
        rows
    }

    fn convergence(&self, scenario: usize, cost: Cost) -> Chart {
        let line = |rival: Algorithm| {
            let steps = self
                .of(scenario, cost, rival)
                .take(1)
                .flat_map(|trial| &trial.curve)
                .enumerate();
            let mean = |at: usize| self.mean(scenario, cost, rival, |trial| trial.curve[at].1);
            (
                rival.name().into(),
                steps
                    .map(|(at, &(evaluations, _))| (evaluations, mean(at)))
                    .collect(),
            )
        };
        Chart {
            title: format!("{} / optimum, by evaluations", cost.name()),
            lines: RIVALS.map(line).into(),
            x_label: count,
            y_label: count,
            is_logarithmic: false,
        }
    }

    pub fn text(&self) -> String {
        format!(
            "{}\n\n{}\n\n{}",
            self.method,
            aligned(&self.costs(), 2),
            aligned(&self.claims(), 2)
        )
    }

    pub fn html(&self) -> String {
        let mut page = Page::new("Placing operators: the honey-bee paper's experiments");
        page.text(&self.method);
        page.table(&self.costs());
        page.heading("The claims");
        page.table(&self.claims());
        for (at, scenario) in SCENARIOS.iter().enumerate() {
            page.heading(&format!("Convergence with {}", scenario.name));
            COSTS
                .into_iter()
                .for_each(|cost| page.chart(&self.convergence(at, cost)));
        }
        page.finish()
    }
}
