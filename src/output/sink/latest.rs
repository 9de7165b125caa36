//! Keeps each query's last few rows for the dashboard, on their way to another sink.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Sink, Sinks};
use crate::column::Table;
use crate::column::text::shown;
use crate::query::plan::Output;

const KEPT_ROWS: usize = 40;

/// Each query's columns and last rows, by its name.
type Kept = HashMap<String, (Vec<Output>, Table)>;

#[derive(Clone, Default)]
pub struct Latest(Arc<Mutex<Kept>>);

struct Tee {
    name: String,
    outputs: Vec<Output>,
    rows: Table,
    latest: Latest,
    inner: Box<dyn Sink>,
}

impl Latest {
    pub fn watch(&self, mut sinks: Sinks) -> Sinks {
        let latest = self.clone();
        Box::new(move |query| {
            let (name, outputs, latest) =
                (query.name.clone(), query.outputs.clone(), latest.clone());
            Ok(Box::new(Tee {
                name,
                outputs,
                rows: Table::default(),
                latest,
                inner: sinks(query)?,
            }))
        })
    }

    /// A header, and the rows.
    pub fn of(&self, query: &str) -> Vec<Vec<String>> {
        let Some((outputs, table)) = self.0.lock().get(query).cloned() else {
            return Vec::new();
        };
        let row = |row| {
            outputs
                .iter()
                .zip(&table.columns)
                .map(|(output, column)| shown(output.kind, column.cell(row)))
                .collect()
        };
        std::iter::once(outputs.iter().map(|output| output.name.clone()).collect())
            .chain((0..table.rows).map(row))
            .collect()
    }
}

impl Sink for Tee {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        let last = |table: &Table| table.slice(table.rows.saturating_sub(KEPT_ROWS)..table.rows);
        self.rows.append(&last(rows));
        self.rows = last(&self.rows);
        self.latest
            .0
            .lock()
            .insert(self.name.clone(), (self.outputs.clone(), self.rows.clone()));
        self.inner.write(rows)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.inner.finish()
    }

    fn place(&self) -> &str {
        self.inner.place()
    }
}
