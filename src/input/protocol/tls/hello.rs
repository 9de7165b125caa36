//! Reads the fields of a ClientHello and a ServerHello (RFC 8446, sections 4.1.2 and 4.1.3).
//!
//! A message may be cut or malformed at any point, and what came before that point is still used. `tls_parser` gives
//! no extensions from a cut message, so the outer structure is read here, and it reads the contents of the name and
//! the protocols. An extension with bad contents loses nothing but itself.

use std::ops::RangeInclusive;

use tls_parser::{
    SNIType, TlsExtension, parse_tls_extension_alpn_content, parse_tls_extension_sni_content,
};

use super::ja4::is_grease;
use super::reader::Reader;
use crate::input::protocol::record::Findings;

/// The most of a hello that is read, with its header. Those with post-quantum keys have about 2 KiB.
pub const MAX_HELLO_BYTES: usize = 64 * 1024;

/// A handshake message's type and length.
const MESSAGE_HEADER_BYTES: usize = 4;

/// The bytes that make each hello unique.
pub type Random = [u8; 32];

// The types of handshake messages.
pub const CLIENT_HELLO: u8 = 1;
pub const SERVER_HELLO: u8 = 2;

// The types of extensions.
pub const SERVER_NAME: u16 = 0;
pub const SIGNATURE_ALGORITHMS: u16 = 13;
pub const ALPN: u16 = 16;
pub const SUPPORTED_VERSIONS: u16 = 43;

// The versions of the protocol.
pub const SSL_3_0: u16 = 0x0300;
pub const TLS_1_0: u16 = 0x0301;
pub const TLS_1_1: u16 = 0x0302;
pub const TLS_1_2: u16 = 0x0303;
pub const TLS_1_3: u16 = 0x0304;

/// The low byte is the number of the draft.
pub const TLS_1_3_DRAFTS: RangeInclusive<u16> = 0x7f00..=0x7f1c;

/// Up to draft 21, a ServerHello had the draft's number as its version, and no session id.
const DRAFTS_WITHOUT_SESSION_ID: RangeInclusive<u16> = 0x7f00..=0x7f15;

/// The handshake message at the start of `bytes`, if all that will be read of it is there.
pub fn whole_message(bytes: &[u8]) -> Option<&[u8]> {
    let mut reader = Reader::new(bytes);
    let _message_type = reader.u8()?;
    let len = MESSAGE_HEADER_BYTES + reader.u24()?;
    bytes.get(..len.min(MAX_HELLO_BYTES))
}

/// The random bytes of the hello at the start of `bytes`, if they are there.
pub fn hello_random(bytes: &[u8]) -> Option<Random> {
    let mut reader = Reader::new(bytes);
    reader.bytes(MESSAGE_HEADER_BYTES)?;
    let _legacy_version = reader.u16()?;
    reader.array()
}

/// The body of a handshake message, as far as it came.
struct Body<'a> {
    bytes: &'a [u8],
    is_whole: bool,
}

impl<'a> Body<'a> {
    /// `None` if `message` is of another type.
    fn of(message: &'a [u8], message_type: u8, findings: &mut Findings) -> Option<Self> {
        let mut reader = Reader::new(message);
        if reader.u8()? != message_type {
            return None;
        }
        let Some(len) = reader.u24() else {
            return Some(Body {
                bytes: &[],
                is_whole: false,
            });
        };
        if MESSAGE_HEADER_BYTES + len > MAX_HELLO_BYTES {
            findings.over_limit += 1;
        }
        match reader.bytes(len) {
            Some(bytes) => Some(Body {
                bytes,
                is_whole: true,
            }),
            None => Some(Body {
                bytes: reader.rest(),
                is_whole: false,
            }),
        }
    }
}

/// Visits the type and contents of each whole extension in the list that ends a hello. `None` if the list is cut or
/// malformed.
fn read_extensions<'a>(mut reader: Reader<'a>, mut visit: impl FnMut(u16, &'a [u8])) -> Option<()> {
    // Before TLS 1.3, a hello need not have the list.
    if reader.rest().is_empty() {
        return Some(());
    }
    let len = reader.u16()?;
    let whole_list = reader.bytes(usize::from(len));
    let mut list = Reader::new(whole_list.unwrap_or(reader.rest()));
    while !list.rest().is_empty() {
        let extension_type = list.u16()?;
        visit(extension_type, list.vector16()?);
    }
    whole_list?;
    Some(())
}

/// What a client offers, as it was sent. Of a repeated extension, the first is kept.
#[derive(Debug, Default)]
pub struct Offer<'a> {
    /// Whether the message was all there, and well formed.
    pub is_whole: bool,
    /// The version outside the extensions.
    pub legacy_version: u16,
    /// Two bytes for each cipher suite.
    pub ciphers: &'a [u8],
    /// The type of each extension, in order.
    pub extension_types: Vec<u16>,
    /// The first host name in its extension.
    pub server_name: Option<&'a [u8]>,
    /// The application protocols, without GREASE values.
    pub protocols: Vec<&'a [u8]>,
    /// Two bytes for each version in that extension.
    pub supported_versions: &'a [u8],
    /// Two bytes for each algorithm in that extension.
    pub signature_algorithms: &'a [u8],
}

impl<'a> Offer<'a> {
    /// `None` if `message` is not the start of a ClientHello.
    pub fn parse(message: &'a [u8], findings: &mut Findings) -> Option<Self> {
        let body = Body::of(message, CLIENT_HELLO, findings)?;
        let mut offer = Offer::default();
        offer.is_whole = offer.read(body.bytes).is_some() && body.is_whole;
        Some(offer)
    }

    /// Fills in the fields from the body of a ClientHello. `None` if it stopped early.
    fn read(&mut self, body: &'a [u8]) -> Option<()> {
        let mut reader = Reader::new(body);
        self.legacy_version = reader.u16()?;
        let _random: Random = reader.array()?;
        let _session_id = reader.vector8()?;
        self.ciphers = reader.vector16()?;
        let _compression_methods = reader.vector8()?;
        read_extensions(reader, |extension_type, contents| {
            self.take_extension(extension_type, contents)
        })
    }

    fn take_extension(&mut self, extension_type: u16, contents: &'a [u8]) {
        self.extension_types.push(extension_type);
        match extension_type {
            SERVER_NAME if self.server_name.is_none() => {
                if let Ok((_, TlsExtension::SNI(names))) = parse_tls_extension_sni_content(contents)
                {
                    for (name_type, name) in names {
                        if name_type == SNIType::HostName && !name.is_empty() {
                            self.server_name = Some(name);
                            break;
                        }
                    }
                }
            }
            ALPN if self.protocols.is_empty() => {
                if let Ok((_, TlsExtension::ALPN(mut protocols))) =
                    parse_tls_extension_alpn_content(contents)
                {
                    protocols.retain(|protocol| !is_grease_protocol(protocol));
                    self.protocols = protocols;
                }
            }
            SUPPORTED_VERSIONS if self.supported_versions.is_empty() => {
                self.supported_versions = Reader::new(contents).vector8().unwrap_or_default();
            }
            SIGNATURE_ALGORITHMS if self.signature_algorithms.is_empty() => {
                self.signature_algorithms = Reader::new(contents).vector16().unwrap_or_default();
            }
            _ => {}
        }
    }
}

fn is_grease_protocol(protocol: &[u8]) -> bool {
    match protocol {
        &[high, low] => is_grease(u16::from_be_bytes([high, low])),
        _ => false,
    }
}

/// What a server chose, as far as it was seen. A HelloRetryRequest has the same form, and the same choices.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerHello {
    pub version: Option<u16>,
    pub cipher: Option<u16>,
}

impl ServerHello {
    /// Nothing is known if `message` is not the start of a ServerHello.
    pub fn parse(message: &[u8], findings: &mut Findings) -> Self {
        let mut hello = ServerHello::default();
        if let Some(body) = Body::of(message, SERVER_HELLO, findings) {
            hello.read(&body);
        }
        hello
    }

    /// Fills in the fields. `None` if it stopped early.
    fn read(&mut self, body: &Body) -> Option<()> {
        let mut reader = Reader::new(body.bytes);
        let legacy_version = reader.u16()?;
        // TLS 1.3 gives 1.2 here, so that value is believed only after all the extensions.
        if legacy_version != TLS_1_2 {
            self.version = Some(legacy_version);
        }
        let _random: Random = reader.array()?;
        if DRAFTS_WITHOUT_SESSION_ID.contains(&legacy_version) {
            self.cipher = reader.u16();
            return Some(());
        }
        let _session_id = reader.vector8()?;
        self.cipher = Some(reader.u16()?);
        let _compression_method = reader.u8()?;
        read_extensions(reader, |extension_type, contents| {
            if let (SUPPORTED_VERSIONS, &[high, low]) = (extension_type, contents) {
                self.version = Some(u16::from_be_bytes([high, low]));
            }
        })?;
        if body.is_whole && self.version.is_none() {
            self.version = Some(legacy_version);
        }
        Some(())
    }
}
