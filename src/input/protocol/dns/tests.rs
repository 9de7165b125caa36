//! Messages that the tests build, and the rows that they must give.

use super::*;
use crate::column::time::END;
use crate::input::protocol::record::Role::{Client, Server};
use crate::input::protocol::record::{Findings, Lookup, Moment, StreamParser};

const A: u16 = 1;
const CNAME: u16 = 5;
const TXT: u16 = 16;
const AAAA: u16 = 28;
const OPT: u16 = 41;
/// A compression pointer to the first question's name.
const FIRST_NAME: [u8; 2] = [0xc0, 12];

fn at(ms: i64) -> Moment {
    let ts = ms * 1_000_000;
    Moment { ts, clock: ts }
}

fn request(id: u16, name: &str, record_type: u16) -> Vec<u8> {
    let mut bytes = id.to_be_bytes().to_vec();
    bytes.extend([1, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    for label in name.split_terminator('.') {
        bytes.push(label.len() as u8);
        bytes.extend(label.as_bytes());
    }
    bytes.push(0);
    bytes.extend(record_type.to_be_bytes());
    bytes.extend([0, 1]);
    bytes
}

fn record(record_type: u16, ttl: u32, data: &[u8]) -> Vec<u8> {
    let mut bytes = FIRST_NAME.to_vec();
    bytes.extend(record_type.to_be_bytes());
    bytes.extend([0, 1]);
    bytes.extend(ttl.to_be_bytes());
    bytes.extend((data.len() as u16).to_be_bytes());
    bytes.extend(data);
    bytes
}

fn response(request: &[u8], answers: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = request.to_vec();
    bytes[2] |= 0x80;
    bytes[6..8].copy_from_slice(&(answers.len() as u16).to_be_bytes());
    bytes.extend(answers.concat());
    bytes
}

/// A FORMERR response that is only a header.
fn bare_error(id: u8) -> Vec<u8> {
    vec![0, id, 0x80, 1, 0, 0, 0, 0, 0, 0, 0, 0]
}

fn framed(messages: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for message in messages {
        bytes.extend((message.len() as u16).to_be_bytes());
        bytes.extend(*message);
    }
    bytes
}

/// What is found in messages that come at these times, in milliseconds.
fn run(messages: &[(i64, &[u8])]) -> Findings {
    let mut lookups = Lookups::default();
    let mut findings = Findings::default();
    for &(ms, bytes) in messages {
        if lookups.deadline() <= at(ms).clock {
            lookups.expire(at(ms).clock, &mut findings);
        }
        if let Some(message) = Message::parse(bytes) {
            lookups.take(message, at(ms), &mut findings);
        }
    }
    lookups.expire(END, &mut findings);
    assert!(lookups.is_idle());
    findings
}

fn only_row(messages: &[(i64, &[u8])]) -> Lookup {
    let mut rows = run(messages).lookups;
    assert_eq!(rows.len(), 1);
    rows.remove(0)
}

#[test]
fn a_repeated_request_joins_its_lookup() {
    let asked = request(7, "WWW.Example.com", A);
    let answers = [
        record(CNAME, 60, b"\x03CDN\xc0\x10"),
        record(A, 20, &[192, 0, 2, 1]),
    ];
    let answered = response(&request(7, "www.example.COM", A), &answers);
    let expected = Lookup {
        asked: at(0),
        expires: at(11_000).clock,
        since: at(-6_000).clock,
        id: 7,
        name: Some("www.example.com".into()),
        record_type: Some(A),
        rcode: Some(0),
        answers: Some("cdn.example.com,192.0.2.1".into()),
        ttl: Some(20),
        wait_ns: Some(6 * SECOND_NS),
    };
    assert_eq!(
        only_row(&[(0, &asked), (4000, &asked), (6000, &answered)]),
        expected
    );
}

#[test]
fn an_unanswered_lookup_expires() {
    let asked = request(1, "a", A);
    let row = only_row(&[(0, &asked), (5000, &response(&asked, &[]))]);
    assert_eq!((row.rcode, row.expires), (None, QUIET_NS));

    let repeats: Vec<_> = (0..8).map(|turn| (turn * 4000, &asked[..])).collect();
    assert_eq!(only_row(&repeats).expires, TIMEOUT_NS);
}

#[test]
fn a_response_must_have_the_same_question_or_none() {
    let asked = request(1, "a", A);
    for other in [
        request(2, "a", A),
        request(1, "b", A),
        request(1, "a", AAAA),
    ] {
        assert_eq!(
            only_row(&[(0, &asked), (1, &response(&other, &[]))]).rcode,
            None
        );
    }
    assert_eq!(only_row(&[(0, &asked), (1, &bare_error(1))]).rcode, Some(1));
    assert_eq!(only_row(&[(0, &bare_error(1)), (1, &asked)]).rcode, Some(1));
}

#[test]
fn a_response_may_come_first_but_a_copy_answers_nothing() {
    let asked = request(1, "a", A);
    let answered = response(&asked, &[]);
    let row = only_row(&[(0, &answered), (999, &asked)]);
    assert_eq!((row.rcode, row.wait_ns), (Some(0), None));
    assert_eq!(only_row(&[(0, &answered), (1000, &asked)]).rcode, None);

    let rows = run(&[(0, &asked), (1, &answered), (2, &answered), (3, &asked)]).lookups;
    assert_eq!((rows[0].rcode, rows[1].rcode), (Some(0), None));
}

#[test]
fn names_are_escaped_as_in_a_zone_file() {
    for (name, text) in [("", ""), ("A b.\\\u{7f}", "a\\ b.\\\\\\127")] {
        assert_eq!(only_row(&[(0, &request(1, name, A))]).name.unwrap(), text);
    }
}

#[test]
fn each_type_has_a_short_form() {
    let asked = request(1, "a", 255);
    let cases: [(u16, &[u8], &str); 10] = [
        (AAAA, &1_u128.to_be_bytes(), "::1"),
        (15, b"\0\x0a\x02MX\xc0\x0c", "10 mx.a"),
        (TXT, b"\x03x,\"\x01Y", r#""x\044\"" "Y""#),
        (33, b"\0\x01\0\x02\x01\xbb\xc0\x0c", "1 2 443 a"),
        (65, b"\0\x01\0\0\x01\0\x03\x02h2", "1 ."),
        (
            6,
            b"\xc0\x0c\0\0\0\0\x01\0\0\0\x02\0\0\0\x03\0\0\0\x04\0\0\0\x05",
            "a . 1 2 3 4 5",
        ),
        (257, b"\0\x05issueca", "0 issue \"ca\""),
        (46, b"\0\x01\x0d...............\xc0\x0c", "A 13 a"),
        (A, b"\x01\xff", "\\# 2 01ff"),
        // A name that points to itself.
        (CNAME, b"\xc0\x1f", "\\# 2 c01f"),
    ];
    for (record_type, data, text) in cases {
        let answered = response(&asked, &[record(record_type, 1, data)]);
        assert_eq!(
            only_row(&[(0, &asked), (1, &answered)]).answers.unwrap(),
            text
        );
    }
}

#[test]
fn a_cut_response_gives_what_comes_before_the_cut() {
    let asked = request(1, "a", A);
    let mut answered = response(&asked, &vec![record(A, 9, &[10, 0, 0, 1]); 2]);
    let answers_end = answered.len();
    answered[11] = 1;
    answered.extend(record(OPT, 1 << 24, &[]));
    for len in 12..=answered.len() {
        let row = only_row(&[(0, &asked), (1, &answered[..len])]);
        assert_eq!(row.rcode, Some(if len == answered.len() { 16 } else { 0 }));
        assert_eq!(row.answers.is_some(), len >= answers_end);
        assert_eq!(row.ttl.is_some(), len >= answers_end);
    }
}

#[test]
fn other_bytes_are_not_dns() {
    let asked = request(1, "a", A);
    let mut bad_opcode = asked.clone();
    bad_opcode[2] = 3 << 3;
    for bytes in [
        &asked[..11],
        &bad_opcode[..],
        &[0; 40],
        b"GET / HTTP/1.1\r\n\r\n",
        b"",
    ] {
        assert!(Message::parse(bytes).is_none());
    }
}

#[test]
fn long_answers_are_shortened() {
    let asked = request(1, "a", A);
    let mut answers = vec![record(A, 9, &[10, 0, 0, 1]); 1000];
    answers.push(record(A, 2, &[10, 0, 0, 2]));
    let findings = run(&[(0, &asked), (1, &response(&asked, &answers))]);
    assert_eq!(
        findings.lookups[0].answers,
        Some(["10.0.0.1"; 455].join(","))
    );
    assert_eq!((findings.lookups[0].ttl, findings.over_limit), (Some(2), 1));
}

#[test]
fn the_oldest_of_too_many_lookups_is_given_up() {
    let requests: Vec<_> = (0..4097).map(|id| request(id, "a", A)).collect();
    let mut responses: Vec<_> = requests.iter().map(|asked| response(asked, &[])).collect();
    responses[100] = bare_error(100);
    let mut messages = Vec::new();
    for (ms, asked) in (0..).zip(&requests) {
        messages.push((ms, &asked[..]));
    }
    for answered in responses[1..].iter().rev() {
        messages.push((4500, answered));
    }
    let findings = run(&messages);
    let (first, others) = findings.lookups.split_first().unwrap();
    assert_eq!((first.id, first.rcode, findings.over_limit), (0, None, 1));
    assert_eq!(
        others.iter().filter(|row| row.rcode.is_some()).count(),
        4096
    );
}

#[test]
fn damaged_messages_and_extreme_times_never_panic() {
    let asked = request(1, "www.a", A);
    let answered = response(
        &asked,
        &[record(CNAME, 1, b"\x01b\xc0\x10"), record(TXT, 1, b"\x01x")],
    );
    for index in 0..answered.len() {
        for byte in 0..=u8::MAX {
            let mut damaged = answered.clone();
            damaged[index] = byte;
            let (mut tcp, mut findings) = (DnsOverTcp::default(), Findings::default());
            tcp.take_bytes(
                Server,
                &framed(&[&damaged]),
                Moment {
                    ts: END,
                    clock: END,
                },
                &mut findings,
            );
            tcp.take_bytes(
                Client,
                &framed(&[&asked]),
                Moment {
                    ts: i64::MIN,
                    clock: i64::MIN,
                },
                &mut findings,
            );
            tcp.take_bytes(Server, &damaged, at(0), &mut findings);
            tcp.expire(END, &mut findings);
            assert!(!findings.lookups.is_empty());
        }
    }
}

#[test]
fn tcp_streams_may_be_cut_anywhere() {
    let (first, transfer) = (request(1, "a", A), request(2, "zone", 252));
    let part = response(&transfer, &[record(A, 5, &[10, 0, 0, 2])]);
    let requests = framed(&[&first, &transfer]);
    let responses = framed(&[
        &part,
        &part,
        &bare_error(2),
        &response(&first, &[record(A, 5, &[10, 0, 0, 1])]),
    ]);
    for cut in 1..=responses.len() {
        let (mut tcp, mut findings) = (DnsOverTcp::default(), Findings::default());
        for (from, bytes) in [(Client, &requests), (Server, &responses)] {
            for piece in bytes.chunks(cut) {
                tcp.take_bytes(from, piece, at(0), &mut findings);
            }
        }
        tcp.expire(END, &mut findings);
        let rows: Vec<_> = findings
            .lookups
            .iter()
            .map(|row| (row.id, row.answers.as_deref()))
            .collect();
        assert_eq!(rows, [(2, Some("10.0.0.2")), (1, Some("10.0.0.1"))]);
        assert!(tcp.has_seen_message());
    }
}

#[test]
fn tcp_finds_its_place_after_a_gap() {
    let (mut tcp, mut findings) = (DnsOverTcp::default(), Findings::default());
    let requests = [1, 2, 3].map(|id| request(id, "a", A));
    let [first, second, third] = requests
        .each_ref()
        .map(|asked| framed(&[&response(asked, &[record(A, 5, &[10, 0, 0, 1])])]));
    tcp.take_bytes(
        Client,
        &framed(&requests.each_ref().map(Vec::as_slice)),
        at(0),
        &mut findings,
    );

    tcp.take_bytes(Server, &first[..25], at(1), &mut findings);
    tcp.take_gap(Server, 5, &mut findings);
    tcp.take_bytes(
        Server,
        &[&first[30..], &second].concat(),
        at(2),
        &mut findings,
    );
    tcp.take_gap(Server, 7, &mut findings);
    tcp.take_bytes(Server, &first[7..], at(3), &mut findings);
    tcp.take_bytes(Server, &third, at(4), &mut findings);

    let rows: Vec<_> = findings
        .lookups
        .iter()
        .map(|row| (row.id, row.rcode, row.ttl))
        .collect();
    assert_eq!(
        rows,
        [
            (1, Some(0), None),
            (2, Some(0), Some(5)),
            (3, Some(0), Some(5))
        ]
    );
}
