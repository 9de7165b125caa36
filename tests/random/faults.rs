//! The smallest cases of faults that were once found.

use crate::common::csv;

/// TCP packets of 10, 20 and 30 bytes, each in a second of its own.
const SECONDS: &[u8] = b"1.0 1 9 1 80 10\n2.0 2 9 1 80 20\n3.0 3 9 1 80 30\n";

fn rows(trace: &[u8], sql: &str) -> Vec<String> {
    csv(trace, sql, &["--lateness", "0s"])
        .lines()
        .skip(1)
        .map(String::from)
        .collect()
}

#[test]
fn coalesce_is_the_window_only_if_it_covers_every_side_of_a_full_join() {
    let sides = "WITH w AS (SELECT window_start AS t, payload_len AS n FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND)),
        a AS (SELECT t FROM w WHERE n = 10), b AS (SELECT t FROM w WHERE n = 20), c AS (SELECT t FROM w WHERE n = 30)";
    let joined = "a FULL JOIN b ON a.t = b.t FULL JOIN c ON coalesce(a.t, b.t) = c.t";
    let starts = |from: &str, start: &str| {
        rows(
            SECONDS,
            &format!(
                "{sides} SELECT epoch_ns({start}) / 1000000000, count(*) FROM {from} GROUP BY {start}"
            ),
        )
    };
    assert_eq!(
        starts(joined, "coalesce(a.t, b.t, c.t)"),
        ["1,1", "2,1", "3,1"]
    );
    assert_eq!(
        starts(
            &format!("(SELECT a.t x, b.t y FROM {joined}) j"),
            "coalesce(x, y)"
        ),
        ["1,1", "2,1", ",1"]
    );
    let shifted =
        "a FULL JOIN b ON a.t = b.t FULL JOIN c ON coalesce(a.t, b.t) = c.t - INTERVAL '5' SECOND";
    assert_eq!(starts(shifted, "coalesce(a.t, b.t)"), ["1,1", "2,1", ",1"]);
}

#[test]
fn first_and_last_go_by_time_after_a_window_join() {
    let sql = "WITH w AS (SELECT * FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND))
        SELECT first(a.payload_len), last(a.payload_len) FROM w a JOIN w b USING (window_start, src)";
    assert_eq!(rows(b"1.1 2 9 1 80 10\n1.2 1 9 1 80 20\n", sql), ["10,20"]);
}

#[test]
fn a_running_call_gives_time_order_whichever_call_comes_first() {
    let trace = b"2.0 1 9 1 80 20\n1.0 1 9 1 80 10\n";
    let (whole, running) = (
        "count(*) OVER () AS n",
        "lag(payload_len) OVER (ORDER BY ts) AS before",
    );
    for calls in [[whole, running], [running, whole]] {
        let sql = format!(
            "SELECT payload_len, before, n FROM (SELECT payload_len, {} FROM tcp) q",
            calls.join(", ")
        );
        assert_eq!(rows(trace, &sql), ["10,,2", "20,10,2"]);
    }
}

#[test]
fn last_takes_the_last_of_the_rows_that_one_packet_makes() {
    let sql =
        "SELECT first(n), last(n) FROM (SELECT 1 AS n FROM tcp UNION ALL SELECT 2 FROM tcp) q";
    assert_eq!(rows(SECONDS, sql), ["1,2"]);
}
