//! ORDER BY over windows, unions, subqueries, and ready questions in FROM.

use crate::{check_queries, common, run, sample};

const SECONDS: &str =
    "(SELECT window_start, count(*) AS n FROM TUMBLE(packets, ts, INTERVAL '2' SECOND) GROUP BY 1)";

#[test]
fn order_by_is_for_each_window_only_if_the_query_shows_or_names_one() {
    for (sql, rows) in [
        ("SELECT n FROM SECONDS ORDER BY n DESC LIMIT 2", "6 2"),
        ("SELECT n FROM SECONDS LIMIT 1", "2"),
        (
            "SELECT n FROM SECONDS ORDER BY window_start LIMIT 2 OFFSET 1",
            "6 2",
        ),
        (
            "SELECT n FROM SECONDS ORDER BY window_start DESC LIMIT 1",
            "1",
        ),
        (
            "SELECT n, sum(n) OVER (PARTITION BY window_start) FROM SECONDS ORDER BY n LIMIT 1",
            "1,1",
        ),
        (
            "SELECT epoch_ns(window_start) % 7 * 0, n FROM SECONDS ORDER BY n LIMIT 1",
            "0,2 0,6 0,2 0,1",
        ),
        (
            "SELECT s * 0, n FROM (SELECT epoch_ns(window_start) AS s, n FROM SECONDS) LIMIT 1",
            "0,2 0,6 0,2 0,1",
        ),
        (
            "SELECT count(*) FROM TUMBLE(packets, ts, INTERVAL '2' SECOND) GROUP BY window_start LIMIT 1",
            "2 6 2 1",
        ),
        (
            "SELECT date_trunc('second', ts), count(*) FROM packets GROUP BY 1 ORDER BY 2 DESC LIMIT 1",
            "2024-01-01T10:00:02Z,5",
        ),
    ] {
        run(&sample(), &sql.replace("SECONDS", SECONDS), &[]).gives(rows, sql);
    }
}

#[test]
fn unions_exclusions_and_aliases_work() {
    check_queries(&[
        (
            "SELECT proto FROM tcp UNION SELECT proto FROM packets ORDER BY 1 DESC",
            "17 6",
        ),
        (
            "SELECT 1 FROM tcp UNION SELECT 1 FROM udp UNION ALL SELECT 1 FROM dns",
            "1 1",
        ),
        (
            "SELECT * EXCLUDE (b, C) FROM (SELECT 1 a, 2 b, 3 c, 4 d FROM dns)",
            "1,4",
        ),
        (
            "SELECT frame * 2 AS a, a + 1 AS b FROM packets WHERE b = 5",
            "4,5",
        ),
    ]);
    run(&sample(), "SELECT * EXCLUDE (lenn) FROM tcp", &[]).says(2, "`len`");
}

#[test]
fn a_ready_question_stands_in_from_unless_its_name_is_taken() {
    check_queries(&[
        ("SELECT max(rtt) FROM handshake_rtt", "0.002"),
        (
            "WITH handshakes AS (SELECT 1 FROM udp) SELECT count(*) FROM Handshake_RTT",
            "1",
        ),
        (
            "WITH handshake_rtt AS (SELECT 1 FROM udp) SELECT count(*) FROM handshake_rtt",
            "3",
        ),
    ]);
}

#[test]
fn a_subquery_is_answered_first_even_from_a_pipe() {
    check_queries(&[
        (
            "SELECT frame FROM udp WHERE len > (SELECT avg(len) FROM udp)",
            "1 2",
        ),
        (
            "SELECT frame FROM udp WHERE src IN (SELECT src FROM tcp WHERE len = (SELECT max(len) FROM tcp))",
            "1",
        ),
        (
            "SELECT count(*) FROM udp WHERE dst_port NOT IN (SELECT vlan FROM tcp)",
            "0",
        ),
        (
            "SELECT count(*) FROM udp WHERE vlan NOT IN (SELECT len FROM tcp WHERE rst)",
            "3",
        ),
        (
            "SELECT (SELECT len FROM tcp WHERE rst), EXISTS (SELECT * FROM http) FROM dns",
            ",true",
        ),
    ]);
    run(&sample(), "SELECT (SELECT len FROM tcp) FROM udp", &[]).says(1, "more than one row");
}

#[test]
fn a_subquery_can_choose_the_packets_to_write() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("one.pcap");
    let sql = "SELECT * FROM tcp WHERE port = (SELECT client_port FROM http)";
    common::weirq(
        &["run", "-r", "-", "-e", sql, "-w", crate::text_of(&path)],
        &sample(),
    )
    .says(0, "");
    run(
        &std::fs::read(path).unwrap(),
        "SELECT count(*) FROM packets",
        &[],
    )
    .gives("5", "the exchange");
}

#[test]
fn what_needs_the_end_of_an_endless_input_is_refused() {
    for sql in [
        "SELECT len FROM udp WHERE src IN (SELECT src FROM tcp)",
        "SELECT src FROM udp UNION SELECT src FROM tcp",
    ] {
        run(&sample(), sql, &["--live"]).says(2, "end");
    }
    let by_window = format!("SELECT * FROM {SECONDS} UNION SELECT * FROM {SECONDS}");
    run(&sample(), &by_window, &["--live"]).says(0, "");
}

#[test]
fn a_top_that_may_mislead_draws_a_warning() {
    let ask = |sql| run(&sample(), sql, &[]);
    ask("SELECT tcp_seq FROM packets ORDER BY tcp_seq DESC LIMIT 1").says(0, "DESC NULLS LAST");
    ask("SELECT * FROM top_talkers LIMIT 1").says(0, "applies to each window");
    for sql in [
        "SELECT len FROM packets ORDER BY len DESC LIMIT 1",
        "SELECT len FROM packets ORDER BY tcp_seq DESC NULLS FIRST LIMIT 1",
        "SELECT len FROM packets ORDER BY tcp_seq DESC",
        "SELECT src FROM top_talkers LIMIT 1",
    ] {
        let ran = ask(sql);
        assert_eq!((ran.status, &*ran.stderr), (0, ""), "{sql}");
    }
}
