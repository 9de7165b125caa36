//! Workers in virtual time, behind the engine's own admission, scheduler and meter.
//!
//! A job's cost has parts that no tuner's model knows of: noise, and those in `hardware`. A query's filters pass every
//! packet, so its share of them is what it processes.

use std::ops::Range;

use super::hardware::{FIXED_PART, JOB_NS, WINDOW_NS};
use super::reader::{SimulatedBatch, SimulatedReader};
use super::scenario::{CORES, Scenario, TICK_NS, World};
use crate::column::Selection;
use crate::control::admit::{
    Admission, Offer, Pressure, ReaderProgress, SampleUnit, Shedding, StateSize,
};
use crate::control::qos::{Arrival, Latencies, LossCause, Meter, Observation, Settings, Work};
use crate::control::sched::{SLICE_NS, Scheduler, Turn, time_between_slices_ns};

/// The reader is taken to leave the workers at least this much of a core.
const MIN_CORES: f64 = 0.1;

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

/// What one query was admitted of one batch.
struct SimulatedJob {
    /// The tick whose noise it has.
    tick: usize,
    packets: Selection,
    arrival: Arrival,
}

#[derive(Default)]
struct SimulatedWorker {
    turn: Turn,
    /// The query of its last job. A job of another query costs a switch.
    last_query: Option<usize>,
    /// From then on, a slice of closing goes before the waiting jobs.
    next_slice_ns: u64,
    /// `None` while it is idle.
    running: Option<RunningTask>,
}

/// A job, or a slice of a window's closing.
struct RunningTask {
    query: usize,
    /// `None` for a slice.
    job: Option<SimulatedJob>,
    work: Work,
    cpu_ns: f64,
    done_ns: u64,
}

/// One query's work on its windows, in processor time.
#[derive(Clone, Copy, Default)]
struct ClosingWork {
    /// What closing the open window will take, and what is left of closing those before it.
    open_ns: f64,
    due_ns: f64,
}

pub struct Machine<'a> {
    scenario: &'a Scenario,
    world: &'a World,
    reader: SimulatedReader,
    admission: Admission,
    scheduler: Scheduler<SimulatedJob>,
    meter: Meter,
    /// As many as a tuner may ask for.
    workers: Vec<SimulatedWorker>,
    /// By query.
    closing: Vec<ClosingWork>,
    /// The processor time in this period.
    worker_cpu_ns: f64,
    reader_cpu_ns: f64,
    /// This period's response times, if percentiles are wanted.
    latencies: Option<Latencies>,
}

impl<'a> Machine<'a> {
    /// An idle machine at the start of `first_tick`. `samples` says whether its tuner holds the target.
    pub fn new(
        scenario: &'a Scenario,
        world: &'a World,
        first_tick: usize,
        settings: Settings,
        samples: bool,
    ) -> Self {
        let mut shedding = Shedding::TailDrop;
        if samples {
            shedding = Shedding::Sampling {
                max_workers: CORES,
                is_buffer_held: false,
            };
        }
        let mut machine = Self {
            scenario,
            world,
            reader: SimulatedReader::starting_at(first_tick),
            admission: Admission::new(shedding),
            scheduler: Scheduler::new(),
            meter: Meter::new(scenario.target_ns),
            workers: (0..2 * CORES).map(|_| SimulatedWorker::default()).collect(),
            closing: vec![ClosingWork::default(); scenario.priorities.len()],
            worker_cpu_ns: 0.0,
            reader_cpu_ns: 0.0,
            latencies: None,
        };
        for (query, &priority) in scenario.priorities.iter().enumerate() {
            let unit = if query % 2 == 1 {
                SampleUnit::Key { can_defer: false }
            } else {
                SampleUnit::Packet
            };
            machine.admission.open(query, priority, unit);
            machine.scheduler.open(query, priority);
            machine.meter.add_query();
        }
        machine.apply(settings);
        machine.meter.start_period(first_tick as u64 * TICK_NS);
        machine
    }

    /// Records response times from now on. It is slow, and the cost J needs only the count over the target.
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

    pub fn apply(&mut self, settings: Settings) {
        self.admission.apply(settings);
        self.scheduler.set_quantum(settings.quantum_ns);
    }

    /// The period up to `now_ns`.
    pub fn observe(&self, now_ns: u64) -> Observation {
        let waiting: Vec<u64> = self.scheduler.waiting_packets().collect();
        let query_stats = self.admission.query_stats(&waiting);
        Observation {
            worker_cpu_ns: self.worker_cpu_ns as u64,
            reader_cpu_ns: self.reader_cpu_ns as u64,
            ..self
                .meter
                .observe(now_ns, self.admission.settings(), query_stats)
        }
    }

    /// Ends the period, and starts the next.
    pub fn end_period(&mut self, now_ns: u64) -> Observation {
        let observation = self.observe(now_ns);
        self.meter.start_period(now_ns);
        self.worker_cpu_ns = 0.0;
        self.reader_cpu_ns = 0.0;
        observation
    }

    /// Offers the batches that are due at a tick's end, and runs the workers until the end of the next tick.
    pub fn tick(&mut self, tick: usize, cores: f64) {
        let now_ns = (tick as u64 + 1) * TICK_NS;
        let hardware = &self.scenario.hardware;
        let packet_ns: f64 = self.scenario.costs_ns.iter().sum();
        let reader_ns = self.world.arrivals[tick] as f64 * hardware.reader_part * packet_ns;
        self.reader_cpu_ns += reader_ns;
        let cores = (cores - reader_ns / TICK_NS as f64).max(MIN_CORES);
        if now_ns.is_multiple_of(WINDOW_NS) {
            for closing in &mut self.closing {
                closing.due_ns += std::mem::take(&mut closing.open_ns);
            }
        }
        if hardware.is_stalled(now_ns) {
            return self.stall();
        }

        let gather_ns = self.admission.gather_ns(self.scenario.target_ns);
        while let Some(batch) = self.reader.next_batch(self.world, now_ns, gather_ns) {
            self.offer_batch(&batch, now_ns);
        }
        let wanted_workers = self.admission.settings().workers as usize;
        for worker in 0..wanted_workers {
            if self.workers[worker].running.is_none() {
                self.start_task(worker, now_ns, cores);
            }
        }
        while let Some((done_ns, worker)) = self.first_to_finish()
            && done_ns < now_ns + TICK_NS
        {
            self.finish_task(worker);
            if worker < wanted_workers {
                self.start_task(worker, done_ns, cores);
            } else {
                self.workers[worker].turn = Turn::default();
            }
        }
    }

    /// Lets a tick pass with no progress. As on real threads, the time counts as that of the tasks in hand.
    fn stall(&mut self) {
        for task in self
            .workers
            .iter_mut()
            .filter_map(|worker| worker.running.as_mut())
        {
            task.done_ns += TICK_NS;
            task.work.sampled_ns += TICK_NS as f64;
        }
    }

    fn offer_batch(&mut self, batch: &SimulatedBatch, now_ns: u64) {
        if batch.packets == 0 {
            return;
        }
        let target_ns = self.scenario.target_ns;
        let lag_ns = now_ns - (batch.last_tick as u64 + 1) * TICK_NS;
        let advice = self.admission.observe_reader(ReaderProgress {
            now_ns,
            lag_ns,
            target_ns: self.admission.samples().then_some(target_ns),
        });
        if let Some(pause) = advice.pause {
            self.scheduler.pause(pause);
        }

        let offer = Offer {
            packets: batch.packets,
            now_ns,
            lag_ns,
            target_ns,
        };
        let waiting: Vec<u64> = self.scheduler.waiting_packets().collect();
        let verdicts = self.admission.admit(offer, &waiting, Pressure::default());
        self.meter.count_arrival(batch.packets, batch.arrival);
        for (query, verdict) in verdicts.into_iter().enumerate() {
            let verdict = verdict.expect("no simulated query is removed");
            let admitted = verdict.admitted.len();
            self.meter.count_offered(query, batch.packets);
            self.meter
                .count_lost(query, verdict.cause, batch.packets - admitted);
            if admitted > 0 {
                let job = SimulatedJob {
                    tick: batch.last_tick,
                    packets: verdict.admitted,
                    arrival: batch.arrival,
                };
                self.scheduler
                    .push(query, job, admitted as u64, verdict.round);
            }
        }
    }

    /// When the next task will be done, and by which worker.
    fn first_to_finish(&self) -> Option<(u64, usize)> {
        let workers = self.workers.iter().enumerate();
        workers
            .filter_map(|(number, worker)| Some((worker.running.as_ref()?.done_ns, number)))
            .min()
    }

    /// Gives an idle worker its next task, if there is one.
    fn start_task(&mut self, worker: usize, now_ns: u64, cores: f64) {
        let closing_query = self.closing.iter().position(|closing| closing.due_ns > 0.0);
        let is_slice_due = closing_query.is_some() && now_ns >= self.workers[worker].next_slice_ns;
        if !is_slice_due
            && let Some(assignment) = self.scheduler.next(&mut self.workers[worker].turn, now_ns)
        {
            self.start_job(worker, assignment.query, assignment.job, now_ns, cores);
        } else if let Some(query) = closing_query {
            self.start_slice(worker, query, now_ns, cores);
        }
    }

    fn start_job(
        &mut self,
        worker: usize,
        query: usize,
        job: SimulatedJob,
        now_ns: u64,
        cores: f64,
    ) {
        let hardware = &self.scenario.hardware;
        let noise = self.world.noise[job.tick][query];
        let sharing_workers = self.workers_sharing_cores();
        let packets_ns = job.packets.len() as f64
            * self.scenario.costs_ns[query]
            * f64::from(noise.cost_factor)
            * hardware.cost_factor(now_ns - job.arrival.first_ns(), sharing_workers);

        let share = self.admission.share(query, StateSize::default()).now;
        let mut sampled_ns = packets_ns * (1.0 - FIXED_PART) * share;
        self.closing[query].open_ns += sampled_ns * hardware.closing_part;
        sampled_ns *= 1.0 - hardware.closing_part;
        let mut cpu_ns = JOB_NS + packets_ns * FIXED_PART + sampled_ns;
        if self.workers[worker].last_query.replace(query) != Some(query) {
            cpu_ns += hardware.switch_ns;
        }

        let slowdown = (sharing_workers as f64 / cores).max(1.0);
        let busy_ns = (cpu_ns * slowdown + f64::from(noise.stall_ns)) as u64;
        self.workers[worker].running = Some(RunningTask {
            query,
            work: Work::of_job(
                job.packets.len(),
                share,
                busy_ns,
                (sampled_ns * slowdown) as u64,
            ),
            job: Some(job),
            cpu_ns,
            done_ns: now_ns + busy_ns,
        });
    }

    /// Where buffers drop, a window closes in one slice.
    fn start_slice(&mut self, worker: usize, query: usize, now_ns: u64, cores: f64) {
        let mut cpu_ns = self.closing[query].due_ns;
        if self.admission.samples() {
            cpu_ns = cpu_ns.min(SLICE_NS as f64);
        }
        self.closing[query].due_ns -= cpu_ns;

        let slowdown = (self.workers_sharing_cores() as f64 / cores).max(1.0);
        let busy_ns = (cpu_ns * slowdown) as u64;
        let done_ns = now_ns + busy_ns;
        if self.admission.samples() {
            self.workers[worker].next_slice_ns =
                done_ns + time_between_slices_ns(busy_ns, now_ns % WINDOW_NS);
        }
        self.workers[worker].running = Some(RunningTask {
            query,
            job: None,
            work: Work::of_ordered_stage(busy_ns, false),
            cpu_ns,
            done_ns,
        });
    }

    /// How many workers will run beside a task that starts now, its own included. Workers that are woken together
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

    fn finish_task(&mut self, worker: usize) {
        let task = self.workers[worker].running.take().expect("it has a task");
        let query = task.query;
        self.worker_cpu_ns += task.cpu_ns;
        self.meter.count_work(query, task.work);
        self.admission.record_work(query, task.work);
        let Some(job) = task.job else {
            return;
        };

        self.scheduler.finish(query);
        self.admission.record_done(query, job.packets.len());
        let sampled_out = (task.work.packets - task.work.admitted).round() as usize;
        let processed = job.arrival.sampled_parts(&job.packets, sampled_out);
        self.meter
            .count_lost(query, LossCause::Sampled, sampled_out);
        self.meter.count_processed(query, &processed, task.done_ns);
        if let Some(latencies) = &mut self.latencies {
            latencies.record_batch(&processed, task.done_ns);
        }
    }
}
