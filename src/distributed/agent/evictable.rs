//! A query's state that the memory pool can free at once, from whichever thread needs the room.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::mailbox::MailSender;
use crate::error::{Error, Result};
use crate::memory::Account;

/// Holds a value until its account is evicted.
///
/// The thread that needs the room waits for it, and may be the owner's own, working on another query. So the value is
/// dropped by that thread. Only if the value is in use at that moment is it left to the owner, who is woken.
pub struct Evictable<T>(Arc<Slot<T>>);

struct Slot<T> {
    /// `None` only after `eviction` is set.
    value: Mutex<Option<T>>,
    /// The pool's reason.
    eviction: OnceLock<Error>,
}

impl<T: Send + 'static> Evictable<T> {
    /// An account can have only one of these. `owner` is woken when it is evicted.
    pub fn new(value: T, account: &Account, owner: MailSender) -> Self {
        let slot = Arc::new(Slot {
            value: Mutex::new(Some(value)),
            eviction: OnceLock::new(),
        });
        // Weak, because the value holds the account, which holds this callback.
        let weak_slot = Arc::downgrade(&slot);
        account.on_eviction(move |error| {
            let Some(slot) = weak_slot.upgrade() else {
                return;
            };
            slot.eviction.get_or_init(|| error);
            if let Some(mut value) = slot.value.try_lock() {
                *value = None;
            }
            owner.wake();
        });
        Self(slot)
    }

    /// Does something with the value. After an eviction, it drops the value and fails with the pool's reason.
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut value = self.0.value.lock();
        if let Some(error) = self.0.eviction.get() {
            *value = None;
            return Err(error.clone());
        }
        action(value.as_mut().expect("only an eviction drops the value"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distributed::agent::mailbox::Mailbox;
    use crate::memory::Pool;

    #[test]
    fn an_evicted_value_is_freed_by_the_thread_that_needs_the_room() {
        let pool = Pool::new(100);
        let large = Account::for_query(&pool);
        let state = large.try_reserve(95).unwrap();
        let state = Evictable::new(state, &large, Mailbox::new().sender());
        assert!(state.with(|_| Ok(())).is_ok());

        let _small = Account::for_query(&pool).try_reserve(10).unwrap();
        assert_eq!(pool.used_bytes(), 10);
        let error = state.with(|_| Ok(())).unwrap_err().to_string();
        assert!(error.contains("--max-memory"), "{error}");
    }
}
