//! Ctrl-C, SIGTERM and SIGHUP, as flags to look at.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Signals {
    pub stop: Arc<AtomicBool>,
    pub reload: Arc<AtomicBool>,
    pub stopped_at: Option<Instant>,
}

impl Signals {
    pub fn register_stop(&self) -> Result<()> {
        register(SIGINT, &self.stop).and(register(SIGTERM, &self.stop))
    }

    pub fn register_reload(&self) -> Result<()> {
        #[cfg(unix)]
        register(signal_hook::consts::SIGHUP, &self.reload)?;
        Ok(())
    }
}

fn register(signal: std::ffi::c_int, flag: &Arc<AtomicBool>) -> Result<()> {
    let registered = signal_hook::flag::register(signal, flag.clone());
    registered
        .map(drop)
        .map_err(|error| Error::failure(format!("can't handle signals: {error}")))
}
