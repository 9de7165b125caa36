//! What is found in connections' data, and in exchanges that are not TCP.

use super::capture::{Capture, Path, dns, fragments, path};
use crate::input::protocol::{client_hello, client_initials, server_hello, server_initial};

const REQUEST: &[u8] = b"GET /a HTTP/1.1\r\nHost: Example.org:81\r\n\r\n";
const RESPONSE: &[u8] = b"HTTP/1.1 404 No\r\nContent-Length: 2\r\n\r\nno";

fn to_port(port: u16) -> Path {
    path("10.0.0.1:40000", &format!("10.0.0.2:{port}"))
}

/// Adds messages that the client and the server send in turn, 10 ms apart, from sequence number 1.
fn talk(capture: &mut Capture, start_ms: i64, path: Path, messages: &[&[u8]]) {
    let mut next_seqs = [1, 1];
    for (turn, message) in messages.iter().enumerate() {
        let from = turn % 2;
        let frame =
            [path, path.back()][from].tcp(".", next_seqs[from], next_seqs[1 - from], message);
        capture.add(start_ms + 10 * turn as i64, frame);
        next_seqs[from] += message.len() as u32;
    }
}

#[test]
fn services_are_told_from_content_on_any_port() {
    let mut capture = Capture::default();
    let hello = client_hello("A.example");
    let conversations: [&[&[u8]]; 4] = [
        &[REQUEST, RESPONSE],
        &[&hello, &server_hello()],
        &[b"SSH-2.0-x\r\n", b"SSH-2.0-y\r\n"],
        &[b"hello", b"hello"],
    ];
    for ((messages, port), ms) in conversations
        .into_iter()
        .zip([443, 53, 80, 22])
        .zip((0..).step_by(100))
    {
        capture.connect(ms, to_port(port));
        talk(&mut capture, ms + 20, to_port(port), messages);
    }
    let expected = [
        "443,http,example.org",
        "53,tls,a.example",
        "80,ssh,",
        "22,,",
    ];
    capture.gives("connections server_port service server_name", &expected);
    capture.gives(
        "http host path status response_bytes wait",
        &["Example.org:81,/a,404,2,0.01"],
    );
    capture.gives(
        "tls server_name version alpn",
        &["a.example,TLS 1.3,h2,http/1.1"],
    );
}

#[test]
fn tls_is_found_after_starttls_and_after_connect() {
    let mut capture = Capture::default();
    let (hello, answer) = (client_hello("a.example"), server_hello());
    capture.connect(0, to_port(25));
    talk(
        &mut capture,
        20,
        to_port(25),
        &[b"STARTTLS\r\n", b"220 Go\r\n", &hello, &answer],
    );
    capture.connect(100, to_port(3128));
    let connect = b"CONNECT a.example:443 HTTP/1.1\r\nHost: a.example:443\r\n\r\n";
    talk(
        &mut capture,
        120,
        to_port(3128),
        &[connect, b"HTTP/1.1 200 OK\r\n\r\n", &hello, &answer],
    );
    capture.gives("tls server_port version", &["25,TLS 1.3", "3128,TLS 1.3"]);
    capture.gives("http method status", &["CONNECT,200"]);
    capture.gives("connections service server_name", &["tls,a.example"; 2]);
}

#[test]
fn in_midstream_the_content_says_who_the_client_is() {
    let mut capture = Capture::default();
    talk(
        &mut capture,
        0,
        to_port(50_000),
        &[b"...", b"the end of a body", REQUEST, RESPONSE],
    );
    talk(
        &mut capture,
        100,
        to_port(443),
        &[b"\x17\x03\x03\x00\x02ab"],
    );
    capture.gives("http client_port status", &["40000,404"]);
    capture.gives(
        "connections server_port state service",
        &["50000,midstream,http", "443,midstream,tls"],
    );
}

#[test]
fn quic_gives_a_row_of_tls() {
    let mut capture = Capture::default();
    for datagram in client_initials("a.example").iter().rev() {
        capture.add(0, to_port(8443).udp(datagram));
    }
    capture.add(10, to_port(8443).back().udp(&server_initial()));
    capture.gives(
        "tls proto server_port server_name version",
        &["17,8443,a.example,TLS 1.3"],
    );
    capture.gives(
        "connections service server_name state",
        &["quic,a.example,open"],
    );
}

#[test]
fn a_lookup_pairs_by_id_and_name_and_waits_five_quiet_seconds() {
    let (ask, answer) = (to_port(53), to_port(53).back());
    let mut capture = Capture::default();
    capture
        .add(0, ask.udp(&dns(1, "a.example", None)))
        .add(5, answer.udp(&dns(1, "a.example", Some(2))))
        .add(10, ask.udp(&dns(1, "b.example", None)))
        .add(20, ask.udp(&dns(1, "c.example", None)))
        .add(30, answer.udp(&dns(1, "c.example", Some(0))))
        .add(5010, answer.udp(&dns(1, "b.example", Some(1))));
    let expected = [
        "a.example,0,192.0.2.7,192.0.2.7,0.005,00:05.005Z",
        "c.example,0,,0.01,00:05.030Z",
        "b.example,,,,00:05.010Z",
    ];
    capture.gives("dns name rcode answers wait expires", &expected);
    capture.gives(
        "connections service client_packets server_packets",
        &["dns,3,3"],
    );
}

#[test]
fn fragments_are_put_together_in_any_order_and_the_first_bytes_win() {
    let response = to_port(53).back().udp(&dns(1, "a.example", Some(100)));
    let mut parts = fragments(&response, 9, 512);
    let mut forged = parts[1].clone();
    forged[34..].fill(0xff);
    parts.reverse();
    parts.insert(3, forged);

    let mut capture = Capture::default();
    capture.add(0, to_port(53).udp(&dns(1, "a.example", None)));
    for part in parts {
        capture.add(7, part);
    }
    capture.gives("dns name ttl wait", &["a.example,30,0.007"]);
    capture.gives("connections client_packets server_packets", &["1,5"]);
}

#[test]
fn where_segments_overlap_the_first_bytes_win() {
    let mut capture = Capture::default();
    let web = to_port(80);
    capture
        .connect(0, web)
        .add(20, web.tcp(".", 6, 1, b"first"))
        .add(21, web.tcp(".", 1, 1, b"GET /later HTTP/1.1\r\n"))
        .add(22, web.tcp(".", 1, 1, b"PUT /other HTTP/1.1\r\n\r\n"));
    capture.gives("http method path", &["GET,/first"]);
}

/// tshark gives these values for the same endpoints.
#[test]
fn community_ids_are_the_same_as_other_tools_give() {
    let mut capture = Capture::default();
    let ping = path("10.0.0.2:0", "10.0.0.1:0");
    capture
        .tcp(
            0,
            path("128.232.110.120:34855", "66.35.250.204:80"),
            "S",
            0,
            0,
            0,
        )
        .add(1, path("[2001:db8::2]:4000", "[2001:db8::1]:123").udp(b"x"))
        .add(2, ping.ping(false))
        .add(3, ping.back().ping(true));
    let expected = [
        "34855,unanswered,1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
        "4000,unanswered,1:Jy6GyYrqAB5c/wK39x0N2C36UnU=",
        ",open,1:E5tNYkCqpM09ZPfoLcq+JJj0QuQ=",
    ];
    capture.gives("connections client_port state community_id", &expected);
}

#[test]
fn a_response_that_the_capture_lost_costs_few_later_statuses() {
    let web = path("10.0.0.1:40000", "10.0.0.2:80");
    let request = b"GET / HTTP/1.1\r\n\r\n";
    let (head, body) = (b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n", b"text");
    let mut capture = Capture::default();
    capture.connect(0, web);
    let (mut sent, mut answered) = (1, 1);
    for turn in 1..=20 {
        capture.add(50 * turn, web.tcp(".", sent, answered, request));
        sent += request.len() as u32;
        if turn != 5 {
            capture.add(50 * turn + 20, web.back().tcp(".", answered, sent, head));
        }
        answered += head.len() as u32;
        capture.add(50 * turn + 21, web.back().tcp(".", answered, sent, body));
        answered += body.len() as u32;
    }
    let mut statuses = ["200"; 20];
    statuses[4] = "";
    capture.gives("http status", &statuses);
}

#[test]
fn a_body_that_outlasts_the_timeout_has_no_length() {
    let web = path("10.0.0.1:40000", "10.0.0.2:80");
    let head = b"HTTP/1.1 504 X\r\nContent-Length: 4\r\n\r\nte";
    let mut capture = Capture::default();
    capture
        .add(0, web.tcp(".", 1, 1, b"GET / HTTP/1.1\r\n\r\n"))
        .add(60_015, web.back().tcp(".", 1, 19, head))
        .add(
            130_000,
            web.back().tcp(".", 1 + head.len() as u32, 19, b"xt"),
        );
    capture.gives("http status request_bytes response_bytes", &["504,0,"]);
}
