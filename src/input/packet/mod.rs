//! Frame bytes to header fields. One pass finds where each layer starts; a field is then read only if it is asked for.

mod columns;
mod dns;
mod fields;
mod ip;
mod link;

pub use columns::PacketColumn;
pub use fields::{Frame, flow_id, read, tcp_flag};
pub use ip::{Layers, TCP, UDP};
pub use link::{ETHERNET, is_known_link};
#[cfg(target_os = "linux")]
pub use link::{RADIOTAP, RAW_IP};

#[inline]
fn be16(bytes: &[u8], at: usize) -> Option<u16> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u16::from_be_bytes)
}

#[inline]
fn be32(bytes: &[u8], at: usize) -> Option<u32> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u32::from_be_bytes)
}
