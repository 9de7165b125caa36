//! Rows that wait for the watermark, and leave in order of their rowtime and then of arrival.
//!
//! They wait in blocks, each in order, and blocks are merged only as their rows leave. So the work is the same however
//! far new rows overtake those that are held.

use std::collections::BTreeMap;

use crate::column::time::{END, START};
use crate::column::{Column, NarrowTable, Table, is_rising};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::charged::Charged;
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::emit::{Emit, emit_all, emit_rows};
use crate::query::exec::sorting::{ascending, sort_by_column, sorted_order};

/// A block takes more rows until it has this many. Smaller ones would cost more to pass on than to copy.
const MIN_BLOCK_ROWS: usize = 512;

/// Once this many rows wait, a new block will be out of the cache before it leaves, and is worth making narrow.
const MIN_ROWS_TO_NARROW: usize = 1 << 16;

pub struct Hold {
    /// With no rowtime, rows wait for the end of the input.
    rowtime_column: Option<usize>,
    /// None is empty.
    blocks: BTreeMap<BlockKey, Block>,
    /// That of the block which came last. The block may have left.
    newest: BlockKey,
    rows: usize,
}

enum Block {
    Plain(Charged<Table>),
    Narrow(Charged<NarrowTable>),
}

/// The order of the fields is the order of the blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BlockKey {
    first_rowtime: i64,
    /// Counts the blocks as they come.
    arrival: u64,
}

/// Leaving rows of blocks that overlap in time.
struct Overlap {
    /// By their blocks' arrivals.
    parts: BTreeMap<u64, Charged<Table>>,
    /// No row of theirs comes after this in the order.
    bound: BlockKey,
}

impl Hold {
    pub fn new(rowtime_column: Option<usize>) -> Self {
        Self {
            rowtime_column,
            blocks: BTreeMap::new(),
            newest: BlockKey::LEAST,
            rows: 0,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// [`END`] if it holds no row that has one.
    pub fn first_rowtime(&self) -> i64 {
        let first = self.blocks.first_key_value();
        first.map_or(END, |(key, _)| key.first_rowtime)
    }

    /// Empty if there is no rowtime.
    fn rowtimes<'a>(&self, table: &'a Table) -> &'a [i64] {
        self.rowtime_column
            .map_or(&[], |column| table.columns[column].words())
    }

    pub fn push(&mut self, account: &Account, table: &Table) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        let mut block = Charged::empty(account);
        let newest = self.blocks.get(&self.newest);
        if matches!(newest, Some(Block::Plain(newest)) if newest.rows < MIN_BLOCK_ROWS)
            && let Some(Block::Plain(newest)) = self.blocks.remove(&self.newest)
        {
            block = newest;
        }
        block.append(table)?;
        if let Some(column) = self.rowtime_column
            && !is_rising(self.rowtimes(&block))
        {
            block = sort_by_column(account, &block, column)?;
        }
        self.newest = self.key_of(&block, self.newest.arrival + 1);
        let block = if self.rows >= MIN_ROWS_TO_NARROW && block.rows >= MIN_BLOCK_ROWS {
            let narrow = Charged::build(account, block.heap_bytes() / 2, || {
                Ok(NarrowTable::of(&block))
            });
            Block::Narrow(narrow?)
        } else {
            Block::Plain(block)
        };
        self.blocks.insert(self.newest, block);
        self.rows += table.rows;
        Ok(())
    }

    fn key_of(&self, block: &Table, arrival: u64) -> BlockKey {
        BlockKey {
            first_rowtime: self.rowtimes(block).first().copied().unwrap_or(END),
            arrival,
        }
    }

    /// Takes out the rows whose rowtime is below `watermark`. With none, the table has no columns.
    pub fn release(&mut self, account: &Account, watermark: i64) -> Result<Charged<Table>> {
        let mut all = Charged::empty(account);
        self.release_to(account, watermark, &mut |table| all.append(&table))?;
        Ok(all)
    }

    /// Emits the rows whose rowtime is below `watermark`.
    pub fn release_to(&mut self, account: &Account, watermark: i64, emit: Emit<'_>) -> Result<()> {
        let mut overlap = Overlap {
            parts: BTreeMap::new(),
            bound: BlockKey::LEAST,
        };
        while let Some(first) = self.blocks.first_entry()
            && (first.key().first_rowtime < watermark || watermark == END)
        {
            let (key, block) = first.remove_entry();
            if key > overlap.bound {
                self.emit_merged(account, std::mem::take(&mut overlap.parts), emit)?;
            }
            let block = match block {
                Block::Plain(table) => table,
                Block::Narrow(narrow) => Charged::adopt(account, narrow.to_table())?,
            };
            let leaving = self.split_off_leaving(account, key.arrival, block, watermark)?;
            overlap.bound = overlap.bound.max(BlockKey {
                first_rowtime: self.rowtimes(&leaving).last().copied().unwrap_or(END),
                ..key
            });
            overlap.parts.insert(key.arrival, leaving);
        }
        self.emit_merged(account, overlap.parts, emit)
    }

    /// Returns a block's rows whose rowtime is below `watermark`, and holds the others again.
    fn split_off_leaving(
        &mut self,
        account: &Account,
        arrival: u64,
        mut block: Charged<Table>,
        watermark: i64,
    ) -> Result<Charged<Table>> {
        let mut rows = block.rows;
        if watermark != END {
            let rowtimes = self.rowtimes(&block);
            rows = rowtimes.partition_point(|&rowtime| rowtime < watermark);
        }
        self.rows -= rows;
        let leaving = block.split_front(account, rows);
        if block.rows > 0 {
            // A few rows that stay for long must not keep the whole block alive.
            block.grow(0, |table| {
                table.columns = table.columns.iter().map(Column::compacted).collect();
            })?;
            let key = self.key_of(&block, arrival);
            if arrival == self.newest.arrival {
                self.newest = key;
            }
            self.blocks.insert(key, Block::Plain(block));
        }
        Ok(leaving)
    }

    fn emit_merged(
        &self,
        account: &Account,
        parts: BTreeMap<u64, Charged<Table>>,
        emit: Emit<'_>,
    ) -> Result<()> {
        let Some(column) = self.rowtime_column.filter(|_| parts.len() > 1) else {
            return parts.values().try_for_each(|part| emit_all(part, emit));
        };
        let mut all = Charged::empty(account);
        for part in parts.into_values() {
            all.absorb(part)?;
        }
        let order = sorted_order(account, all.rows, &ascending([&all.columns[column]]))?;
        emit_rows(account, &all, &order, emit)
    }
}

impl BlockKey {
    const LEAST: Self = Self {
        first_rowtime: START,
        arrival: 0,
    };
}

#[cfg(feature = "agents")]
impl Hold {
    pub fn save(&self, writer: &mut StateWriter) {
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_unstable_by_key(|(key, _)| key.arrival);
        writer.put(&blocks.len());
        for (_, block) in blocks {
            match block {
                Block::Plain(table) => writer.put(&**table),
                Block::Narrow(narrow) => writer.put(&narrow.to_table()),
            }
        }
    }

    pub fn load(&mut self, account: &Account, reader: &mut StateReader<'_>) -> Result<()> {
        for _ in 0..reader.get::<usize>()? {
            self.push(account, &*reader.get_table(account)?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::memory::Pool;

    fn table_of(rows: &[(i64, i64)]) -> Table {
        let (times, numbers): (Vec<i64>, Vec<i64>) = rows.iter().copied().unzip();
        Table::new(rows.len(), vec![times.into(), numbers.into()])
    }

    #[test]
    fn rows_leave_as_a_stable_sort_would_give_them() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let account = Account::for_query(&Pool::unlimited());
        // A long delay has blocks made narrow.
        for (jitter, delay) in [(1, 0), (3, 0), (40, 0), (400, 0), (3, 170)] {
            let mut hold = Hold::new(Some(0));
            let mut expected = Vec::new();
            let mut released = Table::default();
            for batch in 0..=200 {
                let start = 2 * batch + rng.random_range(0..jitter);
                let rows: Vec<(i64, i64)> = (0..rng.random_range(0..900))
                    .map(|row| (start + rng.random_range(0..jitter + 2), 1_000 * batch + row))
                    .collect();
                hold.push(&account, &table_of(&rows)).unwrap();
                expected.extend(rows);
                let watermark = if batch == 200 {
                    END
                } else {
                    batch / 4 * 8 - 2 * delay
                };
                released.append(&hold.release(&account, watermark).unwrap());
                assert_eq!(released.rows + hold.rows(), expected.len());
            }
            expected.sort_unstable();
            for (column, expected) in released.columns.iter().zip(table_of(&expected).columns) {
                assert_eq!(column.words(), expected.words());
            }
        }
    }

    #[test]
    fn rows_that_overtake_all_others_move_none_of_them() {
        let account = Account::for_query(&Pool::unlimited());
        let mut hold = Hold::new(Some(0));
        let later = table_of(&[(100, 0); MIN_BLOCK_ROWS]);
        hold.push(&account, &later).unwrap();
        for time in 0..3 {
            hold.push(&account, &table_of(&[(time, 0); MIN_BLOCK_ROWS]))
                .unwrap();
        }
        let mut last = Table::default();
        let mut keep = |table| {
            last = table;
            Ok(())
        };
        hold.release_to(&account, END, &mut keep).unwrap();
        assert!(std::ptr::eq(
            last.columns[0].words(),
            later.columns[0].words()
        ));
    }
}
