//! One tuner through one scenario, as the engine's control thread would run it.

use super::machine::Machine;
use super::scenario::{CORES, Scenario, TICK_NS, World};
use super::score::Score;
use crate::control::qos::{Period, Report};
use crate::control::tune::{Learning, TunerName};

/// The tuner is asked whether the period is over once in this many ticks, about as often as the engine asks.
const CHECK_TICKS: usize = 12;

/// A tuner's report, and its cost J in each phase.
pub fn simulate(
    scenario: &Scenario,
    world: &World,
    name: TunerName,
    learning: Learning,
) -> (Report, Vec<f64>) {
    let mut tuner = name.build(world.seed, CORES as f64, learning);
    let mut machine = Machine::new(scenario, world, scenario.start);
    machine.keep_latencies();
    let mut report = Report {
        version: 1,
        tuner: name.as_str(),
        target_ns: Some(scenario.target_ns),
        ..Report::default()
    };

    // The tuner is not told where phases end, so a phase is scored as the difference of two running totals.
    let mut ended_periods = Score::default();
    let mut earlier_phases = Score::default();
    let mut costs = Vec::new();
    let mut period_start_ns = 0;
    let mut now_ns = 0;
    for phase in scenario.phase_spans() {
        for tick in phase.ticks {
            machine.tick(tick, phase.cores);
            now_ns = (tick as u64 + 1) * TICK_NS;
            let is_due = match scenario.period_ns {
                Some(period_ns) => now_ns - period_start_ns >= period_ns,
                None => tick % CHECK_TICKS == 0 && tuner.is_due(&machine.observe(now_ns)),
            };
            if !is_due {
                continue;
            }

            let observation = machine.end_period(now_ns);
            let latencies = machine.take_latencies();
            let decision = tuner.decide(&observation, &scenario.bounds);
            machine.apply(decision.settings, &decision.buffers);

            report.periods.push(Period {
                reason: decision.reason,
                probabilities: decision.probabilities,
                keep_all: decision.keep_all,
                ..Period::new(&observation, std::iter::repeat(""), latencies.at(0.99))
            });
            report.latencies.add(&latencies);
            report.duration_s = now_ns as f64 / 1e9;
            ended_periods.add(&observation);
            period_start_ns = now_ns;
        }
        let mut so_far = ended_periods;
        so_far.add(&machine.observe(now_ns));
        costs.push(so_far.since(&earlier_phases).cost(scenario.target_ns));
        earlier_phases = so_far;
    }
    (report, costs)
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
