//! How rows leave an operator: in tables of bounded size, so that no result is ever held whole a second time.

use std::ops::Range;

use super::charged::{Charged, take_bytes};
pub use crate::catalog::Emit;
use crate::column::Table;
use crate::error::Result;
use crate::memory::Account;

/// A large result is sent on in tables of about this many rows. More would spread the cost of a call further, and
/// take more memory in every operator that follows.
pub const EMIT_ROWS: usize = 1 << 15;

/// Wide rows are sent in smaller tables, of about this size. It is that of [`EMIT_ROWS`] rows of eight words.
pub const EMIT_BYTES: usize = 2 << 20;

/// Cuts `rows` into consecutive ranges of at most `max_rows`.
pub fn ranges(rows: Range<usize>, max_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(max_rows)
        .map(move |start| start..end.min(start + max_rows))
}

/// The rows of a range, as a list to take.
pub fn row_list(rows: Range<usize>) -> Vec<u32> {
    (rows.start as u32..rows.end as u32).collect()
}

/// How many rows to emit at a time, if `rows` of them take `bytes`.
pub fn rows_per_emit(rows: usize, bytes: usize) -> usize {
    let row_bytes = bytes / rows.max(1);
    (EMIT_BYTES / row_bytes.max(1)).clamp(1, EMIT_ROWS)
}

/// Cuts a result of `rows` rows into the ranges to emit. `bytes_of` gives the size of a range's rows.
pub fn slices(
    rows: usize,
    bytes_of: impl Fn(Range<usize>) -> usize,
) -> impl Iterator<Item = Range<usize>> {
    ranges(0..rows, EMIT_ROWS).flat_map(move |range| {
        let max_rows = rows_per_emit(range.len(), bytes_of(range.clone()));
        ranges(range, max_rows)
    })
}

/// Emits a table that was made for the purpose. It stays charged until the receiver is done.
pub fn emit_charged(mut table: Charged<Table>, emit: Emit<'_>) -> Result<()> {
    emit(std::mem::take(table.in_place()))
}

/// Emits all of `table`, without copying it.
pub fn emit_all(table: &Table, emit: Emit<'_>) -> Result<()> {
    for range in slices(table.rows, |range| table.slice(range).heap_bytes()) {
        emit(table.slice(range))?;
    }
    Ok(())
}

/// Emits a copy of some rows, in rising order, of a table of bounded size.
pub fn emit_rising(account: &Account, table: &Table, rows: &[u32], emit: Emit<'_>) -> Result<()> {
    // No row is taken twice, so the mean width is a safe enough guess, and it needs no pass over the strings.
    let bytes = table.heap_bytes() / table.rows.max(1) * rows.len();
    let copy = Charged::build(account, bytes, || Ok(table.take_rising(rows)))?;
    emit_charged(copy, emit)
}

/// Emits the given rows of `table`, copying one slice at a time.
pub fn emit_rows(account: &Account, table: &Table, rows: &[u32], emit: Emit<'_>) -> Result<()> {
    for range in slices(rows.len(), |range| take_bytes(&table.columns, &rows[range])) {
        emit_charged(Charged::take_from(account, table, &rows[range])?, emit)?;
    }
    Ok(())
}
