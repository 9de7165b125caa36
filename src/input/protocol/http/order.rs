//! Judges whether the next response belongs to the oldest unanswered request.
//!
//! HTTP/1 pairs messages by their order alone, and bytes that were not read may have held any number of them. That does
//! no harm while one request at a time is unanswered. With more, the order is unknown, and requests get no response
//! until there is evidence that the server has answered all that came before.

use crate::column::time::{END, SECOND_NS};
use crate::input::protocol::record::Moment;

/// By how much a response may be stamped before its request, when every request is known to have been read.
const MAX_SKEW_NS: i64 = SECOND_NS;
/// After this long with no message, the server is taken to owe no response.
const SETTLING_NS: i64 = SECOND_NS;
/// After this many requests that each followed one response, a client that has always waited for its responses is
/// taken to be waiting still.
const SETTLING_TURNS: u32 = 3;

#[derive(Default)]
pub struct Order {
    /// Whether the connection was seen from its start.
    is_whole_stream: bool,
    /// Whether some of the client's bytes went unread since its last request began.
    may_have_missed_requests: bool,
    /// Whether some of the server's bytes went unread since its last response began.
    may_have_missed_responses: bool,
    /// Whether it is unknown how many responses the server owes.
    is_unknown: bool,
    /// Whether the client was ever seen to have two requests unanswered.
    has_pipelined: bool,
    /// Whether the client was ever seen to send a request only after its last was answered.
    has_waited: bool,
    /// The final responses since the last request began.
    responses_since_request: u32,
    /// How many requests in a row have followed exactly one response, while the order is unknown.
    turns: u32,
    /// The clock at the latest bytes from either end, before those being read.
    active_clock: i64,
}

impl Order {
    pub fn note_whole_stream(&mut self) {
        self.is_whole_stream = true;
    }

    pub fn note_unread_requests(&mut self) {
        self.may_have_missed_requests = true;
    }

    pub fn note_unread_responses(&mut self) {
        self.may_have_missed_responses = true;
    }

    pub fn note_activity(&mut self, clock: i64) {
        self.active_clock = clock;
    }

    /// Whether a response that came before a request may be its answer. A missed response has no time.
    pub fn may_answer(&self, response: Option<Moment>, request: Moment) -> bool {
        let has_every_request = self.is_whole_stream && !self.may_have_missed_requests;
        match response {
            Some(response) if response.ts != END && request.ts != END => {
                let skew_ns = if has_every_request { MAX_SKEW_NS } else { 0 };
                request.ts <= response.ts.saturating_add(skew_ns)
            }
            _ => has_every_request,
        }
    }

    /// Notes a request that comes at `clock`, while `unanswered` others are known to have no response yet. Returns
    /// whether the order starts afresh with it, so that the requests before it will get no response.
    pub fn note_request(&mut self, unanswered: u64, clock: i64) -> bool {
        let took_turn = self.responses_since_request == 1;
        let is_ambiguous = self.may_have_missed_requests && unanswered > 0;
        self.responses_since_request = 0;
        self.may_have_missed_requests = false;

        if self.is_unknown {
            self.turns = if took_turn {
                self.turns.saturating_add(1)
            } else {
                0
            };
            let takes_turns =
                self.turns >= SETTLING_TURNS && self.has_waited && !self.has_pipelined;
            let was_quiet = clock >= self.active_clock.saturating_add(SETTLING_NS);
            // Silence while a response is known to be owed only shows that the server is slow.
            if takes_turns || (was_quiet && unanswered == 0) {
                self.is_unknown = false;
                self.turns = 0;
                return true;
            }
        }
        self.is_unknown |= is_ambiguous;
        self.has_waited |= took_turn && unanswered == 0 && !self.is_unknown;
        false
    }

    /// Notes a final response. Returns whether it directly follows the one before.
    ///
    /// `unanswered` requests have no response yet. `has_early` tells whether responses wait for their requests.
    pub fn note_response(&mut self, unanswered: u64, has_early: bool) -> bool {
        let follows_unread = self.may_have_missed_responses;
        self.may_have_missed_responses = false;
        self.responses_since_request = self.responses_since_request.saturating_add(1);

        if !follows_unread {
            self.has_pipelined |= unanswered > 1;
            return true;
        }
        self.is_unknown |= unanswered > 1 || has_early;
        !self.is_unknown
    }

    pub fn is_unknown(&self) -> bool {
        self.is_unknown
    }
}
