//! Apple's PKTAP header, which comes before a frame of any other link type.

use super::{Header, NextHeader};
use crate::input::packet::bytes::be32;

// Offsets in the header.
const HEADER_LENGTH: usize = 0;
const RECORD_TYPE: usize = 4;
const LINK_TYPE: usize = 8;

/// The length of the first version. Later ones add fields at the end.
const MIN_HEADER_BYTES: u16 = 108;
/// The one type of record that a frame follows.
const PACKET_RECORD: u32 = 1;

pub(super) fn next_header(bytes: &[u8]) -> Option<NextHeader> {
    // The fields are in the writer's byte order, which the record's type tells.
    let is_big_endian = be32(bytes, RECORD_TYPE)? == PACKET_RECORD;
    let field = |offset| {
        let value = be32(bytes, offset)?;
        Some(if is_big_endian {
            value
        } else {
            value.swap_bytes()
        })
    };
    let header_bytes = u16::try_from(field(HEADER_LENGTH)?).ok()?;
    if field(RECORD_TYPE)? != PACKET_RECORD || header_bytes < MIN_HEADER_BYTES {
        return None;
    }
    let link = u16::try_from(field(LINK_TYPE)?).ok()?;
    Header::Link(link).after(header_bytes.into())
}
