//! MPLS labels, and what follows the last: IP, or a pseudowire's Ethernet frame with or without a control word.
//!
//! No field says which. By RFC 4385 the first half-byte is 4 or 6 for IP and 0 for a control word, but a frame with no
//! control word starts with an address, which may be anything. Wireshark looks for addresses of known makers and a
//! known EtherType. We have no list of makers, so we check the EtherType against the bytes that follow it.

use etherparse::EtherType;

use super::{
    ETHER_TYPE_OFFSET, ETHERNET, Header, MAC_BYTES, MAX_HEADERS, MPLS, NextHeader, PPPOE_SESSION,
    TAG_BYTES, VLAN_TAGS,
};
use crate::input::packet::bytes::be16;
use crate::input::packet::ip::{IPV4_TOTAL_LENGTH, IPV6_HEADER_BYTES, IPV6_PAYLOAD_LENGTH};

const LABEL_BYTES: usize = 4;
const CONTROL_WORD_BYTES: usize = 4;
/// In the first byte of a MAC address. No sender's address has it.
const GROUP_BIT: u8 = 1;
/// Ethernet pads shorter data to this.
const MIN_DATA_BYTES: usize = 46;
/// The checksums of the inner and the outer frame, which a capture may keep.
const CHECKSUMS_BYTES: usize = 8;

/// Reads the label at the front of `bytes`.
pub(super) fn next_header(bytes: &[u8]) -> Option<NextHeader> {
    let is_last_label = bytes.get(2)? & 1 != 0;
    if !is_last_label {
        return Header::Mpls.after(LABEL_BYTES);
    }
    let contents = bytes.get(LABEL_BYTES..)?;
    let ethernet = Header::Link(ETHERNET);
    if let Some(ip) = Header::ip_at(contents, 0) {
        // An IP address can look like an EtherType, so the lengths must speak for Ethernet too.
        let is_ethernet =
            !is_whole_ip(contents) && ethernet_data(contents).is_some_and(is_whole_ip);
        return if is_ethernet { ethernet } else { ip }.after(LABEL_BYTES);
    }
    if has_control_word(contents) {
        return ethernet.after(LABEL_BYTES + CONTROL_WORD_BYTES);
    }
    ethernet_data(contents)?;
    ethernet.after(LABEL_BYTES)
}

fn has_control_word(contents: &[u8]) -> bool {
    if contents.first().is_none_or(|first| first >> 4 != 0) {
        return false;
    }
    if ethernet_data(contents).is_none() {
        return true;
    }
    // A frame with a VLAN tag can be read both ways, as the tag is as long as a control word. Most control words are
    // all zeros, and few addresses start so.
    let after_zeros = contents.strip_prefix(&[0; CONTROL_WORD_BYTES]);
    after_zeros.and_then(ethernet_data).is_some()
}

/// What follows the header and the VLAN tags, if `frame` looks like an Ethernet frame of a common protocol.
fn ethernet_data(frame: &[u8]) -> Option<&[u8]> {
    if frame.get(usize::from(MAC_BYTES))? & GROUP_BIT != 0 {
        return None;
    }
    let mut offset = ETHER_TYPE_OFFSET;
    for _ in 0..MAX_HEADERS {
        let ether_type = EtherType(be16(frame, offset)?);
        if VLAN_TAGS.contains(&ether_type) {
            offset += TAG_BYTES;
            continue;
        }
        let data = &frame[offset + size_of::<u16>()..];
        return match (ether_type, data) {
            // The versions of IP and of PPPoE, and ARP's number for Ethernet.
            (EtherType::IPV4, [0x45..=0x4f, ..])
            | (EtherType::IPV6, [0x60..=0x6f, ..])
            | (PPPOE_SESSION, [0x11, 0, ..])
            | (EtherType::ARP, [0, 1, ..])
            | (MPLS, _) => Some(data),
            _ => None,
        };
    }
    None
}

/// Whether `bytes` are an IP packet that ends where they do, but for padding and checksums.
fn is_whole_ip(bytes: &[u8]) -> bool {
    let stated_bytes = match Header::ip_at(bytes, 0) {
        Some(Header::Ip { version: 4 }) => be16(bytes, IPV4_TOTAL_LENGTH).map(usize::from),
        Some(_) => be16(bytes, IPV6_PAYLOAD_LENGTH).map(|len| usize::from(len) + IPV6_HEADER_BYTES),
        None => None,
    };
    stated_bytes.is_some_and(|stated| {
        let most_bytes = stated.max(MIN_DATA_BYTES) + CHECKSUMS_BYTES;
        (stated..=most_bytes).contains(&bytes.len())
    })
}
