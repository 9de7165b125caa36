//! Values whose memory is charged to a query's account.
//!
//! Whatever grows in an operator does so through [`Charged::grow`], in three steps: reserve an estimate, grow, and
//! settle the charge at the true size. The estimate is for one batch or slice, so nothing is charged for each row.
//!
//! A size is the memory that has been written to. A vector's spare capacity is not resident, so it does not count.

use std::ops::Deref;

use crate::column::{Column, NO_ROW, NarrowTable, Table};
use crate::error::Result;
use crate::memory::{Account, Reservation};

/// A column that outgrows its buffer is copied, and for a moment takes twice its size. It does not tell when, so this
/// share of its size is reserved for every append. The whole would refuse queries that fit. With this share, a copy
/// passes the reservation by less than a quarter.
const COLUMN_COPY_SHARE: f64 = 0.625;

/// A vector of this size or more grows by one part in [`GROWTH_PARTS`], and does not double. Its spare room is not charged,
/// and is resident if the allocator has used that memory before.
const LARGE_VECTOR_BYTES: usize = 512 << 10;
const GROWTH_PARTS: usize = 4;

/// A value that knows its size, in a time that does not depend on that size.
pub trait Measured {
    /// The heap memory that the value keeps alive.
    fn resident_bytes(&self) -> usize;
}

impl<T: Copy> Measured for Vec<T> {
    fn resident_bytes(&self) -> usize {
        size_of_val(self.as_slice())
    }
}

impl Measured for Column {
    fn resident_bytes(&self) -> usize {
        self.allocated_bytes()
    }
}

impl Measured for Table {
    fn resident_bytes(&self) -> usize {
        self.allocated_bytes()
    }
}

impl Measured for NarrowTable {
    fn resident_bytes(&self) -> usize {
        self.allocated_bytes()
    }
}

/// What `more` pushes add to a vector's memory at the peak. A vector that is reallocated is briefly held twice.
pub fn growth_bytes<T>(values: &Vec<T>, more: usize) -> usize {
    if values.len() + more > values.capacity() {
        (values.len() + more) * size_of::<T>()
    } else {
        more * size_of::<T>()
    }
}

/// Makes room for `more` pushes, in a vector that has an entry for each key or group.
pub fn reserve<T>(values: &mut Vec<T>, more: usize) {
    let is_large = size_of_val(values.as_slice()) >= LARGE_VECTOR_BYTES;
    if is_large && values.len() + more > values.capacity() {
        values.reserve_exact(more.max(values.len() / GROWTH_PARTS));
    }
}

/// The size of the columns that taking `rows` from `columns` makes. A row may be [`NO_ROW`].
pub fn take_bytes(columns: &[Column], rows: &[u32]) -> usize {
    let mut bytes = 0;
    for column in columns {
        bytes += rows.len() * (size_of::<i64>() + usize::from(column.valid().is_some()));
        if column.words_and_codes().is_none() {
            let view = column.view();
            for &row in rows.iter().filter(|&&row| row != NO_ROW) {
                bytes += view.cell(row as usize).bytes().map_or(0, <[u8]>::len);
            }
        }
    }
    bytes
}

/// A value, and a charge for its memory that ends when it is dropped. It reads as the value does.
pub struct Charged<T> {
    value: T,
    /// The charge when it was last settled. It is less than the value's size if the value shares another's buffers.
    bytes: usize,
    reservation: Reservation,
}

impl<T> Deref for Charged<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Charged<T> {
    /// Starts with no charge. The value is empty, or shares buffers that are charged elsewhere.
    pub fn new(account: &Account, value: T) -> Self {
        Self {
            value,
            bytes: 0,
            reservation: account.reservation(),
        }
    }

    pub fn charged_bytes(&self) -> usize {
        self.bytes
    }

    /// For a change that allocates nothing. Whatever it frees stays charged until the next growth.
    #[inline]
    pub fn in_place(&mut self) -> &mut T {
        &mut self.value
    }

    /// Makes another value from this one's buffers, under the same charge.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Charged<U> {
        Charged {
            value: convert(self.value),
            bytes: self.bytes,
            reservation: self.reservation,
        }
    }
}

impl<T: Measured> Charged<T> {
    /// Makes a value with `make`, which takes about `peak_bytes`, the value included.
    pub fn build(
        account: &Account,
        peak_bytes: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Self> {
        let reservation = account.try_reserve(peak_bytes)?;
        let mut charged = Self {
            value: make()?,
            bytes: peak_bytes,
            reservation,
        };
        charged.settle()?;
        Ok(charged)
    }

    /// Charges for a value that exists already, and was bounded by the size of a batch or a message.
    pub fn adopt(account: &Account, value: T) -> Result<Self> {
        Self::build(account, 0, || Ok(value))
    }

    /// Changes the value with `change`, which takes about `more_bytes` at its peak.
    #[inline]
    pub fn grow<R>(&mut self, more_bytes: usize, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.reservation.try_grow(more_bytes)?;
        let outcome = change(&mut self.value);
        self.settle()?;
        Ok(outcome)
    }

    fn settle(&mut self) -> Result<()> {
        self.bytes = self.value.resident_bytes();
        self.reservation.try_resize(self.bytes)
    }
}

impl Charged<Table> {
    /// A table with no rows, which takes its columns from the first that is appended.
    pub fn empty(account: &Account) -> Self {
        Self::new(account, Table::default())
    }

    /// A copy of some rows of `table`.
    pub fn take_from(account: &Account, table: &Table, rows: &[u32]) -> Result<Self> {
        Self::build(account, take_bytes(&table.columns, rows), || {
            Ok(table.take(rows))
        })
    }

    /// After an error the columns may differ in length, and the table must be dropped.
    pub fn append(&mut self, more: &Table) -> Result<()> {
        if more.rows == 0 && self.rows > 0 {
            return Ok(());
        }
        // Rows in shared buffers are copied out before any is added.
        let shared_bytes = self.heap_bytes().saturating_sub(self.bytes);
        if self.rows == 0 || shared_bytes > 0 {
            return self.grow(more.heap_bytes() + shared_bytes, |table| table.append(more));
        }
        // All columns outgrow their buffers at once. A reservation for each lets the pool return one column's old
        // buffer to the system before the next is copied.
        for (position, added) in (0..self.columns.len()).zip(&more.columns) {
            let copy_bytes = self.columns[position].heap_bytes() as f64 * COLUMN_COPY_SHARE;
            self.grow(added.heap_bytes() + copy_bytes as usize, |table| {
                table.columns[position].append(added);
            })?;
        }
        self.value.rows += more.rows;
        Ok(())
    }

    /// Appends a table and frees it. The first that has rows is moved, not copied.
    pub fn absorb(&mut self, more: Self) -> Result<()> {
        if self.rows == 0 {
            *self = more;
            return Ok(());
        }
        self.append(&more)
    }

    /// Removes and returns the first `rows` rows. If that is all of them, the charge goes with them. Otherwise it
    /// stays, since the two tables share their buffers.
    pub fn split_front(&mut self, account: &Account, rows: usize) -> Self {
        if rows == self.rows {
            let emptied = Self::new(account, Table::empty(self.columns.len()));
            return std::mem::replace(self, emptied);
        }
        Self::new(account, self.value.split_front(rows))
    }
}
