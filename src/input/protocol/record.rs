//! What the parsers are given beside bytes, and what they find.

use crate::column::time::END;

/// When a packet came, in nanoseconds of event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The packet's own time, which rows show. It may be far off, and is [`END`] if the packet has none.
    pub ts: i64,
    /// `ts`, but no later than the packet's position and no earlier than the watermark. Timeouts count from this.
    pub clock: i64,
}

/// The time from one packet's `ts` to another's. `None` if either has no time, or if the second is stamped first.
pub fn elapsed_ns(from_ts: i64, to_ts: i64) -> Option<i64> {
    if from_ts == END || to_ts == END || to_ts < from_ts {
        return None;
    }
    to_ts.checked_sub(from_ts)
}

/// Which end of a connection sent some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Client,
    Server,
}

/// Whether some bytes are the start of a protocol's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recognition {
    /// They are, and this end sends such messages.
    Yes(Role),
    /// They could be, and more are needed to tell.
    TooShort,
    No,
}

/// What the parsers have found since it was last emptied.
#[derive(Debug, Default)]
pub struct Findings {
    pub lookups: Vec<Lookup>,
    pub hellos: Vec<Hello>,
    pub requests: Vec<Request>,
    /// How many messages or fields were given up or shortened because they were past a limit.
    pub over_limit: u64,
}

/// A DNS request, with its response if one came.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    /// Of the first request.
    pub asked: Moment,
    /// The quiet time after its last packet ends here, by the clock.
    pub expires: i64,
    /// It depends on no message from before this clock time.
    pub since: i64,
    pub id: u16,
    /// Of the first question, as the column `dns_name` has it.
    pub name: Option<String>,
    pub record_type: Option<u16>,
    /// With the upper bits from EDNS.
    pub rcode: Option<u16>,
    /// The data of the answer section, joined by commas. `None` if there is none, or if it was cut.
    pub answers: Option<String>,
    /// The least among the answers, in seconds.
    pub ttl: Option<u32>,
    pub wait_ns: Option<i64>,
}

/// The first ClientHello of a TLS or QUIC handshake, with the server's choices if it answered.
#[derive(Clone, Debug, PartialEq)]
pub struct Hello {
    /// Of the packet with its first byte.
    pub sent: Moment,
    pub server_name: Option<String>,
    /// The protocols that the client offers, joined by commas.
    pub alpn: Option<String>,
    /// As in `TLS 1.3`.
    pub version: Option<String>,
    /// IANA's name, or else the number in hexadecimal.
    pub cipher: Option<String>,
    /// `None` if the ClientHello was not seen whole, or is in the format of SSL 2.
    pub ja4: Option<String>,
}

/// An HTTP/1 request, with its final response if one came.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Of the packet with its first byte.
    pub sent: Moment,
    pub method: String,
    pub host: Option<String>,
    pub path: String,
    pub user_agent: Option<String>,
    pub status: Option<u16>,
    /// Of the response.
    pub content_type: Option<String>,
    /// The bytes of each body, without the framing of chunks.
    pub request_bytes: Option<u64>,
    pub response_bytes: Option<u64>,
    /// Until the first byte of the final response.
    pub wait_ns: Option<i64>,
}

/// Reads one protocol from the two byte streams of a TCP connection.
///
/// Each stream comes in order, with every byte once, cut at any places. The two may be out of step, so that a response
/// comes before its request.
pub trait StreamParser: Send + Sync {
    /// Takes the next bytes that `from` sent. They were in a packet that came at `moment`.
    fn take_bytes(&mut self, from: Role, bytes: &[u8], moment: Moment, findings: &mut Findings);

    /// Hears that the next `len` bytes from `from` will not be given.
    fn take_gap(&mut self, from: Role, len: u64, findings: &mut Findings);

    /// How many of the next bytes from `from` it would only count. A gap of that many costs it nothing. It is
    /// `u64::MAX` if it wants no more from that end.
    fn skippable_bytes(&self, from: Role) -> u64;

    /// The earliest clock time at which [`Self::expire`] has something to do. [`END`] if nothing waits.
    fn deadline(&self) -> i64;

    /// Gives up whatever has a deadline of `clock` or earlier. With [`END`] that is everything, as when the connection
    /// ends.
    fn expire(&mut self, clock: i64, findings: &mut Findings);

    /// Whether it has read enough to be sure of the protocol.
    fn has_seen_message(&self) -> bool;

    /// Whether it wants no more bytes from either end, and has nothing left to report.
    fn is_done(&self) -> bool;

    /// The server's name as the client first gave it, if the protocol has one.
    fn server_name(&self) -> Option<&str>;

    /// The bytes that it holds, with its own size. It is asked after each packet, so it must be quick.
    fn held_bytes(&self) -> usize;
}
