//! The HTTP server for `/metrics`.
//!
//! Each client has a thread of its own, so a stalled client delays nothing else. The number of clients, the size of a
//! request and each wait for a client are all limited.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use prometheus::TEXT_FORMAT;

use super::metrics::encode;
use super::result_metrics::ResultMetrics;
use crate::control::qos::Report;
use crate::error::Error;

/// With more clients than this, the oldest is disconnected. So stalled clients can't keep a new one out.
const MAX_CLIENTS: usize = 64;

/// A request beyond either limit is refused. A scraper's is far smaller.
const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_REQUEST_HEADERS: usize = 64;

/// How long one read from a client, or one write to it, may take.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

/// The pause after a failed accept. Its cause, such as a lack of file descriptors, may last a while.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves the metrics of `snapshot` and `results` until the process ends. If one of the server's threads panics, `on_panic` is called
/// on that thread.
pub fn serve(
    listener: TcpListener,
    snapshot: impl Fn() -> Report + Send + Sync + 'static,
    results: ResultMetrics,
    on_panic: impl Fn(Error) + Send + Sync + 'static,
) -> io::Result<()> {
    let server = Arc::new(Server {
        snapshot: Box::new(snapshot),
        results,
        on_panic: Box::new(on_panic),
    });
    server.spawn(move |server| server.accept_clients(&listener))
}

/// What the server's threads share.
struct Server {
    snapshot: Box<dyn Fn() -> Report + Send + Sync>,
    results: ResultMetrics,
    on_panic: Box<dyn Fn(Error) + Send + Sync>,
}

impl Server {
    /// Runs `work` on a new thread, and reports a panic in it.
    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> io::Result<()> {
        let server = self.clone();
        thread::Builder::new()
            .name("metrics".into())
            .spawn(move || {
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(&server))) {
                    (server.on_panic)(Error::from_panic("metrics", &*panic));
                }
            })?;
        Ok(())
    }

    fn accept_clients(self: &Arc<Self>, listener: &TcpListener) {
        // Oldest first. A client's thread holds the only strong reference, so the connection closes when it ends.
        let mut clients: VecDeque<Weak<TcpStream>> = VecDeque::new();
        loop {
            let Ok((client, _)) = listener.accept() else {
                thread::sleep(ACCEPT_RETRY_DELAY);
                continue;
            };
            let client = Arc::new(client);
            clients.retain(|client| client.strong_count() > 0);
            clients.push_back(Arc::downgrade(&client));
            if clients.len() > MAX_CLIENTS
                && let Some(oldest) = clients.pop_front()
                && let Some(oldest) = oldest.upgrade()
            {
                oldest.shutdown(Shutdown::Both).ok();
            }
            // A broken connection, or the lack of a thread for it, affects only that client.
            self.spawn(move |server| {
                server.answer(&client).ok();
            })
            .ok();
        }
    }

    fn answer(&self, client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(CLIENT_TIMEOUT))?;
        client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
        match read_request(client)? {
            Request::Metrics => {
                let windows = self.results.windows();
                let own = encode(&(self.snapshot)(), &windows).map_err(io::Error::other)?;
                let mut body = vec![own.as_str()];
                body.extend(windows.values().map(|window| &*window.text));
                respond(client, "200 OK", &body)
            }
            Request::Other => respond(client, "404 Not Found", &["GET /metrics\n"]),
            Request::Malformed => respond(client, "400 Bad Request", &[]),
        }
    }
}

/// What a client asked for.
enum Request {
    Metrics,
    Other,
    /// Not HTTP, too large, or cut short.
    Malformed,
}

/// Reads up to the end of the request's headers.
fn read_request(mut client: &TcpStream) -> io::Result<Request> {
    let mut bytes = vec![0; MAX_REQUEST_BYTES];
    let mut length = 0;
    loop {
        // This reads nothing once the client has closed its side, or the buffer is full.
        let read_bytes = client.read(&mut bytes[length..])?;
        length += read_bytes;

        let mut headers = [httparse::EMPTY_HEADER; MAX_REQUEST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..length]) {
            Ok(httparse::Status::Complete(_)) => {}
            Ok(httparse::Status::Partial) if read_bytes > 0 => continue,
            _ => return Ok(Request::Malformed),
        }
        let path = request.path.and_then(|target| target.split('?').next());
        if request.method == Some("GET") && path == Some("/metrics") {
            return Ok(Request::Metrics);
        }
        return Ok(Request::Other);
    }
}

/// The parts of the body are not joined, so that clients share the text of the windows.
fn respond(client: &TcpStream, status: &str, body: &[&str]) -> io::Result<()> {
    let length: usize = body.iter().map(|part| part.len()).sum();
    let mut out = BufWriter::new(client);
    write!(
        out,
        "HTTP/1.1 {status}\r\n\
         Content-Type: {TEXT_FORMAT}\r\n\
         Content-Length: {length}\r\n\
         Connection: close\r\n\
         \r\n"
    )?;
    for part in body {
        out.write_all(part.as_bytes())?;
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_while_answering_is_reported() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, panics) = crossbeam_channel::unbounded();
        let on_panic = move |error| sender.send(error).unwrap();
        serve(
            listener,
            || panic!("no snapshot"),
            ResultMetrics::default(),
            on_panic,
        )
        .unwrap();

        let mut client = TcpStream::connect(address).unwrap();
        client.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
        let error = panics.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(
            error.to_string(),
            "the metrics thread panicked: no snapshot"
        );
    }
}
