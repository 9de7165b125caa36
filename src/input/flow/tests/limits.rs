//! What is held is bounded, and what a limit cuts is counted.

use super::capture::{Capture, dns, fragments, path};
use super::run::Run;

const REQUEST: &[u8] = b"GET /late HTTP/1.1\r\n\r\n";

#[test]
fn a_hole_is_given_up_after_five_seconds() {
    let web = path("10.0.0.1:40000", "10.0.0.2:80");
    let with_first_at = |ms| {
        let mut capture = Capture::default();
        capture
            .connect(0, web)
            .add(20, web.tcp(".", 20, 1, REQUEST))
            .add(ms, web.tcp(".", 1, 1, b"GET /1 HTTP/1.1\r\n\r\n"));
        capture
    };
    with_first_at(5019).gives("http path", &["/late", "/1"]);
    with_first_at(5020).gives("http path", &["/late"]);
}

#[test]
fn what_waits_behind_a_hole_is_limited() {
    let web = path("10.0.0.1:40000", "10.0.0.2:80");
    let mut capture = Capture::default();
    capture
        .connect(0, web)
        .add(20, web.tcp(".", 100, 1, REQUEST));
    for segment in 0..300 {
        capture.tcp(30, web, ".", 1000 + 1000 * segment, 1, 1000);
    }
    let (rows, counts) = Run::default().rows(&capture.pcap(), "http path");
    assert_eq!(rows, ["/late"]);
    assert!(counts.over_limit > 0);
}

#[test]
fn all_connections_together_hold_a_part_of_the_ceiling() {
    let mut capture = Capture::default();
    let head = [&b"GET / HTTP/1.1\r\nX: "[..], &[b'x'; 9000]].concat();
    for port in 1..=200 {
        let web = path(&format!("10.0.0.1:{port}"), "10.0.0.2:80");
        capture.add(0, web.tcp(".", 1, 1, &head));
    }
    let over_limit = |ceiling_bytes| {
        let run = Run {
            ceiling_bytes,
            ..Run::default()
        };
        run.rows(&capture.pcap(), "http path").1.over_limit
    };
    assert_eq!(over_limit(u64::MAX), 0);
    assert!(over_limit(1 << 20) > 150);
}

#[test]
fn fragments_that_never_make_a_packet_are_counted() {
    let ask = path("10.0.0.1:40000", "10.0.0.2:53");
    let request = ask.udp(&dns(1, "a.example", None));
    let mut capture = Capture::default();
    // The rest of the first comes too late, and the second has too many parts.
    let parts = fragments(&request, 1, 24);
    capture
        .add(0, parts[0].clone())
        .add(30_000, parts[1].clone());
    for part in fragments(&ask.udp(&[0; 1200]), 2, 8) {
        capture.add(31_000, part);
    }
    let (rows, counts) = Run::default().rows(&capture.pcap(), "connections client_packets");
    assert_eq!(
        (rows.len(), counts.unassembled),
        (0, capture.0.len() as u64)
    );
}
