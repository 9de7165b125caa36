//! Every kind of operator charges the pool, is refused when that is small, and returns all that it took.

use std::sync::Arc;

use crate::catalog::{Catalog, Emit, Field, RowOrder, Source, Stream, TS};
use crate::column::time::END;
use crate::column::{Cell, Column, Table, Type};
use crate::error::Result;
use crate::memory::{Account, Pool};
use crate::query::exec::{JobConditions, OrderedStage, ParallelOutput};
use crate::query::sql::{Script, compile_all};

const BATCHES: usize = 48;
const BATCH_ROWS: usize = 1000;

/// It fits the intermediate tables of a batch, and the state of none of [`HUNGRY_QUERIES`].
const SMALL_CEILING_BYTES: u64 = 384 << 10;

/// All rows lie in the first second.
const HUNGRY_QUERIES: &[&str] = &[
    "SELECT id, count(*) FROM events GROUP BY id",
    "SELECT note, count(*) FROM events GROUP BY note",
    "SELECT count(DISTINCT id) FROM events",
    "SELECT id % 200, approx_count_distinct(id), approx_count_distinct(note) FROM events GROUP BY 1",
    "SELECT id % 1000, approx_percentile(id, 0.5) FROM events GROUP BY 1",
    "SELECT id % 4000, max(note) FROM events GROUP BY 1",
    "SELECT window_start, id, count(*) FROM HOP(events, ts, INTERVAL '1' SECOND, INTERVAL '3' SECOND) GROUP BY 1, 2",
    "SELECT window_start, id FROM HOP(events, ts, INTERVAL '1' SECOND, INTERVAL '30' SECOND)",
    "SELECT id, ts FROM events ORDER BY id DESC",
    "SELECT id, count(*) FROM SESSION(events, ts, INTERVAL '1' HOUR) GROUP BY window_start, id",
    "SELECT lag(ts) OVER (PARTITION BY id ORDER BY ts) FROM events",
    "SELECT rank() OVER (PARTITION BY window_start ORDER BY id) FROM TUMBLE(events, ts, INTERVAL '1' HOUR)",
    "SELECT a.id FROM TUMBLE(events, ts, INTERVAL '1' HOUR) a JOIN TUMBLE(events, ts, INTERVAL '1' HOUR) b
     ON a.window_start = b.window_start AND a.id = b.id",
    "SELECT a.id FROM events a JOIN events b ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR",
];

/// A batch in which each row's number is also its time and its `id`.
struct Events {
    first_row: usize,
}

impl Source for Events {
    fn scan(&self, _: &Stream, columns: &[usize], _: RowOrder, emit: Emit<'_>) -> Result<()> {
        const NOTE: usize = TS + 2;
        let numbers = self.first_row as i64..(self.first_row + BATCH_ROWS) as i64;
        let column = |&column: &usize| -> Column {
            if column != NOTE {
                return numbers.clone().collect::<Vec<_>>().into();
            }
            let notes: Vec<String> = numbers.clone().map(|row| format!("{row:0100}")).collect();
            notes
                .iter()
                .map(|note| Cell::Bytes(note.as_bytes()))
                .collect()
        };
        emit(Table::new(BATCH_ROWS, columns.iter().map(column).collect()))
    }
}

/// Runs a query, and returns the most that the pool held while a table was emitted.
fn run(sql: &str, pool: &Arc<Pool>) -> Result<usize> {
    let mut catalog = Catalog::default();
    let fields = [
        Field::new("id", Type::Int, ""),
        Field::new("note", Type::Text, ""),
    ];
    catalog.register(Stream::new("events", fields));
    let script = Script {
        name: "q".into(),
        origin: "test".into(),
        text: sql.into(),
    };
    let queries = compile_all(&[script], &catalog).unwrap_or_else(|error| panic!("{error}"));
    let (parallel, mut ordered) =
        OrderedStage::build(&queries[0].plan, None, &Account::for_query(pool));

    let mut peak_bytes = 0;
    let mut emit = |_| {
        peak_bytes = pool.used_bytes().max(peak_bytes);
        Ok(())
    };
    for first_row in (0..BATCHES).map(|batch| batch * BATCH_ROWS) {
        let output = parallel.run(&Events { first_row })?;
        ordered.advance(
            output,
            first_row as i64,
            JobConditions::default(),
            &mut emit,
        )?;
    }
    ordered.advance(
        ParallelOutput::default(),
        END,
        JobConditions::default(),
        &mut emit,
    )?;
    Ok(peak_bytes)
}

#[test]
fn charges_are_returned_when_the_stages_are_dropped() {
    for sql in HUNGRY_QUERIES {
        let pool = Pool::new(u64::MAX);
        assert!(run(sql, &pool).unwrap() > 0, "{sql}");
        assert_eq!(pool.used_bytes(), 0, "{sql}");
    }
}

#[test]
fn each_kind_of_operator_is_refused_by_a_small_pool() {
    for sql in HUNGRY_QUERIES {
        let pool = Pool::new(SMALL_CEILING_BYTES);
        let error = run(sql, &pool).expect_err(sql);
        assert!(error.to_string().contains("--max-memory"), "{sql}: {error}");
        assert_eq!(pool.used_bytes(), 0, "{sql}");
    }
}

#[test]
fn queries_with_little_state_fit_the_same_pool() {
    for sql in [
        "SELECT id % 10, count(*), max(note) FROM events GROUP BY 1",
        "SELECT window_start, id, count(*) FROM TUMBLE(events, ts, INTERVAL '0.0000001' SECOND) GROUP BY 1, 2",
        "SELECT id + 1 FROM events WHERE id % 2 = 0",
    ] {
        if let Err(error) = run(sql, &Pool::new(SMALL_CEILING_BYTES)) {
            panic!("{sql}: {error}");
        }
    }
}
