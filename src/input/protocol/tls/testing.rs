//! Builds TLS hellos for tests and the fuzzer.

// The fuzzer needs only some of them.
#![cfg_attr(fuzzing, allow(dead_code))]

use super::hello::{
    ALPN, CLIENT_HELLO, SERVER_HELLO, SERVER_NAME, SIGNATURE_ALGORITHMS, SUPPORTED_VERSIONS,
    TLS_1_2, TLS_1_3,
};
use super::recognize::HANDSHAKE_RECORD;

/// The fingerprint of [`client_hello`]. It is the worked example in the definition of JA4.
pub const CLIENT_JA4: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";

const GREASE: u16 = 0x3a3a;

/// A record with a ClientHello for `name` that offers `h2,http/1.1`.
pub fn client_hello(name: &str) -> Vec<u8> {
    record(&HelloBuilder::browser(name.as_bytes()).client_message())
}

/// A record with a ServerHello that chooses TLS 1.3 and TLS_AES_128_GCM_SHA256.
pub fn server_hello() -> Vec<u8> {
    record(&HelloBuilder::tls_1_3_server().server_message())
}

/// The fields of a hello from either end.
pub struct HelloBuilder {
    pub version: u16,
    /// Repeated to make the random.
    pub random_byte: u8,
    /// A server has one.
    pub ciphers: Vec<u16>,
    /// The type and contents of each. With none, the hello has no list.
    pub extensions: Vec<(u16, Vec<u8>)>,
}

impl HelloBuilder {
    pub fn bare(version: u16, ciphers: &[u16]) -> Self {
        HelloBuilder {
            version,
            random_byte: 7,
            ciphers: ciphers.to_vec(),
            extensions: Vec::new(),
        }
    }

    pub fn browser(name: &[u8]) -> Self {
        let ciphers = [
            GREASE, 0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc013,
            0xc014, 0x009c, 0x009d, 0x002f, 0x0035,
        ];
        let algorithms = [
            GREASE, 0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0806, 0x0601,
        ];
        let host_name = [vec![0], vector16(name)].concat();

        let mut hello = HelloBuilder::bare(TLS_1_2, &ciphers);
        hello.extensions = vec![
            (GREASE, Vec::new()),
            (SERVER_NAME, vector16(&host_name)),
            (ALPN, alpn(&[b"h2", b"http/1.1"])),
            (SIGNATURE_ALGORITHMS, vector16(&list(&algorithms))),
            (
                SUPPORTED_VERSIONS,
                vector8(&list(&[GREASE, TLS_1_3, TLS_1_2])),
            ),
        ];
        // Only the types of these are read, so their contents need not be valid.
        for extension_type in [
            0x1b, 0x33, 0x4469, 0x17, 0x2d, 0x05, 0x23, 0x12, 0xff01, 0x0b, 0x0a, 0x15,
        ] {
            hello.extensions.push((extension_type, vec![0xff; 3]));
        }
        hello
    }

    pub fn tls_1_3_server() -> Self {
        let mut hello = HelloBuilder::bare(TLS_1_2, &[0x1301]);
        hello
            .extensions
            .push((SUPPORTED_VERSIONS, list(&[TLS_1_3])));
        hello
    }

    pub fn client_message(&self) -> Vec<u8> {
        let no_compression = vector8(&[0]);
        self.message(
            CLIENT_HELLO,
            &[vector16(&list(&self.ciphers)), no_compression].concat(),
        )
    }

    pub fn server_message(&self) -> Vec<u8> {
        let no_compression = vec![0];
        self.message(
            SERVER_HELLO,
            &[list(&self.ciphers), no_compression].concat(),
        )
    }

    fn message(&self, message_type: u8, ciphers_and_compression: &[u8]) -> Vec<u8> {
        let mut body = list(&[self.version]);
        body.extend([self.random_byte; 32]);
        body.extend(vector8(b"session"));
        body.extend(ciphers_and_compression);
        if !self.extensions.is_empty() {
            let mut extensions = Vec::new();
            for (extension_type, contents) in &self.extensions {
                extensions.extend(extension_type.to_be_bytes());
                extensions.extend(vector16(contents));
            }
            body.extend(vector16(&extensions));
        }
        let len = (body.len() as u32).to_be_bytes();
        [&[message_type], &len[1..], &body].concat()
    }
}

/// A handshake record.
pub fn record(fragment: &[u8]) -> Vec<u8> {
    [vec![HANDSHAKE_RECORD, 3, 1], vector16(fragment)].concat()
}

/// The contents of an ALPN extension.
pub fn alpn(protocols: &[&[u8]]) -> Vec<u8> {
    let mut names = Vec::new();
    for protocol in protocols {
        names.extend(vector8(protocol));
    }
    vector16(&names)
}

pub fn vector8(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn vector16(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn list(values: &[u16]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_be_bytes())
        .collect()
}
