//! The columns of a slice's frames, for all of its rows or for some.

use std::ops::Range;
use std::sync::OnceLock;

use super::chunk::Frames;
use super::status::InputStatus;
use crate::column::{Column, rows_in};
use crate::input::packet::{
    self, CommonColumns, CommonFields, DNS_HEADER_BYTES, Frame, Ipv6Pair, Layers, PacketColumn,
    Side, StoredAddress, UDP,
};
use crate::memory::prefetch_at;

/// A frame's headers are fetched from memory while this many frames before it are read. Framing has read their start, and
/// they usually end this far into the frame.
const PREFETCH_DISTANCE: usize = 8;
const USUAL_HEADERS_END: usize = 48;

/// The fields of this many frames stay in the nearest cache while they are copied into columns.
const BLOCK_FRAMES: usize = 256;

/// For at most one row in this many, layers are worked out each time. For more, those of all rows are kept.
const ROWS_PER_LONE_ROW: usize = 4;

/// What one pass over the frames finds. The default has no frames, as for text.
#[derive(Default)]
pub struct ParsedFrames {
    /// The row of the chunk at which the slice starts.
    first_row: usize,
    pub common: Vec<CommonFields>,
    pub ipv6_pairs: Vec<Ipv6Pair>,
    pub columns: CommonColumns,
    /// The rows that are not ordinary, and where their headers start.
    other_rows: Vec<u32>,
    other_layers: Vec<Layers>,
    /// Where the headers of every row start, once that is needed.
    all_layers: OnceLock<Vec<Layers>>,
    other_addresses: OnceLock<OtherAddresses>,
}

/// The addresses of the rows that are not ordinary IPv4 packets.
struct OtherAddresses {
    rows: Vec<u32>,
    /// Indexed by [`Side`].
    sides: [Column; 2],
}

impl ParsedFrames {
    /// Finds the headers of some rows of a chunk, and counts the frames that the user may have to be told of.
    pub fn new(frames: &Frames, rows: Range<usize>, status: &InputStatus) -> Self {
        let mut parsed = Self {
            first_row: rows.start,
            common: Vec::with_capacity(rows.len()),
            columns: CommonColumns::with_capacity(rows.len()),
            ..Self::default()
        };
        for start in (0..rows.len()).step_by(BLOCK_FRAMES) {
            parsed.copy_ordinary(frames, start..rows.len().min(start + BLOCK_FRAMES));
            parsed.find_other_layers(frames, status.opens_tunnels);
            parsed.columns.extend(&parsed.common[start..]);
        }
        parsed.count_others(frames, status);
        parsed
    }

    /// Adds the fields of the next rows, and notes those that are not ordinary.
    fn copy_ordinary(&mut self, frames: &Frames, rows: Range<usize>) {
        let records = &frames.records[self.first_row..];
        let bytes = &frames.bytes[..];
        let (pairs, other_rows) = (&mut self.ipv6_pairs, &mut self.other_rows);
        self.common.resize(rows.end, CommonFields::default());
        for (row, fields) in rows.clone().zip(&mut self.common[rows]) {
            if let Some(later) = records.get(row + PREFETCH_DISTANCE) {
                prefetch_at(bytes, later.start as usize + USUAL_HEADERS_END);
            }
            let record = &records[row];
            let frame = record.frame(bytes);
            match CommonFields::of_ordinary(
                frame,
                record.start,
                record.wire_len,
                record.link,
                pairs,
            ) {
                Some(copy) => *fields = copy,
                None => other_rows.push(row as u32),
            }
        }
    }

    /// Finds the layers of the rows that have been noted since the last call.
    fn find_other_layers(&mut self, frames: &Frames, opens_tunnels: bool) {
        for &row in &self.other_rows[self.other_layers.len()..] {
            let record = &frames.records[self.first_row + row as usize];
            let frame = record.frame(&frames.bytes);
            let layers = Layers::find(frame, record.wire_len, record.link, opens_tunnels);
            self.common[row as usize] = CommonFields::of_other(&layers, self.other_layers.len());
            self.other_layers.push(layers);
        }
    }

    fn count_others(&self, frames: &Frames, status: &InputStatus) {
        let mut counts = status.counts();
        for (&row, layers) in self.other_rows.iter().zip(&self.other_layers) {
            let link = frames.records[self.first_row + row as usize].link;
            counts.malformed += u64::from(layers.is_malformed);
            counts.not_ip += u64::from(layers.version == 0);
            counts.unopened_tunnels += u64::from(layers.is_tunnelled && !status.opens_tunnels);
            counts.unknown_link += u64::from(!packet::is_known_link(link.number));
        }
    }

    /// Its size once it has the layers of every row.
    pub fn heap_bytes(&self) -> usize {
        let row_bytes = size_of::<CommonFields>() + CommonColumns::ROW_BYTES + size_of::<Layers>();
        self.common.len() * row_bytes
            + size_of_val(&self.ipv6_pairs[..])
            + size_of_val(&self.other_rows[..])
            + size_of_val(&self.other_layers[..])
    }

    #[inline(always)]
    fn layers_of(&self, frames: &Frames, row: usize) -> Layers {
        let fields = &self.common[row];
        if let Some(place) = fields.place_of_layers() {
            return self.other_layers[place];
        }
        let record = &frames.records[self.first_row + row];
        fields.layers(record.frame(&frames.bytes), record.link)
    }

    /// For a row that is ordinary, this works out the layers of all.
    #[inline]
    pub fn frame<'a>(&'a self, frames: &'a Frames, row: usize) -> Frame<'a> {
        let layers = match self.common[row].place_of_layers() {
            Some(place) => &self.other_layers[place],
            None => &self.all_layers(frames)[row],
        };
        frames.frame(self.first_row + row, layers)
    }

    #[inline]
    fn all_layers(&self, frames: &Frames) -> &[Layers] {
        let rows = 0..self.common.len();
        self.all_layers
            .get_or_init(|| rows.map(|row| self.layers_of(frames, row)).collect())
    }

    /// One of the columns that most queries read, for `members` or else for all rows; `None` for any other.
    pub fn common_column(
        &self,
        frames: &Frames,
        column: PacketColumn,
        members: Option<&[u32]>,
    ) -> Option<Column> {
        let side = match column {
            PacketColumn::Src => Some(Side::Source),
            PacketColumn::Dst => Some(Side::Destination),
            _ => None,
        };
        let other_rows = match side {
            Some(_) => &self.other_addresses(frames).rows,
            None => &self.other_rows,
        };
        let is_member = |row: &u32| members.is_none_or(|rows| rows.binary_search(row).is_ok());
        if !other_rows.iter().any(is_member) {
            return self.columns.of_ordinary_rows(column, members);
        }
        let all = self
            .columns
            .of_all_rows(column, other_rows, || match side {
                Some(side) => self.other_addresses(frames).sides[side as usize].clone(),
                None => self.column(frames, column, Some(other_rows)),
            })?;
        Some(match members {
            Some(rows) => all.take_rising(rows),
            None => all,
        })
    }

    fn other_addresses(&self, frames: &Frames) -> &OtherAddresses {
        self.other_addresses.get_or_init(|| {
            let rows = self.columns.rows_other_than_ordinary_ipv4();
            let sides = packet::address_columns(rows.iter().map(|&row| {
                let fields = &self.common[row as usize];
                if fields.is_ordinary() {
                    fields.addresses(&self.ipv6_pairs).map(StoredAddress::Ipv6)
                } else {
                    StoredAddress::pair_of(self.frame(frames, row as usize))
                }
            }));
            OtherAddresses { rows, sides }
        })
    }

    /// Any column that comes from the packets' contents, for `members` or else for all rows.
    pub fn column(&self, frames: &Frames, column: PacketColumn, members: Option<&[u32]>) -> Column {
        let frame = |(row, layers)| frames.frame(self.first_row + row, layers);
        let Some(rows) = members else {
            return packet::read(
                column,
                self.all_layers(frames).iter().enumerate().map(frame),
            );
        };
        let rows = rows.iter().map(|&row| row as usize);
        if rows.len() * ROWS_PER_LONE_ROW > self.common.len() {
            let all_layers = self.all_layers(frames);
            return packet::read(column, rows.map(|row| frame((row, &all_layers[row]))));
        }
        let layers = Vec::from_iter(rows.clone().map(|row| self.layers_of(frames, row)));
        packet::read(column, rows.zip(&layers).map(frame))
    }

    /// The positions among `members`, or else among all rows, of the packets that have a DNS message.
    pub fn dns_positions(&self, frames: &Frames, members: Option<&[u32]>) -> Vec<u32> {
        let mut may_be_dns = self.columns.may_be_dns();
        if let Some(rows) = members {
            may_be_dns = rows.iter().map(|&row| may_be_dns[row as usize]).collect();
        }
        let mut positions = rows_in(&may_be_dns);
        positions.retain(|&position| {
            let row = members.map_or(position, |rows| rows[position as usize]) as usize;
            let fields = &self.common[row];
            if fields.is_ordinary() {
                fields.proto == UDP && fields.payload_range().len() >= DNS_HEADER_BYTES
            } else {
                self.frame(frames, row).dns_message().is_some()
            }
        });
        positions
    }
}
