//! One request with its response, and the row that they make.

use super::TIMEOUT_NS;
use super::head::{Head, Start};
use crate::column::time::END;
use crate::input::protocol::record::{Moment, Request, elapsed_ns};

/// What has been seen of a message's body.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The bytes of content so far. `None` if some could not be counted.
    len: Option<u64>,
    pub has_ended: bool,
}

impl Progress {
    const STARTED: Progress = Progress {
        len: Some(0),
        has_ended: false,
    };
    pub const EMPTY: Progress = Progress {
        len: Some(0),
        has_ended: true,
    };
    pub const UNKNOWN: Progress = Progress {
        len: None,
        has_ended: true,
    };

    pub fn add(&mut self, more: u64, is_last: bool) {
        self.len = self.len.map(|len| len.saturating_add(more));
        self.has_ended = is_last;
    }
}

/// A final response.
pub struct Response {
    /// Of the packet with its first byte.
    pub sent: Option<Moment>,
    pub status: Option<u16>,
    content_type: Option<String>,
    pub body: Progress,
}

impl Response {
    /// Stands for a response that was not seen, or cannot be told from the others.
    pub const MISSED: Response = Response {
        sent: None,
        status: None,
        content_type: None,
        body: Progress::UNKNOWN,
    };

    pub fn new(head: Head) -> Response {
        Response {
            sent: Some(head.sent),
            status: head.status(),
            content_type: head.content_type,
            body: Progress::STARTED,
        }
    }

    /// When it stops waiting for its request, by the clock.
    pub fn deadline(&self) -> i64 {
        self.sent
            .map_or(END, |sent| sent.clock.saturating_add(TIMEOUT_NS))
    }

    pub fn text_bytes(&self) -> usize {
        self.content_type.as_ref().map_or(0, String::len)
    }
}

/// What the response to a request must be read as, given the request's method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResponseBody {
    /// The head tells.
    AsAnnounced,
    /// The request was `HEAD`, so there is none.
    Absent,
    /// A `CONNECT` succeeded, and what follows is not HTTP.
    Tunnel,
    /// The request is unknown, so it may have been `HEAD`.
    Possible,
}

pub struct Exchange {
    /// The request's head. `None` if it was not seen.
    head: Option<Head>,
    pub request_body: Progress,
    /// `None` while it is awaited.
    pub response: Option<Response>,
    /// When the row is given at the latest, by the clock.
    pub deadline: i64,
}

impl Exchange {
    /// Stands for a request that was not seen. It gives no row, but takes a response.
    pub const MISSED: Exchange = Exchange {
        head: None,
        request_body: Progress::UNKNOWN,
        response: None,
        deadline: END,
    };

    pub fn new(head: Head) -> Exchange {
        Exchange {
            deadline: head.sent.clock.saturating_add(TIMEOUT_NS),
            head: Some(head),
            request_body: Progress::STARTED,
            response: None,
        }
    }

    pub fn sent(&self) -> Option<Moment> {
        self.head.as_ref().map(|head| head.sent)
    }

    pub fn has_ended(&self) -> bool {
        let response_has_ended = self
            .response
            .as_ref()
            .is_some_and(|response| response.body.has_ended);
        self.request_body.has_ended && response_has_ended
    }

    pub fn status(&self) -> Option<u16> {
        self.response.as_ref()?.status
    }

    pub fn expects_continue(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.expects_continue)
    }

    pub fn response_body(&self) -> ResponseBody {
        let Some(Head {
            start: Start::Request { method, .. },
            ..
        }) = &self.head
        else {
            return ResponseBody::Possible;
        };
        match (method.as_str(), self.status()) {
            ("HEAD", _) => ResponseBody::Absent,
            ("CONNECT", Some(200..=299)) => ResponseBody::Tunnel,
            _ => ResponseBody::AsAnnounced,
        }
    }

    pub fn text_bytes(&self) -> usize {
        let request_bytes = self.head.as_ref().map_or(0, Head::held_bytes);
        request_bytes + self.response.as_ref().map_or(0, Response::text_bytes)
    }

    /// The row with what is known so far. There is none without a whole request line.
    pub fn into_row(self) -> Option<Request> {
        let head = self.head?;
        let Start::Request { method, path } = head.start else {
            return None;
        };
        let response = self.response.unwrap_or(Response::MISSED);
        Some(Request {
            sent: head.sent,
            method,
            host: head.host,
            path,
            user_agent: head.user_agent,
            status: response.status,
            content_type: response.content_type,
            request_bytes: self.request_body.len,
            response_bytes: response.body.len,
            wait_ns: response
                .sent
                .and_then(|sent| elapsed_ns(head.sent.ts, sent.ts)),
        })
    }

    /// Makes the length of each body that has not ended unknown.
    pub fn forget_open_bodies(&mut self) {
        if !self.request_body.has_ended {
            self.request_body = Progress::UNKNOWN;
        }
        if let Some(response) = &mut self.response
            && !response.body.has_ended
        {
            response.body = Progress::UNKNOWN;
        }
    }
}
