//! Limits how many workers update one aggregate at a time.
//!
//! Each worker needs a partial aggregate of its own, and each of those may come to hold every key. A new one is made
//! only when all others of its pane are in use, so this limit is also the most copies of a pane that there can be.

use std::num::NonZero;
use std::sync::LazyLock;

use parking_lot::{Condvar, Mutex};

/// More than one worker for each core, so that one which is descheduled in the middle of an update idles no core.
const UPDATERS_PER_CORE: usize = 2;

static MAX_UPDATERS: LazyLock<usize> = LazyLock::new(|| {
    UPDATERS_PER_CORE * std::thread::available_parallelism().map_or(1, NonZero::get)
});

/// A counting semaphore, whose count falls to one while memory is short.
#[derive(Default)]
pub struct UpdateLimit {
    /// How many permits exist.
    updaters: Mutex<usize>,
    permit_dropped: Condvar,
}

/// Leave to update. Dropping it wakes a waiter, so neither an error nor a panic can leave one waiting.
pub struct UpdatePermit<'a> {
    limit: &'a UpdateLimit,
}

impl UpdateLimit {
    /// Waits for a permit. `is_memory_short` is asked only if another worker has one.
    pub fn acquire(&self, is_memory_short: impl Fn() -> bool) -> UpdatePermit<'_> {
        let mut updaters = self.updaters.lock();
        while *updaters > 0 && (*updaters >= *MAX_UPDATERS || is_memory_short()) {
            self.permit_dropped.wait(&mut updaters);
        }
        *updaters += 1;
        UpdatePermit { limit: self }
    }
}

impl Drop for UpdatePermit<'_> {
    fn drop(&mut self) {
        *self.limit.updaters.lock() -= 1;
        // One is enough. If it must wait again, another permit exists, and dropping that wakes the next.
        self.limit.permit_dropped.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    /// The most permits that were held at once, by many threads of which half panic while they hold one.
    fn peak_updaters(is_memory_short: fn() -> bool) -> usize {
        let limit = UpdateLimit::default();
        let holders = AtomicUsize::new(0);
        let peak = AtomicUsize::new(0);
        let update = |number: usize| {
            let _permit = limit.acquire(is_memory_short);
            peak.fetch_max(holders.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::yield_now();
            holders.fetch_sub(1, SeqCst);
            if number.is_multiple_of(2) {
                std::panic::resume_unwind(Box::new(()));
            }
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..64)
                .map(|number| scope.spawn(move || update(number)))
                .collect();
            for (number, thread) in threads.into_iter().enumerate() {
                assert_eq!(thread.join().is_err(), number.is_multiple_of(2));
            }
        });
        peak.into_inner()
    }

    #[test]
    fn updaters_are_limited_and_a_panic_leaves_none_waiting() {
        assert_eq!(peak_updaters(|| true), 1);
        assert!(peak_updaters(|| false) <= *MAX_UPDATERS);
    }
}
