//! A run that a test talks to while it goes on. Tests wait for what it says, never for a length of time.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::common::{Ran, command};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The whole lines that have come from a pipe.
#[derive(Default)]
struct Heard {
    text: Arc<Mutex<String>>,
    reader: Option<JoinHandle<()>>,
}

impl Heard {
    fn new(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let shared = text.clone();
        let read = move || {
            BufReader::new(pipe)
                .lines()
                .for_each(|line| *shared.lock().unwrap() += &(line.unwrap() + "\n"))
        };
        Self {
            text,
            reader: Some(std::thread::spawn(read)),
        }
    }

    #[track_caller]
    fn line_with(&self, part: &str) -> String {
        until(part, || {
            let has_ended = self.reader.as_ref().unwrap().is_finished();
            let text = self.text.lock().unwrap().clone();
            let line = text.lines().find(|line| line.contains(part));
            assert!(
                line.is_some() || !has_ended,
                "expected {part:?} in:\n{text}"
            );
            line.map(String::from)
        })
    }

    fn all(&mut self) -> String {
        self.reader
            .take()
            .into_iter()
            .for_each(|reader| reader.join().unwrap());
        self.text.lock().unwrap().clone()
    }
}

pub struct Running {
    pub child: Child,
    stdout: Heard,
    stderr: Heard,
}

impl Running {
    /// Starts weirq with metrics on a free loopback port.
    pub fn start(args: &[&str]) -> Self {
        let mut running = Self::unread(args);
        running.read_stdout();
        running
    }

    /// The same, but no one reads standard output yet.
    pub fn unread(args: &[&str]) -> Self {
        Self::spawn(command(args).args(["--metrics", "127.0.0.1:0"]))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self {
            stdout: Heard::default(),
            stderr: Heard::new(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn read_stdout(&mut self) {
        self.stdout = Heard::new(self.child.stdout.take().unwrap());
    }

    pub fn send(&mut self, text: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    #[track_caller]
    pub fn prints(&self, part: &str) -> String {
        self.stdout.line_with(part)
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> String {
        self.stderr.line_with(part)
    }

    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: no memory is involved, and the child has not been waited for, so the id is still its own.
        assert_eq!(
            unsafe { libc::kill(self.child.id() as libc::pid_t, signal) },
            0
        );
    }

    /// Where the metrics are. Once this is known, the inputs are open and signals are handled.
    pub fn address(&self) -> String {
        self.says("metrics are at")
            .split('/')
            .nth(2)
            .unwrap()
            .into()
    }

    pub fn ask(&self, request: &str) -> String {
        let (mut server, mut answer) = (TcpStream::connect(self.address()).unwrap(), String::new());
        server.write_all(request.as_bytes()).unwrap();
        server.read_to_string(&mut answer).unwrap();
        answer
    }

    /// The sum of the metrics whose lines start this way.
    pub fn metric(&self, start: &str) -> u64 {
        let answer = self.ask("GET /metrics HTTP/1.1\r\n\r\n");
        let lines = answer.lines().filter(|line| line.starts_with(start));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    #[track_caller]
    pub fn reaches(&self, metric: &str, least: u64) {
        until(metric, || (self.metric(metric) >= least).then_some(()));
    }

    /// Waits for the run to end by itself.
    pub fn wait(mut self) -> Ran {
        let status = until("the run to end", || self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout.all(), self.stderr.all());
        Ran {
            status: status
                .code()
                .unwrap_or_else(|| panic!("killed by a signal: {stderr}")),
            stdout,
            stderr,
        }
    }

    /// Ends the input. The run must then succeed.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        drop(self.child.stdin.take());
        let ran = self.wait();
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        ran
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
