//! Zones, calendar functions, and buckets of time.

use std::io::{BufRead, BufReader, Write};

use crate::{check_queries, check_values, common, run, sample};

const BERLIN: [&str; 2] = ["--timezone", "Europe/Berlin"];

#[test]
fn the_zone_applies_to_typed_times_and_to_the_calendar() {
    check_values(
        &BERLIN,
        &[
            (
                "ts = '2024-01-01 11:00', ts = '2024-01-01 10:00Z', ts = TIMESTAMP '2024-01-01 19:00 Asia/Tokyo'",
                "true,true,true",
            ),
            (
                "CAST(strftime(ts, '%c') AS TIMESTAMP) = ts, CAST(CAST(ts AS TEXT) AS TIMESTAMP) = ts",
                "true,true",
            ),
            (
                "extract(hour FROM ts), date_part('dow', ts), strftime(ts, '%H:%M %z %Z')",
                "11,1,11:00 +01 Europe/Berlin",
            ),
            (
                "date_trunc('day', ts), ts::DATE = DATE '2024-01-01', time_bucket(INTERVAL 1 YEAR, ts)",
                "2023-12-31T23:00:00Z,true,2023-12-31T23:00:00Z",
            ),
            (
                "time_bucket(INTERVAL '1 day', ts, 'UTC'), time_bucket(INTERVAL '1 hour', ts, INTERVAL '5 minutes')",
                "2024-01-01T00:00:00Z,2024-01-01T09:05:00Z",
            ),
            (
                "epoch(ts), to_timestamp(1704103200) = ts, to_timestamp(1704103200.123)",
                "1704103200.0,true,2024-01-01T10:00:00.123Z",
            ),
        ],
    );
}

#[test]
fn at_time_zone_gives_a_time_with_no_zone() {
    check_values(
        &BERLIN,
        &[
            (
                "ts AT TIME ZONE 'Asia/Tokyo', extract(hour FROM ts AT TIME ZONE 'Asia/Tokyo')",
                "2024-01-01T19:00:00,19",
            ),
            (
                "ts AT TIME ZONE 'Asia/Tokyo' = '2024-01-01 19:00', (ts AT TIME ZONE 'UTC') AT TIME ZONE '+02'",
                "true,2024-01-01T08:00:00Z",
            ),
            (
                "TIMESTAMP '2024-01-01 19:00' AT TIME ZONE 'Asia/Tokyo' = ts",
                "true",
            ),
        ],
    );
    run(
        &sample(),
        "SELECT ts AT TIME ZONE 'Asia/Tokyo' = ts FROM udp",
        &[],
    )
    .says(2, "AT TIME ZONE turns");
    run(&sample(), "SELECT ts FROM udp", &["--timezone", "Berlin"]).says(2, "Europe/Berlin");
}

#[test]
fn a_table_shows_local_time_and_csv_does_not() {
    for (format, time) in [
        ("table", "2024-01-01T11:00:00+01:00"),
        ("csv", "2024-01-01T10:00:00Z"),
    ] {
        let args = [
            "run",
            "-r",
            "-",
            "--format",
            format,
            "-e",
            "SELECT ts FROM dns",
        ];
        let ran = common::weirq(&[&args[..], &BERLIN].concat(), &sample());
        assert_eq!(ran.stdout.lines().last(), Some(time));
    }
}

#[test]
fn windows_take_an_offset() {
    check_queries(&[(
        "SELECT extract(second FROM window_start), count(*), covered()
            FROM TUMBLE(udp, ts, INTERVAL '2' SECOND, INTERVAL '-1' SECOND, fill => true) GROUP BY window_start",
        "59,1,0.5 1,1,1.0 3,0,1.0 5,1,0.5",
    )]);
}

/// A packet each hour from noon before the clocks go back in Berlin, on 2024-10-27.
fn hourly(hours: u64) -> String {
    (0..hours)
        .map(|hour| format!("{} 7 9 4000 53\n", 1_729_936_800 + 3_600 * hour))
        .collect()
}

#[test]
fn a_day_is_as_long_as_the_clocks_make_it() {
    let daily = "SELECT date_trunc('day', ts) AS day, count(*) AS n, kept() FROM udp GROUP BY 1";
    for (sql, rows) in [
        (format!("SELECT n FROM ({daily})"), "12 25 13"),
        (
            format!("SELECT n - lag(n) OVER (ORDER BY day) FROM ({daily})"),
            "\"\" 13 -12",
        ),
        (
            format!("SELECT a.n + b.n FROM ({daily}) a JOIN ({daily}) b USING (day) ORDER BY 1"),
            "24 26 50",
        ),
    ] {
        run(hourly(50).as_bytes(), &sql, &BERLIN).gives(rows, &sql);
    }
}

#[test]
fn a_bucket_comes_out_before_the_input_ends() {
    for unit in ["hour", "day", "month"] {
        let sql =
            format!("SELECT date_trunc('{unit}', ts), count(*) FROM udp GROUP BY 1 ORDER BY 1");
        let mut child = common::command(&[&["run", "-r", "-", "-e", &sql][..], &BERLIN].concat())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(hourly(200).as_bytes()).unwrap();
        let mut first_row = String::new();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        stdout.read_line(&mut first_row).unwrap();
        assert!(first_row.contains("\"2024-"), "{unit}: {first_row}");
        drop(stdin);
        assert!(child.wait().unwrap().success());
    }
}
