//! Consecutive packets of one input, with their times. Each column is decoded when it is first read, and kept for
//! every query that reads it after.

use std::ops::Range;

use std::sync::{Arc, OnceLock};

use super::InputStatus;
use super::chunk::{Body, UNTIMED};
use super::streams::PacketStream;
use crate::column::{Cell, Column, rows_where};
use crate::input::packet::PacketColumn;
use crate::input::packet::{self, Frame, Layers, TCP, UDP};
use crate::memory::{Account, Reservation};

/// What a packet takes once its layers and a few columns are decoded.
const DECODED_BYTES: usize = 96;

/// A chunk's body, counted as held for as long as any part of it is in use.
pub struct Shared {
    body: Body,
    _memory: Reservation,
    status: Arc<InputStatus>,
}

impl Shared {
    pub fn new(body: Body, packets: usize, status: Arc<InputStatus>) -> Arc<Self> {
        let bytes = body.heap_bytes() + packets * DECODED_BYTES;
        let mut memory = Account::for_batches(&status.memory).reservation();
        memory.resize(bytes);
        Arc::new(Self {
            body,
            _memory: memory,
            status,
        })
    }
}

pub struct PacketSlice {
    shared: Arc<Shared>,
    rows: Range<usize>,
    ts: Column,
    /// `ts`, and NULL where the packet is late.
    on_time: Column,
    pub positions: Column,
    /// Whether every packet's time is its position.
    pub is_plain: bool,
    decoded: OnceLock<Box<Decoded>>,
}

struct Decoded {
    layers: Vec<Layers>,
    /// The rows of each stream; `None` for all.
    members: [OnceLock<Option<Vec<u32>>>; 3],
    columns: [[OnceLock<Box<Column>>; PacketColumn::ALL.len()]; 3],
}

impl PacketSlice {
    /// `positions` is `None` if they equal the times.
    pub fn new(
        times: Vec<i64>,
        positions: Option<Vec<i64>>,
        shared: Arc<Shared>,
        first_row: usize,
        lateness_ns: i64,
    ) -> Self {
        let (rows, is_plain) = (first_row..first_row + times.len(), positions.is_none());
        let (ts, on_time, positions) = if let Some(positions) = positions {
            let timed = || {
                times
                    .iter()
                    .map(|&time| Some(time).filter(|&time| time != UNTIMED))
            };
            let on_time = timed().zip(&positions).map(|(time, position)| {
                time.filter(|&time| time >= position.saturating_sub(lateness_ns))
            });
            (
                timed().map(Cell::from).collect(),
                on_time.map(Cell::from).collect(),
                positions.into(),
            )
        } else {
            let times = Column::from(times);
            (times.clone(), times.clone(), times)
        };
        Self {
            shared,
            rows,
            ts,
            on_time,
            positions,
            is_plain,
            decoded: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let [ts, on_time, positions] =
            [&self.ts, &self.on_time, &self.positions].map(|column| column.slice(rows.clone()));
        let rows = self.rows.start + rows.start..self.rows.start + rows.end;
        Self {
            shared: self.shared.clone(),
            rows,
            ts,
            on_time,
            positions,
            is_plain: self.is_plain,
            decoded: OnceLock::new(),
        }
    }

    pub fn on_time(&self) -> &Column {
        &self.on_time
    }

    /// Counts its packets as read, and as late or untimed where they are.
    pub fn count(&self) {
        let mut counts = self.shared.status.counts();
        counts.read += self.len() as u64;
        for (row, _) in self
            .on_time
            .valid()
            .unwrap_or_default()
            .iter()
            .enumerate()
            .filter(|(_, is_on_time)| !**is_on_time)
        {
            let Some(time) = self.ts.cell(row).word() else {
                counts.untimed += 1;
                continue;
            };
            counts.late += 1;
            counts.lateness_needed_ns = counts
                .lateness_needed_ns
                .max(self.positions.words()[row].abs_diff(time));
        }
    }

    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| {
            let mut layers = Vec::new();
            if let Body::Frames { bytes, records } = &self.shared.body {
                let (records, mut malformed) = (&records[self.rows.clone()], 0);
                layers.extend(records.iter().map(|record| {
                    let found = Layers::find(
                        &bytes[record.start as usize..record.end as usize],
                        record.wire_len,
                        record.link,
                    );
                    malformed += u64::from(found.is_malformed);
                    found
                }));
                let unknown = records
                    .iter()
                    .filter(|record| {
                        record.link != packet::ETHERNET && !packet::is_known_link(record.link)
                    })
                    .count();
                let mut counts = self.shared.status.counts();
                counts.malformed += malformed;
                counts.unknown_link += unknown as u64;
            }
            Box::new(Decoded {
                layers,
                members: Default::default(),
                columns: [const { [const { OnceLock::new() }; PacketColumn::ALL.len()] }; 3],
            })
        })
    }

    /// The rows that belong to a stream; `None` if all do.
    pub fn members(&self, stream: PacketStream) -> Option<&[u32]> {
        let decoded = self.decoded();
        let carried = match stream {
            PacketStream::Tcp => TCP,
            PacketStream::Udp => UDP,
            _ => return None,
        };
        let find = || match &self.shared.body {
            Body::Frames { .. } => Some(rows_where(
                decoded
                    .layers
                    .iter()
                    .map(|layers| layers.carried == carried),
            )),
            Body::Lines(lines) => match lines.all_carry(carried) {
                Some(all) => (!all).then(Vec::new),
                None => Some(rows_where(
                    self.column(PacketStream::Packets, PacketColumn::Proto)
                        .words()
                        .iter()
                        .map(|&proto| proto == i64::from(carried)),
                )),
            },
        };
        decoded.members[stream as usize]
            .get_or_init(|| find().filter(|rows| rows.len() < self.len()))
            .as_deref()
    }

    pub fn column(&self, stream: PacketStream, field: PacketColumn) -> &Column {
        let (decoded, members) = (self.decoded(), self.members(stream));
        let stream = if members.is_some() {
            stream
        } else {
            PacketStream::Packets
        };
        let of_members =
            |column: &Column| members.map_or_else(|| column.clone(), |rows| column.take(rows));
        let read = || match (field, &self.shared.body) {
            (PacketColumn::Ts, _) => of_members(&self.ts),
            (PacketColumn::Position, _) => of_members(&self.positions),
            (PacketColumn::OnTime, _) if self.is_plain => {
                self.column(stream, PacketColumn::Ts).clone()
            }
            (PacketColumn::OnTime, _) => of_members(&self.on_time),
            (PacketColumn::FlowId, _) => packet::flow_id(
                &[
                    PacketColumn::Proto,
                    PacketColumn::Src,
                    PacketColumn::SrcPort,
                    PacketColumn::Dst,
                    PacketColumn::DstPort,
                ]
                .map(|field| self.column(stream, field).clone()),
            ),
            (_, Body::Lines(lines)) => of_members(&lines.read(field, self.rows.clone())),
            (_, Body::Frames { bytes, records }) => {
                let (records, bytes, layers) =
                    (&records[self.rows.clone()], &bytes[..], &decoded.layers[..]);
                let frame = |row: usize| {
                    let record = &records[row];
                    let bytes = &bytes[record.start as usize..record.end as usize];
                    Frame {
                        bytes,
                        layers: &layers[row],
                        wire_len: record.wire_len,
                        link: record.link,
                        iface: record.iface,
                    }
                };
                match members {
                    Some(rows) => packet::read(field, rows.iter().map(|&row| frame(row as usize))),
                    None => packet::read(field, (0..records.len()).map(frame)),
                }
            }
        };
        decoded.columns[stream as usize][field as usize].get_or_init(|| read().into())
    }
}
