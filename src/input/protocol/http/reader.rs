//! Splits the bytes that one end sends into heads and bodies.
//!
//! The bytes may be cut anywhere. The only ones copied are those of a line that is not yet whole, and each byte is
//! searched once.

use std::mem;

use memchr::memchr;

use super::body::{Body, Framing};
use super::head::{Head, Start};
use super::start_line::{RECOGNITION_BYTES, recognize, recognize_any_method};
use crate::input::protocol::record::{Findings, Moment, Recognition, Role};

/// A longer head is cut short here.
const MAX_HEAD_BYTES: usize = 64 << 10;

pub enum Event {
    /// A head has ended or was cut short. [`Reader::start_body`] must be called next.
    Head(Head),
    /// So many more bytes of the body's content have passed.
    Content { len: u64, is_last: bool },
    /// Bytes were passed over that could not be read. They may have held messages.
    Unread,
}

enum Phase {
    /// A message is due.
    Between,
    /// `len` counts the head's bytes so far.
    Head {
        head: Head,
        len: usize,
    },
    Body(Body),
    /// A body was announced, but there is none if the next bytes start a message.
    PossibleBody(Body),
    /// The place is lost until some bytes are given that start with a message.
    Lost,
    /// The stream has gone over to another protocol.
    Stopped,
}

pub struct Reader {
    from: Role,
    phase: Phase,
    /// A line that is not yet whole, or the first few bytes of what may be a message.
    held: Vec<u8>,
    /// Of the first byte of what may be a message, while it is held.
    held_since: Option<Moment>,
}

impl Reader {
    pub fn new(from: Role) -> Reader {
        Reader {
            from,
            phase: Phase::Between,
            held: Vec::new(),
            held_since: None,
        }
    }

    /// Takes from the front of `bytes` up to the next event. `None` means that all are taken.
    pub fn read(
        &mut self,
        bytes: &mut &[u8],
        moment: Moment,
        findings: &mut Findings,
    ) -> Option<Event> {
        match self.phase {
            Phase::Body(body) => self.read_body(body, bytes),
            Phase::Stopped => None,
            _ if bytes.is_empty() => None,
            Phase::Head { .. } => self.read_head(bytes, findings),
            Phase::Between | Phase::PossibleBody(_) | Phase::Lost => {
                self.read_start(bytes, moment, findings)
            }
        }
    }

    /// Decides whether a message starts here, and goes on to read whatever does.
    fn read_start(
        &mut self,
        bytes: &mut &[u8],
        moment: Moment,
        findings: &mut Findings,
    ) -> Option<Event> {
        if matches!(self.phase, Phase::Between) && self.held.is_empty() {
            *bytes = bytes.trim_ascii_start();
            if bytes.is_empty() {
                return None;
            }
        }
        if self.held.is_empty() {
            self.held_since = None;
        }
        let sent = *self.held_since.get_or_insert(moment);
        match (self.recognize_start(bytes), &self.phase) {
            (Recognition::TooShort, _) => {
                self.held.extend_from_slice(mem::take(bytes));
                None
            }
            (Recognition::Yes(from), Phase::PossibleBody(_)) if from == self.from => {
                self.phase = Phase::Between;
                Some(Event::Content {
                    len: 0,
                    is_last: true,
                })
            }
            (Recognition::Yes(from), _) if from == self.from => {
                self.phase = Phase::Head {
                    head: Head::new(sent),
                    len: self.held.len(),
                };
                self.read_head(bytes, findings)
            }
            (_, &Phase::PossibleBody(body)) => self.read_body(body, bytes),
            _ => {
                // If bytes were held then the fault may lie in them, so the new ones are left to be tried alone.
                if self.held.is_empty() {
                    *bytes = &[];
                }
                self.lose_place();
                Some(Event::Unread)
            }
        }
    }

    /// Whether a message starts with the held bytes and then `bytes`.
    fn recognize_start(&self, bytes: &[u8]) -> Recognition {
        let test = match (&self.phase, self.from) {
            (Phase::Between, Role::Client) => recognize_any_method,
            _ => recognize,
        };
        if self.held.is_empty() {
            return test(bytes);
        }
        let more = &bytes[..bytes.len().min(RECOGNITION_BYTES)];
        test(&[&self.held, more].concat())
    }

    fn read_head(&mut self, bytes: &mut &[u8], findings: &mut Findings) -> Option<Event> {
        let Phase::Head { head, len } = &mut self.phase else {
            return None;
        };
        while !head.is_whole {
            let line_end = memchr(b'\n', bytes);
            let (piece, rest) = bytes.split_at(line_end.map_or(bytes.len(), |end| end + 1));
            *len += piece.len();
            if *len > MAX_HEAD_BYTES {
                findings.over_limit += 1;
                *bytes = &[];
                return self.cut_head(findings).map(Event::Head);
            }
            *bytes = rest;
            if line_end.is_none() {
                self.held.extend_from_slice(piece);
                return None;
            }

            let mut line = piece;
            if !self.held.is_empty() {
                self.held.extend_from_slice(piece);
                line = &self.held;
            }
            if let Start::Unknown = head.start {
                head.take_start_line(line, self.from, findings);
            } else if let b"\r\n" | b"\n" = line {
                head.is_whole = true;
            } else {
                head.take_header_line(line, self.from, findings);
            }
            self.held.clear();

            if let Start::Unknown | Start::Foreign = head.start {
                *bytes = &[];
                break;
            }
        }
        self.cut_head(findings).map(Event::Head)
    }

    fn read_body(&mut self, mut body: Body, bytes: &mut &[u8]) -> Option<Event> {
        let mut len = 0;
        if !self.held.is_empty() {
            let mut rest = self.held.as_slice();
            len += body.take(&mut rest);
            self.held = rest.to_vec();
        }
        len += body.take(bytes);
        if body.is_broken() {
            *bytes = &[];
            self.lose_place();
            return Some(Event::Unread);
        }
        let is_last = body.has_ended();
        self.phase = if is_last {
            Phase::Between
        } else {
            Phase::Body(body)
        };
        (len > 0 || is_last).then_some(Event::Content { len, is_last })
    }

    /// Ends the head that is being read, if one is, and returns it as far as it was seen.
    pub fn cut_head(&mut self, findings: &mut Findings) -> Option<Head> {
        let mut head = match mem::replace(&mut self.phase, Phase::Lost) {
            Phase::Head { head, .. } => head,
            phase => {
                self.phase = phase;
                return None;
            }
        };
        // A status is of use without the rest of its line. A part of a path is not.
        if matches!(head.start, Start::Unknown) && self.from == Role::Server {
            head.take_start_line(&self.held, self.from, findings);
        }
        self.lose_place();
        Some(head)
    }

    pub fn start_body(&mut self, framing: Framing) {
        self.phase = Phase::Body(Body::new(framing));
    }

    /// Allows that the body may not be sent, if none of it has come. Returns whether that is so.
    pub fn doubt_body(&mut self) -> bool {
        match self.phase {
            Phase::Body(body) if !body.has_begun() && !body.has_ended() && !body.is_broken() => {
                self.phase = Phase::PossibleBody(body);
                true
            }
            _ => false,
        }
    }

    /// Settles that a body which was in doubt is sent.
    pub fn confirm_body(&mut self) {
        if let Phase::PossibleBody(body) = self.phase {
            self.phase = Phase::Body(body);
        }
    }

    /// Settles that the message being read has no body. Bytes that were read as one have lost the place.
    pub fn cancel_body(&mut self) {
        self.phase = match self.phase {
            Phase::PossibleBody(_) => Phase::Between,
            _ => Phase::Body(Body::new(Framing::Unknown)),
        };
    }

    /// Passes up to `len` bytes of a body's content that were not seen. Returns how many it passed.
    pub fn skip_content(&mut self, len: u64) -> u64 {
        match &mut self.phase {
            Phase::Body(body) => body.skip(len),
            _ => 0,
        }
    }

    /// Drops the first few bytes of a message if they came before `clock`. Its row would come too late.
    pub fn drop_start_before(&mut self, clock: i64) {
        let is_old = self.held_since.is_some_and(|since| since.clock < clock);
        if is_old && !self.held.is_empty() && self.head_sent().is_none() {
            self.held.clear();
        }
    }

    pub fn lose_place(&mut self) {
        self.phase = Phase::Lost;
        self.held = Vec::new();
    }

    pub fn stop(&mut self) {
        self.phase = Phase::Stopped;
        self.held = Vec::new();
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.phase, Phase::Stopped)
    }

    pub fn is_between_messages(&self) -> bool {
        matches!(self.phase, Phase::Between)
    }

    /// When the head that is being read began.
    pub fn head_sent(&self) -> Option<Moment> {
        match &self.phase {
            Phase::Head { head, .. } => Some(head.sent),
            _ => None,
        }
    }

    pub fn skippable_bytes(&self) -> u64 {
        match &self.phase {
            Phase::Stopped => u64::MAX,
            // A body that lasts until the close is still counted, and `u64::MAX` would say that it is not.
            Phase::Body(body) => body.content_ahead().min(u64::MAX - 1),
            _ => 0,
        }
    }

    pub fn held_bytes(&self) -> usize {
        match &self.phase {
            Phase::Head { head, .. } => self.held.capacity() + head.held_bytes(),
            _ => self.held.capacity(),
        }
    }
}
