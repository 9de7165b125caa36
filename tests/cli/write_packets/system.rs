//! `-w` with pipes, signals, terminals, links and a full disk.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use super::{ALL, pcap, traffic};
use crate::common::command;
use crate::running::{Running, until};
use crate::{Scratch, assert_has};

const LIVE: [&str; 6] = ["run", "-r", "-", "--live", "--tuner", "off"];

#[track_caller]
fn ends_with(command: &mut Command, status: i32, message: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    assert_has(&stderr, message);
}

#[test]
fn a_live_packet_is_passed_on_before_the_input_ends() {
    let mut run = Running::unread(&[&LIVE[..], &["-e", ALL, "-w", "-"]].concat());
    let file = pcap(&traffic(1));
    run.send_bytes(&file);
    let mut received = vec![0; file.len()];
    let stdout = run.child.stdout.as_mut().unwrap();
    stdout.read_exact(&mut received).unwrap();
    assert_eq!(received, file);
    run.finish();
}

#[test]
fn sighup_changes_nothing_and_ctrl_c_leaves_a_whole_file() {
    let scratch = Scratch::new();
    let (sql, output) = (scratch.write("q.sql", ALL), scratch.path("out"));
    let mut run = Running::start(&[&LIVE[..], &["-q", &sql, "-w", &output]].concat());
    run.address();
    let holds = |file: &[u8]| (std::fs::read(&output).unwrap() == file).then_some(());

    let (start, whole) = (pcap(&traffic(2)), pcap(&traffic(6)));
    run.send_bytes(&start);
    until("the first packets", || holds(&start));
    scratch.write("q.sql", "SELECT count(*) FROM udp");
    run.signal(libc::SIGHUP);
    run.send_bytes(&whole[start.len()..]);
    until("the other packets", || holds(&whole));

    run.signal(libc::SIGINT);
    let ran = run.wait();
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert!(!ran.stderr.contains("reload"), "{}", ran.stderr);
    assert_eq!(std::fs::read(&output).unwrap(), whole);
}

#[test]
fn ctrl_c_before_any_input_leaves_an_empty_capture() {
    let scratch = Scratch::new();
    let output = scratch.path("out");
    let run = Running::start(&[&LIVE[..], &["-e", ALL, "-w", &output]].concat());
    run.address();
    run.signal(libc::SIGINT);
    assert_eq!(run.wait().status, 0);
    assert_eq!(std::fs::read(output).unwrap(), crate::common::pcap(&[]));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let mut run = Running::spawn(command(&LIVE).args(["-e", ALL, "-w", "-"]));
    drop(run.child.stdout.take());
    run.send_bytes(&pcap(&traffic(2)));
    let ran = run.wait();
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
}

#[test]
fn a_full_disk_or_a_wrong_path_is_a_failure() {
    let scratch = Scratch::new();
    let input = scratch.write("in", pcap(&traffic(2)));
    for sql in [ALL, "SELECT * FROM tcp WHERE len = 0"] {
        let mut run = command(&["run", "-r", &input, "-e", sql, "-w", "/dev/full"]);
        ends_with(&mut run, 1, "free some space, or write elsewhere with -w");
    }
    let mut run = command(&["run", "-r", &input, "-e", ALL, "-w", &scratch.path(".")]);
    ends_with(&mut run, 1, "can't create");
}

#[test]
fn an_input_is_not_overwritten_under_another_name() {
    let scratch = Scratch::new();
    let file = pcap(&traffic(2));
    let (input, link) = (scratch.write("in", &file), scratch.path("link"));
    std::fs::hard_link(&input, &link).unwrap();
    let run = |from: &str, to: &str| command(&["run", "-r", from, "-e", ALL, "-w", to]);
    let opened = || {
        File::options()
            .read(true)
            .append(true)
            .open(&input)
            .unwrap()
    };

    ends_with(&mut run(&input, &link), 2, "overwrite");
    ends_with(run("-", &input).stdin(opened()), 2, "overwrite");
    ends_with(run(&input, "-").stdout(opened()), 2, "overwrite");
    assert_eq!(std::fs::read(input).unwrap(), file);
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_refused() {
    let (_master, slave) = crate::running::open_terminal();
    let scratch = Scratch::new();
    let input = scratch.write("in", pcap(&traffic(2)));
    for path in ["-", "/dev/stdout"] {
        let mut run = command(&["run", "-r", &input, "-e", ALL, "-w", path]);
        ends_with(run.stdout(slave.try_clone().unwrap()), 2, "terminal");
    }
}
