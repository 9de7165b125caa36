//! The state codec: operators' state as bytes, so that it can go to another process.
//!
//! The bytes do not describe themselves. Values must be read in the order, and with the types, that they were written.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::charged::Charged;
use crate::column::Table;
use crate::error::{Error, Result};
use crate::memory::Account;

#[derive(Default)]
pub struct StateWriter {
    bytes: Vec<u8>,
}

impl StateWriter {
    pub fn put(&mut self, value: &impl Serialize) {
        self.bytes = postcard::to_extend(value, std::mem::take(&mut self.bytes))
            .expect("a vector takes any write");
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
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
