//! One DNS message: its header and first question, and the outcome that a response reports.
//!
//! A message that is cut short gives what comes before the cut.

use domain::base::iana::Opcode;
use domain::base::name::{ParsedName, ToLabelIter};
use domain::base::wire::ParseError;
use domain::base::{Header, HeaderCounts};
use domain::dep::octseq::Parser;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::table::Key;
use super::text::{write_data, write_name};
use crate::input::packet::{DNS_HEADER_BYTES, read_dns_records};

pub const HEADER_BYTES: usize = DNS_HEADER_BYTES;
/// The longest name on the wire, by RFC 1035.
const MAX_NAME_BYTES: usize = 255;
/// Only multicast DNS asks more than one question at once, and it fits far fewer than this in a packet.
const MAX_QUESTIONS: u16 = 255;
/// The answers that fit in this much text are kept.
const MAX_ANSWERS_BYTES: usize = 4 << 10;

pub struct Message<'a> {
    wire: &'a domain::base::Message<[u8]>,
    header: Header,
    /// The first one, unless it is cut. Only a response can have none at all.
    question: Option<Question<'a>>,
}

#[derive(Clone, Copy)]
struct Question<'a> {
    name: ParsedName<&'a [u8]>,
    record_type: u16,
}

/// What a response says.
pub struct Outcome {
    /// With the upper bits from EDNS, unless the message is cut before them.
    pub rcode: u16,
    pub answers: Option<String>,
    /// The least among the answers, in seconds.
    pub ttl: Option<u32>,
    /// Whether some answers were left out of `answers` for their length.
    pub is_shortened: bool,
}

/// Whether `bytes` start with a header that a DNS message could have.
pub fn has_valid_header(bytes: &[u8]) -> bool {
    if bytes.len() < HEADER_BYTES {
        return false;
    }
    let is_assigned = matches!(
        Header::for_message_slice(bytes).opcode(),
        Opcode::QUERY
            | Opcode::IQUERY
            | Opcode::STATUS
            | Opcode::NOTIFY
            | Opcode::UPDATE
            | Opcode::DSO
    );
    is_assigned && HeaderCounts::for_message_slice(bytes).qdcount() <= MAX_QUESTIONS
}

impl<'a> Message<'a> {
    /// `None` if `bytes` are plainly not DNS, or are a request that asks nothing.
    pub fn parse(bytes: &'a [u8]) -> Option<Message<'a>> {
        if !has_valid_header(bytes) {
            return None;
        }
        let header = *Header::for_message_slice(bytes);
        let mut question = None;
        let claims_question = HeaderCounts::for_message_slice(bytes).qdcount() > 0;
        if claims_question {
            match parse_first_question(bytes) {
                Ok(first) => question = Some(first),
                Err(ParseError::ShortInput) => {}
                Err(ParseError::Form(_)) => return None,
            }
        }
        if !claims_question && !header.qr() {
            return None;
        }
        Some(Message {
            wire: domain::base::Message::from_slice(bytes).ok()?,
            header,
            question,
        })
    }

    pub fn is_response(&self) -> bool {
        self.header.qr()
    }

    pub(super) fn has_question(&self) -> bool {
        self.question.is_some()
    }

    /// What a request and its response have in common.
    pub(super) fn key(&self) -> Key {
        let id = self.header.id();
        let Some(question) = self.question else {
            return Key::without_question(id);
        };
        let mut name = [0; MAX_NAME_BYTES];
        let mut len = 0;
        for label in question.name.iter() {
            let end = len + 1 + label.len();
            name[len] = label.len() as u8;
            name[len + 1..end].copy_from_slice(label.as_slice());
            len = end;
        }
        // A label's length is below 64, so it is never taken for a letter.
        name[..len].make_ascii_lowercase();
        Key::new(
            id,
            xxh3_64_with_seed(&name[..len], question.record_type.into()),
        )
    }

    /// The first question's name in lower case, with no final dot. The root's is empty.
    pub(super) fn name(&self) -> Option<String> {
        let name = self.question?.name;
        let mut text = String::with_capacity(name.compose_len().into());
        write_name(&mut text, name);
        Some(text)
    }

    pub(super) fn record_type(&self) -> Option<u16> {
        Some(self.question?.record_type)
    }

    pub(super) fn outcome(&self) -> Outcome {
        /// Room for a few addresses or an alias, so that the text seldom has to grow.
        const USUAL_BYTES: usize = 96;

        let mut text = String::new();
        let mut is_first = true;
        let mut is_shortened = false;
        let summary = read_dns_records(self.wire, |record_type, data| {
            if is_shortened {
                return;
            }
            let len_before = text.len();
            if is_first {
                text.reserve(USUAL_BYTES);
                is_first = false;
            } else {
                text.push(',');
            }
            write_data(&mut text, record_type, data);
            if text.len() > MAX_ANSWERS_BYTES {
                text.truncate(len_before);
                text.shrink_to_fit();
                is_shortened = true;
            }
        });
        // Some of the answers would pass for all of them.
        let has_all_answers = summary.ttl.is_some();
        Outcome {
            rcode: summary.rcode,
            answers: (has_all_answers && !text.is_empty()).then_some(text),
            ttl: summary.ttl,
            is_shortened: has_all_answers && is_shortened,
        }
    }
}

fn parse_first_question(bytes: &[u8]) -> Result<Question<'_>, ParseError> {
    let mut parser = Parser::from_ref(bytes);
    parser.advance(HEADER_BYTES)?;
    let name = ParsedName::parse_ref(&mut parser)?;
    let record_type = parser.parse_u16_be()?;
    let _class = parser.parse_u16_be()?;
    Ok(Question { name, record_type })
}
