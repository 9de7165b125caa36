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
        // The shift keeps it from being negative.
        Cell::Word((xxh3_64(&key) >> 1) as i64)
    };
    (0..columns.src.len()).map(id).collect()
}
