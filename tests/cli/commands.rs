//! `gen`, `demo`, `explain` and the help.

use crate::common::{csv, report, weirq};
use crate::{COUNT, Scratch, assert_has, succeeds};

#[test]
fn gen_writes_the_same_packets_in_each_form() {
    let scratch = Scratch::new();
    let [pcap, tcp, udp] = ["t.pcap", "t.tcp", "t.udp"].map(|name| scratch.path(name));
    succeeds(
        &["gen", "-c", "2k", "-o", &pcap, "-o", &tcp, "-o", &udp],
        b"",
    );
    let sql = "SELECT proto, count(*), sum(dst_port), min(ts), max(ts) FROM packets GROUP BY proto";
    let from_text = succeeds(
        &["run", "-r", &tcp, "-r", &udp, "--format", "csv", "-e", sql],
        b"",
    )
    .stdout;
    let bytes = std::fs::read(&pcap).unwrap();
    assert_eq!(csv(&bytes, sql, &[]), from_text);
    assert_eq!(csv(&bytes, COUNT, &[]), "n\n2000\n");

    for (seed, is_same) in [("1", true), ("2", false)] {
        succeeds(&["gen", "-c", "2k", "--seed", seed, "-o", &pcap], b"");
        assert_eq!(std::fs::read(&pcap).unwrap() == bytes, is_same);
    }
    assert_eq!(weirq(&["gen", "-o", &scratch.path("t.xyz")], b"").status, 2);
}

#[test]
fn the_demo_needs_no_files() {
    let (report, ran) = report(&["demo", "--duration", "300ms"], b"");
    assert_eq!(report["queries"].as_array().unwrap().len(), 8);
    assert_has(&ran.stderr, "top_talkers");
}

#[test]
fn explain_lists_what_there_is_and_shows_plans() {
    let catalogue = succeeds(&["explain"], b"").stdout;
    ["dst_port", "approx_percentile", "TUMBLE", "top_talkers"]
        .iter()
        .for_each(|word| assert_has(&catalogue, word));
    assert_has(&succeeds(&["explain", "-e", COUNT], b"").stdout, "n BIGINT");
    let sql = succeeds(&["explain", "-q", "standard/traffic", "--sql"], b"").stdout;
    assert_eq!(sql, include_str!("../../queries/standard/traffic.sql"));
    assert_eq!(
        weirq(&["explain", "-e", "SELECT dport FROM tcp"], b"").status,
        2
    );
}

#[test]
fn each_command_s_help_opens_with_an_example() {
    for command in [
        "run",
        "demo",
        "bench",
        "compare",
        "gen",
        "explain",
        "place",
        "export",
        "forage",
        "agent",
        "completions",
        "man",
    ] {
        assert_has(
            &succeeds(&[command, "--help"], b"").stdout,
            &format!("\n  weirq {command}"),
        );
    }
    assert_has(
        &succeeds(&["completions", "bash"], b"").stdout,
        "--target-latency",
    );
    assert_has(&succeeds(&["man"], b"").stdout, "WEIRQ RUN");
}
