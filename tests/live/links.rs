//! Links other than plain Ethernet, frames over the MTU, and a link that is silent.

use std::io::Write;

use crate::{PATIENT, capture_silently, enter_namespace, frame, ip, tun, wire};

#[test]
fn a_tun_device_s_packets_are_decoded_by_the_kernel_s_protocol() {
    if !enter_namespace() {
        return;
    }
    let mut device = tun("tunnel");
    let packet = &frame(0)[14..];
    for interface in ["tunnel", "any"] {
        let flags = [
            "-c",
            "3",
            "--format",
            "csv",
            "-e",
            "SELECT ethertype, len, dst_port FROM packets",
        ];
        let run = capture_silently(interface, &[&flags[..], &PATIENT].concat());
        // IPv4, an MPLS label, and a protocol for experiments whose data looks like IPv4.
        for start in [&[8, 0][..], &[0x88, 0x47, 0, 1, 1, 64], &[0x88, 0xb5]] {
            device
                .write_all(&[&[0, 0], start, packet].concat())
                .unwrap();
        }
        assert_eq!(
            run.finish().stdout,
            "ethertype,len,dst_port\n2048,28,53\n34887,32,53\n34997,28,\n"
        );
    }
}

#[test]
fn a_frame_over_the_mtu_draws_a_warning() {
    if !enter_namespace() {
        return;
    }
    // A tun device takes a packet of any size, as one with offload does.
    let mut device = tun("tunnel");
    assert!(ip("link set tunnel mtu 1400"));
    for (bytes, is_told) in [(1_400, false), (1_401, true)] {
        let run = capture_silently("any", &["-c", "1", "-e", "SELECT len FROM packets"]);
        device
            .write_all(&[&[0, 0, 0x88, 0xb5][..], &vec![0; bytes]].concat())
            .unwrap();
        let told = run.finish().stderr;
        assert_eq!(
            told.contains("tunnel gives frames larger than its MTU of 1400"),
            is_told,
            "{told}"
        );
    }
}

#[test]
fn a_link_that_is_dead_from_the_start_has_empty_windows() {
    if !enter_namespace() {
        return;
    }
    let sql = "SELECT count(*) AS n, covered() = 1 AS is_whole
        FROM TUMBLE(packets, ts, INTERVAL '200 milliseconds', fill => true) GROUP BY window_start";
    let run = capture_silently("far", &["--format", "csv", "-e", sql]);
    run.prints("0,true");
    wire("near").write_all(&frame(0)).unwrap();
    run.prints("1,true");
    run.signal(libc::SIGTERM);
    let rows = run.finish().stdout;
    assert!(rows.starts_with("n,is_whole\n0,false\n"), "{rows}");
}
