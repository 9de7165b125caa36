//! `--format chart`.

use crate::{Ran, common, sample};

fn chart(trace: &[u8], sql: &str) -> Ran {
    common::weirq(
        &[
            "run",
            "-r",
            "-",
            "--quiet",
            "--format",
            "chart",
            "--timezone",
            "+01",
            "-e",
            sql,
        ],
        trace,
    )
}

#[test]
fn keys_name_the_bars_and_the_other_numbers_give_their_lengths() {
    let ran = chart(
        &sample(),
        "SELECT dst_port, count(*) AS n FROM tcp GROUP BY 1 ORDER BY 1",
    );
    let bars: Vec<Vec<&str>> = ran
        .stdout
        .lines()
        .skip(1)
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        Vec::from_iter(bars.iter().map(|bar| (bar[0], bar[1]))),
        [("80", "3"), ("443", "3"), ("4001", "2")]
    );
    let lengths: Vec<usize> = bars.iter().map(|bar| bar[2].chars().count()).collect();
    assert_eq!(lengths, [85, 85, 57]);
}

#[test]
fn a_line_has_local_times_and_stops_where_there_is_no_row() {
    let trace: String = (0..=10)
        .chain(50..=60)
        .map(|second| format!("{second} 7 9 4000 53\n"))
        .collect();
    let ran = chart(
        trace.as_bytes(),
        "SELECT date_trunc('second', ts), count(*) AS n FROM udp GROUP BY 1",
    );
    let lines: Vec<&str> = ran.stdout.lines().collect();
    let top: Vec<&str> = lines[1].split_whitespace().collect();
    assert_eq!(
        (lines[0], top[0], top.len()),
        ("n", "1", 3),
        "{}",
        ran.stdout
    );
    assert!(
        ran.stdout.contains("01:00:30") && ran.stdout.contains("1970-01-01, +01:00"),
        "{}",
        ran.stdout
    );
}

#[test]
fn what_is_not_drawn_is_told_and_names_stay_text() {
    let ran = chart(
        &sample(),
        "SELECT ts, E'\\x1b[2J' || frame, len FROM packets",
    );
    assert!(
        ran.stdout.contains("not drawn: 5 lower lines") && !ran.stdout.contains('\x1b'),
        "{}",
        ran.stdout
    );
    assert_eq!(
        chart(&sample(), "SELECT len FROM tcp WHERE rst").stdout,
        "(no rows)\n"
    );
    chart(&sample(), "SELECT src FROM tcp").says(2, "no number");
}
