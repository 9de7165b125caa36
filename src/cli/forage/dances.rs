//! The hive's experiment, as a table and as a page with the dances over time.

use crate::hive::{CHANGE_ROUND, Experiment, QUALITIES, ROUNDS, Trial};
use crate::output::view::{Chart, Page};

/// A point of a chart is the mean of this many rounds.
const SMOOTHING: usize = 5;

pub fn table(experiment: &Experiment) -> Vec<Vec<String>> {
    let header = [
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
    let row = |trial: &Trial| {
        let rounds = trial
            .median_rounds
            .map_or("-".into(), |rounds| rounds.to_string());
        let dancers = [4, 0, 1, 2, 3].map(|source| format!("{:.1}", trial.dancers_at_end[source]));
        [
            trial.model.clone(),
            trial.led.to_string(),
            rounds,
            trial.led_at_end.to_string(),
        ]
        .into_iter()
        .chain(dancers)
        .collect()
    };
    std::iter::once(header.map(String::from).into())
        .chain(experiment.models.iter().map(row))
        .collect()
}

pub fn page(experiment: &Experiment) -> String {
    let mut page = Page::new("The hive follows a change");
    page.text(&experiment.method());
    page.table(&table(experiment));
    page.heading("Dancers for each source, by round");
    page.text(&format!(
        "The first seed's {ROUNDS} rounds, in means of {SMOOTHING}. The source of 0.85 is empty until round {CHANGE_ROUND}."
    ));
    for trial in &experiment.models {
        let line = |(source, quality): (usize, &f64)| {
            let point = |(at, rounds): (usize, &[[u32; 5]])| {
                let sum: u32 = rounds.iter().map(|dancers| dancers[source]).sum();
                (
                    (at * SMOOTHING) as f64,
                    f64::from(sum) / rounds.len() as f64,
                )
            };
            (
                quality.to_string(),
                trial
                    .dances
                    .chunks(SMOOTHING)
                    .enumerate()
                    .map(point)
                    .collect(),
            )
        };
        let (lines, whole) = (QUALITIES.iter().enumerate().map(line).collect(), |value| {
            format!("{value:.0}")
        });
        page.chart(&Chart {
            title: trial.model.clone(),
            lines,
            x_label: whole,
            y_label: whole,
            is_logarithmic: false,
        });
    }
    page.finish()
}
