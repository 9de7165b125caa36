//! Table, JSON, CSV and Parquet, on standard output and in a folder.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::common::{csv, pcap};
use crate::{COUNT, Scratch, assert_has, objects, succeeds, trace};

const EVERY_TYPE: &str =
    "SELECT ts, src, len, len / 8.0 AS f, ts - ts + INTERVAL '1500 milliseconds' AS span,
    len > 1 AS yes, src_mac, payload, vlan FROM udp";

fn udp(port: u16, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    let builder =
        etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64);
    builder.udp(4000, port).write(&mut frame, payload).unwrap();
    frame
}

fn one_packet() -> Vec<u8> {
    pcap(&[(1_000_000_001, udp(9, b"hi"))])
}

fn printed(format: &str, sql: &str, input: &[u8]) -> String {
    succeeds(&["run", "-r", "-", "--format", format, "-e", sql], input).stdout
}

#[test]
fn csv_has_a_header_and_a_form_for_each_type() {
    assert_eq!(
        csv(&one_packet(), EVERY_TYPE, &[]),
        "ts,src,len,f,span,yes,src_mac,payload,vlan\n\
         1970-01-01T00:00:01.000000001Z,10.0.0.1,44,5.5,1.5,true,02:02:02:02:02:02,6869,\n"
    );
    assert_eq!(csv(&one_packet(), "SELECT src FROM tcp", &[]), "src\n");
    assert_eq!(
        csv(&one_packet(), "SELECT vlan FROM udp", &[]),
        "vlan\n\"\"\n"
    );
    assert_eq!(
        csv(&one_packet(), "SELECT len, len, least(1, 2) FROM udp", &[]),
        "len,len_2,\"least(1, 2)\"\n44,44,1\n"
    );
}

#[test]
fn json_is_the_default_in_a_pipe_and_has_every_column() {
    let rows = objects(&succeeds(&["run", "-r", "-", "-e", EVERY_TYPE], &one_packet()).stdout);
    let wanted = serde_json::json!({"ts": "1970-01-01T00:00:01.000000001Z", "src": "10.0.0.1", "len": 44, "f": 5.5,
        "span": 1.5, "yes": true, "src_mac": "02:02:02:02:02:02", "payload": "6869", "vlan": null});
    assert_eq!(rows, [wanted]);
    assert_eq!(
        printed(
            "json",
            "SELECT 9007199254740993 AS n FROM udp",
            &one_packet()
        ),
        "{\"n\":9007199254740993}\n"
    );
}

#[test]
fn several_queries_name_their_rows_and_never_tear_a_line() {
    let args = [
        "run",
        "-r",
        "-",
        "-e",
        "SELECT ts FROM tcp",
        "-e",
        "SELECT ts, src FROM tcp",
        "--workers",
        "3",
    ];
    let rows = objects(&succeeds(&args, trace(5_000).as_bytes()).stdout);
    for name in ["q1", "q2"] {
        assert_eq!(
            rows.iter().filter(|row| row["_query"] == name).count(),
            5_000
        );
    }
}

#[test]
fn a_table_is_aligned() {
    let table = printed("table", "SELECT src, len FROM udp", &one_packet());
    assert_eq!(
        table,
        "src                  len\n───────────────  ───────\n10.0.0.1              44\n"
    );
    assert_has(
        &printed("table", "SELECT src FROM tcp", &one_packet()),
        "src\n",
    );
    let both = succeeds(
        &[
            "run", "-r", "-", "--format", "table", "-e", COUNT, "-e", COUNT,
        ],
        &one_packet(),
    )
    .stdout;
    ["q1:\n", "q2:\n"]
        .iter()
        .for_each(|label| assert_has(&both, label));
}

#[test]
fn null_prints_nothing() {
    assert_eq!(printed("null", COUNT, &one_packet()), "");
}

#[test]
fn parquet_reads_back() {
    let scratch = Scratch::new();
    let args = [
        "run",
        "-r",
        "-",
        "--format",
        "parquet",
        "-o",
        &scratch.path("out"),
    ];
    succeeds(
        &[&args[..], &["-e", EVERY_TYPE, "-e", "SELECT src FROM tcp"]].concat(),
        &one_packet(),
    );
    let rows = |name: &str| {
        let reader =
            SerializedFileReader::new(std::fs::File::open(scratch.path(name)).unwrap()).unwrap();
        let rows = reader
            .get_row_iter(None)
            .unwrap()
            .map(|row| row.unwrap().into_columns());
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.into_iter().map(|(_, field)| field))))
    };
    let wanted = [
        Field::Long(1_000_000_001),
        Field::Str("10.0.0.1".into()),
        Field::Long(44),
        Field::Double(5.5),
        Field::Double(1.5),
        Field::Bool(true),
        Field::Str("02:02:02:02:02:02".into()),
        Field::Bytes("hi".into()),
        Field::Null,
    ];
    assert_eq!(rows("out/q1.parquet"), [wanted]);
    assert!(rows("out/q2.parquet").is_empty());
}

#[test]
fn a_folder_gets_a_file_for_each_query() {
    let scratch = Scratch::new();
    scratch.write("sql/total.sql", COUNT);
    scratch.write(
        "sql/views.sql",
        format!("CREATE VIEW a AS {COUNT}; CREATE VIEW b AS SELECT src FROM udp;"),
    );
    let args = [
        "run",
        "-r",
        "-",
        "-q",
        &scratch.path("sql"),
        "-o",
        &scratch.path("new/out"),
    ];
    assert_eq!(succeeds(&args, trace(3).as_bytes()).stdout, "");
    assert_eq!(
        ["total", "a", "b"].map(|name| scratch.read(&format!("new/out/{name}.csv"))),
        ["n\n3\n", "n\n3\n", "src\n"]
    );
    succeeds(
        &[&args[..], &["--format", "json"]].concat(),
        trace(3).as_bytes(),
    );
    assert_eq!(scratch.read("new/out/a.json"), "{\"n\":3}\n");
}

#[test]
fn text_from_packets_steers_no_terminal_and_no_spreadsheet() {
    let names = [
        "=1+1",
        "+1",
        "-1",
        "@a",
        "\t=1",
        "a;=1",
        "a,=1",
        "\x1b[2j",
        "a\r\nb",
        "\u{9b}2j",
        "\u{202e}a",
    ];
    let question = |name: &str| {
        let message = [
            &[0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, name.len() as u8],
            name.as_bytes(),
            &[0, 0, 1, 0, 1],
        ];
        (1, udp(53, &message.concat()))
    };
    let (input, sql) = (
        pcap(&names.map(question)),
        "SELECT dns_name, '\x1b\u{9b}\u{202e}' AS \"\x07\" FROM udp",
    );
    for (format, header_lines) in [("table", 2), ("json", 0), ("csv", 1)] {
        let text = printed(format, sql, &input);
        assert_eq!(text.lines().count(), header_lines + names.len(), "{text}");
        assert!(
            !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{text:?}"
        );
    }
    for line in csv(&input, "SELECT dns_name FROM udp", &[]).lines() {
        let is_formula = |cell: &str| {
            cell.trim_start_matches(['"', ' '])
                .starts_with(['=', '+', '-', '@'])
        };
        assert!(!line.split(';').any(is_formula), "{line}");
    }
    assert_eq!(
        csv(&one_packet(), "SELECT -len AS n FROM udp", &[]),
        "n\n-44\n"
    );
}

#[test]
fn rows_that_several_threads_print_stay_whole_and_in_order() {
    let times = (0..30_000).map(|packet| format!("{}.{:04}", 1 + packet / 10_000, packet % 10_000));
    let text: String = times.map(|time| time + " 1 2 1024 80 10\n").collect();
    let sql = "SELECT frame, src_port FROM tcp";
    let lines = (1..=30_000).map(|number| format!("{number},1024\n"));
    let expected = format!("frame,src_port\n{}", String::from_iter(lines));
    let flags = ["--workers", "3", "--max-memory", "2GiB"];
    assert!(csv(text.as_bytes(), sql, &flags) == expected);
}
