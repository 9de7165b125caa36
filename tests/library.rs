//! The library, as a program meets it.

use std::net::IpAddr;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use weirq::{Builder, Engine, ErrorKind, Value};

const SECOND: i64 = 1_000_000_000;
const EACH_SECOND: &str =
    "SELECT count(*) AS n FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY window_start";
const PATIENCE: Duration = Duration::from_secs(60);

fn start(builder: Builder) -> (Engine, Receiver<Vec<Value>>) {
    let (sender, rows) = channel();
    let engine = builder
        .on_row(move |row| drop(sender.send(row.columns().map(|(_, value)| value).collect())));
    (engine.start().unwrap(), rows)
}

fn pushed(sql: &str) -> Builder {
    Engine::builder().sql("q", sql).pushed_frames(101)
}

fn push(engine: &Engine, time_ns: i64) -> Result<(), weirq::Error> {
    let mut packet = Vec::new();
    let headers = etherparse::PacketBuilder::ipv4([10, 0, 0, 1], [10, 9, 8, 7], 64).udp(1_024, 9);
    headers.write(&mut packet, b"hi").unwrap();
    engine.push(time_ns, &packet, packet.len() as u32)
}

#[test]
fn each_type_has_its_value() {
    let sql = "SELECT syn, len > 0, len, len / 4.0, ts, INTERVAL '2' SECOND, src, prefix(dst, 16), 'é', payload FROM udp";
    let (engine, rows) = start(pushed(sql));
    push(&engine, 7).unwrap();
    engine.finish().unwrap();
    let expected = [
        Value::Null,
        Value::Bool(true),
        Value::Int(30),
        Value::Float(7.5),
        Value::Time(7),
        Value::Interval(2 * SECOND),
        Value::Address(IpAddr::from([10, 0, 0, 1])),
        Value::Network(IpAddr::from([10, 9, 0, 0]), 16),
        Value::Text("é".into()),
        Value::Bytes(b"hi".into()),
    ];
    assert_eq!(Vec::from_iter(rows), [expected]);
}

#[test]
fn a_row_names_its_query_and_its_columns() {
    let (sender, rows) = channel();
    let engine = Engine::builder()
        .sql("first", "SELECT src, '\x1b' AS t FROM packets LIMIT 1")
        .read("data/sample.tcp");
    let tell = move |row: weirq::Row<'_>| {
        (
            row.query().to_owned(),
            row.get("SRC"),
            row.get("dst"),
            row.to_string(),
        )
    };
    engine
        .on_row(move |row| sender.send(tell(row)).unwrap())
        .start()
        .unwrap()
        .finish()
        .unwrap();
    let (query, Some(Value::Host(host)), None, shown) = rows.recv().unwrap() else {
        panic!("the columns are wrong")
    };
    assert_eq!(
        (query.as_str(), shown),
        ("first", format!("src={host} t=\\u{{1b}}"))
    );
}

#[test]
fn every_pushed_frame_counts_though_threads_push_faster_than_it_reads() {
    let (engine, rows) = start(pushed("SELECT count(*) FROM udp"));
    std::thread::scope(|scope| {
        (0..2).for_each(|_| {
            drop(scope.spawn(|| (0..100_000).for_each(|at| push(&engine, at).unwrap())))
        });
    });
    engine.stop();
    assert_eq!(push(&engine, 0).unwrap_err().kind(), ErrorKind::Failure);
    let report = engine.finish().unwrap();
    assert_eq!(
        (
            report.packets_read(),
            report.packets_lost("q"),
            report.packets_lost("r")
        ),
        (200_000, Some(0), None)
    );
    assert_eq!(Vec::from_iter(rows), [[Value::Int(200_000)]]);
    assert!(Duration::ZERO < report.latency(0.5) && report.latency(0.5) <= report.latency(1.0));
}

#[test]
fn a_live_window_closes_by_the_clock_and_a_drop_flushes_the_rest() {
    let (engine, rows) = start(pushed(EACH_SECOND).live());
    push(&engine, SECOND - 1).unwrap();
    assert_eq!(rows.recv_timeout(PATIENCE).unwrap(), [Value::Int(1)]);
    (0..2).for_each(|_| push(&engine, 50 * SECOND).unwrap());
    drop(engine);
    assert_eq!(Vec::from_iter(rows.try_iter()), [[Value::Int(2)]]);
}

#[test]
fn a_paced_file_can_be_watched_steered_and_stopped() {
    let builder = Engine::builder()
        .sql("q", "SELECT ts FROM packets")
        .read("data/sample.pcap");
    let (engine, rows) = start(builder.packets_per_second(10.0).max_memory(1 << 28));
    rows.recv_timeout(PATIENCE).unwrap();
    engine.set_target_latency(Duration::from_secs(5));
    assert!(engine.report().packets_read() > 0 && !engine.wait(Duration::ZERO));
    engine.stop();
    assert!(engine.wait(PATIENCE));
    let json: serde_json::Value =
        serde_json::from_str(&engine.finish().unwrap().to_json()).unwrap();
    assert_eq!(json["queries"][0]["processed"], 1 + rows.iter().count());
}

#[test]
fn damage_and_late_packets_are_told() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "30 1 2 3 4 5\n".repeat(20) + "29 1 2 3 4 5\n31 1 2 x\n",
    )
    .unwrap();
    let (engine, _) = start(
        Engine::builder()
            .sql("q", EACH_SECOND)
            .read(file.path())
            .lateness(Duration::ZERO),
    );
    let report = engine.finish().unwrap();
    let warnings = report.warnings().join("\n");
    assert!(
        report.is_damaged() && warnings.contains("22") && warnings.contains("late"),
        "{warnings}"
    );
}

#[test]
fn a_failure_ends_the_pushing_and_finish_names_it() {
    let overflowing = start(pushed("SELECT len * 9223372036854775807 FROM packets")).0;
    let panicking = pushed("SELECT len FROM packets")
        .on_row(|_| panic!("on purpose"))
        .start()
        .unwrap();
    for (engine, cause) in [(overflowing, "query q"), (panicking, "panicked")] {
        assert!((0..).any(|at| push(&engine, at).is_err()));
        assert!(engine.finish().unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn mistakes_are_named() {
    let file = || Engine::builder().read("data/sample.pcap");
    let cases = [
        (file(), "no query"),
        (Engine::builder().sql("q", EACH_SECOND), "one kind of input"),
        (
            pushed(EACH_SECOND).read("data/sample.pcap"),
            "one kind of input",
        ),
        (pushed(EACH_SECOND).packets_per_second(1.0), "paces files"),
        (
            file().sql("q", EACH_SECOND).packets_per_second(f64::NAN),
            "paces files",
        ),
        (
            file().sql("q", EACH_SECOND).target_latency(Duration::ZERO),
            "above zero",
        ),
        (file().sql("q", "SELECT lenn FROM tcp"), "lenn"),
        (file().sql("q", "SELECT url FROM pages"), "forage"),
    ];
    for (builder, part) in cases {
        let error = builder.start().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Usage && error.to_string().contains(part),
            "{error}"
        );
    }
    let (engine, _) = start(pushed(EACH_SECOND));
    assert!(push(&engine, -1).is_err() && engine.push(0, &[0; 20], 19).is_err());
    assert!(push(&start(file().sql("q", EACH_SECOND)).0, 0).is_err());
    assert_eq!(engine.finish().unwrap().packets_read(), 0);
}
