//! Our types as Parquet's. Times are UTC nanoseconds, intervals are seconds and addresses are strings, all of which
//! DuckDB and pandas read without help.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::schema::types::Type as Schema;

use crate::column::text::{Printer, to_string};
use crate::column::time::SECOND_NS;
use crate::column::{Cell, Column, Type, word_to_float};
use crate::query::plan::Output;

/// Values are converted this many at a time, so that the converted copies stay small.
const CHUNK_ROWS: usize = 1024;

/// The schema of a file with these columns, any of which may be NULL.
pub fn schema(outputs: &[Output]) -> Result<Schema> {
    let mut fields = Vec::new();
    for output in outputs {
        let field = Schema::primitive_type_builder(&output.name, physical_type(output.kind))
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical_type(output.kind))
            .build()?;
        fields.push(Arc::new(field));
    }
    Schema::group_type_builder("schema")
        .with_fields(fields)
        .build()
}

fn physical_type(kind: Type) -> PhysicalType {
    match kind {
        Type::Bool => PhysicalType::BOOLEAN,
        Type::Int | Type::Time | Type::WallClock => PhysicalType::INT64,
        Type::Float | Type::Interval => PhysicalType::DOUBLE,
        Type::Address | Type::Text | Type::Bytes => PhysicalType::BYTE_ARRAY,
    }
}

fn logical_type(kind: Type) -> Option<LogicalType> {
    match kind {
        Type::Time | Type::WallClock => {
            let is_utc = kind == Type::Time;
            Some(LogicalType::timestamp(is_utc, TimeUnit::NANOS))
        }
        Type::Address | Type::Text => Some(LogicalType::String),
        Type::Bool | Type::Int | Type::Float | Type::Interval | Type::Bytes => None,
    }
}

/// Adds the values of `column` to a writer for a field that [`schema`] made from `kind`.
pub fn write_column(writer: &mut ColumnWriter<'_>, kind: Type, column: &Column) -> Result<()> {
    for start in (0..column.len()).step_by(CHUNK_ROWS) {
        let end = column.len().min(start + CHUNK_ROWS);
        write_chunk(writer, kind, &column.slice(start..end))?;
    }
    Ok(())
}

fn write_chunk(writer: &mut ColumnWriter<'_>, kind: Type, column: &Column) -> Result<()> {
    // Parquet takes a definition level for each row, 0 for NULL and 1 otherwise, and only the values that are not NULL.
    let levels: Vec<i16> = match column.valid() {
        Some(valid) => valid.iter().map(|&is_valid| is_valid.into()).collect(),
        None => vec![1; column.len()],
    };
    let levels = Some(levels.as_slice());
    let words = column.cells().filter_map(Cell::word);
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => {
            let values: Vec<bool> = words.map(|word| word != 0).collect();
            writer.write_batch(&values, levels, None)?;
        }
        ColumnWriter::Int64ColumnWriter(writer) => {
            let values: Vec<i64> = words.collect();
            writer.write_batch(&values, levels, None)?;
        }
        ColumnWriter::DoubleColumnWriter(writer) => {
            let values: Vec<f64> = words.map(|word| double(kind, word)).collect();
            writer.write_batch(&values, levels, None)?;
        }
        ColumnWriter::ByteArrayColumnWriter(writer) => {
            writer.write_batch(&byte_arrays(kind, column), levels, None)?;
        }
        _ => unreachable!("the schema has no other type"),
    }
    Ok(())
}

/// A float as it is, or an interval in seconds.
fn double(kind: Type, word: i64) -> f64 {
    if kind == Type::Float {
        word_to_float(word)
    } else {
        word as f64 / SECOND_NS as f64
    }
}

/// The values that are not NULL: text and bytes as they are, or addresses as they are printed.
fn byte_arrays(kind: Type, column: &Column) -> Vec<ByteArray> {
    let cells = column.cells().filter(|cell| !cell.is_null());
    if kind != Type::Address {
        let copy = |cell: Cell<'_>| match cell.bytes() {
            Some(bytes) => bytes.to_vec().into(),
            None => to_string(kind, cell).into_bytes().into(),
        };
        return cells.map(copy).collect();
    }
    // Addresses are short, so they can share one buffer, of which the encoder's dictionary may keep all.
    let mut printer = Printer::new(kind);
    let mut text = Vec::new();
    let mut ranges = Vec::with_capacity(column.len());
    for cell in cells {
        let start = text.len();
        printer.print(cell, &mut text);
        ranges.push(start..text.len());
    }
    let text = Bytes::from(text);
    let values = ranges.into_iter().map(|range| text.slice(range).into());
    values.collect()
}
