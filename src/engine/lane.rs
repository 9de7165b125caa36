//! One query at work. Batches are folded in any order, and their results pass through the tail in the order in which
//! the batches came, on whichever worker finds them ready.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Config, Mode};
use crate::column::time::END;
use crate::control::qos::Arrival;
use crate::error::{Error, Result};
use crate::input::source::Batch;
use crate::memory::{Account, Pool};
use crate::output::sink::Sink;
use crate::query::exec::{LossLog, OrderedStage, ParallelOutput, ParallelStage};
use crate::query::plan::Query;

pub struct Lane {
    pub query: Query,
    fold: ParallelStage,
    /// Only a tap, or a run that can lose packets, keeps one.
    pub loss_log: Option<LossLog>,
    line: Mutex<Line>,
    back: Mutex<Back>,
    tail_bytes: AtomicUsize,
}

/// ParallelOutput batches that wait for the tail, by ticket.
#[derive(Default)]
struct Line {
    folded: BTreeMap<u64, (ParallelOutput, Receipt)>,
    next_ticket: u64,
    is_served: bool,
}

struct Back {
    tail: OrderedStage,
    /// `None` once it is finished.
    sink: Option<Box<dyn Sink>>,
}

/// A batch, or the first packets of one, on its way to a query.
pub struct Job {
    pub lane: Arc<Lane>,
    pub ticket: u64,
    /// `None` if the job brings only a watermark.
    pub batch: Option<Arc<Batch>>,
    pub watermark: i64,
}

/// What became of a job.
#[derive(Default)]
pub struct Receipt {
    pub packets: usize,
    pub arrival: Arrival,
    pub watermark: i64,
    /// When its packets were through the operators, and when the rows that it released were written.
    pub done_ns: u64,
    pub written_ns: u64,
    pub rows: u64,
    /// The windows that it closed which were wholly lost.
    pub missed: Vec<Range<i64>>,
    pub is_satisfied: bool,
}

/// Why a run can't go on.
pub enum Halt {
    /// Whoever read the output has gone.
    ClosedPipe,
    Failure(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

pub fn write_fault(error: &io::Error, sink: &dyn Sink) -> Halt {
    sink.fault(error).map_or(Halt::ClosedPipe, Halt::from)
}

impl Lane {
    /// A query that joins a run at `start` gives only whole windows.
    pub fn new(query: Query, sink: Box<dyn Sink>, config: &Config, start: Option<i64>) -> Self {
        let mut plan = query.plan.clone();
        let memory = Account::for_query(&Pool::unlimited());
        start.into_iter().for_each(|time| plan.start_at(time));
        let ((fold, tail), loss_log) = match &config.outlet {
            Some(outlet) => {
                let (fold, tail, log) = outlet.stages(&plan, &memory);
                ((fold, tail), Some(log))
            }
            None => (
                OrderedStage::build(&plan, config.ttl_ns(), &memory),
                (config.mode != Mode::TopSpeed).then(|| LossLog::new(&plan)),
            ),
        };
        let back = Back {
            tail,
            sink: Some(sink),
        };
        Self {
            query,
            fold,
            loss_log,
            line: Mutex::default(),
            back: back.into(),
            tail_bytes: AtomicUsize::new(0),
        }
    }

    /// How many batches may be folded ahead of the tail. Those that leave rows behind take more memory.
    pub fn max_unfinished(&self, workers: u64) -> usize {
        2 * workers as usize + if self.fold.passes_rows() { 4 } else { 60 }
    }

    pub fn state_bytes(&self) -> usize {
        self.fold.heap_bytes() + self.tail_bytes.load(Relaxed)
    }

    pub fn note(&self, batch: &Batch, packets: Range<usize>, lost: bool) {
        if let Some(loss_log) = self.loss_log.as_ref().filter(|_| !packets.is_empty()) {
            batch.times(packets, |count, times, sorted| {
                loss_log.record(count, times, sorted, lost)
            });
        }
    }

    fn named(&self, error: Error) -> Error {
        error.within(format_args!("query {}", self.query.name))
    }

    pub fn fold(
        &self,
        job: Job,
        packets: usize,
        shed: usize,
        arrival: Arrival,
        now_ns: impl Fn() -> u64,
    ) -> Result<()> {
        job.batch
            .iter()
            .for_each(|batch| self.note(batch, 0..shed, true));
        let folded = job.batch.filter(|_| packets > 0).map(|batch| {
            self.note(&batch, 0..packets, false);
            self.fold.run(&batch.select(&(0..packets).into()))
        });
        let folded = folded
            .transpose()
            .map_err(|error| self.named(error))?
            .unwrap_or_default();
        let receipt = Receipt {
            packets,
            arrival,
            watermark: job.watermark,
            done_ns: now_ns(),
            ..Receipt::default()
        };
        self.line
            .lock()
            .folded
            .insert(job.ticket, (folded, receipt));
        Ok(())
    }

    pub fn has_folded(&self) -> bool {
        !self.line.lock().folded.is_empty()
    }

    /// Puts the next batch through the tail, unless it is not folded yet or another worker is at that. Whoever gets a
    /// receipt must call again while it [`Self::has_folded`].
    pub fn close(&self, now_ns: impl Fn() -> u64) -> Result<Option<Receipt>, Halt> {
        let mut line = self.line.lock();
        let ticket = line.next_ticket;
        let Some((folded, mut receipt)) = (!line.is_served)
            .then(|| line.folded.remove(&ticket))
            .flatten()
        else {
            return Ok(None);
        };
        (line.is_served, line.next_ticket) = (true, ticket + 1);
        drop(line);

        let mut back = self.back.lock();
        let Back {
            tail,
            sink: Some(sink),
        } = &mut *back
        else {
            return Ok(None);
        };
        let mut fault = None;
        let result = tail.advance(
            folded,
            receipt.watermark,
            self.loss_log.as_ref(),
            &mut |rows| {
                receipt.rows += rows.rows as u64;
                let written = if rows.rows == 0 {
                    Ok(())
                } else {
                    sink.write(&rows)
                };
                written.map_err(|error| Error::failure(fault.insert(error).to_string()))
            },
        );
        if let Some(error) = fault.or_else(|| (receipt.rows > 0).then(|| sink.flush().err())?) {
            return Err(write_fault(&error, sink.as_ref()));
        }
        result.map_err(|error| self.named(error))?;
        self.tail_bytes.store(tail.heap_bytes(), Relaxed);
        receipt.is_satisfied = tail.is_satisfied();
        drop(back);

        receipt.missed = self
            .loss_log
            .as_ref()
            .map_or(Vec::new(), |loss_log| loss_log.close(receipt.watermark));
        if receipt.watermark == END {
            self.finish()?;
        }
        receipt.written_ns = now_ns();
        if self.fold.passes_rows() {
            receipt.done_ns = receipt.written_ns;
        }
        self.line.lock().is_served = false;
        Ok(Some(receipt))
    }

    /// Completes the output, so that the rows written so far can be read.
    pub fn finish(&self) -> Result<(), Halt> {
        self.back.lock().sink.take().map_or(Ok(()), |mut sink| {
            sink.finish()
                .map_err(|error| write_fault(&error, sink.as_ref()))
        })
    }
}
