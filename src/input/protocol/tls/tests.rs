//! Tests of the TLS parser, on hellos that they build.

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::hello::{ALPN, SSL_3_0, TLS_1_0, TLS_1_2};
use super::testing::{CLIENT_JA4, HelloBuilder, alpn, client_hello, record, server_hello};
use super::*;
use crate::input::protocol::record::Role::{Client, Server};
use crate::input::protocol::record::{Hello, Recognition};

const NAME: &str = "example.org";

fn at(ns: i64) -> Moment {
    Moment { ts: ns, clock: ns }
}

/// The row of [`client_hello`] and [`server_hello`].
fn usual_row(sent: Moment) -> Hello {
    Hello {
        sent,
        server_name: Some(NAME.into()),
        alpn: Some("h2,http/1.1".into()),
        version: Some("TLS 1.3".into()),
        cipher: Some("TLS_AES_128_GCM_SHA256".into()),
        ja4: Some(CLIENT_JA4.into()),
    }
}

fn unanswered_row(sent: Moment) -> Hello {
    Hello {
        version: None,
        cipher: None,
        ..usual_row(sent)
    }
}

/// What is found in a connection that carries these two streams and then ends.
fn read(client: &[u8], server: &[u8]) -> Findings {
    let mut tls = Tls::default();
    let mut findings = Findings::default();
    tls.take_bytes(Client, client, at(0), &mut findings);
    tls.take_bytes(Server, server, at(1), &mut findings);
    tls.expire(END, &mut findings);
    assert!(tls.is_done());
    findings
}

/// `message` in records that each hold `len` bytes of it.
fn records(message: &[u8], len: usize) -> Vec<u8> {
    message.chunks(len).flat_map(record).collect()
}

fn read_client(hello: &HelloBuilder) -> Findings {
    read(&records(&hello.client_message(), 1 << 14), &[])
}

fn ja4_of(hello: &HelloBuilder) -> String {
    read_client(hello).hellos[0].ja4.clone().unwrap()
}

#[test]
fn any_split_into_records_and_segments_gives_the_same_row() {
    let client_message = HelloBuilder::browser(b"Example.ORG").client_message();
    let mut server_messages = HelloBuilder::tls_1_3_server().server_message();
    server_messages.extend([11, 0, 0, 1, 0]);

    for record_len in [1, 2, 3, 4, 5, 6, 7, 100, 1000] {
        let client = records(&client_message, record_len);
        let server = records(&server_messages, record_len);
        assert_eq!(recognize(&client[..13]), Recognition::Yes(Client));
        assert_eq!(recognize(&server[..13]), Recognition::Yes(Server));

        for segment_len in 1..=client.len().min(300) {
            let mut streams = [(Client, &client), (Server, &server)];
            streams.rotate_left(segment_len % 2);
            let mut tls = Tls::default();
            let mut findings = Findings::default();
            for (from, stream) in streams {
                for (index, segment) in stream.chunks(segment_len).enumerate() {
                    tls.take_bytes(from, segment, at(index as i64), &mut findings);
                }
                assert_eq!(tls.skippable_bytes(from), u64::MAX);
            }
            assert_eq!(findings.hellos, [usual_row(at(0))]);
            assert!(tls.is_done());
            assert_eq!(tls.deadline(), END);
            assert_eq!(tls.server_name(), Some(NAME));
            assert_eq!(tls.held_bytes(), size_of::<Tls>() + NAME.len());
        }
    }
}

#[test]
fn a_second_client_hello_is_ignored() {
    let client = [client_hello(NAME), client_hello("other.org")].concat();
    assert_eq!(read(&client, &server_hello()).hellos, [usual_row(at(0))]);
}

#[test]
fn the_timeout_counts_from_the_first_byte_of_the_client() {
    let mut tls = Tls::default();
    let mut findings = Findings::default();
    tls.take_bytes(Server, &server_hello()[..3], at(1), &mut findings);
    assert_eq!(tls.deadline(), 1 + TIMEOUT_NS);
    tls.take_bytes(Client, &client_hello(NAME), at(5), &mut findings);
    tls.expire(4 + TIMEOUT_NS, &mut findings);
    assert_eq!(findings.hellos, []);
    tls.take_bytes(
        Server,
        &server_hello()[3..],
        at(5 + TIMEOUT_NS),
        &mut findings,
    );
    assert_eq!(findings.hellos, [unanswered_row(at(5))]);
}

#[test]
fn extreme_clocks_do_not_overflow() {
    for clock in [i64::MIN, END - 1, END] {
        let mut tls = Tls::default();
        let mut findings = Findings::default();
        tls.take_bytes(Client, &client_hello(NAME), at(clock), &mut findings);
        tls.take_bytes(Server, &server_hello(), at(clock), &mut findings);
        assert_eq!(findings.hellos, [usual_row(at(clock))]);
    }
}

#[test]
fn no_client_hello_gives_no_row() {
    assert_eq!(read(&[], &server_hello()).hellos, []);
    assert_eq!(read(b"GET / HTTP/1.1\r\n", &server_hello()).hellos, []);
    assert_eq!(read(&[0x80; 40], &server_hello()).hellos, []);
}

#[test]
fn a_fatal_alert_ends_the_wait_and_a_warning_does_not() {
    let handshake_failure = [21, 3, 3, 0, 2, 2, 40];
    let mut tls = Tls::default();
    let mut findings = Findings::default();
    tls.take_bytes(Client, &client_hello(NAME), at(0), &mut findings);
    tls.take_bytes(Server, &handshake_failure, at(1), &mut findings);
    assert_eq!(findings.hellos, [unanswered_row(at(0))]);

    let unrecognized_name = vec![21, 3, 3, 0, 2, 1, 112];
    let server = [unrecognized_name, server_hello()].concat();
    assert_eq!(
        read(&client_hello(NAME), &server).hellos,
        [usual_row(at(0))]
    );
}

#[test]
fn a_cut_client_hello_keeps_its_whole_fields() {
    let client = client_hello(NAME);
    let end_of = |text: &str| {
        let start = client
            .windows(text.len())
            .position(|bytes| bytes == text.as_bytes());
        start.unwrap() + text.len()
    };
    for len in 6..client.len() {
        let mut tls = Tls::default();
        let mut findings = Findings::default();
        tls.take_bytes(Client, &client[..len], at(0), &mut findings);
        tls.take_gap(Client, 1, &mut findings);
        tls.take_bytes(Client, &client[len + 1..], at(1), &mut findings);
        tls.take_bytes(Server, &server_hello(), at(2), &mut findings);

        let mut expected = usual_row(at(0));
        expected.ja4 = None;
        if len < end_of(NAME) {
            expected.server_name = None;
        }
        if len < end_of("http/1.1") {
            expected.alpn = None;
        }
        assert_eq!(findings.hellos, [expected], "cut at {len}");
    }
}

#[test]
fn a_cut_server_hello_is_not_taken_for_tls_1_2() {
    let server = server_hello();
    for len in 0..server.len() {
        assert_eq!(
            read(&client_hello(NAME), &server[..len]).hellos[0].version,
            None
        );
    }
}

#[test]
fn versions_and_ciphers_have_names_or_numbers() {
    let cases = [
        (SSL_3_0, 0x0005, "SSL 3.0", "TLS_RSA_WITH_RC4_128_SHA"),
        (TLS_1_0, 0x002f, "TLS 1.0", "TLS_RSA_WITH_AES_128_CBC_SHA"),
        (TLS_1_2, 0x0abc, "TLS 1.2", "0x0abc"),
        (0x7f1c, 0x1302, "TLS 1.3", "TLS_AES_256_GCM_SHA384"),
        (0x0305, 0x1302, "0x0305", "TLS_AES_256_GCM_SHA384"),
    ];
    for (version, cipher, version_text, cipher_text) in cases {
        let server = record(&HelloBuilder::bare(version, &[cipher]).server_message());
        let row = &read(&client_hello(NAME), &server).hellos[0];
        assert_eq!(row.version.as_deref(), Some(version_text));
        assert_eq!(row.cipher.as_deref(), Some(cipher_text));
    }
}

#[test]
fn a_client_hello_in_the_format_of_ssl_2_gives_a_row() {
    let mut client = vec![0x80, 28, 1, 3, 1, 0, 3, 0, 0, 0, 16, 0, 0, 0x2f];
    client.extend([7; 16]);
    assert_eq!(recognize(&client), Recognition::Yes(Client));
    let server = record(&HelloBuilder::bare(TLS_1_0, &[0x2f]).server_message());
    let row = &read(&client, &server).hellos[0];
    assert_eq!(row.version.as_deref(), Some("TLS 1.0"));
    assert_eq!(row.ja4, None);
}

#[test]
fn ja4_of_empty_and_long_lists() {
    assert_eq!(
        ja4_of(&HelloBuilder::bare(SSL_3_0, &[])),
        "ts3i000000_000000000000_000000000000"
    );
    assert!(ja4_of(&HelloBuilder::bare(TLS_1_0, &[1; 120])).starts_with("t10i990000_"));

    let mut hello = HelloBuilder::browser(b"a");
    hello.extensions[3].1.clear();
    assert!(
        ja4_of(&hello).ends_with("_6d807ffa2a79"),
        "with no signature algorithms"
    );
}

#[test]
fn ja4_of_unusual_protocols() {
    let cases: [(&[&[u8]], &str); 6] = [
        (&[], "00"),
        (&[b"", b"h2"], "00"),
        (&[b"x"], "xx"),
        (&[b"\xab"], "ab"),
        (&[b"01\xab\xcd"], "3d"),
        (&[b"\x2a\x2a", b"http/1.1"], "h1"),
    ];
    for (protocols, code) in cases {
        let mut hello = HelloBuilder::bare(TLS_1_2, &[1]);
        hello.extensions.push((ALPN, alpn(protocols)));
        assert_eq!(&ja4_of(&hello)[8..10], code);
    }
}

#[test]
fn what_is_too_long_is_shortened_and_counted() {
    let mut hello = HelloBuilder::browser(&[0xff; 300]);
    hello.extensions[2].1 = alpn(&[&[b'p'; 200][..]; 6]);
    let findings = read_client(&hello);
    assert_eq!(findings.hellos[0].server_name, Some("\u{fffd}".repeat(85)));
    assert_eq!(findings.hellos[0].alpn.as_ref().unwrap().len(), 5 * 200 + 4);
    assert_eq!(findings.over_limit, 2);

    let mut hello = HelloBuilder::browser(NAME.as_bytes());
    hello.ciphers = vec![1; 10_000];
    hello.extensions.push((0x15, vec![0; 60_000]));
    let findings = read_client(&hello);
    assert_eq!(
        findings.hellos,
        [Hello {
            ja4: None,
            ..unanswered_row(at(0))
        }]
    );
    assert_eq!(findings.over_limit, 1);
}

#[test]
fn only_hellos_are_recognized() {
    let client = client_hello(NAME);
    for len in 0..11 {
        assert_eq!(recognize(&client[..len]), Recognition::TooShort);
    }
    // An encrypted Finished message is a handshake record with random contents.
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut bytes = record(&[0; 40]);
    for _ in 0..100_000 {
        random.fill_bytes(&mut bytes[5..]);
        assert_eq!(recognize(&bytes), Recognition::No);
        assert_eq!(recognize(&bytes[5..21]), Recognition::No);
    }
}

#[test]
fn damaged_hellos_give_at_most_one_row() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let whole = [client_hello(NAME), server_hello()];
    for _ in 0..20_000 {
        let mut streams = whole.clone();
        for stream in &mut streams {
            for _ in 0..random.random_range(0..4) {
                let index = random.random_range(0..stream.len());
                stream[index] = random.random();
            }
        }
        assert!(read(&streams[0], &streams[1]).hellos.len() <= 1);
    }
}
