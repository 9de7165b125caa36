//! Parquet files. Times are UTC nanoseconds, intervals are seconds, and addresses are strings, which DuckDB and
//! pandas both read without help.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;

use super::Sink;
use crate::column::text::to_string;
use crate::column::time::SECOND_NS;
use crate::column::{Cell, Table, Type, float_of};
use crate::query::plan::Output;

const GROUP_BYTES: usize = 8 << 20;

pub struct Parquet {
    writer: SerializedFileWriter<File>,
    kinds: Vec<Type>,
    group: Table,
    place: String,
}

impl Parquet {
    pub fn new(file: File, outputs: &[Output], place: String) -> io::Result<Self> {
        let field = |output: &Output| {
            let (physical, logical) = match output.kind {
                Type::Bool => (Physical::BOOLEAN, None),
                Type::Int => (Physical::INT64, None),
                Type::Float | Type::Interval => (Physical::DOUBLE, None),
                Type::Time => (
                    Physical::INT64,
                    Some(LogicalType::timestamp(true, TimeUnit::NANOS)),
                ),
                Type::Address | Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                Type::Bytes => (Physical::BYTE_ARRAY, None),
            };
            Schema::primitive_type_builder(&output.name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical)
                .build()
                .map(Arc::new)
        };
        let schema = Schema::group_type_builder("schema")
            .with_fields(outputs.iter().map(field).collect::<Result<_>>()?)
            .build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
        Ok(Self {
            writer,
            kinds: outputs.iter().map(|output| output.kind).collect(),
            group: Table::default(),
            place,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let (table, mut group) = (
            std::mem::take(&mut self.group),
            self.writer.next_row_group()?,
        );
        for (column, &kind) in table.columns.iter().zip(&self.kinds) {
            let mut writer = group.next_column()?.expect("the schema has every column");
            let levels = Vec::from_iter(column.cells().map(|cell| i16::from(!cell.is_null())));
            let (levels, words) = (Some(&levels[..]), column.cells().filter_map(Cell::word));
            let float = |word| {
                if kind == Type::Float {
                    float_of(word)
                } else {
                    word as f64 / SECOND_NS as f64
                }
            };
            let string = |cell: Cell<'_>| match cell.bytes() {
                Some(bytes) if kind != Type::Address => ByteArray::from(bytes.to_vec()),
                _ => to_string(kind, cell).into_bytes().into(),
            };
            match writer.untyped() {
                ColumnWriter::BoolColumnWriter(out) => {
                    out.write_batch(&Vec::from_iter(words.map(|word| word != 0)), levels, None)
                }
                ColumnWriter::Int64ColumnWriter(out) => {
                    out.write_batch(&Vec::from_iter(words), levels, None)
                }
                ColumnWriter::DoubleColumnWriter(out) => {
                    out.write_batch(&Vec::from_iter(words.map(float)), levels, None)
                }
                ColumnWriter::ByteArrayColumnWriter(out) => out.write_batch(
                    &Vec::from_iter(column.cells().filter(|cell| !cell.is_null()).map(string)),
                    levels,
                    None,
                ),
                _ => unreachable!("the schema has no other type"),
            }?;
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl Sink for Parquet {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.group.append(rows);
        Ok(if self.group.heap_bytes() < GROUP_BYTES {
            Ok(())
        } else {
            self.write_group()
        }?)
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.group.rows > 0 {
            self.write_group()?;
        }
        Ok(self.writer.finish().map(drop)?)
    }

    fn place(&self) -> &str {
        &self.place
    }
}
