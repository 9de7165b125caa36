//! Puts a trace through the table, as the engine does for one query.

use std::cell::RefCell;
use std::sync::Arc;

use super::capture::{Capture, MS};
use crate::catalog::{ON_TIME, RowOrder, Source, Stream};
use crate::column::time::START;
use crate::column::{Selection, text};
use crate::input::flow::{
    ConnectionTable, Drain, FlowStream, Needs, ReaderHistory, Reading, Sample, StepInput,
};
use crate::input::source::{Batch, Counts, Feed, Input, InputStatus, PacketStream, Progress};
use crate::memory::Pool;

const LATENESS_NS: i64 = 1000 * MS;

/// What happens to the query at a batch.
#[derive(Clone, Copy)]
pub enum Fate {
    Sampled(f64),
    Lost,
    /// It gets the batch, and the kernel has dropped packets just before.
    AfterDrops,
}

pub struct Run {
    pub batch_packets: usize,
    pub ceiling_bytes: u64,
    /// Given the position of a batch's first packet, in milliseconds.
    pub fate: Box<dyn Fn(i64) -> Fate>,
    /// What the table held after each batch.
    pub held_bytes: RefCell<Vec<usize>>,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            batch_packets: usize::MAX,
            ceiling_bytes: u64::MAX,
            fate: Box::new(|_| Fate::Sampled(1.0)),
            held_bytes: RefCell::default(),
        }
    }
}

/// The rows of a query such as `dns name wait`, which is a stream and its columns. They must be the same for any
/// size of batch.
#[track_caller]
pub fn rows(trace: &[u8], query: &str) -> Vec<String> {
    let (whole, _) = Run::default().rows(trace, query);
    for batch_packets in [1, 7] {
        let run = Run {
            batch_packets,
            ..Run::default()
        };
        assert_eq!(
            run.rows(trace, query).0,
            whole,
            "in batches of {batch_packets}"
        );
    }
    whole
}

impl Capture {
    #[track_caller]
    pub fn gives(&self, query: &str, expected: &[&str]) {
        assert_eq!(rows(&self.pcap(), query), expected, "{query}");
    }
}

fn stream_and_columns(query: &str) -> (Arc<Stream>, Vec<usize>) {
    let mut words = query.split(' ');
    let name = words.next().unwrap();
    let streams = FlowStream::ALL.map(FlowStream::schema).into_iter();
    let mut streams = streams.chain([PacketStream::Packets.schema()]);
    let stream = streams.find(|stream| stream.name() == name).unwrap();
    let position = |name| stream.fields().iter().position(|field| field.name == name);
    let columns = words.map(|name| position(name).expect(name)).collect();
    (stream, columns)
}

impl Run {
    /// Also checks that no row comes later than its stream's lag allows.
    pub fn rows(&self, trace: &[u8], query: &str) -> (Vec<String>, Counts) {
        let (stream, mut columns) = stream_and_columns(query);
        let mut needs = Needs::default();
        needs.add_scan(&stream, &columns);
        columns.push(ON_TIME);
        let status = Arc::new(InputStatus::silent(Pool::unlimited()));
        let table = ConnectionTable::new(status.clone(), 7, self.ceiling_bytes);
        let mut history = ReaderHistory::new(None);
        let mut rows = Vec::new();
        let mut watermark = START;

        let mut take = |batch: Batch, drain| {
            let earliest_ts =
                std::mem::replace(&mut watermark, batch.watermark).saturating_sub(stream.lag_ns());
            let mut share = 1.0;
            if let Some((&first, &last)) = batch.positions().first().zip(batch.positions().last()) {
                match (self.fate)(first / MS) {
                    Fate::Sampled(sampled) => share = sampled,
                    Fate::Lost => return history.record_lost(last),
                    Fate::AfterDrops => history.record_dropped(first),
                }
                history.record_share(share, last);
            }
            let packets = Selection::from(0..batch.len());
            let input = StepInput {
                packets: batch.len(),
                batch: Arc::new(batch),
                needs,
                sample: Sample {
                    seed: 7,
                    shares: needs
                        .classes()
                        .map(|is_needed| if is_needed { share } else { 0.0 }),
                },
                drain,
            };
            let reading = Reading {
                table: table.clone(),
                step: table.add_step(input),
                needs,
                history: history.clone(),
            };
            let source = reading.open(&packets, &|| 0).unwrap();
            let scanned = source.scan(&stream, &columns, RowOrder::ByNumber, &mut |mut table| {
                let on_time = table.columns.pop().unwrap();
                assert!(on_time.cells().all(|ts| ts.word() >= Some(earliest_ts)));
                for row in 0..table.rows {
                    let cells = table
                        .columns
                        .iter()
                        .zip(&columns)
                        .map(|(column, &position)| {
                            text::to_string(stream.fields()[position].kind, column.cell(row))
                        });
                    rows.push(
                        Vec::from_iter(cells)
                            .join(",")
                            .replace("1970-01-01T00:", ""),
                    );
                }
                Ok(())
            });
            scanned.unwrap();
            self.held_bytes.borrow_mut().push(table.held_bytes());
        };

        let input = Input::Memory {
            name: "trace".into(),
            bytes: trace.into(),
        };
        let feed = Feed::open(&[input], LATENESS_NS, status.clone()).unwrap();
        let mut last_watermark = START;
        while feed.read(usize::MAX).unwrap() != Progress::Ended {
            while let Some(batch) = feed.pop(self.batch_packets) {
                last_watermark = batch.watermark;
                take(batch, Drain::None);
            }
        }
        for drain in [Drain::Some, Drain::All] {
            take(Batch::empty(0, last_watermark, LATENESS_NS), drain);
        }
        let counts = *status.counts();
        (rows, counts)
    }
}
