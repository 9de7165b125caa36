//! One line of a text trace, for work that takes packets one at a time.

/// A TCP or UDP line. What its kind lacks is `None`, or else 0.
#[derive(Clone, Copy)]
pub struct LinePacket {
    pub proto: u8,
    /// As a column holds them.
    pub src: i64,
    pub dst: i64,
    pub src_port: u16,
    pub dst_port: u16,
    pub payload_len: Option<u32>,
    pub flags: Option<u16>,
    pub seq: u32,
    pub ack: u32,
}
