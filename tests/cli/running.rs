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

/// The start of a live run on standard input, with fixed settings.
pub const LIVE_PIPE: [&str; 6] = ["run", "-r", "-", "--live", "--tuner", "off"];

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

/// The two ends of a new terminal of 80 by 24: that of the emulator, and that of the program.
#[cfg(target_os = "linux")]
pub fn open_terminal() -> (std::fs::File, std::fs::File) {
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::fs::OpenOptionsExt;

    let mut options = std::fs::File::options();
    let options = options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let master = options.open("/dev/ptmx").unwrap();
    let size = libc::winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointer is to a live size, and the last call gives a new descriptor. No other test's process inherits
    // either end, which would keep the terminal open.
    unsafe {
        assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
        libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &raw const size);
        let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
        let slave = libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(slave >= 0);
        (master, std::fs::File::from_raw_fd(slave))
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
    fn line_with(&self, parts: &[&str]) -> String {
        until(parts[0], || {
            let has_ended = self.reader.as_ref().unwrap().is_finished();
            let text = self.text.lock().unwrap().clone();
            let line = text
                .lines()
                .find(|line| parts.iter().any(|part| line.contains(part)));
            assert!(
                line.is_some() || !has_ended,
                "expected {parts:?} in:\n{text}"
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
        Self::watch(command.spawn().unwrap())
    }

    /// For a process whose standard error is piped.
    pub fn watch(mut child: Child) -> Self {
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
        self.send_bytes(text.as_bytes());
    }

    #[track_caller]
    pub fn prints(&self, part: &str) -> String {
        self.stdout.line_with(&[part])
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> String {
        self.stderr.line_with(&[part])
    }

    /// The first line of standard error that has any of these.
    #[track_caller]
    pub fn first_says(&self, parts: &[&str]) -> String {
        self.stderr.line_with(parts)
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
        let page = self.page();
        let lines = page.lines().filter(|line| line.starts_with(start));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    #[track_caller]
    pub fn reaches(&self, metric: &str, least: u64) {
        until(metric, || (self.metric(metric) >= least).then_some(()));
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// The page of metrics.
    pub fn page(&self) -> String {
        let answer = self.ask("GET /metrics HTTP/1.1\r\n\r\n");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    pub fn has_printed(&self, part: &str) -> bool {
        self.stdout.text.lock().unwrap().contains(part)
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
