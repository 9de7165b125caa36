//! `weirq place`, as a user meets it.

#[path = "../common/mod.rs"]
mod common;
mod inputs;
mod outputs;
mod searches;

use common::{Ran, weirq};
use serde_json::{Value, json};

/// Three hosts in a row, with a slow way back from the last.
const MATRIX: &str = "0,10.5,30\n10.5,0,20\n1200.25,20,0\n";

fn plan() -> Value {
    json!({"sink": 0, "sources": [{"name": "tap", "host": 2, "rate": 8}], "operators": [
        {"name": "count", "inputs": ["filter"], "ratio": 0.5, "delay_ms": 1},
        {"name": "filter", "inputs": ["tap"], "ratio": 0.25, "delay_ms": 3}]})
}

fn place(matrix: impl AsRef<[u8]>, plan: &Value, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let [rtt, json] =
        ["rtt.csv", "plan.json"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&rtt, matrix).unwrap();
    std::fs::write(&json, plan.to_string()).unwrap();
    weirq(
        &[&["place", "--rtt", &rtt, "--plan", &json], flags].concat(),
        b"",
    )
}

#[track_caller]
fn answer(matrix: impl AsRef<[u8]>, plan: &Value, flags: &[&str]) -> Value {
    let ran = place(matrix, plan, &[flags, &["--format", "json"]].concat());
    assert_eq!(ran.status, 0, "{flags:?} {plan}\n{}", ran.stderr);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
