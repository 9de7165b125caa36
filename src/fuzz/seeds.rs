//! The first cases of the targets whose input is binary. fuzz/run has those that are text.

use std::path::PathBuf;

use super::connections::{QUERIES, pcap_header, pcap_record};
use super::steps::option::{DNS_PORT, FLAGGED, FRAGMENTED, FROM_SERVER, SEALED, UDP};
use super::steps::tcp_flags::{ACK, FIN, SYN};
use super::steps::write;
use crate::input::protocol::{client_hello, server_hello};

const FROM_CLIENT: u8 = 0;

/// Writes a target's seeds to the folder that `WEIRQ_FUZZ_CORPUS` names, if it names one.
pub fn write_seeds(target: &str) {
    let Some(folder) = std::env::var_os("WEIRQ_FUZZ_CORPUS").map(PathBuf::from) else {
        return;
    };
    for (index, seed) in seeds(target).iter().enumerate() {
        let path = folder.join(format!("seed-{index}"));
        std::fs::write(path, seed).expect("the corpus can be written");
    }
}

pub fn seeds(target: &str) -> Vec<Vec<u8>> {
    match target {
        "capture" => captures(),
        "tls" => vec![tls()],
        "quic" => vec![quic()],
        "http" => vec![http()],
        "dns" => vec![dns_over_udp(), dns_over_tcp()],
        "connections" => {
            let mut seeds = Vec::new();
            for script in conversations() {
                for choice in 0..QUERIES.len() as u8 {
                    seeds.push([&[choice], &script[..]].concat());
                }
            }
            seeds
        }
        _ => panic!("{target} has no seeds here"),
    }
}

/// The steps of one whole connection for each protocol.
pub fn conversations() -> Vec<Vec<u8>> {
    vec![
        tcp_connection(0, &tls()),
        tcp_connection(0, &http()),
        tcp_connection(DNS_PORT, &dns_over_tcp()),
        dns_over_udp(),
        quic(),
    ]
}

/// Puts TCP's opening and closing around some steps.
fn tcp_connection(options: u8, steps: &[u8]) -> Vec<u8> {
    let segment = |sender, flags| write(options | sender | FLAGGED, 0, &[flags, 0]);
    [
        &segment(FROM_CLIENT, SYN),
        &segment(FROM_SERVER, SYN | ACK),
        &segment(FROM_CLIENT, ACK),
        steps,
        &segment(FROM_CLIENT, FIN | ACK),
        &segment(FROM_SERVER, FIN | ACK),
    ]
    .concat()
}

fn tls() -> Vec<u8> {
    let hello = client_hello("example.org");
    let (first, second) = hello.split_at(hello.len() / 2);
    [
        write(FROM_CLIENT, 0, first),
        write(FROM_CLIENT, 0, second),
        write(FROM_SERVER, 0, &server_hello()),
    ]
    .concat()
}

fn quic() -> Vec<u8> {
    const RECORD_HEADER_BYTES: usize = 5;
    /// A CRYPTO frame, whose offset and length each take two bytes.
    fn crypto(offset: usize, bytes: &[u8]) -> Vec<u8> {
        let varint = |value: usize| (0x4000 | value as u16).to_be_bytes();
        [&[6][..], &varint(offset), &varint(bytes.len()), bytes].concat()
    }
    let hello = client_hello("example.org").split_off(RECORD_HEADER_BYTES);
    let (first, second) = hello.split_at(hello.len() / 2);
    let ack = hex("02 01 00 00 01");
    let answer = [ack, crypto(0, &server_hello()[RECORD_HEADER_BYTES..])].concat();
    // An Initial that no key decrypts.
    let foreign = [hex("c0 00000001 04 01020304 00 00 18"), vec![7; 24]].concat();
    [
        write(UDP | SEALED, 1, &crypto(first.len(), second)),
        write(UDP | SEALED, 0, &crypto(0, first)),
        write(UDP | SEALED | FROM_SERVER, 0, &answer),
        write(UDP, 0, &foreign),
    ]
    .concat()
}

fn http() -> Vec<u8> {
    let messages = [
        (
            FROM_CLIENT,
            "GET /a HTTP/1.1\r\nHost: example.org:80\r\nUser-Agent: a\r\n\r\n",
        ),
        (
            FROM_CLIENT,
            "POST /b HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\nabc",
        ),
        (
            FROM_SERVER,
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nab\r\n",
        ),
        (
            FROM_SERVER,
            "0\r\nA: b\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n",
        ),
        (
            FROM_SERVER,
            "HTTP/1.1 204 No Content\r\nContent-Type: text/html\r\n\r\n",
        ),
        (
            FROM_CLIENT,
            "HEAD http://a/ HTTP/1.0\r\nUpgrade: a\r\n\r\nCONNECT a:1 HTTP/1.1\r\n\r\n",
        ),
        (FROM_SERVER, "HTTP/1.0 101 A\r\nConnection: close\r\n\r\n"),
    ];
    messages
        .map(|(sender, text)| write(sender, 0, text.as_bytes()))
        .concat()
}

/// A request, and a response with EDNS whose answers have the types A, AAAA, CNAME, MX, TXT, SRV and SOA.
fn dns_messages() -> [Vec<u8>; 2] {
    let question = "01 61 03 6f7267 00 0001 0001";
    let mut response = hex(&format!("0007 8180 0001 0007 0000 0001 {question}"));
    for (record_type, data) in [
        (1, "c0000207"),
        (28, "20010db8 00000000 00000000 00000007"),
        (5, "01 62 c00c"),
        (15, "000a c00c"),
        (16, "02 6162 01 2c"),
        (33, "0001 0002 0050 c00c"),
        (6, "c00c c00c 00000001 00000002 00000003 00000004 00000005"),
    ] {
        let data = hex(data);
        let len = data.len();
        response.extend(hex(&format!(
            "c00c {record_type:04x} 0001 0000001e {len:04x}"
        )));
        response.extend(data);
    }
    response.extend(hex("00 0029 04d0 01000000 0000"));
    let request = hex(&format!("0007 0100 0001 0000 0000 0000 {question}"));
    [request, response]
}

fn dns_over_udp() -> Vec<u8> {
    let [request, response] = dns_messages();
    [
        write(UDP | DNS_PORT, 0, &request),
        write(UDP | DNS_PORT | FROM_SERVER | FRAGMENTED, 0, &response),
    ]
    .concat()
}

fn dns_over_tcp() -> Vec<u8> {
    let framed = |message: Vec<u8>| [&(message.len() as u16).to_be_bytes(), &message[..]].concat();
    let [request, response] = dns_messages().map(framed);
    let (first, second) = response.split_at(response.len() / 2);
    [
        write(DNS_PORT, 0, &request),
        write(DNS_PORT | FROM_SERVER, 0, first),
        write(DNS_PORT | FROM_SERVER, 0, second),
    ]
    .concat()
}

/// A capture of one DNS response for each of several links and tunnels.
fn captures() -> Vec<Vec<u8>> {
    let macs = "0200000000bb 0200000000aa";
    // An IP or UDP length of 0 stands for the wire length, so these headers fit any contents.
    let ipv4 = |proto: u8| format!("4500 0000 0001 0000 40 {proto:02x} 0000 0a000001 0a000002");
    let ipv6 = |next: u8| format!("60000000 0000 {next:02x} 40 {}", "01".repeat(32));
    let udp = |port: u16| format!("{} 03e8 {port:04x} 0000 0000", ipv4(17));
    let gre = ipv4(47);
    let [_, response] = dns_messages();

    let headers = [
        (1, format!("{macs} 9200 0005 8870 aaaa03 000000 0800")),
        (1, format!("{macs} 8847 00001140 {macs} 0800")),
        (113, "0000 0001 0006 0200000000aa0000 0800".into()),
        (276, "0800 0000 00000002 0001 00 06 0200000000aa0000".into()),
        (239, "07000001 0800 0100 0800 0100 ff00 0900".into()),
        (
            258,
            format!("6c000000 01000000 0c000000 {}", "00".repeat(96)),
        ),
        (101, format!("{} 08000000 00002a00 {macs} 0800", udp(4789))),
        (101, format!("{} 0100 0800 00002a00 01020300", udp(6081))),
        (
            101,
            format!("{} 34ff 0000 00000007 000000 85 01 1000 00", udp(2152)),
        ),
        (101, format!("{gre} b000 0800 00000000 00000007 00000001")),
        (
            101,
            format!("{gre} 1000 22eb 00000001 2000 0007 00000000 0000 0800"),
        ),
        (
            101,
            format!("{} 2c00 8000 00000001 0400 0001 00000001", ipv6(140)),
        ),
    ];
    let capture = |(link, header): (u16, String)| {
        let frame = [hex(&header), hex(&udp(53)), response.clone()].concat();
        [pcap_header(link), pcap_record(0, &frame, frame.len())].concat()
    };
    headers.map(capture).into()
}

/// The bytes that these hexadecimal digits spell. Spaces are ignored.
fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte_at = |index| u8::from_str_radix(&digits[index..index + 2], 16).expect("two digits");
    (0..digits.len()).step_by(2).map(byte_at).collect()
}
