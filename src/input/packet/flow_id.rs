//! The column `flow_id`. People store its values, so they must never change.

use xxhash_rust::xxh3::xxh3_64;

use super::fields::{NULL_WORD, with_marked_nulls};
use crate::column::{Cell, Column, FIRST_CODE, KeyHash, intersect};

const MAX_RECENT_FLOWS: usize = 1 << 10;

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

    // A flow's packets come close together, and finding its id among the recent ones is quicker than hashing.
    let mut recent = vec![RecentFlow::NONE; rows.next_power_of_two().min(MAX_RECENT_FLOWS)];
    let ids = (0..rows).map(|row| {
        if !has_no_null[row] {
            return id_at(row).unwrap_or(NULL_WORD);
        }
        // An address or a code has at most 34 bits, a port 16, and a protocol 8.
        let source = src[row] << u16::BITS | src_port[row];
        let destination = dst[row] << u16::BITS | dst_port[row];
        let (low, high) = (source.min(destination), source.max(destination));
        let ends = [low << u8::BITS | proto[row], high];
        let place = KeyHash::new(0).with_word(ends[0].wrapping_add(high)).bits() as usize;
        let place = place & (recent.len() - 1);
        if recent[place].ends != ends {
            let id = if high >> u16::BITS < FIRST_CODE {
                id_of_words(proto[row], low, high)
            } else {
                id_at(row).unwrap_or(NULL_WORD)
            };
            recent[place] = RecentFlow { ends, id };
        }
        recent[place].id
    });
    with_marked_nulls(ids.collect())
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

/// The same hash, made faster where all five values are words, as with TCP and UDP over IPv4. `low` and `high` each
/// have an address above a port.
#[inline]
fn id_of_words(proto: i64, low: i64, high: i64) -> i64 {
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
