//! `--filter` on files and pipes. It needs libpcap, and the comparison needs tcpdump.

use std::process::Command;

use crate::build::{MACS, MICRO, Order, before, capture, ethernet, frame, ipv4, ipv6, tcp, udp};
use crate::{common, run};

const COUNT: &str = "SELECT count(*) FROM packets";

/// A file whose packets have their numbers for times.
fn numbered(order: Order, link: u32, frames: &[Vec<u8>]) -> Vec<u8> {
    let mut file = order.header(MICRO, link);
    // tcpdump would cut each frame to the snap length.
    file.splice(16..20, order.words(&[65_535]));
    for (frame, number) in frames.iter().zip(1..) {
        file.extend(order.words(&[number, 0, frame.len() as u32, frame.len() as u32]));
        file.extend(frame);
    }
    file
}

#[test]
fn a_filter_passes_the_packets_that_it_passes_under_tcpdump() {
    if !common::has_program("tcpdump") {
        return;
    }
    let packets = [
        ipv4(6, &tcp(b"GET /")),
        ipv4(17, &udp(53, &[0; 90])),
        ipv6(6, &tcp(b"")),
        ipv4(1, &[8; 8]),
    ];
    let mut on_ethernet = Vec::from_iter(packets.iter().map(|packet| ethernet(packet)));
    for tags in [
        "8100 002a 0800",
        "88a8 0007 8100 002a 0800",
        "8847 00010140",
    ] {
        on_ethernet.push(before(&format!("{MACS} {tags}"), &packets[0]));
    }
    let on_loopback = |order: Order| {
        let framed = |packet: &Vec<u8>| {
            [
                order.words(&[if packet[0] == 0x60 { 30 } else { 2 }]),
                packet.clone(),
            ]
            .concat()
        };
        numbered(order, 0, &packets.each_ref().map(framed))
    };
    let files = [
        numbered(Order::Little, 1, &on_ethernet),
        numbered(Order::Little, 101, &packets),
        on_loopback(Order::Little),
        on_loopback(Order::Big),
    ];
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for file in files {
        std::fs::write(&path, &file).unwrap();
        for filter in [
            "",
            "tcp",
            "ip6",
            "not ip",
            "port 53 or 80",
            "greater 100",
            "tcp[((tcp[12] & 0xf0) >> 2):4] = 0x47455420",
            "vlan",
            "vlan 42 and tcp",
            "vlan and vlan 42",
            "tcp or (vlan and tcp)",
            "mpls and tcp",
            "ether src 02:00:00:00:00:aa",
            "inbound",
            "net 10.0.0.0/8 and icmp",
        ] {
            let theirs = Command::new("tcpdump")
                .args(["-ttnq", "-r"])
                .arg(&path)
                .arg(filter)
                .output()
                .unwrap();
            let printed = String::from_utf8(theirs.stdout).unwrap();
            let numbers = Vec::from_iter(
                printed
                    .lines()
                    .filter_map(|line| Some(line.split_once(".000000")?.0)),
            );
            let status = if theirs.status.success() { 0 } else { 2 };
            let ours = run(
                &file,
                "SELECT epoch_ns(ts) / 1000000000 FROM packets",
                &["--filter", filter],
            );
            assert_eq!(
                (ours.status, ours.rows()),
                (status, numbers),
                "{filter}\n{}",
                ours.stderr
            );
        }
    }
}

#[test]
fn each_interface_of_a_pcapng_file_is_filtered_by_its_own_link_type() {
    if !common::has_program("tcpdump") {
        return;
    }
    let order = Order::Big;
    let blocks = [
        order.opening(),
        order.interface(101, 0, None, None),
        order.enhanced(1, 1, &ipv4(17, &udp(53, b""))),
        order.enhanced(0, 2, &frame()),
        order.enhanced(1, 3, &ipv4(6, &tcp(b""))),
    ];
    run(
        &blocks.concat(),
        "SELECT frame, iface, dst_port FROM packets",
        &["--filter", "tcp"],
    )
    .expect_clean("two links", &["1,0,80", "2,1,80"]);
}

#[test]
fn a_wrong_filter_is_refused_before_any_output_is_made() {
    if !common::has_program("tcpdump") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    for (trace, filter, message) in [
        ("-", "tcp prot 80", "syntax error"),
        ("data/sample.pcap", "port nonsense", "unknown port"),
        ("data/sample.tcp", "tcp", "text trace"),
    ] {
        let args = [
            "run",
            "-r",
            trace,
            "--filter",
            filter,
            "-e",
            COUNT,
            "-o",
            out.to_str().unwrap(),
        ];
        common::weirq(&args, &capture(1, &frame())).expect(2, &[], message);
        assert!(!out.exists(), "{filter}");
    }
}
