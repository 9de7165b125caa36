//! The open panes of one aggregate. Workers fold rows into pieces that they borrow from here, so state belongs to
//! the query and never to a thread.
//!
//! A worker borrows a piece only for a pane in which its batch has rows. That batch holds the watermark back, so no
//! piece of a pane is ever out on loan when the pane closes.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::accumulator::Groups;
use super::partial::{PartialAggregate, combine};
use crate::column::time::END;
use crate::column::{Column, Direction, Table, is_rising, sort};
use crate::error::Result;
use crate::query::exec::LossLog;
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::expr::Rows;
use crate::query::exec::index::Index;
use crate::query::plan::{Call, Expr};

pub struct Panes {
    /// The input's time column and the length of a pane; `None` for one pane over the whole input.
    time: Option<(usize, i64)>,
    pub keys: Vec<Expr>,
    pub calls: Vec<Call>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// By the last nanosecond of the piece's first pane that has not closed.
    pieces: BTreeMap<i64, Vec<Stored>>,
    bytes: usize,
    /// How many groups the last piece to close had, as a guess at the next.
    usual_groups: usize,
}

enum Stored {
    /// One pane, which can take more rows. The keys are in the index.
    Open(PartialAggregate, Box<Index>),
    /// Several panes in order, of which the groups before this one have closed.
    Run(PartialAggregate, usize),
}

impl Stored {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Open(piece, index) => piece.heap_bytes() + index.heap_bytes(),
            Self::Run(piece, _) => piece.heap_bytes(),
        }
    }
}

impl Held {
    fn store(&mut self, pane: i64, stored: Stored) {
        self.bytes += stored.heap_bytes();
        self.pieces.entry(pane).or_default().push(stored);
    }

    fn lend(&mut self, pane: i64) -> Option<(PartialAggregate, Box<Index>)> {
        let pieces = self.pieces.get_mut(&pane)?;
        let stored = pieces.swap_remove(
            pieces
                .iter()
                .rposition(|stored| matches!(stored, Stored::Open(..)))?,
        );
        self.bytes -= stored.heap_bytes();
        if let Stored::Open(piece, index) = stored {
            Some((piece, index))
        } else {
            None
        }
    }
}

/// The last nanosecond of the pane that holds `time`.
fn pane_of(time: i64, pane_ns: i64) -> i64 {
    time.saturating_add(pane_ns - 1 - time.rem_euclid(pane_ns))
        .min(END - 1)
}

impl Panes {
    pub fn new(time: Option<(usize, i64)>, keys: Vec<Expr>, calls: Vec<Call>) -> Self {
        Self {
            time,
            keys,
            calls,
            held: Mutex::default(),
        }
    }

    pub fn fold(&self, table: &Table, loss_log: Option<&LossLog>) -> Result<()> {
        let Some((time, pane_ns)) = self.time.filter(|_| table.rows > 0) else {
            return self.fold_pane(END - 1, table, loss_log);
        };
        let times = table.columns[time].words();
        if is_rising(times) {
            return self.fold_in_order(table, times, pane_ns, loss_log);
        }
        let panes = Column::from(
            times
                .iter()
                .map(|&time| pane_of(time, pane_ns))
                .collect::<Vec<_>>(),
        );
        let order = sort(table.rows, [(&panes, Direction::default())]).order;
        self.fold_in_order(
            &table.take(&order),
            panes.take(&order).words(),
            pane_ns,
            loss_log,
        )
    }

    /// Other batches may add to the first pane and to the last. Those between go into one piece, however many they are.
    fn fold_in_order(
        &self,
        table: &Table,
        times: &[i64],
        pane_ns: i64,
        loss_log: Option<&LossLog>,
    ) -> Result<()> {
        let (first, last) = (
            pane_of(times[0], pane_ns),
            pane_of(times[table.rows - 1], pane_ns),
        );
        let after_first = times.partition_point(|&time| time <= first);
        let before_last = times
            .partition_point(|&time| pane_of(time, pane_ns) < last)
            .max(after_first);
        self.fold_pane(first, &table.slice(0..after_first), loss_log)?;
        if after_first < before_last {
            let (table, times) = (
                table.slice(after_first..before_last),
                &times[after_first..before_last],
            );
            match pane_of(times[0], pane_ns) {
                only if times[table.rows - 1] <= only => self.fold_pane(only, &table, loss_log)?,
                _ => self.fold_run(&table, times, pane_ns, loss_log)?,
            }
        }
        self.fold_pane(last, &table.slice(before_last..table.rows), loss_log)
    }

    fn fold_pane(&self, pane: i64, table: &Table, loss_log: Option<&LossLog>) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        let rows = Rows::of(table).with_loss_log(loss_log);
        let mut held = self.held.lock();
        let (lent, expected) = (held.lend(pane), held.usual_groups.min(8 * table.rows));
        drop(held);
        let (mut piece, mut index) = lent.unwrap_or_else(|| {
            (
                PartialAggregate::new(&self.calls),
                Index::expecting(expected).into(),
            )
        });
        let numbers = if self.keys.is_empty() {
            None
        } else {
            Some(index.assign(&rows.eval_all(&self.keys)?))
        };
        index.keys.rows = index.keys.rows.max(1);
        piece.grow(index.keys.rows);
        piece.update(
            &self.calls,
            rows,
            numbers.as_deref().map_or(Groups::All(0), Groups::Each),
        )?;
        self.held.lock().store(pane, Stored::Open(piece, index));
        Ok(())
    }

    fn fold_run(
        &self,
        table: &Table,
        times: &[i64],
        pane_ns: i64,
        loss_log: Option<&LossLog>,
    ) -> Result<()> {
        let mut panes = vec![pane_of(times[0], pane_ns)];
        let ordinals = times.iter().map(|&time| {
            if time > panes[panes.len() - 1] {
                panes.push(pane_of(time, pane_ns));
            }
            panes.len() as i64 - 1
        });
        let rows = Rows::of(table).with_loss_log(loss_log);
        let mut keys = rows.eval_all(&self.keys)?;
        keys.columns.insert(0, ordinals.collect::<Vec<_>>().into());
        let mut index = Index::expecting(table.rows / 4);
        let numbers = index.assign(&keys);
        let mut keys = index.keys;
        keys.columns[0] = keys.columns[0]
            .words()
            .iter()
            .map(|&ordinal| panes[ordinal as usize])
            .collect::<Vec<_>>()
            .into();
        let mut piece = PartialAggregate::new(&self.calls);
        piece.extend(&keys);
        piece.update(&self.calls, rows, Groups::Each(&numbers))?;
        self.held.lock().store(panes[0], Stored::Run(piece, 0));
        Ok(())
    }

    /// Takes out the panes that end by `watermark`: each group once, in order of pane and keys.
    pub fn close(&self, watermark: i64) -> Option<PartialAggregate> {
        let mut held = self.held.lock();
        let mut pieces: Vec<(PartialAggregate, Range<usize>)> = Vec::new();
        let mut indexes = Vec::new();
        while let Some(entry) = held
            .pieces
            .first_entry()
            .filter(|entry| *entry.key() < watermark)
        {
            let (pane, all) = entry.remove_entry();
            for stored in all {
                held.bytes -= stored.heap_bytes();
                pieces.push(match stored {
                    Stored::Open(mut piece, mut index) => {
                        piece.keys = std::mem::take(&mut index.keys);
                        let groups = piece.keys.rows;
                        piece.keys.columns.insert(0, vec![pane; groups].into());
                        held.usual_groups = groups.max(held.usual_groups - held.usual_groups / 4);
                        indexes.push(index);
                        (piece, 0..groups)
                    }
                    Stored::Run(piece, from) => {
                        let to = piece.times().partition_point(|&pane| pane < watermark);
                        (piece, from..to)
                    }
                });
            }
        }
        // Freeing a large index takes a while, so it waits until the workers can have the lock.
        drop((held, indexes));
        let parts: Vec<_> = pieces
            .iter()
            .map(|(piece, groups)| (piece, groups.clone()))
            .collect();
        let closed = (!parts.is_empty()).then(|| combine(&self.calls, &parts));
        for (piece, groups) in pieces {
            if let Some(&pane) = piece.times().get(groups.end) {
                self.held.lock().store(pane, Stored::Run(piece, groups.end));
            }
        }
        closed
    }

    /// Closes the panes that end by `watermark` onto a tape, and returns them.
    pub fn unload(&self, watermark: i64, tape: &mut StateWriter) -> PartialAggregate {
        let piece = self
            .close(watermark)
            .unwrap_or_else(|| PartialAggregate::new(&self.calls));
        piece.save(tape);
        piece
    }

    /// Adds the panes that [`Self::unload`] wrote.
    pub fn load(&self, tape: &mut StateReader<'_>) -> Result<()> {
        PartialAggregate::load(&self.calls, self.keys.len(), tape).map(|piece| self.reopen(piece))
    }

    pub fn reopen(&self, piece: PartialAggregate) {
        if let Some(&pane) = piece.times().first() {
            self.held.lock().store(pane, Stored::Run(piece, 0));
        }
    }

    /// The memory held, and the room that closing it all will take.
    pub fn heap_bytes(&self) -> usize {
        3 * self.held.lock().bytes
    }
}
