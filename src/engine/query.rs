//! One query at work: it takes each job through its two stages and to its sink.
//!
//! Any number of workers run the parallel stage at once, so jobs finish it in any order. Each job has a sequence
//! number. The ordered stage takes the jobs by that number, on whichever worker finds the next one ready.
//!
//! An error ends only this query. An error of the parallel stage waits its turn too, so all the rows of earlier batches
//! are written first. After that the stages are dropped, and the remaining jobs pass through with no work.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::config::{Config, Mode};
use super::deferral::{Deferral, Step};
use super::halt::{Halt, write_fault};
use super::job::{Job, JobResult, ParallelTimes};
use super::reorder::ReorderBuffer;
use crate::column::Selection;
use crate::column::time::{END, START};
use crate::control::admit::{SampleUnit, Share};
use crate::error::{Error, Result};
use crate::input::flow::{Needs, Reading, RowFate};
use crate::input::source::Batch;
use crate::memory::Account;
use crate::output::sink::Sink;
use crate::query::exec::{
    Fate, JobConditions, LossLog, OrderedStage, ParallelOutput, ParallelStage, Sampler,
};
use crate::query::plan::{Plan, Query, SampledPlan};

pub struct RunningQuery {
    /// Its number in the scheduler, the admission and the counters.
    pub number: usize,
    pub definition: Query,
    /// Whether the parallel stage passes rows on. If not, a packet is done with once it is aggregated.
    pub passes_rows: bool,
    pub sample_unit: SampleUnit,
    /// What it needs of the table of connections, and whether only for the connections that are in its sample.
    pub needs: Needs,
    pub samples_connections: bool,
    /// It has one if its ordered stage samples the rows again, once they have waited for the watermark.
    deferral: Option<Mutex<Deferral>>,
    /// What the user is told when it is first sampled, if that costs it more rows than one would expect.
    sampling_warning: Mutex<Option<&'static str>>,
    /// Where its state is charged.
    pub memory: Account,
    /// With no more packets, it has nothing to do until the watermark is above this. It is set after each job.
    idle_until: AtomicI64,
    /// `None` once it has failed, met its LIMIT or had its last job. The state is freed when the last worker that uses it is done.
    stages: Mutex<Option<Arc<Stages>>>,
    /// Only a tap, or a run that can lose packets, keeps one.
    loss_log: Option<LossLog>,
    next_sequence: AtomicU64,
    reorder: Mutex<ReorderBuffer<PendingJob>>,
    /// `None` once it is finished.
    sink: Mutex<Option<Box<dyn Sink>>>,
    error: OnceLock<Error>,
    /// Told of the error, once.
    on_failure: OnFailure,
}

/// Hears that a query has failed. It may be called in the middle of another query's operator.
pub type OnFailure = Box<dyn Fn(&Error) + Send + Sync>;

struct Stages {
    parallel: ParallelStage,
    /// The reorder buffer lets one worker at a time in, so this lock is never waited for.
    ordered: Mutex<OrderedStage>,
}

/// A job that is through the parallel stage.
pub struct PendingJob {
    output: Result<ParallelOutput>,
    share: Share,
    result: JobResult,
}

impl PendingJob {
    /// Takes its packets out, to be counted before the ordered stage; `None` if the parallel stage failed on them.
    pub fn take_packets(&mut self) -> Option<JobResult> {
        self.output.as_ref().ok()?;
        Some(JobResult {
            packets: std::mem::take(&mut self.result.packets),
            sampled_out: std::mem::take(&mut self.result.sampled_out),
            arrival: self.result.arrival,
            done_ns: self.result.done_ns,
            ..JobResult::default()
        })
    }
}

/// Why the ordered stage stopped before the end of a job.
enum Interruption {
    QueryFailed(Error),
    RunHalted(Halt),
}

impl RunningQuery {
    /// A query that joins a run at `start_time` gives only the windows that begin after that.
    pub fn new(
        number: usize,
        definition: Query,
        mut sink: Box<dyn Sink>,
        config: &Config,
        memory: &Account,
        start_time: Option<i64>,
        on_failure: OnFailure,
    ) -> Arc<Self> {
        // A tap at top speed loses nothing itself, but its plan must be that of the other taps.
        let can_lose_packets = config.mode != Mode::TopSpeed || config.outlet.is_some();
        let sampled = can_lose_packets.then(|| config.sampled_plan(&definition));
        let is_sampled_by_key = sampled.as_ref().is_some_and(SampledPlan::is_by_key);
        let samples_connections = sampled
            .as_ref()
            .is_some_and(|sampled| sampled.samples_connections);
        let sampling_warning = sampled.as_ref().and_then(SampledPlan::warning);
        let mut plan = sampled.map_or_else(|| definition.plan.clone(), |sampled| sampled.plan);
        if let Some(time) = start_time {
            plan.start_at(time);
        }
        let (parallel, ordered, loss_log) = if let Some(outlet) = &config.outlet {
            let (parallel, ordered, loss_log) = outlet.stages(&plan, memory);
            (parallel, ordered, Some(loss_log))
        } else {
            let (parallel, ordered) = OrderedStage::build(&plan, config.ttl_ns(), memory);
            (
                parallel,
                ordered,
                can_lose_packets.then(|| LossLog::new(&plan)),
            )
        };
        sink.charge_to(memory);
        let can_defer = config.outlet.is_none() && plan.walk().into_iter().any(is_resample);
        let sample_unit = if is_sampled_by_key {
            SampleUnit::Key { can_defer }
        } else {
            SampleUnit::Packet
        };

        let query = Arc::new(Self {
            number,
            definition,
            passes_rows: parallel.passes_rows(),
            sample_unit,
            needs: needs_of(&plan),
            samples_connections,
            deferral: can_defer.then(|| Mutex::new(Deferral::new(START))),
            sampling_warning: Mutex::new(sampling_warning),
            memory: memory.clone(),
            idle_until: AtomicI64::new(END),
            stages: Mutex::new(Some(Arc::new(Stages {
                parallel,
                ordered: Mutex::new(ordered),
            }))),
            loss_log,
            next_sequence: AtomicU64::new(0),
            reorder: Mutex::new(ReorderBuffer::new()),
            sink: Mutex::new(Some(sink)),
            error: OnceLock::new(),
            on_failure,
        });
        let evicted = Arc::downgrade(&query);
        memory.on_eviction(move |error| {
            if let Some(query) = evicted.upgrade() {
                query.fail(error);
            }
        });
        query
    }

    pub fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    /// Whether no packet can add a row, because it has failed, met its LIMIT or ended.
    pub fn is_done(&self) -> bool {
        self.stages.lock().is_none()
    }

    /// Ends the query, and frees its state. Only the first error counts.
    fn fail(&self, error: Error) {
        if self.error.set(error.clone()).is_ok() {
            self.drop_state();
            (self.on_failure)(&error);
        }
    }

    fn drop_state(&self) {
        let stages = self.stages.lock().take();
        drop(stages);
        for pending in self.reorder.lock().jobs_mut() {
            pending.output = Ok(ParallelOutput::default());
        }
    }

    /// Logs packets that the query won't get. Call it before a job brings a watermark that is past them.
    pub fn log_lost(&self, batch: &Batch, packets: &Selection) {
        self.log(batch, packets, Fate::Lost);
    }

    /// Logs packets that the kernel dropped at some time in `span`.
    pub fn log_dropped(&self, span: Range<i64>, packets: u64) {
        if let Some(loss_log) = &self.loss_log {
            loss_log.record_unseen(span, Some(packets));
            self.idle_until.store(START, SeqCst);
        }
    }

    /// Logs that the query has lost a step of the table of connections, which went on from `watermark` to `position`.
    pub fn log_lost_rows(&self, watermark: i64, position: i64) {
        if let Some(loss_log) = self.loss_log.as_ref().filter(|_| self.needs.has_streams()) {
            let earliest_ts = watermark.saturating_sub(self.needs.lag_ns());
            loss_log.record_unseen(earliest_ts..position.saturating_add(1), None);
        }
    }

    /// Logs the table's rows by their own times, which may be long before those of the batch that brought them.
    fn log_rows(&self, fates: &[RowFate], job_share: f64) {
        let Some(loss_log) = &self.loss_log else {
            return;
        };
        for fate in fates {
            match fate.share.map(|share| share.min(job_share)) {
                Some(1.0) => {}
                Some(share) => loss_log.record_share(&[fate.ts], share),
                None => loss_log.record(1, &[fate.ts], true, Fate::Lost),
            }
        }
    }

    fn log(&self, batch: &Batch, packets: &Selection, fate: Fate) {
        let Some(loss_log) = &self.loss_log else {
            return;
        };
        for run in packets.runs() {
            batch.times(run.clone(), |count, times, are_sorted| {
                loss_log.record(count, times, are_sorted, fate)
            });
        }
    }

    /// With no more packets, it has nothing to do until the watermark is above this.
    pub fn idle_until(&self) -> i64 {
        self.idle_until.load(SeqCst)
    }

    /// The sequence number of the job that is leaving its queue.
    pub fn take_sequence(&self) -> u64 {
        self.next_sequence.fetch_add(1, Relaxed)
    }

    /// The share at which its parallel stage samples.
    fn first_share(&self, share: Share) -> f64 {
        if self.deferral.is_some() {
            share.steady
        } else {
            share.now
        }
    }

    /// The share of the connections that it needs the table to follow.
    pub fn connection_share(&self, share: Share) -> f64 {
        if self.samples_connections {
            self.first_share(share)
        } else {
            1.0
        }
    }

    /// Runs a job's parallel stage on a sample of its packets. Call [`Self::queue_for_ordered_stage`] next.
    pub fn run_parallel(
        &self,
        job: Job,
        sequence: u64,
        share: Share,
        now_ns: &dyn Fn() -> u64,
    ) -> (PendingJob, ParallelTimes) {
        if share.now < 1.0
            && let Some(warning) = self.sampling_warning.lock().take()
        {
            tracing::warn!("query {} is being sampled: {warning}", self.definition.name);
        }
        let first_share = self.first_share(share);
        let sampler = Sampler::new(first_share, sequence, self.loss_log.as_ref(), now_ns);
        let batch = job.batch.filter(|_| !job.packets.is_empty());
        if let Some(batch) = &batch {
            self.log(batch, &job.packets, Fate::Survived { share: first_share });
        }
        let mut times = ParallelTimes::default();
        let mut sampled_out = 0;
        let mut output = Ok(ParallelOutput::default());
        if let Some(table) = &job.table {
            output = self.run_tracked(&table.reading, &job.packets, &sampler, &mut times, now_ns);
            if self.needs.has_streams() {
                sampled_out = table.reading.left_out_packets(self.connection_share(share));
            }
        } else if let Some((batch, stages)) = batch.zip(self.stages()) {
            output = stages
                .parallel
                .run_sampled(&batch.select(&job.packets), &sampler);
            times.sampled_ns = sampler.sampled_work_ns();
        }
        let result = JobResult {
            // A row that a sample leaves out counts as one packet, and a step may have more rows than packets.
            sampled_out: sampled_out
                .max(sampler.dropped_packets())
                .min(job.packets.len()),
            packets: job.packets,
            arrival: job.arrival,
            watermark: job.watermark,
            done_ns: now_ns(),
            ..JobResult::default()
        };
        let pending = PendingJob {
            output,
            share,
            result,
        };
        (pending, times)
    }

    /// The parallel stage of a job that reads the table of connections.
    fn run_tracked(
        &self,
        reading: &Reading,
        packets: &Selection,
        sampler: &Sampler<'_>,
        times: &mut ParallelTimes,
        now_ns: &dyn Fn() -> u64,
    ) -> Result<ParallelOutput> {
        // The stages are taken only afterwards, since the table may need the memory of this very query.
        let source = reading.open(packets, now_ns)?;
        times.table_ns = source.table_ns;
        self.log_rows(&source.fates, sampler.share);
        let Some(stages) = self.stages() else {
            return Ok(ParallelOutput::default());
        };
        let start_ns = now_ns();
        let output = stages.parallel.run_sampled(&source, sampler);
        times.sampled_ns = if self.samples_connections && self.needs.has_streams() {
            now_ns() - start_ns
        } else {
            sampler.sampled_work_ns()
        };
        output
    }

    fn stages(&self) -> Option<Arc<Stages>> {
        self.stages.lock().clone()
    }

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
        let mut sink = self.sink.lock();
        let Some(sink) = sink.as_deref_mut() else {
            return Ok(());
        };

        let mut ordered = stages.ordered.lock();
        let mut write_error = None;
        let advanced = ordered.advance(
            output,
            step.watermark,
            JobConditions {
                loss_log: self.loss_log.as_ref(),
                share: step.share,
                pause,
            },
            &mut |rows| {
                if rows.rows > 0
                    && let Err(error) = sink.write(&rows)
                {
                    // The operators only need to stop. The cause is looked at below.
                    return Err(Error::failure(write_error.insert(error).to_string()));
                }
                result.rows += rows.rows as u64;
                Ok(())
            },
        );
        if let Some(error) = write_error {
            return Err(interruption_by(error, sink));
        }
        if result.rows > 0 {
            sink.flush().map_err(|error| interruption_by(error, sink))?;
        }
        advanced.map_err(Interruption::QueryFailed)?;

        self.idle_until.store(ordered.idle_until(), SeqCst);
        if ordered.is_satisfied() {
            self.drop_state();
        }
        Ok(())
    }

    /// Completes the output, so that the rows written so far can be read. Later calls do nothing.
    pub fn finish_output(&self) -> Result<(), Halt> {
        let Some(mut sink) = self.sink.lock().take() else {
            return Ok(());
        };
        sink.finish()
            .map_err(|error| write_fault(&error, sink.as_ref()))
    }
}

fn needs_of(plan: &Plan) -> Needs {
    let mut needs = Needs::default();
    for node in plan.walk() {
        if let Plan::Scan { stream, columns } = node {
            needs.add_scan(stream, columns);
        }
    }
    needs
}

fn is_resample(plan: &Plan) -> bool {
    matches!(plan, Plan::Resample { .. })
}

/// A sink that was refused memory fails its own query. Any other failed write ends the run.
fn interruption_by(error: io::Error, sink: &dyn Sink) -> Interruption {
    match error.downcast::<Error>() {
        Ok(refusal) => Interruption::QueryFailed(refusal),
        Err(error) => Interruption::RunHalted(write_fault(&error, sink)),
    }
}
