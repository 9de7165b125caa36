//! `fill => true` and `covered()`, which depend on where the input starts and ends.

use crate::run;

/// UDP at 1.5 s, to port 53 at 3.5 s and 3.75 s, and UDP again at 6.25 s.
const TRACE: &[u8] = b"1.5 7 9 4000 80\n3.5 7 9 4000 53\n3.75 8 9 4000 53\n6.25 7 9 4000 80\n";

const START: &str = "epoch_ns(window_start) / 1000000000";
const FILLED: &str = "TUMBLE(udp, ts, INTERVAL '1' SECOND, fill => true)";

#[test]
fn empty_windows_have_rows_from_the_first_packet_to_the_last() {
    let hop = |slide, size| {
        format!("HOP(udp, ts, INTERVAL '{slide}' SECOND, INTERVAL '{size}' SECOND, fill => true)")
    };
    for (rest, rows) in [
        (
            format!("count(*), max(src), covered() FROM {FILLED} GROUP BY window_start"),
            &["1,1,7,0.5", "2,0,,1.0", "3,2,8,1.0", "4,0,,1.0", "5,0,,1.0", "6,1,7,0.25"][..],
        ),
        (
            format!("count(DISTINCT src), estimate(count(DISTINCT src)), first(src) FROM {FILLED} WHERE dst_port = 53 GROUP BY window_end"),
            &["1,0,0,", "2,0,0,", "3,2,2,7", "4,0,0,", "5,0,0,", "6,0,0,"],
        ),
        (
            format!("count(*) FROM {FILLED} GROUP BY window_start HAVING count(*) <> 2"),
            &["1,1", "2,0", "4,0", "5,0", "6,1"],
        ),
        (
            format!("count(*) FROM {FILLED} WHERE dst_port = 1 GROUP BY window_start HAVING covered() < 1"),
            &["1,0", "6,0"],
        ),
        (
            format!("max(ts - window_start) FROM {FILLED} GROUP BY window_start"),
            &["1,0.5", "2,", "3,0.75", "4,", "5,", "6,0.25"],
        ),
        (
            format!("count(*), covered() FROM {} GROUP BY window_start", hop(1, 2)),
            &["0,1,0.25", "1,1,0.75", "2,2,1.0", "3,2,1.0", "4,0,1.0", "5,1,0.625", "6,1,0.125"],
        ),
        (format!("count(*) FROM {} GROUP BY window_start", hop(2, 1)), &["2,0", "4,0", "6,1"]),
        (
            format!(
                "min(n) FROM TUMBLE((SELECT window_start, count(*) AS n FROM {FILLED} GROUP BY window_start),
                    window_start, INTERVAL '3' SECOND, fill => true) GROUP BY window_start"
            ),
            &["0,0", "3,0", "6,1"],
        ),
        (
            "count(*) FROM TABLE(TUMBLE(TABLE udp, DESCRIPTOR(ts), INTERVAL '2' SECOND, FILL => TRUE)) GROUP BY window_start".into(),
            &["0,1", "2,2", "4,0", "6,1"],
        ),
        (
            "count(*) FROM TUMBLE(udp, ts, INTERVAL '2' SECOND, fill => false) GROUP BY window_start".into(),
            &["0,1", "2,2", "6,1"],
        ),
    ] {
        let sql = format!("SELECT {START}, {rest}");
        for flags in [&[][..], &["--lateness", "0s", "--buffer", "1"], &["--speed", "1000"]] {
            run(TRACE, &sql, flags).expect_clean(&sql, rows);
        }
    }
}

#[test]
fn a_gap_is_filled_only_up_to_the_limit() {
    let sql = format!(
        "SELECT count(*), sum(n) FROM (SELECT window_start, count(*) AS n FROM {FILLED} GROUP BY window_start)"
    );
    let trace = b"1 7 9 4000 53\n900000000 7 9 4000 53\n900000002 7 9 4000 53\n";
    run(trace, &sql, &[]).expect(
        0,
        &["100004,3"],
        "more than the limit of 100000 empty windows",
    );
}

#[test]
fn covered_is_of_sessions_and_of_the_whole_input_too() {
    let sessions = "SELECT covered() FROM SESSION(udp, ts, INTERVAL '2' SECOND) WHERE src = 7 GROUP BY window_start";
    run(TRACE, sessions, &[]).expect_clean(sessions, &["1.0", "1.0", "0.0"]);
    run(TRACE, "SELECT count(*), covered() FROM udp", &[]).expect_clean("whole", &["4,1.0"]);
}

#[test]
fn fill_is_refused_where_it_would_do_nothing() {
    for (sql, message) in [
        (format!("SELECT count(*) FROM {FILLED} GROUP BY window_start, src"), "the only key"),
        (format!("SELECT count(*) FROM {FILLED}"), "the only key"),
        (format!("SELECT src FROM {FILLED}"), "the only key"),
        ("SELECT count(*) FROM SESSION(udp, ts, INTERVAL '1' SECOND, fill => true) GROUP BY window_start".into(), "never empty"),
        ("SELECT count(*) FROM TUMBLE(udp, ts, INTERVAL '1' SECOND, fill => 1) GROUP BY window_start".into(), "true or false"),
        (
            "SELECT count(*) FROM TUMBLE((SELECT max(ts) AS t FROM udp), t, INTERVAL '1' SECOND, fill => true) GROUP BY window_start".into(),
            "the end of the input",
        ),
        ("SELECT covered() FROM udp".into(), "covered() needs a window"),
    ] {
        run(TRACE, &sql, &[]).expect(2, &[], message);
    }
}
