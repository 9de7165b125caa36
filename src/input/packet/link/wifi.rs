//! The header of an IEEE 802.11 frame.

use crate::input::packet::bytes::be16;

// Bits of the header's first byte.
/// The protocol version, the type, and the bit of the subtype that says that there is no data.
const KIND_MASK: u8 = 0x4f;
const DATA_KIND: u8 = 0x08;
/// Set in the types of control and extension frames, which lack the usual addresses.
const CONTROL_TYPE: u8 = 0x04;
const QOS_SUBTYPE: u8 = 0x80;

// Bits of its second byte.
const TO_DISTRIBUTION: u8 = 0x01;
const FROM_DISTRIBUTION: u8 = 0x02;
const PROTECTED: u8 = 0x40;
const HAS_HT_CONTROL: u8 = 0x80;

/// Set in the QoS field if the body is an aggregate, whose first subframe has a header of its own.
const IS_AGGREGATE: u8 = 0x80;

// Offsets of the four addresses. The last is there only between two access points.
const ADDRESS_1: usize = 4;
const ADDRESS_2: usize = 10;
const ADDRESS_3: usize = 16;
const ADDRESS_4: usize = 24;

const ADDRESS_BYTES: usize = 6;
const QOS_BYTES: usize = 2;
const HT_CONTROL_BYTES: usize = 4;
const SUBFRAME_HEADER_BYTES: usize = 14;
/// The sizes that a mesh's control field can have, or none.
const MESH_CONTROL_BYTES: [usize; 4] = [0, 6, 12, 18];

/// How an LLC header with SNAP starts.
const SNAP_START: u16 = 0xaaaa;

pub struct WifiHeader<'a> {
    /// The frame, from the start of the header.
    bytes: &'a [u8],
    kind: u8,
    flags: u8,
}

impl<'a> WifiHeader<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let &[kind, flags] = bytes.first_chunk()?;
        Some(Self { bytes, kind, flags })
    }

    /// Where the address of the original sender is.
    pub fn src_offset(&self) -> Option<usize> {
        let offset = if !self.has_flag(FROM_DISTRIBUTION) {
            ADDRESS_2
        } else if self.has_flag(TO_DISTRIBUTION) {
            ADDRESS_4
        } else {
            ADDRESS_3
        };
        self.has_addresses().then_some(offset)
    }

    /// Where the address of the final recipient is.
    pub fn dst_offset(&self) -> Option<usize> {
        let offset = if self.has_flag(TO_DISTRIBUTION) {
            ADDRESS_3
        } else {
            ADDRESS_1
        };
        self.has_addresses().then_some(offset)
    }

    /// Where the LLC header starts, in a data frame that is not encrypted.
    pub fn llc_offset(&self) -> Option<usize> {
        if self.kind & KIND_MASK != DATA_KIND || self.has_flag(PROTECTED) {
            return None;
        }
        let mut header_bytes = ADDRESS_4;
        if self.has_flag(TO_DISTRIBUTION) && self.has_flag(FROM_DISTRIBUTION) {
            header_bytes += ADDRESS_BYTES;
        }
        let mut subframe_bytes = 0;
        if self.kind & QOS_SUBTYPE != 0 {
            if self.bytes.get(header_bytes)? & IS_AGGREGATE != 0 {
                subframe_bytes = SUBFRAME_HEADER_BYTES;
            }
            header_bytes += QOS_BYTES;
            if self.has_flag(HAS_HT_CONTROL) {
                header_bytes += HT_CONTROL_BYTES;
            }
        }
        // Some drivers pad the header to four bytes, and a mesh puts its own control field after it.
        for padded_bytes in [header_bytes, header_bytes.next_multiple_of(4)] {
            for mesh_bytes in MESH_CONTROL_BYTES {
                let offset = padded_bytes + subframe_bytes + mesh_bytes;
                if be16(self.bytes, offset) == Some(SNAP_START) {
                    return Some(offset);
                }
            }
        }
        None
    }

    fn has_addresses(&self) -> bool {
        self.kind & CONTROL_TYPE == 0
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}
