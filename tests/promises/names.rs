//! A name that a release adds never captures a user's own. Each query gives the same rows whatever NAME is.

use crate::common::csv;

const TRACE: &[u8] = b"1 7 9 4000 80 100\n2 8 9 4001 443 250\n3 7 9 4000 80 40\n4 7 9 4000 53\n";

const COLUMNS: [&str; 9] = [
    "frame",
    "ethertype",
    "psh",
    "urg",
    "retransmitted",
    "tunnel",
    "tunnel_id",
    "outer_src",
    "outer_dst",
];
const STREAMS: [&str; 5] = ["connections", "handshakes", "dns", "tls", "http"];
const EITHER_END: [&str; 2] = ["port", "host"];
const QUESTIONS: [&str; 2] = ["top_talkers", "flows"];

fn assert_not_captured(names: &[&str], queries: &[&str]) {
    for query in queries {
        let rows = |name: &str| csv(TRACE, &query.replace("NAME", name), &[]).replace(name, "NAME");
        let expected = rows("unused_name");
        assert!(expected.lines().count() > 1, "{query}");
        for name in names {
            assert_eq!(rows(name), expected, "{name} in {query}");
        }
    }
}

#[test]
fn a_new_column_captures_no_alias() {
    let queries = [
        "SELECT dst_port AS NAME, count(*) AS n FROM tcp GROUP BY NAME ORDER BY NAME DESC",
        "SELECT src, count(*) AS NAME FROM tcp GROUP BY src HAVING NAME > 1",
        "SELECT src, row_number() OVER (PARTITION BY src ORDER BY ts) AS NAME FROM tcp QUALIFY NAME = 2",
        "SELECT NAME FROM (SELECT *, payload_len AS NAME FROM tcp) WHERE NAME > 50",
        "WITH a AS (SELECT ts, src, payload_len AS NAME FROM tcp)
         SELECT NAME FROM a JOIN udp b ON a.src = b.src AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND",
    ];
    assert_not_captured(&COLUMNS, &queries);
    assert_not_captured(&EITHER_END, &queries);
}

#[test]
fn a_new_stream_captures_no_name_of_a_subquery() {
    let queries = [
        "WITH NAME AS (SELECT ts, src FROM udp) SELECT * FROM NAME",
        "WITH NAME AS (SELECT ts FROM tcp) SELECT count(*) AS n FROM TUMBLE(NAME, ts, INTERVAL '1' MINUTE) GROUP BY window_start",
        "CREATE VIEW NAME AS SELECT NAME.src FROM udp NAME",
    ];
    assert_not_captured(&STREAMS, &queries);
    assert_not_captured(&QUESTIONS, &queries);
}

#[test]
fn a_star_gives_no_new_column() {
    let rows = csv(TRACE, "SELECT * FROM packets", &[]);
    let header = rows.lines().next().unwrap();
    assert_eq!(header.split(',').count(), 33, "{header}");
}
