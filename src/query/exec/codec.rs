//! The state codec: operators' state as bytes, so that it can go to another process.
//!
//! The bytes do not describe themselves. Values must be read in the order, and with the types, that they were written.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::charged::Charged;
use crate::column::Table;
use crate::error::{Error, Result};
use crate::memory::{Account, Reservation};

/// The writer's charge grows by at least this much, so that the pool is not asked for each value.
const CHARGE_STEP_BYTES: usize = 64 << 10;

/// Bytes that a [`StateWriter`] has made, and the charge for them.
pub struct EncodedState {
    pub bytes: Vec<u8>,
    pub memory: Reservation,
}

/// Charges its bytes to a query as it writes them. After a refusal it writes no more, and [`Self::finish`] fails.
pub struct StateWriter {
    state: EncodedState,
    charged_bytes: usize,
    refusal: Option<Error>,
}

impl StateWriter {
    pub fn new(account: &Account) -> Self {
        Self {
            state: EncodedState {
                bytes: Vec::new(),
                memory: account.reservation(),
            },
            charged_bytes: 0,
            refusal: None,
        }
    }

    pub fn put(&mut self, value: &impl Serialize) {
        if self.refusal.is_none() && postcard::to_io(value, &mut *self).is_err() {
            assert!(self.refusal.is_some(), "only the pool refuses a write");
        }
    }

    pub fn finish(mut self) -> Result<EncodedState> {
        if let Some(error) = self.refusal {
            return Err(error);
        }
        self.state.memory.resize(self.state.bytes.len());
        Ok(self.state)
    }
}

impl io::Write for StateWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let needed_bytes = self.state.bytes.len() + bytes.len();
        if needed_bytes > self.charged_bytes {
            self.charged_bytes = needed_bytes + CHARGE_STEP_BYTES;
            if let Err(error) = self.state.memory.try_resize(self.charged_bytes) {
                self.refusal = Some(error);
                return Err(io::ErrorKind::OutOfMemory.into());
            }
        }
        self.state.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct StateReader<'a> {
    unread: &'a [u8],
}

impl<'a> StateReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { unread: bytes }
    }

    pub fn get<T: DeserializeOwned>(&mut self) -> Result<T> {
        let (value, unread) = postcard::take_from_bytes(self.unread).map_err(|_| malformed())?;
        self.unread = unread;
        Ok(value)
    }

    /// Reads a table that will be kept, and charges for it.
    pub fn get_table(&mut self, account: &Account) -> Result<Charged<Table>> {
        Charged::adopt(account, self.get()?)
    }
}

fn malformed() -> Error {
    Error::failure("a peer sent state that is malformed")
}

/// Refuses state that decodes, but breaks an invariant.
pub fn check(is_sound: bool) -> Result<()> {
    if is_sound { Ok(()) } else { Err(malformed()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Pool;

    #[test]
    fn state_is_charged_as_it_is_written_and_refused_past_the_ceiling() {
        let pool = Pool::new(1 << 20);
        let account = Account::for_query(&pool);
        let mut writer = StateWriter::new(&account);
        writer.put(&vec![7u8; 1_000]);
        let state = writer.finish().unwrap();
        assert_eq!(pool.used_bytes(), state.bytes.len());

        let mut writer = StateWriter::new(&account);
        writer.put(&vec![7u8; 2 << 20]);
        assert!(writer.state.bytes.len() < 1 << 20);
        assert!(writer.finish().is_err());
    }
}
