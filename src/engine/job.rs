//! A job, and what becomes of it.

use std::ops::Range;
use std::sync::Arc;

use super::query::RunningQuery;
use super::tracker::TableJob;
use crate::column::Selection;
use crate::control::qos::Arrival;
use crate::input::source::Batch;
use crate::memory::{Account, Reservation};
use crate::query::exec::BatchSummaries;

/// What one query is to do with one batch.
pub struct Job {
    pub query: Arc<RunningQuery>,
    /// `None` if the job brings only a watermark.
    pub batch: Option<Arc<Batch>>,
    /// The packets of the batch that the query was admitted.
    pub packets: Selection,
    pub arrival: Arrival,
    /// The watermark after the batch. It is `END` in the query's last job.
    pub watermark: i64,
    /// For the scheduler. It is `None` at first.
    pub round: Option<u64>,
    /// What it has of the table of connections, if its query reads that. It is `None` at first.
    pub table: Option<Arc<TableJob>>,
    /// The work that the batch's jobs share. It is `None` at first, and stays so unless the job has every packet.
    pub summaries: Option<Arc<BatchSummaries>>,
    /// The charge for its place in a queue. With small batches and many queries, jobs take more than packets do.
    _memory: Reservation,
}

impl Job {
    /// A job that gives the query these packets of `batch`.
    pub fn new(
        query: Arc<RunningQuery>,
        batch: Option<Arc<Batch>>,
        packets: Selection,
        arrival: Arrival,
        watermark: i64,
        batch_account: &Account,
    ) -> Self {
        let mut memory = batch_account.reservation();
        // A queue doubles as it grows.
        memory.resize(2 * size_of::<Self>());
        Self {
            query,
            batch,
            packets,
            arrival,
            watermark,
            round: None,
            table: None,
            summaries: None,
            _memory: memory,
        }
    }
}

/// What became of a job, once it is through both stages.
#[derive(Default)]
pub struct JobResult {
    pub packets: Selection,
    /// How many of them sampling left out.
    pub sampled_out: usize,
    pub arrival: Arrival,
    pub watermark: i64,
    /// Whether the query had failed by then, so that the packets count as lost.
    pub has_failed: bool,
    /// When the packets were through the operators.
    pub done_ns: u64,
    /// The rows that the job released, when the batch that completed them was due, and when they were written.
    pub rows: u64,
    pub rows_due_ns: u64,
    pub written_ns: u64,
    /// The windows that it closed in which every packet was lost.
    pub missed_windows: Vec<Range<i64>>,
}

/// Parts of the time that a job's parallel stage took.
#[derive(Default)]
pub struct ParallelTimes {
    /// On rows after they were sampled.
    pub sampled_ns: u64,
    /// On the table of connections, for all of its readers.
    pub table_ns: u64,
    /// On summaries, for all of their readers.
    pub summaries_ns: u64,
    /// The job's own part of the cost of those that it read, whoever made them.
    pub owed_ns: u64,
}
