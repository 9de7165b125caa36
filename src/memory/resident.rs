//! Keeps the process's resident memory near what the pool has charged.
//!
//! mimalloc keeps freed pages for some seconds, since using them again is much faster than asking the kernel. A query
//! that grows frees its old tables as it goes, and those pages can come to as much as the ceiling itself. So they are
//! returned early when the process is about to pass the ceiling, and at top speed whenever the queries have grown. A paced
//! or live run keeps them for longer.

use std::ffi::c_long;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Resident memory is read each time that one part in this many of the limit has been reserved. So that is about as far
/// as it can pass the limit unseen.
const CHECKS_PER_LIMIT: usize = 16;

/// At top speed, free pages are returned each time that the queries' memory passes its peak by one part in this many, and
/// by at least [`MIN_STEP_BYTES`].
const GROWTH_PARTS: usize = 16;
const MIN_STEP_BYTES: usize = 16 << 20;

/// Queries that hold less have outgrown too little for it to matter.
const FIRST_STEP_BYTES: usize = 128 << 20;

/// How long a paced or live run keeps freed pages, in multiples of mimalloc's purge delay of one second.
const TIMED_RUN_PURGE_DELAYS: c_long = 600;

/// Has the whole process return its freed pages less often. By default that happens every four seconds. Returning them
/// and faulting them in again can then delay packets by 100 ms, which is over the default target.
pub fn keep_freed_pages_longer() {
    mimalloc::option_set(
        mimalloc::sys::mi_option_arena_purge_mult,
        TIMED_RUN_PURGE_DELAYS,
    );
    // The pages that start-up has freed have set a timer by the old delay. It would return all that are free when it fires.
    mimalloc::collect(true);
}

pub struct ResidentCheck {
    /// What has been reserved since resident memory was last read, whether or not it has been released.
    unchecked_bytes: AtomicUsize,
    /// Free pages are returned when the queries next hold this much.
    next_step_bytes: AtomicUsize,
}

impl Default for ResidentCheck {
    fn default() -> Self {
        Self {
            unchecked_bytes: AtomicUsize::new(0),
            next_step_bytes: AtomicUsize::new(usize::MAX),
        }
    }
}

impl ResidentCheck {
    /// Has free pages returned from now on whenever the queries have grown. A run whose memory is steady pays nothing.
    pub fn follow_growth(&self) {
        self.next_step_bytes.store(FIRST_STEP_BYTES, Relaxed);
    }

    /// Hears what the queries hold, after a reservation.
    pub fn after_growth(&self, query_bytes: usize) {
        if query_bytes >= self.next_step_bytes.load(Relaxed) {
            let step_bytes = (query_bytes / GROWTH_PARTS).max(MIN_STEP_BYTES);
            self.next_step_bytes
                .store(query_bytes + step_bytes, Relaxed);
            mimalloc::collect(true);
        }
    }

    /// Hears that `bytes` are about to be allocated, and returns free pages to the system if the process would
    /// otherwise pass `limit_bytes`. It has no effect in a program that uses another allocator.
    pub fn before_growth(&self, bytes: usize, limit_bytes: usize) {
        let unchecked_bytes = self.unchecked_bytes.fetch_add(bytes, Relaxed) + bytes;
        if unchecked_bytes < limit_bytes / CHECKS_PER_LIMIT {
            return;
        }
        self.unchecked_bytes.store(0, Relaxed);
        if resident_bytes().is_none_or(|resident_bytes| resident_bytes + bytes > limit_bytes) {
            mimalloc::collect(true);
        }
    }
}

/// `None` on a system that doesn't tell.
fn resident_bytes() -> Option<usize> {
    let pid = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    Some(system.process(pid)?.memory() as usize)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn resident_memory_counts_the_pages_that_are_in_use() {
        let pages = std::hint::black_box(vec![1u8; 32 << 20]);
        assert!(super::resident_bytes().unwrap() > pages.len());
    }
}
