//! Runs over taps, with real processes on loopback.

#![cfg(all(feature = "agents", unix))]

mod common;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::time::Duration;

use common::agents::Agent;
use common::{Ran, weirq};
use serde_json::Value;
use zenoh::Wait;

const SESSIONS: &str =
    "SELECT window_start, window_end, src, count(*), count(DISTINCT dst), last(len)
    FROM SESSION(packets, ts, INTERVAL '2' SECOND) GROUP BY window_start, window_end, src";
const HANDSHAKES: &str =
    "SELECT a.ts, a.src, b.ts - a.ts FROM tcp a LEFT JOIN tcp b ON a.src = b.dst AND a.src_port = b.dst_port
    AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND AND b.syn WHERE a.syn AND NOT a.ack";
const EACH_SECOND: &str = "SELECT window_start, count(*) AS n, kept() AS kept FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY 1";
const ALL: [&str; 8] = [
    "-q",
    "queries/standard",
    "-e",
    SESSIONS,
    "-e",
    HANDSHAKES,
    "--lateness",
    "1s",
];

/// Three taps with about a minute of synthetic packets each.
struct Site {
    folder: tempfile::TempDir,
    files: Vec<String>,
    taps: Vec<Agent>,
}

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let files =
            Vec::from_iter((0..3).map(|at| format!("{}/{at}.pcap", folder.path().display())));
        for (file, seed) in files.iter().zip(["1", "2", "3"]) {
            assert_eq!(
                weirq(
                    &[
                        "gen", "-c", "12k", "--pps", "200", "--hosts", "300", "--seed", seed, "-o",
                        file
                    ],
                    b""
                )
                .status,
                0
            );
        }
        Self {
            taps: Agent::taps(&files),
            files,
            folder,
        }
    }

    fn alone(&self, flags: &[&str]) -> Rows {
        let ran = weirq(
            &[
                &[
                    "run",
                    "-r",
                    &self.files[0],
                    "-r",
                    &self.files[1],
                    "-r",
                    &self.files[2],
                ],
                flags,
            ]
            .concat(),
            b"",
        );
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        rows(&ran.stdout)
    }

    fn start(&self, flags: &[&str]) -> Child {
        common::command(&[&["run"], flags].concat())
            .args(Agent::flags(&self.taps))
            .spawn()
            .unwrap()
    }

    /// Does `act` once the first row is out.
    fn run(&self, flags: &[&str], act: impl FnOnce(&Child)) -> Ran {
        let mut child = self.start(flags);
        let (mut out, mut errors) = (
            BufReader::new(child.stdout.take().unwrap()),
            child.stderr.take().unwrap(),
        );
        let errors = std::thread::spawn(move || std::io::read_to_string(&mut errors).unwrap());
        let mut stdout = String::new();
        out.read_line(&mut stdout).unwrap();
        act(&child);
        out.read_to_string(&mut stdout).unwrap();
        Ran {
            status: child.wait().unwrap().code().unwrap(),
            stdout,
            stderr: errors.join().unwrap(),
        }
    }

    /// Returns what the run said.
    #[track_caller]
    fn gives_the_same_rows(&self, flags: &[&str], act: impl FnOnce(&Child)) -> String {
        let (ran, alone) = (self.run(&[&ALL, flags].concat(), act), self.alone(&ALL));
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        assert!(
            alone.len() >= 9,
            "empty answers prove little: {:?}",
            alone.keys()
        );
        assert!(
            rows(&ran.stdout) == alone,
            "the rows differ\n{}",
            ran.stderr
        );
        ran.stderr
    }
}

/// Each query's lines.
type Rows = BTreeMap<String, Vec<String>>;

fn rows(stdout: &str) -> Rows {
    let mut rows = Rows::new();
    for line in stdout.lines() {
        rows.entry(serde_json::from_str::<Value>(line).unwrap()["_query"].to_string())
            .or_default()
            .push(line.into());
    }
    rows
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

fn stall(child: &Child) {
    signal(child, "STOP");
    std::thread::sleep(Duration::from_secs(10));
    signal(child, "CONT");
}

#[track_caller]
fn refused(args: &[&str], status: i32, cause: &str) {
    let ran = weirq(args, b"");
    assert!(
        ran.status == status && ran.stderr.contains(cause) && ran.stdout.is_empty(),
        "{}: {}",
        ran.status,
        ran.stderr
    );
}

#[test]
fn three_taps_give_the_rows_of_one_process_run_after_run() {
    let site = Site::new();
    let path = site.folder.path().join("report.json");
    site.gives_the_same_rows(&[], |_| {});
    site.gives_the_same_rows(
        &["--host", "t2", "--report", path.to_str().unwrap()],
        |_| {},
    );
    let report: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(report["packets"]["read"], 36_000);
    assert!(report["network"]["bytes"].as_u64().unwrap() > 36_000);
    assert!(
        report["queries"]
            .as_array()
            .unwrap()
            .iter()
            .all(|query| query["processed"] == 36_000 && query["lost"] == 0)
    );
    let periods = report["periods"].as_array().unwrap();
    assert_eq!(
        periods
            .iter()
            .map(|period| period["processed"].as_u64().unwrap())
            .sum::<u64>(),
        360_000
    );

    let listed = weirq(&["agent", "--list", "--peer", &site.taps[2].address], b"").stdout;
    assert!(
        site.files.iter().all(|file| listed.contains(file)) && listed.matches(" ms").count() == 12,
        "{listed}"
    );
    let limit = ["-e", "SELECT ts, src FROM udp LIMIT 5"];
    assert_eq!(rows(&site.run(&limit, |_| {}).stdout), site.alone(&limit));
}

/// Slow enough to act on, with buffers that lose nothing.
const PACED: [&str; 6] = ["--speed", "15", "--tuner", "off", "--buffer", "100000"];

#[test]
fn moves_lose_and_double_no_row() {
    let said =
        Site::new().gives_the_same_rows(&[&PACED[..], &["--move-every", "300ms"]].concat(), |_| {});
    assert!(
        ["q1", "q2", "flows"]
            .iter()
            .all(|query| said.contains(&format!("query {query} moves to"))),
        "{said}"
    );
}

#[test]
fn a_stalled_run_loses_no_row() {
    Site::new().gives_the_same_rows(&PACED, stall);
}

#[test]
fn a_stalled_host_loses_no_row() {
    let site = Site::new();
    let host = Agent::start("host", site.taps.first(), &[]);
    let said = site.gives_the_same_rows(&[&PACED[..], &["--host", "host"]].concat(), |_| {
        stall(&host.child)
    });
    assert!(!said.contains("gone"), "{said}");
}

#[test]
fn a_killed_host_harms_no_window() {
    let site = Site::new();
    let host = Agent::start("host", site.taps.first(), &[]);
    let said = site.gives_the_same_rows(&[&PACED[..], &["--host", "host"]].concat(), |_| {
        signal(&host.child, "KILL")
    });
    assert!(
        said.contains("host host is gone") && said.contains("moves to this process"),
        "{said}"
    );
}

#[test]
fn a_killed_tap_is_named_and_kept_is_null_exactly_where_rows_may_be_wrong() {
    // The second time, the tap hosts the fragment too.
    for host in ["t0", "t1"] {
        let (site, query) = (Site::new(), ["-e", EACH_SECOND, "--lateness", "1s"]);
        let ran = site.run(&[&query[..], &PACED, &["--host", host]].concat(), |_| {
            signal(&site.taps[1].child, "KILL")
        });
        assert!(
            ran.status == 3
                && ran.stderr.contains("tap t1 is gone")
                && ran.stderr.contains("lack the packets of tap t1"),
            "{}",
            ran.stderr
        );
        let (lines, whole) = (&rows(&ran.stdout)["null"], &site.alone(&query)["null"]);
        let sound = lines
            .iter()
            .take_while(|line| !line.contains("\"kept\":null"))
            .count();
        assert!(
            sound > 0 && sound < lines.len() && lines[..sound] == whole[..sound],
            "{lines:?}"
        );
        assert!(
            lines[sound..]
                .iter()
                .all(|line| line.contains("\"kept\":null"))
                && lines.is_sorted_by(|a, b| a[..40] < b[..40])
        );
    }
}

#[test]
fn a_tap_that_loses_packets_says_so_in_kept() {
    let site = Site::new();
    let ran = site.run(
        &[
            "-e",
            EACH_SECOND,
            "--speed",
            "200",
            "--buffer",
            "1",
            "--tuner",
            "off",
        ],
        |_| {},
    );
    let whole = site.alone(&["-e", EACH_SECOND]).remove("null").unwrap();
    let whole = Vec::from_iter(
        whole
            .iter()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let mut least = 1.0f64;
    for row in ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let all = whole
            .iter()
            .find(|all| all["window_start"] == row["window_start"])
            .unwrap()["n"]
            .as_f64()
            .unwrap();
        assert!(
            (row["kept"].as_f64().unwrap() - row["n"].as_f64().unwrap() / all).abs() < 1e-9,
            "{row}"
        );
        least = least.min(row["kept"].as_f64().unwrap());
    }
    assert!(
        least < 1.0 && ran.stderr.contains("packets lost"),
        "{}",
        ran.stderr
    );
}

#[test]
fn mistakes_are_refused_by_name() {
    let site = Site::new();
    let _host = Agent::start("host", site.taps.first(), &[]);
    let run = |flags: &[&'static str]| {
        [
            &["run", "-e", EACH_SECOND, "--peer", &site.taps[0].address],
            flags,
        ]
        .concat()
    };
    refused(&run(&["--tap", "north"]), 2, "there is no tap named north");
    refused(&run(&["--tap", "host"]), 2, "is not a tap");
    refused(&run(&["--tap", "t0", "--tap", "T0"]), 2, "named twice");
    refused(&run(&[]), 2, "--peer needs --tap");
    refused(
        &["agent", "--name", "a", "--listen", "0.0.0.0:0"],
        2,
        "needs mutual TLS",
    );
    refused(
        &["agent", "--name", "a", "--listen", &site.taps[0].address],
        1,
        "can't listen",
    );
    refused(
        &["agent", "--name", "a", "-r", "no such file"],
        1,
        "no such file",
    );
    refused(&["agent", "--name", "a/*"], 2, "a name has");
    std::fs::remove_file(&site.files[2]).unwrap();
    refused(&run(&["--tap", "t2"]), 1, "agent t2: ");
}

/// A peer of the test's own.
fn stranger(agent: &Agent) -> zenoh::Session {
    let settings = serde_json::json!({
        "connect": { "endpoints": [format!("tcp/{}", agent.address)] },
        "listen": { "endpoints": ["tcp/127.0.0.1:0"] },
        "scouting": { "multicast": { "enabled": false } },
    });
    zenoh::open(zenoh::Config::from_json5(&settings.to_string()).unwrap())
        .wait()
        .unwrap()
}

#[test]
fn another_protocol_version_is_refused() {
    let agent = Agent::start("t0", None, &[]);
    let session = stranger(&agent);
    let _token = session
        .liveliness()
        .declare_token("weirq/agents/99-9.9.9/5/future")
        .wait()
        .unwrap();
    refused(
        &[
            "run",
            "-e",
            EACH_SECOND,
            "--peer",
            &agent.address,
            "--tap",
            "future",
        ],
        1,
        "protocol version 99-9.9.9",
    );
}

#[test]
fn a_malformed_message_ends_only_its_own_run() {
    let site = Site::new();
    let session = stranger(&site.taps[0]);
    let agents = session
        .liveliness()
        .declare_subscriber("weirq/agents/*/*/t0")
        .history(true)
        .wait()
        .unwrap();
    let key = agents.recv().unwrap().key_expr().to_string();
    let [_, _, protocol, node, _] = Vec::from_iter(key.split('/'))[..] else {
        panic!("{key}")
    };
    let answers = session
        .declare_subscriber(format!("weirq/{protocol}/to/5/5/lead"))
        .wait()
        .unwrap();
    let _run = session
        .liveliness()
        .declare_token("weirq/runs/5")
        .wait()
        .unwrap();
    site.gives_the_same_rows(&PACED, |_| {
        session
            .put(
                format!("weirq/{protocol}/to/{node}/5/member"),
                [0xff; 40].to_vec(),
            )
            .wait()
            .unwrap();
        let answer = answers
            .recv_timeout(Duration::from_secs(60))
            .unwrap()
            .unwrap();
        assert!(String::from_utf8_lossy(&answer.payload().to_bytes()).contains("malformed"));
    });
}

#[test]
fn tls_admits_only_certificates_of_the_same_authority() {
    let folder = tempfile::tempdir().unwrap();
    let flags = |name: &str, signer: &str, trusted: &str| {
        let key = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let script = format!(
            "[ -e {signer}.pem ] || openssl req {key} -subj /CN={signer} -keyout {signer}.key -out {signer}.pem
             openssl req {key} -subj /CN={name} -CA {signer}.pem -CAkey {signer}.key -keyout {name}.key -out {name}.pem \
               -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let made = Command::new("sh")
            .args(["-ec", &script])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(
            made.status.success(),
            "this test needs openssl: {}",
            String::from_utf8_lossy(&made.stderr)
        );
        let at = folder.path().display();
        [
            format!("--tls-ca={at}/{trusted}.pem"),
            format!("--tls-cert={at}/{name}.pem"),
            format!("--tls-key={at}/{name}.key"),
        ]
    };
    let [ca, cert, key] = flags("tap", "ours", "ours");
    let tap = Agent::start("tap", None, &["-r", "data/sample.pcap", &ca, &cert, &key]);
    let run = [
        "run",
        "-e",
        EACH_SECOND,
        "--peer",
        &tap.address,
        "--tap",
        "tap",
    ];
    let [ca, cert, key] = flags("friend", "ours", "ours");
    let ran = weirq(&[&run[..], &[&ca, &cert, &key]].concat(), b"");
    assert_eq!(
        (ran.status, ran.stdout),
        (
            0,
            weirq(&["run", "-e", EACH_SECOND, "-r", "data/sample.pcap"], b"").stdout
        )
    );
    for [ca, cert, key] in [
        flags("stranger", "theirs", "ours"),
        flags("doubter", "ours", "theirs"),
    ] {
        refused(&[&run[..], &[&ca, &cert, &key]].concat(), 1, "certificate");
    }
    refused(&run, 1, "TLS");
}
