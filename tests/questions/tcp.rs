use crate::trace::{Flow, Trace, flow};

fn web(port: u16) -> Flow {
    flow(&format!("10.0.0.1:{port}"), "10.0.0.2:80")
}

/// A whole connection with nothing wrong, and two keep-alives.
fn healthy() -> Trace {
    let web = web(4000);
    let mut trace = Trace::default();
    trace
        .connect(0, web)
        .tcp(3, web, ".", 1, 100)
        .tcp(4, web.back(), ".", 1, 500)
        .tcp(5, web, ".", 101, 100);
    trace
        .tcp(1000, web, ".", 200, 1)
        .tcp(2000, web, ".", 200, 1);
    trace
        .tcp(3000, web, "F.", 201, 0)
        .tcp(3001, web.back(), "F.0", 501, 0)
        .tcp(3002, web, ".", 202, 0);
    trace
}

#[test]
fn handshake_rtt() {
    let mut trace = Trace::default();
    trace
        .tcp(0, web(1), "S", 0, 0)
        .tcp(10, web(1).back(), "S.", 0, 0)
        .tcp(20, web(1), "R.", 1, 0);
    trace.gives("handshake_rtt", &[]);
    // The SYN is repeated, its sequence number wraps, and two ACKs match it.
    trace
        .tcp(1000, web(2), "S", u32::MAX, 0)
        .tcp(2000, web(2), "S", u32::MAX, 0)
        .tcp(2040, web(2).back(), "S.", 0, 0);
    trace
        .tcp(2045, web(2), ".", 0, 0)
        .tcp(2050, web(2), ".", 0, 10);
    trace.gives("handshake_rtt", &["00:02Z,10.0.0.1,2,10.0.0.2,80,0.045"]);
    healthy().gives("handshake_rtt", &["00:00Z,10.0.0.1,4000,10.0.0.2,80,0.002"]);
}

#[test]
fn retransmissions() {
    healthy().gives("retransmissions", &[]);
    healthy().tcp(200, web(4000), ".", 101, 100).gives(
        "retransmissions",
        &["00:00Z,10.0.0.1,4000,10.0.0.2,80,3,1,33.3"],
    );
}

#[test]
fn resets_and_stalls() {
    let mut trace = healthy();
    trace.gives("resets_and_stalls", &[]);
    let back = web(1).back();
    trace
        .tcp(100, back, ".0", 1, 0)
        .tcp(200, back, ".0", 1, 0)
        .tcp(300, back, "R.0", 1, 0);
    trace.gives("resets_and_stalls", &["00:00Z,10.0.0.2,10.0.0.1,1,2"]);
}

#[test]
fn failed_handshakes() {
    let mut trace = healthy();
    // One finishes at the second try, and one began before the trace.
    trace
        .tcp(0, web(5), "S", 0, 0)
        .connect(3000, web(5))
        .tcp(0, web(6).back(), "S.", 0, 0);
    trace.gives("failed_handshakes", &[]);
    trace
        .tcp(1000, web(1), "S", 0, 0)
        .tcp(2000, web(1), "S", 0, 0);
    trace
        .tcp(3000, web(2), "S", 0, 0)
        .tcp(3001, web(2).back(), "R.", 0, 0);
    trace
        .tcp(4000, web(3), "S", 0, 0)
        .tcp(4001, web(3).back(), "S.", 0, 0)
        .tcp(4002, web(3), "R", 1, 0);
    trace.gives(
        "failed_handshakes",
        &[
            "00:01Z,10.0.0.1,1,10.0.0.2,80,2,unanswered",
            "00:03Z,10.0.0.1,2,10.0.0.2,80,1,refused",
            "00:04Z,10.0.0.1,3,10.0.0.2,80,1,half open",
        ],
    );
}

#[test]
fn ports_that_are_used_again_and_data_in_a_syn_mislead_no_question() {
    let mut trace = healthy();
    trace
        .tcp(4000, web(4000), "S", 0, 20)
        .tcp(4010, web(4000).back(), "S.", 0, 0)
        .tcp(4020, web(4000), ".", 21, 100);
    trace.gives(
        "handshake_rtt",
        &[
            "00:00Z,10.0.0.1,4000,10.0.0.2,80,0.002",
            "00:04Z,10.0.0.1,4000,10.0.0.2,80,0.02",
        ],
    );
    trace.gives("failed_handshakes", &[]);
    trace.gives("retransmissions", &[]);
    trace.tcp(5000, web(4000), "S", 9000, 0);
    trace.gives(
        "failed_handshakes",
        &["00:05Z,10.0.0.1,4000,10.0.0.2,80,1,unanswered"],
    );
}
