//! The packets as gzipped JSON lines, in weirq's merged order.
//!
//! Each line carries weirq's own verdict on lateness and its own watermark, so a stray time can't make Flink drop
//! packets that weirq keeps. Flink never splits a gzipped file, and so reads it in order.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::form::Form;
use super::windows::MS_NS;
use crate::catalog::{NUMBER, ON_TIME, RowOrder, Source, Stream};
use crate::column::text::print_integer;
use crate::column::{Cell, Selection};
use crate::error::{Error, Result};
use crate::input::source::{Batch, Feed, PacketStream, Progress};

/// The column that says `tcp` or `udp`.
pub const STREAM: &str = "stream";

pub fn column(stream: &Stream, field: usize) -> &str {
    match field {
        ON_TIME => "ts_unless_late",
        NUMBER => "packet",
        _ => &stream.fields()[field].name,
    }
}

/// `fields` begin with the time unless late, the number and the time.
pub fn write_packets(
    feed: &Feed,
    lateness_ns: i64,
    fields: &[usize],
    file: impl Write,
) -> Result<()> {
    let failed = |error: io::Error| {
        Error::failure(format!(
            "can't write the packets: {error}; check the free space"
        ))
    };
    let mut out = BufWriter::new(GzEncoder::new(file, Compression::fast()));
    while feed.read(usize::MAX)? != Progress::Ended {
        while let Some(batch) = feed.pop(usize::MAX) {
            batch.count();
            out.write_all(&lines(&batch, lateness_ns, fields)?)
                .map_err(failed)?;
        }
    }
    out.into_inner()
        .map_err(io::Error::from)
        .and_then(GzEncoder::finish)
        .map(drop)
        .map_err(failed)
}

fn lines(batch: &Batch, lateness_ns: i64, fields: &[usize]) -> Result<Vec<u8>> {
    let all = Selection::from(0..batch.len());
    let source = batch.select(&all);
    let packets = PacketStream::Packets.schema();
    let scan = |stream: PacketStream, fields| {
        source
            .scan(&stream.schema(), fields, RowOrder::ByNumber)
            .pop()
    };
    let (Some(table), mut out) = (scan(PacketStream::Packets, fields), Vec::new()) else {
        return Ok(Vec::new());
    };
    let mut streams = vec![None; table.rows];
    for stream in [PacketStream::Tcp, PacketStream::Udp] {
        for number in scan(stream, &[NUMBER])
            .iter()
            .flat_map(|members| members.columns[0].words())
        {
            streams[(number - table.columns[1].words()[0]) as usize] = Some(stream.name());
        }
    }
    for (row, (&position, stream)) in batch.positions().iter().zip(streams).enumerate() {
        let [on_time, number, time] = [0, 1, 2].map(|at| table.columns[at].cell(row).word());
        if time.is_some_and(|ns| ns < 0) {
            let number = number.unwrap_or_default() + 1;
            return Err(Error::failure(format!(
                "packet {number} is from before 1970, and such a time can't be exported"
            )));
        }
        let time_ms = on_time.unwrap_or(position).max(0) / MS_NS;
        let watermark_ms = position.saturating_sub(lateness_ns).max(0) / MS_NS - 1;
        out.extend(format!("{{\"time_ms\":{time_ms},\"watermark_ms\":{watermark_ms}").bytes());
        out.extend(
            stream
                .iter()
                .flat_map(|name| [",\"", STREAM, "\":\"", name, "\""])
                .flat_map(str::bytes),
        );
        for (&field, cell) in fields
            .iter()
            .zip(table.columns.iter().map(|column| column.cell(row)))
        {
            if !cell.is_null() {
                out.extend(
                    [",\"", column(&packets, field), "\":"]
                        .into_iter()
                        .flat_map(str::bytes),
                );
                match (Form::of(packets.fields()[field].kind), cell) {
                    (Form::Int, Cell::Word(word)) => print_integer(word, &mut out),
                    (Form::Bool, Cell::Word(word)) => {
                        out.extend(if word == 0 { "false" } else { "true" }.bytes())
                    }
                    (form, _) => serde_json::to_writer(&mut out, &form.string(cell))
                        .expect("a vector takes any write"),
                }
            }
        }
        out.extend(b"}\n");
    }
    Ok(out)
}
