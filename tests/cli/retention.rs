//! `--rotate`, `--append`, and the locks on output files.

use std::collections::BTreeMap;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::common::{pcap, weirq};
use crate::running::{LIVE_PIPE, Running, until};
use crate::{COUNT, Scratch, assert_has, succeeds};

const SOURCES: &str = "SELECT src, payload_len AS n FROM tcp";
const LIVE: [&str; 8] = ["run", "-r", "-", "--live", "--tuner", "off", "-e", SOURCES];

/// The files of a folder that have their final names.
fn finished(folder: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    let visible = entries.filter(|entry| !entry.file_name().to_str().unwrap().starts_with('.'));
    visible
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                std::fs::read(entry.path()).unwrap(),
            )
        })
        .collect()
}

fn start(flags: &[&str]) -> Running {
    let run = Running::start(&[&LIVE, flags].concat());
    run.address();
    run
}

#[test]
fn a_quiet_query_s_file_is_finished_on_time_and_outlasts_a_kill() {
    for format in ["csv", "json", "table", "parquet"] {
        let scratch = Scratch::new();
        let folder = scratch.path("q1");
        let mut run = start(&[
            "-o",
            &scratch.path(""),
            "--rotate",
            "100ms",
            "--format",
            format,
        ]);
        for source in 1..=2 {
            run.send(&format!("{source} {source} 9 3 4 5\n"));
            until("a file", || {
                (finished(&folder).len() == source).then_some(())
            });
        }
        drop(run);
        for ((name, bytes), source) in finished(&folder).into_iter().zip(1..) {
            assert_eq!(name.find('Z'), Some("20260101T000000.000".len()));
            let text = String::from_utf8_lossy(&bytes);
            match format {
                "csv" => assert_eq!(text, format!("src,n\n{source},5\n")),
                "json" => assert_eq!(text, format!("{{\"src\":\"{source}\",\"n\":5}}\n")),
                "table" => assert_eq!(text.lines().count(), 3),
                _ => {
                    let reader =
                        SerializedFileReader::new(File::open(format!("{folder}/{name}")).unwrap());
                    assert_eq!(reader.unwrap().metadata().file_metadata().num_rows(), 1);
                }
            }
        }
    }
}

#[test]
fn restarts_within_a_span_replace_nothing_and_a_killed_run_s_file_has_no_final_name() {
    let scratch = Scratch::new();
    let flags = ["-o", &scratch.path(""), "--rotate", "100years"];
    let mut killed = start(&flags);
    killed.send("1 7 9 3 4 5\n");
    killed.reaches("weirq_query_rows_total", 1);
    drop(killed);
    for source in 1..=2 {
        let ran = succeeds(
            &[&LIVE[..], &flags].concat(),
            format!("1 {source} 9 3 4 5\n").as_bytes(),
        );
        assert_has(
            &ran.stderr,
            "left unfinished, which stay until they are removed: 1,",
        );
    }
    let expected = [
        ("19700101T000000Z.csv", "src,n\n1,5\n"),
        ("19700101T000000Z_2.csv", "src,n\n2,5\n"),
    ];
    assert_eq!(
        finished(&scratch.path("q1")),
        expected
            .map(|(name, text)| (name.into(), text.into()))
            .into()
    );
}

#[test]
fn each_rotated_capture_is_whole() {
    let scratch = Scratch::new();
    let mut run = start(&["-w", &scratch.path("web.pcap"), "--rotate", "100ms"]);
    let sample = std::fs::read("data/sample.pcap").unwrap();
    let selected = weirq(
        &[
            "run",
            "-r",
            "-",
            "-e",
            "SELECT * FROM tcp LIMIT 1",
            "-w",
            &scratch.path(".one"),
        ],
        &sample,
    );
    assert_eq!(selected.status, 0);
    let one = std::fs::read(scratch.path(".one")).unwrap();
    let header_bytes = pcap(&[]).len();
    for (bytes, files) in [(&one[..], 1), (&one[header_bytes..], 2)] {
        run.send_bytes(bytes);
        until("a file", || {
            (finished(&scratch.path("")).len() == files).then_some(())
        });
    }
    run.finish();
    for (name, bytes) in finished(&scratch.path("")) {
        assert!(
            name.starts_with("web-20") && name.ends_with("Z.pcap"),
            "{name}"
        );
        assert_eq!(bytes, one);
    }
}

#[test]
fn a_second_run_can_not_write_the_files_of_the_first() {
    let scratch = Scratch::new();
    let (out, file) = (scratch.path("out"), scratch.path("file.json"));
    for flags in [
        &["-o", &out][..],
        &["-o", &out, "--append"],
        &["-o", &out, "--format", "parquet"],
        &["-o", &out, "--rotate", "1h"],
        &["-w", &file],
        &["-w", &file, "--rotate", "1h"],
        &["--report", &file],
    ] {
        let first = start(flags);
        let second = weirq(&[&LIVE, flags].concat(), b"");
        assert_eq!(second.status, 1, "{flags:?}");
        assert_has(&second.stderr, "another run is writing it");
        drop(first);
    }
    let mut first = start(&["-o", &out]);
    first.send("1 7 9 3 4 5\n");
    first.reaches("weirq_query_rows_total", 1);
    weirq(&[&LIVE[..], &["-o", &out]].concat(), b"");
    assert_eq!(scratch.read("out/q1.csv"), "src,n\n7,5\n");
}

#[test]
fn append_goes_on_after_the_last_whole_line() {
    let json_row = "{\"src\":\"7\",\"n\":5}\n";
    for (format, before, after, warning) in [
        ("csv", "", "src,n\n", ""),
        ("csv", "src,n\n1,2\n", "src,n\n1,2\n", ""),
        (
            "csv",
            "\u{feff}\"SRC\",N\r\n1,2\r\n",
            "\u{feff}\"SRC\",N\r\n1,2\r\n",
            "",
        ),
        ("csv", "src,n\n1,2\n3", "src,n\n1,2\n", "is removed: 3"),
        ("csv", "src,n\n1,2\n3,\0\0", "src,n\n1,2\n", "is removed"),
        ("csv", "src,n\n1,2", "src,n\n1,2\n", "may be cut short: 1,2"),
        ("json", json_row, json_row, ""),
        ("json", json_row.trim_end(), json_row, ""),
        (
            "json",
            &format!("{json_row}{{\"src"),
            json_row,
            "is removed",
        ),
        ("json", "{\"src", "", "is removed"),
    ] {
        let scratch = Scratch::new();
        let name = format!("q1.{format}");
        scratch.write(&name, before);
        let flags = ["-o", &scratch.path(""), "--append", "--format", format];
        let ran = succeeds(&[&LIVE[..], &flags].concat(), b"1 7 9 3 4 5\n");
        let row = if format == "csv" { "7,5\n" } else { json_row };
        assert_eq!(scratch.read(&name), format!("{after}{row}"));
        assert_eq!(
            ran.stderr.contains("warning"),
            !warning.is_empty(),
            "{}",
            ran.stderr
        );
        assert_has(&ran.stderr, warning);
    }
}

#[test]
fn append_leaves_a_file_of_other_columns_alone() {
    for (format, before) in [
        ("csv", "n,src\n1"),
        ("csv", "src;n\n"),
        ("json", "{\"src\":1}\n"),
        ("json", "text"),
    ] {
        let scratch = Scratch::new();
        let name = format!("q1.{format}");
        scratch.write(&name, before);
        let ran = weirq(
            &[
                &LIVE[..],
                &["-o", &scratch.path(""), "--append", "--format", format],
            ]
            .concat(),
            b"",
        );
        assert_eq!((ran.status, scratch.read(&name).as_str()), (2, before));
        assert_has(&ran.stderr, "its columns are not those of query q1");
    }
}

#[test]
fn append_finds_the_file_that_a_reload_started() {
    let scratch = Scratch::new();
    let sql = scratch.write("q.sql", SOURCES);
    let flags = ["-q", &sql, "-o", &scratch.path(""), "--append"];
    let args = [&LIVE_PIPE[..], &flags].concat();
    let mut run = Running::start(&args);
    run.address();
    scratch.write("q.sql", COUNT);
    run.signal(libc::SIGHUP);
    run.says("reloaded");
    run.send("1 7 9 3 4 5\n");
    run.finish();
    succeeds(&args, b"1 7 9 3 4 5\n2 7 9 3 4 5\n");
    assert_eq!(
        [scratch.read("q.csv"), scratch.read("q.2.csv")],
        ["src,n\n", "n\n1\n2\n"]
    );
}

#[test]
fn results_outlast_a_job_that_moves_empties_or_removes_files() {
    let scratch = Scratch::new();
    let path = scratch.path("q1.csv");
    let mut run = start(&["-o", &scratch.path(""), "--append"]);
    let changes: [&dyn Fn() -> std::io::Result<()>; 3] = [
        &|| std::fs::rename(&path, scratch.path("old.csv")),
        &|| std::fs::write(&path, ""),
        &|| std::fs::remove_file(&path),
    ];
    for (change, source) in changes.into_iter().zip(1..) {
        change().unwrap();
        run.send(&format!("{source} {source} 9 3 4 5\n"));
        run.reaches("weirq_query_rows_total", source);
        assert_eq!(scratch.read("q1.csv"), format!("src,n\n{source},5\n"));
    }

    let mut run = start(&["-o", &scratch.path(""), "--rotate", "1h"]);
    std::fs::remove_dir(scratch.path("q1")).unwrap();
    run.send("1 7 9 3 4 5\n");
    run.finish();
    assert_eq!(finished(&scratch.path("q1")).len(), 1);
}

#[test]
fn the_flags_need_files_that_suit_them() {
    for (flags, message) in [
        (&["--rotate", "1m"][..], "add -o DIR"),
        (&["--rotate", "1m", "-w", "-"], "standard output"),
        (&["--rotate", "1ms", "-o", "unused"], "at least 100ms"),
        (&["--append"], "-o DIR"),
        (
            &["--append", "-o", "unused", "--format", "parquet"],
            "use --rotate",
        ),
    ] {
        let ran = weirq(&[&LIVE, flags].concat(), b"");
        assert_eq!(ran.status, 2, "{flags:?}");
        assert_has(&ran.stderr, message);
    }
}
