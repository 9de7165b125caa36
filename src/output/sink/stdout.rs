//! Opens a sink on standard output for each query.

use super::chart::{ChartSink, Screen};
use super::format::Format;
use super::interface::{Sink, Sinks, null_sink};
use super::line_buffer::LineBuffer;
use super::lines::{CsvHeader, LineSink};
use super::standard_output;
use super::table::{LastHeader, TableSink};
use crate::error::{Error, Result};
use crate::query::plan::Query;

/// Rows on standard output. If the run starts with more than one query, each row is labelled with its query's name.
pub fn to_stdout(format: Format, query_count: usize) -> Result<Sinks> {
    let has_several_queries = query_count > 1;
    if format == Format::Parquet {
        return Err(needs_a_folder("Parquet"));
    }
    if format == Format::Csv && has_several_queries {
        return Err(needs_a_folder("CSV from several queries"));
    }
    let mut stdout = StandardOutput {
        format,
        has_several_queries,
        first_query: None,
        last_header: LastHeader::default(),
    };
    Ok(Box::new(move |query| stdout.open(query)))
}

/// As [`to_stdout`] for one query, but a table's lines are cut to the width of a terminal.
pub fn to_prompt(format: Format) -> Result<Sinks> {
    let screen = Screen::of_standard_output();
    if format != Format::Table || !screen.is_terminal {
        return to_stdout(format, 1);
    }
    Ok(Box::new(move |query| {
        let buffer = LineBuffer::new(standard_output(), "standard output".into());
        let width = Some(screen.width);
        Ok(Box::new(TableSink::new(
            query,
            None,
            buffer,
            LastHeader::default(),
            width,
        )))
    }))
}

fn needs_a_folder(what: &str) -> Error {
    Error::usage(format!(
        "{what} can't go to standard output; add -o DIR for one file for each query"
    ))
}

/// What the sinks on standard output have in common.
struct StandardOutput {
    format: Format,
    /// Whether the run started with more than one query.
    has_several_queries: bool,
    /// The first query that was opened. A reload may bring others, whose rows must be told apart from its rows.
    first_query: Option<Query>,
    last_header: LastHeader,
}

impl StandardOutput {
    fn open(&mut self, query: &Query) -> Result<Box<dyn Sink>> {
        let header = match self.first_query {
            None => CsvHeader::Write,
            Some(_) => CsvHeader::AlreadyWritten,
        };
        let first = self.first_query.get_or_insert_with(|| query.clone());
        let matches_first = first.name == query.name && first.outputs == query.outputs;
        if self.format == Format::Csv && !matches_first {
            return Err(Error::usage(
                "CSV on standard output can hold only one query's columns; use -o DIR",
            ));
        }

        let needs_label = self.has_several_queries || !matches_first;
        let label = needs_label.then_some(query.name.as_str());
        let buffer = LineBuffer::new(standard_output(), "standard output".into());
        let outputs = &query.outputs;
        Ok(match self.format {
            Format::Table => {
                let last_header = self.last_header.clone();
                Box::new(TableSink::new(query, label, buffer, last_header, None))
            }
            Format::Chart => Box::new(ChartSink::new(
                query,
                label,
                buffer,
                Screen::of_standard_output(),
            )?),
            Format::Json => Box::new(LineSink::json(outputs, label, buffer)),
            Format::Csv => Box::new(LineSink::csv(outputs, header, buffer)),
            Format::Parquet | Format::Null => null_sink(),
        })
    }
}
