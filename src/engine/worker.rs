//! A worker. It runs the jobs that the scheduler gives it.
//!
//! At top speed it also reads the input whenever no job is ready. So the thread that parsed a batch is usually the one
//! that processes it, and no reader thread limits the speed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::config::{Mode, UNCHARGED_WORKERS, WORKER_BYTES};
use super::context::RunContext;
use super::counters::WorkerTime;
use super::halt::Halt;
use super::intake;
use super::query::{Job, JobResult, RunningQuery};
use super::queues::{IdleSince, Next};
use crate::column::text::to_string;
use crate::column::time::END;
use crate::column::{Cell, Selection, Type};
use crate::control::admit::Pressure;
use crate::control::qos::Arrival;
use crate::control::sched::{Assignment, Turn};
use crate::input::source::{Feed, Progress};
use crate::memory::Account;

/// Each worker may have this many of one query's jobs in progress: the one that it runs, and one that waits for the
/// ordered stage.
const JOBS_PER_WORKER: usize = 2;

/// More jobs than that may wait while one worker is long in the ordered stage, as when a large window closes. A job
/// that was aggregated holds no rows, so many may.
const EXTRA_JOBS_WITH_ROWS: usize = 4;
const EXTRA_JOBS_WITHOUT_ROWS: usize = 60;

/// While memory is tight, one job with rows is in the ordered stage and one is made ready for it.
const JOBS_WITH_ROWS_WHEN_TIGHT: usize = 2;

/// An input may be this many chunks ahead, beyond one for each worker to parse.
const EXTRA_CHUNKS_AHEAD: usize = 2;

/// How often a worker looks again at what sends no news: a tap's outlet, and memory that another run frees.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Runs the worker with this number until the run is over.
pub fn work(context: &RunContext, number: u64) {
    let mut thread_memory = Account::for_overhead(&context.memory).reservation();
    if number >= UNCHARGED_WORKERS {
        thread_memory.resize(WORKER_BYTES as usize);
    }

    let feed = context
        .feed
        .as_ref()
        .filter(|_| context.config.mode == Mode::TopSpeed);
    let mut turn = Turn::default();
    // When it finished its last job, unless it has waited or read since.
    let mut last_done_ns = None;
    loop {
        let now_ns = context.now_ns();
        let is_memory_tight = context.memory.is_tight();
        let limit = |job: &Job, workers| max_in_progress(&job.query, workers, is_memory_tight);
        match context.queues.next(number, &mut turn, now_ns, limit) {
            Next::Run(assignment, sequence) => {
                let since_ns = last_done_ns.unwrap_or(now_ns);
                match run_job(context, assignment, sequence, since_ns) {
                    Ok(done_ns) => last_done_ns = Some(done_ns),
                    Err(halt) => context.halt(halt),
                }
            }
            Next::Idle(idle) => {
                last_done_ns = None;
                match feed {
                    Some(feed) => read_or_wait(context, feed, idle),
                    None => context.queues.wait(idle, None),
                }
            }
            Next::Park => {
                last_done_ns = None;
                turn = Turn::default();
                context.queues.park(number);
            }
            Next::Exit => return,
        }
    }
}

/// How many of a query's jobs may be past its queue and not yet through its ordered stage. With this limit, a slow
/// reader of the output fills the query's buffer, and memory doesn't grow.
fn max_in_progress(query: &RunningQuery, workers: u64, is_memory_tight: bool) -> usize {
    let for_workers = JOBS_PER_WORKER * workers as usize;
    match (query.passes_rows, is_memory_tight) {
        (true, false) => for_workers + EXTRA_JOBS_WITH_ROWS,
        (true, true) => JOBS_WITH_ROWS_WHEN_TIGHT,
        (false, false) => for_workers + EXTRA_JOBS_WITHOUT_ROWS,
        // Each job that runs ahead may add panes that can't close yet.
        (false, true) => for_workers,
    }
}

/// Runs a job's parallel stage, and then the ordered stage of every job of that query that is ready for it. The worker
/// has been busy since `since_ns`. Returns when the work was done.
fn run_job(
    context: &RunContext,
    assignment: Assignment<Job>,
    sequence: u64,
    mut since_ns: u64,
) -> Result<u64, Halt> {
    let Assignment {
        mut job,
        still_waiting,
        starts_turn,
        ..
    } = assignment;
    let query = job.query.clone();
    let now_ns = || context.now_ns();
    let start_ns = now_ns();
    let mut time = WorkerTime {
        busy_ns: 0,
        switch_ns: start_ns - since_ns,
        starts_turn,
    };

    shed_if_overdue(context, &mut job, still_waiting, start_ns);
    query.run_parallel(job, sequence, now_ns);
    loop {
        let result = query.run_ordered(now_ns)?;
        let done_ns = now_ns();
        time.busy_ns = done_ns - since_ns;
        since_ns = done_ns;
        context
            .counters
            .record_work(query.number, std::mem::take(&mut time), result.as_ref());
        let Some(result) = result else {
            return Ok(done_ns);
        };
        finish_job(context, &query, &result);
        if !query.has_pending_jobs() || context.is_over() {
            return Ok(done_ns);
        }
    }
}

/// Takes a job's packets away if admission finds that they have waited too long. Its watermark stays.
fn shed_if_overdue(context: &RunContext, job: &mut Job, still_waiting: u64, now_ns: u64) {
    let number = job.query.number;
    let waited_ns = now_ns.saturating_sub(job.arrival.first_ns());
    let cause = context
        .admission
        .lock()
        .check_deadline(number, waited_ns, still_waiting);
    if let Some(cause) = cause
        && let Some(batch) = job.batch.take()
    {
        job.query.log_lost(&batch, &job.packets);
        context
            .counters
            .with_meter(|meter| meter.count_lost(number, cause, job.packets.len()));
        job.packets = Selection::default();
    }
}

fn finish_job(context: &RunContext, query: &Arc<RunningQuery>, result: &JobResult) {
    for window in &result.missed_windows {
        if context.missed_windows.fetch_add(1, Relaxed) < context.config.max_named_windows {
            warn_of_missed_window(&query.definition.name, window);
        }
    }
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

fn warn_of_missed_window(query: &str, window: &Range<i64>) {
    let start = to_string(Type::Time, Cell::Word(window.start));
    let end = to_string(Type::Time, Cell::Word(window.end));
    tracing::warn!(
        "query {query}: the window from {start} to {end} was wholly lost, and has no row"
    );
}

/// At top speed, takes one step toward the next batch: offers one that is ready, or else reads a chunk. If the queries
/// must catch up first, it waits. So nothing is lost at top speed.
fn read_or_wait(context: &RunContext, feed: &Feed, idle: IdleSince) {
    let queues = &context.queues;
    if context.config.is_outlet_full() && !context.is_stopping() {
        return queues.wait(idle, Some(POLL_INTERVAL));
    }
    if context.memory.is_short_for_batches() && !queues.is_idle() {
        return queues.wait(idle, None);
    }

    let mut roster = context.roster.lock();
    let waiting = queues.waiting_packets();
    let admission = context.admission.lock();
    let settings = admission.settings();
    let room = admission.room(&waiting);
    drop(admission);
    // Reading into a nearly full buffer would cut small batches, which cost more for each packet.
    if roster.has_input_ended || 2 * room < settings.buffer {
        drop(roster);
        return queues.wait(idle, None);
    }
    if let Some(batch) = feed.pop(room as usize) {
        let arrival = Arrival::at(batch.len(), context.now_ns());
        return intake::offer_batch(context, &mut roster, batch, arrival, Pressure::default());
    }
    drop(roster);

    match feed.read(settings.workers as usize + EXTRA_CHUNKS_AHEAD) {
        Ok(Progress::Read) => queues.wake_workers(),
        Ok(Progress::Busy) => queues.wait(idle, Some(POLL_INTERVAL)),
        Ok(Progress::Ended) => intake::end_input(context, &mut context.roster.lock(), Ok(())),
        Err(error) => intake::end_input(context, &mut context.roster.lock(), Err(error)),
    }
}
