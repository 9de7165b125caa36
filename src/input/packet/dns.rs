//! The columns of a DNS message. A message that is cut short gives what comes before the cut.

use std::io::Write;

use domain::base::Message;

use super::columns::PacketColumn;
use crate::column::Cell;

/// DNS itself, multicast DNS and LLMNR, which share a format.
pub const PORTS: [u16; 3] = [53, 5353, 5355];

pub fn read<'a>(field: PacketColumn, data: &[u8], scratch: &'a mut Vec<u8>) -> Option<Cell<'a>> {
    let message = Message::from_slice(data).ok()?;
    Some(Cell::Word(match field {
        PacketColumn::DnsId => message.header().id().into(),
        PacketColumn::DnsResponse => message.header().qr().into(),
        PacketColumn::DnsRcode => message.header().rcode().to_int().into(),
        PacketColumn::DnsType => message.first_question()?.qtype().to_int().into(),
        PacketColumn::DnsTtl => message
            .answer()
            .ok()?
            .map_while(Result::ok)
            .map(|record| record.ttl().as_secs())
            .min()?
            .into(),
        _ => {
            // Bytes outside printable ASCII come out as \DDD, as in a zone file.
            let name = message.first_question()?.into_qname();
            scratch.clear();
            if !name.is_root() {
                write!(scratch, "{name}").ok()?;
            }
            scratch.make_ascii_lowercase();
            return Some(Cell::Bytes(scratch));
        }
    }))
}
