//! What needs a terminal: SIGHUP, also after the terminal has gone, and the shell's prompt.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::running::{Running, open_terminal, until};
use crate::{COUNT, Scratch, trace};

/// An endless run in a session of its own, whose terminal is standard input. Returns it with the terminal's other end.
fn on_terminal(
    scratch: &Scratch,
    wrapper: &str,
    flags: &[&str],
    prepare: impl FnOnce(&mut Command, &File),
) -> (Child, File) {
    let (master, slave) = open_terminal();
    let input = scratch.write("t.tcp", trace(1_000));
    let mut command = Command::new(wrapper);
    command
        .arg(env!("CARGO_BIN_EXE_weirq"))
        .args([
            "run",
            "-r",
            &input,
            "--loop",
            "--speed",
            "1",
            "--report",
            &scratch.path("r.json"),
        ])
        .args(flags);
    prepare(&mut command, &slave);
    (spawn_on(command, slave), master)
}

/// Starts a command in a session of its own, whose terminal is its standard input.
fn spawn_on(mut command: Command, slave: File) -> Child {
    // SAFETY: both calls are safe between a fork and an exec.
    unsafe {
        command.stdin(slave).pre_exec(|| {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
    }
    command.spawn().unwrap()
}

fn read_until(terminal: &mut File, part: &str) -> String {
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains(part) {
        let mut bytes = [0; 4_096];
        let count = terminal.read(&mut bytes).unwrap();
        shown.extend(&bytes[..count]);
    }
    String::from_utf8_lossy(&shown).into()
}

#[test]
fn a_lost_terminal_ends_the_run_as_sigterm_does() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    for (flags, shown) in [
        (&["-e", COUNT, "-o", &out, "--dashboard"][..], "q1"),
        (
            &["-e", COUNT, "-o", &out, "--metrics", "0", "--quiet"],
            "metrics are at",
        ),
        (&["-e", "SELECT src FROM tcp"], "src"),
    ] {
        let (mut child, mut terminal) = on_terminal(&scratch, "env", flags, |command, slave| {
            command
                .stdout(slave.try_clone().unwrap())
                .stderr(slave.try_clone().unwrap());
        });
        read_until(&mut terminal, shown);
        drop(terminal);
        let status = until("the run to end", || child.try_wait().unwrap());
        assert_eq!(status.code(), Some(0), "{flags:?}");
        let read = &scratch.json("r.json")["packets"]["read"];
        if flags.contains(&"-o") {
            assert_eq!(scratch.read("out/q1.csv"), format!("n\n{read}\n"));
        }
    }
}

#[test]
fn sighup_reloads_while_the_terminal_is_there_and_under_nohup() {
    for wrapper in ["env", "nohup"] {
        let scratch = Scratch::new();
        let (child, terminal) = on_terminal(
            &scratch,
            wrapper,
            &["-e", COUNT, "--metrics", "0"],
            |command, _| {
                command.stdout(Stdio::null()).stderr(Stdio::piped());
            },
        );
        let run = Running::watch(child);
        run.address();
        if wrapper == "nohup" {
            drop(terminal);
        } else {
            run.signal(libc::SIGHUP);
        }
        run.says("reloaded");
    }
}

#[test]
fn sighup_before_the_run_has_started_does_not_kill() {
    let scratch = Scratch::new();
    let fifo = scratch.path("q.sql");
    assert!(
        Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let mut run = Running::start(&["run", "-r", "-", "--live", "-q", &fifo]);
    // This returns once the run is reading its query.
    let mut sql = File::options().write(true).open(&fifo).unwrap();
    std::fs::rename(scratch.write("later", COUNT), &fifo).unwrap();
    run.signal(libc::SIGHUP);
    std::io::Write::write_all(&mut sql, COUNT.as_bytes()).unwrap();
    drop(sql);
    run.says("reloaded");
    run.send("1 7 9 3 4 5\n");
    assert_eq!(run.finish().stdout, "{\"n\":1}\n");
}

#[test]
fn the_shell_completes_remembers_and_outlasts_ctrl_c() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(50_000));
    let (mut master, slave) = open_terminal();
    let mut command = Command::new(env!("CARGO_BIN_EXE_weirq"));
    command
        .args(["shell", "-r", &input])
        .env("HOME", scratch.path(""))
        .env("TERM", "xterm");
    command
        .stdout(slave.try_clone().unwrap())
        .stderr(slave.try_clone().unwrap());
    let mut child = spawn_on(command, slave);
    let mut type_and_see = |keys: &str, shown: &str| {
        master.write_all(keys.as_bytes()).unwrap();
        read_until(&mut master, shown);
    };
    type_and_see("", "weirq> ");
    // Nobody reads these rows for now, so the query can't end before it is stopped.
    type_and_see("SELECT * FROM tcp;\r", "────");
    type_and_see("\x03", "stopped before the end");
    type_and_see("\r", "weirq> ");
    type_and_see("SELECT sum(payload_l\t) FROM tcp;\r", "5000000");
    type_and_see("SELECT * FROM tcp LIMIT 1;\r", "Lines are cut");
    master.write_all(b"quit\r").unwrap();
    assert!(until("the shell to end", || child.try_wait().unwrap()).success());
    assert!(
        scratch
            .read(".weirq_history")
            .contains("SELECT sum(payload_len) FROM tcp;")
    );
}

#[test]
fn a_summary_with_long_names_fits_24_rows() {
    let scratch = Scratch::new();
    let lines = (100..130).map(|n| format!("{n} 192.168.100.{n} 192.168.200.{n} 4000 {n} 9\n"));
    let input = scratch.write(&"long".repeat(30), String::from_iter(lines));
    let (mut master, slave) = open_terminal();
    let mut command = Command::new(env!("CARGO_BIN_EXE_weirq"));
    command.arg(&input).stdout(slave.try_clone().unwrap());
    let mut child = spawn_on(command, slave);
    let shown = read_until(&mut master, "for SQL");
    let rows = shown
        .lines()
        .map(|line| line.chars().count().div_ceil(80).max(1));
    assert!(rows.sum::<usize>() < 24, "{shown}");
    assert!(until("the summary to end", || child.try_wait().unwrap()).success());
}
