//! The sink of `-w`. Each row is one record of a capture file, with the columns of `PacketStream::RECORD_COLUMNS`.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use super::interface::{Sink, Sinks};
use crate::column::{Cell, Table};
use crate::error::{Error, Result};
use crate::input::source::{CaptureFormat, CaptureWriter, CapturedPacket, InputHeaders};

/// A run has only one such sink, so its buffer is not charged.
const BUFFER_BYTES: usize = 64 << 10;

/// The sink for a run of one query, in the file at `path`, or on standard output if there is none. The file is made
/// when the sink is opened.
pub fn to_capture(
    path: Option<&Path>,
    format: CaptureFormat,
    input_headers: Arc<InputHeaders>,
) -> Sinks {
    let path = path.map(Path::to_owned);
    Box::new(move |_| {
        let (out, place): (Box<dyn Write + Send>, String) = match &path {
            Some(path) => (Box::new(create(path)?), path.display().to_string()),
            None => (Box::new(io::stdout()), "standard output".into()),
        };
        if path.is_none() {
            refuse_terminal(&io::stdout())?;
        }
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        Ok(Box::new(CaptureSink {
            writer: CaptureWriter::new(out, format, input_headers.clone()),
            place,
        }))
    })
}

/// Makes or empties the file, and makes its folder if that is missing.
fn create(path: &Path) -> Result<File> {
    let cannot_create = |error| {
        Error::failure(format!(
            "can't create {}: {error}; choose another file with -w",
            path.display()
        ))
    };
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(cannot_create)?;
    }
    let file = File::create(path).map_err(cannot_create)?;
    refuse_terminal(&file)?;
    Ok(file)
}

fn refuse_terminal(out: &impl IsTerminal) -> Result<()> {
    if out.is_terminal() {
        return Err(Error::usage(
            "-w won't write packets to a terminal; name a file, or use a pipe, as in `-w - | tshark -r -`",
        ));
    }
    Ok(())
}

struct CaptureSink {
    writer: CaptureWriter<BufWriter<Box<dyn Write + Send>>>,
    /// What error messages call the output.
    place: String,
}

impl Sink for CaptureSink {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        let [times, wire_lens, ifaces, links, frames] = &rows.columns[..] else {
            unreachable!("the query gives the capture's columns");
        };
        let (wire_lens, ifaces, links) = (wire_lens.words(), ifaces.words(), links.words());
        for row in 0..rows.rows {
            let Cell::Bytes(frame) = frames.cell(row) else {
                unreachable!("every captured packet has a frame");
            };
            self.writer.write(&CapturedPacket {
                // tcpdump also writes zero for a packet with no time.
                time_ns: times.cell(row).word().unwrap_or(0),
                wire_len: wire_lens[row] as u32,
                iface: ifaces[row] as u32,
                link: links[row] as u16,
                frame,
            })?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.finish()
    }

    fn place(&self) -> &str {
        &self.place
    }

    fn flag(&self) -> &'static str {
        "-w"
    }
}
