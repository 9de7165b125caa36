//! A tap's last operator. After each batch it gives one parcel: the watermark, the loss_log's new entries, the panes
//! that the watermark has closed, and the packets that the merge needs.

use std::sync::Arc;

use super::split::{STREAMS, Split};
use crate::column::{Cell, Column, Table, rows_where};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::{
    Emit, Moment, Operator, OrderedStage, Panes, ParallelStage, StateReader, StateWriter,
};
use crate::query::plan::Plan;

/// The part of a plan that runs at a tap. Each of its rows is one value: a parcel for the query's merge.
pub fn stages_at_tap(plan: &Plan, memory: &Account) -> (ParallelStage, OrderedStage) {
    let (whole, _) = OrderedStage::build(plan, None, memory);
    let Split { near, .. } = Split::of(whole);
    let pack = Pack::new(
        near.grouped
            .iter()
            .map(|(_, panes)| panes.clone())
            .collect(),
    );
    let ordered = OrderedStage::of_one(Box::new(pack), near.passed.len());
    (near, ordered)
}

struct Pack {
    panes: Vec<Arc<Panes>>,
    /// The batch's packets, and for each a bit for every stream that needs it.
    packets: Table,
    streams: Vec<i64>,
}

impl Pack {
    pub fn new(panes: Vec<Arc<Panes>>) -> Self {
        Self {
            panes,
            packets: Table::default(),
            streams: Vec::new(),
        }
    }
}

impl Operator for Pack {
    fn push(&mut self, side: usize, table: Table, _: Moment<'_>, _: Emit<'_>) -> Result<()> {
        if side == 0 {
            (self.streams, self.packets) = (vec![0; table.rows], table);
        } else {
            let first = self.packets.columns[STREAMS].words()[0];
            for (number, bit) in table.columns[0]
                .words()
                .iter()
                .zip(table.columns[1].words())
            {
                self.streams[(number - first) as usize] |= bit;
            }
        }
        Ok(())
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let (mut tape, mut packets) = (StateWriter::default(), std::mem::take(&mut self.packets));
        tape.put(&moment.watermark);
        moment
            .loss_log
            .expect("a tap keeps a loss_log")
            .unload(&mut tape);
        self.panes
            .iter()
            .for_each(|panes| drop(panes.unload(moment.watermark, &mut tape)));
        if packets.rows > 0 {
            let needed = rows_where(self.streams.iter().map(|&streams| streams != 0));
            packets.columns[STREAMS] = std::mem::take(&mut self.streams).into();
            packets = packets.take(&needed);
        }
        tape.put(&packets);
        emit(Table::new(1, vec![Column::repeat(Cell::Bytes(&tape.0), 1)]))
    }

    /// A tap never moves.
    fn save(&self, _: &mut StateWriter) {}

    fn load(&mut self, _: &mut StateReader<'_>) -> Result<()> {
        Ok(())
    }
}
