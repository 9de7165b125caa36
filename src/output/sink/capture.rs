//! The sink of `-w`. Each row is one record of a capture file, with the columns of `PacketStream::RECORD_COLUMNS`.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use super::interface::{Sink, Sinks};
use super::locked_file::create_locked;
use super::rotation::Rotation;
use super::series::Series;
use super::standard_output;
use crate::column::{Cell, Table};
use crate::error::{Error, Result};
use crate::input::source::{CaptureFormat, CaptureWriter, CapturedPacket, InputHeaders};

/// A run has only one such sink, so its buffer is not charged.
const BUFFER_BYTES: usize = 64 << 10;

/// The sink for a run of one query, in the file at `path`, or on standard output if there is none. The file is made
/// when the sink is opened. With a rotation, NAME.pcap stands for NAME-TIME.pcap.
pub fn to_capture(
    path: Option<&Path>,
    rotation: Option<Rotation>,
    format: CaptureFormat,
    input_headers: Arc<InputHeaders>,
) -> Sinks {
    let path = path.map(Path::to_owned);
    let new_sink = move |out: Box<dyn Write + Send>, place: String| -> Box<dyn Sink> {
        let out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let writer = CaptureWriter::new(out, format, input_headers.clone());
        Box::new(CaptureSink { writer, place })
    };
    Box::new(move |_| {
        let Some(path) = &path else {
            refuse_terminal(&io::stdout())?;
            let out = Box::new(standard_output());
            return Ok(new_sink(out, "standard output".into()));
        };
        let failed = |error| cannot_create(path, &error);
        let Some(rotation) = &rotation else {
            let file = create(path).map_err(failed)?;
            refuse_terminal(&file)?;
            return Ok(new_sink(Box::new(file), path.display().to_string()));
        };
        let series = series_at(path);
        series.prepare().map_err(failed)?;
        let lock = series.lock().map_err(failed)?;
        series.warn_of_leftovers().map_err(failed)?;
        let (new_sink, place) = (new_sink.clone(), series.place());
        let open = move |file| {
            let _held = &lock;
            Ok(new_sink(Box::new(file), place.clone()))
        };
        Ok(rotation.sink(series, "-w", Box::new(open)))
    })
}

/// Makes or empties the file, and makes its folder if that is missing.
fn create(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    create_locked(path)
}

fn series_at(path: &Path) -> Series {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    let stem = path.file_stem().unwrap_or_default();
    let extension = path.extension().unwrap_or("pcap".as_ref());
    Series {
        folder: folder.unwrap_or(Path::new(".")).into(),
        prefix: format!("{}-", stem.display()),
        suffix: format!(".{}", extension.display()),
    }
}

fn cannot_create(path: &Path, error: &io::Error) -> Error {
    Error::failure(format!(
        "can't create {}: {error}; choose another file with -w",
        path.display()
    ))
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
