//! Computes the JA4 fingerprint of a ClientHello, as FoxIO's "JA4: TLS Client Fingerprinting" defines it.
//!
//! In `t13d1516h2_8daaf6152771_e5627efa2ab1`, the first part gives the transport, the highest version, whether there
//! is a name, the counts of ciphers and extensions, and the first protocol. The second is a hash of the ciphers, and
//! the third of the extensions and signature algorithms. GREASE values are ignored everywhere.

use ring::digest::{SHA256, digest};

use super::hello::{ALPN, Offer, SERVER_NAME, SSL_3_0, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3};

const FINGERPRINT_BYTES: usize = 36;

/// A count has two digits.
const MAX_COUNT: usize = 99;

/// How much of a SHA-256 hash is shown.
const HASH_BYTES: usize = 6;

/// Shown in place of the hash of an empty list.
const NO_HASH: &str = "000000000000";

/// Four digits and a separator.
const LISTED_VALUE_BYTES: usize = 5;

const SSL_2_0: u16 = 0x0002;

/// What carried a ClientHello.
#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Tcp,
    Quic,
}

/// Whether `value` is one of 0x0a0a, 0x1a1a … 0xfafa, which clients send at random and which mean nothing (RFC 8701).
pub fn is_grease(value: u16) -> bool {
    let [high, low] = value.to_be_bytes();
    high == low && low & 0x0f == 0x0a
}

pub fn fingerprint(offer: &Offer, transport: Transport) -> String {
    let mut ciphers = values_without_grease(offer.ciphers);
    let mut extensions = offer.extension_types.clone();
    extensions.retain(|&extension| !is_grease(extension));

    let mut text = String::with_capacity(FINGERPRINT_BYTES);
    text.push(match transport {
        Transport::Tcp => 't',
        Transport::Quic => 'q',
    });
    text.push_str(version_code(offer));
    text.push(if extensions.contains(&SERVER_NAME) {
        'd'
    } else {
        'i'
    });
    push_count(&mut text, ciphers.len());
    push_count(&mut text, extensions.len());
    push_protocol(
        &mut text,
        offer.protocols.first().copied().unwrap_or_default(),
    );

    text.push('_');
    ciphers.sort_unstable();
    push_hash(&mut text, &ciphers, &[]);

    // The first part covers these two, so that the hash is the same for a client wherever it connects.
    text.push('_');
    extensions.retain(|&extension| extension != SERVER_NAME && extension != ALPN);
    extensions.sort_unstable();
    push_hash(
        &mut text,
        &extensions,
        &values_without_grease(offer.signature_algorithms),
    );
    text
}

/// Reads a list of two-byte values.
fn values_without_grease(list: &[u8]) -> Vec<u16> {
    let (pairs, _odd_byte) = list.as_chunks();
    let mut values = Vec::with_capacity(pairs.len());
    for &pair in pairs {
        let value = u16::from_be_bytes(pair);
        if !is_grease(value) {
            values.push(value);
        }
    }
    values
}

fn version_code(offer: &Offer) -> &'static str {
    let highest = values_without_grease(offer.supported_versions)
        .into_iter()
        .max();
    match highest.unwrap_or(offer.legacy_version) {
        TLS_1_3 => "13",
        TLS_1_2 => "12",
        TLS_1_1 => "11",
        TLS_1_0 => "10",
        SSL_3_0 => "s3",
        SSL_2_0 => "s2",
        _ => "00",
    }
}

fn push_count(text: &mut String, count: usize) {
    let count = count.min(MAX_COUNT) as u8;
    text.push(char::from(b'0' + count / 10));
    text.push(char::from(b'0' + count % 10));
}

/// Adds the first and last characters of a protocol's name, or of its hexadecimal form if either is not alphanumeric.
fn push_protocol(text: &mut String, protocol: &[u8]) {
    let (Some(&first), Some(&last)) = (protocol.first(), protocol.last()) else {
        text.push_str("00");
        return;
    };
    if first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric() {
        text.push(char::from(first));
        text.push(char::from(last));
    } else {
        text.push(char::from(hex_digits(first)[0]));
        text.push(char::from(hex_digits(last)[1]));
    }
}

/// Adds the hash of `values` in hexadecimal, followed by an underscore and `more_values` if there are any.
fn push_hash(text: &mut String, values: &[u16], more_values: &[u16]) {
    if values.is_empty() {
        text.push_str(NO_HASH);
        return;
    }
    let mut hashed = Vec::with_capacity((values.len() + more_values.len()) * LISTED_VALUE_BYTES);
    push_list(&mut hashed, values);
    if !more_values.is_empty() {
        hashed.push(b'_');
        push_list(&mut hashed, more_values);
    }
    for &byte in &digest(&SHA256, &hashed).as_ref()[..HASH_BYTES] {
        text.extend(hex_digits(byte).map(char::from));
    }
}

fn push_list(hashed: &mut Vec<u8>, values: &[u16]) {
    for (index, value) in values.iter().enumerate() {
        if index > 0 {
            hashed.push(b',');
        }
        for byte in value.to_be_bytes() {
            hashed.extend_from_slice(&hex_digits(byte));
        }
    }
}

fn hex_digits(byte: u8) -> [u8; 2] {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    [
        DIGITS[usize::from(byte >> 4)],
        DIGITS[usize::from(byte & 0x0f)],
    ]
}
