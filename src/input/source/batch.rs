//! Consecutive packets of the merged input, which all queries share. The inputs' parts lie side by side, and are
//! interleaved only for a query that needs their order.

use std::ops::Range;
use std::sync::OnceLock;

use super::slice::PacketSlice;
use super::streams::PacketStream;
use crate::catalog::{NUMBER, RowOrder, Source, Stream};
use crate::column::{Column, Direction, Selection, Table, sort};
use crate::input::packet::PacketColumn;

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

    /// The batch as a query sees it, which gets only the selected packets.
    pub fn select<'a>(&'a self, packets: &'a Selection) -> impl Source + 'a {
        SelectedPackets {
            batch: self,
            packets,
        }
    }

    /// Which of a part's rows in `stream` are among the selected packets.
    fn selected_rows(&self, part: usize, stream: PacketStream, packets: &Selection) -> Selection {
        let members = self.parts[part].members(stream);
        let rows_before = |packet: usize| {
            let share = self.share(part, packet);
            members.map_or(share, |members| {
                members.partition_point(|&row| (row as usize) < share)
            })
        };
        packets
            .runs()
            .iter()
            .map(|run| rows_before(run.start)..rows_before(run.end))
            .collect()
    }

    /// Columns of some of a part's rows in `stream`.
    fn table(
        &self,
        part: usize,
        stream: PacketStream,
        rows: &Selection,
        columns: &[usize],
    ) -> Table {
        let mut table = Table::default();
        for run in rows.runs() {
            let read = |&position: &usize| match PacketColumn::ALL[position] {
                PacketColumn::Number => self.numbers(part, stream, run.clone()),
                column => self.parts[part].column(stream, column).slice(run.clone()),
            };
            table.append(&Table::new(run.len(), columns.iter().map(read).collect()));
        }
        table
    }

    fn numbers(&self, part: usize, stream: PacketStream, rows: Range<usize>) -> Column {
        let members = self.parts[part].members(stream);
        let places = (self.parts.len() > 1).then(|| &self.merged().places[part]);
        let rows = rows.map(|row| members.map_or(row, |members| members[row] as usize));
        let number =
            |row: usize| self.first_number + places.map_or(row as i64, |places| places[row].into());
        Vec::from_iter(rows.map(number)).into()
    }
}

struct SelectedPackets<'a> {
    batch: &'a Batch,
    packets: &'a Selection,
}

impl Source for SelectedPackets<'_> {
    fn scan(&self, stream: &Stream, columns: &[usize], order: RowOrder) -> Vec<Table> {
        let Some(stream) = PacketStream::of(stream) else {
            return Vec::new();
        };
        let batch = self.batch;
        let mut selected = Vec::new();
        for part in 0..batch.parts.len() {
            let rows = batch.selected_rows(part, stream, self.packets);
            if !rows.is_empty() {
                selected.push((part, rows));
            }
        }
        if order == RowOrder::Any || selected.len() < 2 {
            return selected
                .iter()
                .map(|(part, rows)| batch.table(*part, stream, rows, columns))
                .collect();
        }
        let mut all = Table::default();
        let mut numbers = Table::default();
        for (part, rows) in &selected {
            all.append(&batch.table(*part, stream, rows, columns));
            numbers.append(&batch.table(*part, stream, rows, &[NUMBER]));
        }
        let sorted = sort(all.rows, [(&numbers.columns[0], Direction::default())]);
        vec![all.take(&sorted.order)]
    }
}
