//! An index by key on a range of a table's rows, which slides forward as rows are added and dropped.
//!
//! The table is in order of time, and is a queue: its owner appends rows, and removes those that the index has dropped.
//! So the index numbers rows from the first that ever came. Each key's rows form a linked list, oldest first.

use std::collections::VecDeque;
use std::ops::Range;

use super::join::has_null;
use super::keys::{Keys, set_slot};
use crate::column::{Column, Table};
use crate::error::Result;
use crate::memory::{Account, Reservation};
use crate::query::exec::charged::Measured;

/// Memory is reserved for this many rows at a time. More would overstate the charge for a range
/// that has few keys, and fewer would update the pool more often.
const RESERVED_ROWS: usize = 4096;

/// The slot of a row with a NULL key, which is in no list.
const NO_SLOT: u32 = u32::MAX;

/// The row after the last of a list.
const END_OF_LIST: usize = usize::MAX;

/// The first and last indexed rows of one key.
#[derive(Clone, Copy)]
struct KeyRows {
    first: usize,
    last: usize,
}

#[derive(Clone, Copy)]
struct Link {
    /// The slot of the row's key.
    slot: u32,
    /// The next row of that key.
    next: usize,
}

pub struct RangeIndex {
    keys: Keys,
    /// By the key's slot.
    lists: Vec<KeyRows>,
    /// For each indexed row, from `first_indexed` on.
    links: VecDeque<Link>,
    first_indexed: usize,
    /// The number of the row at the front of the table.
    first_in_table: usize,
    /// Memory is reserved for indexing the rows before this one.
    reserved_to: usize,
    reservation: Reservation,
}

impl RangeIndex {
    pub fn new(account: &Account) -> Self {
        Self {
            keys: Keys::default(),
            lists: Vec::new(),
            links: VecDeque::new(),
            first_indexed: 0,
            first_in_table: 0,
            reserved_to: 0,
            reservation: account.reservation(),
        }
    }

    /// Drops the rows before `time`. `times` is the table's column.
    pub fn drop_before(&mut self, times: &[i64], time: i64) {
        while times
            .get(self.first_indexed - self.first_in_table)
            .is_some_and(|&held| held < time)
        {
            // A row has no link if the range passed it without ever holding it.
            if let Some(link) = self.links.pop_front()
                && link.slot != NO_SLOT
            {
                if link.next == END_OF_LIST {
                    self.keys.remove(link.slot);
                } else {
                    self.lists[link.slot as usize].first = link.next;
                }
            }
            self.first_indexed += 1;
        }
    }

    /// Adds the rows up to and at `time`. `times` and `keys` are the table's columns.
    pub fn add_through(&mut self, times: &[i64], keys: &[Column], time: i64) -> Result<()> {
        let mut row = self.first_indexed + self.links.len();
        while times
            .get(row - self.first_in_table)
            .is_some_and(|&held| held <= time)
        {
            let table_row = row - self.first_in_table;
            if row >= self.reserved_to {
                self.reserve(keys, table_row..times.len().min(table_row + RESERVED_ROWS))?;
            }
            let mut slot = NO_SLOT;
            if !has_null(keys, table_row) {
                let entry = self.keys.insert(keys, table_row);
                slot = entry.slot;
                if entry.is_new {
                    let only_row = KeyRows {
                        first: row,
                        last: row,
                    };
                    set_slot(&mut self.lists, slot, only_row);
                } else {
                    let last = std::mem::replace(&mut self.lists[slot as usize].last, row);
                    self.links[last - self.first_indexed].next = row;
                }
            }
            self.links.push_back(Link {
                slot,
                next: END_OF_LIST,
            });
            row += 1;
        }
        Ok(())
    }

    /// The table's indexed rows whose key is that of `row` in `keys`, in order.
    #[inline]
    pub fn matches(&mut self, keys: &[Column], row: usize) -> impl Iterator<Item = u32> {
        let slot = self.keys.find(keys, row);
        let mut next = slot.map_or(END_OF_LIST, |slot| self.lists[slot as usize].first);
        std::iter::from_fn(move || {
            if next == END_OF_LIST {
                return None;
            }
            let table_row = next - self.first_in_table;
            next = self.links[next - self.first_indexed].next;
            Some(table_row as u32)
        })
    }

    /// Settles the charge, and returns how many rows have been dropped since the last call. The caller must remove
    /// that many from the front of the table.
    pub fn settle(&mut self) -> Result<usize> {
        self.reserved_to = 0;
        self.reservation.try_resize(self.resident_bytes())?;
        let dropped = self.first_indexed - self.first_in_table;
        self.first_in_table = self.first_indexed;
        Ok(dropped)
    }

    /// Reserves for indexing these rows of the table, as if each had a key of its own.
    #[cold]
    fn reserve(&mut self, keys: &[Column], table_rows: Range<usize>) -> Result<()> {
        self.reserved_to = self.first_in_table + table_rows.end;
        let columns = keys
            .iter()
            .map(|key| key.slice(table_rows.clone()))
            .collect();
        let keys = Table::new(table_rows.len(), columns);
        let mut bytes = self.keys.growth_bytes(&keys);
        bytes += keys.rows * (size_of::<KeyRows>() + size_of::<Link>());
        if self.links.len() + keys.rows > self.links.capacity() {
            bytes += self.links.len() * size_of::<Link>();
        }
        self.reservation.try_resize(self.resident_bytes() + bytes)
    }

    fn resident_bytes(&self) -> usize {
        // A ring buffer writes to all its capacity in the end.
        let rows_ever = self.first_indexed + self.links.len();
        let link_bytes = self.links.capacity().min(rows_ever) * size_of::<Link>();
        self.keys.resident_bytes() + self.lists.resident_bytes() + link_bytes
    }
}
