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

#[test]
fn bytes_that_trickle_into_a_hole_keep_nothing_waiting_for_longer() {
    let web = path("10.0.0.1:40000", "10.0.0.2:80");
    let mut capture = Capture::default();
    capture
        .connect(0, web)
        .add(20, web.tcp(".", 101, 1, REQUEST));
    for round in 0..25 {
        let (ms, seq) = (1000 + 4000 * i64::from(round), 1 + 2 * round);
        capture
            .tcp(ms, web, ".", seq + 3, 1, 1)
            .tcp(ms + 1, web, ".", seq, 1, 1);
    }
    capture.gives("http path", &["/late"]);
}

#[test]
fn a_lookup_that_finds_no_room_is_counted_and_not_called_unanswered() {
    let mut capture = Capture::default();
    for (ms, answers) in [(0, None), (10, Some(1))] {
        for port in 1..=2000 {
            let ask = path(&format!("10.0.0.1:{}", 10_000 + port), "10.0.0.2:53");
            let way = if answers.is_some() { ask.back() } else { ask };
            capture.add(ms, way.udp(&dns(1, "a.example", answers)));
        }
    }
    let run = Run {
        ceiling_bytes: 1 << 20,
        ..Run::default()
    };
    let (rows, counts) = run.rows(&capture.pcap(), "dns rcode");
    assert!(rows.iter().all(|rcode| rcode == "0"));
    assert!((100..1900).contains(&rows.len()), "{}", rows.len());
    assert!(rows.len() as u64 + counts.over_limit >= 2000);
}

#[test]
fn the_memory_of_a_flood_is_given_back() {
    let mut capture = Capture::default();
    for port in 1..=50_000 {
        capture.add(0, path(&format!("10.0.0.1:{port}"), "10.0.0.2:9").udp(b""));
    }
    for _ in 0..2000 {
        capture.add(70_000, path("10.0.0.1:1", "10.0.0.2:9").udp(b""));
    }
    let run = Run {
        batch_packets: 1000,
        ..Run::default()
    };
    assert_eq!(
        run.rows(&capture.pcap(), "connections proto").0.len(),
        50_001
    );
    let held_bytes = run.held_bytes.take();
    // The last two steps are those that end the input.
    let after_flood = held_bytes[held_bytes.len() - 3];
    assert!(
        after_flood < held_bytes.iter().max().unwrap() / 8,
        "{held_bytes:?}"
    );
}

#[test]
fn fragments_within_fragments_have_a_limit() {
    let with_levels = |levels: u32| {
        let frame = |data: &[u8]| {
            let [high, low] = (data.len() as u16).to_be_bytes();
            [
                &[2; 12][..],
                &[0x86, 0xdd, 0x60, 0, 0, 0, high, low, 44, 64],
                &[1; 16],
                &[2; 16],
                data,
            ]
            .concat()
        };
        let header =
            |next: u8, place: u32, id: u32| [[next, 0, 0, place as u8], id.to_be_bytes()].concat();
        // Each level has a last fragment with no data, and one frame has the first fragments of all of them.
        let mut capture = Capture::default();
        let mut first = Vec::new();
        for level in 0..levels {
            let next = if level + 1 < levels { 44 } else { 17 };
            capture.add(0, frame(&header(next, 8 * (levels - level), level)));
            first.extend(header(next, 1, level));
        }
        first.extend([0, 7, 0, 9, 0, 8, 0, 0]);
        capture.add(0, frame(&first));
        let (rows, counts) = Run::default().rows(&capture.pcap(), "connections client_packets");
        (rows, counts.unassembled)
    };
    assert_eq!(with_levels(4), (vec!["5".into()], 0));
    assert_eq!(with_levels(9), (vec![], 10));
}
