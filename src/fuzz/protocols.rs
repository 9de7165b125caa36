//! The targets for the parsers of TLS, QUIC, HTTP and DNS. Each reads its bytes as [`steps`].
//!
//! Each returns how many rows it found, which shows the tests that the seeds reach the end of the parser.

use super::steps::{self, Step, option};
use crate::column::time::END;
use crate::input::protocol::{
    DnsMessage, DnsOverTcp, Findings, Http, Lookups, Moment, Quic, Role, StreamParser, Tls,
    fuzz_quic_frames, is_quic_initial, is_tls_record, recognize_http, recognize_ssh, recognize_tls,
    sealed_initial,
};

/// The two byte streams of a TLS connection.
pub fn tls(bytes: &[u8]) -> usize {
    for step in steps::read(bytes) {
        recognize_tls(step.data);
        is_tls_record(step.data);
    }
    read_streams(Tls::default(), bytes).hellos.len()
}

/// The two byte streams of an HTTP connection, seen from its start and seen from some later place.
pub fn http(bytes: &[u8]) -> usize {
    for step in steps::read(bytes) {
        recognize_http(step.data);
        recognize_ssh(step.data);
    }
    read_streams(Http::default(), bytes);
    let mut from_start = Http::default();
    from_start.note_whole_stream();
    read_streams(from_start, bytes).requests.len()
}

/// DNS messages in datagrams, and in the two byte streams of a TCP connection.
pub fn dns(bytes: &[u8]) -> usize {
    let mut findings = read_streams(DnsOverTcp::default(), bytes);
    let mut lookups = Lookups::default();
    for step in steps::read(bytes) {
        lookups.expire(step.ts, &mut findings);
        if let Some(message) = DnsMessage::parse(step.data) {
            lookups.take(message, moment_of(&step), &mut findings);
        }
        lookups.held_bytes();
    }
    lookups.expire(END, &mut findings);
    assert!(lookups.is_idle());
    findings.lookups.len()
}

/// The datagrams between two QUIC endpoints, and the frames in their Initial packets.
pub fn quic(bytes: &[u8]) -> usize {
    let mut findings = Findings::default();
    let mut quic = Quic::default();
    for step in steps::read(bytes) {
        if step.has(option::SEALED) {
            fuzz_quic_frames(step.data);
        }
        let datagram = datagram_of(&step);
        is_quic_initial(&datagram);
        let is_from_client = step.sender() == Role::Client;
        quic.take_datagram(is_from_client, &datagram, moment_of(&step), &mut findings);
        quic.held_bytes();
    }
    quic.expire(END, &mut findings);
    assert_eq!(quic.deadline(), END);
    findings.hellos.len()
}

/// A step's data, encrypted if it asks for that. A fuzzer could never find a packet that decrypts.
pub fn datagram_of(step: &Step<'_>) -> Vec<u8> {
    if !step.has(option::SEALED) {
        return step.data.to_vec();
    }
    let key_id = if step.has(option::OTHER) {
        b"other id"
    } else {
        b"first id"
    };
    sealed_initial(step.sender(), key_id, step.number.into(), step.data)
}

fn moment_of(step: &Step<'_>) -> Moment {
    Moment {
        ts: step.ts,
        clock: step.ts,
    }
}

/// Drives a parser as the table of connections does.
fn read_streams(mut parser: impl StreamParser, bytes: &[u8]) -> Findings {
    let mut findings = Findings::default();
    for step in steps::read(bytes) {
        let from = step.sender();
        if parser.deadline() <= step.ts {
            parser.expire(step.ts, &mut findings);
        }
        if step.has(option::CUT) && !parser.is_done() {
            // The square reaches past the longest TLS record.
            parser.take_gap(from, u64::from(step.number).pow(2) + 1, &mut findings);
        }
        if !step.data.is_empty() && !parser.is_done() {
            parser.take_bytes(from, step.data, moment_of(&step), &mut findings);
        }
        parser.skippable_bytes(from);
        parser.held_bytes();
    }
    parser.expire(END, &mut findings);
    assert_eq!(parser.deadline(), END);
    findings
}
