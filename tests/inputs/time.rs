//! Late and untimed packets, glitching clocks, and merging.

use crate::build::Order::Little;
use crate::build::frame;
use crate::{common, run, run_files};

const WINDOWS: &str = "SELECT epoch_ns(window_start) / 1000000000, count(*)
    FROM TUMBLE(packets, ts, INTERVAL '100' SECOND) GROUP BY window_start";
const COUNT: &str = "SELECT count(*), count(ts) FROM packets";

/// A capture with one packet at each of these times.
fn at_seconds(seconds: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let frames: Vec<_> = seconds
        .into_iter()
        .map(|second| (second * 1_000_000_000, frame()))
        .collect();
    common::pcap(&frames)
}

#[test]
fn a_late_packet_is_counted_and_in_no_window() {
    let trace = at_seconds([150; 16].into_iter().chain([90]));
    run(&trace, WINDOWS, &[]).expect(0, &["100,16"], "--lateness 1m would keep them");
    run(&trace, WINDOWS, &["--lateness", "1m"]).expect_clean("kept", &["0,1", "100,16"]);
    assert_eq!(run(&trace, COUNT, &[]).rows(), ["17,17"]);
    assert_eq!(
        common::report(&["run", "-r", "-", "-e", WINDOWS], &trace).0["packets"]["late"],
        1
    );
}

#[test]
fn up_to_fifteen_stray_packets_make_none_late() {
    for strays in [1, 15] {
        let trace = at_seconds([vec![1; 20], vec![2_900_000_000; strays], vec![2; 20]].concat());
        run(&trace, WINDOWS, &[])
            .expect_clean("strays", &["0,40", &format!("2900000000,{strays}")]);
    }
}

#[test]
fn a_gap_of_years_is_not_walked_through() {
    let sql =
        "SELECT count(*) FROM TUMBLE(packets, ts, INTERVAL '1 microsecond') GROUP BY window_start";
    run(&at_seconds([1, 2_000_000_000]), sql, &[]).expect_clean("gap", &["1", "1"]);
}

#[test]
fn a_time_that_is_missing_or_too_large_is_null() {
    let pcapng = |block| [Little.opening(), block, Little.enhanced(0, 1, &frame())].concat();
    for trace in [
        pcapng(Little.simple(57, &frame())),
        pcapng(Little.enhanced(0, u64::MAX, &frame())),
        b"1 1 2 3 4 5\n1e30 1 2 3 4 5\n".to_vec(),
    ] {
        run(&trace, COUNT, &[]).expect(0, &["2,1"], "untimed packets");
        run(&trace, WINDOWS, &[]).expect(0, &["0,1"], "untimed packets");
    }
}

#[test]
fn inputs_merge_by_time_and_ties_go_to_the_first() {
    let tcp = b"1 1 0 0 0 0\n2 2 0 0 0 0\n2 3 0 0 0 0\n";
    let udp = b"1 4 0 0 0\n2 5 0 0 0\n3 6 0 0 0\n";
    run_files(&[tcp, udp], "SELECT src FROM packets")
        .expect_clean("tcp first", &["1", "4", "2", "3", "5", "6"]);
    run_files(&[udp, tcp], "SELECT src FROM packets")
        .expect_clean("udp first", &["4", "1", "5", "2", "3", "6"]);
}

#[test]
fn inputs_that_count_time_from_different_origins_get_a_warning() {
    run_files(&[b"1 1 2 3 4 5\n", &at_seconds([1_700_000_000])], WINDOWS).expect(
        0,
        &["0,1", "1700000000,1"],
        "different origins",
    );
}
