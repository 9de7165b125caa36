//! Buffers, round robin and the quantum. It takes the time as an argument, and holds no thread, lock or clock, so the
//! engine and the simulator run the same code.
//!
//! A batch can't be stopped halfway, so a turn may overrun its quantum. The overrun puts that query's next turn off,
//! as in deficit round robin, and so dear and cheap queries share time evenly at any quantum.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::control::qos::{Arrival, Buffers, Knob, Load, Meter, Settings};

/// A buffer has a backlog when one part in this many is full.
const BACKLOG_PARTS: u64 = 16;

pub struct Scheduler<T> {
    queues: Vec<Queue<T>>,
    stale_ns: Option<u64>,
    /// Until then only the highest priority is served, which leaves the cores to a reader that has fallen behind.
    pub yields_to_ns: u64,
    pub meter: Meter,
}

struct Queue<T> {
    items: VecDeque<Item<T>>,
    /// Items that workers have taken and not finished, and how many there may be.
    unfinished: usize,
    max_unfinished: usize,
    /// When its next turn is due, on a clock that moves one quantum for each round.
    due_ns: u64,
}

pub struct Item<T> {
    pub query: usize,
    pub packets: usize,
    /// Packets that it had, and that were lost because they grew stale.
    pub shed: usize,
    pub arrival: Arrival,
    pub payload: T,
}

/// What one worker is in the middle of.
#[derive(Default)]
pub struct Turn {
    query: Option<usize>,
    /// When the time that has been charged for runs out.
    paid_to_ns: u64,
}

impl<T> Scheduler<T> {
    pub fn new(target_ns: u64) -> Self {
        Self {
            queues: Vec::new(),
            stale_ns: None,
            yields_to_ns: 0,
            meter: Meter::new(target_ns),
        }
    }

    pub fn settings(&self) -> Settings {
        self.meter.period.settings
    }

    pub fn buffers(&self) -> Buffers {
        Buffers {
            sizes: self.loads().iter().map(|load| load.buffer).collect(),
            stale_ns: self.stale_ns,
        }
    }

    pub fn loads(&self) -> &[Load] {
        &self.meter.period.queries
    }

    /// Opens a query's buffer: the next one, or one that was used before. [`Self::apply`] then gives it a size.
    pub fn open(&mut self, query: usize, priority: i64, max_unfinished: usize) {
        if query == self.queues.len() {
            self.queues.push(Queue {
                items: VecDeque::new(),
                unfinished: 0,
                max_unfinished,
                due_ns: 0,
            });
            self.meter.period.queries.push(Load::default());
        }
        self.queues[query].max_unfinished = max_unfinished;
        let load = &mut self.meter.period.queries[query];
        (load.priority, load.is_present) = (priority, true);
    }

    /// What is in the buffer is still served.
    pub fn close(&mut self, query: usize) {
        self.meter.period.queries[query].is_present = false;
    }

    /// Packets that are waiting stay. The lowest priority is suspended first, and the last query among equals.
    pub fn apply(&mut self, settings: Settings, buffers: &Buffers) {
        self.stale_ns = buffers.stale_ns;
        if settings[Knob::Quantum] != self.settings()[Knob::Quantum] {
            self.queues.iter_mut().for_each(|queue| queue.due_ns = 0);
        }
        self.meter.period.settings = settings;
        let mut loads = Vec::from_iter(
            self.meter
                .period
                .queries
                .iter_mut()
                .enumerate()
                .filter(|(_, load)| load.is_present),
        );
        loads.sort_by_key(|(_, load)| Reverse(load.priority));
        for ((query, load), rank) in loads.into_iter().zip(0..) {
            load.is_suspended = rank >= settings[Knob::Active];
            load.buffer = buffers
                .sizes
                .get(query)
                .map_or(settings[Knob::Buffer], |&cap| cap.max(1));
        }
    }

    /// The packets that every buffer has room for.
    pub fn room(&self) -> usize {
        self.loads()
            .iter()
            .filter(|load| load.is_present)
            .map(|load| load.buffer.saturating_sub(load.waiting))
            .min()
            .unwrap_or(0) as usize
    }

    /// Counts packets as offered to a query, and returns how many of the first of them it takes, which the caller
    /// then pushes. The rest are lost. It takes none if memory `is_short`, unless it has nothing to do.
    pub fn offer(&mut self, query: usize, packets: usize, is_short: bool) -> usize {
        let (load, packets) = (&mut self.meter.period.queries[query], packets as u64);
        let has_room = !load.is_suspended && (!is_short || load.waiting == 0);
        let taken = if has_room {
            packets.min(load.buffer.saturating_sub(load.waiting))
        } else {
            0
        };
        load.offered += packets;
        *(if load.is_suspended {
            &mut load.lost_by.suspended
        } else {
            &mut load.lost_by.buffer
        }) += packets - taken;
        taken as usize
    }

    /// Counts packets that the reader skipped. Like [`Self::offer`] it returns how many are taken, which is none.
    pub fn skip(&mut self, query: usize, packets: usize) -> usize {
        let load = &mut self.meter.period.queries[query];
        load.offered += packets as u64;
        load.lost_by.reader += packets as u64;
        0
    }

    pub fn push(&mut self, item: Item<T>) {
        self.meter.period.queries[item.query].waiting += item.packets as u64;
        self.queues[item.query].items.push_back(item);
    }

    pub fn newest(&mut self, query: usize) -> Option<&mut T> {
        self.queues[query]
            .items
            .back_mut()
            .map(|item| &mut item.payload)
    }

    /// The oldest item of the query whose turn it is: the highest priority that has work, round robin within it.
    pub fn next(&mut self, turn: &mut Turn, now_ns: u64) -> Option<Item<T>> {
        if let Some(query) = turn.query {
            self.queues[query].due_ns += now_ns.saturating_sub(turn.paid_to_ns);
        }
        let (queues, period) = (&mut self.queues, &mut self.meter.period);
        let priority = |query: usize| period.queries[query].priority;
        let present = period.queries.iter().filter(|load| load.is_present);
        let least = (now_ns < self.yields_to_ns)
            .then(|| present.map(|load| load.priority).max())
            .flatten();
        let is_ready = |&query: &usize| {
            let queue = &queues[query];
            !queue.items.is_empty()
                && queue.unfinished < queue.max_unfinished
                && Some(priority(query)) >= least
        };
        let best = (0..queues.len())
            .filter(is_ready)
            .min_by_key(|&query| (Reverse(priority(query)), queues[query].due_ns));
        turn.query = turn.query.filter(|query| {
            now_ns < turn.paid_to_ns
                && is_ready(query)
                && best.map(priority) == Some(priority(*query))
        });
        if turn.query.is_none() {
            let (query, quantum_ns) = (best?, period.settings[Knob::Quantum]);
            // A query that was idle rejoins the present round, with no turns saved up.
            let (round_ns, level) = (queues[query].due_ns, priority(query));
            let peers = queues
                .iter_mut()
                .zip(&period.queries)
                .filter(|(_, load)| load.priority == level);
            peers.for_each(|(queue, _)| queue.due_ns = queue.due_ns.max(round_ns));
            queues[query].due_ns += quantum_ns;
            period.turns += 1;
            *turn = Turn {
                query: Some(query),
                paid_to_ns: now_ns + quantum_ns,
            };
        }
        let queue = &mut queues[turn.query?];
        let mut item = queue.items.pop_front()?;
        queue.unfinished += 1;
        let load = &mut period.queries[item.query];
        load.waiting -= item.packets as u64;
        // A few packets that a stall has delayed will soon be through, and shedding them would gain nothing.
        let is_backlog = load.waiting * BACKLOG_PARTS >= load.buffer;
        if is_backlog
            && self
                .stale_ns
                .is_some_and(|stale_ns| now_ns > item.arrival.first_ns() + stale_ns)
        {
            item.shed = std::mem::take(&mut item.packets);
            load.lost_by.buffer += item.shed as u64;
        }
        Some(item)
    }

    /// Hears that an item's packets were through the query's operators at `done_ns`.
    pub fn finish(&mut self, query: usize, packets: usize, arrival: Arrival, done_ns: u64) {
        self.queues[query].unfinished -= 1;
        self.meter.complete(query, packets, arrival, done_ns);
    }

    /// After a failure, counts all that was taken and not finished as lost.
    pub fn abandon(&mut self) {
        for query in 0..self.queues.len() {
            let total = self.meter.total(query);
            self.meter.period.queries[query].lost_by.suspended +=
                total.offered - total.processed - total.lost_by.total();
            self.queues[query].items.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scheduler(priorities: &[i64], settings: [u64; 4], items: usize) -> Scheduler<()> {
        let mut scheduler = Scheduler::new(1);
        priorities
            .iter()
            .enumerate()
            .for_each(|(query, &priority)| scheduler.open(query, priority, usize::MAX));
        scheduler.apply(
            Settings::from_fn(|knob| settings[knob as usize]),
            &Buffers::default(),
        );
        for query in (0..priorities.len()).cycle().take(items * priorities.len()) {
            scheduler.push(Item {
                query,
                packets: 1,
                shed: 0,
                arrival: Arrival::default(),
                payload: (),
            });
        }
        scheduler
    }

    /// The queries that one worker serves, when each query's items take so long.
    fn served(scheduler: &mut Scheduler<()>, costs_ns: &[u64], count: usize) -> Vec<usize> {
        let (mut turn, mut now_ns) = (Turn::default(), 0);
        let next = || {
            scheduler
                .next(&mut turn, now_ns)
                .map(|item| item.query)
                .inspect(|&query| now_ns += costs_ns[query])
        };
        std::iter::from_fn(next).take(count).collect()
    }

    #[test]
    fn a_turn_lasts_one_quantum() {
        assert_eq!(
            served(&mut scheduler(&[1, 1, 1], [20, 9, 1, 3], 3), &[10; 3], 9),
            [0, 0, 1, 1, 2, 2, 0, 1, 2]
        );
    }

    #[test]
    fn an_overrun_is_paid_back() {
        assert_eq!(
            served(&mut scheduler(&[1, 1], [10, 9, 1, 2], 9), &[30, 10], 8),
            [0, 1, 1, 1, 0, 1, 1, 1]
        );
    }

    #[test]
    fn only_a_backlog_sheds_stale_packets_and_never_its_newest() {
        for (buffer, expected) in [(4, [1, 1, 0]), (400, [0; 3])] {
            let mut scheduler = scheduler(&[1], [10, buffer, 1, 1], 3);
            scheduler.apply(
                scheduler.settings(),
                &Buffers {
                    sizes: Vec::new(),
                    stale_ns: Some(5),
                },
            );
            assert_eq!(
                [(); 3].map(|()| scheduler.next(&mut Turn::default(), 6).unwrap().shed),
                expected
            );
            assert_eq!(
                scheduler.loads()[0].lost_by.buffer,
                expected.iter().sum::<usize>() as u64
            );
        }
    }

    #[test]
    fn a_higher_priority_goes_first() {
        assert_eq!(
            served(&mut scheduler(&[1, 2], [10, 9, 1, 2], 2), &[10; 2], 9),
            [1, 1, 0, 0]
        );
    }

    #[test]
    fn lower_priorities_yield_to_the_reader_for_a_time() {
        let mut scheduler = scheduler(&[1, 2], [10, 9, 1, 2], 2);
        scheduler.yields_to_ns = 100;
        assert_eq!(served(&mut scheduler, &[10; 2], 9), [1, 1]);
        assert_eq!(scheduler.next(&mut Turn::default(), 100).unwrap().query, 0);
    }

    #[test]
    fn a_batch_is_sliced_to_fit_and_the_lowest_priority_is_suspended() {
        let mut scheduler = scheduler(&[1, 2, 1], [10, 500, 1, 2], 100);
        assert_eq!(
            [0, 1, 2].map(|query| scheduler.offer(query, 1_000, false)),
            [400, 400, 0]
        );
        let lost = Vec::from_iter(
            scheduler
                .loads()
                .iter()
                .map(|load| (load.lost_by.buffer, load.lost_by.suspended)),
        );
        assert_eq!(lost, [(600, 0), (600, 0), (0, 1_000)]);
    }
}
