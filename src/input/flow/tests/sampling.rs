//! Whatever a query misses, the rows that it is given are true.

use std::collections::HashSet;

use super::capture::{Capture, path};
use super::run::{Fate, Run};

const CONNECTIONS: i64 = 600;

/// A connection opens every 100 ms. Its first SYN is in vain, and it lasts six seconds.
fn traffic() -> Vec<u8> {
    let mut capture = Capture::default();
    for number in 0..CONNECTIONS {
        let web = path(&format!("10.0.0.1:{}", 2000 + number), "10.0.0.2:80");
        let ms = 100 * number;
        capture
            .tcp(ms, web, "S", 0, 0, 0)
            .connect(ms + 1000, web)
            .add(ms + 2000, web.tcp(".", 1, 1, b"GET / HTTP/1.1\r\n\r\n"))
            .add(
                ms + 4000,
                web.back().tcp(".", 1, 19, b"HTTP/1.1 204 No\r\n\r\n"),
            )
            .tcp(ms + 6000, web, "R.", 19, 20, 0);
    }
    capture.0.sort_by_key(|(ns, _)| *ns);
    capture.pcap()
}

fn rows_with(trace: &[u8], query: &str, fate: impl Fn(i64) -> Fate + 'static) -> Vec<String> {
    let run = Run {
        batch_packets: 50,
        fate: Box::new(fate),
        ..Run::default()
    };
    run.rows(trace, query).0
}

#[test]
fn rows_are_true_through_dips_and_lost_batches() {
    let trace = traffic();
    let queries = [
        "connections ts client_port state client_packets server_packets service",
        "handshakes ts client_port syns outcome rtt",
        "http ts client_port status wait",
    ];
    for query in queries {
        let all: HashSet<String> = rows_with(&trace, query, |_| Fate::Sampled(1.0))
            .into_iter()
            .collect();
        assert_eq!(all.len() as i64, CONNECTIONS);
        let some = rows_with(&trace, query, |ms| match ms {
            10_000..13_000 => Fate::Sampled(0.3),
            13_000..20_000 => Fate::Sampled(0.7),
            36_000..38_000 => Fate::Lost,
            _ => Fate::Sampled(1.0),
        });
        assert!((150..450).contains(&some.len()), "{query}: {}", some.len());
        assert!(some.iter().all(|row| all.contains(row)), "{query}");
    }
}

#[test]
fn ports_that_are_used_again_during_a_dip_give_no_retransmission() {
    let mut capture = Capture::default();
    for port in 2000..2100 {
        let web = path(&format!("10.0.0.1:{port}"), "10.0.0.2:80");
        capture
            .connect(0, web)
            .tcp(1000, web, ".", 1, 1, 500)
            .connect(40_000, web)
            .tcp(50_000, web, ".", 1, 1, 500);
        let later = path(&format!("10.0.0.3:{port}"), "10.0.0.2:80");
        capture
            .connect(60_000, later)
            .tcp(61_000, later, ".", 1, 1, 500)
            .tcp(62_000, later, ".", 1, 1, 500);
    }
    capture.0.sort_by_key(|(ns, _)| *ns);
    for dip_share in [1.0, 0.3] {
        let share_at = move |ms| match ms {
            40_000..41_000 => Fate::Sampled(dip_share),
            _ => Fate::Sampled(1.0),
        };
        let mut repeats = rows_with(&capture.pcap(), "packets src retransmitted", share_at);
        repeats.retain(|row| row.ends_with("true"));
        assert_eq!(repeats, ["10.0.0.3,true"; 100], "at {dip_share}");
    }
}

#[test]
fn a_repeated_syn_starts_no_connection_where_the_first_was_missed() {
    let mut capture = Capture::default();
    for port in 2000..2100 {
        let web = path(&format!("10.0.0.1:{port}"), "10.0.0.2:80");
        capture.connect(0, web).connect(20_000, web);
        for second in 1..20 {
            capture.tcp(1000 * second, web, ".", second as u32, 1, 1);
        }
    }
    capture.0.sort_by_key(|(ns, _)| *ns);
    let trace = capture.pcap();
    for query in [
        "handshakes ts client_port rtt",
        "connections started client_port client_packets",
    ] {
        let all = rows_with(&trace, query, |_| Fate::Sampled(1.0));
        assert_eq!(all.len(), 100);
        let some = rows_with(&trace, query, |ms| {
            Fate::Sampled(if ms < 1000 { 0.3 } else { 1.0 })
        });
        assert!(!some.is_empty(), "{query}");
        assert!(some.iter().all(|row| all.contains(row)), "{query}");
    }
}

#[test]
fn weights_add_up_to_about_the_whole() {
    let share_at = |ms| Fate::Sampled(if ms < 20_000 { 0.4 } else { 0.8 });
    let weights = rows_with(&traffic(), "connections (weight)", share_at);
    let total: f64 = weights
        .iter()
        .map(|weight| weight.parse::<f64>().unwrap())
        .sum();
    assert!(
        weights.len() < 400 && (520.0..680.0).contains(&total),
        "{total}"
    );
}

#[test]
fn the_kernels_drops_cost_only_the_rows_that_one_packet_could_change() {
    let trace = traffic();
    let count = |query| rows_with(&trace, query, |_| Fate::AfterDrops).len() as i64;
    assert_eq!(
        (count("http status"), count("handshakes outcome")),
        (CONNECTIONS, 0)
    );
}
