use crate::trace::{Flow, Trace, flow};

fn client(host: u8) -> Flow {
    flow(&format!("10.0.0.{host}:4000"), "10.0.0.53:53")
}

#[test]
fn dns_response_time() {
    let (client, name) = (client(1), "example.com");
    let mut trace = Trace::default();
    trace
        .ask(0, client, 1, name)
        .ask(5, client, 2, name)
        .answer(15, client, 2, name, 0)
        .answer(20, client, 1, name, 0);
    // A second copy of a response, and a response to nothing.
    trace
        .answer(900, client, 1, name, 0)
        .answer(950, client, 9, name, 0);
    trace.gives(
        "dns_response_time",
        &["00:00Z,10.0.0.53,2,0,0.01,0.015,0.02"],
    );
    // One is answered at the second try, one never, and one too late.
    trace
        .ask(1000, client, 3, name)
        .ask(2000, client, 3, name)
        .answer(2020, client, 3, name, 0);
    trace
        .ask(3000, client, 4, name)
        .ask(4000, client, 5, name)
        .answer(9000, client, 5, name, 0);
    trace.gives(
        "dns_response_time",
        &["00:00Z,10.0.0.53,5,2,0.01,0.35,1.02"],
    );
}

#[test]
fn nxdomain_bursts() {
    let mut trace = Trace::default();
    for id in 0..19 {
        trace.answer(id.into(), client(1), id, &format!("n{id}.example"), 3);
    }
    // A busy client, most of whose lookups succeed.
    for id in 0..41 {
        trace.answer(
            id.into(),
            client(2),
            id,
            "example.com",
            if id < 20 { 3 } else { 0 },
        );
    }
    trace
        .answer(50, client(1), 50, "example.com", 0)
        .gives("nxdomain_bursts", &[]);
    trace
        .answer(60, client(1), 60, "n0.example", 3)
        .gives("nxdomain_bursts", &["00:00Z,10.0.0.1,21,20,19,n0.example"]);
}

#[test]
fn dns_tunnels() {
    let long = |id: u16| format!("{id:044}.{id:043}.example.org");
    let mut trace = Trace::default();
    for id in 0..100 {
        trace.ask(
            id.into(),
            client(1),
            id,
            &format!("n{}.example.com", id % 99),
        );
        trace.ask(id.into(), client(2), id, &long(id % 4));
        trace.ask(
            id.into(),
            client(3),
            id,
            &format!("{id}.0.0.10.in-addr.arpa"),
        );
    }
    trace.gives("dns_tunnels", &[]);
    trace
        .ask(200, client(1), 200, "n99.example.com")
        .ask(200, client(2), 200, &long(4));
    trace.gives(
        "dns_tunnels",
        &[
            "00:00Z,10.0.0.1,example.com,100,0,15",
            "00:00Z,10.0.0.2,example.org,5,5,100",
        ],
    );
}

#[test]
fn an_id_that_is_used_again_makes_another_lookup() {
    let mut trace = Trace::default();
    for (ms, name) in [(0, "a.example"), (1000, "a.example"), (1005, "b.example")] {
        trace
            .ask(ms, client(1), 7, name)
            .answer(ms + 10, client(1), 7, name, 0);
    }
    trace.gives(
        "dns_response_time",
        &["00:00Z,10.0.0.53,3,0,0.01,0.01,0.01"],
    );
}

#[test]
fn a_tunnel_may_vary_its_last_two_labels() {
    let mut trace = Trace::default();
    for id in 0..19 {
        trace.ask(id.into(), client(1), id, &format!("{id:030}.com"));
    }
    trace.gives("dns_tunnels", &[]);
    trace.ask(100, client(1), 100, &format!("{:030}.com", 100));
    trace.gives("dns_tunnels", &["00:00Z,10.0.0.1,,20,0,34"]);
}
