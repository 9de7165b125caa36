//! State as bytes, so that it can go to another process. Values are read in the order in which they were written.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

#[derive(Default)]
pub struct StateWriter(pub Vec<u8>);

pub struct StateReader<'a>(pub &'a [u8]);

impl StateWriter {
    pub fn put(&mut self, value: &impl Serialize) {
        self.0 = postcard::to_extend(value, std::mem::take(&mut self.0))
            .expect("a vector takes any write");
    }
}

impl StateReader<'_> {
    pub fn get<T: DeserializeOwned>(&mut self) -> Result<T> {
        let value;
        (value, self.0) = postcard::take_from_bytes(self.0).map_err(|_| malformed())?;
        Ok(value)
    }

    pub fn fill<T: DeserializeOwned>(&mut self, place: &mut T) -> Result<()> {
        self.get().map(|value| *place = value)
    }
}

fn malformed() -> Error {
    Error::failure("a peer sent state that is malformed")
}

pub fn check(is_sound: bool) -> Result<()> {
    is_sound.then_some(()).ok_or_else(malformed)
}
