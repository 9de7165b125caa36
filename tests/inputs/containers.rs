//! pcap, pcapng, compression and pipes.

use std::io::Write;
use std::time::Duration;

use crate::build::Order::{Big, Little};
use crate::build::*;
use crate::{common, run, run_files};

const SQL: &str = "SELECT epoch_ns(ts), iface, len, payload FROM packets";

#[test]
fn each_kind_of_pcap_is_read() {
    for (order, magic, extra, row) in [
        (Little, MICRO, 0, "4000000000000007000,0,57,616263"),
        (Big, MICRO, 0, "4000000000000007000,0,57,616263"),
        (Little, NANO, 0, "4000000000000000007,0,57,616263"),
        (Big, NANO, 0, "4000000000000000007,0,57,616263"),
        (Little, MODIFIED, 8, "4000000000000007000,0,57,616263"),
    ] {
        let record = [
            order.words(&[4_000_000_000, 7, 57, 57]),
            vec![0; extra],
            frame(),
        ]
        .concat();
        let file = [order.header(magic, 1), record.repeat(2)].concat();
        run(&file, SQL, &[]).expect_clean(&format!("{order:?} {magic:x}"), &[row, row]);
    }
}

#[test]
fn a_capture_may_have_no_packets() {
    for file in [Little.header(MICRO, 1), Big.section(), Little.opening()] {
        run_files(&[&file], "SELECT count(*) FROM packets").expect_clean("no packets", &["0"]);
    }
}

#[test]
fn each_interface_has_its_own_clock() {
    for order in [Little, Big] {
        for (resolution, offset_s, ticks, ns) in [
            (None, None, 1_500_000, 1_500_000_000_i64),
            (Some(0), None, 2, 2_000_000_000),
            (
                Some(9),
                None,
                1_700_000_000_000_000_001,
                1_700_000_000_000_000_001,
            ),
            (Some(12), None, 5_000, 5),
            (Some(0x80 | 10), None, 1_536, 1_500_000_000),
            (Some(0x80 | 32), None, 7 << 31, 3_500_000_000),
            (Some(3), Some(100), 5, 100_005_000_000),
            (None, Some(-1), 3_000_000, 2_000_000_000),
        ] {
            let interface = order.interface(1, 0, resolution, offset_s);
            let file = [
                order.opening(),
                interface,
                order.enhanced(1, ticks, &frame()),
            ]
            .concat();
            let case = format!("{order:?} {resolution:?} {offset_s:?}");
            run(&file, SQL, &[]).expect_clean(&case, &[&format!("{ns},1,57,616263")]);
        }
    }
}

/// A pcapng file whose sections differ in byte order, link type and clock.
fn two_sections() -> Vec<u8> {
    [
        Little.opening(),
        Little.enhanced(0, 1, &frame()),
        Big.section(),
        Big.interface(101, 0, Some(9), None),
        Big.enhanced(0, 2_000, &frame()[14..]),
    ]
    .concat()
}

const TWO_SECTIONS: [&str; 2] = ["1000,0,57,616263", "2000,0,43,616263"];

#[test]
fn each_section_starts_afresh() {
    run(&two_sections(), SQL, &[]).expect_clean("sections", &TWO_SECTIONS);
}

#[test]
fn only_packet_blocks_are_packets() {
    for order in [Little, Big] {
        let mut file = [
            order.section(),
            order.interface(1, 55, None, None),
            order.interface(1, 0, None, None),
        ]
        .concat();
        file.extend(
            [4, 5, 10, 0xbad, 0x4000_0bad]
                .map(|kind| order.block(kind, &[&frame()]))
                .concat(),
        );
        file.extend(
            [
                order.obsolete(1, 0xffff, 3, &frame()),
                order.simple(57, &frame()[..55]),
            ]
            .concat(),
        );
        run(&file, SQL, &[]).expect(0, &["3000,1,57,616263", ",0,57,61"], "untimed packets");
    }
}

#[test]
fn compressed_streams_are_read_to_the_last() {
    let file = two_sections();
    for format in COMPRESSIONS {
        let joined = [&file[..50], &[], &file[50..]]
            .map(|bytes| compress(format, bytes))
            .concat();
        for bytes in [compress(format, &file), joined] {
            run(&bytes, SQL, &[]).expect_clean(format, &TWO_SECTIONS);
            run_files(&[&bytes], SQL).expect_clean(format, &TWO_SECTIONS);
        }
        let text = compress(format, b"1 1 2 3 4 5\n").repeat(3);
        run_files(&[&text], "SELECT count(*) FROM tcp").expect_clean(format, &["3"]);
    }
    let skippable = before("502a4d18 04000000 00000000", &compress("zstd", &file));
    run(&skippable, SQL, &[]).expect_clean("a skippable frame", &TWO_SECTIONS);
}

#[test]
fn a_compressed_file_may_be_longer_than_any_buffer() {
    let text: String = (0..20_000)
        .map(|line| format!("{line}.5 {line} 2 3 4 5\n"))
        .collect();
    let sql = "SELECT count(*), sum(payload_len) FROM tcp";
    for format in COMPRESSIONS {
        let file = compress(format, text.as_bytes()).repeat(2);
        run(&file, sql, &["--lateness", "6h"]).expect_clean(format, &["40000,200000"]);
        assert_eq!(
            run_files(&[&file], sql).rows(),
            ["40000,200000"],
            "{format}"
        );
    }
}

#[test]
fn a_pipe_may_give_one_byte_at_a_time() {
    let text =
        b"\xef\xbb\xbfA title\r\n759103800.5 1 2 3 4 5\r\n0.75 1 2 3 4 5\r\n1 1 2 3 4 5".to_vec();
    let compressed = COMPRESSIONS.map(|format| compress(format, &text));
    for trace in [text, capture(1, &frame()), two_sections()]
        .into_iter()
        .chain(compressed)
    {
        let mut child = common::command(&["run", "-r", "-", "--format", "csv", "-e", SQL])
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        for byte in &trace {
            stdin.write_all(&[*byte]).unwrap();
            // Without a pause, the pipe joins the bytes up again.
            std::thread::sleep(Duration::from_micros(500));
        }
        drop(stdin);
        let output = child.wait_with_output().unwrap();
        let whole = run_files(&[&trace], SQL);
        assert!(
            output.status.success() && !whole.rows().is_empty(),
            "{output:?}"
        );
        assert_eq!(String::from_utf8_lossy(&output.stdout), whole.stdout);
    }
}
