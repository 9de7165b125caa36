//! `--live` on a pipe, and `--metrics`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crate::common::weirq;
use crate::running::Running;
use crate::{COUNT, EACH_SECOND, assert_has, trace};

#[test]
fn a_quiet_window_closes_by_the_clock() {
    let mut run = Running::start(&[
        "run",
        "-r",
        "-",
        "--live",
        "--tuner",
        "off",
        "-e",
        EACH_SECOND,
    ]);
    run.send("7.8 1 2 3 4 5\n7.9 1 2 3 4 5\n");
    assert_eq!(run.prints("\"s\""), r#"{"s":7,"n":2,"kept":1.0}"#);
    assert_eq!(run.finish().stdout.lines().count(), 1);
}

#[test]
fn metrics_are_served_while_other_clients_stall() {
    let mut run = Running::start(&["run", "-r", "-", "--live", "--tuner", "off", "-e", COUNT]);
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
