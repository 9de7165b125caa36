//! Reads a fuzzer's bytes as the steps of a conversation.
//!
//! A marker parts the steps, so that data can grow or shrink and leave the later steps as they were. Each step has three
//! bytes of settings, and then its data.

use memchr::memmem;

use crate::column::time::SECOND_NS;
use crate::input::protocol::Role;

const MARKER: &[u8] = b"\xfe\xfd";
const MILLISECOND_NS: i64 = SECOND_NS / 1000;
/// Late enough that all the steps of a case can go back in time, and still be after 1970.
const FIRST_TS: i64 = 1_000_000_000 * SECOND_NS;

/// Bits of [`Step::options`]. A target ignores those that mean nothing to it.
pub mod option {
    pub const FROM_SERVER: u8 = 0x01;
    /// Some bytes were not captured.
    pub const CUT: u8 = 0x02;
    pub const UDP: u8 = 0x04;
    /// The data is frames, which are put in an encrypted QUIC Initial.
    pub const SEALED: u8 = 0x08;
    /// It belongs to a second connection: over IPv6, or with another QUIC id.
    pub const OTHER: u8 = 0x10;
    pub const DNS_PORT: u8 = 0x20;
    pub const FRAGMENTED: u8 = 0x40;
    /// The data starts with TCP's flags, and a change to the acknowledgement number.
    pub const FLAGGED: u8 = 0x80;
}

/// Bits of the first byte of a [`option::FLAGGED`] step's data. They are in TCP's own places.
pub mod tcp_flags {
    pub const FIN: u8 = 0x01;
    pub const SYN: u8 = 0x02;
    pub const RST: u8 = 0x04;
    pub const ACK: u8 = 0x10;
    /// In place of the urgent flag, which the table ignores.
    pub const ZERO_WINDOW: u8 = 0x20;
}

pub struct Step<'a> {
    pub options: u8,
    pub ts: i64,
    /// The length of a gap, a QUIC packet number, or a change to TCP's sequence number.
    pub number: u8,
    pub data: &'a [u8],
}

impl Step<'_> {
    pub fn has(&self, option: u8) -> bool {
        self.options & option != 0
    }

    pub fn sender(&self) -> Role {
        if self.has(option::FROM_SERVER) {
            Role::Server
        } else {
            Role::Client
        }
    }
}

pub fn read(bytes: &[u8]) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut ts = FIRST_TS;
    let mut start = 0;
    for end in memmem::find_iter(bytes, MARKER).chain([bytes.len()]) {
        if let &[options, wait, number, ref data @ ..] = &bytes[start..end] {
            // The cube of a signed byte reaches from a millisecond to half an hour, either way.
            ts += i64::from(wait.cast_signed()).pow(3) * MILLISECOND_NS;
            steps.push(Step {
                options,
                ts,
                number,
                data,
            });
        }
        start = end + MARKER.len();
    }
    steps
}

/// The bytes of a step that comes a millisecond after the one before.
pub fn write(options: u8, number: u8, data: &[u8]) -> Vec<u8> {
    [&[options, 1, number], data, MARKER].concat()
}
