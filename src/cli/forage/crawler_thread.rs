//! Runs the crawl on a thread of its own, so that windows close and Ctrl-C works while a server stalls.
//!
//! After each row the thread waits to be resumed, so it makes no request that no query wants. Dropping the handle ends
//! the crawl at its next row. The thread is not waited for then, since it may be in the middle of a slow request.

use std::ops::ControlFlow;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use crate::error::{Error, Result};
use crate::forage::search::{CrawlSummary, Page, PageHandler};

/// What the crawl has done since it was last asked.
pub enum CrawlEvent {
    /// It has a row, and waits for [`CrawlerThread::resume`].
    Page { page: Page, summary: CrawlSummary },
    /// It is waiting for a server, or for a pause to end.
    Waiting,
    /// It has ended. No event follows.
    Ended(CrawlSummary),
}

/// The handle of a running crawl.
pub struct CrawlerThread {
    /// The thread's rows. It disconnects when the thread returns or panics.
    events: Receiver<CrawlEvent>,
    /// Each message lets the thread go on to its next row.
    permits: Sender<()>,
    /// `None` once the thread has been joined.
    thread: Option<JoinHandle<CrawlSummary>>,
}

impl CrawlerThread {
    /// Starts `crawl`, which gives each of its rows to the handler that it is passed.
    pub fn spawn(
        crawl: impl FnOnce(PageHandler<'_>) -> CrawlSummary + Send + 'static,
    ) -> Result<Self> {
        let (event_sender, events) = bounded(1);
        let (permits, permit_receiver) = bounded(1);
        let work = move || {
            crawl(&mut |page, summary| {
                let summary = summary.clone();
                let is_sent = event_sender
                    .send(CrawlEvent::Page { page, summary })
                    .is_ok();
                if is_sent && permit_receiver.recv().is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })
        };
        let thread = std::thread::Builder::new()
            .name("crawler".into())
            .spawn(work)
            .map_err(Error::from_spawn)?;
        Ok(Self {
            events,
            permits,
            thread: Some(thread),
        })
    }

    /// Waits up to `timeout` for the next row. A panic on the thread is an error.
    pub fn next_event(&mut self, timeout: Duration) -> Result<CrawlEvent> {
        match self.events.recv_timeout(timeout) {
            Ok(event) => Ok(event),
            Err(RecvTimeoutError::Timeout) => Ok(CrawlEvent::Waiting),
            Err(RecvTimeoutError::Disconnected) => {
                let thread = self.thread.take().expect("no event follows the end");
                match thread.join() {
                    Ok(summary) => Ok(CrawlEvent::Ended(summary)),
                    Err(panic) => Err(Error::from_panic("crawler", &*panic)),
                }
            }
        }
    }

    /// Lets the crawl go on after a row.
    pub fn resume(&self) {
        // If the thread has gone, the next event says why.
        self.permits.send(()).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn a_panic_is_a_failure() {
        let mut crawler = CrawlerThread::spawn(|_| panic!("on purpose")).unwrap();
        let Err(error) = crawler.next_event(Duration::from_secs(60)) else {
            panic!("the panic was not reported");
        };
        assert_eq!(error.kind(), ErrorKind::Failure);
        assert_eq!(error.to_string(), "the crawler thread panicked: on purpose");
    }
}
