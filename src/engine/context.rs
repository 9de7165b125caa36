//! What all the threads of a run share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::thread::JoinHandle;
use std::time::Instant;

use cpu_time::ThreadTime;
use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::config::{Config, nanos};
use super::counters::Counters;
use super::halt::Halt;
use super::lifecycle::Lifecycle;
use super::query::RunningQuery;
use super::queues::Queues;
use super::roster::Roster;
use crate::column::time::START;
use crate::control::admit::{Admission, Share, Shedding, StateSize};
use crate::control::qos::{QueryStats, Settings};
use crate::input::source::{Feed, InputStatus};
use crate::memory::{Account, Pool};

pub struct RunContext {
    pub config: Config,
    pub memory: Arc<Pool>,
    pub input_status: Arc<InputStatus>,
    /// Recorded input; `None` if the input is live.
    pub feed: Option<Feed>,
    pub roster: Mutex<Roster>,
    /// The settings in force, and the decisions on loss that follow from them.
    pub admission: Mutex<Admission>,
    pub queues: Queues,
    pub counters: Arc<Counters>,
    pub lifecycle: Mutex<Lifecycle>,
    /// Wakes the control thread before its next check is due. It holds one message, so a send never waits.
    pub wake_control: Sender<()>,
    /// The workers and readers, for the control thread to join.
    pub threads: Mutex<Vec<JoinHandle<()>>>,
    /// The processor time of the reader threads so far.
    pub reader_cpu_ns: AtomicU64,
    /// With no packets, no query has anything to do until the watermark is above this.
    pub idle_until: AtomicI64,
    /// The zero of the run's clock.
    started: Instant,
    is_stopping: AtomicBool,
}

impl RunContext {
    /// A context with no queries and no threads yet.
    pub fn new(
        config: Config,
        shedding: Shedding,
        input_status: Arc<InputStatus>,
        feed: Option<Feed>,
        wake_control: Sender<()>,
    ) -> Self {
        let memory = input_status.memory.clone();
        Self {
            counters: Arc::new(Counters::new(
                nanos(config.target),
                Account::for_overhead(&memory),
            )),
            roster: Mutex::new(Roster::new(config.drops_copies)),
            config,
            memory,
            input_status,
            feed,
            admission: Mutex::new(Admission::new(shedding)),
            queues: Queues::new(),
            lifecycle: Mutex::default(),
            wake_control,
            threads: Mutex::default(),
            reader_cpu_ns: AtomicU64::new(0),
            idle_until: AtomicI64::new(START),
            started: Instant::now(),
            is_stopping: AtomicBool::new(false),
        }
    }

    /// The time on the run's clock.
    pub fn now_ns(&self) -> u64 {
        nanos(self.started.elapsed())
    }

    /// The p99 response time to stay under. The user may change it at any time.
    pub fn target_ns(&self) -> u64 {
        self.counters.with_meter(|meter| meter.target_ns)
    }

    /// The settings in force, and each query's limits and the length of its queue.
    pub fn settings_and_stats(&self) -> (Settings, Vec<QueryStats>) {
        let waiting = self.queues.waiting_packets();
        let admission = self.admission.lock();
        (admission.settings(), admission.query_stats(&waiting))
    }

    /// The share at which a query is to be sampled now. `shared_bytes` is state that it has in common with others.
    pub fn share_of(&self, query: &RunningQuery, shared_bytes: usize) -> Share {
        let state = StateSize {
            of_query: self
                .memory
                .part_of_ceiling(query.memory.held_bytes() + shared_bytes),
            of_all: self.memory.part_of_ceiling(self.memory.query_bytes()),
        };
        self.admission.lock().share(query.number, state)
    }

    /// Ends the input, as if a file had ended. Open windows still give their rows.
    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        if let Some(feed) = &self.feed {
            feed.stop();
        }
        self.queues.wake_workers();
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Ends the run at once. The first cause is the one that is reported.
    pub fn halt(&self, halt: Halt) {
        self.update_lifecycle(|lifecycle| {
            lifecycle.halt.get_or_insert(halt);
        });
        self.stop();
    }

    pub fn is_over(&self) -> bool {
        self.lifecycle.lock().is_over()
    }

    /// Changes the lifecycle. If the run is then over, the workers exit and the control thread finishes it.
    pub fn update_lifecycle(&self, update: impl FnOnce(&mut Lifecycle)) {
        let mut lifecycle = self.lifecycle.lock();
        update(&mut lifecycle);
        let is_over = lifecycle.is_over();
        drop(lifecycle);
        if is_over {
            self.queues.close();
            self.wake_control.try_send(()).ok();
        }
    }

    /// Adds what the calling thread has used since `last` to the readers' processor time.
    pub fn count_reader_cpu(&self, last: &mut ThreadTime) {
        let now = ThreadTime::now();
        self.reader_cpu_ns
            .fetch_add(nanos(now.duration_since(*last)), Relaxed);
        *last = now;
    }
}
