//! Turns the fields of two hellos into the text of a row. The text is valid UTF-8 and of bounded length.

use tls_parser::TlsCipherSuite;

use super::hello::{
    Offer, SSL_3_0, ServerHello, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3, TLS_1_3_DRAFTS,
};
use super::ja4::{self, Transport};
use crate::input::protocol::record::{Findings, Hello, Moment};

/// A longer server name is shortened. DNS allows none longer.
const MAX_NAME_BYTES: usize = 255;

/// The list of protocols ends before the one that would make it longer.
const MAX_ALPN_BYTES: usize = 1024;

/// Facebook's own numbers for drafts 23 and 26 of TLS 1.3.
const TLS_1_3_FACEBOOK_DRAFTS: [u16; 2] = [0xfb17, 0xfb1a];

/// The client's part of a row. The fields are those of [`Hello`].
#[derive(Debug, Default)]
pub struct ClientHello {
    pub server_name: Option<String>,
    alpn: Option<String>,
    ja4: Option<String>,
}

impl ClientHello {
    /// Reads a handshake message, which may be cut. `None` if it is not the start of a ClientHello.
    pub fn parse(message: &[u8], transport: Transport, findings: &mut Findings) -> Option<Self> {
        let offer = Offer::parse(message, findings)?;
        let mut hello = ClientHello {
            server_name: offer.server_name.map(|name| name_text(name, findings)),
            alpn: alpn_text(&offer.protocols, findings),
            ja4: None,
        };
        if offer.is_whole {
            hello.ja4 = Some(ja4::fingerprint(&offer, transport));
        }
        Some(hello)
    }

    pub fn into_row(self, sent: Moment, server: ServerHello) -> Hello {
        Hello {
            sent,
            server_name: self.server_name,
            alpn: self.alpn,
            version: server.version.map(version_text),
            cipher: server.cipher.map(cipher_text),
            ja4: self.ja4,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let mut bytes = 0;
        for text in [&self.server_name, &self.alpn, &self.ja4] {
            bytes += text.as_ref().map_or(0, String::capacity);
        }
        bytes
    }
}

fn name_text(name: &[u8], findings: &mut Findings) -> String {
    let text = String::from_utf8_lossy(name);
    if text.len() > MAX_NAME_BYTES {
        findings.over_limit += 1;
    }
    text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_ascii_lowercase()
}

fn alpn_text(protocols: &[&[u8]], findings: &mut Findings) -> Option<String> {
    let mut list = String::new();
    for protocol in protocols {
        let separator = if list.is_empty() { "" } else { "," };
        let text = String::from_utf8_lossy(protocol);
        if list.len() + separator.len() + text.len() > MAX_ALPN_BYTES {
            findings.over_limit += 1;
            break;
        }
        list.push_str(separator);
        list.push_str(&text);
    }
    if list.is_empty() { None } else { Some(list) }
}

fn version_text(version: u16) -> String {
    let name = match version {
        SSL_3_0 => "SSL 3.0",
        TLS_1_0 => "TLS 1.0",
        TLS_1_1 => "TLS 1.1",
        TLS_1_2 => "TLS 1.2",
        TLS_1_3 => "TLS 1.3",
        _ if TLS_1_3_DRAFTS.contains(&version) || TLS_1_3_FACEBOOK_DRAFTS.contains(&version) => {
            "TLS 1.3"
        }
        _ => return format!("{version:#06x}"),
    };
    name.to_owned()
}

fn cipher_text(cipher: u16) -> String {
    match TlsCipherSuite::from_id(cipher) {
        Some(suite) => suite.name.to_owned(),
        None => format!("{cipher:#06x}"),
    }
}
