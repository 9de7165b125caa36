//! The table of connections inside a run: workers, the clock, reloads, sampling and the ceiling on memory.

use std::collections::HashSet;

use crate::common::{csv, report, weirq};
use crate::running::Running;
use crate::{Scratch, assert_has, number, objects, succeeds};

const CLIENTS: usize = 60_000;

/// Each client sends two packets, 0.1 s apart, of 10 bytes and of as many as its number's last digit.
fn many_connections() -> String {
    let mut lines = String::new();
    for step in 0..CLIENTS + 1000 {
        let time = format!("{}.{:04}", 1 + step / 10_000, step % 10_000);
        if step < CLIENTS {
            lines += &format!("{time} {} 1 1024 80 10\n", step + 2);
        }
        if let Some(client) = step.checked_sub(1000) {
            lines += &format!("{time} {} 1 1024 80 {}\n", client + 2, client % 10);
        }
    }
    lines
}

#[test]
fn rows_are_the_same_at_any_number_of_workers() {
    let scratch = Scratch::new();
    let path = scratch.path("trace.pcap");
    // Over this many minutes, timers end most of the connections.
    succeeds(&["gen", "-c", "40k", "--pps", "50", "-o", &path], b"");
    let trace = std::fs::read(path).unwrap();
    for stream in ["connections", "handshakes"] {
        let sql = format!("SELECT * FROM {stream}");
        let expected = csv(&trace, &sql, &["--workers", "1"]);
        assert!(expected.lines().count() > 100, "{stream}");
        for flags in [["--workers", "5"], ["--buffer", "70"]] {
            assert!(
                csv(&trace, &sql, &flags) == expected,
                "{stream} with {flags:?}"
            );
        }
    }
}

#[test]
fn the_clock_ends_an_opening_when_no_packet_comes() {
    let sql = "SELECT server_port, outcome FROM handshakes";
    let mut run = Running::start(&["run", "-r", "-", "--live", "--tuner", "off", "-e", sql]);
    run.send("3.0 7 9 4001 81 S 5 0\n3.1 9 7 81 4001 R 0 6\n");
    assert_eq!(
        run.prints("outcome"),
        r#"{"server_port":81,"outcome":"refused"}"#
    );
    assert_eq!(run.finish().stdout.lines().count(), 1);
}

#[test]
fn a_reload_keeps_the_open_connections() {
    let scratch = Scratch::new();
    let sql = "SELECT client, client_payload FROM connections";
    scratch.write("sql/stays.sql", sql);
    let (folder, out) = (scratch.path("sql"), scratch.path("out"));
    let mut run = Running::start(&[
        "run", "-r", "-", "--live", "--tuner", "off", "-q", &folder, "-o", &out,
    ]);
    run.send("10 7 9 4000 80 5\n11 7 9 4000 80 5\n");
    run.reaches("weirq_query_offered_total{query=\"stays\"}", 2);
    scratch.write("sql/comes.sql", sql);
    run.signal(libc::SIGHUP);
    run.says("reloaded");
    run.send("200 7 9 4000 80 5\n");
    run.finish();
    for name in ["out/stays.csv", "out/comes.csv"] {
        assert_eq!(
            scratch.read(name),
            "client,client_payload\n7,15\n",
            "{name}"
        );
    }
}

#[test]
fn a_full_table_fails_only_its_readers() {
    let (reader, other) = (
        "SELECT count(*) AS n FROM connections",
        "SELECT count(*) AS n FROM tcp",
    );
    let args = [
        "run",
        "-r",
        "-",
        "--max-memory",
        "8MiB",
        "-e",
        reader,
        "-e",
        other,
    ];
    let ran = weirq(&args, many_connections().as_bytes());
    assert_eq!(ran.status, 1, "{}", ran.stderr);
    assert_has(&ran.stderr, "the table of connections");
    let rows = objects(&ran.stdout);
    assert_eq!((rows.len(), number(&rows[0]["n"])), (1, 2 * CLIENTS as u64));
}

#[test]
fn sampled_connections_are_whole_and_can_be_counted() {
    let scratch = Scratch::new();
    let input = scratch.write("many.tcp", many_connections());
    let rows = "SELECT client, client_packets, client_payload FROM connections";
    let total = "SELECT estimate(count(*)) AS n FROM connections";
    let out = scratch.path("out");
    let args = [
        "run",
        "-r",
        &input,
        "-e",
        rows,
        "-e",
        total,
        "-o",
        &out,
        "--max-memory",
        "8MiB",
    ];
    let paced = ["--pps", "40k", "--target-latency", "10s"];
    let (report, _) = report(&[&args[..], &paced].concat(), b"");

    let all = csv(many_connections().as_bytes(), rows, &[]);
    let all: HashSet<&str> = all.lines().collect();
    let sampled = scratch.read("out/q1.csv");
    assert!(sampled.lines().all(|row| all.contains(row)));
    assert!((100..CLIENTS).contains(&sampled.lines().count()));

    // A busy machine may also drop packets, which leaves no estimate.
    let query = &report["queries"][1];
    if query["lost"] == query["lost_by"]["sampled"] {
        let printed = scratch.read("out/q2.csv");
        let estimate: usize = printed.lines().nth(1).unwrap().parse().unwrap();
        assert!(estimate.abs_diff(CLIENTS) < CLIENTS / 5, "{estimate}");
    }
}

#[test]
fn a_snap_length_that_may_hide_names_is_told() {
    let scratch = Scratch::new();
    let (cut, whole) = (scratch.path("cut.pcap"), scratch.path("whole.pcap"));
    succeeds(&["gen", "-c", "500", "-o", &cut], b"");
    succeeds(&["gen", "-c", "500", "--full", "-o", &whole], b"");
    for (trace, sql, is_told) in [
        (&cut, "SELECT * FROM tls", true),
        (&cut, "SELECT * FROM handshakes", false),
        (&whole, "SELECT * FROM tls", false),
    ] {
        let ran = succeeds(&["run", "-r", trace, "-e", sql], b"");
        assert_eq!(
            ran.stderr.contains("snap length"),
            is_told,
            "{sql} on {trace}"
        );
    }
}
