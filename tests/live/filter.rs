//! `--filter` in the kernel, beside tcpdump on the same interface.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::common::weirq;
use crate::running::{Running, until};
use crate::{PATIENT, capture_silently, enter_namespace, frame, tun, wire};

/// Each filter also passes the marks: a packet with a TTL of 2 before the others, and one with a TTL of 1 after them.
const MARKS: &str = "ip[8] <= 2";

fn mark(ttl: u8) -> Vec<u8> {
    let mut mark = frame(0);
    mark[22] = ttl;
    mark
}

const FILTERS: [&str; 14] = [
    "tcp",
    "udp port 53",
    "not tcp",
    "greater 200",
    "len = 151",
    "tcp[((tcp[12] & 0xf0) >> 2):2] = 0 and dst port 80",
    "inbound",
    "outbound and tcp",
    "vlan",
    "vlan 42 and udp",
    "vlan 7 and vlan 42",
    "not vlan",
    "ether src 02:02:02:02:02:02",
    "src net 192.0.2.0/30",
];

/// Frames whose sources differ. Every third has a tag, and every fifth has two.
fn frames() -> Vec<Vec<u8>> {
    let tagged = |number| {
        let tags: &[u8] = match number {
            _ if number % 5 == 4 => &[0x88, 0xa8, 0, 7, 0x81, 0, 0, 42],
            _ if number % 3 == 2 => &[0x81, 0, 0, 42],
            _ => &[],
        };
        let plain = frame(number);
        [&plain[..12], tags, &plain[12..]].concat()
    };
    (0..13).map(tagged).collect()
}

fn same_as_tcpdump(interface: &str, mut send: impl FnMut(&[u8])) {
    let folder = tempfile::tempdir().unwrap();
    let pcap = format!("{}/t.pcap", folder.path().display());
    let sql = "SELECT src, ttl FROM packets";
    let mut passed = Vec::new();
    for filter in FILTERS {
        let filter = format!("{MARKS} or ({filter})");
        let mut command = Command::new("tcpdump");
        command.args([
            "-p",
            "--immediate-mode",
            "-s",
            "2000",
            "-U",
            "-i",
            interface,
            "-w",
            "-",
            &filter,
        ]);
        let recording = std::fs::File::create(&pcap).unwrap();
        let tcpdump = Running::spawn(command.stdout(recording).stderr(Stdio::piped()));
        if !tcpdump
            .first_says(&["listening on", "tcpdump: no", "supported only"])
            .contains("listening on")
        {
            let refused = weirq(
                &["run", "-i", interface, "--filter", &filter, "-e", sql],
                b"",
            );
            assert_eq!(refused.status, 2, "{filter}");
            continue;
        }
        // libpcap tests its first packets outside the kernel, where it can't tell their direction.
        send(&mark(2));
        let recording_with = |part: &str| {
            until("tcpdump", || {
                let rows = weirq(&["run", "-r", &pcap, "--format", "csv", "-e", sql], b"").stdout;
                rows.contains(part).then_some(rows)
            })
        };
        recording_with(",2\n");
        let flags = ["--filter", &filter, "--format", "csv", "-e", sql];
        let run = capture_silently(interface, &[&flags[..], &PATIENT].concat());
        frames().iter().for_each(|frame| send(frame));
        send(&mark(1));
        run.prints(",1");
        run.signal(libc::SIGTERM);
        let recorded = recording_with(",1\n");
        let compared = |rows: &str| {
            let rows = rows.lines().take_while(|row| !row.ends_with(",1"));
            Vec::from_iter(rows.filter(|row| !row.ends_with(",2")).map(String::from))
        };
        let ours = compared(&run.finish().stdout);
        assert_eq!(ours, compared(&recorded), "{filter} on {interface}");
        passed.push(ours);
    }
    passed.sort();
    passed.dedup();
    assert!(
        passed.len() > 6,
        "the filters should pass different packets"
    );
}

#[test]
fn on_a_veth_and_on_loopback() {
    if enter_namespace() {
        for (sender, interface) in [("near", "far"), ("near", "near"), ("lo", "lo")] {
            let mut wire = wire(sender);
            same_as_tcpdump(interface, |frame| wire.write_all(frame).unwrap());
        }
    }
}

#[test]
fn on_any_interface_and_on_a_tun_device() {
    if enter_namespace() {
        let (mut wire, mut device) = (wire("lo"), tun("tunnel"));
        // tcpdump's recording of a tun device can't show tags.
        let mut send_bare = |frame: &[u8]| {
            if frame[12..14] == [8, 0] {
                device.write_all(&[&[0, 0], &frame[12..]].concat()).unwrap();
            }
        };
        same_as_tcpdump("tunnel", &mut send_bare);
        same_as_tcpdump("any", &mut send_bare);
        // Nor can its recording of `any` show two.
        same_as_tcpdump("any", |frame| {
            if frame[12..14] != [0x88, 0xa8] {
                wire.write_all(frame).unwrap();
            }
        });
    }
}
