//! What the threads of a run share under one lock: the buffers, the queries, and their books.

use std::sync::Arc;

use super::lane::{Halt, Job, Lane, Receipt};
use crate::column::text::to_string;
use crate::column::time::{END, START};
use crate::column::{Cell, Type};
use crate::control::qos::{Arrival, Knob, Latencies, Periods, QueryReport};
use crate::control::sched::{Item, Scheduler};
use crate::input::source::Batch;

pub struct State {
    pub scheduler: Scheduler<Job>,
    /// One for each name that a query has had, in the scheduler's order.
    pub slots: Vec<Slot>,
    /// Of all queries, in this period and in those before.
    pub latencies: Latencies,
    pub earlier_latencies: Latencies,
    pub periods: Periods,
    pub watermark: i64,
    /// The lanes that have not yet written their last row.
    pub open_lanes: usize,
    pub has_input_ended: bool,
    pub halt: Option<Halt>,
    /// Why the input ended early. Open windows are still flushed.
    pub input_fault: Option<crate::Error>,
    pub workers_started: u64,
    windows_to_name: u64,
}

#[derive(Default)]
pub struct Slot {
    pub name: String,
    /// `None` while a reload has it removed.
    pub lane: Option<Arc<Lane>>,
    next_ticket: u64,
    pub state_bytes: usize,
    is_satisfied: bool,
    rows: u64,
    missed_windows: u64,
    latencies: Latencies,
    delays: Latencies,
}

/// What is to be done with a batch.
#[derive(Clone, Copy, PartialEq)]
pub enum Intake {
    Offer {
        is_memory_short: bool,
    },
    /// The reader is catching up, or a tap's parcels are not being read.
    Skip,
}

impl State {
    pub fn new(target_ns: u64, windows_to_name: u64) -> Self {
        Self {
            scheduler: Scheduler::new(target_ns),
            slots: Vec::new(),
            latencies: Latencies::default(),
            earlier_latencies: Latencies::default(),
            periods: Periods::default(),
            watermark: START,
            open_lanes: 0,
            has_input_ended: false,
            halt: None,
            input_fault: None,
            workers_started: 0,
            windows_to_name,
        }
    }

    pub fn is_over(&self) -> bool {
        self.halt.is_some() || (self.has_input_ended && self.open_lanes == 0)
    }

    /// Whether every query has met its LIMIT.
    pub fn is_satisfied(&self) -> bool {
        self.slots
            .iter()
            .all(|slot| slot.lane.is_none() || slot.is_satisfied)
    }

    pub fn priorities(&self) -> Vec<i64> {
        self.scheduler
            .loads()
            .iter()
            .filter(|load| load.is_present)
            .map(|load| load.priority)
            .collect()
    }

    pub fn set_priority(&mut self, name: &str, priority: i64) {
        let loads = self
            .scheduler
            .meter
            .period
            .queries
            .iter_mut()
            .zip(&self.slots);
        loads
            .filter(|(_, slot)| slot.name == name)
            .for_each(|(load, _)| load.priority = priority);
    }

    pub fn state_bytes(&self) -> usize {
        self.slots.iter().map(|slot| slot.state_bytes).sum()
    }

    /// Starts a query. One of the same name is flushed first, and its books go on.
    pub fn open(&mut self, lane: Lane, workers: u64, now_ns: u64) {
        let at = self
            .slots
            .iter()
            .position(|slot| slot.name == lane.query.name)
            .unwrap_or_else(|| {
                self.slots.push(Slot {
                    name: lane.query.name.clone(),
                    ..Slot::default()
                });
                self.slots.len() - 1
            });
        self.remove(at, now_ns);
        self.scheduler
            .open(at, lane.query.priority, lane.max_unfinished(workers));
        let slot = &mut self.slots[at];
        (slot.lane, slot.next_ticket, slot.is_satisfied) = (Some(lane.into()), 0, false);
        self.open_lanes += 1;
    }

    /// Flushes a query, and offers it no more packets.
    pub fn remove(&mut self, at: usize, now_ns: u64) {
        if self.slots[at].lane.is_some() {
            self.send(at, None, 0, Arrival::at(0, now_ns), END);
            self.slots[at].lane = None;
            self.scheduler.close(at);
        }
    }

    pub fn end_input(&mut self, now_ns: u64) {
        if !std::mem::replace(&mut self.has_input_ended, true) {
            (0..self.slots.len())
                .for_each(|at| self.send(at, None, 0, Arrival::at(0, now_ns), END));
        }
    }

    /// Offers a batch to every query. Whatever a query loses of it, the watermark reaches it.
    pub fn admit(&mut self, batch: Batch, arrival: Arrival, intake: Intake) {
        let (packets, watermark) = (batch.len(), batch.watermark.min(END - 1));
        if self.has_input_ended
            || self.halt.is_some()
            || (packets == 0 && watermark <= self.watermark)
        {
            return;
        }
        batch.count();
        self.watermark = watermark;
        self.scheduler.meter.arrive(packets, arrival);
        let batch = Arc::new(batch);
        for at in 0..self.slots.len() {
            let Some(lane) = &self.slots[at].lane else {
                continue;
            };
            let taken = match intake {
                Intake::Offer { is_memory_short } => {
                    self.scheduler.offer(at, packets, is_memory_short)
                }
                Intake::Skip => self.scheduler.skip(at, packets),
            };
            lane.note(&batch, taken..packets, true);
            self.send(
                at,
                (taken > 0).then(|| batch.clone()),
                taken,
                arrival,
                watermark,
            );
        }
    }

    fn send(
        &mut self,
        at: usize,
        batch: Option<Arc<Batch>>,
        packets: usize,
        arrival: Arrival,
        watermark: i64,
    ) {
        let Slot {
            lane: Some(lane),
            next_ticket,
            ..
        } = &mut self.slots[at]
        else {
            return;
        };
        match self.scheduler.newest(at) {
            Some(job) if packets == 0 && Arc::ptr_eq(&job.lane, lane) => job.watermark = watermark,
            _ => {
                let job = Job {
                    lane: lane.clone(),
                    ticket: *next_ticket,
                    batch,
                    watermark,
                };
                *next_ticket += 1;
                self.scheduler.push(Item {
                    query: at,
                    packets,
                    shed: 0,
                    arrival,
                    payload: job,
                });
            }
        }
    }

    /// Enters what became of a job.
    pub fn settle(&mut self, at: usize, receipt: &Receipt) {
        self.scheduler
            .finish(at, receipt.packets, receipt.arrival, receipt.done_ns);
        let slot = &mut self.slots[at];
        for (due_ns, packets) in receipt.arrival.slices(receipt.packets) {
            slot.latencies
                .record(receipt.done_ns.saturating_sub(due_ns), packets);
            self.latencies
                .record(receipt.done_ns.saturating_sub(due_ns), packets);
        }
        if receipt.rows > 0 {
            slot.rows += receipt.rows;
            slot.delays.record(
                receipt
                    .written_ns
                    .saturating_sub(receipt.arrival.first_ns()),
                1,
            );
        }
        for window in &receipt.missed {
            slot.missed_windows += 1;
            if self.windows_to_name > 0 {
                self.windows_to_name -= 1;
                let [start, end] =
                    [window.start, window.end].map(|time| to_string(Type::Time, Cell::Word(time)));
                tracing::warn!(
                    "query {}: the window from {start} to {end} was wholly lost, and has no row",
                    slot.name
                );
            }
        }
        slot.is_satisfied = receipt.is_satisfied && receipt.watermark != END;
        self.open_lanes -= usize::from(receipt.watermark == END);
    }

    pub fn is_worker_wanted(&self, worker: u64) -> bool {
        worker < self.scheduler.settings()[Knob::Workers]
    }

    pub fn query_reports(&self) -> Vec<QueryReport> {
        let report = |(at, slot): (usize, &Slot)| {
            let load = self.scheduler.meter.total(at);
            QueryReport {
                name: slot.name.clone(),
                priority: load.priority,
                offered: load.offered,
                processed: load.processed,
                lost: load.lost_by.total(),
                rows: slot.rows,
                lost_by: load.lost_by,
                latency_ns: slot.latencies.percentiles(),
                result_delay_ns: slot.delays.percentiles(),
                error: None,
                missed_windows: slot.missed_windows,
                load,
            }
        };
        self.slots.iter().enumerate().map(report).collect()
    }
}
