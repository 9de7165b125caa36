//! Packets for the tests of this module.

use super::{Frame, Layers, RAW_IP};

pub fn ipv4(proto: u8, data: &[u8]) -> Vec<u8> {
    let [high, low] = (20 + data.len() as u16).to_be_bytes();
    let start = [0x45, 0, high, low, 0, 1, 0, 0, 64, proto, 0, 0];
    [&start[..], &[10, 0, 0, 1], &[10, 0, 0, 2], data].concat()
}

pub fn ipv6(proto: u8, data: &[u8]) -> Vec<u8> {
    let [high, low] = (data.len() as u16).to_be_bytes();
    let start = [0x60, 0, 0, 0, high, low, proto, 64];
    [&start[..], &[1; 16], &[2; 16], data].concat()
}

pub fn udp(data: &[u8]) -> Vec<u8> {
    let [high, low] = (8 + data.len() as u16).to_be_bytes();
    [&[0, 7, 0, 9, high, low, 0, 0], data].concat()
}

/// Decodes a raw IP packet, and gives its frame to `read`.
pub fn with_frame<T>(packet: &[u8], opens_tunnels: bool, read: impl FnOnce(Frame<'_>) -> T) -> T {
    let wire_len = packet.len() as u32;
    read(Frame {
        bytes: packet,
        layers: &Layers::find(packet, wire_len, RAW_IP.into(), opens_tunnels),
        wire_len,
        link: RAW_IP.into(),
        iface: 0,
    })
}
