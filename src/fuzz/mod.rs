//! What the targets in fuzz/ call: one function for each parser of ours. Only a fuzzer's build and the tests have it.
//!
//! Errors are expected, and ignored. The fuzzer looks for panics, hangs and runaway memory.

use std::sync::{Arc, LazyLock};

use crate::column::Table;
use crate::column::time::END;
use crate::error::{Error, Result};
use crate::input::source::{Batch, Feed, Input, InputStatus, Progress};
use crate::memory::{Account, Pool};
use crate::query::exec::{JobConditions, OrderedStage, ParallelOutput};
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};

pub use crate::cli::fuzz as flags;
#[cfg(feature = "forage")]
pub use crate::forage::fuzz as page;

/// A few kilobytes can decompress or join into any amount of work. These limits keep each case short.
const MAX_READS: usize = 4;
const MAX_ROWS: usize = 100_000;
const MAX_MEMORY_BYTES: u64 = 1 << 30;

const LATENESS_NS: i64 = 1_000_000;

/// Queries run over this much of the sample trace, which is a few packets.
const SAMPLE_BYTES: usize = 2_000;

/// A capture or a text trace, with every column of it decoded.
pub fn trace(bytes: &[u8]) {
    static SELECT_ALL: LazyLock<Vec<Query>> = LazyLock::new(|| compile("SELECT * FROM packets"));
    run_query(&SELECT_ALL[0], &read_batches(bytes)).ok();
}

/// A script, and then its queries over a few packets.
pub fn sql(bytes: &[u8]) {
    static PACKETS: LazyLock<Vec<Batch>> = LazyLock::new(|| read_batches(sample_capture()));
    for query in compile(&String::from_utf8_lossy(bytes)) {
        run_query(&query, &PACKETS).ok();
    }
}

/// A matrix of latencies.
pub fn matrix(bytes: &[u8]) {
    crate::distributed::place::read_matrix(&String::from_utf8_lossy(bytes)).ok();
}

fn sample_capture() -> &'static [u8] {
    &include_bytes!("../data/sample.pcap")[..SAMPLE_BYTES]
}

/// The script's queries, or none if it is wrong.
fn compile(text: &str) -> Vec<Query> {
    let script = Script {
        name: "q".into(),
        origin: "q".into(),
        text: text.into(),
    };
    compile_all(&[script], &crate::streams::over_packets()).unwrap_or_default()
}

/// The first batches of a trace, as far as it can be read.
fn read_batches(bytes: &[u8]) -> Vec<Batch> {
    let input = Input::Memory {
        name: "trace".into(),
        bytes: bytes.into(),
    };
    let status = Arc::new(InputStatus::new(Pool::unlimited()));
    let Ok(feed) = Feed::open(&[input], LATENESS_NS, status) else {
        return Vec::new();
    };
    let mut batches = Vec::new();
    for _ in 0..MAX_READS {
        let progress = feed.read(usize::MAX);
        while let Some(batch) = feed.pop(usize::MAX) {
            batches.push(batch);
        }
        if matches!(progress, Ok(Progress::Ended) | Err(_)) {
            break;
        }
    }
    batches
}

/// Puts the batches through both stages of the query, on this thread, and drops the rows.
fn run_query(query: &Query, batches: &[Batch]) -> Result<()> {
    let memory = Account::for_query(&Pool::new(MAX_MEMORY_BYTES));
    let (parallel, mut ordered) = OrderedStage::build(&query.plan, None, &memory);
    let mut rows = 0;
    let mut emit = |table: Table| {
        rows += table.rows;
        if rows > MAX_ROWS {
            return Err(Error::failure("enough rows"));
        }
        Ok(())
    };
    for batch in batches.iter().filter(|batch| batch.len() > 0) {
        let output = parallel.run(&batch.select(&(0..batch.len()).into()))?;
        // Only the last step may end the input.
        let watermark = batch.watermark.min(END - 1);
        ordered.advance(output, watermark, JobConditions::default(), &mut emit)?;
    }
    ordered.advance(
        ParallelOutput::default(),
        END,
        JobConditions::default(),
        &mut emit,
    )?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_get_as_far_as_packets_and_rows() {
        let capture = sample_capture();
        let text = b"1.5 1 2 80 1024 512\n";
        for bytes in [capture, text] {
            assert!(read_batches(bytes).iter().any(|batch| batch.len() > 0));
        }
        assert_eq!(compile("SELECT * FROM packets").len(), 1);

        let targets: [fn(&[u8]); _] = [
            trace,
            sql,
            matrix,
            flags,
            #[cfg(feature = "forage")]
            page,
        ];
        for target in targets {
            for bytes in [capture, text, b"SELECT count(*) FROM tcp"] {
                target(bytes);
            }
        }
    }
}
