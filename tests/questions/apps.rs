use crate::trace::{Flow, Trace, flow};

fn visit(client: u8, server: u8) -> Flow {
    flow(
        &format!("10.0.0.{client}:4000"),
        &format!("10.0.1.{server}:8000"),
    )
}

fn get(host: &str, path: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n").into()
}

fn reply(status: u16, body_bytes: usize) -> Vec<u8> {
    let body = "x".repeat(body_bytes);
    format!("HTTP/1.1 {status} X\r\nContent-Length: {body_bytes:04}\r\n\r\n{body}").into()
}

fn with_len(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// A TLS record with one hello: its kind, the version 3.`minor`, a random, no session id, and `rest`.
fn hello(kind: u8, minor: u8, rest: &[u8]) -> Vec<u8> {
    let body = [&[3, minor][..], &[7; 32], &[0], rest].concat();
    let message = [&[kind, 0][..], &with_len(&body)].concat();
    [&[22, 3, 1][..], &with_len(&message)].concat()
}

fn client_hello(name: &str) -> Vec<u8> {
    let names = with_len(&[&[0][..], &with_len(name.as_bytes())].concat());
    let extensions = with_len(&[&[0, 0][..], &with_len(&names)].concat());
    hello(1, 3, &[&[0, 2, 0, 0x2f, 1, 0][..], &extensions].concat())
}

fn server_hello(minor: u8) -> Vec<u8> {
    hello(2, minor, &[0, 0x2f, 0])
}

#[test]
fn top_sites() {
    let mut trace = Trace::default();
    trace.exchange(0, visit(1, 1), b"no name", 1, b"here");
    trace.gives("top_sites", &[]);
    // Each connection has five frames with 54 bytes of headers. A request has 35 bytes, and a reply's head 40.
    trace
        .exchange(
            100,
            visit(2, 1),
            &get("a.example", "/"),
            1,
            &reply(200, 1000),
        )
        .exchange(200, visit(3, 2), &get("a.example", "/"), 1, &reply(200, 0))
        .exchange(
            300,
            visit(1, 3),
            &client_hello("B.example"),
            1,
            &server_hello(3),
        );
    trace.gives(
        "top_sites",
        &[
            "00:00Z,a.example,1690,1296,2,2",
            "00:00Z,b.example,387,155,1,1",
        ],
    );
}

#[test]
fn slow_servers() {
    let (request, response) = (get("a.example", "/"), reply(200, 0));
    let mut trace = Trace::default();
    trace.exchange(0, visit(1, 1), &request, 999, &response);
    trace.gives("slow_servers", &[]);
    trace.exchange(0, visit(2, 1), &request, 2001, &response);
    trace.gives(
        "slow_servers",
        &["00:00Z,10.0.1.1,8000,a.example,2,1,1.5,2.001"],
    );
}

#[test]
fn http_errors() {
    let mut trace = Trace::default();
    trace.exchange(0, visit(1, 1), &get("a.example", "/"), 1, &reply(399, 0));
    trace.gives("http_errors", &[]);
    trace
        .exchange(0, visit(2, 1), &get("a.example", "/y"), 1, &reply(404, 0))
        .exchange(0, visit(3, 1), &get("a.example", "/x"), 1, &reply(404, 0))
        .exchange(0, visit(4, 1), &get("a.example", "/z"), 1, &reply(503, 0));
    trace.gives(
        "http_errors",
        &[
            "00:00Z,10.0.1.1,a.example,404,2,2,/x",
            "00:00Z,10.0.1.1,a.example,503,1,1,/z",
        ],
    );
}

#[test]
fn old_tls() {
    let offer = client_hello("a.example");
    let mut trace = Trace::default();
    trace.exchange(0, visit(1, 1), &offer, 1, &server_hello(3));
    trace.gives("old_tls", &[]);
    trace
        .exchange(0, visit(2, 2), &offer, 1, &server_hello(2))
        .exchange(0, visit(2, 3), &offer, 1, &server_hello(0));
    trace.gives(
        "old_tls",
        &[
            "00:00Z,10.0.1.2,8000,a.example,TLS 1.1,1,1,10.0.0.2",
            "00:00Z,10.0.1.3,8000,a.example,SSL 3.0,1,1,10.0.0.2",
        ],
    );
}
