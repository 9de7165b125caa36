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
