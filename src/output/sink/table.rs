//! Aligned columns for people. Rows can't wait for the widest to come, so the header is shown again whenever a
//! column widens, or another query has printed in between.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use unicode_width::UnicodeWidthStr;

use super::{Out, Sink};
use crate::column::text::shown;
use crate::column::{Table, Type};
use crate::query::plan::Output;

/// A longer cell pushes its neighbours along, and widens nothing.
const MAX_WIDTH: usize = 64;

pub struct Aligned {
    outputs: Vec<Output>,
    label: Option<String>,
    widths: Vec<usize>,
    out: Out,
    /// The header that was printed last by any query on this writer.
    last_header: Arc<Mutex<String>>,
    has_printed: bool,
}

impl Aligned {
    pub fn new(
        outputs: &[Output],
        label: Option<&str>,
        out: Out,
        last_header: Arc<Mutex<String>>,
    ) -> Self {
        let printable = |text: &str| crate::column::text::printable(text).into_owned();
        let outputs = Vec::from_iter(outputs.iter().map(|output| Output {
            name: printable(&output.name),
            ..*output
        }));
        let usual = |output: &Output| {
            output
                .name
                .width()
                .max(if output.kind == Type::Address { 15 } else { 7 })
        };
        Self {
            widths: outputs.iter().map(usual).collect(),
            outputs,
            label: label.map(printable),
            out,
            last_header,
            has_printed: false,
        }
    }

    fn line<'a>(&self, cells: impl Iterator<Item = &'a str>) -> String {
        let mut line = String::new();
        for ((cell, width), output) in cells.zip(&self.widths).zip(&self.outputs) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            let is_number = matches!(output.kind, Type::Int | Type::Float | Type::Interval);
            line.extend(if is_number {
                [&padding, cell, "  "]
            } else {
                [cell, &padding, "  "]
            });
        }
        line.trim_end().into()
    }

    fn print(&mut self, rows: &[Vec<String>]) -> io::Result<()> {
        for row in rows {
            self.widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, cell)| *width = cell.width().min(MAX_WIDTH).max(*width));
        }
        let rules = Vec::from_iter(self.widths.iter().map(|&width| "─".repeat(width)));
        let label = self
            .label
            .as_ref()
            .map_or(String::new(), |label| format!("{label}:\n"));
        let names = self.line(self.outputs.iter().map(|output| output.name.as_str()));
        let header = format!(
            "{label}{names}\n{}",
            self.line(rules.iter().map(String::as_str))
        );
        let last_header = self.last_header.clone();
        let mut last_header = last_header.lock();
        if *last_header != header {
            writeln!(
                self.out.bytes,
                "{}{header}",
                if last_header.is_empty() { "" } else { "\n" }
            )?;
            *last_header = header;
        }
        for row in rows {
            let line = self.line(row.iter().map(String::as_str));
            writeln!(self.out.bytes, "{line}")?;
        }
        self.has_printed = true;
        self.out.flush()
    }
}

impl Sink for Aligned {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        (0..rows.rows).step_by(4096).try_for_each(|first| {
            let cells = |row| {
                Vec::from_iter(
                    self.outputs
                        .iter()
                        .zip(&rows.columns)
                        .map(|(output, column)| shown(output.kind, column.cell(row))),
                )
            };
            self.print(&Vec::from_iter(
                (first..rows.rows.min(first + 4096)).map(cells),
            ))
        })
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.has_printed || self.label.is_some() {
            Ok(())
        } else {
            self.print(&[])
        }
    }

    fn place(&self) -> &str {
        &self.out.place
    }
}
