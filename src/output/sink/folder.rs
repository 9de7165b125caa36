//! Opens a sink in the folder of `-o` for each query.
//!
//! A query that a reload changes goes on in its file, unless its columns have changed or the format is Parquet. It then
//! starts NAME.2.csv, and so on.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::append;
use super::appended_file::AppendedFile;
use super::format::Format;
use super::interface::{Sink, Sinks, discard, null_sink};
use super::line_buffer::LineBuffer;
use super::lines::{CsvHeader, LineSink, Syntax, csv_header};
use super::locked_file::{append_locked, create_locked, lock};
use super::parquet::ParquetSink;
use super::rotation::Rotation;
use super::series::Series;
use super::table::{LastHeader, TableSink};
use crate::column::text::printable;
use crate::error::{Error, Result};
use crate::query::plan::{Output, Query};

/// What becomes of the files of earlier runs.
pub enum FileMode {
    Replace,
    /// The format must be CSV or JSON.
    Append,
    /// Each query has a folder of its own, in which no file is replaced.
    Rotate(Rotation),
}

pub fn to_folder(format: Format, path: PathBuf, mode: FileMode) -> Sinks {
    let Some(extension) = format.extension() else {
        return discard();
    };
    let mut folder = Folder {
        path,
        format,
        extension,
        mode,
        files: HashMap::new(),
        locked_folders: HashMap::new(),
    };
    Box::new(move |query| folder.open(query))
}

/// The folder of `-o`, and the files made in it so far.
struct Folder {
    path: PathBuf,
    format: Format,
    extension: &'static str,
    mode: FileMode,
    /// The files of each query in this run, by the query's name and oldest first. Only under `--append` is there more
    /// than the latest.
    files: HashMap<String, Vec<QueryFile>>,
    /// Under `--rotate`, each query's own folder.
    locked_folders: HashMap<String, File>,
}

struct QueryFile {
    /// 1 for NAME.csv, 2 for NAME.2.csv, and so on.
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
        let files = self.files.get(&query.name).map_or(&[][..], Vec::as_slice);
        for file in files {
            if let Some(appender) = &file.appender
                && file.outputs == query.outputs
            {
                let header = CsvHeader::AlreadyWritten;
                return Ok(text_sink(self.format, query, header, appender.clone()));
            }
        }
        let next_number = files.last().map_or(1, |file| file.number + 1);
        match &self.mode {
            FileMode::Replace => self.create_file(query, next_number),
            FileMode::Append => self.append_to_file(query),
            FileMode::Rotate(rotation) => self.rotate_files(query, &rotation.clone()),
        }
    }

    fn file_path(&self, query: &Query, number: usize) -> PathBuf {
        self.path.join(match number {
            1 => format!("{}.{}", query.name, self.extension),
            _ => format!("{}.{number}.{}", query.name, self.extension),
        })
    }

    /// Starts the query's file of this `number`.
    fn create_file(&mut self, query: &Query, number: usize) -> Result<Box<dyn Sink>> {
        let path = self.file_path(query, number);
        let failed = |error| cannot_create(&path, &error);
        let place = path.display().to_string();
        std::fs::create_dir_all(&self.path).map_err(failed)?;
        let file = create_locked(&path).map_err(failed)?;

        let mut latest = QueryFile {
            number,
            outputs: query.outputs.clone(),
            appender: None,
        };
        let sink: Box<dyn Sink> = if self.format == Format::Parquet {
            Box::new(ParquetSink::new(file, &query.outputs, place).map_err(failed)?)
        } else {
            let buffer = LineBuffer::new(file, place);
            latest.appender = Some(buffer.clone());
            text_sink(self.format, query, CsvHeader::Write, buffer)
        };
        self.files.insert(query.name.clone(), vec![latest]);
        Ok(sink)
    }

    /// Goes on in the first of the query's files that has its columns. Only a reload may start one more file.
    fn append_to_file(&mut self, query: &Query) -> Result<Box<dyn Sink>> {
        let mut number = 0;
        loop {
            number += 1;
            let files = self.files.get(&query.name).map_or(&[][..], Vec::as_slice);
            if files.iter().any(|file| file.number == number) {
                continue;
            }
            let path = self.file_path(query, number);
            if number > 1 && files.is_empty() && !path.exists() {
                let names = query.outputs.iter().map(|output| printable(&output.name));
                return Err(Error::usage(format!(
                    "can't append to {}: its columns are not those of query {}, which are {}, \
                     or its first line is no longer as weirq wrote it; move it away, or rename the query",
                    self.file_path(query, 1).display(),
                    query.name,
                    Vec::from_iter(names).join(", ")
                )));
            }
            let opened = self.open_to_append(&path, &query.outputs);
            let Some(buffer) = opened.map_err(|error| cannot_create(&path, &error))? else {
                continue;
            };
            let files = self.files.entry(query.name.clone()).or_default();
            files.push(QueryFile {
                number,
                outputs: query.outputs.clone(),
                appender: Some(buffer.clone()),
            });
            let header = CsvHeader::AlreadyWritten;
            return Ok(text_sink(self.format, query, header, buffer));
        }
    }

    /// `None` if the file has other columns.
    fn open_to_append(&self, path: &Path, outputs: &[Output]) -> io::Result<Option<LineBuffer>> {
        let syntax = self.format.syntax().expect("the format was checked");
        let place = path.display().to_string();
        std::fs::create_dir_all(&self.path)?;
        let file = append_locked(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("--append needs an ordinary file"));
        }
        if !append::can_take(&file, syntax, outputs)? {
            return Ok(None);
        }
        append::mend_last_line(&file, &place, syntax, outputs)?;
        let header = match syntax {
            Syntax::Csv => csv_header(outputs),
            Syntax::Json => Vec::new(),
        };
        let mut file = AppendedFile {
            file,
            path: path.into(),
            header,
        };
        file.prepare()?;
        Ok(Some(LineBuffer::appending(file)))
    }

    fn rotate_files(&mut self, query: &Query, rotation: &Rotation) -> Result<Box<dyn Sink>> {
        let series = Series {
            folder: self.path.join(&query.name),
            prefix: String::new(),
            suffix: format!(".{}", self.extension),
        };
        let failed = |error| cannot_create(&series.folder, &error);
        series.prepare().map_err(failed)?;
        if cfg!(unix) && !self.locked_folders.contains_key(&query.name) {
            // Two runs would write different files, but with the same rows.
            let folder = File::open(&series.folder).map_err(failed)?;
            lock(&folder).map_err(failed)?;
            series.warn_of_leftovers().map_err(failed)?;
            self.locked_folders.insert(query.name.clone(), folder);
        }
        let (format, query, place) = (self.format, query.clone(), series.place());
        let open = move |file| -> io::Result<Box<dyn Sink>> {
            if format == Format::Parquet {
                return Ok(Box::new(ParquetSink::new(
                    file,
                    &query.outputs,
                    place.clone(),
                )?));
            }
            let buffer = LineBuffer::new(file, place.clone());
            Ok(text_sink(format, &query, CsvHeader::Write, buffer))
        };
        Ok(rotation.sink(series, "-o", Box::new(open)))
    }
}

/// A sink with no labels, since the file holds only one query's rows.
fn text_sink(
    format: Format,
    query: &Query,
    header: CsvHeader,
    buffer: LineBuffer,
) -> Box<dyn Sink> {
    let outputs = &query.outputs;
    match format {
        Format::Table => Box::new(TableSink::new(
            query,
            None,
            buffer,
            LastHeader::default(),
            None,
        )),
        Format::Json => Box::new(LineSink::json(outputs, None, buffer)),
        Format::Csv => Box::new(LineSink::csv(outputs, header, buffer)),
        Format::Parquet | Format::Chart | Format::Null => null_sink(),
    }
}

fn cannot_create(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.raw_os_error() {
        Some(libc::EMFILE) => "raise the limit with `ulimit -n`",
        _ => "choose another folder with -o",
    };
    Error::failure(format!(
        "can't create {}: {error}; {remedy}",
        path.display()
    ))
}
