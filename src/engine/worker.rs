//! A worker. It runs the jobs that the scheduler gives it, as `jobs` describes.
//!
//! At top speed it also reads the input whenever no job is ready. So the thread that parsed a batch is usually the one
//! that processes it, and no reader thread limits the speed.

use std::time::Duration;

use super::config::{Mode, UNCHARGED_WORKERS, WORKER_BYTES};
use super::context::RunContext;
use super::intake;
use super::jobs::JobRunner;
use super::queues::{IdleSince, Next};
use crate::control::admit::Pressure;
use crate::control::qos::Arrival;
use crate::input::source::{Feed, Progress};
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
    loop {
        match runner.next() {
            Next::Run(assignment, sequence) => runner.run(assignment.job, sequence),
            Next::Idle(idle) => {
                match feed {
                    Some(feed) => read_or_wait(context, feed, idle),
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
