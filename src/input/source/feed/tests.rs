//! The merge, the memory that it takes, and the batches that it gives.

use std::io::{self, Read, Write};
use std::sync::Arc;

use super::{Feed, Progress};
use crate::catalog::{RowOrder, Source};
use crate::column::{Selection, Table};
use crate::error::Result;
use crate::input::packet::{ETHERNET, PacketColumn};
use crate::input::source::batch::Batch;
use crate::input::source::capture::{write_header, write_record};
use crate::input::source::input::Input;
use crate::input::source::status::InputStatus;
use crate::input::source::streams::PacketStream;
use crate::memory::{Account, Pool};

const MIB: u64 = 1 << 20;

fn in_memory(bytes: impl AsRef<[u8]>) -> Input {
    Input::Memory {
        name: "trace".into(),
        bytes: bytes.as_ref().into(),
    }
}

/// A capture of equal frames, a nanosecond apart.
fn capture(frames: i64, frame_bytes: usize) -> Vec<u8> {
    let mut file = Vec::new();
    write_header(&mut file, ETHERNET).unwrap();
    for time_ns in 1..=frames {
        write_record(&mut file, time_ns, frame_bytes, &vec![0; frame_bytes]).unwrap();
    }
    file
}

fn open(inputs: &[Input], pool: &Arc<Pool>) -> Result<Feed> {
    Feed::open(inputs, 0, Arc::new(InputStatus::new(pool.clone())))
}

/// Reads to the end, as a caller that is alone does.
fn drain(feed: &Feed, max_packets: usize, mut visit: impl FnMut(Batch)) -> Result<()> {
    loop {
        let progress = feed.read(usize::MAX)?;
        assert!(progress != Progress::Busy, "nothing was left to pop");
        if progress == Progress::Ended {
            return Ok(());
        }
        while let Some(batch) = feed.pop(max_packets) {
            assert!((1..=max_packets).contains(&batch.len()));
            visit(batch);
        }
    }
}

fn count_packets(feed: &Feed) -> Result<usize> {
    let mut packets = 0;
    drain(feed, usize::MAX, |batch| packets += batch.len())?;
    Ok(packets)
}

/// One column of the selected packets.
fn scan(
    batch: &Batch,
    packets: &Selection,
    stream: PacketStream,
    column: PacketColumn,
    order: RowOrder,
) -> Vec<i64> {
    let mut words = Vec::new();
    let mut keep = |table: Table| {
        words.extend_from_slice(table.columns[0].words());
        Ok(())
    };
    batch
        .select(packets)
        .scan(&stream.schema(), &[column as usize], order, &mut keep)
        .unwrap();
    words
}

#[test]
fn a_large_batch_is_interleaved_in_several_tables_that_follow_each_other() {
    let feed = open(&vec![in_memory(capture(3_000, 60)); 40], &Pool::unlimited()).unwrap();
    let columns = [PacketColumn::Number as usize; 8];
    let mut numbers = Vec::new();
    let mut max_tables = 0;
    drain(&feed, usize::MAX, |batch| {
        let mut tables = 0;
        let mut keep = |table: Table| {
            tables += 1;
            numbers.extend_from_slice(table.columns[0].words());
            Ok(())
        };
        let packets = Selection::from(0..batch.len());
        let stream = PacketStream::Packets.schema();
        batch
            .select(&packets)
            .scan(&stream, &columns, RowOrder::ByNumber, &mut keep)
            .unwrap();
        max_tables = max_tables.max(tables);
    })
    .unwrap();
    assert!(max_tables > 1);
    assert!(numbers.into_iter().eq(0..120_000));
}

#[test]
fn a_selection_of_several_runs_gives_its_rows_of_each_input() {
    // A packet's source port is its number. Every third packet is UDP, and the inputs take turns until the last two
    // packets, which tie so that one batch holds them all.
    let line = |number: i64| {
        let length = if number % 3 == 0 { "" } else { " 512" };
        format!("{} 1 2 {number} 80{length}\n", number.min(18))
    };
    let even: String = (0..20).step_by(2).map(line).collect();
    let odd: String = (1..20).step_by(2).map(line).collect();
    let feed = open(&[in_memory(even), in_memory(odd)], &Pool::unlimited()).unwrap();
    let mut batches = Vec::new();
    drain(&feed, usize::MAX, |batch| batches.push(batch)).unwrap();
    let batch = &batches[0];
    assert_eq!(batch.len(), 19);

    let packets: Selection = [1..5, 6..7, 9..14, 17..19].into_iter().collect();
    let all = vec![1, 2, 3, 4, 6, 9, 10, 11, 12, 13, 17, 18];
    let tcp = vec![1, 2, 4, 10, 11, 13, 17];
    for (stream, expected) in [(PacketStream::Packets, all), (PacketStream::Tcp, tcp)] {
        for column in [PacketColumn::SrcPort, PacketColumn::Number] {
            assert_eq!(
                scan(batch, &packets, stream, column, RowOrder::ByNumber),
                expected
            );
            let mut unordered = scan(batch, &packets, stream, column, RowOrder::Any);
            unordered.sort_unstable();
            assert_eq!(unordered, expected);
        }
    }
}

#[test]
fn the_merged_order_depends_on_no_chunk_or_batch_size() {
    let mut expected = Vec::new();
    let mut inputs = Vec::new();
    for input in 0..40 {
        let mut text = String::new();
        for line in 0..2_000 {
            let second = line * (1 + input % 3) / 7;
            let host = input * 10_000 + line;
            text += &format!("{second}.0 {host} 2 3 4 5\n");
            expected.push((second, host));
        }
        inputs.push(in_memory(text));
    }
    expected.sort_unstable();
    let expected: Vec<i64> = expected.into_iter().map(|(_, host)| host).collect();

    for (ceiling_bytes, max_packets) in [(u64::MAX, usize::MAX), (MIB, usize::MAX), (MIB, 333)] {
        let feed = open(&inputs, &Pool::new(ceiling_bytes)).unwrap();
        let mut hosts = Vec::new();
        let visit = |batch: Batch| {
            let all = Selection::from(0..batch.len());
            hosts.extend(scan(
                &batch,
                &all,
                PacketStream::Tcp,
                PacketColumn::Src,
                RowOrder::ByNumber,
            ));
        };
        drain(&feed, max_packets, visit).unwrap();
        assert!(hosts == expected, "{ceiling_bytes} {max_packets}");
    }
}

#[test]
fn only_what_is_needed_is_read_while_memory_is_short() {
    let pool = Pool::new(16 * MIB);
    let mut backlog = Account::for_batches(&pool).reservation();
    backlog.resize(pool.batch_budget_bytes() + 1);
    let trace = in_memory(capture(20_000, 100));
    let feed = open(&[trace.clone(), trace], &pool).unwrap();

    let mut reads = 0;
    while feed.read(usize::MAX).unwrap() == Progress::Read {
        reads += 1;
    }
    assert_eq!(
        reads, 4,
        "each input needs a chunk, and one more for its lookahead"
    );
    let first_packets = feed.pop(usize::MAX).unwrap().len();
    assert_eq!(first_packets + count_packets(&feed).unwrap(), 40_000);
}

#[test]
fn many_inputs_stay_within_the_budget_for_batches() {
    let pool = Pool::new(16 * MIB);
    let feed = open(&vec![in_memory(capture(1_000, 100)); 256], &pool).unwrap();
    while feed.read(66).unwrap() == Progress::Read {}
    assert!(!pool.is_short_for_batches());
}

#[test]
fn a_lookahead_that_does_not_fit_is_an_error() {
    let inputs = vec![in_memory(capture(40, 60_000)); 64];
    let feed = open(&inputs, &Pool::new(16 * MIB)).unwrap();
    let error = count_packets(&feed).unwrap_err().to_string();
    assert!(error.contains("raise --max-memory"), "{error}");

    let feed = open(&inputs, &Pool::new(80 * MIB)).unwrap();
    assert_eq!(count_packets(&feed).unwrap(), 64 * 40);
}

#[test]
fn a_dictionary_is_charged_as_it_fills_and_freed_at_the_end() {
    let xz = |bytes: &[u8]| {
        // This preset has a dictionary of 4 MiB.
        let mut encoder = liblzma::write::XzEncoder::new(Vec::new(), 3);
        encoder.write_all(bytes).unwrap();
        in_memory(encoder.finish().unwrap())
    };
    let pool = Pool::new(MIB);
    let feed = open(&vec![xz(&capture(20, 1_000)); 16], &pool).unwrap();
    assert_eq!(count_packets(&feed).unwrap(), 16 * 20);
    assert!(
        Account::for_overhead(&pool)
            .try_reserve(17 * MIB as usize)
            .is_ok()
    );

    let feed = open(&vec![xz(&capture(2_000, 1_000)); 16], &pool).unwrap();
    let error = count_packets(&feed).unwrap_err().to_string();
    assert!(error.contains("raise --max-memory"), "{error}");
}

#[test]
fn a_panic_on_the_thread_of_a_pipe_is_an_error() {
    struct Panicking;
    impl Read for Panicking {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("out of order");
        }
    }
    let pipe = Input::stream("a pipe", io::Cursor::new(capture(3, 60)).chain(Panicking));
    let feed = open(&[pipe], &Pool::unlimited()).unwrap();
    let error = count_packets(&feed).unwrap_err().to_string();
    assert_eq!(
        error,
        "can't read a pipe: the pipe thread panicked: out of order"
    );
    assert!(feed.read(usize::MAX).is_err());
}

#[test]
fn progress_and_stopping_do_not_wait_for_a_read() {
    let feed = open(&[in_memory(capture(3, 60))], &Pool::unlimited()).unwrap();
    let shared = feed.merge.lock().readers[0].clone();
    let _reading = shared.reader.lock();
    assert!(feed.share_read().is_some());
    feed.stop();
    assert!(feed.read(1).unwrap() == Progress::Ended);
}
