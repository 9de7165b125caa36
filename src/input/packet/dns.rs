//! The fields of a DNS message. A message that is cut short gives what comes before the cut.

use std::io::Write;

use domain::base::Message;

use crate::column::Cell;

/// DNS itself, multicast DNS and LLMNR, which share a format.
pub const PORTS: [u16; 3] = [53, 5353, 5355];

#[derive(Clone, Copy)]
pub enum DnsField {
    Id,
    IsResponse,
    ResponseCode,
    /// Of the first question.
    Name,
    Type,
    /// The least among the answers.
    Ttl,
}

/// One field of the message in `data`. A name is written to `scratch`, so that none needs an allocation.
pub fn read<'a>(field: DnsField, data: &[u8], scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    let message = Message::from_slice(data).ok()?;
    Some(match field {
        DnsField::Id => Cell::Word(message.header().id().into()),
        DnsField::IsResponse => Cell::Word(message.header().qr().into()),
        DnsField::ResponseCode => Cell::Word(message.header().rcode().to_int().into()),
        DnsField::Type => Cell::Word(message.first_question()?.qtype().to_int().into()),
        DnsField::Ttl => {
            let answers = message.answer().ok()?.map_while(Result::ok);
            Cell::Word(answers.map(|record| record.ttl().as_secs()).min()?.into())
        }
        DnsField::Name => {
            // Bytes outside printable ASCII come out as \DDD, as in a zone file.
            let name = message.first_question()?.into_qname();
            scratch.clear();
            if !name.is_root() {
                write!(scratch, "{name}").ok()?;
            }
            scratch.make_ascii_lowercase();
            Cell::Bytes(scratch)
        }
    })
}
