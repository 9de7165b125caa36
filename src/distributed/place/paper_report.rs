//! The results of the paper's experiments as tables, and as an HTML report with plots of convergence.

use super::options::Algorithm::{self, Bees, Central, Genetic, Swarm};
use super::options::Cost;
use super::paper::{
    ALGORITHMS, COSTS, NARROW, SCENARIOS, Scenario, Trial, WIDE_ONE_SOURCE, WIDE_SEVEN_SOURCES,
};
use crate::column::time::SECOND_NS;
use crate::output::units::{count, time};
use crate::output::view::summary::aligned;
use crate::output::view::{Chart, Page};

/// Both tables begin with this many columns of text, which are aligned left.
const TEXT_COLUMNS: usize = 2;

/// Two costs count as about equal if they differ by less than this share. The claims' texts give it as 10%.
const ABOUT_EQUAL_SHARE: f64 = 0.1;

/// A claim of the paper, as a comparison of one algorithm's cost with others' on the same instance.
struct Claim {
    text: &'static str,
    /// The scenarios that it is about. It is scored on each.
    scenarios: &'static [Scenario],
    cost: Cost,
    /// The algorithm that it is about.
    subject: Algorithm,
    /// How the subject's cost must compare with that of every one of `others`.
    expected: CostComparison,
    others: &'static [Algorithm],
}

/// How one cost may compare with another.
#[derive(Clone, Copy)]
enum CostComparison {
    Lower,
    AboutEqual,
}

impl CostComparison {
    fn holds(self, subject: &Trial, other: &Trial) -> bool {
        let ratio = subject.over_optimum / other.over_optimum;
        match self {
            Self::Lower => ratio < 1.0,
            Self::AboutEqual => (ratio - 1.0).abs() < ABOUT_EQUAL_SHARE,
        }
    }
}

/// The scenarios of high fan-in.
const WIDE: &[Scenario] = &[WIDE_ONE_SOURCE, WIDE_SEVEN_SOURCES];

const CLAIMS: [Claim; 7] = [
    Claim {
        text: "bees has the lowest Net-cost",
        scenarios: WIDE,
        cost: Cost::Net,
        subject: Bees,
        expected: CostComparison::Lower,
        others: &[Genetic, Swarm, Central],
    },
    Claim {
        text: "genetic beats central on Net-cost",
        scenarios: WIDE,
        cost: Cost::Net,
        subject: Genetic,
        expected: CostComparison::Lower,
        others: &[Central],
    },
    Claim {
        text: "swarm beats central on Net-cost",
        scenarios: WIDE,
        cost: Cost::Net,
        subject: Swarm,
        expected: CostComparison::Lower,
        others: &[Central],
    },
    Claim {
        text: "swarm is within 10% of genetic on Net-cost",
        scenarios: WIDE,
        cost: Cost::Net,
        subject: Swarm,
        expected: CostComparison::AboutEqual,
        others: &[Genetic],
    },
    Claim {
        text: "bees beats genetic and swarm on ART-cost",
        scenarios: WIDE,
        cost: Cost::Art,
        subject: Bees,
        expected: CostComparison::Lower,
        others: &[Genetic, Swarm],
    },
    Claim {
        text: "central has the lowest ART-cost",
        scenarios: WIDE,
        cost: Cost::Art,
        subject: Central,
        expected: CostComparison::Lower,
        others: &[Bees, Genetic, Swarm],
    },
    Claim {
        text: "bees is within 10% of central on Net-cost",
        scenarios: &[NARROW],
        cost: Cost::Net,
        subject: Bees,
        expected: CostComparison::AboutEqual,
        others: &[Central],
    },
];

/// The results of all the experiments. As JSON, it is the report's other form.
#[derive(serde::Serialize)]
pub struct PaperReport {
    /// A paragraph on how the experiments were run.
    pub method: String,
    /// A trial for every scenario, cost, seed and algorithm.
    pub trials: Vec<Trial>,
}

impl PaperReport {
    /// The method and the two tables, for a terminal.
    pub fn text(&self) -> String {
        format!(
            "{}\n\n{}\n\n{}",
            self.method,
            aligned(&self.cost_table(), TEXT_COLUMNS),
            aligned(&self.claim_table(), TEXT_COLUMNS)
        )
    }

    /// A page with the method, the two tables, and a plot for each scenario and cost.
    pub fn html(&self) -> String {
        let mut page = Page::new("Placing operators: the honey-bee paper's experiments");
        page.text(&self.method);
        page.table(&self.cost_table());
        page.heading("The claims");
        page.table(&self.claim_table());
        for scenario in &SCENARIOS {
            page.heading(&format!("Convergence with {}", scenario.name));
            for cost in COSTS {
                page.chart(&self.convergence_chart(scenario, cost));
            }
        }
        page.finish()
    }

    /// One algorithm's trials of a scenario and cost: one for each seed.
    fn trials_of(&self, scenario: &Scenario, cost: Cost, algorithm: Algorithm) -> Vec<&Trial> {
        let is_wanted = |trial: &&Trial| {
            trial.scenario == scenario.name && trial.cost == cost && trial.algorithm == algorithm
        };
        self.trials.iter().filter(is_wanted).collect()
    }

    /// Each algorithm's mean costs and CPU time in each scenario, under a header.
    fn cost_table(&self) -> Vec<Vec<String>> {
        let mut header = vec!["scenario".into(), "mean".into()];
        header.extend(ALGORITHMS.map(|algorithm| algorithm.name().into()));
        let mut rows = vec![header];
        for scenario in &SCENARIOS {
            for cost in COSTS {
                let mut row = vec![scenario.name.into(), format!("{} / optimum", cost.name())];
                for algorithm in ALGORITHMS {
                    let trials = self.trials_of(scenario, cost, algorithm);
                    row.push(format!("{:.3}", mean(&trials, |trial| trial.over_optimum)));
                }
                rows.push(row);
            }
            let mut row = vec![scenario.name.into(), "CPU time".into()];
            for algorithm in ALGORITHMS {
                let trials = self.trials_of(scenario, Cost::Net, algorithm);
                row.push(time(mean(&trials, |trial| trial.cpu_s * SECOND_NS as f64)));
            }
            rows.push(row);
        }
        rows
    }

    /// On how many seeds each claim held in each of its scenarios, under a header.
    fn claim_table(&self) -> Vec<Vec<String>> {
        let header = ["the paper's claim", "scenario", "seeds on which it held"];
        let mut rows = vec![header.map(String::from).to_vec()];
        for claim in &CLAIMS {
            for scenario in claim.scenarios {
                let trials = self.trials_of(scenario, claim.cost, claim.subject);
                let held = trials
                    .iter()
                    .filter(|trial| self.claim_holds(claim, scenario, trial))
                    .count();
                let score = format!("{held} of {}", trials.len());
                rows.push(vec![claim.text.into(), scenario.name.into(), score]);
            }
        }
        rows
    }

    /// Whether the claim holds on the instance that `subject` ran on.
    fn claim_holds(&self, claim: &Claim, scenario: &Scenario, subject: &Trial) -> bool {
        for &algorithm in claim.others {
            for other in self.trials_of(scenario, claim.cost, algorithm) {
                if other.seed == subject.seed && !claim.expected.holds(subject, other) {
                    return false;
                }
            }
        }
        true
    }

    /// A line for each algorithm: its lowest cost as the budget is spent, in the mean over the seeds.
    fn convergence_chart(&self, scenario: &Scenario, cost: Cost) -> Chart {
        let mut lines = Vec::new();
        for algorithm in ALGORITHMS {
            let trials = self.trials_of(scenario, cost, algorithm);
            let mut points = Vec::new();
            // Every trial's curve has its points at the same numbers of evaluations.
            if let Some(first) = trials.first() {
                for (index, point) in first.curve.iter().enumerate() {
                    let over_optimum = mean(&trials, |trial| trial.curve[index].over_optimum);
                    points.push((point.evaluations, over_optimum));
                }
            }
            lines.push((algorithm.name().into(), points));
        }
        Chart {
            title: format!("{} / optimum, by evaluations", cost.name()),
            lines,
            x_label: count,
            y_label: count,
            is_logarithmic: false,
        }
    }
}

fn mean(trials: &[&Trial], value_of: impl Fn(&Trial) -> f64) -> f64 {
    let sum: f64 = trials.iter().map(|trial| value_of(trial)).sum();
    sum / trials.len() as f64
}
