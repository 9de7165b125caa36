//! Workers in virtual time, behind the engine's own admission, scheduler and meter.
//!
//! A batch's cost has parts that no tuner's model knows of: noise, stalls, a fixed cost for each batch, and caches
//! that go cold while packets wait.

use std::ops::Range;

use super::scenario::{CORES, Scenario, TICK_NS, World};
use crate::column::Selection;
use crate::control::admit::{Admission, Pressure};
use crate::control::qos::{Arrival, Buffers, Latencies, Meter, Observation, Settings};
use crate::control::sched::{Assignment, Scheduler, Turn};

/// What it costs a worker to change from one query to another.
const SWITCH_NS: u64 = 5_000;

/// What a batch costs, apart from its packets.
const BATCH_NS: f64 = 2_000.0;

/// A batch's packets cost more the longer they have waited: up to `COLD_EXTRA_COST` more after `COLD_AFTER_NS`.
const COLD_AFTER_NS: f64 = 40e6;
const COLD_EXTRA_COST: f64 = 0.2;

/// One phase of a scenario, as its place in the run.
#[derive(Clone)]
pub struct PhaseSpan {
    pub ticks: Range<usize>,
    /// The cores that are free during it.
    pub cores: f64,
}

impl Scenario {
    pub fn phase_spans(&self) -> Vec<PhaseSpan> {
        let mut spans = Vec::new();
        let mut first_tick = 0;
        for phase in &self.phases {
            spans.push(PhaseSpan {
                ticks: first_tick..first_tick + phase.ticks,
                cores: phase.cores,
            });
            first_tick += phase.ticks;
        }
        spans
    }
}

/// What one query was admitted of one tick's batch.
struct SimulatedJob {
    tick: usize,
    packets: Selection,
    arrival: Arrival,
}

#[derive(Default)]
struct SimulatedWorker {
    turn: Turn,
    /// The query of its last job. A job of another query costs a switch.
    last_query: Option<usize>,
    /// `None` while it is idle.
    running: Option<RunningJob>,
}

struct RunningJob {
    query: usize,
    job: SimulatedJob,
    done_ns: u64,
}

pub struct Machine<'a> {
    scenario: &'a Scenario,
    world: &'a World,
    admission: Admission,
    scheduler: Scheduler<SimulatedJob>,
    meter: Meter,
    /// As many as a tuner may ask for.
    workers: Vec<SimulatedWorker>,
    /// The workers' processor time in this period.
    worker_cpu_ns: u64,
    /// This period's response times, if percentiles are wanted.
    latencies: Option<Latencies>,
}

impl<'a> Machine<'a> {
    pub fn new(scenario: &'a Scenario, world: &'a World, settings: Settings) -> Self {
        let mut machine = Self {
            scenario,
            world,
            admission: Admission::default(),
            scheduler: Scheduler::new(),
            meter: Meter::new(scenario.target_ns),
            workers: (0..2 * CORES).map(|_| SimulatedWorker::default()).collect(),
            worker_cpu_ns: 0,
            latencies: None,
        };
        let priority = 1;
        for query in 0..scenario.costs_ns.len() {
            machine.admission.open(query, priority);
            machine.scheduler.open(query, priority);
            machine.meter.add_query();
        }
        machine.apply(settings, &Buffers::default());
        machine
    }

    /// Records response times from now on. It is slow, and the cost J needs only their mean.
    pub fn keep_latencies(&mut self) {
        self.latencies = Some(Latencies::default());
    }

    /// The response times since the last call.
    pub fn take_latencies(&mut self) -> Latencies {
        self.latencies
            .as_mut()
            .map(std::mem::take)
            .unwrap_or_default()
    }

    pub fn apply(&mut self, settings: Settings, buffers: &Buffers) {
        self.admission.apply(settings, buffers);
        self.scheduler.set_quantum(settings.quantum_ns);
    }

    /// The period up to `now_ns`.
    pub fn observe(&self, now_ns: u64) -> Observation {
        let waiting: Vec<u64> = self.scheduler.waiting_packets().collect();
        let query_stats = self.admission.query_stats(&waiting);
        Observation {
            worker_cpu_ns: self.worker_cpu_ns,
            ..self
                .meter
                .observe(now_ns, self.admission.settings(), query_stats)
        }
    }

    /// Ends the period, and starts the next.
    pub fn end_period(&mut self, now_ns: u64) -> Observation {
        let observation = self.observe(now_ns);
        self.meter.start_period(now_ns);
        self.worker_cpu_ns = 0;
        observation
    }

    /// Offers a tick's packets at its end, and runs the workers until the end of the next tick.
    pub fn tick(&mut self, tick: usize, cores: f64) {
        let now_ns = (tick as u64 + 1) * TICK_NS;
        self.offer_batch(tick, now_ns);

        let wanted_workers = self.admission.settings().workers as usize;
        for worker in 0..wanted_workers {
            if self.workers[worker].running.is_none() {
                self.start_job(worker, now_ns, cores);
            }
        }
        while let Some((done_ns, worker)) = self.first_to_finish()
            && done_ns < now_ns + TICK_NS
        {
            self.finish_job(worker);
            if worker < wanted_workers {
                self.start_job(worker, done_ns, cores);
            } else {
                self.workers[worker].turn = Turn::default();
            }
        }
    }

    /// Offers every query the packets that were due, evenly spaced, in the tick that ends at `now_ns`.
    fn offer_batch(&mut self, tick: usize, now_ns: u64) {
        let packets = self.world.arrivals[tick];
        let arrival = Arrival::new(packets, |part| {
            now_ns - TICK_NS + TICK_NS * part.start as u64 / packets as u64
        });
        self.meter.count_arrival(packets, arrival);

        let waiting: Vec<u64> = self.scheduler.waiting_packets().collect();
        for (query, waiting) in waiting.into_iter().enumerate() {
            let verdict = self
                .admission
                .admit(query, packets, waiting, Pressure::default());
            let verdict = verdict.expect("no simulated query is removed");
            let admitted = verdict.admitted.len();
            self.meter.count_offered(query, packets);
            self.meter
                .count_lost(query, verdict.cause, packets - admitted);
            if admitted > 0 {
                let job = SimulatedJob {
                    tick,
                    packets: verdict.admitted,
                    arrival,
                };
                self.scheduler.push(query, job, admitted as u64);
            }
        }
    }

    /// When the next job will be done, and by which worker.
    fn first_to_finish(&self) -> Option<(u64, usize)> {
        let workers = self.workers.iter().enumerate();
        workers
            .filter_map(|(number, worker)| Some((worker.running.as_ref()?.done_ns, number)))
            .min()
    }

    /// Gives an idle worker its next job, if there is one, and works out when that will be done.
    fn start_job(&mut self, worker: usize, now_ns: u64, cores: f64) {
        let Some(assignment) = self.scheduler.next(&mut self.workers[worker].turn, now_ns) else {
            return;
        };
        let Assignment {
            query,
            mut job,
            still_waiting,
            starts_turn,
        } = assignment;
        let waited_ns = now_ns - job.arrival.first_ns();
        if let Some(cause) = self
            .admission
            .check_deadline(query, waited_ns, still_waiting)
        {
            self.meter.count_lost(query, cause, job.packets.len());
            job.packets = Selection::default();
        }

        let noise = self.world.noise[job.tick][query];
        let last_query = self.workers[worker].last_query.replace(query);
        let switch_ns = if last_query == Some(query) {
            0
        } else {
            SWITCH_NS
        };
        let coldness = 1.0 + COLD_EXTRA_COST * (waited_ns as f64 / COLD_AFTER_NS).min(1.0);
        let packets_ns = job.packets.len() as f64
            * self.scenario.costs_ns[query]
            * f64::from(noise.cost_factor)
            * coldness;
        let cpu_ns = BATCH_NS + switch_ns as f64 + packets_ns;

        let slowdown = (self.workers_sharing_cores() as f64 / cores).max(1.0);
        let stall_ns = if job.packets.is_empty() {
            0.0
        } else {
            f64::from(noise.stall_ns)
        };
        let busy_ns = (cpu_ns * slowdown + stall_ns) as u64;

        self.meter.count_busy(query, busy_ns);
        self.meter.count_switch(switch_ns, starts_turn);
        self.worker_cpu_ns += cpu_ns as u64;
        self.workers[worker].running = Some(RunningJob {
            query,
            job,
            done_ns: now_ns + busy_ns,
        });
    }

    /// How many workers will run beside a job that starts now, its own included. Workers that are woken together
    /// share the cores from the start.
    fn workers_sharing_cores(&self) -> usize {
        let running = 1 + self
            .workers
            .iter()
            .filter(|worker| worker.running.is_some())
            .count();
        let queries_with_work = self
            .scheduler
            .waiting_packets()
            .filter(|&packets| packets > 0)
            .count();
        let wanted_workers = self.admission.settings().workers as usize;
        running.max(wanted_workers.min(running + queries_with_work))
    }

    fn finish_job(&mut self, worker: usize) {
        let RunningJob {
            query,
            job,
            done_ns,
        } = self.workers[worker].running.take().expect("it has a job");
        self.scheduler.finish(query);
        self.meter
            .count_processed(query, &job.packets, job.arrival, done_ns);
        if let Some(latencies) = &mut self.latencies {
            latencies.record_batch(job.arrival, &job.packets, done_ns);
        }
    }
}
