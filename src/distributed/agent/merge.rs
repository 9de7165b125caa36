//! The part of a query that takes the parcels of all taps. It gives the rows that one process would give on the taps'
//! inputs together: packets merge by position and then by tap, and the lowest watermark closes windows.

use std::ops::Range;
use std::sync::Arc;

use super::split::{FIELDS, POSITION, STREAMS, Split, stream_bit};
use crate::catalog::{RowOrder, Source, Stream};
use crate::column::time::{END, START};
use crate::column::{Column, Direction, Table, rows_where, sort};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::{
    Emit, LossLog, OrderedStage, Panes, ParallelStage, StateReader, StateWriter, check,
};
use crate::query::plan::Plan;

pub struct Merge {
    /// The aggregates that the taps fold.
    partials: Vec<Arc<Panes>>,
    fold: ParallelStage,
    fields: Vec<usize>,
    tail: OrderedStage,
    loss_log: LossLog,
    lateness_ns: i64,
    /// Each tap's watermark, and its packets that another tap's may still come before.
    taps: Vec<(i64, Table)>,
    next_number: i64,
    /// Every row that this watermark lets go has been given.
    pub watermark: i64,
}

impl Merge {
    pub fn new(
        plan: &Plan,
        taps: usize,
        lateness_ns: i64,
        ttl_ns: Option<i64>,
        memory: &Account,
    ) -> Self {
        let (fold, tail) = OrderedStage::build(plan, ttl_ns, memory);
        let Split { near, far, fields } = Split::of(fold);
        Self {
            partials: near.grouped.into_iter().map(|(_, panes)| panes).collect(),
            fold: far,
            fields,
            tail,
            loss_log: LossLog::new(plan),
            lateness_ns,
            taps: vec![(START, Table::default()); taps],
            next_number: 0,
            watermark: START,
        }
    }

    /// The tap that is furthest behind, and its watermark. Taking only its parcels keeps the waiting packets few.
    pub fn slowest(&self) -> (usize, i64) {
        let watermarks = self
            .taps
            .iter()
            .map(|(watermark, _)| *watermark)
            .enumerate();
        watermarks
            .min_by_key(|&(_, watermark)| watermark)
            .unwrap_or((0, END))
    }

    pub fn take(&mut self, tap: usize, parcel: &[u8]) -> Result<()> {
        let (tape, (watermark, waiting)) = (&mut StateReader(parcel), &mut self.taps[tap]);
        *watermark = tape.get::<i64>()?.max(*watermark);
        self.loss_log.load(tape)?;
        self.partials
            .iter()
            .try_for_each(|panes| panes.load(tape))?;
        let packets: Table = tape.get()?;
        check(packets.rows == 0 || packets.columns.len() == FIELDS + self.fields.len())?;
        waiting.append(&packets);
        Ok(())
    }

    /// Goes on without a tap. From its watermark on, `kept()` is NULL.
    pub fn lose(&mut self, tap: usize) {
        self.loss_log
            .charge(std::mem::replace(&mut self.taps[tap].0, END)..END, None);
    }

    /// Gives the rows that the slowest tap's watermark lets go, or that `most` does if it is lower. Returns the windows
    /// among those closed that were wholly lost.
    pub fn advance(&mut self, most: i64, emit: Emit<'_>) -> Result<Vec<Range<i64>>> {
        let watermark = self.slowest().1.min(most);
        if watermark <= self.watermark {
            return Ok(Vec::new());
        }
        self.watermark = watermark;
        let packets = self.release();
        let folded = self.fold.run(&SentPackets {
            packets: &packets,
            fields: &self.fields,
            first_number: self.next_number,
        })?;
        self.next_number += packets.rows as i64;
        self.tail
            .advance(folded, watermark, Some(&self.loss_log), emit)?;
        Ok(self.loss_log.close(watermark))
    }

    /// Takes out, in merged order, the packets whose position every tap has passed.
    fn release(&mut self) -> Table {
        let (bound, mut all) = (
            self.watermark.saturating_add(self.lateness_ns),
            Table::default(),
        );
        for (_, waiting) in self.taps.iter_mut().filter(|(_, waiting)| waiting.rows > 0) {
            let positions = waiting.columns[POSITION].words();
            // The interfaces of a live tap take turns, so its packets need not be in order.
            if !positions.is_sorted() {
                *waiting = by_position(waiting);
            }
            let rows = waiting.columns[POSITION]
                .words()
                .partition_point(|&position| position < bound || bound == END);
            all.append(&waiting.split_front(rows));
        }
        if all.rows == 0 {
            all
        } else {
            by_position(&all)
        }
    }

    /// Whether it has given its last row.
    pub fn is_done(&self) -> bool {
        self.watermark == END || self.tail.is_satisfied()
    }

    pub fn heap_bytes(&self) -> usize {
        let waiting: usize = self
            .taps
            .iter()
            .map(|(_, waiting)| waiting.heap_bytes())
            .sum();
        let partials: usize = self.partials.iter().map(|panes| panes.heap_bytes()).sum();
        3 * waiting + partials + self.fold.heap_bytes() + self.tail.heap_bytes()
    }

    /// All of its state, for [`Self::restore`] on a new merge of the same plan.
    pub fn checkpoint(&mut self) -> Vec<u8> {
        let mut tape = StateWriter::default();
        tape.put(&(&self.taps, self.next_number, self.watermark));
        self.loss_log.save(&mut tape);
        self.tail.save(&mut tape);
        tape.0
    }

    pub fn restore(&mut self, checkpoint: &[u8]) -> Result<()> {
        let (tape, taps) = (&mut StateReader(checkpoint), self.taps.len());
        (self.taps, self.next_number, self.watermark) = tape.get()?;
        check(self.taps.len() == taps)?;
        self.loss_log.load(tape)?;
        self.tail.load(tape)
    }
}

fn by_position(packets: &Table) -> Table {
    packets.take(
        &sort(
            packets.rows,
            [(&packets.columns[POSITION], Direction::default())],
        )
        .order,
    )
}

/// Packets from the taps, in merged order.
struct SentPackets<'a> {
    packets: &'a Table,
    /// The schema positions of the columns that were sent.
    fields: &'a [usize],
    first_number: i64,
}

impl Source for SentPackets<'_> {
    fn scan(&self, stream: &Stream, columns: &[usize], _: RowOrder) -> Vec<Table> {
        let Some(streams) = self.packets.columns.get(STREAMS) else {
            return Vec::new();
        };
        let bit = stream_bit(stream);
        let rows = rows_where(streams.words().iter().map(|streams| streams & bit != 0));
        if rows.is_empty() {
            return Vec::new();
        }
        let column = |field: &usize| match self.fields.iter().position(|sent| sent == field) {
            Some(at) => self.packets.columns[FIELDS + at].take(&rows),
            None => Column::from(Vec::from_iter(
                rows.iter().map(|&row| self.first_number + i64::from(row)),
            )),
        };
        vec![Table::new(rows.len(), columns.iter().map(column).collect())]
    }
}
