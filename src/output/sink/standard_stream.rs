//! Standard output and standard error, written so that a reader that has stopped reading can't keep a run from ending.
//!
//! A write that blocks can't be called off. So where a write can block, a thread of the stream's own makes it, and the
//! caller waits for that thread. The streams belong to the process, and so does the state here.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;

/// Once the run has been told to stop, a write may wait this long for the reader.
const MAX_WAIT_AFTER_STOP: Duration = Duration::from_secs(2);

/// The most that is handed to the thread at once, so that a slow reader is seen to make progress.
const MAX_WRITE_BYTES: usize = 128 << 10;

/// How often a write that waits looks whether the run has been told to stop.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Whether the run has been told to stop. A signal handler sets it, since the main thread may be the one that waits.
pub static IS_STOP_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// When `--duration` ends.
pub static STOP_TIME: OnceLock<Instant> = OnceLock::new();

static OUTPUT: LazyLock<Mutex<Writer>> = LazyLock::new(|| Writer::start(io::stdout).into());
static ERROR: LazyLock<Mutex<Writer>> = LazyLock::new(|| Writer::start(io::stderr).into());

/// It holds nothing back, so it needs no flush.
#[derive(Clone, Copy)]
pub enum StandardStream {
    Output,
    Error,
}

impl Write for StandardStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let writer = match self {
            Self::Output => &OUTPUT,
            Self::Error => &ERROR,
        };
        writer.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Writer {
    Direct(Box<dyn Write + Send>),
    OnThread(WriterThread),
    /// The thread is still in a write that was given up.
    Blocked,
}

struct WriterThread {
    requests: Sender<Vec<u8>>,
    results: Receiver<io::Result<()>>,
}

impl Writer {
    fn start<S: Stream>(stream: fn() -> S) -> Self {
        if can_block(&stream())
            && let Ok(thread) = WriterThread::start(stream())
        {
            return Self::OnThread(thread);
        }
        Self::Direct(Box::new(stream()))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct(stream) => {
                stream.write_all(bytes)?;
                stream.flush()?;
                return Ok(bytes.len());
            }
            Self::OnThread(thread) => {
                let bytes = &bytes[..bytes.len().min(MAX_WRITE_BYTES)];
                if let Some(result) = thread.write(bytes) {
                    return result.map(|()| bytes.len());
                }
            }
            Self::Blocked => {}
        }
        *self = Self::Blocked;
        Err(io::Error::new(
            ErrorKind::TimedOut,
            format!("it was not read for {MAX_WAIT_AFTER_STOP:?} after the run was told to stop"),
        ))
    }
}

impl WriterThread {
    fn start(mut stream: impl Stream) -> io::Result<Self> {
        let (requests, request_receiver) = crossbeam_channel::bounded::<Vec<u8>>(1);
        let (result_sender, results) = crossbeam_channel::bounded(1);
        let was_terminal = stream.is_terminal();
        let work = move || {
            for bytes in request_receiver {
                let mut result = stream.write_all(&bytes).and_then(|()| stream.flush());
                if result.is_err() && was_terminal && !stream.is_terminal() {
                    // A terminal that has hung up is a reader that has gone.
                    result = Err(ErrorKind::BrokenPipe.into());
                }
                result_sender.send(result).ok();
            }
        };
        std::thread::Builder::new()
            .name("output".into())
            .spawn(work)?;
        Ok(Self { requests, results })
    }

    /// `None` if the write was given up.
    fn write(&self, bytes: &[u8]) -> Option<io::Result<()>> {
        self.requests.send(bytes.to_vec()).ok()?;
        let mut stop_seen_at = None;
        loop {
            match self.results.recv_timeout(CHECK_INTERVAL) {
                Ok(result) => return Some(result),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {}
            }
            let now = Instant::now();
            let is_stopping =
                IS_STOP_REQUESTED.load(Relaxed) || STOP_TIME.get().is_some_and(|&time| now >= time);
            if is_stopping && now - *stop_seen_at.get_or_insert(now) >= MAX_WAIT_AFTER_STOP {
                return None;
            }
        }
    }
}

#[cfg(unix)]
trait Stream: Write + IsTerminal + Send + 'static + std::os::fd::AsFd {}
#[cfg(not(unix))]
trait Stream: Write + IsTerminal + Send + 'static {}

impl Stream for io::Stdout {}
impl Stream for io::Stderr {}

/// Whether it is a terminal, a pipe or a socket.
#[cfg(unix)]
fn can_block(stream: &impl Stream) -> bool {
    use std::os::unix::fs::FileTypeExt;

    let metadata = stream
        .as_fd()
        .try_clone_to_owned()
        .and_then(|descriptor| std::fs::File::from(descriptor).metadata());
    let kind = metadata.map(|metadata| metadata.file_type());
    stream.is_terminal() || kind.is_ok_and(|kind| kind.is_fifo() || kind.is_socket())
}

#[cfg(not(unix))]
fn can_block(_: &impl Stream) -> bool {
    true
}
