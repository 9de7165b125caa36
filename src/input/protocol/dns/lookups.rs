//! Matches the requests of one end with the responses that are sent to it, and gives a row for each lookup.
//!
//! A response matches by its id and first question, or by its id alone if it has no question.

use super::message::{Message, Outcome};
use super::table::{Entry, Key, Table};
use super::{QUIET_NS, TIMEOUT_NS};
use crate::column::time::{END, SECOND_NS};
use crate::input::protocol::record::{Findings, Lookup, Moment, elapsed_ns};

/// How long a response is remembered, in case its request or a copy of it comes next.
const RESPONSE_MEMORY_NS: i64 = SECOND_NS;
/// So many lookups may wait, and so many responses are remembered. Past it the one due first is given up.
const MAX_ENTRIES: usize = 4096;

/// A lookup with no response yet.
struct Waiting {
    /// Of its first request.
    asked: Moment,
    /// As in [`Lookup`].
    since: i64,
    name: Option<String>,
    record_type: Option<u16>,
}

impl Waiting {
    fn text_bytes(&self) -> usize {
        self.name.as_ref().map_or(0, String::capacity)
    }

    fn into_unanswered_row(self, id: u16, expires: i64) -> Lookup {
        Lookup {
            asked: self.asked,
            expires,
            since: self.since,
            id,
            name: self.name,
            record_type: self.record_type,
            rcode: None,
            answers: None,
            ttl: None,
            wait_ns: None,
        }
    }
}

struct Response {
    sent: Moment,
    outcome: Outcome,
}

/// A response that came a short while ago.
enum Recent {
    /// It has given its row, so a copy of it must not answer a later request.
    ///
    /// `since` is that of its lookup. With other messages from then on, that lookup could have timed out, and this response
    /// would answer the next request. So that request takes `since` over.
    Matched { since: i64 },
    /// Its request has not come.
    Early(Box<Response>),
}

impl Recent {
    fn held_bytes(&self) -> usize {
        match self {
            Recent::Matched { .. } => 0,
            Recent::Early(response) => {
                size_of::<Response>()
                    + response
                        .outcome
                        .answers
                        .as_ref()
                        .map_or(0, String::capacity)
            }
        }
    }
}

/// Lookups that ended while their requests may still be repeated: they timed out, or took a response that came before them.
/// The next repeat starts another lookup, so where that one starts depends on them.
#[derive(Clone, Copy)]
struct CutShort {
    since: i64,
    /// No request after this is such a repeat.
    deadline: i64,
}

#[derive(Default)]
pub struct Lookups {
    waiting: Table<Waiting>,
    recent: Table<Recent>,
    cut_short: Option<CutShort>,
    /// The bytes that the values in both tables have allocated.
    value_bytes: usize,
}

impl Lookups {
    /// Takes a request from the asking end, or a response to it.
    pub fn take(&mut self, message: Message<'_>, moment: Moment, findings: &mut Findings) {
        if message.is_response() {
            self.take_response(&message, moment, findings);
        } else {
            self.take_request(&message, moment, findings);
        }
    }

    fn take_request(&mut self, message: &Message<'_>, moment: Moment, findings: &mut Findings) {
        let key = message.key();
        if let Some(mut entry) = self.waiting.remove(key) {
            entry.deadline = entry.deadline.max(deadline_of(entry.value.asked, moment));
            self.waiting.insert(entry);
            return;
        }
        // It may repeat a request, or be answered by a response that seems to have none.
        let own_since = moment.clock.saturating_sub(QUIET_NS + RESPONSE_MEMORY_NS);
        let mut lookup = Waiting {
            asked: moment,
            since: own_since.min(self.cut_short.map_or(END, |earlier| earlier.since)),
            name: message.name(),
            record_type: message.record_type(),
        };

        for response_key in [key, Key::without_question(key.id)] {
            if let Some(entry) = self.recent.remove(response_key) {
                self.value_bytes -= entry.value.held_bytes();
                match entry.value {
                    Recent::Matched { since } => lookup.since = lookup.since.min(since),
                    Recent::Early(response) => {
                        let since = lookup.since;
                        self.note_cut_short(since, moment.clock);
                        give_answered(key.id, lookup, *response, findings);
                        self.remember(key, Recent::Matched { since }, moment, findings);
                        return;
                    }
                }
            }
        }

        if self.waiting.len() == MAX_ENTRIES
            && let Some(oldest) = self.waiting.remove_due(END)
        {
            findings.over_limit += 1;
            self.give_unanswered(oldest, findings);
        }
        self.value_bytes += lookup.text_bytes();
        self.waiting.insert(Entry {
            key,
            deadline: deadline_of(moment, moment),
            value: lookup,
        });
    }

    fn take_response(&mut self, message: &Message<'_>, moment: Moment, findings: &mut Findings) {
        let key = message.key();
        let read_response = || Response {
            sent: moment,
            outcome: message.outcome(),
        };

        if let Some(entry) = remove_match(&mut self.waiting, message, key) {
            self.value_bytes -= entry.value.text_bytes();
            let since = entry.value.since;
            give_answered(key.id, entry.value, read_response(), findings);
            self.remember(entry.key, Recent::Matched { since }, moment, findings);
        } else if let Some(mut entry) = remove_match(&mut self.recent, message, key) {
            // A copy, or a further message of a zone transfer, which may go on for long.
            if let Recent::Matched { .. } = entry.value {
                entry.deadline = moment.clock.saturating_add(RESPONSE_MEMORY_NS);
            }
            self.recent.insert(entry);
        } else {
            self.remember(
                key,
                Recent::Early(Box::new(read_response())),
                moment,
                findings,
            );
        }
    }

    fn note_cut_short(&mut self, since: i64, clock: i64) {
        let mut both = CutShort {
            since,
            deadline: clock.saturating_add(QUIET_NS),
        };
        if let Some(earlier) = self.cut_short {
            both.since = both.since.min(earlier.since);
            both.deadline = both.deadline.max(earlier.deadline);
        }
        self.cut_short = Some(both);
    }

    /// `key` must be in neither table.
    fn remember(&mut self, key: Key, value: Recent, moment: Moment, findings: &mut Findings) {
        if self.recent.len() == MAX_ENTRIES
            && let Some(oldest) = self.recent.remove_due(END)
        {
            self.value_bytes -= oldest.value.held_bytes();
            if let Recent::Early(_) = oldest.value {
                findings.over_limit += 1;
            }
        }
        self.value_bytes += value.held_bytes();
        let deadline = moment.clock.saturating_add(RESPONSE_MEMORY_NS);
        self.recent.insert(Entry {
            key,
            deadline,
            value,
        });
    }

    fn give_unanswered(&mut self, entry: Entry<Waiting>, findings: &mut Findings) {
        self.value_bytes -= entry.value.text_bytes();
        let row = entry
            .value
            .into_unanswered_row(entry.key.id, entry.deadline);
        findings.lookups.push(row);
    }

    /// The earliest clock time at which [`Self::expire`] has something to do. [`END`] if nothing is held.
    pub fn deadline(&self) -> i64 {
        let cut_short = self.cut_short.map_or(END, |earlier| earlier.deadline);
        self.waiting
            .deadline()
            .min(self.recent.deadline())
            .min(cut_short)
    }

    /// Gives up whatever has a deadline of `clock` or earlier.
    pub fn expire(&mut self, clock: i64, findings: &mut Findings) {
        while let Some(entry) = self.waiting.remove_due(clock) {
            if entry.deadline == entry.value.asked.clock.saturating_add(TIMEOUT_NS) {
                self.note_cut_short(entry.value.since, entry.deadline);
            }
            self.give_unanswered(entry, findings);
        }
        self.cut_short.take_if(|earlier| earlier.deadline <= clock);
        while let Some(entry) = self.recent.remove_due(clock) {
            self.value_bytes -= entry.value.held_bytes();
        }
    }

    /// Whether nothing is held, so that a new `Lookups` would do the same.
    pub fn is_idle(&self) -> bool {
        self.waiting.len() == 0 && self.recent.len() == 0 && self.cut_short.is_none()
    }

    /// The bytes that it holds, with its own size.
    pub fn held_bytes(&self) -> usize {
        size_of::<Lookups>()
            + self.waiting.held_bytes()
            + self.recent.held_bytes()
            + self.value_bytes
    }
}

/// When a lookup is given up, if `latest` is its last request.
fn deadline_of(asked: Moment, latest: Moment) -> i64 {
    let quiet_end = latest.clock.saturating_add(QUIET_NS);
    quiet_end.min(asked.clock.saturating_add(TIMEOUT_NS))
}

/// Removes the entry that a response with `key` belongs to.
fn remove_match<T>(table: &mut Table<T>, response: &Message<'_>, key: Key) -> Option<Entry<T>> {
    if response.has_question() {
        table.remove(key)
    } else {
        table.remove_by_id(key.id)
    }
}

fn give_answered(id: u16, lookup: Waiting, response: Response, findings: &mut Findings) {
    let Response { sent, outcome } = response;
    let last_clock = lookup.asked.clock.max(sent.clock);
    findings.over_limit += u64::from(outcome.is_shortened);
    findings.lookups.push(Lookup {
        rcode: Some(outcome.rcode),
        answers: outcome.answers,
        ttl: outcome.ttl,
        wait_ns: elapsed_ns(lookup.asked.ts, sent.ts),
        ..lookup.into_unanswered_row(id, last_clock.saturating_add(QUIET_NS))
    });
}
