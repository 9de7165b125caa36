//! Text traces, and the other text files that commands read.

use crate::common::weirq;
use crate::{run, run_files};

const SQL: &str =
    "SELECT epoch_ns(ts), proto, src, dst, src_port, dst_port, payload_len FROM packets";
/// Two TCP packets in the plainest form, and the rows that they give.
const CLEAN: &str = "0.00001 1 2 23 2436 0\n0.5 2 1 2436 23 512\n";
const ROWS: [&str; 2] = ["10000,6,1,2,23,2436,0", "500000000,6,2,1,2436,23,512"];

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let forms = [
        CLEAN.into(),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', ","),
        CLEAN.replace(' ', ", "),
        CLEAN.replace(' ', "   "),
        CLEAN.replace(' ', "|"),
        CLEAN.replace(' ', ";").replace('.', ","),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \n\n  "),
        CLEAN.replace('\n', " # note\n# more\n"),
        CLEAN.replace("0.00001", "1e-05"),
        CLEAN.replace("512", "512.0"),
        CLEAN.trim_end().into(),
        CLEAN
            .lines()
            .map(|line| format!("\"{}\"\n", line.replace(' ', "\",\"")))
            .collect(),
        CLEAN.lines().map(|line| format!("\"{line}\"\n")).collect(),
        CLEAN
            .lines()
            .map(|line| format!(",{},\n", line.replace(' ', ",")))
            .collect(),
        format!("\u{feff}{CLEAN}"),
        format!("time src dst sport dport bytes\n{CLEAN}"),
        format!("DEC-PKT, trace 1\n\n# one hour\n{CLEAN}"),
    ];
    for form in forms {
        run(form.as_bytes(), SQL, &[]).expect_clean(&form, &ROWS);
    }
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(order)
            .collect();
        run_files(&[&utf16], SQL).expect_clean("UTF-16", &ROWS);
    }
}

#[test]
fn the_number_of_columns_gives_the_kind() {
    let sql = "SELECT proto, src, dst_port, payload_len, len, tcp_flags, syn, fin, tcp_seq, tcp_ack FROM packets";
    for (line, row) in [
        ("1.5 7 8 9 53 40\n", "6,7,53,40,,,,,,"),
        ("1.5 10.0.0.1 10.0.0.2 9 53 40\n", "6,10.0.0.1,53,40,,,,,,"),
        ("1.5 7 8 9 53\n", "17,7,53,,,,,,,"),
        (
            "1.5 7 8 9 23 S 4294967295 0\n",
            "6,7,23,,,2,true,false,4294967295,0",
        ),
        ("1.5 7 8 9 23 FP 5 6\n", "6,7,23,,,25,false,true,5,6"),
        ("1.5\n", ",,,,,,,,,"),
    ] {
        run(line.as_bytes(), sql, &[]).expect_clean(line, &[row]);
    }
    run(b"1,1,2,3,4,\n", "SELECT count(*) FROM udp", &[]).expect(
        0,
        &["1"],
        "sixth column is empty",
    );
    let mixed = b"1 1 2 3 4 5\n2 1 2 3 4\n3 1 2 3 4 5\n";
    run(mixed, "SELECT count(*) FROM udp", &[]).expect(
        0,
        &["1"],
        "lines differ in their number of columns",
    );
}

#[test]
fn later_times_are_offsets_only_after_an_absolute_first_one() {
    for (times, rows) in [
        (
            ["759103800.008185", "0.010445"],
            ["759103800008185000", "759103800010445000"],
        ),
        (
            ["759103800.5", "759103801.000000001"],
            ["759103800500000000", "759103801000000001"],
        ),
        (
            ["100000000", "1"],
            ["100000000000000000", "100000001000000000"],
        ),
        (["0.5", "1"], ["500000000", "1000000000"]),
    ] {
        let trace = times.map(|time| format!("{time} 1 2 3 4 5\n")).concat();
        run(trace.as_bytes(), "SELECT epoch_ns(ts) FROM tcp", &[]).expect_clean(&trace, &rows);
    }
}

#[test]
fn a_bad_line_is_named_and_skipped() {
    for (line, reason) in [
        ("0.2 1 2 3", "it has 4 columns"),
        ("0.2", "it has 1 columns"),
        ("NaN 1 2 3 4 5", "column 1 is not a time"),
        ("0.2 x 2 3 4 5", "column 2 is not a host"),
        ("0.2 1 2 65536 4 5", "column 4 is not a port"),
        ("0.2 1 2 3 4 -5", "column 6 is not a count"),
        (",1,2,3,4,5", "column 1 is empty"),
        ("0.2,1,,3,4,5", "column 3 is not a host"),
        ("#DIV/0!,1,2,3,4,5", "column 1 is not a time"),
        ("0.2,1,2,3,4,#N/A", "column 6 is not a count"),
    ] {
        let trace = format!(
            "# title\n{}",
            CLEAN.replacen('\n', &format!("\n{line}\n"), 1)
        );
        run(trace.as_bytes(), SQL, &[]).expect(
            3,
            &ROWS,
            &format!("line 3: skipped `{line}`: {reason}"),
        );
    }
    run(format!("{CLEAN}0.7 1 2 3 4").as_bytes(), SQL, &[]).expect(3, &ROWS, "ends in the middle");
}

#[test]
fn lines_are_numbered_across_a_long_file() {
    let trace = format!(
        "{}oops\n1 1 2 3 4 5\n",
        "1.000000 100 200 3000 4000 512\r\n".repeat(20_000)
    );
    run_files(&[trace.as_bytes()], "SELECT count(*) FROM tcp").expect(
        3,
        &["20001"],
        "line 20001: skipped `oops`",
    );
}

#[test]
fn a_header_in_another_order_is_refused() {
    let trace = format!("time src sport dst dport bytes\n{CLEAN}");
    run_files(&[trace.as_bytes()], SQL).expect(1, &[], "the header on line 1");
}

#[test]
fn a_query_file_may_have_any_line_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("q.sql");
    for end in ["\n", "\r\n", "\r"] {
        std::fs::write(
            &path,
            format!("\u{feff}-- All of them.{end}SELECT count(*){end}FROM tcp"),
        )
        .unwrap();
        weirq(
            &[
                "run",
                "-r",
                "-",
                "--format",
                "csv",
                "-q",
                path.to_str().unwrap(),
            ],
            CLEAN.as_bytes(),
        )
        .expect_clean(end, &["2"]);
    }
}

#[test]
fn a_gap_is_never_dropped_in_silence() {
    let folder = tempfile::tempdir().unwrap();
    let path_of = |name| folder.path().join(name).to_str().unwrap().to_owned();
    let gaps = path_of("gaps");
    let out = path_of("out.pcap");
    for (text, status, message) in [
        ("# gaps\r\n\"976\"\r\n\r\n0\r\n", 0, ""),
        ("gap\nn/a\n976\n", 0, "line 2: skipped"),
        ("#DIV/0!\n976\n", 1, "line 1: expected one gap"),
        ("976\n-1\n", 1, "line 2: expected one gap"),
        ("0\n", 1, "no gap above zero"),
    ] {
        std::fs::write(&gaps, text).unwrap();
        weirq(&["gen", "--gaps", &gaps, "-o", &out], b"").expect(status, &[], message);
    }
}
