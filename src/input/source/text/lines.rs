//! Parsed lines, as columns.

use std::ops::Range;

use super::line::{Kind, Line};
use crate::column::{Cell, Column};
use crate::input::packet::PacketColumn;
use crate::input::packet::{TCP, UDP, tcp_flag};

pub struct Lines {
    /// Each line's kind, unless they are all of `first_kind`.
    kinds: Vec<Kind>,
    first_kind: Kind,
    /// Hosts, ports and data bytes, then flags, sequence and acknowledgement numbers. A column that no line has is
    /// empty.
    columns: [Column; 8],
}

pub struct Builder {
    times: Vec<i64>,
    kinds: Vec<Kind>,
    columns: [Vec<i64>; 8],
}

impl Builder {
    pub fn new(rows: usize) -> Self {
        let columns = std::array::from_fn(|at| Vec::with_capacity(if at < 5 { rows } else { 0 }));
        Self {
            times: Vec::with_capacity(rows),
            kinds: Vec::with_capacity(rows),
            columns,
        }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn push(&mut self, line: &Line) {
        if line.kind == Kind::Flags {
            for (column, word) in self.columns[5..].iter_mut().zip(line.flags) {
                column.resize(self.times.len(), 0);
                column.push(word);
            }
        }
        self.times.push(line.time);
        self.kinds.push(line.kind);
        self.columns
            .iter_mut()
            .zip(line.words)
            .for_each(|(column, word)| column.push(word));
    }

    #[cfg(target_arch = "x86_64")]
    pub fn extend(&mut self, kind: Kind, [times, columns @ ..]: [&[i64]; 6]) {
        self.times.extend_from_slice(times);
        self.kinds.resize(self.times.len(), kind);
        self.columns
            .iter_mut()
            .zip(columns)
            .for_each(|(column, words)| column.extend_from_slice(words));
    }

    pub fn finish(mut self) -> (Vec<i64>, Lines) {
        let first_kind = self.kinds.first().copied().unwrap_or(Kind::Time);
        if self
            .kinds
            .iter()
            .fold(true, |all, &kind| all & (kind == first_kind))
        {
            self.kinds = Vec::new();
        }
        self.columns
            .iter_mut()
            .filter(|column| !column.is_empty())
            .for_each(|column| column.resize(self.times.len(), 0));
        (
            self.times,
            Lines {
                kinds: self.kinds,
                first_kind,
                columns: self.columns.map(Column::from),
            },
        )
    }
}

fn proto(kind: Kind) -> Option<u8> {
    match kind {
        Kind::Time => None,
        Kind::Udp => Some(UDP),
        Kind::Tcp | Kind::Flags => Some(TCP),
    }
}

impl Lines {
    pub fn heap_bytes(&self) -> usize {
        self.columns.iter().map(Column::heap_bytes).sum()
    }

    /// Whether every line carries this protocol, or none does; `None` if lines differ.
    pub fn all_carry(&self, carried: u8) -> Option<bool> {
        self.kinds
            .is_empty()
            .then(|| proto(self.first_kind) == Some(carried))
    }

    pub fn read(&self, field: PacketColumn, rows: Range<usize>) -> Column {
        let (at, kinds): (usize, &[Kind]) = match field {
            PacketColumn::Proto if self.kinds.is_empty() => {
                return Column::repeat(proto(self.first_kind).map(i64::from).into(), rows.len());
            }
            PacketColumn::Proto => {
                return self.kinds[rows]
                    .iter()
                    .map(|&kind| proto(kind).map(i64::from).into())
                    .collect();
            }
            PacketColumn::Src
            | PacketColumn::Dst
            | PacketColumn::SrcPort
            | PacketColumn::DstPort => (
                field as usize - PacketColumn::Src as usize,
                &[Kind::Udp, Kind::Tcp, Kind::Flags],
            ),
            PacketColumn::PayloadLen => (4, &[Kind::Tcp]),
            PacketColumn::TcpFlags => (5, &[Kind::Flags]),
            PacketColumn::TcpSeq => (6, &[Kind::Flags]),
            PacketColumn::TcpAck => (7, &[Kind::Flags]),
            _ => {
                let Some(bit) = tcp_flag(field) else {
                    return Column::repeat(Cell::Null, rows.len());
                };
                let is_set = |flags: Cell<'_>| {
                    flags
                        .word()
                        .map(|flags| i64::from(flags & i64::from(bit) != 0))
                        .into()
                };
                return self
                    .read(PacketColumn::TcpFlags, rows)
                    .cells()
                    .map(is_set)
                    .collect();
            }
        };
        match &self.columns[at] {
            column if self.kinds.is_empty() && kinds.contains(&self.first_kind) => {
                column.slice(rows)
            }
            _ if self.kinds.is_empty() => Column::repeat(Cell::Null, rows.len()),
            column => rows
                .map(|row| {
                    if kinds.contains(&self.kinds[row]) {
                        column.cell(row)
                    } else {
                        Cell::Null
                    }
                })
                .collect(),
        }
    }
}
