//! Ctrl-C, SIGTERM and SIGHUP. A handler only sets a flag, which the main thread polls.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Error, Result};

/// The requests that signals have made. Until it is registered, a signal has its default effect.
#[derive(Default)]
pub struct Signals {
    /// Set by Ctrl-C and SIGTERM.
    pub stop: Arc<AtomicBool>,
    /// Set by SIGHUP.
    pub reload: Arc<AtomicBool>,
}

impl Signals {
    pub fn register_stop(&self) -> Result<()> {
        register(SIGINT, &self.stop)?;
        register(SIGTERM, &self.stop)
    }

    /// Does nothing on a system with no SIGHUP.
    pub fn register_reload(&self) -> Result<()> {
        #[cfg(unix)]
        register(signal_hook::consts::SIGHUP, &self.reload)?;
        Ok(())
    }
}

fn register(signal: c_int, flag: &Arc<AtomicBool>) -> Result<()> {
    match signal_hook::flag::register(signal, flag.clone()) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::failure(format!("can't handle signals: {error}"))),
    }
}
