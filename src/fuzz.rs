//! What the targets in fuzz/ call: one function for each parser of ours. Only a fuzzer's build and the tests have it.

use std::sync::{Arc, LazyLock};

use crate::column::time::END;
use crate::input::source::{Batch, Feed, Input, InputStatus, Progress};
use crate::memory::{Account, Pool};
use crate::query::exec::{OrderedStage, ParallelOutput};
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};

pub use crate::cli::fuzz as flags;
#[cfg(feature = "forage")]
pub use crate::forage::fuzz as page;

/// More than this from a few kilobytes is a bomb, which the engine's limits are for.
const MAX_BATCHES: usize = 4;
const MAX_ROWS: usize = 100_000;

/// A capture or a text trace, with every column of it decoded.
pub fn trace(bytes: &[u8]) {
    static ALL: LazyLock<Vec<Query>> = LazyLock::new(|| compile("SELECT * FROM packets"));
    answer(&ALL[0], &batches(bytes));
}

/// A script, and then its queries over a few packets.
pub fn sql(bytes: &[u8]) {
    static PACKETS: LazyLock<Vec<Batch>> =
        LazyLock::new(|| batches(&include_bytes!("../data/sample.pcap")[..2_000]));
    compile(&String::from_utf8_lossy(bytes))
        .iter()
        .for_each(|query| answer(query, &PACKETS));
}

/// A matrix of latencies.
pub fn matrix(bytes: &[u8]) {
    crate::distributed::place::read_matrix(&String::from_utf8_lossy(bytes)).ok();
}

fn compile(text: &str) -> Vec<Query> {
    compile_all(
        &[Script {
            name: "q".into(),
            origin: "q".into(),
            text: text.into(),
        }],
        &crate::streams::over_packets(),
    )
    .unwrap_or_default()
}

fn batches(bytes: &[u8]) -> Vec<Batch> {
    let input = Input::Memory {
        name: "trace".into(),
        bytes: bytes.into(),
    };
    let (Ok(feed), mut batches) = (
        Feed::open(
            &[input],
            1_000_000,
            Arc::new(InputStatus::new(Pool::unlimited())),
        ),
        Vec::new(),
    ) else {
        return Vec::new();
    };
    for _ in 0..MAX_BATCHES {
        let has_more = feed
            .read(usize::MAX)
            .is_ok_and(|progress| progress != Progress::Ended);
        batches.extend(std::iter::from_fn(|| feed.pop(usize::MAX)));
        if !has_more {
            break;
        }
    }
    batches
}

fn answer(query: &Query, batches: &[Batch]) {
    let ((fold, mut tail), mut rows) = (
        OrderedStage::build(&query.plan, None, &Account::for_query(&Pool::new(1 << 30))),
        0,
    );
    let mut emit = |table: crate::column::Table| {
        rows += table.rows;
        if rows > MAX_ROWS {
            Err(crate::Error::failure("enough rows"))
        } else {
            Ok(())
        }
    };
    let step = |batch: &Batch| {
        let folded = fold.run(&batch.select(&(0..batch.len()).into()))?;
        tail.advance(folded, batch.watermark.min(END - 1), None, &mut emit)
    };
    if batches
        .iter()
        .filter(|batch| batch.len() > 0)
        .try_for_each(step)
        .is_ok()
    {
        tail.advance(ParallelOutput::default(), END, None, &mut emit)
            .ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_get_as_far_as_packets_and_rows() {
        let (capture, text) = (
            &include_bytes!("../data/sample.pcap")[..2_000],
            b"1.5 1 2 80 1024 512\n",
        );
        assert!(
            [capture, text]
                .into_iter()
                .all(|bytes| batches(bytes).iter().any(|batch| batch.len() > 0))
        );
        assert_eq!(compile("SELECT * FROM packets").len(), 1);
        let targets: [fn(&[u8]); _] = [
            trace,
            sql,
            matrix,
            flags,
            #[cfg(feature = "forage")]
            page,
        ];
        targets.iter().for_each(|target| {
            [capture, text, b"SELECT count(*) FROM tcp"]
                .into_iter()
                .for_each(target)
        });
    }
}
