//! The column `flow_id`. People store its values, so they must never change.

use xxhash_rust::xxh3::xxh3_64;

use super::fields::{NULL_WORD, with_marked_nulls};
use crate::column::{Cell, Column, FIRST_CODE, KeyHash, intersect, mask_of_pairs, rows_in};

const MAX_RECENT_FLOWS: usize = 1 << 10;
const BLOCK_ROWS: usize = 64;
const WORD_BYTES: usize = size_of::<i64>();

/// The key where all five values are words, as with TCP and UDP over IPv4. Each is encoded as its length, and then its bytes.
#[derive(Clone, Copy)]
struct WordKey([[u8; 1 + WORD_BYTES]; 5]);

#[derive(Clone, Copy)]
struct RecentFlow {
    /// The protocol and the two endpoints.
    ends: [i64; 2],
    id: i64,
}

impl RecentFlow {
    /// No flow has a negative end.
    const NONE: Self = Self {
        ends: [-1; 2],
        id: 0,
    };
}

/// The columns that identify a flow, for the same rows. If both addresses are coded, they share a dictionary.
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
    let views = all.map(Column::view);
    let mut key = Vec::new();
    let mut id_at = |row: usize| id_of_cells(views.each_ref().map(|view| view.cell(row)), &mut key);
    let [
        Some(proto),
        Some(src),
        Some(src_port),
        Some(dst),
        Some(dst_port),
    ] = all.map(Column::words_and_codes)
    else {
        return (0..rows).map(|row| Cell::from(id_at(row))).collect();
    };
    let mut has_no_null = vec![true; rows];
    for valid in all.into_iter().filter_map(Column::valid) {
        intersect(&mut has_no_null, valid);
    }

    // An address or a code has at most 34 bits, a port 16, and a protocol 8.
    let ends_at = |row: usize| {
        let source = src[row] << u16::BITS | src_port[row];
        let destination = dst[row] << u16::BITS | dst_port[row];
        (source.min(destination), source.max(destination))
    };
    let mut ids = Vec::with_capacity(rows);
    // A key is hashed only some rows after it is written, since reading it at once would stall the processor.
    let mut keys = [WordKey::EMPTY; BLOCK_ROWS];
    while ids.len() < rows {
        let keys = &mut keys[..BLOCK_ROWS.min(rows - ids.len())];
        for (key, row) in keys.iter_mut().zip(ids.len()..) {
            key.set(proto[row], ends_at(row));
        }
        ids.extend(keys.iter().map(|key| hash(key.0.as_flattened())));
    }

    let mut is_other = mask_of_pairs(src, dst, |src, dst| src.max(dst) >= FIRST_CODE);
    for (is_other, has_no_null) in is_other.iter_mut().zip(&has_no_null) {
        *is_other |= !has_no_null;
    }
    let other_rows = rows_in(&is_other);
    // A flow's packets come close together, and finding its id among the recent ones is quicker than encoding strings.
    let places = other_rows.len().next_power_of_two().min(MAX_RECENT_FLOWS);
    let mut recent = vec![RecentFlow::NONE; places];
    for row in other_rows.into_iter().map(|row| row as usize) {
        if !has_no_null[row] {
            ids[row] = id_at(row).unwrap_or(NULL_WORD);
            continue;
        }
        let (low, high) = ends_at(row);
        let ends = [low << u8::BITS | proto[row], high];
        let hash = KeyHash::new(0).with_word(ends[0].wrapping_add(high));
        let flow = &mut recent[hash.bits() as usize & (places - 1)];
        if flow.ends != ends {
            let id = id_at(row).unwrap_or(NULL_WORD);
            *flow = RecentFlow { ends, id };
        }
        ids[row] = flow.id;
    }
    with_marked_nulls(ids)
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

impl WordKey {
    const EMPTY: Self = Self([[WORD_BYTES as u8; 1 + WORD_BYTES]; 5]);

    /// `low` and `high` each have an address above a port.
    #[inline(always)]
    fn set(&mut self, proto: i64, (low, high): (i64, i64)) {
        let words = [
            proto,
            low >> u16::BITS,
            low & i64::from(u16::MAX),
            high >> u16::BITS,
            high & i64::from(u16::MAX),
        ];
        for (encoded, word) in self.0.iter_mut().zip(words) {
            encoded[1..].copy_from_slice(&word.to_be_bytes());
        }
    }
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
