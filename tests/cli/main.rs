//! The command line, as a user meets it.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod compare;
#[cfg(unix)]
mod connections;
#[cfg(target_os = "linux")]
mod control_group;
mod failures;
mod formats;
#[cfg(unix)]
mod live_pipe;
mod mistakes;
mod pacing;
#[cfg(unix)]
mod reload;
mod reports;
#[cfg(unix)]
mod result_metrics;
#[cfg(unix)]
mod retention;
#[cfg(unix)]
mod running;
mod sampling;
#[cfg(unix)]
mod stopping;
#[cfg(target_os = "linux")]
mod terminal;
mod write_packets;

use std::path::Path;

use common::{Ran, weirq};
use serde_json::Value;
use tempfile::TempDir;

const COUNT: &str = "SELECT count(*) AS n FROM packets";
const EACH_SECOND: &str =
    "SELECT epoch_ns(window_start) / 1000000000 AS s, count(*) AS n, kept() AS kept
    FROM TUMBLE(packets, ts, INTERVAL '1' SECOND) GROUP BY window_start";

/// A text trace of TCP packets, a thousand to the second from time zero.
fn trace(packets: u64) -> String {
    (0..packets)
        .map(|at| {
            format!(
                "{}.{:03} {} 9 1024 80 100\n",
                at / 1000,
                at % 1000,
                at % 7 + 1
            )
        })
        .collect()
}

/// A folder that goes when the test ends.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }
}

#[track_caller]
fn succeeds(args: &[&str], input: &[u8]) -> Ran {
    let ran = weirq(args, input);
    assert_eq!(ran.status, 0, "{args:?}\n{}", ran.stderr);
    ran
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

fn objects(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is not a count"))
}
