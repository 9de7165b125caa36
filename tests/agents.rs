//! Runs over taps, with real processes on loopback.

#![cfg(all(feature = "agents", unix))]

mod common;

use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use common::agents::{Agent, ThreeTaps, rows_by_query, signal};
use common::weirq;
use serde_json::Value;
use zenoh::Wait;

const SESSIONS: &str =
    "SELECT window_start, window_end, src, count(*), count(DISTINCT dst), last(len)
    FROM SESSION(packets, ts, INTERVAL '2' SECOND) GROUP BY window_start, window_end, src";
const HANDSHAKES: &str = "SELECT a.ts, a.src, b.ts - a.ts
    FROM tcp a LEFT JOIN tcp b ON a.src = b.dst AND a.src_port = b.dst_port
    AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND AND b.syn WHERE a.syn AND NOT a.ack";
const EACH_SECOND: &str = "SELECT window_start, count(*) AS n, kept() AS kept
    FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY 1";

/// Ten queries: some that the taps aggregate, and some for which they send packets.
const ALL_QUERIES: [&str; 8] = [
    "-q",
    "queries/standard",
    "-e",
    SESSIONS,
    "-e",
    HANDSHAKES,
    "--lateness",
    "1s",
];

/// Slow enough to act on, with buffers that lose nothing.
const PACED: [&str; 6] = ["--speed", "15", "--tuner", "off", "--buffer", "100000"];

/// Longer than a link's longest timeout, and shorter than the lease after which a peer counts as dead.
const STALL: Duration = Duration::from_secs(10);

/// Checks that [`ALL_QUERIES`] give the rows of one process, whatever `act` does. Returns the run's standard error.
#[track_caller]
fn assert_same_rows(taps: &ThreeTaps, flags: &[&str], act: impl FnOnce(&Child)) -> String {
    let ran = taps.run_and_act(&[&ALL_QUERIES, flags].concat(), act);
    let expected = taps.rows_of_one_process(&ALL_QUERIES);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert!(
        expected.len() >= 9,
        "empty answers prove little: {:?}",
        expected.keys()
    );
    assert!(
        rows_by_query(&ran.stdout) == expected,
        "the rows differ\n{}",
        ran.stderr
    );
    ran.stderr
}

#[track_caller]
fn assert_refused(args: &[&str], status: i32, cause: &str) {
    let ran = weirq(args, b"");
    assert_eq!(ran.status, status, "{}", ran.stderr);
    assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    assert_eq!(ran.stdout, "");
}

fn stall(child: &Child) {
    signal(child, "STOP");
    std::thread::sleep(STALL);
    signal(child, "CONT");
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn read_report(path: &Path) -> Value {
    parse(&std::fs::read_to_string(path).unwrap())
}

#[test]
fn three_taps_give_the_rows_of_one_process_run_after_run() {
    let taps = ThreeTaps::start();
    let path = taps.folder.path().join("report.json");
    assert_same_rows(&taps, &[], |_| {});
    let flags = ["--host", "t2", "--report", path.to_str().unwrap()];
    assert_same_rows(&taps, &flags, |_| {});

    let report = read_report(&path);
    assert_eq!(report["packets"]["read"], 36_000);
    assert!(report["network"]["bytes"].as_u64().unwrap() > 36_000);
    for query in report["queries"].as_array().unwrap() {
        assert_eq!(query["processed"], 36_000);
        assert_eq!(query["lost"], 0);
    }
    let mut processed = 0;
    for period in report["periods"].as_array().unwrap() {
        processed += period["processed"].as_u64().unwrap();
    }
    assert_eq!(processed, 360_000);

    let listed = weirq(&["agent", "--list", "--peer", &taps.taps[2].address], b"").stdout;
    for file in &taps.files {
        assert!(listed.contains(file), "{listed}");
    }
    assert_eq!(listed.matches(" ms").count(), 12, "{listed}");

    let limit = ["-e", "SELECT ts, src FROM udp LIMIT 5"];
    assert_eq!(
        rows_by_query(&taps.run(&limit).stdout),
        taps.rows_of_one_process(&limit)
    );
}

#[test]
fn questions_on_connections_run_over_taps_and_their_streams_are_refused() {
    let taps = ThreeTaps::start();
    let ran = taps.run(&["-q", "tcp", "dns"]);
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert!(
        ran.stderr
            .contains("over taps, handshake_rtt is worked out from single packets"),
        "{}",
        ran.stderr
    );
    let expected = taps.rows_of_one_process(&["-q", "src/cli/packet_forms"]);
    let name = "\"handshake_rtt\"";
    assert!(rows_by_query(&ran.stdout)[name] == expected[name]);

    let ran = taps.run(&["-e", "SELECT * FROM tls"]);
    assert_eq!(ran.status, 2);
    assert!(
        ran.stderr.contains("may pass several taps"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_filter_empty_windows_and_views_with_metrics_give_the_rows_of_one_process() {
    let filled = "SELECT window_start, count(*) AS n, covered() AS covered
        FROM TUMBLE(packets, ts, INTERVAL '70 milliseconds', fill => true) GROUP BY 1";
    let served = "CREATE VIEW served WITH (metrics = true) AS
        SELECT count(*) AS n FROM TUMBLE(packets, ts, INTERVAL '10' SECOND) GROUP BY window_start, dst_port";
    let flags = ["-e", filled, "-e", served, "--filter", "udp port 53"];
    let taps = ThreeTaps::start();
    let expected = taps.rows_of_one_process(&flags);
    let windows = Vec::from_iter(expected["\"q1\""].iter().map(|row| parse(row)));
    assert!(windows.iter().any(|window| window["n"] == 0));
    assert!(windows.iter().any(|window| window["covered"] != 1.0));
    for placement in [&[][..], &["--host", "t2"]] {
        let ran = taps.run(&[&flags[..], placement].concat());
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        assert_eq!(rows_by_query(&ran.stdout), expected);
    }
}

#[test]
fn moves_lose_and_double_no_row() {
    let flags = [&PACED[..], &["--move-every", "300ms"]].concat();
    let log = assert_same_rows(&ThreeTaps::start(), &flags, |_| {});
    for query in ["q1", "q2", "flows"] {
        assert!(log.contains(&format!("query {query} moves to")), "{log}");
    }
}

#[test]
fn a_stalled_run_loses_no_row() {
    assert_same_rows(&ThreeTaps::start(), &PACED, stall);
}

#[test]
fn a_stalled_host_loses_no_row() {
    let taps = ThreeTaps::start();
    let host = Agent::start("host", taps.taps.first(), &[]);
    let flags = [&PACED[..], &["--host", "host"]].concat();
    let log = assert_same_rows(&taps, &flags, |_| stall(&host.child));
    assert!(!log.contains("gone"), "{log}");
}

#[test]
fn a_killed_host_harms_no_window() {
    let taps = ThreeTaps::start();
    let host = Agent::start("host", taps.taps.first(), &[]);
    let flags = [&PACED[..], &["--host", "host"]].concat();
    let log = assert_same_rows(&taps, &flags, |_| signal(&host.child, "KILL"));
    assert!(log.contains("host host is gone"), "{log}");
    assert!(log.contains("moves to this process"), "{log}");
}

#[test]
fn a_killed_tap_is_named_and_kept_is_null_exactly_where_rows_may_be_wrong() {
    // The second time, the killed tap hosts the fragment too.
    for host in ["t0", "t1"] {
        let taps = ThreeTaps::start();
        let query = ["-e", EACH_SECOND, "--lateness", "1s"];
        let flags = [&query[..], &PACED, &["--host", host]].concat();
        let ran = taps.run_and_act(&flags, |_| signal(&taps.taps[1].child, "KILL"));
        let log = ran.stderr;
        assert_eq!(ran.status, 3, "{log}");
        assert!(log.contains("tap t1 is gone"), "{log}");
        assert!(log.contains("lack the packets of tap t1"), "{log}");

        let lines = &rows_by_query(&ran.stdout)["null"];
        let expected = &taps.rows_of_one_process(&query)["null"];
        let is_marked = |line: &String| line.contains("\"kept\":null");
        let first_marked = lines.iter().position(is_marked).expect(&ran.stdout);
        assert!(first_marked > 0, "{lines:?}");
        assert_eq!(lines[..first_marked], expected[..first_marked]);
        assert!(lines[first_marked..].iter().all(is_marked), "{lines:?}");

        let window_starts = lines
            .iter()
            .map(|line| parse(line)["window_start"].to_string());
        assert!(window_starts.is_sorted_by(|earlier, later| earlier < later));
    }
}

#[test]
fn a_tap_that_loses_packets_says_so_in_kept() {
    let taps = ThreeTaps::start();
    let query = ["-e", EACH_SECOND];
    let overload = ["--speed", "200", "--buffer", "1", "--tuner", "off"];
    let ran = taps.run(&[&query[..], &overload].concat());
    let lossless_lines = &taps.rows_of_one_process(&query)["null"];
    let lossless: Vec<Value> = lossless_lines.iter().map(|line| parse(line)).collect();

    let mut min_kept = 1.0f64;
    for row in ran.stdout.lines().map(parse) {
        let whole_window = lossless
            .iter()
            .find(|whole| whole["window_start"] == row["window_start"])
            .unwrap();
        let true_share = row["n"].as_f64().unwrap() / whole_window["n"].as_f64().unwrap();
        let kept = row["kept"].as_f64().unwrap();
        assert!((kept - true_share).abs() < 1e-9, "{row}");
        min_kept = min_kept.min(kept);
    }
    assert!(min_kept < 1.0, "{}", ran.stderr);
    assert!(ran.stderr.contains("packets lost"), "{}", ran.stderr);
}

#[test]
fn a_tap_that_samples_gives_estimates() {
    let folder = tempfile::tempdir().unwrap();
    let input = format!("{}/flood.tcp", folder.path().display());
    std::fs::write(&input, common::flood()).unwrap();
    let tap = Agent::start("t0", None, &["-r", &input, "--max-memory", "8MiB"]);

    let peer = ["run", "--tap", "t0", "--peer", &tap.address];
    let paced = ["--pps", "20k", "--target-latency", "10s"];
    let args = [&peer[..], &paced, &["-e", common::FLOOD_SOURCES]].concat();
    let (report, ran) = common::report(&args, b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    common::assert_estimates_flood(&parse(&ran.stdout), &report["queries"][0]);
}

/// Runs `failing` as q1, beside a sound query. Checks that q1 is named once, with `cause`, and that the other query
/// gives all its rows. Returns q1's part of the report.
#[track_caller]
fn assert_fails_alone(taps: &ThreeTaps, failing: &str, flags: &[&str], cause: &str) -> Value {
    let path = taps.folder.path().join("report.json");
    let report_flags = ["--report", path.to_str().unwrap()];
    let others = ["-e", EACH_SECOND, "--lateness", "1s"];
    let ran = taps.run(&[&["-e", failing], &others[..], &report_flags, flags].concat());
    let log = ran.stderr;
    assert_eq!(ran.status, 1, "{log}");
    assert_eq!(log.matches("query q1: ").count(), 1, "{log}");
    assert!(log.contains(&format!("query q1: {cause}")), "{log}");

    let expected = taps.rows_of_one_process(&[&["-e", EACH_SECOND], &others[..]].concat());
    assert_eq!(rows_by_query(&ran.stdout)["\"q2\""], expected["\"q2\""]);
    let report = read_report(&path);
    let [failed, sound] = &report["queries"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert!(failed["error"].as_str().unwrap().starts_with(cause));
    assert_eq!(failed["offered"], 36_000);
    assert_eq!(failed["lost"], failed["lost_by"]["failed"]);
    assert_eq!(sound["error"], Value::Null);
    assert_eq!(sound["processed"], 36_000);
    failed.clone()
}

/// The filter runs at the taps, and overflows on the first packet.
const OVERFLOWS_AT_TAP: &str = "SELECT ts FROM packets WHERE len * 9223372036854775807 > 0";

/// The product needs the merged count, so it overflows at the host, in the first window.
const OVERFLOWS_AT_HOST: &str = "SELECT window_start, count(*) * 9223372036854775807
    FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY 1";

#[test]
fn a_query_that_fails_at_the_taps_fails_alone() {
    let failed = assert_fails_alone(&ThreeTaps::start(), OVERFLOWS_AT_TAP, &[], "at tap t");
    assert!(failed["error"].as_str().unwrap().contains("overflowed"));
    assert_eq!(failed["lost"], 36_000);
}

#[test]
fn a_query_that_fails_at_its_host_fails_alone_and_stops_at_the_taps() {
    let flags = [&PACED[..], &["--host", "t1"]].concat();
    let cause = "at host t1: arithmetic overflowed";
    let failed = assert_fails_alone(&ThreeTaps::start(), OVERFLOWS_AT_HOST, &flags, cause);
    assert!(failed["lost"].as_u64().unwrap() > 0, "{failed}");
}

/// The taps send every packet whole, which takes more than [`SMALL_MEMORY`] for the first parcels alone.
const EVERY_COLUMN: &str = "SELECT * FROM packets";
const SMALL_MEMORY: [&str; 2] = ["--max-memory", "1MiB"];

#[test]
fn parcels_that_pass_a_hosts_ceiling_fail_only_their_query() {
    let taps = ThreeTaps::start();
    let _host = Agent::start("small", taps.taps.first(), &SMALL_MEMORY);
    // The second run finds that the first has returned its memory to the agent's pool.
    for _ in 0..2 {
        let flags = ["--host", "small"];
        assert_fails_alone(&taps, EVERY_COLUMN, &flags, "at host small: it needs");
    }
}

#[test]
fn parcels_that_pass_a_taps_ceiling_fail_only_their_query() {
    let mut taps = ThreeTaps::start();
    taps.taps.pop();
    let flags = [&["-r", &taps.files[2]], &SMALL_MEMORY[..]].concat();
    taps.taps.push(Agent::start("t2", taps.taps.last(), &flags));
    let flags = ["--host", "t0"];
    assert_fails_alone(&taps, EVERY_COLUMN, &flags, "at tap t2: it needs");
}

#[test]
fn a_run_ends_when_all_its_queries_have_failed() {
    let taps = ThreeTaps::start();
    let path = taps.folder.path().join("report.json");
    let queries = ["-e", OVERFLOWS_AT_TAP, "-e", OVERFLOWS_AT_HOST];
    let flags = ["--lateness", "1s", "--speed", "1", "--report"];
    let ran = taps.run(&[&queries[..], &flags, &[path.to_str().unwrap()]].concat());
    assert_eq!(ran.status, 1, "{}", ran.stderr);
    assert_eq!(
        ran.stderr.matches("overflowed").count(),
        2,
        "{}",
        ran.stderr
    );
    assert!(read_report(&path)["packets"]["read"].as_u64().unwrap() < 36_000);
}

#[test]
fn mistakes_are_refused_by_name() {
    let taps = ThreeTaps::start();
    let _host = Agent::start("host", taps.taps.first(), &[]);
    let address = &taps.taps[0].address;
    let run =
        |flags: &[&'static str]| [&["run", "-e", EACH_SECOND, "--peer", address], flags].concat();
    assert_refused(&run(&["--tap", "north"]), 2, "there is no tap named north");
    assert_refused(&run(&["--tap", "host"]), 2, "is not a tap");
    assert_refused(&run(&["--tap", "t0", "--tap", "T0"]), 2, "named twice");
    assert_refused(&run(&[]), 2, "--peer needs --tap");

    let agent = |flag, value| ["agent", "--name", "a", flag, value];
    assert_refused(&agent("--listen", "0.0.0.0:0"), 2, "needs mutual TLS");
    assert_refused(&agent("--listen", address), 1, "can't listen");
    assert_refused(&agent("-r", "no such file"), 1, "no such file");
    assert_refused(&["agent", "--name", "a/*"], 2, "a name has");

    std::fs::remove_file(&taps.files[2]).unwrap();
    assert_refused(&run(&["--tap", "t2"]), 1, "agent t2: ");
}

/// A Zenoh session of the test's own, linked to an agent, with which to play a peer.
fn mock_peer(agent: &Agent) -> zenoh::Session {
    let settings = serde_json::json!({
        "connect": { "endpoints": [format!("tcp/{}", agent.address)] },
        "listen": { "endpoints": ["tcp/127.0.0.1:0"] },
        "scouting": { "multicast": { "enabled": false } },
    });
    let config = zenoh::Config::from_json5(&settings.to_string()).unwrap();
    zenoh::open(config).wait().unwrap()
}

/// What an agent's liveliness token says of it.
struct Announcement {
    protocol: String,
    node: String,
}

/// Waits for the token of the agent named t0.
fn announcement_of_t0(session: &zenoh::Session) -> Announcement {
    let tokens = session
        .liveliness()
        .declare_subscriber("weirq/agents/*/*/t0")
        .history(true)
        .wait()
        .unwrap();
    let key = tokens.recv().unwrap().key_expr().to_string();
    let parts: Vec<&str> = key.split('/').collect();
    let [_, _, protocol, node, _] = parts[..] else {
        panic!("{key}")
    };
    Announcement {
        protocol: protocol.into(),
        node: node.into(),
    }
}

#[test]
fn another_protocol_version_is_refused() {
    let agent = Agent::start("t0", None, &["-r", "data/sample.pcap"]);
    let session = mock_peer(&agent);
    // Release 0.1.0 reads this token, and likewise refuses an agent whose version is not its own.
    let own_protocol = announcement_of_t0(&session).protocol;
    assert_ne!(own_protocol, "1-0.1.0");

    let run = ["run", "-e", EACH_SECOND, "--peer", &agent.address];
    for (node, name, protocol) in [(5, "future", "99-9.9.9"), (6, "released", "1-0.1.0")] {
        let key = format!("weirq/agents/{protocol}/{node}/{name}");
        let _token = session.liveliness().declare_token(key).wait().unwrap();
        let cause =
            format!("agent {name} speaks protocol version {protocol}, and this is {own_protocol}");
        let as_tap = [&run[..], &["--tap", name]].concat();
        assert_refused(&as_tap, 1, &cause);
        let as_host = [&run[..], &["--tap", "t0", "--host", name]].concat();
        assert_refused(&as_host, 1, &cause);
    }
}

#[test]
fn a_malformed_message_ends_only_its_own_run() {
    let taps = ThreeTaps::start();
    let session = mock_peer(&taps.taps[0]);
    let Announcement { protocol, node } = announcement_of_t0(&session);
    // The mock is the lead of a run, and its node is number 5.
    let answers = session
        .declare_subscriber(format!("weirq/{protocol}/to/5/5/lead"))
        .wait()
        .unwrap();
    let _token = session
        .liveliness()
        .declare_token("weirq/runs/5")
        .wait()
        .unwrap();
    assert_same_rows(&taps, &PACED, |_| {
        let member = format!("weirq/{protocol}/to/{node}/5/member");
        session.put(member, vec![0xff; 40]).wait().unwrap();
        let answer = answers.recv_timeout(Duration::from_secs(60));
        let answer = answer.unwrap().unwrap();
        assert!(String::from_utf8_lossy(&answer.payload().to_bytes()).contains("malformed"));
    });
}

/// Makes a certificate for loopback, signed by the authority `signer`, which is made too if it is new. Returns the
/// flags of a process that has this certificate and trusts the authority `trusted`.
fn tls_flags(folder: &Path, name: &str, signer: &str, trusted: &str) -> [String; 3] {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let script = format!(
        "[ -e {signer}.pem ] || {request} -subj /CN={signer} -keyout {signer}.key -out {signer}.pem
         {request} -subj /CN={name} -CA {signer}.pem -CAkey {signer}.key \
           -keyout {name}.key -out {name}.pem \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    let output = Command::new("sh")
        .args(["-ec", &script])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "this test needs openssl: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let folder = folder.display();
    [
        format!("--tls-ca={folder}/{trusted}.pem"),
        format!("--tls-cert={folder}/{name}.pem"),
        format!("--tls-key={folder}/{name}.key"),
    ]
}

#[test]
fn tls_admits_only_certificates_of_the_same_authority() {
    let folder = tempfile::tempdir().unwrap();
    let [ca, cert, key] = tls_flags(folder.path(), "tap", "ours", "ours");
    let tap = Agent::start("tap", None, &["-r", "data/sample.pcap", &ca, &cert, &key]);
    let query = ["run", "-e", EACH_SECOND];
    let run = [&query[..], &["--peer", &tap.address, "--tap", "tap"]].concat();

    let [ca, cert, key] = tls_flags(folder.path(), "same", "ours", "ours");
    let ran = weirq(&[&run[..], &[&ca, &cert, &key]].concat(), b"");
    let one_process = weirq(&[&query[..], &["-r", "data/sample.pcap"]].concat(), b"");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    assert_eq!(ran.stdout, one_process.stdout);

    for [ca, cert, key] in [
        tls_flags(folder.path(), "signed-by-another", "theirs", "ours"),
        tls_flags(folder.path(), "trusts-another", "ours", "theirs"),
    ] {
        assert_refused(&[&run[..], &[&ca, &cert, &key]].concat(), 1, "certificate");
    }
    assert_refused(&run, 1, "TLS");
}
