//! What each column holds, from IP upwards.

use crate::build::*;
use crate::run;

/// Checks these columns of a file's one packet.
#[track_caller]
fn check(case: &str, file: &[u8], columns: &str, row: &str) {
    run(file, &format!("SELECT {columns} FROM packets"), &[]).expect_clean(case, &[row]);
}

/// A capture of one IP packet.
fn over_ethernet(ip: &[u8]) -> Vec<u8> {
    capture(1, &ethernet(ip))
}

#[test]
fn headers_give_their_fields() {
    let ip =
        "len, ip_len, payload_len, ip_version, proto, ttl, src, dst, src_port, dst_port, payload";
    let flags = "tcp_flags, syn, ack, fin, rst, tcp_seq, tcp_ack, tcp_window";
    let icmp = "icmp_type, icmp_code, src_port, payload_len";
    let quote = ipv4(6, &tcp(b""));
    for (packet, columns, row) in [
        (
            ipv4(6, &tcp(b"abc")),
            ip,
            "57,43,3,4,6,64,10.0.0.1,10.0.0.2,1000,80,616263",
        ),
        (
            ipv6(17, &udp(9, b"abc")),
            ip,
            "65,51,3,6,17,63,2001:db8::1,2001:db8::2,1000,9,616263",
        ),
        (
            ipv4(6, &tcp(b"")),
            flags,
            "18,true,true,false,false,4294967294,7,8192",
        ),
        (
            ipv4(6, &patched(tcp(b""), 13, "05")),
            flags,
            "5,false,false,true,true,4294967294,7,8192",
        ),
        (ipv4(17, &udp(9, &[1; 20])), flags, ",,,,,,,"),
        (
            ipv4(1, &before("0301 0000 00000000", &quote)),
            icmp,
            "3,1,,",
        ),
        (ipv6(58, &hex("8000 0000 00000000")), icmp, "128,0,,"),
        (ipv4(6, &tcp(b"")), icmp, ",,1000,0"),
    ] {
        check(columns, &over_ethernet(&packet), columns, row);
    }
}

#[test]
fn lengths_and_streams_follow_the_outermost_header() {
    let segment = tcp(b"abc");
    let large = tcp(&vec![0; 70_000]);
    let with = |header| before(header, &segment);
    let jumbo = [ipv6(0, &[]), before("0600 c204 0001118c", &large)].concat();
    for (case, packet, row, tcp_rows) in [
        (
            "padding",
            [ipv4(6, &segment), vec![0; 3]].concat(),
            "43,6,80,3",
            1,
        ),
        (
            "IP options",
            patched(ipv4(6, &with("01010100")), 0, "46"),
            "47,6,80,3",
            1,
        ),
        (
            "TCP options",
            ipv4(6, &patched(tcp(b"\x01\x01\x01\x01abc"), 12, "60")),
            "47,6,80,3",
            1,
        ),
        (
            "first fragment",
            patched(ipv4(6, &segment), 6, "2000"),
            "43,6,80,3",
            1,
        ),
        (
            "later fragment",
            patched(ipv4(6, &segment), 6, "0001"),
            "43,6,,",
            0,
        ),
        (
            "first UDP fragment",
            patched(ipv4(17, &udp(9, &[0; 99])[..16]), 6, "2000"),
            "36,17,9,8",
            0,
        ),
        (
            "first IPv6 fragment",
            ipv6(44, &with("0600 0001 00000001")),
            "71,6,80,3",
            1,
        ),
        (
            "later IPv6 fragment",
            ipv6(44, &with("0600 0008 00000001")),
            "71,6,,",
            0,
        ),
        (
            "extensions",
            ipv6(
                0,
                &with("2b00 000000000000 3c00 000000000000 0600 000000000000"),
            ),
            "87,6,80,3",
            1,
        ),
        (
            "AH",
            ipv4(51, &with("0601 0000 00000001 00000001")),
            "55,6,80,3",
            1,
        ),
        (
            "Shim6",
            ipv6(140, &with("0600 8000 00000001")),
            "71,6,80,3",
            1,
        ),
        (
            "Shim6 message",
            ipv6(140, &hex("3b00 0100 00000000")),
            "48,140,,",
            0,
        ),
        (
            "Mobility",
            ipv6(135, &with("0600 0000 00000000")),
            "71,135,,",
            0,
        ),
        ("HIP", ipv6(139, &with("0600 0000 00000000")), "71,139,,", 0),
        ("ESP", ipv4(50, &segment), "43,50,,", 0),
        (
            "offload",
            [patched(ipv4(6, &[]), 2, "0000"), large.clone()].concat(),
            "70040,6,80,70000",
            1,
        ),
        ("jumbogram", jumbo, "70068,6,80,70000", 1),
        ("tunnel", ipv4(4, &ipv4(6, &segment)), "63,4,,", 0),
        (
            "quote",
            ipv4(1, &before("0301 0000 00000000", &ipv4(6, &segment))),
            "71,1,,",
            0,
        ),
    ] {
        let file = over_ethernet(&packet);
        check(case, &file, "ip_len, proto, dst_port, payload_len", row);
        run(&file, "SELECT count(*) FROM tcp", &[]).expect_clean(case, &[&tcp_rows.to_string()]);
    }
    check(
        "padding",
        &over_ethernet(&[ipv4(6, &segment), vec![0; 3]].concat()),
        "len, payload",
        "60,616263",
    );
}

#[test]
fn what_the_snap_length_cut_is_null() {
    for (captured, row) in [
        (10, "57,,,,,,"),
        (30, "57,43,10.0.0.1,,,,"),
        (38, "57,43,10.0.0.1,10.0.0.2,80,,"),
        (55, "57,43,10.0.0.1,10.0.0.2,80,3,61"),
    ] {
        let columns = "len, ip_len, src, dst, dst_port, payload_len, payload";
        check(row, &snapped(1, &frame(), captured), columns, row);
    }
}

#[test]
fn a_frame_may_be_cut_anywhere() {
    let tagged = before(
        &format!("{MACS} 8100 0005 86dd"),
        &ipv6(0, &before("1100 000000000000", &udp(53, &answer()))),
    );
    let mut file = Order::Little.header(MICRO, 1);
    for frame in [&frame(), &tagged] {
        file.extend(
            (0..frame.len()).flat_map(|captured| snapped(1, frame, captured).split_off(24)),
        );
    }
    let ran = run(&file, "SELECT * FROM packets", &[]);
    assert_eq!((ran.status, ran.rows().len()), (0, 57 + tagged.len()));
    assert!(!ran.warns_of_fault(), "{}", ran.stderr);
}

#[test]
fn a_malformed_packet_keeps_what_makes_sense() {
    for (packet, row) in [
        (patched(ipv4(6, &tcp(b"")), 0, "44"), "54,,"),
        (patched(ipv4(6, &tcp(b"")), 2, "0005"), "54,,"),
        (ipv4(6, &patched(tcp(b""), 12, "10")), "54,10.0.0.1,"),
    ] {
        run(
            &over_ethernet(&packet),
            "SELECT len, src, payload_len FROM packets",
            &[],
        )
        .expect(0, &[row], "malformed");
    }
}

/// A question for the AAAA record of Www.ORG.
const QUESTION: &str = "03577777 034f5247 00 001c 0001";

/// A response to it with two records, whose TTLs are 300 and 60.
fn answer() -> Vec<u8> {
    let record = |ttl| format!("c00c 0001 0001 {ttl:08x} 0004 0a000001");
    hex(&format!(
        "1234 8180 0001 0002 0000 0000 {QUESTION} {} {}",
        record(300),
        record(60)
    ))
}

#[test]
fn dns_is_read_from_udp() {
    let message = |flags| hex(&format!("1234 {flags} 0001 0000 0000 0000 {QUESTION}"));
    for (packet, row) in [
        (
            ipv4(17, &udp(53, &message("0100"))),
            "4660,false,www.org,28,0,",
        ),
        (
            ipv4(17, &udp(5353, &message("8183"))),
            "4660,true,www.org,28,3,",
        ),
        (
            ipv6(17, &patched(udp(9, &answer()), 0, "0035")),
            "4660,true,www.org,28,0,60",
        ),
        (
            ipv4(
                17,
                &udp(53, &hex("1234 0100 0001 0000 0000 0000 c00c 0001 0001")),
            ),
            "4660,false,,,0,",
        ),
        (ipv4(17, &udp(53, b"short")), ",,,,,"),
        (ipv4(17, &udp(54, &answer())), ",,,,,"),
        (ipv4(6, &patched(tcp(&answer()), 2, "0035")), ",,,,,"),
    ] {
        check(
            row,
            &over_ethernet(&packet),
            "dns_id, dns_response, dns_name, dns_type, dns_rcode, dns_ttl",
            row,
        );
    }
}

#[test]
fn edns_extends_the_response_code() {
    let address = "c00c 0001 0001 0000003c 0004 0a000001";
    let options = |upper_bits| format!("00 0029 04d0 {upper_bits}000000 0000");
    for (flags, counts, records, row) in [
        ("8180", "0000 0000 0001", options("01"), "16,"),
        ("8183", "0000 0000 0001", options("00"), "3,"),
        ("818f", "0000 0000 0001", options("ff"), "4095,"),
        (
            "8187",
            "0001 0001 0002",
            address.repeat(3) + &options("01"),
            "23,60",
        ),
        (
            "8187",
            "0001 0000 0001",
            format!("{address} 00 0029"),
            "7,60",
        ),
    ] {
        let message = hex(&format!("1234 {flags} 0001 {counts} {QUESTION} {records}"));
        let file = over_ethernet(&ipv4(17, &udp(53, &message)));
        check(row, &file, "dns_rcode, dns_ttl", row);
    }
}

#[test]
fn answers_that_are_cut_short_have_no_least_ttl() {
    let frame = ethernet(&ipv4(17, &udp(53, &answer())));
    for (cut_bytes, row) in [(0, "www.org,60"), (1, "www.org,"), (16, "www.org,")] {
        let file = snapped(1, &frame, frame.len() - cut_bytes);
        check(row, &file, "dns_name, dns_ttl", row);
    }
}

/// People store these values, so they must never change.
#[test]
fn hashes_are_fixed() {
    let reply = patched(ipv4(6, &tcp(b"")), 12, "0a000002 0a000001 0050 03e8");
    for (trace, id) in [
        (capture(1, &frame()), "8214144696292690090"),
        (over_ethernet(&reply), "8214144696292690090"),
        (
            over_ethernet(&ipv6(17, &udp(9, b""))),
            "9004785452297957894",
        ),
        (b"1 1 2 1000 80 0\n".to_vec(), "8390479179538143650"),
        (b"1 2 1 80 1000 9\n".to_vec(), "8390479179538143650"),
    ] {
        check("flow_id", &trace, "flow_id", id);
    }
    check(
        "hash",
        &capture(1, &frame()),
        "hash(42), hash('a'), hash(src), hash(src, dst_port)",
        "7303731554761292656,1217125435826130210,3886459481548662715,4247022040691995716",
    );
}
