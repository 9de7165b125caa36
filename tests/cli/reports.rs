//! The JSON and HTML reports, and the HdrHistogram files.

use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::common::report;
use crate::{COUNT, EACH_SECOND, Scratch, assert_has, number, succeeds, trace};

#[test]
fn the_report_has_every_field_and_its_periods_add_up() {
    let view = format!("CREATE VIEW each WITH (priority = 2) AS {EACH_SECOND}");
    let (report, _) = report(
        &["run", "-r", "-", "-e", &view, "-e", "SELECT src FROM udp"],
        trace(2_500).as_bytes(),
    );
    let has = |at: &str, names: &str| {
        for name in names.split(' ') {
            assert!(
                report.pointer(&format!("{at}/{name}")).is_some(),
                "no {at}/{name} in {report}"
            );
        }
    };
    has("", "duration_s tuner");
    has("/packets", "read malformed late untimed kernel_dropped");
    has("/queries/0/lost_by", "buffer suspended reader");
    has("/queries/0/latency_ns", "mean p50 p90 p99 p999 max");
    has("/queries/0/result_delay_ns", "mean p50 p90 p99 p999 max");
    has(
        "/periods/0",
        "start_s end_s quantum_ns buffer workers active_queries offered processed lost",
    );
    has("/periods/0", "latency_mean_ns latency_p99_ns reason");
    has("/periods/0/queries/0", "name buffer processed lost");
    assert_eq!(
        [&report["version"], &report["packets"]["read"]].map(number),
        [1, 2_500]
    );
    assert_eq!(report["queries"][0]["name"], "each");
    let counts = |at: usize| {
        ["priority", "processed", "lost", "rows"].map(|name| number(&report["queries"][at][name]))
    };
    assert_eq!([counts(0), counts(1)], [[2, 2_500, 0, 3], [1, 2_500, 0, 0]]);
    assert_eq!(
        report["periods"]
            .as_array()
            .unwrap()
            .iter()
            .map(|period| number(&period["processed"]))
            .sum::<u64>(),
        5_000
    );
}

#[test]
fn late_packets_are_told_with_the_remedy() {
    let input = "30 1 2 3 4 5\n".repeat(20) + "10 1 2 3 4 5\n";
    let (report, ran) = report(&["run", "-r", "-", "-e", EACH_SECOND], input.as_bytes());
    assert_eq!(report["packets"]["late"], 1);
    assert_has(&ran.stderr, "--lateness 20s");
}

#[test]
fn html_and_json_reports_go_together() {
    let scratch = Scratch::new();
    let args = [
        "run",
        "-r",
        "-",
        "-e",
        COUNT,
        "--report",
        &scratch.path("r.html"),
        "--report",
        &scratch.path("r.json"),
    ];
    succeeds(&args, trace(10).as_bytes());
    assert_has(&scratch.read("r.html"), "<svg");
    assert_eq!(scratch.json("r.json")["packets"]["read"], 10);
}

fn from_base64(text: &str) -> Vec<u8> {
    let digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let bits = text
        .chars()
        .filter_map(|c| digits.find(c))
        .flat_map(|six| (0..6).rev().map(move |at| (six >> at & 1) as u8));
    Vec::from_iter(bits)
        .chunks(8)
        .map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit))
        .collect()
}

#[test]
fn the_histogram_files_hold_every_processed_packet() {
    let scratch = Scratch::new();
    let (input, hgrm, hlog) = (
        scratch.write("t.tcp", trace(3_000)),
        scratch.path("t.hgrm"),
        scratch.path("t.hlog"),
    );
    for pace in [
        &[][..],
        &["--pps", "10k", "--period", "20ms", "--tuner", "off"],
    ] {
        let args = [
            "run",
            "-r",
            &input,
            "-e",
            COUNT,
            "-e",
            EACH_SECOND,
            "--hgrm",
            &hgrm,
            "--hlog",
            &hlog,
        ];
        let (report, _) = report(&[&args, pace].concat(), b"");
        let processed =
            number(&report["queries"][0]["processed"]) + number(&report["queries"][1]["processed"]);

        let (log, mut logged) = (scratch.read("t.hlog"), 0);
        for entry in IntervalLogIterator::new(log.as_bytes()) {
            if let LogEntry::Interval(interval) = entry.unwrap() {
                let bytes = from_base64(interval.encoded_histogram());
                logged += Deserializer::new()
                    .deserialize::<u64, _>(&mut &bytes[..])
                    .unwrap()
                    .len();
            }
        }
        assert_eq!(logged, processed);
        assert_has(
            &scratch.read("t.hgrm"),
            &format!("Total count    = {processed:12}]"),
        );
    }
}
