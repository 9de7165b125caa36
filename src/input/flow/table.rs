//! The table that all queries share, and how a batch gets through it.
//!
//! The engine adds a [`Step`] for each batch, in order, and no work is done then. A worker that needs a step's rows does
//! whatever is still to do, for that step and any before it. Several workers may do so at once: each takes a shard that
//! no other holds, and each shard goes through the steps in their order.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::fragments::Defragmenter;
use super::partition::SHARDS;
use super::shard::Shard;
use super::step::{DRAINED_SLOTS, Step, StepInput, StepResult};
use crate::column::time::END;
use crate::error::{Error, Result};
use crate::input::source::InputStatus;
use crate::memory::{Account, Reservation};

/// The most that reassembly and parsers hold in all, and the most that IP fragments do.
const MAX_APPLICATION_BYTES: usize = 256 << 20;
const MAX_FRAGMENT_BYTES: usize = 32 << 20;

/// Under a low ceiling on memory, each takes at most one part in this many of it.
const APPLICATION_PARTS: u64 = 4;
const FRAGMENT_PARTS: u64 = 16;

pub struct ConnectionTable {
    status: Arc<InputStatus>,
    steps: Mutex<Steps>,
    defragmenter: Mutex<InOrder<Defragmenter>>,
    shards: Vec<SharedShard>,
    /// The bytes that the defragmenter holds.
    fragment_bytes: AtomicUsize,
    /// It is charged as a query is, so it fails when it is the largest and memory runs out.
    account: Account,
    memory: Mutex<Reservation>,
    /// Why it has failed. Its readers then fail too.
    error: OnceLock<Error>,
}

#[derive(Default)]
struct Steps {
    /// Those that some shard has yet to take, in order.
    pending: VecDeque<Arc<Step>>,
    /// How many there have been.
    count: u64,
}

/// Something that takes each step once, in order.
struct InOrder<T> {
    /// `None` once the table has failed.
    state: Option<T>,
    next_step: u64,
}

/// A shard, and what others may know of it without its lock.
struct SharedShard {
    shard: Mutex<InOrder<Shard>>,
    next_timer: AtomicI64,
    slots: AtomicUsize,
    held_bytes: AtomicUsize,
}

impl<T> InOrder<T> {
    fn new(state: T) -> Mutex<Self> {
        Mutex::new(Self {
            state: Some(state),
            next_step: 0,
        })
    }

    /// Calls `take` for those of `steps` that it has not had.
    fn catch_up(&mut self, steps: &[Arc<Step>], mut take: impl FnMut(&mut T, &Step)) {
        for step in steps {
            if step.number == self.next_step
                && let Some(state) = &mut self.state
            {
                take(state, step);
                self.next_step += 1;
            }
        }
    }
}

impl ConnectionTable {
    /// Keys are hashed with `seed`. `ceiling_bytes` is that of the whole run.
    pub fn new(status: Arc<InputStatus>, seed: u64, ceiling_bytes: u64) -> Arc<Self> {
        let limit =
            |max_bytes: usize, parts: u64| (max_bytes as u64).min(ceiling_bytes / parts) as usize;
        let application_bytes = limit(MAX_APPLICATION_BYTES, APPLICATION_PARTS) / SHARDS;
        let new_shard = |_| SharedShard {
            shard: InOrder::new(Shard::new(seed, application_bytes)),
            next_timer: AtomicI64::new(END),
            slots: AtomicUsize::new(0),
            held_bytes: AtomicUsize::new(0),
        };
        let account = Account::for_query(&status.memory);
        let table = Arc::new(Self {
            status,
            steps: Mutex::default(),
            defragmenter: InOrder::new(Defragmenter::new(limit(
                MAX_FRAGMENT_BYTES,
                FRAGMENT_PARTS,
            ))),
            shards: (0..SHARDS).map(new_shard).collect(),
            fragment_bytes: AtomicUsize::new(0),
            memory: Mutex::new(account.reservation()),
            account,
            error: OnceLock::new(),
        });
        let evicted: Weak<Self> = Arc::downgrade(&table);
        table.account.on_eviction(move |error| {
            if let Some(table) = evicted.upgrade() {
                table.fail(error);
            }
        });
        table
    }

    pub fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    pub fn held_bytes(&self) -> usize {
        self.account.held_bytes()
    }

    /// Adds a step after all the others.
    pub fn add_step(&self, input: StepInput) -> Arc<Step> {
        let mut steps = self.steps.lock();
        let step = Arc::new(Step::new(steps.count, input));
        steps.count += 1;
        if !self.has_failed() {
            steps.pending.push_back(step.clone());
        }
        step
    }

    /// No row comes without a packet until the watermark reaches this. `None` while some step is yet to be taken.
    pub fn next_timer(&self) -> Option<i64> {
        if !self.steps.lock().pending.is_empty() {
            return None;
        }
        let timers = self
            .shards
            .iter()
            .map(|shard| shard.next_timer.load(SeqCst));
        timers.min()
    }

    /// How many steps that drain it are sure to leave nothing.
    pub fn steps_to_drain(&self) -> usize {
        // Each packet that is yet to be taken may open a connection, and all may be in one shard.
        let steps = self.steps.lock();
        let packets: usize = steps.pending.iter().map(|step| step.input.packets).sum();
        let slots = self.shards.iter().map(|shard| shard.slots.load(SeqCst));
        (slots.max().unwrap_or(0) + packets) / DRAINED_SLOTS + 2
    }

    /// The result of a step. Also returns the time that this call spent on shards, by the clock `now_ns`.
    pub fn result<'a>(
        &self,
        step: &'a Step,
        now_ns: &dyn Fn() -> u64,
    ) -> Result<(&'a StepResult, u64)> {
        if let Some(result) = step.result() {
            return Ok((result, 0));
        }
        // Another worker is likely to be on the steps before, so this one starts with its own.
        if !step.try_partition() && !step.is_partitioned() {
            // Another worker is at it. Waiting would take as long as preparing the next step does.
            if let Some(next) = self.pending_after(step) {
                next.try_partition();
            }
        }
        let steps = self.pending_through(step);
        for earlier in &steps {
            earlier.partition();
        }

        let start_ns = now_ns();
        self.defragmenter
            .lock()
            .catch_up(&steps, |defragmenter, step| {
                step.defragment(defragmenter, &self.status);
                self.fragment_bytes.store(defragmenter.held_bytes(), SeqCst);
            });
        let mut held_by_others = Vec::new();
        for (index, shared) in self.shards.iter().enumerate() {
            match shared.shard.try_lock() {
                Some(mut shard) => self.catch_up(index, &mut shard, &steps),
                None => held_by_others.push(index),
            }
        }
        for index in held_by_others {
            self.catch_up(index, &mut self.shards[index].shard.lock(), &steps);
        }
        let mut all = self.steps.lock();
        while all
            .pending
            .pop_front_if(|done| done.number <= step.number)
            .is_some()
        {}
        drop(all);

        self.charge();
        if let Some(error) = self.error.get() {
            return Err(error.clone());
        }
        let result = step.finish(&self.status);
        Ok((result, now_ns() - start_ns))
    }

    fn pending_after(&self, step: &Step) -> Option<Arc<Step>> {
        let steps = self.steps.lock();
        let next = steps.pending.iter().find(|next| next.number > step.number);
        next.cloned()
    }

    fn pending_through(&self, step: &Step) -> Vec<Arc<Step>> {
        let steps = self.steps.lock();
        let earlier = steps
            .pending
            .iter()
            .take_while(|earlier| earlier.number <= step.number);
        earlier.cloned().collect()
    }

    fn catch_up(&self, index: usize, shard: &mut InOrder<Shard>, steps: &[Arc<Step>]) {
        let shared = &self.shards[index];
        shard.catch_up(steps, |shard, step| {
            step.run_shard(index, shard, &self.status);
            shared.next_timer.store(shard.next_timer(), SeqCst);
            shared.slots.store(shard.slots(), SeqCst);
            shared.held_bytes.store(shard.held_bytes(), SeqCst);
        });
        if self.has_failed() {
            shard.state = None;
        }
    }

    /// Brings the charge to the pool up to date. That may wait for a query to end, so no shard may be held.
    fn charge(&self) {
        // A worker that is charging now will see nearly the same sizes.
        let Some(mut memory) = self.memory.try_lock() else {
            return;
        };
        let shards = self
            .shards
            .iter()
            .map(|shard| shard.held_bytes.load(SeqCst));
        let bytes = shards.sum::<usize>() + self.fragment_bytes.load(SeqCst);
        let charged = memory.try_resize(if self.has_failed() { 0 } else { bytes });
        drop(memory);
        if let Err(error) = charged {
            self.fail(error);
        }
    }

    /// Frees what no other thread is using. A thread that holds a shard frees that itself.
    fn fail(&self, error: Error) {
        self.error
            .get_or_init(|| error.within("the table of connections"));
        self.steps.lock().pending.clear();
        for shared in &self.shards {
            if let Some(mut shard) = shared.shard.try_lock() {
                shard.state = None;
            }
        }
        if let Some(mut memory) = self.memory.try_lock() {
            memory.resize(0);
        }
    }
}
