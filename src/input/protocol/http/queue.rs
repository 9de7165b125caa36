//! Pairs requests with responses in order, and gives each row when both have ended or its time is up.
//!
//! Only the last exchange can have a request that is still being read, and only the first can be the next to get a
//! response. Responses wait for their requests only while no request waits for a response.

use std::collections::VecDeque;

use super::exchange::{Exchange, Progress, Response, ResponseBody};
use super::order::Order;
use crate::column::time::END;
use crate::input::protocol::record::{Findings, Role};

/// So many requests may wait for responses, or responses for requests. Past it the oldest is given up.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub struct Queue {
    pub order: Order,
    /// The exchanges whose rows are still to be given, oldest first. Their deadlines never decrease.
    exchanges: VecDeque<Exchange>,
    /// How many of `exchanges` have no response.
    awaiting: u64,
    /// How many requests were given up with no response. The next responses are theirs.
    given_up: u64,
    /// The responses that came before their requests, oldest first.
    early: VecDeque<Response>,
    /// The bytes of text in `exchanges` and `early`.
    text_bytes: usize,
}

impl Queue {
    /// Adds a request. If its response is the one being read, returns what that means for the response's body.
    pub fn add_request(
        &mut self,
        mut exchange: Exchange,
        findings: &mut Findings,
    ) -> Option<ResponseBody> {
        if let Some(sent) = exchange.sent() {
            while let Some(response) = self.early.front()
                && !self.order.may_answer(response.sent, sent)
            {
                self.pop_early();
            }
            if self.order.note_request(self.unanswered(), sent.clock) {
                self.forget_order(findings);
            }
        }
        exchange.response = if self.order.is_unknown() {
            Some(Response::MISSED)
        } else {
            self.pop_early()
        };
        let response_body = match &exchange.response {
            Some(response) if !response.body.has_ended => Some(exchange.response_body()),
            _ => None,
        };

        if self.exchanges.len() == MAX_WAITING {
            findings.over_limit += 1;
            self.give_first(findings);
            self.give_ended(findings);
        }
        // The clock can step back, and rows are given in order.
        for earlier in self.exchanges.iter_mut().rev() {
            if earlier.deadline <= exchange.deadline {
                break;
            }
            earlier.deadline = exchange.deadline;
        }
        if self.exchanges.capacity() == 0 {
            // Most connections never need room for a second.
            self.exchanges.reserve_exact(1);
        }
        self.awaiting += u64::from(exchange.response.is_none());
        self.text_bytes += exchange.text_bytes();
        self.exchanges.push_back(exchange);
        response_body
    }

    /// Adds a final response. Returns what its request means for its body.
    pub fn add_response(&mut self, response: Response, findings: &mut Findings) -> ResponseBody {
        let was_seen = response.sent.is_some();
        if was_seen
            && !self
                .order
                .note_response(self.unanswered(), !self.early.is_empty())
        {
            self.forget_order(findings);
        } else if self.given_up > 0 {
            self.given_up -= 1;
        } else if let Some(exchange) = self.exchanges.front_mut()
            && exchange.response.is_none()
        {
            self.awaiting -= 1;
            self.text_bytes += response.text_bytes();
            exchange.response = Some(response);
            return exchange.response_body();
        } else if !self.order.is_unknown() {
            if self.early.len() == MAX_WAITING {
                findings.over_limit += 1;
                self.pop_early();
                // Its request may yet come, and must not take the next response.
                self.order.note_unread_requests();
            }
            self.text_bytes += response.text_bytes();
            self.early.push_back(response);
        }
        ResponseBody::Possible
    }

    fn unanswered(&self) -> u64 {
        self.given_up + self.awaiting
    }

    /// Pairs nothing more with the messages that have come so far.
    fn forget_order(&mut self, findings: &mut Findings) {
        for exchange in &mut self.exchanges {
            exchange.response.get_or_insert(Response::MISSED);
        }
        self.awaiting = 0;
        self.given_up = 0;
        while self.pop_early().is_some() {}
        self.give_ended(findings);
    }

    fn pop_early(&mut self) -> Option<Response> {
        let response = self.early.pop_front()?;
        self.text_bytes -= response.text_bytes();
        Some(response)
    }

    /// The body that `from` is sending, unless it belongs to no row that is still to be given.
    pub fn open_body(&mut self, from: Role) -> Option<&mut Progress> {
        let body = match (from, self.early.back_mut()) {
            (Role::Client, _) => &mut self.exchanges.back_mut()?.request_body,
            (Role::Server, Some(response)) => &mut response.body,
            (Role::Server, None) => &mut self.exchanges.front_mut()?.response.as_mut()?.body,
        };
        if body.has_ended { None } else { Some(body) }
    }

    pub fn last(&self) -> Option<&Exchange> {
        self.exchanges.back()
    }

    pub fn has_early_response(&self) -> bool {
        !self.early.is_empty()
    }

    /// Gives the rows of the exchanges that have ended.
    pub fn give_ended(&mut self, findings: &mut Findings) {
        while self.exchanges.front().is_some_and(Exchange::has_ended) {
            self.give_first(findings);
        }
    }

    fn give_first(&mut self, findings: &mut Findings) {
        let Some(exchange) = self.exchanges.pop_front() else {
            return;
        };
        self.text_bytes -= exchange.text_bytes();
        if exchange.response.is_none() {
            self.awaiting -= 1;
            self.given_up += 1;
        }
        if let Some(row) = exchange.into_row() {
            findings.requests.push(row);
        }
    }

    pub fn deadline(&self) -> i64 {
        let for_request = self.exchanges.front().map_or(END, |first| first.deadline);
        let for_response = self.early.front().map_or(END, Response::deadline);
        for_request.min(for_response)
    }

    pub fn expire(&mut self, clock: i64, findings: &mut Findings) {
        while let Some(first) = self.exchanges.front_mut()
            && (first.deadline <= clock || first.has_ended())
        {
            // Unless the connection has ended, more of a body may follow.
            if clock != END {
                first.forget_open_bodies();
            }
            self.give_first(findings);
        }
        while self
            .early
            .front()
            .is_some_and(|first| first.deadline() <= clock)
        {
            self.pop_early();
        }
    }

    /// The bytes that it holds beside its own.
    pub fn held_bytes(&self) -> usize {
        self.exchanges.capacity() * size_of::<Exchange>()
            + self.early.capacity() * size_of::<Response>()
            + self.text_bytes
    }
}
