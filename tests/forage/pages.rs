//! Pages that fail, never end, or hold what they should not. Each is a row, and the search goes on.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::assert_has;
use crate::server::{Rows, Server, html, links, missing, relevant, reply};

/// The head of a reply whose body runs until the connection closes.
const OPEN_ENDED: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n";

/// The rows of a site with the page /odd, after which a sound one must still be read.
fn rows_with(
    odd: impl Fn(&mut std::net::TcpStream) -> std::io::Result<()> + Send + Sync + 'static,
    timeout: &str,
) -> Rows {
    let server = Server::raw(move |path, stream| match path {
        "/" => stream.write_all(&links(["/odd", "/sound"])),
        "/odd" => odd(stream),
        "/sound" => stream.write_all(&relevant()),
        _ => stream.write_all(&missing()),
    });
    let rows = server.rows(&["--strategy", "breadth-first", "--timeout", timeout]);
    assert_eq!(rows.of("/sound")["quality"], 0.55);
    rows
}

/// The row of a page whose whole reply is `answer`.
fn row_of(answer: Vec<u8>) -> serde_json::Value {
    rows_with(move |stream| stream.write_all(&answer), "60s")
        .of("/odd")
        .clone()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_endless_page_is_cut() {
    let endless = |stream: &mut std::net::TcpStream| {
        stream.write_all(OPEN_ENDED)?;
        loop {
            stream.write_all(&[b' '; 1 << 16])?;
        }
    };
    let rows = rows_with(endless, "60s");
    assert_eq!(rows.of("/odd")["bytes"], 8 << 20);
    assert_eq!(rows.of("/odd")["error"], "cut at the limit of 8 MiB");
}

#[test]
fn a_compression_bomb_is_cut() {
    assert_eq!(
        row_of(reply(
            200,
            "Content-Encoding: gzip\r\n",
            gzip(b"<title>ash</title>")
        ))["title"],
        "ash"
    );
    let row = row_of(reply(
        200,
        "Content-Encoding: gzip\r\n",
        gzip(&vec![b' '; 64 << 20]),
    ));
    assert_eq!(row["bytes"], 8 << 20);
    assert_has(&row["error"].to_string(), "cut at the limit");
}

#[test]
fn a_stalled_or_slow_reply_times_out() {
    let rows = rows_with(|stream| stream.read(&mut [0]).map(drop), "2s");
    assert!(rows.of("/odd")["status"].is_null());
    assert_eq!(rows.of("/odd")["error"], "timed out after 2s");
    let slow = |stream: &mut std::net::TcpStream| {
        stream.write_all(OPEN_ENDED)?;
        loop {
            std::thread::sleep(std::time::Duration::from_millis(50));
            stream.write_all(b"ash ")?;
        }
    };
    let rows = rows_with(slow, "2s");
    assert_eq!(rows.of("/odd")["status"], 200);
    assert_eq!(rows.of("/odd")["error"], "timed out after 2s");
}

#[test]
fn a_failed_page_is_a_row() {
    let cases = [
        (missing(), Some(404)),
        (reply(500, "", "ash"), Some(500)),
        (reply(302, "", ""), Some(302)),
        (reply(200, "Content-Type: image/png\r\n", "ash"), Some(200)),
        (
            reply(200, "Content-Encoding: gzip\r\n", "ash, and not gzip"),
            Some(200),
        ),
        (
            b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nash".to_vec(),
            Some(200),
        ),
        (b"\x1b[2J\xff\r\n\r\n".to_vec(), None),
        (Vec::new(), None),
    ];
    for (answer, status) in cases {
        let row = row_of(answer);
        assert!(
            row["status"].as_u64() == status && row["error"].is_string() && row["quality"] == 0.0,
            "{row}"
        );
    }
}

#[test]
fn a_page_that_is_not_utf_8_is_decoded() {
    let utf_16: Vec<u8> = "\u{feff}<title>Čapla</title>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin_2_header = "Content-Type: text/html; charset=\"ISO-8859-2\"\r\n";
    let koi8_page = b"<meta http-equiv=content-type content='text/html; charset=koi8-r'>\
                      <title>\xc4\xc1</title>";
    let cases = [
        (
            reply(200, latin_2_header, b"<title>\xc8apla</title>"),
            "Čapla",
        ),
        (
            html(b"<meta charset=shift_jis><title>\x89\xce\x8eR</title>"),
            "火山",
        ),
        (html(koi8_page), "да"),
        (html(utf_16), "Čapla"),
        (html(b"<title>caf\xe9 noir</title>"), "café noir"),
        (
            html(b"<meta charset=utf-8><title>a\xffb</title>"),
            "a\u{fffd}b",
        ),
    ];
    for (answer, title) in cases {
        assert_eq!(row_of(answer)["title"], title);
    }
}

#[test]
fn a_title_stays_text_in_every_format() {
    let title = "=1+1 \x1b[2J\x07\u{9b}\u{202e}<script>\"ash\"</script>&#27;\r\n";
    let server = Server::new(move |_| html(format!("<title>{title}{}</title>", "x".repeat(9_999))));
    let printed = |format| server.forage(&["--format", format, "-e", "SELECT title FROM pages"]);
    for ran in ["table", "csv", "json"].map(printed) {
        assert_has(&ran.stdout, "<script>");
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']));
    }
    assert_has(&printed("csv").stdout, "title\n\"'=1+1");
    assert_eq!(
        server.rows(&[]).of("/")["title"]
            .as_str()
            .unwrap()
            .chars()
            .count(),
        200
    );
}

#[test]
fn a_page_s_links_have_a_limit() {
    let server = Server::new(|_| links((0..6_000).map(|index| format!("/{index}"))));
    let stderr = server.rows(&["--budget", "1"]).stderr;
    assert_has(&stderr, "links left unread: 5000");
    assert_has(&stderr, "some links were dropped");
}
