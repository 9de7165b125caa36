//! Workers and a reader in virtual time. A batch's cost has parts that no tuner's model knows of: noise, stalls, a
//! fixed cost for each batch, and caches that go cold while packets wait.

use std::ops::Range;

use super::scenario::{CORES, Scenario, TICK_NS, World};
use crate::control::qos::{
    Arrival, Buffers, Knob, Latencies, Load, Observation, Period, Report, Settings, cost,
};
use crate::control::sched::{Item, Scheduler, Turn};
use crate::control::tune::{Learning, TunerName};

const SWITCH_NS: u64 = 5_000;
const BATCH_NS: f64 = 2_000.0;

/// A batch that has waited this long costs this much more.
const COLD: (f64, f64) = (40e6, 0.2);

#[derive(Default)]
struct Worker {
    turn: Turn,
    last_query: Option<usize>,
    /// What it is at, and when that will be done.
    job: Option<(u64, Item<usize>)>,
}

pub struct Machine<'a> {
    scenario: &'a Scenario,
    world: &'a World,
    pub scheduler: Scheduler<usize>,
    workers: Vec<Worker>,
    /// Kept only where percentiles are wanted.
    latencies: Option<Latencies>,
}

/// The counts that J is made from.
#[derive(Clone, Copy, Default)]
pub struct Score {
    pub load: Load,
    worker_ns: f64,
    span_ns: f64,
}

impl Score {
    pub fn add(&mut self, seen: &Observation) {
        seen.queries.iter().for_each(|load| self.load.add(load));
        self.worker_ns += seen.span_ns() * seen.settings[Knob::Workers] as f64;
        self.span_ns += seen.span_ns();
    }

    pub fn cost(&self, target_ns: u64) -> f64 {
        let Load {
            latency_sum_ns,
            processed,
            offered,
            lost_by,
            ..
        } = self.load;
        cost(
            latency_sum_ns / processed.max(1) as f64,
            target_ns as f64,
            lost_by.total() as f64 / offered.max(1) as f64,
            self.worker_ns / self.span_ns,
        )
    }
}

impl<'a> Machine<'a> {
    pub fn new(scenario: &'a Scenario, world: &'a World, settings: Settings) -> Self {
        let mut scheduler = Scheduler::new(scenario.target_ns);
        (0..scenario.costs_ns.len()).for_each(|query| scheduler.open(query, 1, usize::MAX));
        scheduler.apply(settings, &Buffers::default());
        let workers = (0..2 * CORES).map(|_| Worker::default()).collect();
        Self {
            scenario,
            world,
            scheduler,
            workers,
            latencies: None,
        }
    }

    /// Offers a tick's packets at its end, and runs the workers until the next one's.
    pub fn tick(&mut self, tick: usize, cores: f64) {
        let (packets, now_ns) = (self.world.arrivals[tick], (tick as u64 + 1) * TICK_NS);
        let arrival = Arrival::new(packets, |slice| {
            now_ns - TICK_NS + TICK_NS * slice.start as u64 / packets as u64
        });
        self.scheduler.meter.arrive(packets, arrival);
        for query in 0..self.scenario.costs_ns.len() {
            if let packets @ 1.. = self.scheduler.offer(query, packets, false) {
                self.scheduler.push(Item {
                    query,
                    packets,
                    shed: 0,
                    arrival,
                    payload: tick,
                });
            }
        }
        let wanted = self.scheduler.settings()[Knob::Workers] as usize;
        (0..wanted).for_each(|worker| self.start(worker, now_ns, cores));
        let next_done = |workers: &[Worker]| {
            workers
                .iter()
                .enumerate()
                .filter_map(|(at, worker)| Some((worker.job.as_ref()?.0, at)))
                .min()
        };
        while let Some((done_ns, worker)) =
            next_done(&self.workers).filter(|&(done_ns, _)| done_ns < now_ns + TICK_NS)
        {
            let (
                _,
                Item {
                    query,
                    packets,
                    arrival,
                    ..
                },
            ) = self.workers[worker].job.take().expect("it has a job");
            self.scheduler.finish(query, packets, arrival, done_ns);
            if let Some(latencies) = &mut self.latencies {
                arrival
                    .slices(packets)
                    .for_each(|(due_ns, packets)| latencies.record(done_ns - due_ns, packets));
            }
            if worker < wanted {
                self.start(worker, done_ns, cores);
            } else {
                self.workers[worker].turn = Turn::default();
            }
        }
    }

    fn start(&mut self, at: usize, now_ns: u64, cores: f64) {
        let wanted = self.scheduler.settings()[Knob::Workers] as usize;
        let running = 1 + self
            .workers
            .iter()
            .filter(|worker| worker.job.is_some())
            .count();
        let worker = &mut self.workers[at];
        if worker.job.is_some() {
            return;
        }
        let Some(item) = self.scheduler.next(&mut worker.turn, now_ns) else {
            return;
        };
        let (noise, stall_ns) = self.world.luck[item.payload][item.query];
        let cold = 1.0 + COLD.1 * ((now_ns - item.arrival.first_ns()) as f64 / COLD.0).min(1.0);
        let switch_ns = if worker.last_query.replace(item.query) == Some(item.query) {
            0
        } else {
            SWITCH_NS
        };
        let cpu_ns = BATCH_NS
            + switch_ns as f64
            + item.packets as f64 * self.scenario.costs_ns[item.query] * f64::from(noise) * cold;
        // Workers that are woken together share the cores from the start.
        let sharing = running.max(
            wanted.min(
                running
                    + self
                        .scheduler
                        .loads()
                        .iter()
                        .filter(|load| load.waiting > 0)
                        .count(),
            ),
        );
        let busy_ns = (cpu_ns * (sharing as f64 / cores).max(1.0)
            + if item.packets > 0 {
                f64::from(stall_ns)
            } else {
                0.0
            }) as u64;
        let period = &mut self.scheduler.meter.period;
        period.queries[item.query].busy_ns += busy_ns;
        period.worker_cpu_ns += cpu_ns as u64;
        period.switch_ns += switch_ns;
        worker.job = Some((now_ns + busy_ns, item));
    }
}

impl Scenario {
    /// Each phase's ticks and cores.
    pub fn spans(&self) -> impl Iterator<Item = (Range<usize>, f64)> {
        self.phases.iter().scan(0, |first, phase| {
            Some((
                std::mem::replace(first, *first + phase.ticks)..*first,
                phase.cores,
            ))
        })
    }
}

/// A tuner's report, and its J in each phase.
pub fn simulate(
    scenario: &Scenario,
    world: &World,
    name: TunerName,
    learning: Learning,
) -> (Report, Vec<f64>) {
    let mut tuner = name.build(world.seed, CORES as f64, learning);
    let mut machine = Machine::new(scenario, world, scenario.start);
    machine.latencies = Some(Latencies::default());
    let mut report = Report {
        version: 1,
        tuner: name.as_str(),
        target_ns: Some(scenario.target_ns),
        ..Report::default()
    };
    // The tuner is not told where phases end, so each is scored from the running totals.
    let (mut total, mut before, mut costs) = (Score::default(), Score::default(), Vec::new());
    for (ticks, cores) in scenario.spans() {
        for tick in ticks {
            machine.tick(tick, cores);
            let (now_ns, seen) = (
                (tick as u64 + 1) * TICK_NS,
                &mut machine.scheduler.meter.period,
            );
            seen.end_ns = now_ns;
            // The engine's control thread looks about this often.
            if scenario.period_ns.map_or_else(
                || tick % 12 == 0 && tuner.is_due(seen),
                |period_ns| now_ns - seen.start_ns >= period_ns,
            ) {
                let (seen, latencies) = (
                    machine.scheduler.meter.take(now_ns),
                    machine
                        .latencies
                        .replace(Latencies::default())
                        .unwrap_or_default(),
                );
                let decision = tuner.decide(&seen, &scenario.range);
                machine
                    .scheduler
                    .apply(decision.settings, &decision.buffers);
                let period = Period::new(&seen, std::iter::repeat(""), latencies.at(0.99));
                report.periods.push(Period {
                    reason: decision.reason,
                    odds: decision.odds,
                    keep_all: decision.keep_all,
                    ..period
                });
                report.latencies.add(&latencies);
                report.duration_s = now_ns as f64 / 1e9;
                total.add(&seen);
            }
        }
        let mut now = total;
        now.add(&machine.scheduler.meter.period);
        costs.push(
            now.since(&std::mem::replace(&mut before, now))
                .cost(scenario.target_ns),
        );
    }
    (report, costs)
}

impl Score {
    fn since(mut self, before: &Self) -> Self {
        self.load.offered -= before.load.offered;
        self.load.processed -= before.load.processed;
        self.load.lost_by.buffer -= before.load.lost_by.buffer;
        self.load.lost_by.suspended -= before.load.lost_by.suspended;
        self.load.latency_sum_ns -= before.load.latency_sum_ns;
        Self {
            worker_ns: self.worker_ns - before.worker_ns,
            span_ns: self.span_ns - before.span_ns,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(scenario: usize, name: TunerName, seed: u64) -> (Report, Vec<f64>) {
        let scenario = &Scenario::all(6.0, 50_000_000, None)[scenario];
        simulate(scenario, &scenario.draw(seed), name, Learning::default())
    }

    #[test]
    fn a_seed_replays_a_run() {
        assert_eq!(run(1, TunerName::Paper, 3).1, run(1, TunerName::Paper, 3).1);
        assert_ne!(run(1, TunerName::Paper, 3).1, run(1, TunerName::Paper, 4).1);
    }

    #[test]
    fn pursuit_holds_the_target_where_the_untuned_start_does_not() {
        for scenario in [0, 2] {
            let on_target = |name| Report::on_target(&run(scenario, name, 1).0.periods, 50_000_000);
            let [tuned, untuned] = [TunerName::Pursuit, TunerName::Off].map(on_target);
            assert!(
                tuned > 0.9 && untuned < 0.8,
                "scenario {scenario}: {tuned} and {untuned}"
            );
        }
    }

    #[test]
    fn the_hive_holds_the_target_and_costs_less_than_the_untuned_start() {
        for scenario in [0, 2] {
            let [(report, costs), (_, untuned)] =
                [TunerName::Hive, TunerName::Off].map(|name| run(scenario, name, 1));
            assert!(
                Report::on_target(&report.periods, 50_000_000) > 0.8,
                "scenario {scenario}"
            );
            assert!(
                costs.iter().sum::<f64>() < untuned.iter().sum(),
                "scenario {scenario}"
            );
        }
    }

    #[test]
    fn pursuit_parks_workers_in_a_light_phase_and_wakes_them_after() {
        let (report, _) = run(2, TunerName::Pursuit, 1);
        let workers_at = |time_s: f64| {
            report
                .periods
                .iter()
                .find(|period| period.end_s > time_s)
                .unwrap()
                .workers
        };
        assert!(workers_at(1.8) <= 2 && workers_at(2.5) == 4);
    }
}
