//! One DNS message: its header and first question, and the outcome that a response reports.
//!
//! A message that is cut short gives what comes before the cut.

use domain::base::iana::{Opcode, Rtype};
use domain::base::name::{ParsedName, ToLabelIter};
use domain::base::wire::ParseError;
use domain::base::{Header, HeaderCounts};
use domain::dep::octseq::Parser;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::table::Key;
use super::text::{write_data, write_name};

pub const HEADER_BYTES: usize = 12;
/// The longest name on the wire, by RFC 1035.
const MAX_NAME_BYTES: usize = 255;
/// Only multicast DNS asks more than one question at once, and it fits far fewer than this in a packet.
const MAX_QUESTIONS: u16 = 255;
/// The answers that fit in this much text are kept.
const MAX_ANSWERS_BYTES: usize = 4 << 10;

pub struct Message<'a> {
    bytes: &'a [u8],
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

struct Record<'a> {
    record_type: Rtype,
    ttl: u32,
    /// Ends with the record's data, but reaches back to the message's start, where compressed names may point.
    data: Parser<'a, [u8]>,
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
            bytes,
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
        let mut outcome = Outcome {
            rcode: self.header.rcode().to_int().into(),
            answers: None,
            ttl: None,
            is_shortened: false,
        };
        // An error is a cut or a damaged record. What was read before it stands.
        let _ = self.read_records(&mut outcome);
        outcome
    }

    fn read_records(&self, outcome: &mut Outcome) -> Result<(), ParseError> {
        let counts = HeaderCounts::for_message_slice(self.bytes);
        let mut parser = Parser::from_ref(self.bytes);
        parser.advance(HEADER_BYTES)?;
        for _ in 0..counts.qdcount() {
            ParsedName::skip(&mut parser)?;
            let _type_and_class = parser.parse_u32_be()?;
        }
        read_answers(&mut parser, counts.ancount(), outcome)?;

        if counts.arcount() == 0 {
            return Ok(());
        }
        for _ in 0..counts.nscount() {
            parse_record(&mut parser)?;
        }
        for _ in 0..counts.arcount() {
            let record = parse_record(&mut parser)?;
            if record.record_type == Rtype::OPT {
                // RFC 6891, section 6.1.3: the first byte of the TTL goes above the header's four bits.
                outcome.rcode |= u16::from(record.ttl.to_be_bytes()[0]) << 4;
                break;
            }
        }
        Ok(())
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

/// The owner's name is not needed, so its compression pointers are not followed.
fn parse_record<'a>(parser: &mut Parser<'a, [u8]>) -> Result<Record<'a>, ParseError> {
    ParsedName::skip(parser)?;
    let record_type = Rtype::from_int(parser.parse_u16_be()?);
    let _class = parser.parse_u16_be()?;
    let ttl = parser.parse_u32_be()?;
    let len = parser.parse_u16_be()?;
    let data = parser.parse_parser(len.into())?;
    Ok(Record {
        record_type,
        ttl,
        data,
    })
}

/// Reads the answer section. It changes `outcome` only if the section is whole.
fn read_answers(
    parser: &mut Parser<'_, [u8]>,
    count: u16,
    outcome: &mut Outcome,
) -> Result<(), ParseError> {
    /// Room for a few addresses or an alias, so that the text seldom has to grow.
    const USUAL_BYTES: usize = 96;

    if count == 0 {
        return Ok(());
    }
    let mut text = String::with_capacity(USUAL_BYTES);
    let mut least_ttl = u32::MAX;
    let mut is_shortened = false;
    for index in 0..count {
        let record = parse_record(parser)?;
        least_ttl = least_ttl.min(record.ttl);
        if is_shortened {
            continue;
        }
        let len_before = text.len();
        if index > 0 {
            text.push(',');
        }
        write_data(&mut text, record.record_type, record.data);
        if text.len() > MAX_ANSWERS_BYTES {
            text.truncate(len_before);
            text.shrink_to_fit();
            is_shortened = true;
        }
    }
    outcome.answers = (!text.is_empty()).then_some(text);
    outcome.ttl = Some(least_ttl);
    outcome.is_shortened = is_shortened;
    Ok(())
}
