//! A parcel in memory, at a tap or at a host. It is charged to its query for as long as it is held.

use crate::error::Result;
use crate::memory::{Account, Reservation};

/// What a parcel is taken to cost beyond its bytes, so that empty ones also count toward the limits.
const OVERHEAD_BYTES: usize = 64;

pub struct Parcel {
    pub bytes: Vec<u8>,
    _memory: Reservation,
}

impl Parcel {
    /// It fails if the query has no room for the parcel. It may evict another query, so call it with no outbox locked.
    pub fn new(bytes: Vec<u8>, account: &Account) -> Result<Self> {
        Ok(Self {
            _memory: account.try_reserve(bytes.capacity() + OVERHEAD_BYTES)?,
            bytes,
        })
    }

    /// Its size, as flow control and the interval between checkpoints count it.
    pub fn cost_bytes(&self) -> u64 {
        (self.bytes.len() + OVERHEAD_BYTES) as u64
    }
}
