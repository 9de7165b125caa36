//! Aggregates that differ only in their windows read a batch once, and each pays its part.

use std::cell::Cell;

use crate::catalog::{Catalog, Emit, Field, RowOrder, Source, Stream};
use crate::column::{Column, Table, Type};
use crate::error::Result;
use crate::memory::{Account, Pool};
use crate::query::exec::{
    BatchSummaries, OrderedStage, ParallelStage, Sampler, SharedAggregates, Sharing,
};
use crate::query::sql::{Script, compile_all};

const SCAN_NS: u64 = 600;

/// A batch whose scans are the only thing that takes time.
#[derive(Default)]
struct Events {
    now_ns: Cell<u64>,
}

impl Source for Events {
    fn scan(&self, _: &Stream, columns: &[usize], _: RowOrder, emit: Emit<'_>) -> Result<()> {
        self.now_ns.update(|ns| ns + SCAN_NS);
        let words = Column::from(Vec::from_iter(0..12));
        emit(Table::new(words.len(), vec![words; columns.len()]))
    }
}

fn stage(size: &str, filter: &str, shared: &mut SharedAggregates) -> ParallelStage {
    let mut catalog = Catalog::default();
    catalog.register(Stream::new("events", [Field::new("id", Type::Int, "")]));
    let script = Script {
        name: "q".into(),
        origin: "test".into(),
        text: format!(
            "SELECT window_start, id % 2, count(*) FROM TUMBLE(events, ts, INTERVAL '{size}')
             WHERE {filter} GROUP BY 1, 2"
        ),
    };
    let queries = compile_all(&[script], &catalog).unwrap_or_else(|error| panic!("{error}"));
    let account = Account::for_query(&Pool::unlimited());
    let (mut parallel, _) = OrderedStage::build(&queries[0].plan, None, &account);
    parallel.join(shared);
    parallel
}

/// Runs a new batch through each stage at its share. Returns how often it was scanned, and what each owes for summaries.
fn run_batch(stages: &[ParallelStage], shares: &[f64]) -> (u64, Vec<u64>) {
    let events = Events::default();
    let now_ns = || events.now_ns.get();
    let summaries = BatchSummaries::new(&Account::for_batches(&Pool::unlimited()));
    let owed = stages.iter().zip(shares).map(|(stage, &share)| {
        let sharing = Sharing::new(&summaries, &now_ns);
        let sampler = Sampler::new(share, 0, None, &now_ns);
        stage
            .run_sampled(&events, &sampler, Some(&sharing))
            .unwrap();
        sharing.owed_ns.get()
    });
    let owed = owed.collect();
    (now_ns() / SCAN_NS, owed)
}

#[test]
fn only_unsampled_members_of_a_family_share_and_they_divide_the_cost() {
    let shared = &mut SharedAggregates::default();
    let queries = [
        ("10s", "id > 1"),
        ("20s", "id > 1"),
        ("30s", "id > 1"),
        ("10s", "id > 2"),
    ];
    let mut stages = Vec::from(queries.map(|(size, filter)| stage(size, filter, shared)));

    // Parts follow the number of readers one batch later.
    run_batch(&stages, &[1.0; 4]);
    assert_eq!(run_batch(&stages, &[1.0; 4]), (2, vec![200, 200, 200, 0]));

    let one_sampled = [1.0, 0.5, 1.0, 1.0];
    run_batch(&stages, &one_sampled);
    assert_eq!(run_batch(&stages, &one_sampled), (3, vec![300, 0, 300, 0]));

    stages.drain(..2);
    assert_eq!(run_batch(&stages, &[1.0; 2]), (2, vec![0, 0]));
}

#[test]
fn a_family_whose_summary_saves_nothing_stops_making_them() {
    let shared = &mut SharedAggregates::default();
    let stages = ["1s", "1000000001ns"].map(|size| stage(size, "id > 1", shared));
    assert_eq!(run_batch(&stages, &[1.0; 2]).0, 1);
    assert_eq!(run_batch(&stages, &[1.0; 2]), (2, vec![0, 0]));
}
