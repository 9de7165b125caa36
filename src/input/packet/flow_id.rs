//! The column `flow_id`. People store its values, so they must never change.

use xxhash_rust::xxh3::xxh3_64;

use crate::column::{Cell, Column, FIRST_CODE, intersect, mask_of_pairs, rows_where};

/// The columns that identify a flow, for the same rows.
pub struct FiveTuple<'a> {
    pub proto: &'a Column,
    pub src: &'a Column,
    pub src_port: &'a Column,
    pub dst: &'a Column,
    pub dst_port: &'a Column,
}

/// A hash of the protocol and the two endpoints, the lesser first. It is NULL where an address is.
pub fn flow_id(columns: &FiveTuple<'_>) -> Column {
    let all = [
        columns.proto,
        columns.src,
        columns.src_port,
        columns.dst,
        columns.dst_port,
    ];
    let rows = columns.src.len();
    // All rows are first hashed as words. Those that have a NULL or a string are then hashed again.
    let mut ids = vec![0; rows];
    let mut is_done = vec![false; rows];
    if let [
        Some(proto),
        Some(src),
        Some(src_port),
        Some(dst),
        Some(dst_port),
    ] = all.map(Column::words_and_codes)
    {
        for (row, id) in ids.iter_mut().enumerate() {
            *id = id_of_words(
                proto[row],
                [src[row], src_port[row]],
                [dst[row], dst_port[row]],
            );
        }
        is_done = mask_of_pairs(src, dst, |src, dst| (src < FIRST_CODE) & (dst < FIRST_CODE));
        for valid in all.into_iter().filter_map(Column::valid) {
            intersect(&mut is_done, valid);
        }
    }

    let views = all.map(Column::view);
    let mut valid = vec![true; rows];
    let mut key = Vec::new();
    for row in rows_where(is_done.iter().map(|is_done| !is_done)) {
        let row = row as usize;
        let id = id_of_cells(views.each_ref().map(|view| view.cell(row)), &mut key);
        ids[row] = id.unwrap_or(0);
        valid[row] = id.is_some();
    }
    Column::with_nulls(ids, Some(valid))
}

/// `key` is only scratch space.
fn id_of_cells(cells: [Cell<'_>; 5], key: &mut Vec<u8>) -> Option<i64> {
    let [proto, src, src_port, dst, dst_port] = cells;
    if src.is_null() || dst.is_null() {
        return None;
    }
    let mut ends = [[src, src_port], [dst, dst_port]];
    if ends[0] > ends[1] {
        ends.reverse();
    }
    key.clear();
    proto.encode(key);
    for cell in ends.as_flattened() {
        cell.encode(key);
    }
    Some(hash(key))
}

#[inline(always)]
fn hash(key: &[u8]) -> i64 {
    // The shift keeps it from being negative.
    (xxh3_64(key) >> 1) as i64
}

/// The same hash, made faster where all five values are words, as with TCP and UDP over IPv4.
#[inline]
fn id_of_words(proto: i64, source: [i64; 2], destination: [i64; 2]) -> i64 {
    // An address has at most 34 bits, and a port 16.
    let joined = |[address, port]: [i64; 2]| address << u16::BITS | port;
    let low = joined(source).min(joined(destination));
    let high = joined(source).max(joined(destination));
    let words = [
        proto,
        low >> u16::BITS,
        low & i64::from(u16::MAX),
        high >> u16::BITS,
        high & i64::from(u16::MAX),
    ];

    // A word is encoded as its length, and then its bytes.
    const WORD_BYTES: usize = size_of::<i64>();
    let mut key = [[WORD_BYTES as u8; 1 + WORD_BYTES]; 5];
    for (encoded, word) in key.iter_mut().zip(words) {
        encoded[1..].copy_from_slice(&word.to_be_bytes());
    }
    hash(key.as_flattened())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_the_same_id_as_a_word_and_as_bytes() {
        let words = [6, 9, 4_000, 7, 80].map(|word| Column::from(vec![word]));
        let [proto, src, src_port, dst, dst_port] = &words;
        let id = |src| {
            flow_id(&FiveTuple {
                proto,
                src,
                src_port,
                dst,
                dst_port,
            })
            .words()[0]
        };
        let as_bytes = Column::repeat(Cell::Bytes(&9i64.to_be_bytes()), 1);
        assert_eq!(id(src), id(&as_bytes));
    }
}
