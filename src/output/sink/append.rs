//! What `--append` must know of a CSV or JSON file that an earlier run left: its columns, and how its last line ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use super::lines::{Syntax, csv_header};
use crate::column::text::printable;
use crate::query::plan::Output;

/// The most that is read of the first line, and of the last.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// A line that is removed is shown up to this length.
const MAX_SHOWN_BYTES: usize = 200;

/// Whether a file is empty or has these columns, as its first line that is not blank shows.
pub fn can_take(file: &File, syntax: Syntax, outputs: &[Output]) -> io::Result<bool> {
    let mut reader = BufReader::new(file.take(MAX_LINE_BYTES));
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if reader.read_until(b'\n', &mut line)? == 0 {
            // CSV rows after blank lines would have no header.
            return Ok(syntax == Syntax::Json || file.metadata()?.len() == 0);
        }
    }
    Ok(match syntax {
        Syntax::Csv => {
            let header = csv_header(outputs);
            let lower_case_cells = |line: &[u8]| csv_cells(&line.to_ascii_lowercase());
            lower_case_cells(&line) == lower_case_cells(&header)
        }
        Syntax::Json => match json_object(&line) {
            Some(row) => {
                let has_key = |output: &Output| row.contains_key(&output.name);
                row.len() == outputs.len() && outputs.iter().all(has_key)
            }
            // The only row was cut short.
            None => line.starts_with(b"{") && !line.ends_with(b"\n"),
        },
    })
}

/// Makes the file end with a whole line. A last line that a kill, a power cut or a full disk has plainly cut short is
/// removed. One that may be whole is kept.
pub fn mend_last_line(
    mut file: &File,
    place: &str,
    syntax: Syntax,
    outputs: &[Output],
) -> io::Result<()> {
    let length = file.metadata()?.len();
    let line = unended_line(file, length)?;
    if line.is_empty() {
        return Ok(());
    }
    let shown = String::from_utf8_lossy(&line[..line.len().min(MAX_SHOWN_BYTES)]);
    let shown = printable(&shown);
    let may_be_whole = match syntax {
        Syntax::Csv => {
            let quotes = memchr::memchr_iter(b'"', &line).count();
            csv_cells(&line).len() == outputs.len()
                && quotes.is_multiple_of(2)
                && !line.contains(&0)
        }
        Syntax::Json => json_object(&line).is_some(),
    };
    if !may_be_whole {
        tracing::warn!("{place}: its last line was cut short, and is removed: {shown}");
        return file.set_len(length - line.len() as u64);
    }
    if syntax == Syntax::Csv {
        tracing::warn!(
            "{place}: its last line had no end, so its last cell may be cut short: {shown}"
        );
    }
    file.write_all(b"\n")
}

/// What follows the last newline.
fn unended_line(mut file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut end = Vec::new();
    // Nearly every file ends with a newline, which its last byte shows.
    for bytes in [1, MAX_LINE_BYTES] {
        end.clear();
        file.seek(SeekFrom::Start(length.saturating_sub(bytes)))?;
        file.read_to_end(&mut end)?;
        if let Some(newline) = memchr::memrchr(b'\n', &end) {
            return Ok(end.split_off(newline + 1));
        }
    }
    if length > MAX_LINE_BYTES {
        return Err(io::Error::other(
            "its last line is longer than the limit of 16 MiB",
        ));
    }
    Ok(end)
}

fn csv_cells(line: &[u8]) -> csv::ByteRecord {
    let mut reader = csv::Reader::from_reader(line);
    reader.byte_headers().cloned().unwrap_or_default()
}

fn json_object(line: &[u8]) -> Option<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_slice(line).ok()
}
