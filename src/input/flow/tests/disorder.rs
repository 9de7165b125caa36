//! Known conversations give the same rows however their segments are split, reordered and repeated.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::capture::{Capture, Path, dns, path};
use super::run::rows;
use crate::input::protocol::{CLIENT_JA4, client_hello, server_hello};

const SEEDS: u64 = 60;

/// What each end sends, in turn, the client first.
fn conversations() -> [(u16, Vec<Vec<u8>>); 3] {
    let framed = |message: Vec<u8>| [&(message.len() as u16).to_be_bytes()[..], &message].concat();
    let http: [&[u8]; 4] = [
        b"GET /1 HTTP/1.1\r\nHost: a.example\r\n\r\nHEAD /2 HTTP/1.1\r\nHost: a.example\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n10\r\nGET / HTTP/1.1\r\n\r\n0\r\n\r\n\
          HTTP/1.1 301 Moved\r\nContent-Length: 900\r\n\r\n",
        b"POST /3 HTTP/1.1\r\nHost: b.example\r\nContent-Length: 12\r\n\r\nHTTP/1.1 500",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\nContent-Length: 3\r\n\r\nabc",
    ];
    let lookups = vec![
        [
            framed(dns(1, "d.example", None)),
            framed(dns(2, "e.example", None)),
        ]
        .concat(),
        [
            framed(dns(2, "e.example", Some(0))),
            framed(dns(1, "d.example", Some(1))),
        ]
        .concat(),
    ];
    [
        (80, http.map(<[u8]>::to_vec).into()),
        (
            443,
            vec![client_hello("c.example"), server_hello(), vec![0x17; 300]],
        ),
        (53, lookups),
    ]
}

/// The frames of a conversation, cut at random places. Some come again, cut otherwise.
fn segments(path: Path, messages: &[Vec<u8>], random: &mut Xoshiro256PlusPlus) -> Vec<Vec<u8>> {
    // The numbers often wrap within the conversation.
    let mut next_seqs = [(); 2].map(|()| 100u32.wrapping_sub(random.random_range(0..300)));
    let syn_seqs = next_seqs.map(|seq| seq.wrapping_sub(1));
    let mut frames = vec![
        path.tcp("S", syn_seqs[0], 0, &[]),
        path.back().tcp("S.", syn_seqs[1], next_seqs[0], &[]),
    ];
    let max_len = random.random_range(1..200);
    for (turn, message) in messages.iter().enumerate() {
        let from = turn % 2;
        let mut add = |start: usize, len: usize| {
            let data = &message[start..message.len().min(start + len)];
            let seq = next_seqs[from].wrapping_add(start as u32);
            frames.push([path, path.back()][from].tcp(".", seq, next_seqs[1 - from], data));
        };
        let mut start = 0;
        while start < message.len() {
            let len = random.random_range(1..=max_len);
            add(start, len);
            if random.random_bool(0.2) {
                add(
                    random.random_range(0..=start),
                    random.random_range(1..=2 * max_len),
                );
            }
            start += len;
        }
        next_seqs[from] = next_seqs[from].wrapping_add(message.len() as u32);
    }
    frames
}

/// The conversations one after another. After each handshake, frames are shuffled among their neighbours.
fn capture(seed: u64) -> Vec<u8> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut capture = Capture::default();
    for (port, messages) in conversations() {
        let path = path("[2001:db8::1]:40000", &format!("[2001:db8::2]:{port}"));
        let mut frames = segments(path, &messages, &mut random);
        for neighbours in frames[2..].chunks_mut(random.random_range(1..40)) {
            neighbours.shuffle(&mut random);
        }
        for frame in frames {
            capture.0.push((capture.0.len() as i64 * 1000, frame));
        }
    }
    capture.pcap()
}

#[test]
fn names_and_requests_survive_splits_reordering_and_repeats() {
    let mut totals = Vec::new();
    for (_, messages) in conversations() {
        let sent = |from: usize| {
            messages
                .iter()
                .skip(from)
                .step_by(2)
                .map(Vec::len)
                .sum::<usize>()
        };
        totals.push(format!("{},{},0", sent(0), sent(1)));
    }
    for seed in 0..SEEDS {
        let capture = capture(seed);
        let gives = |query: &str, expected: &[&str]| {
            assert_eq!(rows(&capture, query), expected, "seed {seed}")
        };
        let requests = [
            "GET,a.example,/1,200,0,21",
            "HEAD,a.example,/2,301,0,0",
            "POST,b.example,/3,404,12,3",
        ];
        gives(
            "http method host path status request_bytes response_bytes",
            &requests,
        );
        gives(
            "tls server_name version ja4",
            &[&format!("c.example,TLS 1.3,{CLIENT_JA4}")],
        );
        gives(
            "connections service server_name",
            &["http,a.example", "tls,c.example", "dns,"],
        );
        assert_eq!(
            rows(
                &capture,
                "connections client_payload server_payload missed_bytes"
            ),
            totals,
            "seed {seed}"
        );

        let mut lookups = rows(&capture, "dns name rcode answers");
        lookups.sort();
        assert_eq!(
            lookups,
            ["d.example,0,192.0.2.7", "e.example,0,"],
            "seed {seed}"
        );
    }
}
