//! Decides what each column is in a chart, and keeps the rows until they are drawn.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::column::text::{printable, shown_in};
use crate::column::time::SECOND_NS;
use crate::column::zone::Zone;
use crate::column::{Table, Type, word_to_float};
use crate::error::{Error, Result};
use crate::output::units;
use crate::query::plan::{ColumnRole, Query};

/// A chart holds its rows until the end, and can't show nearly as many.
const MAX_ROWS: usize = 200_000;

/// More charts than this would not fit a screen.
pub const MAX_MEASURES: usize = 4;

/// A row's name is kept only up to this many cells.
const MAX_NAME_WIDTH: usize = 90;

/// A column of numbers that is drawn.
pub struct Measure {
    column: usize,
    kind: Type,
    pub name: String,
}

impl Measure {
    /// To three digits. An interval's value is in seconds.
    pub fn show(&self, value: f64) -> String {
        let sign = if value < 0.0 { "-" } else { "" };
        let magnitude = match value.abs() {
            0.0 => "0".into(),
            seconds if self.kind == Type::Interval => units::time(seconds * SECOND_NS as f64),
            small @ ..0.001 => format!("{small:.1e}"),
            small @ ..0.1 => format!("{small:.4}").trim_end_matches('0').into(),
            other => units::count(other),
        };
        format!("{sign}{magnitude}")
    }
}

pub struct ChartRow {
    pub time: Option<i64>,
    /// An index into [`ChartData::names`].
    pub name: usize,
    /// One for each measure.
    pub values: [Option<f64>; MAX_MEASURES],
}

pub struct ChartData {
    /// The zone in which the column of times is shown.
    pub zone: Zone,
    /// Whether those times have no zone.
    pub is_wall_clock: bool,
    time_column: Option<usize>,
    /// The columns whose values name a row.
    name_columns: Vec<(usize, Type)>,
    pub measures: Vec<Measure>,
    /// The columns of numbers that there is no room for.
    omitted: Vec<String>,
    pub rows: Vec<ChartRow>,
    /// Each distinct name of a row, and its index.
    pub names: Vec<String>,
    name_indices: HashMap<String, usize>,
}

impl ChartData {
    pub fn new(query: &Query) -> Result<Self> {
        let mut times = Vec::new();
        let mut name_columns = Vec::new();
        let mut measures = Vec::new();
        for (column, (output, role)) in query
            .outputs
            .iter()
            .zip(query.plan.column_roles())
            .enumerate()
        {
            let kind = output.kind;
            match kind {
                Type::Time | Type::WallClock => times.push((column, role)),
                Type::Int | Type::Float | Type::Interval if role == ColumnRole::Value => {
                    let name = printable(&output.name).into_owned();
                    measures.push(Measure { column, kind, name });
                }
                _ => name_columns.push((column, kind)),
            }
        }
        if measures.is_empty() {
            return Err(Error::usage(format!(
                "query {} has no number to draw; select one that is not a key of GROUP BY, such as count(*)",
                query.name
            )));
        }
        let omitted = measures.split_off(measures.len().min(MAX_MEASURES));

        // A time after the names, as in `SELECT src, min(ts), count(*)`, is a fact about a bar.
        let first_name = name_columns
            .first()
            .map_or(usize::MAX, |&(column, _)| column);
        let has_windows = !query.plan.shapes().is_empty();
        let is_axis = |&&(column, role): &&(usize, ColumnRole)| {
            column < first_name || has_windows || role == ColumnRole::Key
        };
        let time_column = times.iter().find(is_axis).map(|&(column, _)| column);
        let is_wall_clock =
            time_column.is_some_and(|column| query.outputs[column].kind == Type::WallClock);
        Ok(Self {
            zone: if is_wall_clock {
                Zone::UTC
            } else {
                query.zone.clone()
            },
            is_wall_clock,
            time_column,
            name_columns,
            measures,
            omitted: omitted.into_iter().map(|measure| measure.name).collect(),
            rows: Vec::new(),
            names: Vec::new(),
            name_indices: HashMap::new(),
        })
    }

    pub fn add(&mut self, table: &Table) -> Result<()> {
        if self.rows.len() + table.rows > MAX_ROWS {
            return Err(Error::failure(format!(
                "a chart takes at most {MAX_ROWS} rows; group them by a longer span of time, or add LIMIT"
            )));
        }
        for row in 0..table.rows {
            let cell = |column: usize| table.columns[column].cell(row);
            let parts = self
                .name_columns
                .iter()
                .map(|&(column, kind)| shown_in(&self.zone, kind, cell(column)));
            let name = units::cut_to(&Vec::from_iter(parts).join(" "), MAX_NAME_WIDTH);
            let name = *self.name_indices.entry(name).or_insert_with_key(|name| {
                self.names.push(name.clone());
                self.names.len() - 1
            });
            let mut values = [None; MAX_MEASURES];
            for (value, measure) in values.iter_mut().zip(&self.measures) {
                *value = cell(measure.column).word().map(|word| match measure.kind {
                    Type::Float => word_to_float(word),
                    Type::Interval => word as f64 / SECOND_NS as f64,
                    _ => word as f64,
                });
            }
            let time = self.time_column.and_then(|column| cell(column).word());
            self.rows.push(ChartRow { time, name, values });
        }
        Ok(())
    }

    /// From the first time to the last, unless the rows have no two times.
    pub fn time_span(&self) -> Option<RangeInclusive<i64>> {
        let times = self.rows.iter().filter_map(|row| row.time);
        let (first, last) = (times.clone().min()?, times.max()?);
        (first < last).then_some(first..=last)
    }

    /// The least and the greatest of a measure's values in these rows, and zero.
    pub fn value_range<'a>(rows: impl Iterator<Item = &'a ChartRow>, measure: usize) -> (f64, f64) {
        let values = rows.filter_map(|row| row.values[measure]);
        values.fold((0.0, 0.0), |(min, max), value| {
            (value.min(min), value.max(max))
        })
    }

    /// A line for what is not drawn, if anything isn't. `rows` says which rows are not.
    pub fn omissions(&self, rows: Option<String>) -> Option<String> {
        let omitted: Vec<String> = rows
            .into_iter()
            .chain(self.omitted.iter().cloned())
            .collect();
        (!omitted.is_empty()).then(|| format!("not drawn: {}", omitted.join(", ")))
    }
}
