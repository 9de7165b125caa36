//! Reads HTTP/1 from the two streams of a TCP connection, and gives a row for each request.
//!
//! A [`Reader`] for each end finds the messages, and the [`Queue`] pairs them. This file passes between them what one
//! end's messages mean for the other's: the answer to `HEAD` has no body, a refused body may never be sent, and after
//! an upgrade or a `CONNECT` neither end speaks HTTP.

mod body;
mod exchange;
mod head;
mod order;
mod queue;
mod reader;
mod start_line;
#[cfg(test)]
mod tests;

pub use start_line::recognize;

use body::Framing;
use exchange::{Exchange, Progress, Response, ResponseBody};
use head::{Head, Start};
use queue::Queue;
use reader::{Event, Reader};

use crate::column::time::{END, SECOND_NS};
use crate::input::protocol::record::{Findings, Moment, Role, StreamParser};

/// A request's row is given no later than this after its first byte. Many proxies answer 504 after 60 s.
pub const TIMEOUT_NS: i64 = 120 * SECOND_NS;

/// A shorter gap between messages may hold no more than empty lines.
const MIN_MESSAGE_BYTES: u64 = "HTTP/1.1 200\n\n".len() as u64;

const SWITCHING_PROTOCOLS: u16 = 101;

pub struct Http {
    client: Reader,
    server: Reader,
    queue: Queue,
    /// Of the latest bytes from either end.
    latest: Moment,
    /// From the first request that has a host.
    server_name: Option<String>,
    has_seen_message: bool,
}

impl Default for Http {
    fn default() -> Http {
        Http {
            client: Reader::new(Role::Client),
            server: Reader::new(Role::Server),
            queue: Queue::default(),
            latest: Moment {
                ts: END,
                clock: i64::MIN,
            },
            server_name: None,
            has_seen_message: false,
        }
    }
}

impl Http {
    /// Hears that both streams are given from their first byte, so that every response has a request.
    pub fn note_whole_stream(&mut self) {
        self.queue.order.note_whole_stream();
    }

    fn reader(&mut self, from: Role) -> &mut Reader {
        match from {
            Role::Client => &mut self.client,
            Role::Server => &mut self.server,
        }
    }

    /// Reads all of `bytes`. With none, it still acts on a body that has ended or cannot be read.
    fn read(&mut self, from: Role, mut bytes: &[u8], findings: &mut Findings) {
        let moment = self.latest;
        while let Some(event) = self.reader(from).read(&mut bytes, moment, findings) {
            match event {
                Event::Head(head) => self.take_head(from, head, findings),
                Event::Content { len, is_last } => self.take_content(from, len, is_last),
                Event::Unread => self.note_unread(from),
            }
            self.queue.give_ended(findings);
        }
        self.stop_if_switched(findings);
    }

    fn take_head(&mut self, from: Role, head: Head, findings: &mut Findings) {
        match head.start {
            Start::Foreign if !self.has_seen_message => return self.stop(findings),
            Start::Request { .. } | Start::Response { .. } => self.has_seen_message = true,
            Start::Foreign | Start::Unknown => {}
        }
        self.reader(from).start_body(head.framing(from));
        match from {
            Role::Client => self.take_request(head, findings),
            Role::Server => self.take_response(head, findings),
        }

        // A client that waits for `100 Continue` and gets a final response may send its body or leave it out.
        if let Some(exchange) = self.queue.last()
            && exchange.expects_continue()
            && let Some(status) = exchange.status()
            && self.client.doubt_body()
        {
            let is_refused = status >= 300;
            self.take_content(Role::Client, 0, is_refused);
        }
    }

    fn take_request(&mut self, head: Head, findings: &mut Findings) {
        if self.server_name.is_none() {
            self.server_name = head.host.as_deref().and_then(name_of_host);
        }
        let Some(response_body) = self.queue.add_request(Exchange::new(head), findings) else {
            return;
        };
        // The response came first, so its body has been in doubt.
        match response_body {
            ResponseBody::AsAnnounced => self.server.confirm_body(),
            ResponseBody::Absent => {
                self.end_body(Role::Server, Progress::EMPTY);
                self.server.cancel_body();
            }
            ResponseBody::Tunnel => self.switch_protocols(),
            ResponseBody::Possible => {}
        }
        self.read(Role::Server, &[], findings);
    }

    fn take_response(&mut self, head: Head, findings: &mut Findings) {
        let is_switch = head.status() == Some(SWITCHING_PROTOCOLS);
        let is_interim = matches!(head.status(), Some(100..=199)) && !is_switch;
        if is_interim {
            return;
        }
        let is_whole = head.is_whole;
        match self.queue.add_response(Response::new(head), findings) {
            _ if is_switch => self.switch_protocols(),
            ResponseBody::Tunnel => self.switch_protocols(),
            ResponseBody::Absent if is_whole => self.server.start_body(Framing::NO_BODY),
            ResponseBody::Possible => {
                self.server.doubt_body();
            }
            ResponseBody::Absent | ResponseBody::AsAnnounced => {}
        }
    }

    fn take_content(&mut self, from: Role, len: u64, is_last: bool) {
        if let Some(body) = self.queue.open_body(from) {
            body.add(len, is_last);
        }
    }

    fn end_body(&mut self, from: Role, outcome: Progress) {
        if let Some(body) = self.queue.open_body(from) {
            *body = outcome;
        }
    }

    fn note_unread(&mut self, from: Role) {
        self.end_body(from, Progress::UNKNOWN);
        match from {
            Role::Client => self.queue.order.note_unread_requests(),
            Role::Server => self.queue.order.note_unread_responses(),
        }
    }

    /// Takes as much as was seen of the head that `from` is sending, if it is sending one.
    fn cut_head(&mut self, from: Role, findings: &mut Findings) {
        if let Some(head) = self.reader(from).cut_head(findings) {
            self.take_head(from, head, findings);
            self.read(from, &[], findings);
        }
    }

    fn switch_protocols(&mut self) {
        self.end_body(Role::Server, Progress::EMPTY);
        self.server.stop();
    }

    /// After a switch of protocols, only the request that asked for it can still be of use.
    fn stop_if_switched(&mut self, findings: &mut Findings) {
        if self.server.is_stopped() && !self.queue.has_early_response() {
            self.stop(findings);
        }
    }

    fn stop(&mut self, findings: &mut Findings) {
        self.client.stop();
        self.server.stop();
        self.queue.expire(END, findings);
    }

    /// When the request whose head is being read runs out of time.
    fn head_deadline(&self) -> i64 {
        self.client
            .head_sent()
            .map_or(END, |sent| sent.clock.saturating_add(TIMEOUT_NS))
    }
}

impl StreamParser for Http {
    fn take_bytes(&mut self, from: Role, bytes: &[u8], moment: Moment, findings: &mut Findings) {
        self.latest = moment;
        self.client
            .drop_start_before(moment.clock.saturating_sub(TIMEOUT_NS));
        self.read(from, bytes, findings);
        self.queue.order.note_activity(moment.clock);
    }

    fn take_gap(&mut self, from: Role, len: u64, findings: &mut Findings) {
        if len == 0 {
            return;
        }
        self.cut_head(from, findings);
        if from == Role::Server {
            // Far more responses have the body that they announce than answer `HEAD`.
            self.server.confirm_body();
            self.read(from, &[], findings);
        }
        let skipped = self.reader(from).skip_content(len);
        self.take_content(from, skipped, false);
        self.read(from, &[], findings);
        if skipped == len || self.reader(from).is_stopped() {
            return;
        }

        // A gap where a message is due holds the start of at least that one.
        if self.reader(from).is_between_messages() && len - skipped >= MIN_MESSAGE_BYTES {
            match from {
                Role::Client => _ = self.queue.add_request(Exchange::MISSED, findings),
                Role::Server => _ = self.queue.add_response(Response::MISSED, findings),
            }
        }
        self.reader(from).lose_place();
        self.note_unread(from);
        self.queue.give_ended(findings);
    }

    fn skippable_bytes(&self, from: Role) -> u64 {
        match from {
            Role::Client => self.client.skippable_bytes(),
            Role::Server => self.server.skippable_bytes(),
        }
    }

    fn deadline(&self) -> i64 {
        self.queue.deadline().min(self.head_deadline())
    }

    fn expire(&mut self, clock: i64, findings: &mut Findings) {
        if self.head_deadline() <= clock {
            self.cut_head(Role::Client, findings);
        }
        if clock == END {
            self.cut_head(Role::Server, findings);
        }
        self.queue.expire(clock, findings);
        self.stop_if_switched(findings);
    }

    fn has_seen_message(&self) -> bool {
        self.has_seen_message
    }

    fn is_done(&self) -> bool {
        self.client.is_stopped()
    }

    fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    fn held_bytes(&self) -> usize {
        let name_bytes = self.server_name.as_ref().map_or(0, String::len);
        size_of::<Http>()
            + self.client.held_bytes()
            + self.server.held_bytes()
            + self.queue.held_bytes()
            + name_bytes
    }
}

/// The value of a `Host` header in lower case, without its port or the brackets of an IPv6 address.
fn name_of_host(host: &str) -> Option<String> {
    let name = match host.strip_prefix('[') {
        Some(address) => address.split(']').next()?,
        None => host.split(':').next()?,
    };
    (!name.is_empty()).then(|| name.to_ascii_lowercase())
}
