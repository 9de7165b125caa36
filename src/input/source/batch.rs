//! Consecutive packets of the merged input, which all queries share. The inputs' parts lie side by side, and are
//! interleaved only for a query that needs their order.

use std::ops::Range;
use std::sync::OnceLock;

use super::slice::PacketSlice;
use crate::column::{Column, Direction, Table, sort};
use crate::query::plan::{Field, Stream};

pub struct Batch {
    /// In command-line order, which breaks ties between positions.
    parts: Vec<PacketSlice>,
    len: usize,
    first_number: i64,
    /// The watermark after the last packet.
    pub watermark: i64,
    /// How far the watermark lies behind a position.
    lateness_ns: i64,
    merged: OnceLock<Merged>,
}

struct Merged {
    positions: Column,
    /// For each part, its packets' places in the batch.
    places: Vec<Vec<u32>>,
}

impl Batch {
    pub(super) fn new(mut parts: Vec<PacketSlice>, first_number: i64, lateness_ns: i64) -> Self {
        parts.retain(|part| part.len() > 0);
        let position = parts
            .iter()
            .map(|part| part.positions.words()[part.len() - 1])
            .max()
            .unwrap_or(i64::MIN);
        let (len, watermark) = (
            parts.iter().map(PacketSlice::len).sum(),
            position.saturating_sub(lateness_ns),
        );
        Self {
            parts,
            len,
            first_number,
            watermark,
            lateness_ns,
            merged: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Counts its packets as read.
    pub fn count(&self) {
        self.parts.iter().for_each(PacketSlice::count);
    }

    fn merged(&self) -> &Merged {
        self.merged.get_or_init(|| {
            let mut all = Column::default();
            self.parts
                .iter()
                .for_each(|part| all.append(&part.positions));
            // The standard stable sort finds the runs, and merges them.
            let mut order = Vec::from_iter(all.words().iter().copied().zip(0u32..));
            order.sort_by_key(|&(position, _)| position);
            let mut places = vec![0; self.len];
            order
                .iter()
                .zip(0..)
                .for_each(|(&(_, row), place)| places[row as usize] = place);
            let mut rest = &places[..];
            let places = self
                .parts
                .iter()
                .map(|part| rest.split_off(..part.len()).unwrap_or_default().to_vec())
                .collect();
            Merged {
                positions: Vec::from_iter(order.into_iter().map(|(position, _)| position)).into(),
                places,
            }
        })
    }

    /// Every packet's position, rising.
    pub fn positions(&self) -> &[i64] {
        if let [only] = &self.parts[..] {
            only.positions.words()
        } else {
            self.merged().positions.words()
        }
    }

    /// How many of a part's packets are among the batch's first `count`.
    pub(super) fn share(&self, part: usize, count: usize) -> usize {
        match count {
            0 => 0,
            _ if count >= self.len => self.parts[part].len(),
            _ if self.parts.len() == 1 => count,
            _ => self.merged().places[part].partition_point(|&place| (place as usize) < count),
        }
    }

    pub fn slice(&self, packets: Range<usize>) -> Self {
        let parts = self.parts.iter().enumerate().map(|(at, part)| {
            part.slice(self.share(at, packets.start)..self.share(at, packets.end))
        });
        Self::new(
            parts.collect(),
            self.first_number + packets.start as i64,
            self.lateness_ns,
        )
    }

    /// Gives `visit` the times of those of `packets` that are on time, and whether they are sorted.
    pub fn times(&self, packets: Range<usize>, mut visit: impl FnMut(usize, &[i64], bool)) {
        for (at, part) in self.parts.iter().enumerate() {
            let times = part
                .on_time()
                .slice(self.share(at, packets.start)..self.share(at, packets.end));
            match times.valid() {
                None => visit(times.len(), times.words(), part.is_plain),
                Some(_) => visit(
                    times.len(),
                    &Vec::from_iter(times.cells().filter_map(|time| time.word())),
                    false,
                ),
            }
        }
    }

    /// Columns of those of the first `count` packets that belong to a stream: one table for each input, or if they
    /// are to be `ordered`, one for all.
    pub fn scan(
        &self,
        count: usize,
        stream: Stream,
        fields: &[Field],
        ordered: bool,
    ) -> Vec<Table> {
        let rows_of = |at: usize| {
            let share = self.share(at, count);
            (
                at,
                self.parts[at].members(stream).map_or(share, |rows| {
                    rows.partition_point(|&row| (row as usize) < share)
                }),
            )
        };
        let used = Vec::from_iter(
            (0..self.parts.len())
                .map(rows_of)
                .filter(|&(_, rows)| rows > 0),
        );
        let table = |&(at, rows): &(usize, usize), fields: &[Field]| {
            let column = |&field: &Field| match field {
                Field::Number => self.numbers(at, stream, rows),
                _ => self.parts[at].column(stream, field).slice(0..rows),
            };
            Table::new(rows, fields.iter().map(column).collect())
        };
        if !ordered || used.len() < 2 {
            return used.iter().map(|used| table(used, fields)).collect();
        }
        let (mut all, mut numbers) = (Table::default(), Table::default());
        for used in &used {
            all.append(&table(used, fields));
            numbers.append(&table(used, &[Field::Number]));
        }
        vec![all.take(&sort(all.rows, [(&numbers.columns[0], Direction::default())]).order)]
    }

    fn numbers(&self, part: usize, stream: Stream, rows: usize) -> Column {
        let (members, places) = (
            self.parts[part].members(stream),
            (self.parts.len() > 1).then(|| &self.merged().places[part]),
        );
        let rows = (0..rows).map(|row| members.map_or(row, |members| members[row] as usize));
        Vec::from_iter(
            rows.map(|row| {
                self.first_number + places.map_or(row as i64, |places| places[row].into())
            }),
        )
        .into()
    }
}
