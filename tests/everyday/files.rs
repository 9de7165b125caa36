//! Folders, patterns, ranges of time, and files that were joined or padded.

use std::io::Write;

use crate::trace::{Trace, flow};
use crate::{Ran, START_MS, common, folder_of, run, text_of};

const COUNT: &str = "SELECT count(*) FROM packets";

/// A packet at each of these seconds after the start.
fn capture(seconds: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut trace = Trace::default();
    for second in seconds {
        trace.udp(
            START_MS + 1_000 * second,
            flow("10.0.0.1:4000", "10.0.0.2:5000"),
            60,
        );
    }
    trace.pcap()
}

fn read(path: &str, sql: &str, flags: &[&str]) -> Ran {
    common::weirq(
        &[
            &["run", "-r", path, "--quiet", "--format", "csv", "-e", sql],
            flags,
        ]
        .concat(),
        b"",
    )
}

#[test]
fn a_folder_is_read_in_order_of_time_and_what_is_skipped_is_named() {
    let folder = folder_of(&[
        ("cap0", &capture([7, 8])),
        ("cap1", &capture([1, 3, 9])),
        ("cap2", &capture([2])),
        ("empty", b""),
        ("notes.md", b"# Last night\nIt was slow.\n"),
        (".hidden", &capture([0])),
        ("old/cap3", &capture([4])),
    ]);
    let path = text_of(folder.path());
    let seconds = "SELECT extract(second FROM ts) FROM packets";
    let ran = read(path, seconds, &[]);
    ran.says(0, "empty is skipped")
        .says(0, "notes.md is skipped")
        .says(0, "**");
    assert_eq!(ran.rows(), "1 2 3 7 8 9");
    read(&format!("{path}/cap[01]"), seconds, &[]).gives("1 3 7 8 9", "a class");
    read(&format!("{path}/**/cap?"), seconds, &[]).gives("1 2 3 4 7 8 9", "folders too");
    read(&format!("{path}/*.pcap"), COUNT, &[]).says(1, "names no file");
    read(&format!("{path}/[en]*"), COUNT, &[]).says(1, "none of the 2 files is a trace");
    // A file that is named is never skipped for being foreign.
    read(
        &format!("{path}/cap0"),
        COUNT,
        &["-r", &format!("{path}/notes.md")],
    )
    .says(1, "notes.md");
    assert_eq!(
        read(
            &format!("{path}/cap0"),
            COUNT,
            &["-r", &format!("{path}/empty")]
        )
        .says(0, "is skipped")
        .rows(),
        "2"
    );
}

#[test]
fn an_output_never_overwrites_a_file_of_a_folder_that_is_read() {
    let folder = folder_of(&[("a.pcap", &capture([1]))]);
    let path = text_of(folder.path());
    common::weirq(
        &[
            "run",
            "-r",
            path,
            "-e",
            "SELECT * FROM udp",
            "-w",
            &format!("{path}/a.pcap"),
        ],
        b"",
    )
    .says(2, "overwrite");
}

#[cfg(unix)]
#[test]
fn rotated_files_need_few_descriptors_and_draw_no_warning() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..600 {
        std::fs::write(
            folder.path().join(number.to_string()),
            capture([0, 2, 4, 7].map(|second| 6 * number + second)),
        )
        .unwrap();
    }
    let output = std::process::Command::new("sh")
        .args([
            "-c",
            "ulimit -n 32 && exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_weirq"),
            "run",
            "--quiet",
            "-r",
        ])
        .arg(folder.path())
        .args([
            "-e",
            "SELECT count(*) AS n FROM TUMBLE(udp, ts, INTERVAL '1' DAY) GROUP BY window_start",
        ])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()),
        "{\"n\":2400}\n"
    );
}

#[test]
fn from_and_to_keep_wiresharks_numbers() {
    let sql = "SELECT frame FROM packets";
    for (flags, rows) in [
        (
            &[
                "--from",
                "2024-01-01 10:00:02",
                "--to",
                "2024-01-01T10:00:04Z",
            ][..],
            "3 4",
        ),
        (
            &["--timezone", "-05:00", "--from", "2024-01-01 05:00:04"],
            "5",
        ),
        (&["--to", "1704103201.5"], "1 2"),
    ] {
        run(&capture(0..5), sql, flags).gives(rows, flags[1]);
    }
    run(
        b"5 7 9 4000 53\n1 7 9 4000 53\n6 7 9 4000 53\n",
        sql,
        &["--from", "4"],
    )
    .gives("1 3", "out of order");
    run(&capture([0]), sql, &["--from", "2025-01-01"])
        .says(0, "no packet is within --from and --to");
    run(&capture([0]), sql, &["--from", "11:00"]).says(2, "--from");
    run(&capture([0]), sql, &["--from", "2", "--to", "1"]).says(2, "later");
    run(&capture([0]), sql, &["--from", "2", "--live"]).says(2, "recorded");
}

#[test]
fn a_file_outside_the_range_is_not_read_unless_it_is_out_of_order() {
    // Reading one of these would find its middle damaged.
    let damaged = |first: u64| {
        let mut bytes = capture((0..2_000).map(|number| first + number / 100));
        bytes[60_000..61_000].fill(0xff);
        bytes
    };
    let backwards = [capture([500; 20]), capture([110])].concat();
    let folder = folder_of(&[
        ("before", &damaged(0)),
        ("long", &capture([0, 105, 900])),
        ("after", &damaged(200)),
        ("joined", &backwards),
    ]);
    let path = text_of(folder.path());
    let ran = read(
        path,
        COUNT,
        &["--from", "2024-01-01 10:01:40", "--to", "2024-01-01 10:02"],
    );
    assert_eq!((ran.status, &*ran.rows()), (0, "2"));
    read(path, COUNT, &[]).says(3, "before");
}

#[test]
fn files_that_cat_joined_are_read_through() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("b.pcapng");
    common::weirq(
        &[
            "run",
            "-r",
            "-",
            "-e",
            "SELECT * FROM udp",
            "-w",
            text_of(&path),
        ],
        &capture([2, 3]),
    );
    let pcapng = std::fs::read(path).unwrap();
    let big_endian_header = [0xa1b2_c3d4, 0x0002_0004, 0, 0, 1 << 18, 101]
        .map(u32::to_be_bytes)
        .concat();
    let joined = [
        capture([0]),
        capture([]),
        capture([1]),
        pcapng,
        big_endian_header,
        capture([4]),
    ]
    .concat();
    run(&joined, "SELECT extract(second FROM ts) FROM udp", &[]).gives("0 1 2 3 4", "joined");
}

#[test]
fn padding_a_long_window_and_utf16_are_read_in_compressed_files() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(30).unwrap();
    encoder.write_all(&capture([0, 1])).unwrap();
    let long_window = encoder.finish().unwrap();
    let utf16: Vec<u8> = "\u{feff}1 7 9 4000 53\r\n2 7 9 4000 53\r\n"
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    let zeros = vec![0; 40_000];
    for (case, bytes) in [
        (
            "padded gzip",
            [
                gzip(&capture([0])),
                zeros.clone(),
                gzip(&capture([1])),
                zeros.clone(),
            ]
            .concat(),
        ),
        ("padded zstd", [long_window, zeros].concat()),
        ("UTF-16", gzip(&utf16)),
    ] {
        run(&bytes, COUNT, &[]).gives("2", case);
    }
    run(&[gzip(&capture([0])), vec![0, 0, 7]].concat(), COUNT, &[]).says(3, "damaged");
}
