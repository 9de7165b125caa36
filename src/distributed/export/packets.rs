//! Writes the packets as gzipped JSON lines, in weirq's merged order.
//!
//! Each line carries weirq's own decision on lateness and its own watermark, so a stray time can't make Flink drop
//! packets that weirq keeps. Flink never splits a gzipped file, and so reads it in order.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::form::Form;
use super::interval::MILLISECOND_NS;
use crate::catalog::{NUMBER, ON_TIME, RowOrder, Source, Stream, TS};
use crate::column::text::print_integer;
use crate::column::{Cell, Selection, Table};
use crate::error::{Error, Result};
use crate::input::source::{Batch, Feed, PacketStream, Progress};

/// The name of the column that says `tcp` or `udp`, or is NULL for a packet of neither stream.
pub const STREAM_COLUMN: &str = "stream";

/// The schema positions of the columns that are written whatever the queries read. They come first, in this order.
pub const REQUIRED_COLUMNS: [usize; 3] = [ON_TIME, NUMBER, TS];

// Where those three are in a scanned table.
const ON_TIME_INDEX: usize = 0;
const NUMBER_INDEX: usize = 1;
const TS_INDEX: usize = 2;

/// The name in Flink of the column at `position` of a stream's schema.
pub fn column_name(stream: &Stream, position: usize) -> &str {
    // These two have no name in weirq's SQL.
    match position {
        ON_TIME => "ts_unless_late",
        NUMBER => "packet",
        _ => &stream.fields()[position].name,
    }
}

/// Reads `feed` to its end, and writes the columns at `positions` of the packets' schema, which must begin with
/// [`REQUIRED_COLUMNS`]. `prepare` sees each batch first.
pub fn write_packets(
    feed: &Feed,
    prepare: &mut dyn FnMut(&Batch),
    positions: &[usize],
    file: impl Write,
) -> Result<()> {
    let encoder = LineEncoder {
        packets: PacketStream::Packets.schema(),
        substreams: vec![PacketStream::Tcp.schema(), PacketStream::Udp.schema()],
        positions,
    };
    let mut writer = BufWriter::new(GzEncoder::new(file, Compression::fast()));
    while feed.read(usize::MAX)? != Progress::Ended {
        while let Some(batch) = feed.pop(usize::MAX) {
            batch.count_as_read();
            prepare(&batch);
            let lines = encoder.encode(&batch)?;
            writer.write_all(&lines).map_err(write_error)?;
        }
    }
    let gzip = writer
        .into_inner()
        .map_err(|error| write_error(error.into()))?;
    gzip.finish().map_err(write_error)?;
    Ok(())
}

fn write_error(error: io::Error) -> Error {
    Error::failure(format!(
        "can't write the packets: {error}; check the free space"
    ))
}

/// Turns batches into lines of JSON. It holds what is the same for all of them.
struct LineEncoder<'a> {
    /// The stream of all packets.
    packets: Arc<Stream>,
    /// The streams that hold some of the packets. No packet is in two.
    substreams: Vec<Arc<Stream>>,
    /// The columns to write, by their positions in the schema.
    positions: &'a [usize],
}

impl LineEncoder<'_> {
    /// A line for each packet of the batch.
    fn encode(&self, batch: &Batch) -> Result<Vec<u8>> {
        let all_rows = Selection::from(0..batch.len());
        let source = batch.select(&all_rows);
        let mut table = Table::default();
        source.scan(
            &self.packets,
            self.positions,
            RowOrder::ByNumber,
            &mut |rows| {
                table.append(&rows);
                Ok(())
            },
        )?;
        if table.rows == 0 {
            return Ok(Vec::new());
        }
        let stream_names = self.substream_names(&source, batch)?;

        let mut lines = Vec::new();
        for (row, number) in table.columns[NUMBER_INDEX].words().iter().enumerate() {
            let packet = (number - batch.first_number()) as usize;
            open_line(
                &table,
                row,
                batch.positions()[packet],
                batch.lateness_ns(),
                &mut lines,
            )?;
            if let Some(name) = stream_names[packet] {
                write_key(STREAM_COLUMN, &mut lines);
                write_string(name, &mut lines);
            }
            for (&position, column) in self.positions.iter().zip(&table.columns) {
                self.write_member(position, column.cell(row), &mut lines);
            }
            lines.extend(b"}\n");
        }
        Ok(lines)
    }

    /// For each packet of the batch, the name of the substream that holds it.
    fn substream_names(&self, source: &impl Source, batch: &Batch) -> Result<Vec<Option<&str>>> {
        let mut names = vec![None; batch.len()];
        for stream in &self.substreams {
            source.scan(stream, &[NUMBER], RowOrder::Any, &mut |members| {
                for number in members.columns[0].words() {
                    names[(number - batch.first_number()) as usize] = Some(stream.name());
                }
                Ok(())
            })?;
        }
        Ok(names)
    }

    /// Writes the key and value of the column at `position` of the schema. Flink reads a missing key as NULL.
    fn write_member(&self, position: usize, cell: Cell<'_>, lines: &mut Vec<u8>) {
        if cell.is_null() {
            return;
        }
        write_key(column_name(&self.packets, position), lines);
        match (Form::of(self.packets.fields()[position].kind), cell) {
            (Form::Int, Cell::Word(word)) => print_integer(word, lines),
            (Form::Bool, Cell::Word(0)) => lines.extend(b"false"),
            (Form::Bool, Cell::Word(_)) => lines.extend(b"true"),
            (form, _) => write_string(&form.string(cell), lines),
        }
    }
}

/// Begins a packet's object, with the time and the watermark that Flink goes by.
fn open_line(
    table: &Table,
    row: usize,
    input_position_ns: i64,
    lateness_ns: i64,
    lines: &mut Vec<u8>,
) -> Result<()> {
    let word = |index: usize| table.columns[index].cell(row).word();
    if word(TS_INDEX).is_some_and(|time_ns| time_ns < 0) {
        // Messages count packets from 1.
        let number = word(NUMBER_INDEX).unwrap_or_default() + 1;
        return Err(Error::failure(format!(
            "packet {number} is from before 1970, and such a time can't be exported"
        )));
    }
    // A late or untimed packet takes the input's position, so that Flink does not drop it as late.
    let time_ns = word(ON_TIME_INDEX).unwrap_or(input_position_ns);
    let time_ms = time_ns.max(0) / MILLISECOND_NS;
    // A row at weirq's watermark is on time, but one at Flink's is late. So Flink's is a millisecond lower.
    let watermark_ns = input_position_ns.saturating_sub(lateness_ns);
    let watermark_ms = watermark_ns.max(0) / MILLISECOND_NS - 1;
    lines.extend(b"{\"time_ms\":");
    print_integer(time_ms, lines);
    write_key("watermark_ms", lines);
    print_integer(watermark_ms, lines);
    Ok(())
}

/// Writes a key that follows another. A column's name needs no escapes.
fn write_key(name: &str, lines: &mut Vec<u8>) {
    lines.extend(b",\"");
    lines.extend(name.as_bytes());
    lines.extend(b"\":");
}

fn write_string(text: &str, lines: &mut Vec<u8>) {
    serde_json::to_writer(lines, text).expect("a vector takes any write");
}
