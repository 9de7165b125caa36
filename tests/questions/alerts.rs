//! Each trace starts one short of the threshold, beside harmless traffic that looks much the same.

use crate::trace::{Trace, flow};

/// A different host for each number.
fn host(number: u64, port: u16) -> String {
    format!("10.1.{}.{}:{port}", number / 256, number % 256)
}

#[test]
fn syn_flood() {
    let to = |number, server| flow(&host(number, 4000), server);
    let mut trace = Trace::default();
    for n in 0..199 {
        trace.tcp(n, to(n, "10.0.0.2:80"), "S", 0, 0).tcp(
            n + 1,
            to(n, "10.0.0.2:80").back(),
            "S.",
            0,
            0,
        );
    }
    for n in 0..201 {
        trace.connect(n, to(n, "10.0.0.3:80"));
    }
    for n in 300..500 {
        trace.tcp(n, to(n, "10.0.0.3:80"), "S", 0, 0);
    }
    trace
        .connect(500, to(500, "10.0.0.2:80"))
        .gives("syn_flood", &[]);
    trace
        .tcp(600, to(600, "10.0.0.2:80"), "S", 0, 0)
        .gives("syn_flood", &["00:00Z,10.0.0.2,80,201,200,201"]);
}

#[test]
fn port_scan() {
    let probe = |port| flow("10.0.0.1:4000", &format!("10.0.0.2:{port}"));
    let mut trace = Trace::default();
    for n in 1..100 {
        trace.tcp(n, probe(n), ["S", "F", ""][n as usize % 3], 0, 0);
    }
    // A server's replies go to many ports too.
    for n in 0..100 {
        trace.connect(n, flow(&format!("10.0.0.3:{}", 5000 + n), "10.0.0.2:80"));
    }
    trace.gives("port_scan", &[]);
    trace
        .tcp(200, probe(443), "S", 0, 0)
        .gives("port_scan", &["00:00Z,10.0.0.1,10.0.0.2,100,1,443"]);
}

#[test]
fn superspreaders() {
    let mut trace = Trace::default();
    for n in 0..99 {
        trace.tcp(n, flow("10.0.0.1:4000", &host(n, 445)), "S", 0, 0);
    }
    for n in 0..100 {
        trace.connect(n, flow(&host(n, 4000), "10.0.0.2:80")).udp(
            n,
            flow("10.0.0.2:53", &host(n, 4000)),
            80,
        );
    }
    trace.gives("superspreaders", &[]);
    trace
        .udp(200, flow("10.0.0.1:4000", &host(99, 161)), 80)
        .gives("superspreaders", &["00:00Z,10.0.0.1,100,2"]);
}

#[test]
fn many_sources() {
    let from = |number| flow(&host(number, 123), "10.0.0.2:4000");
    let mut trace = Trace::default();
    for n in 0..600 {
        trace.udp(n, from(n % 499), 100);
    }
    trace.gives("many_sources", &[]);
    trace
        .udp(700, from(499), 100)
        .gives("many_sources", &["00:00Z,10.0.0.2,500,601,60100"]);
}

#[test]
fn ssh_brute_force() {
    let session = |trace: &mut Trace, client, n: u64, sent| {
        let ssh = flow(&format!("10.0.0.{client}:{}", 4000 + n), "10.0.0.2:22");
        trace
            .connect(n * 1000, ssh)
            .tcp(n * 1000 + 10, ssh, "F.", 1, sent);
    };
    let mut trace = Trace::default();
    (0..9).for_each(|n| session(&mut trace, 1, n, 2000));
    // File copies, and health checks that send nothing.
    (0..10).for_each(|n| session(&mut trace, 3, n, 10_000));
    (0..10).for_each(|n| session(&mut trace, 4, n, 0));
    trace.gives("ssh_brute_force", &[]);
    session(&mut trace, 1, 9, 2000);
    trace.gives("ssh_brute_force", &["00:00Z,10.0.0.1,10.0.0.2,10,20000"]);
}

#[test]
fn slow_connections() {
    let web = |n| flow(&format!("10.0.0.1:{}", 4000 + n), "10.0.0.2:80");
    let trickle = |trace: &mut Trace, n: u64, pause: u64| {
        trace
            .connect(n, web(n))
            .tcp(n + 10, web(n), ".", 1, 100)
            .tcp(n + 10 + pause, web(n), ".", 101, 10);
    };
    let mut trace = Trace::default();
    (0..52).for_each(|n| trickle(&mut trace, n, 20_000));
    // One is served, one closes, one is heavy and one is quick.
    trace
        .tcp(21_000, web(0).back(), ".", 1, 50)
        .tcp(21_000, web(1), "F.", 111, 0)
        .tcp(21_000, web(2), ".", 111, 890);
    trickle(&mut trace, 52, 19_999);
    trace.gives("slow_connections", &[]);
    trickle(&mut trace, 53, 20_000);
    trace.gives("slow_connections", &["00:00Z,10.0.0.2,80,50,1,5500"]);
}
