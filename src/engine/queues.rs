//! The one lock that all workers meet at. It guards the scheduler's queues and the workers' waiting, and nothing else.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::job::Job;
use crate::column::time::END;
use crate::control::sched::{Assignment, Pause, Scheduler, Turn};

pub struct Queues {
    guarded: Mutex<Guarded>,
    /// Workers with nothing to do wait here.
    work: Condvar,
    /// Workers beyond the number that the settings allow wait here.
    unparked: Condvar,
}

struct Guarded {
    scheduler: Scheduler<Job>,
    /// Workers with this number or a higher one are parked.
    active_workers: u64,
    /// Counts the events that may give an idle worker something to do.
    version: u64,
    /// Set when the run is over.
    is_closed: bool,
}

/// What a worker is to do next.
pub enum Next {
    /// Run this job, which has this sequence number in its query.
    Run(Assignment<Job>, u64),
    /// No job is ready. Do other work, or pass this to [`Queues::wait`].
    Idle(IdleSince),
    /// Call [`Queues::park`].
    Park,
    Exit,
}

/// The state of the queues when a worker found no job. Waiting on it misses no later event.
#[derive(Clone, Copy)]
pub struct IdleSince {
    version: u64,
    /// How much longer jobs of low priority are held back, if they are.
    pause: Option<Duration>,
}

impl Queues {
    pub fn new() -> Self {
        let guarded = Guarded {
            scheduler: Scheduler::new(),
            active_workers: 0,
            version: 0,
            is_closed: false,
        };
        Self {
            guarded: Mutex::new(guarded),
            work: Condvar::new(),
            unparked: Condvar::new(),
        }
    }

    /// Changes the queues, and then wakes the idle workers.
    fn change(&self, change: impl FnOnce(&mut Guarded)) {
        let mut guarded = self.guarded.lock();
        change(&mut guarded);
        guarded.version += 1;
        drop(guarded);
        self.work.notify_all();
    }

    /// Opens a query's queue, or changes its priority.
    pub fn open(&self, query: usize, priority: i64) {
        self.change(|guarded| guarded.scheduler.open(query, priority));
    }

    pub fn set_quantum_and_workers(&self, quantum_ns: u64, workers: u64) {
        self.change(|guarded| {
            guarded.scheduler.set_quantum(quantum_ns);
            guarded.active_workers = workers;
        });
        self.unparked.notify_all();
    }

    /// Holds back the jobs of low priorities for a time.
    pub fn pause(&self, pause: Pause) {
        self.guarded.lock().scheduler.pause(pause);
    }

    /// Adds each job to its query's queue.
    pub fn push(&self, jobs: Vec<Job>) {
        self.change(|guarded| {
            for job in jobs {
                let number = job.query.number;
                // A bare watermark joins the job before it, so a query that gets no packets has a queue of one job.
                // The last one doesn't, or that job's packets would wait for every open window to close.
                if job.packets.is_empty()
                    && job.table.is_none()
                    && job.watermark != END
                    && let Some(newest) = guarded.scheduler.newest_job(number)
                    && Arc::ptr_eq(&newest.query, &job.query)
                {
                    newest.watermark = job.watermark;
                } else {
                    let packets = job.packets.len() as u64;
                    let round = job.round;
                    guarded.scheduler.push(number, job, packets, round);
                }
            }
        });
    }

    /// Wakes the idle workers, because there is news of the input.
    pub fn wake_workers(&self) {
        self.change(|_| {});
    }

    /// Makes every worker exit once its job is done. The jobs that are waiting are never run.
    pub fn close(&self) {
        self.change(|guarded| guarded.is_closed = true);
        self.unparked.notify_all();
    }

    /// Drops the jobs that are waiting, after the workers have exited.
    pub fn clear(&self) {
        self.guarded.lock().scheduler.clear();
    }

    /// The packets that wait for each query.
    pub fn waiting_packets(&self) -> Vec<u64> {
        self.guarded.lock().scheduler.waiting_packets().collect()
    }

    /// The length of the longest queue, in jobs.
    pub fn most_waiting_jobs(&self) -> usize {
        self.guarded.lock().scheduler.most_waiting_jobs()
    }

    /// Whether no job is waiting or in progress.
    pub fn is_idle(&self) -> bool {
        self.guarded.lock().scheduler.is_idle()
    }

    /// What the worker with this number is to do. `max_in_progress` limits the jobs of the query that it is given.
    pub fn next(
        &self,
        worker: u64,
        turn: &mut Turn,
        now_ns: u64,
        max_in_progress: impl FnOnce(&Job, u64) -> usize,
    ) -> Next {
        let guarded = &mut *self.guarded.lock();
        if guarded.is_closed {
            return Next::Exit;
        }
        if worker >= guarded.active_workers {
            return Next::Park;
        }
        let Some(assignment) = guarded.scheduler.next(turn, now_ns) else {
            let pause = guarded.scheduler.pause_at(now_ns);
            return Next::Idle(IdleSince {
                version: guarded.version,
                pause: pause.map(|pause| Duration::from_nanos(pause.until_ns - now_ns)),
            });
        };
        let limit = max_in_progress(&assignment.job, guarded.active_workers);
        guarded.scheduler.limit_in_progress(assignment.query, limit);
        // Numbering the jobs under this lock keeps them in the order of the queue.
        let sequence = assignment.job.query.take_sequence();
        Next::Run(assignment, sequence)
    }

    /// Hears that a job is through both stages. That may let another worker take a job, or read more input.
    pub fn finish(&self, query: usize) {
        let mut guarded = self.guarded.lock();
        guarded.scheduler.finish(query);
        guarded.version += 1;
        drop(guarded);
        self.work.notify_one();
    }

    /// Waits until something has happened since `idle`, a pause has ended, or `timeout` has passed.
    pub fn wait(&self, idle: IdleSince, timeout: Option<Duration>) {
        let mut guarded = self.guarded.lock();
        if guarded.version != idle.version {
            return;
        }
        match idle.pause.into_iter().chain(timeout).min() {
            Some(timeout) => {
                self.work.wait_for(&mut guarded, timeout);
            }
            None => self.work.wait(&mut guarded),
        }
    }

    /// Waits until the settings call for this worker again, or the run is over.
    pub fn park(&self, worker: u64) {
        let mut guarded = self.guarded.lock();
        self.unparked.wait_while(&mut guarded, |guarded| {
            worker >= guarded.active_workers && !guarded.is_closed
        });
    }
}
