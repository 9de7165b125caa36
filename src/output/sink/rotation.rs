//! `--rotate`: a sink that starts a new file in each span of clock time in which it gets rows.
//!
//! Spans are aligned to the Unix epoch. A file ends only between two runs of writes, so a window's rows stay together.
//! One thread completes the files of all queries. So a quiet query's file is completed on time, and no worker waits for
//! the disk.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::interface::Sink;
use super::series::{Series, UnfinishedFile};
use crate::column::Table;
use crate::column::time::SECOND_NS;
use crate::error::{Error, Result};
use crate::memory::Account;

const THREAD_NAME: &str = "rotation";

/// How often the thread looks for files whose span has ended.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Makes the sink that writes one file.
pub type SinkOfFile = Box<dyn FnMut(File) -> io::Result<Box<dyn Sink>> + Send>;

/// The rotation of one run. Its thread ends when this and all of its sinks have been dropped.
#[derive(Clone)]
pub struct Rotation(Arc<RotationState>);

struct RotationState {
    span_ns: i64,
    queries: Mutex<Vec<Weak<QueryFiles>>>,
    /// Why the thread could not complete a file. Every sink then fails, which ends the run.
    failure: Mutex<Option<io::Error>>,
}

/// What a sink shares with the thread.
struct QueryFiles {
    series: Series,
    current: Mutex<CurrentFile>,
    /// A file whose span has ended. It stays locked while that file is completed. If the disk is so slow that the next
    /// span ends meanwhile, the current file goes on for longer.
    ended: Mutex<Option<SpanFile>>,
}

#[derive(Default)]
struct CurrentFile {
    file: Option<SpanFile>,
    /// Whether there has been a write since the last flush.
    is_in_use: bool,
}

struct SpanFile {
    start_ns: i64,
    sink: Box<dyn Sink>,
    unfinished: UnfinishedFile,
}

impl Rotation {
    pub fn start(span: Duration) -> Result<Self> {
        let state = Arc::new(RotationState {
            span_ns: span.as_nanos() as i64,
            queries: Mutex::default(),
            failure: Mutex::default(),
        });
        let weak_state = Arc::downgrade(&state);
        let work = move || {
            while let Some(state) = weak_state.upgrade() {
                state.complete_ended_files();
                std::thread::sleep(CHECK_INTERVAL);
            }
        };
        std::thread::Builder::new()
            .name(THREAD_NAME.into())
            .spawn(work)
            .map_err(Error::from_spawn)?;
        Ok(Self(state))
    }

    /// A sink that writes this series. `flag` is the one that names its place.
    pub fn sink(&self, series: Series, flag: &'static str, open: SinkOfFile) -> Box<dyn Sink> {
        let place = series.place();
        let files = Arc::new(QueryFiles {
            series,
            current: Mutex::default(),
            ended: Mutex::default(),
        });
        self.0.queries.lock().push(Arc::downgrade(&files));
        Box::new(RotatingSink {
            rotation: self.0.clone(),
            files,
            open,
            account: None,
            threads: 1,
            place,
            flag,
        })
    }
}

impl RotationState {
    /// The start of the span that the clock is in.
    fn span_start_ns(&self) -> i64 {
        let now_ns = Timestamp::now().as_nanosecond() as i64;
        now_ns - now_ns.rem_euclid(self.span_ns)
    }

    /// The time in a file's name, in ISO 8601's basic form, which any file system takes.
    fn stamp(&self, start_ns: i64) -> String {
        let format = if self.span_ns % SECOND_NS == 0 {
            "%Y%m%dT%H%M%SZ"
        } else {
            "%Y%m%dT%H%M%S%.3fZ"
        };
        let start = Timestamp::from_nanosecond(start_ns.into()).expect("64-bit time is in range");
        start.strftime(format).to_string()
    }

    fn complete_ended_files(&self) {
        let mut queries = self.queries.lock();
        queries.retain(|files| files.strong_count() > 0);
        let open_queries: Vec<_> = queries.iter().filter_map(Weak::upgrade).collect();
        drop(queries);
        for files in open_queries {
            // A sink that is busy ends its own file.
            if let Some(mut current) = files.current.try_lock() {
                files.end_if_due(&mut current, self.span_start_ns());
            }
            let mut ended = files.ended.lock();
            let completed = catch_unwind(AssertUnwindSafe(|| files.complete(ended.take())));
            let error = match completed {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(panic) => Error::from_panic(THREAD_NAME, &*panic).to_string(),
            };
            let message = format!("can't complete {}: {error}", files.series.place());
            // The next row may be long in coming.
            tracing::error!("{message}");
            self.failure.lock().get_or_insert(io::Error::other(message));
        }
    }

    fn check(&self) -> io::Result<()> {
        match &*self.failure.lock() {
            Some(failure) => Err(io::Error::other(failure.to_string())),
            None => Ok(()),
        }
    }
}

impl QueryFiles {
    /// Leaves the current file to the thread, unless it belongs to the span that starts at this time.
    fn end_if_due(&self, current: &mut CurrentFile, span_start_ns: i64) {
        let is_over = |file: &SpanFile| file.start_ns != span_start_ns;
        if !current.is_in_use
            && current.file.as_ref().is_some_and(is_over)
            && let Some(mut ended) = self.ended.try_lock()
            && ended.is_none()
        {
            *ended = current.file.take();
        }
    }

    fn complete(&self, file: Option<SpanFile>) -> io::Result<()> {
        let Some(mut file) = file else {
            return Ok(());
        };
        file.sink.finish()?;
        self.series.complete(file.unfinished)
    }
}

struct RotatingSink {
    rotation: Arc<RotationState>,
    files: Arc<QueryFiles>,
    open: SinkOfFile,
    /// These two are passed on to the sink of each file.
    account: Option<Account>,
    threads: usize,
    place: String,
    flag: &'static str,
}

impl RotatingSink {
    fn start_file(&mut self, start_ns: i64) -> io::Result<SpanFile> {
        let stamp = self.rotation.stamp(start_ns);
        let unfinished = self.files.series.start_file(&stamp)?;
        let mut sink = (self.open)(unfinished.writer()?)?;
        sink.allow_threads(self.threads);
        if let Some(account) = &self.account {
            sink.charge_to(account);
        }
        Ok(SpanFile {
            start_ns,
            sink,
            unfinished,
        })
    }

    /// Calls `step` on the current file's sink. A file whose write has failed may end in the middle of a row, so it
    /// never gets a final name. A refusal of a row leaves it whole.
    fn with_current(
        current: &mut CurrentFile,
        step: impl FnOnce(&mut dyn Sink) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(file) = &mut current.file else {
            return Ok(());
        };
        let result = step(file.sink.as_mut());
        if let Err(error) = &result
            && !error.get_ref().is_some_and(|inner| inner.is::<Error>())
        {
            current.file = None;
        }
        result
    }
}

impl Sink for RotatingSink {
    fn charge_to(&mut self, memory: &Account) {
        self.account = Some(memory.clone());
    }

    fn allow_threads(&mut self, threads: usize) {
        self.threads = threads;
    }

    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.rotation.check()?;
        let files = self.files.clone();
        let mut current = files.current.lock();
        let span_start_ns = self.rotation.span_start_ns();
        files.end_if_due(&mut current, span_start_ns);
        if current.file.is_none() {
            current.file = Some(self.start_file(span_start_ns)?);
        }
        current.is_in_use = true;
        Self::with_current(&mut current, |sink| sink.write(rows))
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut current = self.files.current.lock();
        current.is_in_use = false;
        Self::with_current(&mut current, |sink| sink.flush())
    }

    fn finish(&mut self) -> io::Result<()> {
        let current = self.files.current.lock().file.take();
        let mut ended = self.files.ended.lock();
        let earlier = self.files.complete(ended.take());
        let last = self.files.complete(current);
        earlier.and(last).and(self.rotation.check())
    }

    fn place(&self) -> &str {
        &self.place
    }

    fn flag(&self) -> &'static str {
        self.flag
    }
}
