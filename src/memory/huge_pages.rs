//! When the process uses Linux's transparent huge pages.
//!
//! They make large tables quicker to fill and to search. They also add tens of megabytes, and a fault can wait while the
//! kernel compacts memory. So they suit only a run at top speed that has memory to spare.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// mimalloc's setting that allows them, and still lets it return part of one.
const ALLOW_AND_SPLIT: std::ffi::c_long = 1;

/// What the queries hold when they count as large.
const LARGE_STATE_BYTES: usize = 8 << 20;

static WAITS_FOR_LARGE_STATE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum HugePages {
    Never,
    OnceStateIsLarge,
    Always,
}

impl HugePages {
    /// It holds for the whole process, so only the command calls it, and the library never does.
    pub fn apply(self) {
        mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, ALLOW_AND_SPLIT);
        set_for_process(self == Self::Always);
        WAITS_FOR_LARGE_STATE.store(self == Self::OnceStateIsLarge, Relaxed);
    }
}

/// Hears what the queries hold, after a reservation.
pub(super) fn after_growth(query_bytes: usize) {
    if query_bytes >= LARGE_STATE_BYTES && WAITS_FOR_LARGE_STATE.load(Relaxed) {
        WAITS_FOR_LARGE_STATE.store(false, Relaxed);
        set_for_process(true);
    }
}

#[cfg(target_os = "linux")]
fn set_for_process(is_wanted: bool) {
    // A kernel that refuses leaves the pages as they were, which changes no result.
    rustix::thread::disable_transparent_huge_pages(!is_wanted).ok();
}

#[cfg(not(target_os = "linux"))]
fn set_for_process(_: bool) {}
