//! Builds encrypted QUIC Initial packets for tests and the fuzzer.

// The fuzzer needs only some of them.
#![cfg_attr(fuzzing, allow(dead_code))]

use ring::aead::{AES_128_GCM, Aad};

use super::keys::{Keys, MAX_NUMBER_BYTES, PROTECTED_BITS, SAMPLE_BYTES};
use super::packet::Version;
use crate::input::protocol::record::Role;
use crate::input::protocol::tls::testing::{HelloBuilder, vector8};

/// Two datagrams that each hold half of a ClientHello for `name`. Calls with one name give the same connection.
pub fn client_initials(name: &str) -> Vec<Vec<u8>> {
    let message = HelloBuilder::browser(name.as_bytes()).client_message();
    let (first, second) = message.split_at(message.len() / 2);
    let client = Sender::client(b"first id");
    vec![
        client.initial(0, &crypto(0, first)),
        client.initial(1, &crypto(first.len(), second)),
    ]
}

/// The datagram that answers [`client_initials`], with TLS 1.3 and TLS_AES_128_GCM_SHA256.
pub fn server_initial() -> Vec<u8> {
    let message = HelloBuilder::tls_1_3_server().server_message();
    Sender::server(b"first id").initial(0, &crypto(0, &message))
}

/// An Initial that holds `frames`, in the connection whose keys come from `key_id`.
pub fn sealed_initial(role: Role, key_id: &'static [u8], number: u64, frames: &[u8]) -> Vec<u8> {
    let sender = match role {
        Role::Client => Sender::client(key_id),
        Role::Server => Sender::server(key_id),
    };
    sender.initial(number, frames)
}

/// What one end puts in its headers.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub role: Role,
    pub version: u32,
    /// The id from which the keys come.
    pub key_id: &'static [u8],
    pub destination_id: &'static [u8],
    pub source_id: &'static [u8],
}

impl Sender {
    pub fn client(key_id: &'static [u8]) -> Self {
        Sender {
            role: Role::Client,
            version: 1,
            key_id,
            destination_id: key_id,
            source_id: b"",
        }
    }

    pub fn server(key_id: &'static [u8]) -> Self {
        Sender {
            role: Role::Server,
            version: 1,
            key_id,
            destination_id: b"",
            source_id: b"server id",
        }
    }

    /// A packet that holds `frames`, and only the low byte of its `number`.
    pub fn initial(&self, number: u64, frames: &[u8]) -> Vec<u8> {
        let version = Version::from_number(self.version).unwrap();
        let keys = Keys::derive(version, self.key_id, self.role);
        // The padding makes even an empty packet long enough for a sample.
        let mut payload = [frames, &[0; MAX_NUMBER_BYTES]].concat();

        let mut packet = vec![if version == Version::V2 { 0xd0 } else { 0xc0 }];
        packet.extend(self.version.to_be_bytes());
        packet.extend(vector8(self.destination_id));
        packet.extend(vector8(self.source_id));
        let token_len = 0;
        packet.push(token_len);
        packet.extend(varint(1 + payload.len() + AES_128_GCM.tag_len()));
        let number_offset = packet.len();
        packet.push(number as u8);

        keys.payload
            .seal_in_place_append_tag(keys.nonce(number), Aad::from(&packet), &mut payload)
            .unwrap();
        packet.extend(payload);
        let sample = &packet[number_offset + MAX_NUMBER_BYTES..][..SAMPLE_BYTES];
        let mask = keys.header.new_mask(sample).unwrap();
        packet[0] ^= mask[0] & PROTECTED_BITS;
        packet[number_offset] ^= mask[1];
        packet
    }
}

/// A CRYPTO frame.
pub(super) fn crypto(offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&[0x06][..], &varint(offset), &varint(bytes.len()), bytes].concat()
}

/// An integer in the form that has four bytes.
fn varint(value: usize) -> [u8; 4] {
    (0x8000_0000 | value as u32).to_be_bytes()
}
