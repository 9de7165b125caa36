//! What a capture gives, and how it starts and ends.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use etherparse::PacketBuilder;
use serde_json::Value;

use crate::common::weirq;
use crate::running::{Running, until};
use crate::{PATIENT, READ, capture, capture_silently, enter_namespace, frame, ip, wire};

fn same_as_tcpdump(sender: &str, receiver: &str) {
    const BURST: u64 = 2_000;
    const PACKETS: u64 = 50 * BURST;
    let folder = tempfile::tempdir().unwrap();
    let [live, recorded, pcap] =
        ["live", "recorded", "t.pcap"].map(|name| format!("{}/{name}", folder.path().display()));
    let mut wire = wire(sender);
    let flags =
        format!("-i {receiver} -c {PACKETS} -s 1600 -B 400000 --time-stamp-precision nano -w -");
    let mut tcpdump = Command::new("tcpdump");
    let tcpdump = Running::spawn(
        tcpdump
            .args(flags.split(' '))
            .stdout(File::create(&pcap).unwrap())
            .stderr(Stdio::piped()),
    );
    tcpdump.says("listening on");
    let marks = "CREATE VIEW marks AS SELECT ttl FROM packets WHERE ttl = 1";
    let run = capture_silently(
        receiver,
        &[
            &["-q", "queries/standard", "-e", marks, "-o", &live],
            &PATIENT[..],
        ]
        .concat(),
    );

    // Each burst fits the ring, and its last packet is seen before the next starts.
    for burst in 0..PACKETS / BURST {
        (1..BURST).for_each(|at| wire.write_all(&frame(burst * BURST + at)).unwrap());
        let mut mark = frame(0);
        mark[22] = 1;
        wire.write_all(&mark).unwrap();
        until("a burst", || {
            (rows(&Path::new(&live).join("marks.csv")).len() as u64 > burst).then_some(())
        });
    }
    run.signal(libc::SIGINT);
    let told = run.finish().stderr;
    assert!(told.contains(&format!("{PACKETS} packets in")), "{told}");
    tcpdump.finish();
    assert_eq!(
        weirq(
            &[
                "run",
                "-r",
                &pcap,
                "-q",
                "queries/standard",
                "-o",
                &recorded
            ],
            b""
        )
        .status,
        0
    );

    let files = Vec::from_iter(
        std::fs::read_dir(recorded)
            .unwrap()
            .map(|entry| entry.unwrap()),
    );
    assert_eq!(files.len(), 8);
    for file in files {
        let (wanted, found) = (
            rows(&file.path()),
            rows(&Path::new(&live).join(file.file_name())),
        );
        assert!(
            !wanted.is_empty() && wanted == found,
            "{:?} differs\n{told}",
            file.file_name()
        );
    }
}

/// The rows of a CSV file without their first cell, which in each standard query is its only time.
fn rows(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap();
    let mut rows = Vec::from_iter(
        text.lines()
            .skip(1)
            .map(|row| row.split_once(',').unwrap_or_default().1.to_owned()),
    );
    rows.sort();
    rows
}

#[test]
fn loopback_gives_the_same_rows_as_tcpdump_s_recording() {
    if enter_namespace() {
        same_as_tcpdump("lo", "lo");
    }
}

#[test]
fn a_veth_pair_gives_the_same_rows_as_tcpdump_s_recording() {
    if enter_namespace() {
        same_as_tcpdump("near", "far");
    }
}

#[test]
fn several_sockets_give_each_packet_once_and_each_flow_in_order() {
    const PACKETS: u64 = 600;
    if !enter_namespace() {
        return;
    }
    let sql = "SELECT frame, tcp_seq, flow_id FROM packets";
    let flags = [
        "--fanout",
        "4",
        "-c",
        &PACKETS.to_string(),
        "--format",
        "json",
        "-e",
        sql,
    ];
    let run = capture_silently("far", &[&flags[..], &PATIENT[..]].concat());
    let sockets = std::fs::read_to_string("/proc/thread-self/net/packet").unwrap();
    assert_eq!(sockets.lines().skip(1).count(), 4);

    let mut wire = wire("near");
    for number in 0..PACKETS {
        let mut ends = [
            ([192, 0, 2, (number % 31) as u8], 4000),
            ([198, 51, 100, 1], 80),
        ];
        ends.rotate_left(number as usize % 2);
        let [(src, src_port), (dst, dst_port)] = ends;
        let mut frame = Vec::new();
        PacketBuilder::ethernet2([2; 6], [6; 6])
            .ipv4(src, dst, 64)
            .tcp(src_port, dst_port, number as u32, 512)
            .write(&mut frame, &[])
            .unwrap();
        wire.write_all(&frame).unwrap();
    }

    let mut by_flow = std::collections::BTreeMap::<u64, Vec<u64>>::new();
    for (line, frame) in run.finish().stdout.lines().zip(1..) {
        let row: Value = serde_json::from_str(line).unwrap();
        assert_eq!(row["frame"], frame);
        let flow = by_flow.entry(row["flow_id"].as_u64().unwrap()).or_default();
        flow.push(row["tcp_seq"].as_u64().unwrap());
    }
    assert!(by_flow.len() == 31 && by_flow.values().all(|numbers| numbers.is_sorted()));
    let mut all = Vec::from_iter(by_flow.into_values().flatten());
    all.sort();
    assert_eq!(all, Vec::from_iter(0..PACKETS));
}

#[test]
fn vlan_tags_that_the_kernel_strips_are_put_back() {
    if !enter_namespace() {
        return;
    }
    let sql = "SELECT vlan, len, dst_port FROM udp";
    let run = capture_silently(
        "far",
        &[
            &["--promiscuous", "-c", "3", "--format", "csv", "-e", sql],
            &PATIENT[..],
        ]
        .concat(),
    );
    let (mut wire, plain) = (wire("near"), frame(0));
    for tags in [
        &[][..],
        &[0x81, 0, 0xa0, 42],
        &[0x88, 0xa8, 0, 7, 0x81, 0, 0, 42],
    ] {
        wire.write_all(&[&plain[..12], tags, &plain[12..]].concat())
            .unwrap();
    }
    assert_eq!(
        run.finish().stdout,
        "vlan,len,dst_port\n,42,53\n42,46,53\n7,50,53\n"
    );
}

#[test]
fn any_sees_each_interface_and_a_quiet_window_closes_by_the_clock() {
    if !enter_namespace() {
        return;
    }
    let sql = "SELECT iface, count(*) AS n FROM TUMBLE(udp, ts, INTERVAL '100 milliseconds') GROUP BY window_start, iface";
    let run = capture_silently(
        "any",
        &[
            "--tuner",
            "off",
            "--lateness",
            "2s",
            "--format",
            "csv",
            "-e",
            sql,
        ],
    );
    for name in ["lo", "near"] {
        wire(name).write_all(&frame(0)).unwrap();
    }
    run.prints("1,1");
    run.signal(libc::SIGINT);
    assert_eq!(
        run.finish()
            .stdout
            .lines()
            .filter(|row| row.ends_with(",1"))
            .count(),
        3
    );
}

#[test]
fn a_stop_keeps_the_packets_that_were_just_captured() {
    if !enter_namespace() {
        return;
    }
    let run = capture_silently(
        "far",
        &[&["-e", "SELECT count(*) AS n FROM packets"], &PATIENT[..]].concat(),
    );
    let mut wire = wire("near");
    (0..100).for_each(|number| wire.write_all(&frame(number)).unwrap());
    run.signal(libc::SIGINT);
    assert_eq!(run.finish().stdout, "{\"n\":100}\n");
}

#[test]
fn an_unknown_or_downed_interface_gets_its_remedy() {
    if !enter_namespace() {
        return;
    }
    let count = ["-e", "SELECT count(*) AS n FROM packets", "--tuner", "off"];
    let run = capture("far", &count);
    run.address();
    wire("near").write_all(&frame(0)).unwrap();
    run.reaches(READ, 1);
    assert!(ip("link set far down"));
    let went_down = run.wait();
    assert_eq!(went_down.stdout, "{\"n\":1}\n");
    for (ran, remedy) in [
        (went_down, "ip link set far up"),
        (capture("far", &count).wait(), "ip link set far up"),
        (capture("absent", &count).wait(), "ip -brief link"),
    ] {
        assert!(
            ran.status == 1 && ran.stderr.contains(remedy),
            "{}",
            ran.stderr
        );
    }
}
