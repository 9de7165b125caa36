//! State that lasts for as long as its key keeps sending: sessions, and running calls. Rows come in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::operator::{Moment, Operator};
use super::over::peer_arguments;
use crate::column::time::END;
use crate::column::{Column, Direction, Table, sort};
use crate::error::Result;
use crate::query::exec::Emit;
use crate::query::exec::aggregate::{Groups, PartialAggregate};
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::keys::{Keys, set};
use crate::query::plan::{Call, Expr};

/// A group for each live key. A key that is silent for the gap ends its group, and starts afresh if it returns.
struct Keyed {
    time: usize,
    gap_ns: Option<i64>,
    exprs: Vec<Expr>,
    calls: Vec<Call>,
    keys: Keys,
    /// For each key's slot, its group and when that ends if no row comes.
    slots: Vec<Option<(u32, i64)>>,
    /// Each live slot once, under a time no later than its end.
    ends: BinaryHeap<Reverse<(i64, u32)>>,
    /// A group's time is that of its first row.
    piece: PartialAggregate,
    /// Groups that have ended, each with its end.
    ended: Vec<(u32, i64)>,
}

impl Keyed {
    fn new(time: usize, gap_ns: Option<i64>, exprs: Vec<Expr>, calls: Vec<Call>) -> Self {
        let (keys, slots, ends, ended) = Default::default();
        Self {
            time,
            gap_ns,
            exprs,
            piece: PartialAggregate::new(&calls),
            calls,
            keys,
            slots,
            ends,
            ended,
        }
    }

    /// Each row's group.
    fn assign(&mut self, table: &Table, moment: Moment<'_>) -> Result<Vec<u32>> {
        let mut keys = moment.rows(table).eval_all(&self.exprs)?;
        let (mut groups, mut fresh) = (Vec::with_capacity(table.rows), Vec::new());
        for (row, &time) in table.columns[self.time].words().iter().enumerate() {
            let end = self
                .gap_ns
                .map_or(END, |gap_ns| time.saturating_add(gap_ns));
            let (slot, is_new) = self.keys.insert(&keys.columns, row);
            if is_new && self.gap_ns.is_some() {
                self.ends.push(Reverse((end, slot)));
            }
            let group = match self.slots.get(slot as usize).copied().flatten() {
                Some((group, old_end)) if time < old_end => group,
                old => {
                    self.ended.extend(old);
                    fresh.push(row as u32);
                    (self.piece.keys.rows + fresh.len() - 1) as u32
                }
            };
            set(&mut self.slots, slot, Some((group, end)));
            groups.push(group);
        }
        keys.columns.insert(0, table.columns[self.time].clone());
        self.piece.extend(&keys.take(&fresh));
        Ok(groups)
    }

    /// Ends the groups that no row at or after `time` can extend.
    fn expire(&mut self, time: i64) {
        while let Some(Reverse((_, slot))) = self
            .ends
            .peek()
            .copied()
            .filter(|&Reverse((end, _))| end <= time)
        {
            self.ends.pop();
            match self.slots[slot as usize].expect("a slot in the heap is live") {
                (_, end) if end > time => self.ends.push(Reverse((end, slot))),
                _ => {
                    self.ended.extend(self.slots[slot as usize].take());
                    self.keys.remove(slot);
                }
            }
        }
    }

    /// Forgets the ended groups, and reclaims their room once they are the larger part.
    fn sweep(&mut self) {
        self.ended.clear();
        if self.piece.keys.rows > self.keys.len() + self.slots.len() + 1024 {
            let live = self
                .slots
                .iter_mut()
                .flatten()
                .zip(0..)
                .map(|((group, _), new)| std::mem::replace(group, new));
            let live: Vec<u32> = live.collect();
            let old = std::mem::replace(&mut self.piece, PartialAggregate::new(&self.calls));
            self.piece.copy_from(&old, &live);
        }
    }

    fn heap_bytes(&self) -> usize {
        self.keys.heap_bytes() + 2 * self.piece.heap_bytes() + 40 * self.slots.capacity()
    }

    fn save(&self, tape: &mut StateWriter) {
        let (groups, ends): (Vec<u32>, Vec<i64>) = self.slots.iter().flatten().copied().unzip();
        let mut live = PartialAggregate::new(&self.calls);
        if !groups.is_empty() {
            live.copy_from(&self.piece, &groups);
        }
        live.save(tape);
        tape.put(&ends);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.piece = PartialAggregate::load(&self.calls, self.exprs.len(), tape)?;
        for (group, end) in tape.get::<Vec<i64>>()?.into_iter().enumerate() {
            let (slot, _) = self.keys.insert(&self.piece.keys.columns[1..], group);
            set(&mut self.slots, slot, Some((group as u32, end)));
            self.ends.extend(self.gap_ns.map(|_| Reverse((end, slot))));
        }
        Ok(())
    }
}

pub struct Sessions(Keyed);

impl Sessions {
    pub fn new(time: usize, gap_ns: i64, keys: Vec<Expr>, calls: Vec<Call>) -> Self {
        Self(Keyed::new(time, Some(gap_ns), keys, calls))
    }
}

impl Operator for Sessions {
    fn push(&mut self, _: usize, table: Table, moment: Moment<'_>, _: Emit<'_>) -> Result<()> {
        let groups = self.0.assign(&table, moment)?;
        self.0
            .piece
            .update(&self.0.calls, moment.rows(&table), Groups::Each(&groups))
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        self.0.expire(moment.watermark);
        if self.0.ended.is_empty() {
            return Ok(());
        }
        let (groups, marks): (Vec<u32>, Vec<i64>) = self
            .0
            .ended
            .iter()
            .map(|&(group, end)| (group, end - 1))
            .unzip();
        let mut table = self.0.piece.keys.take(&groups);
        table.columns.insert(0, Column::from(marks));
        let keys = table.columns[..1].iter().chain(&table.columns[2..]);
        let order = sort(
            table.rows,
            keys.map(|column| (column, Direction::default())),
        )
        .order;
        table.columns.extend(self.0.piece.results(&groups)?);
        self.0.sweep();
        emit(table.take(&order))
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn save(&self, tape: &mut StateWriter) {
        self.0.save(tape);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.0.load(tape)
    }
}

pub struct Running {
    keyed: Keyed,
    peers: bool,
    /// The last rows to arrive, if rows of the same time, which are their peers, may still follow.
    waiting: Table,
}

impl Running {
    pub fn new(
        time: usize,
        ttl_ns: Option<i64>,
        partition: Vec<Expr>,
        call: Call,
        peers: bool,
    ) -> Self {
        Self {
            keyed: Keyed::new(time, ttl_ns, partition, vec![call]),
            peers,
            waiting: Table::default(),
        }
    }

    fn compute(&mut self, rows: usize, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let mut table = self.waiting.split_front(rows);
        let groups = self.keyed.assign(&table, moment)?;
        let times = table.columns[self.keyed.time].clone();
        let (arguments, peers) = peer_arguments(
            &self.keyed.calls[0],
            moment.rows(&table),
            &times,
            self.peers,
        )?;
        table.columns.push(arguments.running(
            self.keyed.piece.states[0].as_mut(),
            &groups,
            peers.words(),
        )?);
        self.keyed.expire(times.words()[rows - 1]);
        self.keyed.sweep();
        emit(table)
    }
}

impl Operator for Running {
    fn push(&mut self, _: usize, table: Table, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        self.waiting.append(&table);
        let times = self.waiting.columns[self.keyed.time].words();
        self.compute(
            times.partition_point(|time| Some(time) < times.last()),
            moment,
            emit,
        )
    }

    /// The input gives all the rows of one time in the same advance.
    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        self.compute(self.waiting.rows, moment, emit)
    }

    fn heap_bytes(&self) -> usize {
        self.keyed.heap_bytes()
    }

    fn save(&self, tape: &mut StateWriter) {
        self.keyed.save(tape);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        self.keyed.load(tape)
    }
}
