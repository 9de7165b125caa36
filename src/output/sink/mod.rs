//! Rows to table, CSV, JSON and Parquet. Text from packets stays text in each of them.

mod latest;
mod lines;
mod parquet;
mod table;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::latest::Latest;
use self::lines::Lines;
use self::table::Aligned;
use crate::column::Table;
use crate::error::{Error, Result};
use crate::memory::Account;
use crate::query::plan::{Output, Query};

/// Takes one query's rows, in order.
pub trait Sink: Send {
    /// Gives a sink that holds rows back the account to charge them to. It is called before the first write.
    fn charge_to(&mut self, _memory: &Account) {}

    fn write(&mut self, rows: &Table) -> io::Result<()>;

    /// Called when the rows so far should be seen.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }

    /// Where the rows go, for an error message.
    fn place(&self) -> &str {
        "the output"
    }

    /// What a failed write means to the user. `None` if the reader has only gone away.
    fn fault(&self, error: &io::Error) -> Option<Error> {
        let hint = "free some space, or write elsewhere with -o";
        (error.kind() != io::ErrorKind::BrokenPipe)
            .then(|| Error::failure(format!("can't write to {}: {error}; {hint}", self.place())))
    }
}

impl<F: FnMut(&Table) + Send> Sink for F {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self(rows);
        Ok(())
    }
}

/// Opens the sink for a query.
pub type Sinks = Box<dyn FnMut(&Query) -> Result<Box<dyn Sink>> + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Parquet,
    Null,
}

impl Format {
    /// How a file of this format is named.
    pub fn ending(self) -> Option<&'static str> {
        match self {
            Self::Table => Some("txt"),
            Self::Json => Some("json"),
            Self::Csv => Some("csv"),
            Self::Parquet => Some("parquet"),
            Self::Null => None,
        }
    }
}

pub fn discard() -> Sinks {
    Box::new(|_| Ok(Box::new(|_: &Table| {})))
}

/// Rows on standard output. If there are `several` queries, each row says whose it is.
pub fn to_stdout(format: Format, several: bool) -> Result<Sinks> {
    if format == Format::Parquet || (format == Format::Csv && several) {
        let what = if format == Format::Csv {
            "CSV from several queries"
        } else {
            "Parquet"
        };
        return Err(Error::usage(format!(
            "{what} can't go to standard output; add -o DIR for one file for each query"
        )));
    }
    let (last_table, mut first) = (Arc::default(), None);
    Ok(Box::new(move |query| {
        let is_first = first.is_none();
        let is_same = *first.get_or_insert_with(|| (query.name.clone(), query.outputs.clone()))
            == (query.name.clone(), query.outputs.clone());
        if format == Format::Csv && !is_same {
            return Err(Error::usage(
                "CSV on standard output can hold only one query's columns; use -o DIR",
            ));
        }
        let out = Out {
            writer: Arc::new(Mutex::new(io::stdout())),
            place: "standard output".into(),
            bytes: Vec::new(),
        };
        Ok(open(
            format,
            query,
            several || !is_same,
            is_first,
            out,
            &last_table,
        ))
    }))
}

/// One file for each query. A query that comes back after a reload goes on in its file if it can, and otherwise
/// starts NAME.2.csv and so on.
pub fn to_folder(format: Format, folder: PathBuf) -> Sinks {
    let mut known: HashMap<String, (usize, Vec<Output>, Option<Out>)> = HashMap::new();
    Box::new(move |query| {
        let Some(ending) = format.ending() else {
            return discard()(query);
        };
        if folder.exists() && !folder.is_dir() {
            return Err(Error::failure(format!(
                "{} is not a folder; -o takes one, and writes a file in it for each query",
                folder.display()
            )));
        }
        let (count, outputs, out) = known.entry(query.name.clone()).or_default();
        if let Some(out) = out.clone().filter(|_| *outputs == query.outputs) {
            return Ok(open(format, query, false, false, out, &Arc::default()));
        }
        (*count, *outputs) = (*count + 1, query.outputs.clone());
        let path = folder.join(format!(
            "{}{}.{ending}",
            query.name,
            if *count > 1 {
                format!(".{count}")
            } else {
                String::new()
            }
        ));
        let place = path.display().to_string();
        let failed = |error: io::Error| {
            Error::failure(format!(
                "can't create {place}: {error}; choose another folder with -o"
            ))
        };
        let file = std::fs::create_dir_all(&folder)
            .and_then(|()| File::create(&path))
            .map_err(failed)?;
        if format == Format::Parquet {
            return Ok(Box::new(
                parquet::Parquet::new(file, &query.outputs, place.clone()).map_err(failed)?,
            ));
        }
        let out = out.insert(Out {
            writer: Arc::new(Mutex::new(file)),
            place,
            bytes: Vec::new(),
        });
        Ok(open(
            format,
            query,
            false,
            true,
            out.clone(),
            &Arc::default(),
        ))
    })
}

fn open(
    format: Format,
    query: &Query,
    labelled: bool,
    with_header: bool,
    out: Out,
    last_table: &Arc<Mutex<String>>,
) -> Box<dyn Sink> {
    let label = labelled.then_some(query.name.as_str());
    match format {
        Format::Table => Box::new(Aligned::new(&query.outputs, label, out, last_table.clone())),
        Format::Json => Box::new(Lines::json(&query.outputs, label, out)),
        Format::Csv => Box::new(Lines::csv(&query.outputs, with_header, out)),
        Format::Parquet | Format::Null => Box::new(|_: &Table| {}),
    }
}

/// A buffer that is written only in whole lines, so that queries which share a writer never tear each other's.
#[derive(Clone)]
struct Out {
    writer: Arc<Mutex<dyn Write + Send>>,
    place: String,
    bytes: Vec<u8>,
}

impl Out {
    fn end_line(&mut self) -> io::Result<()> {
        self.bytes.push(b'\n');
        if self.bytes.len() < 1 << 16 {
            Ok(())
        } else {
            self.flush()
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut writer = self.writer.lock();
        let result = writer.write_all(&self.bytes).and_then(|()| writer.flush());
        self.bytes.clear();
        result
    }
}
