//! Tells whether a TCP segment starts a ClientHello or a ServerHello, from its first 13 bytes at most.

use std::ops::RangeInclusive;

use super::hello::{CLIENT_HELLO, SERVER_HELLO, SSL_3_0, TLS_1_3, TLS_1_3_DRAFTS};
use super::reader::Reader;
use crate::input::protocol::record::{Recognition, Role};

/// The content type of a record that holds handshake messages.
pub const HANDSHAKE_RECORD: u8 = 22;

/// That of a record of the application's data, and the longest that such a record is (RFC 5246, section 6.2.3).
const DATA_RECORD: u8 = 23;
const MAX_ENCRYPTED_LEN: u16 = (1 << 14) + 2048;

/// The versions that a record's header may give.
pub const RECORD_VERSIONS: RangeInclusive<u16> = SSL_3_0..=TLS_1_3;

/// The lengths of a handshake record that is not encrypted (RFC 8446, section 5.1).
const RECORD_LENS: RangeInclusive<u16> = 1..=1 << 14;

/// The lengths of a hello's body, from the shortest ServerHello to full lists of both ciphers and extensions.
const HELLO_LENS: RangeInclusive<usize> = 38..=1 << 17;

/// A hello's type, length and version.
const HELLO_START_BYTES: u16 = 6;

/// The first byte of an SSL 2 record of under 1 KiB: a set bit, then the top of its length.
pub const SSL_2_FIRST_BYTES: RangeInclusive<u8> = 0x80..=0x83;

/// The fixed fields of a ClientHello in SSL 2's format, with the record's length before them.
pub const SSL_2_HEADER_BYTES: usize = 11;

/// Whether `bytes` start the first record of a client or of a server.
#[inline]
pub fn recognize(bytes: &[u8]) -> Recognition {
    let recognition = match bytes.first() {
        Some(&HANDSHAKE_RECORD) => recognize_record(bytes),
        Some(first) if SSL_2_FIRST_BYTES.contains(first) => recognize_ssl_2(bytes),
        Some(_) => return Recognition::No,
        None => None,
    };
    recognition.unwrap_or(Recognition::TooShort)
}

/// Whether `bytes` start a record of encrypted data, as they do where a capture begins after the handshake.
pub fn is_data_record(bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes);
    reader.u8() == Some(DATA_RECORD)
        && reader
            .u16()
            .is_some_and(|version| RECORD_VERSIONS.contains(&version))
        && reader.u16().is_some_and(|len| len <= MAX_ENCRYPTED_LEN)
}

/// Checks a record's header and the start of the hello in it. `None` if the bytes end first.
fn recognize_record(bytes: &[u8]) -> Option<Recognition> {
    let mut reader = Reader::new(bytes);
    let _content_type = reader.u8()?;
    let record_version = reader.u16()?;
    if !RECORD_VERSIONS.contains(&record_version) {
        return Some(Recognition::No);
    }
    let record_len = reader.u16()?;
    if !RECORD_LENS.contains(&record_len) {
        return Some(Recognition::No);
    }
    let role = match reader.u8()? {
        CLIENT_HELLO => Role::Client,
        SERVER_HELLO => Role::Server,
        _ => return Some(Recognition::No),
    };

    let is_hello = if record_len < HELLO_START_BYTES {
        // The hello's own header is split between records, so the next record's header is checked in its place.
        reader.bytes(usize::from(record_len) - 1)?;
        reader.u8()? == HANDSHAKE_RECORD && reader.u16()? == record_version
    } else {
        let hello_len = reader.u24()?;
        let version = reader.u16()?;
        HELLO_LENS.contains(&hello_len)
            && (RECORD_VERSIONS.contains(&version) || TLS_1_3_DRAFTS.contains(&version))
    };
    Some(if is_hello {
        Recognition::Yes(role)
    } else {
        Recognition::No
    })
}

/// Checks for a ClientHello in SSL 2's format that offers SSL 3 or TLS (RFC 5246, appendix E.2). `None` if the bytes
/// end first.
fn recognize_ssl_2(bytes: &[u8]) -> Option<Recognition> {
    let mut reader = Reader::new(bytes);
    let record_len = usize::from(reader.u16()? & 0x7fff);
    if reader.u8()? != CLIENT_HELLO || !RECORD_VERSIONS.contains(&reader.u16()?) {
        return Some(Recognition::No);
    }
    let ciphers_len = usize::from(reader.u16()?);
    let session_id_len = usize::from(reader.u16()?);
    let challenge_len = usize::from(reader.u16()?);

    // The record's length does not count its own two bytes.
    let fields_len = SSL_2_HEADER_BYTES - 2 + ciphers_len + session_id_len + challenge_len;
    if ciphers_len > 0 && ciphers_len.is_multiple_of(3) && fields_len == record_len {
        Some(Recognition::Yes(Role::Client))
    } else {
        Some(Recognition::No)
    }
}
