//! Keeps a copy of each query's last few rows for the dashboard, on their way to another sink.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::interface::{Sink, Sinks};
use crate::column::text::shown;
use crate::column::{Column, Table};
use crate::memory::{Account, Reservation};
use crate::query::plan::Output;

/// About as many rows as the dashboard can show on a tall terminal.
const MAX_KEPT_ROWS: usize = 40;

/// Fewer rows are kept if they are wide, so that a thousand queries keep little in all. The last row is always kept.
const MAX_KEPT_BYTES: usize = 16 << 10;

/// The last rows of every query. Clones share them.
#[derive(Clone, Default)]
pub struct Latest {
    /// A query has an entry, under its name, from its first write.
    by_query: Arc<Mutex<HashMap<String, LastRows>>>,
}

/// One query's last rows. It is cheap to clone.
#[derive(Clone)]
struct LastRows {
    outputs: Arc<[Output]>,
    rows: Table,
}

impl Latest {
    /// Wraps each of the sinks, so that its last rows are kept here.
    pub fn watch(&self, mut sinks: Sinks) -> Sinks {
        let latest = self.clone();
        Box::new(move |query| {
            Ok(Box::new(RecordingSink {
                query_name: query.name.clone(),
                kept: LastRows {
                    outputs: query.outputs.as_slice().into(),
                    rows: Table::default(),
                },
                memory: None,
                latest: latest.clone(),
                inner: sinks(query)?,
            }))
        })
    }

    /// The query's column names, and then its last rows, as text. It is empty until the query has written.
    pub fn of(&self, query_name: &str) -> Vec<Vec<String>> {
        let Some(kept) = self.by_query.lock().get(query_name).cloned() else {
            return Vec::new();
        };
        let names = kept.outputs.iter().map(|output| output.name.clone());
        let mut lines = vec![names.collect()];
        for row in 0..kept.rows.rows {
            let columns = kept.outputs.iter().zip(&kept.rows.columns);
            let cells = columns.map(|(output, column)| shown(output.kind, column.cell(row)));
            lines.push(cells.collect());
        }
        lines
    }
}

/// Passes rows on to another sink, and publishes the last of them.
struct RecordingSink {
    query_name: String,
    kept: LastRows,
    /// The charge for the kept rows, once there is an account.
    memory: Option<Reservation>,
    latest: Latest,
    inner: Box<dyn Sink>,
}

impl Sink for RecordingSink {
    fn allow_threads(&mut self, threads: usize) {
        self.inner.allow_threads(threads);
    }

    fn charge_to(&mut self, memory: &Account) {
        self.memory = Some(memory.reservation());
        self.inner.charge_to(memory);
    }

    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.kept.rows.append(&last_rows(rows));
        // A plain slice would keep the whole of a large table allocated.
        let last = last_rows(&self.kept.rows);
        let columns = last.columns.iter().map(Column::compacted).collect();
        self.kept.rows = Table::new(last.rows, columns);
        if let Some(memory) = &mut self.memory {
            // The size is bounded, and showing rows is no reason to refuse them.
            memory.resize(self.kept.rows.allocated_bytes());
        }
        self.latest
            .by_query
            .lock()
            .insert(self.query_name.clone(), self.kept.clone());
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

    fn flag(&self) -> &'static str {
        self.inner.flag()
    }
}

/// The end of `table`, within both limits.
fn last_rows(table: &Table) -> Table {
    let mut last = table.slice(table.rows.saturating_sub(MAX_KEPT_ROWS)..table.rows);
    while last.rows > 1 && last.heap_bytes() > MAX_KEPT_BYTES {
        last = last.slice(1..last.rows);
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Cell;

    #[test]
    fn wide_rows_are_kept_in_smaller_numbers() {
        let kept = |row_bytes: usize| {
            let column = Column::repeat(Cell::Bytes(&vec![0; row_bytes]), 100);
            last_rows(&Table::new(100, vec![column])).rows
        };
        assert_eq!(kept(10), MAX_KEPT_ROWS);
        assert_eq!(kept(MAX_KEPT_BYTES / 4), 3);
        assert_eq!(kept(2 * MAX_KEPT_BYTES), 1);
    }
}
