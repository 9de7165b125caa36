//! A hint is right or absent.

use crate::{run, sample};

#[test]
fn a_refusal_says_what_would_work() {
    for (sql, hint) in [
        ("SELECT 1 FROM udp WHERE dns_type = 'B'", "'AAAA'"),
        ("SELECT 1 FROM udp WHERE proto = 'http'", "compare port"),
        ("SELECT 1 FROM udp WHERE len = 'big'", "a whole number"),
        ("SELECT 1 FROM udp WHERE src = 10.0.0.1", "'10.0.0.1'"),
        ("SELECT 1 FROM udp WHERE len > 10k", "no unit"),
        ("SELECT 1 FROM dns WHERE wait > 5ms", "INTERVAL '5ms'"),
        (
            "SELECT 1 FROM udp WHERE src LIKE '10.%'",
            "src = '10.0.0.0/8'",
        ),
        ("SELECT 1 FROM udp WHERE port = 53 || port = 80", "port"),
        ("SELECT 1 FROM tcp WHERE syn || ack", "write OR"),
        ("SELECT 1 FROM packets WHERE tcp", "proto = 'tcp'"),
        (
            "SELECT 1 FROM tcp WHERE tcp.port = 80 AND ip.addr = '10.0.0.1'",
            "host = ",
        ),
        (
            "SELECT 1 FROM tcp WHERE payload contains 'x'",
            "contains(payload",
        ),
        ("SELECT 1 FROM tcp WHERE ts > 1700000000", "to_timestamp"),
        ("SELECT port FROM tcp", "src_port or dst_port"),
        ("SELECT hour(ts) FROM tcp", "extract(hour FROM ts)"),
        ("SELECT sum(syn) FROM tcp", "FILTER"),
        ("SELECT 2.5 ^ 2 FROM tcp", "power"),
        ("SELECT payload ~ '(' FROM tcp", "unclosed group"),
        (
            "SELECT regexp_extract(payload, 'a', 1) FROM tcp",
            "no group 1",
        ),
        ("SELECT strftime(ts, '%q') FROM tcp", "no %q"),
        ("SELECT 1 FROM top_talker", "`top_talkers`"),
        ("SELECT 1 FROM 'trace.pcap'", "after -r"),
        (
            "SELECT 1 FROM tcp t WHERE len > (SELECT avg(len) FROM udp WHERE src = t.src)",
            "around it",
        ),
    ] {
        run(&sample(), sql, &[]).says(2, hint);
    }
}

#[test]
fn an_unrelated_name_is_not_suggested() {
    for name in ["sin(len)", "lpad('a', 2)", "tan(len)", "tos", "mss"] {
        let ran = run(&sample(), &format!("SELECT {name} FROM tcp"), &[]);
        assert!(
            !ran.says(2, "there is no").stderr.contains("did you mean"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_run_at_top_speed_closes_with_one_line() {
    let ran = crate::common::weirq(
        &["run", "-r", "-", "-e", "SELECT count(*) FROM packets"],
        &sample(),
    );
    assert_eq!(
        ran.says(0, "1 row from 11 packets in ")
            .stderr
            .lines()
            .count(),
        1
    );
}

#[test]
fn the_name_after_o_gives_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.parquet");
    crate::common::weirq(
        &[
            "run",
            "-r",
            "-",
            "-e",
            "SELECT len FROM tcp",
            "-o",
            crate::text_of(&out),
        ],
        &sample(),
    )
    .says(0, "q1.parquet");
    assert!(
        std::fs::read(out.join("q1.parquet"))
            .unwrap()
            .starts_with(b"PAR1")
    );
}

#[test]
fn hosts_that_are_matched_across_text_traces_draw_a_warning() {
    let folder = crate::folder_of(&[
        ("a.tcp", b"1 7 9 4000 80 100\n"),
        ("a.udp", b"1 7 9 4000 53\n"),
    ]);
    for (query, warns) in [
        (["-q", "dual_protocol"], true),
        (
            ["-e", "SELECT src, count(*) FROM packets GROUP BY src"],
            true,
        ),
        (["-e", "SELECT count(DISTINCT dst) FROM packets"], true),
        (["-e", "SELECT len FROM packets WHERE host = 7"], true),
        (
            ["-e", "SELECT src FROM tcp UNION SELECT src FROM udp"],
            true,
        ),
        (
            [
                "-e",
                "SELECT proto, src, count(*) FROM packets GROUP BY ALL",
            ],
            false,
        ),
        (
            [
                "-e",
                "SELECT src, count(*) FROM packets WHERE proto = 'udp' GROUP BY src",
            ],
            false,
        ),
        (["-e", "SELECT src, dst FROM packets"], false),
        (["-q", "standard/flows"], false),
    ] {
        let ran = crate::common::weirq(
            &[&["run", "-r", crate::text_of(folder.path())][..], &query].concat(),
            b"",
        );
        assert_eq!(
            (ran.status, ran.stderr.contains("separately")),
            (0, warns),
            "{query:?}\n{}",
            ran.stderr
        );
    }
}

#[test]
fn habits_from_other_tools_work_or_are_pointed_onwards() {
    let sql = "SELECT count(*) AS n FROM udp";
    let ran = crate::common::weirq(&["-r", "-", "-e", sql], b"1 7 9 4000 53\n");
    assert_eq!(ran.stdout, "{\"n\":1}\n");
    crate::run(b"", "FROM tcp LIMIT 1", &[]).says(2, "help: start with SELECT");
    crate::run(b"", "COPY (SELECT * FROM dns) TO 'x.csv'", &[]).says(2, "-o DIR");
}
