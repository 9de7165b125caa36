//! Capture from interfaces. Each test moves its thread into a new network namespace first, so nothing is sent or
//! captured anywhere else. That takes root, `ip` and `tcpdump`; without them the tests skip, unless CI is set.

#![cfg(target_os = "linux")]

mod common;
#[path = "cli/running.rs"]
mod running;

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::path::Path;
use std::process::{Command, Stdio};

use common::weirq;
use etherparse::PacketBuilder;
use running::{Running, until};
use serde_json::Value;

const READ: &str = "weirq_packets_read_total";

/// Settings under which a busy machine loses nothing.
const PATIENT: [&str; 6] = ["--tuner", "off", "--buffer", "200k", "--lateness", "10m"];

fn ip(args: &str) -> bool {
    Command::new("ip")
        .args(args.split(' '))
        .status()
        .is_ok_and(|status| status.success())
}

/// Enters a namespace with a loopback and the veth pair `near` and `far`, on which the kernel sends nothing itself.
fn enter_namespace() -> bool {
    // SAFETY: no memory is involved. Only this thread moves, and the processes that it starts.
    let is_ready = unsafe { libc::unshare(libc::CLONE_NEWNET) } == 0
        && Command::new("tcpdump").arg("--version").output().is_ok()
        && ip("link add near type veth peer name far");
    if !is_ready {
        let needs = "capture tests need root, ip, tcpdump and veth interfaces";
        assert!(std::env::var_os("CI").is_none(), "{needs}");
        // The test harness would hide `eprintln!`.
        std::io::stderr()
            .write_all(format!("skipped: {needs}\n").as_bytes())
            .unwrap();
        return false;
    }
    for name in ["near", "far"] {
        // This fails only where there is no IPv6 to silence.
        ip(&format!("link set {name} addrgenmode none"));
    }
    assert!(
        ["lo", "near", "far"]
            .iter()
            .all(|name| ip(&format!("link set {name} up")))
    );
    for name in ["near", "far"] {
        let shown = || {
            Command::new("ip")
                .args(["link", "show", name])
                .output()
                .unwrap()
                .stdout
        };
        until("the link", || {
            String::from_utf8(shown())
                .unwrap()
                .contains("state UP")
                .then_some(())
        });
    }
    true
}

/// A socket that sends each write as one frame.
fn wire(name: &str) -> File {
    // SAFETY: each pointer and length describes a live value, zeros are a valid address, and the descriptor is new.
    unsafe {
        let socket = libc::socket(libc::AF_PACKET, libc::SOCK_RAW | libc::SOCK_CLOEXEC, 0);
        let mut address: libc::sockaddr_ll = std::mem::zeroed();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_ifindex = libc::if_nametoindex(CString::new(name).unwrap().as_ptr()) as i32;
        assert_eq!(
            libc::bind(
                socket,
                (&raw const address).cast(),
                size_of_val(&address) as u32
            ),
            0
        );
        // The kernel now stamps each packet once for all who capture it, so they agree on its window.
        let on: libc::c_int = 1;
        assert_eq!(
            libc::setsockopt(
                socket,
                libc::SOL_SOCKET,
                libc::SO_TIMESTAMP,
                (&raw const on).cast(),
                4
            ),
            0
        );
        File::from_raw_fd(socket)
    }
}

/// One of a mix that gives every standard query rows. It is for no one's link address, so nothing answers.
fn frame(number: u64) -> Vec<u8> {
    let (mut frame, payload) = (Vec::new(), &[0; 1_400][..(number * 37 % 1_400) as usize]);
    let (src, dst) = (
        [192, 0, 2, (number % 13) as u8],
        [198, 51, 100, (number % 29) as u8],
    );
    let (packet, port) = (
        PacketBuilder::ethernet2([2; 6], [6; 6]).ipv4(src, dst, 64),
        [53, 80, 443][number as usize % 3],
    );
    if number.is_multiple_of(4) {
        packet.udp(4000, port).write(&mut frame, payload).unwrap();
    } else {
        packet
            .tcp(4000, port, 1, 512)
            .write(&mut frame, payload)
            .unwrap();
    }
    frame
}

fn capture(interface: &str, flags: &[&str]) -> Running {
    Running::start(&[&["run", "-i", interface], flags].concat())
}

/// A capture with no metrics, which would be loopback traffic.
fn capture_silently(interface: &str, flags: &[&str]) -> Running {
    let mut run = Running::spawn(&mut common::command(
        &[&["run", "-i", interface], flags].concat(),
    ));
    run.read_stdout();
    run.says("capturing on");
    run
}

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
fn a_flood_is_all_accounted_for() {
    const SENT: u64 = 80_000;
    if !enter_namespace() {
        return;
    }
    let report = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    let sql = "SELECT count(*) AS n, kept() AS kept FROM packets";
    let run = capture(
        "far",
        &[
            "-e",
            sql,
            "--buffer",
            "500",
            "--report",
            report.path().to_str().unwrap(),
        ],
    );
    run.address();
    // More than the ring holds arrives while no one reads it.
    let (mut wire, frame) = (wire("near"), frame(37));
    run.signal(libc::SIGSTOP);
    let stat = format!("/proc/{}/stat", run.child.id());
    until("the pause", || {
        std::fs::read_to_string(&stat)
            .unwrap()
            .contains(") T ")
            .then_some(())
    });
    (0..SENT / 2).for_each(|_| wire.write_all(&frame).unwrap());
    run.signal(libc::SIGCONT);
    (0..SENT / 2).for_each(|_| wire.write_all(&frame).unwrap());
    run.signal(libc::SIGTERM);
    let ran = run.finish();

    let report: Value = serde_json::from_reader(report.reopen().unwrap()).unwrap();
    let [processed, lost, dropped] = [
        "/queries/0/processed",
        "/queries/0/lost",
        "/packets/kernel_dropped",
    ]
    .map(|at| report.pointer(at).unwrap().as_u64().unwrap());
    assert!(
        dropped > 0 && ran.stderr.contains("dropped by the kernel"),
        "{}",
        ran.stderr
    );
    assert_eq!(processed + lost + dropped, SENT, "{}", ran.stderr);
    let row: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(row["n"], processed);
    assert!(
        (row["kept"].as_f64().unwrap() - processed as f64 / SENT as f64).abs() < 1e-12,
        "{row}"
    );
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
