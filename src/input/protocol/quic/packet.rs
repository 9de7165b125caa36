//! Finds the Initial packets in a UDP datagram, and reads the parts of their headers that are not protected (RFC 9000,
//! section 17.2, and RFC 9369, section 3.2).

use crate::input::protocol::tls::Reader;

/// The bit of the first byte that marks a long header. The next bit is not checked, since RFC 9287 lets it vary.
const LONG_HEADER: u8 = 0x80;

const MAX_CONNECTION_ID_BYTES: usize = 20;

/// The versions of QUIC, grouped by how their Initial packets are protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Drafts 23 to 28.
    Draft23,
    /// Drafts 29 to 32.
    Draft29,
    /// RFC 9000, and drafts 33 and 34.
    V1,
    /// RFC 9369.
    V2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PacketType {
    Initial,
    ZeroRtt,
    Handshake,
    Retry,
}

impl Version {
    pub fn from_number(number: u32) -> Option<Self> {
        match number {
            0x0000_0001 | 0xff00_0021..=0xff00_0022 => Some(Version::V1),
            0x6b33_43cf => Some(Version::V2),
            0xff00_001d..=0xff00_0020 => Some(Version::Draft29),
            // The last is Facebook's number for draft 27.
            0xff00_0017..=0xff00_001c | 0xface_b002 => Some(Version::Draft23),
            _ => None,
        }
    }

    fn packet_type(self, first_byte: u8) -> PacketType {
        use PacketType::{Handshake, Initial, Retry, ZeroRtt};
        let types = match self {
            Version::V2 => [Retry, Initial, ZeroRtt, Handshake],
            _ => [Initial, ZeroRtt, Handshake, Retry],
        };
        types[usize::from(first_byte >> 4) & 0b11]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionId {
    /// Zero after the first `len`.
    bytes: [u8; MAX_CONNECTION_ID_BYTES],
    len: u8,
}

impl ConnectionId {
    /// `None` if `id` is too long.
    fn new(id: &[u8]) -> Option<Self> {
        let mut bytes = [0; MAX_CONNECTION_ID_BYTES];
        bytes.get_mut(..id.len())?.copy_from_slice(id);
        Some(ConnectionId {
            bytes,
            len: id.len() as u8,
        })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// An Initial packet, still encrypted.
#[derive(Debug)]
pub struct Initial<'a> {
    pub version: Version,
    pub destination_id: ConnectionId,
    pub source_id: ConnectionId,
    /// The whole packet.
    pub bytes: &'a [u8],
    /// Where the packet number starts in `bytes`.
    pub number_offset: usize,
}

/// Whether a datagram starts as an Initial packet of a known version does.
#[inline]
pub fn is_initial(datagram: &[u8]) -> bool {
    matches!(
        read_start(&mut Reader::new(datagram)),
        Some((_, PacketType::Initial))
    )
}

/// Reads the first five bytes of a packet. `None` unless it has a long header and a known version.
#[inline]
fn read_start(reader: &mut Reader) -> Option<(Version, PacketType)> {
    let first_byte = reader.u8()?;
    if first_byte & LONG_HEADER == 0 {
        return None;
    }
    let version = Version::from_number(u32::from_be_bytes(reader.array()?))?;
    Some((version, version.packet_type(first_byte)))
}

/// Reads up to the end of the next Initial packet in a datagram. `None` if there is none, or if it is cut.
pub fn next_initial<'a>(datagram: &mut Reader<'a>) -> Option<Initial<'a>> {
    loop {
        let start = datagram.rest();
        let (version, packet_type) = read_start(datagram)?;
        // A Retry has no length, so it runs to the end of the datagram.
        if packet_type == PacketType::Retry {
            return None;
        }
        let destination_id = ConnectionId::new(datagram.vector8()?)?;
        let source_id = ConnectionId::new(datagram.vector8()?)?;
        if packet_type == PacketType::Initial {
            let _token = read_vector(datagram)?;
        }
        let protected = read_vector(datagram)?;
        if packet_type == PacketType::Initial {
            let len = start.len() - datagram.rest().len();
            return Some(Initial {
                version,
                destination_id,
                source_id,
                bytes: &start[..len],
                number_offset: len - protected.len(),
            });
        }
    }
}

/// Reads an integer of 1, 2, 4 or 8 bytes, whose top two bits give its length (RFC 9000, section 16).
pub fn read_varint(reader: &mut Reader) -> Option<u64> {
    let first_byte = reader.u8()?;
    let len = 1 << (first_byte >> 6);
    let mut value = u64::from(first_byte & 0x3f);
    for &byte in reader.bytes(len - 1)? {
        value = (value << 8) | u64::from(byte);
    }
    Some(value)
}

/// Reads the bytes that follow a length in that form.
pub fn read_vector<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    let len = usize::try_from(read_varint(reader)?).ok()?;
    reader.bytes(len)
}
