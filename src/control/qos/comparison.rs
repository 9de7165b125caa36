//! Tuners side by side, as `weirq bench` finds them.

use serde::Serialize;

use super::Report;

#[derive(Default, Serialize)]
pub struct Comparison {
    /// How the figures were made, a sentence at a time.
    pub method: Vec<String>,
    pub rows: Vec<Row>,
    /// Figures from elsewhere, to be read beside ours: a header, and rows.
    #[serde(skip)]
    pub published: Vec<Vec<String>>,
}

#[derive(Serialize)]
pub struct Row {
    pub case: String,
    pub tuner: String,
    pub figures: Vec<Figure>,
    /// The first of the repeats.
    #[serde(skip)]
    pub sample: Report,
}

#[derive(Clone, Copy, Serialize)]
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Nanoseconds,
    PerSecond,
    Share,
    Number,
}

impl Figure {
    pub fn of(name: &'static str, unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let at = |place: usize| values.get(place).copied().unwrap_or(0.0);
        let last = values.len().saturating_sub(1);
        Self {
            name,
            unit,
            median: at(last / 2).midpoint(at(last.div_ceil(2))),
            least: at(0),
            most: at(last),
        }
    }
}
