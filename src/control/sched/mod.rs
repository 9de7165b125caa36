//! A FIFO queue for each query, served by priority and round robin within it.
//!
//! The scheduler loses nothing: `admit` decides what enters a queue. It doesn't know what a job holds either, so the
//! engine and the simulator run the same code.
//!
//! A worker's turn at one query lasts a quantum. A job can't be stopped halfway, so a turn may overrun. The overrun
//! puts that query's next turn off, as in deficit round robin (Shreedhar and Varghese, 1995). So expensive and cheap
//! queries share time evenly at any quantum.
//!
//! Where admission has divided the time already, even shares would only put the whole backlog on the queries that it
//! gave the most. There a job has a *round*, and no turn starts at a later round while a job of an earlier one waits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Long work that no packet waits for, such as closing a window, is done in slices of about this length.
pub const SLICE_NS: u64 = 2_000_000;

/// Such work gets all the idle time, and at first one part in this many of a busy worker's.
const FIRST_SLICE_PARTS: u64 = 16;

/// It gets one part fewer for each such time that it has lasted, and at most half. So a small window closes on the time
/// that is spare, and a large one still closes within seconds.
const AGE_FOR_EACH_PART_NS: u64 = 500_000_000;

/// For how long a worker may run waiting jobs after a slice that took `slice_ns`, of work that began `age_ns` ago.
pub fn time_between_slices_ns(slice_ns: u64, age_ns: u64) -> u64 {
    let parts = FIRST_SLICE_PARTS
        .saturating_sub(age_ns / AGE_FOR_EACH_PART_NS)
        .max(2);
    (parts - 1) * slice_ns
}

/// The queues of all queries, which are numbered from 0. `J` is the caller's job.
pub struct Scheduler<J> {
    queues: Vec<Queue<J>>,
    /// The queues from which a job may be taken, in the order in which they are due. So the cost of finding a job
    /// doesn't grow with the number of idle queries.
    ready: BTreeSet<TurnOrder>,
    /// For each priority, when its latest turn was due.
    latest_turns_ns: BTreeMap<i64, u64>,
    quantum_ns: u64,
    /// The latest pause, which may be over.
    pause: Option<Pause>,
}

/// A queue's place among those that are ready. The order of the fields is the order of service.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TurnOrder {
    priority: Reverse<i64>,
    /// That of its oldest job.
    round: Option<u64>,
    due_ns: u64,
    query: usize,
}

/// A time during which only high priorities are served.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    pub below_priority: i64,
    pub until_ns: u64,
}

struct Queue<J> {
    /// Oldest first.
    jobs: VecDeque<QueuedJob<J>>,
    /// The packets in `jobs`.
    waiting_packets: u64,
    /// Jobs that workers have taken and not finished.
    in_progress: usize,
    max_in_progress: usize,
    priority: i64,
    /// When its next turn is due, in virtual time that moves on one quantum for each turn.
    due_ns: u64,
    /// Its entry among the ready queues, if it is one.
    order: Option<TurnOrder>,
}

struct QueuedJob<J> {
    job: J,
    packets: u64,
    round: Option<u64>,
}

/// The turn that one worker is in. A worker that has been parked starts again from the default.
#[derive(Default)]
pub struct Turn {
    /// `None` between turns.
    query: Option<usize>,
    /// When the quantum runs out. Time after that is an overrun.
    end_ns: u64,
}

/// A job that a worker is to do now.
pub struct Assignment<J> {
    pub query: usize,
    pub job: J,
}

impl<J> Scheduler<J> {
    pub fn new() -> Self {
        Self {
            queues: Vec::new(),
            ready: BTreeSet::new(),
            latest_turns_ns: BTreeMap::new(),
            quantum_ns: 0,
            pause: None,
        }
    }

    /// Opens a query's queue: the next number, or one that was used before, whose jobs stay.
    pub fn open(&mut self, query: usize, priority: i64) {
        if query == self.queues.len() {
            self.queues.push(Queue {
                jobs: VecDeque::new(),
                waiting_packets: 0,
                in_progress: 0,
                max_in_progress: usize::MAX,
                priority,
                due_ns: 0,
                order: None,
            });
        }
        self.change(query, |queue| queue.priority = priority);
    }

    /// Changes a queue, and keeps its place among the ready ones true.
    fn change<T>(&mut self, query: usize, change: impl FnOnce(&mut Queue<J>) -> T) -> T {
        let queue = &mut self.queues[query];
        // A query that was idle rejoins the others, with no turns saved up.
        let latest_turn_ns = self
            .latest_turns_ns
            .get(&queue.priority)
            .copied()
            .unwrap_or(0);
        queue.due_ns = queue.due_ns.max(latest_turn_ns);
        let result = change(queue);

        let next_job = queue
            .jobs
            .front()
            .filter(|_| queue.in_progress < queue.max_in_progress);
        let order = next_job.map(|job| TurnOrder {
            priority: Reverse(queue.priority),
            round: job.round,
            due_ns: queue.due_ns,
            query,
        });
        if order != queue.order {
            if let Some(old) = std::mem::replace(&mut queue.order, order) {
                self.ready.remove(&old);
            }
            self.ready.extend(order);
        }
        result
    }

    /// Limits how many of a query's jobs may be taken and not yet finished. At first there is no limit.
    pub fn limit_in_progress(&mut self, query: usize, jobs: usize) {
        self.change(query, |queue| queue.max_in_progress = jobs);
    }

    pub fn set_quantum(&mut self, quantum_ns: u64) {
        if quantum_ns != self.quantum_ns {
            // Debts from a long quantum would last for many turns of a short one.
            self.latest_turns_ns.clear();
            for query in 0..self.queues.len() {
                self.change(query, |queue| queue.due_ns = 0);
            }
        }
        self.quantum_ns = quantum_ns;
    }

    pub fn pause(&mut self, pause: Pause) {
        self.pause = Some(pause);
    }

    /// The pause that is in force at `now_ns`.
    pub fn pause_at(&self, now_ns: u64) -> Option<Pause> {
        self.pause.filter(|pause| now_ns < pause.until_ns)
    }

    /// The packets that wait in each queue.
    pub fn waiting_packets(&self) -> impl Iterator<Item = u64> {
        self.queues.iter().map(|queue| queue.waiting_packets)
    }

    pub fn most_waiting_jobs(&self) -> usize {
        let lengths = self.queues.iter().map(|queue| queue.jobs.len());
        lengths.max().unwrap_or(0)
    }

    /// Whether no job is waiting or in progress.
    pub fn is_idle(&self) -> bool {
        self.queues
            .iter()
            .all(|queue| queue.jobs.is_empty() && queue.in_progress == 0)
    }

    /// Adds a job. One with no `round` waits only for its query's turn.
    pub fn push(&mut self, query: usize, job: J, packets: u64, round: Option<u64>) {
        self.change(query, |queue| {
            queue.waiting_packets += packets;
            queue.jobs.push_back(QueuedJob {
                job,
                packets,
                round,
            });
        });
    }

    /// The job that was pushed last, unless a worker has taken it.
    pub fn newest_job(&mut self, query: usize) -> Option<&mut J> {
        self.queues[query]
            .jobs
            .back_mut()
            .map(|queued| &mut queued.job)
    }

    /// A worker's next job: the oldest of the query whose turn it is. Call [`Self::finish`] when it is done.
    pub fn next(&mut self, turn: &mut Turn, now_ns: u64) -> Option<Assignment<J>> {
        if let Some(query) = turn.query
            && now_ns > turn.end_ns
        {
            self.change(query, |queue| queue.due_ns += now_ns - turn.end_ns);
        }
        let Some(most_due) = self.most_due(now_ns) else {
            turn.query = None;
            return None;
        };

        // A turn goes on while its quantum lasts, its query has work, and no higher priority has any.
        let continued = turn.query.filter(|&query| {
            let order = self.queues[query].order;
            now_ns < turn.end_ns && order.is_some_and(|order| order.priority == most_due.priority)
        });
        let query = continued.unwrap_or(most_due.query);
        let mut turn_ns = 0;
        if continued.is_none() {
            turn_ns = self.quantum_ns;
            self.latest_turns_ns
                .insert(most_due.priority.0, most_due.due_ns);
            *turn = Turn {
                query: Some(query),
                end_ns: now_ns + turn_ns,
            };
        }

        let job = self.change(query, |queue| {
            let QueuedJob { job, packets, .. } =
                queue.jobs.pop_front().expect("a ready queue has a job");
            queue.due_ns += turn_ns;
            queue.waiting_packets -= packets;
            queue.in_progress += 1;
            job
        });
        Some(Assignment { query, job })
    }

    /// Among the ready queries of the highest priority, the one whose turn is due first. `None` if they are paused.
    fn most_due(&self, now_ns: u64) -> Option<TurnOrder> {
        let first = *self.ready.first()?;
        let is_paused = self
            .pause_at(now_ns)
            .is_some_and(|pause| first.priority.0 < pause.below_priority);
        (!is_paused).then_some(first)
    }

    /// Hears that one of a query's jobs is done.
    pub fn finish(&mut self, query: usize) {
        self.change(query, |queue| queue.in_progress -= 1);
    }

    /// Drops every job that is waiting.
    pub fn clear(&mut self) {
        for query in 0..self.queues.len() {
            self.change(query, |queue| {
                queue.jobs.clear();
                queue.waiting_packets = 0;
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A scheduler with `jobs` jobs waiting for each query.
    fn scheduler(priorities: &[i64], quantum_ns: u64, jobs: usize) -> Scheduler<()> {
        let mut scheduler = Scheduler::new();
        scheduler.set_quantum(quantum_ns);
        for (query, &priority) in priorities.iter().enumerate() {
            scheduler.open(query, priority);
            for _ in 0..jobs {
                scheduler.push(query, (), 1, None);
            }
        }
        scheduler
    }

    /// The queries of the first `count` jobs that one worker does, when each query's jobs take so long.
    fn served(scheduler: &mut Scheduler<()>, costs_ns: &[u64], count: usize) -> Vec<usize> {
        let mut turn = Turn::default();
        let mut now_ns = 0;
        let mut queries = Vec::new();
        while queries.len() < count
            && let Some(assignment) = scheduler.next(&mut turn, now_ns)
        {
            now_ns += costs_ns[assignment.query];
            queries.push(assignment.query);
        }
        queries
    }

    #[test]
    fn a_turn_lasts_one_quantum() {
        assert_eq!(
            served(&mut scheduler(&[1, 1, 1], 20, 3), &[10; 3], 9),
            [0, 0, 1, 1, 2, 2, 0, 1, 2]
        );
    }

    #[test]
    fn an_overrun_delays_the_next_turn() {
        assert_eq!(
            served(&mut scheduler(&[1, 1], 10, 9), &[30, 10], 8),
            [0, 1, 1, 1, 0, 1, 1, 1]
        );
    }

    #[test]
    fn in_rounds_an_expensive_query_does_not_fall_behind() {
        let mut scheduler = scheduler(&[1, 1], 10, 0);
        for round in 0..3 {
            scheduler.push(0, (), 1, Some(round));
            scheduler.push(1, (), 1, Some(round));
        }
        assert_eq!(served(&mut scheduler, &[30, 10], 6), [0, 1, 1, 0, 1, 0]);
    }

    #[test]
    fn a_higher_priority_goes_first() {
        assert_eq!(
            served(&mut scheduler(&[1, 2], 10, 2), &[10; 2], 9),
            [1, 1, 0, 0]
        );
    }

    #[test]
    fn lower_priorities_wait_until_a_pause_is_over() {
        let mut scheduler = scheduler(&[1, 2], 10, 2);
        scheduler.pause(Pause {
            below_priority: 2,
            until_ns: 100,
        });
        assert_eq!(served(&mut scheduler, &[10; 2], 9), [1, 1]);
        assert_eq!(scheduler.next(&mut Turn::default(), 100).unwrap().query, 0);
    }

    #[test]
    fn a_query_at_its_limit_of_jobs_in_progress_waits_for_one_to_finish() {
        let mut scheduler = scheduler(&[1], 10, 5);
        scheduler.limit_in_progress(0, 2);
        assert_eq!(served(&mut scheduler, &[1], 9), [0, 0]);
        scheduler.finish(0);
        assert_eq!(served(&mut scheduler, &[1], 9), [0]);
    }
}
