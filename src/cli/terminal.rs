//! Tells the SIGHUP of a lost terminal from one that asks for a reload.

use std::fs::File;
use std::io::{self, IsTerminal};

/// The ways in which the process had a terminal when it started. The default has none.
#[derive(Default)]
pub struct Terminal {
    links: usize,
}

impl Terminal {
    /// Call it before SIGHUP is handled. A process under `nohup` is meant to outlast its terminal, so it has none.
    pub fn of_process() -> Self {
        if is_hangup_ignored() {
            return Self::default();
        }
        Self {
            links: count_links(),
        }
    }

    pub fn is_gone(&self) -> bool {
        count_links() < self.links
    }
}

/// The controlling terminal can't be opened once it has hung up or its shell has ended, and a stream on a terminal
/// that has hung up no longer counts as one.
fn count_links() -> usize {
    let links = [
        File::open("/dev/tty").is_ok(),
        io::stdin().is_terminal(),
        io::stdout().is_terminal(),
        io::stderr().is_terminal(),
    ];
    links.into_iter().filter(|&is_there| is_there).count()
}

#[cfg(unix)]
fn is_hangup_ignored() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_hangup_ignored() -> bool {
    false
}
