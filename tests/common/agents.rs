//! Agents as real processes on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};

use super::{Ran, weirq};

/// A running `weirq agent`. Dropping it kills the process.
pub struct Agent {
    pub child: Child,
    /// Where it listens, as `--peer` takes it.
    pub address: String,
}

impl Agent {
    /// Returns once the agent listens. Whatever it logs after that goes to the test's standard error.
    pub fn start(name: &str, peer: Option<&Agent>, flags: &[&str]) -> Self {
        let mut command = super::command(&["agent", "--name", name]);
        if let Some(peer) = peer {
            command.args(["--peer", &peer.address]);
        }
        let mut child = command.args(flags).spawn().unwrap();

        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut lines = stderr.lines().map_while(Result::ok);
        let first_line = lines.next().unwrap();
        let (_, rest) = first_line.split_once("listens on ").expect(&first_line);
        let address = rest.split(';').next().unwrap().to_owned();
        std::thread::spawn(move || {
            for line in lines {
                eprintln!("{line}");
            }
        });
        Self { child, address }
    }

    /// A tap for each file, named t0, t1 and so on, each given only the address of the one before it.
    pub fn taps(files: &[String]) -> Vec<Self> {
        let mut taps: Vec<Self> = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let name = format!("t{index}");
            taps.push(Self::start(&name, taps.last(), &["-r", file]));
        }
        taps
    }

    /// What `run` needs to read such taps.
    pub fn flags(taps: &[Self]) -> Vec<String> {
        let mut flags: Vec<String> = (0..taps.len())
            .map(|index| format!("--tap=t{index}"))
            .collect();
        flags.push(format!("--peer={}", taps[0].address));
        flags
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Three taps, each with a file of 12,000 synthetic packets that span about a minute.
pub struct ThreeTaps {
    /// Holds the files, and has room for a test's own.
    pub folder: tempfile::TempDir,
    pub files: Vec<String>,
    pub taps: Vec<Agent>,
}

impl ThreeTaps {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut files = Vec::new();
        for seed in ["1", "2", "3"] {
            let file = format!("{}/{seed}.pcap", folder.path().display());
            let generate = ["gen", "-c", "12k", "--pps", "200", "--hosts", "300"];
            let flags = [&generate[..], &["--seed", seed, "-o", &file]].concat();
            assert_eq!(weirq(&flags, b"").status, 0);
            files.push(file);
        }
        Self {
            taps: Agent::taps(&files),
            files,
            folder,
        }
    }

    /// The rows of one process that reads the same files. The run must succeed.
    pub fn rows_of_one_process(&self, flags: &[&str]) -> RowsByQuery {
        let mut args = vec!["run"];
        for file in &self.files {
            args.extend(["-r", file]);
        }
        args.extend(flags);
        let ran = weirq(&args, b"");
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        rows_by_query(&ran.stdout)
    }

    /// A run over the three taps.
    pub fn run(&self, flags: &[&str]) -> Ran {
        self.run_and_act(flags, |_| {})
    }

    /// The same, but `act` is given the run's process once the first row is out.
    pub fn run_and_act(&self, flags: &[&str], act: impl FnOnce(&Child)) -> Ran {
        let mut command = super::command(&["run"]);
        command.args(flags).args(Agent::flags(&self.taps));
        let mut child = command.spawn().unwrap();
        let errors = child.stderr.take().unwrap();
        let errors = std::thread::spawn(move || std::io::read_to_string(errors).unwrap());

        let mut rows = BufReader::new(child.stdout.take().unwrap());
        let mut stdout = String::new();
        rows.read_line(&mut stdout).unwrap();
        act(&child);
        rows.read_to_string(&mut stdout).unwrap();
        Ran {
            status: child.wait().unwrap().code().unwrap(),
            stdout,
            stderr: errors.join().unwrap(),
        }
    }
}

/// Each query's lines of JSON, by the JSON text of its name. A run's only query is under `null`.
pub type RowsByQuery = BTreeMap<String, Vec<String>>;

pub fn rows_by_query(stdout: &str) -> RowsByQuery {
    let mut rows = RowsByQuery::new();
    for line in stdout.lines() {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let name = row["_query"].to_string();
        rows.entry(name).or_default().push(line.into());
    }
    rows
}

/// Sends a process the signal of this name, such as `KILL`.
pub fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    let status = Command::new("sh").args(["-c", &script]).status().unwrap();
    assert!(status.success());
}
