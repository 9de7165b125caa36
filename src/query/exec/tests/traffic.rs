//! A seeded stream of small packets, and a query's rows over it when each batch has a given fate.

use std::sync::{Arc, LazyLock};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::catalog::{Catalog, Emit, Field, NUMBER, RowOrder, Source, Stream, TS};
use crate::column::text::to_string;
use crate::column::time::{END, SECOND_NS};
use crate::column::{Column, Table, Type};
use crate::error::Result;
use crate::memory::{Account, Pool};
use crate::query::exec::{Fate, JobConditions, LossLog, OrderedStage, ParallelOutput, Sampler};
use crate::query::plan::{Plan, Query};
use crate::query::sql::{Script, compile_all};

pub const BATCHES: usize = 24;
const FLOWS: i64 = 1_500;
const SPAN_NS: i64 = 8 * SECOND_NS;

/// The watermark trails each batch by this much, so that rows wait while the share changes.
const LATENESS_NS: i64 = SECOND_NS / 2;

/// The stream's own columns. A flow's `step` counts its packets from 0.
const FIELDS: [&str; 5] = ["flow", "host", "peer", "size", "step"];

/// The whole input, in order of time.
pub static PACKETS: LazyLock<Table> = LazyLock::new(|| {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut rows = Vec::new();
    for flow in 0..FLOWS {
        let host = rng.random_range(0..200);
        let peer = rng.random_range(0..600);
        let steps = if rng.random_bool(0.1) { 20 } else { 4 };
        let mut time_ns = rng.random_range(0..SPAN_NS);
        for step in 0..rng.random_range(1..=steps) {
            let size = rng.random_range(40..1500);
            if time_ns < SPAN_NS {
                rows.push([time_ns, flow, host, peer, size, step]);
            }
            time_ns += rng.random_range(1..SECOND_NS / 4);
        }
    }
    rows.sort_unstable();
    let column = |field: usize| Column::from(Vec::from_iter(rows.iter().map(|row| row[field])));
    let mut columns = vec![column(0); TS + 1];
    columns[NUMBER] = Vec::from_iter(0..rows.len() as i64).into();
    columns.extend((1..=FIELDS.len()).map(column));
    Table::new(rows.len(), columns)
});

pub struct Batch(pub Table);

impl Source for Batch {
    fn scan(&self, _: &Stream, columns: &[usize], _: RowOrder, emit: Emit<'_>) -> Result<()> {
        emit(self.0.pick(columns))
    }
}

fn batch(number: usize) -> Batch {
    let rows = number * PACKETS.rows / BATCHES..(number + 1) * PACKETS.rows / BATCHES;
    let columns = PACKETS.columns.iter().map(|all| all.slice(rows.clone()));
    Batch(Table::new(rows.len(), columns.collect()))
}

fn stream() -> Arc<Stream> {
    let fields = FIELDS.map(|name| Field::new(name, Type::Int, ""));
    Stream::new("events", fields).with_flow_key(&[TS + 1])
}

pub fn compile(sql: &str) -> Query {
    let mut catalog = Catalog::default();
    catalog.register(stream());
    let script = Script {
        name: "q".into(),
        origin: "test".into(),
        text: sql.into(),
    };
    let queries = compile_all(&[script], &catalog);
    queries.unwrap_or_else(|error| panic!("{error}")).remove(0)
}

/// A row's values as text. NULL is empty.
pub type Row = Vec<String>;

/// The rows of `query` at top speed.
pub fn true_rows(query: &Query) -> Vec<Row> {
    rows(
        query,
        &query.plan,
        &[Fate::Survived { share: 1.0 }; BATCHES],
    )
}

/// The sorted rows of one of `query`'s plans, when each batch has its fate.
pub fn rows(query: &Query, plan: &Plan, fates: &[Fate]) -> Vec<Row> {
    let memory = Account::for_query(&Pool::unlimited());
    let (parallel, mut ordered) = OrderedStage::build(plan, None, &memory);
    let log = LossLog::new(plan);
    let mut rows = Vec::new();
    let mut emit = |table: Table| {
        for row in 0..table.rows {
            let columns = query.outputs.iter().zip(&table.columns);
            let texts = columns.map(|(output, column)| to_string(output.kind, column.cell(row)));
            rows.push(texts.collect());
        }
        Ok(())
    };
    let mut advance = |output, watermark, share| {
        let conditions = JobConditions {
            loss_log: Some(&log),
            share,
            ..JobConditions::default()
        };
        ordered
            .advance(output, watermark, conditions, &mut emit)
            .unwrap();
        log.close(watermark);
    };

    for (number, &fate) in fates.iter().enumerate() {
        let batch = batch(number);
        let times = batch.0.columns[TS].words();
        let watermark = times[times.len() - 1] - LATENESS_NS;
        log.record(times.len(), times, true, fate);
        match fate {
            Fate::Survived { share } => {
                let sampler = Sampler::new(share, number as u64, Some(&log), &|| 0);
                let output = parallel.run_sampled(&batch, &sampler, None).unwrap();
                advance(output, watermark, share);
            }
            Fate::Lost => advance(ParallelOutput::default(), watermark, 1.0),
        }
    }
    advance(ParallelOutput::default(), END, 1.0);
    rows.sort();
    rows
}
