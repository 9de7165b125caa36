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
