//! One step as one query sees it: the rows that are true for that query, as tables.

use std::sync::Arc;

use super::columns::{number, own_column, time};
use super::community_id::community_id;
use super::history::ReaderHistory;
use super::key::End;
use super::needs::{ByClass, Needs};
use super::partition::Entry;
use super::rows::{Retransmission, RowHead};
use super::step::{Step, StepResult};
use super::streams::{CommonColumn, FlowStream};
use super::table::ConnectionTable;
use crate::catalog::{Emit, NUMBER, RowOrder, Source, Stream};
use crate::column::time::END;
use crate::column::{Builder, Cell, Column, RankBound, Selection, Table, float_to_word};
use crate::error::Result;
use crate::input::packet::PacketColumn;

/// A scan gives its rows in tables of at most this many.
const MAX_TABLE_ROWS: usize = 4096;

/// What a job has of the table.
pub struct Reading {
    pub table: Arc<ConnectionTable>,
    pub step: Arc<Step>,
    /// The query's own needs, and its history up to this step.
    pub needs: Needs,
    pub history: ReaderHistory,
}

/// A batch's packets and the step's rows. It is the source of a query that reads the table.
pub struct TrackedBatch<'a> {
    step: &'a Step,
    result: &'a StepResult,
    /// The packets that the query was admitted.
    packets: &'a Selection,
    /// That column, for every packet of the batch.
    retransmitted: Column,
    /// Indexed by [`FlowStream`].
    chosen: [Vec<ChosenRow<'a>>; FlowStream::ALL.len()],
    /// The rows of the streams that the query reads, whether or not it is given them.
    pub fates: Vec<RowFate>,
    /// The time that this job spent on the table's shards.
    pub table_ns: u64,
    /// When it had the step's rows. The time since then goes with their number.
    pub rows_from_ns: u64,
}

/// A row that the query is given.
struct ChosenRow<'a> {
    head: &'a RowHead,
    /// Its place among the step's rows of its stream.
    index: u32,
    /// The chance that it had of being given.
    share: f64,
}

/// What became of a row that is in some window.
pub struct RowFate {
    pub ts: i64,
    /// The share at which it was sampled; `None` if it was left out because of unplanned loss.
    pub share: Option<f64>,
}

impl Reading {
    /// Has the table take the step, unless another job has, and chooses the query's rows.
    pub fn open<'a>(
        &'a self,
        packets: &'a Selection,
        now_ns: &dyn Fn() -> u64,
    ) -> Result<TrackedBatch<'a>> {
        let (result, table_ns) = self.table.result(&self.step, now_ns)?;
        let mut batch = TrackedBatch {
            step: &self.step,
            result,
            packets,
            retransmitted: self.known_verdicts(result),
            chosen: Default::default(),
            fates: Vec::new(),
            table_ns,
            rows_from_ns: now_ns(),
        };
        let seed = self.step.input.sample.seed;
        let read = FlowStream::ALL
            .into_iter()
            .filter(|&stream| self.needs.reads(stream));
        for stream in read {
            for (head, index) in result.rows.heads(stream).into_iter().zip(0..) {
                let is_touched = self.history.is_touched_by_loss(head);
                let share = self.history.lowest_share(head.since);
                if !is_touched && (share == 1.0 || head.key.hash(seed).rank() < share) {
                    batch.chosen[stream as usize].push(ChosenRow { head, index, share });
                }
                if head.ts != END {
                    batch.fates.push(RowFate {
                        ts: head.ts,
                        share: (!is_touched).then_some(share),
                    });
                }
            }
        }
        Ok(batch)
    }

    /// The column `retransmitted`, with NULL in place of true for a connection that has been out of the sample. Its ports may
    /// have been used again meanwhile, and the new connection's segments would then look like repeats.
    fn known_verdicts(&self, result: &StepResult) -> Column {
        let verdicts = &result.retransmitted;
        let was_left_out = |repeat: &&Retransmission| {
            repeat.hash.rank() >= self.history.lowest_share(repeat.since)
        };
        let mut unknown = result
            .rows
            .retransmitted
            .iter()
            .filter(was_left_out)
            .peekable();
        if !self.needs.retransmitted || unknown.peek().is_none() {
            return verdicts.clone();
        }
        let mut words = verdicts.words().to_vec();
        let mut valid = Vec::from_iter(verdicts.cells().map(|cell| !cell.is_null()));
        for repeat in unknown {
            words[repeat.index as usize] = 0;
            valid[repeat.index as usize] = false;
        }
        Column::with_nulls(words, Some(valid))
    }

    /// How many packets of each class the table took in this step.
    pub fn kept_packets(&self) -> ByClass<usize> {
        self.step.partition().kept
    }

    /// How many of the packets that the query needs are not in its sample at `share`.
    pub fn left_out_packets(&self, share: f64) -> usize {
        if share >= 1.0 {
            return 0;
        }
        let partition = self.step.partition();
        let is_needed = self.needs.classes();
        let by_table = partition.left_out.iter().zip(is_needed);
        let by_table: usize = by_table
            .map(|(&count, is_needed)| if is_needed { count } else { 0 })
            .sum();
        let table_shares = self.step.input.sample.shares;
        let is_table_wider = |class: usize| is_needed[class] && table_shares[class] > share;
        if !(0..is_needed.len()).any(is_table_wider) {
            return by_table;
        }
        let bound = RankBound::of(share);
        let is_left_out =
            |entry: &&Entry| is_needed[entry.class as usize] & !entry.hash.is_within(bound);
        let by_query = partition.shards.iter().flatten().filter(is_left_out);
        by_table + by_query.count()
    }
}

impl Source for TrackedBatch<'_> {
    fn scan(
        &self,
        stream: &Stream,
        columns: &[usize],
        order: RowOrder,
        emit: Emit<'_>,
    ) -> Result<()> {
        let Some(stream) = FlowStream::of(stream) else {
            return self.scan_packets(stream, columns, order, emit);
        };
        for rows in self.chosen[stream as usize].chunks(MAX_TABLE_ROWS) {
            let indices: Vec<u32> = rows.iter().map(|row| row.index).collect();
            let column = |&position: &usize| match CommonColumn::ALL.get(position) {
                Some(&column) => self.common_column(stream, column, rows),
                None => own_column(&self.result.rows, stream, position, &indices),
            };
            emit(Table::new(rows.len(), columns.iter().map(column).collect()))?;
        }
        Ok(())
    }
}

impl TrackedBatch<'_> {
    /// Scans a stream of packets. Their numbers are read in place of `retransmitted`, and then looked up.
    fn scan_packets(
        &self,
        stream: &Stream,
        columns: &[usize],
        order: RowOrder,
        emit: Emit<'_>,
    ) -> Result<()> {
        let is_tracked = |position: usize| position == PacketColumn::Retransmitted as usize;
        let with_numbers = |&position: &usize| {
            if is_tracked(position) {
                NUMBER
            } else {
                position
            }
        };
        let scanned: Vec<usize> = columns.iter().map(with_numbers).collect();
        let batch = &self.step.input.batch;
        batch
            .select(self.packets)
            .scan(stream, &scanned, order, &mut |mut table| {
                for (column, &position) in table.columns.iter_mut().zip(columns) {
                    if is_tracked(position) {
                        let index = |number: &i64| (number - batch.first_number()) as u32;
                        let indices: Vec<u32> = column.words().iter().map(index).collect();
                        *column = self.retransmitted.take(&indices);
                    }
                }
                emit(table)
            })
    }

    fn common_column(
        &self,
        stream: FlowStream,
        column: CommonColumn,
        rows: &[ChosenRow<'_>],
    ) -> Column {
        let heads = rows.iter().map(|row| row.head);
        let float = |value: f64| Cell::Word(float_to_word(value));
        let input = &self.step.input;
        match column {
            CommonColumn::Position => heads.map(|head| Cell::Word(head.cause.watermark)).collect(),
            CommonColumn::OnTime => {
                let on_time = |head: &RowHead| {
                    let is_late = head.ts < head.cause.watermark.saturating_sub(stream.lag_ns());
                    if is_late { Cell::Null } else { time(head.ts) }
                };
                heads.map(on_time).collect()
            }
            // Several rows may have the same number, which is that of the packet that caused them.
            CommonColumn::Number => {
                let number = |head: &RowHead| {
                    input.batch.first_number() + self.step.packet_of(head.cause) as i64
                };
                heads.map(number).collect::<Vec<i64>>().into()
            }
            CommonColumn::Ts => heads.map(|head| time(head.ts)).collect(),
            CommonColumn::Weight => rows.iter().map(|row| float(1.0 / row.share)).collect(),
            CommonColumn::Rank => heads
                .map(|head| float(head.key.hash(input.sample.seed).rank()))
                .collect(),
            CommonColumn::Proto => heads
                .map(|head| Cell::Word(head.key.proto.into()))
                .collect(),
            CommonColumn::Client => addresses(rows, |head| head.client),
            CommonColumn::Server => addresses(rows, |head| head.client.other()),
            CommonColumn::ClientPort => heads
                .map(|head| number(head.key.port(head.client)))
                .collect(),
            CommonColumn::ServerPort => heads
                .map(|head| number(head.key.port(head.client.other())))
                .collect(),
            CommonColumn::CommunityId => {
                let mut column = Builder::default();
                for head in heads {
                    let id = community_id(&head.key, head.client);
                    column.push(
                        id.as_ref()
                            .map_or(Cell::Null, |id| Cell::Bytes(id.as_bytes())),
                    );
                }
                column.finish()
            }
        }
    }
}

fn addresses(rows: &[ChosenRow<'_>], end_of: impl Fn(&RowHead) -> End) -> Column {
    let mut column = Builder::with_capacity(rows.len());
    for ChosenRow { head, .. } in rows {
        head.key.push_address(end_of(head), &mut column);
    }
    column.finish()
}
