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
    pub fn register(&self) -> Result<()> {
        let flags = [
            (SIGINT, &self.stop),
            (SIGTERM, &self.stop),
            #[cfg(unix)]
            (signal_hook::consts::SIGHUP, &self.reload),
        ];
        flags
            .into_iter()
            .try_for_each(|(signal, flag)| signal_hook::flag::register(signal, flag.clone()).map(drop))
            .map_err(|error| Error::failure(format!("can't handle signals: {error}")))
    }
}
