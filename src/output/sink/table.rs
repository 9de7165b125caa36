//! Aligned columns, for people.
//!
//! Rows are printed as they come, before the widest value is known. So the header is printed again whenever a column
//! widens, or another query has printed in between.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use unicode_width::UnicodeWidthStr;

use super::interface::Sink;
use super::line_buffer::LineBuffer;
use crate::column::text::{printable, shown_in};
use crate::column::zone::Zone;
use crate::column::{Table, Type};
use crate::output::units::cut_to;
use crate::query::plan::{Output, Query};

/// A column widens to at most this many terminal cells. A longer value pushes the rest of its own row to the right.
const MAX_WIDTH: usize = 64;

/// A column starts wide enough for usual values, so that it seldom widens. An IPv4 address has up to 15 characters.
const INITIAL_WIDTH: usize = 7;
const INITIAL_ADDRESS_WIDTH: usize = 15;

const COLUMN_GAP: &str = "  ";

/// Rows are formatted and measured in blocks, which end at either of these limits. A larger block repeats the header
/// less often, and takes more memory.
const MAX_BLOCK_ROWS: usize = 4096;
const MAX_BLOCK_BYTES: usize = 2 << 20;

/// The header that any query printed last on one writer. It is empty before the first.
pub type LastHeader = Arc<Mutex<String>>;

/// Prints one query's rows in aligned columns.
pub struct TableSink {
    columns: Vec<ColumnLayout>,
    zone: Zone,
    /// The query's name, which goes above its header when queries share the writer.
    label: Option<String>,
    buffer: LineBuffer,
    /// Locked while a block is printed, so that no other query's lines come between a header and its rows.
    last_header: LastHeader,
    has_printed: bool,
    /// Longer lines are cut to this many terminal cells.
    max_line_width: Option<usize>,
}

/// How one column is shown.
struct ColumnLayout {
    /// With control characters spelled out.
    name: String,
    kind: Type,
    /// In terminal cells. It only grows.
    width: usize,
}

impl ColumnLayout {
    fn new(output: &Output) -> Self {
        let name = printable(&output.name).into_owned();
        let min_width = match output.kind {
            Type::Address => INITIAL_ADDRESS_WIDTH,
            _ => INITIAL_WIDTH,
        };
        Self {
            width: name.width().max(min_width),
            name,
            kind: output.kind,
        }
    }

    fn is_right_aligned(&self) -> bool {
        matches!(self.kind, Type::Int | Type::Float | Type::Interval)
    }
}

impl TableSink {
    pub fn new(
        query: &Query,
        label: Option<&str>,
        buffer: LineBuffer,
        last_header: LastHeader,
        max_line_width: Option<usize>,
    ) -> Self {
        Self {
            zone: query.zone.clone(),
            columns: query.outputs.iter().map(ColumnLayout::new).collect(),
            label: label.map(|label| printable(label).into_owned()),
            buffer,
            last_header,
            has_printed: false,
            max_line_width,
        }
    }

    /// Pads each cell to its column's width.
    fn line<'a>(&self, cells: impl Iterator<Item = &'a str>) -> String {
        let mut line = String::new();
        for (cell, column) in cells.zip(&self.columns) {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            if column.is_right_aligned() {
                line.push_str(&padding);
                line.push_str(cell);
            } else {
                line.push_str(cell);
                line.push_str(&padding);
            }
            line.push_str(COLUMN_GAP);
        }
        match self.max_line_width {
            Some(width) => cut_to(line.trim_end(), width),
            None => line.trim_end().into(),
        }
    }

    /// Whether its lines are cut.
    fn is_too_wide(&self) -> bool {
        let cells: usize = self.columns.iter().map(|column| column.width).sum();
        let gaps = COLUMN_GAP.len() * (self.columns.len() - 1);
        self.max_line_width.is_some_and(|max| cells + gaps > max)
    }

    /// The label, the columns' names and a rule under each, at the current widths.
    fn header(&self) -> String {
        let names = self.line(self.columns.iter().map(|column| column.name.as_str()));
        let rules: Vec<String> = self
            .columns
            .iter()
            .map(|column| "─".repeat(column.width))
            .collect();
        let rules = self.line(rules.iter().map(String::as_str));
        match &self.label {
            Some(label) => format!("{label}:\n{names}\n{rules}"),
            None => format!("{names}\n{rules}"),
        }
    }

    /// Widens the columns to fit the rows, and prints them, under a header if the last one no longer applies.
    fn print_block(&mut self, block: &[Vec<String>]) -> io::Result<()> {
        for row in block {
            for (column, cell) in self.columns.iter_mut().zip(row) {
                column.width = column.width.max(cell.width().min(MAX_WIDTH));
            }
        }

        let header = self.header();
        let mut last_header = self.last_header.lock();
        if *last_header != header {
            if !last_header.is_empty() {
                self.buffer.end_line()?;
            }
            self.buffer.bytes.extend_from_slice(header.as_bytes());
            self.buffer.end_line()?;
            *last_header = header;
        }
        for row in block {
            let line = self.line(row.iter().map(String::as_str));
            self.buffer.bytes.extend_from_slice(line.as_bytes());
            self.buffer.end_line()?;
        }
        self.has_printed = true;
        self.buffer.flush()
    }
}

impl Sink for TableSink {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        let mut block = Vec::new();
        let mut block_bytes = 0;
        for row in 0..rows.rows {
            let mut cells = Vec::with_capacity(self.columns.len());
            for (layout, column) in self.columns.iter().zip(&rows.columns) {
                let cell = shown_in(&self.zone, layout.kind, column.cell(row));
                block_bytes += size_of::<String>() + cell.len();
                cells.push(cell);
            }
            block.push(cells);

            let is_full = block.len() == MAX_BLOCK_ROWS || block_bytes >= MAX_BLOCK_BYTES;
            if is_full || row + 1 == rows.rows {
                self.print_block(&block)?;
                block.clear();
                block_bytes = 0;
            }
        }
        Ok(())
    }

    /// A query that has the writer to itself shows its header even if it gave no row.
    fn finish(&mut self) -> io::Result<()> {
        if self.has_printed && self.is_too_wide() {
            let note = "Lines are cut to the screen. Select fewer columns, or SET format = json.";
            self.buffer.bytes.extend_from_slice(note.as_bytes());
            self.buffer.end_line()?;
            self.buffer.flush()?;
        }
        if self.has_printed || self.label.is_some() {
            return Ok(());
        }
        self.print_block(&[])
    }

    fn place(&self) -> &str {
        self.buffer.place()
    }
}
