//! Counts, loops and paced replay. A busy machine may lose paced packets, so what is checked holds whatever is lost.

use crate::common::{csv, report};
use crate::{COUNT, EACH_SECOND, Scratch, assert_has, number, objects, succeeds, trace};

#[test]
fn a_count_finishes_as_the_end_of_a_file_does() {
    assert_eq!(
        csv(trace(3_000).as_bytes(), EACH_SECOND, &["-c", "1.5k"]),
        "s,n,kept\n0,1000,1.0\n1,500,1.0\n"
    );
}

#[test]
fn each_loop_moves_on_by_the_span_and_a_mean_gap() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", "1 1 2 3 4 5\n2 1 2 3 4 5\n5 1 2 3 4 5\n");
    let sql = "SELECT epoch_ns(ts) / 1000000000 AS s FROM tcp";
    let ran = succeeds(
        &[
            "run", "-r", &input, "--loop", "-c", "7", "--format", "csv", "-e", sql,
        ],
        b"",
    );
    assert_eq!(ran.stdout, "s\n1\n2\n5\n7\n8\n11\n13\n");
}

#[test]
fn a_duration_ends_an_endless_run() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(100));
    for pace in [&[][..], &["--pps", "1k"], &["--speed", "0.000001"]] {
        let (report, ran) = report(
            &[
                &[
                    "run",
                    "-r",
                    &input,
                    "--loop",
                    "--duration",
                    "200ms",
                    "-e",
                    COUNT,
                ],
                pace,
            ]
            .concat(),
            b"",
        );
        assert_eq!(
            objects(&ran.stdout)[0]["n"],
            report["queries"][0]["processed"]
        );
    }
}

#[test]
fn only_loss_can_change_a_paced_answer() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(3_000));
    let args = [
        "run",
        "-r",
        &input,
        "-e",
        EACH_SECOND,
        "--target-latency",
        "10m",
    ];
    let wanted = succeeds(&args, b"").stdout;
    for pace in [
        ["--pps", "20k"],
        ["--pps", "10k:50ms,1M:1ms"],
        ["--speed", "20"],
    ] {
        let (report, ran) = report(&[&args[..], &pace].concat(), b"");
        assert_eq!(report["queries"][0]["offered"], 3_000);
        assert!(
            ran.stdout == wanted || report["queries"][0]["lost"] != 0,
            "{pace:?}\n{}",
            ran.stdout
        );
    }
}

#[test]
fn a_target_that_cannot_be_met_is_told() {
    let args = ["run", "-r", "-", "-e", COUNT, "--target-latency", "1us"];
    let ran = succeeds(
        &[&args[..], &["--speed", "100"]].concat(),
        trace(1_000).as_bytes(),
    );
    assert_has(&ran.stderr, "can't be met");
    assert!(
        !succeeds(&args, trace(10).as_bytes())
            .stderr
            .contains("warning")
    );
}

#[test]
fn kept_is_the_true_share_under_forced_loss() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(10_000));
    let args = [
        "run",
        "-r",
        &input,
        "-e",
        EACH_SECOND,
        "--pps",
        "1G",
        "--buffer",
        "1500",
        "--tuner",
        "off",
    ];
    let (report, ran) = report(&args, b"");
    let (rows, query) = (objects(&ran.stdout), &report["queries"][0]);
    assert!(number(&query["lost"]) > 0, "{query}");
    assert_eq!(
        rows.iter().map(|row| number(&row["n"])).sum::<u64>(),
        number(&query["processed"])
    );
    for row in &rows {
        assert!(
            (row["kept"].as_f64().unwrap() - number(&row["n"]) as f64 / 1e3).abs() < 1e-12,
            "{row}"
        );
    }
    assert_eq!(
        rows.len() + ran.stderr.matches("was wholly lost").count(),
        10,
        "{}",
        ran.stderr
    );
    assert_has(
        ran.stderr
            .lines()
            .find(|line| line.contains("p99 was"))
            .unwrap(),
        "lost",
    );
}
