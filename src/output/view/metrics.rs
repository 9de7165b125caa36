//! Prometheus metrics at /metrics. Each client has a thread of its own, so a stalled one holds nothing up.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use crate::control::qos::{Packets, Report};

/// A client is cut off when this many have come after it.
const MAX_CLIENTS: usize = 64;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub fn serve(
    listener: TcpListener,
    snapshot: impl Fn() -> Report + Send + Sync + 'static,
) -> io::Result<()> {
    let (snapshot, mut clients) = (
        Arc::new(snapshot),
        VecDeque::<std::sync::Weak<TcpStream>>::new(),
    );
    let accept = move || loop {
        let Ok((client, _)) = listener.accept() else {
            std::thread::sleep(Duration::from_millis(100));
            continue;
        };
        let (client, snapshot) = (Arc::new(client), snapshot.clone());
        clients.retain(|client| client.strong_count() > 0);
        clients.push_back(Arc::downgrade(&client));
        if let Some(oldest) = (clients.len() > MAX_CLIENTS)
            .then(|| clients.pop_front()?.upgrade())
            .flatten()
        {
            oldest.shutdown(Shutdown::Both).ok();
        }
        // A client that fails, or can't be given a thread, harms only itself.
        std::thread::Builder::new()
            .spawn(move || answer(&client, &*snapshot))
            .ok();
    };
    std::thread::Builder::new()
        .name("metrics".into())
        .spawn(accept)
        .map(drop)
}

fn answer(mut client: &TcpStream, snapshot: &dyn Fn() -> Report) -> io::Result<()> {
    client.set_read_timeout(Some(PATIENCE))?;
    client.set_write_timeout(Some(PATIENCE))?;
    let (mut bytes, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    let (status, body) = loop {
        let count = client.read(&mut bytes[length..])?;
        length += count;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        break match (
            request.parse(&bytes[..length]),
            request.method,
            request.path.and_then(|path| path.split('?').next()),
        ) {
            (Ok(httparse::Status::Partial), ..) if count > 0 => continue,
            (Ok(httparse::Status::Complete(_)), Some("GET"), Some("/metrics")) => {
                ("200 OK", encode(&snapshot()).map_err(io::Error::other)?)
            }
            (Ok(httparse::Status::Complete(_)), ..) => ("404 Not Found", "GET /metrics\n".into()),
            _ => ("400 Bad Request", String::new()),
        };
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {TEXT_FORMAT}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    client.write_all((head + &body).as_bytes())
}

fn encode(report: &Report) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("weirq".into()), None)?;
    let counter = |name: &str, help: &str, labels: &[&str]| {
        IntCounterVec::new(Opts::new(name, help), labels)
            .and_then(|family| registry.register(Box::new(family.clone())).map(|()| family))
    };
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        GaugeVec::new(Opts::new(name, help), labels)
            .and_then(|family| registry.register(Box::new(family.clone())).map(|()| family))
    };
    const NO_LABELS: &[&str] = &[];
    let Packets {
        read,
        malformed,
        late,
        untimed,
        kernel_dropped,
    } = report.packets;
    for (name, value) in [
        ("read", read),
        ("malformed", malformed),
        ("late", late),
        ("untimed", untimed),
        ("kernel_dropped", kernel_dropped),
    ] {
        counter(
            &format!("packets_{name}_total"),
            &format!("Packets {}.", name.replace('_', " ")),
            NO_LABELS,
        )?
        .with_label_values(NO_LABELS)
        .inc_by(value);
    }
    let period = report.periods.last().cloned().unwrap_or_default();
    for (name, help, value) in [
        (
            "target_latency_seconds",
            "The p99 response time to stay under.",
            report.target_ns.unwrap_or(0) as f64 / 1e9,
        ),
        (
            "latency_p99_seconds",
            "The p99 response time of all queries in the last period.",
            period.latency_p99_ns as f64 / 1e9,
        ),
        (
            "quantum_seconds",
            "The round-robin quantum in the last period.",
            period.quantum_ns as f64 / 1e9,
        ),
        (
            "workers",
            "Workers in the last period.",
            period.workers as f64,
        ),
        (
            "active_queries",
            "Queries not suspended in the last period.",
            period.active_queries as f64,
        ),
    ] {
        gauge(name, help, NO_LABELS)?
            .with_label_values(NO_LABELS)
            .set(value);
    }
    let offered = counter(
        "query_offered_total",
        "Packets offered to the query.",
        &["query"],
    )?;
    let processed = counter(
        "query_processed_total",
        "Packets that the query processed.",
        &["query"],
    )?;
    let lost = counter(
        "query_lost_total",
        "Packets that the query lost, by cause.",
        &["query", "cause"],
    )?;
    let rows = counter("query_rows_total", "Rows that the query gave.", &["query"])?;
    let buffer = gauge(
        "query_buffer_packets",
        "The size of the query's buffer.",
        &["query"],
    )?;
    let waiting = gauge(
        "query_waiting_packets",
        "Packets in the query's buffer.",
        &["query"],
    )?;
    let latency = gauge(
        "query_latency_seconds",
        "Response time since the start, by percentile.",
        &["query", "percentile"],
    )?;
    for query in &report.queries {
        let name = query.name.as_str();
        offered.with_label_values(&[name]).inc_by(query.offered);
        processed.with_label_values(&[name]).inc_by(query.processed);
        rows.with_label_values(&[name]).inc_by(query.rows);
        buffer
            .with_label_values(&[name])
            .set(query.load.buffer as f64);
        waiting
            .with_label_values(&[name])
            .set(query.load.waiting as f64);
        for (cause, value) in [
            ("buffer", query.lost_by.buffer),
            ("suspended", query.lost_by.suspended),
            ("reader", query.lost_by.reader),
        ] {
            lost.with_label_values(&[name, cause]).inc_by(value);
        }
        for (percentile, ns) in [
            ("50", query.latency_ns.p50),
            ("99", query.latency_ns.p99),
            ("99.9", query.latency_ns.p999),
        ] {
            latency
                .with_label_values(&[name, percentile])
                .set(ns as f64 / 1e9);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
