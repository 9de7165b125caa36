//! However batches cut across panes, and whether or not queries share them, each window has its groups once and in order.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::traffic::{Batch, PACKETS, compile};
use crate::catalog::TS;
use crate::column::Table;
use crate::column::time::END;
use crate::memory::{Account, Pool};
use crate::query::exec::{
    BatchSummaries, JobConditions, OrderedStage, Sampler, SharedAggregates, Sharing,
};

const HOST: usize = TS + 2;
const SIZE: usize = TS + 4;

/// A window's start, its key, its packets and its distinct sizes.
type Row = [i64; 4];

fn expected_rows(window_ms: i64, keys: i64, min_packets: usize) -> Vec<Row> {
    let column = |field: usize| PACKETS.columns[field].words();
    let mut groups: BTreeMap<(i64, i64), Vec<i64>> = BTreeMap::new();
    for (row, time) in column(TS).iter().enumerate() {
        let start = time - time % (window_ms * 1_000_000);
        let sizes = groups.entry((start, column(HOST)[row] % keys));
        sizes.or_default().push(column(SIZE)[row]);
    }
    groups.retain(|_, sizes| sizes.len() >= min_packets);
    let rows = groups.into_iter().map(|((start, key), sizes)| {
        let distinct = BTreeSet::from_iter(&sizes).len();
        [start, key, sizes.len() as i64, distinct as i64]
    });
    rows.collect()
}

/// The input in batches, of which some swap places. Each has the watermark that the later ones allow.
fn random_batches(rng: &mut Xoshiro256PlusPlus) -> Vec<(Batch, i64)> {
    let batch_rows = *[60, 700, 3_000].choose(rng).unwrap();
    let starts = (0..PACKETS.rows).step_by(batch_rows);
    let slice_at = |start| PACKETS.slice(start..PACKETS.rows.min(start + batch_rows));
    let mut tables: Vec<Table> = starts.map(slice_at).collect();
    for neighbours in tables.chunks_mut(rng.random_range(1..4)) {
        neighbours.shuffle(rng);
    }
    let lateness_ns = *[0, 300_000_000].choose(rng).unwrap();
    let mut watermark = END;
    let mut batches = Vec::new();
    for table in tables.into_iter().rev() {
        let first_time = table.columns[TS].words()[0];
        batches.push((Batch(table), watermark));
        watermark = watermark.min(first_time - lateness_ns);
    }
    batches.reverse();
    batches
}

#[test]
fn windows_have_the_rows_of_a_plain_count() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let account = Account::for_query(&Pool::unlimited());
    for _ in 0..40 {
        let pane_ms = *[2, 40, 400, 2_000].choose(&mut rng).unwrap();
        let keys = *[3, 200].choose(&mut rng).unwrap();
        let min_packets = rng.random_range(1..3);
        let having = ["", "HAVING count(*) >= 2"][min_packets - 1];
        let mut shared = SharedAggregates::default();
        let mut queries = Vec::new();
        for window_ms in (1..=rng.random_range(1..4)).map(|panes| panes * pane_ms) {
            let query = compile(&format!(
                "SELECT window_start, host % {keys}, count(*), count(DISTINCT size)
                 FROM TUMBLE(events, ts, INTERVAL '{window_ms}ms') GROUP BY 1, 2 {having}"
            ));
            let (mut parallel, ordered) = OrderedStage::build(&query.plan, None, &account);
            parallel.join(&mut shared);
            queries.push((window_ms, parallel, ordered, Vec::<Row>::new()));
        }

        for (batch, watermark) in random_batches(&mut rng) {
            let summaries = BatchSummaries::new(&account);
            for (_, parallel, ordered, rows) in &mut queries {
                let sharing = Sharing::new(&summaries, &|| 0);
                let sampler = Sampler::new(1.0, 0, None, &|| 0);
                let output = parallel.run_sampled(&batch, &sampler, Some(&sharing));
                let emit = &mut |table: Table| {
                    let row_at = |row| std::array::from_fn(|at| table.columns[at].words()[row]);
                    rows.extend((0..table.rows).map(row_at));
                    Ok(())
                };
                ordered
                    .advance(output.unwrap(), watermark, JobConditions::default(), emit)
                    .unwrap();
            }
        }
        for (window_ms, _, _, rows) in queries {
            let expected = expected_rows(window_ms, keys, min_packets);
            assert!(rows == expected, "{window_ms} ms, {keys} keys");
        }
    }
}
