//! Link types, tags and labels.

use crate::build::*;
use crate::run;

/// An LLC header that announces IPv4.
const SNAP: &str = "aaaa03 000000 0800";

/// Checks that the packet gives `row` in each case, which is a link type and the headers to put before the packet.
/// They are in hexadecimal, where MACS, SNAP and WIFI stand for common runs of bytes.
fn check(packet: &[u8], row: &str, cases: &[(u32, &str)]) {
    for (link, header) in cases {
        let wifi = "0000 0200000000cc 0200000000aa 0200000000bb 0000";
        let bytes = header
            .replace("MACS", MACS)
            .replace("SNAP", SNAP)
            .replace("WIFI", wifi);
        run(
            &capture(*link, &before(&bytes, packet)),
            "SELECT src, dst_port, payload FROM tcp",
            &[],
        )
        .expect_clean(&format!("{link} {header}"), &[row]);
    }
}

#[test]
fn ipv4_is_found_under_each_link() {
    let cases = [
        (1, "MACS 0800"),
        (0x2400_0001, "MACS 0800"),
        (1, "MACS 8100 0005 0800"),
        (1, "MACS 88a8 0005 8100 0006 0800"),
        (1, "MACS 9100 0005 8100 0006 0800"),
        (1, "MACS 9200 0005 8100 0006 0800"),
        (1, "MACS 9300 0005 0800"),
        (1, "MACS 8870 SNAP"),
        (1, "MACS 8100 0005 8870 060603"),
        (1, "MACS 8847 00001040 00002140"),
        (1, "MACS 8847 00001140 00000000 MACS 0800"),
        (1, "MACS 8864 1100 0001 002d 0021"),
        (1, "MACS 0033 SNAP"),
        (0, "02000000"),
        (0, "00000002"),
        (0, "00000200"),
        (0, "0f000800"),
        (0, "00080000"),
        (0, "ff030021"),
        (108, "00000002"),
        (9, "ff03 0021"),
        (9, "21"),
        (50, "ff03 0021"),
        (51, "1100 0001 002d 0021"),
        (104, "0f00 0800"),
        (10, "50 MACS SNAP"),
        (12, ""),
        (101, ""),
        (228, ""),
        (113, "0000 0001 0006 0200000000aa0000 0800"),
        (276, "0800 0000 00000002 0001 00 06 0200000000aa0000"),
        (105, "0801 WIFI SNAP"),
        (105, "8801 WIFI 0000 SNAP"),
        (105, "0803 WIFI 0200000000dd SNAP"),
        (127, "0000 0800 00000000 0801 WIFI SNAP"),
        (127, "0000 0900 02000000 20 8801 WIFI 0000 0000 SNAP"),
        (192, "0000 0800 69000000 0801 WIFI SNAP"),
    ];
    check(&ipv4(6, &tcp(b"abc")), "10.0.0.1,80,616263", &cases);
}

#[test]
fn ipv6_is_found_under_each_link() {
    let cases = [
        (1, "MACS 86dd"),
        (1, "MACS 8847 00002140"),
        (1, "MACS 8100 0005 8864 1100 0001 0041 0057"),
        (0, "18000000"),
        (0, "1c000000"),
        (0, "1e000000"),
        (0, "17000000"),
        (0, "000086dd"),
        (108, "00000018"),
        (101, ""),
        (229, ""),
        (113, "0000 0304 0000 0000000000000000 86dd"),
    ];
    check(&ipv6(6, &tcp(b"abc")), "2001:db8::1,80,616263", &cases);
}

#[test]
fn ethernet_in_mpls_is_found_with_or_without_a_control_word() {
    let packets = [
        ("0800", ipv4(6, &tcp(b"abc")), "10.0.0.1,80,616263"),
        ("86dd", ipv6(6, &tcp(b"abc")), "2001:db8::1,80,616263"),
    ];
    for (ether_type, packet, row) in packets {
        let mut headers = Vec::new();
        // The destinations start as a control word, an associated channel, IPv4 and IPv6 do, and as none does.
        for dst in ["00000c", "020000", "10604b", "45a6d9", "6805ca", "ffffff"] {
            for control_word in ["", "00000000", "00000107"] {
                for tag in ["", "8100 0005"] {
                    let frame = format!("{dst}000001 001b21000002 {tag} {ether_type}");
                    headers.push(format!("{MACS} 8847 00001140 {control_word} {frame}"));
                }
            }
        }
        let frames = headers.iter().map(|header| (0, before(header, &packet)));
        run(
            &timed(frames),
            "SELECT src, dst_port, payload FROM tcp",
            &[],
        )
        .expect_clean(ether_type, &vec![row; headers.len()]);
    }
}

#[test]
fn an_address_in_mpls_is_not_taken_for_an_ether_type() {
    let label = "MACS 8847 00001140";
    let v4 = patched(ipv4(6, &tcp(b"abc")), 12, "08004500 001d0002");
    check(&v4, "8.0.69.0,80,616263", &[(1, label)]);
    let v6 = patched(ipv6(6, &tcp(b"abc")), 12, "08004500 0031");
    let v6_row = "2001:db8:800:4500:31::1,80,616263";
    check(&v6, v6_row, &[(1, label)]);
    let header = format!("{label} 00000000 0200000000bb 020008004500 86dd");
    check(&v6, v6_row, &[(1, &header)]);
}

/// NFLOG headers, less their family, that end with the start of a payload of 43 bytes: little-endian, then big-endian.
/// Before it are the EtherType, a prefix that needs padding and a nested attribute.
const NFLOG: [&str; 2] = [
    "000001 0800 0100 0800 0100 0700 0a00 696e0000 0400 1480 2f00 0900",
    "000001 0008 0001 0800 0100 0007 000a 696e0000 0004 8014 002f 0009",
];

#[test]
fn nflog_is_read_in_either_byte_order() {
    for header in NFLOG {
        let (inet, bridge) = (format!("02{header}"), format!("07{header}"));
        let padded = [ipv4(6, &tcp(b"abc")), vec![0]].concat();
        let cases = [(239, &*inet), (239, &*bridge)];
        check(&padded, "10.0.0.1,80,616263", &cases);
    }
    let cases = [(239, "0a000001 4300 0900"), (239, "0a000001 0043 0009")];
    check(&ipv6(6, &tcp(b"abc")), "2001:db8::1,80,616263", &cases);
}

/// A PKTAP header of `len_bytes`, for a record of this type and a frame of this link type.
fn pktap(order: Order, len_bytes: u32, record_type: u32, link: u32) -> Vec<u8> {
    let mut header = order.words(&[len_bytes, record_type, link]);
    header.resize(len_bytes as usize, 0);
    header
}

#[test]
fn pktap_gives_the_link_type_of_each_frame() {
    let packet = ipv4(6, &tcp(b""));
    for (link, order, len_bytes, inner_link, inner, src_mac) in [
        (258, Order::Little, 108, 1, frame(), "02:00:00:00:00:aa"),
        (258, Order::Big, 108, 1, frame(), "02:00:00:00:00:aa"),
        (258, Order::Little, 156, 12, packet.clone(), ""),
        (149, Order::Little, 108, 0, before("02000000", &packet), ""),
    ] {
        let frame = [pktap(order, len_bytes, 1, inner_link), inner].concat();
        let sql = "SELECT dst_port, src_mac FROM tcp";
        run(&capture(link, &frame), sql, &[]).expect_clean(sql, &[&format!("80,{src_mac}")]);
    }
}

#[test]
fn a_header_that_announces_no_packet_gives_no_addresses() {
    for (link, header) in [
        (258, pktap(Order::Little, 108, 0, 12)),
        (258, pktap(Order::Little, 12, 1, 12)),
        (149, Vec::new()),
        (239, hex("02000001 0000 0100")),
        (239, hex("02000001 2f00 0a00")),
        (239, hex("07000001 2f00 0900")),
        (1, hex(&format!("{MACS} 8847 00001140 10000007"))),
    ] {
        let file = capture(link, &[header, ipv4(6, &tcp(b"abc"))].concat());
        run(&file, "SELECT count(src) FROM packets", &[]).expect(0, &["0"], "no frame was IP");
    }
}

#[test]
fn a_link_header_may_be_cut_anywhere() {
    for (link, header) in [
        (239, hex(&format!("07{}", NFLOG[0]))),
        (258, pktap(Order::Little, 108, 1, 12)),
        (
            1,
            hex(&format!("{MACS} 8847 00001140 {MACS} 8100 0005 0800")),
        ),
        (276, hex("0800 0000 00000002 0001 00 06 0200000000aa0000")),
    ] {
        let frame = [header, ipv4(6, &tcp(b"abc"))].concat();
        let mut file = Order::Little.header(MICRO, link);
        for captured in 0..=frame.len() {
            file.extend(snapped(link, &frame, captured).split_off(24));
        }
        let sql = "SELECT count(*), count(dst_port), min(iface) = max(iface) FROM packets";
        run(&file, sql, &[]).expect_clean(sql, &[&format!("{},20,true", frame.len() + 1)]);
    }
}

#[test]
fn a_cooked_header_of_version_2_gives_the_interface() {
    let header = "0800 0000 00010002 0001 00 06 0200000000aa0000";
    let frame = before(header, &ipv4(6, &tcp(b"")));
    let order = Order::Little;
    let pcapng = [
        order.opening(),
        order.interface(276, 0, None, None),
        order.enhanced(1, 0, &frame),
    ];
    for file in [capture(276, &frame), pcapng.concat()] {
        run(&file, "SELECT iface FROM packets", &[]).expect_clean("iface", &["65538"]);
    }
}

#[test]
fn the_user_is_told_only_if_no_frame_was_ip() {
    let arp = before(&format!("{MACS} 0806"), &[0; 28]);
    for (file, is_told) in [
        (capture(1, &arp), true),
        (timed([(0, arp.clone()), (1, frame())]), false),
        (timed([]), false),
        (capture(220, &arp), false),
    ] {
        let ran = run(&file, "SELECT count(*) FROM tcp", &[]);
        let says_so = ran.stderr.contains("no frame was IP");
        assert_eq!((ran.status, says_so), (0, is_told), "{}", ran.stderr);
    }
}

#[test]
fn link_columns_come_from_the_outermost_header() {
    let wifi =
        |control| format!("{control} 0000 020000000001 020000000002 020000000003 0000 {SNAP}");
    for (link, header, row) in [
        (
            1,
            format!("{MACS} 88a8 e005 8100 0006 0800"),
            "5,02:00:00:00:00:aa,02:00:00:00:00:bb,4",
        ),
        (
            1,
            format!("{MACS} 0806"),
            ",02:00:00:00:00:aa,02:00:00:00:00:bb,",
        ),
        (
            113,
            "0000 0001 0006 0200000000aa0000 0800".into(),
            ",02:00:00:00:00:aa,,4",
        ),
        (105, wifi("0801"), ",02:00:00:00:00:02,02:00:00:00:00:03,4"),
        (105, wifi("0802"), ",02:00:00:00:00:03,02:00:00:00:00:01,4"),
        (105, wifi("0841"), ",02:00:00:00:00:02,02:00:00:00:00:03,"),
        (101, String::new(), ",,,4"),
    ] {
        let file = capture(link, &before(&header, &ipv4(6, &tcp(b""))));
        run(
            &file,
            "SELECT vlan, src_mac, dst_mac, ip_version FROM packets",
            &[],
        )
        .expect_clean(&header, &[row]);
    }
}

#[test]
fn an_unknown_link_type_is_named() {
    run(&capture(220, &frame()), "SELECT len, src FROM packets", &[]).expect(
        0,
        &["57,"],
        "link type 220",
    );
}
