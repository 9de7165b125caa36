//! Tests of the QUIC parser, on packets that they build.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::keys::decode_number;
use super::packet::Version;
use super::stream::CryptoStream;
use super::testing::{Sender, client_initials, crypto, server_initial};
use super::*;
use crate::input::protocol::record::Hello;
use crate::input::protocol::tls::testing::{CLIENT_JA4, HelloBuilder};
use crate::input::protocol::tls::{MAX_HELLO_BYTES, TIMEOUT_NS};

const NAME: &str = "example.org";
const V2: u32 = 0x6b33_43cf;

// The client is the first end, unless a test says otherwise.
const CLIENT: bool = true;
const SERVER: bool = false;

/// A parser that is given one datagram each nanosecond.
#[derive(Default)]
struct Trace {
    quic: Quic,
    findings: Findings,
    clock: i64,
}

impl Trace {
    fn send(&mut self, from_first_end: bool, datagram: &[u8]) {
        assert!(is_initial(datagram));
        let moment = Moment {
            ts: self.clock,
            clock: self.clock,
        };
        self.quic
            .take_datagram(from_first_end, datagram, moment, &mut self.findings);
        self.clock += 1;
    }

    fn end(&mut self) -> &[Hello] {
        self.quic.expire(END, &mut self.findings);
        assert_eq!(self.quic.deadline(), END);
        &self.findings.hellos
    }
}

fn usual_row(sent_ns: i64) -> Hello {
    Hello {
        sent: Moment {
            ts: sent_ns,
            clock: sent_ns,
        },
        server_name: Some(NAME.into()),
        alpn: Some("h2,http/1.1".into()),
        version: Some("TLS 1.3".into()),
        cipher: Some("TLS_AES_128_GCM_SHA256".into()),
        ja4: Some(CLIENT_JA4.replacen('t', "q", 1)),
    }
}

fn unanswered_row(sent_ns: i64) -> Hello {
    Hello {
        version: None,
        cipher: None,
        ..usual_row(sent_ns)
    }
}

fn client_message(random_byte: u8) -> Vec<u8> {
    let mut hello = HelloBuilder::browser(NAME.as_bytes());
    hello.random_byte = random_byte;
    hello.client_message()
}

/// A packet with a whole ClientHello.
fn request(client: Sender, random_byte: u8) -> Vec<u8> {
    client.initial(0, &crypto(0, &client_message(random_byte)))
}

/// A packet with an ACK and a whole ServerHello.
fn answer(server: Sender) -> Vec<u8> {
    let ack_with_ecn = vec![0x03, 5, 0, 1, 0, 1, 1, 2, 0, 0];
    let hello = crypto(0, &HelloBuilder::tls_1_3_server().server_message());
    server.initial(0, &[ack_with_ecn, hello].concat())
}

#[test]
fn keys_match_appendix_a_of_rfc_9001_and_rfc_9369() {
    let key_id = 0x8394_c8f0_3e51_5708_u64.to_be_bytes();
    let cases = [
        (
            Version::V1,
            Role::Client,
            0xfa04_4b2f_42a3_fd3b_46fb_255c_u128,
        ),
        (Version::V2, Role::Client, 0x91f7_3e23_51d8_fa91_660e_909f),
        (Version::V2, Role::Server, 0xdd13_c276_499c_0249_d331_0652),
    ];
    for (version, sender, iv) in cases {
        let keys = Keys::derive(version, &key_id, sender);
        assert_eq!(keys.nonce(0).as_ref(), &iv.to_be_bytes()[4..]);
    }

    let keys = Keys::derive(Version::V1, &key_id, Role::Client);
    let sample = 0xd1b1_c98d_d768_9fb8_ec11_d242_b123_dc9b_u128.to_be_bytes();
    assert_eq!(
        keys.header.new_mask(&sample).unwrap(),
        [0x43, 0x7b, 0x9a, 0xec, 0x36]
    );
}

#[test]
fn packet_numbers_are_the_nearest_to_the_expected() {
    assert_eq!(decode_number(0x9b32, 2, 0xa82f_30eb), 0xa82f_9b32);
    assert_eq!(decode_number(0x01, 1, 0xff), 0x101);
    assert_eq!(decode_number(0xff, 1, 0x101), 0xff);
    assert_eq!(decode_number(0xff, 1, 0), 0xff);

    let mut trace = Trace::default();
    let client = Sender::client(b"first id");
    trace.send(CLIENT, &client.initial(250, &[]));
    trace.send(CLIENT, &client.initial(260, &crypto(0, &client_message(1))));
    assert_eq!(trace.end(), [unanswered_row(1)]);
}

#[test]
fn either_end_may_be_the_client_and_the_server_may_come_first() {
    for client_end in [true, false] {
        for server_position in 0..3 {
            let mut datagrams = Vec::new();
            for datagram in client_initials(NAME) {
                datagrams.push((client_end, datagram));
            }
            datagrams.insert(server_position, (!client_end, server_initial()));

            let mut trace = Trace::default();
            for (from_first_end, datagram) in &datagrams {
                trace.send(*from_first_end, datagram);
            }
            let sent_ns = if server_position == 0 { 1 } else { 0 };
            assert_eq!(trace.findings.hellos, [usual_row(sent_ns)]);
            assert_eq!(trace.quic.client_is_first_end(), Some(client_end));
            assert_eq!(trace.quic.server_name(), Some(NAME));
            assert_eq!(trace.quic.deadline(), END);
            assert!(trace.quic.held_bytes() < 256);
        }
    }
}

#[test]
fn each_version_is_read_and_the_server_may_switch() {
    for (client_version, server_version) in [(V2, V2), (1, V2), (0xff00_001d, 0xff00_001d)] {
        let mut client = Sender::client(b"first id");
        client.version = client_version;
        let mut server = Sender::server(b"first id");
        server.version = server_version;

        let mut trace = Trace::default();
        trace.send(CLIENT, &request(client, 1));
        trace.send(SERVER, &answer(server));
        assert_eq!(trace.end(), [usual_row(0)]);
    }
}

#[test]
fn shuffled_overlapping_and_coalesced_frames_give_the_same_row() {
    let message = client_message(1);
    let client = Sender::client(b"first id");
    let zero_rtt_packet = [0xd0, 0, 0, 0, 1, 0, 0, 2, 9, 9];
    for seed in 0..200 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut packets = Vec::new();
        for start in (0..message.len()).step_by(9) {
            let end = message.len().min(start + random.random_range(9..40));
            let padding_and_ping = vec![0, 0, 1];
            let frames = [padding_and_ping, crypto(start, &message[start..end])].concat();
            packets.push(client.initial(packets.len() as u64, &frames));
        }
        packets.shuffle(&mut random);

        let mut trace = Trace::default();
        for coalesced in packets.chunks(3) {
            trace.send(CLIENT, &coalesced.join(&zero_rtt_packet[..]));
        }
        trace.send(SERVER, &server_initial());
        let rows = trace.end();
        assert_eq!(rows, [usual_row(rows[0].sent.ts)], "seed {seed}");
    }
}

#[test]
fn the_client_may_switch_to_the_id_of_the_server() {
    let message = client_message(1);
    let mut client = Sender::client(b"first id");
    let mut trace = Trace::default();
    trace.send(CLIENT, &client.initial(0, &crypto(0, &message[..50])));
    trace.send(SERVER, &Sender::server(b"first id").initial(0, &[]));
    client.destination_id = b"server id";
    trace.send(CLIENT, &client.initial(1, &crypto(50, &message[50..])));
    trace.send(SERVER, &server_initial());

    // What follows the report is not held.
    trace.send(CLIENT, &client.initial(2, &[]));
    trace.send(SERVER, &server_initial());
    assert_eq!(trace.quic.deadline(), END);
    assert_eq!(trace.end(), [usual_row(0)]);
}

#[test]
fn a_retry_and_its_retransmissions_give_one_row() {
    let first = request(Sender::client(b"first id"), 1);
    let second = request(Sender::client(b"retry id"), 1);
    let mut trace = Trace::default();
    for datagram in [&first, &second, &first, &second] {
        trace.send(CLIENT, datagram);
    }
    trace.send(SERVER, &answer(Sender::server(b"retry id")));
    trace.send(CLIENT, &first);
    trace.send(CLIENT, &second);
    assert_eq!(trace.end(), [usual_row(0)]);
}

#[test]
fn a_retry_whose_first_try_is_completed_late_gives_one_row() {
    let mut trace = Trace::default();
    trace.send(CLIENT, &Sender::client(b"first id").initial(1, &[]));
    trace.send(CLIENT, &request(Sender::client(b"retry id"), 1));
    trace.send(CLIENT, &request(Sender::client(b"first id"), 1));
    trace.send(SERVER, &answer(Sender::server(b"retry id")));
    assert_eq!(trace.end(), [usual_row(2)]);
}

#[test]
fn a_retry_with_a_new_hello_is_known_by_the_id_of_the_client() {
    let mut trace = Trace::default();
    for (key_id, random_byte) in [(b"first id", 1), (b"retry id", 2)] {
        let mut client = Sender::client(key_id);
        client.source_id = b"client id";
        trace.send(CLIENT, &request(client, random_byte));
    }
    trace.send(SERVER, &answer(Sender::server(b"retry id")));
    assert_eq!(trace.end(), [usual_row(0)]);
}

#[test]
fn each_connection_between_the_same_ends_gives_a_row() {
    let mut trace = Trace::default();
    trace.send(CLIENT, &request(Sender::client(b"first id"), 1));
    trace.send(CLIENT, &request(Sender::client(b"second id"), 2));
    trace.send(SERVER, &answer(Sender::server(b"second id")));
    trace.send(SERVER, &answer(Sender::server(b"first id")));
    trace.send(CLIENT, &request(Sender::client(b"third id"), 3));
    trace.send(SERVER, &answer(Sender::server(b"third id")));
    assert_eq!(trace.end(), [usual_row(1), usual_row(0), usual_row(4)]);
}

#[test]
fn a_refusal_or_the_timeout_ends_the_wait() {
    let datagram = request(Sender::client(b"first id"), 1);
    let connection_refused = [0x1c, 2, 0, 0];
    let mut trace = Trace::default();
    trace.send(CLIENT, &datagram);
    trace.send(
        SERVER,
        &Sender::server(b"first id").initial(0, &connection_refused),
    );
    assert_eq!(trace.findings.hellos, [unanswered_row(0)]);

    let mut trace = Trace::default();
    trace.send(CLIENT, &datagram);
    assert_eq!(trace.quic.deadline(), TIMEOUT_NS);
    trace.clock = TIMEOUT_NS;
    trace.send(CLIENT, &datagram);
    trace.send(SERVER, &server_initial());
    assert_eq!(trace.end(), [unanswered_row(0)]);
}

#[test]
fn half_of_a_client_hello_gives_its_name() {
    let mut trace = Trace::default();
    trace.send(CLIENT, &client_initials(NAME)[0]);
    let rows = trace.end();
    assert_eq!(rows[0].server_name.as_deref(), Some(NAME));
    assert_eq!(rows[0].ja4, None);
    assert_eq!(trace.quic.server_name(), Some(NAME));
}

#[test]
fn packets_that_do_not_decrypt_prove_nothing_and_few_are_held() {
    let datagram = request(Sender::client(b"first id"), 1);
    let mut trace = Trace::default();
    for index in 5..datagram.len() {
        let mut damaged = datagram.clone();
        damaged[index] ^= 0x55;
        trace.send(CLIENT, &damaged);
        trace.send(CLIENT, &datagram[..index]);
    }
    assert_eq!(trace.quic.client_is_first_end(), None);
    assert!(trace.quic.held_bytes() < 2048);
    assert_eq!(trace.end(), []);
}

#[test]
fn the_stream_keeps_the_first_bytes_and_is_bounded() {
    let mut stream = CryptoStream::default();
    stream.insert(2, b"cd");
    stream.insert(5, b"f");
    stream.insert(0, b"abXXeXg");
    assert_eq!(stream.prefix(), b"abcdefg");

    stream.insert(u64::MAX, b"x");
    stream.insert(MAX_HELLO_BYTES as u64 - 1, b"xyz");
    for offset in (10..10_000).step_by(2) {
        stream.insert(offset, b"x");
    }
    assert!(stream.has_dropped_frames());
    assert!(stream.heap_bytes() <= MAX_HELLO_BYTES + 4096);
}

#[test]
fn damaged_frames_do_not_panic() {
    let message = client_message(1);
    let whole = [
        crypto(60, &message[60..]),
        vec![2, 0, 0, 0, 0],
        crypto(0, &message[..70]),
    ]
    .concat();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..20_000 {
        let mut frames = whole.clone();
        for _ in 0..3 {
            let index = random.random_range(0..frames.len());
            frames[index] = random.random();
        }
        fuzz_frames(&frames);
    }
}
