//! Encodes one row group of a Parquet file, a little at a time.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::errors::Result;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};

use super::parquet_encoding::write_column;
use crate::column::{Column, Table, Type};
use crate::memory::Reservation;

/// A row group that has all of its rows.
pub struct EncodingGroup {
    /// Its rows, in two parts. A column loses its values as they are encoded.
    tables: [Table; 2],
    /// The columns that have been encoded so far.
    chunks: Vec<(Bytes, ColumnCloseResult)>,
    /// The next column, once it is begun.
    open: Option<(ColumnWriter<'static>, Pages)>,
    /// The charge for all of these.
    _memory: Reservation,
}

/// The pages of one column. The library's own page writer borrows its buffer, and so can't be kept between two writes.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.0.lock()).write_page(page)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Pages {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(TrackedWrite::new(Vec::new()))))
    }

    fn into_bytes(self) -> Result<Bytes> {
        let written = std::mem::replace(&mut *self.0.lock(), TrackedWrite::new(Vec::new()));
        Ok(written.into_inner()?.into())
    }
}

impl EncodingGroup {
    pub fn new(tables: [Table; 2], memory: Reservation) -> Self {
        Self {
            tables,
            chunks: Vec::new(),
            open: None,
            _memory: memory,
        }
    }

    /// Encodes up to so many values, of columns of these types. After the last it adds itself to the file, and is gone.
    pub fn encode(
        mut self,
        mut values: usize,
        kinds: &[Type],
        file: &mut SerializedFileWriter<File>,
    ) -> Result<Option<Self>> {
        while let Some(&kind) = kinds.get(self.chunks.len()) {
            let index = self.chunks.len();
            let (mut writer, pages) = self.open.take().unwrap_or_else(|| {
                let pages = Pages::new();
                let column = file.schema_descr().column(index);
                let properties = file.properties().clone();
                let writer = get_column_writer(column, properties, Box::new(pages.clone()));
                (writer, pages)
            });
            for table in self.tables.iter_mut().filter(|table| table.rows > 0) {
                let column = &mut table.columns[index];
                let rows = column.len().min(values);
                write_column(&mut writer, kind, &column.slice(0..rows))?;
                values -= rows;
                if rows < column.len() {
                    *column = column.slice(rows..column.len());
                    self.open = Some((writer, pages));
                    return Ok(Some(self));
                }
                *column = Column::default();
            }
            let metadata = writer.close()?;
            self.chunks.push((pages.into_bytes()?, metadata));
        }

        let mut group = file.next_row_group()?;
        for (bytes, metadata) in self.chunks {
            group.append_column(&bytes, metadata)?;
        }
        group.close()?;
        Ok(None)
    }
}
