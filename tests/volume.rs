//! Enough packets and groups to reach the code that only large state does. Each answer is worked out here, plainly.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const SECOND_MS: i64 = 1_000;

#[derive(Clone, Copy)]
struct Packet {
    ms: i64,
    src: i64,
    dst: i64,
    len: i64,
}

/// Forty seconds, a little out of order, with a silence in the middle.
static PACKETS: LazyLock<Vec<Packet>> = LazyLock::new(|| {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let packet = |number: i64| Packet {
        ms: number + number / 15_000 * 10 * SECOND_MS + rng.random_range(0..5),
        src: rng.random_range(0..3_000) >> rng.random_range(0..8),
        dst: rng.random_range(0..4),
        len: rng.random_range(0..6),
    };
    (0..30_000).map(packet).collect()
});

fn trace(packets: &[Packet]) -> String {
    let line = |&Packet { ms, src, dst, len }: &Packet| {
        format!(
            "{}.{:03} {src} {dst} 1 2 {len}\n",
            ms / SECOND_MS,
            ms % SECOND_MS
        )
    };
    packets.iter().map(line).collect()
}

/// The query's rows must be `expected`, however the work is divided.
fn assert_rows(packets: &[Packet], sql: &str, lateness: &str, expected: &[Vec<i64>]) {
    assert!(expected.len() > 20, "{sql}");
    for flags in [["--workers", "1"], ["--workers", "8"], ["--buffer", "700"]] {
        let flags = [&flags[..], &["--lateness", lateness]].concat();
        let csv = common::csv(trace(packets).as_bytes(), sql, &flags);
        let numbers =
            |line: &str| Vec::from_iter(line.split(',').map(|cell| cell.parse().unwrap()));
        let found: Vec<Vec<i64>> = csv.lines().skip(1).map(numbers).collect();
        let difference = found.iter().zip(expected).find(|(a, b)| a != b);
        assert_eq!(difference, None, "{flags:?} {sql}");
        assert_eq!(found.len(), expected.len(), "{flags:?} {sql}");
    }
}

/// For each window's start and each key: the packets, their bytes and their distinct destinations.
fn windows(slide_ms: i64, size_ms: i64, key: impl Fn(&Packet) -> i64) -> Vec<Vec<i64>> {
    let mut groups: BTreeMap<(i64, i64), (i64, i64, BTreeSet<i64>)> = BTreeMap::new();
    for packet in PACKETS.iter() {
        let mut start = packet.ms - packet.ms % slide_ms;
        while start + size_ms > packet.ms {
            let (count, bytes, peers) = groups.entry((start, key(packet))).or_default();
            *count += 1;
            *bytes += packet.len;
            peers.insert(packet.dst);
            start -= slide_ms;
        }
    }
    let row = |((start, key), (count, bytes, peers)): (_, (_, _, BTreeSet<_>))| {
        vec![start, key, count, bytes, peers.len() as i64]
    };
    groups.into_iter().map(row).collect()
}

fn grouped(from: &str, key: &str, rest: &str) -> String {
    format!(
        "SELECT epoch_ns(window_start) / 1000000, {key} AS k, count(*) AS n, sum(payload_len), count(DISTINCT dst)
         FROM {from} GROUP BY window_start, k {rest}"
    )
}

const TUMBLE: &str = "TUMBLE(tcp, ts, INTERVAL '5' SECOND)";

#[test]
fn large_windows_come_in_order_of_their_keys_with_and_without_having() {
    let mut expected = windows(5_000, 5_000, |packet| packet.src);
    assert_rows(&PACKETS, &grouped(TUMBLE, "src", ""), "1s", &expected);
    expected.retain(|row| row[2] % 3 == 0);
    assert_rows(
        &PACKETS,
        &grouped(TUMBLE, "src", "HAVING n % 3 = 0"),
        "1s",
        &expected,
    );
}

#[test]
fn the_top_rows_of_large_windows_break_their_ties_by_key() {
    let all = windows(5_000, 5_000, |packet| packet.src);
    for (order, sign) in [("n", 1), ("n DESC", -1), ("n, k", 1)] {
        let mut expected = Vec::new();
        for window in all.chunk_by(|a, b| a[0] == b[0]) {
            let mut rows = window.to_vec();
            rows.sort_by_key(|row| sign * row[2]);
            expected.extend(rows.into_iter().skip(2).take(30));
        }
        let rest = format!("ORDER BY {order} LIMIT 30 OFFSET 2");
        assert_rows(&PACKETS, &grouped(TUMBLE, "src", &rest), "1s", &expected);
    }
}

#[test]
fn hopping_windows_of_many_panes_are_whole() {
    for (slide_ms, size_ms) in [(100, 6_000), (300, 5_000), (7_000, 4_900)] {
        let from = format!("HOP(tcp, ts, INTERVAL '{slide_ms}ms', INTERVAL '{size_ms}ms')");
        let expected = windows(slide_ms, size_ms, |packet| packet.len);
        assert_rows(
            &PACKETS,
            &grouped(&from, "payload_len", ""),
            "1s",
            &expected,
        );
    }
}

#[test]
fn hopping_windows_are_the_same_under_a_ceiling_that_leaves_no_room_for_blocks() {
    let from = "HOP(tcp, ts, INTERVAL '100ms', INTERVAL '6' SECOND)";
    let sql = grouped(from, "payload_len", "");
    let rows = |flags: &[&str]| common::csv(trace(&PACKETS).as_bytes(), &sql, flags);
    assert_eq!(rows(&["--max-memory", "3MiB"]), rows(&[]));
}

/// For each session of a source, in order of its end: its start, the source, the packets and their distinct destinations.
fn sessions(packets: &[Packet], gap_ms: i64) -> Vec<Vec<i64>> {
    let mut packets = packets.to_vec();
    packets.sort_by_key(|packet| (packet.src, packet.ms));
    let is_same = |a: &Packet, b: &Packet| a.src == b.src && b.ms < a.ms + gap_ms;
    let mut sessions = Vec::from_iter(packets.chunk_by(is_same));
    sessions.sort_by_key(|session| session[session.len() - 1].ms);
    let row = |session: &[Packet]| {
        let peers = BTreeSet::from_iter(session.iter().map(|packet| packet.dst));
        vec![
            session[0].ms,
            session[0].src,
            session.len() as i64,
            peers.len() as i64,
        ]
    };
    sessions.into_iter().map(row).collect()
}

const SESSIONS: &str = "SELECT epoch_ns(window_start) / 1000000, src, count(*), count(DISTINCT dst)
    FROM SESSION(tcp, ts, INTERVAL '400ms') GROUP BY window_start, src";

#[test]
fn many_sessions_end_in_order() {
    assert_rows(&PACKETS, SESSIONS, "1s", &sessions(&PACKETS, 400));
}

#[test]
fn sessions_are_whole_after_the_clock_steps_back() {
    let mut packets = PACKETS.clone();
    for packet in &mut packets[15_000..] {
        packet.ms -= 20 * SECOND_MS;
    }
    assert_rows(&packets, SESSIONS, "1h", &sessions(&packets, 400));
}

#[test]
fn queries_that_share_work_each_give_their_own_rows_and_fail_alone() {
    let tumble = |seconds: i64| format!("TUMBLE(tcp, ts, INTERVAL '{seconds}' SECOND)");
    let mut script = String::new();
    for seconds in [2, 4, 6] {
        script += &format!(
            "CREATE VIEW v{seconds} AS {};",
            grouped(&tumble(seconds), "src", "")
        );
    }
    let overflows = grouped(&tumble(8), "src", "HAVING n * 9223372036854775807 > 0");
    script += &format!("CREATE VIEW v8 AS {overflows}");

    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().to_str().unwrap();
    let ran = common::weirq(
        &["run", "-r", "-", "-e", &script, "-o", out],
        trace(&PACKETS).as_bytes(),
    );
    assert!(
        ran.status != 0 && ran.stderr.contains("query v8: arithmetic"),
        "{}",
        ran.stderr
    );
    for seconds in [2, 4, 6] {
        let csv = std::fs::read_to_string(folder.path().join(format!("v{seconds}.csv"))).unwrap();
        let line = |row: Vec<i64>| Vec::from_iter(row.iter().map(i64::to_string)).join(",");
        let size_ms = seconds * SECOND_MS;
        let expected = windows(size_ms, size_ms, |packet| packet.src)
            .into_iter()
            .map(line);
        assert!(csv.lines().skip(1).eq(expected), "v{seconds}");
    }
}
