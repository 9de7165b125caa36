//! Reads the frames that an Initial packet may hold (RFC 9000, sections 12.4 and 19).

use super::packet::{read_varint, read_vector};
use crate::input::protocol::tls::Reader;

// The types of frames.
const PADDING: u64 = 0x00;
const PING: u64 = 0x01;
const ACK: u64 = 0x02;
const ACK_WITH_ECN: u64 = 0x03;
const CRYPTO: u64 = 0x06;
const CONNECTION_CLOSE: u64 = 0x1c;

/// An ACK with ECN ends with counts of ECT(0), ECT(1) and CE.
const ECN_COUNTS: usize = 3;

/// A frame that bears on the handshake.
#[derive(Debug)]
pub enum Frame<'a> {
    /// Some bytes of the sender's TLS messages.
    Crypto { offset: u64, bytes: &'a [u8] },
    /// The sender gives up the connection.
    Close,
}

/// Reads up to the end of the next such frame. `None` at the end, and at a frame that is malformed or not allowed.
pub fn next_frame<'a>(reader: &mut Reader<'a>) -> Option<Frame<'a>> {
    loop {
        match read_varint(reader)? {
            PADDING => skip_padding(reader)?,
            PING => {}
            ACK => skip_ack(reader)?,
            ACK_WITH_ECN => {
                skip_ack(reader)?;
                for _ in 0..ECN_COUNTS {
                    read_varint(reader)?;
                }
            }
            CRYPTO => {
                let offset = read_varint(reader)?;
                let bytes = read_vector(reader)?;
                return Some(Frame::Crypto { offset, bytes });
            }
            CONNECTION_CLOSE => {
                let _error_code = read_varint(reader)?;
                let _frame_type = read_varint(reader)?;
                let _reason = read_vector(reader)?;
                return Some(Frame::Close);
            }
            _ => return None,
        }
    }
}

/// Skips a run of zeros, which is often most of a packet. `None` if nothing follows it.
fn skip_padding(reader: &mut Reader) -> Option<()> {
    let len = reader.rest().iter().position(|&byte| byte != 0)?;
    reader.bytes(len)?;
    Some(())
}

fn skip_ack(reader: &mut Reader) -> Option<()> {
    let _largest_acknowledged = read_varint(reader)?;
    let _delay = read_varint(reader)?;
    let range_count = read_varint(reader)?;
    let _first_range = read_varint(reader)?;
    // Each turn reads at least two bytes, so a false count ends with the packet.
    for _ in 0..range_count {
        let _gap = read_varint(reader)?;
        let _range_len = read_varint(reader)?;
    }
    Some(())
}
