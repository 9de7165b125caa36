//! Signals, and readers of standard output that leave or dawdle.

use crate::running::{Running, until};
use crate::{COUNT, Scratch, assert_has, number, objects, trace};

#[test]
fn a_signal_flushes_open_windows_and_writes_the_report() {
    let sql = "SELECT count(*) AS n FROM TUMBLE(tcp, ts, INTERVAL '1' DAY) GROUP BY window_start";
    for (signal, mode) in [
        (libc::SIGINT, &[][..]),
        (libc::SIGTERM, &[]),
        (libc::SIGINT, &["--live", "--tuner", "off"]),
    ] {
        let scratch = Scratch::new();
        let mut run = Running::start(
            &[
                &[
                    "run",
                    "-r",
                    "-",
                    "-e",
                    sql,
                    "--report",
                    &scratch.path("r.json"),
                ],
                mode,
            ]
            .concat(),
        );
        run.send(&trace(100));
        // Unless the input is live, its last few packets wait to see what follows them.
        run.reaches("weirq_query_processed_total", 50);
        run.signal(signal);
        let ran = run.wait();
        assert_eq!(
            (ran.status, ran.stdout.as_str()),
            (0, "{\"n\":100}\n"),
            "{}",
            ran.stderr
        );
        assert_eq!(scratch.json("r.json")["packets"]["read"], 100);
    }
}

#[test]
fn a_pipe_that_never_speaks_can_be_stopped() {
    for mode in [&[][..], &["--live"]] {
        let args = [&["run", "-r", "-", "-e", COUNT], mode].concat();
        let run = Running::start(&args);
        run.address();
        run.signal(libc::SIGINT);
        for ran in [
            run.wait(),
            Running::start(&[&args[..], &["--duration", "50ms"]].concat()).wait(),
        ] {
            assert_eq!(
                (ran.status, ran.stdout.as_str()),
                (0, "{\"n\":0}\n"),
                "{}",
                ran.stderr
            );
        }
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(1_000));
    for args in [
        &["run", "-r", &input, "--loop", "-e", "SELECT * FROM tcp"][..],
        &["gen", "-c", "1G", "-o", "-"],
    ] {
        let mut run = Running::spawn(&mut crate::common::command(args));
        drop(run.child.stdout.take());
        let ran = run.wait();
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
    }
}

#[test]
fn a_slow_reader_holds_back_a_file_and_loses_nothing() {
    let scratch = Scratch::new();
    let input = scratch.write("t.tcp", trace(1_000));
    let mut run = Running::unread(&[
        "run",
        "-r",
        &input,
        "--loop",
        "--buffer",
        "500",
        "-e",
        "SELECT ts FROM tcp",
    ]);
    run.reaches("weirq_query_offered_total", 1);
    let mut offered = 0;
    until("the input to be held back", || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        (std::mem::replace(&mut offered, run.metric("weirq_query_offered_total")) == offered)
            .then_some(())
    });
    assert_eq!(run.metric("weirq_query_lost_total"), 0);
    run.signal(libc::SIGTERM);
    run.read_stdout();
    assert!(run.finish().stdout.lines().count() as u64 >= offered);
}

#[test]
fn a_slow_reader_causes_counted_loss_when_live() {
    let scratch = Scratch::new();
    let args = [
        "run",
        "-r",
        "-",
        "--live",
        "--buffer",
        "1000",
        "--tuner",
        "off",
        "--workers",
        "1",
    ];
    let mut run = Running::unread(
        &[
            &args[..],
            &[
                "-e",
                "SELECT * FROM tcp",
                "--report",
                &scratch.path("r.json"),
            ],
        ]
        .concat(),
    );
    run.send(&trace(20_000));
    run.reaches("weirq_query_offered_total", 20_000);
    run.read_stdout();
    let (ran, report) = (run.finish(), scratch.json("r.json"));
    let [processed, lost] = ["processed", "lost"].map(|name| number(&report["queries"][0][name]));
    assert!(lost > 0);
    assert_eq!(
        (processed + lost, objects(&ran.stdout).len() as u64),
        (20_000, processed)
    );
    assert_has(&ran.stderr, "lost to full buffers");
}

#[test]
fn a_blocked_reader_does_not_outlast_a_stop_and_the_report_is_written() {
    let scratch = Scratch::new();
    let (input, path) = (scratch.write("t.tcp", trace(5_000)), scratch.path("r.json"));
    let args = [
        "run",
        "-r",
        &input,
        "--loop",
        "-e",
        "SELECT * FROM tcp",
        "--report",
        &path,
    ];
    let terminated = Running::unread(&args);
    terminated.reaches("weirq_query_offered_total", 1_000);
    terminated.signal(libc::SIGTERM);
    let terminated = terminated.wait();
    let timed = Running::unread(&[&args[..], &["--duration", "1s"]].concat()).wait();
    for ran in [terminated, timed] {
        assert_eq!(ran.status, 1);
        assert_has(&ran.stderr, "after the run was told to stop");
    }
    let query = &scratch.json("r.json")["queries"][0];
    let [offered, processed, lost] =
        ["offered", "processed", "lost"].map(|name| number(&query[name]));
    assert!(lost > 0 && offered == processed + lost, "{query}");
}
