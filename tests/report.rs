//! The HTML reports, as a browser shows them.

mod common;
#[path = "questions/trace.rs"]
#[allow(dead_code)]
mod trace;

use std::path::Path;
use std::process::Command;

/// Chromium prints the page's DOM, and uses no screen and no network.
const CHROMIUM_FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--dump-dom",
];

fn is_root() -> bool {
    let user_id = Command::new("id").arg("-u").output();
    user_id.is_ok_and(|user_id| user_id.stdout == b"0\n")
}

/// The page's DOM once Chromium has loaded it; `None` where there is no Chromium.
fn dom_in_browser(page: &Path) -> Option<String> {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(CHROMIUM_FLAGS);
    if is_root() {
        // Chromium won't start as root with its sandbox on.
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    let Ok(output) = chromium.arg(page).output() else {
        assert!(std::env::var_os("CI").is_none(), "CI must have chromium");
        eprintln!("skipped: chromium is not on PATH");
        return None;
    };
    Some(String::from_utf8(output.stdout).unwrap())
}

/// Runs a command with an HTML report, checks that the page loads nothing else, and returns its DOM.
fn report_dom(args: &[&str]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let ran = common::weirq(&[args, &["--report", path.to_str().unwrap()]].concat(), b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(!text.contains("<script") && !text.contains("href=") && !text.contains("<link"));
    dom_in_browser(&path)
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
fn a_run_has_its_charts_and_a_query_name_stays_text() {
    let sql = r#"CREATE VIEW "<img src=x onerror=alert(1)>" AS SELECT count(*) FROM packets"#;
    let mut args = words("run -r data/sample.pcap --pps 10k --period 20ms --tuner paper");
    args.extend(["-e", sql]);
    let Some(dom) = report_dom(&args) else { return };
    assert!(dom.contains("<td>&lt;img src=x onerror=alert(1)&gt;</td>") && !dom.contains("<img"));
    for title in [
        "Response time by percentile",
        "p99 response time",
        "Loss",
        "Quantum",
        "Action probabilities: buffer",
    ] {
        assert!(dom.contains(&format!("<b>{title}</b>")), "{title}");
    }
    assert_eq!(dom.matches("<svg").count(), 15);
}

#[test]
fn the_papers_experiment_is_shown_with_the_published_figures() {
    let args = words("bench --paper --simulate --duration 5s --repeats 2");
    let Some(dom) = report_dom(&args) else { return };
    for text in [
        "Simulated",
        "<td>465.5 ms</td>",
        "<td>random</td>",
        "<td>pursuit</td>",
        "<b>Throughput</b>",
    ] {
        assert!(dom.contains(text), "{text}");
    }
}

#[test]
fn a_bench_on_real_threads_has_each_load_and_tuner() {
    let args = words(
        "bench -r data/sample.pcap -q standard/traffic --duration 100ms --repeats 1 \
         --loads 0.5,1.5 --tuner pursuit,rule",
    );
    let ran = common::weirq(&args, b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    for (text, wanted_rows) in [("pursuit", 3), ("rule", 3), ("0.5× to 1.5×", 2)] {
        let rows = ran.stdout.lines().filter(|line| line.contains('×'));
        let matching_rows = rows.filter(|row| row.contains(text)).count();
        assert_eq!(matching_rows, wanted_rows, "{text}\n{}", ran.stdout);
    }
}

#[test]
fn a_summary_has_its_parts_and_a_name_from_a_packet_stays_text() {
    use trace::{Trace, flow};
    let request = b"GET / HTTP/1.1\r\nHost: a.example\r\n\r\n";
    let mut trace = Trace::default();
    trace.ask(0, flow("10.0.0.1:4000", "10.0.0.2:53"), 1, "<img/src=x>");
    trace.exchange(9_000, flow("10.0.0.1:4000", "10.0.0.2:80"), request, 1, b"");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("<i>.pcap");
    std::fs::write(&path, trace.pcap()).unwrap();

    let Some(dom) = report_dom(&["summary", path.to_str().unwrap()]) else {
        return;
    };
    assert!(
        dom.contains(">&lt;img/src=x&gt;</td>") && !dom.contains("<img") && !dom.contains("<i>")
    );
    for part in [
        "<b>Protocols</b>",
        "<b>Talkers</b>",
        ">a.example</td>",
        "<td>unanswered lookup to 10.0.0.2</td>",
    ] {
        assert!(dom.contains(part), "{part}");
    }
    assert_eq!(dom.matches("<svg").count(), 2);
}
