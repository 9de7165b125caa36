use crate::trace::{Trace, flow};

/// 300 bytes from 10.0.0.1, 100 back, and a frame of 60 that is not IP.
fn quiet() -> Trace {
    let time = flow("10.0.0.1:4000", "10.0.1.2:123");
    let mut trace = Trace::default();
    let not_ip = [&[2; 12][..], &[0x88, 0xb5], &[0; 46]].concat();
    trace
        .udp(0, time, 100)
        .udp(1000, time.back(), 100)
        .udp(2000, time, 200)
        .add(3000, not_ip);
    trace
}

/// The same, and 2,000 bytes over IPv6.
fn busy() -> Trace {
    let upload = flow("[2001:db8:1::9]:5000", "[2001:db8::1]:443");
    let mut trace = quiet();
    trace.udp(4000, upload, 1000).udp(5000, upload, 1000);
    trace
}

#[test]
fn top_talkers() {
    let usual = ["00:00Z,10.0.0.1,2,300,240", "00:00Z,10.0.1.2,1,100,80"];
    quiet().gives("top_talkers", &usual);
    busy().gives(
        "top_talkers",
        &["00:00Z,2001:db8:1::9,2,2000,1600", usual[0], usual[1]],
    );
}

#[test]
fn conversations() {
    let usual = "00:00Z,10.0.0.1,10.0.1.2,2,1,300,100,400";
    quiet().gives("conversations", &[usual]);
    busy().gives(
        "conversations",
        &["00:00Z,2001:db8::1,2001:db8:1::9,0,2,0,2000,2000", usual],
    );
}

#[test]
fn protocol_mix() {
    quiet().gives(
        "protocol_mix",
        &["00:00Z,17,123,3,400,87.0", "00:00Z,,,1,60,13.0"],
    );
    busy().gives(
        "protocol_mix",
        &[
            "00:00Z,17,443,2,2000,81.3",
            "00:00Z,17,123,3,400,16.3",
            "00:00Z,,,1,60,2.4",
        ],
    );
}

#[test]
fn packet_sizes() {
    let bulk = flow("10.0.0.1:4000", "10.0.0.2:5000");
    let mut trace = Trace::default();
    for step in 1..=98 {
        trace.udp(step, bulk, 100 + step as usize);
    }
    trace.gives("packet_sizes", &["00:00Z,98,101,149,189,198,198"]);
    trace
        .udp(200, bulk, 1400)
        .udp(201, bulk, 1500)
        .gives("packet_sizes", &["00:00Z,100,101,150,190,1400,1500"]);
}

#[test]
fn subnets() {
    let back = "00:00Z,10.0.1.0/24,10.0.0.0/24,1,1,100";
    quiet().gives("subnets", &["00:00Z,10.0.0.0/24,10.0.1.0/24,1,2,300", back]);
    busy()
        .udp(6000, flow("10.0.0.200:1", "10.0.1.7:1"), 50)
        .gives(
            "subnets",
            &[
                "00:00Z,2001:db8:1::/64,2001:db8::/64,1,2,2000",
                "00:00Z,10.0.0.0/24,10.0.1.0/24,2,3,350",
                back,
            ],
        );
}

#[test]
fn microbursts() {
    let burst = |trace: &mut Trace, ms, packets| {
        for _ in 0..packets {
            trace.udp(ms, flow("10.0.0.1:4000", "10.0.0.2:5000"), 1250);
        }
    };
    let mut trace = Trace::default();
    burst(&mut trace, 500, 9);
    // Fast, but for too much of its second to be a burst.
    (1000..1101).for_each(|ms| burst(&mut trace, ms, 10));
    trace.gives("microbursts", &[]);
    burst(&mut trace, 2500, 10);
    burst(&mut trace, 2501, 5);
    trace.gives("microbursts", &["00:02Z,100.0,0.15"]);
}

#[test]
fn flow_records() {
    let web = flow("10.0.0.1:4000", "10.0.0.2:80");
    let with_last_packet_at = |ms| {
        let mut trace = Trace::default();
        trace
            .tcp(0, web, "S", 0, 0)
            .tcp(1000, web, ".", 1, 46)
            .tcp(ms, web, "F.", 47, 0);
        trace
    };
    with_last_packet_at(15_999).gives(
        "flow_records",
        &["00:00Z,15.999,6,10.0.0.1,4000,10.0.0.2,80,3,208,19"],
    );
    with_last_packet_at(16_000).gives(
        "flow_records",
        &[
            "00:00Z,1,6,10.0.0.1,4000,10.0.0.2,80,2,154,18",
            "00:16Z,0,6,10.0.0.1,4000,10.0.0.2,80,1,54,17",
        ],
    );
}
