//! Takes the first handshake message out of the TLS records that one end sends (RFC 8446, section 5.1).
//!
//! The message may be split between records, and the records between calls, at any byte. It is copied only if it is
//! split, and no more than [`MAX_HELLO_BYTES`] of it are held.

use std::borrow::Cow;
use std::mem;

use super::hello::{MAX_HELLO_BYTES, whole_message};
use super::recognize::{
    HANDSHAKE_RECORD, RECORD_VERSIONS, SSL_2_FIRST_BYTES, SSL_2_HEADER_BYTES, recognize,
};
use crate::input::protocol::record::{Recognition, Role};

/// A record's content type, version and length.
const RECORD_HEADER_BYTES: usize = 5;

/// The content type of an alert.
const ALERT_RECORD: u8 = 21;

/// A record's header, then an alert's level and description.
const ALERT_RECORD_BYTES: usize = RECORD_HEADER_BYTES + 2;

/// The level of an alert after which the handshake may go on.
const WARNING: u8 = 1;

/// The one warning after which it does not.
const CLOSE_NOTIFY: u8 = 0;

/// How one end began.
#[derive(Debug)]
pub enum FirstMessage<'a> {
    /// A handshake message with its header, as far as it came. It is empty if something else came first.
    Handshake(Cow<'a, [u8]>),
    /// A ClientHello in SSL 2's format.
    Ssl2ClientHello,
}

/// The progress through one end's records.
#[derive(Debug, Default)]
pub struct Records {
    /// The start of the next record, until there is enough of it to act on.
    header: [u8; SSL_2_HEADER_BYTES],
    /// How much of `header` is filled.
    header_len: usize,
    /// The bytes still to come in the current handshake record. Zero between records.
    remaining_bytes: usize,
    /// The message so far, without the records' headers.
    message: Vec<u8>,
}

impl Records {
    /// Takes the next bytes of the stream. Returns the first message once it has ended.
    pub fn take_bytes<'a>(&mut self, mut bytes: &'a [u8]) -> Option<FirstMessage<'a>> {
        while let Some((&byte, rest)) = bytes.split_first() {
            let ended = if self.remaining_bytes == 0 {
                bytes = rest;
                self.take_header_byte(byte)
            } else {
                let (fragment, rest) = bytes.split_at(self.remaining_bytes.min(bytes.len()));
                bytes = rest;
                self.take_fragment(fragment)
            };
            if ended.is_some() {
                return ended;
            }
        }
        None
    }

    /// The message as far as it has come.
    pub fn cut(mut self) -> FirstMessage<'static> {
        self.end_message()
    }

    pub fn heap_bytes(&self) -> usize {
        self.message.capacity()
    }

    fn end_message(&mut self) -> FirstMessage<'static> {
        FirstMessage::Handshake(Cow::Owned(mem::take(&mut self.message)))
    }

    fn take_header_byte(&mut self, byte: u8) -> Option<FirstMessage<'static>> {
        self.header[self.header_len] = byte;
        self.header_len += 1;

        let content_type = self.header[0];
        let is_ssl_2 = SSL_2_FIRST_BYTES.contains(&content_type) && self.message.is_empty();
        let wanted_len = match content_type {
            HANDSHAKE_RECORD => RECORD_HEADER_BYTES,
            ALERT_RECORD => ALERT_RECORD_BYTES,
            _ if is_ssl_2 => SSL_2_HEADER_BYTES,
            _ => return Some(self.end_message()),
        };
        if self.header_len < wanted_len {
            return None;
        }
        self.header_len = 0;

        if is_ssl_2 {
            if recognize(&self.header) == Recognition::Yes(Role::Client) {
                return Some(FirstMessage::Ssl2ClientHello);
            }
            return Some(self.end_message());
        }

        let version = u16::from_be_bytes([self.header[1], self.header[2]]);
        let len = usize::from(u16::from_be_bytes([self.header[3], self.header[4]]));
        if !RECORD_VERSIONS.contains(&version) {
            return Some(self.end_message());
        }
        if content_type == HANDSHAKE_RECORD {
            self.remaining_bytes = len;
            return None;
        }

        // Some servers warn that they don't know the name, and then answer as usual.
        let level = self.header[RECORD_HEADER_BYTES];
        let description = self.header[RECORD_HEADER_BYTES + 1];
        let is_one_alert = RECORD_HEADER_BYTES + len == ALERT_RECORD_BYTES;
        if is_one_alert && level == WARNING && description != CLOSE_NOTIFY {
            return None;
        }
        Some(self.end_message())
    }

    /// Takes some of the contents of the current handshake record.
    fn take_fragment<'a>(&mut self, fragment: &'a [u8]) -> Option<FirstMessage<'a>> {
        self.remaining_bytes -= fragment.len();
        if self.message.is_empty()
            && let Some(message) = whole_message(fragment)
        {
            return Some(FirstMessage::Handshake(Cow::Borrowed(message)));
        }

        let kept_len = fragment.len().min(MAX_HELLO_BYTES - self.message.len());
        // Powers of two keep the capacity within the limit, which is one too.
        let capacity = (self.message.len() + kept_len).next_power_of_two();
        self.message.reserve_exact(capacity - self.message.len());
        self.message.extend_from_slice(&fragment[..kept_len]);

        let message_len = whole_message(&self.message)?.len();
        self.message.truncate(message_len);
        Some(self.end_message())
    }
}
