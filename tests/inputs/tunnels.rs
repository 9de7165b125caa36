//! Tunnels, with and without `--inner`. The outer packets go from 172.16.0.1 to 172.16.0.2.

use crate::build::*;
use crate::run;

const GRE: u8 = 47;
const VXLAN: &str = "08000000 00002a00";

/// An outer IPv4 packet in an Ethernet frame, on VLAN 9 and with link addresses of its own.
fn outer(proto: u8, body: &[u8]) -> Vec<u8> {
    let ip = patched(ipv4(proto, body), 12, "ac100001 ac100002");
    before("0200000000dd 0200000000cc 8100 0009 0800", &ip)
}

fn over_udp(port: u16, header: &str, contents: &[u8]) -> Vec<u8> {
    outer(17, &udp(port, &before(header, contents)))
}

fn over_gre(header: &str, contents: &[u8]) -> Vec<u8> {
    outer(GRE, &before(header, contents))
}

fn packet() -> Vec<u8> {
    ipv4(6, &tcp(b"abc"))
}

#[track_caller]
fn check_inner(frame: &[u8], columns: &str, row: &str) {
    let sql = format!("SELECT {columns} FROM packets");
    run(&capture(1, frame), &sql, &["--inner"]).expect_clean(&format!("{frame:02x?}"), &[row]);
}

/// A frame of each form of tunnel that holds [`packet`], with its `tunnel` and `tunnel_id`.
fn every_tunnel() -> Vec<(Vec<u8>, &'static str)> {
    let (ip, frame) = (packet(), frame());
    let erspan_3 = |flags| format!("1000 22eb 00000001 2000 0007 00000000 0000 {flags}");
    let gtp_extensions = "34ff 003b 00000007 000000 85 01 1000 40 02 000000000000 00";
    vec![
        (over_udp(4789, VXLAN, &frame), "vxlan,42"),
        (over_udp(8472, VXLAN, &frame), "vxlan,42"),
        (over_udp(4789, "88001234 00002a00", &frame), "vxlan,42"),
        (over_udp(4790, "0c000001 00002a00", &ip), "vxlan,42"),
        (over_udp(4790, "0c000003 00002a00", &frame), "vxlan,42"),
        (over_udp(6081, "0000 6558 00002a00", &frame), "geneve,42"),
        (
            over_udp(6081, "0200 0800 00002a00 01020301 00000000", &ip),
            "geneve,42",
        ),
        (over_udp(2152, "30ff 002b ffffffff", &ip), "gtp,4294967295"),
        (over_udp(2152, "32ff 002f 00000007 000100 85", &ip), "gtp,7"),
        (over_udp(2152, gtp_extensions, &ip), "gtp,7"),
        (over_gre("0000 0800", &ip), "gre,"),
        (
            over_gre("b000 0800 00000000 00000007 00000001", &ip),
            "gre,7",
        ),
        (
            over_gre("4000 0800 00000000 08000004 0a000009 00000000", &ip),
            "gre,",
        ),
        (over_gre("2000 6558 00002a01", &frame), "gre,10753"),
        (over_gre("0000 8847 00001140", &ip), "gre,"),
        (
            over_gre("3081 880b 002f 0007 00000001 00000001 ff03 0021", &ip),
            "gre,7",
        ),
        (over_gre("0000 88be", &frame), "erspan,"),
        (
            over_gre("1000 88be 00000001 1005 1807 00000000", &frame),
            "erspan,7",
        ),
        (over_gre(&erspan_3("0000"), &frame), "erspan,7"),
        (
            over_gre(&erspan_3("0801 0000000000000000"), &ip),
            "erspan,7",
        ),
        (outer(4, &ip), "ip,"),
    ]
}

#[test]
fn each_tunnel_is_opened() {
    for (frame, tunnel) in every_tunnel() {
        let row = format!(
            "{tunnel},172.16.0.1,172.16.0.2,10.0.0.1,80,616263,43,,{}",
            frame.len()
        );
        let columns =
            "tunnel, tunnel_id, outer_src, outer_dst, src, dst_port, payload, ip_len, vlan, len";
        check_inner(&frame, columns, &row);
    }
}

#[test]
fn without_the_flag_a_tunnel_is_only_named() {
    for (frame, tunnel) in every_tunnel() {
        let sql = "SELECT tunnel, tunnel_id, outer_src, src, vlan, src_mac FROM packets";
        let row = format!("{tunnel},172.16.0.1,172.16.0.1,9,02:00:00:00:00:cc");
        run(&capture(1, &frame), sql, &[]).expect(0, &[&row], "");
    }
}

#[test]
fn the_user_is_told_of_tunnels_that_were_not_opened() {
    let tunnelled = capture(1, &over_udp(4789, VXLAN, &frame()));
    for (file, flags, row, is_told) in [
        (&tunnelled, &[][..], "0", true),
        (&tunnelled, &["--inner"], "1", false),
        (&capture(1, &frame()), &[], "1", false),
    ] {
        let ran = run(file, "SELECT count(*) FROM tcp", flags);
        ran.expect(0, &[row], "");
        assert_eq!(ran.stderr.contains("--inner"), is_told, "{}", ran.stderr);
    }
}

#[test]
fn link_columns_are_those_of_the_inner_frame() {
    let tagged = before(&format!("{MACS} 8100 0005 0800"), &packet());
    let arp = before(&format!("{MACS} 0806"), &[0; 28]);
    for (frame, row) in [
        (
            over_udp(4789, VXLAN, &tagged),
            "5,02:00:00:00:00:aa,2048,10.0.0.1,6",
        ),
        (over_udp(4789, VXLAN, &arp), ",02:00:00:00:00:aa,2054,,"),
        (outer(41, &ipv6(6, &tcp(b""))), ",,34525,2001:db8::1,6"),
    ] {
        check_inner(&frame, "vlan, src_mac, ethertype, src, proto", row);
    }
}

#[test]
fn a_tunnel_can_run_over_ipv6() {
    let frame = ethernet(&ipv6(4, &packet()));
    check_inner(&frame, "outer_dst, dst", "2001:db8::2,10.0.0.2");
}

#[test]
fn eight_nested_tunnels_are_opened_and_the_outermost_is_named() {
    for (depth, row) in [
        (2, "gre,172.16.0.1,6"),
        (8, "gre,172.16.0.1,6"),
        (9, "gre,172.16.0.1,4"),
    ] {
        let contents = (1..depth).fold(packet(), |inner, _| ipv4(4, &inner));
        check_inner(
            &over_gre("0000 0800", &contents),
            "tunnel, outer_src, proto",
            row,
        );
    }
}

#[test]
fn what_is_no_tunnel_header_leaves_the_outer_packet() {
    for frame in [
        over_udp(4789, "", b"hello, this is no tunnel at all"),
        over_udp(4789, VXLAN, b"short"),
        over_udp(4790, "0c000009 00002a00", &packet()),
        over_udp(6081, "4000 6558 00002a00", &frame()),
        over_udp(6081, "3f00 6558 00002a00", &frame()),
        over_udp(2152, "3201 0004 00000000 00010000", &packet()),
        over_udp(2152, "34ff 002f 00000007 000000 85 00", &packet()),
        over_gre("0002 0800", &packet()),
        over_gre("0000 2001", &packet()),
        over_gre("2081 880b 0000 0007 00000001", b""),
        outer(4, &[0; 40]),
    ] {
        check_inner(&frame, "tunnel, outer_src, src, vlan", ",,172.16.0.1,9");
    }
}

#[test]
fn an_inner_packet_ends_with_the_outer_one() {
    let overlong = patched(packet(), 2, "0400");
    let padded = [outer(4, &overlong), vec![0xee; 30]].concat();
    check_inner(&padded, "ip_len, payload_len, payload", "43,3,616263");
}

#[test]
fn a_tunnel_may_be_cut_anywhere() {
    let mut file = Order::Little.header(MICRO, 1);
    let mut count = 0;
    for (frame, _) in every_tunnel() {
        for captured in 0..=frame.len() {
            file.extend(Order::Little.words(&[1, 0, captured as u32, frame.len() as u32]));
            file.extend(&frame[..captured]);
            count += 1;
        }
    }
    let sql = "SELECT *, ethertype, tunnel, tunnel_id, outer_src FROM packets";
    let ran = run(&file, sql, &["--inner"]);
    assert_eq!((ran.status, ran.rows().len()), (0, count));
    assert!(!ran.warns_of_fault(), "{}", ran.stderr);
}
