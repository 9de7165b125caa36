//! Tuners side by side, as `weirq bench` finds them.

use serde::Serialize;

use super::histogram::Latencies;
use super::report::Report;

/// The result of one benchmark.
#[derive(Default, Serialize)]
pub struct Comparison {
    /// How the figures were made, a sentence at a time.
    pub method: Vec<String>,
    pub rows: Vec<Row>,
    /// Figures from elsewhere, to be read beside ours: a header, and rows.
    #[serde(skip)]
    pub published: Vec<Vec<String>>,
}

/// One tuner in one case, over all repeats.
#[derive(Serialize)]
pub struct Row {
    pub case: String,
    pub tuner: String,
    pub figures: Vec<Figure>,
    /// The response times of all the repeats, and how long those took.
    #[serde(skip)]
    pub latencies: Latencies,
    #[serde(skip)]
    pub duration_s: f64,
    /// The first of the repeats.
    #[serde(skip)]
    pub sample: Report,
}

/// One measurement, over all repeats. Its fields are those of the JSON report.
#[derive(Clone, Copy, Serialize)]
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    pub median: f64,
    #[serde(rename = "least")]
    pub min: f64,
    #[serde(rename = "most")]
    pub max: f64,
}

/// What a figure measures, which decides how it is printed.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Nanoseconds,
    PerSecond,
    Share,
    Number,
}

impl Figure {
    /// Sums up the repeats' values. With none, every statistic is 0.
    pub fn of(name: &'static str, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        if values.is_empty() {
            values.push(0.0);
        }
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            name,
            unit,
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            min: values[0],
            max: values[last],
        }
    }
}
