//! Turns the keys of an ORDER BY into one string of bytes that sorts as they do.

use crate::column::Cell;
use crate::query::plan::SortKeyPart;

// The first byte of each key.
const NULL_FIRST: u8 = 0;
const NOT_NULL: u8 = 1;
const NULL_LAST: u8 = 2;

/// A string ends with two zeros. A zero within it is followed by a one, so a prefix sorts first.
const STRING_END: [u8; 2] = [0, 0];
const ESCAPED_ZERO: [u8; 2] = [0, 1];

pub fn encode(parts: &[SortKeyPart], cells: &[Cell<'_>], out: &mut Vec<u8>) {
    for (part, &cell) in parts.iter().zip(cells) {
        out.push(match cell {
            Cell::Null if part.direction.nulls_first => NULL_FIRST,
            Cell::Null => NULL_LAST,
            _ => NOT_NULL,
        });
        let start = out.len();
        match cell {
            Cell::Null => {}
            Cell::Bytes(bytes) => encode_string(bytes, out),
            Cell::Word(word) if part.is_string => encode_string(&word.to_be_bytes(), out),
            Cell::Word(word) => out.extend((word ^ i64::MIN).to_be_bytes()),
        }
        if part.direction.descending {
            for byte in &mut out[start..] {
                *byte = !*byte;
            }
        }
    }
}

fn encode_string(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        if byte == 0 {
            out.extend(ESCAPED_ZERO);
        } else {
            out.push(byte);
        }
    }
    out.extend(STRING_END);
}
