//! The latest window of each view that asks for it, as Prometheus gauges.
//!
//! A window is encoded once, when its rows are flushed, so a scrape sees all of a window or none of it. When the next
//! window closes with no row, the series go, which is how an alert ends.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::TextEncoder;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};

use super::result_names::ResultNames;
use super::served_window::ServedWindow;
use crate::column::text::shown;
use crate::column::time::END;
use crate::column::{Cell, Table, Type, word_to_float};
use crate::error::Error;
use crate::memory::{Account, Reservation};
use crate::output::sink::{Sink, Sinks};
use crate::query::plan::{Output, ServedWindows};

/// The most series of one view. Those of a window's first rows are served.
const MAX_SERIES: usize = 10_000;

/// A label's value is cut to this many characters, which any DNS name fits.
const MAX_LABEL_CHARS: usize = 256;

/// The windows that are being served, by their views' names. Clones share them.
#[derive(Clone, Default)]
pub struct ResultMetrics(Arc<Mutex<BTreeMap<String, ServedWindow>>>);

impl ResultMetrics {
    /// Wraps the sinks of the views that have metrics.
    pub fn watch(&self, mut sinks: Sinks) -> Sinks {
        let served = self.clone();
        let mut sink_number = 0;
        Box::new(move |query| {
            let inner = sinks(query)?;
            let (Some(names), Some(metrics)) = (ResultNames::of(query), &query.metrics) else {
                return Ok(inner);
            };
            sink_number += 1;
            Ok(Box::new(ServingSink {
                served: served.clone(),
                number: sink_number,
                view: query.name.clone(),
                outputs: query.outputs.clone(),
                names,
                windows: metrics.windows,
                pending: None,
                latest: None,
                has_warned: false,
                memory: None,
                inner,
            }))
        })
    }

    pub fn windows(&self) -> BTreeMap<String, ServedWindow> {
        self.0.lock().clone()
    }
}

/// Passes rows on to another sink, and serves the last window among them.
struct ServingSink {
    served: ResultMetrics,
    number: u64,
    view: String,
    outputs: Vec<Output>,
    names: ResultNames,
    windows: ServedWindows,
    /// The last window that has been written since the last flush.
    pending: Option<PendingWindow>,
    latest: Option<ServedWindow>,
    has_warned: bool,
    /// The charge for the served text, once there is an account.
    memory: Option<Reservation>,
    inner: Box<dyn Sink>,
}

struct PendingWindow {
    rowtime: i64,
    /// Its first rows, as many as may be served.
    rows: Vec<ServedRow>,
    row_count: usize,
}

struct ServedRow {
    labels: Vec<String>,
    /// One for each gauge. NULL has no series.
    values: Vec<Option<f64>>,
}

impl ServingSink {
    /// Keeps the rows of the last window among these.
    fn keep(&mut self, rows: &Table) {
        let rowtimes = rows.columns[self.outputs.len()].words();
        let Some(&rowtime) = rowtimes.last() else {
            return;
        };
        let pending = self.pending.take();
        let pending = pending.filter(|pending| pending.rowtime == rowtime);
        let mut pending = pending.unwrap_or(PendingWindow {
            rowtime,
            rows: Vec::new(),
            row_count: 0,
        });
        let window_rows = rowtimes.partition_point(|&earlier| earlier < rowtime)..rows.rows;
        pending.row_count += window_rows.len();
        let room = MAX_SERIES / self.names.gauges.len().max(1) - pending.rows.len();
        for row in window_rows.take(room) {
            pending.rows.push(self.served_row(rows, row));
        }
        self.pending = Some(pending);
    }

    fn served_row(&self, rows: &Table, row: usize) -> ServedRow {
        let mut labels = Vec::new();
        for label in &self.names.labels {
            labels.push(match rows.columns[label.position].cell(row) {
                // To Prometheus, an empty label is a missing one.
                Cell::Null => String::new(),
                cell => {
                    let text = shown(self.outputs[label.position].kind, cell);
                    text.chars().take(MAX_LABEL_CHARS).collect()
                }
            });
        }
        let mut values = Vec::new();
        for gauge in &self.names.gauges {
            let word = rows.columns[gauge.position].cell(row).word();
            values.push(word.map(|word| match self.outputs[gauge.position].kind {
                Type::Float => word_to_float(word),
                Type::Interval => word as f64 / 1e9,
                _ => word as f64,
            }));
        }
        ServedRow { labels, values }
    }

    fn series(&self, row: &ServedRow, value: f64) -> Metric {
        let mut labels = Vec::new();
        for (label, value) in self.names.labels.iter().zip(&row.labels) {
            let mut pair = LabelPair::default();
            pair.set_name(label.name.clone());
            pair.set_value(value.clone());
            labels.push(pair);
        }
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        let mut series = Metric::from_gauge(gauge);
        series.set_label(labels);
        series
    }

    fn encode(&self, window: &PendingWindow) -> prometheus::Result<ServedWindow> {
        let mut served_labels = HashSet::new();
        let mut rows: Vec<&ServedRow> = window.rows.iter().collect();
        rows.retain(|row| served_labels.insert(&row.labels));

        // The library's own vectors of gauges take labels for the same if their values are the same when joined.
        let mut families = Vec::new();
        for (index, gauge) in self.names.gauges.iter().enumerate() {
            let series_of = |row: &&ServedRow| Some(self.series(row, row.values[index]?));
            let series: Vec<Metric> = rows.iter().filter_map(series_of).collect();
            if series.is_empty() {
                continue;
            }
            let column = &self.outputs[gauge.position].name;
            let mut family = MetricFamily::default();
            family.set_name(gauge.name.clone());
            family.set_help(format!(
                "The column {column} of view {}, in its latest window.",
                self.view
            ));
            family.set_field_type(MetricType::GAUGE);
            family.set_metric(series);
            families.push(family);
        }
        let text = TextEncoder::new().encode_to_string(&families)?;
        Ok(ServedWindow {
            sink_number: self.number,
            end_ns: window.rowtime.saturating_add(1),
            text: text.into(),
            rows_left_out: window.row_count - served_labels.len(),
        })
    }

    fn serve(&mut self, window: ServedWindow) {
        if window.rows_left_out > 0 && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "view {}: {} rows of a window are not served as metrics, being over the limit of \
                 {MAX_SERIES} series or having the labels of another row; \
                 select every GROUP BY key, and use ORDER BY and LIMIT",
                self.view,
                window.rows_left_out
            );
        }
        if let Some(memory) = &mut self.memory {
            // The size is bounded, and serving rows is no reason to refuse them.
            memory.resize(window.text.len());
        }
        let mut served = self.served.0.lock();
        let is_replaced = |other: &ServedWindow| other.sink_number > self.number;
        if !served.get(&self.view).is_some_and(is_replaced) {
            served.insert(self.view.clone(), window.clone());
        }
        self.latest = Some(window);
    }
}

impl Sink for ServingSink {
    fn charge_to(&mut self, memory: &Account) {
        self.memory = Some(memory.reservation());
        self.inner.charge_to(memory);
    }

    fn allow_threads(&mut self, threads: usize) {
        self.inner.allow_threads(threads);
    }

    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.keep(rows);
        self.inner.write(rows)
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(pending) = self.pending.take() {
            let window = self.encode(&pending).map_err(|error| {
                io::Error::other(Error::failure(format!("can't serve its metrics: {error}")))
            })?;
            self.serve(window);
        }
        self.inner.flush()
    }

    fn advance(&mut self, watermark: i64) -> i64 {
        let Some(latest) = self.latest.take_if(|latest| !latest.text.is_empty()) else {
            return END;
        };
        let next_closes_above = self.windows.next_closes_above(latest.end_ns);
        if watermark <= next_closes_above {
            self.latest = Some(latest);
            return next_closes_above;
        }
        self.serve(ServedWindow {
            text: "".into(),
            rows_left_out: 0,
            ..latest
        });
        END
    }

    /// A view that has failed or been removed is no longer served.
    fn finish(&mut self) -> io::Result<()> {
        let mut served = self.served.0.lock();
        served.retain(|view, window| *view != self.view || window.sink_number > self.number);
        drop(served);
        self.inner.finish()
    }

    fn place(&self) -> &str {
        self.inner.place()
    }

    fn flag(&self) -> &'static str {
        self.inner.flag()
    }
}
