//! `-w`. The expected files are built here, so most tests compare whole files.

// This program uses only a part of it.
#[allow(dead_code)]
#[path = "../inputs/build.rs"]
mod build;
#[cfg(target_os = "linux")]
mod system;

use build::Order::{Big, Little};
use build::{MICRO, NANO, Order, before, ethernet, frame, ipv4, patched, tcp, udp};

use crate::common::{command, csv, report, weirq};
use crate::{COUNT, Scratch, assert_has, number, succeeds, trace};

const ALL: &str = "SELECT * FROM packets";
const ETHERNET: u16 = 1;
const RAW_IP: u16 = 101;

/// The value of `if_tsresol` for nanoseconds.
const NANOSECONDS: Option<u8> = Some(9);

/// A record of a pcap file.
#[derive(Clone)]
struct Record {
    seconds: u32,
    fraction: u32,
    wire_len: u32,
    frame: Vec<u8>,
}

fn record(seconds: u32, fraction: u32, frame: Vec<u8>) -> Record {
    Record {
        seconds,
        fraction,
        wire_len: frame.len() as u32,
        frame,
    }
}

fn pcap_in<'a>(
    order: Order,
    magic: u32,
    link: u16,
    records: impl IntoIterator<Item = &'a Record>,
) -> Vec<u8> {
    let mut file = order.header(magic, link.into());
    for record in records {
        let captured_len = record.frame.len() as u32;
        file.extend(order.words(&[
            record.seconds,
            record.fraction,
            captured_len,
            record.wire_len,
        ]));
        file.extend(&record.frame);
    }
    file
}

/// An Ethernet file with microseconds.
fn pcap<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<u8> {
    pcap_in(Little, MICRO, ETHERNET, records)
}

/// TCP and UDP in turn, a millisecond apart. No two frames are the same.
fn traffic(packets: u32) -> Vec<Record> {
    let mut records = Vec::new();
    for index in 0..packets {
        let data = index.to_string();
        let ip = if index % 2 == 0 {
            ipv4(6, &tcp(data.as_bytes()))
        } else {
            ipv4(17, &udp(9, data.as_bytes()))
        };
        records.push(record(
            100 + index / 1000,
            index % 1000 * 1000,
            ethernet(&ip),
        ));
    }
    records
}

/// The file of this name that a run over `input` writes. The run must succeed.
#[track_caller]
fn written_as(name: &str, input: &[u8], sql: &str, flags: &[&str]) -> Vec<u8> {
    let scratch = Scratch::new();
    let (input, output) = (scratch.write("in", input), scratch.path(name));
    let args = ["run", "-r", &input, "-e", sql, "-w", &output];
    assert_eq!(succeeds(&[&args, flags].concat(), b"").stdout, "");
    std::fs::read(output).unwrap()
}

#[track_caller]
fn written(input: &[u8], sql: &str, flags: &[&str]) -> Vec<u8> {
    written_as("out.pcap", input, sql, flags)
}

#[test]
fn the_query_chooses_the_packets_and_its_select_list_does_not_matter() {
    let records = traffic(6);
    let cases: &[(&str, &[usize])] = &[
        (ALL, &[0, 1, 2, 3, 4, 5]),
        ("SELECT * FROM packets WHERE proto = 17", &[1, 3, 5]),
        ("SELECT len * 9223372036854775807 FROM udp", &[1, 3, 5]),
        ("SELECT 1 FROM tcp LIMIT 1 OFFSET 1", &[2]),
        ("SELECT 1 FROM tcp LIMIT 0", &[]),
        ("SELECT src FROM tcp ORDER BY frame DESC LIMIT 2", &[4, 2]),
        (
            "SELECT * FROM (SELECT proto AS p FROM packets LIMIT 4) WHERE p = 6",
            &[0, 2],
        ),
        (
            "WITH w AS (SELECT frame AS n FROM udp) SELECT 1 FROM w WHERE n > 2",
            &[3, 5],
        ),
        ("CREATE VIEW v AS SELECT ts FROM udp WHERE frame < 3", &[1]),
    ];
    for (sql, chosen) in cases {
        let expected = pcap(chosen.iter().map(|&index| &records[index]));
        let file = written(&pcap(&records), sql, &[]);
        // With LIMIT 0 the run may end before it has read the input's header.
        assert_eq!(file[24..], expected[24..], "{sql}");
    }
}

#[test]
fn lengths_times_and_the_header_are_kept_in_either_resolution_and_byte_order() {
    let cut = Record {
        wire_len: 1500,
        ..record(u32::MAX, 999_999, frame()[..30].into())
    };
    let records = [record(1, 1, frame()), record(2, 0, Vec::new()), cut];
    for magic in [MICRO, NANO] {
        for order in [Little, Big] {
            assert_eq!(
                written(&pcap_in(order, magic, ETHERNET, &records), ALL, &[]),
                pcap_in(Little, magic, ETHERNET, &records)
            );
        }
    }
}

#[test]
fn merged_inputs_have_nanoseconds_if_any_one_has() {
    let scratch = Scratch::new();
    let micro = pcap(&[record(1, 5, frame()), record(3, 5, frame())]);
    let nano = scratch.write(
        "nano",
        pcap_in(Little, NANO, ETHERNET, &[record(2, 5, frame())]),
    );
    let merged = [(1, 5000), (2, 5), (3, 5000)].map(|(seconds, ns)| record(seconds, ns, frame()));
    assert_eq!(
        written(&micro, ALL, &["-r", &nano]),
        pcap_in(Little, NANO, ETHERNET, &merged)
    );
}

#[test]
fn a_loop_writes_its_shifted_times() {
    let records = [0, 1, 3, 10].map(|fraction| record(1, fraction, frame()));
    let (flags, sql) = (["--loop", "-c", "9"], "SELECT ts FROM packets");
    let scratch = Scratch::new();
    let input = scratch.write("in", pcap(&records));
    let rows = succeeds(
        &[
            &["run", "-r", &input, "-e", sql, "--format", "csv"][..],
            &flags,
        ]
        .concat(),
        b"",
    );
    assert_eq!(
        csv(&written(&pcap(&records), ALL, &flags), sql, &[]),
        rows.stdout
    );
}

#[test]
fn the_order_is_the_inputs_at_any_worker_count_and_batch_size() {
    let mut records = traffic(30_000);
    for record in records.iter_mut().step_by(7) {
        record.seconds -= 60;
    }
    let input = pcap(&records);
    let expected = pcap(records.iter().step_by(2));
    // A low ceiling on memory makes small batches.
    for flags in [
        &["--workers", "1"][..],
        &["--workers", "4"],
        &["--workers", "2", "--max-memory", "2MiB"],
    ] {
        assert!(
            written(&input, "SELECT * FROM tcp", flags) == expected,
            "{flags:?}"
        );
    }
}

#[test]
fn inner_selects_by_the_inner_packet_and_writes_the_outer_frame() {
    let vxlan = udp(4789, &before("08000000 00002a00", &frame()));
    let mut records = traffic(2);
    records[0].frame = ethernet(&ipv4(17, &vxlan));
    records[0].wire_len = records[0].frame.len() as u32;
    let file = written(&pcap(&records), "SELECT * FROM tcp", &["--inner"]);
    assert_eq!(file, pcap(&records[..1]));
}

#[test]
fn retransmissions_can_be_selected() {
    // Data with only the ACK flag.
    let segment = ethernet(&ipv4(6, &patched(tcp(b"abc"), 4, "00000001 00000007 5010")));
    let records = [record(1, 0, segment.clone()), record(2, 0, segment)];
    let file = written(
        &pcap(&records),
        "SELECT * FROM tcp WHERE retransmitted",
        &[],
    );
    assert_eq!(file, pcap(&records[1..]));
}

#[test]
fn an_empty_selection_is_a_capture_of_the_inputs_link_type() {
    let empty = pcap_in(Little, MICRO, RAW_IP, &[]);
    let one = pcap_in(Little, MICRO, RAW_IP, &[record(1, 0, ipv4(6, &tcp(b"")))]);
    for input in [&empty, &one] {
        assert_eq!(written(input, "SELECT * FROM udp", &[]), empty);
        let pcapng = written_as("out.pcapng", input, "SELECT * FROM udp", &[]);
        assert_eq!(csv(&pcapng, COUNT, &[]), "n\n0\n");
        assert_eq!(written(&pcapng, ALL, &[])[20..], empty[20..]);
    }
}

/// Two Ethernet interfaces with microseconds, and one of raw IP with nanoseconds.
fn three_interfaces() -> Vec<u8> {
    [
        Big.opening(),
        Big.interface(ETHERNET, 0, None, None),
        Big.enhanced(0, 1_000_001, &frame()),
        Big.interface(RAW_IP, 0, NANOSECONDS, None),
        Big.enhanced(1, 2_000_001, &frame()),
        Big.enhanced(2, 3_000_000_001, &ipv4(17, &udp(9, b"x"))),
        Big.enhanced(0, 4_000_001, &frame()),
    ]
    .concat()
}

#[test]
fn pcapng_keeps_interfaces_and_link_types_apart_in_any_letter_case() {
    let sql = "SELECT ts, iface, len, proto, payload FROM packets";
    let input = three_interfaces();
    for name in ["out.pcapng", "new/OUT.PcapNG"] {
        let file = written_as(name, &input, ALL, &[]);
        assert!(file.starts_with(&Little.section()));
        assert_eq!(csv(&file, sql, &[]), csv(&input, sql, &[]));
    }
}

#[test]
fn a_packet_with_no_time_is_written_at_zero() {
    let input = [Little.opening(), Little.simple(57, &frame())].concat();
    assert_eq!(
        written(&input, ALL, &[])[24..],
        pcap(&[record(0, 0, frame())])[24..]
    );
}

#[test]
fn what_the_file_cannot_hold_fails_the_query_and_leaves_the_earlier_packets() {
    let first_then = |resolution, offset_s, ticks| {
        [
            Little.opening(),
            Little.enhanced(0, 1, &frame()),
            Little.interface(ETHERNET, 0, resolution, offset_s),
            Little.enhanced(1, ticks, &frame()),
        ]
        .concat()
    };
    for (input, problem, advice, kept) in [
        (three_interfaces(), "link types 1 and 101", "pcapng", 2),
        (
            first_then(NANOSECONDS, None, 2001),
            "nanoseconds",
            "pcapng",
            1,
        ),
        (first_then(None, Some(1 << 32), 0), "2106", "pcapng", 1),
        (first_then(None, Some(-5), 0), "1970", "WHERE", 1),
    ] {
        let scratch = Scratch::new();
        let output = scratch.path("out.pcap");
        let ran = weirq(&["run", "-r", "-", "-e", ALL, "-w", &output], &input);
        assert_eq!(ran.status, 1, "{}", ran.stderr);
        assert_has(&ran.stderr, problem);
        assert_has(&ran.stderr, advice);
        let file = std::fs::read(output).unwrap();
        assert_eq!(csv(&file, COUNT, &[]), format!("n\n{kept}\n"));
    }
}

#[test]
fn mistakes_are_refused_before_the_file_is_touched() {
    let scratch = Scratch::new();
    let input = scratch.write("in.pcap", pcap(&traffic(2)));
    let text = scratch.write("in.tcp", trace(2));
    let output = scratch.write("out.pcap", "earlier");
    let refused = |flags: &[&str], message: &str| {
        let ran = weirq(&[&["run", "-w", &output], flags].concat(), b"");
        assert_eq!(ran.status, 2, "{flags:?}\n{}", ran.stderr);
        assert_has(&ran.stderr, message);
        assert_eq!(scratch.read("out.pcap"), "earlier");
    };
    for (sql, message) in [
        (COUNT, "groups"),
        ("SELECT DISTINCT src FROM packets", "groups"),
        (
            "SELECT len FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND)",
            "window",
        ),
        (
            "SELECT len FROM HOP(tcp, ts, INTERVAL '1' SECOND, INTERVAL '2' SECOND)",
            "window",
        ),
        ("SELECT lag(len) OVER (ORDER BY ts) FROM tcp", "OVER"),
        ("SELECT len FROM tcp UNION ALL SELECT len FROM udp", "union"),
        (
            "SELECT a.len FROM tcp a JOIN udp b ON a.src = b.src AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND",
            "join",
        ),
    ] {
        refused(&["-r", &input, "-e", sql], message);
    }
    for stream in ["connections", "handshakes", "dns", "tls", "http"] {
        refused(
            &["-r", &input, "-e", &format!("SELECT * FROM {stream}")],
            "are not packets",
        );
    }
    refused(&["-r", &input, "-e", ALL, "-e", ALL], "one query");
    refused(&["-r", &input, &text, "-e", ALL], "text trace");
    refused(&["-r", &input, "-e", ALL, "--format", "csv"], "--format");
    refused(
        &["-r", &input, "-e", ALL, "-o", &scratch.path("rows")],
        "--output",
    );
    refused(&["--tap", "a", "--peer", "127.0.0.1:1", "-e", ALL], "--tap");
    refused(&["-r", &output, "-e", ALL], "overwrite");

    succeeds(&["run", "-r", &input, "-e", ALL, "-w", &output], b"");
    assert_eq!(std::fs::read(output).unwrap(), pcap(&traffic(2)));
}

#[test]
fn a_text_trace_in_a_pipe_is_refused() {
    let scratch = Scratch::new();
    let args = ["run", "-r", "-", "-e", ALL, "-w", &scratch.path("out")];
    for mode in [&[][..], &["--live"]] {
        let ran = weirq(&[&args, mode].concat(), trace(2).as_bytes());
        assert_eq!(ran.status, 2, "{}", ran.stderr);
        assert_has(&ran.stderr, "text trace");
    }
}

#[test]
fn standard_output_gets_only_the_capture() {
    let scratch = Scratch::new();
    let file = pcap(&traffic(100));
    let input = scratch.write("in", &file);
    let output = command(&["run", "-r", &input, "-e", ALL, "-w", "-"])
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(0), file));
}

#[test]
fn packets_lost_to_overload_are_told() {
    let scratch = Scratch::new();
    let (input, output) = (
        scratch.write("in", pcap(&traffic(30_000))),
        scratch.path("out"),
    );
    let overload = ["--pps", "1000M", "--buffer", "10"];
    let args = ["run", "-r", &input, "-e", ALL, "-w", &output];
    let (report, ran) = report(&[&args[..], &overload].concat(), b"");
    let lost = number(&report["queries"][0]["lost"]);
    assert!(lost > 0);
    assert_has(&ran.stderr, "warning");
    let file = std::fs::read(output).unwrap();
    assert_eq!(csv(&file, COUNT, &[]), format!("n\n{}\n", 30_000 - lost));
}
