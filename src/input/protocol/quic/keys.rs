//! Decrypts Initial packets (RFC 9001, section 5, and RFC 9369, section 3.3).
//!
//! Their keys are not secret. They come from the version, and from the destination connection id in the client's first
//! packet, or in its first after a Retry. That id is called the key id here.

use ring::aead::quic::{AES_128, HeaderProtectionKey};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, KeyType, Okm, Prk, Salt};

use super::packet::{Initial, Version};
use crate::input::protocol::record::Role;

const DRAFT_23_SALT: &[u8; 20] =
    b"\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02";
const DRAFT_29_SALT: &[u8; 20] =
    b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99";
const V1_SALT: &[u8; 20] =
    b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a";
const V2_SALT: &[u8; 20] =
    b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9";

/// The sample for header protection starts this far after the start of the packet number.
pub const MAX_NUMBER_BYTES: usize = 4;

pub const SAMPLE_BYTES: usize = 16;

/// The bits of a long header's first byte that are protected.
pub const PROTECTED_BITS: u8 = 0x0f;

/// The bits of the first byte that give the length of the packet number, less one.
const NUMBER_LEN_BITS: u8 = 0x03;

/// The keys of the Initial packets that one end sends.
pub struct Keys {
    /// Masks the packet number and its length.
    pub header: HeaderProtectionKey,
    /// Encrypts the frames.
    pub payload: LessSafeKey,
    /// Combined with the packet number to make a nonce.
    iv: [u8; NONCE_LEN],
}

/// A decrypted packet.
#[derive(Debug)]
pub struct Plaintext {
    pub number: u64,
    pub frames: Vec<u8>,
}

impl Keys {
    pub fn derive(version: Version, key_id: &[u8], sender: Role) -> Self {
        let salt = match version {
            Version::Draft23 => DRAFT_23_SALT,
            Version::Draft29 => DRAFT_29_SALT,
            Version::V1 => V1_SALT,
            Version::V2 => V2_SALT,
        };
        let sender_label = match sender {
            Role::Client => "client in",
            Role::Server => "server in",
        };
        let (key_label, iv_label, header_label) = match version {
            Version::V2 => ("quicv2 key", "quicv2 iv", "quicv2 hp"),
            _ => ("quic key", "quic iv", "quic hp"),
        };

        let initial_secret = Salt::new(HKDF_SHA256, salt).extract(key_id);
        let secret = expand_label(&initial_secret, sender_label, HKDF_SHA256, |key| {
            Prk::from(key)
        });
        let header = expand_label(&secret, header_label, &AES_128, |key| {
            HeaderProtectionKey::from(key)
        });
        let payload = expand_label(&secret, key_label, &AES_128_GCM, |key| {
            UnboundKey::from(key)
        });
        let mut iv = [0; NONCE_LEN];
        expand_label(&secret, iv_label, IvLen, |key| key.fill(&mut iv))
            .expect("the IV has the length asked for");
        Keys {
            header,
            payload: LessSafeKey::new(payload),
            iv,
        }
    }

    pub fn nonce(&self, number: u64) -> Nonce {
        let mut nonce = self.iv;
        let low_bytes = &mut nonce[NONCE_LEN - size_of::<u64>()..];
        for (byte, number_byte) in low_bytes.iter_mut().zip(number.to_be_bytes()) {
            *byte ^= number_byte;
        }
        Nonce::assume_unique_for_key(nonce)
    }

    /// `None` if `packet` was not made with these keys. `next_number` is one more than its sender's largest so far.
    pub fn decrypt(&self, packet: &Initial, next_number: u64) -> Option<Plaintext> {
        let sample_offset = packet.number_offset + MAX_NUMBER_BYTES;
        let sample = packet
            .bytes
            .get(sample_offset..sample_offset + SAMPLE_BYTES)?;
        let mask = self.header.new_mask(sample).ok()?;

        let mut bytes = packet.bytes.to_vec();
        bytes[0] ^= mask[0] & PROTECTED_BITS;
        let number_len = usize::from(bytes[0] & NUMBER_LEN_BITS) + 1;
        let header_len = packet.number_offset + number_len;
        let (header, payload) = bytes.split_at_mut(header_len);

        let mut truncated_number = 0;
        for (byte, mask_byte) in header[packet.number_offset..].iter_mut().zip(&mask[1..]) {
            *byte ^= mask_byte;
            truncated_number = (truncated_number << 8) | u64::from(*byte);
        }
        let number = decode_number(truncated_number, number_len, next_number);

        let frames_len = self
            .payload
            .open_in_place(self.nonce(number), Aad::from(header), payload)
            .ok()?
            .len();
        bytes.truncate(header_len + frames_len);
        bytes.drain(..header_len);
        Some(Plaintext {
            number,
            frames: bytes,
        })
    }
}

/// Asks HKDF for as many bytes as an IV has.
struct IvLen;

impl KeyType for IvLen {
    fn len(&self) -> usize {
        NONCE_LEN
    }
}

/// HKDF-Expand-Label with an empty context (RFC 8446, section 7.1). The output borrows from this call, so `make_key`
/// turns it into the result.
fn expand_label<L: KeyType, K>(
    secret: &Prk,
    label: &str,
    key_type: L,
    make_key: impl FnOnce(Okm<L>) -> K,
) -> K {
    const PREFIX: &[u8] = b"tls13 ";
    let key_len = (key_type.len() as u16).to_be_bytes();
    let label_len = [(PREFIX.len() + label.len()) as u8];
    let context_len = [0];
    let info = [
        &key_len,
        &label_len[..],
        PREFIX,
        label.as_bytes(),
        &context_len,
    ];
    make_key(
        secret
            .expand(&info, key_type)
            .expect("no key is longer than one hash"),
    )
}

/// The packet number nearest to `expected` whose low `len` bytes are `truncated` (RFC 9000, appendix A.3).
///
/// The RFC's upper bound of 2^62 is left out. A packet moves the number by 2^32 at most, so no handshake nears it.
pub fn decode_number(truncated: u64, len: usize, expected: u64) -> u64 {
    let range = 1_u64 << (8 * len);
    let candidate = (expected & !(range - 1)) | truncated;
    if candidate.saturating_add(range / 2) <= expected {
        candidate.saturating_add(range)
    } else if candidate > expected.saturating_add(range / 2) && candidate >= range {
        candidate - range
    } else {
        candidate
    }
}
