//! Conversations that the tests write out, and the rows that they must give.

use super::*;
use crate::input::protocol::record::Role::{Client, Server};
use crate::input::protocol::record::{Recognition, Request};

const MILLISECOND_NS: i64 = SECOND_NS / 1000;

/// A connection whose packets come a millisecond apart, unless `now` is set.
struct Talk {
    http: Http,
    findings: Findings,
    now: i64,
}

impl Talk {
    fn midstream() -> Talk {
        Talk {
            http: Http::default(),
            findings: Findings::default(),
            now: 0,
        }
    }

    fn whole() -> Talk {
        let mut talk = Talk::midstream();
        talk.http.note_whole_stream();
        talk
    }

    fn send_pieces<'a>(&mut self, from: Role, pieces: impl IntoIterator<Item = &'a [u8]>) {
        if self.http.deadline() <= self.now {
            self.http.expire(self.now, &mut self.findings);
        }
        let moment = Moment {
            ts: self.now,
            clock: self.now,
        };
        for piece in pieces {
            self.http
                .take_bytes(from, piece, moment, &mut self.findings);
        }
        self.now = self.now.saturating_add(MILLISECOND_NS);
    }

    fn send(&mut self, from: Role, text: &str) {
        self.send_pieces(from, [text.as_bytes()]);
    }

    fn get(&mut self, path: &str) {
        self.send(Client, &format!("GET {path} HTTP/1.1\r\n\r\n"));
    }

    fn answer(&mut self, status: u16) {
        self.send(
            Server,
            &format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n"),
        );
    }

    fn gap(&mut self, from: Role, len: u64) {
        self.http.take_gap(from, len, &mut self.findings);
    }

    fn close(&mut self) -> &[Request] {
        self.http.expire(END, &mut self.findings);
        assert_eq!(self.http.deadline(), END);
        &self.findings.requests
    }
}

/// Each row as its path, status, request bytes and response bytes.
fn summary(rows: &[Request]) -> Vec<String> {
    let show = |value: Option<u64>| value.map_or("-".to_string(), |value| value.to_string());
    let mut lines = Vec::new();
    for row in rows {
        let status = show(row.status.map(u64::from));
        lines.push(format!(
            "{} {status} {} {}",
            row.path,
            show(row.request_bytes),
            show(row.response_bytes)
        ));
    }
    lines
}

/// Checks the rows, and that they are the same wherever the turns are cut, and when they come a byte at a time.
fn check(turns: &[(Role, &str)], expected: &[&str]) -> Vec<Request> {
    let mut talk = Talk::whole();
    for (from, text) in turns {
        talk.send(*from, text);
    }
    let rows = talk.close().to_vec();
    assert_eq!(summary(&rows), expected);

    let longest = turns.iter().map(|(_, text)| text.len()).max().unwrap();
    for cut in 1..longest {
        let mut talk = Talk::whole();
        for (from, text) in turns {
            talk.send_pieces(*from, text.as_bytes().chunks(cut));
        }
        assert_eq!(talk.close(), rows, "in pieces of {cut}");
    }
    rows
}

const REQUESTS: &str = "GET /a HTTP/1.1\r\nHost: Example.com:80\r\n\r\n\
    HEAD /b HTTP/1.1\r\n\r\n\r\n\
    POST /c HTTP/1.1\r\nTransfer-Encoding: gzip, Chunked\r\nContent-Length: 1\r\n\r\n\
    A;x=y\r\n0123456789\r\n2\r\nab\r\n0\r\nSum: 1\r\n\r\n\
    PUT /d HTTP/1.1\r\nContent-Length: 4, 4\r\n\r\nGET \
    BREW /e HTTP/1.1\r\n\r\n\
    GET /f HTTP/1.0\r\n\r\n";
const RESPONSES: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nHT\
    HTTP/1.1 201 OK\r\nContent-Length: 500\r\n\r\n\
    HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 202 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n\
    HTTP/1.1 204\r\n\r\n\
    HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n\
    HTTP/1.0 404 Not Found\r\n\r\nto the end";
const ROWS: [&str; 6] = [
    "/a 200 0 2",
    "/b 201 0 0",
    "/c 202 12 3",
    "/d 204 4 0",
    "/e 304 0 0",
    "/f 404 0 10",
];

#[test]
fn recognizes_starts() {
    assert_eq!(recognize(b"GET /"), Recognition::Yes(Client));
    assert_eq!(recognize(b"PROPFIND "), Recognition::Yes(Client));
    assert_eq!(recognize(b"HTTP/1.1 200"), Recognition::Yes(Server));
    for short in ["", "H", "HTTP/1", "PROP"] {
        assert_eq!(recognize(short.as_bytes()), Recognition::TooShort);
    }
    for other in [
        "\x16\x03\x01",
        "GETS ",
        "SSH-2.0",
        "OPTIONS rtsp://a",
        "OPTIONS * RTSP/1.0",
        "PRI * HTTP/2.0",
    ] {
        assert_eq!(recognize(other.as_bytes()), Recognition::No);
    }
}

#[test]
fn every_framing_is_followed_in_a_pipeline() {
    let rows = check(&[(Client, REQUESTS), (Server, RESPONSES)], &ROWS);
    assert_eq!(rows[0].wait_ns, Some(MILLISECOND_NS));
}

#[test]
fn responses_may_come_before_their_requests() {
    let rows = check(&[(Server, RESPONSES), (Client, REQUESTS)], &ROWS);
    assert_eq!(rows[0].wait_ns, None);
}

#[test]
fn the_two_streams_may_interleave_anywhere() {
    for request_cut in 0..REQUESTS.len() {
        for response_cut in (0..RESPONSES.len()).step_by(3) {
            let mut talk = Talk::whole();
            talk.send(Client, &REQUESTS[..request_cut]);
            talk.send(Server, &RESPONSES[..response_cut]);
            talk.send(Client, &REQUESTS[request_cut..]);
            talk.send(Server, &RESPONSES[response_cut..]);
            assert_eq!(
                summary(talk.close()),
                ROWS,
                "cut at {request_cut} and {response_cut}"
            );
        }
    }
}

#[test]
fn odd_lines_are_tolerated() {
    let request = "GET  /a b  HTTP/1.1\nno colon\nhOST : h\nHost: second\nUser-Agent: one\n\ttwo\nX: \0\n three\n\n";
    let response = "\r\nHTTP/1.1  200\nContent-Type:text/html \nContent-Length:\n 1\n\nx";
    let rows = check(&[(Client, request), (Server, response)], &["/a b 200 0 1"]);
    assert_eq!(rows[0].host.as_deref(), Some("h"));
    assert_eq!(rows[0].user_agent.as_deref(), Some("one two"));
    assert_eq!(rows[0].content_type.as_deref(), Some("text/html"));
}

#[test]
fn an_expected_body_may_be_sent_or_left_out() {
    let post = (
        Client,
        "POST /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n",
    );
    let refusal = (Server, "HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n");
    let get = (Client, "GET /b HTTP/1.1\r\n\r\n");
    let done = (Server, "HTTP/1.1 204 Done\r\n\r\n");
    let go_on = (Server, "HTTP/1.1 100 Continue\r\n\r\n");
    check(&[post, go_on, (Client, "GET "), done], &["/a 204 4 0"]);
    check(&[post, refusal, get, done], &["/a 417 0 0", "/b 204 0 0"]);
    check(
        &[post, refusal, (Client, "POSE"), get, done],
        &["/a 417 0 0", "/b 204 0 0"],
    );
}

#[test]
fn a_switch_of_protocols_ends_it() {
    for (request, status) in [("GET /a", 101), ("CONNECT /a", 200)] {
        let request = format!("{request} HTTP/1.1\r\n\r\n");
        let response = format!("HTTP/1.1 {status} OK\r\n\r\nother bytes");
        let (request, response) = ((Client, &request), (Server, &response));
        for turns in [[request, response], [response, request]] {
            let mut talk = Talk::whole();
            for (from, text) in turns {
                talk.send(from, text);
            }
            assert!(talk.http.is_done());
            assert_eq!(
                summary(&talk.findings.requests),
                [format!("/a {status} 0 0")]
            );
        }
    }
}

#[test]
fn another_protocol_gives_no_row() {
    let mut talk = Talk::whole();
    talk.send(Client, "GET /info RTSP/1.0\r\nCSeq: 1\r\n\r\n");
    assert!(talk.http.is_done() && !talk.http.has_seen_message());
    assert_eq!(talk.close(), []);
}

#[test]
fn the_server_name_is_the_first_host() {
    for (host, name) in [("Example.COM:8080", "example.com"), ("[::1]:80", "::1")] {
        let mut talk = Talk::whole();
        talk.send(
            Client,
            &format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\nGET / HTTP/1.1\r\nHost: b\r\n\r\n"),
        );
        assert_eq!(talk.http.server_name(), Some(name));
    }
}

#[test]
fn a_response_to_an_unseen_request_shifts_nothing() {
    let mut talk = Talk::midstream();
    talk.send(Server, "the end of a body");
    talk.answer(500);
    talk.get("/a");
    talk.answer(200);
    assert_eq!(summary(talk.close()), ["/a 200 0 0"]);
}

#[test]
fn a_request_that_timed_out_keeps_its_place() {
    let mut talk = Talk::whole();
    talk.get("/a");
    assert_eq!(talk.http.deadline(), TIMEOUT_NS);
    talk.now = TIMEOUT_NS;
    talk.get("/b");
    talk.answer(504);
    talk.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc");
    talk.http.expire(2 * TIMEOUT_NS, &mut talk.findings);
    assert_eq!(summary(&talk.findings.requests), ["/a - 0 -", "/b 200 0 -"]);
}

#[test]
fn a_head_that_never_ends_times_out() {
    let mut talk = Talk::whole();
    talk.send(Client, "GET /a HTTP/1.1\r\nHo");
    talk.http.expire(talk.http.deadline(), &mut talk.findings);
    assert_eq!(summary(&talk.findings.requests), ["/a - - -"]);
}

#[test]
fn a_gap_in_a_body_is_counted() {
    let mut talk = Talk::whole();
    talk.get("/a");
    talk.get("/b");
    talk.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nab");
    assert_eq!(talk.http.skippable_bytes(Server), 98);
    talk.gap(Server, 98);
    talk.send(
        Server,
        "HTTP/1.1 201 OK\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n",
    );
    talk.gap(Server, 16);
    talk.send(Server, "\r\n0\r\n\r\n");
    assert_eq!(
        summary(&talk.findings.requests),
        ["/a 200 0 100", "/b 201 0 16"]
    );
}

#[test]
fn a_missed_message_shifts_nothing() {
    let mut talk = Talk::whole();
    talk.get("/a");
    talk.get("/b");
    talk.gap(Server, 40);
    talk.answer(202);
    talk.answer(203);
    talk.gap(Client, 40);
    talk.get("/d");
    talk.answer(205);
    assert_eq!(
        summary(talk.close()),
        ["/a - 0 -", "/b 202 0 0", "/d 205 0 0"]
    );
}

#[test]
fn a_gap_in_a_pipeline_gives_no_status_until_the_server_is_quiet() {
    for lossy in [Client, Server] {
        let mut talk = Talk::whole();
        if lossy == Server {
            talk.send(Client, &"GET /a HTTP/1.1\r\n\r\n".repeat(3));
        }
        talk.gap(lossy, 40);
        talk.get("/a");
        for _ in 0..3 {
            talk.answer(500);
            talk.get("/a");
        }
        talk.now += 2 * SECOND_NS;
        talk.get("/z");
        talk.answer(200);
        let (last, others) = talk.close().split_last().unwrap();
        assert!(others.iter().all(|row| row.status.is_none()));
        assert_eq!(last.status, Some(200));
    }
}

#[test]
fn a_client_that_waits_for_responses_is_soon_paired_again() {
    let mut talk = Talk::whole();
    for status in 200..210 {
        talk.get(&format!("/{status}"));
        match status {
            202 | 203 => talk.gap(Server, 40),
            _ => talk.answer(status),
        }
    }
    let rows = talk.close();
    for row in rows {
        assert!(
            row.status
                .is_none_or(|status| row.path == format!("/{status}"))
        );
    }
    assert_eq!(rows.last().unwrap().status, Some(209));
}

#[test]
fn a_short_snap_length_keeps_whole_lines() {
    let mut talk = Talk::whole();
    for (request, response) in [
        (
            "GET /a HTTP/1.1\r\nHost: h\r\nUser-Agent: cu",
            "HTTP/1.1 200 OK\r\nContent-Ty",
        ),
        ("GET /too-lo", "HTTP/1.1 500 Error\r\n"),
        ("GET /c HTTP/1.1\r\nHost: cu", "HTTP/1.1 404 No"),
    ] {
        for (from, text) in [(Client, request), (Server, response), (Server, "some body")] {
            talk.send(from, text);
            talk.gap(from, 100);
        }
    }
    let rows = talk.close();
    assert_eq!(summary(rows), ["/a 200 - -", "/c 404 - -"]);
    assert_eq!(rows[0].host.as_deref(), Some("h"));
    assert_eq!((&rows[0].user_agent, &rows[1].host), (&None, &None));
}

#[test]
fn limits_are_kept_and_counted() {
    let mut talk = Talk::whole();
    let long = "é".repeat(5000);
    talk.send(
        Client,
        &format!("GET /{long} HTTP/1.1\r\nHost: {long}\r\n\r\n"),
    );
    let endless = format!("GET /b HTTP/1.1\r\nX: {}", "x".repeat(100_000));
    talk.send_pieces(Client, endless.as_bytes().chunks(1));
    let rows = talk.close();
    assert_eq!(
        (rows[0].path.len(), rows[0].host.as_ref().unwrap().len()),
        (8191, 1024)
    );
    assert_eq!(rows[1].path, "/b");
    assert_eq!(talk.findings.over_limit, 3);

    let mut talk = Talk::whole();
    for index in 0..257 {
        talk.get(&format!("/{index}"));
    }
    talk.answer(500);
    talk.answer(200);
    assert_eq!(summary(&talk.findings.requests), ["/0 - 0 -", "/1 200 0 0"]);
    assert_eq!(talk.findings.over_limit, 1);
}

#[test]
fn shuffled_pieces_gaps_and_times_never_panic() {
    let extras = "CONNECT a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\nHTTP/1.1 101 X\r\n\r\n";
    let mut pieces = Vec::new();
    for text in [REQUESTS, RESPONSES, extras] {
        pieces.extend(text.split_inclusive("\r\n\r\n"));
        pieces.extend(text.split_inclusive(['\n', 'T']));
    }
    for seed in 0..3000_u64 {
        let mut talk = if seed % 2 == 0 {
            Talk::whole()
        } else {
            Talk::midstream()
        };
        for step in 0..80_u64 {
            let [action, piece, value, ..] =
                xxhash_rust::xxh3::xxh3_64_with_seed(&step.to_le_bytes(), seed)
                    .to_le_bytes()
                    .map(usize::from);
            let from = [Client, Server][action % 2];
            match action / 2 % 16 {
                0 => talk.gap(from, [1, 20, 500, u64::MAX][value % 4]),
                1 => talk.now = [i64::MIN, 0, TIMEOUT_NS, END][value % 4],
                _ => talk.send(from, pieces[piece % pieces.len()]),
            }
        }
        talk.close();
    }
}
