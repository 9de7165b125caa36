//! The formats with one line for each row: CSV, and JSON objects.

use std::io::{self, Write};

use super::{Out, Sink};
use crate::column::text::{Printer, is_control, printable};
use crate::column::{Cell, Table, Type};
use crate::query::plan::Output;

pub struct Lines {
    is_json: bool,
    /// For each column, what comes before its value.
    columns: Vec<(Vec<u8>, Type, Printer)>,
    out: Out,
}

impl Lines {
    pub fn csv(outputs: &[Output], with_header: bool, mut out: Out) -> Self {
        let column = |(at, output): (usize, &Output)| {
            (
                b",".repeat(at.min(1)),
                output.kind,
                Printer::new(output.kind),
            )
        };
        let columns = Vec::from_iter(outputs.iter().enumerate().map(column));
        if with_header {
            for ((before, ..), output) in columns.iter().zip(outputs) {
                out.bytes.extend_from_slice(before);
                csv_text(&output.name, &mut out.bytes);
            }
            out.bytes.push(b'\n');
        }
        Self {
            is_json: false,
            columns,
            out,
        }
    }

    pub fn json(outputs: &[Output], query: Option<&str>, out: Out) -> Self {
        let mut opening = b"{".to_vec();
        if let Some(query) = query {
            opening.extend_from_slice(b"\"_query\":");
            json_text(query, &mut opening);
            opening.push(b',');
        }
        let column = |output: &Output| {
            let mut before = std::mem::replace(&mut opening, b",".to_vec());
            json_text(&output.name, &mut before);
            before.push(b':');
            (before, output.kind, Printer::new(output.kind))
        };
        Self {
            is_json: true,
            columns: outputs.iter().map(column).collect(),
            out,
        }
    }
}

impl Sink for Lines {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        for row in 0..rows.rows {
            let (start, line) = (self.out.bytes.len(), &mut self.out.bytes);
            for ((before, kind, printer), column) in self.columns.iter_mut().zip(&rows.columns) {
                line.extend_from_slice(before);
                match (self.is_json, *kind, column.cell(row)) {
                    (true, _, Cell::Null) => line.extend_from_slice(b"null"),
                    (true, Type::Text, Cell::Bytes(text)) => {
                        json_text(&String::from_utf8_lossy(text), line)
                    }
                    (false, Type::Text, Cell::Bytes(text)) => {
                        csv_text(&String::from_utf8_lossy(text), line)
                    }
                    (true, Type::Time | Type::Address | Type::Bytes, cell) => {
                        line.push(b'"');
                        printer.print(cell, line);
                        line.push(b'"');
                    }
                    (_, _, cell) => printer.print(cell, line),
                }
            }
            if self.is_json {
                line.push(b'}');
            } else if line.len() == start {
                // CSV readers skip an empty line, and would lose the row.
                line.extend_from_slice(b"\"\"");
            }
            self.out.end_line()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn place(&self) -> &str {
        &self.out.place
    }
}

/// A spreadsheet would run text that starts like a formula, so an apostrophe goes before it.
fn csv_text(text: &str, out: &mut Vec<u8>) {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    if text.is_empty() || text.contains([',', '"', ';']) {
        // Where a semicolon separates cells, what follows one starts a cell too.
        let guarded = ["=", "+", "-", "@"]
            .iter()
            .fold(text.replace('"', "\"\""), |text, sign| {
                text.replace(&format!(";{sign}"), &format!(";'{sign}"))
            });
        out.extend(format!("\"{guard}{guarded}\"").bytes());
    } else {
        out.extend(guard.bytes().chain(text.bytes()));
    }
}

/// Escapes what JSON must, and also the other characters that could steer a terminal.
fn json_text(text: &str, out: &mut Vec<u8>) {
    for c in serde_json::Value::from(text).to_string().chars() {
        let written = if is_control(c) {
            write!(out, "\\u{:04x}", c as u32)
        } else {
            out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes())
        };
        written.expect("a vector takes any write");
    }
}
