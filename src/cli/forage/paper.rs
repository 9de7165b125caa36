//! `weirq forage --paper`: runs the hive's experiment, and shows it as a table and as a page of charts.
//!
//! A dancer is a bee that is recruiting others to a source, so the source with the most dancers leads.

use super::flags::Flags;
use crate::cli::ending::Ending;
use crate::cli::files::{OutputFile, print};
use crate::error::Result;
use crate::hive::{CHANGE_ROUND, Experiment, QUALITIES, ROUNDS, Trial};
use crate::output::view::summary::aligned;
use crate::output::view::{Chart, Page};

/// A point of a chart is the mean of this many rounds. More would smooth the lines, and blur the change.
const ROUNDS_PER_POINT: usize = 5;

const TABLE_HEADER: [&str; 9] = [
    "model",
    "came to lead",
    "after rounds",
    "led at the end",
    "dancers at the end: 0.85",
    "0.8",
    "0.6",
    "0.4",
    "0.2",
];

/// The positions in [`QUALITIES`] of the sources in the table's last columns.
const SOURCES_BEST_FIRST: [usize; 5] = [4, 0, 1, 2, 3];

pub fn paper(flags: &Flags) -> Result<Ending> {
    // The files are created first, so that a bad path is found before the experiment runs.
    let mut reports = Vec::new();
    for path in &flags.report {
        reports.push(OutputFile::create(path)?);
    }
    let first_seed = flags.seed.min(u64::MAX - flags.seeds);
    let experiment = Experiment::run(&flags.model, first_seed..first_seed + flags.seeds);
    for report in &mut reports {
        report.report(&experiment, || html_page(&experiment))?;
    }
    let table = aligned(&table(&experiment), 1);
    print(&format!("{}\n\n{table}", experiment.method()))
}

/// A header, and a row for each model.
fn table(experiment: &Experiment) -> Vec<Vec<String>> {
    let mut rows = vec![TABLE_HEADER.map(String::from).to_vec()];
    for trial in &experiment.models {
        let median_rounds = match trial.median_rounds {
            Some(rounds) => rounds.to_string(),
            None => "-".into(),
        };
        let mut row = vec![
            trial.model.clone(),
            trial.led.to_string(),
            median_rounds,
            trial.led_at_end.to_string(),
        ];
        for source in SOURCES_BEST_FIRST {
            row.push(format!("{:.1}", trial.dancers_at_end[source]));
        }
        rows.push(row);
    }
    rows
}

fn html_page(experiment: &Experiment) -> String {
    let mut page = Page::new("The hive follows a change");
    page.text(&experiment.method());
    page.table(&table(experiment));
    page.heading("Dancers for each source, by round");
    page.text(&format!(
        "The first seed's {ROUNDS} rounds, in means of {ROUNDS_PER_POINT}. \
         The source of 0.85 is empty until round {CHANGE_ROUND}."
    ));
    for trial in &experiment.models {
        page.chart(&dancers_chart(trial));
    }
    page.finish()
}

/// One model's dancers over time, with a line for each source.
fn dancers_chart(trial: &Trial) -> Chart {
    let mut lines = Vec::new();
    for (source, quality) in QUALITIES.iter().enumerate() {
        let mut points = Vec::new();
        for (index, rounds) in trial.dances.chunks(ROUNDS_PER_POINT).enumerate() {
            let first_round = index * ROUNDS_PER_POINT;
            let total_dancers: u32 = rounds.iter().map(|dancers| dancers[source]).sum();
            let mean_dancers = f64::from(total_dancers) / rounds.len() as f64;
            points.push((first_round as f64, mean_dancers));
        }
        lines.push((quality.to_string(), points));
    }
    Chart {
        title: trial.model.clone(),
        lines,
        x_label: whole_number,
        y_label: whole_number,
        is_logarithmic: false,
    }
}

fn whole_number(value: f64) -> String {
    format!("{value:.0}")
}
