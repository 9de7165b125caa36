//! Copies of packets, with and without `--dedup`.

use crate::build::*;
use crate::run;

/// A frame whose IPv4 header has this id.
fn numbered(id: u32) -> Vec<u8> {
    patched(frame(), 18, &format!("{id:04x}"))
}

#[test]
fn a_copy_is_the_same_ip_packet_within_a_millisecond() {
    let packet = ipv4(6, &tcp(b"abc"));
    let tagged = before(&format!("{MACS} 8100 0005 0800"), &packet);
    let routed = ethernet(&patched(packet, 8, "3f 06 1234"));
    for (case, time_us, second, row) in [
        ("same", 1000, frame(), "1"),
        ("tagged", 10, tagged, "1"),
        ("routed", 10, routed, "1"),
        ("later", 1001, frame(), "2"),
        ("another id", 10, numbered(2), "2"),
        ("other data", 10, ethernet(&ipv4(6, &tcp(b"abd"))), "2"),
    ] {
        let file = timed([(0, frame()), (time_us, second)]);
        run(&file, "SELECT count(*) FROM tcp", &["--dedup"]).expect_clean(case, &[row]);
    }
}

#[test]
fn copies_are_counted_and_the_other_frames_keep_their_numbers() {
    let arp = before(&format!("{MACS} 0806"), &[0; 28]);
    let file = timed((0..).zip([frame(), frame(), arp.clone(), arp, numbered(2)]));
    run(&file, "SELECT frame FROM packets", &["--dedup"]).expect(
        0,
        &["1", "3", "4", "5"],
        "which --dedup dropped",
    );
}

#[test]
fn copies_in_different_tunnels_are_found_by_their_inner_packets() {
    let in_vxlan = |vni| {
        let contents = before(&format!("08000000 0000{vni}00"), &frame());
        ethernet(&ipv4(17, &udp(4789, &contents)))
    };
    let file = timed([(0, in_vxlan("01")), (1, in_vxlan("02"))]);
    for (flags, row) in [(&["--dedup"][..], "2"), (&["--dedup", "--inner"], "1")] {
        run(&file, "SELECT count(*) FROM packets", flags).expect(0, &[row], "");
    }
}

#[test]
fn the_user_is_told_when_copies_are_common() {
    for (case, originals, copies, is_told) in [
        ("a mirror port", 10, 10, true),
        ("too few copies", 2, 2, false),
        ("too small a share", 40, 3, false),
        ("a flood of one packet", 1, 20, false),
    ] {
        let ids = (0..originals).chain((0..originals).cycle().take(copies));
        let file = timed((0..).zip(ids.map(numbered)));
        let ran = run(&file, "SELECT count(*) FROM tcp", &[]);
        ran.expect(0, &[&(originals as usize + copies).to_string()], "");
        let says_so = ran.stderr.contains("--dedup drops the copies");
        assert_eq!(says_so, is_told, "{case}\n{}", ran.stderr);
    }
}
