//! Every kind of input, built byte by byte and read by the binary.
//!
//! Most tests are tables: each row is one case, with the names of its parts in the `for` that opens the table.

#[path = "../common/mod.rs"]
mod common;

mod build;
mod columns;
mod containers;
mod copies;
mod damage;
mod drops;
mod extent;
mod filter;
mod links;
mod text;
mod time;
mod tunnels;

use common::Ran;

/// One query over a trace on standard input, as CSV.
fn run(trace: &[u8], sql: &str, flags: &[&str]) -> Ran {
    common::weirq(
        &[&["run", "-r", "-", "--format", "csv", "-e", sql], flags].concat(),
        trace,
    )
}

/// One query over files, which are named 0, 1 and so on.
fn run_files(traces: &[&[u8]], sql: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..traces.len())
        .map(|index| folder.path().join(index.to_string()))
        .collect();
    let mut args = vec!["run", "--format", "csv", "-e", sql];
    for (path, trace) in paths.iter().zip(traces) {
        std::fs::write(path, trace).unwrap();
        args.extend(["-r", path.to_str().unwrap()]);
    }
    common::weirq(&args, b"")
}

impl Ran {
    /// The rows without their header.
    fn rows(&self) -> Vec<&str> {
        self.stdout.lines().skip(1).collect()
    }

    /// Checks the exit status, the rows, and that standard error has `message` in it.
    #[track_caller]
    fn expect(&self, status: i32, rows: &[&str], message: &str) {
        assert_eq!(
            (self.status, &self.rows()[..]),
            (status, rows),
            "{}",
            self.stderr
        );
        assert!(
            self.stderr.contains(message),
            "no `{message}` in:\n{}",
            self.stderr
        );
    }

    /// Checks the rows of a run that has no fault to warn of.
    #[track_caller]
    fn expect_clean(&self, case: &str, rows: &[&str]) {
        assert_eq!(
            (self.status, &self.rows()[..]),
            (0, rows),
            "{case}\n{}",
            self.stderr
        );
        assert!(!self.warns_of_fault(), "{case}\n{}", self.stderr);
    }

    /// Whether there is a warning other than the hints, which have tests of their own.
    fn warns_of_fault(&self) -> bool {
        const HINTS: [&str; 3] = ["--inner", "--dedup", "no frame was IP"];
        let is_hint = |line: &str| HINTS.iter().any(|hint| line.contains(hint));
        let mut lines = self.stderr.lines();
        lines.any(|line| line.contains("warning") && !is_hint(line))
    }
}
