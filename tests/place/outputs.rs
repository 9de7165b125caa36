//! The table, the drawing, measured queries, and the paper's report.

use serde_json::{Value, json};

use crate::common::weirq;
use crate::{MATRIX, answer, assert_has, place, plan};

#[test]
fn names_stay_text() {
    let mut plan = plan();
    plan["operators"][0]["name"] = json!("a\"];\u{1b}[2J\\N&lt;");
    let [table, dot] =
        ["table", "dot"].map(|format| place(MATRIX, &plan, &["--format", format]).stdout);
    assert_has(&table, r#"a"];\u{1b}[2J\N&lt;"#);
    assert_has(
        &dot,
        r#"n1 [label="a\"];\\u{1b}[2J\\N&amp;lt;", shape=box];"#,
    );
    assert_has(&dot, "n1 -> sink [label=\"1\"];");
}

#[test]
fn the_distance_from_the_optimum_is_told() {
    assert_has(
        &place(MATRIX, &plan(), &[]).stdout,
        "Net-cost 50.5 by exact: the optimum",
    );
    assert_has(
        &place(MATRIX, &plan(), &["--algorithm", "central"]).stdout,
        "190.14 times the optimum of 50.5",
    );
}

#[test]
fn queries_are_measured_on_samples() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    // Ten seconds, in which a quarter of the packets go to port 80.
    let trace = String::from_iter(
        (0..=1_000).map(|at| format!("{}.{:02} 7 9 1024 {} 1\n", at / 100, at % 100, 79 + at % 4)),
    );
    let (rtt, path) = (write("rtt.csv", MATRIX), write("t.tcp", &trace));
    let (east, west) = (format!("1={path}"), format!("2={path}"));
    let queries = [
        "-e",
        "SELECT src FROM tcp WHERE dst_port = 80",
        "-q",
        "standard/dual_protocol",
    ];
    let flags = [
        "place", "--rtt", &rtt, "--tap", &east, "--tap", &west, "--sink", "0", "--format", "json",
    ];
    let ran = weirq(&[&flags[..], &queries].concat(), b"");
    let placed: Value =
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let (source, filter) = (
        &placed["plan"]["sources"][0],
        &placed["plan"]["operators"][0],
    );
    assert_eq!(source["rate"], trace.len() as f64 / 10.0);
    assert!(
        (filter["ratio"].as_f64().unwrap() - 250.0 * 8.0 / trace.len() as f64).abs() < 1e-12,
        "{filter}"
    );
    assert_eq!(
        [
            &placed["hosts"]["q1.1 filter"],
            &placed["hosts"]["dual_protocol.2 partial aggregate"]
        ],
        [1, 2]
    );
    assert_eq!(
        answer(MATRIX, &placed["plan"], &[])["hosts"],
        placed["hosts"]
    );
}

#[test]
fn the_paper_s_experiments_make_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let [rtt, html] =
        ["rtt.csv", "paper.html"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&rtt, MATRIX).unwrap();
    let ran = weirq(
        &[
            "place",
            "--paper",
            "--rtt",
            &rtt,
            "--evaluations",
            "20",
            "--report",
            &html,
        ],
        b"",
    );
    assert_has(&ran.stdout, "Simulated on 3 hosts");
    let page = std::fs::read_to_string(html).unwrap();
    assert_has(&page, "bees has the lowest Net-cost");
    assert_eq!(page.matches("<svg").count(), 6);
}
