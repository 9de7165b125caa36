//! A new stream needs only a schema in a catalog, and a [`Source`] for its batches.
//!
//! These tests add two streams that have nothing to do with packets, and run SQL over them with no
//! more than what `query` exports.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::catalog::{
    Catalog, Emit, Field, NUMBER, ON_TIME, POSITION, RowOrder, Source, Stream, TS,
};
use crate::column::text::to_string;
use crate::column::time::END;
use crate::column::{Cell, Table, Type, float_to_word};
use crate::memory::{Account, Pool};
use crate::query::exec::{JobConditions, OrderedStage, ParallelOutput};
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};

const SECOND_NS: i64 = 1_000_000_000;

fn catalog() -> Catalog {
    let reading_fields = [
        Field::new("sensor", Type::Text, "where the sensor is"),
        Field::new("battery", Type::Int, "its charge, in percent"),
        Field::new("celsius", Type::Float, "the temperature"),
    ];
    let alarm_fields = [
        Field::new("sensor", Type::Text, "where the alarm was raised"),
        Field::new("reason", Type::Text, "why"),
    ];
    let mut catalog = Catalog::default();
    catalog.register(Stream::new("readings", reading_fields));
    catalog.register(Stream::new("alarms", alarm_fields));
    catalog
}

/// A row of either stream.
struct Event {
    stream: &'static str,
    time_ns: i64,
    /// The values of the stream's own columns, in the order of its schema.
    own_cells: Vec<Cell<'static>>,
}

fn reading(second: i64, sensor: &'static str, battery: i64, celsius: f64) -> Event {
    Event {
        stream: "readings",
        time_ns: second * SECOND_NS,
        own_cells: vec![
            Cell::Bytes(sensor.as_bytes()),
            Cell::Word(battery),
            Cell::Word(float_to_word(celsius)),
        ],
    }
}

fn alarm(second: i64, sensor: &'static str, reason: &'static str) -> Event {
    Event {
        stream: "alarms",
        time_ns: second * SECOND_NS,
        own_cells: vec![
            Cell::Bytes(sensor.as_bytes()),
            Cell::Bytes(reason.as_bytes()),
        ],
    }
}

impl Event {
    /// The value at a position of the schema. No event is late.
    fn cell(&self, position: usize) -> Cell<'static> {
        match position {
            // No two events share a time, so it does as their number too.
            POSITION | ON_TIME | NUMBER | TS => Cell::Word(self.time_ns),
            own => self.own_cells[own - (TS + 1)],
        }
    }
}

struct Batch {
    /// In order of time.
    events: Vec<Event>,
    /// No later batch has an event before this.
    watermark: i64,
    /// Each column that a scan has asked for and that SQL can name, as `stream.column`.
    asked_for: RefCell<BTreeSet<String>>,
}

impl Source for Batch {
    fn scan(
        &self,
        stream: &Stream,
        positions: &[usize],
        _: RowOrder,
        emit: Emit<'_>,
    ) -> crate::error::Result<()> {
        let mut events: Vec<&Event> = self.events.iter().collect();
        events.retain(|event| event.stream == stream.name());
        if events.is_empty() {
            return Ok(());
        }
        let mut columns = Vec::new();
        for &position in positions {
            columns.push(events.iter().map(|event| event.cell(position)).collect());
            if position >= TS {
                let name = format!("{}.{}", stream.name(), stream.fields()[position].name);
                self.asked_for.borrow_mut().insert(name);
            }
        }
        emit(Table::new(events.len(), columns))
    }
}

/// Two batches, which cut the first ten seconds in two.
fn batches() -> [Batch; 2] {
    let first = Batch {
        events: vec![
            reading(1, "attic", 90, 20.5),
            reading(2, "cellar", 40, 11.0),
            reading(4, "attic", 89, 21.5),
            alarm(5, "attic", "smoke"),
        ],
        watermark: 5 * SECOND_NS,
        asked_for: RefCell::default(),
    };
    let second = Batch {
        events: vec![
            reading(7, "attic", 88, 30.0),
            alarm(9, "cellar", "water"),
            reading(12, "cellar", 39, 10.5),
            reading(18, "attic", 87, 24.0),
        ],
        watermark: 18 * SECOND_NS,
        asked_for: RefCell::default(),
    };
    [first, second]
}

fn compile(sql: &str) -> crate::error::Result<Vec<Query>> {
    let script = Script {
        name: "test".into(),
        origin: "test.sql".into(),
        text: sql.into(),
    };
    compile_all(&[script], &catalog())
}

/// What a query did with [`batches`].
struct Outcome {
    column_names: Vec<String>,
    /// The rows that came out after each batch, and then those that came out at the end of the
    /// input. A row's values are separated by spaces.
    rows_by_step: Vec<Vec<String>>,
    /// The columns that it asked the batches for, sorted.
    asked_for: Vec<String>,
}

impl Outcome {
    fn rows(&self) -> Vec<String> {
        self.rows_by_step.concat()
    }
}

/// Runs the last query of a script.
fn run(sql: &str) -> Outcome {
    let query = compile(sql).unwrap().pop().unwrap();
    let memory = Account::for_query(&Pool::unlimited());
    let (parallel, mut ordered) = OrderedStage::build(&query.plan, None, &memory);
    let mut rows_by_step = Vec::new();
    let mut asked_for = BTreeSet::new();
    for batch in batches() {
        let output = parallel.run(&batch).unwrap();
        rows_by_step.push(advance(&query, &mut ordered, output, batch.watermark));
        asked_for.extend(batch.asked_for.into_inner());
    }
    rows_by_step.push(advance(
        &query,
        &mut ordered,
        ParallelOutput::default(),
        END,
    ));
    Outcome {
        column_names: query
            .outputs
            .into_iter()
            .map(|output| output.name)
            .collect(),
        rows_by_step,
        asked_for: asked_for.into_iter().collect(),
    }
}

/// The rows that one step of the ordered stage gives, as text.
fn advance(
    query: &Query,
    stage: &mut OrderedStage,
    output: ParallelOutput,
    watermark: i64,
) -> Vec<String> {
    let mut rows = Vec::new();
    let mut emit = |table: Table| {
        for row in 0..table.rows {
            let mut values = Vec::new();
            for (output, column) in query.outputs.iter().zip(&table.columns) {
                values.push(show(output.kind, column.cell(row)));
            }
            rows.push(values.join(" "));
        }
        Ok(())
    };
    stage
        .advance(output, watermark, JobConditions::default(), &mut emit)
        .unwrap();
    rows
}

/// A value as text. A time is shown as its seconds, to keep the expected rows short.
fn show(kind: Type, cell: Cell<'_>) -> String {
    match (kind, cell) {
        (_, Cell::Null) => "NULL".into(),
        (Type::Time, Cell::Word(time_ns)) => format!("{}s", time_ns as f64 / SECOND_NS as f64),
        _ => to_string(kind, cell),
    }
}

fn diagnostic(sql: &str) -> String {
    compile(sql).unwrap_err().to_string()
}

#[test]
fn select_star_gives_the_time_and_the_streams_own_columns() {
    let outcome = run("SELECT * FROM readings");
    assert_eq!(outcome.column_names, ["ts", "sensor", "battery", "celsius"]);
    assert_eq!(
        outcome.rows(),
        [
            "1s attic 90 20.5",
            "2s cellar 40 11.0",
            "4s attic 89 21.5",
            "7s attic 88 30.0",
            "12s cellar 39 10.5",
            "18s attic 87 24.0",
        ]
    );
}

#[test]
fn a_filter_reads_text_integers_and_floats() {
    let outcome = run(
        "SELECT ts, celsius FROM readings WHERE sensor = 'attic' AND battery > 87 AND celsius > 21",
    );
    assert_eq!(outcome.rows(), ["4s 21.5", "7s 30.0"]);
}

#[test]
fn a_tumbling_window_spans_batches_and_closes_with_the_watermark() {
    let outcome = run(
        "SELECT window_start, sensor, count(*), min(battery), avg(celsius)
         FROM TUMBLE(readings, ts, INTERVAL '10' SECOND)
         GROUP BY window_start, sensor",
    );
    assert!(outcome.rows_by_step[0].is_empty());
    assert_eq!(
        outcome.rows_by_step[1],
        ["0s attic 3 88 24.0", "0s cellar 1 40 11.0"]
    );
    assert_eq!(
        outcome.rows_by_step[2],
        ["10s attic 1 87 24.0", "10s cellar 1 39 10.5"]
    );
}

#[test]
fn a_session_ends_after_its_gap() {
    let outcome = run(
        "SELECT sensor, window_start, window_end, count(*), last(celsius)
         FROM SESSION(readings, ts, INTERVAL '4' SECOND)
         GROUP BY window_start, sensor",
    );
    assert_eq!(
        outcome.rows(),
        [
            "cellar 2s 6s 1 11.0",
            "attic 1s 11s 3 30.0",
            "cellar 12s 16s 1 10.5",
            "attic 18s 22s 1 24.0",
        ]
    );
}

#[test]
fn an_over_call_looks_back_into_an_earlier_batch() {
    let outcome = run(
        "SELECT ts, sensor, celsius - lag(celsius) OVER (PARTITION BY sensor ORDER BY ts)
         FROM readings",
    );
    assert_eq!(
        outcome.rows(),
        [
            "1s attic NULL",
            "2s cellar NULL",
            "4s attic 1.0",
            "7s attic 8.5",
            "12s cellar -0.5",
            "18s attic -6.0",
        ]
    );
}

#[test]
fn streams_with_different_schemas_join() {
    let outcome = run("SELECT a.ts, reason, r.ts, celsius
         FROM alarms a JOIN readings r
           ON a.sensor = r.sensor
          AND r.ts BETWEEN a.ts - INTERVAL '3' SECOND AND a.ts + INTERVAL '3' SECOND");
    assert_eq!(
        outcome.rows(),
        ["5s smoke 4s 21.5", "5s smoke 7s 30.0", "9s water 12s 10.5"]
    );
    assert_eq!(
        outcome.asked_for,
        [
            "alarms.reason",
            "alarms.sensor",
            "alarms.ts",
            "readings.celsius",
            "readings.sensor",
            "readings.ts"
        ]
    );
}

#[test]
fn a_source_is_asked_only_for_the_columns_that_a_query_needs() {
    let filtered = run("SELECT sensor FROM readings WHERE battery < 50");
    assert_eq!(filtered.asked_for, ["readings.battery", "readings.sensor"]);

    let nested = run("SELECT max(celsius) FROM (SELECT * FROM readings)");
    assert_eq!(nested.asked_for, ["readings.celsius"]);

    let counted = run("SELECT count(*) FROM readings");
    assert_eq!(counted.rows(), ["6"]);
    assert!(counted.asked_for.is_empty());
}

#[test]
fn a_with_name_wins_over_a_stream() {
    let outcome = run(
        "WITH alarms AS (SELECT sensor, battery FROM readings WHERE battery < 50)
         SELECT * FROM alarms",
    );
    assert_eq!(outcome.rows(), ["cellar 40", "cellar 39"]);
}

#[test]
fn a_view_wins_over_a_stream() {
    let outcome = run(
        "CREATE VIEW readings AS SELECT celsius FROM readings WHERE celsius > 22;
         SELECT * FROM readings",
    );
    assert_eq!(outcome.rows(), ["30.0", "24.0"]);
}

#[test]
fn an_unknown_column_is_compared_with_the_streams_own() {
    let misspelt = diagnostic("SELECT celcius FROM readings");
    assert!(
        misspelt.starts_with("there is no column `celcius`"),
        "{misspelt}"
    );
    assert!(misspelt.contains("test.sql:1:8"), "{misspelt}");
    assert!(misspelt.ends_with("did you mean `celsius`?"), "{misspelt}");

    // This name has a synonym among the columns of packets, which is of no use here.
    let foreign = diagnostic("SELECT sport FROM alarms");
    assert!(
        foreign.starts_with("there is no column `sport`"),
        "{foreign}"
    );
    assert!(
        foreign.ends_with("there are: ts, sensor, reason"),
        "{foreign}"
    );
}

#[test]
fn an_unknown_stream_is_compared_with_those_of_the_catalog() {
    let misspelt = diagnostic("SELECT * FROM reading");
    assert!(
        misspelt.starts_with("there is no stream `reading`"),
        "{misspelt}"
    );
    assert!(misspelt.contains("test.sql:1:15"), "{misspelt}");
    assert!(misspelt.ends_with("did you mean `readings`?"), "{misspelt}");

    let absent = diagnostic("SELECT * FROM packets");
    assert!(
        absent.starts_with("there is no stream `packets`"),
        "{absent}"
    );
    assert!(absent.ends_with("there are: readings, alarms"), "{absent}");
}

#[test]
fn a_join_bound_of_the_least_integer_is_too_wide_to_count() {
    let message = diagnostic(
        "SELECT reason FROM alarms a JOIN readings r
         ON a.ts - INTERVAL '9223372036854775807 nanoseconds' - INTERVAL '1 nanosecond' = r.ts",
    );
    assert!(
        message.starts_with("this join has no bound in time"),
        "{message}"
    );
}
