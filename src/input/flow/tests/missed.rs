//! Random histories of ports that are used again and again give no untrue row, whatever part of them is missed.

use std::collections::HashSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::capture::{Capture, Path, dns, path};
use super::run::{Fate, Run};
use crate::input::protocol::{client_hello, server_hello};

/// Each but the first reaches a rule that few seeds do.
const SEEDS: [u64; 6] = [0, 5, 8, 19, 43, 224];
const PORTS: u16 = 60;
const SPAN_MS: i64 = 300_000;

/// Pauses on either side of the table's timeouts.
const PAUSES_MS: [i64; 8] = [20, 700, 2_000, 4_000, 7_000, 9_000, 12_000, 35_000];

fn pause(rng: &mut Rng) -> i64 {
    *PAUSES_MS.choose(rng).unwrap()
}

/// Adds one or more copies of a frame at a steady pace, as a host that gets no answer sends them. Returns the last one's time.
fn repeat(capture: &mut Capture, rng: &mut Rng, start_ms: i64, frame: &[u8]) -> i64 {
    let step_ms = pause(rng).min(4_000);
    let copies = *[1, 1, 1, 1, 2, 3, 20].choose(rng).unwrap();
    for copy in 0..copies {
        capture.add(start_ms + copy * step_ms, frame.to_vec());
    }
    start_ms + (copies - 1) * step_ms
}

/// Adds one connection, which may fail at any stage. Returns when it ends.
fn connection(capture: &mut Capture, rng: &mut Rng, mut ms: i64, out: Path) -> i64 {
    let back = out.back();
    let mut sent: u32 = *[1, 1, rng.random_range(1..1 << 30)].choose(rng).unwrap();
    let mut received = sent;
    ms = repeat(capture, rng, ms, &out.tcp("S", sent - 1, 0, &[]));
    let stage = rng.random_range(0..9);
    if stage == 1 {
        capture.tcp(ms + 1, back, "R.", 0, sent, 0);
    } else if stage > 1 {
        capture.tcp(ms + 1, back, "S.", received - 1, sent, 0);
    }
    if stage <= 2 {
        return ms + 1;
    }
    ms += 2;
    capture.tcp(ms, out, ".", sent, received, 0);

    let is_tls = rng.random_bool(0.3);
    for number in 0..rng.random_range(0..5) {
        let (request, response) = match (is_tls, number) {
            (true, 0) => (client_hello("a.example"), server_hello()),
            (true, _) => (vec![23, 3, 3, 0, 1, 0], vec![23, 3, 3, 0, 1, 0]),
            (false, _) => (
                format!("GET /{number} HTTP/1.1\r\n\r\n").into_bytes(),
                format!("HTTP/1.1 20{number} OK\r\nContent-Length: 0\r\n\r\n").into_bytes(),
            ),
        };
        ms += pause(rng);
        ms = repeat(capture, rng, ms, &out.tcp(".", sent, received, &request));
        sent += request.len() as u32;
        ms += pause(rng);
        capture.add(ms, back.tcp(".", received, sent, &response));
        received += response.len() as u32;
    }
    ms += pause(rng);
    match rng.random_range(0..3) {
        0 => capture.tcp(ms, out, "R.", sent, received, 0),
        1 => capture
            .tcp(ms, out, "F.", sent, received, 0)
            .tcp(ms + 1, back, "F.", received, sent + 1, 0)
            .tcp(ms + 2, out, ".", sent + 1, received + 1, 0),
        _ => capture,
    };
    ms + 2
}

fn lookup(capture: &mut Capture, rng: &mut Rng, mut ms: i64, out: Path) -> i64 {
    let id = rng.random_range(0..2);
    ms = repeat(capture, rng, ms, &out.udp(&dns(id, "a.example", None)));
    if rng.random() {
        ms += pause(rng);
        capture.add(ms, out.back().udp(&dns(id, "a.example", Some(1))));
    }
    ms
}

fn traffic(rng: &mut Rng) -> Vec<u8> {
    let mut capture = Capture::default();
    for port in 2000..2000 + PORTS {
        let client = format!("10.0.0.1:{port}");
        let mut ms = rng.random_range(0..10_000);
        while ms < SPAN_MS {
            ms = if port % 3 == 0 {
                lookup(&mut capture, rng, ms, path(&client, "10.0.0.2:53"))
            } else {
                connection(&mut capture, rng, ms, path(&client, "10.0.0.2:80"))
            };
            ms += pause(rng);
        }
    }
    capture.0.sort_by_key(|(ns, _)| *ns);
    capture.pcap()
}

#[test]
fn no_row_is_untrue() {
    let queries = [
        "connections started ts client_port state client_packets server_packets retransmissions",
        "handshakes ts client_port last_syn syns outcome rtt",
        "dns ts client_port id rcode wait",
        "tls ts client_port server_name version",
        "http ts client_port path status wait",
    ];
    let mut faults = Vec::new();
    for seed in SEEDS {
        let rng = &mut Rng::seed_from_u64(seed);
        let trace = traffic(rng);
        for query in queries {
            let all: HashSet<String> = Run::default().rows(&trace, query).0.into_iter().collect();
            for fate in [Fate::Lost, Fate::Sampled(0.2)] {
                let start_ms = rng.random_range(0..SPAN_MS / 2);
                let missed_ms = start_ms..start_ms + pause(rng).max(2_000);
                let run = Run {
                    batch_packets: 10,
                    fate: Box::new(move |ms| {
                        if missed_ms.contains(&ms) {
                            fate
                        } else {
                            Fate::Sampled(1.0)
                        }
                    }),
                    ..Run::default()
                };
                let (some, _) = run.rows(&trace, query);
                assert!(3 * some.len() > all.len(), "seed {seed}, {query}");
                for row in some.iter().filter(|row| !all.contains(*row)) {
                    faults.push(format!("seed {seed}, from {start_ms} ms, {query}: {row}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
