//! The HTML reports, as a browser shows them.

mod common;

use std::path::Path;
use std::process::Command;

/// The page's DOM once Chromium has loaded it; `None` where there is no Chromium.
fn in_browser(page: &Path) -> Option<String> {
    let profile = tempfile::tempdir().unwrap();
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --dump-dom";
    // Chromium won't start as root with its sandbox on.
    let is_root = Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n");
    let mut chromium = Command::new("chromium");
    chromium
        .args(flags.split_whitespace())
        .args(is_root.then_some("--no-sandbox"));
    let Ok(output) = chromium
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(page)
        .output()
    else {
        assert!(std::env::var_os("CI").is_none(), "CI must have chromium");
        eprintln!("skipped: chromium is not on PATH");
        return None;
    };
    Some(String::from_utf8(output.stdout).unwrap())
}

fn page(args: &[&str]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let ran = common::weirq(&[args, &["--report", path.to_str().unwrap()]].concat(), b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(!text.contains("<script") && !text.contains("href=") && !text.contains("<link"));
    in_browser(&path)
}

#[test]
fn a_run_has_its_charts_and_a_query_name_stays_text() {
    let sql = r#"CREATE VIEW "<img src=x onerror=alert(1)>" AS SELECT count(*) FROM packets"#;
    let run = [
        "run",
        "-r",
        "data/sample.pcap",
        "-e",
        sql,
        "--pps",
        "10k",
        "--period",
        "20ms",
        "--tuner",
        "paper",
    ];
    let Some(dom) = page(&run) else { return };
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
fn the_papers_experiment_stands_beside_the_published_figures() {
    let Some(dom) = page(&[
        "bench",
        "--paper",
        "--simulate",
        "--duration",
        "5s",
        "--repeats",
        "2",
    ]) else {
        return;
    };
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
    let bench = [
        "bench",
        "-r",
        "data/sample.pcap",
        "-q",
        "standard/traffic",
        "--duration",
        "100ms",
        "--repeats",
        "1",
    ];
    let ran = common::weirq(
        &[
            &bench[..],
            &["--loads", "0.5,1.5", "--tuner", "pursuit,rule"],
        ]
        .concat(),
        b"",
    );
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let rows = |text: &str| {
        ran.stdout
            .lines()
            .filter(|line| line.contains('×') && line.contains(text))
            .count()
    };
    assert_eq!(
        [rows("pursuit"), rows("rule"), rows("0.5× to 1.5×")],
        [3, 3, 2],
        "{}",
        ran.stdout
    );
}
