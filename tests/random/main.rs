//! Random queries over random traces must give the rows of a slow and obvious evaluator, in its order, however the
//! engine is set. `WEIRQ_ROUNDS=100 cargo test --test random` searches for longer.

mod aggregate;
#[path = "../common/mod.rs"]
mod common;
mod dice;
mod expr;
mod faults;
mod group;
mod join;
mod over;
mod query;
mod relation;
mod row;
mod trace;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value as Json;

use self::common::agents::Agent;
use self::dice::Dice;
use self::query::Queries;
use self::relation::Relation;
use self::row::{NAMES, Value};
use self::trace::{LATENESS_MS, Trace};

const PACKETS: usize = 120;

fn seeds(first: u64, each_round: u64) -> std::ops::Range<u64> {
    first
        ..first
            + each_round * std::env::var("WEIRQ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Queries, with their answers, over one input or two.
struct Case {
    seed: u64,
    trace: Trace,
    queries: Vec<Relation>,
}

impl Case {
    fn new(seed: u64, queries: usize) -> Self {
        let dice = &mut Dice::new(seed);
        let trace = Trace::random(dice, 1 + seed as usize % 2, PACKETS);
        let queries = (0..queries)
            .map(|_| {
                Queries {
                    dice,
                    packets: &trace.packets,
                }
                .any()
            })
            .collect();
        Self {
            seed,
            trace,
            queries,
        }
    }

    /// Runs all the queries at once, checks their rows, and gives the report.
    fn check(&self, flags: &str) -> Json {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
        for (at, query) in self.queries.iter().enumerate() {
            let sql = format!(
                "SELECT epoch_ns(t) t, epoch_ns(e) e, a, b, f, s, h FROM ({}) q",
                query.sql
            );
            fs::write(path(&format!("v{at}.sql")), sql).unwrap();
        }
        let settings = format!("run --format json --lateness {LATENESS_MS}ms {flags}");
        let mut args = Vec::from_iter(settings.split_whitespace().map(String::from));
        args.extend(["-q".into(), path("")]);
        let files = Vec::from_iter((0..self.trace.files.len()).map(|at| path(&at.to_string())));
        files
            .iter()
            .zip(&self.trace.files)
            .for_each(|(path, file)| fs::write(path, file).unwrap());
        let taps = if flags.contains("--move-every") {
            Agent::taps(&files)
        } else {
            Vec::new()
        };
        args.extend(if taps.is_empty() {
            files.iter().map(|file| format!("--read={file}")).collect()
        } else {
            Agent::flags(&taps)
        });
        let (report, ran) = common::report(&Vec::from_iter(args.iter().map(String::as_str)), b"");

        let context = format!("seed {}, {flags}", self.seed);
        let late = self
            .trace
            .packets
            .iter()
            .filter(|packet| packet.is_late())
            .count();
        assert_eq!(report["packets"]["late"], late, "{context}");
        assert!(
            report["queries"]
                .as_array()
                .unwrap()
                .iter()
                .all(|query| query["lost"] == 0),
            "{context}: a loss"
        );
        let printed = Vec::from_iter(
            ran.stdout
                .lines()
                .map(|line| serde_json::from_str::<Json>(line).unwrap()),
        );
        for (at, query) in self.queries.iter().enumerate() {
            let name = format!("v{at}");
            let mut found = printed
                .iter()
                .filter(|row| row["_query"] == name)
                .map(|row| NAMES.map(|name| &row[name]));
            for (at, row) in query.rows.iter().enumerate() {
                let expected = Vec::from_iter(row.values.iter().map(json));
                let found = found.next().map(Vec::from);
                assert_eq!(
                    found,
                    Some(expected.iter().collect()),
                    "{context}, row {at} of\n{}",
                    query.sql
                );
            }
            assert_eq!(
                found.next(),
                None,
                "{context}, a row too many from\n{}",
                query.sql
            );
        }
        report
    }
}

fn json(value: &Value) -> Json {
    match value {
        Value::Int(value) => (*value).into(),
        Value::Bool(value) => (*value).into(),
        other => other.text().into(),
    }
}

#[test]
fn rows_do_not_depend_on_workers_or_batches() {
    let mut answered = Vec::new();
    for seed in seeds(0, 4) {
        let case = Case::new(seed, 50);
        answered.extend(case.queries.iter().map(|query| query.rows.len() > 1));
        for flags in [
            "--workers 1 --buffer 1",
            "--workers 3 --buffer 7",
            "--workers 2",
            "--workers 6",
        ] {
            case.check(flags);
        }
    }
    assert!(
        answered.iter().filter(|&&has_rows| has_rows).count() > answered.len() / 2,
        "empty answers prove little"
    );
}

/// A paced run uses the plan that can sample, even while nothing is lost.
#[test]
fn rows_do_not_depend_on_pacing() {
    for seed in seeds(3 << 32, 4) {
        Case::new(seed, 100).check("--pps 100000 --tuner off --buffer 100000");
    }
}

#[cfg(feature = "agents")]
#[test]
fn rows_do_not_depend_on_taps_or_moves() {
    for seed in seeds(2 << 32, 4) {
        Case::new(seed, 30).check("--pps 100 --tuner off --buffer 100000 --move-every 100ms");
    }
}

#[test]
fn rows_do_not_depend_on_settings_that_move_during_a_run() {
    let mut moved = BTreeSet::new();
    for seed in seeds(1 << 32, 4) {
        let tuning = "--tuner random --period 1ms --start quantum=20us --buffer 100000";
        let report = Case::new(seed, 15).check(&format!("--pps 400 {tuning} --seed {seed}"));
        let periods = report["periods"].as_array().unwrap();
        let has_moved = |setting: &&str| {
            periods
                .iter()
                .any(|period| period[setting] != periods[0][setting])
        };
        moved.extend(["quantum_ns", "workers"].into_iter().filter(has_moved));
    }
    assert!(moved.contains("quantum_ns"));
    assert!(moved.contains("workers") || std::thread::available_parallelism().unwrap().get() == 1);
}
