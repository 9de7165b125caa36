//! The fields of an ordinary packet that most queries read, copied out while its frame is in the cache.
//!
//! Their columns are then made from these few bytes, with no further pass over the frames. `fields` reads the same
//! values from any frame, and is used for the packets that have no copy.

use super::columns::PacketColumn;
use super::dns::is_dns_port;
use super::fields::{NULL_WORD, with_marked_nulls};
use super::frame::{Frame, Side};
use super::ip::TCP;
use crate::column::{Address, Column};

/// The default is that of a packet which has no copy.
#[derive(Clone, Copy, Default)]
pub struct CommonFields {
    /// Indexed by [`Side`]. The addresses are 0 for IPv6.
    ipv4_addresses: [[u8; 4]; 2],
    ports: [u16; 2],
    /// These two are 0 for UDP.
    tcp_flags: u16,
    tcp_window: u16,
    payload_len: u16,
    proto: u8,
    /// 0 if there is no copy.
    version: u8,
}

impl CommonFields {
    /// Those of a packet that `Layers::of_ordinary` has accepted; `None` if the snap length cut any.
    #[inline(always)]
    pub fn of_ordinary(frame: Frame<'_>) -> Option<Self> {
        let mut fields = Self {
            ports: [frame.port(Side::Source)?, frame.port(Side::Destination)?],
            payload_len: frame.payload_len()?.try_into().ok()?,
            proto: frame.layers.transport_proto,
            version: frame.layers.version,
            ..Self::default()
        };
        if fields.version == 4 {
            fields.ipv4_addresses = [
                frame.ipv4_address(Side::Source)?,
                frame.ipv4_address(Side::Destination)?,
            ];
        }
        if fields.proto == TCP {
            let tcp = frame.tcp_fields()?;
            fields.tcp_flags = tcp.flags;
            fields.tcp_window = tcp.window;
        }
        Some(fields)
    }

    /// False if the copy shows that the packet has no DNS message.
    #[inline]
    pub fn may_be_dns(&self) -> bool {
        self.version == 0 || self.ports.into_iter().any(is_dns_port)
    }

    /// Whether the copy has the packet's addresses.
    #[inline]
    pub fn has_addresses(&self) -> bool {
        self.version == 4
    }

    /// A word for each packet, with [`NULL_WORD`] for NULL; `None` if the column is not among these. The word means
    /// nothing where the copy lacks the field.
    fn read(column: PacketColumn, all: &[Self]) -> Option<Vec<i64>> {
        let if_tcp = |fields: &Self, value: u16| {
            std::hint::select_unpredictable(fields.proto == TCP, value.into(), NULL_WORD)
        };
        let address =
            |fields: &Self, side: Side| Address::v4_word(fields.ipv4_addresses[side as usize]);
        Some(match column {
            PacketColumn::Src => words(all, |fields| address(fields, Side::Source)),
            PacketColumn::Dst => words(all, |fields| address(fields, Side::Destination)),
            PacketColumn::SrcPort => words(all, |fields| fields.ports[Side::Source as usize]),
            PacketColumn::DstPort => words(all, |fields| fields.ports[Side::Destination as usize]),
            PacketColumn::TcpFlags => words(all, |fields| if_tcp(fields, fields.tcp_flags)),
            PacketColumn::TcpWindow => words(all, |fields| if_tcp(fields, fields.tcp_window)),
            PacketColumn::PayloadLen => words(all, |fields| fields.payload_len),
            PacketColumn::Proto => words(all, |fields| fields.proto),
            PacketColumn::IpVersion => words(all, |fields| fields.version),
            PacketColumn::IcmpType | PacketColumn::IcmpCode => vec![NULL_WORD; all.len()],
            _ => return None,
        })
    }

    /// A column of all the packets; `None` if it is not among these. `read_frames` gives it for `uncopied_rows`, the
    /// packets whose copy lacks the field.
    pub fn column(
        column: PacketColumn,
        all: &[Self],
        uncopied_rows: &[u32],
        read_frames: impl FnOnce() -> Column,
    ) -> Option<Column> {
        let mut words = Self::read(column, all)?;
        let others = read_frames();
        let other_words = others
            .words_and_codes()
            .expect("these columns hold no strings");
        for (position, (&row, &word)) in uncopied_rows.iter().zip(other_words).enumerate() {
            let is_valid = others.valid().is_none_or(|valid| valid[position]);
            words[row as usize] = if is_valid { word } else { NULL_WORD };
        }
        let column = with_marked_nulls(words);
        Some(match others.dictionary() {
            Some(dictionary) => column.coded_by(dictionary),
            None => column,
        })
    }
}

#[inline]
fn words<Number: Into<i64>>(
    all: &[CommonFields],
    read: impl Fn(&CommonFields) -> Number,
) -> Vec<i64> {
    all.iter().map(|fields| read(fields).into()).collect()
}
