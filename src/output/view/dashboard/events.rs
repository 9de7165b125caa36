//! Reads the terminal's events on a thread of their own. crossterm's read never returns once the terminal has hung up,
//! and the main thread must be free to end the run then.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use ratatui::crossterm::event::{self, Event};

/// How soon the thread ends after the dashboard has closed.
const POLL_TIMEOUT: Duration = Duration::from_millis(50);

pub struct Events {
    receiver: Receiver<io::Result<Event>>,
    /// The thread goes on for as long as this exists.
    _is_open: Arc<()>,
}

impl Events {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        let is_open = Arc::new(());
        let watched = Arc::downgrade(&is_open);
        let work = move || {
            while watched.strong_count() > 0 {
                let event = match event::poll(POLL_TIMEOUT) {
                    Ok(false) => continue,
                    Ok(true) => event::read(),
                    Err(error) => Err(error),
                };
                sender.send(event).ok();
            }
        };
        std::thread::Builder::new()
            .name("keys".into())
            .spawn(work)?;
        Ok(Self {
            receiver,
            _is_open: is_open,
        })
    }

    /// Waits up to `timeout` for the next event.
    pub fn next(&self, timeout: Duration) -> io::Result<Option<Event>> {
        match self.receiver.recv_timeout(timeout) {
            Ok(event) => event.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("keys can't be read")),
        }
    }
}
