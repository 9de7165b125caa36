//! Rows that wait for the watermark, in order of their mark and then of arrival.

use crate::column::time::END;
use crate::column::{Direction, Table, sort};

#[derive(Clone)]
pub struct Hold {
    /// With no mark, rows wait for the end.
    mark: Option<usize>,
    pub table: Table,
}

impl Hold {
    pub fn new(mark: Option<usize>) -> Self {
        Self {
            mark,
            table: Table::default(),
        }
    }

    fn marks<'a>(&self, table: &'a Table) -> &'a [i64] {
        self.mark
            .filter(|_| table.rows > 0)
            .map_or(&[], |mark| table.columns[mark].words())
    }

    /// Only the held rows that the new ones overtake are sorted again.
    pub fn push(&mut self, table: &Table) {
        let (held, new) = (self.marks(&self.table), self.marks(table));
        let Some(mark) = self
            .mark
            .filter(|_| !new.is_empty() && (!new.is_sorted() || held.last() > new.first()))
        else {
            return self.table.append(table);
        };
        let least = new.iter().min();
        let settled = held.partition_point(|mark| Some(mark) <= least);
        let mut mixed = self.table.slice(settled..self.table.rows);
        mixed.append(table);
        mixed = mixed.take(&sort(mixed.rows, [(&mixed.columns[mark], Direction::default())]).order);
        self.table = self.table.slice(0..settled);
        self.table.append(&mixed);
    }

    /// Takes out the rows whose mark is below `watermark`.
    pub fn release(&mut self, watermark: i64) -> Table {
        let rows = if watermark == END {
            self.table.rows
        } else {
            self.marks(&self.table)
                .partition_point(|&mark| mark < watermark)
        };
        self.table.split_front(rows)
    }

    /// The memory held, and the room that sorting it will take.
    pub fn heap_bytes(&self) -> usize {
        3 * self.table.heap_bytes() + 24 * self.table.rows
    }
}
