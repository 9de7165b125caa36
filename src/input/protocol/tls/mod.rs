//! Reads the start of a TLS connection over TCP: the first ClientHello, and the ServerHello that answers it.
//!
//! A connection gives one [`Hello`](super::record::Hello) if its client began a ClientHello, and otherwise none. Only
//! the first handshake message from each end is read. QUIC carries the same messages, and shares their parsers.

mod hello;
mod ja4;
mod reader;
mod recognize;
mod records;
mod row;
#[cfg(any(test, fuzzing))]
pub mod testing;
#[cfg(test)]
mod tests;

pub(super) use hello::{MAX_HELLO_BYTES, Random, ServerHello, hello_random, whole_message};
pub(super) use ja4::Transport;
pub(super) use reader::Reader;
pub use recognize::{is_data_record, recognize};
pub(super) use row::ClientHello;

use super::record::{Findings, Moment, Role, StreamParser};
use crate::column::time::{END, SECOND_NS};
use records::{FirstMessage, Records};

/// How long a handshake waits for the rest of its hellos, from the first byte of the ClientHello.
pub const TIMEOUT_NS: i64 = 10 * SECOND_NS;

/// The handshake of one TLS connection.
#[derive(Debug)]
pub struct Tls {
    /// The client's records. `None` once its first message has ended, whole or not.
    client_records: Option<Records>,
    /// The same for the server.
    server_records: Option<Records>,
    /// When the client's first byte came.
    sent: Option<Moment>,
    /// Held from when it is read until it is reported.
    client_hello: Option<ClientHello>,
    /// The server's choices, as far as they are known.
    server_hello: ServerHello,
    /// The name in the ClientHello, which is kept after the report.
    server_name: Option<String>,
    /// When to stop waiting, by the clock. It counts from the server's first byte until the client has sent one.
    deadline: i64,
}

impl Default for Tls {
    fn default() -> Self {
        Tls {
            client_records: Some(Records::default()),
            server_records: Some(Records::default()),
            sent: None,
            client_hello: None,
            server_hello: ServerHello::default(),
            server_name: None,
            deadline: END,
        }
    }
}

impl Tls {
    fn records_mut(&mut self, from: Role) -> &mut Option<Records> {
        match from {
            Role::Client => &mut self.client_records,
            Role::Server => &mut self.server_records,
        }
    }

    /// Reads as much of the first message from `from` as has come, because no more of it will.
    fn cut(&mut self, from: Role, findings: &mut Findings) {
        if let Some(records) = self.records_mut(from).take() {
            self.take_first_message(from, records.cut(), findings);
        }
    }

    /// Ends the reading of one direction, and reports the handshake if the other has ended too.
    fn take_first_message(&mut self, from: Role, message: FirstMessage, findings: &mut Findings) {
        *self.records_mut(from) = None;
        match (from, message) {
            (Role::Client, FirstMessage::Handshake(bytes)) => {
                self.client_hello = ClientHello::parse(&bytes, Transport::Tcp, findings);
            }
            (Role::Client, FirstMessage::Ssl2ClientHello) => {
                // This format has no extensions, and JA4 does not define its three-byte ciphers.
                self.client_hello = Some(ClientHello::default());
            }
            (Role::Server, FirstMessage::Handshake(bytes)) => {
                self.server_hello = ServerHello::parse(&bytes, findings);
            }
            (Role::Server, FirstMessage::Ssl2ClientHello) => {}
        }

        if from == Role::Client {
            match &self.client_hello {
                Some(hello) => self.server_name = hello.server_name.clone(),
                // There will be no row, so the server's answer is of no use.
                None => self.server_records = None,
            }
        }

        if self.is_done() {
            self.deadline = END;
            if let (Some(hello), Some(sent)) = (self.client_hello.take(), self.sent) {
                findings
                    .hellos
                    .push(hello.into_row(sent, self.server_hello));
            }
        }
    }
}

impl StreamParser for Tls {
    fn take_bytes(&mut self, from: Role, bytes: &[u8], moment: Moment, findings: &mut Findings) {
        // Late bytes must give the same row whether or not the caller has yet seen the deadline pass.
        if self.deadline != END {
            self.expire(moment.clock, findings);
        }
        if bytes.is_empty() || self.records_mut(from).is_none() {
            return;
        }

        if from == Role::Client && self.sent.is_none() {
            self.sent = Some(moment);
            self.deadline = moment.clock.saturating_add(TIMEOUT_NS);
        } else if self.deadline == END {
            self.deadline = moment.clock.saturating_add(TIMEOUT_NS);
        }

        if let Some(records) = self.records_mut(from)
            && let Some(message) = records.take_bytes(bytes)
        {
            self.take_first_message(from, message, findings);
        }
    }

    fn take_gap(&mut self, from: Role, len: u64, findings: &mut Findings) {
        if len > 0 {
            self.cut(from, findings);
        }
    }

    fn skippable_bytes(&self, from: Role) -> u64 {
        let records = match from {
            Role::Client => &self.client_records,
            Role::Server => &self.server_records,
        };
        if records.is_some() { 0 } else { u64::MAX }
    }

    fn deadline(&self) -> i64 {
        self.deadline
    }

    fn expire(&mut self, clock: i64, findings: &mut Findings) {
        if clock >= self.deadline {
            self.cut(Role::Client, findings);
            self.cut(Role::Server, findings);
        }
    }

    /// It is started only on bytes that [`recognize`] has accepted.
    fn has_seen_message(&self) -> bool {
        true
    }

    fn is_done(&self) -> bool {
        self.client_records.is_none() && self.server_records.is_none()
    }

    fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    fn held_bytes(&self) -> usize {
        size_of::<Self>()
            + self.client_records.as_ref().map_or(0, Records::heap_bytes)
            + self.server_records.as_ref().map_or(0, Records::heap_bytes)
            + self
                .client_hello
                .as_ref()
                .map_or(0, ClientHello::heap_bytes)
            + self.server_name.as_ref().map_or(0, String::capacity)
    }
}
