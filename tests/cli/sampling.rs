//! Sampling and its functions. A low ceiling on memory makes a paced run sample on any machine.

use crate::common::{
    FLOOD_PACKETS, FLOOD_SOURCES, assert_estimates_flood, csv, flood, report, weirq,
};
use crate::{Scratch, assert_has, number, objects, succeeds, trace};

#[test]
fn a_flood_is_sampled_and_estimated_and_does_not_end_the_run() {
    let scratch = Scratch::new();
    let input = scratch.write("flood.tcp", flood());
    let args = ["run", "-r", &input, "-e", FLOOD_SOURCES];
    let ceiling = ["--max-memory", "8MiB"];
    let top_speed = [&args[..], &ceiling, &["--workers", "1"]].concat();
    assert_eq!(weirq(&top_speed, b"").status, 1);

    // Each worker has values of its own, which must be merged under the ceiling.
    let paced = ["--pps", "20k", "--target-latency", "10s", "--workers", "2"];
    let (report, ran) = report(&[&args[..], &ceiling, &paced].concat(), b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let query = &report["queries"][0];
    assert_estimates_flood(&objects(&ran.stdout)[0], query);
    assert_eq!(
        number(&query["processed"]) + number(&query["lost"]),
        FLOOD_PACKETS
    );
    assert_has(&ran.stderr, "sampled at");
}

#[test]
fn with_no_loss_an_estimate_is_exact() {
    let sql = "SELECT estimate(count(*)) AS n, margin(sum(payload_len)) AS m, estimate(count(DISTINCT src)) AS d,
        complete() AS c FROM tcp";
    for flags in [&[][..], &["--speed", "20", "--target-latency", "10m"]] {
        assert_eq!(
            csv(trace(500).as_bytes(), sql, flags),
            "n,m,d,c\n500,0,7,true\n"
        );
    }
}

#[test]
fn explain_says_how_a_query_is_sampled() {
    for (sql, unit) in [
        ("SELECT count(*) FROM tcp", "by packet."),
        (
            "SELECT flow_id, count(*) FROM tcp GROUP BY 1",
            "by whole keys of (flow_id).",
        ),
        (
            "SELECT dst, count(DISTINCT src) FROM tcp GROUP BY 1",
            "by distinct values of (dst, src).",
        ),
        (
            "SELECT src FROM tcp GROUP BY 1 HAVING count(*) / kept() > 5",
            "by packet.",
        ),
        (
            "SELECT count(*) FROM tcp HAVING count(*) < 5",
            "with no rows for a time that was sampled.",
        ),
        (
            "SELECT lag(ts) OVER (PARTITION BY src ORDER BY ts) FROM tcp",
            "--state-ttl",
        ),
    ] {
        assert_has(&succeeds(&["explain", "-e", sql], b"").stdout, unit);
    }
}

#[test]
fn only_a_total_can_be_estimated() {
    for (sql, message) in [
        (
            "SELECT estimate(avg(len)) FROM tcp",
            "takes one call of count",
        ),
        ("SELECT margin(sum(len) * 8) FROM tcp", "arithmetic outside"),
        ("SELECT estimate(len) FROM tcp", "takes one call of count"),
        (
            "SELECT estimate(count(*)) FILTER (WHERE syn) FROM tcp",
            "put them inside",
        ),
        ("SELECT src FROM tcp WHERE complete()", "WHERE"),
    ] {
        let ran = weirq(&["explain", "-e", sql], b"");
        assert_eq!(ran.status, 2, "{sql}");
        assert_has(&ran.stderr, message);
    }
}

#[test]
fn an_alias_keeps_the_name_of_a_newer_function() {
    let sql = "SELECT count(*) AS estimate, sum(payload_len) margin, 1 AS complete FROM tcp HAVING estimate > 1";
    assert_eq!(
        csv(trace(3).as_bytes(), sql, &[]),
        "estimate,margin,complete\n3,300,1\n"
    );
}
