//! Packets that the kernel or the interface drops.

use std::io::Write;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::running::{Running, until};
use crate::{READ, capture, enter_namespace, frame, wire};

fn pause(run: &Running) {
    run.signal(libc::SIGSTOP);
    let stat = format!("/proc/{}/stat", run.child.id());
    until("the pause", || {
        std::fs::read_to_string(&stat)
            .unwrap()
            .contains(") T ")
            .then_some(())
    });
}

#[test]
fn a_flood_is_all_accounted_for() {
    const SENT: u64 = 80_000;
    if !enter_namespace() {
        return;
    }
    let report = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    let sql = "SELECT count(*) AS n, kept() AS kept FROM packets";
    let run = capture(
        "far",
        &[
            "-e",
            sql,
            "--buffer",
            "500",
            "--report",
            report.path().to_str().unwrap(),
        ],
    );
    run.address();
    // More than the ring holds arrives while no one reads it.
    let (mut wire, frame) = (wire("near"), frame(37));
    pause(&run);
    (0..SENT / 2).for_each(|_| wire.write_all(&frame).unwrap());
    run.signal(libc::SIGCONT);
    (0..SENT / 2).for_each(|_| wire.write_all(&frame).unwrap());
    run.signal(libc::SIGTERM);
    let ran = run.finish();

    let report: Value = serde_json::from_reader(report.reopen().unwrap()).unwrap();
    let [processed, lost, dropped] = [
        "/queries/0/processed",
        "/queries/0/lost",
        "/packets/kernel_dropped",
    ]
    .map(|at| report.pointer(at).unwrap().as_u64().unwrap());
    assert!(
        dropped > 0 && ran.stderr.contains("dropped by the kernel"),
        "{}",
        ran.stderr
    );
    assert_eq!(processed + lost + dropped, SENT, "{}", ran.stderr);
    let row: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(row["n"], processed);
    assert!(
        (row["kept"].as_f64().unwrap() - processed as f64 / SENT as f64).abs() < 1e-12,
        "{row}"
    );
}

fn tenth_of_a_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 / 100
}

#[test]
fn a_stall_s_drops_fall_only_to_its_own_windows_and_those_wholly_dropped_are_named() {
    if !enter_namespace() {
        return;
    }
    let sql = "SELECT epoch_ns(window_start) / 100000000 AS tenth, count(*) AS n, kept() AS kept
        FROM TUMBLE(packets, ts, INTERVAL '100 milliseconds', fill => true) GROUP BY window_start";
    let run = capture("far", &["-e", sql, "--tuner", "off", "--lateness", "2s"]);
    run.address();
    let (mut wire, frame) = (wire("near"), frame(37));
    pause(&run);
    // This one waits in the ring, in a window that is over before the ring fills.
    wire.write_all(&frame).unwrap();
    let whole_tenth = tenth_of_a_second();
    until("the next window", || {
        (tenth_of_a_second() > whole_tenth).then_some(())
    });
    (0..40_000).for_each(|_| wire.write_all(&frame).unwrap());
    let full_tenth = tenth_of_a_second();
    while tenth_of_a_second() < full_tenth + 6 {
        wire.write_all(&frame).unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
    run.signal(libc::SIGCONT);
    run.reaches("weirq_query_lost_windows_total", 5);
    run.signal(libc::SIGTERM);
    let ran = run.finish();

    assert!(
        ran.stderr.matches("was wholly lost").count() >= 5,
        "{}",
        ran.stderr
    );
    let mut whole_packets = 0;
    for line in ran.stdout.lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        let tenth = row["tenth"].as_u64().unwrap();
        assert!(!(full_tenth + 1..full_tenth + 6).contains(&tenth), "{row}");
        if tenth <= whole_tenth {
            assert_eq!(row["kept"], 1.0);
            whole_packets += row["n"].as_u64().unwrap();
        }
    }
    assert_eq!(whole_packets, 1);
}

/// A veth drops nothing for lack of room, so the run is shown counters of the test's own.
#[test]
fn the_interface_s_drops_are_counted() {
    if !enter_namespace() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let interface = folder.path().join("far");
    std::fs::create_dir_all(interface.join("statistics")).unwrap();
    // SAFETY: the name is a live C string.
    let index = unsafe { libc::if_nametoindex(c"far".as_ptr()) };
    let set = |name: &str, value: u32| {
        std::fs::write(interface.join(name), format!("{value}\n")).unwrap()
    };
    set("ifindex", index);
    set("statistics/rx_missed_errors", 100);
    set("statistics/rx_fifo_errors", 0);

    let mut command = Command::new("unshare");
    command
        .args([
            "--mount",
            "sh",
            "-c",
            r#"mount --bind "$0" /sys/class/net && exec "$@""#,
        ])
        .arg(folder.path())
        .args([
            env!("CARGO_BIN_EXE_weirq"),
            "run",
            "-i",
            "far",
            "--metrics",
            "0",
        ])
        .args(["-e", "SELECT count(*) AS n, kept() AS kept FROM packets"]);
    let piped = std::process::Stdio::piped;
    let mut run = Running::spawn(command.stdout(piped()).stderr(piped()));
    run.read_stdout();
    run.address();
    wire("near").write_all(&frame(0)).unwrap();
    set("statistics/rx_missed_errors", 102);
    set("statistics/rx_fifo_errors", 1);
    run.reaches("weirq_packets_interface_dropped_total", 3);
    run.reaches(READ, 1);
    run.signal(libc::SIGTERM);
    let ran = run.finish();
    assert_eq!(ran.stdout, "{\"n\":1,\"kept\":0.25}\n");
    assert!(
        ran.stderr
            .contains("dropped by the interface before the kernel saw them: 3")
    );
}
