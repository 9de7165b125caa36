//! Follows one QUIC handshake from the first client Initial that decrypts until both hellos are read.
//!
//! Keys are derived again for each packet. A handshake has few packets, the keys take over 1 KiB, and either end may
//! switch to a compatible version (RFC 9368), which changes them.

use super::frames::{Frame, next_frame};
use super::keys::{Keys, Plaintext};
use super::packet::{ConnectionId, Initial};
use super::stream::CryptoStream;
use crate::input::protocol::record::{Findings, Hello, Moment, Role};
use crate::input::protocol::tls::{
    ClientHello, Random, Reader, ServerHello, TIMEOUT_NS, Transport, hello_random, whole_message,
};

/// The first key id, one after version negotiation, and one after a Retry.
const MAX_KEY_IDS: usize = 3;

/// What tells a handshake's packets from those of another. It is kept after the report.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub client_is_first_end: bool,
    /// The id from which the latest keys come.
    key_id: ConnectionId,
    /// The source id of the client's first packet.
    client_id: ConnectionId,
    /// The source id of the server's packets, to which the client sends once it has seen one.
    server_id: Option<ConnectionId>,
    /// From the ClientHello, once that much has come.
    pub random: Option<Random>,
}

impl Identity {
    /// Whether the ids in a packet's header are this handshake's.
    pub fn has_ids_of(&self, from_first_end: bool, packet: &Initial) -> bool {
        if from_first_end == self.client_is_first_end {
            packet.destination_id == self.key_id || Some(packet.destination_id) == self.server_id
        } else {
            Some(packet.source_id) == self.server_id
        }
    }

    /// Whether `later` is the same handshake with new keys, as after a Retry.
    ///
    /// The client must then send the same ClientHello (RFC 9000, section 17.2.5.3). Some make a new one, and are known
    /// by keeping their own id while the server has not answered.
    pub fn is_continued_by(&self, later: &Identity) -> bool {
        let same_random = self.random.is_some() && self.random == later.random;
        let same_client_id =
            !self.client_id.as_bytes().is_empty() && self.client_id == later.client_id;
        self.client_is_first_end == later.client_is_first_end
            && (same_random || (same_client_id && self.server_id.is_none()))
    }
}

/// What one end has sent.
#[derive(Debug)]
struct Direction {
    /// Its CRYPTO frames. `None` once its hello has ended, whole or not.
    stream: Option<CryptoStream>,
    /// One more than its largest packet number.
    next_number: u64,
}

impl Direction {
    fn new() -> Self {
        Direction {
            stream: Some(CryptoStream::default()),
            next_number: 0,
        }
    }
}

#[derive(Debug)]
pub struct Handshake {
    pub identity: Identity,
    /// The key ids before the latest, oldest first, for packets that come out of order.
    earlier_key_ids: Vec<ConnectionId>,
    client: Direction,
    server: Direction,
    /// When the first byte of the ClientHello came.
    sent: Option<Moment>,
    client_hello: Option<ClientHello>,
    /// The server's choices, as far as they are known.
    server_hello: ServerHello,
    /// When to stop waiting, by the clock. It counts from the first packet until `sent` is known.
    pub deadline: i64,
}

impl Handshake {
    /// Begins with a client's packet that decrypts with the keys of its own destination id.
    pub fn new(client_is_first_end: bool, packet: &Initial, moment: Moment) -> Self {
        Handshake {
            identity: Identity {
                client_is_first_end,
                key_id: packet.destination_id,
                client_id: packet.source_id,
                server_id: None,
                random: None,
            },
            earlier_key_ids: Vec::new(),
            client: Direction::new(),
            server: Direction::new(),
            sent: None,
            client_hello: None,
            server_hello: ServerHello::default(),
            deadline: moment.clock.saturating_add(TIMEOUT_NS),
        }
    }

    pub fn role_of(&self, first_end: bool) -> Role {
        if first_end == self.identity.client_is_first_end {
            Role::Client
        } else {
            Role::Server
        }
    }

    fn direction_mut(&mut self, from: Role) -> &mut Direction {
        match from {
            Role::Client => &mut self.client,
            Role::Server => &mut self.server,
        }
    }

    /// `None` if `packet` is not of this handshake. Otherwise it also notes the server's id.
    pub fn decrypt(&mut self, from: Role, packet: &Initial) -> Option<Plaintext> {
        let next_number = self.direction_mut(from).next_number;
        for key_id in [&self.identity.key_id]
            .into_iter()
            .chain(&self.earlier_key_ids)
        {
            let keys = Keys::derive(packet.version, key_id.as_bytes(), from);
            if let Some(plaintext) = keys.decrypt(packet, next_number) {
                if from == Role::Server {
                    self.identity.server_id = Some(packet.source_id);
                }
                return Some(plaintext);
            }
        }
        None
    }

    pub fn take_plaintext(
        &mut self,
        from: Role,
        plaintext: &Plaintext,
        moment: Moment,
        findings: &mut Findings,
    ) {
        let direction = self.direction_mut(from);
        direction.next_number = direction
            .next_number
            .max(plaintext.number.saturating_add(1));
        let Some(stream) = &mut direction.stream else {
            return;
        };

        let mut is_refused = false;
        let mut frames = Reader::new(&plaintext.frames);
        while let Some(frame) = next_frame(&mut frames) {
            match frame {
                Frame::Crypto { offset, bytes } => stream.insert(offset, bytes),
                Frame::Close => is_refused = from == Role::Server,
            }
        }

        let prefix = stream.prefix();
        let is_whole = whole_message(prefix).is_some();
        if from == Role::Client && !prefix.is_empty() {
            self.identity.random = hello_random(prefix);
            if self.sent.is_none() {
                self.sent = Some(moment);
                self.deadline = moment.clock.saturating_add(TIMEOUT_NS);
            }
        }
        if is_whole || is_refused {
            self.read_hello(from, findings);
        }
    }

    /// Reads as much of the hello from `from` as has come, and frees its bytes.
    fn read_hello(&mut self, from: Role, findings: &mut Findings) {
        let Some(stream) = self.direction_mut(from).stream.take() else {
            return;
        };
        let whole = whole_message(stream.prefix());
        if whole.is_none() && stream.has_dropped_frames() {
            findings.over_limit += 1;
        }
        let message = whole.unwrap_or(stream.prefix());
        match from {
            Role::Client => {
                self.client_hello = ClientHello::parse(message, Transport::Quic, findings)
            }
            Role::Server => self.server_hello = ServerHello::parse(message, findings),
        }
    }

    /// Goes on with the keys of `later`, which continues this handshake. The first ClientHello is kept if it is whole.
    pub fn continue_with(&mut self, later: Handshake) {
        if self.earlier_key_ids.len() + 1 == MAX_KEY_IDS {
            self.earlier_key_ids.remove(0);
        }
        self.earlier_key_ids.push(self.identity.key_id);
        self.identity = Identity {
            random: later.identity.random.or(self.identity.random),
            ..later.identity
        };
        if self.client.stream.is_some() && later.sent.is_some() {
            self.client = later.client;
            self.client_hello = later.client_hello;
        }
        if later.identity.server_id.is_some() {
            self.server = later.server;
            self.server_hello = later.server_hello;
        }
        if self.sent.is_none() {
            self.sent = later.sent;
            self.deadline = later.deadline;
        }
    }

    pub fn has_both_hellos(&self) -> bool {
        self.client.stream.is_none() && self.server.stream.is_none()
    }

    pub fn server_name(&self) -> Option<&str> {
        self.client_hello.as_ref()?.server_name.as_deref()
    }

    /// The row from what has come. `None` if the start of a ClientHello has not.
    pub fn into_row(mut self, findings: &mut Findings) -> Option<Hello> {
        self.read_hello(Role::Client, findings);
        self.read_hello(Role::Server, findings);
        Some(self.client_hello?.into_row(self.sent?, self.server_hello))
    }

    pub fn heap_bytes(&self) -> usize {
        self.earlier_key_ids.capacity() * size_of::<ConnectionId>()
            + self
                .client
                .stream
                .as_ref()
                .map_or(0, CryptoStream::heap_bytes)
            + self
                .server
                .stream
                .as_ref()
                .map_or(0, CryptoStream::heap_bytes)
            + self
                .client_hello
                .as_ref()
                .map_or(0, ClientHello::heap_bytes)
    }
}
