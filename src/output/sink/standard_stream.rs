//! Standard output and standard error, written so that a reader that has stopped reading can't keep a run from ending.
//!
//! Once the run has been told to stop, a thread sends a signal to whichever thread is writing, again and again. The write
//! then returns, and is given up if it has made no progress for a while. Making every write on a thread of its own would
//! need no signal, and took 30% longer for CSV into a pipe.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Once the run has been told to stop, a write may wait this long for the reader.
const MAX_WAIT_AFTER_STOP: Duration = Duration::from_secs(2);

const INTERRUPT_INTERVAL: Duration = Duration::from_millis(100);

/// It is ignored by default, so no one else has a use for it here.
const INTERRUPT_SIGNAL: libc::c_int = libc::SIGURG;

static OUTPUT: LazyLock<Stream> = LazyLock::new(|| Stream::new(io::stdout().as_fd()));
static ERROR: LazyLock<Stream> = LazyLock::new(|| Stream::new(io::stderr().as_fd()));

/// A writer of standard output that holds nothing back. Each `write_all` is made in one piece.
pub fn standard_output() -> impl Write + Send {
    &*OUTPUT
}

pub fn standard_error() -> impl Write + Send {
    &*ERROR
}

/// Starts the thread that interrupts writes, from when `is_stopping` first holds until the process ends.
pub fn limit_waits_after_stop(is_stopping: impl Fn() -> bool + Send + 'static) -> io::Result<()> {
    extern "C" fn do_nothing(_: libc::c_int) {}

    // SAFETY: zeros are a valid action, and the handler does nothing. With no SA_RESTART, it ends the wait of a write.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as *const () as libc::sighandler_t;
        libc::sigaction(INTERRUPT_SIGNAL, &raw const action, std::ptr::null_mut());
    }
    let work = move || {
        loop {
            std::thread::sleep(INTERRUPT_INTERVAL);
            if is_stopping() {
                OUTPUT.interrupt();
                ERROR.interrupt();
            }
        }
    };
    let thread = std::thread::Builder::new().name("stop".into());
    thread.spawn(work).map(drop)
}

struct Stream {
    /// An error once a write has been given up. The standard library's own handle would repeat an interrupted write.
    file: Mutex<io::Result<File>>,
    was_terminal: bool,
    /// The thread that is in a write.
    writer: Mutex<Option<Thread>>,
}

struct Thread(libc::pthread_t);

// SAFETY: it only names a thread. On some systems it is a pointer.
unsafe impl Send for Thread {}

impl Stream {
    fn new(descriptor: BorrowedFd<'_>) -> Self {
        Self {
            file: Mutex::new(descriptor.try_clone_to_owned().map(File::from)),
            was_terminal: descriptor.is_terminal(),
            writer: Mutex::new(None),
        }
    }

    fn interrupt(&self) {
        if let Some(Thread(writer)) = &*self.writer.lock() {
            // SAFETY: the thread is alive, since it takes itself out under this lock.
            unsafe { libc::pthread_kill(*writer, INTERRUPT_SIGNAL) };
        }
    }

    fn write_all_to(&self, mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
        let mut first_interrupted_at = None;
        while !bytes.is_empty() {
            match file.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => {
                    bytes = &bytes[written..];
                    first_interrupted_at = None;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    let since = first_interrupted_at.get_or_insert_with(Instant::now);
                    if since.elapsed() >= MAX_WAIT_AFTER_STOP {
                        return Err(given_up());
                    }
                }
                // A terminal that has hung up is a reader that has gone.
                Err(_) if self.was_terminal && !file.is_terminal() => {
                    return Err(ErrorKind::BrokenPipe.into());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn given_up() -> io::Error {
    io::Error::new(
        ErrorKind::TimedOut,
        format!("it was not read for {MAX_WAIT_AFTER_STOP:?} after the run was told to stop"),
    )
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.file.lock();
        let open_file = match &*file {
            Ok(open_file) => open_file,
            Err(error) => return Err(io::Error::new(error.kind(), error.to_string())),
        };
        // SAFETY: the call has no conditions.
        *self.writer.lock() = Some(Thread(unsafe { libc::pthread_self() }));
        let written = self.write_all_to(open_file, bytes);
        *self.writer.lock() = None;
        if written
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::TimedOut)
        {
            *file = Err(given_up());
        }
        written.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
