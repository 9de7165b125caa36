//! The columns of a slice's frames, for all of its rows or for some.

use std::ops::Range;
use std::sync::OnceLock;

use super::chunk::Frames;
use super::status::InputStatus;
use crate::column::{Column, rows_where};
use crate::input::packet::{
    self, CommonFields, Frame, Ipv6Pair, Layers, PacketColumn, Side, StoredAddress,
};
use crate::memory::prefetch_at;

/// A frame's headers are fetched from memory while the layers of this many frames before it are found. Framing has read
/// their start, and they usually end this far into the frame.
const PREFETCH_DISTANCE: usize = 8;
const USUAL_HEADERS_END: usize = 48;

/// What one pass over the frames finds. The default has no frames, as for text.
#[derive(Default)]
pub struct ParsedFrames {
    /// The row of the chunk at which the slice starts.
    first_row: usize,
    /// Where each frame's headers start.
    pub layers: Vec<Layers>,
    pub common: Vec<CommonFields>,
    pub ipv6_pairs: Vec<Ipv6Pair>,
    /// The rows that `common` has nothing of.
    uncopied_rows: Vec<u32>,
    other_addresses: OnceLock<OtherAddresses>,
}

/// The addresses of the rows that are not copies of IPv4 packets.
struct OtherAddresses {
    rows: Vec<u32>,
    /// Indexed by [`Side`].
    sides: [Column; 2],
}

impl ParsedFrames {
    /// Finds the headers of some rows of a chunk, and counts the frames that the user may have to be told of.
    pub fn new(frames: &Frames, rows: Range<usize>, status: &InputStatus) -> Self {
        let records = &frames.records[rows.clone()];
        let opens_tunnels = status.opens_tunnels;
        let mut malformed = 0;
        let mut not_ip = 0;
        let mut tunnelled = 0;
        let mut unknown_link = 0;
        let mut all_layers = Vec::with_capacity(records.len());
        let mut common = Vec::with_capacity(records.len());
        let mut ipv6_pairs = Vec::new();
        let mut uncopied_rows = Vec::new();
        for (row, record) in records.iter().enumerate() {
            if let Some(later) = records.get(row + PREFETCH_DISTANCE) {
                prefetch_at(&frames.bytes, later.start as usize + USUAL_HEADERS_END);
            }
            let bytes = record.frame(&frames.bytes);
            if let Some(layers) = Layers::of_ordinary(bytes, record.wire_len, record.link)
                && let Some(fields) = CommonFields::of_ordinary(
                    record.with_layers(bytes, &layers),
                    record.start,
                    &mut ipv6_pairs,
                )
            {
                all_layers.push(layers);
                common.push(fields);
                continue;
            }
            let layers = Layers::find(bytes, record.wire_len, record.link, opens_tunnels);
            malformed += u64::from(layers.is_malformed);
            not_ip += u64::from(layers.version == 0);
            tunnelled += u64::from(layers.is_tunnelled);
            unknown_link += u64::from(!packet::is_known_link(record.link));
            all_layers.push(layers);
            common.push(CommonFields::default());
            uncopied_rows.push(row as u32);
        }
        let mut counts = status.counts();
        counts.malformed += malformed;
        counts.not_ip += not_ip;
        if !opens_tunnels {
            counts.unopened_tunnels += tunnelled;
        }
        counts.unknown_link += unknown_link;
        Self {
            first_row: rows.start,
            layers: all_layers,
            common,
            ipv6_pairs,
            uncopied_rows,
            other_addresses: OnceLock::new(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.layers[..])
            + size_of_val(&self.common[..])
            + size_of_val(&self.ipv6_pairs[..])
            + size_of_val(&self.uncopied_rows[..])
    }

    #[inline]
    fn frame<'a>(&'a self, frames: &'a Frames, row: u32) -> Frame<'a> {
        frames.frame(self.first_row + row as usize, &self.layers[row as usize])
    }

    /// One of the columns that most queries read, for all rows; `None` for any other.
    pub fn common_column(&self, frames: &Frames, column: PacketColumn) -> Option<Column> {
        let side = match column {
            PacketColumn::Src => Side::Source,
            PacketColumn::Dst => Side::Destination,
            _ => {
                let rows = &self.uncopied_rows;
                let read_frames = || self.column(frames, column, Some(rows));
                return CommonFields::column(column, &self.common, rows, read_frames);
            }
        };
        let OtherAddresses { rows, sides } = self.other_addresses.get_or_init(|| {
            let rows = rows_where(self.common.iter().map(|fields| fields.version != 4));
            let sides = packet::address_columns(rows.iter().map(|&row| {
                let fields = &self.common[row as usize];
                if fields.is_copied() {
                    fields.addresses(&self.ipv6_pairs).map(StoredAddress::Ipv6)
                } else {
                    StoredAddress::pair_of(self.frame(frames, row))
                }
            }));
            OtherAddresses { rows, sides }
        });
        CommonFields::column(column, &self.common, rows, || sides[side as usize].clone())
    }

    /// Any column that comes from the packets' contents, for `members` or else for all rows.
    pub fn column(&self, frames: &Frames, column: PacketColumn, members: Option<&[u32]>) -> Column {
        let frame = |row: u32| self.frame(frames, row);
        match members {
            Some(rows) => packet::read(column, rows.iter().copied().map(frame)),
            None => packet::read(column, (0..self.layers.len() as u32).map(frame)),
        }
    }

    /// The positions among `members`, or else among all rows, of the packets that have a DNS message.
    pub fn dns_positions(&self, frames: &Frames, members: Option<&[u32]>) -> Vec<u32> {
        let has_message = |row: u32| {
            self.common[row as usize].may_be_dns()
                && self.frame(frames, row).dns_message().is_some()
        };
        match members {
            Some(rows) => rows_where(rows.iter().copied().map(has_message)),
            None => rows_where((0..self.layers.len() as u32).map(has_message)),
        }
    }
}
