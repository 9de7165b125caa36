//! A worker: serves the queries as the scheduler says and, at top speed, reads the input whenever they have nothing
//! for it. So the thread that parsed a batch is usually the one that folds it, and no reader is the limit.

use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::MutexGuard;

use super::Mode;
use super::lane::{Halt, Job};
use super::shared::Shared;
use super::state::{Intake, State};
use crate::control::qos::{Arrival, Knob};
use crate::control::sched::{Item, Turn};
use crate::error::Error;
use crate::input::source::{Feed, Progress};

type Locked<'a> = MutexGuard<'a, State>;

pub fn work(shared: &Shared, worker: u64) {
    let feed = shared
        .feed
        .as_ref()
        .filter(|_| shared.config.mode == Mode::TopSpeed);
    let (mut state, mut turn) = (shared.state.lock(), Turn::default());
    // When it last finished a job, if it has not waited since.
    let mut free_ns = None;
    while !state.is_over() {
        let now_ns = shared.now_ns();
        if !state.is_worker_wanted(worker) {
            (turn, free_ns) = (Turn::default(), None);
            shared.change.wait(&mut state);
        } else if let Some(item) = state.scheduler.next(&mut turn, now_ns) {
            state.scheduler.meter.period.switch_ns += now_ns - free_ns.unwrap_or(now_ns);
            match serve(shared, &mut state, item, free_ns.unwrap_or(now_ns)) {
                Ok(done_ns) => free_ns = Some(done_ns),
                Err(halt) => shared.halt(&mut state, halt),
            }
        } else {
            free_ns = None;
            if let yield_ns @ 1.. = state.scheduler.yields_to_ns.saturating_sub(now_ns) {
                shared
                    .work
                    .wait_for(&mut state, Duration::from_nanos(yield_ns));
            } else if !feed.is_some_and(|feed| read(shared, &mut state, feed)) {
                shared.work.wait(&mut state);
            }
        }
    }
    shared.wake_all();
}

/// Folds one job, and then closes whatever of its query is ready. Returns when the work was done.
fn serve(
    shared: &Shared,
    state: &mut Locked<'_>,
    item: Item<Job>,
    mut since_ns: u64,
) -> Result<u64, Halt> {
    let (
        Item {
            query,
            packets,
            shed,
            arrival,
            payload: job,
        },
        now_ns,
    ) = (item, || shared.now_ns());
    let lane = job.lane.clone();
    let mut job = Some(job);
    loop {
        let (receipt, state_bytes, done_ns) = MutexGuard::unlocked(state, || {
            job.take()
                .map_or(Ok(()), |job| lane.fold(job, packets, shed, arrival, now_ns))?;
            Ok::<_, Halt>((lane.close(now_ns)?, lane.state_bytes(), now_ns()))
        })?;
        state.scheduler.meter.period.queries[query].busy_ns +=
            done_ns - std::mem::replace(&mut since_ns, done_ns);
        state.slots[query].state_bytes = state_bytes;
        if let Some(receipt) = &receipt {
            state.settle(query, receipt);
            shared.work.notify_one();
        }
        check_memory(shared, state)?;
        if receipt.as_ref().is_some_and(|receipt| receipt.is_satisfied) && state.is_satisfied() {
            shared.stop();
        }
        if receipt.is_none() || state.halt.is_some() || !lane.has_folded() {
            return Ok(done_ns);
        }
    }
}

fn check_memory(shared: &Shared, state: &State) -> Result<(), Error> {
    let ceiling = shared.config.memory_bytes();
    match state
        .slots
        .iter()
        .max_by_key(|slot| slot.state_bytes)
        .filter(|_| state.state_bytes() as u64 > ceiling)
    {
        None => Ok(()),
        Some(largest) => Err(Error::failure(format!(
            "query {} holds {} of state, and the queries together have passed the ceiling of {}; \
             raise --max-memory, or use shorter windows, fewer keys, less --lateness or a --state-ttl",
            largest.name,
            ByteSize(largest.state_bytes as u64),
            ByteSize(ceiling)
        ))),
    }
}

/// Takes one step toward the next batch; false if there is none to take until another worker has done something.
fn read(shared: &Shared, state: &mut Locked<'_>, feed: &Feed) -> bool {
    let (settings, room) = (state.scheduler.settings(), state.scheduler.room());
    let is_idle = room as u64 == settings[Knob::Buffer];
    let has_memory = is_idle || !shared.is_memory_short(state);
    if state.has_input_ended || !has_memory || 2 * (room as u64) < settings[Knob::Buffer] {
        return false;
    } else if shared.config.is_outlet_full() && !shared.is_stopping() {
        shared.work.wait_for(state, Duration::from_millis(2));
        return true;
    }
    let admit = |state: &mut State| {
        let Some(batch) = feed.pop(state.scheduler.room()) else {
            return false;
        };
        let arrival = Arrival::at(batch.len(), shared.now_ns());
        state.admit(
            batch,
            arrival,
            Intake::Offer {
                is_memory_short: false,
            },
        );
        shared.work.notify_all();
        true
    };
    if admit(state) {
        return true;
    }
    let max_ahead = settings[Knob::Workers] as usize + 2;
    match MutexGuard::unlocked(state, || feed.read(max_ahead)) {
        Ok(Progress::Read) => _ = shared.work.notify_all(),
        // The news that would end the wait may have come while the lock was free, so it is short.
        Ok(Progress::Busy) if !admit(state) => {
            _ = shared.work.wait_for(state, Duration::from_micros(200))
        }
        Ok(Progress::Busy) => {}
        ending => shared.end_input(state, ending.map(drop)),
    }
    true
}
