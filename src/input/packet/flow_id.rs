//! The column `flow_id`. People store its values, so they must never change.

use xxhash_rust::xxh3::xxh3_64;

use crate::column::{Cell, Column};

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
    let mut key = Vec::new();
    let id = |row| {
        if let Some(id) = id_of_words(columns, row) {
            return Cell::Word(id);
        }
        let src = columns.src.cell(row);
        let dst = columns.dst.cell(row);
        if src.is_null() || dst.is_null() {
            return Cell::Null;
        }
        let source = [src, columns.src_port.cell(row)];
        let destination = [dst, columns.dst_port.cell(row)];
        key.clear();
        columns.proto.cell(row).encode(&mut key);
        for [address, port] in [source.min(destination), source.max(destination)] {
            address.encode(&mut key);
            port.encode(&mut key);
        }
        Cell::Word(hash(&key))
    };
    (0..columns.src.len()).map(id).collect()
}

fn hash(key: &[u8]) -> i64 {
    // The shift keeps it from being negative.
    (xxh3_64(key) >> 1) as i64
}

/// The same hash, made faster where all five values are words, as with TCP and UDP over IPv4.
#[inline]
fn id_of_words(columns: &FiveTuple<'_>, row: usize) -> Option<i64> {
    let word = |column: &Column| column.cell(row).word();
    let source = [word(columns.src)?, word(columns.src_port)?];
    let destination = [word(columns.dst)?, word(columns.dst_port)?];
    let [low_address, low_port] = source.min(destination);
    let [high_address, high_port] = source.max(destination);
    let words = [
        word(columns.proto)?,
        low_address,
        low_port,
        high_address,
        high_port,
    ];

    // A word is encoded as its length, and then its bytes.
    const WORD_BYTES: usize = size_of::<i64>();
    let mut key = [[WORD_BYTES as u8; 1 + WORD_BYTES]; 5];
    for (encoded, word) in key.iter_mut().zip(words) {
        encoded[1..].copy_from_slice(&word.to_be_bytes());
    }
    Some(hash(key.as_flattened()))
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
