//! One tuner through one scenario, as the engine's control thread would run it.

use super::machine::Machine;
use super::scenario::{CORES, Scenario, TICK_NS, World};
use crate::control::admit::max_gather_ns;
use crate::control::qos::{Period, Report, Score, Settings};
use crate::control::tune::{Control, Learning, TunerName};

/// The tuner is asked whether the period is over once in this many ticks, about as often as the engine asks.
const CHECK_TICKS: usize = 13;

/// What is run through the scenarios.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contestant {
    Tuner(TunerName),
    Control(Control),
}

impl Contestant {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tuner(name) => name.as_str(),
            Self::Control(control) => control.as_str(),
        }
    }
}

/// A contestant's report, and its cost J in each phase.
pub fn simulate(
    scenario: &Scenario,
    world: &World,
    contestant: Contestant,
    learning: Learning,
) -> (Report, Vec<f64>) {
    let mut tuner = match contestant {
        Contestant::Tuner(name) => name.build(world.seed, CORES as f64, learning),
        Contestant::Control(control) => control.build(world.seed, CORES as f64),
    };
    let bounds = scenario.bounds();
    let mut start = scenario.start;
    if contestant == Contestant::Control(Control::AdmissionAlone) {
        // As a real run starts: with the longest batches, and a buffer that only the target limits.
        start = Settings {
            quantum_ns: max_gather_ns(scenario.target_ns),
            buffer: bounds.max.buffer,
            ..start
        };
    }
    let mut machine = Machine::new(scenario, world, 0, start, tuner.holds_target());
    machine.keep_latencies();
    let mut report = Report {
        version: 1,
        tuner: contestant.as_str(),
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
            let decision = tuner.decide(&observation, &bounds);
            machine.apply(decision.settings);

            report.periods.push(Period {
                reason: decision.reason,
                probabilities: decision.probabilities,
                keep_all: decision.keep_all,
                ..Period::new(&observation, std::iter::repeat(""), latencies.at(0.99))
            });
            report.latencies.add(&latencies);
            report.duration_s = now_ns as f64 / 1e9;
            ended_periods.add(&Score::of(&observation));
            period_start_ns = now_ns;
        }
        let mut so_far = ended_periods;
        so_far.add(&Score::of(&machine.observe(now_ns)));
        costs.push(so_far.since(&earlier_phases).cost());
        earlier_phases = so_far;
    }
    (report, costs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_for(
        seconds: f64,
        scenario: &str,
        contestant: Contestant,
        seed: u64,
    ) -> (Report, Vec<f64>) {
        let scenarios = Scenario::all(seconds, 50_000_000, None);
        let scenario = scenarios
            .iter()
            .find(|known| known.name == scenario)
            .unwrap();
        simulate(
            scenario,
            &scenario.draw(seed),
            contestant,
            Learning::default(),
        )
    }

    fn run(scenario: &str, name: TunerName, seed: u64) -> (Report, Vec<f64>) {
        run_for(6.0, scenario, Contestant::Tuner(name), seed)
    }

    #[test]
    fn learning_beats_the_frozen_model_where_that_is_wrong() {
        for scenario in ["costly switches", "contention", "cold buffers"] {
            let cost = |contestant| run_for(20.0, scenario, contestant, 1).1[0];
            let learned = cost(Contestant::Tuner(TunerName::Pursuit));
            let frozen = cost(Contestant::Control(Control::Frozen));
            assert!(
                learned < frozen - 0.05,
                "{scenario}: {learned} and {frozen}"
            );
        }
    }

    #[test]
    fn nothing_is_lost_to_stalls_or_while_learning_at_a_light_load() {
        for scenario in ["stalls", "fast engine"] {
            let (report, _) = run(scenario, TunerName::Pursuit, 1);
            let lost: u64 = report.periods.iter().map(|period| period.lost).sum();
            assert_eq!(lost, 0, "{scenario}");
        }
    }

    #[test]
    fn sampling_ends_within_a_second_of_an_overload() {
        let (report, _) = run("phases", TunerName::Pursuit, 1);
        let last_loss = report
            .periods
            .iter()
            .rfind(|period| period.lost > 0)
            .unwrap();
        assert!((4.0..5.0).contains(&last_loss.end_s), "{}", last_loss.end_s);
    }

    #[test]
    fn a_high_priority_loses_nothing_in_an_overload() {
        let (report, _) = run("priorities", TunerName::Pursuit, 1);
        // In the second half, the two of high priority nearly fill the machine by themselves.
        let first_half = || report.periods.iter().filter(|period| period.end_s < 3.0);
        let lost_by =
            |query: usize| -> u64 { first_half().map(|period| period.queries[query].lost).sum() };
        assert_eq!([lost_by(3), lost_by(5)], [0, 0]);
        assert!(lost_by(1) > 0);
    }

    #[test]
    fn a_seed_replays_a_run() {
        assert_eq!(
            run("bursts", TunerName::Paper, 3).1,
            run("bursts", TunerName::Paper, 3).1
        );
        assert_ne!(
            run("bursts", TunerName::Paper, 3).1,
            run("bursts", TunerName::Paper, 4).1
        );
    }

    #[test]
    fn pursuit_holds_the_target_where_the_untuned_start_does_not() {
        for scenario in ["overload", "phases"] {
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
        for scenario in ["overload", "phases"] {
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
        let (report, _) = run("phases", TunerName::Pursuit, 1);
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
