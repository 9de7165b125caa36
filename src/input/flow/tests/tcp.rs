//! Openings, states and sequence numbers.

use super::capture::{Capture, Path, path};
use super::run::rows;
use crate::input::flow::connection::Connection;

fn web(port: u16) -> Path {
    path(&format!("10.0.0.1:{port}"), "10.0.0.2:8080")
}

fn close(capture: &mut Capture, ms: i64, path: Path) {
    capture
        .tcp(ms, path, "F.", 1, 1, 0)
        .tcp(ms + 1, path.back(), "F.", 1, 2, 0)
        .tcp(ms + 2, path, ".", 2, 2, 0);
}

#[test]
fn each_state_has_its_packets() {
    let mut capture = Capture::default();
    capture
        .tcp(0, web(1), "S", 0, 0, 0)
        .tcp(10, web(2), "S", 0, 0, 0)
        .tcp(11, web(2).back(), "R.", 0, 1, 0)
        .tcp(20, web(3), "S", 0, 0, 0)
        .tcp(21, web(3).back(), "S.", 0, 1, 0)
        .connect(30, web(4))
        .connect(50, web(5))
        .tcp(70, web(5).back(), "R", 1, 0, 0)
        .connect(80, web(6));
    close(&mut capture, 100, web(6));
    capture.tcp(200, web(40_000).back(), ".", 500, 700, 10);
    let states = [
        "1,unanswered",
        "2,refused",
        "3,half open",
        "4,open",
        "5,reset",
        "6,closed",
        "40000,midstream",
    ];
    capture.gives("connections client_port state", &states);
    let outcomes = [
        "4,done,0.01",
        "5,done,0.01",
        "6,done,0.01",
        "1,unanswered,",
        "2,refused,",
        "3,half open,",
    ];
    capture.gives("handshakes client_port outcome rtt", &outcomes);
}

#[test]
fn ports_that_are_used_again_make_another_connection() {
    let mut capture = Capture::default();
    capture.connect(0, web(1));
    close(&mut capture, 20, web(1));
    // First with the same sequence number after a close, and then with another and no close.
    capture
        .connect(100, web(1))
        .tcp(200, web(1), "S", 900, 0, 0)
        .tcp(229, web(1).back(), "S.", 50, 901, 0)
        .tcp(230, web(1), ".", 901, 51, 0);
    let expected = ["closed,4,2,0.01,0", "open,2,1,0.01,0", "open,2,1,0.03,0"];
    capture.gives(
        "connections state client_packets server_packets rtt retransmissions",
        &expected,
    );
}

#[test]
fn the_same_syn_long_after_its_handshake_makes_another_connection() {
    let mut capture = Capture::default();
    capture
        .connect(0, web(1))
        .tcp(3000, web(1), "S", 0, 0, 0)
        .connect(13_000, web(1));
    capture.gives("connections retransmissions rtt", &["1,0.01", "0,0.01"]);
}

#[test]
fn a_reset_of_an_earlier_syn_does_not_end_the_connection() {
    let mut capture = Capture::default();
    capture
        .tcp(0, web(1), "S", 0, 0, 0)
        .tcp(10, web(1).back(), "R.", 0, 1, 0)
        .connect(500, web(1));
    close(&mut capture, 7000, web(1));
    capture.gives("connections state", &["closed"]);
    capture.gives("handshakes syns outcome", &["2,done"]);
}

#[test]
fn an_ack_of_an_earlier_connection_finishes_no_handshake() {
    let mut capture = Capture::default();
    capture
        .tcp(0, web(1), "S", 90_000, 0, 0)
        .tcp(10, web(1).back(), ".", 500, 700, 0)
        .tcp(20, web(1), "R", 700, 0, 0);
    capture.gives("handshakes outcome", &["unanswered"]);
}

#[test]
fn a_handshake_is_done_in_any_order_of_its_packets() {
    let mut ordered = Capture::default();
    ordered.connect(0, web(1));
    for order in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let capture = Capture(order.map(|index| ordered.0[index].clone()).into());
        capture.gives(
            "handshakes client_port syns outcome rtt",
            &["1,1,done,0.01"],
        );
        capture.gives(
            "connections client_port state retransmissions missed_bytes",
            &["1,open,0,0"],
        );
    }
}

#[test]
fn a_reply_may_be_stamped_before_its_syn() {
    let mut capture = Capture::default();
    capture
        .tcp(0, web(1).back(), "R.", 0, 101, 0)
        .tcp(1, web(1), "S", 100, 0, 0)
        .tcp(5, web(2).back(), "S.", 7, 101, 0)
        .tcp(6, web(2), "S", 100, 0, 0);
    capture.gives(
        "handshakes ts client_port outcome",
        &["00:00.001Z,1,refused", "00:00.006Z,2,half open"],
    );
}

#[test]
fn a_syn_may_carry_data_and_numbers_may_wrap() {
    let mut capture = Capture::default();
    capture
        .tcp(0, web(1), "S", u32::MAX - 20, 0, 40)
        .tcp(19, web(1).back(), "S.", 0, 20, 0)
        .tcp(20, web(1), ".", 20, 1, 0)
        .tcp(21, web(1), ".", 20, 1, 5);
    capture.gives(
        "connections rtt client_payload retransmissions missed_bytes",
        &["0.02,45,0,0"],
    );
}

#[test]
fn one_direction_is_enough() {
    let mut whole = Capture::default();
    whole.connect(0, web(1));
    close(&mut whole, 20, web(1));
    let only = |indices: &[usize]| {
        Capture(
            indices
                .iter()
                .map(|&index| whole.0[index].clone())
                .collect(),
        )
    };
    let query = "connections client_port state client_packets server_packets rtt";
    only(&[0, 2, 3, 5]).gives(query, &["1,closed,4,0,0.01"]);
    only(&[1, 4]).gives(query, &["1,closed,0,2,"]);
    only(&[1, 4]).gives("handshakes outcome", &[]);
}

#[test]
fn a_syn_after_its_senders_lone_reset_starts_a_connection() {
    let mut capture = Capture::default();
    capture.tcp(0, web(1), "R.", 1, 1, 0).connect(700, web(1));
    capture.gives(
        "connections state client_packets",
        &["midstream,0", "open,2"],
    );
}

#[test]
fn timeouts_part_openings_and_connections() {
    let mut capture = Capture::default();
    // The fourth SYN comes after ten quiet seconds.
    for ms in [0, 1000, 3000, 13_000] {
        capture.tcp(ms, web(1), "S", 0, 0, 0);
    }
    // These never pause for long, and meet the limit of 30 seconds.
    for ms in (20_000..56_000).step_by(9000) {
        capture.tcp(ms, web(2), "S", 0, 0, 0);
    }
    capture.tcp(56_000, web(2), "S", 0, 0, 0);
    capture.gives("handshakes client_port syns", &["1,3", "1,1", "2,4", "2,1"]);

    let mut capture = Capture::default();
    capture
        .connect(0, web(40_000))
        .tcp(300_009, web(40_000), ".", 1, 1, 5)
        .tcp(600_009, web(40_000), ".", 6, 1, 5);
    capture.gives(
        "connections state client_payload",
        &["open,5", "midstream,5"],
    );
}

/// The numbers of the frames that are retransmissions.
fn retransmitted(capture: &Capture) -> Vec<String> {
    let all = rows(&capture.pcap(), "packets frame retransmitted");
    let numbers = all.iter().filter_map(|row| row.strip_suffix(",true"));
    numbers.map(String::from).collect()
}

#[test]
fn retransmitted_segments_are_told_from_reordered_ones() {
    let (up, down) = (web(1), web(1).back());
    let mut capture = Capture::default();
    capture
        .connect(0, up)
        // Frame 5 is overtaken, and comes within the round trip.
        .tcp(11, up, ".", 101, 1, 100)
        .tcp(12, up, ".", 1, 1, 100)
        .tcp(21, down, ".", 1, 201, 0)
        // Frame 8 fills a hole long after. Its original was lost ahead of the capture.
        .tcp(22, up, ".", 301, 1, 100)
        .tcp(300, up, ".", 201, 1, 100)
        // Frame 9 is a plain repeat, and 11 repeats what has been acknowledged.
        .tcp(600, up, ".", 301, 1, 100)
        .tcp(610, down, ".", 1, 401, 0)
        .tcp(611, up, ".", 1, 1, 100)
        // Frame 15 is soon, but two duplicate ACKs asked for it.
        .tcp(700, up, ".", 501, 1, 100)
        .tcp(701, down, ".", 1, 401, 0)
        .tcp(702, down, ".", 1, 401, 0)
        .tcp(703, up, ".", 401, 1, 100)
        // Neither a keep-alive nor a probe of a zero window is one.
        .tcp(5000, up, ".", 600, 1, 1)
        .tcp(5010, down, ".0", 1, 601, 0)
        .tcp(6000, up, ".", 601, 1, 1)
        .tcp(7000, up, ".", 601, 1, 1)
        .tcp(7500, down, ".", 1, 601, 0)
        // Fifty bytes are never seen, and frame 22 repeats the FIN.
        .tcp(8000, up, "F.", 651, 1, 10)
        .tcp(9000, up, "F.", 661, 1, 0);
    assert_eq!(retransmitted(&capture), ["8", "9", "11", "15", "22"]);
    let query = "connections retransmissions out_of_order zero_windows client_payload missed_bytes";
    capture.gives(query, &["5,1,1,610,50"]);
}

#[test]
fn a_slow_reply_may_be_reordered() {
    let mut capture = Capture::default();
    // The reply comes more than a round trip after the last ACK, and its two segments change places.
    capture
        .connect(0, web(1))
        .tcp(500, web(1).back(), ".", 101, 1, 100)
        .tcp(501, web(1).back(), ".", 1, 1, 100);
    capture.gives("connections retransmissions out_of_order", &["0,1"]);
}

#[test]
fn a_fin_that_is_not_acknowledged_keeps_its_connection() {
    let mut capture = Capture::default();
    capture
        .connect(0, web(1))
        .tcp(20, web(1).back(), "F.", 1, 1, 0)
        .tcp(21, web(1), "F.", 1, 2, 0)
        .tcp(30_000, web(1), "F.", 1, 2, 0)
        .tcp(120_000, web(1), "F.", 1, 2, 0);
    capture.gives("connections state retransmissions", &["closed,2"]);
}

#[test]
fn only_tcp_has_a_verdict() {
    let mut capture = Capture::default();
    capture
        .add(0, web(1).udp(b"x"))
        .tcp(1, web(1), "S", 0, 0, 0)
        .tcp(1001, web(1), "S", 0, 0, 0);
    capture.gives("packets retransmitted", &["", "false", "true"]);
}

#[test]
fn text_traces_give_what_their_columns_allow() {
    let data = b"1.0 7 9 4000 80 100\n1.5 9 7 80 4000 512\n";
    let query = "connections client server_port state client_payload server_payload client_bytes retransmissions community_id";
    assert_eq!(rows(data, query), ["7,80,midstream,100,512,,,"]);

    // Only SYN, FIN and RST are in such a file, so the handshake's ACK is not.
    let flags = b"1.0 7 9 4000 80 S 5 0\n1.1 9 7 80 4000 S 8 6\n2.0 7 9 4000 80 F 6 9\n2.1 9 7 80 4000 F 90 7\n\
        3.0 7 9 4001 81 S 5 0\n3.1 9 7 81 4001 R 0 6\n";
    assert_eq!(
        rows(flags, "handshakes server_port outcome rtt"),
        ["80,done,", "81,refused,"]
    );
    assert_eq!(
        rows(flags, "connections state client_payload missed_bytes"),
        ["closed,,", "refused,,"]
    );
}

#[test]
fn a_connection_is_small_enough_for_a_million_to_fit_in_256_mib() {
    assert!(size_of::<Option<Connection>>() <= 200);
}
