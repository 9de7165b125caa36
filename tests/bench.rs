//! `weirq bench` on real threads.

use std::process::Command;

#[test]
fn one_failed_query_fails_the_bench() {
    let output = Command::new(env!("CARGO_BIN_EXE_weirq"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["bench", "-r", "data/sample.pcap"])
        .args(["-e", "SELECT len FROM packets"])
        .args(["-e", "SELECT len * 9223372036854775807 FROM packets"])
        .args(["--tuner", "off", "--loads", "0.5"])
        .args(["--repeats", "1", "--duration", "1s"])
        .output()
        .unwrap();

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert!(stderr.contains("query q2"), "{stderr}");
    assert!(output.stdout.is_empty(), "no figures are printed");
}

#[test]
fn it_gives_the_error_of_the_answers_and_writes_histograms_that_compare_reads() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| format!("{}/{name}", folder.path().display());
    let weirq = |args: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_weirq"))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };

    let (log, table) = (path("runs.hlog"), path("runs.hgrm"));
    let bench = ["bench", "-r", "data/sample.pcap", "-q", "standard/flows"];
    let runs = ["--tuner", "pursuit,off", "--loads", "0.2", "--repeats", "2"];
    let outputs = ["--duration", "200ms", "--hlog", &log, "--hgrm", &table];
    let figures = weirq(&[&bench[..], &runs, &outputs].concat());
    let header = figures.lines().find(|line| line.contains("p99")).unwrap();
    assert!(
        header.contains("found") && header.contains("error"),
        "{figures}"
    );

    assert!(
        std::fs::read_to_string(table)
            .unwrap()
            .contains("Percentile")
    );
    let compared = weirq(&["compare", &log, "--format", "json"]);
    let lines: Vec<&str> = compared.lines().collect();
    assert_eq!(lines.len(), 2, "{compared}");
    assert!(
        compared.contains("pursuit") && compared.contains("off"),
        "{compared}"
    );
}
