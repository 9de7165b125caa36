//! A worker. It runs the jobs that the scheduler gives it, as `jobs` describes.
//!
//! At top speed it also reads the input whenever no job is ready. So the thread that parsed a batch is usually the one
//! that processes it, and no reader thread limits the speed. Where many queries read files, it reads one batch sooner than
//! that. Otherwise all workers would start on the same new batch, and wait while one of them decodes it.

use std::time::Duration;

use super::config::{Mode, UNCHARGED_WORKERS, WORKER_BYTES};
use super::context::RunContext;
use super::intake;
use super::jobs::JobRunner;
use super::queues::Next;
use crate::control::admit::Pressure;
use crate::control::qos::Arrival;
use crate::input::source::{Feed, MANY_QUERIES, Progress};
use crate::memory::Account;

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
    let runner = JobRunner::new(context, number);
    let has_many_queries = context.input_status.queries >= MANY_QUERIES;
    let files = feed.filter(|feed| has_many_queries && feed.has_only_files());
    loop {
        match runner.next() {
            Next::Run(assignment, sequence) => {
                runner.run(assignment.job, sequence);
                if let Some(feed) = files
                    && !feed.is_being_read()
                    && context.queues.most_waiting_jobs() <= 1
                {
                    // Whatever comes of it, the next job is looked for at once.
                    read(context, feed);
                    runner.resume();
                }
            }
            Next::Idle(idle) => {
                match feed {
                    Some(feed) => match read(context, feed) {
                        AfterRead::GoOn => {}
                        AfterRead::Wait => context.queues.wait(idle, None),
                        AfterRead::Poll => context.queues.wait(idle, Some(POLL_INTERVAL)),
                    },
                    None => context.queues.wait(idle, None),
                }
                runner.resume();
            }
            Next::Park => {
                context.queues.park(number);
                runner.resume();
            }
            Next::Exit => return,
        }
    }
}

/// What a worker with no job does after [`read`].
enum AfterRead {
    GoOn,
    /// The queries must catch up first, or the input has ended.
    Wait,
    /// It waits for something that sends no news.
    Poll,
}

/// At top speed, takes one step toward the next batch: offers one that is ready, or else reads a chunk. It does neither
/// if the queries must catch up first. So nothing is lost at top speed.
fn read(context: &RunContext, feed: &Feed) -> AfterRead {
    let queues = &context.queues;
    if context.config.is_outlet_full() && !context.is_stopping() {
        return AfterRead::Poll;
    }
    if context.memory.is_short_for_batches() && !queues.is_idle() {
        return AfterRead::Wait;
    }

    let mut roster = context.roster.lock();
    let waiting = queues.waiting_packets();
    let admission = context.admission.lock();
    let settings = admission.settings();
    let room = admission.room(&waiting);
    drop(admission);
    // Reading into a nearly full buffer would cut small batches, which cost more for each packet.
    if roster.has_input_ended || 2 * room < settings.buffer {
        return AfterRead::Wait;
    }
    if let Some(batch) = feed.pop(room as usize) {
        let arrival = Arrival::at(batch.len(), context.now_ns());
        intake::offer_batch(context, &mut roster, batch, arrival, Pressure::default());
        return AfterRead::GoOn;
    }
    drop(roster);

    match feed.read(settings.workers as usize + EXTRA_CHUNKS_AHEAD) {
        Ok(Progress::Read) => queues.wake_workers(),
        Ok(Progress::Busy) => return AfterRead::Poll,
        Ok(Progress::Ended) => intake::end_input(context, &mut context.roster.lock(), Ok(())),
        Err(error) => intake::end_input(context, &mut context.roster.lock(), Err(error)),
    }
    AfterRead::GoOn
}
