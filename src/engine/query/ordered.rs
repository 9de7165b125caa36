//! Takes jobs through a query's ordered stage and to its sink, in order and on one worker at a time.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{PendingJob, RunningQuery};
use crate::column::time::{END, START};
use crate::control::admit::Share;
use crate::engine::deferral::Step;
use crate::engine::halt::{Halt, write_fault};
use crate::engine::job::JobResult;
use crate::error::{Error, Result};
use crate::output::sink::Sink;
use crate::query::exec::{JobConditions, ParallelOutput};

/// Where packets can be lost, rows are written this many at a time, which takes a millisecond or two.
const ROWS_PER_SLICE: usize = 2048;

/// Why the ordered stage stopped before the end of a job.
enum Interruption {
    QueryFailed(Error),
    RunHalted(Halt),
}

impl RunningQuery {
    /// Leaves a job for the ordered stage. Call [`Self::run_ordered`] next.
    pub fn queue_for_ordered_stage(&self, sequence: u64, job: PendingJob) {
        self.reorder.lock().insert(sequence, job);
    }

    /// Runs the next job's ordered stage, and writes its rows. `None` if that job is not ready, or another worker is in
    /// the stage. Whoever gets a result must call again while there are pending jobs, since other workers have
    /// left those to it. `pause` is called between the slices of long work.
    pub fn run_ordered(
        &self,
        now_ns: &dyn Fn() -> u64,
        pause: &dyn Fn(),
    ) -> Result<Option<JobResult>, Halt> {
        let Some(PendingJob {
            output,
            share,
            mut result,
        }) = self.reorder.lock().enter()
        else {
            return Ok(None);
        };
        let step = self.step(&result, share, now_ns());
        result.rows_due_ns = step.due_ns;
        match self.advance(output, &step, &mut result, pause) {
            Ok(()) => {}
            Err(Interruption::QueryFailed(error)) => self.fail(error),
            Err(Interruption::RunHalted(halt)) => return Err(halt),
        }
        result.has_failed = self.has_failed();
        if let Some(loss_log) = &self.loss_log {
            // Earlier jobs' packets that this one left out are counted in place of its own, which are still waiting.
            result.sampled_out +=
                loss_log.take_resampled(result.packets.len() - result.sampled_out);
            let missed_windows = loss_log.close(step.watermark);
            if !result.has_failed {
                result.missed_windows = missed_windows;
            }
            if loss_log.has_unchecked_losses() {
                self.idle_until.store(START, SeqCst);
            }
        }
        if result.has_failed || result.watermark == END {
            // State that is left would take room from the queries that are still closing their windows.
            self.drop_state();
            self.finish_output()?;
        }

        result.written_ns = now_ns();
        if self.passes_rows {
            result.done_ns = result.written_ns;
        }
        self.reorder.lock().leave();
        Ok(Some(result))
    }

    /// Whether any job waits for the ordered stage.
    pub fn has_pending_jobs(&self) -> bool {
        !self.reorder.lock().is_empty()
    }

    /// How far the ordered stage goes in this job.
    fn step(&self, job: &JobResult, share: Share, now_ns: u64) -> Step {
        match &self.deferral {
            Some(deferral) => deferral
                .lock()
                .step(job.watermark, job.arrival, share, now_ns),
            None => Step {
                watermark: job.watermark,
                share: share.now,
                due_ns: job.arrival.first_ns(),
            },
        }
    }

    /// Whether its ordered stage has not yet been given the watermark of its last job.
    pub fn is_deferring(&self) -> bool {
        self.deferral
            .as_ref()
            .is_some_and(|deferral| !deferral.lock().is_empty())
    }

    /// Gives the ordered stage one job's rows and watermark, and writes what comes out.
    fn advance(
        &self,
        output: Result<ParallelOutput>,
        step: &Step,
        result: &mut JobResult,
        pause: &dyn Fn(),
    ) -> Result<(), Interruption> {
        let Some(stages) = self.stages() else {
            return Ok(());
        };
        let output = output.map_err(Interruption::QueryFailed)?;
        // It is locked for each call only, since a pause may run the query that shares it.
        let Some(sink) = self.shared_sink() else {
            return Ok(());
        };

        let mut ordered = stages.ordered.lock();
        let mut write_error = None;
        let max_written_rows = if self.can_lose_packets {
            ROWS_PER_SLICE
        } else {
            usize::MAX
        };
        let advanced = ordered.advance(
            output,
            step.watermark,
            JobConditions {
                loss_log: self.loss_log.as_ref(),
                share: step.share,
                pause,
            },
            &mut |rows| {
                for start in (0..rows.rows).step_by(max_written_rows) {
                    if start > 0 {
                        pause();
                    }
                    let end = rows.rows.min(start.saturating_add(max_written_rows));
                    if let Err(error) = sink.lock().write(&rows.slice(start..end)) {
                        // The operators only need to stop. The cause is looked at below.
                        return Err(Error::failure(write_error.insert(error).to_string()));
                    }
                }
                result.rows += rows.rows as u64;
                Ok(())
            },
        );
        let mut sink = sink.lock();
        if let Some(error) = write_error {
            return Err(interruption_by(error, sink.as_ref()));
        }
        if result.rows > 0 {
            sink.flush()
                .map_err(|error| interruption_by(error, sink.as_ref()))?;
        }
        advanced.map_err(Interruption::QueryFailed)?;

        let idle_until = ordered.idle_until().min(sink.advance(step.watermark));
        drop(sink);
        self.idle_until.store(idle_until, SeqCst);
        if ordered.is_satisfied() {
            self.drop_state();
        }
        Ok(())
    }

    /// Completes the output, so that the rows written so far can be read. Later calls do nothing.
    pub fn finish_output(&self) -> Result<(), Halt> {
        let Some(sink) = self.sink.lock().take().and_then(Arc::into_inner) else {
            return Ok(());
        };
        let mut sink = sink.into_inner();
        sink.finish()
            .map_err(|error| write_fault(&error, sink.as_ref()))
    }
}

/// A sink that was refused memory, or can't hold a row, fails its own query. Any other failed write ends the run.
fn interruption_by(error: io::Error, sink: &dyn Sink) -> Interruption {
    match error.downcast::<Error>() {
        Ok(refusal) => Interruption::QueryFailed(refusal),
        Err(error) => Interruption::RunHalted(write_fault(&error, sink)),
    }
}
