//! The small files that commands read and write, with errors that name them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::ending::Ending;
use crate::column::time::Decimal;
use crate::error::{Error, Result};
use crate::input::source::{decode, without_comment};
use crate::output::sink::create_locked;

/// A file of gaps is read whole, so its size is limited. This allows tens of millions of gaps.
const MAX_GAPS_FILE_BYTES: u64 = 256 << 20;

/// Only titles in this many first lines get a warning, so that a file of the wrong kind doesn't fill the screen.
const MAX_TITLE_WARNINGS: usize = 10;

const MICROSECOND_NS: i64 = 1_000;

/// A text file of at most `max_bytes`, compressed or not, in UTF-8 or in what its byte-order mark says. Its lines
/// end in LF, however they were saved.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let bytes = read_decoded(path, max_bytes)
        .map_err(|error| Error::failure(format!("can't read {}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn read_decoded(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let reader = decode(Box::new(File::open(path)?))?;
    let mut bytes = Vec::new();
    reader.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {}",
            ByteSize(max_bytes)
        )));
    }
    Ok(bytes)
}

/// A file of gaps in microseconds, one to a line, as nanoseconds. A title or header may come first.
pub fn read_gaps(path: &Path) -> Result<Vec<i64>> {
    let text = read_text(path, MAX_GAPS_FILE_BYTES)?;
    let name = path.display();
    // A spreadsheet may quote a number, and put a separator after it.
    let is_padding = |c: char| c.is_whitespace() || "\",;".contains(c);

    let mut gaps_ns = Vec::new();
    for (line, line_number) in text.lines().zip(1..) {
        let cell = without_comment(line).trim_matches(is_padding);
        if cell.is_empty() {
            continue;
        }
        match Decimal::parse(cell) {
            Some(gap) if let Some(gap_ns @ 0..) = gap.times(MICROSECOND_NS) => gaps_ns.push(gap_ns),
            None if gaps_ns.is_empty() && could_be_title(cell) => {
                // It might also be a first gap that is missing, such as `n/a`, so the user is told.
                if line_number <= MAX_TITLE_WARNINGS {
                    tracing::warn!("{name}, line {line_number}: skipped as a title or header");
                }
            }
            _ => {
                return Err(Error::failure(format!(
                    "{name}, line {line_number}: expected one gap in microseconds, 0 or more"
                )));
            }
        }
    }
    if gaps_ns.iter().all(|&gap_ns| gap_ns == 0) {
        return Err(Error::failure(format!(
            "{name} has no gap above zero; give one number of microseconds on each line"
        )));
    }
    Ok(gaps_ns)
}

/// A title has a letter in it, and is not a spreadsheet's error such as `#N/A`.
fn could_be_title(cell: &str) -> bool {
    cell.contains(char::is_alphabetic) && !cell.starts_with('#')
}

/// An output file. It is made before the work starts, so that a wrong path shows at once.
pub struct OutputFile {
    path: PathBuf,
    file: BufWriter<File>,
}

impl OutputFile {
    /// Makes or empties the file, and makes its folder if that is missing.
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| cannot_write(path, &error))?;
        }
        let file = create_locked(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self {
            path: path.into(),
            file: BufWriter::new(file),
        })
    }

    /// Adds what `write` writes, and flushes it.
    pub fn write(
        &mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        write(&mut self.file)
            .and_then(|()| self.file.flush())
            .map_err(|error| cannot_write(&self.path, &error))
    }

    /// Writes a report as JSON if the file's name ends in .json, and otherwise as HTML.
    pub fn report(
        &mut self,
        json: &impl serde::Serialize,
        html: impl FnOnce() -> String,
    ) -> Result<()> {
        let extension = self.path.extension().unwrap_or_default();
        if extension.eq_ignore_ascii_case("json") {
            self.write(|file| {
                serde_json::to_writer(&mut *file, json)?;
                writeln!(file)
            })
        } else {
            self.write(|file| file.write_all(html().as_bytes()))
        }
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        io::ErrorKind::ResourceBusy => "choose another name",
        _ => "check the folder, and its free space",
    };
    Error::failure(format!("can't write {}: {error}; {remedy}", path.display()))
}

/// Writes a command's result to standard output. A closed pipe is no error.
pub fn to_stdout(
    write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>,
) -> Result<Ending> {
    let mut out = BufWriter::new(io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(cannot_write(Path::new("to standard output"), &error))
        }
        _ => Ok(Ending::Done),
    }
}

/// As [`to_stdout`], for text and a newline.
pub fn print(text: &str) -> Result<Ending> {
    to_stdout(|out| writeln!(out, "{text}"))
}
