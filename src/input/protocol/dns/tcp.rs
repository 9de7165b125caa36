//! DNS over TCP, where each message follows its length in two bytes (RFC 1035, section 4.2.2).
//!
//! A message has the time of the last packet that brought some of it. It is copied only if it comes in pieces.

use std::mem;

use super::QUIET_NS;
use super::lookups::Lookups;
use super::message::{HEADER_BYTES, Message, has_valid_header};
use crate::column::time::END;
use crate::input::protocol::record::{Findings, Moment, Role, StreamParser};

const LENGTH_BYTES: usize = 2;
/// So many bytes tell whether a message could start.
const START_BYTES: usize = LENGTH_BYTES + HEADER_BYTES;

/// The place reached in the bytes that one end sends.
#[derive(Default)]
enum Place {
    #[default]
    Between,
    /// `held` is a message so far, with its length. `latest` is of its last piece.
    Within { held: Vec<u8>, latest: Moment },
    /// So many bytes remain of a message that was cut short. It is never zero.
    Skipping(u64),
    /// Until some bytes are given that start with a whole message.
    Lost,
}

impl Place {
    fn skipping(len: u64) -> Place {
        if len == 0 {
            Place::Between
        } else {
            Place::Skipping(len)
        }
    }

    /// When a message that has stopped arriving is taken as far as it came.
    fn deadline(&self) -> i64 {
        match self {
            Place::Within { held, latest } if held.len() >= START_BYTES => {
                latest.clock.saturating_add(QUIET_NS)
            }
            _ => END,
        }
    }

    fn held_bytes(&self) -> usize {
        match self {
            Place::Within { held, .. } => held.capacity(),
            _ => 0,
        }
    }
}

#[derive(Default)]
pub struct DnsOverTcp {
    client: Place,
    server: Place,
    lookups: Lookups,
    has_seen_message: bool,
}

impl DnsOverTcp {
    fn place(&mut self, from: Role) -> &mut Place {
        match from {
            Role::Client => &mut self.client,
            Role::Server => &mut self.server,
        }
    }

    /// Takes from the front of `bytes` what belongs to the message that starts with `held`, which may be empty.
    fn read_message(
        &mut self,
        from: Role,
        mut held: Vec<u8>,
        bytes: &mut &[u8],
        moment: Moment,
        findings: &mut Findings,
    ) -> Place {
        let framed = if held.is_empty()
            && let Some(whole) = whole_message(bytes)
        {
            *bytes = &bytes[whole.len()..];
            whole
        } else {
            // The first round may only complete the length.
            while !bytes.is_empty() && held.len() < framed_len(&held) {
                let wanted = framed_len(&held) - held.len();
                let (piece, rest) = bytes.split_at(wanted.min(bytes.len()));
                held.extend_from_slice(piece);
                *bytes = rest;
            }
            &held
        };

        let is_whole = framed.len() == framed_len(framed);
        if (is_whole || framed.len() >= START_BYTES) && !has_valid_header(&framed[LENGTH_BYTES..]) {
            *bytes = &[];
            return Place::Lost;
        }
        if !is_whole {
            return Place::Within {
                held,
                latest: moment,
            };
        }
        self.take_message(from, &framed[LENGTH_BYTES..], moment, findings);
        Place::Between
    }

    fn take_message(&mut self, from: Role, bytes: &[u8], moment: Moment, findings: &mut Findings) {
        let Some(message) = Message::parse(bytes) else {
            return;
        };
        self.has_seen_message = true;
        // Rows name the client as the end that asks.
        if message.is_response() == (from == Role::Server) {
            self.lookups.take(message, moment, findings);
        }
    }

    /// Takes as much as has come of the message that `from` is sending, if it is sending one.
    fn cut_message(&mut self, from: Role, findings: &mut Findings) {
        *self.place(from) = match mem::take(self.place(from)) {
            Place::Within { held, .. } if held.len() < LENGTH_BYTES => Place::Lost,
            Place::Within { held, latest } => {
                self.take_message(from, &held[LENGTH_BYTES..], latest, findings);
                Place::skipping((framed_len(&held) - held.len()) as u64)
            }
            place => place,
        };
    }
}

impl StreamParser for DnsOverTcp {
    fn take_bytes(
        &mut self,
        from: Role,
        mut bytes: &[u8],
        moment: Moment,
        findings: &mut Findings,
    ) {
        while !bytes.is_empty() {
            *self.place(from) = match mem::take(self.place(from)) {
                Place::Between => self.read_message(from, Vec::new(), &mut bytes, moment, findings),
                Place::Within { held, .. } => {
                    self.read_message(from, held, &mut bytes, moment, findings)
                }
                Place::Skipping(left) => {
                    let skipped = left.min(bytes.len() as u64);
                    bytes = &bytes[skipped as usize..];
                    Place::skipping(left - skipped)
                }
                Place::Lost if starts_with_message(bytes) => Place::Between,
                Place::Lost => {
                    bytes = &[];
                    Place::Lost
                }
            };
        }
    }

    fn take_gap(&mut self, from: Role, len: u64, findings: &mut Findings) {
        if len == 0 {
            return;
        }
        self.cut_message(from, findings);
        let place = self.place(from);
        *place = match *place {
            Place::Skipping(left) if len <= left => Place::skipping(left - len),
            _ => Place::Lost,
        };
    }

    fn skippable_bytes(&self, from: Role) -> u64 {
        match (from, &self.client, &self.server) {
            (Role::Client, Place::Skipping(left), _) | (Role::Server, _, Place::Skipping(left)) => {
                *left
            }
            _ => 0,
        }
    }

    fn deadline(&self) -> i64 {
        let for_messages = self.client.deadline().min(self.server.deadline());
        for_messages.min(self.lookups.deadline())
    }

    fn expire(&mut self, clock: i64, findings: &mut Findings) {
        for from in [Role::Client, Role::Server] {
            if self.place(from).deadline() <= clock {
                self.cut_message(from, findings);
            }
        }
        self.lookups.expire(clock, findings);
    }

    fn has_seen_message(&self) -> bool {
        self.has_seen_message
    }

    fn is_done(&self) -> bool {
        false
    }

    fn server_name(&self) -> Option<&str> {
        None
    }

    fn held_bytes(&self) -> usize {
        let own_bytes = size_of::<DnsOverTcp>() - size_of::<Lookups>();
        own_bytes + self.lookups.held_bytes() + self.client.held_bytes() + self.server.held_bytes()
    }
}

/// How many bytes the message that starts with `bytes` is known to have, with those of its length.
fn framed_len(bytes: &[u8]) -> usize {
    match bytes.first_chunk() {
        Some(&length) => LENGTH_BYTES + usize::from(u16::from_be_bytes(length)),
        None => LENGTH_BYTES,
    }
}

/// The first message in `bytes` with its length, if all of it is there.
fn whole_message(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(..framed_len(bytes))
}

/// Whether `bytes` start with a whole message that has a question. Less than that is too easily met by chance.
fn starts_with_message(bytes: &[u8]) -> bool {
    let message = whole_message(bytes).and_then(|framed| Message::parse(&framed[LENGTH_BYTES..]));
    message.is_some_and(|message| message.has_question())
}
