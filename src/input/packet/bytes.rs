//! Numbers at an offset in a frame. Each is `None` if the frame ends before it does.

#[inline]
pub fn be16(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[inline]
pub fn le16(bytes: &[u8], offset: usize) -> Option<u16> {
    be16(bytes, offset).map(u16::swap_bytes)
}

#[inline]
pub fn be32(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}
