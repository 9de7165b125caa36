//! The handles through which memory is charged to the pool.

use std::sync::Arc;

use super::pool::{Owner, Pool};
use crate::error::{Error, Result};

/// One owner's share of the pool. Clones are the same account.
#[derive(Clone)]
pub struct Account(Arc<Holder>);

/// Clones count their references here and not in the pool, which every worker would write to.
struct Holder {
    pool: Arc<Pool>,
    owner: Owner,
}

impl Account {
    fn new(pool: &Arc<Pool>, owner: Owner) -> Self {
        let pool = pool.clone();
        Self(Arc::new(Holder { pool, owner }))
    }

    /// A new account, for one query.
    pub fn for_query(pool: &Arc<Pool>) -> Self {
        Self::new(pool, Owner::Query(pool.add_query()))
    }

    /// The account of what a run holds whatever its packets are: read buffers, decompressors, workers' threads and
    /// histograms.
    pub fn for_overhead(pool: &Arc<Pool>) -> Self {
        Self::new(pool, Owner::Overhead)
    }

    /// The account of all packets that have been read and are still in use.
    pub fn for_batches(pool: &Arc<Pool>) -> Self {
        Self::new(pool, Owner::Batches)
    }

    pub fn pool(&self) -> &Pool {
        &self.0.pool
    }

    /// What its owner holds now.
    pub fn held_bytes(&self) -> usize {
        self.0.pool.held_by(&self.0.owner)
    }

    /// A reservation of no bytes, to be resized as its holder grows.
    pub fn reservation(&self) -> Reservation {
        Reservation {
            account: self.clone(),
            bytes: 0,
        }
    }

    /// Reserves memory that is about to be allocated. Keep the result for as long as the memory is in use.
    pub fn try_reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.reservation();
        reservation.try_grow(bytes)?;
        Ok(reservation)
    }

    /// Says how to end this query when the pool evicts it to make room for another. `fail` runs on the thread that
    /// needs the room, in the middle of an operator, so it must not wait for any operator or output.
    pub fn on_eviction(&self, fail: impl Fn(Error) + Send + Sync + 'static) {
        if let Owner::Query(query) = &self.0.owner {
            query.on_eviction.get_or_init(|| Box::new(fail));
        }
    }
}

/// Bytes that are charged to an account until this is dropped.
pub struct Reservation {
    account: Account,
    bytes: usize,
}

impl Reservation {
    /// Adds bytes that are about to be allocated. An error means that the account's owner must stop.
    pub fn try_grow(&mut self, bytes: usize) -> Result<()> {
        if bytes > 0 {
            let Holder { pool, owner } = &*self.account.0;
            pool.try_charge(owner, bytes)?;
            self.bytes += bytes;
        }
        Ok(())
    }

    /// Sets the size. Growing can fail, as in [`Self::try_grow`], and shrinking can't.
    pub fn try_resize(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            return self.try_grow(bytes - self.bytes);
        }
        self.resize(bytes);
        Ok(())
    }

    /// Sets the size with no check against the ceiling. This is for batches, and for shrinking.
    pub fn resize(&mut self, bytes: usize) {
        let Holder { pool, owner } = &*self.account.0;
        if bytes > self.bytes {
            pool.charge(owner, bytes - self.bytes);
        } else if bytes < self.bytes {
            pool.release(owner, self.bytes - bytes);
        }
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_reservation_is_returned_when_it_shrinks_or_is_dropped() {
        let pool = Pool::new(100);
        let mut reservation = Account::for_query(&pool).try_reserve(100).unwrap();
        reservation.try_resize(40).unwrap();
        assert_eq!(pool.used_bytes(), 40);
        drop(reservation);
        assert_eq!(pool.used_bytes(), 0);
    }

    #[test]
    fn the_largest_query_is_refused_and_stays_refused() {
        let pool = Pool::new(100);
        let small = Account::for_query(&pool);
        let large = Account::for_query(&pool);
        let mut small_state = small.try_reserve(30).unwrap();
        let mut large_state = large.try_reserve(20).unwrap();

        let error = large_state.try_grow(60).unwrap_err().to_string();
        assert!(
            error.contains("needs 80 B") && error.contains("ceiling of 100 B"),
            "{error}"
        );
        assert!(large_state.try_grow(1).is_err());
        assert!(small_state.try_grow(50).is_ok());
    }

    #[test]
    fn a_small_query_that_meets_the_ceiling_evicts_the_largest() {
        let pool = Pool::new(100);
        let small = Account::for_query(&pool);
        let large = Account::for_query(&pool);
        let large_state = Mutex::new(Some(large.try_reserve(95).unwrap()));
        large.on_eviction(move |_| *large_state.lock() = None);

        let _small_state = small.try_reserve(10).unwrap();
        assert_eq!(pool.used_bytes(), 10);
        assert!(large.try_reserve(1).is_err());
    }

    #[test]
    fn a_reader_that_meets_the_ceiling_evicts_a_query_smaller_than_itself() {
        let pool = Pool::new(64 * MIB as u64);
        let mut readers = Account::for_overhead(&pool).try_reserve(60 * MIB).unwrap();
        let query = Account::for_query(&pool);
        let state = Mutex::new(Some(query.try_reserve(20 * MIB).unwrap()));
        query.on_eviction(move |_| *state.lock() = None);

        assert!(readers.try_grow(30 * MIB).is_err());
        assert_eq!(pool.used_bytes(), 64 * MIB);
        assert!(readers.try_grow(MIB).is_ok());
        assert!(query.try_reserve(1).is_err());
    }

    #[test]
    fn a_full_backlog_leaves_a_query_three_quarters_of_the_ceiling() {
        let pool = Pool::new(400 * MIB as u64);
        let mut backlog = Account::for_batches(&pool).reservation();
        let mut backlog_bytes = 0;
        while !pool.is_short_for_batches() {
            backlog_bytes += MIB;
            backlog.resize(backlog_bytes);
        }
        assert!(backlog_bytes > 100 * MIB);
        assert!(Account::for_query(&pool).try_reserve(300 * MIB).is_ok());
    }

    #[test]
    fn readers_may_use_the_allowance_and_no_more() {
        let pool = Pool::new(MIB as u64);
        let mut readers = Account::for_overhead(&pool).try_reserve(16 * MIB).unwrap();
        assert!(Account::for_query(&pool).try_reserve(MIB).is_ok());
        let error = readers.try_grow(2 * MIB).unwrap_err().to_string();
        assert!(
            error.contains("reading the inputs takes 18.0 MiB"),
            "{error}"
        );
    }
}
