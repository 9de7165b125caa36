//! Parquet files, in bounded memory.
//!
//! A file is a series of row groups and then a footer that describes them all. A group is written a column at a time,
//! so its rows are held until it is complete, and its entry in the footer is held until the file is. Both are charged
//! to the query. When memory is tight, groups are written early: that holds fewer rows, but makes the footer grow faster.
//!
//! Encoding a whole group takes about 50 ms, for which the query's packets would wait. So each later write encodes a little
//! more of it than that write brings, and the group is in the file before the next is complete.

use std::fs::File;
use std::io;

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::interface::Sink;
use super::parquet_encoding::schema;
use super::parquet_group::EncodingGroup;
use crate::column::{Table, Type};
use crate::memory::{Account, Pool, Reservation};
use crate::query::plan::Output;

/// The size of a row group before encoding, while memory is plentiful. Larger groups compress and scan better.
const MAX_GROUP_BYTES: usize = 8 << 20;

/// Rows are copied this much at a time, with a look at the pool in between, so that one large write can't take the pool
/// from half full to its ceiling.
const COPY_STEP_BYTES: usize = 64 << 10;

/// An estimate of what the writer keeps for each column of each row group: its metadata, statistics and page indexes.
const FOOTER_BYTES_PER_COLUMN: usize = 1 << 10;

/// A group that is written early is at least this many times the size of its entry in the footer. A smaller one would
/// free little more than it costs.
const MIN_GROUP_TO_FOOTER_RATIO: usize = 4;

/// The writer's own buffer, which is first used by the first row group.
const WRITE_BUFFER_BYTES: usize = 8 << 10;

/// A column's dictionary is given up at this size. In memory it takes several times as much.
const MAX_DICTIONARY_BYTES: usize = 256 << 10;

/// An estimate of the most that encoding one column takes: its dictionary, and the pages that wait for the dictionary.
const MAX_ENCODER_BYTES: usize = 4 << 20;

/// A write encodes as many values as it brings, one part in this many more, and this number more.
const SPARE_PARTS: usize = 8;
const SPARE_VALUES: usize = 256;

/// Writes one query's rows to one Parquet file, which can be read only once it is finished.
pub struct ParquetSink {
    writer: SerializedFileWriter<File>,
    /// The type of each column.
    kinds: Vec<Type>,
    /// The file's path, for error messages.
    place: String,
    /// The rows of the next row group so far. Appending copies a slice out of a larger table, which is then freed.
    pending: Table,
    /// The group before that, until it is in the file.
    encoding: Option<EncodingGroup>,
    account: Account,
    /// The charge for `pending`.
    group_memory: Reservation,
    /// The charge for the footer so far, and for the writer's buffer.
    footer_memory: Reservation,
}

impl ParquetSink {
    pub fn new(file: File, outputs: &[Output], place: String) -> io::Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(MAX_DICTIONARY_BYTES)
            .build();
        // This stands in until `charge_to` gives the query's own.
        let account = Account::for_query(&Pool::unlimited());
        Ok(Self {
            writer: SerializedFileWriter::new(file, schema(outputs)?.into(), properties.into())?,
            kinds: outputs.iter().map(|output| output.kind).collect(),
            place,
            pending: Table::default(),
            encoding: None,
            group_memory: account.reservation(),
            footer_memory: account.reservation(),
            account,
        })
    }

    /// What one row group adds to the footer.
    fn footer_entry_bytes(&self) -> usize {
        self.kinds.len() * FOOTER_BYTES_PER_COLUMN
    }

    fn footer_bytes(&self) -> usize {
        let groups = self.writer.flushed_row_groups().len() + usize::from(self.encoding.is_some());
        groups * self.footer_entry_bytes()
    }

    /// Whether the pending rows and `more` should be written now, rather than held.
    fn is_group_due(&self, more: &Table) -> bool {
        let group_bytes = self.pending.heap_bytes() + more.heap_bytes();
        if group_bytes >= MAX_GROUP_BYTES {
            return true;
        }
        // With groups of one small size, the footer would grow in proportion to the file. With groups as large as the
        // footer so far, both grow only as its square root.
        let min_early_bytes = MIN_GROUP_TO_FOOTER_RATIO * self.footer_entry_bytes();
        self.account.pool().is_tight() && group_bytes >= min_early_bytes.max(self.footer_bytes())
    }

    /// Adds a copy of `rows` to the pending rows.
    fn hold(&mut self, rows: &Table) -> io::Result<()> {
        let bytes = self.pending.heap_bytes() + rows.heap_bytes();
        // The columns double as they grow, and the allocator keeps the old copies for a while.
        self.group_memory
            .try_resize(2 * bytes)
            .map_err(io::Error::other)?;
        self.pending.append(rows);
        Ok(())
    }

    /// Makes the pending rows and then `more` the next row group. That frees more than it takes, so it is never refused.
    fn start_group(&mut self, more: Table) -> io::Result<()> {
        self.finish_group()?;
        let pending = std::mem::take(&mut self.pending);
        let column_bytes = (pending.heap_bytes() + more.heap_bytes()) / self.kinds.len().max(1);
        self.group_memory.resize(0);
        let held_bytes = pending.heap_bytes() + column_bytes.min(MAX_ENCODER_BYTES);
        let mut memory = self.account.reservation();
        memory.resize(held_bytes);
        // Only a group that is finished within the caller's write may keep a large table of the caller's alive.
        let is_kept = !self.account.pool().is_tight() && more.allocated_bytes() <= MAX_GROUP_BYTES;
        if is_kept {
            memory.resize(held_bytes + more.allocated_bytes());
        }
        self.encoding = Some(EncodingGroup::new([pending, more], memory));
        if !is_kept {
            self.finish_group()?;
        }
        Ok(())
    }

    fn finish_group(&mut self) -> io::Result<()> {
        self.encode(usize::MAX)
    }

    /// Encodes up to so many values of the group in hand, if there is one.
    fn encode(&mut self, values: usize) -> io::Result<()> {
        if let Some(group) = self.encoding.take() {
            self.encoding = group.encode(values, &self.kinds, &mut self.writer)?;
        }
        Ok(())
    }
}

impl Sink for ParquetSink {
    fn charge_to(&mut self, memory: &Account) {
        self.account = memory.clone();
        self.group_memory = memory.reservation();
        self.footer_memory = memory.reservation();
    }

    fn write(&mut self, rows: &Table) -> io::Result<()> {
        if self.account.pool().is_tight() {
            self.finish_group()?;
        }
        let values = rows.rows * self.kinds.len();
        self.encode(values + values / SPARE_PARTS + SPARE_VALUES)?;

        let mut rest = rows.clone();
        while rest.rows > 0 {
            if self.is_group_due(&rest) {
                // The rows that complete a group are encoded from the caller's table, with no copy.
                let room_bytes = MAX_GROUP_BYTES.saturating_sub(self.pending.heap_bytes());
                self.start_group(split_front_bytes(&mut rest, room_bytes))?;
                self.footer_memory
                    .try_resize(WRITE_BUFFER_BYTES + self.footer_bytes())
                    .map_err(io::Error::other)?;
            } else {
                self.hold(&split_front_bytes(&mut rest, COPY_STEP_BYTES))?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.pending.rows > 0 {
            self.start_group(Table::default())?;
        }
        self.finish_group()?;
        self.writer.finish()?;
        self.footer_memory.resize(0);
        Ok(())
    }

    fn place(&self) -> &str {
        &self.place
    }
}

/// Removes and returns about as many of the first rows as fit in `max_bytes`, and at least one.
fn split_front_bytes(table: &mut Table, max_bytes: usize) -> Table {
    let mut rows = table.rows;
    loop {
        let bytes = table.slice(0..rows).heap_bytes();
        if bytes <= max_bytes || rows == 1 {
            return table.split_front(rows);
        }
        // Rows differ in size, so this estimate is checked in the next round.
        let row_bytes = bytes.div_ceil(rows);
        rows = (max_bytes / row_bytes).max(1);
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::Arc;

    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;
    use crate::error::Error;

    const MIB: usize = 1 << 20;

    /// A sink of one integer column, and its file.
    fn open(pool: &Arc<Pool>) -> (ParquetSink, File) {
        let file = tempfile::tempfile().unwrap();
        let outputs = [Output {
            name: "n".into(),
            kind: Type::Int,
        }];
        let mut sink = ParquetSink::new(file.try_clone().unwrap(), &outputs, "f".into()).unwrap();
        sink.charge_to(&Account::for_query(pool));
        (sink, file)
    }

    fn numbers(range: Range<i64>) -> Table {
        let words: Vec<i64> = range.collect();
        Table::new(words.len(), vec![words.into()])
    }

    #[track_caller]
    fn assert_holds(file: File, range: Range<i64>) {
        let reader = SerializedFileReader::new(file).unwrap();
        let rows = reader.get_row_iter(None).unwrap();
        assert!(rows.map(|row| row.unwrap().get_long(0).unwrap()).eq(range));
    }

    #[test]
    fn many_sinks_write_more_than_the_ceiling_without_reaching_it() {
        let pool = Pool::new(MIB as u64);
        let mut sinks: Vec<_> = (0..10).map(|_| open(&pool)).collect();
        for start in (0..40_000).step_by(500) {
            for (sink, _) in &mut sinks {
                sink.write(&numbers(start..start + 500)).unwrap();
            }
            assert!(pool.used_bytes() > 0);
        }
        for (mut sink, file) in sinks {
            sink.finish().unwrap();
            assert_holds(file, 0..40_000);
        }
        assert_eq!(pool.used_bytes(), 0);
    }

    #[test]
    fn one_write_may_be_larger_than_the_ceiling() {
        let pool = Pool::new(MIB as u64);
        let (mut sink, file) = open(&pool);
        sink.write(&numbers(0..300_000)).unwrap();
        sink.finish().unwrap();
        assert_holds(file, 0..300_000);
    }

    #[test]
    fn a_held_slice_does_not_keep_its_table_allocated() {
        let (mut sink, _) = open(&Pool::unlimited());
        let table = numbers(0..1_000);
        sink.write(&table.slice(0..10)).unwrap();
        assert_ne!(
            sink.pending.columns[0].words().as_ptr(),
            table.columns[0].words().as_ptr()
        );
    }

    #[test]
    fn a_file_is_completed_after_its_query_is_refused_memory() {
        let pool = Pool::new(MIB as u64);
        let (mut sink, file) = open(&pool);
        sink.write(&numbers(0..100)).unwrap();
        assert!(sink.account.try_reserve(2 * MIB).is_err());

        let refusal = sink.write(&numbers(100..200)).unwrap_err();
        assert!(refusal.downcast::<Error>().is_ok());
        sink.finish().unwrap();
        assert_holds(file, 0..100);
    }

    #[test]
    fn a_split_respects_the_size_of_uneven_rows() {
        let large = [0; 1_000];
        let cells = (0..100).map(|row| if row < 10 { &large[..] } else { &[][..] });
        let column = cells.map(crate::column::Cell::Bytes).collect();
        let mut table = Table::new(100, vec![column]);
        assert_eq!(split_front_bytes(&mut table, 2_500).rows, 2);
        assert_eq!(split_front_bytes(&mut table, 0).rows, 1);
        assert_eq!(table.rows, 97);
    }
}
