//! Exit statuses, and the messages that go with them.

use std::path::Path;

use crate::common::{pcap, weirq};
use crate::{COUNT, Scratch, assert_has, succeeds, trace};

#[track_caller]
fn fails(status: i32, args: &[&str], message: &str) -> String {
    let ran = weirq(args, trace(10).as_bytes());
    assert_eq!(ran.status, status, "{args:?}\n{}", ran.stderr);
    assert_has(&ran.stderr, message);
    assert!(status != 2 || ran.stdout.is_empty(), "{}", ran.stdout);
    ran.stderr
}

#[test]
fn wrong_sql_is_marked_and_gets_a_hint() {
    for (sql, marked, hint) in [
        ("SELECT dport FROM tcp", "dport", "`dst_port`"),
        ("SELECT ip.src FROM tcp", "ip.src", "`src`"),
        ("SELECT src FROM pakets", "pakets", "`packets`"),
        ("SELECT cuont(*) FROM tcp", "cuont", "`count`"),
        ("SELEC 1", "SELEC", "SELECT"),
        ("SELECT dst, count(*) FROM tcp", "dst", "GROUP BY"),
        (
            "SELECT src FROM tcp EXCEPT SELECT src FROM udp",
            "EXCEPT",
            "NOT IN",
        ),
    ] {
        let marks = format!(
            "1 | {sql}\n  | {}{}\n",
            " ".repeat(sql.find(marked).unwrap()),
            "^".repeat(marked.len())
        );
        let message = fails(2, &["run", "-r", "-", "-e", sql], &marks);
        assert_has(message.split_once("help:").unwrap().1, hint);
    }
}

#[test]
fn what_cannot_run_is_refused_before_anything_is_read_or_written() {
    let scratch = Scratch::new();
    let (out, report) = (scratch.path("out"), scratch.path("r.json"));
    for sql in [
        "",
        "DROP TABLE tcp",
        "SELECT src FROM tcp FOR UPDATE",
        "SELECT src FROM tcp INTERSECT SELECT src FROM udp",
        "SELECT src FROM tcp WHERE src IN (SELECT src, dst FROM udp)",
        "SELECT src, count(*) FROM tcp GROUP BY ROLLUP(src)",
        "SELECT a.src FROM tcp a CROSS JOIN udp b",
        "SELECT src FROM tcp TABLESAMPLE BERNOULLI (10)",
        "SELECT 1 AS _query FROM tcp",
        "SELECT count(*) FROM HOP(tcp, ts, INTERVAL '1 microsecond', INTERVAL '1' DAY) GROUP BY window_start",
    ] {
        fails(
            2,
            &[
                "run",
                "-r",
                &scratch.path("absent"),
                "-o",
                &out,
                "--report",
                &report,
                "-e",
                sql,
            ],
            "^",
        );
        assert!(
            !Path::new(&out).exists() && !Path::new(&report).exists(),
            "{sql}"
        );
    }
}

#[test]
fn very_deep_or_long_sql_is_refused_briefly() {
    let scratch = Scratch::new();
    let nested = |open: &str, middle: &str, close: &str| {
        format!("{}{middle}{}", open.repeat(2_000), close.repeat(2_000))
    };
    for sql in [
        format!("SELECT {} FROM tcp", nested("(", "len", ")")),
        format!("SELECT {} FROM tcp", nested("NOT ", "syn", "")),
        format!(
            "SELECT {} FROM tcp",
            nested("CASE WHEN syn THEN ", "1", " END")
        ),
        format!("SELECT * FROM {}", nested("(SELECT * FROM ", "tcp", ")")),
        format!("SELECT len{} FROM tcp", " + 1".repeat(50_000)),
        format!("SELECT '{}' FROM tcp", "a".repeat(3 << 20)),
    ] {
        let message = fails(
            2,
            &["run", "-r", "-", "-q", &scratch.write("q.sql", sql)],
            " than ",
        );
        assert!(message.len() < 2_000, "{} bytes", message.len());
    }
}

#[test]
fn a_wrong_fanout_is_refused_before_the_interface_is_opened() {
    for (flags, message) in [
        ("--fanout 0", "from 1 to 64"),
        ("--fanout 65", "from 1 to 64"),
        ("--fanout 2 --dedup", "the order of all"),
        ("--fanout 2 --inner", "the order of all"),
        ("--fanout 2 -w -", "the order of all"),
    ] {
        let run = vec!["run", "-i", "absent0", "-e", "SELECT * FROM packets"];
        fails(2, &[run, flags.split(' ').collect()].concat(), message);
    }
}

#[test]
fn wrong_flags_are_named() {
    for (flags, message) in [
        ("--workers 0", "--workers"),
        ("--workers 1000", "from 1 to 256"),
        ("--buffer -5", "--buffer"),
        ("--buffer 1G --max-memory 1GiB", "--max-memory"),
        ("-c 0", "--count"),
        ("-c 1.5", "--count"),
        ("--pps -1", "--pps"),
        ("--pps -1M", "--pps"),
        ("--pps 1M,2M", "1M:4s"),
        ("--speed 0", "--speed"),
        ("--speed nan", "--speed"),
        ("--duration 5", "unit"),
        ("--duration 0s", "above zero"),
        ("--lateness -1s", "--lateness"),
        ("--target-latency -5ms", "--target-latency"),
        ("--max-memory -1GiB", "--max-memory"),
        ("--max-memory 0", "1MiB"),
        ("--period 1us", "--period"),
        ("--start speed=2", "quantum, buffer and workers"),
        ("--start workers=2 --workers 3", "only one"),
        ("--speed 2 --pps 1k", "cannot be used with"),
        ("--live --loop", "cannot be used with"),
        ("--loop", "no file"),
        ("--pps 1k", "no file"),
        ("--fanout 2", "needs -i"),
        ("--tuner best", "pursuit"),
        ("--format xml", "parquet"),
        ("--format parquet", "-o"),
        ("--format csv -q traffic", "-o"),
        ("--report r.txt", ".json"),
        ("--dashboard", "terminal"),
        ("--metrics nowhere", "port"),
        ("-q top_talker", "top_talkers"),
        ("-r -", "one trace"),
        ("trace.pcap", "a trace goes after -r"),
    ] {
        fails(
            2,
            &[
                vec!["run", "-r", "-", "-e", COUNT],
                flags.split(' ').collect(),
            ]
            .concat(),
            message,
        );
    }
    fails(2, &["run", "-e", COUNT], "no input");
    fails(2, &["bench", "-e", COUNT], "--simulate");
    fails(2, &["run", "-r", "-"], "no query");
    fails(2, &["demo", "--duration", "-1s"], "--duration");
}

#[test]
fn an_output_never_overwrites_an_input_or_another_output() {
    let scratch = Scratch::new();
    let (input, sql, other) = (
        scratch.write("q1.csv", trace(10)),
        scratch.write("a.sql", COUNT),
        scratch.path("o"),
    );
    let args = ["run", "-r", &input, "-e", COUNT, "-q", &sql];
    for flags in [
        ["--hlog", &input],
        ["--hgrm", &sql],
        ["-o", &scratch.path(".")],
    ] {
        fails(2, &[&args[..], &flags].concat(), "overwrite");
    }
    fails(
        2,
        &[&args[..], &["--hlog", &other, "--hgrm", &other]].concat(),
        "overwrite",
    );
    assert_eq!(
        [scratch.read("q1.csv"), scratch.read("a.sql")],
        [trace(10), COUNT.into()]
    );
}

#[test]
fn a_new_output_folder_that_is_named_like_a_file_gets_a_warning() {
    let scratch = Scratch::new();
    let messages_with_output = |folder: &str| {
        let args = ["run", "-r", "-", "-e", COUNT, "--quiet", "-o", folder];
        succeeds(&args, trace(10).as_bytes()).stderr
    };
    let folder = scratch.path("out.csv");
    assert_eq!(
        messages_with_output(&folder),
        format!("warning: -o makes a folder with a file for each query, such as {folder}/q1.csv\n")
    );
    assert_eq!(scratch.read("out.csv/q1.csv"), "n\n10\n");

    // The folder now exists, so it is no surprise.
    assert_eq!(messages_with_output(&folder), "");
    assert_eq!(messages_with_output(&scratch.path("out.v2")), "");
}

#[test]
fn unreadable_input_and_unwritable_output_are_failures() {
    let scratch = Scratch::new();
    fails(
        1,
        &["run", "-r", &scratch.path("absent.pcap"), "-e", COUNT],
        "absent.pcap",
    );
    fails(
        1,
        &[
            "run",
            "-r",
            "-",
            "-e",
            COUNT,
            "-o",
            &scratch.write("file", ""),
        ],
        "is not a folder",
    );
    fails(
        1,
        &[
            "run",
            "-r",
            "-",
            "-e",
            COUNT,
            "--report",
            &scratch.path("file/r.json"),
        ],
        "r.json",
    );
    fails(
        1,
        &[
            "run",
            "-r",
            "-",
            "-e",
            "SELECT 9223372036854775807 + payload_len FROM tcp",
        ],
        "query q1",
    );
}

#[test]
fn a_failed_query_is_told_once_and_the_others_finish() {
    let scratch = Scratch::new();
    let overflow = "CREATE VIEW bad AS SELECT 9223372036854775807 + payload_len FROM tcp";
    let report = scratch.path("r.json");
    let args = ["run", "-r", "-", "-e", COUNT, "-e", overflow];
    let damaged_trace = trace(10) + "nonsense\n";
    let ran = weirq(
        &[&args[..], &["--report", &report]].concat(),
        damaged_trace.as_bytes(),
    );

    assert_eq!(ran.status, 1, "{}", ran.stderr);
    assert_eq!(ran.stdout, "{\"_query\":\"q1\",\"n\":10}\n");
    assert_has(&ran.stderr, "error: query bad: ");
    assert_eq!(ran.stderr.matches("error: ").count(), 1, "{}", ran.stderr);
    assert_has(
        &ran.stderr,
        "1 of 2 queries failed, with incomplete results: bad",
    );
    assert!(!ran.stderr.contains("packets lost"), "{}", ran.stderr);
    assert!(scratch.json("r.json")["queries"][1]["error"].is_string());
}

#[test]
fn damaged_input_gives_its_readable_part() {
    let whole = pcap(&[(1, vec![0; 60]), (2, vec![0; 60]), (3, vec![0; 60])]);
    for input in [
        &whole[..whole.len() - 5],
        b"1 1 2 3 4 5\nnonsense\n2 1 2 3 4 5\n",
    ] {
        let ran = weirq(&["run", "-r", "-", "-e", COUNT], input);
        assert_eq!(
            (ran.status, ran.stdout.as_str()),
            (3, "{\"n\":2}\n"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn state_past_the_ceiling_names_its_query_and_keeps_the_rows_written() {
    let scratch = Scratch::new();
    let (input, out) = (scratch.write("t.tcp", trace(1_000)), scratch.path("out"));
    let hog = "CREATE VIEW hog AS SELECT ts, count(*) FROM packets GROUP BY ts";
    let args = [
        "run",
        "-r",
        &input,
        "--loop",
        "--count",
        "300000",
        "--max-memory",
        "2MiB",
        "-o",
        &out,
        "-e",
        "SELECT src FROM tcp",
        "-e",
        hog,
    ];
    assert_has(&fails(1, &args, "query hog"), "--max-memory");
    assert!(scratch.read("out/q1.csv").starts_with("src\n1\n2\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure_that_outranks_damage() {
    let scratch = Scratch::new();
    let (input, folder) = (
        scratch.write("t.tcp", trace(10) + "nonsense\n"),
        scratch.path("."),
    );
    for name in ["q1.csv", "q1.parquet", "r.json"] {
        std::os::unix::fs::symlink("/dev/full", scratch.path(name)).unwrap();
    }
    let args = ["run", "-r", &input, "-e", COUNT];
    for flags in [
        &["-o", &folder][..],
        &["-o", &folder, "--format", "parquet"],
        &["--report", &scratch.path("r.json")],
        &["--hgrm", "/dev/full"],
        &["--hlog", "/dev/full"],
    ] {
        fails(1, &[&args, flags].concat(), "No space left");
    }
    for args in [&args[..], &["explain"], &["gen", "-o", "-"]] {
        let output = crate::common::command(args)
            .stdout(std::fs::File::create("/dev/full").unwrap())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), "standard output");
    }
}
