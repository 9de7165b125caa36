//! Opens a sink of the chosen format for each query, on standard output or in a folder.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::interface::{Sink, Sinks, discard, null_sink};
use super::line_buffer::LineBuffer;
use super::lines::{CsvHeader, LineSink};
use super::parquet::ParquetSink;
use super::table::{LastHeader, TableSink};
use crate::error::{Error, Result};
use crate::query::plan::{Output, Query};

/// The values of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Parquet,
    Null,
}

impl Format {
    /// The extension of a file in this format, or `None` if it writes no file.
    pub fn extension(self) -> Option<&'static str> {
        match self {
            Self::Table => Some("txt"),
            Self::Json => Some("json"),
            Self::Csv => Some("csv"),
            Self::Parquet => Some("parquet"),
            Self::Null => None,
        }
    }
}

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
        let buffer = LineBuffer::new(io::stdout(), "standard output".into());
        let outputs = &query.outputs;
        Ok(match self.format {
            Format::Table => {
                let last_header = self.last_header.clone();
                Box::new(TableSink::new(outputs, label, buffer, last_header))
            }
            Format::Json => Box::new(LineSink::json(outputs, label, buffer)),
            Format::Csv => Box::new(LineSink::csv(outputs, header, buffer)),
            Format::Parquet | Format::Null => null_sink(),
        })
    }
}

/// One file for each query. A query that a reload changes goes on in its file, unless its columns have changed or the
/// format is Parquet. It then starts NAME.2.csv, and so on.
pub fn to_folder(format: Format, path: PathBuf) -> Sinks {
    let Some(extension) = format.extension() else {
        return discard();
    };
    let mut folder = Folder {
        path,
        format,
        extension,
        files: HashMap::new(),
    };
    Box::new(move |query| folder.open(query))
}

/// The folder of `-o`, and the files made in it so far.
struct Folder {
    path: PathBuf,
    format: Format,
    extension: &'static str,
    /// The latest file of each query, by the query's name.
    files: HashMap<String, QueryFile>,
}

/// The latest file that was made for a query.
struct QueryFile {
    /// 1 for the query's first file.
    number: usize,
    /// The columns that the file holds.
    outputs: Vec<Output>,
    /// An empty buffer that appends to the file. `None` for Parquet, which can't be added to once it is finished.
    appender: Option<LineBuffer>,
}

impl Folder {
    fn open(&mut self, query: &Query) -> Result<Box<dyn Sink>> {
        if self.path.exists() && !self.path.is_dir() {
            return Err(Error::failure(format!(
                "{} is not a folder; -o takes one, and writes a file in it for each query",
                self.path.display()
            )));
        }
        let Some(latest) = self.files.get(&query.name) else {
            return self.create_file(query, 1);
        };
        if let Some(appender) = &latest.appender
            && latest.outputs == query.outputs
        {
            return Ok(self.text_sink(query, CsvHeader::AlreadyWritten, appender.clone()));
        }
        self.create_file(query, latest.number + 1)
    }

    /// Starts the query's file of this `number`.
    fn create_file(&mut self, query: &Query, number: usize) -> Result<Box<dyn Sink>> {
        let name = if number == 1 {
            format!("{}.{}", query.name, self.extension)
        } else {
            format!("{}.{number}.{}", query.name, self.extension)
        };
        let path = self.path.join(name);
        let place = path.display().to_string();
        std::fs::create_dir_all(&self.path).map_err(|error| cannot_create(&path, &error))?;
        let file = File::create(&path).map_err(|error| cannot_create(&path, &error))?;

        let mut latest = QueryFile {
            number,
            outputs: query.outputs.clone(),
            appender: None,
        };
        let sink: Box<dyn Sink> = if self.format == Format::Parquet {
            let sink = ParquetSink::new(file, &query.outputs, place);
            Box::new(sink.map_err(|error| cannot_create(&path, &error))?)
        } else {
            let buffer = LineBuffer::new(file, place);
            latest.appender = Some(buffer.clone());
            self.text_sink(query, CsvHeader::Write, buffer)
        };
        self.files.insert(query.name.clone(), latest);
        Ok(sink)
    }

    /// A sink with no labels, since the file holds only one query's rows.
    fn text_sink(&self, query: &Query, header: CsvHeader, buffer: LineBuffer) -> Box<dyn Sink> {
        let outputs = &query.outputs;
        match self.format {
            Format::Table => Box::new(TableSink::new(outputs, None, buffer, LastHeader::default())),
            Format::Json => Box::new(LineSink::json(outputs, None, buffer)),
            Format::Csv => Box::new(LineSink::csv(outputs, header, buffer)),
            Format::Parquet | Format::Null => null_sink(),
        }
    }
}

fn cannot_create(path: &Path, error: &io::Error) -> Error {
    Error::failure(format!(
        "can't create {}: {error}; choose another folder with -o",
        path.display()
    ))
}
