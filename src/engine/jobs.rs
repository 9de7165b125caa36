//! How a worker runs a job: its parallel stage, and then the ordered stage of each job of that query that is ready.
//!
//! The ordered stage can take long, as when a large window closes or many sessions expire. In a paced or live run that
//! work goes in slices. Between two slices the worker runs other jobs, from inside the call that was interrupted. Those
//! jobs are not interrupted in turn: an ordered stage that no packet waits for is put off until the first is done.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::context::RunContext;
use super::intake;
use super::job::{Job, JobResult};
use super::query::RunningQuery;
use super::queues::Next;
use crate::column::time::END;
use crate::control::qos::Work;
use crate::control::sched::{SLICE_NS, Turn, time_between_slices_ns};

/// Each worker may have this many of one query's jobs in progress: the one that it runs, and one that waits for the
/// ordered stage.
const JOBS_PER_WORKER: usize = 2;

/// More jobs than that may wait while one worker is long in the ordered stage, as when a large window closes. A job
/// that was aggregated holds no rows, so many may.
const EXTRA_JOBS_WITH_ROWS: usize = 4;
const EXTRA_JOBS_WITHOUT_ROWS: usize = 60;

/// Where closing goes in slices it takes longer, and its packets must not wait for it. These last several seconds.
const EXTRA_JOBS_WHILE_SLICING: usize = 1_000;

/// While memory is tight, one job with rows is in the ordered stage and one is made ready for it.
const JOBS_WITH_ROWS_WHEN_TIGHT: usize = 2;

/// Where packets wait for the ordered stage, a slice is this many times as long, so that a usual job is one slice.
const SLICES_WHILE_PACKETS_WAIT: u64 = 5;

/// A query with no more state than this closes all of it in a few milliseconds, so it is neither sliced nor put off.
const MAX_UNSLICED_STATE_BYTES: usize = 4 << 20;

pub struct JobRunner<'a> {
    context: &'a RunContext,
    /// The worker's number.
    number: u64,
    /// Whether long work goes in slices. Where buffers drop, a query keeps its worker, as in the paper.
    is_slicing: bool,
    turn: RefCell<Turn>,
    /// The worker's time up to here has been counted.
    counted_ns: Cell<u64>,
    /// Its time in ordered stages since it last looked for another job.
    slice_ns: Cell<u64>,
    /// The queries whose ordered stages it has put off.
    put_off: RefCell<Vec<Arc<RunningQuery>>>,
}

impl<'a> JobRunner<'a> {
    pub fn new(context: &'a RunContext, number: u64) -> Self {
        Self {
            context,
            number,
            is_slicing: context.admission.lock().samples(),
            turn: RefCell::default(),
            counted_ns: Cell::new(context.now_ns()),
            slice_ns: Cell::new(0),
            put_off: RefCell::default(),
        }
    }

    /// What the worker is to do next.
    pub fn next(&self) -> Next {
        let is_memory_tight = self.context.memory.is_tight();
        let limit = |job: &Job, workers| self.max_in_progress(&job.query, workers, is_memory_tight);
        let turn = &mut self.turn.borrow_mut();
        self.slice_ns.set(0);
        self.context
            .queues
            .next(self.number, turn, self.context.now_ns(), limit)
    }

    /// Hears that the worker has waited or read, which is no query's time.
    pub fn resume(&self) {
        self.turn.take();
        self.take_busy_ns();
    }

    /// The time since it was last counted.
    fn take_busy_ns(&self) -> u64 {
        let now_ns = self.context.now_ns();
        now_ns - self.counted_ns.replace(now_ns)
    }

    /// How many of a query's jobs may be past its queue and not yet through its ordered stage. With this limit, a slow
    /// reader of the output fills the query's buffer, and memory doesn't grow.
    fn max_in_progress(&self, query: &RunningQuery, workers: u64, is_memory_tight: bool) -> usize {
        let for_workers = JOBS_PER_WORKER * workers as usize;
        match (query.passes_rows, is_memory_tight) {
            (true, false) => for_workers + EXTRA_JOBS_WITH_ROWS,
            (true, true) => JOBS_WITH_ROWS_WHEN_TIGHT,
            (false, false) if self.is_slicing => for_workers + EXTRA_JOBS_WHILE_SLICING,
            (false, false) => for_workers + EXTRA_JOBS_WITHOUT_ROWS,
            // Each job that runs ahead may add panes that can't close yet.
            (false, true) => for_workers,
        }
    }

    /// Runs a job, and then whatever it had to put off meanwhile.
    pub fn run(&self, job: Job, sequence: u64) {
        let start_ns = self.context.now_ns();
        let mut next = Some(self.run_parallel(job, sequence));
        while let Some(query) = next {
            self.run_ordered(&query, &|| self.pause(&query, start_ns));
            let mut put_off = self.put_off.borrow_mut();
            next = (!put_off.is_empty()).then(|| put_off.remove(0));
        }
    }

    fn run_parallel(&self, job: Job, sequence: u64) -> Arc<RunningQuery> {
        let context = self.context;
        let query = job.query.clone();
        let packets = job.packets.len();
        let table = job.table.clone();
        let share = match &table {
            Some(table) => table.share,
            None => context.share_of(&query, 0),
        };
        let (mut pending, times) = query.run_parallel(job, sequence, share, &|| context.now_ns());
        // Aggregated packets are done with, and a window that closes in slices would delay their count by periods.
        if self.is_slicing
            && !query.passes_rows
            && !query.has_failed()
            && let Some(result) = pending.take_packets()
        {
            context.counters.record_result(query.number, &result);
        }
        query.queue_for_ordered_stage(sequence, pending);

        if let Some(table) = table.filter(|_| times.table_ns > 0) {
            for (number, work) in table.divide(times.table_ns) {
                self.record(number, work, 0);
            }
        }
        let shared_ns = times.table_ns + times.summaries_ns;
        let own_ns = self.take_busy_ns().saturating_sub(shared_ns) + times.owed_ns;
        let work = Work::of_job(packets, share.now, own_ns, times.sampled_ns + times.owed_ns);
        self.record(
            query.number,
            work,
            if query.passes_rows { 0 } else { packets },
        );
        query
    }

    /// Runs the ordered stage of every job of the query that is ready for it.
    fn run_ordered(&self, query: &Arc<RunningQuery>, pause: &dyn Fn()) {
        let context = self.context;
        while !context.is_over() {
            let result = match query.run_ordered(&|| context.now_ns(), pause) {
                Ok(Some(result)) => result,
                Ok(None) => return,
                Err(halt) => return context.halt(halt),
            };
            let packets = if query.passes_rows {
                result.packets.len()
            } else {
                0
            };
            self.record_ordered_work(query, packets);
            context.counters.record_result(query.number, &result);
            finish_job(context, query, &result);
            if !query.has_pending_jobs() {
                return;
            }
            // Jobs whose packets are waiting run on without a break, and there are few of them.
            if query.passes_rows {
                self.slice_ns.set(0);
            } else {
                pause();
            }
        }
    }

    fn record_ordered_work(&self, query: &RunningQuery, done_packets: usize) {
        let busy_ns = self.take_busy_ns();
        self.slice_ns.update(|slice_ns| slice_ns + busy_ns);
        self.record(
            query.number,
            Work::of_ordered_stage(busy_ns, query.passes_rows),
            done_packets,
        );
    }

    /// Counts some work, after which the query with this number has dealt with `done_packets` more.
    fn record(&self, query: usize, work: Work, done_packets: usize) {
        let mut admission = self.context.admission.lock();
        admission.record_work(query, work);
        admission.record_done(query, done_packets);
        drop(admission);
        self.context
            .counters
            .with_meter(|meter| meter.count_work(query, work));
    }

    /// If a slice of `query`'s ordered stage is over, runs other jobs until there are none or the next slice is due.
    /// The work began at `start_ns`.
    fn pause(&self, query: &RunningQuery, start_ns: u64) {
        let context = self.context;
        // With little memory left, another query could have to wait for what this one frees.
        if !self.is_slicing || !is_large(query) || context.memory.is_tight() {
            return;
        }
        let mut max_slice_ns = SLICE_NS;
        if query.passes_rows {
            max_slice_ns *= SLICES_WHILE_PACKETS_WAIT;
        }
        let slice_ns = self.slice_ns.get() + (context.now_ns() - self.counted_ns.get());
        if slice_ns < max_slice_ns {
            return;
        }
        self.record_ordered_work(query, 0);

        // Packets that wait for this stage get as much time as the others. A closing window can wait for longer.
        let now_ns = context.now_ns();
        let mut next_slice_ns = now_ns + slice_ns;
        if !query.passes_rows {
            next_slice_ns = now_ns + time_between_slices_ns(slice_ns, now_ns - start_ns);
        }
        while context.now_ns() < next_slice_ns
            && let Next::Run(assignment, sequence) = self.next()
        {
            let other = self.run_parallel(assignment.job, sequence);
            if other.passes_rows || !is_large(&other) {
                self.run_ordered(&other, &|| {});
                continue;
            }
            let mut put_off = self.put_off.borrow_mut();
            if !put_off.iter().any(|known| Arc::ptr_eq(known, &other)) {
                put_off.push(other);
            }
        }
        self.slice_ns.set(0);
    }
}

/// Whether the query's ordered stage can take long.
fn is_large(query: &RunningQuery) -> bool {
    query.memory.held_bytes() > MAX_UNSLICED_STATE_BYTES
}

fn finish_job(context: &RunContext, query: &Arc<RunningQuery>, result: &JobResult) {
    if !result.missed_windows.is_empty() {
        query.missed_windows.lock().tell(
            &query.definition.name,
            &result.missed_windows,
            context.config.max_named_windows,
            context.now_ns(),
        );
    }
    context.idle_until.fetch_min(query.idle_until(), SeqCst);
    context.queues.finish(query.number);
    if result.watermark == END {
        context.update_lifecycle(|lifecycle| {
            lifecycle
                .unfinished
                .retain(|other| !Arc::ptr_eq(other, query))
        });
    } else if query.is_done() && !context.is_stopping() {
        intake::stop_if_all_done(context, &context.roster.lock());
    }
}
