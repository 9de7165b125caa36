//! The usual columns of ordinary packets, each as narrow as its field. A query's column is widened from one of these.

use multiversion::multiversion;

use super::columns::PacketColumn;
use super::dns::is_dns_port;
use super::fields::{NULL_WORD, with_marked_nulls};
use super::frame::Side;
use super::ip::TCP;
use super::ordinary::CommonFields;
use crate::column::{Address, Column, rows_in};

/// The fields of [`CommonFields`] that have the same names. Arrays are indexed by [`Side`].
#[derive(Default)]
pub struct CommonColumns {
    addresses: [Vec<u32>; 2],
    ports: [Vec<u16>; 2],
    tcp_flags: Vec<u16>,
    tcp_window: Vec<u16>,
    payload_len: Vec<u16>,
    wire_len: Vec<u16>,
    proto: Vec<u8>,
    version: Vec<u8>,
}

impl CommonColumns {
    /// What all the columns take for one packet.
    pub const ROW_BYTES: usize = 2 * size_of::<u32>() + 6 * size_of::<u16>() + 2;

    pub fn with_capacity(rows: usize) -> Self {
        Self {
            addresses: [Vec::with_capacity(rows), Vec::with_capacity(rows)],
            ports: [Vec::with_capacity(rows), Vec::with_capacity(rows)],
            tcp_flags: Vec::with_capacity(rows),
            tcp_window: Vec::with_capacity(rows),
            payload_len: Vec::with_capacity(rows),
            wire_len: Vec::with_capacity(rows),
            proto: Vec::with_capacity(rows),
            version: Vec::with_capacity(rows),
        }
    }

    /// Adds some packets, which should be few enough to stay in the nearest cache.
    pub fn extend(&mut self, packets: &[CommonFields]) {
        let each = || packets.iter();
        for side in [Side::Source as usize, Side::Destination as usize] {
            self.addresses[side].extend(each().map(|fields| fields.addresses[side]));
            self.ports[side].extend(each().map(|fields| fields.ports[side]));
        }
        self.tcp_flags.extend(each().map(|fields| fields.tcp.flags));
        self.tcp_window
            .extend(each().map(|fields| fields.tcp.window));
        self.payload_len
            .extend(each().map(|fields| fields.payload_len));
        self.wire_len.extend(each().map(|fields| fields.wire_len));
        self.proto.extend(each().map(|fields| fields.proto));
        self.version.extend(each().map(|fields| fields.version));
    }

    /// The rows that have this protocol's header, ordinary or not.
    pub fn rows_that_carry(&self, protocol: u8) -> Vec<u32> {
        rows_in(&Vec::from_iter(
            self.proto.iter().map(|&proto| proto == protocol),
        ))
    }

    pub fn rows_other_than_ordinary_ipv4(&self) -> Vec<u32> {
        rows_in(&Vec::from_iter(
            self.version.iter().map(|&version| version != 4),
        ))
    }

    /// Whether each row has one of DNS's ports, or is not ordinary.
    pub fn may_be_dns(&self) -> Vec<bool> {
        let [sources, destinations] = &self.ports;
        let rows = self.version.iter().zip(sources).zip(destinations);
        rows.map(|((&version, &src), &dst)| (version == 0) | is_dns_port(src) | is_dns_port(dst))
            .collect()
    }

    /// A column of `rows`, or else of all; `None` if it is not among these. They must be ordinary, and IPv4 for an address.
    pub fn of_ordinary_rows(&self, column: PacketColumn, rows: Option<&[u32]>) -> Option<Column> {
        let words = self.words(column, rows)?;
        Some(if may_be_null(column) {
            with_marked_nulls(words)
        } else {
            words.into()
        })
    }

    /// A column of all rows; `None` if it is not among these. `read_frames` gives it for `other_rows`, which are those that
    /// [`Self::of_ordinary_rows`] can't be asked for.
    pub fn of_all_rows(
        &self,
        column: PacketColumn,
        other_rows: &[u32],
        read_frames: impl FnOnce() -> Column,
    ) -> Option<Column> {
        let mut words = self.words(column, None)?;
        let others = read_frames();
        let other_words = others
            .words_and_codes()
            .expect("these columns hold no strings");
        for (position, (&row, &word)) in other_rows.iter().zip(other_words).enumerate() {
            let is_valid = others.valid().is_none_or(|valid| valid[position]);
            words[row as usize] = if is_valid { word } else { NULL_WORD };
        }
        let column = if may_be_null(column) || others.valid().is_some() {
            with_marked_nulls(words)
        } else {
            words.into()
        };
        Some(match others.dictionary() {
            Some(dictionary) => column.coded_by(dictionary),
            None => column,
        })
    }

    /// A word for each row, with [`NULL_WORD`] for NULL.
    fn words(&self, column: PacketColumn, rows: Option<&[u32]>) -> Option<Vec<i64>> {
        let address = |side: Side| {
            let zero = Address::v4_word([0; 4]);
            widen(&self.addresses[side as usize], rows, zero)
        };
        let if_tcp = |values: &[u16]| {
            let mut words = widen(values, rows, 0);
            for (word, proto) in words.iter_mut().zip(widen(&self.proto, rows, 0)) {
                *word = if proto == i64::from(TCP) {
                    *word
                } else {
                    NULL_WORD
                };
            }
            words
        };
        Some(match column {
            PacketColumn::Src => address(Side::Source),
            PacketColumn::Dst => address(Side::Destination),
            PacketColumn::SrcPort => widen(&self.ports[Side::Source as usize], rows, 0),
            PacketColumn::DstPort => widen(&self.ports[Side::Destination as usize], rows, 0),
            PacketColumn::TcpFlags => if_tcp(&self.tcp_flags),
            PacketColumn::TcpWindow => if_tcp(&self.tcp_window),
            PacketColumn::PayloadLen => widen(&self.payload_len, rows, 0),
            PacketColumn::Len => widen(&self.wire_len, rows, 0),
            PacketColumn::Proto => widen(&self.proto, rows, 0),
            PacketColumn::IpVersion => widen(&self.version, rows, 0),
            PacketColumn::IcmpType | PacketColumn::IcmpCode => {
                vec![NULL_WORD; rows.map_or(self.proto.len(), <[u32]>::len)]
            }
            _ => return None,
        })
    }
}

/// Whether an ordinary packet can lack this one of the usual columns.
fn may_be_null(column: PacketColumn) -> bool {
    matches!(
        column,
        PacketColumn::TcpFlags
            | PacketColumn::TcpWindow
            | PacketColumn::IcmpType
            | PacketColumn::IcmpCode
    )
}

/// The values of `rows`, or else all values, each added to `zero`.
fn widen<Narrow: Copy + Into<i64>>(values: &[Narrow], rows: Option<&[u32]>, zero: i64) -> Vec<i64> {
    match rows {
        Some(rows) => Vec::from_iter(rows.iter().map(|&row| zero + values[row as usize].into())),
        None => widen_all(values, zero),
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn widen_all<Narrow: Copy + Into<i64>>(values: &[Narrow], zero: i64) -> Vec<i64> {
    let mut words = vec![0; values.len()];
    for (word, &value) in words.iter_mut().zip(values) {
        *word = zero + value.into();
    }
    words
}
