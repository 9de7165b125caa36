//! The header of Linux's netfilter log: an address family, and then attributes, one of which is the packet.
//!
//! An attribute's length and type are in the byte order of the machine that logged it. Its value is big-endian.

use etherparse::EtherType;

use super::{Header, MAX_802_3_LENGTH, NextHeader};
use crate::input::packet::bytes::{be16, le16};

const FIXED_BYTES: usize = 4;
const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;

/// An attribute starts with its length, which counts these bytes but not its padding, and then its type.
const ATTRIBUTE_HEADER_BYTES: usize = 4;
const ATTRIBUTE_TYPE: usize = 2;
const ALIGNMENT_BYTES: usize = 4;
/// The top two bits of the type are flags.
const TYPE_MASK: u16 = 0x3fff;
/// Its value starts with an EtherType.
const NFULA_PACKET_HDR: u16 = 1;
const NFULA_PAYLOAD: u16 = 9;

pub(super) fn next_header(bytes: &[u8]) -> Option<NextHeader> {
    // Every type is below 256, so the first one tells the byte order.
    let is_little_endian = le16(bytes, FIXED_BYTES + ATTRIBUTE_TYPE)? & TYPE_MASK < 256;
    let read16 = if is_little_endian { le16 } else { be16 };

    let mut ether_type = None;
    let mut offset = FIXED_BYTES;
    loop {
        let len_bytes = usize::from(read16(bytes, offset)?);
        if len_bytes < ATTRIBUTE_HEADER_BYTES {
            return None;
        }
        let value_offset = offset + ATTRIBUTE_HEADER_BYTES;
        match read16(bytes, offset + ATTRIBUTE_TYPE)? & TYPE_MASK {
            NFULA_PACKET_HDR => ether_type = be16(bytes, value_offset),
            NFULA_PAYLOAD => return payload_header(bytes[0], ether_type)?.after(value_offset),
            _ => {}
        }
        offset += len_bytes.next_multiple_of(ALIGNMENT_BYTES);
    }
}

/// The EtherType may be 0 in a packet that the machine itself sent. So it decides only in the families that have no
/// one protocol, such as a bridge's.
fn payload_header(family: u8, ether_type: Option<u16>) -> Option<Header> {
    match family {
        AF_INET => Some(Header::IPV4),
        AF_INET6 => Some(Header::IPV6),
        _ => match ether_type? {
            ..=MAX_802_3_LENGTH => None,
            ether_type => Some(Header::Ether(EtherType(ether_type))),
        },
    }
}
