//! A query that fails, and the ceiling on memory.

use super::{EACH_SECOND, Scratch, assert_has, number, objects, succeeds, trace, weirq};

const PACKETS: u64 = 60_000;

/// Runs `bad` beside a healthy query, and checks that only it fails.
fn assert_fails_alone(bad: &str, cause: &str, flags: &[&str]) {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(PACKETS));
    let report = scratch.path("report.json");
    let bad = format!("CREATE VIEW bad AS {bad}");
    let args = [
        "run",
        "-r",
        &input,
        "--report",
        &report,
        "-e",
        EACH_SECOND,
        "-e",
        &bad,
    ];
    let ran = weirq(&[&args, flags].concat(), b"");

    assert_eq!(ran.status, 1, "{}", ran.stderr);
    assert_has(&ran.stderr, "error: query bad: ");
    assert_eq!(ran.stderr.matches(cause).count(), 1, "{}", ran.stderr);
    let rows = objects(&ran.stdout);
    let healthy_rows = rows.iter().filter(|row| row["_query"] == "q1");
    assert_eq!(
        healthy_rows.map(|row| number(&row["n"])).sum::<u64>(),
        PACKETS
    );

    let report = scratch.json("report.json");
    let (healthy, bad) = (&report["queries"][0], &report["queries"][1]);
    assert!(healthy["error"].is_null());
    assert_eq!(number(&healthy["processed"]), PACKETS);
    assert_has(bad["error"].as_str().unwrap(), cause);
    assert_eq!(
        number(&bad["processed"]) + number(&bad["lost_by"]["failed"]),
        PACKETS
    );
}

#[test]
fn an_overflow_fails_only_its_query() {
    for workers in ["1", "3"] {
        assert_fails_alone(
            "SELECT max(src_port * 4000000000000000000) FROM tcp",
            "overflow",
            &["--workers", workers],
        );
    }
}

#[test]
fn an_overflow_in_the_last_window_fails_only_its_query() {
    assert_fails_alone(
        "SELECT count(*) * 4000000000000000000 FROM tcp",
        "overflow",
        &[],
    );
}

#[test]
fn a_bad_cast_fails_only_its_query() {
    assert_fails_alone(
        "SELECT CAST('port ' || CAST(src_port AS TEXT) AS BIGINT) FROM tcp",
        "port 1024",
        &[],
    );
}

#[test]
fn too_much_state_fails_only_the_query_that_holds_it() {
    let many_groups =
        "SELECT ts, count(*), min(src), max(dst), count(DISTINCT src) FROM tcp GROUP BY ts";
    assert_fails_alone(many_groups, "--max-memory", &["--max-memory", "2MiB"]);
}

#[test]
fn rows_that_a_join_emits_count_against_the_ceiling() {
    let pairs = "SELECT a.ts, b.ts AS later FROM tcp a JOIN tcp b
        ON a.dst = b.dst AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND ORDER BY b.src";
    assert_fails_alone(pairs, "--max-memory", &["--max-memory", "16MiB"]);
}

#[test]
fn a_failed_query_keeps_the_rows_of_earlier_batches_at_any_number_of_workers() {
    // The product overflows from the tenth second on.
    let sql = "SELECT epoch_ns(ts) * 1000000000 AS x FROM tcp";
    let outputs = ["1", "4"].map(|workers| {
        let scratch = Scratch::new();
        let input = scratch.write("t.tcp", trace(PACKETS));
        let ran = weirq(
            &[
                "run",
                "-r",
                &input,
                "-e",
                sql,
                "--workers",
                workers,
                "--buffer",
                "1000",
            ],
            b"",
        );
        assert_eq!(ran.status, 1);
        ran.stdout
    });
    for output in outputs {
        let rows = objects(&output);
        assert!((8_224..=9_224).contains(&rows.len()), "{} rows", rows.len());
        assert!(
            rows.iter()
                .zip(0..)
                .all(|(row, packet)| number(&row["x"]) == packet * 1_000_000_000_000_000)
        );
    }
}

#[test]
fn workers_that_the_ceiling_has_no_room_for_are_left_out_with_a_warning() {
    let scratch = Scratch::new();
    let report = scratch.path("report.json");
    let args = [
        "run",
        "-r",
        "-",
        "-e",
        EACH_SECOND,
        "--workers",
        "64",
        "--max-memory",
        "64MiB",
        "--report",
        &report,
    ];
    let ran = succeeds(&args, trace(10).as_bytes());
    assert_has(
        &ran.stderr,
        "64 workers don't fit under the ceiling of 64.0 MiB, so 4 are used",
    );
    assert_eq!(scratch.json("report.json")["periods"][0]["workers"], 4);
}
