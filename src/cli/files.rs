//! The small files that commands read and write, with errors that name them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::Ending;
use crate::column::time::scale_decimal;
use crate::error::{Error, Result};
use crate::input::source::{decode, without_comment};

const MAX_NAMED_TITLES: usize = 10;

/// A text file of at most `max_bytes`, compressed or not, in UTF-8 or in what its byte-order mark says. Its lines
/// end in LF, however they were saved.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        decode(Box::new(File::open(path)?))?
            .take(max_bytes + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_bytes {
            return Err(io::Error::other(format!(
                "it is larger than the limit of {}",
                bytesize::ByteSize(max_bytes)
            )));
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n"))
    };
    read().map_err(|error: io::Error| {
        Error::failure(format!("can't read {}: {error}", path.display()))
    })
}

/// A file of gaps in microseconds, one to a line, as nanoseconds. A title or header may come first.
pub fn read_gaps(path: &Path) -> Result<Vec<i64>> {
    let (text, mut gaps) = (read_text(path, 256 << 20)?, Vec::new());
    for (line, number) in text.lines().zip(1..) {
        let cell =
            without_comment(line).trim_matches(|c: char| c.is_whitespace() || "\",;".contains(c));
        match scale_decimal(cell, 1_000) {
            Some(Some(gap @ 0..)) => gaps.push(gap),
            None if cell.is_empty() => {}
            // A title can't be told from a first gap that is spoilt, such as `n/a`.
            None if gaps.is_empty()
                && cell.contains(char::is_alphabetic)
                && !cell.starts_with('#') =>
            {
                if number <= MAX_NAMED_TITLES {
                    tracing::warn!(
                        "{}, line {number}: skipped as a title or header",
                        path.display()
                    );
                }
            }
            _ => {
                return Err(Error::failure(format!(
                    "{}, line {number}: expected one gap in microseconds, 0 or more",
                    path.display()
                )));
            }
        }
    }
    gaps.iter()
        .any(|&gap| gap > 0)
        .then_some(gaps)
        .ok_or_else(|| {
            Error::failure(format!(
                "{} has no gap above zero; give one number of microseconds on each line",
                path.display()
            ))
        })
}

/// A file that is made before the work starts, so that a wrong path shows at once.
pub struct Out {
    path: PathBuf,
    file: BufWriter<File>,
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::failure(format!(
        "can't write {}: {error}; check the folder, and its free space",
        path.display()
    ))
}

impl Out {
    pub fn create(path: &Path) -> Result<Self> {
        let made = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| File::create(path));
        Ok(Self {
            path: path.into(),
            file: BufWriter::new(made.map_err(|error| unwritable(path, &error))?),
        })
    }

    pub fn write(
        &mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        write(&mut self.file)
            .and_then(|()| self.file.flush())
            .map_err(|error| unwritable(&self.path, &error))
    }

    /// Writes whichever form the file's name asks for.
    pub fn report(
        &mut self,
        json: &impl serde::Serialize,
        html: impl FnOnce() -> String,
    ) -> Result<()> {
        let is_json = self
            .path
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        self.write(|file| {
            if is_json {
                serde_json::to_writer(&mut *file, json).map(|()| writeln!(file))?
            } else {
                file.write_all(html().as_bytes())
            }
        })
    }
}

/// A closed pipe ends the command quietly.
pub fn to_stdout(
    write: impl FnOnce(&mut BufWriter<io::Stdout>) -> io::Result<()>,
) -> Result<Ending> {
    let mut out = BufWriter::new(io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(unwritable(Path::new("to standard output"), &error))
        }
        _ => Ok(Ending::Done),
    }
}

pub fn print(text: &str) -> Result<Ending> {
    to_stdout(|out| writeln!(out, "{text}"))
}
