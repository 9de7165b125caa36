//! The first line of an HTTP/1 message: how to recognize its start, and what it says.

use memchr::{memchr, memrchr};

use crate::input::protocol::record::{Recognition, Role};

/// So many bytes always tell whether a message starts.
pub const RECOGNITION_BYTES: usize = 24;

const RESPONSE_START: &[u8] = b"HTTP/1.";

/// What follows the method in protocols that share some of HTTP's methods.
const FOREIGN_TARGETS: [&str; 7] = [
    "rtsp:", "rtsps:", "sip:", "sips:", "icap:", "* RTSP/", "* SIP/",
];

/// The methods of HTTP, WebDAV and UPnP, and a few vendors' own, each with the space that follows it.
fn methods_starting_with(letter: u8) -> &'static [&'static str] {
    match letter {
        b'A' => &["ACL "],
        b'B' => &["BIND ", "BASELINE-CONTROL ", "BITS_POST "],
        b'C' => &["CONNECT ", "COPY ", "CHECKIN ", "CHECKOUT ", "CCM_POST "],
        b'D' => &["DELETE "],
        b'G' => &["GET "],
        b'H' => &["HEAD "],
        b'L' => &["LOCK ", "LINK ", "LABEL "],
        b'M' => &[
            "MOVE ",
            "MKCOL ",
            "MERGE ",
            "MKACTIVITY ",
            "MKCALENDAR ",
            "MKREDIRECTREF ",
            "MKWORKSPACE ",
            "M-SEARCH ",
            "M-POST ",
        ],
        b'N' => &["NOTIFY "],
        b'O' => &["OPTIONS ", "ORDERPATCH "],
        b'P' => &[
            "POST ",
            "PUT ",
            "PATCH ",
            "PROPFIND ",
            "PROPPATCH ",
            "PURGE ",
        ],
        b'Q' => &["QUERY "],
        b'R' => &["REPORT ", "REBIND ", "RPC_IN_DATA ", "RPC_OUT_DATA "],
        b'S' => &["SEARCH ", "SUBSCRIBE "],
        b'T' => &["TRACE "],
        b'U' => &[
            "UNLOCK ",
            "UNLINK ",
            "UNBIND ",
            "UNCHECKOUT ",
            "UNSUBSCRIBE ",
            "UPDATE ",
            "UPDATEREDIRECTREF ",
        ],
        b'V' => &["VERSION-CONTROL "],
        _ => &[],
    }
}

/// Whether `bytes` start a response, or a request with a known method. It needs at most 24 of them.
#[inline]
pub fn recognize(bytes: &[u8]) -> Recognition {
    // Every start has two capitals first, but for `M-`. That turns nearly all other bytes away.
    match bytes {
        [] | [b'A'..=b'V'] | [b'A'..=b'V', b'A'..=b'Z' | b'-', ..] => compare_with_starts(bytes),
        _ => Recognition::No,
    }
}

fn compare_with_starts(bytes: &[u8]) -> Recognition {
    if bytes.starts_with(RESPONSE_START) {
        return Recognition::Yes(Role::Server);
    }
    if RESPONSE_START.starts_with(bytes) {
        return Recognition::TooShort;
    }
    for method in methods_starting_with(bytes[0]) {
        if let Some(target) = bytes.strip_prefix(method.as_bytes()) {
            let is_foreign = |start: &&str| target.starts_with(start.as_bytes());
            if FOREIGN_TARGETS.iter().any(is_foreign) {
                return Recognition::No;
            }
            return Recognition::Yes(Role::Client);
        }
        if method.as_bytes().starts_with(bytes) {
            return Recognition::TooShort;
        }
    }
    Recognition::No
}

/// Whether `bytes` start with a word that could be a method. That is evidence enough where a request is due.
pub fn recognize_any_method(bytes: &[u8]) -> Recognition {
    for (index, byte) in bytes.iter().take(RECOGNITION_BYTES).enumerate() {
        match byte {
            b'A'..=b'Z' => {}
            b'-' | b'_' if index > 0 => {}
            b' ' if index > 0 => return Recognition::Yes(Role::Client),
            _ => return Recognition::No,
        }
    }
    if bytes.len() < RECOGNITION_BYTES {
        Recognition::TooShort
    } else {
        Recognition::No
    }
}

/// What a line that starts with a method turns out to be.
pub enum RequestLine<'a> {
    Http {
        method: &'a [u8],
        path: &'a [u8],
    },
    /// It names another protocol, such as RTSP, SIP or HTTP/2.
    Foreign,
    Invalid,
}

/// Splits a whole line. The path is all that lies between the first word and the last, so it may have spaces, which
/// `httparse` would refuse.
pub fn parse_request_line(line: &[u8]) -> RequestLine<'_> {
    let Some(method_end) = memchr(b' ', line) else {
        return RequestLine::Invalid;
    };
    let method = &line[..method_end];
    let rest = line[method_end..].trim_ascii();
    let version_start = memrchr(b' ', rest).map_or(0, |space| space + 1);
    let (path, version) = rest.split_at(version_start);
    let path = path.trim_ascii_end();

    match version {
        // `PRI * HTTP/2.0` opens an HTTP/2 connection.
        _ if method == b"PRI" => RequestLine::Foreign,
        [
            b'A'..=b'Z' | b'a'..=b'z',
            ..,
            b'/',
            b'0'..=b'9',
            b'.',
            b'0'..=b'9',
        ] => {
            let protocol = &version[..version.len() - "/1.1".len()];
            if protocol.eq_ignore_ascii_case(b"HTTP") {
                RequestLine::Http { method, path }
            } else {
                RequestLine::Foreign
            }
        }
        // HTTP/0.9 had no version.
        _ if rest.starts_with(b"/") => RequestLine::Http { method, path: rest },
        _ => RequestLine::Invalid,
    }
}

/// The code in a status line, which may be cut short anywhere after it.
pub fn parse_status(line: &[u8]) -> Option<u16> {
    let mut response = httparse::Response::new(&mut []);
    // The code is filled in as soon as it is read, so a fault in the rest of the line does not matter.
    let _ = httparse::ParserConfig::default()
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .parse_response(&mut response, line);
    response.code
}
