//! The fields of a DNS message. A message that is cut short gives what comes before the cut.

use std::io::Write;

use domain::base::iana::Rtype;
use domain::base::name::ParsedName;
use domain::base::wire::ParseError;
use domain::base::{HeaderCounts, Message};
use domain::dep::octseq::Parser;

use crate::column::Cell;

pub const HEADER_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub enum DnsField {
    Id,
    IsResponse,
    /// With the upper bits from EDNS.
    ResponseCode,
    /// Of the first question.
    Name,
    Type,
    /// The least among the answers.
    Ttl,
}

/// What the header and the records of a message say.
pub struct Summary {
    /// With the upper bits from EDNS, unless the message is cut before them.
    pub rcode: u16,
    /// The least among the answers, in seconds. `None` if there is no answer, or if any is cut or damaged.
    pub ttl: Option<u32>,
}

struct Record<'a> {
    record_type: Rtype,
    ttl: u32,
    /// Ends with the record's data, but reaches back to the message's start, where compressed names may point.
    data: Parser<'a, [u8]>,
}

/// Whether it is the port of DNS itself, of multicast DNS or of LLMNR, which share a format.
#[inline]
pub fn is_dns_port(port: u16) -> bool {
    (port == 53) | (port == 5353) | (port == 5355)
}

/// One field of the message in `data`. A name is written to `scratch`, so that none needs an allocation.
pub fn read<'a>(field: DnsField, data: &[u8], scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    let message = Message::from_slice(data).ok()?;
    Some(match field {
        DnsField::Id => Cell::Word(message.header().id().into()),
        DnsField::IsResponse => Cell::Word(message.header().qr().into()),
        DnsField::ResponseCode => Cell::Word(read_records(message, |_, _| {}).rcode.into()),
        DnsField::Type => Cell::Word(message.first_question()?.qtype().to_int().into()),
        DnsField::Ttl => Cell::Word(read_records(message, |_, _| {}).ttl?.into()),
        DnsField::Name => {
            scratch.clear();
            let name = message.first_question()?.into_qname();
            for label in name.iter().filter(|label| !label.is_root()) {
                scratch.extend_from_slice(label.as_slice());
                scratch.push(b'.');
            }
            // Only the dots between labels may be other than plain. Otherwise the name is written as in a zone file,
            // where a byte outside printable ASCII is \DDD.
            let plain_bytes = scratch.iter().filter(|&&byte| is_plain(byte)).count();
            let is_all_plain = plain_bytes + name.label_count() - 1 == scratch.len();
            scratch.pop();
            if !is_all_plain {
                scratch.clear();
                write!(scratch, "{name}").ok()?;
            }
            scratch.make_ascii_lowercase();
            Cell::Bytes(scratch)
        }
    })
}

/// Whether a label's byte stands for itself in a zone file.
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_graphic() & (byte != b'.') & (byte != b'\\')
}

/// Reads a message's records, and calls `take_answer` with the type and the data of each answer.
pub fn read_records<'a>(
    message: &'a Message<[u8]>,
    take_answer: impl FnMut(Rtype, Parser<'a, [u8]>),
) -> Summary {
    let counts = message.header_counts();
    let mut summary = Summary {
        rcode: message.header().rcode().to_int().into(),
        ttl: None,
    };
    let mut parser = Parser::from_ref(message.as_slice());
    let Ok(ttl) = read_answers(&mut parser, counts, take_answer) else {
        return summary;
    };
    summary.ttl = ttl;
    if let Some(options) = find_options(&mut parser, counts) {
        // RFC 6891, section 6.1.3: the first byte of the TTL goes above the header's four bits.
        summary.rcode |= u16::from(options.ttl.to_be_bytes()[0]) << 4;
    }
    summary
}

/// Reads from the start of the message to the end of its answers, and returns their least TTL.
fn read_answers<'a>(
    parser: &mut Parser<'a, [u8]>,
    counts: HeaderCounts,
    mut take_answer: impl FnMut(Rtype, Parser<'a, [u8]>),
) -> Result<Option<u32>, ParseError> {
    parser.advance(HEADER_BYTES)?;
    for _ in 0..counts.qdcount() {
        ParsedName::skip(parser)?;
        let _type_and_class = parser.parse_u32_be()?;
    }
    let mut least_ttl = u32::MAX;
    for _ in 0..counts.ancount() {
        let record = parse_record(parser)?;
        least_ttl = least_ttl.min(record.ttl);
        take_answer(record.record_type, record.data);
    }
    Ok((counts.ancount() > 0).then_some(least_ttl))
}

/// The OPT record of EDNS, among the records that follow the answers.
fn find_options<'a>(parser: &mut Parser<'a, [u8]>, counts: HeaderCounts) -> Option<Record<'a>> {
    if counts.arcount() == 0 {
        return None;
    }
    for _ in 0..counts.nscount() {
        parse_record(parser).ok()?;
    }
    (0..counts.arcount())
        .map_while(|_| parse_record(parser).ok())
        .find(|record| record.record_type == Rtype::OPT)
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
