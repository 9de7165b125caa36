//! Failures on real threads: in one query, and on each kind of thread.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Config, Mode, OnPeriod, Outcome, Run, RunHandle};
use crate::column::Table;
use crate::control::qos::GivenSettings;
use crate::input::source::{Input, Pace};
use crate::memory::Pool;
use crate::output::sink::{Sink, Sinks};
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};
use crate::streams;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/sample.pcap");
const HEALTHY: &str = "CREATE VIEW healthy AS SELECT len FROM packets;";
const OVERFLOWS: &str = "CREATE VIEW bad AS SELECT max(len * 4000000000000000000) FROM packets;";

#[derive(Clone, Copy, Default)]
struct Written {
    rows: u64,
    finishes: u64,
}

type Outputs = Arc<Mutex<HashMap<String, Written>>>;

/// Counts its rows, and panics on the first if its query is called `panics`.
struct CountingSink {
    name: String,
    outputs: Outputs,
}

impl Sink for CountingSink {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        assert_ne!(self.name, "panics", "on purpose");
        self.outputs
            .lock()
            .entry(self.name.clone())
            .or_default()
            .rows += rows.rows as u64;
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.outputs
            .lock()
            .entry(self.name.clone())
            .or_default()
            .finishes += 1;
        Ok(())
    }
}

fn queries(sql: &str) -> Vec<Query> {
    let script = Script {
        name: "q".into(),
        origin: "q".into(),
        text: sql.into(),
    };
    compile_all(&[script], &streams::over_packets()).unwrap()
}

fn start(config: Config, sql: &str, on_period: OnPeriod) -> (Run, Outputs) {
    let outputs = Outputs::default();
    let shared = outputs.clone();
    let sinks: Sinks = Box::new(move |query| {
        Ok(Box::new(CountingSink {
            name: query.name.clone(),
            outputs: shared.clone(),
        }))
    });
    let config = Config {
        inputs: vec![Input::Path(SAMPLE.into())],
        ..config
    };
    (
        Run::start_watched(config, queries(sql), sinks, || Ok(on_period)).unwrap(),
        outputs,
    )
}

fn run(config: Config, sql: &str) -> (Outcome, Outputs) {
    let (run, outputs) = start(config, sql, Box::new(|_, _| Ok(())));
    (run.finish(), outputs)
}

/// A run that ends only when something ends it.
fn endless() -> Config {
    Config {
        mode: Mode::Paced(Pace::Speed(100.0)),
        looping: true,
        ..Config::default()
    }
}

fn assert_finished_and_counted(outcome: &Outcome, outputs: &Outputs) {
    for query in &outcome.report.queries {
        assert_eq!(outputs.lock()[&query.name].finishes, 1, "{}", query.name);
        assert_eq!(query.offered, outcome.counts.read, "{}", query.name);
        assert_eq!(
            query.offered,
            query.processed + query.lost,
            "{}",
            query.name
        );
    }
}

#[test]
fn a_query_that_fails_leaves_the_others_all_their_rows() {
    for workers in [1, 2, 5] {
        let held = GivenSettings {
            quantum_ns: None,
            buffer: Some(100),
            workers: Some(workers),
        };
        let (outcome, outputs) = run(
            Config {
                held,
                ..Config::default()
            },
            &format!("{OVERFLOWS}{HEALTHY}"),
        );
        let [bad, healthy] = &outcome.report.queries[..] else {
            panic!("there are two queries")
        };
        assert!(outcome.failure.is_none());
        assert!(bad.error.as_ref().unwrap().contains("overflow"));
        assert_eq!(bad.lost_by.failed, outcome.counts.read);
        assert_eq!((healthy.error.as_ref(), healthy.lost), (None, 0));
        assert!(
            outcome.counts.read > 1_000 && outputs.lock()["healthy"].rows == outcome.counts.read
        );
        assert_finished_and_counted(&outcome, &outputs);
    }
}

#[test]
fn an_endless_run_ends_when_every_query_has_failed_or_met_its_limit() {
    let at_top_speed = Config {
        mode: Mode::TopSpeed,
        ..endless()
    };
    for config in [endless(), at_top_speed] {
        let (outcome, outputs) = run(
            config,
            &format!("{OVERFLOWS} SELECT len FROM packets LIMIT 3"),
        );
        assert!(
            outcome
                .first_error()
                .unwrap()
                .to_string()
                .starts_with("query bad: ")
        );
        assert_eq!(outputs.lock()["q"].rows, 3);
        assert_finished_and_counted(&outcome, &outputs);
    }
}

#[test]
fn a_failed_query_is_finished_and_reported_while_the_run_goes_on_and_a_reload_starts_it_again() {
    let sql = format!("{OVERFLOWS}{HEALTHY}");
    let (run, outputs) = start(endless(), &sql, Box::new(|_, _| Ok(())));
    while outputs
        .lock()
        .get("bad")
        .is_none_or(|written| written.finishes == 0)
    {
        assert!(!run.wait(Duration::from_millis(1)));
    }
    assert!(run.snapshot(0).queries[0].error.is_some());
    assert_eq!(run.reload(queries(&sql)).unwrap(), (1, 0));
    run.stop();
    assert!(run.finish().first_error().is_some());
    assert_eq!(outputs.lock()["bad"].finishes, 2);
}

#[test]
fn a_query_frees_its_state_with_its_last_job() {
    let pool = Pool::unlimited();
    let config = Config {
        pool: Some(pool.clone()),
        ..Config::default()
    };
    let sql = "SELECT sum(len) OVER (PARTITION BY tcp_seq ORDER BY ts) FROM tcp";
    let (run, outputs) = start(config, sql, Box::new(|_, _| Ok(())));
    run.finish();
    assert!(outputs.lock()["q"].rows > 1_000);
    assert_eq!(pool.used_bytes(), 0);
}

#[test]
fn a_panic_on_a_worker_fails_the_run_with_every_output_finished() {
    let (outcome, outputs) = run(
        endless(),
        &format!("{HEALTHY} CREATE VIEW panics AS SELECT len FROM packets"),
    );
    assert!(
        outcome
            .failure
            .as_ref()
            .unwrap()
            .to_string()
            .contains("the worker thread panicked")
    );
    assert_finished_and_counted(&outcome, &outputs);
}

#[test]
fn a_panic_on_the_control_thread_fails_the_run_with_every_output_finished() {
    let (run, outputs) = start(endless(), HEALTHY, Box::new(|_, _| panic!("on purpose")));
    let outcome = run.finish();
    assert_eq!(
        outcome.failure.as_ref().unwrap().to_string(),
        "the control thread panicked: on purpose"
    );
    assert_finished_and_counted(&outcome, &outputs);
}
