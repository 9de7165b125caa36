//! `--live` on a pipe, and `--metrics`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::common::weirq;
use crate::running::{LIVE_PIPE, Running, until};
use crate::{COUNT, EACH_SECOND, Scratch, assert_has, number, objects, trace};

#[test]
fn a_quiet_window_closes_by_the_clock() {
    let mut run = Running::start(&[&LIVE_PIPE[..], &["-e", EACH_SECOND]].concat());
    run.send("7.8 1 2 3 4 5\n7.9 1 2 3 4 5\n");
    assert_eq!(run.prints("\"s\""), r#"{"s":7,"n":2,"kept":1.0}"#);
    assert_eq!(run.finish().stdout.lines().count(), 1);
}

fn live(flags: &[&str]) -> Running {
    Running::start(&[&LIVE_PIPE, flags].concat())
}

#[test]
fn a_quiet_pipe_is_filled_by_the_clock() {
    let sql = "SELECT epoch_ns(window_start) / 100000000 AS tenth, count(*) AS n
        FROM TUMBLE(packets, ts, INTERVAL '100 milliseconds', fill => true) GROUP BY window_start";
    let mut run = live(&["--lateness", "0s", "--format", "csv", "-e", sql]);
    run.send("7 1 2 3 4 5\n");
    run.prints("73,0");
    assert!(
        run.finish()
            .stdout
            .starts_with("tenth,n\n70,1\n71,0\n72,0\n73,0\n")
    );
}

#[test]
fn a_pipe_that_stops_in_the_middle_of_a_packet_is_told_and_waited_for() {
    let mut run = live(&["-e", EACH_SECOND]);
    run.send("7.1 1 2 3 4 5\n7.2 1 2");
    run.says("in the middle of a packet");
    run.send(" 3 4 5\n");
    assert_eq!(run.finish().stdout, "{\"s\":7,\"n\":2,\"kept\":1.0}\n");
}

#[test]
fn one_time_far_ahead_makes_no_packet_late() {
    let mut run = live(&["-e", EACH_SECOND]);
    run.send("7.1 1 2 3 4 5\n86407 1 2 3 4 5\n7.2 1 2 3 4 5\n");
    let rows = "{\"s\":7,\"n\":2,\"kept\":1.0}\n{\"s\":86407,\"n\":1,\"kept\":1.0}\n";
    assert_eq!(run.finish().stdout, rows);
}

#[test]
fn windows_resume_after_the_clock_steps_either_way() {
    let sessions = "SELECT count(*) AS sessions FROM SESSION(tcp, ts, INTERVAL '1' HOUR) GROUP BY window_start";
    let filled = EACH_SECOND.replace("SECOND)", "SECOND, fill => true)");
    let mut run = live(&["-e", &filled, "-e", COUNT, "-e", sessions]);
    run.address();
    let start = std::time::Instant::now();
    let mut sent = 0;
    for (origin_s, shown) in [
        (5_000.0, "\"s\":500"),
        (90_000.0, "\"s\":9000"),
        (1_000.0, "\"s\":100"),
    ] {
        until(shown, || {
            run.send(&format!(
                "{} 1 2 3 4 5\n",
                origin_s + start.elapsed().as_secs_f64()
            ));
            sent += 1;
            run.has_printed(shown).then_some(())
        });
    }
    for warning in [
        "stepped forward by 23h 36m",
        "s late, and is in no window",
        "stepped back by 1day",
    ] {
        run.says(warning);
    }
    run.reaches("weirq_packets_read_total", sent);
    let late = run.metric("weirq_packets_late_total");
    let rows = objects(&run.finish().stdout);
    let is_skipped =
        |row: &serde_json::Value| (6_000..90_000).contains(&row["s"].as_u64().unwrap_or(0));
    assert!(!rows.iter().any(is_skipped));
    let sum = |query, column| {
        let rows = rows.iter().filter(|row| row["_query"] == query);
        rows.map(|row| number(&row[column])).sum::<u64>()
    };
    assert_eq!([sum("q1", "n"), sum("q3", "sessions")], [sent - late; 2]);
    assert!(rows.contains(&serde_json::json!({"_query": "q2", "n": sent})));
}

#[test]
fn a_second_pipe_whose_clock_is_behind_starts_time_again_only_once() {
    let scratch = Scratch::new();
    let fifo = scratch.path("second");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let sql =
        "SELECT src FROM TUMBLE(tcp, ts, INTERVAL '100 milliseconds') GROUP BY window_start, src";
    let mut run = live(&["-r", &fifo, "-e", sql]);
    let mut second = std::fs::File::options().write(true).open(&fifo).unwrap();
    let start = std::time::Instant::now();
    let line = |origin_s: f64, source| {
        format!(
            "{} {source} 2 3 4 5\n",
            origin_s + start.elapsed().as_secs_f64()
        )
    };
    // The second pipe follows the first while it is silent.
    for (is_second_sending, shown) in [(false, r#"{"src":"1"}"#), (true, r#"{"src":"2"}"#)] {
        until(shown, || {
            run.send(&line(1_000.0, 1));
            std::thread::sleep(std::time::Duration::from_millis(100));
            if is_second_sending {
                second.write_all(line(900.0, 2).as_bytes()).unwrap();
            }
            run.has_printed(shown).then_some(())
        });
    }
    drop(second);
    assert_eq!(run.finish().stderr.matches("stepped back").count(), 1);
}

#[test]
fn metrics_are_served_while_other_clients_stall() {
    let mut run = Running::start(&[&LIVE_PIPE[..], &["-e", COUNT]].concat());
    let mut stalled = Vec::from_iter((0..70).map(|_| TcpStream::connect(run.address()).unwrap()));
    stalled[69].write_all(b"GET /met").unwrap();
    run.send(&trace(100));
    run.reaches("weirq_query_processed_total", 100);

    let answer = run.ask("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert_has(head, "200 OK");
    assert_has(body, "weirq_packets_read_total 100\n");
    assert_has(body, "weirq_query_processed_total{query=\"q1\"} 100\n");
    assert!(
        body.lines()
            .all(|line| line.starts_with("weirq_") || line.starts_with("# ")),
        "{body}"
    );
    assert_has(&run.ask("GET / HTTP/1.1\r\n\r\n"), "404");
    assert_has(&run.ask("\0\r\n\r\n"), "400");
    assert_eq!(run.finish().stdout, "{\"n\":100}\n");
}

#[test]
fn a_port_in_use_is_a_failure() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = weirq(
        &[
            "run",
            "-r",
            "-",
            "-e",
            COUNT,
            "--metrics",
            &taken.local_addr().unwrap().to_string(),
        ],
        b"",
    );
    assert_eq!(ran.status, 1);
    assert_has(&ran.stderr, "another port");
}
