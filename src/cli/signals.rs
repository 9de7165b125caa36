//! Ctrl-C, SIGTERM and SIGHUP. A handler only sets a flag, which the main thread polls.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::terminal::Terminal;
use crate::error::{Error, Result};

/// The requests that signals have made. Until it is registered, a signal has its default effect.
#[derive(Default)]
pub struct Signals {
    /// Set by Ctrl-C and SIGTERM.
    pub stop: Arc<AtomicBool>,
    /// Set with it, and by any other request to stop. It is never cleared.
    pub is_stopping: Arc<AtomicBool>,
    /// Set by SIGHUP.
    pub hangup: Arc<AtomicBool>,
    /// The terminal whose loss makes SIGHUP a request to stop.
    pub terminal: Terminal,
}

impl Signals {
    /// Takes over SIGHUP, where the system has it. Call it first of all, so that an early reload doesn't kill.
    pub fn with_hangup() -> Result<Self> {
        let signals = Self {
            terminal: Terminal::of_process(),
            ..Self::default()
        };
        #[cfg(unix)]
        register(signal_hook::consts::SIGHUP, &signals.hangup)?;
        Ok(signals)
    }

    /// Takes over Ctrl-C alone, which then sets the flag.
    pub fn on_interrupt() -> Result<Arc<AtomicBool>> {
        let flag = Arc::default();
        register(SIGINT, &flag)?;
        Ok(flag)
    }

    pub fn register_stop(&self) -> Result<()> {
        for signal in [SIGINT, SIGTERM] {
            register(signal, &self.stop)?;
            register(signal, &self.is_stopping)?;
        }
        Ok(())
    }

    /// Keeps a blocked standard output or error from outlasting a stop, or the end of `duration` from now.
    #[cfg(unix)]
    pub fn limit_waits(&self, duration: Option<std::time::Duration>) -> Result<()> {
        let (is_stopping, start) = (self.is_stopping.clone(), std::time::Instant::now());
        crate::output::sink::limit_waits_after_stop(move || {
            is_stopping.load(std::sync::atomic::Ordering::Relaxed)
                || duration.is_some_and(|duration| start.elapsed() >= duration)
        })
        .map_err(Error::from_spawn)
    }
}

fn register(signal: c_int, flag: &Arc<AtomicBool>) -> Result<()> {
    match signal_hook::flag::register(signal, flag.clone()) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::failure(format!("can't handle signals: {error}"))),
    }
}
