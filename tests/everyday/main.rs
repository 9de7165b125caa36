//! What people type by habit: literals, functions, local time, folders, the summary, the shell and charts.

#[path = "../common/mod.rs"]
mod common;
#[path = "../questions/trace.rs"]
#[allow(dead_code)]
mod trace;

mod charts;
mod clauses;
mod files;
mod functions;
mod hints;
mod literals;
mod shell;
mod summary;
mod time;

use std::path::Path;

use common::Ran;
use trace::{Trace, flow};

/// 2024-01-01T10:00:00Z.
const START_MS: u64 = 1_704_103_200_000;

/// Eleven packets, one second apart but for the five of the HTTP exchange: a lookup and its answer, that exchange,
/// three segments with binary data, and a datagram over IPv6.
fn sample() -> Vec<u8> {
    let at = |second: u64| START_MS + 1_000 * second;
    let lookup = flow("10.0.0.1:4000", "192.0.2.53:53");
    let other = flow("10.0.1.2:4002", "192.0.2.9:443");
    let request = b"GET /a HTTP/1.1\r\nHost: WWW.Example.com.\r\n\r\n";
    Trace::default()
        .ask(at(0), lookup, 1, "www.Example.com")
        .answer(at(1), lookup, 1, "www.Example.com", 3)
        .exchange(
            at(2),
            flow("10.0.0.1:4001", "192.0.2.80:80"),
            request,
            1,
            b"HTTP/1.1 404 X\r\nContent-Length: 0\r\n\r\n",
        )
        .segment(at(3), other, ".", 1, b"\x16\x03\n%")
        .segment(at(4), other, ".", 5, "éAB".as_bytes())
        .segment(at(5), other, ".", 9, b"\xff\xfeAB")
        .udp(at(6), flow("[2001:db8::1]:5000", "[2001:db8::2]:5001"), 70)
        .pcap()
}

/// One query over a trace on standard input, as CSV.
fn run(trace: &[u8], sql: &str, flags: &[&str]) -> Ran {
    common::weirq(
        &[
            &["run", "-r", "-", "--quiet", "--format", "csv", "-e", sql],
            flags,
        ]
        .concat(),
        trace,
    )
}

/// A folder with these files.
fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn text_of(path: &Path) -> &str {
    path.to_str().unwrap()
}

impl Ran {
    /// The rows without their header, on one line.
    fn rows(&self) -> String {
        Vec::from_iter(self.stdout.lines().skip(1)).join(" ")
    }

    /// Checks the rows of a run that has nothing to warn of.
    #[track_caller]
    fn gives(&self, rows: &str, case: &str) {
        assert_eq!(
            (self.status, &*self.rows(), &*self.stderr),
            (0, rows, ""),
            "{case}"
        );
    }

    /// Checks the exit status, and that standard error has `message` in it.
    #[track_caller]
    fn says(&self, status: i32, message: &str) -> &Self {
        assert!(
            self.status == status && self.stderr.contains(message),
            "status {}, and no `{message}` in:\n{}",
            self.status,
            self.stderr
        );
        self
    }
}

/// Checks the rows of each query over the [`sample`].
#[track_caller]
fn check_queries(cases: &[(&str, &str)]) {
    for (sql, rows) in cases {
        run(&sample(), sql, &[]).gives(rows, sql);
    }
}

/// Checks the values of each list of expressions.
#[track_caller]
fn check_values(flags: &[&str], cases: &[(&str, &str)]) {
    for (exprs, values) in cases {
        run(
            &sample(),
            &format!("SELECT {exprs} FROM packets LIMIT 1"),
            flags,
        )
        .gives(values, exprs);
    }
}
