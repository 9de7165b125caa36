//! Views with `metrics = true`.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::common::{has_program, weirq};
use crate::running::{LIVE_PIPE, Running, until};
use crate::{Scratch, assert_has};

/// Windows so long that the clock closes none while a test runs.
const HOURS: &str = "TUMBLE(tcp, ts, INTERVAL '1' HOUR)";

/// The lateness makes a jump of some hours no step of the clock.
const LATENESS: [&str; 2] = ["--lateness", "10h"];

/// Sends a packet that closes the windows before this hour. No view counts it.
fn close_before(run: &mut Running, hour: u64) {
    run.send(&format!("{} 1 2 3 4\n", (hour + 10) * 3_600).repeat(16));
}

fn series(run: &Running, prefix: &str) -> Vec<String> {
    let page = run.page();
    let lines = page.lines().filter(|line| line.starts_with(prefix));
    let mut lines = Vec::from_iter(lines.map(String::from));
    lines.sort();
    lines
}

#[track_caller]
fn comes_to(run: &Running, prefix: &str, expected: &[&str]) {
    until(&format!("{expected:?}"), || {
        (series(run, prefix) == expected).then_some(())
    });
}

fn promtool(args: &[&str], input: &str) {
    if !has_program("promtool") {
        return;
    }
    let mut command = Command::new("promtool");
    let mut child = command.args(args).stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    assert!(child.wait().unwrap().success(), "{input}");
}

#[test]
fn the_latest_window_is_served_until_the_next_has_closed() {
    let sql = format!(
        "CREATE VIEW busy WITH (metrics = true) AS
        SELECT src, dst_port, count(*) AS n, sum(payload_len) AS bytes, max(dns_id) AS id, first(dst) AS peer
        FROM {HOURS} GROUP BY window_start, src, dst_port HAVING count(*) > 1"
    );
    let mut run = Running::start(&[&LIVE_PIPE[..], &LATENESS, &["-e", &sql]].concat());
    run.send("1 7 9 3 80 5\n2 7 9 3 80 6\n3 8 9 3 80 1\n3601 8 9 3 53 1\n3602 8 9 3 53 1\n");
    close_before(&mut run, 1);
    let first = [
        "weirq_busy_bytes{src=\"7\",dst_port=\"80\"} 11",
        "weirq_busy_n{src=\"7\",dst_port=\"80\"} 2",
    ];
    comes_to(&run, "weirq_busy", &first);
    assert_eq!(
        run.metric("weirq_query_window_end_timestamp_seconds"),
        3_600
    );
    close_before(&mut run, 2);
    comes_to(
        &run,
        "weirq_busy_n",
        &["weirq_busy_n{src=\"8\",dst_port=\"53\"} 2"],
    );
    close_before(&mut run, 3);
    comes_to(&run, "weirq_busy", &[]);
    assert_eq!(
        run.finish().stdout.lines().next().unwrap(),
        r#"{"src":"7","dst_port":80,"n":2,"bytes":11,"id":null,"peer":"9"}"#
    );
}

#[test]
fn keys_that_are_the_same_when_joined_are_different_series() {
    let sql = format!(
        "CREATE VIEW v WITH (metrics = true) AS
        SELECT src, dst_port, count(*) AS n FROM {HOURS} GROUP BY window_start, src, dst_port"
    );
    let mut run = Running::start(&[&LIVE_PIPE[..], &LATENESS, &["-e", &sql]].concat());
    run.send("1 1 9 3 180 5\n2 11 9 3 80 5\n3 11 9 3 80 5\n");
    close_before(&mut run, 1);
    run.reaches("weirq_query_rows_total", 2);
    let expected = [
        r#"weirq_v_n{src="1",dst_port="180"} 1"#,
        r#"weirq_v_n{src="11",dst_port="80"} 2"#,
    ];
    assert_eq!(series(&run, "weirq_v"), expected);
}

#[test]
fn names_and_labels_are_made_safe() {
    let sql = format!(
        r#"CREATE VIEW "My-View" WITH (priority = 2, metrics = true) AS
        SELECT CAST(src AS TEXT) || '"\
' AS le, 'tcp' AS "1 kind", count(*), count(*) > 0 AS "isUp", max(ts) - min(ts) AS span_seconds
        FROM {HOURS} GROUP BY window_start, src"#
    );
    let mut run = Running::start(&[&LIVE_PIPE[..], &LATENESS, &["-e", &sql]].concat());
    run.send("1 7 9 3 80 5\n2.5 7 9 3 80 6\n");
    close_before(&mut run, 1);
    run.reaches("weirq_query_rows_total", 1);
    let labels = r#"{key_le="7\"\\\\n",key_1_kind="tcp"}"#;
    let expected = [("count_value", "2"), ("isup", "1"), ("span_seconds", "1.5")]
        .map(|(name, value)| format!("weirq_my_view_{name}{labels} {value}"));
    assert_eq!(series(&run, "weirq_my_view"), expected);
    promtool(&["check", "metrics"], &run.page());
}

#[test]
fn rows_over_the_limit_or_with_repeated_labels_are_counted() {
    let view = |name, items| {
        format!(
            "CREATE VIEW {name} WITH (metrics = true) AS SELECT {items} FROM {HOURS} GROUP BY window_start, src"
        )
    };
    let views = [
        view("many", "src, count(*) AS n, max(dst_port) AS port"),
        view("same", "count(*) AS n"),
    ];
    let mut run = Running::start(
        &[
            &LIVE_PIPE[..],
            &LATENESS,
            &["--format", "null", "-e", &views[0], "-e", &views[1]],
        ]
        .concat(),
    );
    run.send(&String::from_iter(
        (1..=5_010).map(|source| format!("1 {source} 9 3 80 5\n")),
    ));
    close_before(&mut run, 1);
    let unserved = [
        "weirq_query_unserved_rows{query=\"many\"} 10",
        "weirq_query_unserved_rows{query=\"same\"} 5009",
    ];
    comes_to(&run, "weirq_query_unserved_rows", &unserved);
    assert_eq!(
        (
            series(&run, "weirq_many").len(),
            series(&run, "weirq_same").len()
        ),
        (10_000, 1)
    );
    run.says("over the limit of 10000 series");
}

#[test]
fn a_view_that_a_reload_removes_is_no_longer_served() {
    let scratch = Scratch::new();
    let view = |name| {
        format!(
            "CREATE VIEW {name} WITH (metrics = true) AS SELECT count(*) AS n FROM {HOURS} GROUP BY window_start"
        )
    };
    let sql = scratch.write("q.sql", view("old"));
    let mut run = Running::start(&[&LIVE_PIPE[..], &LATENESS, &["-q", &sql]].concat());
    run.send("1 7 9 3 80 5\n");
    close_before(&mut run, 1);
    comes_to(&run, "weirq_old", &["weirq_old_n 1"]);
    scratch.write("q.sql", view("new"));
    run.signal(libc::SIGHUP);
    comes_to(&run, "weirq_old", &[]);
}

#[test]
fn a_view_that_can_not_be_served_is_refused() {
    for (name, select, message) in [
        (
            "v",
            "count(*) AS n FROM tcp".into(),
            "grouped by tumbling or hopping windows",
        ),
        (
            "v",
            format!("len FROM {HOURS}"),
            "grouped by tumbling or hopping windows",
        ),
        (
            "v",
            format!("src FROM {HOURS} GROUP BY window_start, src"),
            "no number to serve",
        ),
        (
            "v",
            format!("count(*) AS \"a b\", sum(len) AS a_b FROM {HOURS} GROUP BY window_start"),
            "already has the metric weirq_v_a_b",
        ),
        (
            "query",
            format!("count(*) AS failed FROM {HOURS} GROUP BY window_start"),
            "weirq itself already has",
        ),
    ] {
        let sql = format!("CREATE VIEW {name} WITH (metrics = true) AS SELECT {select}");
        let ran = weirq(&["run", "-r", "-", "-e", &sql], b"");
        assert_eq!(ran.status, 2, "{sql}");
        assert_has(&ran.stderr, message);
    }
}

#[test]
fn the_example_rules_are_valid_and_read_metrics_that_the_example_views_give() {
    let rules = "examples/monitor/alerts.yml";
    promtool(&["check", "rules", rules], "");
    let sample = [
        "-r",
        "data/sample.pcap",
        "--loop",
        "--speed",
        "100",
        "--format",
        "null",
    ];
    let run = Running::start(&[&["run", "-q", "examples/monitor"], &sample[..]].concat());
    let text = std::fs::read_to_string(rules).unwrap();
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    let names = Vec::from_iter(words.filter(|word| word.starts_with("weirq_")));
    assert!(names.len() > 3);
    for name in names {
        until(name, || {
            run.page()
                .contains(&format!("# TYPE {name} "))
                .then_some(())
        });
    }
    promtool(&["check", "metrics"], &run.page());
}
