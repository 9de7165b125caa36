//! Agents as real processes on loopback.

use std::io::{BufRead, BufReader};
use std::process::Child;

pub struct Agent {
    pub child: Child,
    pub address: String,
}

impl Agent {
    pub fn start(name: &str, peer: Option<&Agent>, flags: &[&str]) -> Self {
        let peer = peer.map_or(Vec::new(), |peer| vec!["--peer", &peer.address]);
        let mut child = super::command(&[&["agent", "--name", name], &peer[..], flags].concat())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let line = lines.next().unwrap();
        let address = line
            .split_once("listens on ")
            .and_then(|(_, rest)| rest.split(';').next())
            .expect(&line)
            .into();
        std::thread::spawn(move || lines.for_each(|line| eprintln!("{line}")));
        Self { child, address }
    }

    /// A tap for each file, named t0, t1 and so on, each linked only to the one before it.
    pub fn taps(files: &[String]) -> Vec<Self> {
        let mut taps: Vec<Self> = Vec::new();
        for (at, file) in files.iter().enumerate() {
            taps.push(Self::start(&format!("t{at}"), taps.last(), &["-r", file]));
        }
        taps
    }

    /// What `run` needs to read such taps.
    pub fn flags(taps: &[Self]) -> Vec<String> {
        (0..taps.len())
            .map(|at| format!("--tap=t{at}"))
            .chain([format!("--peer={}", taps[0].address)])
            .collect()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
