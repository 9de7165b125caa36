//! Linux's cooked headers, which stand in for the link's own in a capture of every interface.

use etherparse::EtherType;

use super::{ETHERNET, Header, MAC_BYTES, MAX_802_3_LENGTH, NextHeader, RADIOTAP, SLL2};
use crate::input::packet::bytes::{be16, be32};

// Linux's numbers for hardware types and pseudo-protocols.
const ARPHRD_RADIOTAP: u16 = 803;
const ARPHRD_NETLINK: u16 = 824;
pub const ETH_P_ALL: u16 = 3;
const ETH_P_802_2: u16 = 4;

/// Only version 2 has this field.
const INTERFACE_INDEX: usize = 4;

/// The offsets of the fields in one version of the header.
pub struct CookedLayout {
    protocol: usize,
    hardware_type: usize,
    /// The low byte of the address's length.
    address_len: usize,
    address: usize,
    end: usize,
}

pub const SLL_LAYOUT: CookedLayout = CookedLayout {
    protocol: 14,
    hardware_type: 2,
    address_len: 5,
    address: 6,
    end: 16,
};

pub const SLL2_LAYOUT: CookedLayout = CookedLayout {
    protocol: 0,
    hardware_type: 8,
    address_len: 11,
    address: 12,
    end: 20,
};

impl CookedLayout {
    /// Where the sender's address is, if it has the length of a MAC address.
    pub(super) fn src_mac_offset(&self, bytes: &[u8]) -> Option<usize> {
        (bytes.get(self.address_len) == Some(&MAC_BYTES)).then_some(self.address)
    }

    pub(super) fn next_header(&self, bytes: &[u8]) -> Option<NextHeader> {
        let header = match (
            be16(bytes, self.hardware_type)?,
            be16(bytes, self.protocol)?,
        ) {
            (ARPHRD_RADIOTAP, _) => Header::Link(RADIOTAP),
            // Netlink numbers its own protocols.
            (ARPHRD_NETLINK, _) => return None,
            (_, ETH_P_ALL) => Header::Link(ETHERNET),
            (_, ETH_P_802_2) => Header::Llc,
            (_, ..=MAX_802_3_LENGTH) => return None,
            (_, ether_type) => Header::Ether(EtherType(ether_type)),
        };
        header.after(self.end)
    }
}

/// The interface that a frame passed. A version 2 header has the kernel's index of it, which says more than the number
/// that the capture file `recorded`.
#[inline]
pub fn interface(frame: &[u8], link: u16, recorded: u32) -> Option<u32> {
    if link == SLL2 {
        be32(frame, INTERFACE_INDEX)
    } else {
        Some(recorded)
    }
}
