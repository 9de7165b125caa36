//! The head of a request or response, filled in a line at a time.
//!
//! A line that makes no sense is passed over, and a head that is cut short keeps the lines before the cut. `httparse`
//! is not used for header lines because it needs the head in one piece, and refuses folded lines in a request.

use memchr::memchr;

use super::body::Framing;
use super::start_line::{RequestLine, parse_request_line, parse_status};
use crate::input::protocol::record::{Findings, Moment, Role};

/// A longer path is shortened to this.
const MAX_PATH_BYTES: usize = 8 << 10;
/// A longer header value is shortened to this.
const MAX_VALUE_BYTES: usize = 1 << 10;

/// The headers that are read.
#[derive(Clone, Copy)]
enum Header {
    Host,
    UserAgent,
    ContentType,
    ContentLength,
    TransferEncoding,
    Expect,
}

impl Header {
    fn named(name: &[u8], from: Role) -> Option<Header> {
        let (header, spelling) = match (name.len(), from) {
            (4, Role::Client) => (Header::Host, "host"),
            (6, Role::Client) => (Header::Expect, "expect"),
            (10, Role::Client) => (Header::UserAgent, "user-agent"),
            (12, Role::Server) => (Header::ContentType, "content-type"),
            (14, _) => (Header::ContentLength, "content-length"),
            (17, _) => (Header::TransferEncoding, "transfer-encoding"),
            _ => return None,
        };
        name.eq_ignore_ascii_case(spelling.as_bytes())
            .then_some(header)
    }
}

/// What the first line of a head says.
pub enum Start {
    /// The line is not whole, or cannot be read.
    Unknown,
    Request {
        method: String,
        path: String,
    },
    Response {
        status: u16,
    },
    /// A request of another protocol.
    Foreign,
}

pub struct Head {
    /// Of the packet with its first byte.
    pub sent: Moment,
    pub start: Start,
    /// Each of these three is the first header of its name.
    pub host: Option<String>,
    pub user_agent: Option<String>,
    pub content_type: Option<String>,
    /// Whether the client may wait for `100 Continue` before it sends the body.
    pub expects_continue: bool,
    /// Whether the empty line that ends the head was seen.
    pub is_whole: bool,
    /// What `Content-Length` says of the body.
    by_length: Option<Framing>,
    /// What `Transfer-Encoding` says of the body. It overrides the length.
    by_encoding: Option<Framing>,
    /// The header that a folded line would continue, if it is one that is read.
    open_header: Option<Header>,
}

impl Head {
    pub fn new(sent: Moment) -> Head {
        Head {
            sent,
            start: Start::Unknown,
            host: None,
            user_agent: None,
            content_type: None,
            expects_continue: false,
            is_whole: false,
            by_length: None,
            by_encoding: None,
            open_header: None,
        }
    }

    pub fn take_start_line(&mut self, line: &[u8], from: Role, findings: &mut Findings) {
        if from == Role::Server {
            if let Some(status) = parse_status(line) {
                self.start = Start::Response { status };
            }
            return;
        }
        match parse_request_line(line) {
            RequestLine::Http { method, path: sent } => {
                let method = String::from_utf8_lossy(method).into_owned();
                let mut path = String::new();
                if !append(&mut path, sent, MAX_PATH_BYTES) {
                    findings.over_limit += 1;
                }
                self.start = Start::Request { method, path };
            }
            RequestLine::Foreign => self.start = Start::Foreign,
            RequestLine::Invalid => {}
        }
    }

    /// Takes a whole line after the first.
    pub fn take_header_line(&mut self, line: &[u8], from: Role, findings: &mut Findings) {
        if let [b' ' | b'\t', ..] = line {
            self.take_value(line, findings);
            return;
        }
        self.open_header = None;
        let Some(colon) = memchr(b':', line) else {
            return;
        };
        self.open_header = match Header::named(line[..colon].trim_ascii_end(), from) {
            Some(Header::Host) if self.host.is_some() => None,
            Some(Header::UserAgent) if self.user_agent.is_some() => None,
            Some(Header::ContentType) if self.content_type.is_some() => None,
            header => header,
        };
        self.take_value(&line[colon + 1..], findings);
    }

    /// Takes one line's part of the open header's value.
    fn take_value(&mut self, value: &[u8], findings: &mut Findings) {
        let Some(header) = self.open_header else {
            return;
        };
        let value = value.trim_ascii();
        let text = match header {
            Header::Host => self.host.get_or_insert_default(),
            Header::UserAgent => self.user_agent.get_or_insert_default(),
            Header::ContentType => self.content_type.get_or_insert_default(),
            Header::ContentLength => return self.take_lengths(value),
            Header::TransferEncoding => return self.take_encodings(value),
            Header::Expect => {
                self.expects_continue |= value.eq_ignore_ascii_case(b"100-continue");
                return;
            }
        };
        if !text.is_empty() && !value.is_empty() {
            text.push(' ');
        }
        if !append(text, value, MAX_VALUE_BYTES) {
            findings.over_limit += 1;
            self.open_header = None;
        }
    }

    /// A length may be repeated, but lengths that differ leave it unknown.
    fn take_lengths(&mut self, value: &[u8]) {
        for item in list_items(value) {
            let length = str::from_utf8(item).ok().and_then(|text| text.parse().ok());
            let framing = length.map_or(Framing::Unknown, Framing::Length);
            if *self.by_length.get_or_insert(framing) != framing {
                self.by_length = Some(Framing::Unknown);
            }
        }
    }

    /// The last encoding decides.
    fn take_encodings(&mut self, value: &[u8]) {
        for item in list_items(value) {
            if item.eq_ignore_ascii_case(b"chunked") {
                self.by_encoding = Some(Framing::Chunked);
            } else if !item.eq_ignore_ascii_case(b"identity") {
                self.by_encoding = Some(Framing::UntilClose);
            }
        }
    }

    pub fn status(&self) -> Option<u16> {
        match self.start {
            Start::Response { status } => Some(status),
            _ => None,
        }
    }

    /// Where the body ends, by RFC 9112, section 6.3. It leaves out the rules that depend on the request's method.
    pub fn framing(&self, from: Role) -> Framing {
        if !self.is_whole {
            return Framing::Unknown;
        }
        if let Some(100..=199 | 204 | 304) = self.status() {
            return Framing::NO_BODY;
        }
        match (self.by_encoding.or(self.by_length), from) {
            (Some(Framing::UntilClose), Role::Client) => Framing::Unknown,
            (Some(framing), _) => framing,
            (None, Role::Client) => Framing::NO_BODY,
            (None, Role::Server) => Framing::UntilClose,
        }
    }

    /// The bytes of text that it holds.
    pub fn held_bytes(&self) -> usize {
        let mut total = 0;
        if let Start::Request { method, path } = &self.start {
            total += method.len() + path.len();
        }
        for value in [&self.host, &self.user_agent, &self.content_type] {
            total += value.as_ref().map_or(0, String::len);
        }
        total
    }
}

/// The items of a value that is a list with commas. Empty items are left out.
fn list_items(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let items = value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    items.filter(|item| !item.is_empty())
}

/// Adds `bytes` to `text` as lossy UTF-8, up to a total of `max_bytes`. Returns whether all of them fit.
fn append(text: &mut String, bytes: &[u8], max_bytes: usize) -> bool {
    text.truncate(text.floor_char_boundary(max_bytes));
    let addition = match str::from_utf8(bytes) {
        Ok(valid) => valid.into(),
        Err(_) => String::from_utf8_lossy(bytes),
    };
    let end = addition.floor_char_boundary(max_bytes - text.len());
    text.push_str(&addition[..end]);
    end == addition.len()
}
