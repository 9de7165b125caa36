//! `weirq compare`, on logs and reports.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2Serializer};
use serde_json::{Value, json};

use crate::common::weirq;
use crate::{COUNT, Scratch, assert_has, objects, succeeds, trace};

const RELEASED_REPORT: &str = "tests/promises/report-v1.json";
const LOG_HEADER: &str = "#[StartTime: 1.000 (seconds since epoch)]\n";

/// A histogram of these times, in the V2 encoding without compression. Times below 2,048 ns are exact.
fn plain(times_ns: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut histogram = Histogram::<u64>::new(3).unwrap();
    for ns in times_ns {
        histogram.record(ns).unwrap();
    }
    let mut bytes = Vec::new();
    V2Serializer::new()
        .serialize(&histogram, &mut bytes)
        .unwrap();
    bytes
}

/// The header of [`plain`], with other bytes for the counts.
fn with_counts(counts: &[u8]) -> Vec<u8> {
    let mut bytes = [&plain([1])[..40], counts].concat();
    bytes[4..8].copy_from_slice(&(counts.len() as u32).to_be_bytes());
    bytes
}

fn compressed(plain: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain).unwrap();
    let data = encoder.finish().unwrap();
    let header = [0x1c84_9314, data.len() as u32].map(u32::to_be_bytes);
    [header.concat(), data].concat()
}

fn line(histogram: &[u8]) -> String {
    format!("0.000,1.000,0.001,{}\n", BASE64_STANDARD.encode(histogram))
}

fn interval(times_ns: impl IntoIterator<Item = u64>) -> String {
    line(&compressed(&plain(times_ns)))
}

/// A log with one packet for each tag.
fn tagged(tags: &[(&str, u64)]) -> String {
    let mut log = String::new();
    for (tag, ns) in tags {
        log += &format!("Tag={tag},{}", interval([*ns]));
    }
    log
}

#[track_caller]
fn rows(files: &[&str]) -> Vec<Value> {
    objects(&succeeds(&[&["compare", "--format", "json"], files].concat(), b"").stdout)
}

/// The standard error of a comparison that ends with this status.
#[track_caller]
fn ends_with(status: i32, args: &[&str]) -> String {
    let ran = weirq(&[&["compare"], args].concat(), b"");
    assert_eq!(ran.status, status, "{args:?}\n{}", ran.stderr);
    ran.stderr
}

#[test]
fn the_log_and_the_report_of_a_run_agree() {
    let scratch = Scratch::new();
    let [log, report, table] = ["r.hlog", "r.json", "r.hgrm"].map(|name| scratch.path(name));
    let outputs = ["--hlog", &log, "--report", &report, "--hgrm", &table];
    let run = [&["run", "-r", "-", "-e", COUNT], &outputs[..]].concat();
    succeeds(&run, trace(3_000).as_bytes());

    let rows = rows(&[&log, &report]);
    assert_eq!(rows[0]["count"], 3_000);
    for field in ["count", "p50", "p90", "p99", "p999", "max"] {
        assert_eq!(rows[0][field], rows[1][field], "{field}");
    }
    assert_has(&ends_with(1, &[&table]), "r.hgrm is a percentile table");
}

#[test]
fn the_released_report_is_read() {
    let ran = succeeds(&["compare", RELEASED_REPORT, "--format", "json"], b"");
    assert_eq!(
        ran.stdout,
        "{\"file\":\"tests/promises/report-v1.json\",\"count\":3000,\"p50\":3559423,\
         \"p90\":3559423,\"p99\":3559423,\"p999\":3559423,\"max\":3559423}\n"
    );
}

#[test]
fn a_report_gives_its_worst_query_and_may_have_new_fields() {
    let scratch = Scratch::new();
    let report = json!({"version": 1, "new": [1], "queries": [
        {"processed": 5, "new": {}, "latency_ns": {"p50": 9, "p90": 10, "p99": 11, "p999": 40, "max": 41}},
        {"processed": 7, "latency_ns": {"p50": 1, "p90": 20, "p99": 30, "p999": 31, "max": 50, "p9999": 45}},
    ]});
    let file = scratch.write("named-as-a-log.hlog", format!("\u{feff}\r\n{report}\r\n"));
    let expected =
        json!({"file": file, "count": 12, "p50": 9, "p90": 20, "p99": 30, "p999": 40, "max": 50});
    assert_eq!(rows(&[&file]), [expected]);

    let log = scratch.write("a.hlog", interval([1]));
    assert_has(&ends_with(0, &[&file, &log]), "warning: a log covers all");
}

#[test]
fn the_intervals_of_a_log_add_up_however_it_was_saved() {
    let scratch = Scratch::new();
    let log = format!(
        "\u{feff}# a comment\n{LOG_HEADER}\"StartTimestamp\",\"Interval_Length\"\n\n{}  \n{}{}{}",
        interval(1..500),
        interval([]),
        interval([0]),
        line(&plain(501..=1_000)).trim_end()
    );
    let file = scratch.write("named-as-a-report.json", log.replace('\n', "\r\n"));
    let expected = json!({
        "file": file, "count": 1_000, "p50": 499, "p90": 900, "p99": 990, "p999": 999, "max": 1_000
    });
    assert_eq!(rows(&[&file]), [expected]);
}

#[test]
fn the_table_shows_each_change_against_the_first_file() {
    let scratch = Scratch::new();
    let first = scratch.write("a", interval([1_000]));
    let slower = scratch.write("b", interval([1_500]));
    let faster = scratch.write("c", interval([900]));
    let table = succeeds(&["compare", &first, &slower, &faster], b"").stdout;
    let lines: Vec<&str> = table.lines().collect();
    let header: Vec<&str> = lines[0].split_whitespace().collect();
    assert_eq!(header.join(" "), "file count p50 p90 p99 p99.9 max");
    assert!(lines[1].ends_with(" 1 µs"), "{table}");
    assert!(lines[2].ends_with(" 1.5 µs (+50%)"), "{table}");
    assert!(lines[3].ends_with(" 900 ns (-10%)"), "{table}");
}

#[test]
fn only_a_rise_above_the_limit_fails() {
    let scratch = Scratch::new();
    let first = scratch.write("a", interval([1_000; 3]));
    let later = scratch.write("b", interval([1_000, 1_000, 1_100]));
    for (limits, status) in [
        ("p99=10%", 0),
        ("p99=9.9%", 1),
        ("p50=0%", 0),
        ("p50=0%,P99.9=5%", 1),
        ("p999=5%", 1),
        ("p90=50%,max=5%", 1),
    ] {
        ends_with(status, &[&first, &later, "--fail-above", limits]);
    }
    ends_with(0, &[&later, &first, "--fail-above", "p99=0%"]);

    let limits = ["--fail-above", "p50=5%", "--fail-above", "max=5%"];
    let ran = weirq(
        &[&["compare", &first, &first, &later], &limits[..]].concat(),
        b"",
    );
    assert_eq!((ran.status, ran.stdout.lines().count()), (1, 4));
    assert_eq!(
        ran.stderr,
        format!(
            "error: {later}: max is 1.1 µs (+10%) against 1 µs in {first}, \
             which is over the limit of 5%\n"
        )
    );
}

#[test]
fn a_file_with_no_packets_passes_no_limit() {
    let scratch = Scratch::new();
    let full = scratch.write("full", interval([1_000]));
    let log = scratch.write("log", interval([]));
    let report = scratch.write("report", r#"{"version": 1, "queries": []}"#);
    for idle in [&log, &report] {
        assert_eq!(rows(&[idle])[0]["count"], 0);
        for [first, later] in [[&full, idle], [idle, &full]] {
            let errors = ends_with(1, &[first, later, "--fail-above", "p99=10%"]);
            assert_has(&errors, &format!("{idle} has no packets"));
        }
    }
    let page = scratch.path("idle.html");
    ends_with(0, &[&log, &report, "--report", &page]);
}

#[test]
fn each_tag_has_a_row_and_is_compared_with_the_same_tag() {
    let scratch = Scratch::new();
    let first = scratch.write("a", tagged(&[("low", 100), ("high", 900), ("low", 100)]));
    let rows = rows(&[&first]);
    let names_and_counts: Vec<Value> = rows
        .iter()
        .map(|row| json!([row["file"], row["count"]]))
        .collect();
    let expected = [("low", 2), ("high", 1)].map(|(tag, n)| json!([format!("{first}:{tag}"), n]));
    assert_eq!(names_and_counts, expected);

    let check = |status, tags: &[(&str, u64)]| {
        let later = scratch.write("b", tagged(tags));
        ends_with(status, &[&first, &later, "--fail-above", "p99=10%"])
    };
    assert_eq!(check(0, &[("high", 900), ("low", 100)]), "");
    let slower = check(1, &[("high", 900), ("low", 200)]);
    assert_has(&slower, "b:low: p99 is 200 ns (+100%)");
    let missing = check(1, &[("low", 100)]);
    assert_has(&missing, "a:high has no match");
    let extra = check(1, &[("low", 100), ("high", 900), ("new", 1)]);
    assert_has(&extra, "b:new has no match");
}

#[test]
fn a_file_of_the_wrong_kind_is_named_with_the_cause() {
    let scratch = Scratch::new();
    let released = std::fs::read_to_string(RELEASED_REPORT).unwrap();
    let cases = [
        ("", " is empty"),
        ("\u{feff} \r\n", " is empty"),
        (LOG_HEADER, " has no intervals"),
        ("# a title\n1.5 7 9 4000 53\n", ", line 2: this is neither"),
        (&released[..40], ", line 3: the report is cut short"),
        (
            r#"{"method": [], "rows": []}"#,
            " is a report of `weirq bench`",
        ),
        (
            r#"{"version": 2, "queries": 5}"#,
            " is a report of format version 2",
        ),
        (r#"{"n": 1}"#, " is JSON, but not the report"),
        (r#"{"version": 1, "queries": [{}]}"#, " is damaged"),
    ];
    for (content, cause) in cases {
        let file = scratch.write("bad", content);
        let error = ends_with(1, &[RELEASED_REPORT, &file]);
        assert_has(&error, &format!("{file}{cause}"));
    }
    assert_has(&ends_with(1, &["tests"]), "tests is a folder");
    assert_has(&ends_with(1, &["absent.hlog"]), "can't read absent.hlog");
    assert_has(&ends_with(1, &["data/sample.pcap"]), "this is neither");
}

#[test]
fn a_damaged_histogram_is_refused_with_its_line() {
    let scratch = Scratch::new();
    let with_word = |offset: usize, word: u32| {
        let mut bytes = plain([1_000]);
        bytes[offset..offset + 4].copy_from_slice(&word.to_be_bytes());
        line(&compressed(&bytes))
    };
    let mut wrong_checksum = compressed(&plain([1_000]));
    *wrong_checksum.last_mut().unwrap() ^= 1;
    let whole = interval(1..100);
    let huge_count = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff];
    let longer_than_any = compressed(&with_counts(&vec![0; 2 << 20]));

    let damaged = "the histogram is cut short or damaged";
    let cases = [
        (whole[..8].to_owned(), "the line is cut short"),
        (whole[..whole.len() - 2].to_owned(), damaged),
        (whole[..whole.len() - 5].to_owned(), damaged),
        (line(&wrong_checksum), damaged),
        (with_word(0, 7), "V2 encoding"),
        (with_word(4, u32::MAX), damaged),
        (with_word(12, 5), "5 significant digits"),
        (line(&longer_than_any), damaged),
        (line(&with_counts(&[0xff; 9])), damaged),
        (line(&with_counts(&huge_count)), "too large to add"),
    ];
    for (bad_line, cause) in cases {
        let file = scratch.write("bad", format!("{LOG_HEADER}{whole}\n{bad_line}"));
        let error = ends_with(1, &[&file]);
        assert_has(&error, &format!("{file}, line 4: "));
        assert_has(&error, cause);
    }
}

#[test]
fn tags_and_file_sizes_are_limited() {
    let scratch = Scratch::new();
    let log: String = (0..257)
        .map(|tag| tagged(&[(&tag.to_string(), 1)]))
        .collect();
    let file = scratch.write("tags", log);
    assert_has(&ends_with(1, &[&file]), "line 257: the log has more tags");

    let file = scratch.path("large");
    let large = std::fs::File::create(&file).unwrap();
    large.set_len((256 << 20) + 1).unwrap();
    assert_has(&ends_with(1, &[&file]), "larger than the limit of 256");
}

#[test]
fn wrong_flags_are_usage_errors() {
    for limit in [
        "p99", "p98=1%", "p99=10", "p99=-1%", "p99=nan%", "p99=inf%", "",
    ] {
        let args = [RELEASED_REPORT, RELEASED_REPORT, "--fail-above", limit];
        assert_has(&ends_with(2, &args), "--fail-above");
    }
    let one_file = ends_with(2, &[RELEASED_REPORT, "--fail-above", "p99=1%"]);
    assert_has(&one_file, "two files or more");
    assert_has(&ends_with(2, &[]), "<FILE>");
}

#[test]
fn the_page_has_a_curve_for_each_file_and_replaces_no_input() {
    let scratch = Scratch::new();
    let log = interval(1..100);
    let input = scratch.write("log.html", &log);
    let page = scratch.path("page.html");
    ends_with(0, &[&input, RELEASED_REPORT, "--report", &page]);
    let html = scratch.read("page.html");
    assert_has(&html, "━ tests/promises/report-v1.json");
    assert_eq!(html.matches("stroke-width=\"2\"").count(), 2);

    let same_file = scratch.path("./log.html");
    let error = ends_with(2, &[&input, "--report", &same_file]);
    assert_has(&error, "would overwrite an input");
    let json = scratch.path("out.json");
    assert_has(&ends_with(2, &[&input, "--report", &json]), ".html");
    assert_eq!(scratch.read("log.html"), log);

    ends_with(1, &["absent.hlog", "--report", &page]);
    assert_eq!(scratch.read("page.html"), html);
}

#[cfg(unix)]
#[test]
fn names_and_tags_stay_text() {
    let scratch = Scratch::new();
    let name = "<img src=x>\u{1b}[2J\u{202e}";
    let first = scratch.write("first", interval([1]));
    let later = scratch.write(name, tagged(&[("<i>\u{9b}", 2)]));
    let page = scratch.path("page.html");
    let args = ["compare", &first, &later, "--fail-above", "max=1%"];
    let table = weirq(&[&args[..], &["--report", &page]].concat(), b"");
    let json = weirq(&[&args[..], &["--format", "json"]].concat(), b"");
    let error = ends_with(1, &[&format!("{later}.absent")]);
    let html = scratch.read("page.html");

    for text in [&table.stdout, &table.stderr, &json.stdout, &error, &html] {
        assert_has(text, "img src=x");
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert!(!html.contains("<img") && !html.contains("<i>"));
    let exact_name = format!("{later}:<i>\u{9b}");
    assert_eq!(objects(&json.stdout)[1]["file"], exact_name);
}
